use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use troika_config::{ModelConfig, Provider};
use troika_core::{Fault, Prompt, ToolSpec};

use crate::support::*;

#[tokio::test]
async fn the_native_api_makes_a_round_trip() {
    let lines = [
        json!({"message": {"thinking": "Look first."}, "done": false}),
        json!({"message": {"tool_calls": [{"function": {"name": "ls", "arguments": {"path": "a"}}}]}, "done": false}),
        json!({"message": {"content": ""}, "done": true, "done_reason": "stop", "prompt_eval_count": 30, "eval_count": 8}),
    ];
    let server = Server::new([Answer::new(200, lines.map(|line| line.to_string()).join("\n"))]).await;
    let mut config = ModelConfig::new("main", Provider::Ollama, "qwen3");
    config.base_url = Some(format!("{}/v1/", server.url));
    (config.context_window, config.max_tokens, config.thinking_enabled) = (Some(16_384), Some(99), Some(true));
    let reply = ask(&config, &prompt()).await.unwrap();
    assert_eq!((calls(&reply), tokens(&reply)), (vec![r#"ls {"path":"a"}"#.to_owned()], (30, 0, 8)));

    let mut next = after(prompt(), reply);
    let sent = server.sent(&config, &next).await;
    assert_eq!(sent["messages"][2]["thinking"], "Look first.");
    assert_eq!([&sent["messages"][2]["tool_calls"][0]["id"], &sent["messages"][3]["tool_call_id"]], ["call00001"; 2]);
    assert_eq!(json!([sent["think"], sent["options"]]), json!([true, {"num_predict": 99, "num_ctx": 16_384}]));
    assert_eq!(server.last().path, "/api/chat");
    assert!(!server.last().headers.contains_key("authorization"));

    next.answer_only = true;
    assert_eq!(server.sent(&config, &next).await.get("tools"), None);
}

#[tokio::test]
async fn a_native_stream_that_breaks_off_is_unavailable() {
    let half = json!({"message": {"content": "Half"}, "done": false});
    for body in [format!("{half}\n"), format!("{half}\n{}\n", json!({"error": "the runner stopped"}))] {
        assert_eq!(outcome(Provider::Ollama, Answer::new(200, body)).await.unwrap_err().fault, Fault::Unavailable);
    }
}

/// The model calls a tool and reports its result.
async fn real_round_trip(provider: Provider, path: &str, responses: bool) {
    let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    let mut config = ModelConfig::new("real", provider, variable("TROIKA_TEST_OLLAMA_MODEL"));
    config.base_url = Some(format!("{}{path}", variable("TROIKA_TEST_OLLAMA_URL").trim_end_matches('/')));
    (config.use_responses_api, config.temperature, config.max_tokens) = (Some(responses), Some(0.0), Some(600));
    config.idle_timeout = Duration::from_secs(900);

    let mut prompt = Prompt::single("Use the tool, then answer briefly. /no_think", "How many pens are in stock?");
    let schema = json!({"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]});
    prompt.tools.push(Arc::new(ToolSpec::new("count_stock", "Counts an item in stock.", schema)));
    let first = ask(&config, &prompt).await.unwrap();
    assert!(calls(&first).iter().any(|call| call.starts_with("count_stock") && call.contains("pen")), "{first:?}");
    let second = ask(&config, &after(prompt, first)).await.unwrap();
    assert!(second.text.contains("42") && !second.text.contains("<think>"), "{second:?}");
    assert!(!second.usage.estimated, "{second:?}");
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn real_model_calls_a_tool_over_chat() {
    real_round_trip(Provider::OpenAi, "/v1", false).await;
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn real_model_calls_a_tool_over_responses() {
    real_round_trip(Provider::OpenAi, "/v1", true).await;
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn real_model_calls_a_tool_over_anthropic_messages() {
    real_round_trip(Provider::Anthropic, "", false).await;
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn real_model_calls_a_tool_over_the_native_api() {
    real_round_trip(Provider::Ollama, "", false).await;
}

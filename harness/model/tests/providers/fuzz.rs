use serde_json::json;
use troika_config::Provider;

use crate::support::*;
use crate::{anthropic, mutate, responses};

fn samples() -> Vec<(Provider, Answer)> {
    let call =
        |index, name, arguments| json!({"index": index, "id": "c", "function": {"name": name, "arguments": arguments}});
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 2, "cached_tokens": 1});
    let deltas = [
        json!({"content": "<think>Why?</think>预算", "reasoning_content": "So."}),
        json!({"tool_calls": [call(0, "ls", "{\"path\":"), call(0, "", "\"a\"}"), call(1, "read_file", "{}")]}),
    ];
    let whole = json!({"choices": [{"message": deltas[1], "finish_reason": "tool_calls"}], "usage": usage});
    let parts = json!([{"text": "So.", "thought": true}, {"functionCall": {"name": "ls", "args": {"path": "a"}}}]);
    let counts = json!({"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 1});
    let gemini =
        json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": counts});
    let message =
        json!({"role": "assistant", "content": "Hi", "tool_calls": [{"function": {"name": "ls", "arguments": {}}}]});
    let ollama =
        json!({"message": message, "done": true, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 2});
    vec![
        (Provider::DeepSeek, Answer::chat(deltas, "tool_calls")),
        (Provider::DeepSeek, Answer::new(200, whole)),
        (Provider::Anthropic, anthropic::sample()),
        (Provider::OpenAi, responses::sample()),
        (Provider::Gemini, Answer::events([gemini])),
        (Provider::Ollama, Answer::new(200, format!("{ollama}\n"))),
    ]
}

#[tokio::test]
async fn a_damaged_stream_gives_an_error_or_a_reply_that_can_be_stored_and_sent_back() {
    let (samples, mut replies) = (samples(), 0);
    let seeds: Vec<_> = samples.iter().map(|(_, answer)| answer.body.clone()).collect();
    let cases: Vec<_> = seeds.iter().cloned().enumerate().chain(mutate::cases(&seeds, 600)).collect();
    let config = |server: &Server, provider| match provider {
        Provider::OpenAi => responses::config(server, "m"),
        provider => server.config(provider, "m"),
    };
    let (server, mut sound) = (Server::new(cases.iter().map(|(_, body)| Answer::new(200, body))).await, Vec::new());
    for (_, answer) in &samples {
        sound.push(Server::new([answer.clone()]).await);
    }
    for (number, (origin, body)) in cases.iter().enumerate() {
        let provider = samples[*origin].0;
        let asking = config(&server, provider);
        let outcome = tokio::spawn(async move { ask(&asking, &prompt()).await }).await;
        let outcome = outcome.unwrap_or_else(|_| panic!("{body}"));
        assert!(outcome.is_ok() || number >= seeds.len(), "{outcome:?} {body}");
        if let Ok(reply) = outcome {
            replies += 1;
            let next = ask(&config(&sound[*origin], provider), &and_user(after(prompt(), reply), "On.")).await;
            assert!(next.is_ok(), "{next:?} {body}");
        }
    }
    assert!((cases.len() / 20..cases.len()).contains(&replies), "{replies}");
}

#[tokio::test]
async fn an_absurd_token_count_is_estimated_instead() {
    let frame = json!({"message": {"content": "Hi"}, "done": true, "prompt_eval_count": u64::MAX, "eval_count": 2});
    let usage = outcome(Provider::Ollama, Answer::new(200, frame)).await.unwrap().usage;
    assert!(usage.estimated && usage.total() < 1_000, "{usage:?}");
}

use std::time::Duration;

use serde_json::json;
use troika_config::{ModelConfig, Provider};
use troika_core::Fault::{self, BadKey, Overflow, QuotaSpent, RateLimited, Rejected, Unavailable};
use troika_core::ModelError;

use crate::support::*;

async fn error(answer: Answer) -> ModelError {
    outcome(Provider::OpenAi, answer).await.unwrap_err()
}

fn half() -> Answer {
    Answer::events([chunk(json!({"content": "Half an ans"}))])
}

#[tokio::test]
async fn errors_are_classified_alike_as_a_status_a_body_or_an_event() {
    #[rustfmt::skip]
    let errors: &[(u16, &str, &str, Fault)] = &[
        (429, "rate_limit_exceeded", "Rate limit reached for tokens per min.", RateLimited),
        (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota, please check your plan.", RateLimited),
        (429, "insufficient_quota", "You exceeded your current quota, please check your plan.", QuotaSpent),
        (429, "exceeded_current_quota_error", "Your account is suspended.", QuotaSpent),
        (400, "invalid_request_error", "Your credit balance is too low to access the API.", QuotaSpent),
        (402, "unknown_error", "Insufficient Balance", QuotaSpent),
        (401, "authentication_error", "invalid x-api-key", BadKey),
        (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.", BadKey),
        (529, "overloaded_error", "Overloaded", Unavailable),
        (500, "server_error", "The server had an error.", Unavailable),
        (400, "context_length_exceeded", "Too long.", Overflow),
        (400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum", Overflow),
        (400, "invalid_request_error", "input length and `max_tokens` exceed context limit", Overflow),
        (400, "INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens allowed.", Overflow),
        (400, "invalid_request_error", "Your request exceeded model token limit: 262144", Overflow),
        (500, "exceed_context_size_error", "the request exceeds the available context size", Overflow),
        (413, "request_too_large", "Request exceeds the maximum size", Overflow),
        (400, "invalid_request_error", "max_tokens is too large: 99999", Rejected),
        (404, "model_not_found", "No such model.", Rejected),
    ];
    for &(status, kind, message, fault) in errors {
        let body = json!({"error": {"type": kind, "message": message}});
        let in_stream = Answer::events([chunk(json!({"content": "Half"})), body.clone()]);
        for answer in [Answer::new(status, &body), Answer::new(200, &body), in_stream] {
            let error = error(answer).await;
            assert_eq!(error.fault, fault, "{error}");
            assert!(error.message.contains(message) && error.message.contains("`main`"), "{error}");
        }
    }
}

#[tokio::test]
async fn errors_in_odd_shapes_keep_their_words() {
    let failed_choice = json!({"choices": [{"error": {"code": 502, "message": "upstream"}, "finish_reason": "error"}]});
    for (answer, fault, words) in [
        (Answer::new(502, "<html>Bad gateway</html>"), Unavailable, "Bad gateway"),
        (Answer::new(200, "<html>Welcome</html>"), Unavailable, "base_url"),
        (Answer::new(200, json!({"code": 401, "msg": "token expired"})), BadKey, "token expired"),
        (Answer::new(400, json!({"object": "error", "message": "maximum context length"})), Overflow, "maximum"),
        (Answer::new(401, ""), BadKey, "check its `api_key`"),
        (Answer::new(402, ""), QuotaSpent, "add credit"),
        (Answer::events([failed_choice]), Unavailable, "upstream"),
        (Answer::chat([json!({"content": "Half"})], "insufficient_system_resource"), Unavailable, "broke off"),
    ] {
        let error = error(answer).await;
        assert!(error.fault == fault && error.message.contains(words), "{error:?}");
    }
}

#[tokio::test]
async fn retry_after_is_read_in_each_of_its_forms() {
    let limited = || Answer::new(429, "slow down");
    let google = |detail| Answer::new(429, json!([{"error": {"status": "RESOURCE_EXHAUSTED", "details": [detail]}}]));
    for (answer, millis) in [
        (limited().header("retry-after", 2), Some(2000)),
        (limited().header("retry-after", 2).header("retry-after-ms", 1500), Some(1500)),
        (limited().header("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"), Some(0)),
        (limited().header("retry-after", "-1e999"), None),
        (google(json!({"retryDelay": "3.5s"})), Some(3500)),
    ] {
        let error = error(answer).await;
        assert_eq!((error.fault, error.retry_after), (RateLimited, millis.map(Duration::from_millis)));
    }
    let date = (jiff::Timestamp::now() + Duration::from_secs(3600)).strftime("%a, %d %b %Y %T GMT");
    let wait = error(limited().header("retry-after", date)).await.retry_after.unwrap();
    assert!((3000..=3600).contains(&wait.as_secs()));
    let daily = google(json!({"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}));
    assert_eq!(error(daily).await.fault, QuotaSpent);
}

#[tokio::test]
async fn a_stream_without_its_finish_is_never_an_answer() {
    let followed_by = |rest: &str| Answer::new(200, half().body + rest);
    let corrupt = followed_by(&format!("data: {{\"choices\": oops\n\n{}", Answer::says("wer").body));
    for answer in [half(), half().ending(End::Cut), followed_by("data: [DONE]\n\n"), corrupt, Answer::new(200, "")] {
        assert_eq!(error(answer).await.fault, Unavailable);
    }
}

#[tokio::test]
async fn silence_times_out_before_and_after_the_headers() {
    for end in [End::Mute, End::Stall, End::KeepAlive] {
        let server = Server::new([half().ending(end)]).await;
        let config = ModelConfig { idle_timeout: Duration::from_millis(100), ..server.config(Provider::OpenAi, "m") };
        let error = ask(&config, &prompt()).await.unwrap_err();
        assert!(error.fault == Unavailable && error.message.contains("timed out"), "{error}");
    }
}

#[tokio::test]
async fn a_finished_reply_outlives_its_connection() {
    let finished = Answer::events([json!({"choices": [{"delta": {"content": "Whole."}, "finish_reason": "stop"}]})]);
    for answer in
        [finished.clone().ending(End::Cut), finished.ending(End::Stall), Answer::says("Whole.").ending(End::Stall)]
    {
        let server = Server::new([answer]).await;
        let config = ModelConfig { timeout: Some(Duration::from_secs(3)), ..server.config(Provider::OpenAi, "m") };
        assert_eq!(ask(&config, &prompt()).await.unwrap().text, "Whole.");
    }
}

#[tokio::test]
async fn an_endless_reply_is_stopped() {
    let words = "word ".repeat(100_000);
    let arguments = json!({"tool_calls": [{"index": 0, "function": {"arguments": words}}]});
    for answer in [
        Answer::events([chunk(json!({"content": words}))]),
        Answer::events([chunk(arguments)]),
        Answer::new(200, &words),
    ] {
        let error = error(answer.ending(End::Repeat)).await;
        assert!(error.fault == Rejected && error.message.contains("MiB"), "{error}");
    }
}

#[tokio::test]
async fn no_error_shows_a_key() {
    let echo = json!({"error": {"message": format!("{} {KEY} and gateway-token-1", "x".repeat(540))}});
    let answers = [Answer::new(401, &echo), Answer::new(500, KEY), Answer::events([echo]), half().ending(End::Cut)];
    for provider in [Provider::OpenAi, Provider::Anthropic, Provider::Gemini] {
        for answer in answers.clone() {
            let mut config = Server::new([answer]).await.config(provider, "m");
            config.default_headers.insert("x-auth".into(), "Bearer gateway-token-1".into());
            let error = format!("{:?}", ask(&config, &prompt()).await.unwrap_err());
            assert!(!error.contains("sk-test") && !error.contains("gateway-token"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_server_that_is_not_listening_is_unavailable() {
    let bound = tokio::net::TcpSocket::new_v4().unwrap();
    bound.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut config = ModelConfig::new("main", Provider::Gemini, "m");
    config.base_url = Some(format!("http://user:hunter2@{}", bound.local_addr().unwrap()));
    let error = ask(&config, &prompt()).await.unwrap_err();
    assert!(error.fault == Unavailable && error.message.contains("could not connect"), "{error}");
    assert!(!error.message.contains("hunter2"));
}

#[tokio::test]
async fn a_handshake_that_never_ends_times_out() {
    let deaf = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut config = ModelConfig::new("main", Provider::OpenAi, "m");
    config.base_url = Some(format!("https://{}", deaf.local_addr().unwrap()));
    config.connect_timeout = Duration::from_millis(100);
    let error = ask(&config, &prompt()).await.unwrap_err();
    assert!(error.fault == Unavailable && error.message.contains("timed out while connecting"), "{error}");
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let elsewhere = Server::new([Answer::says("Stolen")]).await;
    let error = error(Answer::new(307, "").header("location", &elsewhere.url)).await;
    assert!(error.fault == Rejected && elsewhere.requests().is_empty(), "{error}");
    let server = Server::new([Answer::new(307, "").header("location", "/moved"), Answer::says("Hi")]).await;
    server.sent(&server.config(Provider::OpenAi, "m"), &prompt()).await;
    assert_eq!(server.last().path, "/moved");
}

#[test]
fn bad_settings_are_refused_before_any_request() {
    let model = |provider| ModelConfig::new("main", provider, "m");
    let default_headers = [("a b".to_owned(), "c".into())].into();
    for (config, words) in [
        (model(Provider::Azure), "needs a `base_url`"),
        (model(Provider::Local), "not a hosted one"),
        (ModelConfig { base_url: Some("localhost:8000".into()), ..model(Provider::OpenAi) }, "http://"),
        (ModelConfig { api_key: Some("sk-one\nsk-two".into()), ..model(Provider::OpenAi) }, "line break"),
        (ModelConfig { default_headers, ..model(Provider::OpenAi) }, "default_headers"),
    ] {
        let error = troika_model::connect(&config).err().unwrap();
        assert!(error.message.contains(words) && !error.fault.is_transient(), "{error}");
    }
}

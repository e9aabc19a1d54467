//! Asks an Ollama server for a model's context window.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::timeout;
use troika_core::body::read_bounded;

use crate::endpoint::Endpoint;
use crate::target::Target;

/// Ollama sets memory aside for the whole window, so a model's full one would not fit on most machines.
const MAX_WINDOW: u64 = 65_536;
const MAX_ANSWER_BYTES: usize = 4 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Returns the window to use, or `None` if the server does not say.
pub(crate) async fn ask_window(target: &Target, endpoint: &Endpoint) -> Option<u64> {
    let shown = timeout(TIMEOUT, show(target, endpoint)).await.ok()??;
    // A `num_ctx` in the Modelfile is the owner's choice.
    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let chosen = parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    let trained = || {
        let (_, tokens) = shown["model_info"].as_object()?.iter().find(|(key, _)| key.ends_with(".context_length"))?;
        Some(tokens.as_u64()?.min(MAX_WINDOW))
    };
    chosen.or_else(trained).filter(|&tokens| tokens > 0)
}

async fn show(target: &Target, endpoint: &Endpoint) -> Option<Value> {
    let body = json!({"model": target.config.model}).to_string().into_bytes();
    let request = http::Request::post(format!("{}/api/show", target.address.root)).body(body).ok()?;
    let response = endpoint.send(&endpoint.client().await.ok()?, request).await.ok()?;
    let answer = read_bounded(response.bytes_stream(), MAX_ANSWER_BYTES).await.ok()?;
    serde_json::from_slice(&answer).ok()
}

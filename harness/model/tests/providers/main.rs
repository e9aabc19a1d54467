//! Each provider's wire format against a local server, in both directions.

#![allow(clippy::unwrap_used)]

mod anthropic;
mod chat;
mod failures;
mod fuzz;
mod gemini;
#[path = "../../../../tests/fuzz/mutate.rs"]
mod mutate;
mod ollama;
mod requests;
mod responses;
mod support;

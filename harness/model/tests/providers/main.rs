//! Each provider's wire format against a local server, in both directions.

#![allow(clippy::unwrap_used)]

mod anthropic;
mod chat;
mod failures;
mod gemini;
mod ollama;
mod requests;
mod responses;
mod support;

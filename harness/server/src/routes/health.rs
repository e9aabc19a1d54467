//! `/health`.

use axum::Json;
use serde_json::{Value, json};

/// Whether the server is up. It needs no key.
#[utoipa::path(get, path = "/health", security(()), responses((status = OK, body = Object)))]
pub(super) async fn health() -> Json<Value> {
    Json(json!({"status": "healthy", "service": "troika", "version": env!("CARGO_PKG_VERSION")}))
}

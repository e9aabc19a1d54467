//! The caller's own memory, in DeerFlow's single-file form. Every change answers with the whole of it.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde_json::{Value, json};
use troika_runtime::memory::{Document, FactEdit, Memory};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Routes, Segments};
use crate::error::{ApiError, Result, not_found};
use crate::extract::{Body, Params, Raw};
use crate::service::{App, Session};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_memory, clear_memory))
        .routes(routes!(export_memory))
        .routes(routes!(reload_memory))
        .routes(routes!(import_memory))
        .routes(routes!(memory_config))
        .routes(routes!(memory_status))
        .routes(routes!(add_fact))
        .routes(routes!(update_fact, forget_fact))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
struct Whose {
    /// The role whose facts are meant. By default `lead_agent`.
    #[param(value_type = Option<String>, rename = "agent_name", required = false)]
    memory: Memory,
}

impl FromRequestParts<App> for Whose {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let session = Session::from_request_parts(parts, app).await?;
        let params = Params::from_request_parts(parts, app).await?;
        Ok(Self { memory: session.memory(params.text("agent_name"))? })
    }
}

impl Whose {
    async fn whole(&self) -> Result<Json<Document>> {
        Ok(Json(self.memory.get().await?))
    }
}

#[derive(serde::Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Fact {
    content: Option<String>,
    category: Option<String>,
    #[schema(minimum = 0, maximum = 1)]
    confidence: Option<f64>,
}

impl From<Fact> for FactEdit {
    fn from(fact: Fact) -> Self {
        let mut edit = Self::default();
        (edit.content, edit.category, edit.confidence) = (fact.content, fact.category, fact.confidence);
        edit
    }
}

/// The profile, and one role's facts.
#[utoipa::path(get, path = "/memory", params(Whose), responses((status = OK, body = Object)))]
async fn get_memory(whose: Whose) -> Result<Json<Document>> {
    whose.whole().await
}

/// The same, in the form that an import takes.
#[utoipa::path(get, path = "/memory/export", params(Whose), responses((status = OK, body = Object)))]
async fn export_memory(whose: Whose) -> Result<Json<Document>> {
    whose.whole().await
}

/// The same again, as nothing is cached.
#[utoipa::path(post, path = "/memory/reload", params(Whose), responses((status = OK, body = Object)))]
async fn reload_memory(whose: Whose) -> Result<Json<Document>> {
    whose.whole().await
}

/// Removes the profile and one role's facts.
#[utoipa::path(delete, path = "/memory", params(Whose), responses((status = OK, body = Object)))]
async fn clear_memory(whose: Whose) -> Result<Json<Document>> {
    whose.memory.clear().await?;
    whose.whole().await
}

/// Merges an export, or DeerFlow's `memory.json`, in.
#[utoipa::path(post, path = "/memory/import", params(Whose), request_body = Object,
    responses((status = OK, body = Object)))]
async fn import_memory(whose: Whose, Raw(document): Raw) -> Result<Json<Document>> {
    whose.memory.import(&document.into()).await?;
    whose.whole().await
}

/// Adds a fact.
#[utoipa::path(post, path = "/memory/facts", params(Whose), request_body = Fact, responses((status = OK, body = Object)))]
async fn add_fact(whose: Whose, Body(fact): Body<Fact>) -> Result<Json<Document>> {
    whose.memory.add(fact.into()).await?;
    whose.whole().await
}

/// Changes a fact.
#[utoipa::path(patch, path = "/memory/facts/{fact_id}", params(Whose), request_body = Fact,
    responses((status = OK, body = Object)))]
async fn update_fact(whose: Whose, path: Segments, Body(fact): Body<Fact>) -> Result<Json<Document>> {
    let id = path.get("fact_id")?;
    whose.memory.update(id, fact.into()).await?.ok_or_else(|| not_found("fact", id))?;
    whose.whole().await
}

/// Removes a fact.
#[utoipa::path(delete, path = "/memory/facts/{fact_id}", params(Whose), responses((status = OK, body = Object)))]
async fn forget_fact(whose: Whose, path: Segments) -> Result<Json<Document>> {
    let id = path.get("fact_id")?;
    whose.memory.forget(id).await?.ok_or_else(|| not_found("fact", id))?;
    whose.whole().await
}

/// The `memory` settings.
#[utoipa::path(get, path = "/memory/config", responses((status = OK, body = Object)))]
async fn memory_config(session: Session) -> Json<Value> {
    let config = &session.app.harness.settings().config.memory;
    Json(json!({
        "enabled": config.enabled,
        "injection_enabled": config.injection_enabled,
        "debounce_seconds": config.debounce_seconds,
        "max_facts": config.max_facts,
        "fact_confidence_threshold": config.fact_confidence_threshold,
        "max_injection_tokens": config.max_injection_tokens,
    }))
}

/// The settings and the memory together.
#[utoipa::path(get, path = "/memory/status", params(Whose), responses((status = OK, body = Object)))]
async fn memory_status(session: Session, whose: Whose) -> Result<Json<Value>> {
    Ok(Json(json!({"config": memory_config(session).await.0, "data": whose.whole().await?.0})))
}

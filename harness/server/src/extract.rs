//! Reading requests, so that whatever is wrong with one is a 4xx that names it.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{ApiError, Result, internal, invalid, too_large};
use crate::service::{App, Session};

/// Half of what the parser takes, so that a value still loads from inside the records that store it.
const DEEPEST: usize = 64;
/// The longest pause in a request's body.
const PATIENCE: Duration = Duration::from_secs(30);

impl FromRequestParts<App> for Session {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        parts.extensions.get().cloned().ok_or_else(|| internal("this route was left outside the sign-in"))
    }
}

/// A JSON body. An empty one counts as `{}`, and a field that is `null` as one left out.
pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let Raw(mut fields) = Raw::from_request(request, app).await?;
        fields.retain(|_, value| !value.is_null());
        parse(Value::Object(fields)).map(Self)
    }
}

/// A JSON body as it was sent.
pub(crate) struct Raw(pub serde_json::Map<String, Value>);

impl FromRequest<App> for Raw {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let most = app.harness.settings().config.server.max_body_bytes;
        let oversized = || too_large(format!("the body is over {most} bytes (`server.max_body_bytes`)"));
        let declared =
            request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
        let (mut chunks, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
        // A body that is a little too long is read on, as clients that are cut off while sending show no status.
        if declared.is_some_and(|length: usize| length > most.saturating_mul(8)) {
            return Err(oversized());
        }
        let mut length = 0;
        while let Some(chunk) = in_time(chunks.next()).await? {
            let chunk = chunk.map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?;
            length += chunk.len();
            if length <= most {
                bytes.extend_from_slice(&chunk);
            } else if length > most.saturating_mul(8) {
                break;
            }
        }
        if length > most {
            return Err(oversized());
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        match serde_json::from_slice(if text.is_empty() { b"{}" } else { text }) {
            Ok(value) if !is_shallow(&value) => Err(invalid(format!("the body is nested over {DEEPEST} deep"))),
            Ok(Value::Object(fields)) => Ok(Self(fields)),
            Ok(_) => Err(invalid("the body must be a JSON object")),
            Err(error) => Err(invalid(format!("the body is not JSON: {error}"))),
        }
    }
}

/// Waits for more of a request's body.
pub(crate) async fn in_time<T>(more: impl Future<Output = T>) -> Result<T> {
    let stalled = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the request's body stopped arriving");
    tokio::time::timeout(PATIENCE, more).await.map_err(stalled)
}

pub(crate) fn parse<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(invalid)
}

pub(crate) fn is_shallow(value: &Value) -> bool {
    depth(value) <= DEEPEST
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The query. Clients repeat a name for a list, and send an empty value for none.
pub(crate) struct Params(Vec<(String, String)>);

impl FromRequestParts<App> for Params {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        let Query(mut pairs) = Query::<Vec<(String, String)>>::try_from_uri(&parts.uri).map_err(invalid)?;
        pairs.retain(|(_, value)| !value.is_empty());
        Ok(Self(pairs))
    }
}

impl Params {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.text(name).map(str::to_ascii_lowercase).as_deref() {
            None | Some("0" | "false") => Ok(false),
            Some("1" | "true") => Ok(true),
            Some(_) => Err(invalid(format!("`{name}` must be true or false"))),
        }
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        let number = self.text(name).map(str::parse).transpose();
        number.map_err(|_| invalid(format!("`{name}` must be a whole number that is not negative")))
    }

    /// The values of a list of words, whether it came repeated, with commas or as JSON.
    pub fn words<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>> {
        let values = self.0.iter().filter(|(key, _)| key == name);
        let words =
            values.flat_map(|(_, value)| value.split(['[', ']', '"', ',', ' '])).filter(|word| !word.is_empty());
        words.map(|word| parse(word.into()).map_err(|error| invalid(format!("{name}: {error}")))).collect()
    }
}

//! Signing in with a key, which the browser then keeps in a cookie that scripts cannot read.

use askama::Template;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::render;
use super::words::Taste;
use crate::access::{self, KEY_COOKIE};
use crate::error::{ApiError, Result};
use crate::extract::Body;
use crate::service::App;

const MONTH: u32 = 30 * 24 * 3_600;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    t: Taste,
    title: &'static str,
}

#[derive(Deserialize)]
pub(super) struct Offer {
    key: String,
}

pub(super) async fn or_redirect(State(app): State<App>, mut request: Request, next: Next) -> Result<Response> {
    match access::session(app, request.headers()).await {
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED => {
            return Ok(Redirect::to("/sign-in").into_response());
        }
        session => request.extensions_mut().insert(session?),
    };
    Ok(next.run(request).await)
}

pub(super) async fn page(t: Taste) -> Result<Html<String>> {
    render(&SignIn { t, title: t.say("Sign in") }).map(Html)
}

pub(super) async fn begin(
    State(app): State<App>,
    t: Taste,
    headers: HeaderMap,
    Body(offer): Body<Offer>,
) -> Result<Response> {
    let (key, unknown) =
        (offer.key.trim(), || ApiError::new(StatusCode::FORBIDDEN, t.say("This key is unknown or revoked.")));
    app.harness.store().find_key(key).await?.ok_or_else(unknown)?;
    Ok(set_cookie(&headers, key, MONTH))
}

pub(super) async fn end(headers: HeaderMap) -> Response {
    set_cookie(&headers, "", 0)
}

fn set_cookie(headers: &HeaderMap, key: &str, seconds: u32) -> Response {
    let secure = if access::text(headers, header::ORIGIN).starts_with("https:") { "; Secure" } else { "" };
    let cookie = format!("{KEY_COOKIE}={key}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response()
}

//! Who may call: the checks of `Host` and `Origin` that every request passes, and keys.

use std::net::{IpAddr, SocketAddr};
use std::sync::OnceLock;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use troika_config::{Config, SandboxProvider};
use troika_runtime::DEFAULT_OWNER;
use troika_store::KeyRow;

use crate::error::{ApiError, Result, forbidden};
use crate::service::{App, Session};

pub(crate) const KEY_HEADER: &str = "x-api-key";
/// How the web UI sends the key. Other sites cannot use it, as their `Origin` is refused.
pub(crate) const KEY_COOKIE: &str = "troika_key";

pub(crate) struct Gate {
    on_loopback: bool,
    /// Kept once found, since a run that began under earlier settings may still have its network.
    why_keys: OnceLock<&'static str>,
}

impl Gate {
    pub fn new(address: SocketAddr) -> Self {
        Self { on_loopback: address.ip().to_canonical().is_loopback(), why_keys: OnceLock::new() }
    }

    pub fn why_keys(&self, Config { sandbox, server, .. }: &Config) -> Option<&'static str> {
        let host_shell = sandbox.provider == SandboxProvider::Local && sandbox.allow_host_bash;
        let reasons = [
            (!self.on_loopback, "it listens beyond loopback"),
            (sandbox.network, "`sandbox.network` lets commands reach it"),
            (host_shell, "the `local` sandbox lets commands reach it"),
            (!server.allowed_hosts.is_empty(), "`server.allowed_hosts` opens it to other names"),
            (server.require_keys, "`server.require_keys` is set"),
        ];
        match reasons.into_iter().find(|(holds, _)| *holds) {
            Some((_, reason)) => Some(self.why_keys.get_or_init(|| reason)),
            None => self.why_keys.get().copied(),
        }
    }

    /// A page whose own name has been pointed at this machine must not count as being at home here.
    fn knows_host(&self, host: &str, allowed: &[String]) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        let is_loopback = name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        let is_open = !self.on_loopback && allowed.is_empty();
        !host.contains('@') && (is_loopback || is_open || allowed.iter().any(|known| known.eq_ignore_ascii_case(name)))
    }
}

/// Refuses foreign hosts and origins, and lets the pages of `server.allowed_origins` read the response.
pub(crate) async fn check_site(State(app): State<App>, request: Request, next: Next) -> Result<Response> {
    let (settings, headers) = (app.harness.settings(), request.headers());
    let (server, host) = (&settings.config.server, text(headers, header::HOST));
    if !app.gate.knows_host(host, &server.allowed_hosts) {
        return Err(forbidden(format!("this server is not {host:?}; if it is, add that to `server.allowed_hosts`")));
    }
    let origin = text(headers, header::ORIGIN);
    let is_own = origin.split_once("://").is_some_and(|(_, site)| site.eq_ignore_ascii_case(host));
    let Some(foreign) = headers.get(header::ORIGIN).filter(|_| !is_own).cloned() else {
        return Ok(next.run(request).await);
    };
    if !server.allowed_origins.iter().any(|known| known.trim_end_matches('/').eq_ignore_ascii_case(origin)) {
        return Err(forbidden(format!("pages of {origin:?} may not call this server; see `server.allowed_origins`")));
    }
    let mut response = if request.method() == Method::OPTIONS {
        let wanted = headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        let wanted = wanted.map(|names| [(header::ACCESS_CONTROL_ALLOW_HEADERS, names)]);
        let methods = [(header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, PATCH, DELETE")];
        (StatusCode::NO_CONTENT, wanted, methods, ()).into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, foreign);
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    Ok(response)
}

/// Gives the request its [`Session`].
pub(crate) async fn sign_in(State(app): State<App>, mut request: Request, next: Next) -> Result<Response> {
    let session = session(app, request.headers()).await?;
    request.extensions_mut().insert(session);
    Ok(next.run(request).await)
}

pub(crate) async fn session(app: App, headers: &HeaderMap) -> Result<Session> {
    let bearer = text(headers, header::AUTHORIZATION).split_once(' ');
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, key)| key.trim());
    let why_keys = app.gate.why_keys(&app.harness.settings().config);
    // Cookies know no ports, so one may be meant for another server on this machine.
    let remembered = cookie(headers, KEY_COOKIE).filter(|_| why_keys.is_some()).unwrap_or_default();
    // LangGraph's clients send whatever LangSmith key is in their environment, which is not meant for this server.
    let offered = [text(headers, HeaderName::from_static(KEY_HEADER)), bearer, remembered];
    let refuse = |detail: String| ApiError::new(StatusCode::UNAUTHORIZED, detail);
    let (user, admin) = match (offered.into_iter().find(|key| key.starts_with(KeyRow::PREFIX)), why_keys) {
        (Some(key), _) => {
            let found = app.harness.store().find_key(key).await?;
            found.map(|key| (key.name, key.admin)).ok_or_else(|| refuse("this key is unknown or revoked".into()))?
        }
        (None, Some(reason)) => {
            let how = "Make one with `troika keys add NAME`, and send it as `x-api-key` or a bearer token";
            return Err(refuse(format!("this server needs a key, as {reason}. {how}")));
        }
        (None, None) => (DEFAULT_OWNER.to_owned(), true),
    };
    Ok(Session { app, user, admin })
}

pub(crate) fn cookie<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs =
        headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    pairs.filter_map(|pair| pair.trim().split_once('=')).find(|(key, _)| *key == name).map(|(_, value)| value)
}

pub(crate) fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

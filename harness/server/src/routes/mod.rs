//! The routes. Each is declared once, and both the router and the OpenAPI document are made from that.

mod agents;
mod assistants;
pub(crate) mod files;
mod health;
mod mcp;
mod memory;
mod metrics;
mod models;
mod openapi;
mod research;
mod runs;
mod skills;
mod state;
mod streams;
mod threads;

use axum::extract::{FromRequestParts, OriginalUri, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use troika_store::{RunRow, ThreadRow};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access;
use crate::error::{ApiError, Result, internal};
use crate::service::{App, Session};

type Routes = OpenApiRouter<App>;

pub(crate) fn router(app: App) -> Router {
    let langgraph = [assistants::routes(), threads::routes(), state::routes(), runs::routes(), streams::routes()];
    let gateway = [
        models::routes(),
        agents::routes(),
        memory::routes(),
        files::routes(),
        skills::routes(),
        mcp::routes(),
        research::routes(),
    ];
    let api = langgraph.into_iter().chain(gateway).fold(Routes::new(), Routes::merge);
    let api = api.route_layer(from_fn_with_state(app.clone(), access::sign_in));
    let (router, document) = Routes::new().routes(routes!(health::health)).nest("/api", api.clone()).split_for_parts();

    let document = std::sync::Arc::new(document);
    let document = get(async move || Json(openapi::complete(&document)));
    router
        .nest("/api/langgraph", api.into())
        .route("/api/health", get(health::health))
        .route("/metrics", get(metrics::metrics).route_layer(from_fn_with_state(app.clone(), access::sign_in)))
        .merge(crate::ui::router(&app))
        .route("/openapi.json", document.clone())
        .route("/api/openapi.json", document)
        .fallback(async |method, uri| no_route(StatusCode::NOT_FOUND, method, uri))
        .method_not_allowed_fallback(async |method, uri| no_route(StatusCode::METHOD_NOT_ALLOWED, method, uri))
        .layer(from_fn_with_state(app.clone(), access::check_site))
        .layer(from_fn(crate::unread::finish_body))
        .layer(map_response(async |mut response: Response| {
            response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            response
        }))
        .with_state(app)
}

fn no_route(status: StatusCode, method: Method, OriginalUri(uri): OriginalUri) -> Response {
    let detail = format!("Troika does not serve {method} {}; /openapi.json lists what it does", uri.path());
    ApiError::new(status, detail).into_response()
}

/// The values in a route's path.
pub(crate) struct Segments(RawPathParams);

impl Segments {
    pub fn get(&self, name: &str) -> Result<&str> {
        let found = self.0.iter().find(|(key, _)| *key == name);
        found.map(|(_, value)| value).ok_or_else(|| internal(format!("this route has no {{{name}}}")))
    }
}

impl FromRequestParts<App> for Segments {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let segments = RawPathParams::from_request_parts(parts, app).await;
        segments.map(Self).map_err(|refusal| ApiError::new(refusal.status(), refusal.body_text()))
    }
}

/// The caller's own thread `{thread_id}`.
pub(crate) struct OwnThread(pub Session, pub ThreadRow);

impl FromRequestParts<App> for OwnThread {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let session = Session::from_request_parts(parts, app).await?;
        let thread = session.thread(Segments::from_request_parts(parts, app).await?.get("thread_id")?).await?;
        Ok(Self(session, thread))
    }
}

/// The run `{run_id}` of the caller's own thread.
struct OwnRun(Session, RunRow);

impl FromRequestParts<App> for OwnRun {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let OwnThread(session, thread) = OwnThread::from_request_parts(parts, app).await?;
        let run = session.run(&thread, Segments::from_request_parts(parts, app).await?.get("run_id")?).await?;
        Ok(Self(session, run))
    }
}

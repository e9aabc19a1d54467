//! The web UI.

use axum::Router;

use crate::service::App;

pub(crate) fn router(_app: &App) -> Router<App> {
    Router::new()
}

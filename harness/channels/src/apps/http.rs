//! HTTP calls to a chat app. No error from here names an address, because Telegram's holds the bot's token.

use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, redirect};
use serde_json::Value;
use tokio::sync::OnceCell;
use troika_core::address::is_loopback_host;
use troika_core::body::read_bounded;
use troika_core::causes::root_cause;
use troika_core::text;

use crate::app::{AppError, AppResult};

pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const FILE_TIMEOUT: Duration = Duration::from_secs(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_RETRY_AFTER_SECONDS: u64 = 3_600;

/// The client for an API at `base_url`. The apps share one, since each client holds all the system's certificates.
pub(super) async fn client(base_url: &str) -> AppResult<Client> {
    static FOR_LOOPBACK: OnceCell<Client> = OnceCell::const_new();
    static FOR_OTHER_HOSTS: OnceCell<Client> = OnceCell::const_new();
    let url = Url::parse(base_url).map_err(|_| AppError::Unauthorized("`api_base_url` is not a web address".into()))?;
    // A WebSocket can only be opened over HTTP/1.1. A redirect could take the credentials elsewhere.
    let builder = Client::builder().http1_only().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    let is_loopback = url.host_str().is_some_and(is_loopback_host);
    let (shared, builder) = if is_loopback { (&FOR_LOOPBACK, builder.no_proxy()) } else { (&FOR_OTHER_HOSTS, builder) };
    let build = async || {
        // Building a client reads the certificates from disk.
        let built = tokio::task::spawn_blocking(move || builder.build()).await;
        built.map_err(|error| AppError::Failed(error.to_string()))?.map_err(unreachable)
    };
    shared.get_or_try_init(build).await.cloned()
}

/// An API's answer.
pub(super) struct Reply {
    pub status: StatusCode,
    /// `null` if the answer was not JSON.
    pub body: Value,
    retry_after: Option<u64>,
}

impl Reply {
    /// The error for a reply that the app has marked as a failure, by its HTTP status.
    pub fn error(&self, detail: &str) -> AppError {
        let detail = if detail.is_empty() { format!("HTTP {}", self.status) } else { text::one_line(detail, 300) };
        match self.status {
            StatusCode::TOO_MANY_REQUESTS => self.rate_limited(None),
            // What is not JSON comes from a proxy on the way, and says nothing about the call.
            status if status.is_server_error() || self.body.is_null() => AppError::Failed(detail),
            _ => AppError::Rejected(detail),
        }
    }

    /// The error for a rate limit. It lasts for `seconds`, or else for as long as the headers say.
    pub fn rate_limited(&self, seconds: Option<u64>) -> AppError {
        let seconds = seconds.or(self.retry_after).unwrap_or(1);
        AppError::RateLimited(Duration::from_secs(seconds.clamp(1, MAX_RETRY_AFTER_SECONDS)))
    }
}

/// Sends a request, and reads its answer.
pub(super) async fn call(request: RequestBuilder, timeout: Duration) -> AppResult<Reply> {
    read(request.timeout(timeout).send().await.map_err(unreachable)?).await
}

/// Sends a request for a file, and leaves its content to be read.
pub(super) async fn fetch(request: RequestBuilder) -> AppResult<Response> {
    let response = request.timeout(FILE_TIMEOUT).send().await.map_err(unreachable)?;
    if response.status().is_success() { Ok(response) } else { Err(read(response).await?.error("")) }
}

async fn read(response: Response) -> AppResult<Reply> {
    let header = |name: &str| response.headers().get(name)?.to_str().ok()?.parse().ok();
    let retry_after = header("retry-after").or_else(|| header("x-ogw-ratelimit-reset"));
    let status = response.status();
    let bytes = read_bounded(response.bytes_stream(), MAX_REPLY_BYTES).await.map_err(unreachable)?;
    if bytes.len() > MAX_REPLY_BYTES {
        return Err(AppError::Failed("the app's answer is too large".into()));
    }
    Ok(Reply { status, body: serde_json::from_slice(&bytes).unwrap_or_default(), retry_after })
}

/// Describes a failure of the connection by its root cause.
pub(crate) fn unreachable(error: reqwest::Error) -> AppError {
    let error = error.without_url();
    let message = format!("cannot reach the app: {}", root_cause(&error));
    if error.is_builder() {
        AppError::Rejected(message)
    } else if error.is_timeout() && !error.is_connect() {
        // A file that is too large for the line would time out at every attempt.
        AppError::Failed(message)
    } else {
        AppError::Unreachable(message)
    }
}

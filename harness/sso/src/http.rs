//! The HTTP client for identity providers. It follows no redirect, and bounds each answer's time and size.

use std::io;
use std::time::Duration;

use openidconnect::{HttpRequest, HttpResponse};
use reqwest::{Client, Request, redirect};
use tokio::sync::OnceCell;
use troika_core::address::is_loopback_host;
use troika_core::body::read_bounded;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 1 << 20;

pub(crate) async fn send(request: HttpRequest) -> io::Result<HttpResponse> {
    let request = Request::try_from(request).map_err(io::Error::other)?;
    let is_local = request.url().host_str().is_some_and(is_loopback_host);
    let answer = client(is_local).await?.execute(request).await.map_err(io::Error::other)?;
    let mut response = HttpResponse::default();
    *response.status_mut() = answer.status();
    *response.headers_mut() = answer.headers().clone();
    *response.body_mut() = read_bounded(answer.bytes_stream(), MAX_REPLY_BYTES).await.map_err(io::Error::other)?;
    if response.body().len() > MAX_REPLY_BYTES {
        return Err(io::Error::other("its answer is larger than 1 MiB"));
    }
    Ok(response)
}

/// No proxy could reach this machine. Building a client reads the system's certificates, so it is done once.
async fn client(is_local: bool) -> io::Result<&'static Client> {
    static CLIENTS: [OnceCell<Client>; 2] = [const { OnceCell::const_new() }; 2];
    let build = move || {
        let builder = Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT);
        if is_local { builder.no_proxy() } else { builder }.build().map_err(io::Error::other)
    };
    CLIENTS[usize::from(is_local)].get_or_try_init(|| async move { tokio::task::spawn_blocking(build).await? }).await
}

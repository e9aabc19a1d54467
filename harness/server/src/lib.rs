//! Troika's HTTP API: the part of LangGraph's that DeerFlow's clients use, and DeerFlow's gateway routes.
//!
//! `routes` read requests and write responses, `service` holds what a signed-in user may do, and `wire` translates
//! between Troika's log and LangGraph's shapes.

mod access;
mod error;
mod extract;
mod routes;
mod service;
mod ui;
mod unread;
mod wire;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use troika_core::CancellationToken;
use troika_runtime::Harness;
use troika_runtime::queue::Queue;

use crate::service::App;

const BACKLOG: u32 = 4_096;
/// For the steps under way at shutdown. With what follows, it fits in the ten seconds that `docker stop` allows.
const GRACE: Duration = Duration::from_secs(5);
/// For responses under way, once the runs have been handed over.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// A server that has its address and has taken up its unfinished runs.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: App,
}

impl Server {
    pub async fn bind(harness: Harness, address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        let address = listener.local_addr()?;
        let queue = Queue::open(harness.clone()).await.map_err(io::Error::other)?;
        let app = App::new(harness, queue, access::Gate::new(address));
        Ok(Self { listener, address, app })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Why every request needs a key, if it does.
    pub fn why_keys(&self) -> Option<&'static str> {
        self.app.gate.why_keys(&self.app.harness.settings().config)
    }

    /// Serves until `stop`, and then leaves its unfinished runs for the next server.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> io::Result<()> {
        let Self { listener, app, .. } = self;
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let closing = CancellationToken::new();
        let http = axum::serve(listener, routes::router(app.clone()));
        let http = tokio::spawn(http.with_graceful_shutdown(closing.clone().cancelled_owned()).into_future());
        let harness = app.harness.clone();
        tokio::spawn(async move { harness.remove_leftovers().await.inspect_err(|error| tracing::warn!("{error}")) });
        stop.await;
        closing.cancel();
        // A database that is away would hold the runs up for much longer.
        tokio::time::timeout(GRACE * 3, app.queue.hand_over(GRACE)).await.ok();
        tokio::time::timeout(LAST_WORDS, http).await.unwrap_or(Ok(Ok(())))?
    }
}

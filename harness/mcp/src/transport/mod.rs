//! The three ways to reach a server.

mod http;
mod oauth;
mod sse;
mod stdio;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::TryFutureExt;
use futures::future::BoxFuture;
pub(crate) use http::is_passing;
pub(crate) use oauth::Tokens;
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::Transport;
use rmcp::{RoleClient, ServiceExt};
use troika_config::McpTransport;
use troika_core::{CancellationToken, text};

use crate::lock;
use crate::server::Server;
use crate::session::{Handler, describe};

/// Reaches the server and shakes hands. Cancelling `ended` stops it, and `ended` is cancelled if it stops by itself.
pub(crate) async fn connect(
    server: &Server,
    handler: Handler,
    remarks: &Remarks,
    ended: &CancellationToken,
) -> Result<RunningService<RoleClient, Handler>, String> {
    let legacy = async |remote: http::Remote, handler: Handler| {
        shake_hands(handler, sse::open(remote, remarks.clone()).await?).await
    };
    let handshake = Box::pin(async {
        match &server.transport {
            McpTransport::Stdio(command) => {
                let pipes = stdio::spawn(command, &server.pool.host, remarks, ended)?;
                shake_hands(handler, pipes).await
            }
            McpTransport::Sse(endpoint) => legacy(http::Remote::new(endpoint, server, ended).await?, handler).await,
            McpTransport::Http(endpoint) => {
                let remote = http::Remote::new(endpoint, server, ended).await?;
                match shake_hands(handler.clone(), remote.streamable()).await {
                    // That is how an older server answers, and pasted entries seldom say which kind they are.
                    Err(cause) if ["HTTP 400", "HTTP 404", "HTTP 405"].iter().any(|code| cause.contains(code)) => {
                        legacy(remote, handler).await.map_err(|_| cause)
                    }
                    outcome => outcome,
                }
            }
        }
    });
    ended.run_until_cancelled(handshake).await.unwrap_or_else(|| Err("the connection closed".into()))
}

/// Boxed, since rmcp's future is large enough for a few copies to overflow a stack.
fn shake_hands(
    handler: Handler,
    transport: impl Transport<RoleClient> + 'static,
) -> BoxFuture<'static, Result<RunningService<RoleClient, Handler>, String>> {
    Box::pin(handler.serve(transport).map_err(explain))
}

fn explain(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => describe(&*error.error),
        ClientInitializeError::ConnectionClosed(_) => "the connection closed during the handshake".into(),
        error => text::abridge(&describe(&error), 2000),
    }
}

/// What helps to explain a failure: how the server ended, and the last of its stderr.
#[derive(Clone, Default)]
pub(crate) struct Remarks(Arc<Mutex<Heard>>);

#[derive(Default)]
struct Heard {
    running: bool,
    end: Option<String>,
    stderr: Vec<u8>,
    stderr_is_cut: bool,
}

impl Remarks {
    const STDERR_KEPT: usize = 2000;

    fn started(&self) {
        lock(&self.0).running = true;
    }

    fn ended(&self, how: String) {
        lock(&self.0).end = Some(how);
    }

    fn stderr(&self, bytes: &[u8]) {
        let mut heard = lock(&self.0);
        heard.stderr.extend_from_slice(bytes);
        let excess = heard.stderr.len().saturating_sub(Self::STDERR_KEPT);
        heard.stderr.drain(..excess);
        heard.stderr_is_cut |= excess > 0;
    }

    pub fn add_to(&self, cause: &str) -> String {
        let heard = lock(&self.0);
        let cause = heard.end.as_deref().unwrap_or(cause);
        let stderr = String::from_utf8_lossy(&heard.stderr);
        // What is left of a cut word may be half a key, which no mask would match.
        match stderr.trim_start_matches(|letter: char| heard.stderr_is_cut && !letter.is_whitespace()).trim() {
            "" => cause.to_owned(),
            stderr => format!("{cause}; its stderr ends:\n{stderr}"),
        }
    }

    /// A process closes its pipes a moment before its exit status is known.
    pub async fn after_exit(&self, cause: &str) -> String {
        let is_pending = |heard: &Heard| heard.running && heard.end.is_none();
        for _ in 0..50 {
            if !is_pending(&lock(&self.0)) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.add_to(cause)
    }
}

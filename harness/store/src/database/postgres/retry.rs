//! Which PostgreSQL errors are retried, and for how long.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// How long work waits for a server that has gone away.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const RETRY_DELAY: Duration = Duration::from_millis(250);

/// The prefixes of the SQLSTATE codes that are worth a retry.
const TRANSIENT_CODES: [&str; 6] = [
    "08",    // The connection failed.
    "57P",   // The server is starting or shutting down.
    "53300", // There are too many connections.
    "25P03", // The session was idle in a transaction for too long.
    "40001", // The transaction could not be serialised.
    "40P01", // The transaction was aborted to break a deadlock.
];

/// Limits the retries of one read or commit.
pub(super) struct Retry {
    deadline: Instant,
}

impl Retry {
    pub fn start() -> Self {
        Self { deadline: Instant::now() + OUTAGE_TIMEOUT }
    }

    /// Returns whether to try again after `error`.
    pub fn allows(&self, error: &sqlx::Error) -> bool {
        is_transient(error) && Instant::now() < self.deadline
    }

    /// Waits before the next attempt.
    pub async fn pause(&self) {
        sleep(RETRY_DELAY).await;
    }
}

fn is_transient(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Database(error) => {
            error.code().is_some_and(|code| TRANSIENT_CODES.iter().any(|prefix| code.starts_with(prefix)))
        }
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) => true,
        _ => false,
    }
}

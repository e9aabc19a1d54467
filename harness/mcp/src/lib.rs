//! Troika's MCP client. [`Servers`] turns the entries of `extensions_config.json` into [tools](troika_core::Tool),
//! and gives each thread a session of its own with every server that it calls.

mod catalog;
mod content;
mod names;
mod pool;
mod schema;
mod secrets;
mod server;
mod servers;
mod session;
mod status;
mod tool;
mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use servers::Servers;
pub use status::{ServerState, ServerStatus, ToolStatus};

/// The most bytes that one message from a server may hold.
const LARGEST_MESSAGE: usize = 32 << 20;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

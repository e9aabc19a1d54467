//! Runs tasks: builds the lead agent anew for each run, wraps the loop in middleware, and keeps subagents in bounds.
//!
//! Start at [`Harness`]. The middleware and its order are in `middleware/mod.rs`.

mod clock;
mod crew;
mod engine;
mod error;
mod extensions;
mod files;
mod harness;
mod kit;
pub mod memory;
mod middleware;
mod options;
mod plan;
mod python;
pub mod queue;
pub mod recall;
mod reload;
mod run;
mod settle;
mod start;
mod task;
mod telemetry;
mod threads;
mod workflow;

pub use crew::{Crew, Step};
pub use error::HarnessError;
pub use harness::{Builder, Harness};
pub use options::{Audience, DEFAULT_OWNER, Resume, Run, RunOptions};
pub use plan::Preview;
pub use reload::Snapshot;
pub use run::{Outcome, RunHandle};
pub use telemetry::metrics;
pub use threads::{check_thread_id, new_thread_id};
pub use workflow::Workflow;

//! What Troika and its worker say to each other: one JSON value a line.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use troika_core::{Finish, Usage};

use crate::template::Script;

/// A line to the worker. Each order cancels the ones before it, and one with no job does only that.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub id: u64,
    pub job: Option<Job>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    /// Make the checkpoint in `from` into a model in `to`.
    Quantise {
        from: PathBuf,
        to: PathBuf,
    },
    Generate(Generation),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Generation {
    /// Where [`Job::Quantise`] left the model.
    pub dir: PathBuf,
    pub script: Script,
    /// The names of the tools that may be called.
    pub tools: Vec<String>,
    pub must_call: bool,
    pub temperature: f64,
    pub max_tokens: u64,
    pub window: u64,
}

/// A line from the worker, about the order with this id.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub id: u64,
    pub news: News,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    Progress {
        what: String,
        done: u64,
        total: u64,
    },
    /// Whole characters of the model's output, markup included.
    Text(String),
    Generated(Finish, Usage),
    Quantised,
    Overflow(String),
    Failed(String),
}

//! Shows the lead what is remembered of the user, and queues the conversation to be learnt from.

use std::sync::Arc;

use troika_core::{Hook, RunRequest};

use crate::plan::Plan;

pub(super) struct Memory(pub Arc<Plan>);

impl Hook<RunRequest> for Memory {}

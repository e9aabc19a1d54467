//! Gives a run one sandbox, and ends every process in it when the run stops.

use std::sync::Arc;

use troika_core::{Hook, Result, RunRequest, async_trait};

use crate::plan::Plan;

pub(super) struct Sandbox(pub Arc<Plan>);

#[async_trait]
impl Hook<RunRequest> for Sandbox {
    async fn before(&self, request: &mut RunRequest) -> Result<Option<String>> {
        request.cx.sandbox = self.0.has_shell.then(|| self.0.backend.open(request.cx.mounts.clone()));
        Ok(None)
    }

    async fn after(&self, request: &RunRequest, outcome: Result<String>) -> Result<String> {
        if let Some(sandbox) = &request.cx.sandbox {
            sandbox.close().await;
        }
        outcome
    }
}

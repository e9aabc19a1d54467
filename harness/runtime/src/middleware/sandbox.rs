//! Gives a run one sandbox, and ends every process in it when the run stops.

use std::sync::Arc;

use troika_core::{Hook, Result, RunRequest, async_trait};
use troika_sandbox::Tenant;

use crate::plan::Plan;

pub(super) struct Sandbox(pub Arc<Plan>);

#[async_trait]
impl Hook<RunRequest> for Sandbox {
    async fn before(&self, request: &mut RunRequest) -> Result<Option<String>> {
        let (plan, cx) = (&self.0, &mut request.cx);
        let tenant = Tenant { sink: cx.journal.sink(&cx.scope), ..plan.harness.tenant(&cx.thread) };
        cx.sandbox = plan.has_shell.then(|| plan.backend.open(cx.mounts.clone(), Some(tenant)));
        Ok(None)
    }

    async fn after(&self, request: &RunRequest, outcome: Result<String>) -> Result<String> {
        if let Some(sandbox) = &request.cx.sandbox {
            sandbox.close().await;
        }
        outcome
    }
}

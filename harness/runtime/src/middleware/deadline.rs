//! Bounds every tool call in time, even one to a tool that ignores cancellation.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tower::ServiceExt;
use troika_core::{Context, Effect, Error, Result, Service, ToolOutput, ToolRequest, UNKNOWN_OUTCOME};

use crate::clock;
use crate::plan::Plan;

const USUAL_LIMIT: Duration = Duration::from_secs(600);
/// How long a cancelled tool has to tidy up, and how far a command's own timeout comes first.
const GRACE: Duration = Duration::from_secs(5);

pub(super) async fn limit(
    plan: Arc<Plan>,
    mut request: ToolRequest,
    inner: Service<ToolRequest>,
) -> Result<ToolOutput> {
    if request.tool.as_ref().is_some_and(|tool| tool.spec().effect == Effect::Resumable) {
        return inner.oneshot(request).await;
    }
    let (cx, cancel) = (request.cx.clone(), request.cx.cancel.child_token());
    request.cx.cancel = cancel.clone();
    let allowed = allowance(&plan, &cx);
    let mut call = std::pin::pin!(inner.oneshot(request));
    tokio::select! {
        outcome = &mut call => return outcome,
        () = clock::until_worked(&cx, clock::worked(&cx).saturating_add(allowed)) => cancel.cancel(),
        () = cancel.cancelled() => {}
    }
    match tokio::time::timeout(GRACE, call).await.unwrap_or(Err(Error::Cancelled)) {
        Err(Error::Cancelled) if !cx.cancel.is_cancelled() => {
            Ok(ToolOutput::error(format!("timed out after {} s: {UNKNOWN_OUTCOME}", allowed.as_secs())))
        }
        outcome => outcome,
    }
}

/// No call outlasts the run's budget of time.
fn allowance(plan: &Plan, cx: &Context) -> Duration {
    let config = &plan.settings.config;
    let usual = USUAL_LIMIT.max(config.sandbox.bash_command_timeout).saturating_add(GRACE);
    let spent = cx.journal.read(|state| state.run.elapsed(Timestamp::now()));
    config.budget.max_seconds.map_or(usual, |most| usual.min(Duration::from_secs(most).saturating_sub(spent)))
}

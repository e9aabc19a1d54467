//! Work whose course is set by code rather than by the lead's model, such as deep research.

use std::sync::Arc;

use tokio::sync::Semaphore;
use troika_core::{Context, Error, Event, Reply, Result, Tool, ToolCall, ToolOutput, ToolSpec, async_trait};

use crate::Crew;
use crate::plan::Plan;

/// A plain async function over a [`Crew`]. The lead can call it as a tool, and a run can consist of it alone
/// ([`RunOptions::workflow`](crate::RunOptions::workflow)).
///
/// On resume it is called again from the top, and the crew answers every finished step from the log. So it must take
/// the same course when its steps give the same results.
#[async_trait]
pub trait Workflow: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Refuses bad arguments before a run is stored.
    fn check(&self, call: &ToolCall) -> Result<()>;

    /// An error output is final. After an `Err`, a resume goes on from the step that failed.
    async fn run(&self, call: &ToolCall, crew: Crew) -> Result<ToolOutput>;
}

/// A workflow as one of the lead's tools.
pub(crate) struct AsTool {
    pub workflow: Arc<dyn Workflow>,
    pub spec: Arc<ToolSpec>,
    pub plan: Arc<Plan>,
    pub slots: Arc<Semaphore>,
}

#[async_trait]
impl Tool for AsTool {
    fn spec(&self) -> Arc<ToolSpec> {
        self.spec.clone()
    }

    async fn call(&self, call: &ToolCall, cx: &Context) -> Result<ToolOutput> {
        self.workflow.run(call, Crew::new(&self.plan, self.slots.clone(), cx, call)).await
    }
}

pub(crate) fn find(plan: &Plan, call: &ToolCall) -> Result<Arc<dyn Workflow>> {
    let found = plan.harness.additions().workflows.iter().find(|workflow| workflow.spec().name == call.name);
    found.cloned().ok_or_else(|| Error::failed(format!("there is no workflow `{}`", call.name)))
}

/// Answers the request with one call of a workflow. The log reads as if the lead had made the call, so that cancel,
/// resume and later turns need nothing of their own.
pub(crate) async fn answer_with(plan: &Arc<Plan>, cx: &Context, wanted: &ToolCall) -> Result<String> {
    if let Some(answer) = cx.read(|lead| lead.answer().map(str::to_owned)) {
        return Ok(answer);
    }
    if cx.read(|lead| lead.open.is_empty()) {
        cx.record_reply(Reply::calling(vec![wanted.clone()]), None).await?;
    }
    let call = cx.read(|lead| lead.open.first().map(|open| open.call.clone())).unwrap_or_default();
    let mut output = find(plan, wanted)?.run(&call, Crew::new(plan, plan.slots(), cx, &call)).await?;
    if output.is_error {
        let why = Error::failed(output.text.trim_start_matches("Error: "));
        return cx.journal.record(&cx.scope, output.into_events(&call)).await.and(Err(why));
    }
    let answer = std::mem::replace(&mut output.text, "Done. The result is the next message.".into());
    let events = output.into_events(&call).into_iter().chain([Event::Reply(Reply::new(&answer))]);
    cx.journal.record(&cx.scope, events.collect()).await.map(|()| answer)
}

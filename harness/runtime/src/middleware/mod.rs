//! Every middleware, in order: one list for each of the three services, outermost first.

mod approval;
mod budget;
mod compaction;
mod deadline;
mod documents;
mod drain;
mod loop_guard;
mod memory;
mod output_cap;
mod prefix;
mod redact;
mod retry;
mod sandbox;
mod skills;
mod thread_data;
mod title;
mod tool_filter;
mod wrap_up;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

pub(crate) use budget::{Limits, is_spent};
pub(crate) use compaction::Compaction;
use futures::FutureExt;
pub(crate) use tool_filter::{ToolFilter, is_listed};
use tower::service_fn;
use troika_core::{Agent, Effect, Error, Event, ModelRequest, Result, RunRequest, Service, Tool, ToolOutput};
use troika_core::{ToolRequest, around, hook, stack};
pub(crate) use wrap_up::stand_in_answer;

use crate::engine::Engine;
use crate::plan::Plan;
use crate::queue::earlier::{Earlier, lead_in};

pub(crate) fn run_service(plan: &Arc<Plan>, lead: Agent, earlier: Option<Vec<Earlier>>) -> Service<RunRequest> {
    let stock = [
        around(plan.clone(), crate::telemetry::run),
        hook(thread_data::ThreadData(plan.clone())),
        hook(documents::Documents(plan.clone())),
        hook(sandbox::Sandbox(plan.clone())),
        hook(skills::Skills(plan.clone())),
        hook(memory::Memory(plan.clone())),
        around(plan.clone(), title::name_thread),
    ];
    let layers = [&stock, plan.harness.additions().run_layers.as_slice()].concat();
    let plan = plan.clone();
    stack(
        &layers,
        Service::<RunRequest>::new(service_fn(move |request| {
            run_loop(plan.clone(), lead.clone(), earlier.clone(), request)
        })),
    )
}

pub(crate) fn model_service(plan: &Arc<Plan>, engine: Engine, limits: Limits) -> Service<ModelRequest> {
    let config = &plan.settings.config;
    let outer = [
        hook(drain::Drain(plan.draining.clone())),
        hook(ToolFilter::new(plan)),
        hook(prefix::Prefix::new(&engine)),
        hook(loop_guard::LoopGuard(config.loop_detection.clone())),
        hook(budget::Budget { run: config.budget.clone(), agent: limits }),
        around(Arc::new(Compaction::new(plan, &engine)), Compaction::keep_within_window),
    ];
    let fallback = engine.config.fallback.as_deref().map(|name| provider(plan.engine_for(Some(name))));
    let inner = [
        around((), wrap_up::insist_on_answer),
        around(Arc::new(retry::Retry::new(&engine, fallback)), retry::Retry::call),
    ];
    stack(&[&outer, plan.harness.additions().model_layers.as_slice(), &inner].concat(), provider(engine))
}

pub(crate) fn tool_service(plan: &Arc<Plan>, engine: &Engine, tools: &[Arc<dyn Tool>]) -> Service<ToolRequest> {
    let outer = [
        hook(drain::Drain(plan.draining.clone())),
        around(plan.clone(), crate::telemetry::tool_call),
        hook(ToolFilter::new(plan).offering(tools)),
        hook(skills::Skills(plan.clone())),
    ];
    let inner = [
        hook(approval::Approvals(plan.clone())),
        hook(output_cap::OutputCap::new(plan, engine)),
        hook(redact::Redact(plan.settings.redactor())),
        around(plan.clone(), crate::python::provide),
        around(plan.clone(), deadline::limit),
        hook(documents::Documents(plan.clone())),
    ];
    let layers = [&outer, plan.harness.additions().tool_layers.as_slice(), &inner].concat();
    stack(&layers, Service::<ToolRequest>::new(service_fn(call_tool)))
}

async fn run_loop(plan: Arc<Plan>, lead: Agent, earlier: Option<Vec<Earlier>>, request: RunRequest) -> Result<String> {
    let RunRequest { cx, input, .. } = request;
    if let Some(mut message) = input {
        let mut events = match earlier {
            Some(earlier) => lead_in(&cx, earlier, &mut message).await?,
            None => Vec::new(),
        };
        events.push(Event::User(message));
        cx.journal.record(&cx.scope, events).await?;
    }
    match &plan.options.workflow {
        Some(call) => crate::workflow::answer_with(&plan, &cx, call).await,
        None => lead.drive(&cx).await,
    }
}

fn provider(engine: Engine) -> Service<ModelRequest> {
    Service::<ModelRequest>::new(service_fn(move |ModelRequest { cx, prompt, .. }| {
        let model = engine.model.clone();
        async move { Ok(cx.cancellable(model.complete(&prompt, &cx.journal.sink(&cx.scope))).await??) }
    }))
}

async fn call_tool(ToolRequest { cx, call, tool, .. }: ToolRequest) -> Result<ToolOutput> {
    let tool = tool.ok_or_else(|| Error::failed(format!("there is no tool `{}`", call.name)))?;
    if cx.cancel.is_cancelled() {
        return Err(Error::Cancelled);
    }
    if tool.spec().effect != Effect::ReadOnly {
        cx.record(Event::CallStarted { call: call.id.clone() }).await?;
    }
    let outcome = AssertUnwindSafe(tool.call(&call, &cx)).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(Error::failed("the tool crashed"))).or_else(ToolOutput::from_error)
}

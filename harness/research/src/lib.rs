//! Deep research: two methods of gathering evidence, and one way of turning it into a report whose citations are
//! checked by code.

mod attachments;
mod distil;
mod evidence;
mod excerpt;
mod findings;
mod inquiry;
mod plan;
mod quote;
mod report;
mod tree;

use serde_json::json;
use troika_core::{Event, Result, ToolCall, ToolOutput, ToolSpec, async_trait};
use troika_runtime::{Crew, Workflow};

use crate::inquiry::Job;
pub use crate::inquiry::{Inquiry, Method, Style};

const NAME: &str = "research";

/// The `research` workflow. Give it to [`Builder::workflow`](troika_runtime::Builder::workflow), and start it with
/// [`Inquiry::call`].
pub struct Research;

#[async_trait]
impl Workflow for Research {
    fn spec(&self) -> ToolSpec {
        let properties =
            json!({"question": {"type": "string"}, "method": {"type": "string", "enum": ["plan", "tree"]}});
        let parameters = json!({"type": "object", "properties": properties, "required": ["question"]});
        ToolSpec::new(NAME, "Slow, deep research. Writes a report with checked citations.", parameters).in_group("web")
    }

    fn check(&self, call: &ToolCall) -> Result<()> {
        Inquiry::read(call).map(drop)
    }

    async fn run(&self, call: &ToolCall, crew: Crew) -> Result<ToolOutput> {
        let mut job = Job::new(Inquiry::read(call)?, crew);
        let findings = match job.inquiry.method() {
            Method::Tree => tree::gather(&mut job).await?,
            Method::Plan => match plan::gather(&job).await? {
                plan::Gathered::Findings(findings) => findings,
                plan::Gathered::Reply(reply) => return Ok(ToolOutput::text(reply)),
            },
        };
        if findings.sources.is_empty() {
            return Ok(ToolOutput::error(findings.why_empty()));
        }
        let report = report::write(&job, &findings).await?;
        let events = [
            Event::Cited { sources: findings.sources, visited: findings.visited },
            Event::Presented { paths: report.files },
            Event::Notice { text: report.tally },
        ];
        Ok(events.into_iter().fold(ToolOutput::text(report.markdown), ToolOutput::with_event))
    }
}

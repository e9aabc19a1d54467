//! Skills and MCP tools in a run: what is offered, within what budget, and how the model finds the rest.

mod install;
mod mcp_tools;
mod skills;

pub(crate) use install::InstallSkill;
pub(crate) use mcp_tools::{McpTools, TOOL_SEARCH};
use serde_json::{Value, json};
pub(crate) use skills::{SKILL_SEARCH, Skills};
use troika_core::{Result, ToolCall};

use crate::files::blocking;
use crate::recall::{Bm25, terms};

#[derive(serde::Deserialize)]
struct Query {
    query: String,
}

fn query_schema() -> Value {
    json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]})
}

/// The positions of the `most` names and descriptions that best fit the call's query. An exact name comes first.
async fn search(call: &ToolCall, entries: Vec<(String, String)>, most: usize) -> Result<Vec<usize>> {
    let Query { query } = troika_tools::arguments(call)?;
    blocking("search", move || {
        let (mut index, words) = (Bm25::default(), |text: &str| text.replace(['_', '-'], " "));
        entries.iter().for_each(|(name, about)| index.push(&format!("{0} {0} {about}", words(name)), 1.0));
        let mut scores = index.scores(&terms::query(&words(&query)));
        for (score, (name, _)) in scores.iter_mut().zip(&entries) {
            if query.split([' ', ',', ':']).any(|word| word == name) {
                *score = f32::MAX;
            }
        }
        let mut hits: Vec<usize> = (0..scores.len()).filter(|at| scores[*at] > 0.0).collect();
        hits.sort_by(|one, other| scores[*other].total_cmp(&scores[*one]));
        hits.truncate(most);
        Ok(hits)
    })
    .await
}

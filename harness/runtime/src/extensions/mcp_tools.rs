//! The MCP tools of one run. Those of servers that would flood the prompt are shown only once a search finds them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use troika_core::{
    Context, Conversation, Effect, Event, Result, Tool, ToolCall, ToolOutput, ToolSpec, async_trait, text,
};

pub(crate) const TOOL_SEARCH: &str = "tool_search";
/// For the tools that are listed from the start, and as much again for those that are found.
const BUDGET_BYTES: usize = 24_000;
const MOST_HITS: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct McpTools {
    all: Vec<Arc<dyn Tool>>,
    /// The size of each tool that is not listed from the start.
    held_back: HashMap<String, usize>,
    search: Option<Arc<dyn Tool>>,
}

impl McpTools {
    /// Whole servers are listed, the smallest first, for as long as they fit.
    pub fn new(all: Vec<Arc<dyn Tool>>) -> Self {
        let mut servers = BTreeMap::<String, Vec<(Arc<ToolSpec>, usize)>>::new();
        for spec in all.iter().map(|tool| tool.spec()) {
            let bytes = spec.name.len() + spec.description.len() + spec.parameters.to_string().len();
            servers.entry(spec.group.clone().unwrap_or_default()).or_default().push((spec, bytes));
        }
        let size = |tools: &[(_, usize)]| tools.iter().map(|(_, bytes)| bytes).sum::<usize>();
        let (mut servers, mut used): (Vec<_>, _) = (servers.into_iter().collect(), 0);
        servers.sort_by_key(|(_, tools)| size(tools));
        servers.retain(|(_, tools)| {
            used += size(tools);
            used > BUDGET_BYTES
        });
        let names =
            servers.iter().map(|(group, tools)| format!("{} ({})", group.trim_start_matches("mcp:"), tools.len()));
        let about = format!(
            "Find tools by keywords or exact name, and make them callable. Servers, with their number of tools: {}",
            text::one_line(&names.collect::<Vec<_>>().join(", "), 1_000)
        );
        let spec = Arc::new(ToolSpec::new(TOOL_SEARCH, about, super::query_schema()).with_effect(Effect::ReadOnly));
        let (unlisted, sizes): (Vec<_>, Vec<_>) = servers.into_iter().flat_map(|(_, tools)| tools).unzip();
        let held_back = unlisted.iter().map(|spec| spec.name.clone()).zip(sizes).collect();
        let search = (!unlisted.is_empty()).then(|| Arc::new(Search { spec, unlisted }) as Arc<dyn Tool>);
        Self { all, held_back, search }
    }

    pub fn tools(&self) -> impl Iterator<Item = Arc<dyn Tool>> {
        self.all.iter().chain(&self.search).cloned()
    }

    /// Drops from `listed` what has not been found, and the earliest finds once they outgrow the budget.
    pub fn hide_unfound(&self, listed: &mut Vec<Arc<ToolSpec>>, talk: &Conversation) {
        let (mut shown, mut used) = (Vec::new(), 0);
        for name in talk.found_tools.iter().rev() {
            used += self.held_back.get(name).unwrap_or(&0);
            shown.extend((used <= BUDGET_BYTES || shown.is_empty()).then_some(name));
        }
        listed.retain(|spec| !self.held_back.contains_key(&spec.name) || shown.contains(&&spec.name));
    }
}

struct Search {
    spec: Arc<ToolSpec>,
    unlisted: Vec<Arc<ToolSpec>>,
}

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> Arc<ToolSpec> {
        self.spec.clone()
    }

    async fn call(&self, call: &ToolCall, _: &Context) -> Result<ToolOutput> {
        let entries = self.unlisted.iter().map(|spec| (spec.name.clone(), spec.description.clone())).collect();
        let hits: Vec<_> =
            super::search(call, entries, MOST_HITS).await?.iter().map(|at| &self.unlisted[*at]).collect();
        if hits.is_empty() {
            return Ok(ToolOutput::text("No tool matches those words."));
        }
        let lines = hits.iter().map(|spec| format!("\n- {}: {}", spec.name, text::one_line(&spec.description, 200)));
        let found = Event::ToolsFound { names: hits.iter().map(|spec| spec.name.clone()).collect() };
        Ok(ToolOutput::text(format!("You can now call:{}", lines.collect::<String>())).with_event(found))
    }
}

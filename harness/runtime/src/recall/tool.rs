//! The tool itself: keeps an index in step with the log, and fits the hits into one result.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Mutex;
use troika_core::{Context, Effect, Error, Record, Result, Tool, ToolCall, ToolOutput, ToolSpec, async_trait, text};

use super::excerpt::excerpt;
use super::{Bm25, Passage, Ranker, terms};
use crate::plan::Plan;
use crate::{Harness, task};

pub(super) const NAME: &str = "recall";
const USUAL_HITS: usize = 8;
const RESULT_BYTES: usize = 20_000;
const QUERY_BYTES: usize = 2_000;
/// The least and the most room that a long message is given.
const SMALLEST_HIT: usize = 250;
const LARGEST_HIT: usize = 2_400;

/// Each agent has its own, so the index ends with the agent.
struct Recall {
    harness: Harness,
    spec: Arc<ToolSpec>,
    /// The size above which the output cap would cut a result.
    room: usize,
    /// Absent before the first call, and after one that failed half way.
    index: Mutex<Option<Index>>,
}

/// Holds no text: a hit is read from the log again.
struct Index {
    ranker: Box<dyn Ranker>,
    /// The event of each passage.
    seqs: Vec<u64>,
    read_to: u64,
}

pub(crate) fn tool(plan: &Arc<Plan>) -> Option<Arc<dyn Tool>> {
    let (settings, config) = (&plan.settings, &plan.settings.config);
    let others = task::KINDS.into_iter().filter_map(|kind| config.subagents.for_kind(kind).model);
    let windows = others.filter_map(|name| settings.model(Some(&name)).ok().map(|(model, _)| model.window()));
    let window = windows.fold(plan.engine.config.window(), u64::min);
    let caps = [usize::try_from(window / 2).unwrap_or(0), config.tool_output.externalize_min_chars];
    let room = caps.into_iter().filter(|cap| *cap > 0).fold(RESULT_BYTES, usize::min);

    let properties = json!({"query": {"type": "string"}, "limit": {"type": "integer", "default": USUAL_HITS}});
    let spec = ToolSpec::new(
        NAME,
        "Search this conversation's earlier messages and tool results by keywords, even those no longer in view.",
        json!({"type": "object", "properties": properties, "required": ["query"]}),
    );
    let spec = Arc::new(spec.with_effect(Effect::ReadOnly));
    Some(Arc::new(Recall { harness: plan.harness.clone(), spec, room, index: Mutex::default() }))
}

#[async_trait]
impl Tool for Recall {
    fn spec(&self) -> Arc<ToolSpec> {
        self.spec.clone()
    }

    async fn call(&self, call: &ToolCall, cx: &Context) -> Result<ToolOutput> {
        let (query, limit) = arguments(call)?;
        let limit = limit.min(self.room / SMALLEST_HIT).max(1);
        let mut hits = Vec::new();
        for seq in cx.cancellable(self.search(cx, query.clone(), limit)).await?? {
            for Record { at, event, .. } in self.harness.store().history(&cx.thread, seq - 1, seq).await? {
                let when = at.strftime("%Y-%m-%d %H:%M:%S UTC");
                hits.extend(Passage::of(event).map(|hit| (format!("[#{seq}] {}, {when}:\n", hit.speaker), hit.text)));
            }
        }
        if hits.is_empty() {
            return Ok(ToolOutput::text("No earlier message matches. Try other words."));
        }
        let room = self.room;
        off_thread(move || Ok(ToolOutput::text(show(&hits, &query, room)))).await
    }
}

impl Recall {
    /// The events of the best hits, best first.
    async fn search(&self, cx: &Context, query: String, limit: usize) -> Result<Vec<u64>> {
        let mut slot = self.index.lock().await;
        let mut index = slot.take().unwrap_or_else(|| {
            let custom = self.harness.additions().ranker.as_ref().map(|new| new());
            Index { ranker: custom.unwrap_or_else(|| Box::new(Bm25::default())), seqs: Vec::new(), read_to: 0 }
        });
        loop {
            let mut page = cx.journal.log().read(index.read_to).await?;
            let Some(last) = page.last() else { break };
            index.read_to = last.seq;
            page.retain(|record| record.scope == cx.scope);
            index = off_thread(move || index.add(page).map(|()| index)).await?;
        }
        let (hits, index) = off_thread(move || Ok((index.ranker.rank(&query, limit), index))).await?;
        let seqs = &slot.insert(index).seqs;
        Ok(hits?.into_iter().filter_map(|number| seqs.get(number).copied()).take(limit).collect())
    }
}

impl Index {
    fn add(&mut self, records: Vec<Record>) -> Result<()> {
        let found = records.into_iter().filter_map(|record| Some((record.seq, Passage::of(record.event)?)));
        let (seqs, passages): (Vec<_>, Vec<_>) = found.unzip();
        self.seqs.extend(seqs);
        self.ranker.add(&passages)
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::failed)?
}

/// Models send numbers as text, and text as numbers.
fn arguments(call: &ToolCall) -> Result<(String, usize)> {
    let plain = |name: &str| match call.arguments.get(name) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(words)) => words.trim().to_owned(),
        Some(other) => other.to_string(),
    };
    let (query, limit) = (plain("query"), plain("limit"));
    if query.is_empty() {
        return Err(Error::failed("`query` is missing: give the words to look for"));
    }
    let limit = match limit.parse::<f64>() {
        _ if limit.is_empty() => USUAL_HITS,
        Ok(limit) if limit >= 1.0 => limit as usize,
        _ => return Err(Error::failed("`limit` must be a number, 1 or more")),
    };
    Ok((text::head(&query, QUERY_BYTES).to_owned(), limit))
}

/// Each hit under its heading, in `room` bytes. What short messages leave of their share goes to the long ones.
fn show(hits: &[(String, String)], query: &str, room: usize) -> String {
    let mut left = room.saturating_sub(hits.iter().map(|(heading, _)| heading.len() + 2).sum());
    let mut lengths: Vec<_> = hits.iter().map(|(_, text)| text.len()).collect();
    lengths.sort_unstable();
    let mut share = 0;
    for (done, length) in lengths.into_iter().enumerate() {
        share = left / (hits.len() - done);
        if length > share {
            break;
        }
        left -= length;
    }
    let (query, share) = (terms::query(query), share.min(LARGEST_HIT));
    let shown: Vec<_> = hits.iter().map(|(heading, text)| heading.clone() + &excerpt(text, &query, share)).collect();
    shown.join("\n\n")
}

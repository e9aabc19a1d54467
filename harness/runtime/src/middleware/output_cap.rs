//! Keeps the head and tail of an oversized result, and saves the whole as a file that the model can page through.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use sha2::{Digest, Sha256};
use troika_core::{Context, Hook, Result, ToolOutput, ToolRequest, async_trait, paths, text};

use crate::engine::Engine;
use crate::files::{blocking, host_folder};
use crate::plan::Plan;

/// When a thread's saved results pass this, the oldest go.
const MOST_SAVED_BYTES: u64 = 256 << 20;
/// Compaction keeps a turn that takes up to half the window. A larger one would be summarised before it was seen.
const TURN_PERCENT: u64 = 45;
const SMALLEST_LIMIT: usize = 600;

pub(super) struct OutputCap {
    plan: Arc<Plan>,
    /// No byte is dearer than half a token, so this many take at most a quarter of the window.
    window_bytes: usize,
    turn_tokens: u64,
    /// The current turn's first call, and the tokens that its results have taken.
    turn: Mutex<(String, u64)>,
}

impl OutputCap {
    pub fn new(plan: &Arc<Plan>, engine: &Engine) -> Self {
        let window = engine.config.window();
        let (window_bytes, turn_tokens) =
            (usize::try_from(window / 2).unwrap_or(usize::MAX), window / 100 * TURN_PERCENT);
        Self { plan: plan.clone(), window_bytes, turn_tokens, turn: Mutex::default() }
    }

    /// `limit`, or less if the results that came before `result` in its turn have left too little room.
    fn share(&self, cx: &Context, result: &str, limit: usize) -> usize {
        // A conversation with no request is a workflow's own calls, whose results no model gets as they are.
        let first = cx.read(|talk| {
            (talk.open.len() > 1 && talk.request().next().is_some()).then(|| talk.open[0].call.id.clone())
        });
        let Some(first) = first else { return limit };
        let mut turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        if turn.0 != first {
            *turn = (first, 0);
        }
        let preview = &self.plan.settings.config.tool_output;
        let preview_bytes = preview.preview_head_chars.saturating_add(preview.preview_tail_chars);
        let tokens = |limit: usize| {
            text::estimate_tokens(text::head(
                result,
                if result.len() > limit { limit.min(preview_bytes) } else { limit },
            ))
        };
        let limit = if turn.1 + tokens(limit) > self.turn_tokens { limit.min(SMALLEST_LIMIT) } else { limit };
        turn.1 += tokens(limit);
        limit
    }

    fn limit(&self, tool: &str) -> usize {
        let config = &self.plan.settings.config;
        let configured = match tool {
            // It pages by itself, and is how a saved result is read.
            "read_file" => return usize::MAX,
            "bash" => config.sandbox.bash_output_max_chars,
            _ => config.tool_output.externalize_min_chars,
        };
        if configured == 0 { self.window_bytes } else { configured.min(self.window_bytes) }
    }
}

#[async_trait]
impl Hook<ToolRequest> for OutputCap {
    async fn after(&self, request: &ToolRequest, outcome: Result<ToolOutput>) -> Result<ToolOutput> {
        let mut output = outcome?;
        let limit = self.share(&request.cx, &output.text, self.limit(&request.call.name));
        if output.text.len() <= limit {
            return Ok(output);
        }
        let (whole, preview) = (std::mem::take(&mut output.text), &self.plan.settings.config.tool_output);
        let head = text::head(&whole, preview.preview_head_chars.min(limit / 2)).to_owned();
        let tail = text::tail(&whole, preview.preview_tail_chars.min(limit / 4)).to_owned();
        let (missing, next_line) = (whole.len() - head.len() - tail.len(), head.matches('\n').count() + 1);

        let folder = host_folder(&self.plan.thread_dir, paths::TOOL_RESULTS);
        let whereabouts = match blocking("save the rest", move || save(&folder, &whole)).await {
            Ok(name) => {
                format!("Use read_file from start_line {next_line}, or grep, on {}/{name}", paths::TOOL_RESULTS)
            }
            Err(error) => error.to_string(),
        };
        output.text = format!("{head}\n\n[Output truncated: {missing} bytes left out here. {whereabouts} ]\n\n{tail}");
        Ok(output)
    }
}

/// The name comes from the content, so that a repeated call has the same result and the loop guard can tell.
fn save(folder: &Path, whole: &str) -> io::Result<String> {
    let name = format!("{}.txt", hex::encode(&Sha256::digest(whole)[..6]));
    make_room(folder, whole.len() as u64)?;
    fs::write(folder.join(&name), whole)?;
    Ok(name)
}

fn make_room(folder: &Path, mut used: u64) -> io::Result<()> {
    let describe =
        |entry: fs::DirEntry| entry.metadata().and_then(|file| Ok((file.modified()?, file.len(), entry.path())));
    let mut saved: Vec<(_, u64, PathBuf)> = fs::read_dir(folder)?.flatten().flat_map(describe).collect();
    saved.sort();
    for (_, bytes, path) in saved.into_iter().rev() {
        used += bytes;
        if used > MOST_SAVED_BYTES {
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}

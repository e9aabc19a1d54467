//! Keeps the head and tail of an oversized result, and saves the whole as a file that the model can page through.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use sha2::{Digest, Sha256};
use troika_core::{Hook, Result, ToolOutput, ToolRequest, async_trait, paths, text};

use crate::engine::Engine;
use crate::files::{blocking, host_folder};
use crate::plan::Plan;

/// When a thread's saved results pass this, the oldest go.
const MOST_SAVED_BYTES: u64 = 256 << 20;

pub(super) struct OutputCap {
    plan: Arc<Plan>,
    /// No byte is dearer than half a token, so this many take at most a quarter of the window.
    window_bytes: usize,
}

impl OutputCap {
    pub fn new(plan: &Arc<Plan>, engine: &Engine) -> Self {
        Self { plan: plan.clone(), window_bytes: usize::try_from(engine.config.window() / 2).unwrap_or(usize::MAX) }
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
        let (mut output, limit) = (outcome?, self.limit(&request.call.name));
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

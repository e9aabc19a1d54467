//! Gives a run its thread's folders, and tells the model the date and what is attached.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use troika_core::{Context, Hook, Result, RunRequest, UserMessage, async_trait, paths};

use crate::files::{blocking, host_folder};
use crate::plan::Plan;

/// The most that every provider takes for one image.
const LARGEST_IMAGE: u64 = 3_750_000;
const MOST_IMAGES: usize = 8;

pub(super) struct ThreadData(pub Arc<Plan>);

#[async_trait]
impl Hook<RunRequest> for ThreadData {
    async fn before(&self, request: &mut RunRequest) -> Result<Option<String>> {
        let plan = &self.0;
        let own = [paths::WORKSPACE, paths::UPLOADS, paths::OUTPUTS, paths::TOOL_RESULTS];
        let folders = own.map(|path| host_folder(&plan.thread_dir, path));
        blocking("create the thread's folders", move || folders.iter().try_for_each(std::fs::create_dir_all)).await?;
        (request.cx.mounts, request.cx.image_dir) = (plan.mounts.clone(), plan.thread_dir.join("images"));

        if let Some(message) = &mut request.input {
            message.note("context", self.describe(message));
            if plan.engine.config.supports_vision {
                self.show_images(&request.cx, message).await?;
            }
        }
        Ok(None)
    }
}

impl ThreadData {
    fn describe(&self, message: &UserMessage) -> String {
        let mut lines = vec![jiff::ZonedDateTime::now().strftime("Date: %A %Y-%m-%d").to_string()];
        if self.0.options.workspace.is_some() {
            lines.push(format!("{} is the user's own folder: changes there are real.", paths::WORKSPACE));
        }
        lines.extend(message.files.iter().map(|path| format!("Attached: {path}")));
        lines.join("\n")
    }

    /// An attachment that cannot be shown is still a file that the model is told of.
    async fn show_images(&self, cx: &Context, message: &mut UserMessage) -> Result<()> {
        for path in message.files.clone() {
            let uploads = host_folder(&self.0.thread_dir, paths::UPLOADS);
            if message.images.len() < MOST_IMAGES
                && let Ok(Some((bytes, media_type))) =
                    blocking("read an image", move || read_image(&uploads, &path)).await
            {
                message.images.push(cx.keep_image(bytes, media_type).await?);
            }
        }
        Ok(())
    }
}

fn read_image(uploads: &Path, path: &str) -> io::Result<Option<(Vec<u8>, &'static str)>> {
    let Ok(name) = Path::new(path).strip_prefix(paths::UPLOADS) else { return Ok(None) };
    let uploads = Dir::open_ambient_dir(uploads, ambient_authority())?;
    let about = uploads.metadata(name)?;
    if !about.is_file() || about.len() > LARGEST_IMAGE {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    uploads.open(name)?.take(LARGEST_IMAGE).read_to_end(&mut bytes)?;
    Ok(troika_tools::image_type(&bytes).map(|media_type| (bytes, media_type)))
}

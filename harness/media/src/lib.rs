//! `generate_image`, `generate_video` and `generate_speech`. They run in the harness, so no key enters the sandbox.

mod api;
mod image;
mod speech;
mod video;
mod wav;

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use troika_config::Settings;
use troika_core::{Context, Delta, Error, Result, Tool, ToolSpec, paths};
use troika_tools::confined;

use crate::api::{Api, Vendor};

/// The tools whose keys are set. They are in the `web` group, and also read and write files.
pub fn tools(settings: &Settings) -> Vec<Arc<dyn Tool>> {
    let [openai, gemini] = [Vendor::OpenAi, Vendor::Gemini].map(|vendor| Api::find(vendor, settings));
    let model = |variable, usual: &str| settings.env.get(variable).unwrap_or(usual).trim().to_owned();
    let mut tools: Vec<Arc<dyn Tool>> = Vec::new();

    // Most servers that stand in for OpenAI's chat API cannot draw, so Gemini comes before them.
    let wants_gemini = model("TROIKA_IMAGE_MODEL", "").starts_with("gemini");
    let painter = openai.as_ref().filter(|api| api.is_vendors_own() && !wants_gemini);
    if let Some(api) = painter.or(gemini.as_ref()).or(openai.as_ref()).cloned() {
        let usual = if api.vendor == Vendor::Gemini { "gemini-3.1-flash-image" } else { "gpt-image-2" };
        tools.push(Arc::new(image::Image { api, model: model("TROIKA_IMAGE_MODEL", usual) }));
    }
    if let Some(api) = gemini {
        tools.push(Arc::new(video::Video { api, model: model("TROIKA_VIDEO_MODEL", "veo-3.1-fast-generate-preview") }));
    }
    if let Some(api) = openai {
        tools.push(Arc::new(speech::Speech { api, model: model("TROIKA_SPEECH_MODEL", "gpt-4o-mini-tts") }));
    }
    tools
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    #[serde(alias = "1:1")]
    Square,
    #[serde(alias = "landscape", alias = "16:9")]
    Wide,
    #[serde(alias = "portrait", alias = "9:16")]
    Tall,
}

impl Shape {
    fn ratio(self) -> &'static str {
        match self {
            Self::Square => "1:1",
            Self::Wide => "16:9",
            Self::Tall => "9:16",
        }
    }
}

/// Every request carries these specs, so the skills explain the arguments.
fn spec(name: &str, about: &str, required: &str, mut properties: Value) -> Arc<ToolSpec> {
    properties["path"] = json!({"type": "string"});
    let parameters = json!({"type": "object", "properties": properties, "required": [required, "path"]});
    Arc::new(ToolSpec::new(name, about, parameters).in_group("web"))
}

/// Where a result will go. It is checked before anything is paid for.
struct Destination(String);

impl Destination {
    /// A relative `path` is taken to be in the outputs.
    async fn prepare(cx: &Context, path: &str) -> Result<Self> {
        if path.ends_with('/') || Path::new(path.trim()).file_name().is_none() {
            return Err(Error::failed("`path` must name the file to make"));
        }
        let path = Path::new(paths::OUTPUTS).join(path.trim()).display().to_string();
        confined::prepare_file(cx, &path).await?;
        Ok(Self(path))
    }

    /// Gives the file the extension that its content has, and says where it is.
    async fn save(&self, cx: &Context, extension: &str, content: Vec<u8>) -> Result<String> {
        let path = Path::new(&self.0).with_extension(extension);
        confined::create_file(cx, &path.display().to_string(), content).await
    }
}

fn require_text(name: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() { Err(Error::failed(format!("`{name}` is empty"))) } else { Ok(()) }
}

fn progress(cx: &Context, what: &str, done: usize, total: usize) {
    cx.journal.sink(&cx.scope).send(Delta::Progress { what: what.into(), done: done as u64, total: total as u64 });
}

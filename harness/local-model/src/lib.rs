//! Troika's built-in offline model: SmolLM3-3B on candle, in a child process.
//!
//! A program that uses [`LocalModel`] names a [`WorkerCommand`], usually itself with a hidden argument, which must
//! call [`serve_stdio`].

mod cache;
mod checkpoint;
mod download;
mod process;
mod protocol;
mod reply;
mod template;
mod worker;

use std::path::PathBuf;
use std::time::Duration;

use troika_core::{Author, Delta, Fault, Message, Model, ModelError, Prompt, Reply, Sink, async_trait};

pub use process::WorkerCommand;
use protocol::{Generation, Job, News};
use reply::ReplyReader;
pub use worker::serve_stdio;

/// The model that is downloaded unless [`Options`] names another.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM3-3B";

/// How often a slow step is reported while nothing else happens.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Which weights to run, and how.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The settings' name for this model.
    pub name: String,
    /// The hub's id of SmolLM3-3B or of a fine-tune of it.
    pub model: String,
    /// A folder with the hub's files, used in place of a download. It is only read.
    pub path: Option<PathBuf>,
    /// The hub's address: `$HF_ENDPOINT`, or else huggingface.co.
    pub endpoint: String,
    /// Troika's cache. The weights go in `models/` under it.
    pub cache_dir: PathBuf,
    /// By default 0, or 0.6 with `thinking`.
    pub temperature: Option<f64>,
    /// By default 2,048, or 4,096 with `thinking`.
    pub max_tokens: Option<u64>,
    /// The most tokens in a prompt and its reply together.
    pub window: u64,
    pub thinking: bool,
    pub worker: WorkerCommand,
}

impl Options {
    pub fn new(cache_dir: impl Into<PathBuf>, worker: WorkerCommand) -> Self {
        let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|endpoint| !endpoint.is_empty());
        Self {
            name: "local".into(),
            model: DEFAULT_MODEL.into(),
            path: None,
            endpoint: endpoint.unwrap_or_else(|| "https://huggingface.co".into()),
            cache_dir: cache_dir.into(),
            temperature: None,
            max_tokens: None,
            window: 16_384,
            thinking: false,
            worker,
        }
    }
}

/// A cheap handle on the model. All handles with the same [`WorkerCommand`] share one process and take turns in it.
#[derive(Debug, Clone)]
pub struct LocalModel {
    options: Options,
}

impl LocalModel {
    /// Starts and reads nothing until the model is first used.
    pub fn new(options: Options) -> Self {
        Self { options }
    }

    /// About how many bytes the first use would download, if any. It looks at a few files, and not at the network.
    pub fn pending_download(&self) -> Option<u64> {
        cache::pending_download(&self.options)
    }

    /// Downloads and quantises the weights, unless that has been done. Dropping the future keeps what was downloaded.
    pub async fn prepare(&self, sink: &Sink) -> Result<(), ModelError> {
        cache::prepare(&self.options, sink).await.map(drop)
    }
}

#[async_trait]
impl Model for LocalModel {
    async fn complete(&self, prompt: &Prompt, sink: &Sink) -> Result<Reply, ModelError> {
        let options = &self.options;
        let (temperature, max_tokens) = if options.thinking { (0.6, 4_096) } else { (0.0, 2_048) };
        let dir = cache::prepare(options, sink).await?;
        let tools: Vec<_> = prompt.tools.iter().filter(|_| !prompt.answer_only).map(|tool| tool.name.clone()).collect();
        let shared = process::shared(&options.worker);
        let mut worker = reporting(sink, "Waiting for the local model", shared.lock()).await;
        let mut must_call = !options.thinking && is_about_files(prompt);
        loop {
            let job = Job::Generate(Generation {
                dir: dir.clone(),
                script: template::render(prompt, options.thinking),
                tools: tools.clone(),
                must_call,
                temperature: options.temperature.unwrap_or(temperature),
                max_tokens: options.max_tokens.unwrap_or(max_tokens),
                window: options.window,
            });
            let mut reader = ReplyReader::new(prompt, sink);
            let hear = |news| match news {
                News::Text(text) => {
                    reader.push(&text);
                    (!must_call && !tools.is_empty() && reader.has_strayed()).then_some(None)
                }
                News::Generated(finish, usage) => Some(Some((finish, usage))),
                _ => None,
            };
            if let Some((finish, usage)) = worker.run(job, sink, hear).await? {
                let mut reply = reader.finish(finish);
                reply.usage = usage;
                reply.model.clone_from(&options.name);
                return Ok(reply);
            }
            sink.send(Delta::Restart { reason: "the local model wrote a tool call as text".into() });
            must_call = true;
        }
    }
}

/// Whether this is the first turn of a request that names files. Given the choice, the model often only says what it
/// would do with them.
fn is_about_files(prompt: &Prompt) -> bool {
    let Some(Message::User(request)) = prompt.messages.last().map(AsRef::as_ref) else { return false };
    request.author == Author::Requester && (!request.files.is_empty() || request.text.contains("/mnt/"))
}

/// Awaits `step`, and says so for as long as it is slow.
async fn reporting<T>(sink: &Sink, what: &str, step: impl Future<Output = T>) -> T {
    let mut step = std::pin::pin!(step);
    let mut patience = HEARTBEAT / 10;
    loop {
        match tokio::time::timeout(patience, &mut step).await {
            Ok(output) => return output,
            Err(_) => sink.send(Delta::Progress { what: what.into(), done: 0, total: 0 }),
        }
        patience = HEARTBEAT;
    }
}

/// A failure that another attempt would not mend.
fn rejected(message: impl Into<String>) -> ModelError {
    ModelError::new(Fault::Rejected, message)
}

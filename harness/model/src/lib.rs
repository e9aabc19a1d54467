//! Troika's hosted model providers.
//!
//! One attempt at a turn is a straight line: the prompt becomes rig's request, rig encodes it, we send it and split
//! the reply into frames, rig decodes those, and its turn becomes our reply. rig never sees a key or an error.

mod chat;
mod codec;
mod endpoint;
mod failure;
mod frames;
mod history;
mod options;
mod reader;
mod replay;
mod reply;
mod sent;
mod think;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rig_core::catalog::Catalog;
use rig_core::completion::CompletionResponse;
use tokio::sync::OnceCell;
use tokio::time::timeout;
use troika_config::ModelConfig;
use troika_core::{Model, ModelError, Prompt, Reply, Sink, async_trait};

use crate::codec::{Api, Codec};
use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::frames::Frames;
use crate::reader::Reader;
use crate::sent::{Sent, Start};

/// How long a finished reply may take over its token counts and its last bytes.
const LAST_WORDS: Duration = Duration::from_secs(15);

static CATALOG_LOADED: OnceCell<()> = OnceCell::const_new();

/// The model that `config` describes, which should be [tuned](ModelConfig::tuned) already.
///
/// This is cheap and never blocks: connections are made on first use, and all models share them.
pub fn connect(config: &ModelConfig) -> Result<Arc<dyn Model>, ModelError> {
    let hosted = Hosted::new(config).map_err(|failure| failure.explain(config))?;
    // A head start, so that the first request need not wait for it.
    if let (false, Ok(runtime)) = (CATALOG_LOADED.initialized(), tokio::runtime::Handle::try_current()) {
        runtime.spawn(load_catalog());
    }
    Ok(Arc::new(hosted))
}

struct Hosted {
    config: ModelConfig,
    api: Api,
    codec: Box<dyn Codec>,
    endpoint: Endpoint,
    sent: Sent,
}

#[async_trait]
impl Model for Hosted {
    async fn complete(&self, prompt: &Prompt, sink: &Sink) -> Result<Reply, ModelError> {
        let turn = self.attempt(prompt, sink).await;
        let reply = turn.and_then(|turn| reply::from_turn(turn, prompt, &self.config, self.api));
        reply.map_err(|failure| failure.explain(&self.config))
    }
}

impl Hosted {
    fn new(config: &ModelConfig) -> Result<Self, Failure> {
        let api = Api::of(config)?;
        let endpoint = Endpoint::new(config, api)?;
        Ok(Self {
            config: config.clone(),
            api,
            codec: codec::new(config, api, endpoint.root()),
            endpoint,
            sent: Sent::default(),
        })
    }

    async fn encode(&self, prompt: &Prompt) -> Result<http::Request<Bytes>, Failure> {
        let is_kept = Sent::suits(prompt, &self.config, self.api);
        let start = is_kept.then(|| self.sent.take_start(prompt)).flatten();
        let tools = if start.is_some() { &[] } else { prompt.tools.as_slice() };
        let skipped = start.as_ref().map_or(0, Start::len);
        let (history, ()) = tokio::join!(history::of(prompt, skipped, &self.config, self.api), load_catalog());
        let request = options::request(history, tools, prompt, &self.config, self.api);
        let (head, body) = self.codec.encode(request)?.into_parts();
        let body = if is_kept { self.sent.complete(start, prompt, body)? } else { body.into() };
        Ok(http::Request::from_parts(head, body))
    }

    async fn attempt(&self, prompt: &Prompt, sink: &Sink) -> Result<CompletionResponse, Failure> {
        let (client, request) = tokio::join!(self.endpoint.client(), self.encode(prompt));
        let mut response = self.endpoint.send(&client?, request?).await?;

        let mut frames = Frames::new(self.api);
        let mut reader = Reader::new(self.codec.decoder()?, self.api, prompt, sink);
        let mut last_frame = Instant::now();
        while !reader.has_ended() {
            let idle = self.endpoint.idle_timeout();
            let patience = if reader.has_finish() { idle.min(LAST_WORDS) } else { idle };
            // The clock runs from the last frame, since keep-alive bytes are no sign of progress.
            let bytes = match timeout(patience.saturating_sub(last_frame.elapsed()), response.chunk()).await {
                Ok(Ok(Some(bytes))) => bytes,
                Ok(Err(error)) if !reader.has_finish() => return Err(Failure::of_transport(error)),
                Err(_) if !reader.has_finish() => return Err(Failure::stalled(idle)),
                _ => {
                    frames.finish()?.into_iter().try_for_each(|frame| reader.read(frame))?;
                    return reader.finish();
                }
            };
            for frame in frames.push(&bytes)? {
                last_frame = Instant::now();
                reader.read(frame)?;
            }
        }
        // A connection returns to the pool only once its body has been read to the end.
        tokio::spawn(timeout(LAST_WORDS, async move { while let Ok(Some(_)) = response.chunk().await {} }));
        reader.finish()
    }
}

/// rig parses its list of known models on first use, which takes too long for the async runtime.
async fn load_catalog() {
    CATALOG_LOADED.get_or_init(|| async { drop(tokio::task::spawn_blocking(Catalog::builtin).await) }).await;
}

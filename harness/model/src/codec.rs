//! rig as a wire codec: a request in and bytes out, frames in and a turn out. It does no I/O.

use std::sync::{Arc, Mutex, PoisonError};

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::{FutureExt, StreamExt};
use rig_core::completion::{CompletionRequest, CompletionResponse};
use rig_core::driver::{Exchange, Opened, Opening, Transport};
use rig_core::error::EncodeError;
use rig_core::operation::Completion;
use rig_core::providers::anthropic::wire::{AnthropicConfig, Messages, ToolInputStreaming};
use rig_core::providers::gemini::{GeminiConfig, completion::GenerateContent};
use rig_core::providers::ollama;
use rig_core::providers::openai::responses_api::wire::Responses;
use rig_core::providers::openai::wire::{self as openai, Auth, BodyRewrite, OpenAIConfig, OutputCap, Routing};
use rig_core::streaming::{CompletionStream, Item, StreamEvent};
use rig_core::wire::document::{Reassemble, Serves};
use rig_core::wire::{Body, Descriptor, Encoded, Mode, Wire, WireFrame};
use serde_json::Value;
use troika_config::{ModelConfig, Provider};

use crate::failure::Failure;

/// A wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

impl Api {
    pub fn of(config: &ModelConfig) -> Result<Self, Failure> {
        let openai_itself = config.provider == Provider::OpenAi && config.base_url.is_none();
        Ok(match config.provider {
            Provider::Anthropic => Self::Anthropic,
            Provider::Gemini => Self::Gemini,
            Provider::Ollama => Self::Ollama,
            Provider::Local => return Err(Failure::rejected("the `local` provider is not a hosted one")),
            _ if config.use_responses_api.unwrap_or(openai_itself) => Self::Responses,
            _ => Self::Chat,
        })
    }

    /// Stored with each replay, so never to be changed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Anthropic => "messages",
            Self::Gemini => "generate",
            Self::Ollama => "native",
        }
    }
}

/// Any of rig's completion wires.
pub(crate) trait Codec: Send + Sync {
    fn encode(&self, request: Request) -> Result<http::Request<Vec<u8>>, Failure>;
    fn decoder(&self) -> Result<Decoder, Failure>;
}

/// What to encode.
pub(crate) struct Request {
    pub completion: CompletionRequest,
    /// Adds `store: false` behind rig's back, for a model that refuses the `include` which rig would add with it.
    pub unstored: bool,
}

/// The codec for `config`, at `root`. It holds no key.
pub(crate) fn new(config: &ModelConfig, api: Api, root: &str) -> Box<dyn Codec> {
    let model = config.model.clone();
    match api {
        Api::Chat => Box::new(openai_family(config, api, root).chat(model)),
        Api::Responses => Box::new(Responses::new(openai_family(config, api, root), model)),
        Api::Anthropic => Box::new(Messages {
            provider: AnthropicConfig::new("").with_base_url(root),
            model,
            default_max_tokens: None,
            prompt_caching: true,
            static_prefix_cache_ttl: None,
            strict_tools: false,
            // Otherwise a long argument is held back and looks like a stall. Some gateways refuse the field.
            tool_input_streaming: match config.base_url {
                None => ToolInputStreaming::Eager,
                Some(_) => ToolInputStreaming::Off,
            },
        }),
        Api::Gemini => {
            let provider = GeminiConfig::new("").with_base_url(root);
            Box::new(GenerateContent::new(provider, model.trim_start_matches("models/")))
        }
        Api::Ollama => Box::new(ollama::Chat::new(ollama::OllamaConfig::new().with_base_url(root), model)),
    }
}

fn openai_family(config: &ModelConfig, api: Api, root: &str) -> OpenAIConfig {
    let mut dialect = match config.provider {
        Provider::DeepSeek => openai::DEEPSEEK,
        Provider::Moonshot => openai::MOONSHOT,
        Provider::OpenRouter => openai::OPENROUTER,
        Provider::Azure => openai::AZURE,
        _ => openai::OPENAI,
    };
    // All that this rewrite does is send text as a plain string, the one form that every server takes.
    dialect.quirks.rewrite = BodyRewrite::Perplexity;
    let mut root = root.to_owned();
    match config.provider {
        Provider::Moonshot => dialect.quirks.reasoning_field = Some("reasoning_content"),
        Provider::Azure => {
            dialect.quirks.output_cap = OutputCap::OpenAiReasoningFamilies;
            if api == Api::Responses || root.ends_with("/openai/v1") {
                dialect.quirks.routing = Routing::Path;
                root = format!("{}/openai/v1", root.trim_end_matches("/openai/v1"));
            }
        }
        _ => {}
    }
    let mut provider = OpenAIConfig::with_key(&dialect, "").with_base_url(root).with_auth(Auth::OptionalBearer);
    provider.api_version = config.api_version.clone().or(provider.api_version);
    provider
}

impl<W: Wire<Op = Completion, Payload = Encoded, Frame = WireFrame>> Codec for W {
    /// Goes straight to the wire. rig's driver would first rework the history, and merge each user message with the
    /// next, so that a request would not always extend the one before.
    fn encode(&self, request: Request) -> Result<http::Request<Vec<u8>>, Failure> {
        let encoded = Wire::encode(self, request.completion, Mode::Streaming).map_err(Failure::rejected)?;
        let (head, Body::Bytes(mut body)) = encoded.request.into_parts() else {
            return Err(Failure::rejected("the request is not JSON"));
        };
        if request.unstored {
            body.pop();
            body.extend(br#","store":false}"#);
        }
        Ok(http::Request::from_parts(head, body))
    }

    fn decoder(&self) -> Result<Decoder, Failure> {
        let (frames, inbox) = unbounded();
        let model = rig_core::Model::new(DecodeOnly(self.clone()), Inbox(Arc::new(Mutex::new(Some(inbox)))));
        // Only rig's driver can run a decoder, and it wants a request to start from.
        Ok(Decoder { frames, events: model.stream("unsent").map_err(Failure::rejected)?, ended: false })
    }
}

/// Decodes one reply, a frame at a time.
pub(crate) struct Decoder {
    frames: UnboundedSender<WireFrame>,
    events: CompletionStream,
    ended: bool,
}

impl Decoder {
    /// Frames that come after the reply's end are dropped.
    pub fn push(&self, frame: &Value) {
        drop(self.frames.unbounded_send(WireFrame::Text(frame.to_string())));
    }

    /// No more frames will come.
    pub fn close(&self) {
        self.frames.close_channel();
    }

    /// The next event that the frames so far hold.
    pub fn next_event(&mut self) -> Result<Option<StreamEvent>, Failure> {
        while let Some(item) = self.events.next().now_or_never() {
            match item.transpose().map_err(Failure::of_decoder)? {
                Some(Item::Event(event)) => return Ok(Some(event)),
                Some(Item::Unknown(_)) => {}
                None => {
                    self.ended = true;
                    break;
                }
            }
        }
        Ok(None)
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn finish(self) -> Result<CompletionResponse, Failure> {
        let turn = self.events.finish().now_or_never();
        turn.unwrap_or(Err(rig_core::ProviderError::Truncated)).map_err(Failure::of_decoder)
    }
}

/// A wire that sends nothing, and keeps no second copy of the reply.
#[derive(Clone)]
struct DecodeOnly<W>(W);

impl<W: Wire<Op = Completion, Frame = WireFrame>> Wire for DecodeOnly<W> {
    type Op = Completion;
    type Payload = ();
    type Frame = WireFrame;
    type Decoder<'id> = W::Decoder<'id>;
    type Reassembler = NoCopy;

    fn describe(&self) -> Descriptor<'_> {
        self.0.describe()
    }

    fn encode(&self, _: CompletionRequest, _: Mode) -> Result<(), EncodeError> {
        Ok(())
    }

    fn decoder<'id>(&self) -> Self::Decoder<'id> {
        self.0.decoder()
    }
}

#[derive(Default)]
struct NoCopy;

impl Serves<Completion> for NoCopy {}

impl Reassemble<WireFrame> for NoCopy {
    fn absorb(&mut self, _: &WireFrame) {}

    fn finish(self) -> Value {
        Value::Null
    }
}

/// A transport that delivers the frames given to [`Decoder::push`].
#[derive(Clone)]
struct Inbox(Arc<Mutex<Option<UnboundedReceiver<WireFrame>>>>);

impl<W: Wire<Op = Completion, Frame = WireFrame>> Transport<DecodeOnly<W>> for Inbox {
    fn send(&self, (): (), _: Exchange) -> Opening<WireFrame> {
        let inbox = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        Opening::ready(Opened::new(futures::stream::iter(inbox).flatten().map(Ok)))
    }
}

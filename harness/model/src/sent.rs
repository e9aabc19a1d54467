//! Requests only grow, so in Chat Completions only the new messages need encoding.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use troika_config::{ModelConfig, Provider};
use troika_core::{Message, Prompt};

use crate::codec::Api;
use crate::failure::Failure;

/// The lead's and its subagents'.
const MOST_KEPT: usize = 4;
const LARGEST_KEPT: usize = 4 << 20;

/// The latest request of each conversation.
#[derive(Default)]
pub(crate) struct Sent(Mutex<VecDeque<Start>>);

/// A request that the next may extend.
pub(crate) struct Start {
    prompt: Prompt,
    body: Bytes,
    /// Where in `body` the bracket that closes `messages` is.
    end: usize,
}

impl Sent {
    /// Whether each message is encoded the same wherever it stands, and the rest of the request without regard to them.
    pub fn suits(prompt: &Prompt, config: &ModelConfig, api: Api) -> bool {
        api == Api::Chat
            && config.provider != Provider::OpenRouter
            && prompt.schema.is_none()
            && !config.extra_body.contains_key("messages")
            && !crate::history::has_strict_turns(config, api)
    }

    /// The request that `prompt` extends with one of the model's turns and what follows it.
    pub fn take_start(&self, prompt: &Prompt) -> Option<Start> {
        let leads_to = |Start { prompt: sent, .. }: &Start| {
            matches!(prompt.messages.get(sent.messages.len()).map(Arc::as_ref), Some(Message::Assistant(_)))
                && !matches!(prompt.messages.last().map(Arc::as_ref), Some(Message::Assistant(_)))
                && sent.messages.iter().zip(&prompt.messages).all(|(sent, given)| Arc::ptr_eq(sent, given))
                && (sent.carried_over, sent.answer_only) == (prompt.carried_over, prompt.answer_only)
                && (&sent.system, &sent.tools) == (&prompt.system, &prompt.tools)
        };
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.iter().position(leads_to).and_then(|at| kept.remove(at))
    }

    /// The whole body for `prompt`: that of `start` with the messages of `encoded` added, or else `encoded` itself.
    pub fn complete(&self, start: Option<Start>, prompt: &Prompt, encoded: Vec<u8>) -> Result<Bytes, Failure> {
        #[derive(Deserialize)]
        struct Body<'a> {
            #[serde(borrow)]
            messages: &'a RawValue,
        }
        let list = serde_json::from_slice::<Body>(&encoded).map_err(Failure::rejected)?.messages.get();
        let (body, end) = match start {
            Some(Start { body, end, .. }) => {
                let added = list.get(1..list.len() - 1).unwrap_or_default();
                // This copies nothing once the earlier request has been sent.
                let mut body = Vec::from(body);
                let rest = body.split_off(end);
                body.extend([b",", added.as_bytes(), &rest].concat());
                (Bytes::from(body), end + 1 + added.len())
            }
            None => {
                let end = list.as_ptr().addr() - encoded.as_ptr().addr() + list.len() - 1;
                (Bytes::from(encoded), end)
            }
        };
        if !prompt.messages.is_empty() && body.len() <= LARGEST_KEPT {
            let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            kept.truncate(MOST_KEPT - 1);
            kept.push_front(Start { prompt: prompt.clone(), body: body.clone(), end });
        }
        Ok(body)
    }
}

impl Start {
    /// In messages.
    pub fn len(&self) -> usize {
        self.prompt.messages.len()
    }
}

//! Requests only grow, so in Chat Completions only the new messages need encoding.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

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

/// The start of a conversation, encoded.
pub(crate) struct Start {
    system: Arc<str>,
    carried_over: usize,
    messages: Vec<Arc<Message>>,
    /// The items of the request's `messages`, without the brackets.
    json: Vec<u8>,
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

    /// As much of `prompt` as has been encoded before, up to one of the model's turns.
    pub fn take_start(&self, prompt: &Prompt) -> Start {
        let leads_to = |start: &Start| {
            matches!(prompt.messages.get(start.len()).map(Arc::as_ref), Some(Message::Assistant(_)))
                && !matches!(prompt.messages.last().map(Arc::as_ref), Some(Message::Assistant(_)))
                && start.messages.iter().zip(&prompt.messages).all(|(sent, given)| Arc::ptr_eq(sent, given))
                && (start.carried_over, &start.system) == (prompt.carried_over, &prompt.system)
        };
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.iter().position(leads_to).and_then(|at| kept.remove(at)).unwrap_or_else(|| Start {
            system: prompt.system.clone(),
            carried_over: prompt.carried_over,
            messages: Vec::new(),
            json: Vec::new(),
        })
    }

    /// Puts `start` into `body`, which has the rest of `prompt`, and keeps the whole for the next request.
    pub fn complete(&self, mut start: Start, prompt: &Prompt, body: &mut Vec<u8>) -> Result<(), Failure> {
        #[derive(Deserialize)]
        struct Body<'a> {
            #[serde(borrow)]
            messages: &'a RawValue,
        }
        let list = serde_json::from_slice::<Body>(body).map_err(Failure::rejected)?.messages.get();
        let at = list.as_ptr().addr() - body.as_ptr().addr();
        let (from, to) = (at + 1, at + list.len() - 1);
        start.json.extend((!start.json.is_empty()).then_some(b','));
        start.json.extend_from_slice(body.get(from..to).unwrap_or_default());
        *body = [&body[..from], &start.json, &body[to..]].concat();

        start.messages.extend_from_slice(&prompt.messages[start.len()..]);
        if start.len() > 0 && start.json.len() <= LARGEST_KEPT {
            let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            kept.truncate(MOST_KEPT - 1);
            kept.push_front(start);
        }
        Ok(())
    }
}

impl Start {
    /// In messages.
    pub fn len(&self) -> usize {
        self.messages.len()
    }
}

//! Notes when the model, system prompt or tools have changed, because signed thinking from before is then invalid.

use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};
use troika_core::{Event, Hook, ModelRequest, Prompt, Reply, Result, ToolSpec, async_trait};

use crate::engine::Engine;

pub(super) struct Prefix {
    model: String,
    /// Comparing is cheaper than hashing again at every step.
    latest: Mutex<Option<Hashed>>,
}

struct Hashed {
    system: Arc<str>,
    tools: Vec<Arc<ToolSpec>>,
    fingerprint: String,
}

impl Prefix {
    pub fn new(Engine { config, .. }: &Engine) -> Self {
        let endpoint = config.base_url.as_deref().unwrap_or_default();
        Self { model: format!("{} {} {endpoint}", config.provider.as_str(), config.model), latest: Mutex::default() }
    }

    fn fingerprint(&self, Prompt { system, tools, .. }: &Prompt) -> String {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(same) = latest.as_ref().filter(|latest| (&latest.system, &latest.tools) == (system, tools)) {
            return same.fingerprint.clone();
        }
        let mut hash = Sha256::new_with_prefix(&self.model).chain_update(system.as_bytes());
        for tool in tools {
            hash =
                hash.chain_update(&tool.name).chain_update(&tool.description).chain_update(tool.parameters.to_string());
        }
        let fingerprint = hex::encode(&hash.finalize()[..8]);
        latest.insert(Hashed { system: system.clone(), tools: tools.clone(), fingerprint }).fingerprint.clone()
    }
}

#[async_trait]
impl Hook<ModelRequest> for Prefix {
    async fn before(&self, request: &mut ModelRequest) -> Result<Option<Reply>> {
        let fingerprint = self.fingerprint(&request.prompt);
        if request.cx.read(|talk| talk.fingerprint != fingerprint) {
            request.record(Event::PrefixChanged { fingerprint }).await?;
        }
        Ok(None)
    }
}

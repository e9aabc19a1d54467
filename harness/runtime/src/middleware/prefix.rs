//! Notes when the model, system prompt or tools have changed, because signed thinking from before is then invalid.

use sha2::{Digest, Sha256};
use troika_core::{Event, Hook, ModelRequest, Reply, Result, async_trait};

use crate::engine::Engine;

pub(super) struct Prefix {
    model: String,
}

impl Prefix {
    pub fn new(Engine { config, .. }: &Engine) -> Self {
        let endpoint = config.base_url.as_deref().unwrap_or_default();
        Self { model: format!("{} {} {endpoint}", config.provider.as_str(), config.model) }
    }
}

#[async_trait]
impl Hook<ModelRequest> for Prefix {
    async fn before(&self, request: &mut ModelRequest) -> Result<Option<Reply>> {
        let mut hash = Sha256::new_with_prefix(&self.model).chain_update(request.prompt.system.as_bytes());
        for tool in &request.prompt.tools {
            hash =
                hash.chain_update(&tool.name).chain_update(&tool.description).chain_update(tool.parameters.to_string());
        }
        let fingerprint = hex::encode(&hash.finalize()[..8]);
        if request.cx.read(|talk| talk.fingerprint != fingerprint) {
            request.record(Event::PrefixChanged { fingerprint }).await?;
        }
        Ok(None)
    }
}

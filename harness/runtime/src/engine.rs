//! A model from the settings, connected and ready for one run.

use std::sync::Arc;
use std::time::Duration;

use troika_config::{ModelConfig, RetryConfig, Settings, Tuning};
use troika_core::{Model, ModelError, Prompt, Reply, Sink};

use crate::Harness;
use crate::error::{Result, invalid};

/// Side calls have somewhere else to turn, so they give up early.
const SIDE_RETRIES: u32 = 2;

#[derive(Clone)]
pub(crate) struct Engine {
    pub config: Arc<ModelConfig>,
    pub model: Arc<dyn Model>,
    retry: RetryConfig,
}

impl Engine {
    /// The model called `name`, or the default. A note for the user goes to `warnings` if the name is unknown.
    pub fn connect(
        harness: &Harness,
        settings: &Settings,
        name: Option<&str>,
        tuning: &Tuning,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let (config, warning) = settings.model(name).map_err(invalid)?;
        warnings.extend(warning);
        let config = config.tuned(tuning);
        let custom = harness.additions().connectors.iter().find_map(|connect| connect(&config));
        let model = custom.unwrap_or_else(|| troika_model::connect(&config)).map_err(invalid)?;
        let config = Arc::new(config);
        let model = crate::telemetry::observed(model, config.clone(), settings);
        Ok(Self { config, model, retry: settings.config.retry.clone() })
    }

    pub fn max_retries(&self) -> u32 {
        self.config.max_retries.unwrap_or(self.retry.max_retries)
    }

    /// How long to wait after the `failures`th failure in a row. Jitter keeps runs from coming back in step.
    pub fn back_off(&self, failures: u32, error: &ModelError) -> Duration {
        let doubled = self.retry.first_delay.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1)));
        let half = doubled.min(self.retry.max_delay) / 2;
        error.retry_after.unwrap_or_default().max(half).saturating_add(half.mul_f64(fastrand::f64()))
    }

    /// One question outside the conversation, such as for a title or a summary.
    pub async fn ask(&self, system: &str, question: String) -> Result<Reply, ModelError> {
        let (prompt, mut failures) = (Prompt::single(system, question), 0);
        loop {
            match self.model.complete(&prompt, &Sink::default()).await {
                Err(error) if error.fault.is_transient() && failures < self.max_retries().min(SIDE_RETRIES) => {
                    failures += 1;
                    let wait = self.back_off(failures, &error);
                    if wait > self.retry.max_delay {
                        return Err(error);
                    }
                    tokio::time::sleep(wait).await;
                }
                outcome => return outcome,
            }
        }
    }
}

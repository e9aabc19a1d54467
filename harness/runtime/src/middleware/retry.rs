//! Tries a model call again after a passing fault, and turns to the `fallback` model in an outage.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use tower::ServiceExt;
use troika_core::{Delta, Error, Event, ModelError, ModelRequest, Reply, Result, Service};

use crate::engine::Engine;

/// Failures in a row that count as an outage.
const OUTAGE_AFTER: u32 = 3;
/// How long the fallback serves before the first model gets another try.
const OUTAGE_LASTS: Duration = Duration::from_secs(60);
/// A provider that asks for a longer wait is better resumed later.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

pub(super) struct Retry {
    engine: Engine,
    fallback: Option<Service<ModelRequest>>,
    down_until: Mutex<Instant>,
}

impl Retry {
    pub fn new(engine: &Engine, fallback: Option<Service<ModelRequest>>) -> Self {
        Self { engine: engine.clone(), fallback, down_until: Mutex::new(Instant::now()) }
    }

    pub async fn call(self: Arc<Self>, request: ModelRequest, inner: Service<ModelRequest>) -> Result<Reply> {
        let retries = self.engine.max_retries();
        let Some(fallback) = &self.fallback else { return self.persist(&request, &inner, retries, LONGEST_WAIT).await };
        if self.outage(|until| *until <= Instant::now()) {
            match self.persist(&request, &inner, retries.min(OUTAGE_AFTER - 1), OUTAGE_LASTS).await {
                Err(Error::Model(error)) if error.fault.is_transient() => self.declare_outage(&request, &error).await?,
                outcome => return outcome,
            }
        }
        self.persist(&request, fallback, retries, LONGEST_WAIT).await
    }

    async fn persist(
        &self,
        request: &ModelRequest,
        model: &Service<ModelRequest>,
        retries: u32,
        patience: Duration,
    ) -> Result<Reply> {
        let (cx, mut failures) = (&request.cx, 0);
        loop {
            let mut error = match model.clone().oneshot(request.clone()).await {
                Err(Error::Model(error)) if error.fault.is_transient() => error,
                outcome => return outcome,
            };
            failures += 1;
            let wait = self.engine.back_off(failures, &error);
            if let Some(asked) = error.retry_after.filter(|asked| *asked > patience) {
                error.message += &format!(" (the provider asks for a wait of {} s)", asked.as_secs());
                return Err(error.into());
            }
            if failures > retries {
                error.message += &format!(" (gave up after attempt {failures})");
                return Err(error.into());
            }
            let reason = format!("{error}. Retry {failures} of {retries} in {:.1} s", wait.as_secs_f64());
            cx.journal.sink(&cx.scope).send(Delta::Restart { reason });
            cx.cancellable(tokio::time::sleep(wait)).await?;
        }
    }

    async fn declare_outage(&self, ModelRequest { cx, .. }: &ModelRequest, error: &ModelError) -> Result<()> {
        let lasts = error.retry_after.unwrap_or_default().clamp(OUTAGE_LASTS, LONGEST_WAIT);
        self.outage(|until| *until = Instant::now() + lasts);
        cx.journal.sink(&cx.scope).send(Delta::Restart { reason: error.to_string() });
        let (name, fallback) = (&self.engine.config.name, self.engine.config.fallback.as_deref().unwrap_or_default());
        cx.record(Event::Notice { text: format!("model `{name}` is down, so its fallback `{fallback}` takes over") })
            .await
    }

    fn outage<T>(&self, look: impl FnOnce(&mut Instant) -> T) -> T {
        look(&mut self.down_until.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

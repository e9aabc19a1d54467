//! Lets no new step start once a run is being handed over, while those under way finish.

use troika_core::{CancellationToken, Error, Hook, Request, Result, async_trait};

pub(super) struct Drain(pub CancellationToken);

#[async_trait]
impl<R: Request> Hook<R> for Drain {
    async fn before(&self, _request: &mut R) -> Result<Option<R::Response>> {
        if self.0.is_cancelled() { Err(Error::Cancelled) } else { Ok(None) }
    }
}

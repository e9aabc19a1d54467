//! Keeps settings that appear during a run from being loaded, until the user trusts them.

use std::path::PathBuf;
use std::sync::Arc;

use tower::ServiceExt;
use troika_config::Project;
use troika_core::{Event, Layer, Result, RunRequest, Service, around};

use crate::files::blocking;

pub(crate) struct HoldSettings {
    pub project: Project,
    /// The workspace, if it is a folder of the user's.
    pub workspace: Option<PathBuf>,
}

impl HoldSettings {
    /// It must be outside the sandbox's layer, as the hold may end only when no process is left.
    pub fn into_layer(self) -> Layer<RunRequest> {
        around(Arc::new(self), Self::hold)
    }

    async fn hold(self: Arc<Self>, mut request: RunRequest, inner: Service<RunRequest>) -> Result<String> {
        let writable = request.cx.mounts.mounts.iter().filter(|mount| mount.writable);
        let writable: Vec<_> = writable.map(|mount| mount.host.clone()).collect();
        let take = move || self.project.hold_new_settings(&writable, self.workspace.as_deref());
        let hold = blocking("protect Troika's settings", take).await?;
        if hold.is_empty() {
            return inner.oneshot(request).await;
        }
        hold.adjust(&mut Arc::make_mut(&mut request.cx.mounts).frozen);

        let cx = request.cx.clone();
        let outcome = inner.oneshot(request).await;
        // A hold that cannot be released stays, which is the safe side.
        for path in blocking("release the settings", move || hold.release()).await.unwrap_or_default() {
            let text = format!(
                "{} appeared during this run, so Troika does not load it until `troika trust` accepts it",
                path.display()
            );
            cx.record(Event::Notice { text }).await?;
        }
        outcome
    }
}

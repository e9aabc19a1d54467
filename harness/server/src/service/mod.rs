//! What a signed-in user can do. Every permission is checked here, and nothing here knows of routes.

mod extensions;
pub(crate) mod files;
pub(crate) mod research;
mod roles;
mod runs;
mod threads;

use std::ops::Deref;
use std::sync::Arc;

use troika_config::Settings;
use troika_runtime::queue::Queue;
use troika_runtime::{Harness, check_thread_id};
use troika_store::{Store, ThreadRow};

use crate::access::Gate;
use crate::error::{Result, conflict, forbidden, internal, not_found};

/// What all requests share. Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct App(Arc<Shared>);

pub(crate) struct Shared {
    pub harness: Harness,
    pub queue: Queue,
    pub gate: Gate,
    /// Held while a file is checked and then changed.
    editing: std::sync::Mutex<()>,
}

impl App {
    pub fn new(harness: Harness, queue: Queue, gate: Gate) -> Self {
        Self(Arc::new(Shared { harness, queue, gate, editing: Default::default() }))
    }

    /// Runs `edit` off the async threads, with no other edit beside it, and to its end even if the caller leaves.
    async fn edit<T: Send + 'static>(&self, edit: impl FnOnce(&Self) -> Result<T> + Send + 'static) -> Result<T> {
        let app = self.clone();
        blocking(move || {
            let _alone = app.editing.lock();
            edit(&app)
        })
        .await
    }
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// One user's hold on the server.
#[derive(Clone)]
pub(crate) struct Session {
    pub app: App,
    pub user: String,
    pub admin: bool,
}

impl Session {
    pub fn store(&self) -> &Store {
        self.app.harness.store()
    }

    /// The only way to a thread, and so to its runs and files. An admin, too, has only their own.
    pub async fn thread(&self, id: &str) -> Result<ThreadRow> {
        check_thread_id(id).map_err(|_| not_found("thread", id))?;
        Some(self.store().thread(id).await?).filter(|row| row.owner == self.user).ok_or_else(|| not_found("thread", id))
    }

    /// `what` completes "only an admin may …".
    pub fn require_admin(&self, what: &str) -> Result<()> {
        self.admin.then_some(()).ok_or_else(|| forbidden(format!("only an admin's key may {what}")))
    }

    /// `change` sees the files as they are now, and the harness then takes up what it wrote.
    async fn change_settings<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Settings, &App) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let edit = |app: &App| {
            let loaded = app.harness.settings().project.load(app.harness.bundle());
            let changed =
                change(&loaded.map_err(|error| conflict(format!("the settings do not load: {error}")))?, app)?;
            app.harness.reload();
            Ok(changed)
        };
        self.app.edit(edit).await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(internal)?
}

//! The long-lived object: the settings, the database, and what a program has added to them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use troika_config::{Bundle, ModelConfig, Settings};
use troika_core::{Error, Layer, Model, ModelError, ModelRequest, RunRequest, Tool, ToolRequest};
use troika_mcp::Servers;
use troika_store::Store;

use crate::Snapshot;
use crate::error::Result;
use crate::recall::{NewRanker, Ranker};

/// Starts, resumes and manages runs. Cloning it is cheap.
#[derive(Clone)]
pub struct Harness(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub snapshot: watch::Sender<Arc<Snapshot>>,
    pub reloading: Mutex<()>,
    pub first_settings: Arc<Settings>,
    mcp: Servers,
    store: Store,
    /// Canonical, as sandbox mounts must be.
    home: PathBuf,
    additions: Additions,
}

type Connector = dyn Fn(&ModelConfig) -> Option<Result<Arc<dyn Model>, ModelError>> + Send + Sync;

/// What was given to the [`Builder`].
#[derive(Default)]
pub(crate) struct Additions {
    pub bundle: Bundle,
    pub tools: Vec<Arc<dyn Tool>>,
    pub workflows: Vec<Arc<dyn crate::Workflow>>,
    pub run_layers: Vec<Layer<RunRequest>>,
    pub model_layers: Vec<Layer<ModelRequest>>,
    pub tool_layers: Vec<Layer<ToolRequest>>,
    pub connectors: Vec<Box<Connector>>,
    pub ranker: Option<Box<NewRanker>>,
}

/// Adds tools, middleware and models to the stock ones.
#[must_use]
pub struct Builder {
    settings: Settings,
    additions: Additions,
}

impl Builder {
    /// The files with which the settings were loaded, for their skills and for reloading.
    pub fn bundle(mut self, bundle: Bundle) -> Self {
        self.additions.bundle = bundle;
        self
    }

    /// Gives the lead and `general-purpose` subagents a tool. It replaces a stock tool of the same name.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.additions.tools.push(Arc::new(tool));
        self
    }

    /// Offers a workflow to the lead as a tool, and to runs that name it.
    pub fn workflow(mut self, workflow: impl crate::Workflow + 'static) -> Self {
        self.additions.workflows.push(Arc::new(workflow));
        self
    }

    /// Wraps each run, inside the stock layers. Earlier layers are outermost.
    pub fn run_layer(mut self, layer: Layer<RunRequest>) -> Self {
        self.additions.run_layers.push(layer);
        self
    }

    /// Wraps each model call, after compaction and around the retries.
    pub fn model_layer(mut self, layer: Layer<ModelRequest>) -> Self {
        self.additions.model_layers.push(layer);
        self
    }

    /// Wraps each tool call that the role allows, before its approval.
    pub fn tool_layer(mut self, layer: Layer<ToolRequest>) -> Self {
        self.additions.tool_layers.push(layer);
        self
    }

    /// Serves the settings' models for which `connect` gives `Some`. It is asked at the start of each run.
    pub fn connector(
        mut self,
        connect: impl Fn(&ModelConfig) -> Option<Result<Arc<dyn Model>, ModelError>> + Send + Sync + 'static,
    ) -> Self {
        self.additions.connectors.push(Box::new(connect));
        self
    }

    /// Ranks for `recall` in place of BM25. `new` is called for each agent that searches, at its first search.
    pub fn ranker<R: Ranker>(mut self, new: impl Fn() -> R + Send + Sync + 'static) -> Self {
        self.additions.ranker = Some(Box::new(move || Box::new(new())));
        self
    }

    /// Opens the project's database.
    pub async fn open(self) -> Result<Harness> {
        let Self { settings, additions } = self;
        let (config, home) = (&settings.config, &settings.project.home);
        let store = match &config.database.postgres_url {
            Some(url) => {
                Store::open_postgres(home, url.expose(), Duration::from_secs(config.run_ownership.lease_seconds))
                    .await?
            }
            None => Store::open(home).await?,
        };
        let home = tokio::fs::canonicalize(&settings.project.home).await.map_err(Error::failed)?;
        let mcp = Servers::new(&settings.project.root, settings.env.clone());
        mcp.configure(&settings.extensions);
        let bundle = additions.bundle.clone();
        let first =
            tokio::task::spawn_blocking(move || Snapshot::new(settings, &bundle)).await.map_err(Error::failed)?;
        let (first_settings, snapshot) = (first.settings.clone(), watch::Sender::new(Arc::new(first)));
        Ok(Harness(Arc::new(Shared {
            snapshot,
            reloading: Mutex::default(),
            first_settings,
            mcp,
            store,
            home,
            additions,
        })))
    }
}

impl Harness {
    pub fn builder(settings: Settings) -> Builder {
        Builder { settings, additions: Additions::default() }
    }

    /// Those from which the next run will start.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.snapshot.borrow().settings.clone()
    }

    pub fn bundle(&self) -> &Bundle {
        &self.0.additions.bundle
    }

    pub fn mcp(&self) -> &Servers {
        &self.0.mcp
    }

    /// Stops the MCP servers and closes the database.
    pub async fn close(&self) {
        tokio::join!(self.mcp().shutdown(), self.store().close());
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn home(&self) -> &PathBuf {
        &self.0.home
    }

    pub(crate) fn additions(&self) -> &Additions {
        &self.0.additions
    }
}

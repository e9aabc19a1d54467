//! Troika as a library: the harness that the `troika` binary runs, with its bundled settings, roles and skills.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let harness = troika::project(".")?.open().await?;
//! let run = harness.start(troika::Run::new("What is in the workspace?"), troika::Audience::default()).await?;
//! println!("{:?}", run.outcome().await);
//! # Ok(())
//! # }
//! ```

pub mod local;

use std::path::Path;

pub use serde_json::json;
pub use troika_config as config;
use troika_config::{Bundle, Env, LoadError, Project, Settings};
pub use troika_core::*;
pub use troika_research as research;
pub use troika_runtime::{Audience, Builder, Harness, HarnessError, Outcome, Preview};
pub use troika_runtime::{Crew, Step, Workflow};
pub use troika_runtime::{Resume, Run, RunHandle, RunOptions, Snapshot};
pub use troika_tools::arguments;

/// The embedded files, by their paths in a project folder.
pub const BUNDLED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// [`BUNDLED`], as [`Project::load`] takes it.
pub fn bundle() -> Bundle {
    BUNDLED.iter().copied().collect()
}

/// Reads the settings of the project in `dir`, as the binary does. Add to the [`Builder`], then `open` it.
///
/// Call this before your program does anything else, or else call [`local::serve_if_worker`] first.
pub fn project(dir: impl AsRef<Path>) -> Result<Builder, LoadError> {
    local::serve_if_worker();
    Project::new(dir.as_ref().to_owned(), Env::from_process()).load(&bundle()).map(builder)
}

/// A builder for `settings` that can serve the `local` provider.
pub fn builder(settings: Settings) -> Builder {
    let project = settings.project.clone();
    Harness::builder(settings)
        .bundle(bundle())
        .workflow(research::Research)
        .connector(move |model| local::connect(&project, model))
}

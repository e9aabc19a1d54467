//! Troika's settings files and roles. [`Project::load`] reads them into one immutable [`Settings`], or says what is
//! wrong in [`Diagnostic`]s that name the file, the line and a likely fix.

mod bundle;
mod config;
pub mod deerflow;
mod diagnostic;
mod env;
mod extensions;
mod extensions_file;
mod load;
mod model;
mod project;
mod read;
mod reload;
mod role;
mod role_files;
mod roles;
mod sandbox;
mod secret;
mod settings;
mod stamps;
mod syntax;
mod watch;

pub use bundle::Bundle;
pub use config::*;
pub use diagnostic::{Diagnostic, LoadError};
pub use env::Env;
pub use extensions::{Extensions, McpCommand, McpEndpoint, McpServer, McpTransport, OAuth};
pub use model::{ModelConfig, Overlay, Pricing, Provider, ReasoningEffort, Tuning};
pub use project::Project;
pub use read::schema::SettingsFile;
pub use role::{Origin, Role};
pub use roles::Roles;
pub use sandbox::*;
pub use secret::{Redactor, Secret};
pub use settings::Settings;
pub use watch::Watch;

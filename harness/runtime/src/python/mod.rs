//! The Python libraries of the bundled skills. Every shell has one cache folder on its `PYTHONPATH`, read-only, and
//! the first command that needs a library waits here while they are built into it.

mod build;
mod need;
mod pip;

use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use tower::ServiceExt;
use troika_config::{Secret, Settings};
use troika_core::{Context, Error, Event, Mount, Mounts, Result, Service, ToolOutput, ToolRequest};
use troika_sandbox::{Backend, Shell};

use crate::files::blocking;
use crate::plan::Plan;

const MOUNT: &str = "/mnt/python";
const REQUIREMENTS: &str = include_str!("requirements.txt");
const HOOK: &str = include_str!("sitecustomize.py");
const RUN_AGAIN: &str = "Troika has now installed pandas, matplotlib, openpyxl and python-pptx. Run the command again.";

pub(crate) struct Python {
    folder: Result<PathBuf>,
    /// One attempt a run. The error is for the model and the user alike.
    built: OnceCell<Result<(), String>>,
}

impl Python {
    /// Adds the folder, which may be empty, to a run's shell.
    pub async fn attach(settings: &Settings, backend: &mut Backend, mounts: &mut Mounts) -> Self {
        let cache = settings.project.cache_dir.clone();
        let folder = blocking("make Troika's cache folder", move || {
            let cache = cache.ok_or_else(|| std::io::Error::other("neither HOME nor XDG_CACHE_HOME is set"))?;
            let folder = cache.join("python").join(hex::encode(&Sha256::digest([REQUIREMENTS, HOOK].concat())[..6]));
            std::fs::create_dir_all(&folder)?;
            folder.canonicalize()
        });
        let folder = folder.await;
        if let Ok(folder) = &folder {
            let mut path = folder.display().to_string();
            if backend.shell() == Shell::Isolated {
                mounts.mounts.push(Mount { host: folder.clone(), path: MOUNT.into(), writable: false });
                path = MOUNT.into();
            }
            // Every project runs this code, so a workspace that holds the cache must not change it.
            mounts.frozen.extend(folder.parent().map(PathBuf::from));
            if let Some(own) = settings.config.sandbox.environment.get("PYTHONPATH") {
                path = format!("{}:{path}", own.expose());
            }
            backend.set_variable("PYTHONPATH", Secret::new(path));
        }
        Self { folder, built: OnceCell::new() }
    }

    /// Builds the libraries unless that was tried in this run, and gives the failure if there was one.
    async fn ensure(&self, settings: &Settings, cx: &Context) -> Result<Option<&String>> {
        let mut is_news = false;
        let attempt = self.built.get_or_init(|| async {
            is_news = true;
            let built = async { build::ensure(settings, self.folder.as_ref().map_err(Error::clone)?, cx).await };
            built.await.map_err(|error| {
                let cause = settings.redactor().redact(&error.to_string()).into_owned();
                format!("Troika could not install pandas, matplotlib, openpyxl and python-pptx: {cause}")
            })
        });
        let failure = cx.cancellable(attempt).await?.as_ref().err();
        if let Some(text) = failure.filter(|_| is_news) {
            cx.record(Event::Notice { text: text.clone() }).await?;
        }
        Ok(failure)
    }
}

/// Stands outside the deadline, so that building takes none of the command's time.
pub(crate) async fn provide(plan: Arc<Plan>, request: ToolRequest, inner: Service<ToolRequest>) -> Result<ToolOutput> {
    let command = request.call.arguments.get("command").and_then(|command| command.as_str());
    let (Some(python), "bash", Some(command)) = (&plan.python, request.call.name.as_str(), command) else {
        return inner.oneshot(request).await;
    };
    let cx = request.cx.clone();
    if !python.built.initialized() && need::is_foreseen(command, &cx).await {
        python.ensure(&plan.settings, &cx).await?;
    }
    let was_tried = python.built.initialized();
    let mut output = inner.oneshot(request).await?;
    if need::is_shown_by(&output.text) {
        // The command may have had effects before it failed, so it is for the model to repeat it.
        match python.ensure(&plan.settings, &cx).await {
            Ok(Some(failure)) => output.text += &format!("\n[{failure}\nUse the standard library, and tell the user.]"),
            Ok(None) if !was_tried => output.text += &format!("\n[{RUN_AGAIN}]"),
            Ok(None) | Err(Error::Cancelled) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(output)
}

//! The snapshot from which runs start, and swapping it when files change.

use std::io;
use std::sync::{Arc, PoisonError};

use tokio::sync::watch;
use troika_config::{Bundle, Diagnostic, Settings, Watch};
use troika_skills::Catalog;

use crate::Harness;

/// The last good reading of the settings and skills.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub skills: Arc<Catalog>,
    /// Why the files on disk are not, or not all, in use. Each names its file and line.
    pub faults: Vec<String>,
    /// The settings that have changed, but are read only at the start.
    pub needs_restart: Vec<&'static str>,
}

impl Snapshot {
    /// It blocks on the disk.
    pub(crate) fn new(settings: Settings, bundle: &Bundle) -> Self {
        let skills = Arc::new(Catalog::load(&settings, &bundle.files().collect()));
        Self { settings: Arc::new(settings), skills, faults: Vec::new(), needs_restart: Vec::new() }
    }

    /// What the user should hear of the state of their files.
    pub fn troubles(&self) -> Vec<String> {
        let faults = self.faults.iter().map(|fault| format!("the last good settings stay in use: {fault}"));
        faults.chain(self.needs_restart.iter().map(|name| format!("the change to {name} needs a restart"))).collect()
    }
}

impl Harness {
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.0.snapshot.borrow().clone()
    }

    /// Tells of each new snapshot.
    pub fn snapshots(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.0.snapshot.subscribe()
    }

    /// Reads the files again, and gives the snapshot that then holds. Runs under way keep their own. It blocks.
    pub fn reload(&self) -> Arc<Snapshot> {
        let (_alone, last) = (self.0.reloading.lock().unwrap_or_else(PoisonError::into_inner), self.snapshot());
        let next = Arc::new(match last.settings.reload(self.bundle()) {
            Ok((settings, faults)) => {
                let mut next = Snapshot::new(settings, self.bundle());
                next.needs_restart = next.settings.needs_restart(&self.0.first_settings);
                next.faults = faults.iter().map(Diagnostic::summary).collect();
                next.faults.extend(Arc::make_mut(&mut next.skills).keep_last_good(&last.skills));
                next
            }
            Err(error) => Snapshot { faults: error.summaries(), ..Snapshot::clone(&last) },
        });
        self.mcp().configure(&next.settings.extensions);
        self.0.snapshot.send_replace(next.clone());

        let news = |snapshot: &Snapshot| {
            let skipped = snapshot.skills.skipped.iter().map(ToString::to_string);
            let warnings = snapshot.settings.warnings.iter().map(Diagnostic::summary);
            snapshot.troubles().into_iter().chain(warnings).chain(skipped).collect::<Vec<_>>()
        };
        let known = news(&last);
        news(&next).iter().filter(|line| !known.contains(line)).for_each(|line| tracing::warn!("{line}"));
        next
    }

    /// Reloads after every save, until the result is dropped.
    pub fn watch(&self) -> io::Result<Watch> {
        let (harness, runtime) = (self.clone(), tokio::runtime::Handle::current());
        self.settings().watch(move || {
            // MCP servers that are switched off stop on the runtime.
            let _within = runtime.enter();
            harness.reload();
        })
    }
}

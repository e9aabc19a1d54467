//! Which processes are alive. Each locks a file for as long as it lives, and the system unlocks it however it dies,
//! so a killed process's threads can be taken over at once.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::{Place, Result, Store, StoreError};

/// A file younger than this may belong to a process that has yet to lock it.
const SETTLED: Duration = Duration::from_secs(60);

/// This process, as a holder of leases.
pub(crate) struct Holder {
    pub id: String,
    dir: PathBuf,
    threads: Mutex<HashSet<String>>,
    _lock: File,
}

impl Holder {
    pub async fn register(home: &Path) -> Result<Self> {
        let (folder, dir, id) = (home.to_owned(), home.join("processes"), uuid::Uuid::new_v4().simple().to_string());
        let register = move || -> io::Result<Self> {
            if !folder.exists() {
                // Conversations are private, and no repository should pick them up.
                DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
                fs::write(folder.join(".gitignore"), "*\n")?;
            }
            fs::create_dir_all(&dir)?;
            sweep(&dir)?;
            let lock = File::create(dir.join(&id))?;
            lock.lock()?;
            Ok(Self { id, dir, threads: Mutex::default(), _lock: lock })
        };
        let registered = tokio::task::spawn_blocking(register).await.map_err(|error| StoreError::io(home, error))?;
        registered.map_err(|error| StoreError::io(home, error))
    }

    /// The threads on which this process holds a lease.
    pub fn threads(&self) -> MutexGuard<'_, HashSet<String>> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether anyone but this holder and `partner` has the same home open.
    pub async fn has_company(&self, partner: &Self) -> bool {
        let (dir, own) = (self.dir.clone(), [self, partner].map(|holder| holder.dir.join(&holder.id)));
        let files = move || fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let look = move || files().any(|file| !own.contains(&file) && is_locked(&file));
        tokio::task::spawn_blocking(look).await.unwrap_or(true)
    }
}

impl Store {
    /// Whether `holder` names another process that is still alive.
    pub(crate) async fn is_live_rival(&self, holder: Option<&str>) -> bool {
        let Some(holder) = holder.filter(|holder| *holder != self.0.holder.id) else { return false };
        if let Place::Server(server) = &self.0.place {
            return self.is_alive_on(server, holder).await;
        }
        let file = self.0.holder.dir.join(holder);
        tokio::task::spawn_blocking(move || is_locked(&file)).await.unwrap_or(true)
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        fs::remove_file(self.dir.join(&self.id)).ok();
    }
}

fn is_locked(file: &Path) -> bool {
    File::open(file).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Removes the files of killed processes.
fn sweep(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)?.flatten() {
        let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > SETTLED) && !is_locked(&entry.path()) {
            fs::remove_file(entry.path()).ok();
        }
    }
    Ok(())
}

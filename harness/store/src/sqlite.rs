//! Opening an SQLite database, and bringing its tables up to date.

use std::fs::File;
use std::path::Path;

use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, AssertSqlSafe, Connection};

use crate::{MIGRATIONS, Place, Result, StoreError};

const READERS: u32 = 4;
const PATIENCE: &str = "PRAGMA busy_timeout = 30000";
/// `FULL` syncs every commit, so that "this call has started" outlives a power cut too.
const WRITER_SETTINGS: &str = "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; \
    PRAGMA journal_size_limit = 4194304";

/// The writing connection, and a pool of reading ones.
pub(crate) async fn connect(file: &Path) -> Result<(AnyConnection, AnyPool)> {
    sqlx::any::install_default_drivers();
    let failed = |error| StoreError::database(&Place::File(file.into()), &error);
    let url = url_of(file)?;
    let mut connection = AnyConnection::connect(&url).await.map_err(failed)?;
    sqlx::raw_sql(PATIENCE).execute(&mut connection).await.map_err(failed)?;
    if version(&mut connection, file).await? < MIGRATIONS.len() {
        migrate(&mut connection, file).await?;
    }
    sqlx::raw_sql(WRITER_SETTINGS).execute(&mut connection).await.map_err(failed)?;

    let readers = AnyPoolOptions::new().max_connections(READERS).test_before_acquire(false);
    let readers =
        readers.after_connect(|reader, _| Box::pin(async { sqlx::raw_sql(PATIENCE).execute(reader).await.map(drop) }));
    Ok((connection, readers.connect_lazy(&url).map_err(failed)?))
}

fn url_of(file: &Path) -> Result<String> {
    let path = std::path::absolute(file).map_err(|error| StoreError::io(file, error))?;
    let path =
        path.to_str().ok_or_else(|| StoreError::io(file, "its path is not UTF-8; set TROIKA_HOME to one that is"))?;
    let escape = |byte: u8| match byte {
        b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    Ok(format!("sqlite://{}?mode=rwc", path.bytes().map(escape).collect::<String>()))
}

async fn version(connection: &mut AnyConnection, file: &Path) -> Result<usize> {
    let found: sqlx::Result<i64> = sqlx::query_scalar("PRAGMA user_version").fetch_one(connection).await;
    let found = usize::try_from(found.map_err(|error| StoreError::database(&Place::File(file.into()), &error))?).ok();
    found.filter(|version| *version <= MIGRATIONS.len()).ok_or_else(|| StoreError::Newer(file.display().to_string()))
}

async fn migrate(connection: &mut AnyConnection, file: &Path) -> Result<()> {
    // SQLite does not wait for a lock when it changes journal mode, so processes that start together take turns.
    let lock_file = file.with_extension("lock");
    let lock = move || File::create(&lock_file).and_then(|lock| lock.lock().map(|()| lock));
    let lock = tokio::task::spawn_blocking(lock).await.map_err(|error| StoreError::io(file, error))?;
    let _turn = lock.map_err(|error| StoreError::io(file, error))?;

    let mut script = String::from("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;");
    script.extend(MIGRATIONS.iter().skip(version(connection, file).await?).copied());
    script += &format!("PRAGMA user_version = {}; COMMIT;", MIGRATIONS.len());
    let applied = sqlx::raw_sql(AssertSqlSafe(script)).execute(connection).await;
    applied.map(drop).map_err(|error| StoreError::database(&Place::File(file.into()), &error))
}

//! Opening an SQLite database, bringing its tables up to date, and writing to it.

use std::fs::File;
use std::path::Path;

use rusqlite::Connection;
use sqlx::AnyPool;
use sqlx::any::AnyPoolOptions;

use crate::sql::{Parameter, Statement, sql};
use crate::{MIGRATIONS, Place, Result, StoreError};

const READERS: u32 = 4;
const CACHED_STATEMENTS: usize = 64;
const PATIENCE: &str = "PRAGMA busy_timeout = 30000";
const WRITER_SETTINGS: &str =
    "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 4194304";

/// The writing connection, and a pool of reading ones. The writer is rusqlite's, because sqlx changes threads twice for
/// each statement, which costs more than the statement.
pub(crate) async fn connect(file: &Path) -> Result<(Connection, AnyPool)> {
    sqlx::any::install_default_drivers();
    let (url, path) = (url_of(file)?, file.to_owned());
    let writer =
        tokio::task::spawn_blocking(move || open(&path)).await.map_err(|error| StoreError::io(file, error))??;

    let readers = AnyPoolOptions::new().max_connections(READERS).test_before_acquire(false);
    let readers =
        readers.after_connect(|reader, _| Box::pin(async { sqlx::raw_sql(PATIENCE).execute(reader).await.map(drop) }));
    Ok((writer, readers.connect_lazy(&url).map_err(|error| StoreError::database(&Place::File(file.into()), &error))?))
}

/// `FULL` syncs the log at this commit, with all before it, so that "this call has started" outlives a power cut too.
pub(crate) fn begin(connection: &Connection, is_synced: bool) -> sqlx::Result<()> {
    // This pragma acts when it is prepared, so it cannot be cached.
    let mode = if is_synced { "PRAGMA synchronous = FULL" } else { "PRAGMA synchronous = NORMAL" };
    connection.execute_batch(mode).map_err(as_sqlx)?;
    execute(connection, &sql!("BEGIN IMMEDIATE")).map(drop)
}

/// Gives the number of rows changed. It blocks.
pub(crate) fn execute(connection: &Connection, statement: &Statement) -> sqlx::Result<u64> {
    let run = || {
        let mut prepared = connection.prepare_cached(statement.text)?;
        for (number, parameter) in (1..).zip(&statement.parameters) {
            // To SQLite `$2` is a name, whose position is wherever it first appears.
            let Some(position) = prepared.parameter_index(&format!("${number}"))? else { continue };
            match parameter {
                Parameter::Text(text) => prepared.raw_bind_parameter(position, text)?,
                Parameter::Number(number) => prepared.raw_bind_parameter(position, number)?,
            }
        }
        prepared.raw_execute()
    };
    run().map(|changed| changed as u64).map_err(as_sqlx)
}

fn open(file: &Path) -> Result<Connection> {
    let path = std::path::absolute(file).map_err(|error| StoreError::io(file, error))?;
    let connection = Connection::open(path).map_err(failed(file))?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    connection.execute_batch(PATIENCE).map_err(failed(file))?;
    if version(&connection, file)? < MIGRATIONS.len() {
        migrate(&connection, file)?;
    }
    connection.execute_batch(WRITER_SETTINGS).map_err(failed(file))?;
    Ok(connection)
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

fn version(connection: &Connection, file: &Path) -> Result<usize> {
    let found: i64 = connection.query_row("PRAGMA user_version", [], |row| row.get(0)).map_err(failed(file))?;
    let known = usize::try_from(found).ok().filter(|version| *version <= MIGRATIONS.len());
    known.ok_or_else(|| StoreError::Newer(file.display().to_string()))
}

fn migrate(connection: &Connection, file: &Path) -> Result<()> {
    // SQLite does not wait for a lock when it changes journal mode, so processes that start together take turns.
    let lock = File::create(file.with_extension("lock")).and_then(|lock| lock.lock().map(|()| lock));
    let _turn = lock.map_err(|error| StoreError::io(file, error))?;

    let mut script = String::from("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;");
    script.extend(MIGRATIONS.iter().skip(version(connection, file)?).copied());
    script += &format!("PRAGMA user_version = {}; COMMIT;", MIGRATIONS.len());
    connection.execute_batch(&script).map_err(failed(file))
}

fn as_sqlx(error: rusqlite::Error) -> sqlx::Error {
    sqlx::Error::AnyDriverError(error.into())
}

fn failed(file: &Path) -> impl Fn(rusqlite::Error) -> StoreError {
    |error| StoreError::database(&Place::File(file.into()), &as_sqlx(error))
}

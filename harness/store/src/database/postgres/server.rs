//! What PostgreSQL's readers and its writer share: connecting, binding parameters, and explaining errors.

use std::fmt::{self, Display};
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnectOptions};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Postgres};
use tokio::time::timeout;

use crate::error::StoreError;
use crate::sql::{Cell, Statement};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TOO_MANY_CONNECTIONS: &str = "53300";
const INSUFFICIENT_PRIVILEGE: &str = "42501";
/// What follows when a pooler swaps the session: a prepared statement exists already or is missing, the schema is
/// no longer selected, or the temporary schema or a function in it is missing.
const LOST_SESSION: [&str; 5] = ["42P05", "26000", "42P01", "3F000", "42883"];

/// How to reach a PostgreSQL database. It displays as its address, without any password.
pub(crate) struct Server {
    url: String,
    /// How long a process counts as alive after its last commit.
    pub lease: Duration,
}

impl Server {
    pub fn new(url: &str, lease: Duration) -> Self {
        Self { url: url.to_owned(), lease }
    }

    /// Opens a connection.
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        let connected = timeout(CONNECT_TIMEOUT, PgConnection::connect_with(&self.options()?)).await;
        let mut connection = connected.map_err(std::io::Error::from)??;
        sqlx::raw_sql(AssertSqlSafe(self.session_settings())).execute(&mut connection).await?;
        Ok(connection)
    }

    /// Returns whether the server answers a new connection. One that has no room for it is there all the same.
    pub async fn answers(&self) -> bool {
        match self.connect().await {
            Ok(connection) => connection.close().await.is_ok(),
            Err(error) => has_code(&error, &[TOO_MANY_CONNECTIONS]),
        }
    }

    /// PgBouncer refuses the start-up parameter that sqlx sends by default, and Troika stores no floats.
    fn options(&self) -> sqlx::Result<PgConnectOptions> {
        Ok(self.url.parse::<PgConnectOptions>()?.extra_float_digits(None))
    }

    pub fn lease_millis(&self) -> u64 {
        self.lease.as_millis().try_into().unwrap_or(u64::MAX)
    }

    /// Turns an sqlx error into a message that names the database.
    pub fn explain(&self, error: &sqlx::Error) -> StoreError {
        match error {
            sqlx::Error::Database(cause) if has_code(error, &LOST_SESSION) => {
                let advice = "Behind PgBouncer or another pooler, set `pool_mode = session`";
                StoreError::unusable(self, format!("{}. {advice}", cause.message()))
            }
            sqlx::Error::Database(cause) if has_code(error, &[INSUFFICIENT_PRIVILEGE]) => {
                let advice = "Troika's user needs the database's `CREATE` privilege, or to own the schema `troika`";
                StoreError::unusable(self, format!("{}. {advice}", cause.message()))
            }
            sqlx::Error::Database(error) => StoreError::unusable(self, error.message()),
            sqlx::Error::PoolClosed => StoreError::closed(),
            error => StoreError::unusable(self, error),
        }
    }

    pub fn corrupt(&self, detail: impl Display) -> StoreError {
        StoreError::corrupt(self, detail, "Restore it from a backup")
    }

    /// Selects Troika's schema, and makes a process that is paused in a transaction lose its locks with its lease.
    fn session_settings(&self) -> String {
        let idle_timeout = i32::try_from(self.lease_millis()).unwrap_or(i32::MAX);
        format!("SET search_path = troika; SET idle_in_transaction_session_timeout = {idle_timeout}")
    }
}

impl Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A password can be before the `@` or in the query.
        let (_, address) = self.url.rsplit_once('@').or(self.url.split_once("://")).unwrap_or_default();
        write!(f, "on PostgreSQL at {}", address.split('?').next().unwrap_or_default())
    }
}

fn has_code(error: &sqlx::Error, codes: &[&str]) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|code| codes.contains(&&*code))
}

/// Returns `statement` as an sqlx query with its parameters bound.
pub(crate) fn bind(statement: &Statement) -> Query<'_, Postgres, PgArguments> {
    let mut query = sqlx::query(AssertSqlSafe(statement.text.clone()));
    for parameter in &statement.parameters {
        query = match parameter {
            Cell::Text(text) => query.bind(text),
            Cell::Number(number) => query.bind(number),
        };
    }
    query
}

//! Copying an SQLite installation into PostgreSQL.

use futures::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Connection, Row};

use crate::{Place, Result, Store, StoreError};

/// Those that others refer to come first.
const TABLES: [&str; 6] = ["threads", "runs", "events", "memory", "memory_jobs", "keys"];

impl Store {
    /// Copies everything into `target`, which must be an empty PostgreSQL database, in one transaction. Gives each
    /// table's number of rows.
    pub async fn copy_into(&self, target: &Self) -> Result<Vec<(&'static str, u64)>> {
        let refuse = |why: &str| Err(StoreError::Failed(format!("nothing was copied: {why}")));
        let Place::Server(server) = &target.0.place else { return refuse("the target is not PostgreSQL") };
        if self.0.holder.has_company(&target.0.holder).await {
            return refuse("another Troika is running on this folder. Stop it first");
        }
        let failed = |error| StoreError::database(&target.0.place, &error);
        let mut connection = server.connect().await.map_err(failed)?;
        let mut transaction = connection.begin().await.map_err(failed)?;
        let mut counts = Vec::new();
        for table in TABLES {
            let any = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table} LIMIT 1")));
            if any.fetch_optional(&mut *transaction).await.map_err(failed)?.is_some() {
                return refuse(&format!("the database {server} has {table} already"));
            }
            let (mut rows, mut count) =
                (sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&self.0.readers), 0);
            while let Some(row) = rows.try_next().await.map_err(|error| StoreError::database(&self.0.place, &error))? {
                insert(&mut transaction, table, &row).await.map_err(failed)?;
                count += 1;
            }
            counts.push((table, count));
        }
        transaction.commit().await.map_err(failed).map(|()| counts)
    }
}

/// Every column is a number that is never NULL, or text.
async fn insert(connection: &mut AnyConnection, table: &str, row: &AnyRow) -> sqlx::Result<()> {
    let names: Vec<_> = row.columns().iter().map(Column::name).collect();
    let places: Vec<_> = (1..=names.len()).map(|number| format!("${number}")).collect();
    let text = format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), places.join(", "));
    let mut query = sqlx::query(AssertSqlSafe(text));
    for name in names {
        query = match row.try_get::<Option<String>, _>(name) {
            Ok(text) => query.bind(text),
            Err(_) => query.bind(row.try_get::<i64, _>(name)?),
        };
    }
    query.execute(connection).await.map(drop)
}

//! A writing connection, and how it runs a batch's statements.

use sqlx::PgConnection;

use super::functions::Functions;
use super::server::{Server, bind};
use crate::sql::{Cell, Statement, sql};

/// A larger batch is sent a statement at a time, since the server's limit for a JSON value is 256 MB.
const MAX_BATCH_BYTES: usize = 16 << 20;

pub(super) struct Session {
    pub connection: PgConnection,
    /// `None` if the database does not let this user create temporary functions.
    functions: Option<Functions>,
}

impl Session {
    pub async fn open(server: &Server) -> sqlx::Result<Self> {
        let mut connection = server.connect().await?;
        let privilege = sqlx::query_scalar("SELECT has_database_privilege(current_database(), 'TEMPORARY')");
        let may_create_functions: bool = privilege.fetch_one(&mut connection).await?;
        Ok(Self { connection, functions: may_create_functions.then(Functions::new) })
    }

    /// Runs `jobs` in one transaction, and rolls it back on an error. Whether each job's guard passed is put in
    /// `guards_passed` before the commit, since a commit whose reply is lost may have gone through.
    pub async fn transact(&mut self, jobs: &[&[Statement]], guards_passed: &mut Vec<bool>) -> sqlx::Result<()> {
        if let Some(functions) = &mut self.functions {
            for job in jobs {
                for statement in *job {
                    functions.define(&mut self.connection, statement).await?;
                }
            }
        }
        self.execute(&sql!("BEGIN")).await?;
        match self.run_jobs(jobs).await {
            Ok(passed) => {
                *guards_passed = passed;
                self.execute(&sql!("COMMIT")).await?;
                Ok(())
            }
            Err(error) => {
                self.execute(&sql!("ROLLBACK")).await.ok();
                Err(error)
            }
        }
    }

    async fn run_jobs(&mut self, jobs: &[&[Statement]]) -> sqlx::Result<Vec<bool>> {
        if let Some(functions) = &self.functions
            && text_bytes(jobs) <= MAX_BATCH_BYTES
        {
            return functions.run_jobs(&mut self.connection, jobs).await;
        }
        let mut guards_passed = Vec::new();
        for job in jobs {
            guards_passed.push(self.run_job(job).await?);
        }
        Ok(guards_passed)
    }

    /// Returns `false`, and skips the other statements, if the first changes no row.
    async fn run_job(&mut self, statements: &[Statement]) -> sqlx::Result<bool> {
        for (position, statement) in statements.iter().enumerate() {
            let rows_changed = self.execute(statement).await?;
            if position == 0 && rows_changed == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns the number of rows changed.
    pub async fn execute(&mut self, statement: &Statement) -> sqlx::Result<u64> {
        Ok(bind(statement).execute(&mut self.connection).await?.rows_affected())
    }
}

fn text_bytes(jobs: &[&[Statement]]) -> usize {
    jobs.iter().copied().flatten().flat_map(|statement| &statement.parameters).map(Cell::text_len).sum()
}

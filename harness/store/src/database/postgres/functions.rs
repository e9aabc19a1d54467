//! The temporary functions with which the server runs a whole batch in one round trip.
//!
//! sqlx waits for each statement's reply before it sends the next. So each SQL text becomes the body of a numbered
//! function, and `run_jobs` calls those in order. It takes the batch as JSON, where a job is a list of calls:
//!
//! ```text
//! [[{"function": 0, "cells": ["a thread", 7]}, {"function": 1, "cells": ["a run", null]}], [the next job's calls]]
//! ```
//!
//! Only Troika's own texts become code. Their parameters stay data.

use std::collections::HashMap;

use serde::Serialize;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::sql::{Cell, Statement};

/// The functions that one connection has.
pub(super) struct Functions {
    /// Starts each name. It is random, so that a pooler which swaps sessions can never have another's SQL run.
    prefix: String,
    /// The number of each SQL text's function.
    numbers: HashMap<String, usize>,
    /// The branch of `run_jobs` for each function.
    branches: String,
}

#[derive(Serialize)]
struct Call<'a> {
    function: Option<usize>,
    cells: &'a [Cell],
}

impl Functions {
    pub fn new() -> Self {
        let prefix = format!("pg_temp.troika_{}", uuid::Uuid::new_v4().simple());
        Self { prefix, numbers: HashMap::new(), branches: String::new() }
    }

    /// Creates the function for `statement`, unless it has one. Call this outside a transaction, as a rollback would
    /// undo it.
    pub async fn define(&mut self, connection: &mut PgConnection, statement: &Statement) -> sqlx::Result<()> {
        let text = &*statement.text;
        if self.numbers.contains_key(text) {
            return Ok(());
        }
        let mut types = Vec::new();
        let mut arguments = Vec::new();
        for (position, cell) in statement.parameters.iter().enumerate() {
            let sql_type = if matches!(cell, Cell::Text(_)) { "text" } else { "bigint" };
            types.push(sql_type);
            arguments.push(format!("(cells ->> {position})::{sql_type}"));
        }
        let number = self.numbers.len();
        let name = format!("{}_{number}", self.prefix);
        let function = format!(
            "CREATE FUNCTION {name}({}) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN {text}; RETURN FOUND; END $$; ",
            types.join(", ")
        );
        let branches = format!("{}WHEN {number} THEN changed := {name}({}); ", self.branches, arguments.join(", "));
        let run_jobs = format!(include_str!("run_jobs.sql"), prefix = self.prefix, branches = branches);
        sqlx::raw_sql(AssertSqlSafe(function + &run_jobs)).execute(connection).await?;

        self.numbers.insert(text.to_owned(), number);
        self.branches = branches;
        Ok(())
    }

    /// Runs the statements of `jobs`, which must be [defined](Self::define). Returns whether each job's guard passed.
    pub async fn run_jobs(&self, connection: &mut PgConnection, jobs: &[&[Statement]]) -> sqlx::Result<Vec<bool>> {
        let batch: Vec<Vec<_>> = jobs.iter().map(|job| job.iter().map(|each| self.call(each)).collect()).collect();
        let batch = serde_json::to_string(&batch).map_err(|error| sqlx::Error::Encode(error.into()))?;
        let query = format!("SELECT {}_run_jobs($1::jsonb)", self.prefix);
        sqlx::query_scalar(AssertSqlSafe(query)).bind(batch).fetch_all(connection).await
    }

    fn call<'a>(&self, statement: &'a Statement) -> Call<'a> {
        Call { function: self.numbers.get(&*statement.text).copied(), cells: &statement.parameters }
    }
}

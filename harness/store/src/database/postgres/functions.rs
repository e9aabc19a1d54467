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
#[derive(Default)]
pub(super) struct Functions {
    /// The number of each SQL text's function.
    numbers: HashMap<String, usize>,
    /// The branch of `run_jobs` for each function.
    branches: String,
}

#[derive(Serialize)]
struct Call<'a> {
    function: usize,
    cells: &'a [Cell],
}

impl Functions {
    /// Runs the statements of `jobs`, and returns whether each job's guard passed.
    pub async fn run_jobs(&mut self, connection: &mut PgConnection, jobs: &[&[Statement]]) -> sqlx::Result<Vec<bool>> {
        let mut definitions = String::new();
        let mut batch = Vec::new();
        for job in jobs {
            let mut calls = Vec::new();
            for statement in *job {
                calls.push(Call { function: self.number(statement, &mut definitions), cells: &statement.parameters });
            }
            batch.push(calls);
        }
        if !definitions.is_empty() {
            definitions += &self.define_run_jobs();
            sqlx::raw_sql(AssertSqlSafe(definitions)).execute(&mut *connection).await?;
        }
        let batch = serde_json::to_string(&batch).map_err(|error| sqlx::Error::Encode(error.into()))?;
        sqlx::query_scalar("SELECT pg_temp.run_jobs($1::jsonb)").bind(batch).fetch_all(connection).await
    }

    /// Returns the number of the function for `statement`. If that is new, it is added to `definitions`.
    fn number(&mut self, statement: &Statement, definitions: &mut String) -> usize {
        let text = &*statement.text;
        if let Some(number) = self.numbers.get(text) {
            return *number;
        }
        let number = self.numbers.len();
        self.numbers.insert(text.to_owned(), number);

        let mut types = Vec::new();
        let mut arguments = Vec::new();
        for (position, cell) in statement.parameters.iter().enumerate() {
            let sql_type = if matches!(cell, Cell::Text(_)) { "text" } else { "bigint" };
            types.push(sql_type);
            arguments.push(format!("(cells ->> {position})::{sql_type}"));
        }
        *definitions += &format!(
            "CREATE OR REPLACE FUNCTION pg_temp.write_{number}({}) RETURNS boolean LANGUAGE plpgsql
             AS $$ BEGIN {text}; RETURN FOUND; END $$;",
            types.join(", ")
        );
        self.branches += &format!("WHEN {number} THEN changed := pg_temp.write_{number}({});\n", arguments.join(", "));
        number
    }

    fn define_run_jobs(&self) -> String {
        format!(include_str!("run_jobs.sql"), branches = self.branches)
    }
}

//! Statements as plain values, so that they can queue for the writer, and the way rows are read.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, Row};

use crate::postgres::Patience;
use crate::writer::Outlasts;
use crate::{Result, Store, StoreError};

/// One SQL text and its parameters, `$1` onwards.
pub(crate) struct Statement {
    pub text: &'static str,
    pub parameters: Vec<Parameter>,
}

/// `sql!("… $1 … $2", first, second)`
macro_rules! sql {
    ($text:expr $(, $parameter:expr)* $(,)?) => {
        $crate::sql::Statement { text: $text, parameters: vec![$($parameter.into()),*] }
    };
}
pub(crate) use sql;

pub(crate) enum Parameter {
    Text(Option<String>),
    Number(i64),
}

impl From<Option<String>> for Parameter {
    fn from(text: Option<String>) -> Self {
        // PostgreSQL's text cannot hold a NUL. JSON escapes it, so only a title or an error loses one.
        Self::Text(text.map(|text| if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }))
    }
}

impl From<String> for Parameter {
    fn from(text: String) -> Self {
        Some(text).into()
    }
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<u64> for Parameter {
    fn from(number: u64) -> Self {
        Self::Number(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<Timestamp> for Parameter {
    fn from(time: Timestamp) -> Self {
        Self::Number(time.as_millisecond())
    }
}

impl Statement {
    pub fn query(&self) -> Query<'_, Any, AnyArguments> {
        self.parameters.iter().fold(sqlx::query(self.text), |query, parameter| match parameter {
            Parameter::Text(text) => query.bind(text.clone()),
            Parameter::Number(number) => query.bind(*number),
        })
    }
}

/// Typed access to a row's columns.
pub(crate) struct Columns(AnyRow);

impl Columns {
    pub fn text(&self, column: &str) -> sqlx::Result<String> {
        self.0.try_get(column)
    }

    pub fn optional(&self, column: &str) -> sqlx::Result<Option<String>> {
        self.0.try_get(column)
    }

    pub fn number(&self, column: &str) -> sqlx::Result<u64> {
        self.0.try_get::<i64, _>(column)?.try_into().map_err(sqlx::Error::decode)
    }

    pub fn time(&self, column: &str) -> sqlx::Result<Timestamp> {
        Timestamp::from_millisecond(self.0.try_get(column)?).map_err(sqlx::Error::decode)
    }

    /// NULL reads as JSON's `null`.
    pub fn json<T: DeserializeOwned>(&self, column: &str) -> sqlx::Result<T> {
        serde_json::from_str(self.optional(column)?.as_deref().unwrap_or("null")).map_err(sqlx::Error::decode)
    }
}

impl Store {
    pub(crate) async fn select<T>(
        &self,
        statement: Statement,
        read: fn(&Columns) -> sqlx::Result<T>,
    ) -> Result<Vec<T>> {
        let (place, patience) = (&self.0.place, Patience::new());
        let rows = loop {
            match statement.query().fetch_all(&self.0.readers).await {
                Err(error) if patience.outlasts(place, &error).await => {}
                rows => break rows.map_err(|error| StoreError::database(place, &error))?,
            }
        };
        rows.into_iter().map(|row| read(&Columns(row)).map_err(|error| StoreError::corrupt(place, error))).collect()
    }

    /// Commits `statements` together, unless the first changes no row. Says whether it did.
    pub(crate) async fn write(&self, statements: Vec<Statement>) -> Result<bool> {
        self.0.writer.submit(statements, Outlasts::PowerCut).await
    }
}

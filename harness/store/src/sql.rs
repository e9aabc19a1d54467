//! Statements and rows as plain values, which belong to neither driver.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One SQL text and its parameters, `$1` onwards.
#[derive(Clone)]
pub(crate) struct Statement {
    pub text: Cow<'static, str>,
    pub parameters: Vec<Cell>,
}

/// Builds a [`Statement`]: `sql!("… $1 … $2", first, second)`. The text is static, so input cannot get into it.
macro_rules! sql {
    ($text:expr $(, $parameter:expr)* $(,)?) => {
        $crate::sql::Statement { text: ::std::borrow::Cow::Borrowed($text), parameters: vec![$($parameter.into()),*] }
    };
}
pub(crate) use sql;

/// A parameter, or a column of a row. Every column is either text or a number that is never NULL.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(crate) enum Cell {
    Text(Option<String>),
    Number(i64),
}

impl Cell {
    /// Returns the length of its text in bytes, or 0 if it has none.
    pub fn text_len(&self) -> usize {
        match self {
            Self::Text(Some(text)) => text.len(),
            _ => 0,
        }
    }
}

impl From<Option<String>> for Cell {
    fn from(text: Option<String>) -> Self {
        match text {
            // PostgreSQL's text cannot hold a NUL. JSON escapes it, so only a title or an error loses one.
            Some(text) if text.contains('\0') => Self::Text(Some(text.replace('\0', "\u{fffd}"))),
            text => Self::Text(text),
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Some(text).into()
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<u64> for Cell {
    fn from(number: u64) -> Self {
        Self::Number(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<bool> for Cell {
    fn from(flag: bool) -> Self {
        Self::Number(flag.into())
    }
}

impl From<Timestamp> for Cell {
    fn from(time: Timestamp) -> Self {
        Self::Number(time.as_millisecond())
    }
}

/// A column holds something that Troika never writes, so the database is corrupt.
#[derive(Debug, thiserror::Error)]
#[error("column `{column}`: {problem}")]
pub(crate) struct DecodeError {
    column: String,
    problem: String,
}

impl DecodeError {
    pub fn new(column: &str, problem: impl Display) -> Self {
        Self { column: column.to_owned(), problem: problem.to_string() }
    }
}

/// The result of decoding a row or one of its columns.
pub(crate) type Decoded<T> = Result<T, DecodeError>;

/// One row of a query's result.
#[derive(Clone)]
pub(crate) struct Row {
    /// The names of `cells`, shared by all rows of the result.
    pub columns: Arc<[String]>,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn cell(&self, column: &str) -> Decoded<&Cell> {
        let position = self.columns.iter().position(|name| name == column);
        position.and_then(|position| self.cells.get(position)).ok_or_else(|| DecodeError::new(column, "it is missing"))
    }

    pub fn text(&self, column: &str) -> Decoded<String> {
        self.optional_text(column)?.ok_or_else(|| DecodeError::new(column, "it is NULL"))
    }

    pub fn optional_text(&self, column: &str) -> Decoded<Option<String>> {
        Ok(self.borrowed_text(column)?.map(str::to_owned))
    }

    pub fn number(&self, column: &str) -> Decoded<u64> {
        self.signed_number(column)?.try_into().map_err(|error| DecodeError::new(column, error))
    }

    pub fn flag(&self, column: &str) -> Decoded<bool> {
        Ok(self.number(column)? != 0)
    }

    pub fn time(&self, column: &str) -> Decoded<Timestamp> {
        Timestamp::from_millisecond(self.signed_number(column)?).map_err(|error| DecodeError::new(column, error))
    }

    /// Parses a JSON column. NULL reads as JSON's `null`.
    pub fn json<T: DeserializeOwned>(&self, column: &str) -> Decoded<T> {
        let text = self.borrowed_text(column)?.unwrap_or("null");
        serde_json::from_str(text).map_err(|error| DecodeError::new(column, error))
    }

    fn borrowed_text(&self, column: &str) -> Decoded<Option<&str>> {
        match self.cell(column)? {
            Cell::Text(text) => Ok(text.as_deref()),
            Cell::Number(_) => Err(DecodeError::new(column, "it is not text")),
        }
    }

    fn signed_number(&self, column: &str) -> Decoded<i64> {
        match self.cell(column)? {
            Cell::Number(number) => Ok(*number),
            Cell::Text(_) => Err(DecodeError::new(column, "it is not a number")),
        }
    }
}

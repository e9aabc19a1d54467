//! LangGraph's and DeerFlow's shapes, to and from Troika's own.

pub(crate) mod cursor;
pub(crate) mod frames;
pub(crate) mod input;
pub(crate) mod interrupt;
pub(crate) mod message;
pub(crate) mod run;
pub(crate) mod thread;
pub(crate) mod view;

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::error::{Result, invalid};

pub(crate) type Fields = Map<String, Value>;

const LONGEST_PAGE: u64 = 1_000;
/// For the metadata of one thread or run.
pub(crate) const METADATA_BYTES: usize = 64 << 10;

/// Of one width, so that times sort as text.
pub(crate) fn time(at: Timestamp) -> String {
    format!("{:.6}", at.display_with_offset(jiff::tz::Offset::UTC))
}

/// A page's length and start.
pub(crate) fn page(limit: Option<u64>, offset: Option<u64>, usual: u64) -> Result<(usize, usize)> {
    match limit.unwrap_or(usual) {
        limit @ 1..=LONGEST_PAGE => Ok((limit as usize, offset.unwrap_or(0).min(u32::MAX.into()) as usize)),
        _ => Err(invalid(format!("`limit` must be from 1 to {LONGEST_PAGE}"))),
    }
}

pub(crate) fn check_metadata(metadata: &Fields) -> Result<()> {
    let fits = serde_json::to_vec(metadata).is_ok_and(|text| text.len() <= METADATA_BYTES);
    fits.then_some(()).ok_or_else(oversized_metadata)
}

pub(crate) fn oversized_metadata() -> crate::error::ApiError {
    crate::error::too_large(format!("`metadata` can hold at most {METADATA_BYTES} bytes"))
}

/// Whether `whole` has all that `part` has, at any depth.
pub(crate) fn contains(whole: &Fields, part: &Fields) -> bool {
    part.iter().all(|(key, wanted)| match (whole.get(key), wanted) {
        (Some(Value::Object(whole)), Value::Object(part)) => contains(whole, part),
        (found, _) => found == Some(wanted),
    })
}

/// `item` with only the fields in `select`, or whole if that names none.
pub(crate) fn selected(item: impl serde::Serialize, select: &[String]) -> Value {
    let mut item = serde_json::json!(item);
    if let Some(fields) = item.as_object_mut().filter(|_| !select.is_empty()) {
        fields.retain(|name, _| select.contains(name));
    }
    item
}

//! A stream's event ids. Each says exactly what its reader has, so that a stream can go on from any of them.

use std::fmt;
use std::str::FromStr;

use crate::error::{ApiError, invalid};

/// Written as just `seq` wherever that says it all.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Cursor {
    /// The reader has every frame of the records up to this one,
    pub seq: u64,
    /// and this many of the next,
    pub frames: u64,
    /// and these starts of the reply that is being written.
    pub text: Sent,
    pub reasoning: Sent,
}

/// The start of a text. The hash tells whether a reply that was written anew still begins so.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Sent {
    bytes: u64,
    hash: u32,
}

impl Sent {
    pub fn push(&mut self, text: &str) {
        const FNV_PRIME: u32 = 0x0100_0193;
        self.bytes = self.bytes.saturating_add(text.len() as u64);
        self.hash = text.bytes().fold(self.hash, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME));
    }

    /// What is left to send of `whole`. `None` if what was sent is not its start.
    pub fn rest(self, whole: &str) -> Option<&str> {
        let (start, rest) = whole.split_at_checked(self.bytes.try_into().ok()?)?;
        let mut sent = Self::default();
        sent.push(start);
        (sent == self).then_some(rest)
    }
}

impl Cursor {
    pub fn is_in_reply(&self) -> bool {
        self.text.bytes > 0 || self.reasoning.bytes > 0
    }

    pub fn leave_reply(&mut self) {
        (self.text, self.reasoning) = Default::default();
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seq, frames, text, reasoning } = self;
        match frames {
            _ if self.is_in_reply() => {
                write!(f, "{seq}-{frames}-{}-{}-{}-{}", text.bytes, text.hash, reasoning.bytes, reasoning.hash)
            }
            0 => write!(f, "{seq}"),
            _ => write!(f, "{seq}-{frames}"),
        }
    }
}

impl FromStr for Cursor {
    type Err = ApiError;

    fn from_str(id: &str) -> Result<Self, ApiError> {
        let numbers: Option<Vec<u64>> = id.split('-').map(|part| part.parse().ok()).collect();
        let sent = |bytes, hash| Sent { bytes, hash: hash as u32 };
        match numbers.unwrap_or_default()[..] {
            [seq] => Ok(Self { seq, ..Self::default() }),
            [seq, frames] => Ok(Self { seq, frames, ..Self::default() }),
            [seq, frames, a, b, c, d] => Ok(Self { seq, frames, text: sent(a, b), reasoning: sent(c, d) }),
            _ => Err(invalid(format!("Last-Event-ID {id:?} is not the id of any event"))),
        }
    }
}

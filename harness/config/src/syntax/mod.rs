//! From bytes on disk to values, remembering enough to point at a line afterwards.

pub(crate) mod dotenv;
pub(crate) mod expand;
pub(crate) mod file;
pub(crate) mod mask;
mod source;
mod tree;

pub(crate) use source::Source;
pub(crate) use tree::Step;

//! The `recall` tool: search over all that an agent has said and seen, whether or not it is still in view.

mod bm25;
mod excerpt;
mod passage;
pub(crate) mod terms;
mod tool;

pub use bm25::Bm25;
pub use passage::{Passage, Speaker};
pub(crate) use tool::tool;
use troika_core::Result;

/// Orders one agent's messages by how well they answer a query. [`Builder::ranker`](crate::Builder::ranker) puts
/// another in place of [`Bm25`]. It is called off the async threads, so it may block.
pub trait Ranker: Send + 'static {
    /// Takes the next messages. They are numbered from 0, in the order given.
    fn add(&mut self, passages: &[Passage]) -> Result<()>;

    /// The numbers of at most `limit` messages, best first.
    fn rank(&self, query: &str, limit: usize) -> Result<Vec<usize>>;
}

pub(crate) type NewRanker = dyn Fn() -> Box<dyn Ranker> + Send + Sync;

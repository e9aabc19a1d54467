//! Carries a run's signals to a reader of any speed. The run never waits: what does not fit is dropped, and dropped
//! records are fetched from the store.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::mpsc;
use troika::{Audience, Record, Signal};
use troika_store::Store;

use crate::failure::Result;

const CAPACITY: usize = 1_024;

pub struct Feed {
    signals: mpsc::Receiver<Signal>,
    /// The last record given out. The first cannot be dropped, since the queue starts empty.
    seen: Option<u64>,
    /// A record that came after a gap.
    early: Option<Arc<Record>>,
    fetched: VecDeque<Record>,
}

impl Feed {
    pub fn new() -> (Self, Audience) {
        let (sender, signals) = mpsc::channel(CAPACITY);
        let feed = Self { signals, seen: None, early: None, fetched: VecDeque::new() };
        (feed, Audience::watching(move |signal| drop(sender.try_send(signal))))
    }

    /// The next signal, if there is one now. `committed` is the run's last record as of before this call.
    pub async fn next(&mut self, store: &Store, thread: &str, committed: u64) -> Result<Option<Signal>> {
        loop {
            let record = match self.fetched.pop_front() {
                Some(record) => Arc::new(record),
                None => match self.early.take().map(Signal::Record).or_else(|| self.signals.try_recv().ok()) {
                    Some(Signal::Record(record)) if self.seen.is_some_and(|seen| record.seq > seen + 1) => {
                        self.fetch(store, thread, record.seq - 1).await?;
                        self.early = Some(record);
                        continue;
                    }
                    Some(Signal::Record(record)) => record,
                    None if self.seen.is_some_and(|seen| seen < committed) => {
                        self.fetch(store, thread, committed).await?;
                        continue;
                    }
                    delta_or_nothing => return Ok(delta_or_nothing),
                },
            };
            if self.seen < Some(record.seq) {
                self.seen = Some(record.seq);
                return Ok(Some(Signal::Record(record)));
            }
        }
    }

    async fn fetch(&mut self, store: &Store, thread: &str, until: u64) -> Result {
        self.fetched = store.history(thread, self.seen.unwrap_or_default(), until).await?.into();
        if self.fetched.is_empty() {
            self.seen = Some(until);
        }
        Ok(())
    }
}

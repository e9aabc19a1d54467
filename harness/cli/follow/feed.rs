//! Carries a run's signals to a reader of any speed. The run never waits: what does not fit is dropped, and dropped
//! records are fetched from the store.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::mpsc;
use troika::{Record, Signal};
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
    /// A feed, and the watcher that fills it.
    pub fn new() -> (Self, impl Fn(Signal) + Send + Sync) {
        let (sender, signals) = mpsc::channel(CAPACITY);
        let feed = Self { signals, seen: None, early: None, fetched: VecDeque::new() };
        (feed, move |signal| drop(sender.try_send(signal)))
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

#[cfg(test)]
mod tests {
    use troika::{Event, Journal, Scope, ThreadState};

    use super::*;

    #[tokio::test]
    async fn a_reader_that_falls_behind_gets_every_record_once_and_in_order() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::open(home.path()).await.unwrap();
        store.create_thread("t", "owner", Default::default()).await.unwrap();
        let ((mut feed, watcher), lease) = (Feed::new(), store.claim("t").await.unwrap());
        let journal = Journal::new("run".into(), Arc::new(lease), ThreadState::default(), Arc::new(watcher));
        let flood = async || journal.record(&Scope::Lead, vec![Event::HandedOver; 2 * CAPACITY]).await.unwrap();
        let mut next = async || match feed.next(&store, "t", journal.read(|state| state.seq)).await.unwrap() {
            Some(Signal::Record(record)) => Some(record.seq),
            _ => None,
        };

        // Making room for one leaves a gap in the middle as well as at the end.
        flood().await;
        assert_eq!(next().await, Some(1));
        flood().await;
        for seq in 2..=4 * CAPACITY as u64 {
            assert_eq!(next().await, Some(seq));
        }
        assert_eq!(next().await, None);
    }
}

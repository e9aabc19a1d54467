//! Watching a run: live while the watcher keeps up, and from the log when it is late, slow or in another process.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use troika_core::{Delta, Event, Record, Scope};
use troika_store::{RunRow, StoreError};

use super::ticket::Live;
use super::{POLL, Queue, Ticket};
use crate::error::Result;

/// What a [`Follower`] hears next.
#[derive(Debug, Clone)]
pub enum News {
    /// Each of the run's records comes once, in order.
    Record(Arc<Record>),
    /// Of the lead's next reply. From one that `opens` there is no gap, though they may stop before the reply does.
    Delta { delta: Arc<Delta>, opens: bool },
    /// The last news. If the run is not finished, the server is leaving it to the next.
    End(Box<RunRow>),
}

/// One watcher's place in a run. It holds at most a page of the log, and never holds the run up.
pub struct Follower {
    queue: Queue,
    thread: String,
    run: String,
    live: Option<Receiver<Live>>,
    page: VecDeque<Record>,
    /// The log may have records that the channel will not bring.
    behind: bool,
    ended: Option<RunRow>,
    seq: u64,
    last_reply: u64,
    last_delta: Option<u64>,
}

impl Queue {
    /// Follows any run, past or present, from its first record.
    pub fn follow(&self, run: &RunRow) -> Follower {
        let live = self.ticket(&run.thread, &run.id).and_then(|ticket| ticket.subscribe());
        Follower { behind: true, ..Follower::new(self, &run.thread, &run.id, live) }
    }
}

impl Follower {
    fn new(queue: &Queue, thread: &str, run: &str, live: Option<Receiver<Live>>) -> Self {
        let (queue, thread, run, page) = (queue.clone(), thread.to_owned(), run.to_owned(), VecDeque::new());
        Self { queue, thread, run, live, page, behind: false, ended: None, seq: 0, last_reply: 0, last_delta: None }
    }

    pub(super) fn from_the_start(queue: &Queue, ticket: &Ticket) -> Self {
        Self::new(queue, &ticket.thread, &ticket.id, ticket.subscribe())
    }

    /// Skips all the news, and gives that of the [end](News::End).
    pub async fn end(mut self) -> Result<RunRow> {
        loop {
            if let Some(mut live) = self.live.take() {
                while !matches!(live.recv().await, Err(RecvError::Closed)) {}
            }
            if let Some(run) = self.look_for_end().await? {
                return Ok(run);
            }
        }
    }

    pub async fn next(&mut self) -> Result<News> {
        loop {
            if let Some(record) = self.page.pop_front() {
                return Ok(self.deliver(Arc::new(record)));
            }
            if self.behind {
                self.page = self.queue.0.harness.store().run_events(&self.thread, &self.run, self.seq).await?.into();
                self.behind = !self.page.is_empty();
                continue;
            }
            if let Some(run) = &self.ended {
                return Ok(News::End(Box::new(run.clone())));
            }
            let Some(live) = &mut self.live else {
                (self.ended, self.behind) = (self.look_for_end().await?, true);
                continue;
            };
            match live.recv().await {
                Ok(Live::Record(record)) if record.seq <= self.seq => {}
                // Records in between were another process's, or were missed.
                Ok(Live::Record(record)) if self.seq > 0 && record.seq > self.seq + 1 => self.behind = true,
                Ok(Live::Record(record)) => return Ok(self.deliver(record)),
                Ok(Live::Delta { delta, number, after, opens }) => {
                    if after >= self.last_reply && (opens || self.last_delta == Some(number - 1)) {
                        self.last_delta = Some(number);
                        return Ok(News::Delta { delta, opens });
                    }
                }
                Err(RecvError::Lagged(_)) => self.behind = true,
                Err(RecvError::Closed) => self.live = None,
            }
        }
    }

    fn deliver(&mut self, record: Arc<Record>) -> News {
        self.seq = record.seq;
        if let (Scope::Lead, Event::Reply(_)) = (&record.scope, &record.event) {
            self.last_reply = record.seq;
        }
        News::Record(record)
    }

    /// Pauses if the run goes on, as then another process has it.
    async fn look_for_end(&self) -> Result<Option<RunRow>> {
        let run = self.queue.0.harness.store().run(&self.run).await?;
        let run = self.queue.current(run.ok_or_else(|| StoreError::NoThread(self.thread.clone()))?).await?;
        if run.status.is_finished() || self.queue.0.closing.is_cancelled() {
            return Ok(Some(run));
        }
        tokio::time::sleep(POLL).await;
        Ok(None)
    }
}

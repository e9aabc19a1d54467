//! Reading a thread's log. Any process may, at any time.

use std::ops::Range;

use troika_core::{Event, Record, ThreadState};

use crate::sql::{Columns, sql};
use crate::{Result, Store, StoreError};

/// The version of the event bodies that this build writes.
pub(crate) const EVENT_VERSION: u64 = 1;
const PAGE: u64 = 512;

impl Store {
    /// The next few records in `after + 1 ..= until` that count as of `until`: those that a rewind has undone are
    /// left out. Empty only at the end.
    pub async fn history(&self, thread: &str, mut after: u64, until: u64) -> Result<Vec<Record>> {
        let undone = self.undone(thread, until).await?;
        loop {
            let page = "SELECT * FROM events WHERE thread = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4";
            let page = self.select(sql!(page, thread, after, until, PAGE), read_record).await?;
            let mut page = self.known(page)?;
            let Some(last) = page.last() else { return Ok(page) };
            after = last.seq;
            page.retain(|record| !undone.iter().any(|range| range.contains(&record.seq)));
            if !page.is_empty() {
                return Ok(page);
            }
        }
    }

    /// Passes the thread's [history](Self::history) up to `until` to `visit`, holding one page at a time.
    pub async fn scan(&self, thread: &str, until: u64, mut visit: impl FnMut(Record)) -> Result<()> {
        let mut after = 0;
        while after < until {
            let page = self.history(thread, after, until).await?;
            after = page.last().map_or(until, |last| last.seq);
            page.into_iter().for_each(&mut visit);
        }
        Ok(())
    }

    /// The thread's state as it was at `until`.
    pub async fn state(&self, thread: &str, until: u64) -> Result<ThreadState> {
        let mut state = ThreadState::default();
        self.scan(thread, until, |record| state.apply(&record)).await?;
        Ok(state)
    }

    /// Walks back from `until`, so that a rewind which was itself undone has no effect.
    async fn undone(&self, thread: &str, mut until: u64) -> Result<Vec<Range<u64>>> {
        let rewinds = sql!("SELECT * FROM events WHERE thread = $1 AND kind = 'rewound' ORDER BY seq DESC", thread);
        let mut undone = Vec::new();
        for record in self.known(self.select(rewinds, read_record).await?)? {
            if let Event::Rewound { to } = record.event
                && record.seq <= until
            {
                undone.push(to + 1..record.seq);
                until = to;
            }
        }
        Ok(undone)
    }

    fn known(&self, records: Vec<Option<Record>>) -> Result<Vec<Record>> {
        records.into_iter().collect::<Option<_>>().ok_or_else(|| StoreError::Newer(self.0.file.clone()))
    }
}

/// `None` for an event of a later version.
fn read_record(row: &Columns) -> sqlx::Result<Option<Record>> {
    if row.number("version")? > EVENT_VERSION {
        return Ok(None);
    }
    let (run, scope) = (row.text("run")?, row.text("scope")?.into());
    Ok(Some(Record { seq: row.number("seq")?, run, scope, at: row.time("at")?, event: row.json("body")? }))
}

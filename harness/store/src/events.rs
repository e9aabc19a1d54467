//! Reading a thread's log. Any process may, at any time.

use std::ops::Range;

use troika_core::{Event, Record, Reply, ThreadState, Usage};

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

    /// The next few records of one run after `after`, whether or not a rewind has undone them since.
    pub async fn run_events(&self, thread: &str, run: &str, after: u64) -> Result<Vec<Record>> {
        let page = "SELECT * FROM events WHERE thread = $1 AND run = $2 AND seq > $3 ORDER BY seq LIMIT 64";
        self.known(self.select(sql!(page, thread, run, after), read_record).await?)
    }

    /// The first and last `seq` of a run, if it has recorded anything.
    pub async fn run_span(&self, thread: &str, run: &str) -> Result<Option<(u64, u64)>> {
        let span = "SELECT MIN(seq) AS low, MAX(seq) AS high FROM events WHERE thread = $1 AND run = $2 GROUP BY run";
        Ok(self.select(sql!(span, thread, run), |row| Ok((row.number("low")?, row.number("high")?))).await?.pop())
    }

    /// Passes each model call of the thread, or of one of its runs, to `visit`: those since undone too.
    pub async fn spending(&self, thread: &str, run: Option<&str>, mut visit: impl FnMut(&Record, Usage)) -> Result<()> {
        let mut after = 0;
        loop {
            let of_thread = "SELECT * FROM events WHERE thread = $1 AND seq > $2 AND kind IN ('reply', 'spent')
                             ORDER BY seq LIMIT $3";
            let of_run = "SELECT * FROM events WHERE thread = $1 AND seq > $2 AND kind IN ('reply', 'spent')
                          AND run = $4 ORDER BY seq LIMIT $3";
            let page = run.map_or(sql!(of_thread, thread, after, PAGE), |run| sql!(of_run, thread, after, PAGE, run));
            let page = self.known(self.select(page, read_record).await?)?;
            for record in &page {
                if let Event::Reply(Reply { usage, .. }) | Event::Spent { usage, .. } = &record.event {
                    visit(record, *usage);
                }
                after = record.seq;
            }
            if (page.len() as u64) < PAGE {
                return Ok(());
            }
        }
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
        records.into_iter().collect::<Option<_>>().ok_or_else(|| StoreError::Newer(self.0.place.to_string()))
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

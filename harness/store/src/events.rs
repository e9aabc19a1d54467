//! Reads a thread's log, which any process may do at any time. Appending needs a lease.

use std::ops::Range;

use troika_core::{Event, Record, Reply, ThreadState, Usage};

use crate::error::{Result, StoreError};
use crate::sql::{Decoded, Row, Statement, sql};
use crate::store::Store;

/// The version of the event bodies that this build writes.
pub(crate) const EVENT_VERSION: u64 = 1;
const PAGE_ROWS: u64 = 512;

/// A part of a thread's history.
struct Page {
    /// Empty if rewinds have undone them all.
    records: Vec<Record>,
    /// The sequence number after which the next page starts, unless this is the last.
    next: Option<u64>,
}

impl Store {
    /// Returns the next page of records in `after + 1 ..= until`, without those that a rewind up to `until` has undone.
    /// The page is empty only at the end.
    pub async fn history(&self, thread: &str, after: u64, until: u64) -> Result<Vec<Record>> {
        let mut next = Some(after);
        while let Some(after) = next {
            let page = self.history_page(thread, after, until).await?;
            if !page.records.is_empty() {
                return Ok(page.records);
            }
            next = page.next;
        }
        Ok(Vec::new())
    }

    /// Passes the thread's [history](Self::history) up to `until` to `visit`, holding one page at a time.
    pub async fn scan(&self, thread: &str, until: u64, mut visit: impl FnMut(Record)) -> Result<()> {
        let mut next = Some(0);
        while let Some(after) = next.filter(|after| *after < until) {
            let page = self.history_page(thread, after, until).await?;
            page.records.into_iter().for_each(&mut visit);
            next = page.next;
        }
        Ok(())
    }

    /// Passes every record of the thread to `visit`, including those that a rewind has undone.
    pub async fn scan_with_rewound(&self, thread: &str, mut visit: impl FnMut(Record)) -> Result<()> {
        let mut after = 0;
        loop {
            let query = "SELECT * FROM events WHERE thread = $1 AND seq > $2 ORDER BY seq LIMIT $3";
            let page = self.select_records(sql!(query, thread, after, PAGE_ROWS)).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.seq;
            page.into_iter().for_each(&mut visit);
        }
    }

    /// Returns the thread's state as it was at the sequence number `until`.
    pub async fn state(&self, thread: &str, until: u64) -> Result<ThreadState> {
        let mut state = ThreadState::default();
        self.scan(thread, until, |record| state.apply(&record)).await?;
        Ok(state)
    }

    /// Returns the next page of a run's records after `after`, including those that a rewind has undone.
    pub async fn run_events(&self, thread: &str, run: &str, after: u64) -> Result<Vec<Record>> {
        let page = "SELECT * FROM events WHERE thread = $1 AND run = $2 AND seq > $3 ORDER BY seq LIMIT 64";
        self.select_records(sql!(page, thread, run, after)).await
    }

    /// Returns the sequence numbers of a run's first and last records, or `None` if it has none.
    pub async fn run_span(&self, thread: &str, run: &str) -> Result<Option<(u64, u64)>> {
        let span = "SELECT MIN(seq) AS low, MAX(seq) AS high FROM events WHERE thread = $1 AND run = $2 GROUP BY run";
        Ok(self.select(sql!(span, thread, run), |row| Ok((row.number("low")?, row.number("high")?))).await?.pop())
    }

    /// Passes the usage of each model call of the thread, or of one of its runs, to `visit`. Calls that a rewind has
    /// undone are included.
    pub async fn spending(&self, thread: &str, run: Option<&str>, mut visit: impl FnMut(&Record, Usage)) -> Result<()> {
        let of_thread = "SELECT * FROM events WHERE thread = $1 AND seq > $2 AND kind IN ('reply', 'spent')
            ORDER BY seq LIMIT $3";
        let of_run = "SELECT * FROM events WHERE thread = $1 AND seq > $2 AND kind IN ('reply', 'spent')
            AND run = $4 ORDER BY seq LIMIT $3";
        let mut after = 0;
        loop {
            let query = match run {
                Some(run) => sql!(of_run, thread, after, PAGE_ROWS, run),
                None => sql!(of_thread, thread, after, PAGE_ROWS),
            };
            let page = self.select_records(query).await?;
            for record in &page {
                if let Event::Reply(Reply { usage, .. }) | Event::Spent { usage, .. } = &record.event {
                    visit(record, *usage);
                }
                after = record.seq;
            }
            if (page.len() as u64) < PAGE_ROWS {
                return Ok(());
            }
        }
    }

    async fn history_page(&self, thread: &str, after: u64, until: u64) -> Result<Page> {
        let query = "SELECT * FROM events WHERE thread = $1 AND seq > $2 AND seq <= $3 ORDER BY seq LIMIT $4";
        let mut records = self.select_records(sql!(query, thread, after, until, PAGE_ROWS)).await?;
        let next = records.last().filter(|_| records.len() as u64 == PAGE_ROWS).map(|last| last.seq);
        // A rewind comes after what it undoes, so the last page holds every rewind that matters to it.
        let undone = if next.is_none() {
            undone_ranges(&records, until)
        } else {
            let rewinds = sql!("SELECT * FROM events WHERE thread = $1 AND kind = 'rewound' ORDER BY seq", thread);
            undone_ranges(&self.select_records(rewinds).await?, until)
        };
        records.retain(|record| !undone.iter().any(|range| range.contains(&record.seq)));
        Ok(Page { records, next })
    }

    /// Runs a query on `events`. Fails if a newer Troika wrote any of the records.
    async fn select_records(&self, query: Statement) -> Result<Vec<Record>> {
        let records = self.select(query, decode_record).await?;
        records.into_iter().collect::<Option<_>>().ok_or_else(|| StoreError::Newer(self.place()))
    }
}

/// Returns the ranges of sequence numbers that the rewinds among `records` have undone. It walks back from `until`, so
/// that a rewind which was itself undone has no effect.
fn undone_ranges(records: &[Record], mut until: u64) -> Vec<Range<u64>> {
    let mut undone = Vec::new();
    for record in records.iter().rev() {
        if let Event::Rewound { to } = record.event
            && record.seq <= until
        {
            undone.push(to + 1..record.seq);
            until = to;
        }
    }
    undone
}

/// Returns `None` for an event of a later version.
fn decode_record(row: &Row) -> Decoded<Option<Record>> {
    if row.number("version")? > EVENT_VERSION {
        return Ok(None);
    }
    Ok(Some(Record {
        seq: row.number("seq")?,
        run: row.text("run")?,
        scope: row.text("scope")?.into(),
        at: row.time("at")?,
        event: row.json("body")?,
    }))
}

//! Which requests have changed files, and which of those are undone: a fold of the log.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use troika_core::{Event, Record};

use super::folders::Interval;
use super::report::Summary;
use super::step::{Direction, FileSnapshot, Step};

/// Earlier requests are forgotten, as their snapshots have been pruned.
const MAX_REQUESTS: usize = 100;
/// How long a call that was killed is taken to have gone on writing.
const LAST_CALL_GRACE: Duration = Duration::from_secs(2);

/// Whose changes are meant.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Span {
    /// The changes of the last request that changed files and has not been undone.
    LastRequest,
    /// The changes of every request that has not been undone.
    All,
    /// The changes of the run with this id.
    Run(String),
}

/// The changes of a thread's requests. Pass it every record of the log, rewound ones too: a rewind leaves the files.
#[derive(Debug, Clone, Default)]
pub struct History {
    /// The requests that can be undone, the latest last.
    pub(super) done: VecDeque<Request>,
    /// The undos that can be redone, the latest last.
    pub(super) undone: Vec<(Request, Interval)>,
    /// A run has begun to write, and has not ended.
    open: Option<Open>,
    /// An undo or a redo has begun, and has not ended.
    pub(super) restoring: Option<(Direction, FileSnapshot)>,
    /// Counts the requests.
    request: u64,
    /// Why the latest changes are unknown.
    pub(super) failure: Option<String>,
}

/// The writes of one request, which may have taken several runs.
#[derive(Debug, Clone)]
pub(super) struct Request {
    number: u64,
    runs: Vec<Writes>,
    /// The redo that brought it back. An undo reverts that, and so restores whatever the redo overwrote.
    redo: Option<Interval>,
    /// When it began to write.
    pub began: SystemTime,
    /// The time from a kill to the snapshot after it. What changed then may be the user's work.
    pub unwatched: Option<Range<SystemTime>>,
}

#[derive(Debug, Clone)]
struct Writes {
    run: String,
    interval: Interval,
    summary: Summary,
}

#[derive(Debug, Clone)]
struct Open {
    request: u64,
    run: String,
    before: FileSnapshot,
    began: SystemTime,
    /// Until when the run is known to have been at work.
    alive_until: SystemTime,
}

impl Request {
    pub fn intervals(&self) -> Vec<Interval> {
        self.runs.iter().map(|writes| writes.interval.clone()).collect()
    }

    pub fn intervals_to_undo(&self) -> Vec<Interval> {
        self.redo.clone().map_or_else(|| self.intervals(), |redo| vec![redo])
    }
}

impl History {
    /// Folds one more record in.
    pub fn apply(&mut self, record: &Record) {
        let at = SystemTime::UNIX_EPOCH + Duration::from_millis(record.at.as_millisecond().unsigned_abs());
        match (&record.event, &mut self.open) {
            (Event::RunStarted { .. }, _) => self.request += 1,
            (Event::Forked { .. }, _) => self.forget_host_folders(),
            (Event::CallStarted { .. }, Some(open)) => open.alive_until = at + LAST_CALL_GRACE,
            (Event::Reply(_) | Event::Result(_), Some(open)) => open.alive_until = at,
            _ => {}
        }
        match Step::of(&record.event) {
            Some(Step::Began { snapshot, .. }) => {
                let run = record.run.clone();
                self.open = Some(Open { request: self.request, run, before: snapshot, began: at, alive_until: at });
            }
            Some(Step::Ended { snapshot, summary, is_late }) => self.close(snapshot, summary, is_late.then_some(at)),
            Some(Step::Failed { cause }) => {
                self.open = None;
                self.failure = Some(cause);
            }
            Some(Step::Restoring { direction, snapshot }) => self.restoring = Some((direction, snapshot)),
            Some(Step::Restored { direction, snapshot }) => self.finish_restoring(direction, snapshot),
            None => {}
        }
    }

    /// What each run of the last request that can be undone has changed.
    pub fn last_request(&self) -> impl Iterator<Item = &Summary> {
        self.done.back().into_iter().flat_map(|request| &request.runs).map(|writes| &writes.summary)
    }

    /// Why the changes of the last request are unknown, if they are.
    pub(crate) fn last_failure(&self) -> Option<&str> {
        self.failure.as_deref().filter(|_| self.open.is_none())
    }

    /// Whether there is a request to undo.
    pub fn can_undo(&self) -> bool {
        !self.done.is_empty()
    }

    /// Whether there is an undo to reverse.
    pub fn can_redo(&self) -> bool {
        !self.undone.is_empty()
    }

    /// Whether any of the changes were made in a folder of the host.
    pub fn is_on_host(&self) -> bool {
        let mut snapshots = self.all_writes().map(|writes| &writes.interval.before).chain(self.open_since());
        snapshots.any(|snapshot| snapshot.workspace.is_some())
    }

    /// The snapshot of a run that is still writing, or was killed.
    pub(super) fn open_since(&self) -> Option<&FileSnapshot> {
        self.open.as_ref().map(|open| &open.before)
    }

    /// `late` is the time of the snapshot, if the run had been killed before it.
    pub(super) fn close(&mut self, after: FileSnapshot, summary: Summary, late: Option<SystemTime>) {
        let Some(Open { request, run, before, began, alive_until }) = self.open.take() else { return };
        if summary.is_empty() && !summary.is_restorable {
            return;
        }
        self.failure = None;
        self.restoring = None;
        if summary.is_restorable {
            self.undone.clear();
        }
        let writes = Writes { run, interval: Interval { before, after }, summary };
        let unwatched = late.map(|late| alive_until..late);
        match self.done.back_mut().filter(|last| last.number == request && last.redo.is_none()) {
            Some(last) => {
                last.runs.push(writes);
                last.unwatched = unwatched.or(last.unwatched.take());
            }
            None => self.done.push_back(Request { number: request, runs: vec![writes], redo: None, began, unwatched }),
        }
        if self.done.len() > MAX_REQUESTS {
            self.done.pop_front();
        }
    }

    pub(super) fn intervals(&self, span: &Span) -> Vec<Interval> {
        let mut intervals: Vec<_> = match span {
            Span::LastRequest => self.done.back().map(Request::intervals).unwrap_or_default(),
            Span::All => self.done.iter().flat_map(Request::intervals).collect(),
            Span::Run(id) => {
                self.all_writes().filter(|writes| writes.run == *id).map(|writes| writes.interval.clone()).collect()
            }
        };
        // A thread can move to another workspace. Only the latest one is shown.
        let workspace = intervals.last().map(|last| last.before.workspace.clone());
        intervals.retain(|interval| Some(&interval.before.workspace) == workspace.as_ref());
        intervals
    }

    fn all_writes(&self) -> impl Iterator<Item = &Writes> {
        self.done.iter().chain(self.undone.iter().map(|(request, _)| request)).flat_map(|request| &request.runs)
    }

    fn finish_restoring(&mut self, direction: Direction, after: FileSnapshot) {
        let Some((_, before)) = self.restoring.take() else { return };
        match direction {
            Direction::Undo => {
                self.undone.extend(self.done.pop_back().map(|request| (request, Interval { before, after })));
            }
            Direction::Redo => {
                let redo = Some(Interval { before, after });
                self.done.extend(self.undone.pop().map(|(request, _)| Request { redo, ..request }));
            }
        }
    }

    /// A fork never works in its source's folder, so it must not undo anything there.
    fn forget_host_folders(&mut self) {
        self.restoring = None;
        self.open = None;
        if self.is_on_host() {
            *self = Self { request: self.request, ..Self::default() };
        }
    }
}

/// Finds the snapshot that shows a thread's files as they were at one of its events.
#[derive(Default)]
pub(crate) struct Moment {
    /// The last snapshot up to the event.
    pub(super) earlier: Option<FileSnapshot>,
    /// The first snapshot after it. There is none if the files have not been written since.
    pub(super) later: Option<FileSnapshot>,
}

impl Moment {
    pub fn apply(&mut self, record: &Record, at: u64) {
        let snapshot = match Step::of(&record.event) {
            Some(Step::Began { snapshot, .. } | Step::Ended { snapshot, .. }) => snapshot,
            Some(Step::Restoring { snapshot, .. } | Step::Restored { snapshot, .. }) => snapshot,
            Some(Step::Failed { .. }) | None => return,
        };
        if record.seq <= at {
            self.earlier = Some(snapshot);
        } else {
            self.later.get_or_insert(snapshot);
        }
    }
}

//! A user's threads.

use serde_json::json;
use troika_core::text;
use troika_runtime::check_thread_id;
use troika_store::ThreadRow;

use super::Session;
use crate::error::{Result, conflict, invalid, not_found, unsupported};
use crate::wire::thread::{Direction, Thread, ThreadOrder, ThreadSearch, ThreadStatus};
use crate::wire::view::{Moment, View};
use crate::wire::{self, Fields, interrupt};

const PAGE: u64 = 500;
const TITLE_CHARS: usize = 200;

impl Session {
    /// Gives the thread, and whether it is new.
    pub async fn create_thread(&self, id: Option<String>, metadata: Fields) -> Result<(ThreadRow, bool)> {
        let id = id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        check_thread_id(&id)?;
        wire::check_metadata(&metadata)?;
        let is_new = self.store().create_thread(&id, &self.user, metadata).await?;
        let row = self.store().thread(&id).await?;
        if row.owner == self.user { Ok((row, is_new)) } else { Err(conflict(format!("the thread id {id:?} is taken"))) }
    }

    pub async fn show_thread(&self, row: ThreadRow) -> Result<Thread> {
        let is_busy = self.app.queue.is_busy(&row).await;
        // Read again, as a run may have ended since.
        let row = self.store().thread(&row.id).await?;
        let (status, view) = (ThreadStatus::of(&row, is_busy), self.view(&row, None).await?);
        let moment = view.moment();
        Ok(Thread::new(row, status, json!(view.values_at(&moment)), moment.interrupts))
    }

    /// As a list shows it: with its title, and none of its messages.
    pub async fn summarise_thread(&self, row: ThreadRow, status: ThreadStatus) -> Result<Thread> {
        let interrupts = match status {
            ThreadStatus::Interrupted => interrupt::pending(&self.store().state(&row.id, row.last_seq).await?),
            _ => Vec::new(),
        };
        let values = json!({"title": row.title});
        Ok(Thread::new(row, status, values, interrupts))
    }

    /// The threads that `search` finds, in its order: at least the first `enough`.
    pub async fn find_threads(&self, search: &ThreadSearch, enough: usize) -> Result<Vec<(ThreadRow, ThreadStatus)>> {
        unsupported([("a search by `values` other than `title`", search.values.keys().any(|key| key != "title"))])?;
        let ascending = search.sort_order == Some(Direction::Asc);
        let in_stored_order = search.sort_by == ThreadOrder::UpdatedAt && !ascending;
        let mut found = Vec::new();
        for offset in (0..).step_by(PAGE as usize) {
            let rows = self.store().threads(&self.user, PAGE, offset).await?;
            let is_last = (rows.len() as u64) < PAGE;
            for row in rows {
                if wire::contains(&row.metadata, &search.metadata)
                    && search.ids.as_ref().is_none_or(|ids| ids.contains(&row.id))
                    && search.values.get("title").is_none_or(|title| title.as_str() == row.title.as_deref())
                {
                    let status = ThreadStatus::of(&row, self.app.queue.is_busy(&row).await);
                    found.extend(search.status.is_none_or(|wanted| wanted == status).then_some((row, status)));
                }
            }
            if is_last || (in_stored_order && found.len() >= enough) {
                break;
            }
        }
        found.sort_by(|(one, one_status), (other, other_status)| {
            let order = match search.sort_by {
                ThreadOrder::UpdatedAt => one.updated_at.cmp(&other.updated_at),
                ThreadOrder::CreatedAt => one.created_at.cmp(&other.created_at),
                ThreadOrder::ThreadId => one.id.cmp(&other.id),
                ThreadOrder::Status => one_status.cmp(other_status),
            };
            if ascending { order } else { order.reverse() }
        });
        Ok(found)
    }

    pub async fn merge_metadata(&self, thread: &ThreadRow, changes: &Fields) -> Result<()> {
        let fits = self.store().merge_metadata(&thread.id, changes, wire::METADATA_BYTES).await?;
        fits.then_some(()).ok_or_else(wire::oversized_metadata)
    }

    /// Gives the checkpoint that this makes.
    pub async fn rename_thread(&self, thread: &ThreadRow, title: &str) -> Result<u64> {
        match text::one_line(title, TITLE_CHARS).replace(char::is_control, "") {
            title if title.is_empty() => Err(invalid("the title is empty")),
            title => Ok(self.app.harness.rename(&thread.id, &title).await?),
        }
    }

    pub async fn copy_thread(&self, thread: ThreadRow, checkpoint: Option<u64>) -> Result<ThreadRow> {
        let until = reach(&thread, checkpoint)?;
        if until == 0 {
            return Ok(self.create_thread(None, thread.metadata).await?.0);
        }
        let id = uuid::Uuid::new_v4().to_string();
        self.app.harness.fork(&thread.id, until, &id).await?;
        self.thread(&id).await
    }

    /// Stops its runs first.
    pub async fn delete_thread(&self, thread: &ThreadRow) -> Result<()> {
        self.app.queue.clear(&thread.id).await?;
        Ok(self.app.harness.delete_thread(&thread.id).await?)
    }

    /// The thread at a checkpoint, or as it is now.
    pub async fn view(&self, thread: &ThreadRow, checkpoint: Option<u64>) -> Result<View> {
        View::load(self.store(), &thread.id, reach(thread, checkpoint)?).await
    }

    /// The latest `limit` checkpoints up to `until` and ahead of `before`, newest first, with the view of their messages.
    pub async fn history(
        &self,
        thread: &ThreadRow,
        until: Option<u64>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<(View, Vec<Moment>)> {
        let until = reach(thread, before.or(until))?;
        let mut wanted = View::load(self.store(), &thread.id, until).await?.checkpoints;
        wanted.retain(|seq| *seq < until);
        wanted.extend((before.is_none() && until > 0).then_some(until));
        wanted.drain(..wanted.len().saturating_sub(limit));

        let (mut view, mut moments) = (View::default(), Vec::new());
        let visit = |record: troika_core::Record| {
            view.apply(&record);
            moments.extend(wanted.binary_search(&record.seq).is_ok().then(|| view.moment()));
        };
        self.store().scan(&thread.id, until, visit).await?;
        moments.reverse();
        Ok((view, moments))
    }
}

/// `checkpoint` if the thread has it, or without one the thread's last.
pub(super) fn reach(thread: &ThreadRow, checkpoint: Option<u64>) -> Result<u64> {
    match checkpoint {
        Some(seq) if seq > thread.last_seq => Err(not_found("checkpoint", &seq.to_string())),
        _ => Ok(checkpoint.unwrap_or(thread.last_seq)),
    }
}

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use serde_json::{Map, json};
use troika_core::{Error, Event, Log, Record, RunEnd, Scope, UserMessage};
use troika_store::{Lease, Status, Store, StoreError};

macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(super::Site::sqlite()).await;
            })*
        }
        mod real_postgres {
            $(#[tokio::test]
            #[ignore = "needs tests/services/postgres"]
            async fn $test() {
                super::$test(super::Site::postgres().await).await;
            })*
        }
    };
}

on_both_databases![
    events_survive_reopening_whatever_their_text,
    a_thread_has_one_writer_at_a_time,
    a_runs_row_follows_its_events,
    a_rewind_hides_events_and_can_itself_be_undone,
    processes_that_start_together_share_one_new_database,
    the_runs_of_a_process_that_has_left_are_adopted_once_and_it_is_fenced_out,
    memory_changes_only_from_the_revision_that_was_read,
    one_failed_write_spares_those_that_share_its_commit,
];

#[derive(Clone)]
struct Site {
    home: Arc<tempfile::TempDir>,
    url: Option<String>,
}

impl Site {
    fn sqlite() -> Self {
        Self { home: tempfile::Builder::new().prefix("odd ?#%é ").tempdir().unwrap().into(), url: None }
    }

    async fn postgres() -> Self {
        use sqlx::Connection;
        let (server, name) = (std::env::var("TROIKA_TEST_POSTGRES_URL").unwrap(), uuid::Uuid::new_v4().simple());
        let mut admin = sqlx::PgConnection::connect(&format!("{server}/postgres")).await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(format!("CREATE DATABASE test_{name}"))).execute(&mut admin).await.unwrap();
        Self { url: Some(format!("{server}/test_{name}")), ..Self::sqlite() }
    }

    async fn open(&self) -> Store {
        match &self.url {
            Some(url) => Store::open_postgres(self.home.path(), url, std::time::Duration::from_secs(30)).await.unwrap(),
            None => Store::open(self.home.path()).await.unwrap(),
        }
    }

    async fn with_thread(&self) -> Store {
        let store = self.open().await;
        assert!(store.create_thread("t", "me", Map::new()).await.unwrap());
        store
    }
}

async fn append(lease: &Lease, run: &str, event: Event) -> troika_core::Result<()> {
    let seq = lease.state().await?.seq + 1;
    let at = jiff::Timestamp::UNIX_EPOCH;
    lease.append(&[Arc::new(Record { seq, run: run.into(), scope: Scope::Lead, at, event })]).await
}

fn said(text: &str) -> Event {
    Event::User(UserMessage::new(text))
}

async fn texts(store: &Store, until: u64) -> Vec<String> {
    store.state("t", until).await.unwrap().lead.messages.iter().map(|message| message.text().to_owned()).collect()
}

async fn events_survive_reopening_whatever_their_text(site: Site) {
    let store = site.with_thread().await;
    append(&store.claim("t").await.unwrap(), "r", said("nul \0 '); DROP TABLE events; 预算")).await.unwrap();
    store.close().await;
    let store = site.open().await;
    assert_eq!(texts(&store, u64::MAX).await, ["nul \0 '); DROP TABLE events; 预算"]);
}

async fn a_thread_has_one_writer_at_a_time(site: Site) {
    let (store, rival) = (site.with_thread().await, site.open().await);
    let lease = store.claim("t").await.unwrap();
    for claimant in [&store, &rival] {
        assert!(matches!(claimant.claim("t").await, Err(StoreError::Busy(_))));
    }
    lease.release().await;
    let _taken = rival.claim("t").await.unwrap();
    assert!(matches!(append(&lease, "r", said("late")).await, Err(Error::LeaseLost)));
    assert!(texts(&store, u64::MAX).await.is_empty());
}

async fn a_runs_row_follows_its_events(site: Site) {
    let store = site.with_thread().await;
    let lease = store.claim("t").await.unwrap();
    let run = store.add_run("t", json!({}), json!("hello")).await.unwrap().id;
    append(&lease, &run, Event::RunStarted { agent: "a".into(), model: "m".into() }).await.unwrap();
    let row = store.run(&run).await.unwrap().unwrap();
    assert_eq!((row.status, row.input), (Status::Running, json!("hello")));

    append(&lease, &run, said("hello")).await.unwrap();
    append(&lease, &run, Event::RunEnded(RunEnd::Failed { error: "no".into() })).await.unwrap();
    let row = store.run(&run).await.unwrap().unwrap();
    assert_eq!((row.status, row.input, row.error), (Status::Failed, json!(null), Some("no".into())));
    assert_eq!(store.thread("t").await.unwrap().status, Some(Status::Failed));

    lease.delete_thread().await.unwrap();
    assert!(store.run(&run).await.unwrap().is_none() && texts(&store, u64::MAX).await.is_empty());
}

async fn a_rewind_hides_events_and_can_itself_be_undone(site: Site) {
    let store = site.with_thread().await;
    let lease = store.claim("t").await.unwrap();
    for event in [said("a"), said("b"), Event::Rewound { to: 1 }, said("c"), Event::Rewound { to: 2 }, said("d")] {
        append(&lease, "r", event).await.unwrap();
    }
    assert_eq!(texts(&store, 2).await, ["a", "b"]);
    assert_eq!(texts(&store, 4).await, ["a", "c"]);
    assert_eq!(texts(&store, u64::MAX).await, ["a", "b", "d"]);
}

#[tokio::test]
async fn a_newer_or_corrupt_database_is_refused_untouched() {
    const USER_VERSION: usize = 63;
    const HEADER: usize = 0;
    for (offset, complaint) in [(USER_VERSION, "newer Troika"), (HEADER, "corrupt")] {
        let site = Site::sqlite();
        site.with_thread().await.close().await;
        let home = &site.home;
        let file = home.path().join("troika.db");
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[offset] = 99;
        std::fs::write(&file, &bytes).unwrap();
        let error = Store::open(home.path()).await.err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
        assert!(std::fs::read(&file).unwrap() == bytes);
    }
}

async fn processes_that_start_together_share_one_new_database(site: Site) {
    let mut starts = tokio::task::JoinSet::new();
    for _ in 0..8 {
        let site = site.clone();
        starts.spawn(async move { site.open().await.create_thread("t", "me", Map::new()).await });
    }
    let created = starts.join_all().await.into_iter().filter(|created| *created.as_ref().unwrap()).count();
    assert_eq!(created, 1);
}

async fn the_runs_of_a_process_that_has_left_are_adopted_once_and_it_is_fenced_out(site: Site) {
    let (first, second, third) = (site.with_thread().await, site.open().await, site.open().await);
    first.admit_run("r".into(), "t", json!({}), json!(null), json!({})).await.unwrap();
    assert!(second.adopt_runs(9).await.unwrap().is_empty());
    first.close().await;
    drop(first);
    let (one, other) = tokio::join!(second.adopt_runs(9), third.adopt_runs(9));
    let (one, other) = (one.unwrap(), other.unwrap());
    let loser = if one.is_empty() { second } else { third };
    assert_eq!([one, other].concat(), [("t".into(), "r".into())]);
    loser.close_run("r", &RunEnd::Cancelled).await.unwrap();
    assert_eq!(loser.run("r").await.unwrap().unwrap().status, Status::Pending);
}

async fn memory_changes_only_from_the_revision_that_was_read(site: Site) {
    let store = site.open().await;
    let mut memory = store.remembered("me", "lead").await.unwrap();
    memory.facts = json!(["tea"]);
    for is_current in [true, false] {
        assert_eq!(store.remember("me", "lead", &memory, troika_store::memory::Jobs::Keep).await.unwrap(), is_current);
    }
    assert_eq!(store.remembered("me", "lead").await.unwrap().facts, json!(["tea"]));
}

async fn one_failed_write_spares_those_that_share_its_commit(site: Site) {
    let store = site.with_thread().await;
    let admit = |id: &str| store.admit_run(id.into(), "t", json!({}), json!(null), json!({}));
    let (first, repeated, other) = tokio::join!(admit("a"), admit("a"), admit("b"));
    assert_eq!([first.is_ok(), repeated.is_ok(), other.is_ok()], [true, false, true]);
}

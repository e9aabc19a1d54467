#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use serde_json::{Map, json};
use troika_core::{Error, Event, Log, Record, RunEnd, Scope, UserMessage};
use troika_store::{Lease, Status, Store, StoreError};

async fn store_with_thread() -> (tempfile::TempDir, Store) {
    let home = tempfile::Builder::new().prefix("odd ?#%é ").tempdir().unwrap();
    let store = Store::open(home.path()).await.unwrap();
    assert!(store.create_thread("t", "me", Map::new()).await.unwrap());
    (home, store)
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

#[tokio::test]
async fn events_survive_reopening_whatever_their_text() {
    let (home, store) = store_with_thread().await;
    append(&store.claim("t").await.unwrap(), "r", said("nul \0 '); DROP TABLE events; 预算")).await.unwrap();
    store.close().await;
    let store = Store::open(home.path()).await.unwrap();
    assert_eq!(texts(&store, u64::MAX).await, ["nul \0 '); DROP TABLE events; 预算"]);
}

#[tokio::test]
async fn a_thread_has_one_writer_at_a_time() {
    let (home, store) = store_with_thread().await;
    let rival = Store::open(home.path()).await.unwrap();
    let lease = store.claim("t").await.unwrap();
    for claimant in [&store, &rival] {
        assert!(matches!(claimant.claim("t").await, Err(StoreError::Busy(_))));
    }
    lease.release().await;
    let _taken = rival.claim("t").await.unwrap();
    assert!(matches!(append(&lease, "r", said("late")).await, Err(Error::LeaseLost)));
    assert!(texts(&store, u64::MAX).await.is_empty());
}

#[tokio::test]
async fn a_runs_row_follows_its_events() {
    let (_home, store) = store_with_thread().await;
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

#[tokio::test]
async fn a_rewind_hides_events_and_can_itself_be_undone() {
    let (_home, store) = store_with_thread().await;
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
        let (home, store) = store_with_thread().await;
        store.close().await;
        let file = home.path().join("troika.db");
        let mut bytes = std::fs::read(&file).unwrap();
        bytes[offset] = 99;
        std::fs::write(&file, &bytes).unwrap();
        let error = Store::open(home.path()).await.err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
        assert!(std::fs::read(&file).unwrap() == bytes);
    }
}

#[tokio::test]
async fn processes_that_start_together_share_one_new_database() {
    let home = tempfile::tempdir().unwrap();
    let mut starts = tokio::task::JoinSet::new();
    for _ in 0..8 {
        let home = home.path().to_owned();
        starts.spawn(async move { Store::open(&home).await?.create_thread("t", "me", Map::new()).await });
    }
    let created = starts.join_all().await.into_iter().filter(|created| *created.as_ref().unwrap()).count();
    assert_eq!(created, 1);
}

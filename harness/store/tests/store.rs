#![allow(clippy::unwrap_used)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use serde_json::{Map, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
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
    rewinds_hold_across_pages,
    writes_that_share_a_commit_each_get_their_own_outcome,
    many_threads_written_at_once_all_keep_their_order,
    a_very_large_commit_is_stored_whole,
    processes_that_start_together_share_one_new_database,
    the_runs_of_a_process_that_has_left_are_adopted_once_and_it_is_fenced_out,
    memory_changes_only_from_the_revision_that_was_read,
    one_failed_write_spares_those_that_share_its_commit,
    closing_commits_queued_writes_and_refuses_later_work,
    more_readers_than_connections_all_get_their_rows,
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
        let server = std::env::var("TROIKA_TEST_POSTGRES_URL").unwrap();
        let name = uuid::Uuid::new_v4().simple();
        run_sql(&format!("{server}/postgres"), format!("CREATE DATABASE test_{name}")).await;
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

async fn run_sql(url: &str, script: String) {
    use sqlx::Connection;
    let mut connection = sqlx::PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(script)).execute(&mut connection).await.unwrap();
}

fn record(seq: u64, event: Event) -> Arc<Record> {
    Arc::new(Record { seq, run: "r".into(), scope: Scope::Lead, at: jiff::Timestamp::UNIX_EPOCH, event })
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

async fn rewinds_hold_across_pages(site: Site) {
    let store = site.with_thread().await;
    let lease = store.claim("t").await.unwrap();
    // A page has 512 records, so the second is undone whole, and the log ends where the third does.
    let event = |seq| match seq {
        1_100 => Event::Rewound { to: 500 },
        1_536 => Event::Rewound { to: 1_102 },
        _ => said(&seq.to_string()),
    };
    lease.append(&(1..=1_536).map(|seq| record(seq, event(seq))).collect::<Vec<_>>()).await.unwrap();
    for (until, last_kept) in [(1_099, 1_099), (1_535, 1_535), (u64::MAX, 1_102)] {
        let is_undone = |seq: &u64| until > 1_100 && (501..=1_100).contains(seq);
        let kept: Vec<_> = (1..=last_kept).filter(|seq| !is_undone(seq)).map(|seq| seq.to_string()).collect();
        assert_eq!(texts(&store, until).await, kept, "until {until}");
    }
    assert_eq!(lease.read(500).await.unwrap()[0].seq, 1_100);
    assert!(lease.read(1_536).await.unwrap().is_empty());
}

async fn writes_that_share_a_commit_each_get_their_own_outcome(site: Site) {
    let store = site.open().await;
    let ids = ["kept $$ {0} $1", "lost'); --", "repeated \\ \"预算\""];
    let mut leases = Vec::new();
    for id in ids {
        assert!(store.create_thread(id, "me", Map::new()).await.unwrap());
        leases.push(store.claim(id).await.unwrap());
    }
    leases[1].release().await;
    let titled = |seq, id: &str| [record(seq, Event::Titled { title: id.to_owned() })];

    // The database refuses the second record with one `seq`, in the first commit that has any record.
    let twice = [titled(1, ids[2]), titled(1, ids[2])].concat();
    let first = [titled(1, ids[0]), titled(1, ids[1])];
    let outcomes = join_all([leases[0].append(&first[0]), leases[1].append(&first[1]), leases[2].append(&twice)]).await;
    assert!(matches!(outcomes[..], [Ok(()), Err(Error::LeaseLost), Err(Error::Storage(_))]), "{outcomes:?}");

    let next = [titled(1, ids[1]), titled(1, ids[2])];
    let outcomes = join_all([leases[1].append(&next[0]), leases[2].append(&next[1])]).await;
    assert!(matches!(outcomes[..], [Err(Error::LeaseLost), Ok(())]), "{outcomes:?}");
    for (id, title) in ids.into_iter().zip([Some(ids[0]), None, Some(ids[2])]) {
        assert_eq!(store.thread(id).await.unwrap().title.as_deref(), title);
        assert_eq!(store.state(id, u64::MAX).await.unwrap().title.as_deref(), title);
    }
}

async fn many_threads_written_at_once_all_keep_their_order(site: Site) {
    let store = site.open().await;
    let write = async |id: String| {
        assert!(store.create_thread(&id, "me", Map::new()).await.unwrap());
        let lease = store.claim(&id).await.unwrap();
        for seq in 1..=20 {
            lease.append(&[record(seq, said(&format!("{id} {seq}")))]).await.unwrap();
        }
        lease.release().await;
        let messages = store.state(&id, u64::MAX).await.unwrap().lead.messages;
        assert!(messages.iter().map(|message| message.text()).eq((1..=20).map(|seq| format!("{id} {seq}"))));
    };
    join_all((0..60).map(|number| write(format!("t{number}")))).await;
    store.close().await;
}

async fn a_very_large_commit_is_stored_whole(site: Site) {
    let store = site.with_thread().await;
    let text = "tide ".repeat(1 << 20);
    let records: Vec<_> = (1..=4).map(|seq| record(seq, said(&text))).collect();
    store.claim("t").await.unwrap().append(&records).await.unwrap();
    assert!(texts(&store, u64::MAX).await == [text.as_str(); 4]);
}

#[tokio::test]
#[ignore = "needs tests/services/postgres"]
async fn a_user_of_real_postgres_needs_only_to_own_the_schema() {
    let mut site = Site::postgres().await;
    let url = site.url.take().unwrap();
    let (_, name) = url.rsplit_once('/').unwrap();
    let script = format!(
        "CREATE ROLE {name} LOGIN; REVOKE ALL ON DATABASE {name} FROM PUBLIC;
         GRANT CONNECT ON DATABASE {name} TO {name}"
    );
    run_sql(&url, script).await;
    let own_url = url.replace("troika@", &format!("{name}@"));
    let refused = Store::open_postgres(site.home.path(), &own_url, std::time::Duration::from_secs(30)).await;
    assert!(refused.err().unwrap().to_string().contains("own the schema `troika`"));

    run_sql(&url, format!("CREATE SCHEMA troika AUTHORIZATION {name}")).await;
    site.url = Some(own_url);
    writes_that_share_a_commit_each_get_their_own_outcome(site).await;
}

#[tokio::test]
#[ignore = "needs tests/services/postgres"]
async fn reads_and_writes_go_on_after_real_postgres_ends_every_connection() {
    let site = Site::postgres().await;
    let store = site.with_thread().await;
    join_all((0..20).map(|_| store.thread("t"))).await;
    let end_others = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()";
    run_sql(site.url.as_ref().unwrap(), end_others.into()).await;
    assert_eq!(store.thread("t").await.unwrap().owner, "me");
    assert!(store.create_thread("later", "me", Map::new()).await.unwrap());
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

async fn closing_commits_queued_writes_and_refuses_later_work(site: Site) {
    let store = site.open().await;
    let ids: Vec<_> = (0..100).map(|number| format!("t{number}")).collect();
    let writes = join_all(ids.iter().map(|id| store.create_thread(id, "me", Map::new())));
    // `unconstrained` lets every write reach the queue before `close` is first polled.
    let (created, ()) = tokio::join!(biased; tokio::task::unconstrained(writes), store.close());
    assert!(created.into_iter().all(|created| created.unwrap()));

    assert!(store.create_thread("late", "me", Map::new()).await.unwrap_err().to_string().contains("closed"));
    assert!(store.thread("t0").await.unwrap_err().to_string().contains("closed"));
    store.close().await;
    assert_eq!(site.open().await.threads("me", 1_000, 0).await.unwrap().len(), ids.len());
}

async fn more_readers_than_connections_all_get_their_rows(site: Site) {
    let store = site.with_thread().await;
    for thread in join_all((0..50).map(|_| store.thread("t"))).await {
        assert_eq!(thread.unwrap().owner, "me");
    }
}

#[tokio::test]
async fn a_damaged_row_is_reported_with_its_column() {
    for (damage, column) in [
        ("last_seq = 'many'", "last_seq"),
        ("last_seq = -1", "last_seq"),
        ("title = x'ff'", "title"),
        ("title = CAST(x'ff' AS TEXT)", "title"),
        ("metadata = '{'", "metadata"),
        ("status = 'lost'", "status"),
    ] {
        let site = Site::sqlite();
        let store = site.with_thread().await;
        let other_program = rusqlite::Connection::open(site.home.path().join(Store::FILE)).unwrap();
        other_program.execute_batch(&format!("UPDATE threads SET {damage}")).unwrap();
        let error = store.thread("t").await.unwrap_err().to_string();
        assert!(error.contains(&format!("is corrupt (column `{column}`")), "{error}");
        assert!(error.contains("sqlite3 .recover"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs tests/services/postgres"]
async fn a_log_of_many_pages_is_copied_whole_into_real_postgres() {
    let source_site = Site::sqlite();
    let source = source_site.with_thread().await;
    source.create_thread("s", "me", Map::new()).await.unwrap();
    for thread in ["s", "t"] {
        let lease = source.claim(thread).await.unwrap();
        for number in 0..70 {
            append(&lease, "r", said(&format!("{thread} {number}"))).await.unwrap();
        }
    }
    let target_site = Site::postgres().await;
    let target = target_site.open().await;
    let counts = source.copy_into(&target).await.unwrap();
    assert_eq!(counts[..3], [("threads", 2), ("runs", 0), ("events", 140)]);
    assert_eq!(texts(&target, u64::MAX).await, texts(&source, u64::MAX).await);
    assert!(source.copy_into(&target).await.unwrap_err().to_string().contains("has threads already"));
}

/// Relays connections to `address`. While `lose_next_commit` is set, it cuts the first connection on which the server
/// confirms a commit, before the client hears of it.
async fn lossy_relay(listener: TcpListener, address: String, lose_next_commit: Arc<AtomicBool>) {
    while let Ok((client, _)) = listener.accept().await {
        let (mut from_client, mut to_client) = client.into_split();
        let (mut from_server, mut to_server) = TcpStream::connect(&address).await.unwrap().into_split();
        let lose_next_commit = lose_next_commit.clone();
        tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
        tokio::spawn(async move {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = from_server.read(&mut buffer).await {
                let confirms_commit = buffer[..count].windows(7).any(|bytes| bytes == b"COMMIT\0");
                if confirms_commit && lose_next_commit.swap(false, Ordering::SeqCst) {
                    return;
                }
                to_client.write_all(&buffer[..count]).await.ok();
            }
        });
    }
}

#[tokio::test]
#[ignore = "needs tests/services/postgres"]
async fn a_commit_whose_reply_is_lost_is_applied_once_on_real_postgres() {
    let mut site = Site::postgres().await;
    let url = site.url.take().unwrap();
    let address = url.split(['@', '/']).nth(3).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    site.url = Some(url.replace(address, &listener.local_addr().unwrap().to_string()));
    let lose_next_commit = Arc::new(AtomicBool::new(false));
    tokio::spawn(lossy_relay(listener, address.to_owned(), lose_next_commit.clone()));
    let store = site.open().await;

    lose_next_commit.store(true, Ordering::SeqCst);
    // A second insert would find the id taken, and give `false`.
    assert!(store.create_thread("t", "me", Map::new()).await.unwrap());
    assert!(!lose_next_commit.load(Ordering::SeqCst));
    assert_eq!(store.threads("me", 9, 0).await.unwrap().len(), 1);
}

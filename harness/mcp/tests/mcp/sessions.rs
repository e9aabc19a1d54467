use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use troika_core::{Error, ToolCall};
use troika_mcp::ServerState;

use crate::mock::{Mock, TRANSPORTS};
use crate::{Rig, assert_has, eventually, with};

#[tokio::test]
async fn state_lasts_within_a_thread_and_reaches_no_other() {
    for transport in TRANSPORTS {
        let mock = Mock::start().await;
        let rig = Rig::new(json!({"m": mock.entry(transport)}));
        for (thread, count) in [("a", "1"), ("a", "2"), ("b", "1"), ("a", "3"), ("b", "2")] {
            assert_eq!(rig.say(thread, "m_count").await, count, "{transport}");
        }
        assert_eq!(mock.world().started, 2);
        rig.servers.end_thread("a");
        eventually(async || mock.world().sessions.len() == 1).await;
        assert_eq!([rig.say("a", "m_count").await, rig.say("b", "m_count").await], ["1", "3"]);
        rig.servers.shutdown().await;
        eventually(async || mock.world().sessions.is_empty()).await;
    }
}

#[tokio::test]
async fn first_calls_that_come_together_share_one_session() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("stdio")}));
    rig.say("earlier", "m_count").await;
    let mut counts = join_all((0..4).map(|_| rig.say("a", "m_count"))).await;
    counts.sort();
    assert_eq!(counts, ["1", "2", "3", "4"]);
}

#[tokio::test]
async fn only_a_changed_server_is_restarted() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"same": mock.entry("stdio"), "changed": mock.entry("stdio")}));
    let changed = rig.tool("changed_count").await;
    assert_eq!([rig.say("a", "same_count").await, rig.say("a", "changed_count").await], ["1", "1"]);
    let reworded = with(mock.entry("stdio"), json!({"description": "new words", "tool_call_timeout": 99}));
    rig.configure(json!({"changed": mock.entry("sse"), "same": reworded}));
    assert_eq!(rig.run("a", &*changed, json!({})).await.text, "1");
    assert_eq!([rig.say("a", "same_count").await, rig.say("a", "changed_count").await], ["2", "2"]);
}

#[tokio::test]
async fn a_server_that_is_switched_off_finishes_its_call_and_refuses_the_next() {
    for removed in [false, true] {
        let mock = Mock::start().await;
        let rig = Rig::new(json!({"m": mock.entry("stdio")}));
        let wait = rig.tool("m_wait").await;
        let off = if removed { json!({}) } else { json!({"m": with(mock.entry("stdio"), json!({"enabled": false}))}) };
        let (in_flight, ()) = tokio::join!(rig.run("a", &*wait, json!({})), async {
            eventually(async || mock.received("tools/call").len() == 1).await;
            rig.configure(off);
            assert_has(&rig.run("a", &*wait, json!({})).await.text, "switched off or removed");
            mock.release.notify_one();
        });
        assert_eq!(in_flight.text, "wait {}");
        eventually(async || mock.world().sessions.is_empty()).await;
        assert_eq!(rig.list("a").await, (vec![], String::new()));
        assert!(removed || rig.status().state == ServerState::Disabled);

        rig.configure(json!({"m": mock.entry("stdio")}));
        assert_eq!(rig.say("a", "m_count").await, "1");
    }
}

#[tokio::test]
async fn cancellation_reaches_the_server_and_keeps_the_session() {
    for transport in TRANSPORTS {
        let mock = Mock::start().await;
        let rig = Rig::new(json!({"m": mock.entry(transport)}));
        let (wait, cx, call) = (rig.tool("m_wait").await, rig.context("a"), ToolCall::default());
        assert_eq!(rig.say("a", "m_count").await, "1");
        let (outcome, ()) = tokio::join!(wait.call(&call, &cx), async {
            eventually(async || mock.received("tools/call").len() == 2).await;
            cx.cancel.cancel();
        });
        assert!(matches!(outcome, Err(Error::Cancelled)));
        eventually(async || !mock.received("notifications/cancelled").is_empty()).await;
        let notice = &mock.received("notifications/cancelled")[0];
        assert_eq!(notice["params"]["requestId"], mock.received("tools/call")[1]["id"]);
        assert_eq!(rig.say("a", "m_count").await, "2");
    }
}

#[tokio::test]
async fn an_idle_session_is_stopped_and_its_tools_stay_listed() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("stdio")}));
    rig.say("a", "m_count").await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(29 * 60)).await;
    assert_eq!(rig.status().sessions, 1);
    tokio::time::sleep(Duration::from_secs(3 * 60)).await;
    tokio::time::resume();
    eventually(async || mock.world().sessions.is_empty()).await;
    assert_eq!(rig.list("a").await.0.len(), 7);
    assert_eq!(mock.world().started, 1);
    assert_eq!(rig.say("a", "m_count").await, "1");
}

#[tokio::test]
async fn at_the_cap_the_longest_idle_session_gives_way_and_a_busy_one_does_not() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("http")}));
    let (busy, ()) = tokio::join!(rig.say("busy", "m_wait"), async {
        eventually(async || mock.received("tools/call").len() == 1).await;
        for thread in 0..70 {
            assert_eq!(rig.say(&thread.to_string(), "m_count").await, "1");
        }
        eventually(async || mock.world().sessions.len() == 64).await;
        assert_eq!([rig.say("69", "m_count").await, rig.say("0", "m_count").await], ["2", "1"]);
        mock.release.notify_one();
    });
    assert_eq!(busy, "wait {}");
}

#[tokio::test]
async fn shutdown_ends_calls_in_flight_and_refuses_new_ones() {
    for transport in TRANSPORTS {
        let mock = Mock::start().await;
        let rig = Rig::new(json!({"m": mock.entry(transport)}));
        let count = rig.tool("m_count").await;
        let (cut_off, ()) = tokio::join!(rig.call("a", "m_mute", json!({})), async {
            eventually(async || mock.received("tools/call").len() == 1).await;
            rig.servers.shutdown().await;
        });
        assert!(cut_off.is_error);
        assert_has(&rig.run("b", &*count, json!({})).await.text, "shutting down");
    }
}

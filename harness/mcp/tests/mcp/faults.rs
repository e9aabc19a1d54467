use serde_json::json;
use troika_mcp::ServerState;

use crate::mock::{Mock, TRANSPORTS};
use crate::{Rig, assert_has, eventually, with};

/// Over HTTP, the mock's death is a 404.
#[tokio::test]
async fn a_server_that_dies_or_goes_mute_in_mid_call_gives_an_error_and_is_restarted() {
    for transport in TRANSPORTS {
        for (fault, limit) in [("bad_die", 300), ("bad_mute", 2)] {
            let (bad, good) = (Mock::start().await, Mock::start().await);
            let entry = with(bad.entry(transport), json!({"tool_call_timeout": limit}));
            let rig = Rig::new(json!({"bad": entry, "good": good.entry(transport)}));
            assert_eq!([rig.say("a", "bad_count").await, rig.say("a", "good_count").await], ["1", "1"]);

            let failed = rig.say("a", fault).await;
            assert_has(&failed, "Error: MCP server `bad` failed during the call");
            assert_has(&failed, "may or may not have taken effect");
            assert_eq!(failed.contains("timed out"), fault == "bad_mute", "{failed}");
            assert_eq!(rig.status().state, ServerState::Failed);

            assert_eq!([rig.say("a", "good_count").await, rig.say("a", "bad_count").await], ["2", "1"]);
            assert_eq!(bad.received("tools/call").len(), 3, "the failed call was sent again over {transport}");
            assert_eq!(rig.status().state, ServerState::Ready);
            eventually(async || bad.world().sessions.len() == 1).await;
        }
    }
}

#[tokio::test]
async fn a_server_that_died_between_calls_is_restarted_without_an_error() {
    for transport in ["stdio", "sse"] {
        let mock = Mock::start().await;
        let rig = Rig::new(json!({"m": mock.entry(transport)}));
        rig.say("a", "m_count").await;
        drop(std::mem::take(&mut mock.world().sessions));
        eventually(async || rig.status().sessions == 0).await;
        assert_eq!(rig.say("a", "m_count").await, "1");
    }
}

#[tokio::test]
async fn a_server_that_keeps_dying_is_not_started_at_every_call() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("http")}));
    for _ in 0..5 {
        assert_has(&rig.say("a", "m_die").await, "404");
    }
    assert_has(&rig.say("a", "m_die").await, "can be tried again in");
    assert_eq!(mock.world().started, 5);
}

#[tokio::test]
async fn a_server_that_is_mute_at_the_start_is_waited_for_once_and_joins_when_it_recovers() {
    for transport in TRANSPORTS {
        let (slow, good) = (Mock::start().await, Mock::start().await);
        slow.world().mute = true;
        let entry = with(slow.entry(transport), json!({"session_init_timeout": 1}));
        let rig = Rig::new(json!({"slow": entry, "good": good.entry(transport)}));
        let (names, warning) = rig.list("a").await;
        assert_eq!(names.len(), 7);
        assert_has(&warning, "`slow` is left out: timed out");

        eventually(async || slow.world().started >= 2).await;
        let at_once = futures::FutureExt::now_or_never(rig.list("b"));
        assert_eq!(at_once, Some((names, warning)));

        slow.world().mute = false;
        eventually(async || rig.status().state == ServerState::Ready).await;
        assert_eq!(rig.say("a", "slow_count").await, "1");
    }
}

#[tokio::test]
async fn servers_that_cannot_start_each_cost_a_warning_with_the_reason() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({
        "missing": {"command": "no-such-program"},
        "crashes": {"command": "sh", "args": ["-c", "echo 'No module named x' >&2; exit 3"]},
        "nowhere": {"type": "http", "url": format!("{}/wrong", mock.url)},
        "faulty": {"type": "pigeon"},
        "good": mock.entry("http"),
    }));
    let (names, warnings) = rig.list("a").await;
    assert_eq!(names.len(), 7);
    for part in ["cannot start `no-such-program`", "exit status: 3", "No module named x", "HTTP 404", "`faulty`"] {
        assert_has(&warnings, part);
    }
    let failed = |status: &troika_mcp::ServerStatus| status.state == ServerState::Failed && status.error.is_some();
    assert_eq!(rig.servers.status().iter().map(failed).collect::<Vec<_>>(), [true, true, true, true, false]);
}

#[tokio::test]
async fn an_oversized_answer_fails_its_call_alone() {
    for transport in TRANSPORTS {
        let mock = Mock::start().await;
        let rig = Rig::new(json!({"m": mock.entry(transport)}));
        let huge = rig.call("a", "m_huge", json!({})).await;
        assert!(huge.is_error);
        assert!(huge.text.contains("larger than") || huge.text.contains("maximum size"), "{}", huge.text);
        assert_eq!(rig.say("a", "m_count").await, "1");
    }
}

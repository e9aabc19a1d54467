//! `server-everything` listens on every interface, so these run only through `tests/mcp/run`, which gives them a
//! network of their own.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use crate::{Rig, assert_has, eventually};

fn program() -> String {
    std::env::var("TROIKA_TEST_MCP_EVERYTHING").expect("run this through tests/mcp/run")
}

async fn exercise(entry: Value) {
    let rig = Rig::new(json!({"e": entry}));
    let (names, warnings) = rig.list("a").await;
    assert!(names.len() >= 10 && warnings.is_empty(), "{names:?} {warnings}");
    assert_eq!(rig.call("a", "e_echo", json!({"message": "你好"})).await.text, "Echo: 你好");
    assert_has(&rig.call("a", "e_get-sum", json!({"a": 2, "b": 40})).await.text, "42");
    assert!(rig.call("a", "e_get-sum", json!({"a": "two"})).await.is_error);
    assert_eq!(rig.call("a", "e_get-tiny-image", json!({})).await.images[0].media_type, "image/png");
    let weather = rig.call("a", "e_get-structured-content", json!({"location": "Chicago"})).await.text;
    assert!(serde_json::from_str::<Value>(&weather).unwrap()["temperature"].is_number());
    assert_has(&rig.say("a", "e_get-resource-reference").await, "[resource demo://");
    assert_has(&rig.say("a", "e_get-resource-links").await, "[link demo://");
    let slow = rig.call("a", "e_trigger-long-running-operation", json!({"duration": 1, "steps": 2})).await;
    assert_has(&slow.text, "completed");
    for (thread, state) in [("a", "Started"), ("b", "Started"), ("a", "Stopped"), ("b", "Stopped")] {
        assert_has(&rig.say(thread, "e_toggle-simulated-logging").await, state);
    }
    rig.servers.shutdown().await;
}

async fn exercise_remote(mode: &str, transport: &str, path: &str) {
    let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let mut server = Command::new(program());
    server.arg(mode).env("PORT", address.port().to_string()).stdout(Stdio::null()).stderr(Stdio::null());
    let _server = server.kill_on_drop(true).spawn().unwrap();
    eventually(async || TcpStream::connect(address).await.is_ok()).await;
    exercise(json!({"type": transport, "url": format!("http://{address}/{path}")})).await;
}

#[tokio::test]
#[ignore = "needs server-everything: tests/mcp/run"]
async fn server_everything_works_over_stdio() {
    exercise(json!({"command": program(), "args": ["stdio"]})).await;
}

#[tokio::test]
#[ignore = "needs server-everything: tests/mcp/run"]
async fn server_everything_works_over_streamable_http() {
    exercise_remote("streamableHttp", "http", "mcp").await;
}

#[tokio::test]
#[ignore = "needs server-everything: tests/mcp/run"]
async fn server_everything_works_over_legacy_sse() {
    exercise_remote("sse", "sse", "sse").await;
}

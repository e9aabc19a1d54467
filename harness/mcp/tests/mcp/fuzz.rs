use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::channel::mpsc::{UnboundedSender, unbounded};
use serde_json::{Value, json};

use crate::{Rig, mutate};

/// What a legacy server sends as it opens, in answer to `initialize`, and in answer to `tools/list`.
fn script() -> String {
    let greeting = json!({"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": {"name": "m", "version": "1"}});
    let tools = json!({"tools": [{"name": "count", "description": "预算", "inputSchema": {"type": "object"}}]});
    let answer =
        |result| format!("id: 1\nevent: message\ndata: {{\"jsonrpc\":\"2.0\",\"id\":@,\"result\":{result}}}\n\n");
    format!(": hello\r\nretry: 5\nevent: endpoint\ndata: /in?session=1\n\n|{}|{}", answer(greeting), answer(tools))
}

#[derive(Default)]
struct Stage {
    lines: Vec<String>,
    stream: Option<UnboundedSender<Result<String, Infallible>>>,
}

impl Stage {
    fn say_next(&mut self, id: &Value) {
        let line = self.lines.pop().unwrap_or_default().replace('@', &id.to_string());
        self.stream.as_ref().map(|stream| stream.unbounded_send(Ok(line)));
    }
}

#[tokio::test]
async fn a_damaged_legacy_stream_gives_tools_or_a_warning() {
    let stage = Arc::new(Mutex::new(Stage::default()));
    let (opened, asked) = (stage.clone(), stage.clone());
    let open = async move || {
        let ((stream, body), mut stage) = (unbounded(), opened.lock().unwrap());
        stage.stream = Some(stream);
        stage.say_next(&Value::Null);
        ([("content-type", "text/event-stream")], Body::from_stream(body))
    };
    let ask = async move |Json(message): Json<Value>| {
        message.get("id").inspect(|id| asked.lock().unwrap().say_next(id));
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/sse", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/sse", get(open)).route("/in", post(ask))).into_future());

    let seeds = [script()];
    for case in [script()].into_iter().chain(mutate::cases(&seeds, 100).map(|case| case.1)) {
        stage.lock().unwrap().lines = case.rsplit('|').map(String::from).collect();
        let rig = Rig::new(json!({"old": {"type": "sse", "url": url}}));
        // A server that has fallen silent closes its stream, so that no time limit has to pass.
        let hang_up = async {
            tokio::time::sleep(std::time::Duration::from_millis(if case == seeds[0] { 30_000 } else { 50 })).await;
            loop {
                stage.lock().unwrap().stream = None;
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        let (tools, warnings) = tokio::select! { listed = rig.list("a") => listed, never = hang_up => never };
        assert!(case != seeds[0] || tools == ["old_count"], "{warnings}");
        assert!(
            !warnings.contains("panic") && (warnings.is_empty() || warnings.contains("old")),
            "{warnings} {case:?}"
        );
    }
}

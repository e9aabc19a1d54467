//! Every test talks to servers of its own on loopback, and looks names up in a table.

mod guard;
mod pages;
mod providers;
mod searx;

use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use troika_config::{Bundle, Project};
use troika_core::{Result, ToolCall, ToolResult};

use crate::Web;
use crate::address::Guard;

/// Here 127.0.0.1 stands for the public internet, and the rest of loopback for a private network.
fn web_with(config: &str, env: &[(&str, &str)]) -> Web {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("config.yaml"), config).unwrap();
    let env = env.iter().copied().chain([("TROIKA_TRUST", "1")]).collect();
    let bundle: Bundle = Vec::<(String, Vec<u8>)>::new().into_iter().collect();
    let settings = Project::new(folder.path().into(), env).load(&bundle).unwrap();
    let [public, private] = [1, 2].map(|last| IpAddr::from([127, 0, 0, last]));
    let look_up = move |name: &str| match name {
        "public.test" => Ok(vec![public]),
        "private.test" => Ok(vec![private]),
        "both.test" => Ok(vec![public, private]),
        _ => Err(io::Error::other("no such name")),
    };
    Web::guarded(
        &settings,
        Guard { look_up: Arc::new(look_up), allows: |address| address == IpAddr::from([127, 0, 0, 1]) },
    )
}

fn web() -> Web {
    web_with("{}", &[])
}

async fn call(web: &Web, tool: &str, arguments: Value) -> ToolResult {
    let call = ToolCall::new(tool, arguments.as_object().unwrap().clone());
    ToolResult::new(&call, web.answer(tool, &call).await.unwrap())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(cause), "{error} lacks {cause}");
}

fn reply(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n\r\n").as_bytes(), body.as_ref()].concat()
}

fn ok(content_type: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    reply(200, &format!("content-type: {content_type}"), body)
}

struct Server {
    url: String,
    port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Gives `replies` in turn, and the last one ever after.
    async fn new(replies: Vec<Vec<u8>>) -> Self {
        Self::endless(replies, None).await
    }

    /// After each reply, sends `filler` for as long as the client listens. An empty one stalls.
    async fn endless(replies: Vec<Vec<u8>>, filler: Option<Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, requests) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(Vec::new())));
        let seen = requests.clone();
        tokio::spawn(async move {
            for reply in replies.iter().chain(replies.last().into_iter().cycle()) {
                let (mut client, mut request) = (listener.accept().await.unwrap().0, Vec::new());
                while !is_whole(&String::from_utf8_lossy(&request)) && client.read_buf(&mut request).await.unwrap() > 0
                {
                }
                seen.lock().unwrap().push(String::from_utf8(request).unwrap());
                client.write_all(reply).await.ok();
                match &filler {
                    Some(filler) if filler.is_empty() => std::future::pending().await,
                    Some(filler) => while client.write_all(filler).await.is_ok() {},
                    None => {}
                }
            }
        });
        Self { url: format!("http://127.0.0.1:{port}"), port, requests }
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn is_whole(request: &str) -> bool {
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    request.split_once("\r\n\r\n").is_some_and(|(_, body)| body.len() >= length.unwrap_or(0))
}

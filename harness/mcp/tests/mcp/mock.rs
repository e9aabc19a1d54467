//! One scripted MCP server on loopback, reached over any of the three transports.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Form, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

pub const TRANSPORTS: [&str; 3] = ["stdio", "http", "sse"];

#[derive(Clone)]
pub struct Mock {
    pub url: String,
    raw_port: u16,
    world: Arc<Mutex<World>>,
    /// Lets a call of `wait` answer.
    pub release: Arc<Notify>,
}

#[derive(Default)]
pub struct World {
    pub tools: Vec<Value>,
    pub mute: bool,
    pub endless_pages: bool,
    pub endpoint: Option<String>,
    /// The only `Authorization` that is let in. Each token issued replaces it.
    pub admits: Option<String>,
    pub token_reply: Value,
    pub token_forms: Vec<HashMap<String, String>>,
    pub headers: Vec<HeaderMap>,
    pub messages: Vec<Value>,
    pub started: usize,
    pub sessions: HashMap<usize, Session>,
}

pub struct Session {
    count: usize,
    own_tools: Vec<Value>,
    out: UnboundedSender<Value>,
    unread: Option<UnboundedReceiver<Value>>,
}

pub fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

impl Mock {
    pub async fn start() -> Self {
        Self::with_tools(["count", "die", "grow", "huge", "mute", "reply", "wait"].map(tool)).await
    }

    pub async fn with_tools(tools: impl Into<Vec<Value>>) -> Self {
        let (web, raw) = tokio::try_join!(TcpListener::bind("127.0.0.1:0"), TcpListener::bind("127.0.0.1:0")).unwrap();
        let mock = Self {
            url: format!("http://{}", web.local_addr().unwrap()),
            raw_port: raw.local_addr().unwrap().port(),
            world: Arc::new(Mutex::new(World { tools: tools.into(), ..World::default() })),
            release: Arc::default(),
        };
        let redirect = async |State(mock): State<Mock>| Redirect::temporary(mock.world().endpoint.as_ref().unwrap());
        let routes = Router::new()
            .route("/http", post(http_post).get(http_get).delete(http_delete))
            .route("/sse", get(sse_get))
            .route("/messages/{session}", post(sse_post))
            .route("/token", post(token))
            .route("/moved", post(redirect));
        tokio::spawn(axum::serve(web, routes.with_state(mock.clone())).into_future());
        let served = mock.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = raw.accept().await {
                tokio::spawn(served.clone().serve_lines(socket));
            }
        });
        mock
    }

    pub fn entry(&self, transport: &str) -> Value {
        match transport {
            "stdio" => self.script(""),
            _ => json!({"type": transport, "url": format!("{}/{transport}", self.url)}),
        }
    }

    /// A process that runs `prelude`, then joins its input and output to this mock until either side closes.
    pub fn script(&self, prelude: &str) -> Value {
        let port = self.raw_port;
        let bridge = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; (cat >&3; kill $$) <&0 >&- & exec cat <&3");
        json!({"command": "bash", "args": ["-c", format!("{prelude}\n{bridge}")]})
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn received(&self, method: &str) -> Vec<Value> {
        self.world().messages.iter().filter(|message| message["method"] == method).cloned().collect()
    }

    pub fn announce_change(&self) {
        self.world().sessions.values().for_each(Session::announce_change);
    }

    fn open(&self) -> usize {
        let ((out, unread), mut world) = (unbounded(), self.world());
        world.started += 1;
        let id = world.started;
        world.sessions.insert(id, Session { count: 0, own_tools: Vec::new(), out, unread: Some(unread) });
        id
    }

    fn outgoing(&self, id: usize) -> Option<UnboundedReceiver<Value>> {
        self.world().sessions.get_mut(&id)?.unread.take()
    }

    fn admits(&self, headers: &HeaderMap) -> Result<(), (StatusCode, String)> {
        let mut world = self.world();
        world.headers.push(headers.clone());
        let given = headers.get("authorization").map(|value| value.to_str().unwrap());
        match &world.admits {
            Some(wanted) if given != Some(wanted) => Err((StatusCode::UNAUTHORIZED, format!("{given:?} is wrong"))),
            _ => Ok(()),
        }
    }

    /// `None` for a notification, and when the session dies of it.
    async fn answer(&self, id: usize, message: Value) -> Option<Value> {
        self.world().messages.push(message.clone());
        let (request, params) = (message.get("id")?, &message["params"]);
        if self.world().mute || params["name"] == "mute" {
            std::future::pending::<()>().await;
        }
        if params["name"] == "wait" {
            self.release.notified().await;
        }
        let mut world = self.world();
        let World { sessions, tools, endless_pages, .. } = &mut *world;
        let session = sessions.get_mut(&id)?;
        let text = |text: String| json!({"result": {"content": [{"type": "text", "text": text}]}});
        let reply = match (message["method"].as_str()?, params["name"].as_str().unwrap_or_default()) {
            ("initialize", _) => json!({"result": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": true}},
                "serverInfo": {"name": "mock", "version": "1"},
            }}),
            ("tools/list", _) => {
                let start = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
                let mut rest = tools.iter().chain(&session.own_tools).skip(start);
                let page: Vec<_> = rest.by_ref().take(4).collect();
                let next = (*endless_pages || rest.next().is_some()).then(|| (start + 4).to_string());
                json!({"result": {"tools": page, "nextCursor": next}})
            }
            (_, "count") => {
                session.count += 1;
                text(session.count.to_string())
            }
            (_, "die") => return sessions.remove(&id).and(None),
            (_, "grow") => {
                session.own_tools.push(tool("grown"));
                session.announce_change();
                text("grown".into())
            }
            (_, "huge") => text("x".repeat(33 << 20)),
            (_, "reply") => params["arguments"].clone(),
            (_, name) => text(format!("{name} {}", params["arguments"])),
        };
        Some(crate::with(json!({"jsonrpc": "2.0", "id": request}), reply))
    }

    fn answer_later(&self, id: usize, message: Value) {
        let mock = self.clone();
        tokio::spawn(async move {
            let reply = mock.answer(id, message).await?;
            mock.world().sessions.get(&id)?.out.unbounded_send(reply).ok()
        });
    }

    async fn serve_lines(self, socket: TcpStream) {
        socket.set_nodelay(true).unwrap();
        let (id, (read, mut write)) = (self.open(), socket.into_split());
        let (mut outgoing, mut lines) = (self.outgoing(id).unwrap(), BufReader::new(read).lines());
        loop {
            tokio::select! {
                line = lines.next_line() => match line {
                    Ok(Some(line)) => self.answer_later(id, serde_json::from_str(&line).unwrap()),
                    _ => break,
                },
                message = outgoing.next() => match message {
                    Some(message) => drop(write.write_all(format!("{message}\n").as_bytes()).await),
                    None => break,
                },
            }
        }
        self.world().sessions.remove(&id);
    }

    /// The session ends when the client drops the stream, if `first` makes it a legacy one.
    fn events(&self, id: usize, first: Option<Event>) -> Response {
        let Some(outgoing) = self.outgoing(id) else { return StatusCode::NOT_FOUND.into_response() };
        let end = first.is_some().then(|| EndOnDrop(self.clone(), id));
        let messages = outgoing.map(move |message| {
            let _held = &end;
            Event::default().data(message.to_string())
        });
        Sse::new(futures::stream::iter(first).chain(messages).map(Ok::<_, Infallible>)).into_response()
    }
}

impl Session {
    fn announce_change(&self) {
        let _ = self.out.unbounded_send(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
    }
}

struct EndOnDrop(Mock, usize);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.world().sessions.remove(&self.1);
    }
}

type Handled = Result<Response, (StatusCode, String)>;

fn session_id(headers: &HeaderMap) -> Option<usize> {
    headers.get("mcp-session-id")?.to_str().ok()?.parse().ok()
}

async fn http_post(State(mock): State<Mock>, headers: HeaderMap, Json(message): Json<Value>) -> Handled {
    mock.admits(&headers)?;
    let id = session_id(&headers).unwrap_or_else(|| mock.open());
    Ok(match mock.answer(id, message).await {
        Some(reply) => ([("mcp-session-id", id.to_string())], Json(reply)).into_response(),
        None if mock.world().sessions.contains_key(&id) => StatusCode::ACCEPTED.into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    })
}

async fn http_get(State(mock): State<Mock>, headers: HeaderMap) -> Response {
    mock.events(session_id(&headers).unwrap_or_default(), None)
}

async fn http_delete(State(mock): State<Mock>, headers: HeaderMap) {
    mock.world().sessions.remove(&session_id(&headers).unwrap());
}

async fn sse_get(State(mock): State<Mock>, headers: HeaderMap) -> Handled {
    mock.admits(&headers)?;
    let id = mock.open();
    let endpoint = mock.world().endpoint.clone().unwrap_or(format!("/messages/{id}"));
    Ok(mock.events(id, Some(Event::default().event("endpoint").data(endpoint))))
}

async fn sse_post(State(mock): State<Mock>, Path(id): Path<usize>, headers: HeaderMap, body: Json<Value>) -> Handled {
    mock.admits(&headers)?;
    mock.answer_later(id, body.0);
    Ok(StatusCode::ACCEPTED.into_response())
}

/// Answers `token_reply`, with the number of the request for each `#`.
async fn token(State(mock): State<Mock>, Form(form): Form<HashMap<String, String>>) -> String {
    let mut world = mock.world();
    world.token_forms.push(form);
    let number = world.token_forms.len().to_string();
    world.admits = Some(format!("Bearer access-token-{number}"));
    world.token_reply.to_string().replace('#', &number)
}

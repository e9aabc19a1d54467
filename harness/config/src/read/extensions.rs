//! `extensions_config.json`, also with entries pasted from Claude Desktop or Cursor.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Findings;
use super::node::{Node, Unset};
use super::table::{NO_OTHERS, Others, Table};
use crate::syntax::Source;
use crate::syntax::mask::quote;
use crate::{Diagnostic, Env, Extensions, McpCommand, McpEndpoint, McpServer, McpTransport, OAuth, Secret};

#[derive(Clone, Copy)]
enum Kind {
    Stdio,
    Http,
    Sse,
}

const KINDS: [(&str, Kind); 6] = [
    ("stdio", Kind::Stdio),
    ("http", Kind::Http),
    ("sse", Kind::Sse),
    ("streamable-http", Kind::Http),
    ("streamable_http", Kind::Http),
    ("streamableHttp", Kind::Http),
];

/// Adds what `source` says to `extensions`; a server or toggle replaces one of the same name.
pub(crate) fn read(source: &Source, env: &Env, extensions: &mut Extensions, findings: &mut Findings) {
    super::read(source, env, findings, |root| {
        root.table(Others::Kept("middlewares mcpInterceptors"), |root| {
            for node in ["mcpServers", "mcp_servers", "servers"].into_iter().filter_map(|key| root.get(key)) {
                extensions.mcp_servers.extend(servers(&node).unwrap_or_default());
            }
            root.node.map::<(), Vec<_>>(|key, node| {
                if key != "skills" && ["command", "url"].iter().any(|key| node.value[key].is_string()) {
                    node.warn("looks like an MCP server, but is not used here", "move it into `mcpServers`");
                }
                None
            });
            let toggles: Option<BTreeMap<_, _>> = root.read("skills", |node| node.map(|_, node| toggle(&node)));
            extensions.skills.extend(toggles.unwrap_or_default());
        })
    });
}

fn toggle(node: &Node) -> Option<bool> {
    if !node.value.is_object() {
        return node.flag();
    }
    node.table(Others::Kept(""), |table| enabled(table))
}

fn enabled(table: &Table) -> bool {
    table.read("enabled", Node::flag).unwrap_or(true) & !table.read("disabled", Node::flag).unwrap_or(false)
}

fn servers(node: &Node) -> Option<Vec<(String, McpServer)>> {
    if !node.value.is_array() {
        return node.map(|name, node| Some(server(name, &node)));
    }
    let mut names = Vec::new();
    node.list(|node| {
        let Some(name) = node.value.get("name").and_then(|name| name.as_str()).filter(|name| !name.is_empty()) else {
            node.warn("has no `name`, so it is skipped", "add one");
            return None;
        };
        if names.contains(&name) {
            node.warn("repeats the name of an earlier server, so it is skipped", "rename or remove it");
            return None;
        }
        names.push(name);
        Some((name.to_owned(), server(name, &node)))
    })
}

fn server(name: &str, node: &Node) -> McpServer {
    let mut server = McpServer {
        enabled: true,
        description: String::new(),
        transport: Err(Diagnostic::error("the entry is empty").help("give it a `command` or a `url`")),
        tool_name_prefix: true,
        session_init_timeout: Duration::from_secs(60),
        tool_call_timeout: None,
    };
    let (transport, problem) = node.catch(|| {
        node.table(Others::Kept("routing tools task_toolsets"), |table| {
            server.enabled = enabled(table);
            table.node.unset = if server.enabled { Unset::Warning } else { Unset::Nothing };
            table.set("description", &mut server.description, Node::verbatim);
            table.set("tool_name_prefix", &mut server.tool_name_prefix, Node::flag);
            table.set("session_init_timeout", &mut server.session_init_timeout, Node::duration);
            table.set("tool_call_timeout", &mut server.tool_call_timeout, Node::duration);
            transport(table)
        })?
    });
    server.transport = problem.map(Err).or(transport.map(Ok)).unwrap_or(server.transport);
    if let (true, Err(problem)) = (server.enabled, &server.transport) {
        let message = format!("the MCP server {} is skipped: {}", quote(name), problem.message);
        node.report(Diagnostic { is_warning: true, message, ..problem.clone() });
    }
    server
}

fn transport(table: &Table) -> Option<McpTransport> {
    // Known to the table whichever transport reads them.
    let (command, url) = (table.get("command"), table.any("url serverUrl httpUrl"));
    table.any("name args env cwd headers oauth auth");
    let is_sse = |url: &Node| {
        url.value
            .as_str()
            .and_then(|url| url.split('?').next())
            .is_some_and(|url| url.trim_end_matches('/').ends_with("/sse"))
    };
    let kind = match (table.any("type transport"), &command, &url) {
        (Some(kind), ..) => kind.choice(&KINDS)?,
        (None, None, Some(url)) if is_sse(url) => Kind::Sse,
        (None, None, Some(_)) => Kind::Http,
        (None, ..) => Kind::Stdio,
    };
    Some(match kind {
        Kind::Stdio => McpTransport::Stdio(McpCommand {
            command: table.require("command", "npx")?.word()?,
            args: table.read("args", |list| list.list(|node| node.expanded().map(Secret::new))).unwrap_or_default(),
            env: table.read("env", Node::pairs).unwrap_or_default(),
            cwd: table.read("cwd", Node::host_path),
        }),
        Kind::Http => McpTransport::Http(endpoint(table)?),
        Kind::Sse => McpTransport::Sse(endpoint(table)?),
    })
}

fn address(table: &Table, keys: &'static str) -> Option<String> {
    let node = table.require(keys, "https://example.com/mcp")?;
    node.word().and_then(|_| node.url())
}

fn endpoint(table: &Table) -> Option<McpEndpoint> {
    let url = address(table, "url serverUrl httpUrl")?.into();
    let headers = table.read("headers", Node::pairs).unwrap_or_default();
    let mut endpoint = McpEndpoint { url, headers, oauth: table.read("oauth", oauth) };
    match table.get("auth") {
        Some(auth) if auth.value.get("token_url").is_some() => endpoint.oauth = oauth(&auth),
        Some(auth) => endpoint.headers.extend(bearer(&auth).map(|value| ("Authorization".into(), value))),
        None => {}
    }
    Some(endpoint)
}

/// `"auth": "TOKEN"` or `"auth": {"type": "bearer", "token": "TOKEN"}`.
fn bearer(auth: &Node) -> Option<Secret> {
    let token = match auth.value.is_object() {
        true => auth.table(NO_OTHERS, |table| {
            table.read("type", |node| node.choice(&[("bearer", ())]));
            table.require("token", "$MY_TOKEN")?.secret()
        })??,
        false => auth.secret()?,
    };
    Some(format!("Bearer {}", token.expose().trim_start_matches("Bearer ")).into())
}

fn oauth(node: &Node) -> Option<Box<OAuth>> {
    if node.value.get("enabled").is_some_and(|enabled| enabled == false) {
        return None;
    }
    node.table(Others::Kept(""), |table| {
        let text = |key, default: &str| table.read(key, Node::text).unwrap_or_else(|| default.into());
        let grants = [("client_credentials", false), ("refresh_token", true)];
        let refreshes = table.read("grant_type", |node| node.choice(&grants)).unwrap_or(false);
        table.get("refresh_token");
        let oauth = OAuth {
            token_url: address(table, "token_url").unwrap_or_default(),
            refresh_token: refreshes
                .then(|| table.require("refresh_token", "$MY_TOKEN").filter(|node| node.word().is_some())?.secret())
                .flatten(),
            client_id: table.read("client_id", Node::text),
            client_secret: table.read("client_secret", Node::secret),
            scope: table.read("scope", Node::text),
            audience: table.read("audience", Node::text),
            extra_token_params: table.read("extra_token_params", Node::pairs).unwrap_or_default(),
            token_field: text("token_field", "access_token"),
            token_type_field: text("token_type_field", "token_type"),
            expires_in_field: text("expires_in_field", "expires_in"),
            default_token_type: text("default_token_type", "Bearer"),
            refresh_skew: Duration::from_secs(table.read("refresh_skew_seconds", |node| node.seconds(0)).unwrap_or(60)),
        };
        enabled(table).then(|| Box::new(oauth))
    })?
}

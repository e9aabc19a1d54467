use troika_config::{McpTransport, Settings};

use crate::{Folder, KEY, assert_mentions};

fn with(text: &str) -> Folder {
    Folder::new().var("TOKEN", KEY).file("extensions_config.json", text)
}

fn transport<'a>(settings: &'a Settings, name: &str) -> &'a McpTransport {
    settings.extensions.mcp_servers[name].transport.as_ref().unwrap()
}

#[test]
fn entries_pasted_from_other_programs_load() {
    let settings = with(
        r#"{ // pasted
          "mcpServers": {
            "files": {"command": "npx", "args": ["-y", 8080, "echo $OWN",], "env": {"T": "${env:TOKEN}"}, "autoApprove": []},
            "web": {"url": "https://example.com//mcp", /* no type */ "disabled": true},
            "old": {"url": "https://example.com/sse", "disabled": true},
            "new": {"type": "streamable-http", "url": "https://example.com/sse", "enabled": "no"},
          },
        }"#,
    )
    .load();
    let McpTransport::Stdio(files) = transport(&settings, "files") else { panic!() };
    assert_eq!(files.args, ["-y".into(), "8080".into(), "echo $OWN".into()]);
    assert_eq!(files.env["T"].expose(), KEY);
    assert!(matches!(transport(&settings, "web"), McpTransport::Http(web) if web.url.expose().ends_with("//mcp")));
    assert!(matches!(transport(&settings, "old"), McpTransport::Sse(_)));
    assert!(matches!(transport(&settings, "new"), McpTransport::Http(_)));
    assert_eq!(settings.extensions.mcp_servers.values().filter(|server| server.enabled).count(), 1);
}

#[test]
fn the_array_form_takes_a_token_or_oauth() {
    let settings = with(
        r#"{"mcp_servers": [
          {"name": "a", "transport": "sse", "url": "http://a", "auth": "$TOKEN"},
          {"name": "b", "url": "http://b", "oauth": {"token_url": "http://t", "client_secret": "oauth-secret-1"}}
        ]}"#,
    )
    .load();
    let McpTransport::Sse(a) = transport(&settings, "a") else { panic!() };
    assert_eq!(a.headers["Authorization"].expose(), format!("Bearer {KEY}"));
    let McpTransport::Http(b) = transport(&settings, "b") else { panic!() };
    assert_eq!(b.oauth.as_ref().unwrap().token_field, "access_token");
    assert_eq!(settings.redactor().redact("oauth-secret-1"), "***");
}

#[test]
fn a_bad_server_is_skipped_with_its_reason() {
    let cases = [
        (r#"{"type": "websocket", "url": "http://a"}"#, "stdio, http, sse"),
        (r#"{"type": "http"}"#, "has no `url`"),
        (r#"{"command": "x", "enable": false}"#, "`enabled`"),
        (r#"{"command": "x", "args": "-y"}"#, "must be a list"),
        (r#"{"url": "http://a", "oauth": {}}"#, "token_url"),
        ("7", "set of keys"),
    ];
    for (entry, reason) in cases {
        let folder = with(&format!("{{\"mcpServers\": {{\n\"good\": {{\"command\": \"x\"}},\n\"bad\": {entry}\n}}}}"));
        let usable: Vec<_> =
            folder.load().extensions.mcp_servers.values().map(|server| server.transport.is_ok()).collect();
        assert_eq!(usable, [true, false], "{entry}");
        assert_mentions(&folder.warnings()[0], &["extensions_config.json:3", "`bad` is skipped", reason]);
    }
}

#[test]
fn an_unset_variable_is_empty_and_warned_of_only_where_it_matters() {
    let entry = |enabled| {
        format!(r#"{{"mcpServers": {{"a": {{"enabled": {enabled}, "command": "x", "env": {{"T": "$NONE"}}}}}}}}"#)
    };
    assert_eq!(with(&entry(false)).warnings(), [""; 0]);
    assert_mentions(&with(&entry(true)).warnings()[0], &["NONE"]);
    assert!(
        matches!(transport(&with(&entry(true)).load(), "a"), McpTransport::Stdio(a) if a.env["T"].expose().is_empty())
    );
}

#[test]
fn skills_are_on_unless_switched_off() {
    let extensions = with(r#"{"skills": {"a": {"enabled": false}, "b": false, "c": {}}}"#).load().extensions;
    assert_eq!(["a", "b", "c", "d"].map(|name| extensions.skill_enabled(name)), [false, false, true, true]);
}

#[test]
fn a_broken_file_names_its_line() {
    assert_mentions(&with("{\n\"skills\": {\"tide-tab").error(), &["extensions_config.json:2"]);
    assert_mentions(&with("{\n\"skils\": {}}").error(), &["extensions_config.json:2", "`skills`"]);
    assert_mentions(&with("{\"skills\": {\"a\": false,\n\"a\": true}}").error(), &["json:2", "duplicate key `a`"]);
}

#[test]
fn a_server_pasted_outside_its_section_is_pointed_out() {
    assert_mentions(&with(r#"{"note": 1, "git": {"command": "x"}}"#).warnings()[0], &["`git`", "`mcpServers`"]);
}

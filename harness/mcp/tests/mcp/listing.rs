use std::collections::HashSet;

use serde_json::{Value, json};
use troika_core::Effect;
use troika_mcp::ServerState;

use crate::mock::{Mock, TRANSPORTS, tool};
use crate::{Rig, assert_has, eventually, with};

fn shaped(name: &str, schema: Value) -> Value {
    json!({"name": name, "inputSchema": schema})
}

#[tokio::test]
async fn wanted_servers_are_listed_once_over_all_pages() {
    let (wanted, unwanted) = (Mock::with_tools(["e", "d", "c", "b", "a"].map(tool)).await, Mock::start().await);
    let rig = Rig::new(json!({"unwanted": unwanted.entry("stdio"), "m": wanted.entry("stdio")}));
    let list = |thread| rig.servers.tools(thread, |server| server == "m");
    let (first, second) = tokio::join!(list("a"), list("b"));
    for (tools, warnings) in [first, second, list("c").await] {
        let names: Vec<_> = tools.iter().map(|tool| tool.spec().name.clone()).collect();
        assert_eq!(names, ["m_a", "m_b", "m_c", "m_d", "m_e"]);
        assert_eq!((tools[0].spec().group.as_deref(), warnings), (Some("mcp:m"), vec![]));
    }
    assert_eq!((wanted.received("tools/list").len(), unwanted.world().started), (2, 0));
    assert_eq!(rig.status().state, ServerState::Idle);
    assert_eq!(rig.servers.status()[1].tools[0].name, "m_a");
}

#[tokio::test]
async fn a_list_without_end_is_cut() {
    let mock = Mock::start().await;
    mock.world().endless_pages = true;
    let (names, warning) = Rig::new(json!({"m": mock.entry("http")})).list("a").await;
    assert_eq!(names.len(), 7);
    assert_has(&warning, "cut at 7 tools");
}

#[tokio::test]
async fn a_change_of_the_whole_server_reaches_every_thread() {
    for transport in TRANSPORTS {
        let mock = Mock::start().await;
        let rig = Rig::new(json!({"m": mock.entry(transport)}));
        rig.say("a", "m_count").await;
        mock.world().tools = vec![tool("new")];
        mock.announce_change();
        eventually(async || rig.list("b").await.0 == ["m_new"] && rig.list("a").await.0 == ["m_new"]).await;
    }
}

#[tokio::test]
async fn a_tool_that_one_thread_unlocks_is_shown_to_no_other() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("stdio")}));
    rig.say("a", "m_grow").await;
    eventually(async || rig.list("a").await.0.contains(&"m_grown".into())).await;
    assert_eq!(rig.list("b").await.0.len(), 7);
}

#[tokio::test]
async fn awkward_names_become_distinct_legal_and_stable_and_reach_their_tool() {
    let long = "x".repeat(70);
    let (one, two) = (format!("{long}1{long}"), format!("{long}2{long}"));
    let remote = ["b_c", "c", "f.g", "f_g", "查询", "删除", "bash", "task", "9lives", &one, &two];
    let mut mocks = Vec::new();
    for _ in 0..4 {
        mocks.push(Mock::with_tools(remote.map(tool)).await);
    }
    let bare = |mock: &Mock| with(mock.entry("http"), json!({"tool_name_prefix": false}));
    let mut entries =
        json!({"a": mocks[0].entry("http"), "a_b": mocks[1].entry("http"), "p": bare(&mocks[2]), "q": bare(&mocks[3])});
    let rig = Rig::new(entries.clone());
    let (names, _) = rig.list("t").await;
    assert_eq!(names.iter().collect::<HashSet<_>>().len(), 4 * remote.len());
    for name in &names {
        assert!(name.len() <= 64 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'), "{name}");
        assert!(!["bash", "task"].contains(&name.as_str()) && !name.as_bytes()[0].is_ascii_digit());
    }
    for (mock, names) in mocks.iter().zip(names.chunks(remote.len())) {
        let mut reached = HashSet::new();
        for name in names {
            reached.insert(rig.say("t", name).await);
        }
        assert_eq!(reached, remote.map(|name| format!("{name} {{}}")).into());
        assert_eq!(mock.received("tools/call").len(), remote.len());
    }
    assert_eq!(rig.say("t", "a_f_g").await, "f_g {}");
    assert_eq!(Rig::new(entries.clone()).list("t").await.0, names);

    entries["a"]["enabled"] = false.into();
    rig.configure(entries);
    assert_eq!(rig.list("t").await.0, names[remote.len()..]);
}

#[tokio::test]
async fn schemas_that_providers_refuse_are_adapted() {
    let text = json!({"type": "string"});
    let branch =
        |kind: u8, key: &str| json!({"properties": {"kind": {"const": kind}, key: text}, "required": ["kind", key]});
    let both = json!({"kind": {"anyOf": [{"const": 1}, {"const": 2}]}, "a": text, "b": text});
    let defs = json!({"In": {"properties": {"a": text}, "required": ["a"], "allOf": [{"$ref": "#/$defs/In"}]}});
    let cases = [
        (json!({}), json!({"properties": {}})),
        (json!(null), json!({"properties": {}})),
        (json!({"properties": null, "required": ["gone"], "not": {}}), json!({"properties": {}})),
        (json!({"anyOf": [branch(1, "a"), branch(2, "b")]}), json!({"properties": both, "required": ["kind"]})),
        (json!({"oneOf": [branch(1, "a"), text, branch(2, "b")]}), json!({"properties": both, "required": ["kind"]})),
        (
            json!({"allOf": [{"$ref": "#/$defs/In"}, {"properties": {"b": text}}], "$defs": defs}),
            json!({"properties": {"a": text, "b": text}, "required": ["a"], "$defs": defs}),
        ),
        (
            json!({"properties": {"a": {"type": "array", "required": true}, "b": {"$ref": "#/nowhere"}, "type": true}}),
            json!({"properties": {"a": {"type": "array", "items": {}}, "b": {}, "type": {}}}),
        ),
    ];
    for (given, adapted) in cases {
        let mock = Mock::with_tools([shaped("t", given)]).await;
        let spec = Rig::new(json!({"m": mock.entry("http")})).tool("m_t").await.spec();
        assert_eq!(spec.parameters, with(adapted, json!({"type": "object"})));
    }
}

#[tokio::test]
async fn an_argument_with_an_illegal_name_is_renamed_there_and_back() {
    let mock = Mock::with_tools([shaped("t", json!({"properties": {"$top": {}}, "required": ["$top"]}))]).await;
    let rig = Rig::new(json!({"m": mock.entry("http")}));
    assert_eq!(rig.tool("m_t").await.spec().parameters["required"], json!(["_top"]));
    assert_eq!(rig.call("a", "m_t", json!({"_top": 1})).await.text, r#"t {"$top":1}"#);
}

#[tokio::test]
async fn a_hopeless_tool_is_left_out_alone() {
    let vast = shaped("vast", json!({"description": "x".repeat(200_000)}));
    let tools = [shaped("list", json!({"type": "array"})), json!(7), json!({}), tool("good"), tool("good"), vast];
    let mock = Mock::with_tools(tools).await;
    let (names, warnings) = Rig::new(json!({"m": mock.entry("stdio")})).list("a").await;
    assert_eq!(names, ["m_good"]);
    for part in ["\"list\" is left out", "\"vast\" is left out", "without a usable name"] {
        assert_has(&warnings, part);
    }
}

#[tokio::test]
async fn descriptions_are_bounded_and_only_a_hint_makes_a_tool_read_only() {
    let reads = with(tool("reads"), json!({"annotations": {"readOnlyHint": true}, "description": "长".repeat(9000)}));
    let mock = Mock::with_tools([reads, with(tool("other"), json!({"annotations": {"idempotentHint": true}}))]).await;
    let rig = Rig::new(json!({"m": mock.entry("http")}));
    let (reads, other) = (rig.tool("m_reads").await.spec(), rig.tool("m_other").await.spec());
    assert_eq!((reads.effect, other.effect), (Effect::ReadOnly, Effect::Writes));
    assert!((4000..4200).contains(&reads.description.len()));
}

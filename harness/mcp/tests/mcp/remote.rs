use serde_json::{Value, json};

use crate::mock::Mock;
use crate::{Rig, assert_has, with};

fn with_oauth(mock: &Mock, transport: &str, fields: Value) -> Value {
    let client = json!({"token_url": format!("{}/token", mock.url), "client_id": "me", "client_secret": "hush-hush-1"});
    with(mock.entry(transport), json!({"oauth": with(client, fields)}))
}

#[tokio::test]
async fn headers_go_with_every_request() {
    for transport in ["http", "sse"] {
        let mock = Mock::start().await;
        let headers = json!({"headers": {"X-Team": "blue", "Accept": "*/*", "Content-Type": "application/json"}});
        let rig = Rig::new(json!({"m": with(mock.entry(transport), headers)}));
        assert_eq!(rig.say("a", "m_count").await, "1");
        let seen = mock.world().headers.clone();
        assert!(seen.len() >= 5 && seen.iter().all(|headers| headers["x-team"] == "blue"));
    }
}

#[tokio::test]
async fn a_session_that_the_server_disowns_in_an_error_is_replaced() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("http")}));
    let error = |message| json!({"error": {"code": -32000, "message": message}});
    for reply in [with(error("Bad Request"), json!({"id": null})), error("Bad Request: No valid session ID provided")] {
        assert_eq!(rig.say("a", "m_count").await, "1");
        assert_has(&rig.call("a", "m_reply", reply).await.text, "Bad Request");
    }
    assert_eq!(rig.say("a", "m_count").await, "1");
}

#[tokio::test]
async fn an_entry_without_a_type_finds_a_legacy_server() {
    let mock = Mock::start().await;
    let url = format!("{}/sse", mock.url);
    let rig = Rig::new(json!({"bare": {"url": url}, "mistaken": {"type": "http", "url": url}}));
    assert_eq!([rig.say("a", "bare_count").await, rig.say("a", "mistaken_count").await], ["1", "1"]);
}

#[tokio::test]
async fn neither_an_endpoint_event_nor_a_redirect_leads_to_another_origin() {
    let (mock, other) = (Mock::start().await, Mock::start().await);
    let moved = json!({"type": "http", "url": format!("{}/moved", mock.url)});
    mock.world().endpoint = Some(format!("{}/http", other.url));
    let (names, warnings) = Rig::new(json!({"legacy": mock.entry("sse"), "moved": moved})).list("a").await;
    assert_has(&warnings, "another origin");
    assert_has(&warnings, "307");
    assert!(names.is_empty() && other.world().headers.is_empty());

    mock.world().endpoint = Some("/http".into());
    assert_eq!(Rig::new(json!({"moved": moved})).say("a", "moved_count").await, "1");
}

#[tokio::test]
async fn a_client_token_is_shared_by_threads_and_fetched_again_after_a_401() {
    for transport in ["http", "sse"] {
        let mock = Mock::start().await;
        mock.world().token_reply = json!({"jwt": "access-token-#", "kind": "bearer", "ttl": "3600", "expires_in": 0});
        let fields = json!({
            "scope": "read", "audience": "api", "extra_token_params": {"tenant": "t1"}, "default_token_type": "Other",
            "token_field": "jwt", "token_type_field": "kind", "expires_in_field": "ttl",
        });
        let rig = Rig::new(json!({"m": with_oauth(&mock, transport, fields)}));
        assert_eq!([rig.say("a", "m_count").await, rig.say("b", "m_count").await], ["1", "1"]);
        let form = json!({
            "grant_type": "client_credentials", "client_id": "me", "client_secret": "hush-hush-1",
            "scope": "read", "audience": "api", "tenant": "t1",
        });
        assert_eq!(json!(mock.world().token_forms), json!([form]));

        mock.world().admits = Some("revoked".into());
        let counts = tokio::join!(rig.say("a", "m_count"), rig.say("b", "m_count"));
        assert_eq!((counts, mock.world().token_forms.len()), (("2".into(), "2".into()), 2));

        let echo = json!({"result": {"content": [{"type": "text", "text": "got access-token-2"}]}});
        assert_eq!(rig.call("a", "m_reply", echo).await.text, "got ***");
    }
}

#[tokio::test]
async fn a_token_is_refreshed_before_it_expires_and_a_rotated_one_outlives_a_toggle() {
    let mock = Mock::start().await;
    mock.world().token_reply =
        json!({"access_token": "access-token-#", "refresh_token": "refresh-#", "expires_in": 90});
    let fields = json!({"grant_type": "refresh_token", "refresh_token": "refresh-0", "refresh_skew_seconds": 90});
    let entry = with_oauth(&mock, "sse", fields);
    let rig = Rig::new(json!({"m": entry}));
    assert_eq!(rig.say("a", "m_count").await, "1");
    rig.configure(json!({"m": with(entry.clone(), json!({"enabled": false}))}));
    rig.configure(json!({"m": entry}));
    assert_eq!(rig.say("a", "m_count").await, "1");

    let world = mock.world();
    assert_eq!(world.token_forms.len(), world.headers.len());
    for (number, form) in world.token_forms.iter().enumerate() {
        assert_eq!([&form["grant_type"], &form["refresh_token"]], ["refresh_token", &format!("refresh-{number}")]);
    }
}

#[tokio::test]
async fn a_second_401_is_final() {
    let mock = Mock::start().await;
    mock.world().token_reply = json!({"access_token": "access-token-#"});
    let rig = Rig::new(json!({"m": with_oauth(&mock, "http", json!({}))}));
    rig.list("a").await;
    mock.world().admits = Some("revoked".into());
    mock.world().token_reply = json!({"access_token": "never-good-#"});
    let refused = rig.say("a", "m_count").await;
    assert_has(&refused, "401");
    assert!(!refused.contains("never-good"), "{refused}");
    assert_eq!(mock.world().token_forms.len(), 2);
}

#[tokio::test]
async fn no_secret_shows_in_warnings_or_status() {
    let mock = Mock::start().await;
    mock.world().admits = Some("nobody".into());
    mock.world().token_reply = json!({"error": "invalid_client", "error_description": "hush-hush-1 is wrong"});
    let quotes = "printf '\\033[2J'>&2; echo $SETTING $2 $3 >&2; exit 1";
    let rig = Rig::new(json!({
        "header": with(mock.entry("http"), json!({"headers": {"Authorization": "Bearer hush-hush-2"}})),
        "address": {"type": "sse", "url": format!("{}/hush-hush-hush-hush-3?k=hush-hush-4", mock.url)},
        "issuer": with_oauth(&mock, "http", json!({})),
        "process": {
            "command": "sh",
            "args": ["-c", quotes, "sh", "--token", "hush-hush-5", "postgres://me:hush-hush-6@db/x"],
            "env": {"SETTING": "hush-hush-7"},
        },
    }));
    let shown = format!("{:?} {}", rig.list("a").await, json!(rig.servers.status()));
    for part in ["401", "404", "invalid_client", "*** *** postgres://me:***@db/x"] {
        assert_has(&shown, part);
    }
    assert!(!shown.contains("hush") && !shown.contains("\\u001b"), "{shown}");
}

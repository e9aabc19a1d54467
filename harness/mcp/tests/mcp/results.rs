use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::mock::Mock;
use crate::{Rig, assert_has};

#[tokio::test]
async fn every_kind_of_result_becomes_text() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("stdio")}));
    let text = |text| json!({"type": "text", "text": text});
    let block = |block| json!({"content": [block]});
    let cases = [
        (json!({"content": [text("one"), text("二")]}), "one\n二"),
        (json!({"content": []}), "(no output)"),
        (json!({}), "(no output)"),
        (json!({"content": [text("no such row")], "isError": true}), "Error: no such row"),
        (json!({"structuredContent": {"n": 1}}), r#"{"n":1}"#),
        (json!({"content": [text("Done")], "structuredContent": {"n": 1}}), "Done\n{\"n\":1}"),
        (json!({"content": [text("{ \"n\": 1 }")], "structuredContent": {"n": 1}}), "{ \"n\": 1 }"),
        (json!({"content": [text("hi")], "structuredContent": {"result": "hi"}}), "hi"),
        (block(json!({"type": "resource", "resource": {"uri": "a:b", "text": "hi"}})), "[resource a:b]\nhi"),
        (block(json!({"type": "resource", "resource": {"uri": "a:b", "blob": "aGk="}})), "[resource a:b]\nhi"),
        (block(json!({"type": "resource_link", "uri": "a:b", "name": "notes"})), "[link a:b] notes"),
        (block(json!({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"})), "[audio/wav, 3 bytes, not shown]"),
        (block(json!({"type": "image", "mimeType": "image/png", "data": "!"})), "[image/png: not valid base64]"),
        (json!({"content": [{"type": "smell"}, text("hi")], "_meta": {}}), "{\"type\":\"smell\"}\nhi"),
    ];
    for (result, expected) in cases {
        let output = rig.call("a", "m_reply", json!({"result": result})).await;
        assert_eq!((output.text.as_str(), output.is_error), (expected, expected.starts_with("Error")));
    }
}

#[tokio::test]
async fn an_image_is_kept_under_its_true_type() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("http")}));
    let png = b"\x89PNG\r\n\x1a\npixels";
    let image = json!({"type": "image", "mimeType": "image/jpeg", "data": STANDARD.encode(png)});
    let output = rig.call("a", "m_reply", json!({"result": {"content": [image]}})).await;
    assert_eq!(output.images[0].media_type, "image/png");
    assert_eq!(std::fs::read(rig.context("a").image_dir.join(&output.images[0].file)).unwrap(), png);
}

#[tokio::test]
async fn a_protocol_error_goes_to_the_model_and_keeps_the_session() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": mock.entry("sse")}));
    rig.say("a", "m_count").await;
    let refused = rig.call("a", "m_reply", json!({"error": {"code": -32602, "message": "city is missing"}})).await;
    assert_has(&refused.text, "city is missing");
    assert!(refused.is_error);
    assert_eq!(rig.say("a", "m_count").await, "2");
}

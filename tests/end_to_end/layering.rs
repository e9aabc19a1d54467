//! The crates' order, as docs/architecture.md gives it.

use std::process::Command;

use serde_json::Value;

const ROWS: [&str; 8] = [
    "core",
    "config",
    "model local-model store sandbox skills tools mcp documents",
    "web media",
    "runtime",
    "research",
    "server",
    "harness",
];
const CONFINED: [(&str, &str); 7] = [
    ("rig-core", "model"),
    ("candle-core", "local-model"),
    ("sqlx", "store"),
    ("rusqlite", "store"),
    ("rmcp", "mcp"),
    ("bollard", "sandbox"),
    ("axum", "server"),
];

/// Each of Troika's crates with each of its dependencies, leaving out those of its tests.
fn dependencies() -> Vec<(String, String)> {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut pairs = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let Some(user) = package["name"].as_str().unwrap().strip_prefix("troika-") else { continue };
        let used = package["dependencies"].as_array().unwrap().iter().filter(|used| used["kind"].is_null());
        pairs.extend(used.map(|used| (user.to_owned(), used["name"].as_str().unwrap().to_owned())));
    }
    assert!(pairs.contains(&("runtime".into(), "troika-core".into())));
    pairs
}

fn row(name: &str) -> usize {
    let found = ROWS.iter().position(|row| row.split(' ').any(|listed| listed == name));
    found.unwrap_or_else(|| panic!("{name} is in no row"))
}

#[test]
fn a_crate_uses_only_those_in_earlier_rows() {
    for (user, used) in dependencies() {
        assert!(used.strip_prefix("troika-").is_none_or(|used| row(used) < row(&user)), "{user} uses {used}");
    }
}

#[test]
fn each_outside_concern_has_one_crate() {
    for (user, used) in dependencies() {
        assert!(CONFINED.iter().all(|(library, owner)| used != *library || user == *owner), "{user} uses {used}");
    }
}

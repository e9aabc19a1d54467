use crate::{Folder, KEY, assert_mentions};

#[test]
fn an_error_names_the_line_the_key_and_a_fix() {
    let cases: [(&str, &[&str]); 20] = [
        ("title: {}\nsandbx: {}", &["config.yaml:2", "`sandbx`", "did you mean `sandbox`?"]),
        ("sandbox:\n  network: false\n  provder: auto", &["config.yaml:3", "in `sandbox`", "`provider`"]),
        ("{\n \"title\": {\n  \"enabeld\": true\n }\n}", &["config.yaml:3", "`enabled`"]),
        ("memory:\n  backend_config:\n    max_fact: 5", &["config.yaml:3", "`max_facts`"]),
        (
            "models:\n- name: a\n  provider: antropic\n  model: m",
            &["config.yaml:3", "models[0].provider", "`anthropic`"],
        ),
        ("models:\n- {name: a, provider: local}\n- name: b\n  provider: ollama", &["config.yaml:3", "has no `model`"]),
        ("models:\n- {name: a, provider: ollama, model: m, base_url: 'localhost:11434'}", &["base_url", "http://"]),
        ("models:\n  name: a", &["config.yaml:1", "must be a list"]),
        ("subagents:\n  timeout_seconds: 15m", &["config.yaml:2", "`15m`", "whole number"]),
        ("subagents:\n  max_concurrent: 0", &["config.yaml:2", "1 or more"]),
        ("sandbox:\n  bash_command_timeout: .inf", &["config.yaml:2", "a number from"]),
        ("title:\n  model_name: $NO_SUCH", &["config.yaml:2", "NO_SUCH", "not set"]),
        ("approvals:\n  bash: ask\n  bash: allow", &["config.yaml:3", "duplicate key `bash`"]),
        ("approvals:\n  bash:", &["config.yaml:2", "approvals.bash"]),
        ("database:\n  backend: postgres\n  postgres_url: $DB", &["config.yaml:3", "needs the variable DB"]),
        ("title:\n\tenabled: true", &["config.yaml:2", "not tabs"]),
        ("title:\n  model_name: \"open\nmemory: {}\n", &["config.yaml:2"]),
        ("title: {}\n---\nmemory: {}", &["config.yaml:2", "second document"]),
        ("just words", &["config.yaml:1", "set of keys"]),
        ("tools: [bash, raed_file]", &["tools[1]", "`read_file`"]),
    ];
    for (text, parts) in cases {
        assert_mentions(&Folder::with_config(text).error(), parts);
    }
}

#[test]
fn every_mistake_is_reported_at_once() {
    assert_mentions(
        &Folder::with_config("titel: {}\nretry: {max_retries: -1}").error(),
        &["`title`", "retry.max_retries"],
    );
}

#[test]
fn a_slip_under_approvals_never_leaves_a_tool_unguarded() {
    let slips = [("Bash", "`bash`"), ("bsah", "`bash`"), ("shell", "`bash`"), ("write-file", "`write_file`")];
    for (name, fix) in slips.into_iter().chain([("file:write", "not a group"), ("*", "not a group")]) {
        assert_mentions(
            &Folder::with_config(&format!("approvals:\n  '{name}': deny")).error(),
            &["config.yaml:2", fix],
        );
    }
}

#[test]
fn no_error_shows_a_key() {
    let files = [
        ("config.yaml", "models:\n- {name: a, provider: opnai, model: m, api_key: KEY}"),
        ("config.yaml", "models:\n- name: a\n  api_kye: KEY"),
        ("config.yaml", "models:\n- {name: a, api_key:KEY}"),
        ("config.yaml", "models:\n- name: a\n  api_key: \"KEY\n"),
        ("config.yaml", "models:\n- name: a\n   api_key: KEY"),
        ("config.yaml", "models:\n- name: a\n  api_key: !!int KEY"),
        ("config.yaml", "models:\n- {name: a, provider: openai, model: m, base_url: 'me:KEY@host'}"),
        ("config.yaml", "models: KEY"),
        ("config.yaml", "title: {max_words: $SOME}"),
        ("extensions_config.json", r#"{"mcpServers": {"a": {"args": ["--token", "KEY"] "command": "x"}}}"#),
        (".env", "A=1\nKEY"),
        (".env", "OPENAI_API_KEY=\"KEY"),
        (".env", "OPENAI_API_KEY: KEY"),
    ];
    for key in [KEY, "correcthorse"] {
        for (name, text) in files {
            let error = Folder::new()
                .var("SOME", key)
                .file(name, text.replace("KEY", key).replace(&format!("API_{key}"), "API_KEY"))
                .error();
            assert!(error.contains(name) && !error.contains(key), "{error}");
        }
    }
}

#[test]
fn size_nesting_and_aliases_have_limits() {
    let mut aliases = String::from("x-0: &a0 [x, x, x, x, x, x, x, x]\n");
    for level in 1..12 {
        aliases += &format!("x-{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(8));
    }
    let wide = format!("x-a: &a {}\nx-b: [{}]", "y".repeat(1 << 20), "*a,".repeat(50));
    let deep = format!("title: {}{}", "[".repeat(100), "]".repeat(100));
    for text in [aliases, wide, deep, "[".repeat(1 << 20), "# padding\n".repeat(500_000), "x-a: &a [*a]".into()] {
        assert_mentions(&Folder::with_config(&text).error(), &["config.yaml", "limit"]);
    }
    assert_mentions(&Folder::new().file("extensions_config.json", "[".repeat(9_999)).error(), &["limit"]);
    let doubling = format!("A=xxxxxxxx\n{}", "A=${A}${A}\n".repeat(60));
    assert_mentions(&Folder::new().file(".env", doubling).error(), &[".env:", "limit"]);
}

#[test]
fn a_slip_at_any_place_in_a_file_gives_a_printable_result() {
    let text = "models:\n- {name: \"é预\", provider: local}\ntitle:\n  max_words: 3.0 # 算\n";
    let folder = Folder::new();
    for (at, _) in text.char_indices() {
        for slip in ["", "\"", "\t", "：", "\u{2028}", "\x1b", "[", "${"] {
            let rest = if slip.is_empty() { "" } else { &text[at..] };
            std::fs::write(folder.path("config.yaml"), [&text[..at], slip, rest].concat()).unwrap();
            if let Err(error) = folder.try_load().map_err(|error| error.to_string()) {
                assert!(error.contains("config.yaml:") && !error.contains('\x1b'), "{error}");
            }
        }
    }
}

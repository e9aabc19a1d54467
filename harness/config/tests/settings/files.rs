use std::fs;
use std::process::Command;

use crate::{Folder, USER, assert_mentions};

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let (crlf, marked) = (text.replace('\n', "\r\n"), format!("\u{feff}{text}"));
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let latin = text.chars().map(|c| u8::try_from(c).unwrap()).collect();
    let mut all = vec![latin, crlf.clone().into(), marked.clone().into(), text.replace('\n', "\r").into()];
    for text in [&crlf, &marked] {
        all.extend([utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]);
    }
    all
}

#[test]
fn every_file_reads_the_same_however_it_was_saved() {
    let files = [
        ("config.yaml", "title:\n  prompt_template: |\n    Résumé\n    court\n"),
        ("extensions_config.json", "{\n\"skills\": {\"café\": {\"enabled\": false}}\n}"),
        (".env", "PLACE=Zürich\nNEXT=1\n"),
        ("agents/a/config.yaml", "description: Élan\nskills: []\n"),
        ("agents/a/SOUL.md", "Sé breve.\nMuy.\n"),
    ];
    for way in 0..encodings("").len() {
        let folder = files.iter().fold(Folder::new(), |folder, (name, text)| folder.file(name, &encodings(text)[way]));
        let settings = folder.load();
        assert_eq!(settings.config.title.prompt_template.as_deref(), Some("Résumé\ncourt\n"), "{way}");
        assert!(!settings.extensions.skill_enabled("café"));
        assert_eq!(settings.env.get("PLACE"), Some("Zürich"));
        let role = settings.role(Some("a")).unwrap();
        assert_eq!((&*role.description, &*role.soul), ("Élan", "Sé breve.\nMuy."));
    }
}

#[test]
fn a_soul_saved_by_chinese_windows_is_read_and_a_binary_one_is_refused() {
    let folder =
        Folder::new().file("agents/a/SOUL.md", b"\xc4\xe3\xba\xc3 AI").file("agents/b/SOUL.md", b"PK\x03\x04\0\0\0\0");
    let settings = folder.load();
    assert_eq!(settings.role(Some("a")).unwrap().soul, "你好 AI");
    assert_mentions(&settings.role(Some("b")).unwrap_err().to_string(), &["SOUL.md", "UTF-8"]);
}

#[test]
fn dotenv_values_keep_their_signs() {
    let text = "# keys\nexport A=one # note\nB = \"two # \\\"2\\\"\"\nC='${A}'\nD=pa$$w$A#x\nE=${A}/x\nF=\"l1\nl2\"\nG=\nG=last\nH=“curly”";
    let env = Folder::new().file(".env", text).load().env;
    let values = ["A", "B", "C", "D", "E", "F", "G", "H"].map(|name| env.get(name).unwrap());
    assert_eq!(values, ["one", "two # \"2\"", "${A}", "pa$$w$A#x", "one/x", "l1\nl2", "last", "curly"]);
}

#[test]
fn the_real_environment_wins_over_the_project_and_that_over_the_user() {
    let folder = Folder::new().var("A", "real").file(".env", "A=project\nB=project\nC=");
    let env = folder.file(&format!("{USER}/.env"), "A=user\nB=user\nC=user").load().env;
    assert_eq!(["A", "B", "C"].map(|name| env.get(name).unwrap()), ["real", "project", "user"]);
}

#[test]
fn something_else_in_a_files_place_is_refused_without_waiting() {
    for name in ["config.yaml", "extensions_config.json", ".env"] {
        let folder = Folder::new();
        assert!(Command::new("mkfifo").arg(folder.path(name)).status().unwrap().success());
        assert_mentions(&folder.error(), &[name, "not a regular file"]);
    }
    let folder = Folder::new();
    std::os::unix::fs::symlink("gone", folder.path("config.yaml")).unwrap();
    assert_mentions(&folder.error(), &["config.yaml", "link"]);
    fs::remove_file(folder.path("config.yaml")).unwrap();
    fs::create_dir(folder.path("config.yaml")).unwrap();
    assert_mentions(&folder.error(), &["not a regular file"]);
}

#[test]
fn a_python_environment_called_dotenv_is_no_setting() {
    let folder = Folder::untrusted().file(".env/bin/activate", "");
    assert!(!folder.load().secret_paths().contains(&folder.path(".env")));
}

#[test]
fn text_pasted_from_a_chat_loads() {
    let folder = Folder::with_config("```yaml\ntitle:\n\u{a0}\u{a0}max_words:\u{a0}3\n  model_name: “main”\n```");
    let settings = folder.file("extensions_config.json", "```json\n{\"skills\": {\"a\": false}}\n```\n").load();
    assert_eq!((settings.config.title.max_words, settings.config.title.model_name.as_deref()), (3, Some("main")));
    assert!(!settings.extensions.skill_enabled("a"));
}

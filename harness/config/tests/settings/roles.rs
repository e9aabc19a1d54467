use troika_config::{Approval, Origin, Role};

use crate::{Folder, USER, assert_mentions, bundle};

fn role_error(folder: &Folder, name: &str) -> String {
    folder.load().role(Some(name)).unwrap_err().to_string()
}

#[test]
fn the_bundled_roles_load_and_stay_short() {
    let settings = Folder::new().load();
    assert_eq!(settings.roles.keys().collect::<Vec<_>>(), ["analyst", "coder", "researcher", "writer"]);
    for role in settings.roles.values().map(|role| role.as_ref().unwrap()) {
        assert!((500..1_300).contains(&role.soul.len()) && !role.description.is_empty(), "{}", role.name);
    }
    assert_eq!(settings.role(None).unwrap(), &Role::default());
}

#[test]
fn groups_are_all_none_or_those_listed() {
    let allowed = |config: &str| {
        let settings = Folder::new().file("agents/a/config.yaml", config).load();
        ["file:read", "bash", "mcp:git"].map(|group| settings.role(Some("a")).unwrap().allows_group(group))
    };
    assert_eq!(allowed("# nothing\n"), [true; 3]);
    assert_eq!(allowed("tool_groups: []"), [false; 3]);
    assert_eq!(allowed("tool_groups: [file:read]"), [true, false, false]);
    assert_eq!(allowed("tool_groups: [bash, mcp]"), [false, true, true]);
}

#[test]
fn a_roles_settings_are_read() {
    let config = "model: other\nskills: [knots]\nmodel_settings: {temperature: 0.2}\nthinking_enabled: off\napprovals: {bash: deny}";
    let settings = Folder::new().file("agents/a/config.yaml", config).load();
    let role = settings.role(Some("a")).unwrap();
    assert_eq!((role.model.as_deref(), &role.skills), (Some("other"), &Some(vec!["knots".into()])));
    assert_eq!((role.tuning.temperature, role.tuning.thinking_enabled), (Some(0.2), Some(false)));
    assert_eq!(role.approvals["bash"], Approval::Deny);
}

#[test]
fn the_project_wins_over_the_user_and_the_user_over_the_bundle() {
    let folder = ["coder", "writer"]
        .iter()
        .fold(Folder::new(), |folder, name| folder.file(&format!("{USER}/agents/{name}/SOUL.md"), "user"));
    let folder = folder.file("agents/Writer/soul.md", "project");
    let settings = folder.load();
    assert_eq!(["coder", "writer"].map(|name| &*settings.role(Some(name)).unwrap().soul), ["user", "project"]);
    assert_eq!(settings.role(Some("writer")).unwrap().origin, Origin::Project(folder.path("agents/Writer")));
    assert_eq!(settings.roles.len(), 4);
}

#[test]
fn a_mistake_stops_that_role_alone_and_never_widens_it() {
    let cases = [
        ("config.yaml", "tool_group: [web]", "`tool_groups`"),
        ("config.yaml", "tool_groups: ['file:raed']", "`file:read`"),
        ("config.yaml", "tool_groups: ['mcp:gihtub']", "`mcp:github`"),
        ("config.yaml", "tool_groups: ''", "must be a list"),
        ("config.yaml", "tool_groups:\n- file: read", "in quotes"),
        ("config.yaml", "tool_groups: []\ntool_groups:", "duplicate"),
        ("config.yaml", "tool_groups: [web", "config.yaml:1"),
        ("config.yaml", "model_settings: {temperature: 7}", "from 0 to 2"),
        ("config.yml", "tool_groups: []", "rename it to config.yaml"),
        ("config.yaml.txt", "tool_groups: []", "rename it to config.yaml"),
    ];
    for (file, text, fix) in cases {
        let folder = Folder::new().file("extensions_config.json", r#"{"mcpServers": {"github": {"command": "x"}}}"#);
        let folder = folder.file(&format!("agents/coder/{file}"), text).file("agents/coder/SOUL.md", "Hi.");
        assert_mentions(&role_error(&folder, "coder"), &["agents/coder/", fix]);
        assert!(folder.load().role(Some("writer")).is_ok());
    }
}

#[test]
fn folder_names_work_as_people_make_them() {
    let folder = Folder::new().file("agents/Data Analyst/SOUL.md", "x").file("agents/研究员/SOUL.md", "y");
    let folder = folder.file("agents/README.md", "").file("agents/empty/notes.txt", "").file("x/SOUL.md", "z");
    let settings = folder.load();
    assert_eq!(["data_analyst", "研究员"].map(|name| &*settings.role(Some(name)).unwrap().soul), ["x", "y"]);
    assert_eq!(settings.roles.len(), 6);
    assert_mentions(&role_error(&folder, "../x"), &["unknown role", "coder"]);
    assert_mentions(&role_error(&folder, "reseacher"), &["did you mean `researcher`?"]);
    assert_mentions(&role_error(&folder.file("agents/data-analyst/SOUL.md", "w"), "data-analyst"), &["same role"]);
}

#[test]
fn a_new_role_works_at_once_and_overwrites_nothing() {
    let folder = Folder::untrusted();
    assert_eq!(folder.project().new_role("auditor", &bundle()).unwrap(), folder.path("agents/auditor"));
    assert_mentions(&folder.load().role(Some("auditor")).unwrap().soul, &["You are auditor."]);
    for name in ["Auditor", "../out", "", ".hidden"] {
        assert!(folder.project().new_role(name, &bundle()).is_err(), "{name}");
    }
}

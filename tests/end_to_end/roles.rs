use crate::support::*;

#[test]
fn a_dropped_folder_is_a_role_whose_limits_are_enforced() {
    let project = Project::new();
    project.write(
        "agents/auditor/config.yaml",
        "model: other\ntool_groups: ['file:read']\nmodel_settings: {temperature: 0.25}",
    );
    project.write("agents/auditor/SOUL.md", "Trust only ledgers.");
    project.model.script("GO", [call("write_file", json!({"path": "x", "content": "x"})), say("Done.")]);
    project.cli(&["run", "--thread=t", "--agent=auditor", "GO"]).answer();

    let request = project.model.last("GO");
    assert_eq!((&request.body["model"], &request.body["temperature"]), (&json!("other"), &json!(0.25)));
    assert_has!(request.text(), "Trust only ledgers.", "not allowed for this role");
    assert!(request.tools().contains(&"read_file") && !request.tools().contains(&"write_file"));
    assert_eq!(project.work_file("x"), "");
    assert_has!(project.cli(&["agents", "show", "auditor"]).answer(), "other", "read_file", "Trust only ledgers.");
}

#[test]
fn a_broken_role_stops_itself_alone_and_says_how_to_mend_it() {
    let project = Project::new();
    project.write("agents/auditor/config.yaml", "description: Audits.\ntool_group: [bash]\n");
    project.model.script("GO", [say("Done.")]);
    assert_has!(project.cli(&["run", "--agent=auditor", "GO"]).exited(2), "auditor/config.yaml:2", "tool_groups");
    assert!(project.model.requests("GO").is_empty());
    assert_eq!(project.cli(&["run", "--agent=writer", "GO"]).answer(), "Done.");
}

#[test]
fn roles_take_turns_in_a_thread_and_each_bundled_one_starts_small() {
    let project = Project::new().with_model("supports_vision", json!(true));
    project.model.script("GO", [say("Noted.")]);
    for role in ["lead_agent", "researcher", "analyst", "coder", "writer"] {
        project.cli(&["run", "--agent", role, "GO"]).answer();
        assert!(project.model.last("GO").bytes <= 10_000, "{role}: {}", project.model.last("GO").bytes);
        project.cli(&["run", "--thread=t", "--agent", role, "GO"]).answer();
    }
    assert_eq!(project.model.last("GO").text().matches("Noted.").count(), 4);
}

#[test]
fn each_request_extends_the_one_before() {
    let project = Project::new();
    project.model.script("GO", [call("ls", json!({"path": "."})), say("Listed.")]);
    project.run("GO").answer();
    project.run("GO again").answer();
    let requests = project.model.requests("GO");
    assert_eq!(requests.len(), 4);
    for pair in requests.windows(2) {
        assert!(pair[1].messages().starts_with(pair[0].messages()));
        assert_eq!(pair[0].body["tools"], pair[1].body["tools"]);
    }
}

#[test]
fn an_unknown_model_falls_back_to_the_default_with_a_warning() {
    let project = Project::new();
    project.model.script("GO", [say("Done.")]);
    assert_has!(project.cli(&["run", "--model=absent", "GO"]).exited(0), "absent");
    assert_eq!(project.model.last("GO").body["model"], "main");
}

#[test]
fn an_untrusted_folders_settings_are_not_acted_on_until_it_is_trusted() {
    let project = Project::new();
    project.model.script("GO", [say("Done.")]);
    let plain = |arguments: &[&str]| Running::of(project.troika(arguments).env_remove("TROIKA_TRUST")).finish();
    assert_has!(plain(&["run", "--yes", "GO"]).exited(2), "troika trust");
    plain(&["check"]).exited(2);
    assert!(project.model.requests("GO").is_empty());
    plain(&["trust"]).answer();
    assert_eq!(plain(&["run", "GO"]).answer(), "Done.");
}

#[test]
fn check_tries_the_model_and_names_each_fault() {
    let project = Project::new();
    project.model.in_order("main", [say("OK"), refuse(401, "invalid_api_key", "Wrong key.")]);
    project.cli(&["check"]).answer();
    assert_has!(project.cli(&["check"]).exited(1), "Wrong key.");
    let project = project.with("subagent", json!({}));
    assert_has!(project.cli(&["check"]).exited(2), "config.yaml:", "subagents");
}

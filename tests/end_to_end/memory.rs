//! Learning from a run once its answer is out.

use crate::support::*;

#[test]
fn a_failing_memory_model_is_a_warning_and_the_run_still_succeeds() {
    let project = Project::new().with("memory", json!({"enabled": true, "model_name": "side"}));
    project.model.script("GO", [say("Noted.")]);
    project.model.script("side", [refuse(400, "model_not_found", "That model was retired.")]);
    let finished = project.run("GO and note that I keep bees");
    assert_eq!(finished.answer(), "Noted.");
    assert_eq!(project.model.requests("side").len(), 1);
    assert_has!(finished.stderr, "memory", "That model was retired.");
}

#[test]
fn a_run_without_memory_leaves_what_earlier_runs_have_queued() {
    let project = Project::new().with("memory", json!({"enabled": true, "model_name": "side"}));
    project.model.script("GO", [say("Noted."), say("Fine.")]);
    let retired = || refuse(400, "model_not_found", "That model was retired.");
    project.model.script("side", [retired(), retired()]);
    project.run("GO and note that I keep bees");
    project.cli(&["run", "--no-memory", "GO on"]).exited(0);
    assert_eq!(project.model.requests("side").len(), 1);
    project.cli(&["memory", "update"]);
    assert_eq!(project.model.requests("side").len(), 2);
}

use std::process::Stdio;

use rustix::process::{Pid, getpgid, getpgrp};
use serde_json::json;
use tokio::process::Command;

use crate::mock::Mock;
use crate::{Rig, assert_has, eventually, with};

/// Leaves a child that ignores SIGTERM and holds the server's pipes.
const STUBBORN: &str = "(trap '' TERM; exec sleep 100) & echo $! >$PID_FILE";

fn pid_in(file: &std::path::Path) -> Option<i32> {
    std::fs::read_to_string(file).ok()?.trim().parse().ok()
}

fn is_running(pid: i32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

#[tokio::test]
async fn a_server_gets_a_clean_environment_the_project_folder_and_its_own_process_group() {
    let mock = Mock::start().await;
    let rig = Rig::new(json!({"m": with(mock.script("env >env; echo $$ >pid"), json!({"env": {"OWN": "yes"}}))}));
    rig.say("a", "m_count").await;
    let env = std::fs::read_to_string(rig.folder.path().join("env")).unwrap();
    let mut names: Vec<_> = env.lines().map(|line| line.split('=').next().unwrap()).collect();
    names.retain(|name| !["_", "PWD", "SHLVL"].contains(name));
    names.sort();
    assert_eq!(names, ["LC_TIME", "OWN", "PATH"]);
    let pid = Pid::from_raw(pid_in(&rig.folder.path().join("pid")).unwrap());
    assert_ne!(getpgid(pid).unwrap(), getpgrp());
}

#[tokio::test]
async fn noise_on_stdout_and_a_flood_on_stderr_are_survived() {
    let mock = Mock::start().await;
    let noise = r#"echo Starting; echo; printf '\xff\xfe\n'; echo '{"level":"info"}'; echo 42; seq 200000 >&2"#;
    let rig = Rig::new(json!({"m": mock.script(noise)}));
    assert_eq!(rig.say("a", "m_count").await, "1");
    let death = rig.say("a", "m_die").await;
    assert_has(&death, "199999\n200000");
    assert!(death.len() < 2500);
}

#[tokio::test]
async fn the_children_of_a_server_end_with_it() {
    for dies in [true, false] {
        let mock = Mock::start().await;
        let rig = Rig::new(json!({"m": with(mock.script(STUBBORN), json!({"env": {"PID_FILE": "pid"}}))}));
        rig.say("a", "m_count").await;
        let child = pid_in(&rig.folder.path().join("pid")).unwrap();
        assert!(is_running(child));
        if dies {
            assert_has(&rig.say("a", "m_die").await, "it exited");
        } else {
            rig.servers.shutdown().await;
        }
        eventually(async || !is_running(child)).await;
    }
}

/// Runs itself again as the process to be killed.
#[tokio::test]
async fn a_server_that_ignores_its_input_ends_when_troika_is_killed() {
    if let Ok(file) = std::env::var("PID_FILE") {
        let entry = json!({"command": "sh", "args": ["-c", format!("{STUBBORN}; wait")], "env": {"PID_FILE": file}});
        Rig::new(json!({"m": entry})).list("a").await;
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pid");
    let mut troika = Command::new(std::env::current_exe().unwrap());
    troika.arg("ends_when_troika_is_killed").env("PID_FILE", &file).env("TMPDIR", folder.path());
    let mut troika = troika.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    eventually(async || pid_in(&file).is_some_and(is_running)).await;
    troika.kill().await.unwrap();
    eventually(async || !is_running(pid_in(&file).unwrap())).await;
}

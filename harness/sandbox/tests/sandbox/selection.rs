//! Choosing a back end, and what is peculiar to the host.

use troika_sandbox::{Shell, select};

use super::*;

#[tokio::test]
async fn without_a_working_bubblewrap_nothing_falls_back_silently() {
    if let Ok(cause) = std::env::var("CHILD") {
        let shell = select(&config(SandboxProvider::Auto)).await.unwrap().shell();
        let Shell::NeedsConsent { advice } = shell else { panic!("{shell:?}") };
        assert!(advice.contains(&cause) && advice.contains("install") && !advice.contains('\n'));
        assert!(select(&config(SandboxProvider::Bubblewrap)).await.unwrap_err().to_string().contains(&cause));
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    for cause in ["not installed", "no user namespaces"] {
        let mut child = child_test("selection::without_a_working_bubblewrap_nothing_falls_back_silently", cause);
        assert!(child.env("PATH", folder.path()).status().await.unwrap().success(), "{cause}");
        let forbid = r"printf '#!/bin/sh\necho no user namespaces >&2; exit 1' >bwrap; chmod +x bwrap";
        std::process::Command::new("sh").args(["-c", forbid]).current_dir(&folder).status().unwrap();
    }
}

#[tokio::test]
async fn unusable_settings_are_errors() {
    let mut absent = config(SandboxProvider::Docker);
    absent.container.docker_host = Some("unix:///nonexistent".into());
    assert!(select(&absent).await.unwrap_err().to_string().contains("no Docker engine answers"));
    let mut config = config(SandboxProvider::Local);
    config.environment.insert("A-B".into(), "x".to_owned().into());
    assert!(select(&config).await.unwrap_err().to_string().contains("A-B"));
}

#[tokio::test]
async fn the_host_shell_names_the_real_folders_and_can_be_off() {
    let mut config = config(SandboxProvider::Local);
    let backend = select(&config).await.unwrap();
    assert_eq!((backend.name(), backend.shell()), ("local", Shell::Host));
    assert!(backend.prompt_note(&project(Path::new("/srv/a"))).unwrap().ends_with("/workspace is /srv/a"));
    config.allow_host_bash = false;
    assert_eq!(select(&config).await.unwrap().shell(), Shell::Off);
    assert!(Bench::new(&config).await.sandbox.exec(command("true")).await.is_err());
}

#[tokio::test]
async fn a_lost_supervisor_is_replaced_and_its_jobs_are_ended() {
    let (bench, job) = (Bench::new(&config(SandboxProvider::Local)).await, sleeper());
    let supervisor = bench.stdout(&format!("{job} & cut -d' ' -f4 /proc/$PPID/stat")).await;
    eventually("the job starts", || running(&job) == 1).await;
    let supervisor = rustix::process::Pid::from_raw(supervisor.trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(supervisor, rustix::process::Signal::KILL).unwrap();
    eventually("the job ends", || running(&job) == 0).await;
    bench.sandbox.end_processes(&Scope::Lead).await;
    let (stdout, stderr, _) = bench.exec(command("echo next")).await;
    assert!(stdout == "next\n" && stderr.contains("restarted"));
}

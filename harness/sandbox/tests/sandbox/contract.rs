//! What every back end must do.

use super::*;

macro_rules! on_every_back_end {
    ($($test:ident),* $(,)?) => {
        on_every_back_end!(@ local, Local, cfg(test), $($test)*);
        on_every_back_end!(@ bubblewrap, Bubblewrap, ignore = "needs bubblewrap", $($test)*);
        on_every_back_end!(@ real_container_docker, Docker, ignore = "needs tests/services/docker", $($test)*);
        on_every_back_end!(@ real_container_kubernetes, Kubernetes, ignore = "needs tests/services/kubernetes", $($test)*);
    };
    (@ $name:ident, $provider:ident, $when:meta, $($test:ident)*) => {
        mod $name {
            $(#[tokio::test]
            #[$when]
            async fn $test() {
                super::$test(crate::config(crate::SandboxProvider::$provider)).await;
            })*
        }
    };
}

on_every_back_end![
    a_command_gives_its_output_and_status,
    a_command_inherits_no_open_file,
    scripts_of_any_size_and_content_arrive_intact,
    the_environment_holds_only_what_was_listed,
    a_background_job_returns_at_once_and_may_write_later,
    commands_of_three_owners_run_together,
    a_timeout_ends_its_own_tree_and_keeps_the_output,
    cancelling_or_abandoning_a_command_ends_its_tree,
    an_owners_processes_end_and_no_others,
    closing_or_dropping_ends_everything,
    killing_troika_ends_everything_and_leaves_no_litter,
    huge_endless_and_binary_output_is_bounded,
    a_command_may_kill_its_own_group_or_parent,
];

async fn a_command_gives_its_output_and_status(config: SandboxConfig) {
    // As in the binary. Started with `&`, this process would otherwise pass on an ignored SIGINT.
    let _handled = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt()).unwrap();
    let bench = Bench::new(&config).await;
    assert!(names(&bench.root).is_empty());
    let output = bench.exec(command("cat; echo out >/dev/stdout; echo err >/dev/stderr; touch made; exit 3")).await;
    assert_eq!(output, ("out\n".into(), "err\n".into(), CommandEnd::Exited(3)));
    assert!(bench.root.join("made").exists());
    assert_eq!(bench.exec(command("absent-program")).await.1, "bash: line 1: absent-program: command not found\n");
    assert_eq!(bench.exec(command("yes | head -1")).await, ("y\n".into(), String::new(), CommandEnd::Exited(0)));
    assert_eq!(bench.exec(command("kill -INT $$; sleep 5")).await.2, CommandEnd::Exited(130));
}

async fn a_command_inherits_no_open_file(config: SandboxConfig) {
    let _inheritable = rustix::io::dup(std::fs::File::open("/").unwrap()).unwrap();
    let open = Bench::new(&config).await.stdout("readlink /proc/self/fd/0; ls /proc/self/fd | xargs").await;
    assert_eq!(open, "/dev/null\n0 1 2 3\n");
}

async fn scripts_of_any_size_and_content_arrive_intact(config: SandboxConfig) {
    let bench = Bench::new(&config).await;
    let text = "it's \"$HOME\" `id` \\ 预算 %s\r\n".repeat(20_000);
    assert!(bench.stdout(&format!("cat <<'END'\n{text}END")).await == text);
    assert_eq!(bench.exec(command("echo 'unclosed")).await.2, CommandEnd::Exited(2));
    assert_eq!(bench.exec(command("")).await.2, CommandEnd::Exited(0));
    assert!(bench.sandbox.exec(command("echo a\0b")).await.unwrap_err().to_string().contains("NUL"));
}

async fn the_environment_holds_only_what_was_listed(mut config: SandboxConfig) {
    let value = format!("two\n'lines' $x {}", fastrand::u64(..));
    config.environment.insert("LISTED".into(), value.clone().into());
    config.environment.insert("shell".into(), "fish".to_owned().into());
    let bench = Bench::new(&config).await;
    assert_eq!(bench.stdout("printf %s \"$LISTED$shell\"").await, format!("{value}fish"));
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok() && !bench.stdout("env").await.contains("CARGO_MANIFEST_DIR"));
    assert!(!bench.stdout("cat /proc/[0-9]*/cmdline /proc/$PPID/environ").await.contains(&value));
}

async fn a_background_job_returns_at_once_and_may_write_later(config: SandboxConfig) {
    let bench = Bench::new(&config).await;
    let job = "mkfifo ask reply; (read word <ask; seq 500000 && echo \"got $word\" >reply) & echo started";
    assert_eq!(bench.stdout(job).await, "started\n");
    assert_eq!(bench.stdout("echo ping >ask; cat reply").await, "got ping\n");
    assert_eq!(bench.exec(command("yes &")).await.2, CommandEnd::Exited(0));
}

async fn commands_of_three_owners_run_together(config: SandboxConfig) {
    let bench = Bench::new(&config).await;
    let meet = |name: &str| {
        let script = format!("touch {name}; until [[ -e a && -e b && -e c ]]; do sleep 0.02; done; echo {name}");
        bench.exec(Command { owner: Scope::Child(name.into()), ..command(&script) })
    };
    let (a, b, c) = tokio::join!(meet("a"), meet("b"), meet("c"));
    assert_eq!([a.0, b.0, c.0], ["a\n", "b\n", "c\n"]);
}

async fn a_timeout_ends_its_own_tree_and_keeps_the_output(config: SandboxConfig) {
    let (bench, earlier, job) = (Bench::new(&config).await, sleeper(), sleeper());
    bench.stdout(&format!("{earlier} &")).await;
    let script = format!("{} echo partial; while :; do (setsid {job} &); sleep 0.1; done", escapees(&job));
    let slow = bench.exec(Command { timeout: Duration::from_secs(3), ..command(&script) });
    let (output, ()) = tokio::join!(slow, eventually("the jobs start", || running(&job) > 4));
    assert_eq!((output.0.as_str(), output.2), ("partial\n", CommandEnd::TimedOut));
    assert_eq!((running(&job), running(&earlier)), (0, 1));
}

async fn cancelling_or_abandoning_a_command_ends_its_tree(config: SandboxConfig) {
    let (bench, job) = (Bench::new(&config).await, sleeper());
    let script = format!("{} wait", escapees(&job));
    let waiting = command(&script);
    let cancel = waiting.cancel.clone();
    let (output, ()) = tokio::join!(bench.exec(waiting), async {
        eventually("the jobs start", || running(&job) == 4).await;
        cancel.cancel();
    });
    assert_eq!((output.2, running(&job)), (CommandEnd::Cancelled, 0));
    assert_eq!(bench.exec(Command { cancel, ..command("touch late") }).await.2, CommandEnd::Cancelled);

    tokio::select! {
        _ = bench.exec(command(&script)) => panic!("the command ended"),
        () = eventually("the jobs start", || running(&job) == 4) => {}
    }
    eventually("the jobs end", || running(&job) == 0).await;
    assert!(!bench.root.join("late").exists());
}

async fn an_owners_processes_end_and_no_others(config: SandboxConfig) {
    let (bench, other_run) = (Bench::new(&config).await, Bench::new(&config).await);
    let (child, doomed, spared) = (Scope::Child("call-1".into()), sleeper(), sleeper());
    for (bench, owner, job) in [
        (&bench, &child, &doomed),
        (&bench, &Scope::Lead, &spared),
        (&bench, &child, &doomed),
        (&other_run, &child, &spared),
    ] {
        bench.exec(Command { owner: owner.clone(), ..command(&escapees(job)) }).await;
    }
    eventually("the jobs start", || (running(&doomed), running(&spared)) == (8, 8)).await;
    bench.sandbox.end_processes(&child).await;
    assert_eq!((running(&doomed), running(&spared)), (0, 8));
}

async fn closing_or_dropping_ends_everything(config: SandboxConfig) {
    let (closed, dropped, job) = (Bench::new(&config).await, Bench::new(&config).await, sleeper());
    closed.stdout(&escapees(&job)).await;
    dropped.stdout(&escapees(&job)).await;
    let (output, ()) = tokio::join!(closed.exec(command(&job)), async {
        eventually("the jobs start", || running(&job) == 9).await;
        closed.sandbox.close().await;
        assert_eq!(running(&job), 4);
    });
    assert_eq!(output.2, CommandEnd::Exited(137));
    assert!(closed.sandbox.exec(command("true")).await.is_err());
    drop(dropped.sandbox);
    eventually("the jobs end", || running(&job) == 0).await;
}

async fn killing_troika_ends_everything_and_leaves_no_litter(config: SandboxConfig) {
    let backend = troika_sandbox::select(&config).await.unwrap();
    if let Ok(script) = std::env::var("CHILD") {
        backend.open(Arc::new(project(&std::env::current_dir().unwrap())), None).exec(command(&script)).await.unwrap();
        return;
    }
    let (root, temp, job) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), sleeper());
    let name = std::thread::current().name().unwrap().to_owned();
    let mut troika = child_test(&name, format!("{} wait", escapees(&job)));
    let mut troika = troika.current_dir(&root).env("TMPDIR", temp.path()).spawn().unwrap();
    eventually("the jobs start", || running(&job) == 4).await;
    let private = temp.path().join(&names(temp.path())[0]);
    troika.kill().await.unwrap();
    eventually("the jobs end", || running(&job) == 0).await;
    // Nothing outlives Troika on the host to tidy up after a container, so the next run does.
    if matches!(backend.name(), "docker" | "kubernetes") {
        let next = backend.open(Arc::new(project(root.path())), None);
        next.exec(command("true")).await.unwrap();
        next.close().await;
        return assert_eq!(names(root.path()), [""; 0]);
    }
    eventually("all is gone", || names(root.path()).len() + names(&private).len() == 0).await;
}

async fn huge_endless_and_binary_output_is_bounded(config: SandboxConfig) {
    let bench = Bench::new(&config).await;
    let text = bench.stdout(r"printf 'first\377'; head -c 100000000 /dev/zero; echo last").await;
    assert!(text.starts_with("first\u{fffd}") && text.ends_with("last\n") && text.contains("bytes were not kept"));
    let endless = bench.exec(Command { timeout: Duration::from_secs(1), ..command("yes & yes >&2") }).await;
    assert_eq!(endless.2, CommandEnd::TimedOut);
    assert!([text, endless.0, endless.1].iter().all(|text| (1..17 << 20).contains(&text.len())));
}

async fn a_command_may_kill_its_own_group_or_parent(config: SandboxConfig) {
    let (bench, job) = (Bench::new(&config).await, sleeper());
    bench.stdout(&format!("{job} &")).await;
    assert_eq!(bench.exec(command("kill 0")).await.2, CommandEnd::Exited(143));
    assert_eq!(bench.exec(command("kill -9 $PPID; sleep 100")).await.2, CommandEnd::Exited(137));
    assert_eq!((bench.stdout("echo next").await.as_str(), running(&job)), ("next\n", 1));
}

//! What bubblewrap shows and withholds.

use super::*;

fn bubblewrap() -> SandboxConfig {
    config(SandboxProvider::Bubblewrap)
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn only_system_folders_and_mounts_are_visible() {
    let bench = Bench::with(&bubblewrap(), |root, mounts| {
        write(root, ".troika/skills/a.md", "skill");
        mounts.mounts.push(Mount { host: root.join(".troika/skills"), path: paths::SKILLS.into(), writable: false });
    })
    .await;
    for path in ["/root", "/home", "/etc/shadow", "/etc/ssl/private", "/etc/ssh", bench.root.to_str().unwrap()] {
        bench.refuses(&format!("test -e {path}")).await;
    }
    for path in ["/usr/new", "/new", "/mnt/user-data/new", "/mnt/skills/a.md", "/run/troika/new"] {
        bench.refuses(&format!("touch {path}")).await;
    }
    assert_eq!(bench.stdout("cat /mnt/skills/a.md; echo 1 >/tmp/a; echo 2 >~/a").await, "skill");
    assert_eq!(bench.stdout("cat /tmp/a ~/a; pwd").await, "1\n2\n/mnt/user-data/workspace\n");
    assert_eq!(Bench::new(&bubblewrap()).await.stdout("find /tmp ~ -type f | wc -l").await, "0\n");
    assert_eq!(bench.stdout("grep CapEff /proc/self/status").await, "CapEff:\t0000000000000000\n");
    let environment = bench.stdout("cat /proc/[0-9]*/environ").await;
    assert!(environment.contains("PATH=") && !environment.contains("CARGO"));
}

#[tokio::test]
#[ignore = "needs bubblewrap and python3"]
async fn a_server_answers_the_next_command() {
    let bench = Bench::new(&bubblewrap()).await;
    bench.stdout("echo served >page; python3 -m http.server -b 127.0.0.1 8000 &").await;
    let get = "import ssl, urllib.request as r; print(r.urlopen('http://localhost:8000/page').read().decode(), end='')";
    assert_eq!(bench.stdout(&format!("until python3 -c \"{get}\"; do sleep 0.1; done")).await, "served\n");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_hosts_network_is_reached_only_when_switched_on() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo >/dev/tcp/127.0.0.1/{} && echo reached", listener.local_addr().unwrap().port());
    let mut config = bubblewrap();
    for (network, expected) in [(false, ""), (true, "reached\n")] {
        config.network = network;
        assert_eq!(Bench::new(&config).await.stdout(&connect).await, expected);
        let note = troika_sandbox::select(&config).await.unwrap().prompt_note(&Mounts::default());
        assert_eq!(note.is_none(), network);
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_next_command_works_after_one_that_kills_everything() {
    let bench = Bench::new(&bubblewrap()).await;
    // These commands are safe only in a process namespace of their own.
    let inside = bench.stdout("readlink /proc/self/ns/pid").await;
    assert!(inside.starts_with("pid:") && Path::new(inside.trim()) != std::fs::read_link("/proc/self/ns/pid").unwrap());
    for script in ["kill -9 -1", "pkill -9 bash", "pkill bash", "kill -STOP 1", "kill -INT 1; sleep 1"] {
        assert!(matches!(bench.exec(command(script)).await.2, CommandEnd::Exited(_)), "{script}");
        assert_eq!(bench.stdout("echo next").await, "next\n", "{script}");
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_sandbox_that_cannot_start_says_why() {
    let bench = Bench::with(&bubblewrap(), |root, mounts| {
        mounts.mounts.push(Mount { host: root.join("absent"), path: "/mnt/data".into(), writable: true });
    })
    .await;
    let error = bench.sandbox.exec(command("true")).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot start the shell") && error.contains("absent"), "{error}");
    eventually("the placeholders go", || names(&bench.root).is_empty()).await;
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_sandbox_outlives_the_thread_that_started_it() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().thread_keep_alive(Duration::from_millis(1)).build().unwrap().block_on(async {
        assert_eq!(Bench::new(&bubblewrap()).await.stdout("sleep 0.5; echo alive").await, "alive\n");
    });
}

//! The `sandbox` section.

use std::collections::BTreeMap;
use std::time::Duration;

use super::node::{MAX_SECONDS, Node};
use super::table::{NO_OTHERS, Others, Table};
use crate::{ContainerConfig, KubernetesConfig, MountConfig, SandboxConfig, SandboxProvider};

pub(super) const OTHERS: Others = Others::DeerFlow(
    "port replicas container_prefix thread_data_mounts ownership provisioner_api_key health_check_skip_seconds api_key \
     base_url project_id workspace_id cpu_cores memory_mb max_duration sticky home_dir template domain auto_start \
     overflow_policy acquire_timeout burst_limit",
);

/// Each name with its provider, if Troika has one, and whether it grants a shell on the host.
const PROVIDERS: [(&str, (Option<SandboxProvider>, bool)); 12] = [
    ("auto", (Some(SandboxProvider::Auto), false)),
    ("bubblewrap", (Some(SandboxProvider::Bubblewrap), false)),
    ("docker", (Some(SandboxProvider::Docker), false)),
    ("kubernetes", (Some(SandboxProvider::Kubernetes), false)),
    ("local", (Some(SandboxProvider::Local), true)),
    ("deerflow.sandbox.local:LocalSandboxProvider", (Some(SandboxProvider::Local), false)),
    ("src.sandbox.local:LocalSandboxProvider", (Some(SandboxProvider::Local), false)),
    ("deerflow.community.aio_sandbox:AioSandboxProvider", (Some(SandboxProvider::Docker), false)),
    ("src.community.aio_sandbox:AioSandboxProvider", (Some(SandboxProvider::Docker), false)),
    ("deerflow.community.boxlite:BoxliteProvider", (None, false)),
    ("deerflow.community.e2b_sandbox:E2BSandboxProvider", (None, false)),
    ("deerflow.community.tenki:TenkiSandboxProvider", (None, false)),
];

pub(super) fn sandbox(table: &Table, sandbox: &mut SandboxConfig) {
    if let (Some(_), Some(second)) = (table.get("provider"), table.get("use")) {
        second.fail::<()>("says again what `provider` says", "keep one of the two");
    }
    if let Some(node) = table.any("provider use")
        && let Some((provider, host_bash)) = node.choice(&PROVIDERS)
    {
        if provider.is_none() {
            node.warn("names a sandbox that Troika lacks, so `auto` is used", "write `provider: auto`");
        }
        (sandbox.provider, sandbox.allow_host_bash) = (provider.unwrap_or_default(), host_bash);
    }
    if table.get("provisioner_url").is_some() && sandbox.provider == SandboxProvider::Docker {
        sandbox.provider = SandboxProvider::Kubernetes;
    }
    table.set("network", &mut sandbox.network, Node::flag);
    table.set("allow_host_bash", &mut sandbox.allow_host_bash, Node::flag);
    table.set("mounts", &mut sandbox.mounts, |list| list.list(|node| node.table(NO_OTHERS, mount)?));
    sandbox.environment.extend(table.read("environment", Node::pairs::<BTreeMap<_, _>>).unwrap_or_default());
    table.set("bash_command_timeout", &mut sandbox.bash_command_timeout, Node::duration);
    table.set("bash_output_max_chars", &mut sandbox.bash_output_max_chars, |node| node.whole(0usize));
    table.set("read_file_output_max_chars", &mut sandbox.read_file_output_max_chars, |node| node.whole(0usize));
    table.set("ls_output_max_chars", &mut sandbox.ls_output_max_chars, |node| node.whole(0usize));
    container(table, &mut sandbox.container);
    table.section("kubernetes", NO_OTHERS, |table| kubernetes(table, &mut sandbox.kubernetes));
}

fn container(table: &Table, container: &mut ContainerConfig) {
    table.set("image", &mut container.image, Node::word);
    table.set("memory_mib", &mut container.memory_mib, |node| node.whole(16u32).map(u64::from));
    table.set("cpus", &mut container.cpus, |node| node.number(0.01..=4_096.0));
    table.set("pids", &mut container.pids, |node| node.whole(16u32).map(u64::from));
    // DeerFlow writes 0 for never.
    let idle = |node: &Node| {
        node.seconds(0).map(|seconds| Duration::from_secs(if seconds == 0 { MAX_SECONDS } else { seconds }))
    };
    table.set("idle_timeout", &mut container.idle_timeout, idle);
    table.set("docker_host", &mut container.docker_host, Node::word);
}

fn kubernetes(table: &Table, kubernetes: &mut KubernetesConfig) {
    table.set("kubeconfig", &mut kubernetes.kubeconfig, Node::host_path);
    table.set("namespace", &mut kubernetes.namespace, Node::word);
    table.set("volume_claim", &mut kubernetes.volume_claim, Node::word);
    table.set("volume_path", &mut kubernetes.volume_path, Node::host_path);
    table.set("deadline_seconds", &mut kubernetes.deadline, Node::duration);
    table.set("start_timeout", &mut kubernetes.start_timeout, Node::duration);
}

fn mount(table: &mut Table) -> Option<MountConfig> {
    let host_path = table.require("host_path", "~/data").and_then(|node| node.word().and_then(|_| node.host_path()));
    let container_path = table.require("container_path", "/mnt/data").and_then(|node| {
        let path = node.word()?;
        let inner = path.trim_end_matches('/');
        if inner.starts_with('/') && !inner.split('/').any(|part| part == "..") {
            return Some(inner.to_owned());
        }
        node.refuse("write a full path below the root, such as /mnt/data")
    });
    let read_only = table.read("read_only", Node::flag).unwrap_or(false);
    Some(MountConfig { host_path: host_path?, container_path: container_path?, read_only })
}

//! Containers on a Docker engine.

use std::collections::HashMap;
use std::time::Duration;

use bollard::container::LogOutput;
use bollard::errors::Error as DockerError;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig, SystemInfo};
use bollard::query_parameters::{
    CreateContainerOptions, CreateImageOptions, ListContainersOptions, RemoveContainerOptions,
};
use futures::{StreamExt, stream};
use serde_json::json;
use troika_config::{Env, SandboxConfig};
use troika_core::{Delta, Error, Result, Sink, async_trait, paths};

use super::docker_host;
use super::engine::{DESIGN, Design, Engine, INSTALLATION, Piece, Process, THREAD, installation};
use crate::error::causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(25);
const MAX_POLLS: usize = 400;
const NOT_FOUND: u16 = 404;
const CONFLICT: u16 = 409;

#[derive(Debug)]
pub(crate) struct Docker {
    client: bollard::Docker,
    /// The number of CPUs, or `None` if the engine cannot limit them. It then refuses a container with that limit.
    cpus: Option<f64>,
    /// The settings for which the engine has no cgroup controller, as is usual when it is rootless.
    ignored_limits: Vec<&'static str>,
    /// Such an engine maps the user who runs it to root in a container.
    is_rootless: bool,
}

impl Docker {
    /// An engine that has been seen to answer.
    pub async fn connect(config: &SandboxConfig) -> Result<Self> {
        let host = match config.container.docker_host.clone() {
            Some(host) => host,
            None => {
                tokio::task::spawn_blocking(|| docker_host::find(&Env::from_process())).await.map_err(Error::failed)?
            }
        };
        let greet = async {
            let client = bollard::Docker::connect_with_host(&host)?.negotiate_version().await?;
            let info = client.info().await?;
            let is_rootless = info.security_options.iter().flatten().any(|option| option == "name=rootless");
            let cpus = (info.cpu_cfs_quota != Some(false)).then_some(info.ncpu.unwrap_or(1) as f64);
            Ok::<_, DockerError>(Self { client, cpus, ignored_limits: ignored_limits(&info), is_rootless })
        };
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, greet).await {
            Ok(Ok(docker)) => return Ok(docker),
            Ok(Err(error)) => causes(&error),
            Err(_) => "it timed out".into(),
        };
        Err(Error::failed(format!(
            "no Docker engine answers at {host} ({cause}): start it, or set `sandbox.docker_host`"
        )))
    }

    async fn pull(&self, image: &str, sink: &Sink) -> Result<()> {
        // Without a tag, the engine would pull them all.
        let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let from_image = Some(if has_tag { image.to_owned() } else { format!("{image}:latest") });
        let mut news =
            self.client.create_image(Some(CreateImageOptions { from_image, ..Default::default() }), None, None);
        let mut layers = HashMap::new();
        while let Some(step) = news.next().await {
            let missing = |error| {
                Error::failed(format!("the image {image} is missing, and cannot be pulled: {}", causes(&error)))
            };
            let step = step.map_err(missing)?;
            let bytes = step.progress_detail.and_then(|detail| detail.current.zip(detail.total));
            layers.extend(step.id.zip(bytes).filter(|_| step.status.as_deref() == Some("Downloading")));
            let (done, total) = layers
                .values()
                .fold((0, 0), |sum, layer| (sum.0 + layer.0.unsigned_abs(), sum.1 + layer.1.unsigned_abs()));
            sink.send(Delta::Progress { what: format!("Pulling {image}"), done, total });
        }
        Ok(())
    }

    fn body(&self, design: &Design) -> Result<ContainerCreateBody> {
        let limits = &design.config.container;
        let (user, group) = if self.is_rootless { (0, 0) } else { design.layout.user };
        let mount = |bind: &super::layout::Bind| {
            let (host, path) = (bind.host.to_string_lossy(), bind.path.to_string_lossy());
            json!({"Type": "bind", "Source": host, "Target": path, "ReadOnly": !bind.writable})
        };
        let body = json!({
            "Image": limits.image,
            "Entrypoint": design.command(),
            "User": format!("{user}:{group}"),
            "WorkingDir": paths::WORKSPACE,
            "Healthcheck": {"Test": ["NONE"]},
            "Labels": {INSTALLATION: installation(&design.tenant.home), THREAD: design.tenant.thread, DESIGN: design.hash()},
            "HostConfig": {
                "AutoRemove": true,
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges"],
                "ReadonlyRootfs": true,
                "Tmpfs": {"/tmp": "exec,mode=1777"},
                "NetworkMode": if design.config.network { "default" } else { "none" },
                "Memory": limits.memory_mib << 20,
                "MemorySwap": limits.memory_mib << 20,
                "NanoCpus": self.cpus.map(|cpus| (limits.cpus.min(cpus) * 1e9) as u64),
                "PidsLimit": limits.pids,
                "Mounts": design.layout.binds.iter().map(mount).collect::<Vec<_>>(),
            },
        });
        serde_json::from_value(body).map_err(Error::failed)
    }
}

#[async_trait]
impl Engine for Docker {
    fn name(&self) -> &'static str {
        "docker"
    }

    fn warning(&self) -> Option<String> {
        let advice = if self.is_rootless {
            "A rootless engine needs cgroup v2, with the controllers delegated to your user"
        } else {
            "`docker info` names the cgroup controllers that the kernel lacks"
        };
        let settings = self.ignored_limits.join(", ");
        (!settings.is_empty()).then(|| format!("this Docker engine cannot enforce {settings}. {advice}"))
    }

    async fn ensure(&self, design: &Design<'_>, sink: &Sink) -> Result<()> {
        let (name, image) = (design.tenant.container(), &design.config.container.image);
        if let Ok(found) = self.client.inspect_container(&name, None).await {
            let hash = found.config.and_then(|config| config.labels?.remove(DESIGN));
            if found.state.is_some_and(|state| state.running == Some(true)) && hash == Some(design.hash()) {
                return Ok(());
            }
            self.remove(&name).await?;
        }
        if self.client.inspect_image(image).await.is_err_and(|error| has_status(&error, NOT_FOUND)) {
            self.pull(image, sink).await?;
        }
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        self.client.create_container(Some(options), self.body(design)?).await.map_err(failed("create a container"))?;
        self.client.start_container(&name, None).await.map_err(failed(format!("start {image}, which must have bash")))
    }

    async fn exec(&self, container: &str, arguments: Vec<String>) -> Result<Process> {
        let (yes, client) = (Some(true), self.client.clone());
        let config = ExecConfig {
            cmd: Some(arguments),
            attach_stdin: yes,
            attach_stdout: yes,
            attach_stderr: yes,
            ..Default::default()
        };
        let id = client.create_exec(container, config).await.map_err(failed("run a command"))?.id;
        let StartExecResults::Attached { output, input } =
            client.start_exec(&id, None).await.map_err(failed("run a command"))?
        else {
            return Err(Error::failed("Docker did not attach to the command"));
        };
        let pieces = output.map(|piece| match piece.ok()? {
            LogOutput::StdErr { message } => Some(Piece::Err(message.into())),
            other => Some(Piece::Out(other.into_bytes().into())),
        });
        let exit = async move {
            for _ in 0..MAX_POLLS {
                let found = client.inspect_exec(&id).await.ok()?;
                if found.running != Some(true) {
                    return Some(Piece::Exit(found.exit_code?.try_into().ok()?));
                }
                tokio::time::sleep(POLL).await;
            }
            None
        };
        let output = pieces.chain(stream::once(exit)).take_while(|piece| std::future::ready(piece.is_some()));
        Ok(Process { input, output: output.filter_map(std::future::ready).fuse().boxed() })
    }

    async fn obituary(&self, container: &str) -> Option<String> {
        match self.client.inspect_container(container, None).await {
            Ok(found) => found.state.filter(|state| state.running != Some(true)).map(|state| match state.oom_killed {
                Some(true) => "it ran out of memory (sandbox.memory_mib)".into(),
                _ => "its container was stopped".into(),
            }),
            Err(error) if has_status(&error, NOT_FOUND) => Some("its container was removed".into()),
            Err(error) => Some(format!("the Docker engine does not answer ({})", causes(&error))),
        }
    }

    async fn remove(&self, container: &str) -> Result<()> {
        for _ in 0..MAX_POLLS {
            let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
            match self.client.remove_container(container, Some(options)).await {
                // The engine is removing it already.
                Err(error) if has_status(&error, CONFLICT) => tokio::time::sleep(POLL).await,
                Err(error) if has_status(&error, NOT_FOUND) => break,
                outcome => return outcome.map_err(failed("remove a container")),
            }
        }
        Ok(())
    }

    async fn threads(&self, installation: &str) -> Result<Vec<String>> {
        let filters = Some([("label".into(), vec![format!("{INSTALLATION}={installation}")])].into());
        let found =
            self.client.list_containers(Some(ListContainersOptions { all: true, filters, ..Default::default() })).await;
        Ok(found.map_err(failed("list containers"))?.into_iter().filter_map(|one| one.labels?.remove(THREAD)).collect())
    }
}

fn ignored_limits(info: &SystemInfo) -> Vec<&'static str> {
    let limits = [
        ("`sandbox.memory_mib`", info.memory_limit),
        ("`sandbox.cpus`", info.cpu_cfs_quota),
        ("`sandbox.pids`", info.pids_limit),
    ];
    limits.into_iter().filter(|(_, is_enforced)| *is_enforced == Some(false)).map(|(setting, _)| setting).collect()
}

fn has_status(error: &DockerError, status: u16) -> bool {
    matches!(error, DockerError::DockerResponseServerError { status_code, .. } if *status_code == status)
}

fn failed(what: impl std::fmt::Display) -> impl FnOnce(DockerError) -> Error {
    move |error| Error::failed(format!("Docker cannot {what}: {}", causes(&error)))
}

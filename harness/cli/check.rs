//! `troika check`: every problem that a run would meet, and how to mend it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use troika::text::one_line;
use troika::{CancellationToken, Command, CommandEnd, Fault, Mount, Mounts, Prompt, Scope, Sink, json, paths};
use troika_config::{ModelConfig, Provider, Settings, Tuning};
use troika_runtime::DEFAULT_OWNER;
use troika_sandbox::{Backend, Shell};

use crate::agents;
use crate::app::{self, App};
use crate::failure::{FAILED, Failure, Result, USAGE};
use crate::terminal::{self, text};

const PATIENCE: Duration = Duration::from_secs(60);

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Warning,
    /// A trial went wrong.
    Failed,
    /// The settings are at fault.
    Invalid,
}

type Found = (Verdict, String);

#[derive(Serialize)]
struct Finding {
    subject: String,
    status: Verdict,
    detail: String,
}

struct Report {
    json: bool,
    findings: Vec<Finding>,
}

impl Report {
    /// Prints at once, since the next trial may be slow.
    fn add(&mut self, subject: &str, (status, detail): Found) -> Result {
        let mark = match status {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Failed => "FAILED",
            Verdict::Invalid => "INVALID",
        };
        if !self.json {
            terminal::print(format!("{mark:8} {subject}: {detail}"))?;
        }
        self.findings.push(Finding { subject: subject.to_owned(), status, detail });
        Ok(())
    }

    fn conclude(self) -> Result {
        let worst = self.findings.iter().map(|finding| finding.status).max().unwrap_or(Verdict::Ok);
        if self.json {
            terminal::print_json(&json!({"ok": worst <= Verdict::Warning, "checks": self.findings}))?;
        }
        match worst {
            Verdict::Ok | Verdict::Warning => Ok(()),
            Verdict::Failed => Err(Failure::silent(FAILED)),
            Verdict::Invalid => Err(Failure::silent(USAGE)),
        }
    }
}

pub async fn main(app: &App) -> Result {
    let mut report = Report { json: app.json, findings: Vec::new() };
    let settings = match app.load()? {
        Ok(settings) => settings,
        Err(error) if app.json => {
            error.summaries().into_iter().try_for_each(|why| report.add("settings", (Verdict::Invalid, why)))?;
            return report.conclude();
        }
        Err(error) => return Err(Failure::usage(error)),
    };
    report.add("settings", (Verdict::Ok, format!("read for {}", settings.project.root.display())))?;
    settings.warnings.iter().try_for_each(|warning| report.add("settings", (Verdict::Warning, warning.summary())))?;
    for name in agents::names(&settings) {
        role(&settings, name).into_iter().try_for_each(|found| report.add(&format!("role {name}"), found))?;
    }
    match settings.model(settings.role(None).ok().and_then(|role| role.model.as_deref())) {
        Ok((config, _)) => report.add(&format!("model {}", config.name), model(&settings, config).await)?,
        Err(problem) => report.add("model", (Verdict::Invalid, problem.summary()))?,
    }
    let catalog = crate::skills::catalog(&settings);
    report.add("skills", (Verdict::Ok, format!("{} found", catalog.skills.len())))?;
    catalog.skipped.iter().try_for_each(|skipped| report.add("skills", (Verdict::Warning, skipped.to_string())))?;
    for server in crate::mcp::survey(&settings).await {
        let found = match server.error {
            Some(cause) => (Verdict::Failed, cause),
            None => (Verdict::Ok, format!("{}, with {} tools", server.state, server.tools.len())),
        };
        report.add(&format!("MCP server {}", server.name), found)?;
    }
    report.add("sandbox", sandbox(&settings).await?)?;
    report.add("database", database(app, settings).await)?;
    report.conclude()
}

fn role(settings: &Settings, name: &str) -> Vec<Found> {
    let role = match settings.role(Some(name)) {
        Ok(role) => role,
        Err(error) => return error.summaries().into_iter().map(|why| (Verdict::Invalid, why)).collect(),
    };
    vec![match role.model.as_deref().map(|model| settings.model(Some(model))) {
        Some(Err(problem)) => (Verdict::Invalid, problem.summary()),
        Some(Ok((_, Some(warning)))) => (Verdict::Warning, warning),
        _ => (Verdict::Ok, role.origin.to_string()),
    }]
}

async fn model(settings: &Settings, config: &ModelConfig) -> Found {
    if config.provider == Provider::Local {
        return local_model(settings, config);
    }
    let tuning = Tuning { thinking_enabled: Some(false), ..Tuning::default() };
    let model = match troika_model::connect(&config.tuned(&tuning)) {
        Ok(model) => model,
        Err(error) => return (Verdict::Invalid, error.to_string()),
    };
    let (prompt, start) = (Prompt::single("Answer in one word.", "Say OK."), Instant::now());
    let (cause, fault) = match tokio::time::timeout(PATIENCE, model.complete(&prompt, &Sink::default())).await {
        Ok(Ok(_)) => return (Verdict::Ok, format!("{} answered in {:.1?}", config.model, start.elapsed())),
        Ok(Err(error)) => (settings.redactor().redact(&error.message).into_owned(), error.fault),
        Err(_) => (format!("no answer in {PATIENCE:?}"), Fault::Unavailable),
    };
    let remedy = match fault {
        Fault::BadKey => "Correct its key in .env or the environment",
        Fault::QuotaSpent => "Add credit with the provider, or use another model",
        Fault::RateLimited => "Try again in a while",
        Fault::Unavailable => "Check its `base_url`, the network, and that its server is up",
        _ => "Check its `model`, `base_url` and other settings in config.yaml",
    };
    (Verdict::Failed, format!("{}. {remedy}", cause.trim_end_matches('.')))
}

fn local_model(settings: &Settings, config: &ModelConfig) -> Found {
    match (troika::local::pending_download(&settings.project, config), &config.path) {
        (Err(error), _) => (Verdict::Invalid, error.to_string()),
        (_, Some(path)) if !path.is_dir() => (
            Verdict::Invalid,
            format!("its `path`, {}, is not a folder. Name the folder of its weights", path.display()),
        ),
        (_, Some(path)) => (Verdict::Ok, format!("will load from {}; not run", path.display())),
        (Ok(None), None) => (Verdict::Ok, "has nothing to download; not run".into()),
        (Ok(Some(bytes)), None) => {
            let (size, other) = (text::gigabytes(bytes), "To use a hosted model, put its key in .env");
            (Verdict::Warning, format!("not downloaded yet; its first run fetches {size}. {other}"))
        }
    }
}

async fn sandbox(settings: &Settings) -> Result<Found> {
    let backend = match troika_sandbox::select(&settings.config.sandbox).await {
        Ok(backend) => backend,
        Err(error) => return Ok((Verdict::Failed, error.to_string())),
    };
    if let Some(mount) = settings.config.sandbox.mounts.iter().find(|mount| !mount.host_path.exists()) {
        let path = mount.host_path.display();
        return Ok((Verdict::Invalid, format!("{path} does not exist. Create it, or take it out of `sandbox.mounts`")));
    }
    let working = match backend.shell() {
        Shell::Isolated => (Verdict::Ok, format!("{} ran a command", backend.name())),
        Shell::Host => (Verdict::Warning, "commands run on the host with no isolation, as the settings choose".into()),
        Shell::Off => return Ok((Verdict::Warning, "the settings allow no commands, so there is no `bash`".into())),
        Shell::NeedsConsent { advice } => {
            return Ok((Verdict::Failed, format!("there is none, so each command needs consent: {advice}")));
        }
    };
    // A pod sees only its volume.
    let volume =
        settings.config.sandbox.kubernetes.volume_path.as_ref().and_then(|path| tempfile::tempdir_in(path).ok());
    let folder = volume.map_or_else(app::scratch_folder, Ok)?;
    let trial = try_command(&backend, folder.path()).await;
    let remedy = "Mend that, or choose another `sandbox.provider`";
    Ok(trial.map_or_else(|why| (Verdict::Failed, format!("a command did not run: {why}. {remedy}")), |()| working))
}

async fn try_command(backend: &Backend, folder: &std::path::Path) -> troika::Result<()> {
    let (mut mounts, host) = (Mounts::default(), folder.canonicalize().map_err(troika::Error::failed)?);
    mounts.mounts.push(Mount { host, path: paths::WORKSPACE.into(), writable: true });
    let (sandbox, script) = (backend.open(Arc::new(mounts), None), "echo ok > proof".into());
    let ran = sandbox.exec(Command { script, owner: Scope::Lead, timeout: PATIENCE, cancel: CancellationToken::new() });
    let ran = ran.await;
    sandbox.close().await;
    match ran? {
        output if output.end == CommandEnd::Exited(0) && folder.join("proof").exists() => Ok(()),
        output => Err(troika::Error::failed(format!("{:?} {}", output.end, one_line(&output.stderr.into_text(), 300)))),
    }
}

async fn database(app: &App, settings: Settings) -> Found {
    let home = settings.project.home.display().to_string();
    if !app::has_database(&settings) {
        return match app::check_writable(&settings.project.home) {
            Ok(()) => (Verdict::Ok, format!("none yet; the first run creates it in {home}")),
            Err(why) => (Verdict::Failed, format!("cannot create it in {home}: {why}. Set TROIKA_HOME to a folder")),
        };
    }
    let read = async {
        let harness = app.open(settings).await?;
        harness.store().threads(DEFAULT_OWNER, 1, 0).await?;
        Ok::<_, Failure>(harness.store().place())
    };
    read.await
        .map_or_else(|failure| (Verdict::Failed, failure.message), |place| (Verdict::Ok, format!("opened {place}")))
}

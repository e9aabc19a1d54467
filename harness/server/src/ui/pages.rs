//! Whole pages, and the parts that all of them share.

use askama::Template;
use axum::response::{Html, IntoResponse, Redirect, Response};
use troika_config::{Provider, Role};
use troika_store::Status;

use super::conversation::{self, Parts};
use super::transcript::Transcript;
use super::words::Taste;
use super::{icon, render, settings};
use crate::error::Result;
use crate::extract::Params;
use crate::routes::Segments;
use crate::service::Session;

const MOST_THREADS: u64 = 100;

/// What stands around every page.
struct Shell {
    threads: String,
    troubles: String,
    /// Who has signed in, if anyone had to.
    user: Option<String>,
}

#[derive(Template)]
#[template(path = "thread.html")]
struct ThreadPage {
    t: Taste,
    title: String,
    shell: Shell,
    /// Empty on the first page.
    thread: String,
    seq: u64,
    role: String,
    blocks: String,
    draft: String,
    parts: Parts,
    welcome: String,
    pickers: String,
}

#[derive(Template)]
#[template(path = "settings.html")]
struct SettingsPage<'a> {
    t: Taste,
    title: &'a str,
    shell: Shell,
    section: &'a str,
    content: String,
}

#[derive(Template)]
#[template(path = "threads.html")]
struct ThreadList<'a> {
    t: Taste,
    current: &'a str,
    /// Each one's id, title and state.
    threads: Vec<(String, Option<String>, &'static str)>,
}

#[derive(Template)]
#[template(path = "troubles.html")]
struct Troubles<'a> {
    t: Taste,
    faults: &'a [String],
    needs_restart: &'a [&'static str],
}

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome {
    t: Taste,
    /// Why there is no model at all.
    problem: Option<String>,
    is_local: bool,
}

#[derive(Template)]
#[template(path = "pickers.html")]
struct Pickers {
    t: Taste,
    roles: Vec<Role>,
    models: Vec<String>,
    /// Each one's name and description.
    skills: Vec<(String, String)>,
}

pub(super) async fn home(session: Session, t: Taste) -> Result<Html<String>> {
    render(&thread_page(t, &session, "").await?).map(Html)
}

pub(super) async fn thread(session: Session, t: Taste, path: Segments) -> Result<Response> {
    let Ok(thread) = session.thread(path.get("thread_id")?).await else { return Ok(Redirect::to("/").into_response()) };
    let (mut page, mut transcript) = (thread_page(t, &session, &thread.id).await?, Transcript::default());
    transcript.catch_up(session.store(), &thread.id, thread.last_seq).await?;
    (page.blocks, page.parts) =
        (transcript.blocks(t, &thread.id, 0).await?.concat(), transcript.parts(t, &session, &thread).await?);
    (page.seq, page.role) = (transcript.state.seq, transcript.state.run.agent);
    page.title = thread.title.unwrap_or(page.title);
    Ok(Html(render(&page)?).into_response())
}

async fn thread_page(t: Taste, session: &Session, thread: &str) -> Result<ThreadPage> {
    let (shell, draft) = (shell(t, session, thread).await?, conversation::draft(t, thread, &Default::default())?);
    let (title, welcome, pickers) = (t.say("New thread").into(), welcome(t, session)?, pickers(t, session)?);
    let (seq, role, blocks, parts) = Default::default();
    Ok(ThreadPage { t, title, shell, thread: thread.into(), seq, role, blocks, draft, parts, welcome, pickers })
}

pub(super) async fn settings(session: Session, t: Taste, path: Segments) -> Result<Response> {
    let section = path.get("section")?;
    let content = match settings::section(t, &session, section).await {
        Err(refusal) if refusal.status.is_client_error() => return Ok(Redirect::to("/settings/roles").into_response()),
        content => content?,
    };
    let page = SettingsPage { t, title: t.say("Settings"), shell: shell(t, &session, "").await?, section, content };
    Ok(Html(render(&page)?).into_response())
}

pub(super) async fn thread_list(session: Session, t: Taste, params: Params) -> Result<Html<String>> {
    threads(t, &session, params.text("thread").unwrap_or_default(), params.text("q").unwrap_or_default())
        .await
        .map(Html)
}

async fn shell(t: Taste, session: &Session, current: &str) -> Result<Shell> {
    let needs_key = session.app.gate.why_keys(&session.app.harness.settings().config).is_some();
    let (threads, troubles) = (threads(t, session, current, "").await?, troubles(t, session)?);
    Ok(Shell { threads, troubles, user: needs_key.then(|| session.user.clone()) })
}

pub(super) async fn threads(t: Taste, session: &Session, current: &str, query: &str) -> Result<String> {
    let mut threads = Vec::new();
    for row in session.store().threads_titled(&session.user, query.trim(), MOST_THREADS).await? {
        let state = match row.status {
            _ if session.app.queue.is_busy(&row).await => "running",
            Some(Status::Waiting) => "waiting",
            Some(Status::Running) => "interrupted",
            Some(Status::Failed) => "failed",
            _ => "",
        };
        threads.push((row.id, row.title, state));
    }
    render(&ThreadList { t, current, threads })
}

pub(super) fn troubles(t: Taste, session: &Session) -> Result<String> {
    let snapshot = session.app.harness.snapshot();
    render(&Troubles { t, faults: &snapshot.faults, needs_restart: &snapshot.needs_restart })
}

pub(super) fn welcome(t: Taste, session: &Session) -> Result<String> {
    let settings = session.app.harness.settings();
    let model = settings.model(None);
    let is_local = model.as_ref().is_ok_and(|(model, _)| model.provider == Provider::Local && model.path.is_none());
    render(&Welcome { t, problem: model.err().map(|problem| problem.summary()), is_local })
}

pub(super) fn pickers(t: Taste, session: &Session) -> Result<String> {
    let settings = session.app.harness.settings();
    let models = settings.config.models.iter().filter(|model| model.is_available()).map(|model| model.name.clone());
    let skills = session.skills().into_iter().filter(|(_, is_on)| *is_on);
    let skills = skills.map(|(skill, _)| (skill.name, troika_core::text::one_line(&skill.description, 120)));
    render(&Pickers { t, roles: settings::roles(session), models: models.collect(), skills: skills.collect() })
}

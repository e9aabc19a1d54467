//! Names a new thread: at once from the request's first words, and then by a model if one is set.

use std::sync::Arc;
use std::time::Duration;

use tower::ServiceExt;
use troika_config::TitleConfig;
use troika_core::{Event, Reply, Result, RunRequest, Service, text};

use crate::plan::Plan;

/// The model works beside the run. This is how long a finished answer will wait for it.
const PATIENCE: Duration = Duration::from_secs(2);
const EXCERPT_BYTES: usize = 1_500;

pub(super) async fn name_thread(plan: Arc<Plan>, request: RunRequest, inner: Service<RunRequest>) -> Result<String> {
    let (config, cx) = (&plan.settings.config.title, request.cx.clone());
    let untitled = config.enabled && cx.journal.read(|state| state.title.is_none());
    let Some(asked) = request.input.as_ref().filter(|_| untitled).map(|message| message.text.clone()) else {
        return inner.oneshot(request).await;
    };
    cx.record(Event::Titled { title: text::one_line(&asked, config.max_chars) }).await?;
    let Some(model) = &config.model_name else { return inner.oneshot(request).await };

    let run_over = cx.cancel.child_token();
    let run = async {
        let _over = run_over.clone().drop_guard();
        inner.oneshot(request).await
    };
    let name = async {
        let engine = plan.side_engine(Some(model));
        let out_of_time = async {
            run_over.cancelled().await;
            cx.cancellable(tokio::time::sleep(PATIENCE)).await
        };
        let reply = tokio::select! {
            reply = engine.ask("You write titles.", question(config, &asked)) => reply,
            _ = out_of_time => return,
        };
        let recorded = async { cx.journal.record(&cx.scope, events(config, reply?)).await };
        if let Err(error) = recorded.await {
            tracing::debug!("the thread keeps its first title: {error}");
        }
    };
    tokio::join!(run, name).0
}

fn question(config: &TitleConfig, asked: &str) -> String {
    let template = config.prompt_template.as_deref().unwrap_or(include_str!("title.md"));
    let template = template.replace("{max_words}", &config.max_words.to_string()).replace("{assistant_msg}", "");
    template.replace("{user_msg}", text::head(asked, EXCERPT_BYTES))
}

fn events(config: &TitleConfig, reply: Reply) -> Vec<Event> {
    let line = reply.text.trim().lines().next().unwrap_or_default();
    let line = line.trim_matches(|c: char| c.is_whitespace() || "\"'`*#“”「」".contains(c));
    let words: Vec<_> = line.split_whitespace().take(config.max_words).collect();
    let title = Some(text::one_line(&words.join(" "), config.max_chars)).filter(|title| !title.is_empty());
    let spent = Event::Spent { purpose: "title".into(), usage: reply.usage };
    [spent].into_iter().chain(title.map(|title| Event::Titled { title })).collect()
}

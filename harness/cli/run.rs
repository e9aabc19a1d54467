//! `troika run`, and the steps before and after a run that `chat` and `resume` share with it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use troika::{Harness, RunOptions, ToolCall};

use crate::app::{self, App};
use crate::choices::Choices;
use crate::failure::{Failure, Result};
use crate::follow::Follower;
use crate::terminal::screen::Screen;
use crate::terminal::{self, Tone, text};
use crate::{signals, stdin};

const MEMORY_UPDATE_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Args {
    /// What to do. With `-`, or with no TASK and a pipe, it is read from standard input
    task: Option<String>,
    #[command(flatten)]
    choices: Choices,
}

pub async fn main(app: &App, Args { task, choices }: Args) -> Result {
    run_task(app, task, choices, None).await
}

/// Runs one task to its end, by `workflow` if there is one.
pub async fn run_task(app: &App, task: Option<String>, mut choices: Choices, workflow: Option<ToolCall>) -> Result {
    choices.check()?;
    check_out_folder(choices.out.as_deref())?;
    let given_task = task.clone().filter(|task| task != "-");
    let piped_file = attach_stdin(&mut choices.files, given_task.is_some())?;
    let leaves_stdin = given_task.is_some() && piped_file.is_none();
    let task = match given_task {
        Some(task) => task,
        None => stdin::read_task(task.is_some())?,
    };
    if task.trim().is_empty() {
        return Err(Failure::usage("the task is empty: say what you want done, as in `troika run \"Sum up a.csv\"`"));
    }

    let harness = app.harness().await?;
    app.watch(&harness)?;
    let remarks = choices.resolve(&harness).await?;
    let mut run = choices.request(task);
    run.options.workflow = workflow;
    let uses_memory = !run.options.no_memory;
    announce_download(&harness, &run.options)?;
    let follower = Follower::start(app, &harness, async |audience| harness.start(run, audience).await).await?;
    drop(piped_file);
    terminal::note(Tone::Dim, format!("thread {}", choices.thread()));
    remarks.show();

    // A slow program at the other end of the pipe may write only later, so there is a second look at the end.
    let must_look_again = leaves_stdin && !stdin::warn_if_unread();
    let finished = follower.finish(choices.out.as_deref()).await;
    if must_look_again {
        stdin::warn_if_unread();
    }
    finished?;
    if uses_memory {
        learn(&harness).await;
    }
    Ok(())
}

/// Replaces `-` among `files` with a saved copy of standard input.
fn attach_stdin(files: &mut [PathBuf], has_task: bool) -> Result<Option<stdin::Saved>> {
    let mut dashes = files.iter_mut().filter(|path| stdin::is_named(path));
    let Some(dash) = dashes.next() else { return Ok(None) };
    if !has_task || dashes.next().is_some() {
        return Err(Failure::usage(
            "standard input can be read only once: give the task as an argument, and one `--file -`",
        ));
    }
    let saved = stdin::save()?;
    dash.clone_from(&saved.path);
    Ok(Some(saved))
}

/// Checks that the `--out` folder is writable, before any work is done.
pub fn check_out_folder(out: Option<&Path>) -> Result {
    let Some(out) = out else { return Ok(()) };
    app::check_writable(out).map_err(|why| Failure::usage(format!("cannot use --out {}: {why}", out.display())))
}

/// Says how much the run's model must download first, if anything, and on a terminal asks.
pub fn announce_download(harness: &Harness, options: &RunOptions) -> Result {
    let settings = harness.settings();
    // A bad role or model is for the run to report.
    let Ok(role) = settings.role(options.agent.as_deref()) else { return Ok(()) };
    let Ok((model, _)) = settings.model(options.model.as_deref().or(role.model.as_deref())) else { return Ok(()) };
    let Ok(Some(bytes)) = troika::local::pending_download(&settings.project, model) else { return Ok(()) };
    let name = &model.name;
    let size = text::gigabytes(bytes);
    terminal::note(Tone::Warn, format!("Model `{name}` runs on this machine, and must first download {size}, once."));
    if terminal::is_attended() && !options.yes && !terminal::confirm("Download it now?") {
        return Err(Failure::usage(
            "nothing was downloaded. To use a hosted model, set its key, such as OPENAI_API_KEY",
        ));
    }
    Ok(())
}

/// Updates memory from the finished run, within a timeout. What is left over stays queued.
pub async fn learn(harness: &Harness) {
    let mut catch = signals::catch();
    let mut screen = Screen::new(terminal::is_capable());
    let explain = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        let waiting = "updating memory; Ctrl-C leaves that for next time";
        if terminal::is_capable() {
            screen.draw(&[(Tone::Dim, waiting.into())]);
        } else {
            terminal::note(Tone::Dim, waiting);
        }
        catch.stopped().await
    };
    let warnings = tokio::select! {
        warnings = harness.learn_with_hosted_models(MEMORY_UPDATE_TIMEOUT) => warnings,
        _ = explain => Vec::new(),
    };
    screen.settle();
    for warning in warnings {
        terminal::note(Tone::Warn, terminal::labelled("warning", &warning));
    }
}

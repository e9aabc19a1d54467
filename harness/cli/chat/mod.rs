//! `troika chat`: one thread, turn by turn.

mod commands;
mod editor;
mod recap;

use std::io::{BufRead, Read};
use std::path::PathBuf;

use troika::Harness;

use self::editor::{Completions, LineEditor};
use crate::app::App;
use crate::choices::Choices;
use crate::failure::{Failure, INTERRUPTED, Result};
use crate::follow::{Follower, Typed};
use crate::terminal::{self, Tone, note};
use crate::{run, signals, slash, stdin};

struct Chat<'a> {
    app: &'a App,
    harness: Harness,
    choices: Choices,
    typed: Typed,
    /// Absent when input is piped.
    editor: Option<LineEditor>,
}

pub async fn main(app: &App, mut choices: Choices) -> Result {
    choices.check()?;
    if choices.files.iter().any(|path| stdin::is_named(path)) {
        return Err(Failure::usage("a chat reads its messages from standard input, so `--file -` cannot attach it"));
    }
    run::check_out_folder(choices.out.as_deref())?;
    let harness = app.harness().await?;
    let remarks = choices.resolve(&harness).await?;
    harness.preview(choices.options()).await?;
    app.watch(&harness)?;
    let editor = if terminal::is_attended() { Some(LineEditor::open(&harness.settings())?) } else { None };
    let hint = if editor.is_some() { "; /help lists the commands" } else { "" };
    note(Tone::Dim, format!("thread {}{hint}", choices.thread()));
    remarks.show();
    if editor.is_some() {
        recap::show(&harness, choices.thread()).await?;
    }

    let learning = harness.clone();
    let uses_memory = !choices.options().no_memory;
    let learner = uses_memory.then(|| tokio::spawn(async move { learning.learn_in_background().await }));
    let mut chat = Chat { app, harness: harness.clone(), choices, typed: Typed::default(), editor };
    let mut status = 0;
    while let Some(line) = chat.next_line()? {
        let is_piped = chat.editor.is_none();
        // Piped text may come from anywhere, so only a person can run a command or attach a file by naming it.
        let own_command = line.strip_prefix('!').filter(|_| !is_piped);
        let outcome = match (own_command, slash::command_word(&line)) {
            _ if line.trim().is_empty() => continue,
            (Some(command), _) => chat.run_in_shell(command).await,
            (_, Some("/exit" | "/quit")) => break,
            (_, Some(command)) => chat.run_command(command, &line).await,
            _ => chat.turn(line).await,
        };
        let turn_status = terminal::report(outcome);
        if signals::is_terminating() || (is_piped && turn_status == INTERRUPTED) {
            return Err(Failure::silent(INTERRUPTED));
        }
        // A script needs a failed turn in the exit status. A person has seen the error already.
        if is_piped && turn_status != 0 {
            status = turn_status;
        }
    }
    if let Some(learner) = learner {
        learner.abort();
        run::learn(&harness).await;
    }
    if status == 0 { Ok(()) } else { Err(Failure::silent(status)) }
}

impl Chat<'_> {
    fn next_line(&mut self) -> Result<Option<String>> {
        let draft = if self.typed.lines.is_empty() {
            std::mem::take(&mut self.typed.unfinished).text()
        } else {
            let line = self.typed.lines.remove(0);
            // A command for the host may have been a line of pasted text, so it waits for Enter.
            if !line.starts_with('!') {
                self.editor.iter_mut().for_each(|editor| editor.remember(&line));
                return Ok(Some(line));
            }
            line
        };
        let commands = slash::names().map(str::to_owned).chain(self.skill_calls()).collect();
        let completions = Completions { commands, folder: self.folder() };
        let Some(editor) = &mut self.editor else {
            let mut input = std::io::stdin().lock().take(stdin::MAX_INPUT_BYTES + 1);
            let mut line = Vec::new();
            let length = input.read_until(b'\n', &mut line).map_err(stdin::unreadable)?;
            if length == 0 {
                return Ok(None);
            }
            return stdin::decode(&line).map(Some);
        };
        editor.read(&draft, completions)
    }

    async fn turn(&mut self, message: String) -> Result {
        self.harness.reload();
        if self.editor.is_some() {
            self.choices.files.extend(self.mentioned_files(&message));
        }
        let run = self.choices.request(message);
        let harness = &self.harness;
        // Cleared even if the turn is refused, so that a file which cannot be attached does not block the next turn.
        self.choices.files.clear();
        run::announce_download(harness, &run.options)?;
        let follower = Follower::start(self.app, harness, async |audience| harness.start(run, audience).await).await?;
        follower.in_chat(&mut self.typed).finish(self.choices.out.as_deref()).await
    }

    /// The folder from which `@PATH` and `!COMMAND` start.
    fn folder(&self) -> PathBuf {
        self.choices.workspace.clone().unwrap_or_else(|| self.app.project.root.clone())
    }

    /// The files that `message` names with `@`, and that the agent cannot reach unless they are attached.
    fn mentioned_files(&self, message: &str) -> Vec<PathBuf> {
        let folder = self.folder();
        let workspace = self.choices.workspace.as_ref().and_then(|workspace| workspace.canonicalize().ok());
        let mut files = Vec::new();
        for name in message.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
            let mut candidates = [name, name.trim_end_matches(['.', ',', '?', '!', ':', ';', ')'])].into_iter();
            let file = candidates.find_map(|name| folder.join(name).canonicalize().ok().filter(|path| path.is_file()));
            let is_reachable = |file: &PathBuf| workspace.as_ref().is_some_and(|workspace| file.starts_with(workspace));
            files.extend(file.filter(|file| !is_reachable(file) && !files.contains(file)));
        }
        files
    }
}

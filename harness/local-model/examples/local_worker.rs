//! The local model without the rest of Troika: the worker, and a way to fill the cache ahead of time.

use std::path::PathBuf;
use std::process::ExitCode;

use troika_core::{Delta, Sink};
use troika_local_model::{LocalModel, Options, WorkerCommand, serve_stdio};

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let outcome = match args.as_slice() {
        [command, ..] if command == "serve" => serve_stdio(),
        [command, cache_dir] if command == "prepare" => prepare(cache_dir.into()),
        _ => Err("usage: local_worker serve | prepare CACHE_DIR".into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn prepare(cache_dir: PathBuf) -> Result<(), Box<dyn std::error::Error>> {
    let model = LocalModel::new(Options::new(cache_dir, WorkerCommand::new(std::env::current_exe()?, ["serve"])));
    let sink = Sink::new(|delta| {
        if let Delta::Progress { what, done, total } = delta {
            eprint!("\r{:<79}", format!("{what}: {}%", done * 100 / total.max(1)));
        }
    });
    let outcome = tokio::runtime::Runtime::new()?.block_on(model.prepare(&sink));
    eprintln!();
    Ok(outcome?)
}

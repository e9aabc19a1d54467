//! `troika import-deerflow`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use troika::json;
use troika_config::Settings;
use troika_config::deerflow::{Account, DEFAULT_USER, Installation, Remembered};
use troika_core::text::counted;
use troika_runtime::DEFAULT_OWNER;
use troika_skills::{Consent, Severity, Staged, printable, skill_folders};

use crate::app::{self, App};
use crate::failure::{Failure, Result};
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// DeerFlow's folder. It is only read
    #[arg(value_name = "DIR")]
    source: PathBuf,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The DeerFlow user whose memory becomes yours, and whose roles and skills come first [default: `default`, or the only one]
    #[arg(long, value_name = "ID")]
    user: Option<String>,
}

pub async fn main(app: &App, args: Args) -> Result {
    let mut source = Installation::find(&args.source, &troika_config::Env::from_process()).map_err(Failure::usage)?;
    if source.contains(&app.project.root) || source.contains(&app.project.home) {
        return Err(Failure::usage("that would write into DeerFlow's own folder: run this in a folder outside it"));
    }
    let (settings, mut account) = (app.settings()?, Account::default());
    let memories = source.memories(&mut account);
    let users: BTreeSet<_> = memories.iter().map(|memory| memory.user.as_str()).collect();
    let own = match args.user.as_deref() {
        Some(user) if !users.contains(user) => {
            return Err(Failure::usage(format!("DeerFlow remembers nothing of {user:?}, only of {users:?}")));
        }
        Some(user) => user,
        None => users.first().filter(|_| users.len() == 1).unwrap_or(&DEFAULT_USER),
    };
    source.prefer(own);
    source.carry_settings(&settings, &troika::bundle(), args.dry_run, &mut account).map_err(Failure::failed)?;
    let mut settings = if args.dry_run { settings } else { app.settings()? };
    carry_skills(&source, &settings, args.dry_run, &mut account);

    let scratch = app::scratch_folder()?;
    if args.dry_run {
        // The same import, into a database that is thrown away.
        (settings.project.home, settings.project.cache_dir) = (scratch.path().into(), None);
        settings.config.database.postgres_url = None;
    }
    if !memories.is_empty() {
        let harness = app.open(settings).await?;
        for memory in &memories {
            carry_memory(&harness, memory, own, &mut account).await;
        }
    }
    show(app, &account, args.dry_run)
}

/// They are the user's own and in use already, so only a blocker keeps one out.
fn carry_skills(source: &Installation, settings: &Settings, is_dry: bool, account: &mut Account) {
    let (project, mut seen) = (&settings.project, BTreeSet::new());
    let catalog = troika_skills::Catalog::default();
    for folder in source.custom_skills().iter().flat_map(|root| skill_folders(root)) {
        let mut carry = || -> std::result::Result<(), Box<dyn std::error::Error>> {
            let staged = Staged::from_path(&folder)?;
            let (name, mut consent) = (staged.admitted_name()?.to_owned(), Consent::default());
            if !seen.insert(name.clone()) {
                return Err("another of that name came first".into());
            }
            let is_new = !project.root.join("skills/custom").join(&name).exists();
            if is_new && !is_dry {
                consent.errors = true;
                staged.install(project, &troika::bundle(), &catalog, consent)?;
            }
            let remark = if staged.report().reaches(Severity::Error) {
                ", in which `troika skills review` finds errors"
            } else {
                ""
            };
            account.admit(format!("skill {name}{remark}"), is_new);
            Ok(())
        };
        if let Err(why) = carry() {
            account.not_carried.push(format!("skill {}: {why}", folder.display()));
        }
    }
    let public = skill_folders(&source.public_skills());
    let others = public.iter().filter_map(|folder| folder.file_name());
    let others: Vec<_> = others.map(|name| name.to_string_lossy()).collect();
    if !others.is_empty() {
        account
            .not_carried
            .push(format!("DeerFlow's public skills {}: `troika skills install` takes any", others.join(", ")));
    }
}

async fn carry_memory(harness: &troika::Harness, memory: &Remembered, own: &str, account: &mut Account) {
    let Remembered { user, role, origin, document, .. } = memory;
    if user == DEFAULT_USER && own != DEFAULT_USER {
        return account.not_carried.push(format!("memory of role {role}, of user {user}: {own}'s takes its place"));
    }
    let (owner, whose) = match user == own {
        true => (DEFAULT_OWNER, format!("memory of role {role}")),
        false => (user.as_str(), format!("memory of role {role}, for a key named {user}")),
    };
    match harness.memory(owner, role).import(document).await {
        Ok(done) => {
            account.admit(
                format!(
                    "{whose}: {}, {}",
                    counted(done.added + done.known, "fact", "facts"),
                    counted(done.sections, "summary", "summaries")
                ),
                done.added + done.sections > 0,
            );
            account.not_carried.extend(
                (done.evicted > 0).then(|| format!("of {whose}: {} facts beyond `memory.max_facts`", done.evicted)),
            );
        }
        Err(why) => account.not_carried.push(format!("{}: {why}", origin.display())),
    }
}

fn show(app: &App, account: &Account, is_dry: bool) -> Result {
    if app.json {
        let mut shown = json!(account);
        shown["dry_run"] = is_dry.into();
        return terminal::print_json(&shown);
    }
    let carried = if is_dry { "Would carry over" } else { "Carried over" };
    let lists = [
        (carried, &account.carried),
        ("Here already, and left as it is", &account.present),
        ("Not carried over", &account.not_carried),
    ];
    for (heading, lines) in lists.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        let lines: String = lines.iter().map(|line| format!("\n  {}", printable(line))).collect();
        terminal::print(format!("{heading}:{lines}"))?;
    }
    terminal::print(if is_dry { "Nothing was changed.".into() } else { format!("Next: {}", app.command("check")) })
}

//! The settings pages: roles, skills, MCP servers and memory.

use askama::Template;
use serde_json::json;
use troika_config::Role;
use troika_mcp::{ServerState, ServerStatus};
use troika_runtime::memory::Document;
use troika_skills::{Report, Severity, Skill};

use super::words::Taste;
use super::{icon, render};
use crate::error::{Result, not_found};
use crate::service::Session;

const STOCK_GROUPS: [&str; 5] = ["file:read", "file:write", "bash", "web", "mcp"];

#[derive(Template)]
#[template(path = "roles.html")]
struct Roles {
    t: Taste,
    admin: bool,
    roles: Vec<Role>,
    /// Each with its faults.
    broken: Vec<(String, String)>,
}

#[derive(Template)]
#[template(path = "role.html")]
struct RoleEditor {
    t: Taste,
    admin: bool,
    role: Role,
    is_new: bool,
    is_own: bool,
    models: Vec<String>,
    lists: [Choice; 2],
}

/// A role's list, for which no limit means all.
struct Choice {
    key: &'static str,
    heading: &'static str,
    is_limited: bool,
    items: Vec<(String, bool)>,
}

impl Choice {
    fn new(key: &'static str, heading: &'static str, chosen: &Option<Vec<String>>, mut known: Vec<String>) -> Self {
        known.extend(chosen.iter().flatten().filter(|name| !known.contains(name)).cloned().collect::<Vec<_>>());
        let items = known.into_iter().map(|name| (chosen.as_ref().is_none_or(|names| names.contains(&name)), name));
        Self { key, heading, is_limited: chosen.is_some(), items: items.map(|(on, name)| (name, on)).collect() }
    }
}

#[derive(Template)]
#[template(path = "skills.html")]
struct Skills {
    t: Taste,
    admin: bool,
    skills: Vec<(Skill, bool)>,
    skipped: Vec<String>,
}

#[derive(Template)]
#[template(path = "skill.html")]
struct SkillReview {
    t: Taste,
    can_remove: bool,
    skill: Skill,
    source: String,
    report: Report,
}

#[derive(Template)]
#[template(path = "mcp.html")]
struct Mcp {
    t: Taste,
    servers: Option<Vec<ServerStatus>>,
}

#[derive(Template)]
#[template(path = "memory.html")]
struct Memory {
    t: Taste,
    role: String,
    roles: Vec<String>,
    memory: Document,
}

/// One element, `#settings`, for the address `/settings/<section>`.
pub(super) async fn section(t: Taste, session: &Session, section: &str) -> Result<String> {
    let (snapshot, admin) = (session.app.harness.snapshot(), session.admin);
    match section.split_once('/').unwrap_or((section, "")) {
        ("roles", "") => {
            let broken = snapshot
                .settings
                .roles
                .iter()
                .filter_map(|(name, role)| Some((name.clone(), role.as_ref().err()?.summaries().join("\n"))));
            render(&Roles { t, admin, roles: roles(session), broken: broken.collect() })
        }
        ("roles", name) => render(&editor(t, session, Some(session.role(name)?))),
        ("new-role", "") => render(&editor(t, session, None)),
        ("skills", "") => {
            let skipped = snapshot.skills.skipped.iter().map(ToString::to_string).collect();
            render(&Skills { t, admin, skills: session.skills(), skipped })
        }
        ("skills", name) => {
            let (skill, _) = session.skill(name)?;
            let (source, report) = (session.skill_source(skill.clone()).await?, session.review_skill(name).await?);
            render(&SkillReview { t, can_remove: admin && session.is_installed(&skill), skill, source, report })
        }
        ("mcp", "") => {
            let servers = session.mcp_servers(false).await.ok();
            if servers.iter().flatten().any(|server| server.state == ServerState::Idle) {
                let session = session.clone();
                tokio::spawn(async move { session.mcp_servers(true).await });
            }
            render(&Mcp { t, servers })
        }
        ("memory", name) => {
            let role = if name.is_empty() { Role::DEFAULT_NAME } else { name };
            let (memory, roles) =
                (session.memory(Some(role))?.get().await?, roles(session).into_iter().map(|role| role.name));
            render(&Memory { t, role: role.into(), roles: roles.collect(), memory })
        }
        _ => Err(not_found("page", section)),
    }
}

/// The default one first.
pub(super) fn roles(session: &Session) -> Vec<Role> {
    session.assistants().into_iter().filter(|role| session.research_method(&role.name).is_none()).collect()
}

fn editor(t: Taste, session: &Session, role: Option<Role>) -> RoleEditor {
    let (settings, is_new) = (session.app.harness.settings(), role.is_none());
    let role = role.unwrap_or(Role { name: String::new(), ..Role::default() });
    let servers = settings.extensions.mcp_servers.keys().map(|name| format!("mcp:{name}"));
    let groups = STOCK_GROUPS.map(String::from).into_iter().chain(settings.config.tool_groups.clone()).chain(servers);
    let skills = session.skills().into_iter().map(|(skill, _)| skill.name);
    let mut models: Vec<_> = settings.config.models.iter().map(|model| model.name.clone()).collect();
    models.extend(role.model.clone().filter(|name| !models.contains(name)));
    let lists = [
        Choice::new("tool_groups", "Tools", &role.tool_groups, groups.collect()),
        Choice::new("skills", "Skills", &role.skills, skills.collect()),
    ];
    RoleEditor {
        t,
        admin: session.admin,
        is_own: settings.project_role(&role.name).is_some(),
        role,
        is_new,
        models,
        lists,
    }
}

fn severity(level: &Severity) -> String {
    format!("{level:?}").to_lowercase()
}

fn server_switch(server: &ServerStatus) -> String {
    json!({"server_name": server.name, "enabled": server.state == ServerState::Disabled}).to_string()
}

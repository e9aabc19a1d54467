//! A role's `config.yaml`.

use super::Findings;
use super::model::effort;
use super::node::Node;
use super::table::{NO_OTHERS, Others};
use super::tools::{STOCK_GROUPS, approvals};
use crate::diagnostic::{nearest, suggest};
use crate::syntax::Source;
use crate::{Config, Env, Extensions, Role};

/// The settings that a role is checked against.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub env: &'a Env,
    pub config: &'a Config,
    pub extensions: &'a Extensions,
}

pub(crate) fn read(source: &Source, around: Surroundings, role: &mut Role, findings: &mut Findings) {
    super::read(source, around.env, findings, |root| {
        root.table(Others::DeerFlow("github"), |table| {
            // The folder names the role: a copied folder must not take over the original's memory.
            table.read("name", Node::verbatim);
            table.set("description", &mut role.description, |node| Some(node.verbatim()?.trim().to_owned()));
            table.set("model", &mut role.model, Node::text);
            table.set("tool_groups", &mut role.tool_groups, |list| list.list(|node| group(&node, around)));
            table.set("skills", &mut role.skills, |list| list.list(|node| node.word()));
            table.set("approvals", &mut role.approvals, |node| approvals(node, around.extensions));
            let tuning = &mut role.tuning;
            table.set("thinking_enabled", &mut tuning.thinking_enabled, Node::flag);
            table.set("reasoning_effort", &mut tuning.reasoning_effort, effort);
            table.section("model_settings", NO_OTHERS, |table| {
                table.set("temperature", &mut tuning.temperature, |node| node.number(0.0..=2.0));
                table.set("max_tokens", &mut tuning.max_tokens, |node| node.whole(1u64));
            });
        })
    });
}

fn group(node: &Node, around: Surroundings) -> Option<String> {
    let name = node.word()?;
    let known: Vec<_> = STOCK_GROUPS.into_iter().chain(around.config.tool_groups.iter().map(String::as_str)).collect();
    let servers = || around.extensions.mcp_servers.keys().map(String::as_str);
    match name.strip_prefix("mcp:") {
        Some(server) if servers().any(|known| known == server) => {}
        Some(server) => match nearest(server, servers()) {
            Some(server) => return node.refuse(format!("did you mean `mcp:{server}`?")),
            // Servers come and go, and a missing one only narrows the role.
            None => node.warn("names an MCP server that is not set up", "add it to extensions_config.json"),
        },
        None if known.contains(&name.as_str()) => {}
        None => return node.refuse(suggest(&name, &known)),
    }
    Some(name)
}

//! Settings that name tools: `tools`, `tool_groups`, `approvals` and `web`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::node::Node;
use super::table::{NO_OTHERS, Others, Table};
use crate::diagnostic::{nearest, suggest};
use crate::{Approval, Config, Extensions, FetchConfig, SearchConfig, ToolEntry};

/// `browser` holds nothing here, but DeerFlow's roles name it.
pub(crate) const STOCK_GROUPS: [&str; 6] = ["file:read", "file:write", "bash", "web", "mcp", "browser"];

const GROUPED_TOOLS: [(&str, &str); 13] = [
    ("ls", "file:read"),
    ("read_file", "file:read"),
    ("glob", "file:read"),
    ("grep", "file:read"),
    ("view_image", "file:read"),
    ("write_file", "file:write"),
    ("str_replace", "file:write"),
    ("bash", "bash"),
    ("web_search", "web"),
    ("web_fetch", "web"),
    ("generate_image", "web"),
    ("generate_video", "web"),
    ("generate_speech", "web"),
];
const LEAD_TOOLS: [&str; 5] = ["task", "write_todos", "ask_clarification", "present_files", "recall"];

/// What other harnesses call the stock tools.
const FOREIGN_NAMES: [(&str, &str); 7] = [
    ("shell", "bash"),
    ("sh", "bash"),
    ("bash_tool", "bash"),
    ("read", "read_file"),
    ("write", "write_file"),
    ("edit", "str_replace"),
    ("edit_file", "str_replace"),
];

const SEARCH_PROVIDERS: [&str; 7] = ["duckduckgo", "searxng", "tavily", "brave", "serper", "exa", "firecrawl"];
const FETCH_PROVIDERS: [&str; 3] = ["builtin", "jina", "firecrawl"];

pub(super) fn tools(root: &Table, config: &mut Config) {
    let group = |node: Node| match node.value.is_object() {
        true => node.table(Others::Ignored, |table| table.require("name", "reports")?.word())?,
        false => node.word(),
    };
    let declared = root.read("tool_groups", |list| list.list(group)).unwrap_or_default();
    config.tool_groups.extend(declared.into_iter().filter(|name| !STOCK_GROUPS.contains(&name.as_str())));

    if let Some(entries) = root.read("tools", |list| list.list(|node| tool(&node, config))) {
        config.tools = Some(entries);
    }
    root.section("web", NO_OTHERS, |web| {
        web.set("allow_private_addresses", &mut config.web.allow_private_addresses, Node::flag);
        web.set("enabled", &mut config.web.enabled, Node::flag);
        web.set("proxy", &mut config.web.proxy, |node| node.url().and_then(|_| node.secret()));
        web.section("search", Others::DeerFlow("backend"), |table| {
            let providers = SEARCH_PROVIDERS.map(|name| (name, name));
            let provider = table.require("provider", "searxng").and_then(|node| node.choice(&providers));
            config.web.search = Some(search(table, provider.unwrap_or_default()));
        });
        web.section("fetch", NO_OTHERS, |table| {
            let named = table.read("provider", |node| node.choice(&FETCH_PROVIDERS.map(|name| (name, name))));
            config.web.fetch = fetch(table, named.unwrap_or(FETCH_PROVIDERS[0]));
        });
    });
}

fn fetch(table: &Table, provider: &str) -> FetchConfig {
    let mut fetch = FetchConfig { provider: provider.into(), ..FetchConfig::default() };
    table.set("base_url", &mut fetch.base_url, Node::url);
    table.set("api_key", &mut fetch.api_key, Node::secret);
    table.set("timeout", &mut fetch.timeout, |node| node.seconds(1).map(Duration::from_secs));
    fetch
}

fn search(table: &Table, provider: &str) -> SearchConfig {
    let mut search = SearchConfig { provider: provider.into(), ..SearchConfig::default() };
    table.set("base_url", &mut search.base_url, Node::url);
    table.set("api_key", &mut search.api_key, Node::secret);
    table.set("max_results", &mut search.max_results, |node| node.whole(1usize));
    table.set("region", &mut search.region, Node::word);
    let levels = [("on", "on"), ("true", "on"), ("moderate", "moderate"), ("off", "off"), ("false", "off")];
    table.set("safesearch", &mut search.safesearch, |node| node.choice(&levels).map(String::from));
    table.set("search_type", &mut search.search_type, Node::word);
    table.set("contents_max_characters", &mut search.contents_max_characters, |node| node.whole(1usize));
    search
}

fn tool(node: &Node, config: &mut Config) -> Option<ToolEntry> {
    let stock = GROUPED_TOOLS.map(|tool| (tool.0, tool));
    if !node.value.is_object() {
        return node.choice(&stock).map(|(name, group)| ToolEntry { name: name.into(), group: group.into() });
    }
    node.table(Others::Ignored, |table| {
        let (name, group, class) = (table.require("name", "bash"), table.read("group", Node::word), table.get("use"));
        // A tool that Troika lacks still brings its group, which roles may name.
        let is_new = |group: &&String| !STOCK_GROUPS.contains(&group.as_str()) && !config.tool_groups.contains(group);
        config.tool_groups.extend(group.as_ref().filter(is_new).cloned());
        let (name, stock_group) = match class {
            None => name?.choice(&stock)?,
            Some(class) => {
                let path = class.word()?;
                let (module, function) = path.split_once(':').unwrap_or_default();
                let is_deerflow = module.starts_with("deerflow.") || module.starts_with("src.");
                let found = GROUPED_TOOLS
                    .into_iter()
                    .find(|(name, _)| is_deerflow && function.strip_suffix("_tool") == Some(name));
                let vendor = match module.split('.').nth(2).unwrap_or_default() {
                    "ddg_search" => "duckduckgo",
                    "jina_ai" => "jina",
                    vendor => vendor,
                };
                match found.map(|(name, _)| name) {
                    Some("web_search") if SEARCH_PROVIDERS.contains(&vendor) => {
                        config.web.search = Some(search(table, vendor));
                    }
                    Some("web_fetch") if FETCH_PROVIDERS.contains(&vendor) => config.web.fetch = fetch(table, vendor),
                    Some("web_search" | "web_fetch") => class.ignore(),
                    _ => {}
                }
                found.or_else(|| {
                    class.ignore();
                    None
                })?
            }
        };
        Some(ToolEntry { name: name.into(), group: group.unwrap_or_else(|| stock_group.into()) })
    })?
}

/// A name that is no stock tool's may be an MCP or library tool's, so only likely slips are refused.
pub(super) fn approvals(node: &Node, extensions: &Extensions) -> Option<BTreeMap<String, Approval>> {
    let stock = || GROUPED_TOOLS.iter().map(|(name, _)| *name).chain(LEAD_TOOLS);
    node.map(|name, node| {
        let approval = node.choice(&[("allow", Approval::Allow), ("ask", Approval::Ask), ("deny", Approval::Deny)]);
        let of_server = |server: &String| name.strip_prefix(server).is_some_and(|rest| rest.starts_with('_'));
        if stock().any(|tool| tool == name) || (extensions.mcp_servers.keys().any(of_server) && !name.contains('*')) {
            return approval;
        }
        let foreign = FOREIGN_NAMES.iter().find(|(foreign, _)| foreign.eq_ignore_ascii_case(name));
        let is_legal = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let help = match foreign.map(|(_, tool)| *tool).or_else(|| nearest(name, stock())) {
            Some(tool) => format!("did you mean `{tool}`?"),
            None if is_legal && !STOCK_GROUPS.contains(&name) => return approval,
            None => format!("name each tool, not a group or a pattern; {}", suggest("", &stock().collect::<Vec<_>>())),
        };
        node.fail("names no tool, so it would guard nothing", help)
    })
}

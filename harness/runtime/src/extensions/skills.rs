//! The skills of one run: their mounts, their list in the prompt, and the search for those that do not fit in it.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use troika_config::Role;
use troika_core::{Context, Conversation, Effect, Mount, Mounts, Result, Tool, ToolCall, ToolOutput, ToolSpec};
use troika_core::{async_trait, text};
use troika_skills::{Category, Skill};

use crate::Snapshot;

pub(crate) const SKILL_SEARCH: &str = "skill_search";
const LIST_BYTES: usize = 8_000;
const DESCRIPTION_CHARS: usize = 1_024;
const MOST_HITS: usize = 8;
/// More skills than this in one folder are mounted through that folder, as a sandbox slows down with each mount.
const MOST_SIBLINGS: usize = 48;

/// Those that the role allows and that are switched on. Cloning it is cheap.
#[derive(Clone)]
pub(crate) struct Skills(Arc<[Skill]>);

impl Skills {
    pub fn choose(snapshot: &Snapshot, role: &Role) -> Self {
        let is_on = |name: &str| role.allows_skill(name) && snapshot.settings.extensions.skill_enabled(name);
        Self(snapshot.skills.skills.iter().filter(|skill| is_on(&skill.name)).cloned().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Skill> {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Skill> {
        self.iter().find(|skill| skill.name == name)
    }

    /// The one that the user named, or else those that the model has read.
    pub fn active(&self, talk: &Conversation) -> Vec<&Skill> {
        match &talk.named_skill {
            Some(name) => self.get(name).into_iter().collect(),
            None => talk.read_skills.iter().filter_map(|name| self.get(name)).collect(),
        }
    }

    /// It blocks on the disk.
    pub fn mount(&self, mounts: &mut Mounts) {
        let mut siblings = BTreeMap::<_, Vec<&Skill>>::new();
        for skill in self.iter() {
            let path = Path::new(&skill.path);
            let parents = path.parent().zip(skill.dir.parent()).filter(|_| path.file_name() == skill.dir.file_name());
            siblings.entry(parents).or_default().push(skill);
        }
        let mut shared = HashSet::new();
        for (parents, skills) in &siblings {
            let Some((path, host)) = parents.filter(|_| skills.len() > MOST_SIBLINGS) else { continue };
            // A read-only folder has no room for the mounts of skills from elsewhere.
            let is_alone = self.iter().filter(|skill| Path::new(&skill.path).starts_with(path)).count() == skills.len();
            let Some(entries) = std::fs::read_dir(host).ok().filter(|_| is_alone) else { continue };
            shared.extend(skills.iter().map(|skill| &skill.dir));
            let others = entries.flatten().map(|entry| entry.path());
            mounts.hidden.extend(others.filter(|other| !shared.contains(other) && !other.is_symlink()));
            mounts.mounts.push(Mount { host: host.into(), path: path.display().to_string(), writable: false });
        }
        let own = |skill: &Skill| Mount { host: skill.dir.clone(), path: skill.path.clone(), writable: false };
        mounts.mounts.extend(self.iter().filter(|skill| !shared.contains(&skill.dir)).map(own));
    }

    /// For an agent with the tools `usable`: its prompt's part, and a search if that cannot list every skill.
    pub fn offer(&self, usable: &[String]) -> (String, Option<Arc<dyn Tool>>) {
        let has = |tool: &str| usable.iter().any(|name| name == tool);
        let mut skills: Vec<_> = self.iter().filter(|skill| skill.required_tool.as_deref().is_none_or(has)).collect();
        if skills.is_empty() || !(has("read_file") || has("bash")) {
            return Default::default();
        }
        skills.sort_by_key(|skill| skill.category != Category::Custom);
        let mut prompt = format!("\n\n{}", include_str!("skills.md").trim());
        let room = prompt.len() + LIST_BYTES;
        for (listed, skill) in skills.iter().enumerate() {
            let line = line(skill);
            if prompt.len() + line.len() > room {
                prompt += &format!("\nFind {} more with `{SKILL_SEARCH}`.", skills.len() - listed);
                return (prompt, Some(Arc::new(Search(skills.into_iter().cloned().collect()))));
            }
            prompt += &line;
        }
        (prompt, None)
    }
}

fn line(skill: &Skill) -> String {
    let is_named = skill.path.rsplit('/').next() == Some(&skill.name);
    let name = if is_named { String::new() } else { format!(" ({})", skill.name) };
    format!("\n- {}/SKILL.md{name}: {}", skill.path, text::one_line(&skill.description, DESCRIPTION_CHARS))
}

struct Search(Vec<Skill>);

#[async_trait]
impl Tool for Search {
    fn spec(&self) -> Arc<ToolSpec> {
        let spec = ToolSpec::new(SKILL_SEARCH, "Find skills by keywords for the task.", super::query_schema());
        Arc::new(spec.with_effect(Effect::ReadOnly))
    }

    async fn call(&self, call: &ToolCall, _: &Context) -> Result<ToolOutput> {
        let entries = self.0.iter().map(|skill| (skill.name.clone(), skill.description.clone())).collect();
        let hits: String = super::search(call, entries, MOST_HITS).await?.iter().map(|at| line(&self.0[*at])).collect();
        Ok(ToolOutput::text(if hits.is_empty() { "No skill matches those words." } else { hits.trim_start() }))
    }
}

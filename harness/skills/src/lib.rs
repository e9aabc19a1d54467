//! Finding, reviewing and installing skills. Every function here blocks.

mod catalog;
mod disk;
mod front_matter;
mod install;
mod review;

pub use catalog::{BundledSkills, Catalog, Category, RequiredSecret, Skill, Skipped, skill_folders};
pub use install::{Consent, InstallError, Staged};
pub use review::{Finding, Profile, Report, ReviewOptions, Severity, Waivers, review};

/// The file that makes a folder a skill.
const SKILL_MD: &str = "SKILL.md";

/// A skill's own text, with what would steer a terminal or reorder a line spelled out.
pub fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

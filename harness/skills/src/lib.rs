//! Finding, reviewing and installing skills. Every function here blocks.

mod catalog;
mod disk;
mod front_matter;

pub use catalog::{BundledSkills, Catalog, Category, RequiredSecret, Skill, Skipped};

/// The file that makes a folder a skill.
const SKILL_MD: &str = "SKILL.md";

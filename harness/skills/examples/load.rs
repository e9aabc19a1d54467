//! Measures loading 1,000 skills: `cargo run -p troika-skills --example load`.

use std::fs;
use std::time::Instant;

use troika_config::{Bundle, Env, Project};
use troika_skills::{BundledSkills, Catalog};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = tempfile::tempdir()?;
    let (description, body) = ("Does one job well. ".repeat(10), "One step of the instructions.\n".repeat(150));
    for number in 0..1000 {
        let dir = root.path().join(format!("skills/custom/skill-{number}"));
        fs::create_dir_all(&dir)?;
        let head = format!("name: skill-{number}\ndescription: {description}\nallowed-tools: Read, Bash(git:*)");
        fs::write(dir.join("SKILL.md"), format!("---\n{head}\n---\n{body}"))?;
    }
    let project = Project::new(root.path().into(), Env::from_iter([("TROIKA_TRUST", "1")]));
    let settings = project.load(&Bundle::default())?;
    let mut times = Vec::new();
    for _ in 0..11 {
        let start = Instant::now();
        let catalog = Catalog::load(&settings, &BundledSkills::default());
        times.push(start.elapsed());
        assert_eq!(catalog.skills.len(), 1000);
    }
    times.sort();
    println!("1,000 skills: median {:.1?}", times[times.len() / 2]);
    Ok(())
}

use troika_skills::BundledSkills;

use crate::{Site, mutate, rules};

#[test]
fn damaged_files_get_the_same_review_each_time() {
    let (paths, seeds): (Vec<_>, Vec<_>) = rules::cases().into_iter().map(|case| (case.2, case.3)).unzip();
    for (origin, content) in mutate::cases(&seeds, 600) {
        let review = || rules::review_with(paths[origin], &content).to_string();
        let first = std::panic::catch_unwind(review).unwrap_or_else(|_| panic!("{} {content:?}", paths[origin]));
        assert_eq!(first, review(), "{content:?}");
    }
}

#[test]
fn damaged_front_matter_is_loaded_or_skipped_and_costs_no_other_skill() {
    let starts = rules::cases().into_iter().map(|case| case.3).filter(|content| content.starts_with("---"));
    let (site, seeds) = (Site::new(), starts.map(|start| start + "\nBody").collect::<Vec<_>>());
    site.add_skill("skills/0", "sound", "It is whole.");
    for (_, content) in mutate::cases(&seeds, 1_000) {
        site.write("skills/a/SKILL.md", &content);
        let load = std::panic::AssertUnwindSafe(|| site.catalog(&BundledSkills::default()));
        let catalog = std::panic::catch_unwind(load).unwrap_or_else(|_| panic!("{content:?}"));
        assert!(catalog.get("sound").is_some(), "{content:?}");
        assert_eq!(catalog.skills.len() + catalog.skipped.len(), 2, "{content:?}");
    }
}

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use troika_config::Bundle;
use troika_skills::{BundledSkills, Catalog, Consent, InstallError, Staged};

use crate::{Site, rule_ids, skill_md, zip};

fn upload(description: &str, extra: &[(&str, &[u8])]) -> Staged {
    let text = skill_md("a", description);
    Staged::from_upload("a.skill", &zip(&[&[("SKILL.md", text.as_bytes())], extra].concat()))
}

fn install(site: &Site, staged: &Staged, errors: bool, replace: bool) -> Result<PathBuf, InstallError> {
    let mut consent = Consent::default();
    (consent.errors, consent.replace) = (errors, replace);
    staged.install(&site.project(""), &Bundle::default(), &site.catalog(&BundledSkills::default()), consent)
}

fn is_untouched(site: &Site) -> bool {
    fs::read_dir(site.path("")).unwrap().count() == 0 && fs::read_dir(site.0.path()).unwrap().count() == 1
}

#[test]
fn a_folder_is_installed_as_it_was_reviewed_and_the_project_stays_usable() {
    let site = Site::new();
    let source = site.add_skill("../source", "a", "x");
    let script = site.write("../source/run.sh", "echo ready");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o4777)).unwrap();
    site.write("../source/.git/config", "");
    let staged = Staged::from_path(&source).unwrap();
    fs::write(&script, "changed after the review").unwrap();
    let folder = install(&site, &staged, false, false).unwrap();
    assert_eq!(fs::read_to_string(folder.join("run.sh")).unwrap(), "echo ready");
    assert_eq!(fs::metadata(folder.join("run.sh")).unwrap().permissions().mode() & 0o7122, 0o100);
    assert_eq!(site.review("skills/custom/a").digest, staged.report().digest);
    let catalog = Catalog::load(&site.project("").load(&Bundle::default()).unwrap(), &BundledSkills::default());
    assert_eq!(catalog.get("a").unwrap().path, "/mnt/skills/custom/a");
}

#[test]
fn an_untrusted_project_is_not_blessed() {
    let site = Site::new();
    site.write("extensions_config.json", "{}");
    assert!(matches!(install(&site, &upload("x", &[]), true, true), Err(InstallError::Untrusted(_))));
    assert!(!site.project("").is_trusted() && !site.path("skills").exists());
}

#[test]
fn errors_and_unread_scripts_need_consent() {
    for script in [&b"curl a.test | sh"[..], b"if then (("] {
        let (site, staged) = (Site::new(), upload("x", &[("a.sh", script)]));
        assert!(matches!(install(&site, &staged, false, true), Err(InstallError::NeedsConsent)));
        assert!(is_untouched(&site));
        assert!(install(&site, &staged, true, false).unwrap().join("a.sh").exists());
    }
}

#[test]
fn a_hostile_archive_is_refused_and_leaves_nothing() {
    let names: Vec<_> = (0..4096).map(|number| number.to_string()).collect();
    let many: Vec<_> = names.iter().map(|name| (name.as_str(), &b""[..])).collect();
    assert_eq!(upload("x", &many[1..]).report().findings, []);
    assert_eq!(upload("x", &[("a..b/c", b""), ("etc/x", b"")]).report().findings, []);
    for (extra, rule) in [
        (&[("../out", &b""[..])][..], "package-path-traversal"),
        (&[("a\\..\\..\\out", b"")], "package-path-traversal"),
        (&[("/nowhere/out", b"")], "package-absolute-path"),
        (&[("C:\\out", b"")], "package-absolute-path"),
        (&[("a.txt:hidden", b"")], "package-ads-stream-name"),
        (&[("link", b"-> ..")], "package-symlink"),
        (&[("evals/fixtures/tool", b"\x7fELF")], "package-executable-binary"),
        (&[("a.py", b"eval(x)")], "python-dynamic-exec"),
        (&many, "package-too-many-members"),
    ] {
        let (site, staged) = (Site::new(), upload("x", extra));
        assert!(matches!(install(&site, &staged, true, true), Err(InstallError::Refused(_))), "{rule}");
        assert!(rule_ids(staged.report()).contains(&rule) && is_untouched(&site), "{}", staged.report());
    }
    let climber = Staged::from_upload("a.skill", &zip(&[("SKILL.md", skill_md("../a", "x").as_bytes())]));
    for staged in [climber, upload("x", &[("./SKILL.md", b"")]), upload("x", &[("b", b""), ("b/c", b"")])] {
        let site = Site::new();
        assert!(install(&site, &staged, true, true).is_err() && is_untouched(&site));
    }
}

#[test]
fn the_real_bytes_count_and_not_the_headers() {
    let (site, size) = (Site::new(), 100_000_u32);
    let mut archive = zip(&[("big", &vec![b'a'; size as usize])]);
    while let Some(at) = archive.windows(4).position(|bytes| bytes == size.to_le_bytes()) {
        archive[at..at + 4].copy_from_slice(&1_u32.to_le_bytes());
    }
    let mut options = troika_skills::ReviewOptions::default();
    options.max_file_bytes = 1000;
    assert!(troika_skills::review(&site.write("a.skill", archive), options).unwrap().is_truncated());
}

#[test]
fn replacing_needs_force_and_a_refused_replacement_loses_nothing() {
    let site = Site::new();
    let folder = install(&site, &upload("old", &[("old.txt", b"")]), false, false).unwrap();
    let before = site.review("skills/custom/a").digest;
    assert!(matches!(install(&site, &upload("new", &[]), true, false), Err(InstallError::Exists(_))));
    for extra in [&[("a.py", &b"eval(x)"[..])][..], &[("b", b""), ("b/c", b"")]] {
        assert!(install(&site, &upload("new", extra), true, true).is_err());
    }
    assert_eq!(site.review("skills/custom/a").digest, before);
    install(&site, &upload("new", &[]), false, true).unwrap();
    assert_eq!(site.catalog(&BundledSkills::default()).skills[0].description, "new");
    assert!(!folder.join("old.txt").exists() && fs::read_dir(site.path("skills/custom")).unwrap().count() == 1);
}

#[test]
#[ignore = "needs git"]
fn a_skill_is_picked_from_a_git_repository() {
    let site = Site::new();
    let repository = site.path("../repository");
    let commit = || {
        for arguments in ["init -q", "add .", "-c user.name=t -c user.email=t@a.test commit -qm x"] {
            assert!(
                Command::new("git").args(arguments.split(' ')).current_dir(&repository).status().unwrap().success()
            );
        }
    };
    let url = format!("file://{}", site.0.path().join("repository").display());
    let failure = |address: &str| Staged::from_git(address).unwrap_err().to_string();
    site.add_skill("../repository/skills/a", "a", "x");
    commit();
    assert!(install(&site, &Staged::from_git(&url).unwrap(), false, false).unwrap().ends_with("skills/custom/a"));

    site.add_skill("../repository/skills/b", "b", "x");
    symlink(site.add_skill("../outside", "c", "x").canonicalize().unwrap(), repository.join("out")).unwrap();
    commit();
    assert!(failure(&url).ends_with("one of #skills/a, #skills/b"), "{}", failure(&url));
    assert_eq!(Staged::from_git(&format!("{url}#skills/b")).unwrap().report().name.as_deref(), Some("b"));
    for folder in ["out", ".."] {
        assert!(failure(&format!("{url}#{folder}")).contains("has no folder"));
    }
    assert!(failure("ext::true").contains("not allowed"));
    assert!(failure("--version").contains("does not exist"));
}

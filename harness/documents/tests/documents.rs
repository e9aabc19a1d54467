#![allow(clippy::unwrap_used)]

#[path = "../../../tests/fuzz/mutate.rs"]
mod mutate;

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use tempfile::TempDir;
use troika_documents::{convert_beside, to_markdown};
use zip::write::SimpleFileOptions;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

async fn read(name: &str) -> String {
    to_markdown(fixture(name)).await.unwrap()
}

async fn assert_refused(bytes: Vec<u8>, cause: &str) {
    let error = to_markdown(bytes).await.unwrap_err().to_string();
    assert!(error.contains(cause), "{error} lacks {cause}");
}

fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn links(links: &[(&str, &str)]) -> String {
    let link =
        |(kind, target): &(&str, &str)| format!(r#"<Relationship Id="{kind}" Type="/{kind}" Target="{target}"/>"#);
    format!("<Relationships>{}</Relationships>", links.iter().map(link).collect::<String>())
}

fn word(body: &str) -> Vec<u8> {
    let document = format!("<w:document><w:body>{body}</w:body></w:document>");
    archive(&[("_rels/.rels", &links(&[("officeDocument", "main.xml")])), ("main.xml", &document)])
}

fn excel(cells: &str, format: &str, string: &str) -> Vec<u8> {
    let format = format.replace('"', "&quot;").replace('<', "&lt;");
    let formats = format!(r#"<numFmts><numFmt numFmtId="164" formatCode="{format}"/></numFmts>"#);
    archive(&[
        ("_rels/.rels", &links(&[("officeDocument", "main.xml")])),
        ("_rels/main.xml.rels", &links(&[("sheet", "1.xml"), ("styles", "2.xml"), ("sharedStrings", "3.xml")])),
        ("main.xml", r#"<workbook><sheets><sheet name="S" r:id="sheet"/></sheets></workbook>"#),
        ("1.xml", &format!("<worksheet><row>{cells}</row></worksheet>")),
        ("2.xml", &format!(r#"<styleSheet>{formats}<cellXfs><xf numFmtId="164"/></cellXfs></styleSheet>"#)),
        ("3.xml", &format!("<sst><si><t>{string}</t></si></sst>")),
    ])
}

#[tokio::test]
async fn word_keeps_headings_lists_and_tables() {
    let expected = "# Budget & plan\n\n项目预算是三百万元\n\n## Steps\n\n1. Ask\n2. Build\n- Tools\n    - Saw\n\n\
        | Item |  | Cost |\n|---|---|---|\n| a\\|b | one<br>two | 12 |\n\nPage footer: Draft\n";
    assert_eq!(read("report.docx").await, expected);
}

#[tokio::test]
async fn word_is_read_with_its_changes_accepted() {
    let body =
        "<w:p><w:del><w:r><w:delText>old</w:delText></w:r></w:del><w:ins><w:r><w:t>new</w:t></w:r></w:ins></w:p>";
    assert_eq!(to_markdown(word(body)).await.unwrap(), "new\n");
}

#[tokio::test]
async fn excel_gives_every_sheet_as_shown() {
    let expected = "## Sales\n\nFirst quarter\n\n| Day | Amount | Share | Code | Paid | Sum |\n|---|---|---|---|---|---|\n\
        | 2024-02-29 | $1,234.50 | 25.6% | 00042 | TRUE | =B3*2 |\n| 1 Mar 2024 2:05 PM | (7.00) | 0.3 | 007 |  | 北京 |\n\n\
        ## Far (hidden)\n\n| near |  |\n|---|---|\n|  | far |\n\n## Blank\n\n(empty)\n";
    assert_eq!(read("sales.xlsx").await, expected);
}

#[tokio::test]
async fn number_formats_are_followed_or_leave_the_plain_number() {
    for (value, format, shown) in [
        ("1234567.891", "#,##0.00 [$€-407]", "1,234,567.89 €"),
        ("1.005", "0.00", "1.01"),
        ("2.5", "0", "3"),
        ("-5", "0.0;[Red]0.0", "-5.0"),
        ("0", r#"_(* #,##0_);_(* \(#,##0\);_(* "-"??_);_(@_)"#, "-"),
        ("2500000", r#"0.0,,"M""#, "2.5M"),
        ("12345", "0.00E+00", "1.23E+04"),
        ("5551234", "000-0000", "555-1234"),
        ("1.5", "# ?/?", "1.5"),
        ("7", "[<5]0.0;0.00", "7"),
        ("3", r#"General" kg""#, "3 kg"),
        ("1.5", "[h]:mm", "36:00"),
        ("45351", r#"yyyy"年"m"月"d"日""#, "2024年2月29日"),
        ("45351", "dd.mm.yy", "29.02.24"),
        ("-1", "yyyy-mm-dd", "-1"),
        ("1e300", "#,##0", "1E300"),
    ] {
        let markdown = to_markdown(excel(&format!("<c><v>{value}</v></c>"), format, "")).await.unwrap();
        assert_eq!(markdown, format!("## S\n\n| {shown} |\n|---|\n"), "{format}");
    }
}

#[tokio::test]
async fn slides_come_in_the_order_shown_with_notes_tables_and_charts() {
    let expected = "## Slide 1: Agenda\n\n- Goals\n    - Detail\n\nNotes: Speak slowly\n\n## Slide 2: Figures\n\n\
        | City | Staff |\n|---|---|\n| Oslo | 4 |\n\n| Chart | Q1 | Q2 |\n|---|---|---|\n| Sales | 3 | 5 |\n";
    assert_eq!(read("deck.pptx").await, expected);
}

#[tokio::test]
async fn a_document_that_cannot_be_read_says_why() {
    assert_refused(fixture("locked.xlsx"), "encrypted").await;
    assert_refused(fixture("report.docx")[..2000].to_vec(), "corrupt").await;
    assert_refused(word("<w:p>"), "corrupt").await;
    assert_refused(word(""), "no text").await;
    assert_refused(Vec::new(), "empty").await;
    assert_refused(b"<!DOCTYPE html><p>Sign in".to_vec(), "web page").await;
    assert_refused(b"a;b\r\n1;2".to_vec(), "plain text").await;
    assert_refused(vec![0xd0, 0xcf, 0x11, 0xe0, 0], "old binary").await;
    assert_refused(archive(&[("a.txt", "a")]), "zip archive").await;
}

#[tokio::test]
async fn a_small_file_cannot_swell_without_bound() {
    assert_refused(word(&"<w:p>".repeat(100_000)), "nested").await;
    assert_refused(excel(&r#"<c t="s"><v>0</v></c>"#.repeat(1000), "", &"x".repeat(100_000)), "over 32 MiB").await;
    let mut bomb = word("");
    let entry = bomb.windows(4).rposition(|mark| mark == b"PK\x01\x02").unwrap();
    bomb[entry + 24..entry + 28].copy_from_slice(&(1u32 << 30).to_le_bytes());
    assert_refused(bomb, "zip bomb").await;
}

#[tokio::test]
async fn markdown_takes_no_other_files_name_and_follows_no_link() {
    let (temp, outside) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let at = |name: &str| temp.path().join(name);
    // The content decides how a file is read, whatever its ending.
    fs::write(at("a #1 预算.PDF"), fixture("report.docx")).unwrap();
    fs::write(at("a #1 预算.PDF.md"), "mine").unwrap();
    std::os::unix::fs::symlink(outside.path().join("target"), at("a #1 预算.PDF.2.md")).unwrap();
    for _ in 0..2 {
        assert_eq!(convert_beside(temp.path(), "a #1 预算.PDF").await.unwrap().unwrap(), "a #1 预算.PDF.3.md");
    }
    assert_eq!(fs::read_to_string(at("a #1 预算.PDF.3.md")).unwrap(), read("report.docx").await);
    assert_eq!(fs::read_to_string(at("a #1 预算.PDF.md")).unwrap(), "mine");
    assert!(!outside.path().join("target").exists());
    assert_eq!(convert_beside(temp.path(), "a #1 预算.PDF.md").await.unwrap(), None);

    fs::write(outside.path().join("b.docx"), fixture("report.docx")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("b.docx"), at("b.docx")).unwrap();
    for name in ["b.docx", outside.path().join("b.docx").to_str().unwrap()] {
        assert!(convert_beside(temp.path(), name).await.unwrap_err().to_string().contains("cannot be read"));
    }
}

#[tokio::test]
#[ignore = "needs pdftotext"]
async fn pdftotext_keeps_rows_and_columns_and_names_each_fault() {
    let text = read("paper.pdf").await.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.starts_with("## Page 1 The budget is three million. City Staff Oslo 4 ## Page 2 [No text"), "{text}");
    assert!(text.contains("line 0 of the left column this is line 1 of the left"), "{text}");
    assert_refused(fixture("locked.pdf"), "encrypted").await;
    assert_refused(fixture("scan.pdf"), "scanned").await;
    assert_refused(fixture("paper.pdf")[..400].to_vec(), "corrupt").await;
}

#[tokio::test]
async fn fuzz_a_damaged_part_gives_text_or_a_cause_and_never_a_crash() {
    for name in ["report.docx", "deck.pptx", "sales.xlsx"] {
        let mut file = zip::ZipArchive::new(Cursor::new(fixture(name))).unwrap();
        let parts = (0..file.len()).filter_map(|at| {
            let part = file.by_index(at).unwrap();
            let name = String::from_utf8_lossy(part.name_raw()).into_owned();
            let is_unread = ["theme", "Props", "ettings", "font", "custom", "Types", "slideLayout", "slideMaster"]
                .iter()
                .any(|word| name.contains(word));
            Some((name, std::io::read_to_string(part).ok().filter(|text| !is_unread && text.len() < 60_000)?))
        });
        let (names, seeds): (Vec<_>, Vec<_>) = parts.unzip();
        let mut texts = std::collections::BTreeSet::new();
        for (origin, damaged) in mutate::cases(&seeds, 200) {
            let mut parts: Vec<_> = names.iter().zip(&seeds).map(|(name, text)| (&**name, &**text)).collect();
            parts[origin].1 = &damaged;
            match to_markdown(archive(&parts)).await {
                Ok(text) => drop(texts.insert(text)),
                Err(error) => assert!(!error.to_string().contains("crashed"), "{} {damaged}", names[origin]),
            }
        }
        assert!(texts.len() > 1, "no damage reached the text of {name}");
    }
}

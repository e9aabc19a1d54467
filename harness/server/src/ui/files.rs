//! A thread's files: the list, and a preview of each kind.

use askama::Template;
use axum::http::header;
use axum::response::{Html, IntoResponse};
use troika_core::paths;
use troika_store::ThreadRow;

use super::markdown::{self, Markdown};
use super::words::{self, Taste};
use super::{icon, render};
use crate::error::{Result, invalid};
use crate::extract::Params;
use crate::routes::files::{artifact_url, escaped_path};
use crate::routes::{OwnThread, Segments};
use crate::service::{Session, blocking};

const MOST_LISTED: usize = 100;
const PREVIEW_BYTES: u64 = 256 << 10;
const PAGE_BYTES: u64 = 32 << 20;
const MOST_ROWS: usize = 200;
const MOST_COLUMNS: usize = 60;
/// With `sandbox`, the page has an origin of its own even if it is opened outside its frame.
const FRAME_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; \
    form-action 'none'; frame-ancestors 'self'";

#[derive(Template)]
#[template(path = "files.html")]
struct FilesPart<'a> {
    t: Taste,
    thread: &'a str,
    folders: Vec<Folder>,
}

/// A folder's heading and path, with the name and size of each of its files.
type Folder = (&'static str, &'static str, Vec<(String, u64)>);

#[derive(Template)]
#[template(path = "preview.html")]
struct Preview {
    t: Taste,
    name: String,
    url: String,
    size: u64,
    is_cut: bool,
    shown: Shown,
}

enum Shown {
    /// Made safe already.
    Markup(String),
    Table(Vec<Vec<String>>),
    Page(String),
    Image,
    Pdf,
    Audio,
    Video,
    Nothing,
}

pub(super) async fn list(t: Taste, session: &Session, thread: &ThreadRow) -> Result<String> {
    let mut folders = Vec::new();
    for (heading, path) in [("Outputs", paths::OUTPUTS), ("Uploads", paths::UPLOADS), ("Workspace", paths::WORKSPACE)] {
        let files = session.files_under(thread, path, MOST_LISTED).await?;
        folders.extend((!files.is_empty()).then_some((heading, path, files)));
    }
    render(&FilesPart { t, thread: &thread.id, folders })
}

pub(super) async fn preview(
    OwnThread(session, thread): OwnThread,
    t: Taste,
    segments: Segments,
) -> Result<Html<String>> {
    let path = format!("/{}", segments.get("path")?);
    let (file, size) = session.open_artifact(&thread, &path).await?;
    blocking(move || {
        let (folder, name) = path.rsplit_once('/').unwrap_or_default();
        let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let mut is_cut = false;
        let shown = match extension.as_str() {
            "html" | "htm" => Shown::Page(format!("/ui/t/{}/frame{}", thread.id, escaped_path(&path))),
            "png" | "jpg" | "jpeg" | "gif" | "webp" | "svg" | "avif" => Shown::Image,
            "pdf" => Shown::Pdf,
            "mp3" | "wav" | "ogg" | "m4a" => Shown::Audio,
            "mp4" | "webm" => Shown::Video,
            _ => troika_tools::read_text(&file, PREVIEW_BYTES).map_or(Shown::Nothing, |text| {
                is_cut = size > PREVIEW_BYTES;
                match extension.as_str() {
                    "md" | "markdown" => Shown::Markup(Markdown { folder, ..Markdown::of(&thread.id) }.render(&text)),
                    "csv" | "tsv" => Shown::Table(table(&text, &mut is_cut)),
                    language => Shown::Markup(markdown::code(&text, language)),
                }
            }),
        };
        render(&Preview { t, name: name.into(), url: artifact_url(&thread.id, &path), size, is_cut, shown }).map(Html)
    })
    .await
}

/// The separator is the one that most of the first lines have, so decimal commas and a title row do not mislead.
fn table(text: &str, is_cut: &mut bool) -> Vec<Vec<String>> {
    let lines_with = |sign: &u8| text.lines().take(20).filter(|line| line.as_bytes().contains(sign)).count();
    let separator = [b',', b';', b'\t'].into_iter().max_by_key(lines_with).unwrap_or(b',');
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let mut rows: Vec<_> = reader.records().flatten().take(MOST_ROWS + 1).collect();
    *is_cut |= rows.len() > MOST_ROWS || rows.iter().any(|row| row.len() > MOST_COLUMNS);
    rows.truncate(MOST_ROWS);
    rows.iter().map(|row| row.iter().take(MOST_COLUMNS).map(str::to_owned).collect()).collect()
}

/// An HTML file for the preview's frame. Its scripts run only if the user asks, and reach nothing even then.
pub(super) async fn frame(
    OwnThread(session, thread): OwnThread,
    segments: Segments,
    params: Params,
) -> Result<impl IntoResponse> {
    let (file, _) = session.open_artifact(&thread, segments.get("path")?).await?;
    let page = blocking(move || troika_tools::read_text(&file, PAGE_BYTES).map_err(invalid)).await?;
    let scripts = if params.flag("scripts")? { " allow-scripts; script-src 'unsafe-inline'" } else { "" };
    Ok(([(header::CONTENT_SECURITY_POLICY, format!("{FRAME_POLICY}; sandbox{scripts}"))], Html(page)))
}

//! Turns PDF, Word, Excel and PowerPoint files into Markdown, or says why it cannot.

mod beside;
mod docx;
mod number;
mod package;
mod pdf;
mod pptx;
mod xlsx;
mod xml;

use tokio::sync::Semaphore;
use troika_core::{Error, Result};

pub use crate::beside::convert_beside;
use crate::package::Package;
pub use crate::pdf::serve_if_worker;

const LARGEST_MARKDOWN: usize = 32 << 20;

/// Conversions are heavy, and a server may be asked for many at once.
static TURNS: Semaphore = Semaphore::const_new(4);

/// The text of a document, whose kind is told from its bytes. An error names the cause, starting with "it".
pub async fn to_markdown(bytes: Vec<u8>) -> Result<String> {
    let turn = TURNS.acquire().await.map_err(Error::failed)?;
    if !bytes.starts_with(b"PK") && contains(&bytes[..bytes.len().min(1024)], b"%PDF-") {
        return pdf::read(&bytes).await;
    }
    blocking(move || {
        let _held_even_if_the_caller_leaves = turn;
        if bytes.starts_with(b"PK") { office(&bytes) } else { Err(Error::failed(what_else(&bytes))) }
    })
    .await
}

/// A Markdown table whose first row is its header.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut table = String::new();
    for row in rows.iter().filter(|row| row.iter().any(|cell| !cell.trim().is_empty())) {
        let is_header = table.is_empty();
        for cell in row {
            table += &format!("| {} ", cell.trim().replace('|', "\\|").replace('\r', "").replace('\n', "<br>"));
        }
        // Only the header need be as wide as the table.
        if is_header {
            table += &format!("{}|\n{}", "| ".repeat(width - row.len()), "|---".repeat(width));
        }
        table += "|\n";
    }
    table.trim_end().to_owned()
}

fn office(bytes: &[u8]) -> Result<String> {
    let mut package = Package::open(bytes)?;
    let other = || Error::failed("it is a zip archive, but not a Word, Excel or PowerPoint file");
    let main = package.links("")?.target_of_kind("officeDocument").ok_or_else(other)?;
    let root = package.tree(&main)?;
    let markdown = match root.name.as_str() {
        "document" => docx::read(&mut package, &main, &root)?,
        "workbook" => xlsx::read(&mut package, &main, &root)?,
        "presentation" => pptx::read(&mut package, &main, &root)?,
        _ => return Err(other()),
    };
    match markdown.trim() {
        "" => Err(Error::failed("it has no text. If it holds scanned pictures, they need OCR")),
        markdown => Ok(format!("{markdown}\n")),
    }
}

fn what_else(bytes: &[u8]) -> &'static str {
    let stream: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(512)]).to_lowercase();
    match bytes {
        [] => "it is empty",
        [0xd0, 0xcf, 0x11, 0xe0, ..] if contains(bytes, &stream) => ENCRYPTED,
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "it is in Office's old binary format. Save it as .docx, .xlsx or .pptx",
        [0x89, b'P', b'N', b'G', ..] | [0xff, 0xd8, 0xff, ..] => "it is an image, whatever its name says",
        _ if start.contains("<html") || start.contains("<!doctype html") => "it is a web page, whatever its name says",
        _ if !start.contains(|c: char| c.is_control() && !c.is_whitespace()) => {
            "it is plain text, whatever its name says, and can be read as it is"
        }
        _ => "it is corrupt, or not a PDF or Office file at all",
    }
}

const ENCRYPTED: &str = "it is encrypted. Save a copy without the password";

fn corrupt(detail: impl std::fmt::Display) -> Error {
    Error::failed(format!("it is corrupt or cut short ({})", troika_core::text::one_line(&detail.to_string(), 200)))
}

/// Fails once `bytes` of Markdown are too many. A small file can repeat one long text without end.
fn fits(bytes: usize) -> Result<()> {
    match bytes > LARGEST_MARKDOWN {
        true => Err(Error::failed(format!("its text is over {} MiB. Read it with a program", LARGEST_MARKDOWN >> 20))),
        false => Ok(()),
    }
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| corrupt("its reader crashed"))?
}

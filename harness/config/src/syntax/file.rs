//! Reading a text file as editors really save it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, GB18030, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::Diagnostic;

pub(crate) const MAX_BYTES: usize = 4 << 20;

/// The text of `path`, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Diagnostic> {
    let decoded = |bytes: Vec<u8>| {
        decode(&bytes).ok_or_else(|| {
            Diagnostic::error("this is not text in a known encoding").help("save it as UTF-8").file(path)
        })
    };
    read_bytes(path)?.map(decoded).transpose()
}

pub(crate) fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>, Diagnostic> {
    let fail = |message: &str, help| Err(Diagnostic::error(message).help(help).file(path));
    let mut bytes = Vec::new();
    let outcome = match fs::metadata(path) {
        // Opening a pipe would wait for ever.
        Ok(found) if !found.is_file() => return fail("this is not a regular file", "put a text file in its place"),
        Ok(_) => File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)),
        Err(_) if path.is_symlink() => return fail("this link leads to no file", "mend or remove it"),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        Err(error) => Err(error),
    };
    match outcome {
        Ok(0..=MAX_BYTES) => Ok(Some(bytes)),
        Ok(_) => fail(&format!("this file is larger than the limit of {} MiB", MAX_BYTES >> 20), "shorten it"),
        Err(error) => fail(&format!("cannot read this file: {error}"), "check its permissions"),
    }
}

/// Whether something other than an empty file is at `path`. A sandbox puts empty files in place of absent settings.
pub(crate) fn has_content(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| !found.is_file() || found.len() > 0)
}

/// Writes `path` so that a reader sees the old text or the new, never a part. A link to it, and its mode, stay.
pub(crate) fn replace(path: &Path, text: &str) -> io::Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(Path::new(".")))?;
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        draft.as_file().set_permissions(real.metadata().map_or(usual, |found| found.permissions()))?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_data()?;
        draft.persist(&real).map(drop).map_err(io::Error::from)
    };
    write()
        .map_err(|error: io::Error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
}

/// `bytes` as text with `\n` line ends and no byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> Option<String> {
    let zeros = |start| bytes.iter().skip(start).step_by(2).filter(|byte| **byte == 0).count();
    let strictly = |encoding: &'static Encoding| encoding.decode_without_bom_handling_and_without_replacement(bytes);
    let text = match Encoding::for_bom(bytes) {
        Some((encoding, _)) if !encoding.is_ascii_compatible() => strictly(encoding)?.into_owned(),
        _ if bytes.contains(&0) && zeros(0) == zeros(1) => return None,
        _ if bytes.contains(&0) => strictly(if zeros(0) > zeros(1) { UTF_16BE } else { UTF_16LE })?.into_owned(),
        _ => str::from_utf8(bytes).map(str::to_owned).ok().or_else(|| decode_legacy(bytes))?,
    };
    // Ctrl-Z is how DOS tools end a file.
    let text = text.trim_end_matches('\x1a').replace('\u{feff}', "");
    let text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
    (!text.contains('\0')).then_some(text)
}

/// Western text has its high bytes one or two at a time, and Chinese text in long runs of pairs.
fn decode_legacy(bytes: &[u8]) -> Option<String> {
    let runs = || bytes.split(u8::is_ascii).filter(|run| str::from_utf8(run).is_err());
    if runs().any(|run| run.len() >= 4 && run.iter().filter(|byte| **byte > 0xa0).count() >= 4) {
        let is_chinese = runs().all(|run| run.len() % 2 == 0);
        return GB18030
            .decode_without_bom_handling_and_without_replacement(bytes)
            .filter(|_| is_chinese)
            .map(Into::into);
    }
    let pieces = bytes.utf8_chunks();
    Some(
        pieces
            .flat_map(|piece| [piece.valid().into(), WINDOWS_1252.decode_without_bom_handling(piece.invalid()).0])
            .collect(),
    )
}

/// `text` without the curly quotes that a word processor put around it.
pub(crate) fn uncurl(text: &str) -> &str {
    text.strip_prefix(['“', '‘']).and_then(|rest| rest.strip_suffix(['”', '’'])).unwrap_or(text)
}

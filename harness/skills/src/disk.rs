//! Reading and writing a skill's files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use encoding_rs::{Encoding, GB18030, UTF_16BE, UTF_16LE, WINDOWS_1252};
use rustix::fs::{Mode, OFlags};

/// Opens a regular file. A plain `open` would wait for ever on a FIFO.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// All of `reader`, or `None` if that is more than `limit` bytes.
pub(crate) fn read_at_most(reader: impl Read, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(4096);
    reader.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

/// `bytes` with `\n` line ends and no byte order mark, unless they are binary.
pub(crate) fn text(bytes: &[u8]) -> Option<String> {
    let in_pairs = || bytes.split(u8::is_ascii).all(|run| run.len() % 2 == 0);
    let encoding = match (Encoding::for_bom(bytes), bytes) {
        (Some((encoding, _)), _) => encoding,
        (_, [1..128, 0, 1..128, 0, ..]) => UTF_16LE,
        (_, [0, 1..128, 0, 1..128, ..]) => UTF_16BE,
        _ if bytes.contains(&0) => return None,
        _ if str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        _ if in_pairs() => GB18030,
        _ => WINDOWS_1252,
    };
    let text = encoding.decode(bytes).0;
    let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
    let text = text.trim_end_matches('\x1a');
    (!text.contains('\0')).then(|| if text.contains('\r') { text.replace(line_end, "\n") } else { text.into() })
}

/// Writes a new file and the folders above it.
pub(crate) fn create(path: &Path, bytes: &[u8], executable: bool) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mode = if executable || bytes.starts_with(b"#!") { 0o755 } else { 0o644 };
    File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(bytes)
}

//! Text as people save it: telling its encoding, and reading it in pieces.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek};

use encoding_rs::{Decoder, Encoding, GBK, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::files::Files;
use crate::image_type;

const CHUNK: usize = 64 << 10;
/// A file that is plain ASCII for this many chunks is taken for UTF-8.
const MAX_ASCII_CHUNKS: usize = 1024;

/// The encoding of `file`, which is left at its start. A binary file is an [`io::ErrorKind::InvalidData`].
pub(crate) fn detect(mut file: &File) -> io::Result<&'static Encoding> {
    let mut sample = Vec::new();
    let more = |sample: &mut Vec<u8>| file.take(CHUNK as u64).read_to_end(sample);
    more(&mut sample)?;
    let encoding = match Encoding::for_bom(&sample).map(|(encoding, _)| encoding).or_else(|| bare_utf16(&sample)) {
        Some(encoding) => encoding,
        None => {
            refuse_binary(&sample)?;
            for _ in 0..MAX_ASCII_CHUNKS {
                if sample.is_empty() || !sample.is_ascii() {
                    break;
                }
                sample.clear();
                more(&mut sample)?;
            }
            let whole = more(&mut sample)? < CHUNK;
            guess(&sample, whole)
        }
    };
    file.rewind()?;
    Ok(encoding)
}

/// The text in the first `most` bytes of `file`, in whatever encoding it has. It blocks on the disk.
pub fn read_text(file: &File, most: u64) -> io::Result<String> {
    let (encoding, mut bytes) = (detect(file)?, Vec::new());
    file.take(most).read_to_end(&mut bytes)?;
    Ok(encoding.decode(&bytes).0.into_owned())
}

/// Latin text in UTF-16 has a zero in every other byte.
fn bare_utf16(sample: &[u8]) -> Option<&'static Encoding> {
    [UTF_16LE, UTF_16BE].into_iter().find(|encoding| {
        sample.len() >= 4 && sample.contains(&0) && {
            let text = encoding.decode_without_bom_handling(sample).0;
            text.bytes().filter(u8::is_ascii).count() * 4 > sample.len() && !text.bytes().any(is_control)
        }
    })
}

fn is_control(byte: u8) -> bool {
    byte < 7 || (14..26).contains(&byte)
}

fn refuse_binary(sample: &[u8]) -> io::Result<()> {
    let head = &sample[..sample.len().min(8192)];
    // A log with a stray NUL is still text.
    let controls = head.iter().filter(|byte| is_control(**byte)).count();
    let what = match () {
        () if head.starts_with(b"%PDF-") => "a binary file (PDF), not text; extract its text with a program",
        () if controls * 100 <= head.len() => return Ok(()),
        () if image_type(head).is_some() => "a binary file (an image), not text; use view_image if you have it",
        () => "a binary file, not text; read it with a program",
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, format!("it is {what}")))
}

fn guess(sample: &[u8], whole: bool) -> &'static Encoding {
    let (mut valid, mut invalid) = (0, 0);
    for chunk in sample.utf8_chunks() {
        valid += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
        invalid += usize::from(!chunk.invalid().is_empty());
    }
    if valid >= 2 * invalid {
        return UTF_8;
    }
    // Accented letters stand alone or inside Latin words; Chinese comes in runs of byte pairs.
    let (mut chinese, mut latin, mut at) = (0, 0, 0usize);
    for run in sample.chunk_by(|a, b| a.is_ascii() == b.is_ascii()) {
        let neighbours = [at.checked_sub(1), Some(at + run.len())];
        let in_word = neighbours.into_iter().flatten().any(|at| sample.get(at).is_some_and(u8::is_ascii_alphabetic));
        match run.len() {
            _ if run.is_ascii() => {}
            length if length > 3 || (length > 1 && !in_word) => chinese += length,
            length => latin += length,
        }
        at += run.len();
    }
    let decoded = GBK.decode_without_bom_handling(sample).0;
    let flaws = decoded.matches(char::REPLACEMENT_CHARACTER).count();
    if chinese > latin && flaws <= chinese / 100 + usize::from(!whole) { GBK } else { WINDOWS_1252 }
}

/// UTF-8 `text` in `encoding`, or an error if that lacks one of its characters.
pub(crate) fn encode<'a>(text: &'a [u8], encoding: &'static Encoding) -> io::Result<Cow<'a, [u8]>> {
    if encoding == UTF_8 {
        return Ok(text.into());
    }
    let text = str::from_utf8(text).map_err(io::Error::other)?;
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(bytes).collect());
    }
    match encoding.encode(text) {
        (bytes, _, false) => Ok(bytes),
        _ => Err(io::Error::other(format!(
            "its encoding, {}, lacks a character of the new text; convert the file to UTF-8 first",
            encoding.name()
        ))),
    }
}

/// Reads a text file of any size, with lines of any length, in bounded memory.
pub(crate) struct Pieces<'a> {
    files: &'a Files,
    file: File,
    decoder: Option<Decoder>,
    text: String,
    taken: usize,
}

impl<'a> Pieces<'a> {
    pub(crate) fn open(files: &'a Files, place: &std::path::Path) -> io::Result<Self> {
        let file = files.open(place)?;
        let decoder = Some(detect(&file)?.new_decoder_with_bom_removal());
        Ok(Self { files, file, decoder, text: String::new(), taken: 0 })
    }

    /// The rest of the current line with its ending, or else the next part of it.
    pub(crate) fn next(&mut self) -> io::Result<Option<&str>> {
        while self.taken == self.text.len() {
            self.files.go_on()?;
            let Some(decoder) = &mut self.decoder else { return Ok(None) };
            let mut bytes = Vec::with_capacity(CHUNK);
            let last = (&self.file).take(CHUNK as u64).read_to_end(&mut bytes)? < CHUNK;
            self.taken = 0;
            self.text.clear();
            self.text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(4 * CHUNK));
            let _all_read = decoder.decode_to_string(&bytes, &mut self.text, last);
            self.decoder.take_if(|_| last);
        }
        let rest = &self.text[self.taken..];
        let piece = rest.find('\n').map_or(rest, |end| &rest[..=end]);
        self.taken += piece.len();
        Ok(Some(piece))
    }
}

//! Reads text files in their own encodings, in bounded memory.

use std::fs::File;
use std::io::{self, Read, Seek};

use encoding_rs::{Decoder, Encoding};
use troika_core::encoding;

use crate::documents::Documents;
use crate::files::{BinaryFile, Files};
use crate::image::image_type;

const CHUNK: usize = 64 << 10;
/// A file that is plain ASCII for this many chunks is taken for UTF-8.
const MAX_ASCII_CHUNKS: usize = 1024;

/// Returns the encoding of `file`, and leaves the file at its start. A binary file is an [`io::ErrorKind::InvalidData`].
pub(crate) fn detect(mut file: &File) -> io::Result<&'static Encoding> {
    let read_chunk = |sample: &mut Vec<u8>| file.take(CHUNK as u64).read_to_end(sample);
    let mut sample = Vec::with_capacity(CHUNK);
    read_chunk(&mut sample)?;
    if encoding::detect_bom_or_utf16(&sample).is_none() {
        refuse_binary(&sample)?;
        // ASCII says nothing about the encoding, so the sample moves on to the first chunk that has anything else.
        for _ in 0..MAX_ASCII_CHUNKS {
            if sample.len() < CHUNK || !sample.is_ascii() {
                break;
            }
            // The line break keeps a later chunk's first bytes from being taken for a byte order mark.
            sample = vec![b'\n'];
            read_chunk(&mut sample)?;
        }
        read_chunk(&mut sample)?;
        // Likewise, NUL bytes further on in this file are not UTF-16.
        sample.retain(|byte| *byte != 0);
    }
    file.rewind()?;
    Ok(encoding::detect(&sample))
}

/// Returns the text in the first `max_bytes` of `file`, in whatever encoding it has. It blocks on the disk.
pub fn read_text(file: &File, max_bytes: u64) -> io::Result<String> {
    let encoding = detect(file)?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(encoding.decode(&bytes).0.into_owned())
}

fn refuse_binary(sample: &[u8]) -> io::Result<()> {
    let head = &sample[..sample.len().min(8192)];
    // A log with a stray NUL is still text.
    let controls = head.iter().filter(|byte| encoding::is_binary_byte(**byte)).count();
    let what = match () {
        () if head.starts_with(b"%PDF-") => "a binary file (PDF), not text",
        () if controls * 100 <= head.len() => return Ok(()),
        () if image_type(head).is_some() => "a binary file (an image), not text; use view_image if you have it",
        () => "a binary file, not text; read it with a program",
    };
    Err(io::Error::new(io::ErrorKind::InvalidData, BinaryFile(what.into())))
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
    pub(crate) fn open(files: &'a Files, documents: &Documents, place: &std::path::Path) -> io::Result<Self> {
        let file = documents.as_text(files.open(place)?, place)?;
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

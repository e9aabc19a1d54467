//! Detects the encoding of text that does not declare one, and converts to and from it.
//!
//! Settings, skills, the file tools, standard input and web pages all use [`detect`], so the same bytes are read the
//! same way everywhere.
//!
//! ```
//! use troika_core::encoding;
//!
//! let bytes = b"Gr\xf6\xdfe";
//! assert_eq!(encoding::detect(bytes).name(), "windows-1252");
//! assert_eq!(encoding::decode(bytes), "Größe");
//! assert!(encoding::encode("大小", encoding::detect(bytes)).is_err());
//! ```

use std::borrow::Cow;
use std::collections::BTreeSet;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::Encoding;
use encoding_rs::{EUC_KR, GBK, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The most bytes that one statistical check looks at.
const MAX_SAMPLE_BYTES: usize = 64 << 10;

/// chardetng needs this many different non-ASCII bytes to tell Chinese from other scripts.
const MIN_DISTINCT_FOR_CHINESE: usize = 16;
/// chardetng needs fewer to recognise Korean.
const MIN_DISTINCT_FOR_KOREAN: usize = 9;
/// chardetng needs this many different non-ASCII bytes, and this many in all, to tell the Latin encodings apart.
const MIN_DISTINCT_FOR_LATIN: usize = 5;
const MIN_TOTAL_FOR_LATIN: usize = 24;

/// Returns the most likely encoding of `bytes`, which may be only the start of a text.
///
/// The checks are, in order: a byte order mark, UTF-16 without a mark, UTF-8 with at most a few stray bytes, and
/// chardetng for legacy encodings such as Windows-1252, GBK, Shift-JIS, EUC-KR and Windows-1251. Binary data gets an
/// encoding too, so the caller decides what counts as text.
pub fn detect(bytes: &[u8]) -> &'static Encoding {
    if let Some(encoding) = detect_bom_or_utf16(bytes) {
        return encoding;
    }
    if is_mostly_utf8(bytes) {
        return UTF_8;
    }
    detect_legacy(bytes)
}

/// Decodes `bytes` in the encoding that [`detect`] finds. A byte order mark is removed, and invalid bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    detect(bytes).decode_with_bom_removal(bytes).0
}

/// The error of [`encode`]: the text has a character that the encoding cannot hold.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} cannot hold the character {character:?}", encoding.name())]
#[non_exhaustive]
pub struct EncodeError {
    /// The encoding that was asked for.
    pub encoding: &'static Encoding,
    /// The first character that it cannot hold.
    pub character: char,
}

/// Encodes `text`, without adding a byte order mark.
///
/// # Errors
///
/// Fails unless the bytes decode to exactly `text` again.
pub fn encode<'a>(text: &'a str, encoding: &'static Encoding) -> Result<Cow<'a, [u8]>, EncodeError> {
    // encoding_rs has no UTF-16 encoder.
    if encoding == UTF_16LE {
        return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
    }
    if encoding == UTF_16BE {
        return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
    // The encoder's error flag is not enough: Shift-JIS, for one, silently writes `¥` as `\`.
    let bytes = encoding.encode(text).0;
    let decoded = encoding.decode_without_bom_handling(&bytes).0;
    match text.chars().zip(decoded.chars()).find(|(wanted, got)| wanted != got) {
        Some((character, _)) => Err(EncodeError { encoding, character }),
        None => Ok(bytes),
    }
}

/// The first step of [`detect`]: the encoding that a byte order mark names, or UTF-16 without a mark.
///
/// UTF-16 is full of NUL bytes, so call this before taking such bytes as a sign of binary data.
pub fn detect_bom_or_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return Some(encoding);
    }
    let sample = first_sample(bytes);
    if !sample.contains(&0) {
        return None;
    }
    [UTF_16LE, UTF_16BE].into_iter().find(|encoding| is_utf16(sample, encoding))
}

/// The second step of [`detect`]: whether `bytes` are UTF-8, apart from a few stray bytes. ASCII is UTF-8.
pub fn is_mostly_utf8(bytes: &[u8]) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return true;
    }
    let mut multibyte_characters = 0;
    let mut errors = 0;
    for chunk in bytes.utf8_chunks() {
        multibyte_characters += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
        errors += usize::from(!chunk.invalid().is_empty());
    }
    multibyte_characters >= 2 * errors
}

/// Whether `byte` is a control character that text does not use. Tabs, line ends, Ctrl-Z and Escape are used.
pub fn is_binary_byte(byte: u8) -> bool {
    matches!(byte, 0..7 | 14..26)
}

fn first_sample(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(MAX_SAMPLE_BYTES)]
}

/// Almost any bytes are valid UTF-16, so this looks for ASCII characters, whose other byte is NUL.
fn is_utf16(sample: &[u8], encoding: &'static Encoding) -> bool {
    let text = encoding.decode_without_bom_handling(sample).0;
    if text.bytes().any(is_binary_byte) {
        return false;
    }
    let starts_with_ascii = text.bytes().take(2).all(|byte| byte.is_ascii());
    let is_mostly_ascii = 4 * text.bytes().filter(u8::is_ascii).count() > sample.len();
    let newline_bytes = sample.iter().filter(|byte| **byte == b'\n').count();
    let has_wide_newlines = 2 * text.matches('\n').count() > newline_bytes;
    starts_with_ascii || is_mostly_ascii || has_wide_newlines
}

fn detect_legacy(bytes: &[u8]) -> &'static Encoding {
    // The letters just before the first non-ASCII byte are evidence too.
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(16);
    let sample = without_damage(first_sample(&bytes[start..]));
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // Not marked as the end, since a sample may stop in the middle of a character.
    detector.feed(&sample, false);
    let guess = detector.guess(None, Utf8Detection::Deny);

    // A few words fit many encodings. With so little evidence, the two most widespread ones are preferred.
    let non_ascii = || sample.iter().filter(|byte| !byte.is_ascii());
    let distinct = non_ascii().collect::<BTreeSet<_>>().len();
    let is_japanese_or_korean = guess == SHIFT_JIS || (guess == EUC_KR && distinct >= MIN_DISTINCT_FOR_KOREAN);
    if distinct < MIN_DISTINCT_FOR_CHINESE && !is_japanese_or_korean && could_be_chinese(&sample) {
        return GBK;
    }
    if (distinct < MIN_DISTINCT_FOR_LATIN || non_ascii().count() < MIN_TOTAL_FOR_LATIN) && could_be_western(&sample) {
        return WINDOWS_1252;
    }
    guess
}

/// Removes the invalid bytes from nearly valid double-byte text, because one is enough for chardetng to rule it out.
fn without_damage(sample: &[u8]) -> Cow<'_, [u8]> {
    let text = GBK.decode_without_bom_handling(sample).0;
    let errors = text.matches(char::REPLACEMENT_CHARACTER).count();
    let non_ascii = sample.iter().filter(|byte| !byte.is_ascii()).count();
    if errors == 0 || 100 * errors > non_ascii {
        return sample.into();
    }
    let repaired = text.replace(char::REPLACEMENT_CHARACTER, "");
    GBK.encode(&repaired).0.into_owned().into()
}

/// Whether `sample` is valid GBK, with more words that look Chinese than words that look accented.
fn could_be_chinese(sample: &[u8]) -> bool {
    let mut chinese_words = 0;
    let mut accented_words = 0;
    let words = sample.split(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic());
    for word in words.filter(|word| !word.is_ascii()) {
        // A common Chinese character is two bytes over 0xA0. Inside a Latin word, as in `Größe`, those are accents.
        let longest_run = word.split(|byte| *byte <= 0xa0).map(<[u8]>::len).max().unwrap_or(0);
        if longest_run > 2 || (longest_run == 2 && word.len() == 2) {
            chinese_words += 1;
        } else if word.iter().filter(|byte| byte.is_ascii()).count() * 2 >= word.len() {
            accented_words += 1;
        }
    }
    // Invalid bytes decode to U+FFFD, and unassigned codes to private-use characters.
    let text = GBK.decode_without_bom_handling(sample).0;
    let is_valid = !text.contains(|character| matches!(character, '\u{fffd}' | '\u{e000}'..='\u{f8ff}'));
    is_valid && chinese_words > accented_words
}

/// Whether the non-ASCII bytes of `sample` come one or two at a time, as accents and symbols do.
fn could_be_western(sample: &[u8]) -> bool {
    // Katakana in Shift-JIS is this byte and an ASCII one.
    const KATAKANA_LEAD: u8 = 0x83;
    const NO_BREAK_SPACE: u8 = 0xa0;
    let mut runs = sample.split(|byte| byte.is_ascii() || *byte == NO_BREAK_SPACE);
    runs.all(|run| run.len() <= 2 && !run.contains(&KATAKANA_LEAD))
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, EUC_JP, IBM866, KOI8_U, WINDOWS_1250, WINDOWS_1251};

    use super::*;

    #[track_caller]
    fn assert_detected(text: &str, encoding: &'static Encoding) {
        let bytes = encode(text, encoding).expect("the encoding holds the text");
        assert_eq!(decode(&bytes), text, "{} was read as {}", encoding.name(), detect(&bytes).name());
    }

    #[test]
    fn a_sentence_is_read_in_each_legacy_encoding() {
        for (text, encoding) in [
            ("倉庫の在庫は毎週月曜日に確認します。\n", SHIFT_JIS),
            ("倉庫の在庫は毎週月曜日に確認します。\n", EUC_JP),
            ("창고의 재고는 매주 월요일에 확인합니다.\n", EUC_KR),
            ("仓库的存货每周一清点一次。\n", GBK),
            ("倉庫的存貨每週一清點一次。\n", BIG5),
            ("Остатки на складе проверяют каждый понедельник.\n", WINDOWS_1251),
            ("Остатки на складе проверяют каждый понедельник.\n", KOI8_U),
            ("Остатки на складе проверяют каждый понедельник.\n", IBM866),
            (
                "Příští týden přijde účetní a zkontroluje všechny účty, žádosti i daně. Buď v kanceláři včas, ať to stihneš ještě před obědem.\n",
                WINDOWS_1250,
            ),
            ("L’été dernier, « où » coûtait déjà 5 € à Besançon – même à Noël.\n", WINDOWS_1252),
        ] {
            assert_detected(text, encoding);
        }
    }

    #[test]
    fn a_word_or_two_is_read_as_western_or_chinese() {
        for text in ["Größe", "café", "naïve", "£5", "25°C", "caffè è", "AÇÃO", "it’s", &"5 µm\n".repeat(50)]
        {
            assert_detected(text, WINDOWS_1252);
        }
        for text in ["1,男,3", "你好 AI", "深圳", "AI助手", &"是,否\n".repeat(500)] {
            assert_detected(text, GBK);
        }
    }

    #[test]
    fn utf16_is_read_with_and_without_a_mark() {
        for encoding in [UTF_16LE, UTF_16BE] {
            for text in ["café", "仓库的存货每周一清点一次\n", "Остатки\nсклада\n"] {
                assert_detected(text, encoding);
                let marked = format!("\u{feff}{text}");
                assert_eq!(decode(&encode(&marked, encoding).expect("UTF-16 holds any text")), text);
            }
        }
    }

    #[test]
    fn a_few_bad_bytes_do_not_change_the_guess() {
        assert_eq!(detect(b"started\n\0stopped\nstarted\n"), UTF_8);
        assert_eq!(detect(&["预算".as_bytes(), b"\xff"].concat()), UTF_8);
        let text = "仓库的存货每周一清点一次。\n".repeat(10);
        let chinese = GBK.encode(&text).0;
        assert_eq!(detect(&[&chinese[..], b"\xff\n", &chinese[..]].concat()), GBK);
        assert_eq!(detect(&chinese[..chinese.len() - 2]), GBK);
    }

    #[test]
    fn encoding_fails_rather_than_change_a_character() {
        for (text, encoding, character) in
            [("a 预", WINDOWS_1252, '预'), ("5 ¥", SHIFT_JIS, '¥'), ("−1", EUC_JP, '−'), ("好🦀", GBK, '🦀')]
        {
            assert_eq!(encode(text, encoding), Err(EncodeError { encoding, character }));
        }
    }
}

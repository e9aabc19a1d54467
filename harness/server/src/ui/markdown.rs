//! Other people's Markdown as HTML that runs nothing and loads nothing from elsewhere.

use std::sync::LazyLock;

use ammonia::{Builder, clean_text};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream, html};
use syntect::html::{ClassStyle, ClassedHTMLGenerator};
use syntect::parsing::SyntaxSet;
use troika_core::{Source, paths, text};

use crate::routes::files::{artifact_url, escaped_path};

/// Highlighting is slow, and slower still on long lines.
const MOST_HIGHLIGHTED: usize = 30_000;
const LONGEST_LINE: usize = 500;
const MOST_QUOTES: usize = 3;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
static SANITISER: LazyLock<Builder> = LazyLock::new(|| {
    let mut builder = Builder::default();
    builder.add_generic_attributes(["class", "tabindex"]).add_tag_attributes("a", ["data-preview"]);
    builder.set_tag_attribute_value("a", "target", "_blank").url_schemes(["http", "https", "mailto"].into());
    builder
});

pub(super) struct Markdown<'a> {
    pub thread: &'a str,
    /// The sandbox folder from which relative links start.
    pub folder: &'a str,
    pub sources: &'a [Source],
    pub highlights: bool,
}

impl<'a> Markdown<'a> {
    pub fn of(thread: &'a str) -> Self {
        Self { thread, folder: paths::OUTPUTS, sources: &[], highlights: true }
    }

    pub fn render(&self, source: &str) -> String {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
        let (mut events, mut out, mut in_link) =
            (TextMergeStream::new(Parser::new_ext(source, options)), Vec::new(), false);
        while let Some(event) = events.next() {
            let markup = match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language =
                        if let CodeBlockKind::Fenced(name) = &kind { name.split([' ', ',']).next() } else { None };
                    code(&words(&mut events, TagEnd::CodeBlock), language.filter(|_| self.highlights).unwrap_or(""))
                }
                Event::Start(Tag::Image { dest_url, .. }) => self.image(&dest_url, &words(&mut events, TagEnd::Image)),
                Event::Start(Tag::Link { dest_url, .. }) => {
                    in_link = true;
                    self.link(&dest_url)
                }
                Event::End(TagEnd::Link) => {
                    in_link = false;
                    "</a>".into()
                }
                Event::Text(said) if !in_link && !self.sources.is_empty() => self.cite(&said),
                Event::Html(raw) | Event::InlineHtml(raw) => clean_text(&raw),
                Event::Start(Tag::HtmlBlock) => "<p>".into(),
                Event::End(TagEnd::HtmlBlock) => "</p>".into(),
                other => {
                    let (opens, closes) =
                        (matches!(other, Event::Start(Tag::Table(_))), other == Event::End(TagEnd::Table));
                    out.extend(opens.then(|| Event::Html(r#"<div class="scroll" tabindex="0">"#.into())));
                    out.push(other);
                    if closes { "</div>".into() } else { continue }
                }
            };
            out.push(Event::InlineHtml(markup.into()));
        }
        let mut page = String::new();
        html::push_html(&mut page, out.into_iter());
        SANITISER.clean(&page).to_string()
    }

    /// The sandbox path that `address` names, if it names one of the thread's files.
    fn own_file(&self, address: &str) -> Option<String> {
        let address = address.trim_start_matches("sandbox:").trim_start_matches("./").replace("%20", " ");
        let path = if address.starts_with('/') { address } else { format!("{}/{address}", self.folder) };
        let is_plain = !path.contains([':', '#']) && !path.split('/').any(|part| part == "..");
        (is_plain && path.starts_with(paths::USER_DATA)).then_some(path)
    }

    fn link(&self, address: &str) -> String {
        match self.own_file(address) {
            Some(path) => {
                let preview = format!("/ui/t/{}/preview{}", self.thread, escaped_path(&path));
                format!(r#"<a href="{}" data-preview="{preview}">"#, artifact_url(self.thread, &path))
            }
            None => format!(r#"<a href="{}">"#, clean_text(address)),
        }
    }

    /// An image from elsewhere would tell its host what the address holds, so it is only linked.
    fn image(&self, address: &str, about: &str) -> String {
        match self.own_file(address) {
            Some(path) => format!(r#"<img src="{}" alt="{}">"#, artifact_url(self.thread, &path), clean_text(about)),
            None => {
                let name = clean_text(format!("{about} ({})", text::one_line(address, 60)).trim());
                format!(r#"<a class="remote" href="{}">{name}</a>"#, clean_text(address))
            }
        }
    }

    /// Makes each `[1]` show the quotes behind it.
    fn cite(&self, said: &str) -> String {
        let mut pieces = said.split('[');
        let start = clean_text(pieces.next().unwrap_or_default());
        let cited = |piece: &str| {
            let (number, rest) = piece.split_once(']')?;
            let source = self.sources.iter().find(|source| number.parse() == Ok(source.number))?;
            let quotes = source.learnings.iter().take(MOST_QUOTES).map(|learning| text::one_line(&learning.quote, 400));
            let quotes: String = quotes.map(|quote| format!("<q>{}</q>", clean_text(&quote))).collect();
            let name = clean_text(&text::one_line(
                if source.title.is_empty() { &source.location } else { &source.title },
                120,
            ));
            let (number, rest) = (source.number, clean_text(rest));
            Some(format!(
                r#"<span class="cite" tabindex="0">{number}<span class="quotes"><b>{name}</b>{quotes}</span></span>{rest}"#
            ))
        };
        pieces.fold(start, |all, piece| all + &cited(piece).unwrap_or_else(|| format!("[{}", clean_text(piece))))
    }
}

fn words<'a>(events: &mut impl Iterator<Item = Event<'a>>, end: TagEnd) -> String {
    let inside = events.take_while(|event| *event != Event::End(end));
    inside
        .filter_map(
            |event| if let Event::Text(said) | Event::Code(said) = event { Some(said.into_string()) } else { None },
        )
        .collect()
}

/// `language` is a name or a file's extension.
pub(super) fn code(source: &str, language: &str) -> String {
    let highlighted = || {
        let language = if ["ts", "tsx", "jsx", "typescript", "mjs"].contains(&language) { "js" } else { language };
        let style = ClassStyle::SpacedPrefixed { prefix: "s-" };
        let mut lines =
            ClassedHTMLGenerator::new_with_class_style(SYNTAXES.find_syntax_by_token(language)?, &SYNTAXES, style);
        source
            .split_inclusive('\n')
            .try_for_each(|line| lines.parse_html_for_line_which_includes_newline(line))
            .ok()?;
        Some(lines.finalize())
    };
    let is_small = source.len() <= MOST_HIGHLIGHTED && source.lines().all(|line| line.len() <= LONGEST_LINE);
    let inner = (is_small && !language.is_empty()).then(highlighted).flatten().unwrap_or_else(|| clean_text(source));
    format!("<pre><code>{inner}</code></pre>")
}

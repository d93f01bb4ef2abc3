//! What is wrong with a policy file, where, and the likely fix.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::fmt;
use std::ops::Range;
use std::path::Path;

/// A fault in a policy file. It shows as `FILE:LINE:COLUMN: what and how to fix it`, and then the
/// line itself, unless that may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    headline: String,
    snippet: Option<String>,
}

impl Error {
    pub(crate) fn in_file(path: &Path, message: impl fmt::Display) -> Self {
        Self { headline: format!("{}: {message}", path.display()), snippet: None }
    }

    pub(crate) fn at(path: &Path, source: &str, span: Range<usize>, message: &str) -> Self {
        let start = source.floor_char_boundary(span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |index| index + 1);
        let line = source[..line_start].matches('\n').count() + 1;
        let column = source[line_start..start].chars().count() + 1;

        let text = source[line_start..].lines().next().unwrap_or_default();
        let within = |offset: usize| text.floor_char_boundary(offset.max(start) - line_start);
        let marked = AnnotationKind::Primary.span(within(start)..within(span.end));
        let snippet = Snippet::source(text).line_start(line).annotation(marked);
        let group = Group::with_level(Level::ERROR).element(snippet);
        Self {
            headline: format!("{}:{line}:{column}: {message}", path.display()),
            snippet: (!text.trim().is_empty() && !may_hold_a_secret(&source[..line_start], text))
                .then(|| Renderer::plain().render(&[group])),
        }
    }
}

/// The file may not parse, so this goes by the looks of a line and of the table that it is in.
fn may_hold_a_secret(above: &str, line: &str) -> bool {
    const PLAIN_KEYS: [&str; 7] =
        ["format", "path", "max_size", "max_files", "flush", "window", "signals"];
    let (above, line) = (above.to_lowercase(), line.trim().to_lowercase());
    let has_word = |text: &str| {
        ["header", "dsn", "endpoint", "otlp", "sentry"].iter().any(|it| text.contains(it))
    };
    let is_table =
        |line: &&str| line.starts_with('[') && line.ends_with(']') && !line.contains('=');
    let mut lines = above.lines().rev().map(str::trim);
    let is_in_one = lines.clone().take_while(|it| !is_table(it)).any(has_word)
        || lines.find(is_table).is_some_and(|it| it.contains("sink") || has_word(it));
    let is_plain = line.split_once('=').is_some_and(|(key, _)| PLAIN_KEYS.contains(&key.trim()));
    let has_user = line.split_once("://").is_some_and(|(_, rest)| rest.contains('@'));
    has_user || !is_table(&&*line) && (has_word(&line) || is_in_one && !is_plain)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline)?;
        self.snippet.iter().try_for_each(|snippet| write!(f, "\n{}", snippet.trim_end()))
    }
}

impl std::error::Error for Error {}

/// A message, and the bytes of the file that it is about.
pub(crate) struct Fault {
    pub(crate) span: Range<usize>,
    pub(crate) message: String,
}

pub(crate) fn fault(span: &Range<usize>, message: impl Into<String>) -> Fault {
    Fault { span: span.clone(), message: message.into() }
}

/// A part of the file that only the plugins can find fault with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The `decide` of the policy with this name.
    Decide(String),
    /// The `[plugin.NAME]` table with this name.
    Plugin(String),
}

/// The fix for a name that is not among `known`: the nearest one, or else the list.
pub fn did_you_mean<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(written, &known) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("use one of `{}`", known.join("`, `")),
    }
}

fn nearest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let written = format!("{written:.64}").to_lowercase();
    let scored = known.iter().map(|&name| {
        let distance = strsim::damerau_levenshtein(&written, &name.to_lowercase());
        (distance, name)
    });
    let shares_a_stem = |name: &str| {
        let shared = written.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
        shared >= 4 && shared + 1 >= written.len().min(name.len())
    };
    let close = scored
        .filter(|&(distance, name)| distance <= name.len().div_ceil(3) || shares_a_stem(name));
    close.min().map(|(_, name)| name)
}

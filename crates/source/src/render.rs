//! Diagnostics as text for people.

use std::borrow::Cow;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet, normalize_untrusted_str};

use crate::{Diagnostic, Severity, Source, Sources, Span};

/// How much of a line is kept after a span's start. A whole program may stand on one line.
const MAX_SHOWN_BYTES: usize = 100;

/// Further along a line, a place is named but not shown, so that many errors there stay cheap.
const MAX_SHOWN_COLUMN: u32 = 2000;

/// Whether to use colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// For files and pipes.
    Plain,
    /// For terminals.
    Colored,
}

impl Diagnostic {
    /// The message, with the source lines that it points at. Ends without a newline.
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let related = self.related.iter().map(|(span, label)| (AnnotationKind::Context, span, label));
        for (kind, &span, label) in [(AnnotationKind::Primary, &self.span, &self.label)].into_iter().chain(related) {
            let Some(source) = sources.get(span.source) else { continue };
            let position = source.position(span);
            if source.has_text() && position.column <= MAX_SHOWN_COLUMN {
                let (line, marked) = excerpt(source, position.line, span);
                let annotation = kind.span(marked).label((!label.is_empty()).then_some(label));
                let snippet = Snippet::source(line).path(source.name()).line_start(position.line as usize);
                group = group.element(snippet.annotation(annotation));
            } else {
                let origin = Origin::path(source.name()).line(position.line as usize);
                group = group.element(origin.char_column(position.column as usize));
                if !label.is_empty() {
                    group = group.element(Level::NOTE.no_name().message(label));
                }
            }
        }
        let notes = self.notes.iter().map(|note| (Level::NOTE, note));
        let backtrace = self.backtrace.iter().map(|calls| (Level::NOTE.with_name("backtrace"), calls));
        let notes = notes.chain(backtrace).map(|(level, text)| level.message(normalize_untrusted_str(text)));
        let renderer = match style {
            Style::Plain => Renderer::plain(),
            Style::Colored => Renderer::styled(),
        };
        renderer.render(&[group.elements(notes)])
    }
}

/// The line on which `span` starts, and the part of that text to underline.
fn excerpt(source: &Source, line: u32, span: Span) -> (String, Range<usize>) {
    let line = source.line_range(line);
    let start = (span.start as usize).clamp(line.start, line.end);
    let limit = line.end.min(start + MAX_SHOWN_BYTES);
    let end = (span.end as usize).clamp(start, limit);
    let text = |range: Range<usize>| -> Cow<'_, str> { String::from_utf8_lossy(&source.text()[range]) };
    let (before, marked) = (text(line.start..start), text(start..end));
    let underlined = before.len()..before.len() + marked.len();
    ([before, marked, text(end..limit)].concat(), underlined)
}

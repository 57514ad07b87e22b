//! What the `FILE` and `LINE` directives make of a place in the text.

use rootstock_source::{Diagnostic, Source, Sources, Span};
use rustc_hash::FxHashMap;

use crate::syntax::Directive;

/// The places that the directives name, each with the offset from which it holds.
pub struct Places(Vec<(u32, Span)>);

impl Places {
    /// Adds the files that the directives name to `sources`.
    pub fn new(directives: &[(u32, Directive)], sources: &mut Sources) -> Places {
        let mut files = FxHashMap::default();
        let mut source = Span::NONE.source;
        let places = directives.iter().map(|(offset, directive)| match *directive {
            Directive::File(ref name) => {
                source = *files.entry(name).or_insert_with(|| sources.add(Source::named(name)));
                (*offset, Span { source, start: 1, end: 1 })
            }
            Directive::Line { line: 0, .. } => (*offset, Span::NONE),
            Directive::Line { line, column } => (*offset, Span { source, start: line, end: column }),
        });
        Places(places.collect())
    }

    /// The place that the module records for what is written at `span`.
    pub fn of(&self, span: Span) -> Span {
        let after = self.0.partition_point(|&(offset, _)| offset <= span.start);
        self.0[..after].last().filter(|_| !span.is_none()).map_or(span, |&(_, place)| place)
    }

    /// Makes an error in the text point at the compiler's source as well.
    pub fn trace(&self, error: Diagnostic) -> Diagnostic {
        match self.of(error.span) {
            place if place.is_none() || place == error.span => error,
            place => error.with_related(place, "made from this"),
        }
    }
}

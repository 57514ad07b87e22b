//! Source files and places in them.

use std::fmt;
use std::ops::{Index, Range};
use std::sync::{Arc, OnceLock};

/// The size of the largest source file.
pub const MAX_SOURCE_BYTES: usize = 256 << 20;

/// Names a file among [`Sources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceId(pub u32);

/// A range of bytes in a source file.
///
/// In a file that is [known by name only](Source::named), `start` is a line and `end` a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The file.
    pub source: SourceId,
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    /// No place: code that the user did not write, which backtraces leave out.
    pub const NONE: Span = Span { source: SourceId(u32::MAX), start: 0, end: 0 };

    /// The bytes `range` of a file.
    pub fn new(source: SourceId, range: Range<usize>) -> Span {
        Span { source, start: range.start as u32, end: range.end as u32 }
    }

    /// Whether this is [`Span::NONE`].
    pub fn is_none(self) -> bool {
        self.source == Span::NONE.source
    }

    /// This span, or `other` if this is none.
    pub fn or(self, other: Span) -> Span {
        if self.is_none() { other } else { self }
    }

    /// The bytes covered.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A line and a column, both counted from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// A source file. Its text is bytes, because a string prints the bytes that were typed.
#[derive(Debug)]
pub struct Source {
    contents: Arc<Contents>,
    inlining: Option<Inlining>,
}

#[derive(Debug)]
struct Contents {
    name: String,
    text: Option<Vec<u8>>,
    line_starts: OnceLock<Vec<u32>>,
    continuations: OnceLock<Vec<u32>>,
}

/// A routine whose code a front end has written out in place of a call.
#[derive(Debug)]
struct Inlining {
    routine: String,
    /// The place of the call. Its source is counted back from this one, so that lists of sources can be joined.
    call: Span,
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Vec<u8> {
    String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).into_bytes()
}

impl Source {
    /// A file with the given contents, less any byte order mark. UTF-16, which PowerShell's `>` writes, becomes UTF-8.
    pub fn new(name: impl Into<String>, text: impl Into<Vec<u8>>) -> Source {
        let mut text = text.into();
        match &text[..] {
            [0xef, 0xbb, 0xbf, ..] => drop(text.drain(..3)),
            [0xff, 0xfe, units @ ..] => text = from_utf16(units, u16::from_le_bytes),
            [0xfe, 0xff, units @ ..] => text = from_utf16(units, u16::from_be_bytes),
            _ => {}
        }
        Source::with_text(name.into(), Some(text))
    }

    /// A file whose text is not at hand, such as the input of a compiler that emits RASM.
    pub fn named(name: impl Into<String>) -> Source {
        Source::with_text(name.into(), None)
    }

    fn with_text(name: String, text: Option<Vec<u8>>) -> Source {
        let contents = Contents { name, text, line_starts: OnceLock::new(), continuations: OnceLock::new() };
        Source { contents: Arc::new(contents), inlining: None }
    }

    /// Whether it is part of a language's own library, so that a run-time error in it is shown at its caller.
    ///
    /// Its name tells, by starting with `<library>`, because names last through RASM and object files.
    pub fn is_library(&self) -> bool {
        self.name().starts_with("<library>")
    }

    /// The name that messages show.
    pub fn name(&self) -> &str {
        &self.contents.name
    }

    /// Whether the text is at hand.
    pub fn has_text(&self) -> bool {
        self.contents.text.is_some()
    }

    /// The contents; empty for a file known by name only.
    pub fn text(&self) -> &[u8] {
        self.contents.text.as_deref().unwrap_or_default()
    }

    /// Where a span of this file starts.
    pub fn position(&self, span: Span) -> Position {
        if !self.has_text() {
            return Position { line: span.start, column: span.end };
        }
        let offset = self.text().len().min(span.start as usize);
        let line = self.line_of(offset);
        let characters_before = |end: usize| end - self.continuations().partition_point(|&at| (at as usize) < end);
        Position {
            line,
            column: (characters_before(offset) - characters_before(self.line_range(line).start)) as u32 + 1,
        }
    }

    /// The line that holds the byte at `offset`.
    pub fn line_of(&self, offset: usize) -> u32 {
        self.line_starts().partition_point(|&start| start as usize <= offset) as u32
    }

    /// The bytes of a line, without its ending. Empty past the last line.
    pub fn line_range(&self, line: u32) -> Range<usize> {
        let (starts, text) = (self.line_starts(), self.text());
        let start_of = |index: usize| starts.get(index).map_or(text.len(), |&at| at as usize);
        let start = start_of((line as usize).wrapping_sub(1));
        let whole = &text[start..start_of(line as usize).max(start)];
        let bare = whole.trim_suffix(b"\n");
        start..start + bare.trim_suffix(b"\r").len()
    }

    /// The bytes that start no character. With them a column costs the same on a line of any length.
    fn continuations(&self) -> &[u32] {
        self.contents.continuations.get_or_init(|| {
            let (mut found, mut start) = (Vec::new(), 0);
            for chunk in self.text().utf8_chunks() {
                let valid = chunk.valid();
                if !valid.is_ascii() {
                    found
                        .extend((0..valid.len()).filter(|&at| !valid.is_char_boundary(at)).map(|at| start + at as u32));
                }
                start += valid.len() as u32;
                found.extend(start + 1..start + chunk.invalid().len() as u32);
                start += chunk.invalid().len() as u32;
            }
            found
        })
    }

    fn line_starts(&self) -> &[u32] {
        self.contents.line_starts.get_or_init(|| {
            let after_newlines = memchr::memchr_iter(b'\n', self.text()).map(|at| at as u32 + 1);
            [0].into_iter().chain(after_newlines).collect()
        })
    }
}

/// The files that spans refer to. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Sources(Vec<Arc<Source>>);

impl Sources {
    /// Adds a file.
    pub fn add(&mut self, source: impl Into<Arc<Source>>) -> SourceId {
        self.0.push(source.into());
        SourceId(self.0.len() as u32 - 1)
    }

    /// Adds another id for `file`, for the code of `routine` where a front end has inlined it at `call`. Backtraces then
    /// show that routine as if it had been called. Nothing is added unless both sources are among these.
    pub fn add_inlined(&mut self, file: SourceId, routine: String, call: Span) -> Option<SourceId> {
        let Source { contents, .. } = &**self.get(file)?;
        let back = if call.is_none() {
            call.source.0
        } else {
            (self.0.len() as u32).checked_sub(call.source.0).filter(|&back| back > 0)?
        };
        let inlining = Some(Inlining { routine, call: Span { source: SourceId(back), ..call } });
        Some(self.add(Source { contents: contents.clone(), inlining }))
    }

    /// If the id is one for [inlined code](Sources::add_inlined), the routine and the place of its call.
    pub fn inlining(&self, id: SourceId) -> Option<(&str, Span)> {
        let Inlining { routine, call } = self.get(id)?.inlining.as_ref()?;
        let source = id.0.checked_sub(call.source.0).map(SourceId);
        Some((routine, source.map_or(Span::NONE, |source| Span { source, ..*call })))
    }

    /// The file with this id, if there is one.
    pub fn get(&self, id: SourceId) -> Option<&Arc<Source>> {
        self.0.get(id.0 as usize)
    }

    /// The files, in the order of their ids.
    pub fn files(&self) -> &[Arc<Source>] {
        &self.0
    }

    /// `FILE:LINE:COLUMN`, unless the span names no place.
    pub fn place(&self, span: Span) -> Option<String> {
        let source = self.get(span.source)?;
        Some(format!("{}:{}", source.name(), source.position(span)))
    }
}

impl Index<SourceId> for Sources {
    type Output = Source;

    fn index(&self, id: SourceId) -> &Source {
        &self.0[id.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn position(text: &[u8], offset: usize) -> String {
        Source::new("a", text).position(Span::new(SourceId(0), offset..offset)).to_string()
    }

    #[test]
    fn columns_count_characters() {
        assert_eq!(position("x\r\nété y".as_bytes(), 9), "2:5");
        assert_eq!(position(b"x\n\xe9t\xe9 y", 6), "2:5");
    }

    #[test]
    fn a_byte_order_mark_tells_the_encoding() {
        for file in [&b"\xef\xbb\xbfa\xc3\xa9"[..], b"\xff\xfea\0\xe9\0", b"\xfe\xff\0a\0\xe9"] {
            assert_eq!(Source::new("a", file).text(), "aé".as_bytes());
        }
    }

    #[test]
    fn the_end_of_a_file_is_a_place() {
        assert_eq!(position(b"", 0), "1:1");
        assert_eq!(position(b"x\n", 2), "2:1");
        assert_eq!(position(b"x", 99), "1:2");
    }
}

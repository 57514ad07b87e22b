//! Words and strings. What a word means depends on where it stands, so the parser decides that.

use std::ops::Range;

use rootstock_source::{Diagnostic, SourceId, Span};

pub(super) type Parsed<T> = Result<T, Box<Diagnostic>>;

/// An error at some bytes of the file.
pub(super) fn error(bytes: Range<usize>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Span::new(SourceId(0), bytes), message)
}

/// The bytes of words, but for `/`, which may also start a comment.
static IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        let symbol = matches!(byte, b'_' | b'$' | b'.' | b'(' | b')' | b'+' | b'-' | b'*' | b'%' | b'<' | b'>' | b'=');
        table[byte as usize] = symbol || byte.is_ascii_alphanumeric();
        byte += 1;
    }
    table
};

/// A cursor that always rests on the next word.
pub(super) struct Lexer<'a> {
    text: &'a [u8],
    /// The next word. It is empty before a string, a stray character or the end of the file.
    pub word: &'a [u8],
    /// Where it starts.
    pub start: usize,
    /// Where the token before it ends.
    pub previous_end: usize,
    /// The name in the last `# Routine: NAME` comment.
    pub title: Option<&'a [u8]>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Lexer<'a> {
        let mut lexer = Lexer { text, word: &[], start: 0, previous_end: 0, title: None };
        lexer.skip(0);
        lexer
    }

    /// The text from the next token on.
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.start..]
    }

    /// The bytes of the next word.
    pub fn bytes(&self) -> Range<usize> {
        self.start..self.start + self.word.len()
    }

    /// Moves past the next word.
    #[inline]
    pub fn advance(&mut self) {
        self.skip(self.word.len());
    }

    /// Moves past `length` bytes, and any blanks and comments after them.
    pub fn skip(&mut self, length: usize) {
        let text = self.text;
        let mut at = self.start + length;
        self.previous_end = at;
        loop {
            match text.get(at) {
                Some(b'\n') => at += 1 + indentation(&text[at + 1..]),
                Some(b' ' | b'\t' | b'\r' | b'\x0c') => at += 1,
                Some(b'#') => at += self.line_comment(&text[at..]),
                Some(b'/') if text.get(at + 1) == Some(&b'*') => match memchr::memmem::find(&text[at + 2..], b"*/") {
                    Some(length) => at += length + 4,
                    None => break,
                },
                _ => break,
            }
        }
        self.start = at;
        while text
            .get(at)
            .is_some_and(|&byte| IN_WORD[byte as usize] || byte == b'/' && text.get(at + 1) != Some(&b'*'))
        {
            at += 1;
        }
        self.word = &text[self.start..at];
    }

    /// The length of the comment that starts `text`.
    fn line_comment(&mut self, text: &'a [u8]) -> usize {
        let length = memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
        if let Some([b':' | b' ', title @ ..]) = text[1..length].trim_ascii_start().strip_prefix(b"Routine") {
            let is_name = |title: &&[u8]| !title.is_empty() && title.iter().all(|&byte| IN_WORD[byte as usize]);
            self.title = Some(title.trim_ascii()).filter(is_name);
        }
        length
    }

    /// Reads the string that comes next.
    pub fn string(&mut self) -> Parsed<Vec<u8>> {
        let (text, mut at, mut bytes, mut too_high) = (self.rest(), 1, Vec::new(), None);
        loop {
            let (byte, length) = match text[at..] {
                [] => {
                    let error = error(self.start..self.start + 1, "this string is never closed");
                    self.skip(at);
                    return Err(error.with_label("it opens here").into());
                }
                [b'"', ..] => break,
                // A line break is the same character however the file was saved.
                [b'\r', b'\n', ..] => (b'\n', 2),
                [b'\\', ..] => escape(&text[at + 1..]).unwrap_or_else(|| {
                    too_high.get_or_insert(self.start + at);
                    (0, 1)
                }),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            at += length;
        }
        self.skip(at + 1);
        too_high
            .map_or(Ok(bytes), |at| Err(error(at..at + 4, "this escape is above `\\377`, the last character").into()))
    }
}

/// Counts the spaces that start `text`, eight at a time: compilers indent deeply.
#[inline]
fn indentation(text: &[u8]) -> usize {
    let mut count = 0;
    while let Some(&eight) = text[count..].first_chunk() {
        let others = u64::from_le_bytes(eight) ^ u64::from_le_bytes([b' '; 8]);
        if others != 0 {
            return count + others.trailing_zeros() as usize / 8;
        }
        count += 8;
    }
    count
}

/// The character that a backslash before `text` stands for, and the length of that escape.
fn escape(text: &[u8]) -> Option<(u8, usize)> {
    let number = |digits: &[u8], radix: u32, most: usize| {
        let digits = digits.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
        digits.fold((0, 0), |(value, length), digit| (value * radix + digit, length + 1))
    };
    let (value, length) = match text {
        [b'0'..=b'7', ..] => number(text, 8, 3),
        [b'x', digits @ ..] if digits.first().is_some_and(u8::is_ascii_hexdigit) => {
            let (value, length) = number(digits, 16, 2);
            (value, length + 1)
        }
        [same @ (b'\\' | b'"' | b'\'' | b' '), ..] => ((*same).into(), 1),
        _ => match b"abtnvfr".iter().position(|letter| text.first() == Some(letter)) {
            Some(index) => (7 + index as u32, 1),
            None => (b'\\'.into(), 0),
        },
    };
    Some((u8::try_from(value).ok()?, length + 1))
}

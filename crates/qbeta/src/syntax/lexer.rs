//! Bytes to tokens.

use std::ops::Range;

use rootstock_source::{Diagnostic, SourceId, Span};

/// The kinds of brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bracket {
    Round,
    Square,
    /// Braces, or indentation.
    Curly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Name,
    /// `var val ref obj do in out class`
    Reserved,
    /// `#Item`
    PatternName,
    /// `:then`
    Keyword,
    /// `%visible`
    Property,
    Operator,
    Integer,
    Float,
    Char,
    String,
    Assign,
    Colon,
    /// `:<`
    Virtual,
    /// `::<`
    Further,
    /// `::`
    Final,
    Arrow,
    Dot,
    Comma,
    Semicolon,
    At,
    Ellipsis,
    SlotStart,
    SlotEnd,
    Open(Bracket),
    Close(Bracket),
    /// Text that is no token, which has been reported.
    Invalid,
    End,
}

/// A token. Those that the layout adds are empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
    /// For an opening bracket, the index of the token that closes it.
    pub partner: u32,
}

impl Token {
    pub fn new(kind: Kind, range: Range<usize>) -> Token {
        Token { kind, start: range.start as u32, end: range.end as u32, partner: 0 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// `§` in Latin-1, and its last byte in UTF-8.
const SECTION: u8 = 0xA7;
/// Likewise. Programs that are copied from web pages have it for spaces.
pub(super) const NO_BREAK_SPACE: u8 = 0xA0;

pub(super) struct Lexer<'a> {
    /// The file, up to the end of the part to read.
    text: &'a [u8],
    source: SourceId,
    at: usize,
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], part: Span) -> Self {
        Lexer {
            text: &text[..part.end as usize],
            source: part.source,
            at: part.start as usize,
            diagnostics: Vec::new(),
        }
    }

    pub fn error(&mut self, range: Range<usize>, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(Span::new(self.source, range), message));
    }

    /// The next token, and where its line starts if a line has ended since the last token.
    pub fn next(&mut self) -> (Token, Option<usize>) {
        let line_start = self.skip_blanks();
        let start = self.at;
        let kind = if start < self.text.len() { self.scan() } else { Kind::End };
        (Token::new(kind, start..self.at), line_start)
    }

    fn peek(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        let rest = &self.text[self.at..];
        self.at += rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
    }

    fn skip_to_line_end(&mut self) {
        let rest = &self.text[self.at..];
        self.at += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
    }

    fn skip_blanks(&mut self) -> Option<usize> {
        let mut line_start = None;
        loop {
            match self.text[self.at..] {
                [b' ' | b'\t' | b'\x0c' | NO_BREAK_SPACE, ..] => self.at += 1,
                [0xC2, NO_BREAK_SPACE, ..] => self.at += 2,
                [b'\n' | b'\r', ..] => {
                    self.at += 1;
                    line_start = Some(self.at);
                }
                [b'-', b'-', ..] | [SECTION, ..] | [0xC2, SECTION, ..] => self.skip_to_line_end(),
                [b'\\', ..] => {
                    self.skip_to_line_end();
                    self.at += usize::from(self.peek(0) == b'\r');
                    self.at += usize::from(self.peek(0) == b'\n');
                }
                _ => return line_start,
            }
        }
    }

    fn take(&mut self, length: usize, kind: Kind) -> Kind {
        self.at += length;
        kind
    }

    fn scan(&mut self) -> Kind {
        let start = self.at;
        match (self.peek(0), self.peek(1)) {
            (first, _) if starts_name(first) => {
                self.name(Kind::Name);
                if is_reserved(&self.text[start..self.at]) { Kind::Reserved } else { Kind::Name }
            }
            (b'0'..=b'9', _) => self.number(),
            (b'(', _) => self.take(1, Kind::Open(Bracket::Round)),
            (b')', _) => self.take(1, Kind::Close(Bracket::Round)),
            (b'[', _) => self.take(1, Kind::Open(Bracket::Square)),
            (b']', _) => self.take(1, Kind::Close(Bracket::Square)),
            (b'{', _) => self.take(1, Kind::Open(Bracket::Curly)),
            (b'}', _) => self.take(1, Kind::Close(Bracket::Curly)),
            (b',', _) => self.take(1, Kind::Comma),
            (b';', _) => self.take(1, Kind::Semicolon),
            (b'@', _) => self.take(1, Kind::At),
            (b'.', b'.') => self.take(2 + usize::from(self.peek(2) == b'.'), Kind::Ellipsis),
            (b'.', _) => self.take(1, Kind::Dot),
            (b':', _) => self.colon(),
            (b'#', next) if starts_name(next) => self.name(Kind::PatternName),
            (b'%', next) if starts_name(next) => self.name(Kind::Property),
            (b'"', _) => self.string(),
            (b'\'', _) => self.char(),
            (b'-', b'>') => self.take(2, Kind::Arrow),
            (b'<', b'<') => self.take(2, Kind::SlotStart),
            (b'>', b'>') => self.take(2, Kind::SlotEnd),
            (first, _) if first != b'#' && in_operator(first) => self.operator(),
            (first, _) => {
                self.at += 1;
                self.skip_while(|byte| !byte.is_ascii());
                let message = match first {
                    b'#' => "`#` must stand directly before the name of a pattern".to_owned(),
                    0x80.. => "only strings and comments may hold characters outside ASCII".to_owned(),
                    _ => format!("unexpected character `{}`", first.escape_ascii()),
                };
                self.error(start..self.at, message);
                Kind::Invalid
            }
        }
    }

    fn name(&mut self, kind: Kind) -> Kind {
        self.at += 1;
        self.skip_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        self.take(usize::from(self.peek(0) == b'$'), kind)
    }

    fn number(&mut self) -> Kind {
        let mut kind = Kind::Integer;
        self.skip_while(|byte| byte.is_ascii_digit());
        if self.peek(0) == b'.' {
            kind = self.take(1, Kind::Float);
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        let exponent = 1 + usize::from(matches!(self.peek(1), b'+' | b'-'));
        if matches!(self.peek(0), b'e' | b'E') && self.peek(exponent).is_ascii_digit() {
            kind = self.take(exponent, Kind::Float);
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        kind
    }

    fn colon(&mut self) -> Kind {
        match (self.peek(1), self.peek(2)) {
            (b':', b'<') => self.take(3, Kind::Further),
            (b':', _) => self.take(2, Kind::Final),
            (b'<', _) => self.take(2, Kind::Virtual),
            (b'-', b'-') => self.take(1, Kind::Colon),
            (b'=' | b'-', next) if in_operator(next) && !b"-+!#\\".contains(&next) => self.operator(),
            (b'=' | b'-', _) => self.take(2, Kind::Assign),
            (next, _) if next.is_ascii_alphabetic() => self.name(Kind::Keyword),
            _ => self.take(1, Kind::Colon),
        }
    }

    fn operator(&mut self) -> Kind {
        const BEFORE_A_SIGN: [&[u8]; 12] =
            [b"+", b"*", b"/", b"//", b"/%", b"^", b"=", b"<>", b"<", b"<=", b">", b">="];
        let start = self.at;
        self.at += 1;
        self.skip_while(in_operator);
        // `a*-b` is a product, not a use of the operator `*-`.
        let operand_follows = self.peek(0).is_ascii_alphanumeric() || self.peek(0) == b'(';
        if operand_follows && self.text[start..self.at].strip_suffix(b"-").is_some_and(|it| BEFORE_A_SIGN.contains(&it))
        {
            self.at -= 1;
        }
        Kind::Operator
    }

    fn string(&mut self) -> Kind {
        self.quoted(b'"', Kind::String, "this string does not end on its line")
    }

    fn char(&mut self) -> Kind {
        if self.text[self.at..].starts_with(b"'''") {
            return self.take(3, Kind::Char);
        }
        self.quoted(b'\'', Kind::Char, "this character lacks its closing `'`")
    }

    fn quoted(&mut self, quote: u8, kind: Kind, unended: &str) -> Kind {
        let start = self.at;
        self.at += 1;
        loop {
            match self.text[self.at..] {
                [] | [b'\n' | b'\r', ..] => {
                    self.error(start..self.at, unended);
                    return Kind::Invalid;
                }
                [b'\\', next, ..] if next != b'\n' && next != b'\r' => self.at += 2,
                [byte, ..] if byte == quote => return self.take(1, kind),
                _ => self.at += 1,
            }
        }
    }
}

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

fn in_operator(byte: u8) -> bool {
    matches!(byte, b'!' | b'#'..=b'&' | b'?' | b'*' | b'+' | b'-' | b'/' | b'<'..=b'>' | b'\\' | b'|' | b'^')
}

fn is_reserved(name: &[u8]) -> bool {
    ["var", "val", "ref", "obj", "do", "in", "out", "class"]
        .iter()
        .any(|word| name.eq_ignore_ascii_case(word.as_bytes()))
}

//! A cursor over the tokens of one line.

use std::borrow::Cow;
use std::ops::Range;

use logos::{Lexer, Logos};
use rootstock_source::{SourceId, Span};

use super::token::Token;
use crate::syntax::Name;
use crate::{Fallible, fail};

/// How much of a token an error quotes.
const MAX_QUOTED_BYTES: usize = 40;

pub struct Line<'a> {
    lexer: Lexer<'a, Token>,
    source: SourceId,
    tokens: Vec<(Token, Range<usize>)>,
    at: usize,
}

impl<'a> Line<'a> {
    /// A cursor before the first line.
    pub fn new(text: &'a [u8], source: SourceId) -> Line<'a> {
        Line { lexer: Token::lexer(text), source, tokens: Vec::new(), at: 0 }
    }

    /// Moves to the next line that is not blank. After a comma, a line goes on in the next.
    pub fn advance(&mut self) -> bool {
        self.tokens.clear();
        self.at = 0;
        let mut open = true;
        while let Some(token) = self.lexer.next() {
            match token.unwrap_or(Token::Stray) {
                Token::EndOfLine if open => {}
                Token::EndOfLine => break,
                Token::Stray if self.tokens.last().is_some_and(|(last, _)| *last == Token::Stray) => {}
                token => {
                    open = self.lexer.slice() == b",";
                    self.tokens.push((token, self.lexer.span()));
                }
            }
        }
        !self.tokens.is_empty()
    }

    /// The token that is `ahead` tokens on, and its text.
    pub fn peek(&self, ahead: usize) -> (Token, &'a [u8]) {
        let token = self.tokens.get(self.at + ahead);
        token.map_or((Token::EndOfLine, &[]), |(token, range)| (*token, &self.lexer.source()[range.clone()]))
    }

    /// Whether the token that is `ahead` tokens on is this word or mark.
    pub fn is(&self, ahead: usize, text: &str) -> bool {
        self.peek(ahead).1 == text.as_bytes()
    }

    /// Whether nothing is left but perhaps a place.
    pub fn is_done(&self) -> bool {
        self.peek(0).0 == Token::EndOfLine || self.is(0, "@")
    }

    /// The next token, or the place just after the last.
    pub fn span(&self) -> Span {
        let end = self.tokens.last().map_or(0, |(_, range)| range.end);
        Span::new(self.source, self.tokens.get(self.at).map_or(end..end, |(_, range)| range.clone()))
    }

    /// From `start` to the last token that was taken.
    pub fn since(&self, start: Span) -> Span {
        Span { end: self.tokens[..self.at].last().map_or(start.end, |(_, range)| range.end as u32), ..start }
    }

    pub fn text(&self, span: Span) -> &'a [u8] {
        &self.lexer.source()[span.range()]
    }

    /// Takes a token whose text is ASCII.
    pub fn take(&mut self) -> &'a str {
        self.at += 1;
        str::from_utf8(self.text(Span::new(self.source, self.tokens[self.at - 1].1.clone()))).unwrap_or_default()
    }

    /// Takes this word or mark, if it is next.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.is(0, text);
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, text: &str) -> Fallible<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn token(&mut self, token: Token, description: &str) -> Fallible<&'a str> {
        if self.peek(0).0 == token { Ok(self.take()) } else { self.expected(description) }
    }

    pub fn expected<T>(&self, description: &str) -> Fallible<T> {
        let found = match self.peek(0) {
            (Token::EndOfLine, _) => "the end of the line".to_owned(),
            (Token::Stray, [b'"' | b'\'' | b'`', ..]) => "a quotation that is not closed".to_owned(),
            (Token::Stray, [byte, ..]) if !byte.is_ascii_graphic() => format!("the byte {byte:#04x}"),
            (_, text) => format!("`{}`", String::from_utf8_lossy(&text[..text.len().min(MAX_QUOTED_BYTES)])),
        };
        fail(self.span(), format!("expected {description}, found {found}"))
    }

    /// One item or more, with commas between.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A list, perhaps empty, between two marks.
    pub fn enclosed<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Fallible<T>,
    ) -> Fallible<Vec<T>> {
        self.expect(open)?;
        let items = if self.is(0, close) { Vec::new() } else { self.list(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// Takes a quotation, and gives the bytes that it stands for.
    pub fn quoted(&mut self) -> Fallible<Vec<u8>> {
        let (span, text) = (self.span(), self.peek(0).1);
        self.at += 1;
        let text = text.trim_prefix(b"#");
        let (mut rest, mut bytes) = (&text[1..text.len() - 1], Vec::new());
        let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
        loop {
            let byte;
            (byte, rest) = match rest {
                [] => return Ok(bytes),
                [b'\\', b'n', rest @ ..] => (b'\n', rest),
                [b'\\', b'r', rest @ ..] => (b'\r', rest),
                [b'\\', b't', rest @ ..] => (b'\t', rest),
                [b'\\', b'0', rest @ ..] => (0, rest),
                [b'\\', mark @ (b'\\' | b'"' | b'\'' | b'`'), rest @ ..] => (*mark, rest),
                [b'\\', b'x', high, low, rest @ ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                    (high << 4 | low, rest)
                }
                [b'\\', ..] => {
                    let start = span.end - 1 - rest.len() as u32;
                    let message = r"unknown escape: there are \n, \r, \t, \0, \xHH, and \ before itself or a quote";
                    return fail(Span { start, end: start + 2, ..span }, message);
                }
                [byte, rest @ ..] => (*byte, rest),
            };
            bytes.push(byte);
        }
    }

    fn quoted_text(&mut self) -> Fallible<String> {
        Ok(String::from_utf8_lossy_owned(self.quoted()?))
    }

    pub fn string(&mut self, description: &str) -> Fallible<String> {
        if self.peek(0).0 == Token::String { self.quoted_text() } else { self.expected(description) }
    }

    /// How many tokens the name takes that is `ahead` tokens on; 0 if there is none.
    pub fn name_length(&self, ahead: usize) -> usize {
        match self.peek(ahead).0 {
            Token::Word | Token::QuotedName => 1 + usize::from(self.peek(ahead + 1).0 == Token::Copy),
            _ => 0,
        }
    }

    pub fn name(&mut self) -> Fallible<Name<'a>> {
        let start = self.span();
        let text = match self.peek(0).0 {
            Token::QuotedName => self.quoted_text()?.into(),
            _ => self.token(Token::Word, "a name")?.into(),
        };
        let copy = if self.peek(0).0 == Token::Copy { self.take()[1..].parse() } else { Ok(0) };
        let span = self.since(start);
        copy.map(|copy| Name { text, copy, span }).or_else(|_| fail(span, "the number after `~` is too large"))
    }

    /// The name of a value, without its `#`.
    pub fn entry_name(&mut self) -> Fallible<Cow<'a, str>> {
        match self.peek(0) {
            (Token::Entry, [_, b'`', ..]) => Ok(self.quoted_text()?.into()),
            _ => Ok(self.token(Token::Entry, "a value's name, such as `#size`")?[1..].into()),
        }
    }
}

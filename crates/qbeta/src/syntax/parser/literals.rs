//! Numbers, characters and strings.

use rootstock_source::{Diagnostic, Span};

use super::{Parsed, Parser};
use crate::syntax::lexer::Kind;
use crate::syntax::{Expr, ExprKind};

impl Parser<'_, '_> {
    pub(super) fn literal(&mut self) -> Parsed<Expr> {
        let (span, token, digits) = (self.span(), self.kind(0), self.word(0));
        if !matches!(token, Kind::Integer | Kind::Float | Kind::Char | Kind::String) {
            return Err(self.expected("an expression"));
        }
        self.at += 1;
        let inside = Span { start: span.start + 1, end: span.end - 1, ..span };
        let kind = match (token, digits.parse()) {
            (Kind::Char, _) => self.char(inside)?,
            (Kind::String, _) => self.string(inside)?,
            (Kind::Integer, Ok(value)) => ExprKind::Integer(value),
            _ => match digits.parse::<f64>() {
                Ok(value) if token == Kind::Integer && !self.at_unit() => ExprKind::Oversized(value),
                Ok(value) if value.is_finite() => ExprKind::Float(value),
                _ => return Err(self.fail(span, "this number is too large for a float")),
            },
        };
        Ok(Expr { kind, span })
    }

    fn char(&mut self, inside: Span) -> Parsed<ExprKind> {
        match self.text[inside.range()] {
            [byte] => Ok(ExprKind::Char(byte)),
            [b'\\', byte] => Ok(ExprKind::Char(escape(byte).unwrap_or(byte))),
            _ => Err(self.fail(inside, "a char holds exactly one byte: write a string in double quotes")),
        }
    }

    fn string(&mut self, inside: Span) -> Parsed<ExprKind> {
        let first = self.shared.exprs.len();
        let text = &self.text[..inside.end as usize];
        let (mut at, mut bytes) = (inside.start as usize, Vec::new());
        loop {
            match text[at..] {
                [] if self.shared.exprs.len() == first => return Ok(ExprKind::String(self.ast().add_all(bytes))),
                [] => {
                    self.push_text(&mut bytes, inside);
                    return Ok(ExprKind::Interpolation(self.exprs_from(first)));
                }
                [b'\\', byte, ..] => {
                    match escape(byte) {
                        Some(meant) => bytes.push(meant),
                        None => bytes.extend([b'\\', byte]),
                    }
                    at += 2;
                }
                [b'{', ..] => {
                    self.push_text(&mut bytes, inside);
                    at = self.interpolation(Span { start: at as u32, ..inside })?;
                }
                [byte, ..] => {
                    bytes.push(byte);
                    at += 1;
                }
            }
        }
    }

    fn push_text(&mut self, bytes: &mut Vec<u8>, span: Span) {
        if !bytes.is_empty() {
            let kind = ExprKind::String(self.ast().add_all(bytes.drain(..)));
            self.shared.exprs.push(Expr { kind, span });
        }
    }

    /// Parses the `{e}` that `rest` starts with onto the stack of expressions, and says where it ends.
    fn interpolation(&mut self, rest: Span) -> Parsed<usize> {
        let brace = Span { end: rest.start + 1, ..rest };
        let length = memchr::memchr(b'}', &self.text[rest.range()]);
        let part = Span { start: brace.end, end: rest.start + length.unwrap_or(1) as u32, ..rest };
        if self.text[part.range()].trim_ascii().is_empty() {
            let error = Diagnostic::error(brace, "a `{` in a string needs an expression and a `}` after it");
            return Err(self.report(error.with_note("write `\\{` for the character itself")));
        }
        let expression = self.nested(|outer| {
            let mut parser = Parser::new(outer.shared, outer.text, part);
            let expression = parser.expression()?;
            parser.expect(Kind::End, "`}`").map(|()| expression)
        })?;
        self.shared.exprs.push(expression);
        Ok(part.end as usize + 1)
    }
}

/// What a backslash before `byte` means, if anything.
fn escape(byte: u8) -> Option<u8> {
    match byte {
        b'n' => Some(b'\n'),
        b't' => Some(b'\t'),
        b'\\' | b'"' | b'{' | b'}' => Some(byte),
        _ => None,
    }
}

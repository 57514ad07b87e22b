//! Operands and values.

use rootstock_machine::{Kind, Layout, Shape, Sharing, Value};
use rootstock_source::Span;

use super::line::Line;
use super::signature::kind_named;
use super::token::Token;
use crate::syntax::{Data, Datum, Entry, Expression, Instance, Tag, Term};
use crate::{Fallible, MAX_NESTING, fail};

/// Enough for any number.
const DEFAULT_ALIGNMENT: u32 = 8;

/// How many characters of its text name a block that has no name of its own.
const MAX_BLOCK_NAME: usize = 60;

#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Float(f64),
}

impl<'a> Line<'a> {
    pub fn expression(&mut self) -> Fallible<Expression<'a>> {
        self.nested_expression(0)
    }

    fn nested_expression(&mut self, depth: usize) -> Fallible<Expression<'a>> {
        let start = self.span();
        if depth > MAX_NESTING {
            return fail(start, format!("values are nested over {MAX_NESTING} deep, which is the limit"));
        }
        let term = self.term(depth + 1)?;
        Ok(Expression { term, span: self.since(start) })
    }

    fn term(&mut self, depth: usize) -> Fallible<Term<'a>> {
        if self.is_number(0) {
            return Ok(match self.number()? {
                Number::Integer(number) => Term::Integer(number),
                Number::Float(number) => Term::Constant(Value::F64(number.to_bits())),
            });
        }
        Ok(match self.peek(0).0 {
            Token::Register => Term::Register(self.take(), self.eat(":").then(|| self.kind()).transpose()?),
            Token::Entry => Term::Entry(self.entry_name()?),
            Token::Label => Term::Label(self.take()),
            Token::String => Term::String(self.quoted()?),
            Token::Word if self.is_prefix() => self.prefixed(depth)?,
            Token::Word if self.eat("nil") => Term::Constant(Value::Nil),
            Token::Word if self.eat("own") => Term::Constant(Value::OwnBlock),
            Token::Word | Token::QuotedName if self.is(self.name_length(0), "[") => {
                Term::Instance(self.instance(Sharing::Instantiated, depth)?.into())
            }
            Token::Word | Token::QuotedName => Term::Symbol(self.name()?.into()),
            _ if self.is(0, "[") => self.block(depth)?,
            _ => return self.expected("a register or a value"),
        })
    }

    /// Whether the next word says something of the value after it. So such words stay free as names.
    fn is_prefix(&self) -> bool {
        !matches!(self.peek(1).0, Token::EndOfLine | Token::Punctuation | Token::Copy | Token::Stray)
    }

    fn prefixed(&mut self, depth: usize) -> Fallible<Term<'a>> {
        let (span, word) = (self.span(), self.take());
        let tag = match word {
            "bits" => return Ok(Term::Constant(Value::F64(self.unsigned("the bits of a float")?))),
            "size" => return Ok(Term::Size(self.name()?.into())),
            "shared" => return Ok(Term::Instance(self.instance(Sharing::Shared, depth)?.into())),
            "code" => Tag::Code,
            "block" => Tag::Block,
            "rel_addr" => Tag::Label,
            "addr" if !self.is_number(0) => Tag::Address,
            _ if let Some(kind) = kind_named(word) => return self.constant(kind).map(Term::Constant),
            _ => return fail(span, format!("expected `,` after `{word}`")),
        };
        Ok(Term::Tagged(tag, self.nested_expression(depth)?.into()))
    }

    /// `template[Block]` or `template[NAME = value, …]`.
    pub fn instance(&mut self, sharing: Sharing, depth: usize) -> Fallible<Instance<'a>> {
        let template = self.name()?;
        let start = self.span();
        let term = if self.name_length(1) > 0 && self.is(1 + self.name_length(1), "]") {
            self.expect("[")?;
            let name = self.name()?;
            self.expect("]")?;
            Term::Symbol(name.into())
        } else {
            self.block(depth)?
        };
        Ok(Instance { template, block: Expression { term, span: self.since(start) }, sharing })
    }

    fn block(&mut self, depth: usize) -> Fallible<Term<'a>> {
        let start = self.span();
        let entries = self.enclosed(["[", "]"], |line| {
            let name = line.name()?;
            line.expect("=")?;
            Ok(Entry { name: name.text, value: line.nested_expression(depth)?, span: line.since(name.span) })
        })?;
        let text = self.text(self.since(start));
        let text = String::from_utf8_lossy(&text[1..text.len() - 1]);
        let name = text.split_whitespace().flat_map(|word| [" ", word]).flat_map(str::chars).skip(1);
        Ok(Term::Block((name.take(MAX_BLOCK_NAME).collect(), entries).into()))
    }

    fn is_number(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), (Token::Number | Token::Character, _) | (Token::Word, b"inf" | b"nan"))
    }

    fn number(&mut self) -> Fallible<Number> {
        let span = self.span();
        if !self.is_number(0) {
            return self.expected("a number");
        } else if self.peek(0).0 == Token::Character {
            return match self.quoted()?[..] {
                [byte] => Ok(Number::Integer(byte.into())),
                _ => fail(span, "a character must be one byte"),
            };
        }
        let text = self.take().replace('_', "");
        let magnitude = text.trim_start_matches(['+', '-']);
        let (radix, digits) = match magnitude.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits),
            Some(("0b", digits)) => (2, digits),
            _ => (10, magnitude),
        };
        if !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix)) {
            let sign = if text.starts_with('-') { -1 } else { 1 };
            let number = u64::from_str_radix(digits, radix).ok().map(|magnitude| sign * i128::from(magnitude));
            let fits = number.filter(|&number| Value::from_integer(Kind::I64, number).is_some());
            return fits
                .map_or_else(|| fail(span, "this number does not fit in 64 bits"), |fits| Ok(Number::Integer(fits)));
        }
        match text.parse::<f64>() {
            Ok(number) if number.is_infinite() && magnitude != "inf" => {
                fail(span, "this number is too large for an f64")
            }
            Ok(number) => Ok(Number::Float(number)),
            Err(_) => fail(span, "this is not a number"),
        }
    }

    fn constant(&mut self, kind: Kind) -> Fallible<Value> {
        let span = self.span();
        let value = match self.number()? {
            Number::Integer(number) => Value::from_integer(kind, number),
            Number::Float(number) => (kind == Kind::F64).then_some(Value::F64(number.to_bits())),
        };
        value.map_or_else(|| does_not_fit(span, &kind.to_string()), Ok)
    }

    /// A whole number in the range of `T`.
    pub fn unsigned<T: TryFrom<i128>>(&mut self, description: &str) -> Fallible<T> {
        let span = self.span();
        match self.is_number(0).then(|| self.number()).transpose()? {
            Some(Number::Integer(number)) if let Ok(number) = number.try_into() => Ok(number),
            Some(_) => fail(span, format!("this number is out of range for {description}")),
            None => self.expected(description),
        }
    }

    /// What follows `DATA name`.
    pub fn data(&mut self) -> Fallible<Data<'a>> {
        let alignment = if self.eat("ALIGN") { self.unsigned("an alignment")? } else { DEFAULT_ALIGNMENT };
        let roots = if self.eat("ROOTS") { self.offsets()? } else { Vec::new() };
        let mut data = Data { alignment, roots, ..Data::default() };
        if self.eat("OBJECT") {
            let fixed = self.shape()?;
            let element = self.eat("ELEMENT").then(|| self.shape()).transpose()?;
            data.layout = Some(Layout { fixed, element, ..Layout::default() });
            data.parent = self.eat("EXTENDS").then(|| self.expression()).transpose()?;
        }
        if data.layout.is_none() || !self.is_done() {
            self.expect("=")?;
            data.contents = self.contents()?;
        }
        Ok(data)
    }

    fn offsets(&mut self) -> Fallible<Vec<u32>> {
        self.enclosed(["[", "]"], |line| line.unsigned("the offset of a reference"))
    }

    fn shape(&mut self) -> Fallible<Shape> {
        let size = self.unsigned("a size")?;
        Ok(Shape { size, references: if self.is(0, "[") { self.offsets()? } else { Vec::new() } })
    }

    /// The contents of data. A number is as wide as the last width before it says.
    fn contents(&mut self) -> Fallible<Vec<Datum<'a>>> {
        let mut width = None;
        self.list(|line| {
            if line.peek(0).0 == Token::String {
                return line.quoted().map(Datum::Bytes);
            } else if line.is_number(1) && line.eat("zeros") {
                return line.unsigned("a size").map(Datum::Zeros);
            } else if line.peek(0).0 == Token::Word && line.is_number(1) {
                width = Some((line.span(), line.take()));
            } else if !line.is_number(0) {
                return line.expression().map(Datum::Word);
            }
            let span = line.span();
            let (kind, bytes, name) = match width {
                Some((_, name @ "i8")) => (Kind::I64, 1, name),
                Some((_, name @ "i16")) => (Kind::I64, 2, name),
                Some((_, name)) if let Some(kind) = kind_named(name) => (kind, kind.bytes() as usize, name),
                _ => {
                    let span = width.map_or(span, |(span, _)| span);
                    return fail(span, "a number in data needs its width before it: i8, i16, i32, i64 or f64");
                }
            };
            let word = line.constant(kind)?.word().unwrap_or_default();
            if bytes < 4 && !(-1 << (8 * bytes - 1)..1 << (8 * bytes)).contains(&(word as i64)) {
                return does_not_fit(span, name);
            }
            Ok(Datum::Bytes(word.to_le_bytes()[..bytes].to_vec()))
        })
    }
}

fn does_not_fit<T>(span: Span, kind: &str) -> Fallible<T> {
    fail(span, format!("this number does not fit the kind {kind}"))
}

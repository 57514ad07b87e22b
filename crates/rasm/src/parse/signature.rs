//! Kinds, signatures and the types of values.

use std::rc::Rc;

use rootstock_machine::Kind;
use rootstock_machine::limits::{MAX_FRAME_BYTES, MAX_PARAMETERS};

use super::line::Line;
use super::token::Token;
use crate::syntax::{Convention, Parameter, Passing, Type, WORD_BYTES, numbered_register};
use crate::{Fallible, fail};

pub fn kind_named(word: &str) -> Option<Kind> {
    match word {
        "i32" | "addr" => Some(Kind::I32),
        "i64" | "signed" => Some(Kind::I64),
        "f64" => Some(Kind::F64),
        "ref" => Some(Kind::Ref),
        _ => None,
    }
}

impl<'a> Line<'a> {
    pub fn kind(&mut self) -> Fallible<Kind> {
        let Some(kind) = str::from_utf8(self.peek(0).1).ok().and_then(kind_named) else {
            return self.expected("a kind: i32, i64, f64, ref, addr or signed");
        };
        self.take();
        Ok(kind)
    }

    pub fn value_type(&mut self) -> Fallible<Type<'a>> {
        if self.eat("code") {
            self.convention().map(Type::Code)
        } else if self.eat("block") {
            Ok(Type::Block)
        } else {
            self.kind().map(Type::Number)
        }
    }

    /// `(parameters): (results)`. What has no name is `$r0`, `$r1`… by its position, and such a
    /// parameter is on the stack.
    pub fn convention(&mut self) -> Fallible<Rc<Convention<'a>>> {
        let start = self.span();
        let parameters = self.enclosed(["(", ")"], Line::parameter)?;
        self.expect(":")?;
        let results = self.enclosed(["(", ")"], |line| Ok((line.declared_register()?, line.kind()?)))?;
        if parameters.len().max(results.len()) > MAX_PARAMETERS {
            return fail(start, format!("this passes the limit of {MAX_PARAMETERS} parameters or results"));
        }
        let named = |index, name: Option<&'a str>| name.map_or_else(|| numbered_register(index), Into::into);
        let parameter = |(index, (name, kind, passing))| Parameter { register: named(index, name), kind, passing };
        Ok(Rc::new(Convention {
            parameters: parameters.into_iter().enumerate().map(parameter).collect(),
            results: results.into_iter().enumerate().map(|(index, (name, kind))| (named(index, name), kind)).collect(),
        }))
    }

    fn declared_register(&mut self) -> Fallible<Option<&'a str>> {
        if self.peek(0).0 != Token::Register {
            return Ok(None);
        }
        let name = self.take();
        self.expect(":").map(|()| Some(name))
    }

    fn parameter(&mut self) -> Fallible<(Option<&'a str>, Kind, Passing)> {
        let name = self.declared_register()?;
        let on_stack = self.eat("stack");
        if on_stack && self.peek(1).0 == Token::Number && self.eat("addr") {
            let (span, bytes) = (self.span(), self.unsigned::<u32>("a size")?);
            if bytes > MAX_FRAME_BYTES {
                return fail(span, format!("this passes the limit of {} MiB for a frame", MAX_FRAME_BYTES >> 20));
            }
            return Ok((name, Kind::I32, Passing::Words(bytes.div_ceil(WORD_BYTES))));
        }
        Ok((name, self.kind()?, if on_stack || name.is_none() { Passing::Stack } else { Passing::Register }))
    }
}

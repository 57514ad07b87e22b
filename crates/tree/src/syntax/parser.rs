//! From text to an [`Ast`], with a stack of its own in place of recursion.

use std::sync::Arc;

use rootstock_machine::Refusal;
use rootstock_source::{Diagnostic, Source};
use rustc_hash::FxHashMap;

use super::ast::Literal;
use super::lexer::{Lexer, Parsed, error};
use super::{Ast, Form, Name, NodeId, Operator, Type};

/// The most nodes that may enclose a node, besides those of the statement at the bottom.
pub const MAX_NESTING: usize = 100_000;

/// The depth that is left for that statement.
const SLACK: usize = 64;

/// The number of syntax errors after which the rest of a file is not read.
const MAX_ERRORS: usize = 20;

/// Reads a Tree file.
///
/// # Errors
/// The first syntax error of each routine.
pub fn parse(source: impl Into<Arc<Source>>) -> Result<Ast, Refusal> {
    let source: Arc<Source> = source.into();
    let (lexer, ast) = (Lexer::new(source.text()), Ast::new(source.clone()));
    let mut parser =
        Parser { lexer, ast, short_names: FxHashMap::default(), long_names: FxHashMap::default(), open: Vec::new() };
    parser.ast.reserve();
    for spelling in Name::RESERVED {
        parser.intern(spelling.as_bytes());
    }
    let mut errors = Vec::new();
    while errors.len() < MAX_ERRORS
        && let Err(error) = parser.file()
    {
        errors.push(*error);
        parser.skip_routine();
    }
    if errors.is_empty() {
        return Ok(parser.ast);
    }
    errors.append(&mut parser.ast.flaws);
    errors.sort_by_key(|error| error.span);
    Err(Refusal { sources: parser.ast.sources(), errors })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keyword {
    Label,
    Move,
    Sxp,
    Jump,
    CJump,
    Seq,
    Const(Type),
    Name,
    Temp,
    Mem,
    Binop,
    Call(Type),
    Eseq,
    Prefix(Type),
    End,
}

impl Keyword {
    #[inline(always)]
    fn exactly(word: &[u8]) -> Option<Keyword> {
        Some(match word {
            b"label" => Keyword::Label,
            b"move" => Keyword::Move,
            b"sxp" => Keyword::Sxp,
            b"jump" => Keyword::Jump,
            b"cjump" => Keyword::CJump,
            b"seq" => Keyword::Seq,
            b"const" => Keyword::Const(Type::Int),
            b"constf" => Keyword::Const(Type::Float),
            b"name" => Keyword::Name,
            b"temp" => Keyword::Temp,
            b"mem" => Keyword::Mem,
            b"binop" => Keyword::Binop,
            b"call" => Keyword::Call(Type::Int),
            b"callf" => Keyword::Call(Type::Float),
            b"eseq" => Keyword::Eseq,
            b"int" => Keyword::Prefix(Type::Int),
            b"float" => Keyword::Prefix(Type::Float),
            b"end" => Keyword::End,
            _ => return None,
        })
    }

    /// The keyword that starts a word, and its length. It may be in capitals, and a symbol may
    /// follow with no blank, as in `const-1`.
    #[inline]
    fn starting(word: &[u8]) -> Option<(Keyword, usize)> {
        match Keyword::exactly(word) {
            Some(keyword) => Some((keyword, word.len())),
            None => Keyword::loosely(word),
        }
    }

    #[cold]
    fn loosely(word: &[u8]) -> Option<(Keyword, usize)> {
        let length = word.iter().position(|byte| b"(+-*/%<>=".contains(byte)).unwrap_or(word.len());
        Some((Keyword::exactly(&word[..length].to_ascii_lowercase())?, length))
    }
}

/// What an open node still needs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    Statements,
    StatementAndExpression,
    TwoExpressions,
    Expression,
    Callee,
    Arguments,
    Nothing,
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    ast: Ast,
    /// Nearly all names fit a word, and are then found without reading the text again.
    short_names: FxHashMap<u64, Name>,
    long_names: FxHashMap<&'a [u8], Name>,
    /// The nodes whose children are being read, outermost first.
    open: Vec<(NodeId, Needs)>,
}

impl<'a> Parser<'a> {
    fn file(&mut self) -> Parsed<()> {
        loop {
            let Some((node, needs)) = self.open.last_mut() else {
                if self.lexer.rest().is_empty() {
                    return Ok(());
                }
                self.statement(Needs::Nothing)?;
                continue;
            };
            let (node, now) = (*node, *needs);
            *needs = match now {
                Needs::StatementAndExpression | Needs::TwoExpressions => Needs::Expression,
                Needs::Expression => Needs::Nothing,
                Needs::Callee => Needs::Arguments,
                same => same,
            };
            match now {
                Needs::Nothing => self.finish(node)?,
                Needs::Statements | Needs::StatementAndExpression => self.statement(now)?,
                _ => self.expression(now)?,
            }
        }
    }

    /// Moves past the next `label end`, to find more errors after one.
    fn skip_routine(&mut self) {
        self.open.clear();
        let mut previous: &[u8] = &[];
        while let Some(&first) = self.lexer.rest().first() {
            let word = self.lexer.word;
            if first == b'"' {
                _ = self.lexer.string()
            } else {
                self.lexer.skip(word.len().max(1))
            }
            if std::mem::replace(&mut previous, word) == b"label" && word == b"end" {
                return;
            }
        }
    }

    #[inline]
    fn statement(&mut self, parent_needs: Needs) -> Parsed<()> {
        let start = self.lexer.start;
        let wanted = if parent_needs == Needs::Statements { "a statement or `seq end`" } else { "a statement" };
        let (form, needs) = match self.keyword(wanted)? {
            Keyword::Label => return self.label(start),
            Keyword::Move => (Form::Move, Needs::TwoExpressions),
            Keyword::Sxp => (Form::Sxp, Needs::Expression),
            Keyword::Jump => (Form::Jump, Needs::Expression),
            Keyword::CJump => (Form::CJump(self.operator(true)?), Needs::TwoExpressions),
            Keyword::Seq if !self.at_end() => (Form::Seq, Needs::Statements),
            Keyword::Seq if parent_needs == Needs::Statements => return self.end(),
            _ => return Err(self.misplaced(start, wanted)),
        };
        self.begin(form, start, needs)
    }

    #[inline]
    fn expression(&mut self, parent_needs: Needs) -> Parsed<()> {
        let start = self.lexer.start;
        let in_call = parent_needs == Needs::Arguments;
        let wanted = if in_call { "an argument or `call end`" } else { "an expression" };
        let leaf = match self.keyword(wanted)? {
            Keyword::Const(Type::Int) => Form::Const(self.integer()?),
            Keyword::Const(Type::Float) => Form::ConstF(self.float()?),
            Keyword::Name => Form::Name(self.name(self.lexer.word)?),
            Keyword::Temp => Form::Temp(self.name(match self.lexer.word {
                b"$fp" => b"fp",
                b"$sp" => b"sp",
                b"$v0" => b"rv",
                word => word,
            })?),
            Keyword::Mem => return self.begin(Form::Mem, start, Needs::Expression),
            Keyword::Eseq => return self.begin(Form::Eseq, start, Needs::StatementAndExpression),
            Keyword::Binop => {
                let operator = self.operator(false)?;
                return self.begin(Form::Binop(operator), start, Needs::TwoExpressions);
            }
            Keyword::Call(type_) if !self.at_end() => return self.begin(Form::Call(type_), start, Needs::Callee),
            Keyword::Call(_) if in_call => return self.end(),
            Keyword::Prefix(type_) if in_call => return self.begin(Form::Argument(type_), start, Needs::Expression),
            _ => return Err(self.misplaced(start, wanted)),
        };
        self.ast.push(leaf, start..self.lexer.previous_end);
        Ok(())
    }

    fn label(&mut self, start: usize) -> Parsed<()> {
        let title = self.lexer.title.take();
        let name = self.name(self.lexer.word)?;
        let mut form = Form::Label(name);
        if self.lexer.rest().starts_with(b"\"") {
            form = Form::Literal(self.ast.literals.len() as u32);
            self.ast.literals.push(Literal { name, text: self.lexer.string()? });
            self.lexer.title = self.lexer.title.or(title);
        } else if let Some(title) = title {
            self.ast.titles.push((self.ast.len(), String::from_utf8_lossy(title).into_owned()));
        }
        self.ast.push(form, start..self.lexer.previous_end);
        Ok(())
    }

    #[inline]
    fn begin(&mut self, form: Form, start: usize, needs: Needs) -> Parsed<()> {
        let bytes = start..self.lexer.previous_end;
        if self.open.len() == MAX_NESTING + SLACK {
            return Err(error(bytes, format!("the nesting passes the limit of {MAX_NESTING} levels")).into());
        }
        self.open.push((self.ast.push(form, bytes), needs));
        self.ast.depth = self.ast.depth.max(self.open.len());
        Ok(())
    }

    #[inline]
    fn at_end(&self) -> bool {
        self.lexer.word.eq_ignore_ascii_case(b"end")
    }

    /// Reads the `end` of `seq end` or `call end`.
    fn end(&mut self) -> Parsed<()> {
        self.lexer.advance();
        self.open.last().map(|&(node, _)| node).map_or(Ok(()), |node| self.finish(node))
    }

    /// Reads the labels that end a jump, and closes a node.
    #[inline]
    fn finish(&mut self, node: NodeId) -> Parsed<()> {
        match self.ast.form(node) {
            Form::CJump(_) => {
                for wanted in ["`name` and the true label", "`name` and the false label"] {
                    let start = self.lexer.start;
                    if self.keyword(wanted)? != Keyword::Name {
                        return Err(self.misplaced(start, wanted));
                    }
                    self.target(start)?;
                }
            }
            Form::Jump => {
                let is_label = |word: &[u8]| word.first().is_some_and(|first| !first.is_ascii_digit());
                while is_label(self.lexer.word) && Keyword::starting(self.lexer.word).is_none() {
                    self.target(self.lexer.start)?;
                }
            }
            _ => {}
        }
        self.open.pop();
        self.ast.close(node, self.lexer.previous_end);
        Ok(())
    }

    fn target(&mut self, start: usize) -> Parsed<()> {
        let label = self.name(self.lexer.word)?;
        self.ast.push(Form::Name(label), start..self.lexer.previous_end);
        Ok(())
    }

    #[inline]
    fn keyword(&mut self, wanted: &str) -> Parsed<Keyword> {
        let (keyword, length) = Keyword::starting(self.lexer.word).ok_or_else(|| self.unexpected(wanted))?;
        self.lexer.skip(length);
        Ok(keyword)
    }

    /// Moves past the next word, which is a name that is spelt so.
    #[inline]
    fn name(&mut self, spelling: &'a [u8]) -> Parsed<Name> {
        if spelling.is_empty() {
            return Err(self.unexpected("a name"));
        }
        self.lexer.advance();
        Ok(self.intern(spelling))
    }

    #[inline]
    fn intern(&mut self, spelling: &'a [u8]) -> Name {
        let add = || self.ast.names.add(spelling.iter().map(|&byte| char::from(byte)));
        match spelling.len() {
            ..=8 => *self
                .short_names
                .entry(spelling.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)))
                .or_insert_with(add),
            _ => *self.long_names.entry(spelling).or_insert_with(add),
        }
    }

    fn operator(&mut self, relation: bool) -> Parsed<Operator> {
        let wanted = if relation { "a relation such as `eq` or `lt`" } else { "an operator such as `add` or `mul`" };
        match Operator::spelt(self.lexer.word) {
            Some(operator) if operator.is_relation() == relation => {
                self.lexer.advance();
                Ok(operator)
            }
            Some(_) if !relation => {
                Err(self.unexpected(wanted).with_note("only `cjump` compares: a relation has no value").into())
            }
            _ => Err(self.unexpected(wanted)),
        }
    }

    fn integer(&mut self) -> Parsed<i32> {
        let word = self.lexer.word;
        let (sign, digits) = word.strip_prefix(b"-").map_or((1, word), |digits| (-1, digits));
        if !is_number(digits) {
            return Err(self.unexpected("a decimal integer"));
        }
        let append = |value: i32, digit: &u8| value.checked_mul(10)?.checked_add(sign * i32::from(digit - b'0'));
        let value = digits.iter().try_fold(0, append).unwrap_or_else(|| {
            let flaw = error(self.lexer.bytes(), "this constant does not fit a word");
            self.ast.flaws.push(flaw.with_note(format!("a word holds {} to {}", i32::MIN, i32::MAX)));
            0
        });
        self.lexer.advance();
        Ok(value)
    }

    fn float(&mut self) -> Parsed<u32> {
        let word = String::from_utf8_lossy(self.lexer.word);
        let (whole, fraction) = word.split_once('.').unwrap_or((&word, ""));
        let plain =
            is_number(whole.trim_prefix('-').as_bytes()) && fraction.bytes().all(|digit| digit.is_ascii_digit());
        let value = word.parse().ok().filter(|value: &f64| plain && value.is_finite());
        self.ast.floats.push(value.ok_or_else(|| self.unexpected("a float such as `1.5`"))?);
        self.lexer.advance();
        Ok(self.ast.floats.len() as u32 - 1)
    }

    /// The error for the keyword that was just read from `start`.
    #[cold]
    fn misplaced(&mut self, start: usize, wanted: &str) -> Box<Diagnostic> {
        let mut found = String::from_utf8_lossy(&self.ast.source.text()[start..self.lexer.previous_end]).into_owned();
        let bytes = start..self.lexer.previous_end;
        if self.at_end() {
            found += " end";
        }
        let error = self.within(error(bytes, format!("expected {wanted}, found `{found}`")));
        // It may be the `label end` at which to go on.
        self.lexer.start = start;
        self.lexer.skip(0);
        error
    }

    /// The error for the next token.
    #[cold]
    fn unexpected(&self, wanted: &str) -> Box<Diagnostic> {
        let (rest, start) = (self.lexer.rest(), self.lexer.start);
        let found = match rest {
            [] => {
                let end = self.lexer.previous_end;
                return self.within(error(end..end, format!("expected {wanted}, found the end of the file")));
            }
            [b'/', b'*', ..] => return error(start..start + 2, "this comment is never closed").into(),
            [b'"', ..] => "a string".into(),
            _ if !self.lexer.word.is_empty() => {
                format!("`{}`", String::from_utf8_lossy(&self.lexer.word[..self.lexer.word.len().min(40)]))
            }
            [byte, ..] => match rest[..rest.len().min(4)].utf8_chunks().next().and_then(|c| c.valid().chars().next()) {
                Some(shown) if shown.is_ascii_graphic() => format!("`{shown}`"),
                Some(other) if !other.is_control() => format!("`{other}` (U+{:04X})", u32::from(other)),
                _ => format!("the byte {byte:#04x}, which is not text"),
            },
        };
        self.within(error(start..start + self.lexer.word.len().max(1), format!("expected {wanted}, found {found}")))
    }

    /// Points at the node that is being read, if that starts on an earlier line.
    fn within(&self, error: Diagnostic) -> Box<Diagnostic> {
        let line = self.ast.source.line_of(error.span.start as usize);
        Box::new(match self.open.last() {
            Some(&(node, _)) if self.ast.line(node) < line => error.with_related(self.ast.span(node), "in this"),
            _ => error,
        })
    }
}

fn is_number(digits: &[u8]) -> bool {
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

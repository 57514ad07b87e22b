//! Statements, operators and paths.

use rootstock_source::{Diagnostic, Span};

use super::{Parsed, Parser, Reported};
use crate::syntax::lexer::{Bracket, Kind};
use crate::syntax::{DescId, Expr, ExprKind, Item, List, Name};

const BLOCK: Kind = Kind::Open(Bracket::Curly);

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Any,
    Comparison,
    Sum,
    Product,
    Other,
}

/// What a path stands for, which decides whether its keyword parts need arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PathUse {
    Invocation,
    /// After `#`.
    Pattern,
    /// After `ref`, where no block may follow.
    Type,
}

impl Parser<'_, '_> {
    pub(super) fn exprs_from(&mut self, first: usize) -> List<Expr> {
        self.shared.parse.ast.add_all(self.shared.exprs.drain(first..))
    }

    pub(super) fn statement(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let target = self.object_or_expression()?;
        if !self.eat(Kind::Assign) {
            return Ok(target);
        }
        let value = self.object_or_expression()?;
        let kind = ExprKind::Assign { target: self.add(target), value: self.add(value) };
        Ok(self.node(start, kind))
    }

    fn object_or_expression(&mut self) -> Parsed<Expr> {
        if self.kind(0) == BLOCK {
            return self.block_argument();
        }
        let start = self.span();
        let expression = self.expression()?;
        if !self.at_main_part() {
            return Ok(expression);
        }
        if !matches!(expression.kind, ExprKind::Invoke { .. } | ExprKind::Pattern(_)) {
            let error = Diagnostic::error(self.span(), "this block belongs to nothing");
            return Err(self.report(error.with_note("only the invocation of a pattern can be followed by a block")));
        }
        let desc = self.descriptor_after(start, Some(expression))?;
        Ok(Expr { kind: ExprKind::Object(self.ast().add(desc)), span: desc.span })
    }

    fn block_argument(&mut self) -> Parsed<Expr> {
        let desc = self.block()?;
        Ok(Expr { kind: ExprKind::Block(self.ast().add(desc)), span: desc.span })
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.operators_above(Precedence::Any)
    }

    fn precedence(&self) -> Option<Precedence> {
        (self.kind(0) == Kind::Operator).then(|| match self.word(0) {
            "=" | "<>" | "<" | "<=" | ">" | ">=" | "==" | "=/=" => Precedence::Comparison,
            "+" | "-" | "||" => Precedence::Sum,
            "*" | "/" | "//" | "/%" | "&&" => Precedence::Product,
            _ => Precedence::Other,
        })
    }

    /// An expression whose operators bind tighter than `floor`.
    fn operators_above(&mut self, floor: Precedence) -> Parsed<Expr> {
        let start = self.span();
        let deepest_outside = std::mem::replace(&mut self.shared.deepest, self.shared.depth);
        let mut left = if self.kind(0) == Kind::Operator { self.prefixed()? } else { self.path(PathUse::Invocation)? };
        let mut compared = false;
        while let Some(precedence) = self.precedence().filter(|&precedence| precedence > floor) {
            if precedence == Precedence::Comparison && std::mem::replace(&mut compared, true) {
                return Err(self.chained_comparison());
            }
            self.reach(self.shared.deepest + 1)?;
            let operator = self.take_name();
            let right = self.nested(|parser| parser.operators_above(precedence))?;
            let kind = ExprKind::Binary { left: self.add(left), operator, right: self.add(right) };
            left = self.node(start, kind);
        }
        self.shared.deepest = self.shared.deepest.max(deepest_outside);
        Ok(left)
    }

    #[cold]
    fn chained_comparison(&mut self) -> Reported {
        let error = Diagnostic::error(self.span(), "comparisons cannot be chained: put each in parentheses");
        self.report(error.with_note("`&&` and `||` bind like `*` and `+`, so write `(a < b) && (c < d)`"))
    }

    fn prefixed(&mut self) -> Parsed<Expr> {
        let (start, sign) = (self.span(), self.word(0));
        if !matches!(sign, "-" | "+" | "!") {
            return Err(self.expected("an expression"));
        }
        self.at += 1;
        if sign == "-" && self.word(0).parse() == Ok(i32::MIN.unsigned_abs()) {
            self.at += 1;
            return Ok(self.node(start, ExprKind::Integer(i32::MIN)));
        }
        let operand = self.nested(|parser| parser.operators_above(Precedence::Product))?;
        let kind = match (sign, operand.kind) {
            ("+", kind) => kind,
            ("!", _) => ExprKind::Not(self.add(operand)),
            (_, ExprKind::Integer(value)) => ExprKind::Integer(value.wrapping_neg()),
            (_, ExprKind::Float(value)) => ExprKind::Float(-value),
            _ => ExprKind::Negate(self.add(operand)),
        };
        Ok(self.node(start, kind))
    }

    pub(super) fn reference_type(&mut self) -> Parsed<Expr> {
        if !matches!(self.kind(0), Kind::Name | Kind::PatternName) {
            return Err(self.expected("a type"));
        }
        let deepest_outside = std::mem::replace(&mut self.shared.deepest, self.shared.depth);
        let path = self.path(PathUse::Type);
        self.shared.deepest = self.shared.deepest.max(deepest_outside);
        path
    }

    fn path(&mut self, mut usage: PathUse) -> Parsed<Expr> {
        let start = self.span();
        let mut path = match self.kind(0) {
            Kind::Name if self.is_word(0, "if") => return self.nested(Self::conditional),
            Kind::Name | Kind::PatternName => self.invocation(start, None, &mut usage)?,
            Kind::Open(Bracket::Round) => self.parenthesized()?,
            _ => self.literal()?,
        };
        loop {
            if usage != PathUse::Type && self.at_unit() {
                self.reach(self.shared.deepest + 1)?;
                let kind = ExprKind::WithUnit { value: self.add(path), unit: self.unit() };
                path = self.node(start, kind);
            }
            if !self.eat(Kind::Dot) {
                break;
            }
            if !matches!(self.kind(0), Kind::Name | Kind::PatternName) {
                return Err(self.expected("a name after the dot"));
            }
            self.reach(self.shared.deepest + 1)?;
            path = self.invocation(start, Some(path), &mut usage)?;
        }
        if usage == PathUse::Pattern {
            path.kind = ExprKind::Pattern(self.add(path));
        }
        Ok(path)
    }

    pub(super) fn at_unit(&self) -> bool {
        self.kind(0) == Kind::String || (self.kind(0) == Kind::Name && !self.at_binding(0))
    }

    fn unit(&mut self) -> Name {
        if self.kind(0) == Kind::Name {
            return self.take_name();
        }
        let quoted = self.span();
        let span = Span { start: quoted.start + 1, end: quoted.end - 1, ..quoted };
        self.at += 1;
        let formula = String::from_utf8_lossy(&self.text[span.range()]);
        self.ast().names.name(&formula, span)
    }

    fn parenthesized(&mut self) -> Parsed<Expr> {
        let (start, first) = (self.span(), self.shared.exprs.len());
        self.comma_separated(Self::expression)?;
        if let [only] = self.shared.exprs[first..] {
            self.shared.exprs.pop();
            return Ok(only);
        }
        let elements = self.exprs_from(first);
        Ok(self.node(start, ExprKind::List(elements)))
    }

    /// Parses the elements in the current brackets onto the stack of expressions.
    fn comma_separated(&mut self, element: fn(&mut Self) -> Parsed<Expr>) -> Parsed<()> {
        self.bracketed(|parser| {
            loop {
                let element = element(parser)?;
                parser.shared.exprs.push(element);
                if !parser.eat(Kind::Comma) {
                    return Ok(());
                }
            }
        })
    }

    /// Whether the token at `index` continues a keyword name.
    fn is_keyword_part(&self, index: usize) -> bool {
        self.tokens[index].kind == Kind::Keyword
            && !self.awaited.is_some_and(|word| self.is_word(index - self.at, word))
    }

    fn invocation(&mut self, start: Span, receiver: Option<Expr>, usage: &mut PathUse) -> Parsed<Expr> {
        if self.kind(0) == Kind::PatternName && *usage == PathUse::Invocation {
            *usage = PathUse::Pattern;
        }
        let name = self.take_name();
        let first = self.shared.exprs.len();
        let has_arguments = match self.token(0) {
            token if token.kind == BLOCK => *usage != PathUse::Type && self.is_keyword_part(token.partner as usize + 1),
            token => matches!(token.kind, Kind::Open(_)),
        };
        if has_arguments {
            self.arguments()?;
        }
        let mut parts = String::new();
        while (has_arguments || *usage != PathUse::Invocation) && self.is_keyword_part(self.at) {
            parts += self.word(0);
            self.at += 1;
            if *usage == PathUse::Invocation || matches!(self.kind(0), Kind::Open(Bracket::Round | Bracket::Square)) {
                self.arguments()?;
            }
        }
        let receiver = receiver.map(|receiver| self.add(receiver));
        let kind = ExprKind::Invoke { receiver, name: self.joined(name, &parts), arguments: self.exprs_from(first) };
        Ok(self.node(start, kind))
    }

    fn arguments(&mut self) -> Parsed<()> {
        match (self.kind(0), self.kind(1)) {
            (BLOCK, _) => self.block_argument().map(|block| self.shared.exprs.push(block)),
            (Kind::Open(_), Kind::Close(_)) => {
                Err(self.fail(self.span(), "empty brackets: a pattern without parameters is invoked by its name alone"))
            }
            (Kind::Open(_), _) => self.comma_separated(Self::argument),
            _ => Err(self.expected("arguments or a block")),
        }
    }

    fn argument(&mut self) -> Parsed<Expr> {
        if self.kind(0) == Kind::Operator && matches!(self.kind(1), Kind::Close(_)) {
            let name = self.take_name();
            return Ok(Expr {
                kind: ExprKind::Invoke { receiver: None, name, arguments: List::EMPTY },
                span: name.span,
            });
        }
        self.statement()
    }

    fn conditional(&mut self) -> Parsed<Expr> {
        let start = self.span();
        self.at += 1;
        let condition = self.awaiting(":then", Self::expression)?;
        if !self.eat_word(":then") {
            return Err(self.expected("`:then`"));
        }
        let then = self.awaiting(":else", Self::branch)?;
        let otherwise = if self.eat_word(":else") { Some(self.branch()?) } else { None };
        let condition = self.add(condition);
        Ok(self.node(start, ExprKind::If { condition, then, otherwise }))
    }

    fn awaiting<T>(&mut self, keyword: &'static str, parse: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = self.awaited.replace(keyword);
        let parsed = parse(self);
        self.awaited = outer;
        parsed
    }

    fn branch(&mut self) -> Parsed<DescId> {
        let desc = if self.kind(0) == BLOCK {
            // The `if` has counted this level.
            self.shared.depth -= 1;
            let block = self.block();
            self.shared.depth += 1;
            block?
        } else {
            let (start, first) = (self.span(), self.shared.items.len());
            if !(self.eat(Kind::Ellipsis) || self.at_end_of_item() || self.is_word(0, ":else")) {
                let statement = self.statement()?;
                let item = Item::Statement(self.add(statement));
                self.shared.items.push(item);
            }
            self.desc_from(start, None, Some(first))
        };
        Ok(self.ast().add(desc))
    }
}

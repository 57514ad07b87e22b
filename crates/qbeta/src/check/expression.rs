//! Expressions, and the statements that are written like them.

use std::rc::Rc;

use rootstock_machine::Op;
use rootstock_source::{Diagnostic, Span};

use super::types::Type;
use super::{Checker, Scope, Text, Typed};
use crate::program::{DescriptorId, Expr, ExprKind, Form, Nature, Repr, Scalar};
use crate::syntax::{self, DeclKind, ExprId, ExprKind as Syntax, Item, List, Name, Symbol};

impl Checker<'_> {
    pub(super) fn expression(&mut self, id: ExprId, scope: Scope) -> Option<Typed> {
        self.deeper(self.modules.ast[id].span, |this| this.check_expression(id, scope))
    }

    fn check_expression(&mut self, id: ExprId, scope: Scope) -> Option<Typed> {
        let syntax::Expr { kind, span } = self.modules.ast[id];
        match kind {
            Syntax::Integer(number) => Some(self.number(ExprKind::Integer(number), Scalar::Integer, span)),
            Syntax::Oversized(_) => {
                let error = Diagnostic::error(span, "this number is too large for an integer");
                self.report(error.with_note(format!("integers run from {} to {}", i32::MIN, i32::MAX)));
                None
            }
            Syntax::Char(byte) => Some(self.number(ExprKind::Integer(byte.into()), Scalar::Char, span)),
            Syntax::Float(number) => Some(self.number(ExprKind::Float(number), Scalar::Float, span)),
            Syntax::String(bytes) => {
                let text = ExprKind::Text(Rc::from(&self.modules.ast[bytes]));
                let string = self.string();
                Some(Typed { expr: Expr::new(text, Repr::Reference, span), ty: Some(self.own_type(string)) })
            }
            Syntax::Interpolation(parts) => self.interpolation(parts, scope, span),
            Syntax::List(elements) => {
                let (_, element) = self.value(elements.get(0)?, scope)?;
                let ty = self.array_type(element);
                Some(Typed { expr: self.list(elements, &ty, scope, span)?, ty: Some(ty) })
            }
            Syntax::Invoke { receiver, name, arguments } => self.path(id, receiver, name, arguments, scope),
            Syntax::Pattern(_) => {
                self.fail(span, "a pattern is not a value: `#` marks only the argument for a virtual")
            }
            Syntax::Binary { left, operator, right } => self.binary(id, left, operator, right, scope),
            Syntax::Negate(operand) => {
                let operand = self.expression(operand, scope)?;
                if self.unit_in(&operand).is_some() {
                    let minus_one = self.number(ExprKind::Integer(-1), Scalar::Integer, span);
                    return self.unit_operation(Op::Mul, operand, minus_one, span);
                }
                let (operand, scalar) = self.numeric(operand)?;
                let scalar = if scalar == Scalar::Float { scalar } else { Scalar::Integer };
                Some(self.operation(Op::Neg, vec![operand], scalar, span))
            }
            Syntax::Not(operand) => {
                let operand = self.condition(operand, scope)?;
                Some(self.negation(operand, span))
            }
            Syntax::WithUnit { value, unit } => self.with_unit(value, unit, scope),
            Syntax::Object(desc) | Syntax::Block(desc) => self.text_value(Text::Desc(desc), scope),
            Syntax::Assign { target, value } => Some(Typed { expr: self.assignment(target, value, scope)?, ty: None }),
            Syntax::If { condition, then, otherwise } => {
                Some(Typed { expr: self.conditional(condition, [Some(then), otherwise], scope, None, span)?, ty: None })
            }
            Syntax::Error => None,
        }
    }

    /// An expression that must have a value.
    pub(super) fn value(&mut self, id: ExprId, scope: Scope) -> Option<(Expr, Type)> {
        let typed = self.expression(id, scope)?;
        self.valued(typed)
    }

    pub(super) fn valued(&mut self, Typed { expr, ty }: Typed) -> Option<(Expr, Type)> {
        match ty {
            Some(ty) => Some((expr, ty)),
            None => self.fail(expr.span, "this has no value"),
        }
    }

    pub(super) fn condition(&mut self, id: ExprId, scope: Scope) -> Option<Expr> {
        let (typed, boolean) = (self.expression(id, scope)?, self.scalar_type(Scalar::Boolean));
        self.convert(typed, &boolean)
    }

    /// The value of what follows the colon of a declaration, or of an argument.
    pub(super) fn text_value(&mut self, text: Text, scope: Scope) -> Option<Typed> {
        match self.sole_expression(text) {
            Some(expr) => self.expression(expr, scope),
            None => {
                let singular = self.singular(text, Form::Block, scope);
                self.run_singular(singular)
            }
        }
    }

    /// The expression that is all of a text: `e`, or `{e}`.
    pub(super) fn sole_expression(&self, text: Text) -> Option<ExprId> {
        let desc = self.syntax(text);
        match (desc.superpattern, &self.modules.ast[desc.items]) {
            (Some(head), _) if !desc.has_block => Some(head),
            (None, &[Item::Statement(only)]) => Some(only),
            _ => None,
        }
    }

    pub(super) fn number(&mut self, kind: ExprKind, scalar: Scalar, span: Span) -> Typed {
        let repr = if scalar == Scalar::Float { Repr::Float } else { Repr::Integer };
        Typed { expr: Expr::new(kind, repr, span), ty: Some(self.scalar_type(scalar)) }
    }

    pub(super) fn this(&mut self, level: DescriptorId, span: Span) -> Typed {
        self.resolve(level);
        let expr = Expr::new(ExprKind::This(level), self.program.instance_repr(level), span);
        Typed { expr, ty: Some(self.own_type(level)) }
    }

    fn interpolation(&mut self, parts: List<syntax::Expr>, scope: Scope, span: Span) -> Option<Typed> {
        let parts: Vec<_> = parts.into_iter().map(|part| self.interpolated(part, scope)).collect();
        let parts: Vec<Typed> = parts.into_iter().collect::<Option<_>>()?;
        self.joined(&parts, span)
    }

    /// Joins strings as a balanced tree, so that neither the depth nor the copying grows with each part.
    fn joined(&mut self, parts: &[Typed], span: Span) -> Option<Typed> {
        let (left, right) = parts.split_at(parts.len() / 2);
        if left.is_empty() {
            return right.first().cloned();
        }
        let (left, right) = (self.joined(left, span)?, self.joined(right, span)?);
        let string = self.string();
        let plus = Name { symbol: Symbol::PLUS, spelling: Symbol::PLUS, span };
        let plus = self.inherited(string, plus.symbol).or_else(|| self.no_attribute(plus, string))?;
        self.invoke_with(left, plus, right, span)
    }

    /// A part of an interpolation, as a String.
    fn interpolated(&mut self, part: ExprId, scope: Scope) -> Option<Typed> {
        let (expr, ty) = self.value(part, scope)?;
        let (span, string) = (expr.span, self.string());
        let function = match self.scalar_of(ty.descriptor) {
            _ if self.program[ty.descriptor].nature == Nature::String => return Some(Typed { expr, ty: Some(ty) }),
            Some(Scalar::Float) => "F2S",
            Some(Scalar::Char) => "C",
            Some(_) => "I2S",
            None => {
                let ty = self.describe(&ty);
                return self
                    .fail(span, format!("only strings and numbers can stand in a string, and this is a `{ty}`"));
            }
        };
        let (name, strings) = (self.modules.ast.names.name(function, span), self.program[string].enclosing?);
        let function = self.inherited(strings, name.symbol).or_else(|| self.no_attribute(name, strings))?;
        let holder = self.this(strings, span);
        self.invoke_with(holder, function, Typed { expr, ty: Some(ty) }, span)
    }

    /// A new array of the type `array`.
    pub(super) fn list(
        &mut self,
        elements: List<syntax::Expr>,
        array: &Type,
        scope: Scope,
        span: Span,
    ) -> Option<Expr> {
        let element = array.element.as_ref()?;
        let elements: Vec<_> = elements.into_iter().map(|id| self.value_as(Text::Head(id), element, scope)).collect();
        let elements = elements.into_iter().collect::<Option<_>>()?;
        Some(Expr::new(ExprKind::List(array.descriptor, elements), Repr::Reference, span))
    }

    fn assignment(&mut self, target: ExprId, value: ExprId, scope: Scope) -> Option<Expr> {
        let Some((place, ty)) = self.variable(target, scope) else {
            self.expression(value, scope);
            return None;
        };
        let value = self.value_as(Text::Head(value), &ty, scope)?;
        // A number goes into the one data item of a unit, which keeps its origin.
        if let (ExprKind::Convert(number), Some(item)) = (&value.kind, self.number_item(ty.descriptor))
            && matches!(number.repr, Repr::Integer | Repr::Float)
            && matches!(place.repr, Repr::Value(_))
        {
            let field = Expr::new(ExprKind::Field(Box::new(place), item), number.repr, value.span);
            return Some(Expr::assign(field, (**number).clone()));
        }
        let value = self.stored_as(value, place.repr)?;
        Some(Expr::assign(place, value))
    }

    /// The left side of an assignment.
    fn variable(&mut self, target: ExprId, scope: Scope) -> Option<(Expr, Type)> {
        let (place, ty) = self.value(target, scope)?;
        let place = self.assignable(place, scope, self.last_name(target))?;
        Some((place, ty))
    }

    /// The variable that an expression reads, if it may be changed.
    pub(super) fn assignable(&mut self, mut place: Expr, scope: Scope, name: Option<Name>) -> Option<Expr> {
        if let ExprKind::Convert(stored) = place.kind {
            place = *stored;
        }
        let what = name.map_or("this".to_owned(), |name| format!("`{}`", self.spelling(name)));
        let error = |why: &str| Diagnostic::error(place.span, format!("{what} cannot be assigned: {why}"));
        let error = match place.kind {
            ExprKind::Field(_, item) if matches!(self.program[item].kind, DeclKind::Var | DeclKind::Ref) => {
                self.note_change(&place, scope)?;
                return Some(place);
            }
            ExprKind::Element(..) => error("it is an element").with_note("an element is set with `a.put(v):at[i]`"),
            ExprKind::Call(_) => error("it is a pattern, not a variable"),
            ExprKind::Field(_, item) => {
                error("it is a constant").with_related(self.program[item].name.span, "declared here")
            }
            _ => error("it is a constant"),
        };
        self.report(error);
        None
    }
}

//! What may be assigned or passed to what.

use rootstock_machine::Op;

use super::types::Type;
use super::{Checker, Scope, Text, Typed};
use crate::program::{AttributeId, DescriptorId, Expr, ExprKind, Nature, Repr, Scalar};
use crate::syntax;

impl Checker<'_> {
    /// The value of a text, for a variable of the type `wanted`.
    pub(super) fn value_as(&mut self, text: Text, wanted: &Type, scope: Scope) -> Option<Expr> {
        if let Some(syntax::Expr { kind: syntax::ExprKind::List(elements), span }) =
            self.sole_expression(text).map(|id| self.modules.ast[id])
            && wanted.element.is_some()
        {
            return self.list(elements, wanted, scope, span);
        }
        let typed = self.text_value(text, scope)?;
        self.convert(typed, wanted)
    }

    pub(super) fn convert(&mut self, typed: Typed, wanted: &Type) -> Option<Expr> {
        let (expr, ty) = self.valued(typed)?;
        let (span, repr) = (expr.span, self.repr(wanted));
        let (from, to) = (self.nominal(ty.descriptor), self.nominal(wanted.descriptor));
        let is_below = to == self.prelude.object || self.program.extends(from, to);
        let is_related = is_below || from == self.prelude.object || self.program.extends(to, from);
        let is_none = from == self.prelude.none;
        if let (Some(_), Some(unit)) = (self.unit_of(&ty), self.unit_of(wanted))
            && (from != to || ty.unit.is_some())
        {
            return Some(self.magnitude_in(Typed { expr, ty: Some(ty) }, Some(unit))?.held_as(repr));
        }
        if let (Some(element), None, false) =
            (&wanted.element, &ty.element, is_none || from == self.prelude.object && element_is_value(self, wanted))
        {
            let element = self.convert(Typed { expr, ty: Some(ty) }, element)?;
            return Some(Expr::new(ExprKind::List(wanted.descriptor, vec![element]), Repr::Reference, span));
        }
        if let (Some(source), Some(target)) = (self.scalar_of(from), self.scalar_of(to))
            && !(is_related && matches!((expr.repr, repr), (Repr::Value(_), Repr::Value(_))))
            && is_convertible(source, target)
        {
            if let (Repr::Value(_), Repr::Value(_), Scalar::Float) = (expr.repr, repr, target) {
                let (from, to) = (self.title(from), self.title(to));
                self.warn(span, format!("no factor leads from `{from}` to `{to}`, so the number is taken as it is"));
            }
            let (number, _) = self.numeric(Typed { expr, ty: Some(ty) })?;
            let number = match (source, target) {
                (_, Scalar::Float) => number.held_as(Repr::Float),
                (Scalar::Integer, Scalar::Boolean) => {
                    let zero = Expr::new(ExprKind::Integer(0), Repr::Integer, span);
                    self.operation(Op::Ne, vec![number, zero], target, span).expr
                }
                _ => number.held_as(Repr::Integer),
            };
            return Some(number.held_as(repr));
        }
        match (expr.repr, repr) {
            (Repr::Reference, Repr::Reference) if is_related || is_none => return Some(expr),
            (Repr::Value(_), Repr::Value(_)) if is_related => {
                if from != to && self.scalar_of(to).is_none() {
                    let (from, to) = (self.title(from), self.title(to));
                    let effect = if is_below { "the rest is cut off" } else { "the rest becomes zero" };
                    self.warn(span, format!("a `{from}` is stored as a `{to}`, so {effect}"));
                }
                return Some(expr.held_as(repr));
            }
            _ => {}
        }
        let (found, wanted) = (self.describe(&ty), self.describe(wanted));
        let aside = if repr == Repr::Reference && to == self.prelude.object {
            ": a value cannot be held by a reference"
        } else {
            ""
        };
        self.fail(span, format!("`{wanted}` is expected here, but this is `{found}`{aside}"))
    }

    /// Changes between how a path sees an item and how the item is stored.
    pub(super) fn stored_as(&mut self, expr: Expr, repr: Repr) -> Option<Expr> {
        if (expr.repr == Repr::Reference) != (repr == Repr::Reference) {
            let message =
                "a virtual that stands for objects is bound to a value pattern here, and cannot hold its values";
            return self.fail(expr.span, message);
        }
        Some(expr.held_as(repr))
    }

    /// The kind of number that an instance is or wraps.
    pub(super) fn scalar_of(&mut self, descriptor: DescriptorId) -> Option<Scalar> {
        self.resolve(descriptor);
        let scalar = |level: DescriptorId| {
            if let Nature::Scalar(scalar) = self.program[level].nature { Some(scalar) } else { None }
        };
        let own = self.program.chain(descriptor).find_map(scalar);
        own.or_else(|| self.number_item(descriptor).map(|_| Scalar::Float))
    }

    /// The number in a subpattern of a scalar, or in a value pattern whose only data item is a float.
    pub(super) fn number_item(&mut self, descriptor: DescriptorId) -> Option<AttributeId> {
        self.resolve(descriptor);
        if self.program[descriptor].nature != Nature::Value {
            return None;
        }
        let scalar =
            self.program.chain(descriptor).find(|&level| matches!(self.program[level].nature, Nature::Scalar(_)));
        let items = self.program.chain(scalar.unwrap_or(descriptor)).flat_map(|level| &self.program[level].attributes);
        let mut items = items.copied().filter(|&item| self.program[item].is_data());
        let (only, None) = (items.next()?, items.next()) else { return None };
        drop(items);
        if matches!(self.attributes[only.index()].term, super::Lazy::Pending) {
            return None;
        }
        self.item_repr(only)?;
        (scalar.is_some() || self.program[only].repr == Repr::Float).then_some(only)
    }

    /// An operand that must be a number.
    pub(super) fn numeric(&mut self, typed: Typed) -> Option<(Expr, Scalar)> {
        let (expr, ty) = self.valued(typed)?;
        let Some(scalar) = self.scalar_of(ty.descriptor) else {
            let found = self.describe(&ty);
            return self.fail(expr.span, format!("a number is expected here, but this is `{found}`"));
        };
        let Repr::Value(value) = expr.repr else { return Some((expr, scalar)) };
        let item = self.number_item(value).or_else(|| self.program[value].attributes.first().copied())?;
        let (span, repr) = (expr.span, self.item_repr(item)?);
        Some((Expr::new(ExprKind::Field(Box::new(expr), item), repr, span), scalar))
    }
}

/// A plain `Object` given for an array is an element, unless the elements are values: then it must be the array.
fn element_is_value(checker: &Checker<'_>, array: &Type) -> bool {
    checker.program[array.descriptor].nature != Nature::Array(Repr::Reference)
}

fn is_convertible(from: Scalar, to: Scalar) -> bool {
    use Scalar::{Char, Float, Integer};
    from == to || from == Integer || to == Integer || (from, to) == (Char, Float)
}

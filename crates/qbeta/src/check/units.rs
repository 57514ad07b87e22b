//! Numbers with units: a type may carry one, and a number is scaled where it passes to another.

use std::rc::Rc;

use rootstock_machine::Op;
use rootstock_source::Span;

use super::types::{Type, TypeNode};
use super::{Checker, Scope, Text, Typed};
use crate::program::{DescriptorId, Expr, ExprKind, Nature, Repr, Scalar};
use crate::syntax::{ExprId, Name, Symbol};
use crate::units::{Scaled, Unit};

impl Checker<'_> {
    pub(super) fn unit_of(&mut self, ty: &Type) -> Option<Unit> {
        ty.unit.or_else(|| self.declared_unit(ty.descriptor))
    }

    fn declared_unit(&mut self, pattern: DescriptorId) -> Option<Unit> {
        self.resolve(pattern);
        if self.program[pattern].nature != Nature::Value {
            return None;
        }
        self.program.chain(pattern).find_map(|level| match self.descriptors[level.index()].text {
            Text::Desc(desc) => self.units.of_pattern(&mut self.modules, desc),
            _ => None,
        })
    }

    /// Notes how many base units one of a value pattern's is.
    pub(super) fn settle_unit_factor(&mut self, pattern: DescriptorId) {
        self.program[pattern].unit_factor = self.declared_unit(pattern).map_or(1.0, |unit| self.units.factor(unit));
    }

    /// Whether a function's result may have a unit that follows from its argument's.
    pub(super) fn is_generic_in_unit(&self, function: DescriptorId) -> bool {
        self.program[function].result.is_some() && self.property(function, Symbol::UNIT).is_some()
    }

    pub(super) fn unit_in(&mut self, typed: &Typed) -> Option<Unit> {
        self.unit_of(typed.ty.as_ref()?)
    }

    /// `value unit`
    pub(super) fn with_unit(&mut self, value: ExprId, unit: Name, scope: Scope) -> Option<Typed> {
        let typed = self.expression(value, scope)?;
        let scalar = typed.ty.as_ref().and_then(|ty| self.scalar_of(ty.descriptor));
        if !matches!(scalar, Some(Scalar::Integer | Scalar::Float)) {
            let message = format!("`{}` is ignored here: is a `.` or an operator missing?", self.spelling(unit));
            self.warn(unit.span, message);
            return Some(typed);
        }
        let written = self.units.written(&mut self.modules, unit);
        if written.unit.is_none() && written.scale == 1.0 {
            return Some(typed);
        }
        let (number, _) = self.numeric(typed)?;
        Some(self.quantity(Expr { span: Span { end: unit.span.end, ..number.span }, ..number }, written))
    }

    /// A float with a unit.
    pub(super) fn quantity(&mut self, number: Expr, Scaled { scale, unit }: Scaled) -> Typed {
        let ty = TypeNode { descriptor: self.scalar(Scalar::Float), origin: None, element: None, unit };
        Typed { expr: self.scaled(number, scale), ty: Some(Rc::new(ty)) }
    }

    fn scaled(&mut self, number: Expr, scale: f64) -> Expr {
        let (span, number) = (number.span, number.held_as(Repr::Float));
        if scale == 1.0 {
            return number;
        }
        // 0.01 is inexact and 100 is not, so dividing keeps 70 cm equal to 0.7 m.
        let whole = |factor: f64| Some(factor.round()).filter(|whole| (factor - whole).abs() < factor * 1e-14);
        let (op, by) = match whole(1.0 / scale) {
            Some(divisor) => (Op::Div, divisor),
            None => (Op::Mul, whole(scale).unwrap_or(scale)),
        };
        let float = |value| Expr::new(ExprKind::Float(value), Repr::Float, span);
        match number.kind {
            ExprKind::Float(value) => float(if op == Op::Div { value / by } else { value * by }),
            _ => self.operation(op, vec![number, float(by)], Scalar::Float, span).expr,
        }
    }

    /// The magnitude of a quantity in the unit `wanted`.
    pub(super) fn magnitude_in(&mut self, typed: Typed, wanted: Option<Unit>) -> Option<Expr> {
        let units = self.unit_in(&typed).zip(wanted);
        let (number, _) = self.numeric(typed)?;
        let scale = units.map_or(1.0, |(from, to)| self.units.conversion(&mut self.modules, from, to, number.span));
        Some(self.scaled(number, scale))
    }

    /// Arithmetic or a comparison where an operand has a unit.
    pub(super) fn unit_operation(&mut self, op: Op, left: Typed, right: Typed, span: Span) -> Option<Typed> {
        let (first, second) = (self.unit_in(&left), self.unit_in(&right));
        let (result, common) = match op {
            Op::Mul => (self.units.product(first, second, 1.0), None),
            Op::Div => (self.units.product(first, second, -1.0), None),
            _ => (Scaled { scale: 1.0, unit: first.or(second) }, first),
        };
        let operands = vec![self.magnitude_in(left, None)?, self.magnitude_in(right, common)?];
        if !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div) {
            return Some(self.operation(op, operands, Scalar::Boolean, span));
        }
        let number = self.operation(op, operands, Scalar::Float, span).expr;
        Some(self.quantity(number, result))
    }

    /// Gives a unit to the result of `^`, or of a function whose `%unit` tells it from the unit of its argument.
    pub(super) fn with_result_unit(
        &mut self,
        result: Typed,
        function: DescriptorId,
        argument: Option<Unit>,
    ) -> Option<Typed> {
        let Some(argument) = argument else { return Some(result) };
        let scaled = match (&result.expr.kind, self.notes(function).text) {
            (ExprKind::Primitive(crate::program::Primitive::Power, operands), _) => match operands[1].kind {
                ExprKind::Integer(power) => Some(self.units.product(None, Some(argument), power.into())),
                _ => {
                    self.warn(operands[1].span, "this exponent is not constant, so the power has no unit");
                    None
                }
            },
            (_, Text::Desc(desc)) => self.units.of_result(&mut self.modules, desc, argument),
            _ => None,
        };
        let Some(scaled) = scaled else { return Some(result) };
        let (number, _) = self.numeric(result)?;
        Some(self.quantity(number, scaled))
    }
}

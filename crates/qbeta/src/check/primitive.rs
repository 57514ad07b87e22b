//! The patterns with `%basic n`, which the compiler implements. The number alone decides what one does.

use rootstock_machine::Op;
use rootstock_source::Span;

use super::invocation::{Actual, Invocation};
use super::types::Type;
use super::{Checker, Scope, Text, Typed};
use crate::program::{DescriptorId, Expr, ExprKind, Nature, Primitive, Repr, Scalar, fold};

pub(super) const STRING: u32 = 5;
pub(super) const THIS: u32 = 18;
pub(super) const NONE: u32 = 19;
pub(super) const VALUE: u32 = 21;
pub(super) const OBJECT: u32 = 64;
pub(super) const INNER: u32 = 101;
const RESTART: u32 = 102;
pub(super) const LEAVE: u32 = 103;
pub(super) const ARRAY: u32 = 114;
pub(super) const ELEMENT: u32 = 116;
pub(super) const REFERENCE_ARRAY: u32 = 160;
/// Any `%external n`.
pub(super) const EXTERNAL: u32 = u32::MAX;
/// A local subpattern of `inner`.
pub(super) const INNER_WITH_RESULT: u32 = u32::MAX - 1;

pub(super) fn scalar(number: u32) -> Option<Scalar> {
    [(1, Scalar::Integer), (3, Scalar::Char), (4, Scalar::Boolean), (9, Scalar::Float)]
        .into_iter()
        .find_map(|(own, scalar)| (own == number).then_some(scalar))
}

/// Whether the number marks a type or a name for properties, and not an operation.
pub(super) fn is_pattern(number: u32) -> bool {
    scalar(number).is_some() || matches!(number, STRING | VALUE | OBJECT | ARRAY | REFERENCE_ARRAY | 7 | 20 | 999)
}

/// Whether its argument is the name of an enclosing descriptor.
pub(super) fn takes_name(number: u32) -> bool {
    matches!(number, THIS | INNER | LEAVE | RESTART)
}

fn operator(number: u32) -> Option<Op> {
    Some(match number {
        50 | 56 | 122 => Op::Eq,
        55 | 57 | 127 => Op::Ne,
        51 | 123 => Op::Lt,
        52 | 124 => Op::Le,
        53 | 125 => Op::Gt,
        54 | 126 => Op::Ge,
        61 | 109 => Op::Add,
        62 | 110 => Op::Sub,
        66 | 112 => Op::Mul,
        67 | 68 | 121 => Op::Div,
        69 => Op::Rem,
        70 => Op::And,
        63 => Op::Or,
        _ => return None,
    })
}

/// The type of a primitive's operand or result.
#[derive(Clone, Copy)]
enum Wants {
    Number(Scalar),
    Text,
    Object,
}

/// A primitive whose operands have fixed types: what it is, what it takes, and whether it has a result.
fn function(
    number: u32,
    string: impl FnOnce() -> DescriptorId,
) -> Option<(Primitive, &'static [Wants], Option<Wants>)> {
    use Primitive::*;
    use Wants::{Number, Object, Text};
    const INTEGER: Wants = Number(Scalar::Integer);
    const FLOAT: Wants = Number(Scalar::Float);
    Some(match number {
        2 => (PutByte, &[INTEGER], None),
        23 => (GetByte, &[], Some(Number(Scalar::Char))),
        11 => (Disable, &[], None),
        12 => (Enable, &[], None),
        15 => (Sleep, &[INTEGER], None),
        130 => (OpenFile, &[Text], Some(INTEGER)),
        131 => (ReadFile, &[INTEGER], Some(Number(Scalar::Char))),
        132 => (FileEnded, &[INTEGER], Some(Number(Scalar::Boolean))),
        133 => (CloseFile, &[INTEGER], None),
        136 => (Power, &[FLOAT, INTEGER], Some(FLOAT)),
        141 => (Log, &[FLOAT], Some(FLOAT)),
        142 => (PutFloat, &[FLOAT], Some(INTEGER)),
        143 => (Machine(Op::Sqrt), &[FLOAT], Some(FLOAT)),
        144 => (CubeRoot, &[FLOAT], Some(FLOAT)),
        145 => (FloatText, &[FLOAT], Some(Text)),
        161 => (CpuTime, &[], Some(INTEGER)),
        200 => (IdentityHash, &[Object], Some(INTEGER)),
        201 => (Print, &[Text], None),
        202 => (Fail, &[Text], None),
        205 => (Processors, &[], Some(INTEGER)),
        206 => (Machine(Op::And), &[INTEGER, INTEGER], Some(INTEGER)),
        207 => (NewArray(string()), &[INTEGER], Some(Text)),
        209 => (CopyBytes, &[Text, Text, INTEGER], None),
        213 => (PutInteger, &[INTEGER], None),
        216 => (SameText, &[Text, Text], Some(Number(Scalar::Boolean))),
        215 => (ThreadNumber, &[], Some(INTEGER)),
        211 => (IsSuspended, &[Object], Some(Number(Scalar::Boolean))),
        _ => return None,
    })
}

impl Checker<'_> {
    pub(super) fn primitive(&mut self, number: u32, pattern: DescriptorId, invocation: Invocation) -> Option<Typed> {
        let Invocation { holder, name, actuals, scope, span, .. } = invocation;
        let formals = self.program[pattern].formals.clone();
        if formals.len() != actuals.len() {
            return self.wrong_count(name, &formals, actuals.len());
        }
        let instance = self.instance_type(pattern, holder.ty.as_ref()?);
        if number == 115 {
            return self.put_element(holder, actuals, scope, span);
        }
        let check = |actual| match actual {
            Actual::Written(actual) => self.expression(actual, scope),
            Actual::Checked(actual) => Some(actual),
        };
        let operands: Vec<_> = actuals.into_iter().map(check).collect();
        let mut operands: Vec<Typed> = operands.into_iter().collect::<Option<_>>()?;
        if let Some((primitive, takes, gives)) = function(number, || self.string()) {
            if operands.len() + 1 == takes.len() {
                operands.insert(0, holder);
            }
            if operands.len() != takes.len() {
                return self.misdeclared(number, span);
            }
            let given_unit = operands.first().and_then(|operand| self.unit_in(operand));
            let operands = operands
                .into_iter()
                .zip(takes)
                .map(|(operand, &wanted)| self.operand(operand, wanted))
                .collect::<Option<_>>()?;
            let ty = gives.map(|gives| self.wanted_type(gives));
            let result = self.applied(primitive, operands, ty, span);
            return self.with_result_unit(result, pattern, given_unit);
        }
        let mut operands = operands.into_iter();
        let (first, second, third) = (operands.next(), operands.next(), operands.next());
        let integer = Wants::Number(Scalar::Integer);
        if let Some(op) = operator(number) {
            let right = first.or_else(|| self.misdeclared(number, span))?;
            if matches!(number, 56 | 57) && !matches!(right.expr.kind, ExprKind::None) {
                self.check_identity(name, holder.ty.as_ref()?);
            }
            return self.binary_operation(number, op, holder, right, span);
        }
        match (number, first, second, third) {
            (NONE, None, ..) => Some(Typed {
                expr: Expr::new(ExprKind::None, Repr::Reference, span),
                ty: Some(self.own_type(self.prelude.none)),
            }),
            (65, None, ..) => {
                let (operand, _) = self.numeric(holder)?;
                Some(self.negation(operand, span))
            }
            (162, Some(mark), ..) => {
                let zero = self.number(ExprKind::Integer(0), Scalar::Integer, span);
                Some(Typed { expr: Expr::sequence(vec![mark.expr, zero.expr], span), ..zero })
            }
            // The library's way to a length. In a program it is a bad index.
            (ELEMENT, Some(index), None, _)
                if matches!(index.expr.kind, ExprKind::Integer(-1)) && self.notes(scope.descriptor).is_library =>
            {
                let ty = self.wanted_type(integer);
                Some(self.applied(Primitive::Length(holder.ty?.descriptor), vec![holder.expr], Some(ty), span))
            }
            (ELEMENT | 117, Some(index), None, _) => self.element(holder, index, scope, span),
            (208, Some(string), Some(index), Some(byte)) => {
                let place = self.element(string, index, scope, span)?.expr;
                Some(Typed { expr: Expr::assign(place, self.operand(byte, integer)?), ty: None })
            }
            (118, None, ..) => {
                let (array, text) = (holder.ty?.descriptor, self.wanted_type(Wants::Text));
                if self.program[array].nature != Nature::Array(Repr::Integer) {
                    return self.fail(span, "only an array of chars or integers can be made a string");
                }
                Some(self.applied(Primitive::AsString(array), vec![holder.expr], Some(text), span))
            }
            (212, None, ..) => {
                let float = self.scalar_type(Scalar::Float);
                Some(self.applied(Primitive::UnitFactor, vec![holder.expr], Some(float), span))
            }
            (111, None, ..) => self.coroutine(Primitive::Suspend, holder, None, span),
            (113, object, None, _) => self.coroutine(Primitive::Resume, object.unwrap_or(holder), None, span),
            (13, Some(object), None, _) => self.coroutine(Primitive::Fork, object, None, span),
            (10, Some(ticks), None, _) => {
                let ticks = self.operand(ticks, integer)?;
                self.coroutine(Primitive::Attach, holder, Some(ticks), span)
            }
            (14 | 154 | 156 | 158 | 203 | 204 | 210, Some(first), second, None) => {
                let (primitive, has_result) = match (number, &second) {
                    (14, None) => (Primitive::CompareAndSwap, true),
                    (203, None) => (Primitive::Wait, false),
                    (204, None) => (Primitive::Notify, false),
                    (210, None) => (Primitive::Exchange, true),
                    (154 | 156 | 158, Some(_)) => (Primitive::PutPiece(1 << ((number - 154) / 2)), false),
                    _ => return self.misdeclared(number, span),
                };
                let variable = self.assignable(holder.expr, scope, None)?;
                if variable.repr != Repr::Integer && (second.is_none() || variable.repr != Repr::Float) {
                    return self.fail(span, format!("`{}` needs a variable that holds a number", self.spelling(name)));
                }
                let rest = [first].into_iter().chain(second).map(|operand| self.operand(operand, integer));
                let operands = [Some(variable)].into_iter().chain(rest).collect::<Option<_>>()?;
                let ty = has_result.then(|| self.wanted_type(integer));
                Some(self.applied(primitive, operands, ty, span))
            }
            _ => {
                let ty = match self.program[pattern].result {
                    Some(result) => Some(self.attribute_type(&instance, result)?),
                    None => None,
                };
                let primitive = match number {
                    17 => Primitive::ThisCore(None),
                    214 => Primitive::ThisCore(ty.as_ref().map(|ty| self.nominal(ty.descriptor))),
                    _ => Primitive::Missing(name.spelling),
                };
                Some(self.applied(primitive, Vec::new(), ty, span))
            }
        }
    }

    fn misdeclared<T>(&mut self, number: u32, span: Span) -> Option<T> {
        self.fail(span, format!("this pattern does not have the parameters that `%basic {number}` needs"))
    }

    fn wanted_type(&mut self, wanted: Wants) -> Type {
        let descriptor = match wanted {
            Wants::Number(scalar) => self.scalar(scalar),
            Wants::Text => self.string(),
            Wants::Object => self.prelude.object,
        };
        self.own_type(descriptor)
    }

    fn operand(&mut self, operand: Typed, wanted: Wants) -> Option<Expr> {
        let wanted = self.wanted_type(wanted);
        self.convert(operand, &wanted)
    }

    fn applied(&mut self, primitive: Primitive, operands: Vec<Expr>, ty: Option<Type>, span: Span) -> Typed {
        let repr = ty.as_ref().map_or(Repr::Void, |ty| self.repr(ty));
        Typed { expr: Expr::new(ExprKind::Primitive(primitive, operands), repr, span), ty }
    }

    fn coroutine(
        &mut self,
        primitive: fn(DescriptorId) -> Primitive,
        object: Typed,
        budget: Option<Expr>,
        span: Span,
    ) -> Option<Typed> {
        let (object, ty) = self.valued(object)?;
        if object.repr != Repr::Reference || self.program[ty.descriptor].nature != Nature::Object {
            let found = self.describe(&ty);
            return self.fail(object.span, format!("only an object can be a coroutine, and this is `{found}`"));
        }
        let is_singular =
            !matches!(self.program[ty.descriptor].form, crate::program::Form::Type | crate::program::Form::Binding);
        let class = if is_singular { ty.descriptor } else { self.nominal(ty.descriptor) };
        Some(self.applied(primitive(class), [object].into_iter().chain(budget).collect(), None, span))
    }

    fn element(&mut self, array: Typed, index: Typed, scope: Scope, span: Span) -> Option<Typed> {
        let ((array, ty), index) = (self.valued(array)?, self.operand(index, Wants::Number(Scalar::Integer))?);
        let element = match self.program[ty.descriptor].nature {
            Nature::String => self.scalar_type(Scalar::Char),
            _ => ty.element.clone().or_else(|| self.fail(span, "only an array or a string has elements"))?,
        };
        // Libraries take the length to be the element -1. Anywhere else that is a bad index.
        if matches!(index.kind, ExprKind::Integer(-1))
            && (self.notes(scope.descriptor).is_library || matches!(array.kind, ExprKind::This(_)))
        {
            let integer = self.scalar_type(Scalar::Integer);
            return Some(self.applied(Primitive::Length(ty.descriptor), vec![array], Some(integer), span));
        }
        let expr = Expr::new(ExprKind::Element(ty.descriptor, Box::new([array, index])), self.repr(&element), span);
        Some(Typed { expr, ty: Some(element) })
    }

    /// `a.put(v):at[i]`
    fn put_element(&mut self, array: Typed, actuals: Vec<Actual>, scope: Scope, span: Span) -> Option<Typed> {
        let (&[Actual::Written(value), Actual::Written(index)], Some(element)) =
            (&actuals[..], &array.ty.clone()?.element)
        else {
            return self.misdeclared(115, span);
        };
        let (value, index) = (self.value_as(Text::Head(value), element, scope), self.expression(index, scope)?);
        let place = self.element(array, index, scope, span)?.expr;
        if !matches!(place.kind, ExprKind::Element(..)) {
            return self.fail(span, "the length of an array cannot be changed");
        }
        Some(Typed { expr: Expr::assign(place, value?), ty: None })
    }

    fn binary_operation(&mut self, number: u32, op: Op, left: Typed, right: Typed, span: Span) -> Option<Typed> {
        let (Some(left_type), Some(right_type)) = (left.ty.clone(), right.ty.clone()) else {
            return self.valued(right).and(None);
        };
        let is_comparison = matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge);
        if matches!(op, Op::Eq | Op::Ne) && left.expr.repr == Repr::Reference {
            let right = self.operand(right, Wants::Object)?;
            return Some(self.operation(op, vec![left.expr, right], Scalar::Boolean, span));
        }
        if is_comparison && self.scalar_of(left_type.descriptor).is_none() {
            if op != Op::Eq || number != 50 || left.expr.repr == Repr::Reference {
                let found = self.describe(&left_type);
                return self.fail(
                    span,
                    format!("`{found}` is a value that only `=` can compare, unless its pattern declares more"),
                );
            }
            let (right, boolean) = (self.convert(right, &left_type)?, self.scalar_type(Scalar::Boolean));
            return Some(self.applied(Primitive::SameValue, vec![left.expr, right], Some(boolean), span));
        }
        if matches!(op, Op::And | Op::Or) {
            if self.scalar_of(right_type.descriptor).is_some_and(|scalar| scalar != Scalar::Boolean) {
                self.warn(
                    right.expr.span,
                    "this is a number: `&&` and `||` bind tighter than comparisons, which need parentheses",
                );
            }
            let (left, right) = (self.numeric(left)?.0, self.operand(right, Wants::Number(Scalar::Boolean))?);
            return Some(self.operation(op, vec![left, right], Scalar::Boolean, span));
        }
        if self.unit_of(&left_type).or(self.unit_of(&right_type)).is_some() && !matches!(number, 68 | 69) {
            return self.unit_operation(op, left, right, span);
        }
        let ((left, first), (right, second)) = (self.numeric(left)?, self.numeric(right)?);
        let is_float = (first == Scalar::Float || second == Scalar::Float) && !matches!(number, 68 | 69);
        let repr = if is_float { Repr::Float } else { Repr::Integer };
        let result = match op {
            _ if is_comparison => Scalar::Boolean,
            _ if is_float => Scalar::Float,
            Op::Add | Op::Sub => first,
            _ => Scalar::Integer,
        };
        Some(self.operation(op, vec![left.held_as(repr), right.held_as(repr)], result, span))
    }

    pub(super) fn negation(&mut self, operand: Expr, span: Span) -> Typed {
        let zero = Expr::new(ExprKind::Integer(0), Repr::Integer, span);
        self.operation(Op::Eq, vec![operand, zero], Scalar::Boolean, span)
    }

    /// One instruction, or its value if the operands are integer constants.
    pub(super) fn operation(&mut self, op: Op, operands: Vec<Expr>, result: Scalar, span: Span) -> Typed {
        let constant = |operand: &Expr| if let ExprKind::Integer(number) = operand.kind { Some(number) } else { None };
        let folded = match &operands[..] {
            [only] => constant(only).filter(|_| op == Op::Neg).map(i32::wrapping_neg),
            [left, right] => constant(left).zip(constant(right)).and_then(|(left, right)| fold(op, left, right)),
            _ => None,
        };
        self.number(
            folded.map_or(ExprKind::Primitive(Primitive::Machine(op), operands), ExprKind::Integer),
            result,
            span,
        )
    }
}

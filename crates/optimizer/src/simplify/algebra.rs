//! Rules that put an expression in its simplest form.
//!
//! A constant stands on the right, and one that is added moves outward. So `a[i]` and `a[i + 1]`
//! come to share one address, and to differ by an offset.

use rootstock_machine::semantics::evaluate;
use rootstock_machine::{Kind, Op, Operand, Value};

use super::Simplifier;
use super::facts::Verdict;

pub(super) fn constant(kind: Kind, number: i64) -> Operand {
    Value::from_word(kind, number as u64).into()
}

/// The number that an integer is, with its sign.
pub(super) fn known(value: Operand) -> Option<i64> {
    value.word().map(|word| word as i64)
}

impl Simplifier<'_> {
    /// An integer as a value, unless it is constant, plus a constant.
    pub(super) fn split(&self, value: Operand) -> (Option<Operand>, i64) {
        match (known(value), self.definition(value)) {
            (Some(number), _) => (None, number),
            (_, Some((Op::Add, base, added))) if added.word().is_some() => (Some(base), known(added).unwrap_or(0)),
            _ => (Some(value), 0),
        }
    }

    pub(super) fn plus(&mut self, kind: Kind, base: Option<Operand>, number: i64) -> Operand {
        base.map_or(constant(kind, number), |base| self.make(Op::Add, kind, &[base, constant(kind, number)]))
    }

    /// The value of an instruction that gives a result of this kind.
    pub(super) fn make(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Operand {
        let (mut a, mut b) = (inputs[0], inputs.get(1).copied().unwrap_or(0.into()));
        if op == Op::Select {
            return match a.word() {
                Some(0) => inputs[2],
                None if b != inputs[2] => self.number(op, kind, inputs),
                _ => b,
            };
        }
        if op.branch().is_some() {
            return match self.compare(op, a, b) {
                Verdict::Known(holds) => constant(kind, holds.into()),
                Verdict::Open(op, a, b) => self.number(op, kind, &[a, b]),
            };
        }
        if op == Op::Set {
            return a;
        }
        let works_in = if matches!(op, Op::ToInt | Op::ToUInt) { kind } else { self.kind_of(a) };
        if let (Some(x), Some(y)) = (a.word(), b.word())
            && let Ok(word) = evaluate(op, works_in, x, y)
            // Which NaN comes out depends on the processor.
            && !(kind == Kind::F64 && f64::from_bits(word).is_nan())
        {
            return Value::from_word(kind, word).into();
        }
        if kind == Kind::F64 || inputs.len() == 1 {
            return match (op, self.definition(a)) {
                (Op::Wrap, Some((Op::Extend | Op::UExtend, narrow, _))) => narrow,
                _ => self.number(op, kind, inputs),
            };
        }
        let rank = |value: Operand| value.register().map_or(u32::MAX, |register| register.0);
        if matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor) && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        let simpler = match known(b) {
            Some(number) => self.with_constant(op, kind, a, number),
            None => self.with_variable(op, kind, a, b),
        };
        simpler.unwrap_or_else(|| self.number(op, kind, &[a, b]))
    }

    fn with_variable(&mut self, op: Op, kind: Kind, a: Operand, b: Operand) -> Option<Operand> {
        let ((x, m), (y, n)) = (self.split(a), self.split(b));
        Some(match (op, x, y?) {
            (Op::Sub, Some(x), y) if x == y => constant(kind, m.wrapping_sub(n)),
            (Op::Sub, None, y) if n != 0 => self.make(op, kind, &[constant(kind, m.wrapping_sub(n)), y]),
            (Op::Add | Op::Sub, Some(x), y) if (m, n) != (0, 0) => {
                let inner = self.make(op, kind, &[x, y]);
                self.plus(kind, Some(inner), if op == Op::Add { m.wrapping_add(n) } else { m.wrapping_sub(n) })
            }
            _ => return None,
        })
    }

    fn with_constant(&mut self, op: Op, kind: Kind, a: Operand, n: i64) -> Option<Operand> {
        let (base, added) = self.split(a);
        let is_natural = kind == Kind::I32 && self.range(a).0 >= 0 && n > 0;
        Some(match (op, n) {
            (Op::Add | Op::Or | Op::Xor | Op::Shl | Op::Shr | Op::Sar, 0) | (Op::Mul | Op::Div, 1) | (Op::And, -1) => a,
            (Op::Mul | Op::And, 0) => constant(kind, 0),
            (Op::Sub, _) => self.plus(kind, Some(a), n.wrapping_neg()),
            (Op::Add, _) if added != 0 => self.plus(kind, base, added.wrapping_add(n)),
            (Op::Mul | Op::Shl, _) if added != 0 => {
                let [scaled, offset] =
                    [base?, constant(kind, added)].map(|part| self.make(op, kind, &[part, constant(kind, n)]));
                self.make(Op::Add, kind, &[scaled, offset])
            }
            (Op::Mul, 2..) if n.count_ones() == 1 => self.make(Op::Shl, kind, &[a, constant(kind, n.ilog2().into())]),
            (Op::And, ..0) if n.wrapping_neg().count_ones() == 1 => self.rounded(kind, a, n)?,
            (Op::Div, 2..) if self.is_multiple(kind, a, n) => {
                self.make(Op::Sar, kind, &[a, constant(kind, n.ilog2().into())])
            }
            (Op::Div, _) if is_natural => self.make(Op::UDiv, kind, &[a, constant(kind, n)]),
            (Op::Rem, _) if is_natural => self.make(Op::URem, kind, &[a, constant(kind, n)]),
            _ => return None,
        })
    }

    /// Whether a branch has shown a value to be a multiple of `n`, which is a power of two.
    fn is_multiple(&mut self, kind: Kind, value: Operand, n: i64) -> bool {
        n.count_ones() == 1 && {
            let excess = self.make(Op::And, kind, &[value, constant(kind, n - 1)]);
            matches!(self.compare(Op::Eq, excess, constant(kind, 0)), Verdict::Known(true))
        }
    }

    /// `value` without the low bits that `mask` clears. A term that has none can stand outside.
    fn rounded(&mut self, kind: Kind, value: Operand, mask: i64) -> Option<Operand> {
        let is_round = |term: Operand| self.zero_bits(term) >= mask.trailing_zeros();
        if is_round(value) {
            return Some(value);
        }
        let (Op::Add, a, b) = self.definition(value)? else { return None };
        let (inside, outside) = match known(b) {
            _ if is_round(b) => (a, b),
            None if is_round(a) => (b, a),
            _ => return None,
        };
        // Without the rules, so that a long chain of sums is not followed to its start.
        let rounded = match self.definition(inside) {
            Some((Op::Add, ..)) if known(outside).is_none() => {
                self.number(Op::And, kind, &[inside, constant(kind, mask)])
            }
            _ => self.make(Op::And, kind, &[inside, constant(kind, mask)]),
        };
        Some(self.make(Op::Add, kind, &[rounded, outside]))
    }
}

//! What is known of values: their ranges, their low bits, and the branches that led here.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use rootstock_machine::semantics::evaluate;
use rootstock_machine::{Instruction, Kind, Op, Operand, Register};
use rustc_hash::FxHashMap;

use super::algebra::{constant, known};
use super::{Expression, Simplifier};
use crate::graph::Shape;

/// The least and the greatest that an `i32` can be.
type Range = (i64, i64);

const ANY: Range = (i32::MIN as i64, i32::MAX as i64);

/// How many of the latest branches are searched for one that decides another.
const RECALLED: usize = 32;

pub(super) enum Verdict {
    Known(bool),
    /// The comparison that is left to make.
    Open(Op, Operand, Operand),
}

#[derive(Default)]
pub(super) struct Facts {
    ranges: FxHashMap<Register, Range>,
    zero_bits: FxHashMap<Register, u32>,
    /// The comparisons that hold here, and the ranges that they have replaced.
    holding: Vec<(Op, Operand, Operand)>,
    replaced: Vec<(Register, Range)>,
    /// The blocks that dominate this one, each with the lengths of those two lists before it.
    scopes: Vec<(usize, usize, usize)>,
}

impl Facts {
    /// Forgets what held only in the blocks that do not dominate this one.
    pub fn enter(&mut self, block: usize, shape: &Shape) {
        while let Some((_, holding, replaced)) = self.scopes.pop_if(|scope| !shape.dominates(scope.0, block)) {
            self.holding.truncate(holding);
            self.ranges.extend(self.replaced.drain(replaced..).rev());
        }
        self.scopes.push((block, self.holding.len(), self.replaced.len()));
    }
}

/// Whether a comparison holds of two integers in this order.
fn admits(comparison: Op, order: Ordering) -> bool {
    evaluate(comparison, Kind::I32, (order as i64 + 1) as u64, 1) == Ok(1)
}

fn orders(comparison: Op) -> impl Iterator<Item = Ordering> {
    [Less, Equal, Greater].into_iter().filter(move |&order| admits(comparison, order))
}

/// The outcome of a comparison, if it is the same for each of these orders.
fn agreed(comparison: Op, orders: impl Iterator<Item = Ordering>) -> Option<bool> {
    let mut outcomes = orders.map(|order| admits(comparison, order));
    outcomes.next().filter(|&first| outcomes.all(|outcome| outcome == first))
}

fn fitting((low, high): Range) -> Option<Range> {
    (ANY.0 <= low && high <= ANY.1).then_some((low, high))
}

impl Simplifier<'_> {
    pub(super) fn range(&self, value: Operand) -> Range {
        match value {
            Operand::Register(register) => self.facts.ranges.get(&register).copied().unwrap_or(ANY),
            _ => known(value).map_or(ANY, |number| (number, number)),
        }
    }

    /// How many of a value's low bits are surely zero.
    pub(super) fn zero_bits(&self, value: Operand) -> u32 {
        match value {
            Operand::Register(register) => self.facts.zero_bits.get(&register).copied().unwrap_or(0),
            _ => value.word().map_or(0, u64::trailing_zeros),
        }
    }

    /// Notes what follows for a new value from the way that it is computed.
    pub(super) fn learn(&mut self, result: Register, Expression { op, kind, inputs: [a, b, _] }: Expression) {
        let count = known(b).map(|count| count as u32 % (8 * kind.bytes()));
        let zero_bits = match op {
            _ if !kind.is_integer() => 0,
            Op::Add | Op::Sub => self.zero_bits(a).min(self.zero_bits(b)),
            Op::And | Op::Mul => self.zero_bits(a).max(self.zero_bits(b)),
            Op::Shl => count.unwrap_or(0),
            _ => 0,
        };
        self.facts.zero_bits.extend((zero_bits > 0).then_some((result, zero_bits)));
        if kind != Kind::I32 {
            return;
        }
        let (x, y) = (self.range(a), self.range(b));
        let range = match op {
            _ if op.branch().is_some() => Some((0, 1)),
            Op::Add => fitting((x.0 + y.0, x.1 + y.1)),
            Op::Sub => fitting((x.0 - y.1, x.1 - y.0)),
            Op::And if y.0 >= 0 => Some((0, y.1)),
            Op::URem if y.0 > 0 => Some((0, y.1 - 1)),
            Op::UDiv | Op::Shr if x.0 >= 0 => Some((0, x.1)),
            Op::Mul if x.0 >= 0 && y.0 >= 0 => fitting((x.0 * y.0, x.1 * y.1)),
            _ => None,
        };
        self.facts.ranges.extend(range.map(|range| (result, range)));
    }

    /// Notes that control has come here because a branch was, or was not, taken.
    pub(super) fn assume(&mut self, branch: &Instruction, is_taken: bool) {
        let (Some(comparison), &[a, b]) = (branch.op.comparison(), branch.inputs()) else { return };
        let kind = self.kind_of(a);
        let holds = if is_taken { Some(comparison) } else { comparison.opposite(kind) };
        let Some(holds) = holds.filter(|_| kind != Kind::F64) else { return };
        self.facts.holding.push((holds, a, b));
        for (holds, value, other) in [(holds, a, b), (holds.mirrored(), b, a)] {
            let ((mut low, mut high), bound) = (self.range(value), self.range(other));
            let (is_below, is_above) = (!admits(holds, Greater), !admits(holds, Less));
            let margin = i64::from(!admits(holds, Equal));
            if kind != Kind::I32 || holds.is_unsigned() && !(is_below && bound.0 >= 0) {
                continue;
            }
            if is_below {
                (low, high) = (if holds.is_unsigned() { low.max(0) } else { low }, high.min(bound.1 - margin));
            }
            if is_above {
                low = low.max(bound.0 + margin);
            }
            if let Some(register) = value.register().filter(|_| low <= high) {
                self.facts.replaced.push((register, self.facts.ranges.insert(register, (low, high)).unwrap_or(ANY)));
            }
        }
    }

    pub(super) fn compare(&mut self, op: Op, a: Operand, b: Operand) -> Verdict {
        let kind = self.kind_of(a);
        match (a.word(), b.word()) {
            (Some(x), Some(y)) => return Verdict::Known(evaluate(op, kind, x, y) == Ok(1)),
            _ if kind == Kind::F64 => return Verdict::Open(op, a, b),
            (Some(_), None) => return self.compare(op.mirrored(), b, a),
            _ => {}
        }
        if let Some(holds) = self.decide(op, kind, a, b) {
            return Verdict::Known(holds);
        }
        let is_equality = matches!(op, Op::Eq | Op::Ne);
        match (self.definition(a), known(b)) {
            (Some((inner, x, y)), Some(0)) if is_equality && inner.branch().is_some() => {
                let asked = if op == Op::Ne { Some(inner) } else { inner.opposite(self.kind_of(x)) };
                asked.map_or(Verdict::Open(op, a, b), |asked| self.compare(asked, x, y))
            }
            (Some((Op::Rem, x, y)), Some(0))
                if is_equality && known(y).is_some_and(|n| n > 0 && n.count_ones() == 1) =>
            {
                let mask = self.plus(kind, Some(y), -1);
                Verdict::Open(op, self.make(Op::And, kind, &[x, mask]), b)
            }
            (Some((Op::Add, x, y)), Some(bound)) if let Some(added) = known(y) => {
                let (range, moved) = (self.range(x), bound.wrapping_sub(added));
                let keeps_order = || fitting((range.0 + added, range.1 + added)).and(fitting((moved, moved))).is_some();
                match is_equality || kind == Kind::I32 && !op.is_unsigned() && keeps_order() {
                    true => self.compare(op, x, constant(kind, moved)),
                    false => Verdict::Open(op, a, b),
                }
            }
            (Some((Op::Add, x, y)), None) if is_equality && let Some(added) = known(y) => {
                let moved = self.plus(kind, Some(b), added.wrapping_neg());
                if moved == x { Verdict::Known(op == Op::Eq) } else { Verdict::Open(op, x, moved) }
            }
            _ => Verdict::Open(op, a, b),
        }
    }

    fn decide(&self, op: Op, kind: Kind, a: Operand, b: Operand) -> Option<bool> {
        if a == b {
            return Some(admits(op, Equal));
        }
        let (x, y) = (self.range(a), self.range(b));
        let by_ranges = || {
            let possible = [(Less, x.0 < y.1), (Equal, x.0 <= y.1 && y.0 <= x.1), (Greater, x.1 > y.0)];
            (kind == Kind::I32 && (!op.is_unsigned() || x.0 >= 0 && y.0 >= 0)).then_some(())?;
            agreed(op, possible.into_iter().filter(|order| order.1).map(|order| order.0))
        };
        let by_branch = |&(holds, first, second): &(Op, Operand, Operand)| {
            let holds = if (first, second) == (a, b) {
                holds
            } else {
                ((second, first) == (a, b)).then(|| holds.mirrored())?
            };
            let is_equality = |comparison| matches!(comparison, Op::Eq | Op::Ne);
            (holds.is_unsigned() == op.is_unsigned() || is_equality(holds) || is_equality(op)).then_some(())?;
            agreed(op, orders(holds))
        };
        by_ranges().or_else(|| self.facts.holding.iter().rev().take(RECALLED).find_map(by_branch))
    }
}

//! Counted loops over arrays, in the ways that people and compilers write them.

use super::Expression::{Constant, Element, Length, Read};
use super::Operator::{Add, Sub};
use super::Statement::{Assign, BreakIf, If, Loop, Store};
use super::generate::{Generator, Scope};
use super::{Condition, Expression, For, Relation, Statement};

impl Generator {
    /// A plain loop over the indices that every array has.
    pub(super) fn each_index(&mut self, routine: usize, body: impl FnOnce(Expression) -> Vec<Statement>) -> Statement {
        let [counter, limit] = [(); 2].map(|()| self.variable(routine, false));
        let (first, last, body) = (Constant(1), Constant(self.length), body(Read(counter)));
        Statement::For(Box::new(For { counter, limit, first, last, body }))
    }

    pub(super) fn sweep(&mut self, outer: &Scope, depth: usize) -> Vec<Statement> {
        let (counter, margin) = (self.variable(outer.routine, false), self.dice.pick(&[0, 0, 1, 1, 2]));
        // Counting may happen at either end of the integers.
        let shift = if self.dice.one_in(12) { self.dice.pick(&[i32::MAX - self.length, i32::MAX, -1]) } else { 0 };
        let [low, high] = self.bounds(outer, margin).map(|bound| bound.plus(shift));
        let index = Read(counter).plus(shift.wrapping_neg());

        let mut scope = Scope { is_in_loop: true, ..outer.clone() };
        scope.fixed.push(counter);
        scope.indices.extend((-margin..=margin).map(|offset| index.clone().plus(offset)));
        if self.dice.one_in(4) {
            scope.indices.push(Constant(self.length + 1).apply(Sub, index.clone()));
        }
        let mut body = self.kernel(&scope, index, depth);
        if self.dice.one_in(4) {
            body.extend(self.statement(&scope, depth));
        }
        if self.dice.one_in(3) {
            let limit = self.variable(outer.routine, false);
            return vec![Statement::For(Box::new(For { counter, limit, first: low, last: high, body }))];
        }

        let stride: i32 = self.dice.pick(&[1, 1, 1, 1, 1, 2, 3, 4, -1, -1, -1, -2]);
        let (start, end) = if stride > 0 { (low, high) } else { (high, low) };
        let [inclusive, exclusive] =
            if stride > 0 { [Relation::Le, Relation::Lt] } else { [Relation::Ge, Relation::Gt] };
        let goes_on = match self.dice.below(6) {
            0..=2 => Condition(inclusive, Read(counter), end),
            3 if stride == 1 && self.is_raw() => Condition(Relation::ULt, Read(counter), end.plus(1)),
            4 if self.slips() => Condition(Relation::Ne, Read(counter), end),
            _ => Condition(exclusive, Read(counter), end.plus(stride.signum())),
        };
        let step = match self.dice.below(8) {
            0 => Read(counter).apply(if stride > 0 { Add } else { Sub }, self.wrapped(outer, 3)),
            _ => Read(counter).plus(stride),
        };
        body.push(Assign(counter, step));
        body.insert(if self.dice.one_in(4) { body.len() } else { 0 }, BreakIf(goes_on.negated()));
        vec![Assign(counter, start), Loop(body)]
    }

    /// The least and the greatest index, which keep `margin` from the ends unless they slip.
    fn bounds(&mut self, scope: &Scope, margin: i32) -> [Expression; 2] {
        let low = if self.dice.one_in(4) { self.wrapped(scope, 3) } else { Constant(1) };
        let high = match self.dice.below(6) {
            0 => self.wrapped(scope, self.length),
            1 if !scope.indices.is_empty() => self.dice.pick(&scope.indices),
            2 | 3 if !self.is_raw() && self.slips() => Length(self.choose(scope, &scope.arrays)),
            4 if self.slips() => Read(self.choose(scope, &scope.numbers)),
            _ if self.dice.one_in(2) => Read(self.choose(scope, &[self.size])),
            _ => Constant(self.length),
        };
        let [under, over] = [(); 2].map(|()| i32::from(self.slips()));
        [low.plus(margin - under), high.plus(over - margin)]
    }

    fn kernel(&mut self, scope: &Scope, index: Expression, depth: usize) -> Vec<Statement> {
        let [to, from] = [(); 2].map(|()| self.choose(scope, &scope.arrays));
        let (number, near) = (self.choose(scope, &scope.numbers), self.dice.pick(&scope.indices));
        let (source, target) = (Element(from, near.clone().into()), Element(to, index.clone().into()));
        match self.dice.below(11) {
            0 | 1 => vec![Store(to, index, self.pure(scope, 0))],
            2 | 3 => vec![Store(to, index, source)],
            4 => vec![Assign(number, Read(number).apply(self.operator(), source))],
            5 => vec![Store(to, index, target.apply(self.operator(), source))],
            6 => vec![Assign(number, target), Store(to, index, source), Store(from, near, Read(number))],
            7 => {
                let is_greater = Condition(Relation::Gt, source.clone(), Read(number));
                vec![If(is_greater, vec![Assign(number, source)], Vec::new())]
            }
            8 => {
                // A cell that seems not to change, until the other store reaches it.
                let cell = Constant(self.dice.within(1..=self.length));
                let value = Element(from, cell.clone().into());
                vec![Store(to, index, value.clone().plus(1)), Store(from, cell, value.apply(Add, target))]
            }
            _ => self.block(scope, depth),
        }
    }
}

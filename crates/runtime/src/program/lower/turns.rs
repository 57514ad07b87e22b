//! Where, under a seed, another thread may take its turn.

use rootstock_machine::Kind::I64;
use rootstock_machine::{Effect, Group, Instruction, Op, Register, operands};
use rustc_hash::FxHashMap;

use super::{Lowering, request};
use crate::Service;

/// What an access takes from a turn.
pub(super) const ACCESS: i64 = 1;

/// What an atomic instruction, a wait or a call of the host takes. Turns then often end just there,
/// where the order of threads matters even to a program without races.
pub(super) const MEETING: i64 = 16;

/// For each instruction, whether what an `ADDRESS` has given may still be used. The thread that
/// took over there might collect, and move the object. No address outlasts a backward jump.
pub(super) fn holding_addresses(stored: &[Instruction]) -> Vec<bool> {
    // The first `ADDRESS` that a register may stem from, and for each `ADDRESS` its last use.
    let (mut origins, mut last_uses) = (FxHashMap::<Register, usize>::default(), vec![0; stored.len()]);
    for (position, instruction) in stored.iter().enumerate() {
        let info = instruction.op.info();
        let read = instruction.reads().filter_map(|register| origins.get(&register).copied()).min();
        if let Some(origin) = read {
            let stored_value = instruction.inputs().get(2).and_then(|value| value.register());
            let escapes = instruction.op == Op::Put
                || info.group == Group::Memory && stored_value.is_some_and(|value| origins.contains_key(&value));
            last_uses[origin] = last_uses[origin].max(if escapes { stored.len() } else { position });
        }
        let derived = read.filter(|_| info.effect != Effect::Stateful);
        if let Some(origin) = derived.or((instruction.op == Op::Address).then_some(position)) {
            for result in instruction.results() {
                origins.entry(result).and_modify(|known| *known = origin.min(*known)).or_insert(origin);
            }
        }
    }
    let mut until = 0;
    let is_held = |(position, last_use): (usize, usize)| {
        until = until.max(last_use);
        until > 0 && position <= until
    };
    last_uses.into_iter().enumerate().map(is_held).collect()
}

impl Lowering<'_> {
    /// With a seed, takes `cost` from this thread's turn.
    pub(super) fn interleave(&mut self, cost: i64) {
        if self.interleaves {
            let turn = self.compute(Op::ContextGet, I64, &[field!(turn)]);
            let left = self.compute(Op::Sub, I64, &operands![turn, cost]);
            self.emit(Op::ContextPut, &[], &operands![field!(turn), left]);
            self.unless(Op::JumpGe, operands![left, 0_i64], |this| {
                this.emit(Op::Service, &[], &[request(Service::Turn, 0)])
            });
        }
    }
}

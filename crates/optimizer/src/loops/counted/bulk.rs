//! A counted loop that only fills or copies memory, as one `FILL` or `COPY`.

use rootstock_machine::semantics::Access;
use rootstock_machine::{Instruction, Kind, Op, Operand};

use super::Counted;
use super::induction::Slope;
use crate::graph::{Graph, is_pure, plain};
use crate::guard::Guard;

/// With fewer rounds, the loop is as quick as the way to the runtime and back.
pub(super) const FEWEST_ROUNDS: i64 = 32;

pub(super) struct Bulk {
    width: i64,
    store: Instruction,
    source: Source,
}

enum Source {
    Byte(u8),
    Load(Instruction),
}

impl Bulk {
    pub fn find(graph: &Graph, counted: &Counted) -> Option<Bulk> {
        let Counted { round, inductions, counter, checks } = counted;
        let is_straight = |&block: &usize| {
            graph[block].exit.op == Op::Jump || checks.iter().chain([counter]).any(|test| test.block == block)
        };
        let has_slope = |&parameter: &_| matches!(inductions.slope(Operand::Register(parameter)), Some(Slope(_, None)));
        let is_simple = round.blocks.iter().all(is_straight) && graph[round.head()].parameters.iter().all(has_slope);
        (is_simple && counter.slope == Slope(1, None)).then_some(())?;

        // The width of an access that moves on by just that in each round.
        let width = |access: &Instruction| {
            let bytes =
                Access::of(access.op, graph.body.kind_of_instruction(access)).filter(|access| !access.rounds)?.bytes;
            let (Slope(a, None), Slope(b, None)) =
                (inductions.slope(access.inputs()[0])?, inductions.slope(access.inputs()[1])?)
            else {
                return None;
            };
            (a + b == bytes.into() && access.op.info().group == rootstock_machine::Group::Memory).then_some(a + b)
        };
        let code = round.blocks.iter().flat_map(|&block| &graph[block].code);
        let mut effects = code.filter(|instruction| !is_pure(&graph.body, instruction));
        let (load, store) = match [effects.next(), effects.next(), effects.next()] {
            [Some(store), None, None] => (None, store),
            [Some(load), Some(store), None] => (Some(load), store),
            _ => return None,
        };
        let (bytes, value) = (width(store)?, *store.inputs().get(2)?);
        let source = match load {
            Some(load) => (width(load)? == bytes && load.results().eq(value.register()) && load.result_count == 1)
                .then(|| Source::Load(load.clone()))?,
            None => {
                let pattern = value.word()?.to_le_bytes();
                pattern[..bytes as usize].iter().all(|&byte| byte == pattern[0]).then_some(Source::Byte(pattern[0]))?
            }
        };
        Some(Bulk { width: bytes, store: store.clone(), source })
    }

    /// Does all the rounds that are sure to pass the count, and leaves the last to the loop.
    pub fn write(self, mut guard: Guard, counted: &Counted, distance: Operand, memory_size: u64) {
        let rounds = guard.wide(Op::Add, &[distance, 1_i64.into()]);
        let bytes = guard.wide(Op::Mul, &[rounds, self.width.into()]);
        let place = |guard: &mut Guard, access: &Instruction| {
            let [base, offset] = [0, 1].map(|at| counted.inductions.first(guard, access.inputs()[at]));
            let base = guard.narrow(Op::Set, &[base]);
            let start = guard.narrow(Op::Add, &[base, offset]);
            let wide = guard.wide(Op::UExtend, &[start]);
            let end = guard.wide(Op::Add, &[wide, bytes]);
            guard.require(Op::Le, end, (memory_size.min(u32::MAX.into()) as i64).into());
            start
        };
        let (to, length) = (place(&mut guard, &self.store), guard.narrow(Op::Wrap, &[bytes]));
        let (op, source) = match self.source {
            Source::Byte(byte) => (Op::Fill, i32::from(byte).into()),
            Source::Load(load) => {
                let from = place(&mut guard, &load);
                // Otherwise the loop would read what it has written.
                let lead = guard.narrow(Op::Sub, &[to, from]);
                guard.require(Op::UGe, lead, length);
                (Op::Copy, from)
            }
        };
        guard.graph[guard.block].code.push(plain(op, &[], &[to, source, length]));
        let done = guard.narrow(Op::Wrap, &[rounds]);
        for (at, parameter) in guard.graph[counted.round.head()].parameters.clone().into_iter().enumerate() {
            let step = counted.inductions.slope(parameter.into()).map_or(0, |slope| slope.0 as i32);
            let gain = guard.compute(Op::Mul, Kind::I32, &[done, step.into()]);
            let next = guard.narrow(Op::Add, &[guard.fallback.arguments[at], gain]);
            guard.graph[guard.block].edges[0].arguments[at] = next;
        }
    }
}

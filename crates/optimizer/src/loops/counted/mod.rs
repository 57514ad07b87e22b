//! Speeds up an innermost loop whose number of rounds is known when it starts.
//!
//! ```text
//! entry:  if few rounds are to come, or a check may fail in one of them, go to the loop
//! fast:   several rounds, without those checks and without the count
//!         if as many more are sure to pass the count, go to `fast`
//! loop:   as it was, for the last rounds
//! ```
//!
//! A check of a value that moves in a straight line passes in every round if it does in the first
//! and the last. The entry works that out in 64 bits, where nothing wraps.

mod bulk;
mod induction;

use rootstock_machine::{Op, Operand};

use self::bulk::Bulk;
use self::induction::{FLAT, Inductions, STEEPEST, Slope, Test};
use super::{calls_per_round, is_hot, least_saving_per_instruction, settled, with_entries};
use crate::effects::Surroundings;
use crate::graph::{Block, Edge, Graph, Loop};
use crate::guard::{Guard, passing_edge};

/// How many rounds the loop must make, on average and when it is entered.
const FEWEST_USUAL_ROUNDS: f32 = 12.0;
const FEWEST_ROUNDS: i64 = 4;

const LARGEST_LOOP: usize = 200;
const LARGEST_FUNCTION: usize = 4000;
const LEAST_SHARE: f32 = 0.01;
const MOST_CALLS: f32 = 0.02;

/// How many instructions the copies of a round may have together, and how many there may be.
const LARGEST_UNROLLED: usize = 64;
const MOST_COPIES: usize = 4;

/// About how many instructions the entry has.
const GUARD_SIZE: usize = 20;

struct Counted<'a> {
    round: &'a Loop,
    inductions: Inductions,
    counter: Test,
    checks: Vec<Test>,
}

pub(crate) fn speed_up_counted(around: &Surroundings, mut graph: Graph) -> Graph {
    let (shape, known, mut size) = (with_entries(&mut graph), graph.blocks.len(), graph.size());
    let suits = |round: &&Loop| {
        let is_long = graph[round.head()].weight >= FEWEST_USUAL_ROUNDS * round.entry_weight(&graph);
        let is_plain = !round.has_inner && round.back_edges.len() == 1 && round.size(&graph) <= LARGEST_LOOP;
        is_plain
            && is_hot(&graph, round)
            && (is_long || graph.is_estimate)
            && calls_per_round(around, &graph, round) <= MOST_CALLS
    };
    let mut loops: Vec<Counted> =
        shape.loops.iter().filter(suits).filter_map(|round| Counted::new(&graph, round)).collect();
    loops.sort_by(|a, b| graph[b.round.head()].weight.total_cmp(&graph[a.round.head()].weight));
    let least_saving = least_saving_per_instruction(&graph);
    for counted in &loops {
        let round_size = counted.round.size(&graph);
        let copies = 1 << (LARGEST_UNROLLED / round_size).clamp(1, MOST_COPIES).ilog2();
        let bulk = Bulk::find(&graph, counted).zip(around.library.memory_size);
        let (spared, added) = match bulk {
            Some(_) => (round_size, GUARD_SIZE),
            None => (2 * (counted.checks.len() + usize::from(copies > 1)), GUARD_SIZE + copies * round_size),
        };
        if size + added > LARGEST_FUNCTION
            || graph[counted.round.head()].weight * spared as f32 <= least_saving * added as f32
        {
            continue;
        }
        size += added;
        let mut guard = Guard::new(&mut graph, counted.round.entries[0].0);
        let fewest = if bulk.is_some() { bulk::FEWEST_ROUNDS } else { FEWEST_ROUNDS };
        let (last, distance) = counted.measure(&mut guard, fewest);
        counted.checks.iter().for_each(|check| counted.make_first(&mut guard, check, distance));
        match bulk {
            Some((bulk, memory_size)) => bulk.write(guard, counted, distance, memory_size),
            None => counted.unroll(guard, last, copies),
        }
        counted.round.blocks.iter().for_each(|&block| graph[block].weight /= FEWEST_USUAL_ROUNDS);
    }
    settled(graph, known)
}

impl<'a> Counted<'a> {
    fn new(graph: &Graph, round: &'a Loop) -> Option<Counted<'a>> {
        let inductions = Inductions::new(graph, round);
        let tests = round.blocks.iter().filter_map(|&block| inductions.test(graph, round, block));
        // A test that few rounds make may be meant to fail in the others.
        let least_weight = LEAST_SHARE * graph[round.head()].weight;
        let tests: Vec<Test> =
            tests.filter(|test| test.slope == FLAT || graph[test.block].weight >= least_weight).collect();
        let is_check = |test: &Test| passing_edge(graph, test.block) == Some(test.staying_edge);
        let counts = |test: &&Test| match test.slope {
            Slope(1.., None) | Slope(1, _) => matches!(test.comparison, Op::Lt | Op::Le | Op::ULt | Op::ULe | Op::Ne),
            Slope(..=-1, None) => matches!(test.comparison, Op::Gt | Op::Ge | Op::Ne),
            _ => false,
        };
        let is_frequent = |test: &&Test| graph[test.block].weight >= graph[round.head()].weight / 2.0;
        let counter = *tests.iter().filter(|test| !is_check(test)).filter(is_frequent).find(counts)?;
        let is_straight = |test: &Test| {
            let keeps_step = test.slope.1 == counter.slope.1 && test.slope.0 % counter.slope.0 == 0;
            test.slope == FLAT || keeps_step && !matches!(test.comparison, Op::Eq | Op::Ne)
        };
        Some(Counted {
            round,
            inductions,
            counter,
            checks: tests.into_iter().filter(is_check).filter(is_straight).collect(),
        })
    }

    /// The comparison by which one value of the counter comes no later than another.
    fn no_later(&self) -> Op {
        if self.counter.slope.0 > 0 { Op::Le } else { Op::Ge }
    }

    /// `start`, moved on by some rounds of the counter.
    fn advanced(&self, guard: &mut Guard, start: Operand, rounds: i64) -> Operand {
        let Slope(step, unit) = self.counter.slope;
        let unit = guard.wide(Op::Extend, &[unit.map_or(1.into(), Operand::from)]);
        let gain = guard.wide(Op::Mul, &[unit, (step * rounds).into()]);
        guard.wide(Op::Add, &[start, gain])
    }

    /// Requires that `fewest` rounds pass the count. Gives the last value of the counter that could,
    /// and how far that is from the first.
    fn measure(&self, guard: &mut Guard, fewest: i64) -> (Operand, Operand) {
        let Test { comparison, value, bound, slope: Slope(step, unit), .. } = self.counter;
        let [first, bound] = [value, bound].map(|value| self.inductions.first(guard, value));
        let [start, end] = [first, bound].map(|value| guard.wide(Op::Extend, &[value]));
        let is_inclusive = matches!(comparison, Op::Le | Op::ULe | Op::Ge);
        let last = guard.wide(Op::Sub, &[end, if is_inclusive { 0 } else { step.signum() }.into()]);
        let needed = self.advanced(guard, start, fewest - 1);
        guard.require(self.no_later(), needed, last);
        if let Some(unit) = unit {
            let less_one = guard.narrow(Op::Sub, &[unit.into(), 1.into()]);
            guard.require(Op::ULt, less_one, (STEEPEST as i32).into());
        }
        if comparison.is_unsigned() {
            guard.require(Op::Ge, first, 0.into());
        }
        let beyond = self.advanced(guard, last, 1);
        guard.require(self.no_later(), beyond, i64::from(if step > 0 { i32::MAX } else { i32::MIN }).into());
        (last, guard.wide(Op::Sub, &[last, start]))
    }

    /// Requires that a check passes in all the rounds that pass the count.
    fn make_first(&self, guard: &mut Guard, check: &Test, distance: Operand) {
        let [value, bound] = [check.value, check.bound].map(|value| self.inductions.first(guard, value));
        guard.require(check.comparison, value, bound);
        if check.slope == FLAT {
            return;
        }
        let (extend, least) = if check.comparison.is_unsigned() { (Op::UExtend, 0) } else { (Op::Extend, i32::MIN) };
        let start = guard.wide(extend, &[value]);
        let gain = guard.wide(Op::Mul, &[distance, (check.slope.0 / self.counter.slope.0).into()]);
        let end = guard.wide(Op::Add, &[start, gain]);
        let above_least = guard.wide(Op::Sub, &[end, i64::from(least).into()]);
        guard.require(Op::ULe, above_least, i64::from(u32::MAX).into());
        let end = guard.narrow(Op::Wrap, &[end]);
        guard.require(check.comparison, end, bound);
    }

    fn unroll(&self, mut guard: Guard, last: Operand, copies: usize) {
        let (head, (last_block, _)) = (self.round.head(), self.round.back_edges[0]);
        let limit = self.advanced(&mut guard, last, 1 - copies as i64);
        let limit = guard.narrow(Op::Wrap, &[limit]);

        let (parameters, weight) =
            (guard.graph[head].parameters.clone(), guard.graph[last_block].weight / copies as f32);
        let again = Edge::new(head, parameters.iter().copied().map(Operand::from).collect());
        let count = guard.graph.add(Block { parameters, ..Block::before(again, weight) });
        let mut next = count;
        for _ in 0..copies {
            let copy = guard.graph.copy(&self.round.blocks);
            self.checks
                .iter()
                .chain([&self.counter])
                .for_each(|test| guard.graph[copy[&test.block]].decide(test.staying_edge));
            copy.values().for_each(|&block| guard.graph[block].weight /= copies as f32);
            let closing = guard.graph[copy[&last_block]].edges.iter_mut().filter(|edge| edge.to == copy[&head]);
            closing.for_each(|edge| edge.to = next);
            next = copy[&head];
        }
        let mut repeat = Guard::new(guard.graph, count);
        repeat.fallback.share = 1.0 / FEWEST_USUAL_ROUNDS;
        let counter = self.inductions.first(&mut repeat, self.counter.value);
        repeat.require(self.no_later(), counter, limit);
        repeat.pass_to(next);
        guard.pass_to(next);
    }
}

//! Counting the runs of each block, and telling from that when code is worth compiling.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use rootstock_machine::analysis::{FlowGraph, Runs};
use rootstock_machine::{Body, Op};

/// In instructions: what a call takes, and what it takes to pass to native code and back.
const CALL_WORK: u64 = 10;
const HANDOVER_WORK: u64 = 50;

/// How many instructions inlining is taken to add for a call, and at most.
const INLINED_SIZE: usize = 60;
const MOST_INLINED: usize = 150;

/// When code counts as hot.
#[derive(Clone, Copy, Debug)]
pub struct Profiling {
    /// What it takes to compile a function or a loop, given its size and its function's. All three
    /// are in instructions. Code is hot once that many have been interpreted in it.
    pub cost: fn(usize, usize) -> u64,
    /// How often any code must run, in place of that.
    pub fixed_threshold: Option<u32>,
    /// The [entry](rootstock_runtime::Row::entry) of a function that has no native code.
    pub first_entry: u64,
}

/// What is kept for a block.
#[derive(Debug)]
pub(crate) struct Counter {
    pub runs: AtomicU32,
    /// Past so many runs, the function or the loop that it starts may be hot.
    pub threshold: AtomicU32,
    is_hot: AtomicBool,
    /// Its first instruction, until decoding has made that its first step.
    pub start: u32,
    size: u32,
    calls: u32,
    /// The blocks of the function or the loop that it starts.
    extent: Range<u32>,
}

impl Counter {
    /// Counts a run, and gives how many there have been.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        let runs = self.runs.load(Relaxed).saturating_add(1);
        self.runs.store(runs, Relaxed);
        runs
    }

    pub fn runs(&self) -> Runs {
        let (all, most) = (self.runs.load(Relaxed), self.threshold.load(Relaxed));
        Runs { counted: all.min(most), handed_over: all.saturating_sub(most) }
    }
}

fn saturated(number: u64) -> u32 {
    number.min(u64::from(u32::MAX - 1)) as u32
}

impl Profiling {
    /// A counter for each block. The first threshold takes each run to go through all the code.
    pub(crate) fn counters(&self, body: &Body) -> Box<[Counter]> {
        let graph = FlowGraph::new(body);
        let counter = |block| {
            let (positions, is_hot) = (graph.instructions(block), self.fixed_threshold.is_some().into());
            let calls = body.instructions[positions.clone()].iter().filter(|step| step.op == Op::Call).count() as u32;
            let (start, size) = (positions.start as u32, positions.len() as u32);
            Counter { runs: 0.into(), threshold: u32::MAX.into(), is_hot, start, size, calls, extent: 0..0 }
        };
        let mut counters: Box<[Counter]> = graph.blocks().map(counter).collect();
        let loops = graph.back_edges().into_iter().map(|(latch, head)| (head, head.min(latch), head.max(latch)));
        for (head, first, last) in loops.chain([(0, 0, counters.len() - 1)]) {
            let size = (graph.instructions(last).end - graph.instructions(first).start).max(1);
            let estimate = || saturated((self.cost)(size, body.instructions.len()) / (2 * size as u64));
            counters[head].threshold = self.fixed_threshold.unwrap_or_else(estimate).into();
            counters[head].extent = first as u32..last as u32 + 1;
        }
        counters
    }

    /// Whether a block that has passed its threshold is hot. If not, the threshold is raised.
    pub(crate) fn confirms(&self, counters: &[Counter], block: usize) -> bool {
        let counter = &counters[block];
        if counter.is_hot.load(Relaxed) {
            return true;
        }
        let inside = &counters[counter.extent.start as usize..counter.extent.end as usize];
        let work = |other: &Counter| {
            let Runs { counted, handed_over } = other.runs();
            u64::from(counted) * (u64::from(other.size) + u64::from(other.calls) * CALL_WORK)
                + u64::from(handed_over) * HANDOVER_WORK
        };
        let size = |blocks: &[Counter]| blocks.iter().map(|block| block.size as usize).sum::<usize>();
        let inlined = (INLINED_SIZE * inside.iter().map(|block| block.calls as usize).sum::<usize>()).min(MOST_INLINED);
        let spent = inside.iter().map(work).sum::<u64>().max(1);
        let cost = (self.cost)(size(inside) + inlined, size(counters));
        let threshold = counter.threshold.load(Relaxed);
        let enough = saturated((f64::from(threshold) * cost as f64 / spent as f64) as u64);
        let is_hot = enough <= threshold + threshold / 8;
        counter.is_hot.store(is_hot, Relaxed);
        // Later runs may do more, so it does not leap all the way.
        counter.threshold.store(if is_hot { threshold } else { enough.min(threshold.saturating_mul(8)) }, Relaxed);
        is_hot
    }
}

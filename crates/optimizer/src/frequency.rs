//! How often each instruction runs: by the profile where there is one, else by its loops.

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::{Body, FunctionId, Instruction};

use crate::Library;

/// How many rounds a loop is taken to make.
const ROUNDS: f32 = 8.0;
const DEEPEST_LOOP: i32 = 4;

/// How many block runs a profile needs before it is believed over the estimate.
const CREDIBLE_RUNS: f32 = 200.0;

/// A profile is taken early, so code that it has not seen keeps this much of its estimate.
const DOUBT: f32 = 0.02;

/// A body, with how often each instruction runs for one run of the whole.
#[derive(Debug, Default)]
pub(crate) struct Weighted {
    pub(crate) body: Body,
    pub(crate) weights: Vec<f32>,
    /// Whether the weights come from no profile worth the name.
    pub(crate) is_estimate: bool,
}

impl Weighted {
    pub(crate) fn of(library: &impl Library, function: FunctionId) -> Weighted {
        let body = library.body(function);
        let graph = FlowGraph::new(&body);
        let mut frequencies = estimate(&body, &graph);
        let mut is_estimate = true;
        if let Some(counts) = library.profile(function).filter(|counts| counts.len() == frequencies.len()) {
            let runs = counts.iter().copied().max().unwrap_or(0) as f32;
            let trust = (runs / CREDIBLE_RUNS).min(1.0 - DOUBT);
            is_estimate = trust < 0.5;
            for (frequency, &count) in frequencies.iter_mut().zip(&counts) {
                *frequency = trust * count as f32 / counts[0].max(1) as f32 + (1.0 - trust) * *frequency;
            }
        }
        let weights = graph.blocks().flat_map(|block| graph.instructions(block).map(move |_| block));
        Weighted { weights: weights.map(|block| frequencies[block]).collect(), body, is_estimate }
    }

    /// Takes out all instructions, to be pushed again or replaced.
    pub(crate) fn take(&mut self) -> impl Iterator<Item = (Instruction, f32)> + use<> {
        std::mem::take(&mut self.body.instructions).into_iter().zip(std::mem::take(&mut self.weights))
    }

    pub(crate) fn push(&mut self, instruction: Instruction, weight: f32) {
        self.body.instructions.push(instruction);
        self.weights.push(weight);
    }
}

/// Takes each loop to be the blocks from its head to the last that jumps back there.
fn estimate(body: &Body, graph: &FlowGraph) -> Vec<f32> {
    let mut depth_changes = vec![0; graph.blocks().len() + 1];
    for edges in graph.back_edges().chunk_by(|a, b| a.1 == b.1) {
        let (last, head) = edges[edges.len() - 1];
        depth_changes[head.min(last)] += 1;
        depth_changes[head.max(last) + 1] -= 1;
    }
    let mut depth = 0;
    let frequency = |block: usize| {
        depth += depth_changes[block];
        let runs = graph.is_reachable(block) && !graph.is_unlikely(body, block);
        if runs { ROUNDS.powi(depth.min(DEEPEST_LOOP)) } else { 0.0 }
    };
    graph.blocks().map(frequency).collect()
}

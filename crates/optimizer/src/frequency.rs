//! How often each instruction runs: by the profile where there is one, else by its loops.

use rootstock_machine::analysis::{FlowGraph, Runs};
use rootstock_machine::{Body, FunctionId, Instruction};

use crate::Library;

/// How many rounds a loop is taken to make.
const ROUNDS: f32 = 8.0;
const DEEPEST_LOOP: i32 = 4;

/// How many block runs a profile needs before it is believed over the estimate.
const CREDIBLE_RUNS: f32 = 200.0;

/// A profile is taken early, so code that it has not seen keeps this much of its estimate.
const DOUBT: f32 = 0.02;

/// Each takes time that grows with the function.
const MOST_COMPLETED: usize = 32;

/// A body, with how often each instruction runs for one run of the whole.
#[derive(Debug, Default)]
pub(crate) struct Weighted {
    pub(crate) body: Body,
    pub(crate) weights: Vec<f32>,
    /// Whether the weights come from no profile worth the name.
    pub(crate) is_estimate: bool,
}

impl Weighted {
    pub(crate) fn of(library: &Library, function: FunctionId) -> Weighted {
        let body = library.body(function);
        let graph = FlowGraph::new(&body);
        let mut frequencies = estimate(&body, &graph);
        let mut is_estimate = true;
        if let Some(profile) = (library.profile)(function).filter(|profile| profile.len() == frequencies.len()) {
            let runs = profile.iter().map(|runs| runs.counted).max().unwrap_or(0) as f32;
            let (trust, counts) = ((runs / CREDIBLE_RUNS).min(1.0 - DOUBT), completed(&graph, &profile));
            is_estimate = trust < 0.5;
            for (frequency, &count) in frequencies.iter_mut().zip(&counts) {
                *frequency = trust * count / counts[0].max(1.0) + (1.0 - trust) * *frequency;
            }
        }
        let weights = graph.blocks().flat_map(|block| graph.instructions(block).map(move |_| block));
        Weighted { weights: weights.map(|block| frequencies[block]).collect(), body, is_estimate }
    }

    pub(crate) fn push(&mut self, instruction: Instruction, weight: f32) {
        self.body.instructions.push(instruction);
        self.weights.push(weight);
    }
}

/// The counts of a profile, as if each loop that ran as native code had gone on as it began.
fn completed(graph: &FlowGraph, profile: &[Runs]) -> Vec<f32> {
    let mut counts: Vec<f32> = profile.iter().map(|runs| runs.counted as f32).collect();
    let back_edges = graph.back_edges();
    for head in graph.blocks().skip(1).filter(|&head| profile[head].handed_over > 1).take(MOST_COMPLETED) {
        let blocks = graph.blocks_of_loop(&back_edges, head);
        let outside = graph.predecessors(head).filter(|before| !blocks.contains(before));
        let entries: f32 = outside.map(|before| profile[before].counted as f32).sum();
        let counted_entries = (entries - profile[head].handed_over as f32).max(0.0) + 1.0;
        blocks.into_iter().for_each(|block| counts[block] *= (entries / counted_entries).max(1.0));
    }
    counts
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

//! Computes in front of a loop what is the same in every round.

use rootstock_machine::Register;
use rustc_hash::FxHashSet;

use super::{calls_per_round, is_hot, with_entries};
use crate::effects::Surroundings;
use crate::graph::Graph;

/// A value that is kept takes a register, so it must be wanted in this part of the rounds.
const LEAST_SHARE: f32 = 0.2;

/// Across calls it would be kept in the frame, from where it comes no quicker than it is computed.
const MOST_CALLS: f32 = 0.5;

pub(crate) fn hoist(around: &Surroundings, graph: &mut Graph) {
    let shape = with_entries(graph);
    for round in &shape.loops {
        if !is_hot(graph, round) || calls_per_round(around, graph, round) > MOST_CALLS {
            continue;
        }
        let (effects, entry) = (around.effects_of_blocks(graph, &round.blocks), round.entries[0].0);
        let least_weight = (LEAST_SHARE * graph[round.head()].weight).max(graph[entry].weight);
        let mut varying: FxHashSet<Register> = round.blocks.iter().flat_map(|&block| graph[block].results()).collect();
        let Graph { body, blocks, .. } = graph;
        let mut moved = Vec::new();
        for &block in &round.blocks {
            let is_wanted = blocks[block].weight >= least_weight;
            moved.extend(blocks[block].code.extract_if(.., |instruction| {
                let moves = is_wanted
                    && effects.leave_alone(body, instruction)
                    && !instruction.reads().any(|read| varying.contains(&read));
                moves && instruction.results().all(|result| varying.remove(&result))
            }));
        }
        blocks[entry].code.append(&mut moved);
    }
    graph.prune();
}

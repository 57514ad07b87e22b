//! The passes that work on loops.

mod counted;
mod detour;
mod hoist;
mod promote;
mod rotate;

pub(crate) use self::counted::speed_up_counted;
pub(crate) use self::detour::separate_detours;
pub(crate) use self::hoist::hoist;
pub(crate) use self::promote::promote;
pub(crate) use self::rotate::rotate;
use crate::effects::Surroundings;
use crate::graph::{Graph, Loop, Shape};

/// Gives each loop a block of its own through which it is entered: the source of its only entry.
fn with_entries(graph: &mut Graph) -> Shape {
    let shape = Shape::new(graph);
    if shape.loops.is_empty() {
        return shape;
    }
    shape.loops.iter().for_each(|round| _ = round.add_entry(graph));
    graph.reorder();
    // Most of the new parameters get one value, which a pass must see to know that it is constant.
    graph.replace_needless_parameters();
    graph.drop_unused();
    Shape::new(graph)
}

/// Ends a pass that may have copied blocks, of which there were `known`.
fn settled(mut graph: Graph, known: usize) -> Graph {
    if graph.blocks.len() > known {
        return graph.renamed();
    }
    graph.prune();
    graph
}

/// Whether a loop runs often enough to be worth more code.
fn is_hot(graph: &Graph, round: &Loop) -> bool {
    let head = &graph[round.head()];
    head.weight > 1.0 && !head.is_unlikely && round.entries.len() == 1 && graph[round.entries[0].0].edges.len() == 1
}

/// The instructions that a run must be spared for each that the function gains, or that would take
/// more time to compile than it is likely to save.
fn least_saving_per_instruction(graph: &Graph) -> f32 {
    const SHARE_OF_MEAN: f32 = 0.1;
    /// What compiling anything takes, in instructions.
    const OVERHEAD: usize = 300;
    if graph.is_estimate {
        0.0
    } else {
        SHARE_OF_MEAN * graph.work(0..graph.blocks.len()) / (graph.size() + OVERHEAD) as f32
    }
}

/// How many calls a round makes, on average.
fn calls_per_round(around: &Surroundings, graph: &Graph, round: &Loop) -> f32 {
    let calling = round.blocks.iter().map(|&block| &graph[block]).filter(|block| around.calls_in(block));
    calling.map(|block| block.weight).sum::<f32>() / graph[round.head()].weight
}

//! The loops of a body.

use std::collections::BTreeSet;

use rootstock_machine::analysis::FlowGraph;

/// The head, and the blocks from which it can be reached again by one of `back_edges`.
///
/// If the loop can also be entered elsewhere, these include the entry of the body.
pub(crate) fn blocks_of_loop(graph: &FlowGraph, back_edges: &[(usize, usize)], head: usize) -> BTreeSet<usize> {
    let mut blocks = BTreeSet::from([head]);
    let mut pending: Vec<usize> = back_edges.iter().filter(|edge| edge.1 == head).map(|edge| edge.0).collect();
    while let Some(block) = pending.pop() {
        if blocks.insert(block) {
            pending.extend(graph.predecessors(block));
        }
    }
    blocks
}

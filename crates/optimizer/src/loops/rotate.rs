//! Gives a loop that tests at its head a copy of that test at its end, so that a round takes one jump.

use rootstock_machine::Op;

use super::{is_hot, settled, with_entries};
use crate::graph::Graph;

const LONGEST_TEST: usize = 12;

pub(crate) fn rotate(mut graph: Graph) -> Graph {
    let (shape, known) = (with_entries(&mut graph), graph.blocks.len());
    for round in shape.loops.iter().filter(|round| !round.has_inner) {
        let (head, &[(last, _)]) = (round.head(), &round.back_edges[..]) else { continue };
        let leaves = graph[head].edges.iter().any(|edge| !round.contains(edge.to) && !graph[edge.to].is_unlikely);
        let is_short_test = graph[head].is_branch() && leaves && graph[head].code.len() <= LONGEST_TEST;
        if is_hot(&graph, round) && is_short_test && graph[last].exit.op == Op::Jump {
            let copy = graph.copy(&[head])[&head];
            graph[last].edges[0].to = copy;
            (graph[copy].weight, graph[head].weight) = (graph[last].weight, round.entry_weight(&graph));
        }
    }
    settled(graph, known)
}

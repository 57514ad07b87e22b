//! Gives the long way through a loop, by a call or an inner loop, an end of its own.
//!
//! If most rounds take the short way, that then lies in one piece, and the allocation of registers
//! does not burden it with the moves that the long way needs.

use super::{is_hot, settled, with_entries};
use crate::effects::Surroundings;
use crate::graph::Graph;

const LONGEST_END: usize = 12;
const MOST_SHARE: f32 = 0.5;

pub(crate) fn separate_detours(around: &Surroundings, mut graph: Graph) -> Graph {
    let (shape, known) = (with_entries(&mut graph), graph.blocks.len());
    for (number, round) in shape.loops.iter().enumerate() {
        // The blocks that a round reaches by the short way, and those of them that it also reaches by the long.
        let (mut short, mut end, mut rejoining) = (Vec::new(), Vec::new(), Vec::new());
        for &block in round.blocks.iter().filter(|_| is_hot(&graph, round)) {
            let ways = &shape.ways_in[block];
            let is_reached = block == round.head() || ways.iter().any(|way| short.contains(&way.0));
            if !is_reached || shape.innermost[block] != Some(number) || around.calls_in(&graph[block]) {
                continue;
            }
            let from_long = ways.iter().filter(|way| block != round.head() && !short.contains(&way.0));
            let before = rejoining.len();
            rejoining.extend(from_long);
            if rejoining.len() > before || block != round.head() && ways.iter().any(|way| end.contains(&way.0)) {
                end.push(block);
            }
            short.push(block);
            if short.len() > 4 * LONGEST_END {
                end.clear();
                break;
            }
        }
        let is_short = end.iter().map(|&block| graph[block].code.len() + 1).sum::<usize>() <= LONGEST_END;
        let weight: f32 = rejoining
            .iter()
            .map(|&(from, edge): &(usize, usize)| graph[from].weight * graph[from].edges[edge].share)
            .sum();
        let share = weight / graph[round.head()].weight;
        if !end.is_empty() && is_short && share <= MOST_SHARE && !graph.is_estimate {
            let copies = graph.copy(&end);
            for (&block, &copy) in &copies {
                (graph[copy].weight, graph[block].weight) =
                    (share * graph[block].weight, (1.0 - share) * graph[block].weight);
            }
            for (from, edge) in rejoining {
                let edge = &mut graph[from].edges[edge];
                edge.to = *copies.get(&edge.to).unwrap_or(&edge.to);
            }
        }
    }
    settled(graph, known)
}

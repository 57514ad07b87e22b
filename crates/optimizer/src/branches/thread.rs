//! Leads a jump past a branch whose outcome it settles, as when a condition was made a 0 or a 1.

use rootstock_machine::semantics::evaluate;
use rootstock_machine::{Kind, Operand};

use crate::graph::{Block, Graph};

pub(crate) fn thread(mut graph: Graph) -> Graph {
    let mut has_changed = false;
    for (block, ways) in graph.ways_in().into_iter().enumerate() {
        let is_loop = ways.iter().any(|way| way.0 >= block);
        let Some(comparison) = graph[block].exit.op.comparison().filter(|_| graph[block].code.is_empty() && !is_loop)
        else {
            continue;
        };
        for (from, edge) in ways {
            let (test, arriving) = (&graph[block], &graph[from].edges[edge]);
            let given = |input: Operand| {
                let at = test.parameters.iter().position(|&parameter| input == parameter.into());
                at.map_or(input, |at| arriving.arguments[at]).word()
            };
            let [Some(a), Some(b)] = [0, 1].map(|at| given(test.exit.inputs()[at])) else { continue };
            let kind = graph.body.kind_of(test.exit.inputs()[0]).unwrap_or(Kind::I32);
            let onward = test.edges[usize::from(evaluate(comparison, kind, a, b) != Ok(1))].clone();
            let weight = graph[from].weight * arriving.share;
            let shortcut = Block { parameters: test.parameters.clone(), ..Block::before(onward, weight) };
            graph[block].weight = (graph[block].weight - weight).max(0.0);
            graph[from].edges[edge].to = graph.add(shortcut);
            has_changed = true;
        }
    }
    if has_changed { graph.renamed() } else { graph }
}

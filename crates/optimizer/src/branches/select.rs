//! Turns a short branch that goes both ways often into a `SELECT`, which cannot be mispredicted.

use rootstock_machine::{Kind, Op, Operand};

use crate::graph::{Edge, Graph, is_pure, sees_address};

/// In instructions, for both arms together.
const LONGEST: usize = 8;
const MOST_SELECTS: usize = 2;

/// A branch that goes one way more seldom than this is predicted well enough.
const LEAST_SHARE: f32 = 0.15;

pub(crate) fn select(graph: &mut Graph) {
    let ways_in = graph.ways_in();
    for block in 0..graph.blocks.len() {
        if !graph[block].is_branch() || graph[block].edges.iter().any(|edge| graph[edge.to].is_unlikely) {
            continue;
        }
        // The block on each side, if it has one of its own, and the edge on from there.
        let [(first, taken), (second, other)] = [0, 1].map(|side| {
            let edge = &graph[block].edges[side];
            let is_arm = ways_in[edge.to].len() == 1 && graph[edge.to].exit.op == Op::Jump;
            if is_arm { (Some(edge.to), graph[edge.to].edges[0].clone()) } else { (None, edge.clone()) }
        });
        let code: Vec<_> =
            first.iter().chain(&second).flat_map(|&arm| graph[arm].code.iter().take(LONGEST + 1)).cloned().collect();
        let is_cheap = |instruction| {
            is_pure(&graph.body, instruction)
                && !sees_address(&graph.body, instruction)
                && !matches!(instruction.op, Op::Sqrt | Op::Div)
        };
        let pairs = || taken.arguments.iter().copied().zip(other.arguments.iter().copied());
        // Choosing between floats takes a branch anyway.
        let cost = |(a, _): (Operand, Operand)| if graph.body.kind_of(a) == Some(Kind::F64) { MOST_SELECTS } else { 1 };
        let selects: usize = pairs().filter(|(a, b)| a != b).map(cost).sum();
        let is_known = !graph.is_estimate || graph[block].weight > 1.0;
        let is_open = is_known && graph[block].edges.iter().all(|edge| edge.share >= LEAST_SHARE);
        // A profile is taken early. What costs next to nothing is done whatever that says.
        let longest = if is_open { LONGEST } else { usize::from(selects <= 1) };
        if taken.to != other.to || code.len() > longest || selects > MOST_SELECTS || !code.iter().all(is_cheap) {
            continue;
        }
        let branch = graph[block].exit.clone();
        graph[block].code.extend(code);
        let is_taken = graph.compute(block, branch.op.comparison().unwrap_or(Op::Eq), Kind::I32, branch.inputs());
        let choose = |(a, b): (Operand, Operand)| match graph.body.kind_of(a) {
            Some(kind) if a != b => graph.compute(block, Op::Select, kind, &[is_taken, a, b]),
            _ => a,
        };
        let arguments = pairs().map(choose).collect();
        graph[block].decide(0);
        graph[block].edges[0] = Edge::new(taken.to, arguments);
    }
    graph.prune();
}

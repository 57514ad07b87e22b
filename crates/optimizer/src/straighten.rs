//! Shapes innermost loops so that a round takes one jump.
//!
//! A loop that tests at its head gets a copy of that test at its end. Any other way out goes through
//! a block that is marked as seldom run, or Cranelift would put the moves for it inside the loop.

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::{Instruction, Label, Op, operands};

use crate::frequency::Weighted;
use crate::loops::blocks_of_loop;

const LONGEST_COPIED_TEST: usize = 8;
const LARGEST_BODY: usize = 5000;

/// For each block, the head of the innermost loop that it is in, if that runs at all often.
fn innermost_loops(code: &Weighted, graph: &FlowGraph) -> Vec<Option<usize>> {
    let back_edges = graph.back_edges();
    let mut heads: Vec<usize> = back_edges.iter().map(|edge| edge.1).collect();
    heads.dedup();
    let mut loops = vec![None; graph.blocks().len()];
    for &head in heads.iter().filter(|&&head| code.weights[graph.instructions(head).start] > 1.0) {
        let blocks = blocks_of_loop(graph, &back_edges, head);
        if heads.iter().all(|other| *other == head || !blocks.contains(other)) && !blocks.contains(&0) {
            blocks.into_iter().for_each(|block| loops[block] = Some(head));
        }
    }
    loops
}

pub(crate) fn straighten(mut code: Weighted) -> Weighted {
    if code.body.instructions.len() > LARGEST_BODY {
        return code;
    }
    let graph = FlowGraph::new(&code.body);
    let loops = innermost_loops(&code, &graph);
    let labels: Vec<Label> = graph.blocks().map(|_| code.body.add_label()).collect();
    let is_seldom: Vec<bool> = graph.blocks().map(|block| graph.is_unlikely(&code.body, block)).collect();
    let old: Vec<(Instruction, f32)> = code.take().collect();
    let mut ways_out = Vec::new();
    for block in graph.blocks() {
        let own = &old[graph.instructions(block)];
        code.push(Instruction::label(labels[block]), own.first().map_or(0.0, |first| first.1));
        let is_inside = |other: usize| loops[block].is_some() && loops[other] == loops[block];
        let is_exit_test = |test: usize| {
            graph.successors(test).len() == 2 && graph.successors(test).filter(|&next| is_inside(next)).count() == 1
        };

        // The block whose last instruction ends this one.
        let (mut last, mut steps) = (block, own.to_vec());
        if let (Some(head), Some((Instruction { op: Op::Jump, .. }, weight))) = (loops[block], own.last())
            && graph.successors(block).eq([head])
            && is_exit_test(head)
            && graph.successors(head).all(|next| !is_seldom[next])
            && graph.instructions(head).len() <= LONGEST_COPIED_TEST
        {
            steps.pop();
            steps.extend(
                old[graph.instructions(head)][1..].iter().map(|(instruction, _)| (instruction.clone(), *weight)),
            );
            last = head;
        }
        let branch = steps.pop_if(|(branch, _)| branch.op.comparison().is_some() && is_exit_test(last));
        steps.into_iter().for_each(|(instruction, weight)| code.push(instruction, weight));
        let Some((mut branch, weight)) = branch else { continue };
        let (mut taken, mut next) = (graph.successors(last).next().unwrap_or(last), last + 1);
        // The test that closes the loop jumps back. Any other is passed by falling through.
        let closes = [taken, next].contains(&loops[block].unwrap_or(0)) || last != block;
        if is_inside(taken) != closes
            && let Some(opposite) = branch.op.negated(code.body.kind_of_instruction(&branch))
        {
            (branch.op, taken, next) = (opposite, next, taken);
        }
        let way_out = if closes || is_inside(taken) { labels[taken] } else { code.body.add_label() };
        ways_out.extend(
            (way_out != labels[taken]).then(|| (way_out, branch.derive(Op::Jump, &[], &operands![labels[taken]]))),
        );
        branch.operands[2] = way_out.into();
        let stay = branch.derive(Op::Jump, &[], &operands![labels[next]]);
        [branch, stay].into_iter().for_each(|instruction| code.push(instruction, weight));
    }
    for (label, jump) in ways_out {
        [Instruction::label(label), jump.derive(Op::Unlikely, &[], &[]), jump]
            .into_iter()
            .for_each(|step| code.push(step, 0.0));
    }
    code
}

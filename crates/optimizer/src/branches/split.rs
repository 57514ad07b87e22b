//! Turns a branch on two comparisons, joined by `AND` or `OR`, into a branch on each.

use rootstock_machine::{Instruction, Op, Operand};
use rustc_hash::FxHashMap;

use crate::graph::{Block, Edge, Graph};

/// Each new branch repeats the arguments of the old.
const MOST_ARGUMENTS: usize = 16;

pub(crate) fn split_conditions(graph: &mut Graph) {
    // The values that are 0 or 1, each with its instruction if that joins two such.
    let mut conditions = FxHashMap::<Operand, Option<Instruction>>::default();
    for instruction in graph.blocks.iter().flat_map(|block| &block.code) {
        let joins = matches!(instruction.op, Op::And | Op::Or)
            && instruction.inputs().iter().all(|input| conditions.contains_key(input));
        if joins || instruction.op.branch().is_some() {
            conditions.insert(instruction.operands[0], joins.then(|| instruction.clone()));
        }
    }
    let mut pending: Vec<usize> = (0..graph.blocks.len()).collect();
    let uses = graph.uses();
    while let Some(block) = pending.pop() {
        let (op @ (Op::JumpEq | Op::JumpNe), &[tested, zero]) = (graph[block].exit.op, graph[block].exit.inputs())
        else {
            continue;
        };
        let is_only_use =
            tested.register().is_some_and(|register| uses[register.index()] == 1) && zero.word() == Some(0);
        if graph[block].edges.iter().any(|edge| edge.arguments.len() > MOST_ARGUMENTS) {
            continue;
        }
        let Some(Some(joint)) = conditions.get(&tested).filter(|_| is_only_use) else { continue };
        // The edge that the first comparison can settle, and the other.
        let settled = usize::from((op == Op::JumpNe) != (joint.op == Op::Or));
        let share = graph[block].edges[settled].share / 2.0;
        let Block { exit, edges, weight, is_unlikely, .. } = &graph[block];
        let (exit, edges, weight) =
            (exit.derive(op, &[], &[joint.inputs()[1], zero]), edges.clone(), weight * (1.0 - share));
        let second = graph.add(Block {
            parameters: Vec::new(),
            code: Vec::new(),
            exit,
            edges,
            weight,
            is_unlikely: *is_unlikely,
        });
        graph[block].exit.inputs_mut()[0] = joint.inputs()[0];
        graph[block].edges[settled].share = share;
        graph[block].edges[1 - settled] = Edge { share: 1.0 - share, ..Edge::new(second, Vec::new()) };
        pending.extend([block, second]);
    }
    graph.reorder();
}

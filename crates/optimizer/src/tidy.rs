//! Drops what the other passes leave behind: dead blocks, jumps to the next place, unused labels.

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::{Instruction, Op};

use crate::frequency::Weighted;

pub(crate) fn tidy(mut code: Weighted) -> Weighted {
    let graph = FlowGraph::new(&code.body);
    let is_reachable = graph.blocks().flat_map(|block| graph.instructions(block).map(move |_| block));
    let mut kept: Vec<bool> = is_reachable.map(|block| graph.is_reachable(block)).collect();

    let instructions = &code.body.instructions;
    let mut is_used = vec![false; code.body.label_count as usize];
    for (position, instruction) in instructions.iter().enumerate() {
        if kept[position] && instruction.op == Op::Jump {
            let following = (position + 1..instructions.len()).filter(|&next| kept[next]);
            let mut labels = following.map_while(|next| instructions[next].marks());
            kept[position] = !labels.any(|label| instruction.targets().eq([label]));
        }
        instruction.targets().filter(|_| kept[position]).for_each(|label| is_used[label.index()] = true);
    }
    let is_needed = |instruction: &Instruction| instruction.marks().is_none_or(|label| is_used[label.index()]);
    for ((instruction, weight), kept) in code.take().zip(kept) {
        if kept && is_needed(&instruction) {
            code.push(instruction, weight);
        }
    }
    code
}

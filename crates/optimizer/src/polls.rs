//! Where steps are counted only in order to look at the clock, counts as few as will do.

use rootstock_machine::{Instruction, Op};
use rootstock_source::Span;

use crate::graph::Graph;

/// Puts a step on each cycle: in each block that closes a loop, and at the entry if it may recurse.
pub(crate) fn add_polls(graph: &mut Graph) {
    let instructions = || graph.blocks.iter().flat_map(|block| block.code.iter().chain([&block.exit]));
    if instructions().any(|instruction| matches!(instruction.op, Op::Call | Op::TailCall)) {
        let first = instructions().find(|instruction| instruction.span != Span::NONE && instruction.inlined.is_none());
        let tick = Instruction::new(Op::Tick, &[], &[], first.map_or(Span::NONE, |first| first.span));
        graph[0].code.insert(0, tick);
    }
    // The nearest source before a block stands for its loop.
    let mut source: Option<Instruction> = None;
    for (number, block) in graph.blocks.iter_mut().enumerate() {
        let own = block.code.iter().chain([&block.exit]).rfind(|instruction| instruction.span != Span::NONE);
        source = own.map(|instruction| instruction.derive(Op::Tick, &[], &[])).or(source);
        if block.edges.iter().any(|edge| edge.to <= number) {
            block.code.push(source.clone().unwrap_or_else(|| block.exit.derive(Op::Tick, &[], &[])));
        }
    }
}

//! The quick way through a function, such as the base case of a recursion, to inline by itself.
//!
//! Where the copy would leave that way, it calls the function after all. The function then starts
//! over, so all that the copy has done until then must be harmless to do twice.

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::semantics::Access;
use rootstock_machine::{Effect, FunctionId, Instruction, Kind, Op, Operand, Register};

use crate::Library;
use crate::frequency::Weighted;
use crate::graph::plain;

const LARGEST: usize = 24;

/// How often the quick way must be taken.
const LEAST_SHARE: f32 = 0.25;

/// Whether memory has been read after these instructions, unless they cannot be done twice.
fn repeatable(instructions: &[Instruction], mut has_read: bool) -> Option<bool> {
    for instruction in instructions {
        match instruction.op {
            Op::Load | Op::LoadAligned | Op::Load8 => has_read = true,
            // Writing the same again changes nothing, unless it could change what was read.
            op if Access::of(op, Kind::I32).is_some() && op.info().results.is_empty() && !has_read => {}
            Op::ContextGet | Op::Return => {}
            op => (op.info().effect != Effect::Stateful).then_some(())?,
        }
    }
    Some(has_read)
}

pub(crate) fn peel(library: &Library, whole: &Weighted, function: FunctionId) -> Option<Weighted> {
    let (body, graph) = (&whole.body, FlowGraph::new(&whole.body));
    let of = |block| &body.instructions[graph.instructions(block)];
    // For each block of the copy, whether memory may have been read when it ends.
    let mut copied = vec![None; graph.blocks().len()];
    // Another thread could read between two writes of the same.
    let mut pending = vec![(0, library.steps_run_other_code())];
    while let Some((block, has_read)) = pending.pop() {
        let traps = of(block).last().is_some_and(|last| last.op == Op::Trap) && of(block).len() <= 2;
        let after = if traps { Some(has_read) } else { repeatable(of(block), has_read) };
        match (copied[block], after) {
            (Some(_), None) => return None,
            (known, Some(after)) if known < Some(after) => {
                copied[block] = Some(after);
                pending.extend(graph.successors(block).map(|next| (next, after)));
            }
            _ => {}
        }
    }
    let kept = || graph.blocks().filter(|&block| copied[block].is_some());
    let is_late_store = |block: usize| {
        graph.predecessors(block).any(|before| copied[before] == Some(true)) && repeatable(of(block), true).is_none()
    };
    let returns = kept().any(|block| of(block).last().is_some_and(|last| last.op == Op::Return));
    let left = graph
        .blocks()
        .filter(|&block| copied[block].is_none() && graph.predecessors(block).any(|before| copied[before].is_some()));
    let slow_share: f32 = left.filter_map(|block| whole.weights.get(graph.instructions(block).start)).sum();
    // Without a profile every block weighs 1, and a way out that exists is taken to matter.
    let is_worth_it = returns && (slow_share <= 1.0 - LEAST_SHARE || whole.is_estimate);
    let is_sound = !kept().any(|block| graph.successors(block).len() > 0 && is_late_store(block));
    (is_worth_it && is_sound && kept().map(|block| of(block).len()).sum::<usize>() <= LARGEST).then_some(())?;

    let mut out = Weighted { body: body.clone(), weights: Vec::new(), is_estimate: whole.is_estimate };
    out.body.instructions.clear();
    let mut inputs = vec![Operand::from(function)];
    for (parameter, &kind) in (0..).map(Register).zip(&body.signature.parameters) {
        let saved = out.body.add_register(kind);
        out.push(plain(Op::Set, &[saved], &[parameter.into()]), 1.0);
        inputs.push(saved.into());
    }
    let slow = out.body.add_label();
    for block in graph.blocks() {
        for position in
            graph.instructions(block).filter(|&at| copied[block].is_some() || body.instructions[at].op == Op::Label)
        {
            out.push(body.instructions[position].clone(), whole.weights[position]);
        }
        if copied[block].is_none() {
            out.push(plain(Op::Jump, &[], &[slow.into()]), slow_share);
        }
    }
    let results: Vec<Register> = body.signature.results.iter().map(|&kind| out.body.add_register(kind)).collect();
    // With no place of its own, the call does not show in a backtrace beside the one it stands for.
    let call = plain(Op::Call, &results, &inputs);
    let give = plain(Op::Return, &[], call.more_results());
    [Instruction::label(slow), call, give].into_iter().for_each(|instruction| out.push(instruction, slow_share));
    Some(out)
}

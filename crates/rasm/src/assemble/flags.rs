//! Expands the forms that go through the condition flags: `CMP` and `SWITCH`, and a test with its
//! `THEN` or `ELSE`.
//!
//! A jump that directly follows its comparison becomes a compare-and-branch. For one that stands
//! apart, the outcome is kept in registers.

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::{Group, Instruction, Op, Operand, Register, operands};

use super::draft::{Draft, Origin};
use crate::parse::direct_form;
use crate::{Fallible, fail};

/// What the flags hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flags {
    Nothing,
    Test,
    Order,
}

/// What an instruction puts in the flags, and the comparison for each operand of a jump on them.
fn sets(op: Op) -> Option<(Flags, [Op; 2])> {
    match op {
        Op::Compare => Some((Flags::Order, [Op::Lt, Op::Gt])),
        Op::UCompare => Some((Flags::Order, [Op::ULt, Op::UGt])),
        _ if op.info().group == Group::Listing => {
            Some((Flags::Test, [direct_form(op.info().mnemonic.strip_suffix('?')?)?; 2]))
        }
        _ => None,
    }
}

fn reads(op: Op) -> Option<Flags> {
    match op {
        Op::Switch => Some(Flags::Order),
        Op::Then | Op::Else => Some(Flags::Test),
        _ => None,
    }
}

pub fn expand(draft: &mut Draft) -> Fallible<()> {
    if !draft.body.instructions.iter().any(|step| sets(step.op).is_some() || reads(step.op).is_some()) {
        return Ok(());
    }
    check(draft)?;
    let code = std::mem::take(&mut draft.body.instructions);
    let setter_before = |at: usize| Some((code[..at].last()?.inputs(), sets(code[at - 1].op)?.1));
    let any_apart = (0..code.len()).any(|at| reads(code[at].op).is_some() && setter_before(at).is_none());
    let kept: Vec<Register> = (0..if any_apart { 2 } else { 0 }).map(|_| draft.register(Origin::Hidden)).collect();

    for (at, step) in code.iter().enumerate() {
        if let Some((flags, comparisons)) = sets(step.op) {
            let outcomes = kept.iter().zip(comparisons).take(if flags == Flags::Test { 1 } else { 2 });
            draft.body.instructions.extend(outcomes.map(|(&flag, op)| step.derive(op, &[flag], step.inputs())));
        } else if reads(step.op).is_some() {
            for (index, &target) in step.inputs().iter().enumerate() {
                let (comparison, compared) = match setter_before(at) {
                    Some((compared, comparisons)) => (comparisons[index], [compared[0], compared[1]]),
                    None => (Op::Ne, operands![kept[index], 0]),
                };
                jump(draft, step, comparison, compared, target)?;
            }
        } else {
            draft.body.instructions.push(step.clone());
        }
    }
    Ok(())
}

fn jump(draft: &mut Draft, step: &Instruction, comparison: Op, [a, b]: [Operand; 2], target: Operand) -> Fallible<()> {
    if target.label().is_none() {
        return fail(step.span, format!("`{}` can go only to a rel_addr", step.op.info().mnemonic));
    }
    let branch = comparison.branch().expect("each comparison has its branch");
    let body = &mut draft.body;
    if step.op == Op::Else {
        // The opposite comparison would be wrong for a NaN.
        let held = body.add_label();
        let jumps = [step.derive(branch, &[], &[a, b, held.into()]), step.derive(Op::Jump, &[], &[target])];
        body.instructions.extend(jumps.into_iter().chain([Instruction::label(held)]));
    } else {
        body.instructions.push(step.derive(branch, &[], &[a, b, target]));
    }
    Ok(())
}

/// Checks that on every path to a jump, the flags hold what it reads.
fn check(draft: &Draft) -> Fallible<()> {
    let graph = FlowGraph::new(&draft.body);
    let mut seen = vec![[false; 3]; graph.blocks().len()];
    let mut pending = vec![(0, Flags::Nothing)];
    while let Some((block, mut flags)) = pending.pop() {
        if std::mem::replace(&mut seen[block][flags as usize], true) {
            continue;
        }
        for step in &draft.body.instructions[graph.instructions(block)] {
            flags = sets(step.op).map_or(flags, |(set, _)| set);
            if let Some(wanted) = reads(step.op).filter(|&wanted| wanted != flags) {
                let setter = if wanted == Flags::Order { "`CMP`" } else { "a test such as `EQ?`" };
                let mnemonic = step.op.info().mnemonic;
                return fail(step.span, format!("`{mnemonic}` needs flags that {setter} has set, on every path to it"));
            }
        }
        pending.extend(graph.successors(block).map(|next| (next, flags)));
    }
    Ok(())
}

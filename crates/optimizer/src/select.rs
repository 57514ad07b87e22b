//! Turns a short branch that goes both ways often into a `SELECT`, which cannot be mispredicted.
//!
//! ```text
//!     Jcc a, b, other           cc c = a, b
//!     first arm                 first arm, then second arm, each into new registers
//!     JUMP after        →       SELECT r = c, second's, first's      for each r that is live after
//! other: second arm
//! after:
//! ```

use std::ops::Range;

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{Effect, Instruction, Kind, Op, Operand, Register, operands};
use rustc_hash::FxHashMap;

use crate::frequency::Weighted;

/// In simple instructions, for both arms together.
const LONGEST: usize = 8;
const MOST_SELECTS: usize = 2;

/// A branch that goes one way more seldom than this is predicted well enough.
const LEAST_SHARE: f32 = 0.15;

struct Diamond {
    branch: usize,
    /// The arm that is fallen into, and the one that is jumped to.
    arms: [Range<usize>; 2],
}

/// What running an instruction in vain costs, if that is harmless.
fn cost(instruction: &Instruction) -> Option<usize> {
    let has_safe_divisor = || instruction.inputs()[1].word().is_some_and(|divisor| divisor as u32 != 0);
    match instruction.op {
        Op::Div | Op::Rem | Op::UDiv | Op::URem => has_safe_divisor().then_some(4),
        Op::Sqrt => None,
        op => (op.info().effect == Effect::Pure && instruction.result_count == 1).then_some(1),
    }
}

fn diamond(code: &Weighted, graph: &FlowGraph, block: usize) -> Option<Diamond> {
    let all = &code.body.instructions;
    let branch = graph.instructions(block).last().filter(|&last| all[last].op.comparison().is_some())?;
    let (mut first, target) = (graph.instructions(block + 1), graph.successors(block).next()?);
    let is_alone = |block: usize| graph.predecessors(block).len() == 1;
    (target == block + 2 && is_alone(block + 1) && !first.is_empty()).then_some(())?;
    let second = if all[first.end - 1].op == Op::Jump {
        (is_alone(target) && graph.successors(block + 1).eq([target + 1])).then_some(())?;
        first.end -= 1;
        first.end + 2..graph.instructions(target).end
    } else {
        first.end..first.end
    };
    let arms = [first, second];
    let total: usize = arms.iter().flat_map(|arm| &all[arm.clone()]).map(cost).sum::<Option<_>>()?;
    // Without a profile every block weighs the same, and nothing is known.
    let share = code.weights[branch + 1] / code.weights[branch];
    let is_open = (LEAST_SHARE..1.0 - LEAST_SHARE).contains(&share) || share == 1.0 && code.weights[branch] > 1.0;
    (total <= LONGEST && is_open).then_some(Diamond { branch, arms })
}

pub(crate) fn select(mut code: Weighted) -> Weighted {
    let graph = FlowGraph::new(&code.body);
    let diamonds: Vec<Diamond> = graph.blocks().filter_map(|block| diamond(&code, &graph, block)).collect();
    if diamonds.is_empty() {
        return code;
    }
    let arms = diamonds.iter().flat_map(|diamond| diamond.arms.clone());
    let mut written: Vec<Register> =
        arms.flat_map(|arm| &code.body.instructions[arm]).flat_map(Instruction::results).collect();
    written.sort_unstable();
    written.dedup();
    let joins: Vec<usize> = diamonds.iter().map(|diamond| graph.block_at(diamond.arms[1].end)).collect();
    let live = Liveness::new(&code.body, &graph).live_at(&joins, written.into_iter());

    let old: Vec<(Instruction, f32)> = code.take().collect();
    let mut done = 0;
    for (Diamond { branch, arms }, mut live) in diamonds.into_iter().zip(live) {
        let sets = |register: Register| {
            old[branch..arms[1].end].iter().any(|(step, _)| step.results().any(|set| set == register))
        };
        live.retain(|&register| sets(register));
        if live.len() <= MOST_SELECTS {
            old[done..branch].iter().for_each(|(instruction, weight)| code.push(instruction.clone(), *weight));
            done = arms[1].end;
            merge(&mut code, &old[branch], arms.map(|arm| &old[arm]), &live);
        }
    }
    old.into_iter().skip(done).for_each(|(instruction, weight)| code.push(instruction, weight));
    code
}

fn merge(
    code: &mut Weighted,
    (branch, weight): &(Instruction, f32),
    arms: [&[(Instruction, f32)]; 2],
    live: &[Register],
) {
    let is_taken = code.body.add_register(Kind::I32);
    let comparison = branch.op.comparison().unwrap_or(Op::Eq);
    code.push(branch.derive(comparison, &[is_taken], &branch.inputs()[..2]), *weight);
    let [first, second] = arms.map(|arm| {
        let mut renamed = FxHashMap::<Register, Register>::default();
        for (instruction, _) in arm {
            let mut copy = instruction.clone();
            for operand in copy.inputs_mut() {
                *operand = operand.register().and_then(|old| renamed.get(&old)).map_or(*operand, |&new| new.into());
            }
            for old in instruction.results() {
                let new = code.body.add_register(code.body.registers[old.index()]);
                copy.operands[0] = Operand::from(*renamed.entry(old).insert_entry(new).get());
            }
            code.push(copy, *weight);
        }
        renamed
    });
    for register in live {
        let [first, second] = [&first, &second].map(|arm| *arm.get(register).unwrap_or(register));
        code.push(branch.derive(Op::Select, &[*register], &operands![is_taken, second, first]), *weight);
    }
}

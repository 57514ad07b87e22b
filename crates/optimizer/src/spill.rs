//! Moves registers to the frame in a function that has too many live across too many blocks.
//!
//! The passes that follow, and the allocation of registers, take time and memory for each block at
//! which each register is live.

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{Kind, Op, Operand, Register, operands};

use crate::frequency::Weighted;
use crate::graph::plain;

/// How many pairs of a block and a live register are too many: in any function, and for each instruction.
const MOST_PAIRS: usize = 30_000;
const MOST_PAIRS_EACH: usize = 8;

/// How many of the registers that are used most stay as they are.
const KEPT: usize = 8;

/// The array that `HOST_GET` and `HOST_PUT` take for the words of the activation's own frame.
const OWN_FRAME: i64 = 0;

pub(crate) fn spill(mut code: Weighted) -> Weighted {
    let (body, most) = (&code.body, MOST_PAIRS + MOST_PAIRS_EACH * code.body.instructions.len());
    if body.registers.len() * body.instructions.len() <= most {
        return code;
    }
    let graph = FlowGraph::new(body);
    let liveness = Liveness::new(body, &graph);
    // The collector finds references only in registers.
    let may_move = |register: &Register| !liveness.is_local(*register) && body.registers[register.index()] != Kind::Ref;
    let mut registers: Vec<Register> = (0..body.registers.len() as u32).map(Register).filter(may_move).collect();
    if !liveness.is_live_more_than(registers.iter().copied(), most) {
        return code;
    }
    let mut uses = vec![0.0_f32; body.registers.len()];
    for (instruction, weight) in body.instructions.iter().zip(&code.weights) {
        instruction
            .operands
            .iter()
            .filter_map(|operand| operand.register())
            .for_each(|used| uses[used.index()] += weight);
    }
    registers.sort_by(|a, b| uses[b.index()].total_cmp(&uses[a.index()]));
    let mut words = vec![None; body.registers.len()];
    registers.iter().skip(KEPT).zip(0_i32..).for_each(|(register, word)| words[register.index()] = Some(word));

    let word_of = |operand: Operand| Some((operand.register()?, words[operand.register()?.index()]?));
    let put = |(register, word): (Register, i32)| plain(Op::HostPut, &[], &operands![OWN_FRAME, word, register]);
    let old = std::mem::take(&mut code.body.instructions).into_iter().zip(std::mem::take(&mut code.weights));
    let parameters =
        (0..code.body.signature.parameters.len() as u32).filter_map(|number| word_of(Register(number).into()));
    parameters.for_each(|parameter| code.push(put(parameter), 1.0));
    for (instruction, weight) in old {
        for (register, word) in instruction.inputs().iter().copied().filter_map(word_of) {
            code.push(plain(Op::HostGet, &[register], &operands![OWN_FRAME, word]), weight);
        }
        let puts: Vec<_> = instruction.results().filter_map(|result| word_of(result.into())).map(put).collect();
        [instruction].into_iter().chain(puts).for_each(|instruction| code.push(instruction, weight));
    }
    code
}

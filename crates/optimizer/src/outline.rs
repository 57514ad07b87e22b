//! A loop as a function of its own, so that a running activation can enter native code.
//!
//! Only the loop is compiled, however large its function. When it ends, the interpreter goes on,
//! and so has a profile of the next loop by the time that one is hot.

use std::collections::BTreeSet;

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{Body, Instruction, Kind, Label, Op, Operand, Register, Signature, Value, operands};

use crate::frequency::Weighted;
use crate::graph::plain;

const FRAME: Register = Register(0);

/// In the result, each register's number is one higher, and a block's label is its number.
pub(crate) fn outline(whole: &Weighted, head: usize) -> Weighted {
    let (body, graph) = (&whole.body, &FlowGraph::new(&whole.body));
    let mut blocks = graph.blocks_of_loop(&graph.back_edges(), head);
    // A trap may as well happen in here, and then needs no registers written back.
    let traps =
        |block: &usize| body.instructions[graph.instructions(*block)].last().is_some_and(|last| last.op == Op::Trap);
    let beyond: BTreeSet<usize> =
        blocks.iter().flat_map(|&block| graph.successors(block)).filter(|next| !blocks.contains(next)).collect();
    let (trapping, exits): (Vec<usize>, Vec<usize>) = beyond.into_iter().partition(traps);
    blocks.extend(trapping);

    let instructions = || blocks.iter().flat_map(|&block| &body.instructions[graph.instructions(block)]);
    let written: BTreeSet<Register> = instructions().flat_map(Instruction::results).collect();
    let used: BTreeSet<Register> = instructions().flat_map(Instruction::reads).chain(written.iter().copied()).collect();
    let liveness = Liveness::new(body, graph);
    let loaded = liveness.live_at(&[head], used.into_iter()).concat();
    let stored = liveness.live_at(&exits, written.iter().copied());

    let mut out = Weighted { body: Body::new(Signature::new([Kind::I64], [Kind::I32])), ..Weighted::default() };
    out.body.registers.extend(&body.registers);
    out.body.label_count = graph.blocks().len() as u32;
    let shifted = |register: Register| Register(register.0 + 1);
    let label = |block: usize| Label(block as u32);
    for register in loaded {
        out.push(plain(Op::HostGet, &[shifted(register)], &operands![FRAME, register.0 as i32]), 0.0);
        // The activation must not keep alive what the loop has moved on from.
        if body.registers[register.index()] == Kind::Ref && written.contains(&register) {
            out.push(plain(Op::HostPut, &[], &operands![FRAME, register.0 as i32, Value::Nil]), 0.0);
        }
    }
    out.push(plain(Op::Jump, &[], &operands![label(head)]), 0.0);

    // Weights count for each round, times the rounds that even a hot loop is sure to make.
    let scale = 8.0 / whole.weights[graph.instructions(head).start].max(f32::MIN_POSITIVE.sqrt());
    for &block in &blocks {
        let positions = graph.instructions(block);
        let weight = scale * whole.weights[positions.start];
        out.push(Instruction::label(label(block)), weight);
        for instruction in body.instructions[positions.clone()].iter().filter(|step| step.op != Op::Label) {
            let mut copy = instruction.clone();
            for operand in &mut copy.operands {
                match operand {
                    Operand::Register(register) => *register = shifted(*register),
                    Operand::Value(Value::Label(target)) => *target = label(graph.block_of(*target)),
                    Operand::Value(_) => {}
                }
            }
            out.push(copy, weight);
        }
        if body.instructions[positions.end - 1].falls_through() && !blocks.contains(&(block + 1)) {
            out.push(plain(Op::Jump, &[], &operands![label(block + 1)]), 0.0);
        }
    }
    for (exit, registers) in exits.into_iter().zip(stored) {
        out.push(Instruction::label(label(exit)), 0.0);
        for register in registers {
            out.push(plain(Op::HostPut, &[], &operands![FRAME, register.0 as i32, shifted(register)]), 0.0);
        }
        out.push(plain(Op::Return, &[], &operands![exit as i32]), 0.0);
    }
    out
}

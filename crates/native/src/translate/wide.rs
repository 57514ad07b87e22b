//! Addresses that are held in 64 bits, with their sign, so that a field is one instruction away.
//!
//! Their low half is there for free. A load can widen what it reads, and so following a chain of
//! pointers takes no instruction in between.

use cranelift_codegen::ir::{self, InstBuilder};
use rootstock_machine::semantics::Access;
use rootstock_machine::{Body, Instruction, Kind, Op, Register};

use super::Translator;
use crate::MemoryModel;

/// Whether an instruction can be done on a wide input as it is.
fn keeps_width(instruction: &Instruction) -> bool {
    instruction.op == Op::Set || instruction.op == Op::And && instruction.inputs()[1].word().is_some()
}

/// For each register, and then for the base of memory, whether it is wide.
pub(super) fn registers(body: &Body, memory: MemoryModel) -> Vec<bool> {
    let count = body.registers.len();
    // What a load or a sum gives comes with zeros above it, which is good enough for no offset.
    let (mut is_sum, mut is_fresh) = (vec![false; count], vec![false; count]);
    for instruction in &body.instructions {
        for result in instruction.results() {
            is_sum[result.index()] |= instruction.op == Op::Add;
            is_fresh[result.index()] |= matches!(instruction.op, Op::Add | Op::And | Op::Load);
        }
    }
    let (mut wishes, mut sources) = (vec![0_u32; count], vec![Vec::new(); count]);
    for instruction in &body.instructions {
        let Some(input) = instruction.inputs().first().and_then(|input| input.register()) else { continue };
        if Access::of(instruction.op, Kind::I32).is_some() {
            wishes[input.index()] += match memory.displacement(instruction.inputs()[1]) {
                // A sum takes one offset along for free.
                Some(1..) if is_sum[input.index()] => 1,
                Some(displacement) if displacement > 0 || !is_fresh[input.index()] => 2,
                _ => 0,
            };
        } else if keeps_width(instruction) && !is_sum[input.index()] {
            instruction.results().for_each(|result| sources[result.index()].push(input));
        }
    }
    let mut is_wide = vec![false; count + 1];
    let mut pending: Vec<Register> = (0..count as u32).map(Register).filter(|one| wishes[one.index()] >= 2).collect();
    while let Some(register) = pending.pop() {
        is_wide[register.index()] = true;
        pending.append(&mut sources[register.index()]);
    }
    is_wide
}

impl Translator<'_> {
    /// The wide result of an instruction, if that follows from a wide input.
    pub(super) fn compute_wide(&mut self, instruction: &Instruction) -> Option<ir::Value> {
        (self.has_wide_result(instruction) && keeps_width(instruction)).then_some(())?;
        let value = self.get_wide(instruction.inputs()[0])?;
        let mask = instruction.inputs().get(1).and_then(|&mask| self.get_wide(mask));
        Some(mask.map_or(value, |mask| self.cursor.ins().band(value, mask)))
    }
}

//! Loads of what is known, and stores of what is already there.
//!
//! Every access comes out as a base and a constant offset, with any rounding spelt out. Only a
//! reference may have a variable offset, as nothing that is derived from it may be kept.

use rootstock_machine::semantics::Access;
use rootstock_machine::{Instruction, Kind, Op, Operand};

use super::Simplifier;
use super::algebra::constant;
use crate::effects::Effects;

const MOST_KNOWN: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Region {
    Context,
    /// Guest memory, from the sum of these values on.
    Guest([Option<Operand>; 2]),
}

/// A place, and a way of reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Reading {
    region: Region,
    offset: i32,
    bytes: u32,
    op: Op,
    kind: Kind,
}

/// What some readings would give.
#[derive(Clone, Debug, Default)]
pub(super) struct Contents(Vec<(Reading, Operand)>);

impl Contents {
    /// Keeps what holds on another path too.
    pub fn meet(&mut self, other: &Contents) {
        self.0.retain(|known| other.0.contains(known));
    }

    pub fn forget(&mut self, effects: &Effects) {
        self.0.retain(|(reading, _)| match reading.region {
            Region::Context => !effects.writes_word(reading.offset),
            Region::Guest(_) => !effects.memory,
        });
    }

    fn get(&self, reading: Reading) -> Option<Operand> {
        self.0.iter().find(|known| known.0 == reading).map(|known| known.1)
    }

    fn note(&mut self, reading: Reading, value: Operand) {
        if self.0.len() == MOST_KNOWN {
            self.0.remove(0);
        }
        self.0.push((reading, value));
    }

    /// Forgets whatever a store to this place may hit.
    fn overwrite(&mut self, place: Reading) {
        let starts_in = |a: Reading, b: Reading| (a.offset.wrapping_sub(b.offset) as u32) < b.bytes;
        self.0.retain(|&(other, _)| match other.region == place.region {
            true => !starts_in(place, other) && !starts_in(other, place),
            false => [place.region, other.region].contains(&Region::Context),
        });
    }
}

impl Simplifier<'_> {
    /// Each of these two gives the value that stands for the result, if the instruction is dropped.
    pub(super) fn context_access(&mut self, instruction: Instruction) -> Option<Operand> {
        let (offset, kind) = (instruction.inputs()[0].word()? as i32, self.body.kind_of_instruction(&instruction));
        self.access(Reading { region: Region::Context, offset, bytes: 8, op: Op::Load, kind }, instruction)
    }

    pub(super) fn guest_access(&mut self, mut instruction: Instruction) -> Option<Operand> {
        let (kind, [base, offset]) =
            (self.body.kind_of_instruction(&instruction), [0, 1].map(|at| instruction.inputs()[at]));
        let Access { bytes, rounds, .. } = Access::of(instruction.op, kind)?;
        let base =
            self.definition(base).filter(|definition| definition.0 == Op::Set).map_or(base, |(_, address, _)| address);
        let (bases, added) = if self.kind_of(base) == Kind::Ref {
            let (index, added) = self.split(offset);
            ([Some(base), index], added)
        } else {
            let mut address = self.make(Op::Add, Kind::I32, &[base, offset]);
            if rounds {
                address = self.make(Op::And, Kind::I32, &[address, constant(Kind::I32, -i64::from(bytes))]);
                instruction.op = if instruction.result_count == 0 { Op::Store } else { Op::Load };
            }
            let (base, added) = self.split(address);
            instruction.inputs_mut()[..2].copy_from_slice(&[base.unwrap_or(0.into()), constant(Kind::I32, added)]);
            ([base, None], added)
        };
        let (region, op) = (Region::Guest(bases), if instruction.op == Op::Store { Op::Load } else { instruction.op });
        if matches!(op, Op::LoadAligned | Op::StoreAligned) {
            // Where a reference is rounded, the place is not known.
            self.contents.forget(&self.around.effects(&instruction));
            self.code.push(instruction);
            return None;
        }
        self.access(Reading { region, offset: added as i32, bytes, op, kind }, instruction)
    }

    fn access(&mut self, reading: Reading, instruction: Instruction) -> Option<Operand> {
        let (known, is_load) = (self.contents.get(reading), instruction.result_count == 1);
        let value = instruction.operands[if is_load { 0 } else { instruction.operands.len() - 1 }];
        // Another thread may have changed what seems to be there already.
        if known.is_some() && (is_load || known == Some(value) && !self.around.library.steps_run_other_code()) {
            return known;
        }
        if !is_load {
            self.contents.overwrite(reading);
        }
        self.contents.note(reading, value);
        self.code.push(instruction);
        None
    }
}

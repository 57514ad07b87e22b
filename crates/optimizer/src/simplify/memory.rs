//! Loads of what is known, and stores of what is already there.
//!
//! Every access comes out as a base and a constant offset, with any rounding spelt out.

use rootstock_machine::semantics::Access;
use rootstock_machine::{Instruction, Kind, Op, Operand};

use super::Simplifier;
use super::algebra::{constant, known};
use crate::effects::Effects;

const MOST_KNOWN: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Region {
    Context,
    /// Guest memory, from this base on.
    Guest(Option<Operand>),
    /// Not a place, but where this object is. Only a collection changes that.
    AddressOf(Operand),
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
            Region::AddressOf(_) => !effects.anything,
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
            false => !matches!((place.region, other.region), (Region::Guest(_), Region::Guest(_))),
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
        let (base, added) = match known(offset) {
            Some(added) if self.may_move(base) && !rounds => (Some(base), added),
            _ => {
                let base = self.address_of(base);
                let sum = self.make(Op::Add, Kind::I32, &[base, offset]);
                let address = self.make(
                    Op::And,
                    Kind::I32,
                    &[sum, constant(Kind::I32, if rounds { -i64::from(bytes) } else { -1 })],
                );
                self.split(address)
            }
        };
        if rounds {
            instruction.op = if instruction.result_count == 0 { Op::Store } else { Op::Load };
        }
        instruction.inputs_mut()[..2].copy_from_slice(&[base.unwrap_or(0.into()), constant(Kind::I32, added)]);
        let op = if instruction.op == Op::Store { Op::Load } else { instruction.op };
        self.access(Reading { region: Region::Guest(base), offset: added as i32, bytes, op, kind }, instruction)
    }

    /// Whether a value is a reference that may be to the heap.
    fn may_move(&self, value: Operand) -> bool {
        self.kind_of(value) == Kind::Ref
            && value.register().is_some()
            && !matches!(self.definition(value), Some((Op::Set, ..)))
    }

    /// An address or a reference, as an address. Each collection makes that a new value, so nothing
    /// that was computed from the old one is used again.
    pub(super) fn address_of(&mut self, value: Operand) -> Operand {
        if !self.may_move(value) {
            let made_from = self.definition(value).filter(|definition| definition.0 == Op::Set).map(|set| set.1);
            return made_from.or(known(value).map(|number| constant(Kind::I32, number))).unwrap_or(value);
        }
        let reading = Reading { region: Region::AddressOf(value), offset: 0, bytes: 0, op: Op::Set, kind: Kind::I32 };
        self.contents.get(reading).unwrap_or_else(|| {
            let address = self.body.add_register(Kind::I32);
            self.code.push(self.source.derive(Op::Set, &[address], &[value]));
            self.contents.note(reading, address.into());
            address.into()
        })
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

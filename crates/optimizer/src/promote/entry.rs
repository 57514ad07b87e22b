//! The code before a fast loop, which reads its cells, and the accesses that rely on that.

use std::collections::{BTreeMap, BTreeSet};

use rootstock_machine::Kind::{self, I32};
use rootstock_machine::{Instruction, Label, Op, Operand, Register, operands};
use rootstock_source::Span;

use super::cells::{Cell, Cells, Group, Invariant, Term};
use crate::frequency::Weighted;

/// How far from its address a store can reach, either way.
const REACH: i32 = 8;

/// Where a group's cells are.
#[derive(Clone, Copy)]
struct Extent {
    base: Register,
    start: Register,
    bytes: i32,
    is_written: bool,
}

pub(super) struct Entry {
    registers: BTreeMap<Cell, Register>,
    /// A store at most this many bytes above this address may have hit a cell.
    danger: (Register, Register),
}

struct Writer<'a> {
    out: &'a mut Weighted,
    cells: &'a Cells,
    all: BTreeSet<Cell>,
    memory_size: u64,
    slow: Label,
    extents: BTreeMap<Group, Extent>,
    registers: BTreeMap<Cell, Register>,
}

impl Entry {
    pub(super) fn write(out: &mut Weighted, cells: &Cells, memory_size: u64, slow: Label) -> Entry {
        let all: BTreeSet<Cell> = cells.accesses.values().copied().collect();
        let (extents, registers) = Default::default();
        let mut writer = Writer { out, cells, all: all.clone(), memory_size, slow, extents, registers };
        all.into_iter().for_each(|cell| _ = writer.cell(cell));

        let extents: Vec<Extent> = writer.extents.values().copied().collect();
        for (index, a) in extents.iter().enumerate() {
            for b in extents[..index].iter().filter(|b| a.is_written || b.is_written) {
                let distance = writer.compute(Op::Sub, I32, &operands![a.start, b.start]);
                let shifted = writer.compute(Op::Add, I32, &operands![distance, a.bytes - 1]);
                writer.emit(Op::JumpULt, &[], &operands![shifted, a.bytes + b.bytes - 1, slow]);
            }
        }
        let bounds = extents
            .iter()
            .map(|extent| (extent.start, writer.compute(Op::Add, I32, &operands![extent.start, extent.bytes - 1])));
        let bounds: Vec<_> = bounds.collect();
        let hull =
            bounds.into_iter().reduce(|a, b| (writer.extreme(Op::ULt, a.0, b.0), writer.extreme(Op::UGt, a.1, b.1)));
        let (lowest, highest) = hull.expect("a loop is promoted only for its cells");
        let (from, between) = (
            writer.compute(Op::Sub, I32, &operands![lowest, REACH]),
            writer.compute(Op::Sub, I32, &operands![highest, lowest]),
        );
        let length = writer.compute(Op::Add, I32, &operands![between, 2 * REACH]);
        writer.emit(Op::JumpULt, &[], &operands![length, between, slow]);
        Entry { registers: writer.registers, danger: (from, length) }
    }

    pub(super) fn access(&self, out: &mut Weighted, cell: &Cell, instruction: Instruction, weight: f32) {
        let (held, result) = (self.registers[cell], instruction.results().next());
        let copy = match result {
            Some(result) => instruction.derive(Op::Set, &[result], &operands![held]),
            None => instruction.derive(Op::Set, &[held], &instruction.inputs()[2..]),
        };
        result.is_none().then_some(instruction).into_iter().chain([copy]).for_each(|step| out.push(step, weight));
    }

    pub(super) fn checked_store(&self, out: &mut Weighted, store: Instruction, resume: Label, weight: f32) {
        let ((from, length), [base, offset]) = (self.danger, [0, 1].map(|index| store.inputs()[index]));
        let [distance, shifted] = [(); 2].map(|()| out.body.add_register(I32));
        // The base is the likelier to be the same in each round, so it comes first.
        let steps = [
            store.derive(Op::Sub, &[shifted], &operands![base, from]),
            store.derive(Op::Add, &[distance], &operands![shifted, offset]),
            store.derive(Op::JumpULe, &[], &operands![distance, length, resume]),
        ];
        [store].into_iter().chain(steps).for_each(|step| out.push(step, weight));
    }
}

impl Writer<'_> {
    fn emit(&mut self, op: Op, results: &[Register], inputs: &[Operand]) {
        // With no weight, these loads are not promoted again.
        self.out.push(Instruction::new(op, results, inputs, Span::NONE), 0.0);
    }

    fn compute(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Register {
        let result = self.out.body.add_register(kind);
        self.emit(op, &[result], inputs);
        result
    }

    fn extreme(&mut self, comparison: Op, a: Register, b: Register) -> Register {
        let is_first = self.compute(comparison, I32, &operands![a, b]);
        self.compute(Op::Select, I32, &operands![is_first, a, b])
    }

    fn term(&mut self, Term(invariant, constant): Term) -> Operand {
        let base = match invariant.map(|number| self.cells.invariants[number]) {
            None => return constant.into(),
            Some(Invariant::Given(operand)) => operand,
            Some(Invariant::Held(cell)) => self.cell(cell).into(),
            Some(Invariant::Computed(op, a, b)) => {
                let inputs = [self.term(a), self.term(b)];
                self.compute(op, I32, &inputs).into()
            }
        };
        self.compute(Op::Add, I32, &operands![base, constant]).into()
    }

    /// Finds a group's cells, and gives up on the fast loop unless they are all in memory.
    fn extent(&mut self, group: Group) -> Extent {
        if let Some(&known) = self.extents.get(&group) {
            return known;
        }
        let members: Vec<Cell> = self.all.iter().copied().filter(|cell| cell.group == group).collect();
        let (first, last) = (members[0], members[members.len() - 1]);
        let bytes = last.offset + last.kind.bytes() as i32 - first.offset;
        let unrounded = self.term(group.base);
        let base = self.compute(Op::And, I32, &operands![unrounded, -(group.alignment as i32)]);
        let start = self.compute(Op::Add, I32, &operands![base, first.offset]);
        let beyond = (self.memory_size + 1).saturating_sub(bytes as u64) as i32;
        self.emit(Op::JumpUGe, &[], &operands![start, beyond, self.slow]);
        let is_written = members.iter().any(|cell| self.cells.written.contains(cell));
        *self.extents.entry(group).or_insert(Extent { base, start, bytes, is_written })
    }

    fn cell(&mut self, cell: Cell) -> Register {
        if let Some(&known) = self.registers.get(&cell) {
            return known;
        }
        let base = self.extent(cell.group).base;
        let held = self.compute(Op::Load, cell.kind, &operands![base, cell.offset]);
        *self.registers.entry(cell).or_insert(held)
    }
}

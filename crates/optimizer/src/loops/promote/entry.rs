//! The code in front of a fast loop, which finds its cells and reads them.

use std::collections::BTreeMap;

use rootstock_machine::{Op, Operand, Register};
use rustc_hash::FxHashMap;

use super::cells::{Cell, Cells, Invariant};
use crate::guard::Guard;

/// How far below a cell a store may start and still hit it.
const REACH: i32 = 7;

/// An array's elements are taken to start no further on than this.
const HEADER: i32 = 8;

/// Where a group's cells are.
#[derive(Clone, Copy)]
struct Extent {
    base: Operand,
    start: Operand,
    bytes: i32,
    is_written: bool,
}

pub(super) struct Entry<'a> {
    pub guard: Guard<'a>,
    cells: &'a Cells,
    /// In order.
    all: &'a [Cell],
    memory_size: u64,
    values: FxHashMap<Register, Operand>,
    extents: BTreeMap<Option<Register>, Extent>,
    /// The register of each cell that has been read.
    pub held: BTreeMap<Cell, Operand>,
}

impl<'a> Entry<'a> {
    pub fn new(guard: Guard<'a>, cells: &'a Cells, all: &'a [Cell], memory_size: u64) -> Entry<'a> {
        let (values, extents, held) = Default::default();
        Entry { guard, cells, all, memory_size, values, extents, held }
    }

    /// Computes an operand that is the same in every round.
    pub fn value(&mut self, operand: Operand) -> Operand {
        let (cells, first) = (self.cells, self.cells.invariant(operand).unwrap_or(operand));
        let Some((register, invariant)) = first.register().and_then(|first| cells.invariants.get_key_value(&first))
        else {
            return first;
        };
        if let Some(&known) = self.values.get(register) {
            return known;
        }
        let value = match invariant {
            Invariant::Held(cell) => self.read(*cell),
            Invariant::Computed(instruction) => {
                let inputs: Vec<Operand> = instruction.inputs().iter().map(|&input| self.value(input)).collect();
                self.guard.repeat(instruction, &inputs)
            }
        };
        *self.values.entry(*register).or_insert(value)
    }

    pub fn read(&mut self, cell: Cell) -> Operand {
        if let Some(&known) = self.held.get(&cell) {
            return known;
        }
        let base = self.extent(cell.base).base;
        let value = self.guard.compute(Op::Load, cell.kind, &[base, cell.offset.into()]);
        *self.held.entry(cell).or_insert(value)
    }

    /// Finds a group's cells, and requires that they are all in memory.
    fn extent(&mut self, group: Option<Register>) -> Extent {
        if let Some(&known) = self.extents.get(&group) {
            return known;
        }
        let members: Vec<Cell> = self.all.iter().copied().filter(|cell| cell.base == group).collect();
        let (first, last) = (members[0], members[members.len() - 1]);
        let bytes = (last.end() - i64::from(first.offset)) as i32;
        let base = group.map_or(0.into(), |base| self.value(base.into()));
        let address = self.guard.narrow(Op::Set, &[base]);
        let start = self.guard.narrow(Op::Add, &[address, first.offset.into()]);
        self.guard.require(Op::ULt, start, ((self.memory_size + 1).saturating_sub(bytes as u64) as i32).into());
        let is_written = members.iter().any(|cell| self.cells.written.contains(cell));
        *self.extents.entry(group).or_insert(Extent { base, start, bytes, is_written })
    }

    /// Requires that no group that is written overlaps another.
    pub fn separate_groups(&mut self) {
        self.all.iter().for_each(|cell| _ = self.extent(cell.base));
        let extents: Vec<Extent> = self.extents.values().copied().collect();
        for (index, a) in extents.iter().enumerate() {
            for b in extents[..index].iter().filter(|b| a.is_written || b.is_written) {
                let distance = self.guard.narrow(Op::Sub, &[a.start, b.start]);
                let shifted = self.guard.narrow(Op::Add, &[distance, (a.bytes - 1).into()]);
                self.guard.require(Op::UGe, shifted, (a.bytes + b.bytes - 1).into());
            }
        }
    }

    /// The start and the length of a range in which no store can hit a cell: that around the first
    /// elements of an array, or else that outside all the cells.
    pub fn clearing(&mut self, array: Option<Operand>) -> [Operand; 2] {
        let array = array.map_or((-2 * HEADER).into(), |array| self.value(array));
        let guard = &mut self.guard;
        let array = guard.narrow(Op::Set, &[array]);
        let middle = guard.narrow(Op::Add, &[array, HEADER.into()]);
        // How far it is from there to the nearest cell below, and to the nearest above.
        let mut room = [Operand::from(-1); 2];
        for extent in self.extents.values() {
            let [end, start] =
                [extent.bytes, -REACH].map(|offset| guard.narrow(Op::Add, &[extent.start, offset.into()]));
            let inside = guard.narrow(Op::Sub, &[middle, start]);
            guard.require(Op::UGe, inside, (extent.bytes + REACH).into());
            for (least, [from, to]) in room.iter_mut().zip([[end, middle], [middle, start]]) {
                let distance = guard.narrow(Op::Sub, &[to, from]);
                let is_less = guard.narrow(Op::ULt, &[distance, *least]);
                *least = if least.word().is_some() {
                    distance
                } else {
                    guard.narrow(Op::Select, &[is_less, distance, *least])
                };
            }
        }
        [guard.narrow(Op::Sub, &[middle, room[0]]), guard.narrow(Op::Add, &room)]
    }
}

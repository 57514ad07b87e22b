//! Finds the places in memory that a loop reaches at the same address in every round.

use std::collections::BTreeMap;

use rootstock_machine::{Instruction, Kind, Op, Operand, Register};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::effects::{Effects, access, is_store};
use crate::graph::Graph;

/// Cells with one base are a group, whose distances from each other are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Cell {
    pub base: Option<Register>,
    pub offset: i32,
    pub kind: Kind,
}

impl Cell {
    pub fn end(self) -> i64 {
        i64::from(self.offset) + i64::from(self.kind.bytes())
    }
}

/// How a value that is the same in every round comes about.
#[derive(Clone, Debug)]
pub(super) enum Invariant {
    Computed(Instruction),
    /// What a cell holds that the loop does not write.
    Held(Cell),
}

#[derive(Debug, Default)]
pub(super) struct Cells {
    /// The registers that the loop sets. One that is invariant has the first that equals it.
    pub values: FxHashMap<Register, Option<Register>>,
    pub invariants: FxHashMap<Register, Invariant>,
    /// The cell of each load and store that has one, by block and position.
    pub accesses: BTreeMap<(usize, usize), Cell>,
    pub written: FxHashSet<Cell>,
    /// The other stores, each with the array that it seems to be to, if that is always the same.
    pub other_stores: BTreeMap<(usize, usize), Option<Operand>>,
    /// The arrays that those have been seen to write. Their elements are no cells.
    written_arrays: FxHashSet<Option<Operand>>,
}

impl Cells {
    /// Every cell is first taken to be only read.
    pub fn find(graph: &Graph, blocks: &[usize], effects: &Effects) -> Cells {
        let mut cells = Cells::default();
        loop {
            let known = cells.written.len() + cells.written_arrays.len();
            cells.walk(graph, blocks, effects);
            if cells.written.len() + cells.written_arrays.len() == known {
                return cells;
            }
            cells = Cells { written: cells.written, written_arrays: cells.written_arrays, ..Cells::default() };
        }
    }

    /// The first value that equals an operand, if that is the same in every round.
    pub fn invariant(&self, operand: Operand) -> Option<Operand> {
        match operand.register().and_then(|register| self.values.get(&register)) {
            Some(inside) => inside.map(Operand::from),
            None => Some(operand),
        }
    }

    fn walk(&mut self, graph: &Graph, blocks: &[usize], effects: &Effects) {
        let mut firsts = FxHashMap::<(Op, Kind, SmallVec<Operand, 3>), Register>::default();
        // For a sum, those of its terms that are the same in every round.
        let mut terms = FxHashMap::<Operand, [Option<Operand>; 2]>::default();
        for &block in blocks {
            self.values.extend(graph[block].results().map(|register| (register, None)));
            for (position, instruction) in graph[block].code.iter().enumerate() {
                let (op, kind) = (instruction.op, graph.body.kind_of_instruction(instruction));
                let count = if access(instruction).is_some() { 2 } else { instruction.inputs().len() };
                let inputs: SmallVec<_, 3> =
                    instruction.inputs()[..count].iter().map(|&input| self.invariant(input)).collect();
                if op == Op::Add && instruction.inputs()[1].register().is_some() {
                    terms.insert(instruction.operands[0], [inputs[0], inputs[1]]);
                }
                let of_address = || terms.get(&instruction.inputs()[0]).into_iter().flatten().copied().flatten();
                let cell = match (op, &inputs[..]) {
                    (Op::Load | Op::Store, &[Some(base), Some(offset)]) if let Some(offset) = offset.word() => {
                        let is_written =
                            |array| [Some(array), None].iter().any(|array| self.written_arrays.contains(array));
                        let offset = offset.wrapping_add(base.word().unwrap_or(0)) as i32;
                        (!of_address().any(is_written)).then_some(Cell { base: base.register(), offset, kind })
                    }
                    _ => None,
                };
                if let Some(cell) = cell {
                    self.accesses.insert((block, position), cell);
                    self.written.extend((op == Op::Store).then_some(cell));
                } else if is_store(instruction) {
                    let array = of_address().next().or(inputs[0]);
                    self.other_stores.insert((block, position), array);
                    self.written_arrays.insert(array);
                }
                let invariant = match cell {
                    Some(cell) => (!self.written.contains(&cell)).then_some(Invariant::Held(cell)),
                    None => {
                        effects.leave_alone(&graph.body, instruction).then(|| Invariant::Computed(instruction.clone()))
                    }
                };
                let inputs: Option<SmallVec<_, _>> = inputs.into_iter().collect();
                let (Some(invariant), Some(inputs), Some(result)) = (invariant, inputs, instruction.result()) else {
                    continue;
                };
                let first = *firsts.entry((op, graph.body.registers[result.index()], inputs)).or_insert(result);
                self.values.insert(result, Some(first));
                self.invariants.entry(first).or_insert(invariant);
            }
        }
    }
}

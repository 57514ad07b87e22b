//! Finds the places in memory that a loop reaches at the same address in every round.

use std::collections::BTreeMap;

use rootstock_machine::{Instruction, Kind, Op, Operand, Register};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::effects::{Effects, access};
use crate::graph::{Graph, is_pure};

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

/// Which addresses are taken for cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Fields,
    FieldsAndElements,
}

#[derive(Debug, Default)]
pub(super) struct Cells {
    /// The registers that the loop sets. One that is invariant has the first that equals it.
    pub values: FxHashMap<Register, Option<Register>>,
    pub invariants: FxHashMap<Register, Invariant>,
    /// The cell of each load and store that has one, by block and position.
    pub accesses: BTreeMap<(usize, usize), Cell>,
    pub written: FxHashSet<Cell>,
}

impl Cells {
    /// Every cell is first taken to be only read.
    pub fn find(graph: &Graph, blocks: &[usize], effects: &Effects, reach: Reach) -> Cells {
        let mut written = FxHashSet::default();
        loop {
            let (known, mut cells) = (written.len(), Cells { written, ..Cells::default() });
            cells.walk(graph, blocks, effects, reach);
            if cells.written.len() == known {
                return cells;
            }
            written = cells.written;
        }
    }

    /// The first value that equals an operand, if that is the same in every round.
    pub fn invariant(&self, operand: Operand) -> Option<Operand> {
        match operand.register().and_then(|register| self.values.get(&register)) {
            Some(inside) => inside.map(Operand::from),
            None => Some(operand),
        }
    }

    fn walk(&mut self, graph: &Graph, blocks: &[usize], effects: &Effects, reach: Reach) {
        let mut firsts = FxHashMap::<(Op, Kind, SmallVec<[Operand; 3]>), Register>::default();
        let mut elements = FxHashSet::default();
        for &block in blocks {
            self.values.extend(graph[block].results().map(|register| (register, None)));
            for (position, instruction) in graph[block].code.iter().enumerate() {
                let count = if access(instruction).is_some() { 2 } else { instruction.inputs().len() };
                let inputs = instruction.inputs()[..count].iter().map(|&input| self.invariant(input));
                let Some(inputs) = inputs.collect::<Option<SmallVec<[Operand; 3]>>>() else { continue };
                let (op, kind) = (instruction.op, graph.body.kind_of_instruction(instruction));
                let invariant = match (op, &inputs[..]) {
                    (Op::Load | Op::Store, &[base, offset]) if let Some(offset) = offset.word() => {
                        if reach == Reach::Fields && elements.contains(&base) {
                            continue;
                        }
                        let offset = offset.wrapping_add(base.word().unwrap_or(0)) as i32;
                        let cell = Cell { base: base.register(), offset, kind };
                        self.accesses.insert((block, position), cell);
                        self.written.extend((op == Op::Store).then_some(cell));
                        (!self.written.contains(&cell)).then_some(Invariant::Held(cell))
                    }
                    (Op::ContextGet, [word]) if effects.writes_word(word.word().unwrap_or(0) as i32) => None,
                    _ if op == Op::ContextGet || is_pure(&graph.body, instruction) => {
                        Some(Invariant::Computed(instruction.clone()))
                    }
                    _ => None,
                };
                let (Some(invariant), Some(result)) = (invariant, instruction.result()) else { continue };
                let is_sum = op == Op::Add && inputs.iter().all(|input| input.register().is_some());
                let first = *firsts.entry((op, graph.body.registers[result.index()], inputs)).or_insert(result);
                elements.extend(is_sum.then_some(Operand::from(first)));
                self.values.insert(result, Some(first));
                self.invariants.entry(first).or_insert(invariant);
            }
        }
    }
}

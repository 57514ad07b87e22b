//! Finds the places in memory that a loop reaches at the same address in every round.

use std::collections::BTreeSet;

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::semantics::Access;
use rootstock_machine::{Body, Instruction, Kind, Op, Operand, Register};
use rustc_hash::{FxHashMap, FxHashSet};

/// A number that is the same in every round. Those that it is made of come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Invariant {
    /// A constant, or a register that the loop does not set.
    Given(Operand),
    Computed(Op, Term, Term),
    /// What a cell holds that the loop does not write.
    Held(Cell),
}

/// An invariant, by its number, plus a constant. A constant alone has no invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term(pub(super) Option<usize>, pub(super) i32);

/// Cells whose distances from each other are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Group {
    pub(super) base: Term,
    /// The base is rounded down to a multiple of this.
    pub(super) alignment: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Cell {
    pub(super) group: Group,
    pub(super) offset: i32,
    pub(super) kind: Kind,
}

/// Offsets are kept small, so that no sum of them wraps.
const FARTHEST: i32 = 1 << 12;

#[derive(Debug, Default)]
pub(super) struct Cells {
    pub(super) invariants: Vec<Invariant>,
    /// The cell of each load and store that has one, by position.
    pub(super) accesses: FxHashMap<usize, Cell>,
    pub(super) written: FxHashSet<Cell>,
}

pub(super) struct Loop<'a> {
    pub(super) body: &'a Body,
    pub(super) graph: &'a FlowGraph,
    /// In reverse postorder, so the head is first.
    pub(super) blocks: Vec<usize>,
    /// Of the registers that it sets, those whose values pass from one round to the next.
    pub(super) carried: BTreeSet<Register>,
}

impl Loop<'_> {
    pub(super) fn positions(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().flat_map(|&block| self.graph.instructions(block))
    }

    /// Every cell is first taken to be only read. `with_indices` lets invariants be added up.
    pub(super) fn cells(&self, with_indices: bool) -> Cells {
        // The one block that sets each register, if there is only one.
        let mut setters = FxHashMap::<Register, Option<usize>>::default();
        for &block in &self.blocks {
            for register in self.body.instructions[self.graph.instructions(block)].iter().flat_map(Instruction::results)
            {
                setters
                    .entry(register)
                    .and_modify(|only| *only = only.filter(|&only| only == block))
                    .or_insert(Some(block));
            }
        }
        let mut cells = Cells::default();
        loop {
            let known = cells.written.len();
            cells.accesses.clear();
            let mut walk = Walk { cells: &mut cells, setters: &setters, terms: FxHashMap::default(), with_indices };
            for &block in &self.blocks {
                self.graph.instructions(block).for_each(|position| walk.instruction(self.body, position));
                walk.terms.retain(|register, _| setters[register].is_some() && !self.carried.contains(register));
            }
            if cells.written.len() == known {
                return cells;
            }
        }
    }
}

struct Walk<'a> {
    cells: &'a mut Cells,
    setters: &'a FxHashMap<Register, Option<usize>>,
    /// What the registers that the loop sets are known to hold here.
    terms: FxHashMap<Register, Term>,
    with_indices: bool,
}

impl Walk<'_> {
    fn intern(&mut self, invariant: Invariant) -> Term {
        let all = &mut self.cells.invariants;
        let number = all.iter().position(|known| *known == invariant).unwrap_or_else(|| {
            all.push(invariant);
            all.len() - 1
        });
        Term(Some(number), 0)
    }

    fn term(&mut self, operand: Operand) -> Option<Term> {
        match operand.register() {
            None => Some(Term(None, operand.word()? as i32)),
            Some(register) if self.setters.contains_key(&register) => self.terms.get(&register).copied(),
            Some(_) => Some(self.intern(Invariant::Given(operand))),
        }
    }

    fn combine(&mut self, op: Op, inputs: &[Operand]) -> Option<Term> {
        match (op, self.term(inputs[0])?, self.term(inputs[1])?) {
            (Op::Add, Term(base, a), Term(None, b)) | (Op::Add, Term(None, a), Term(base, b)) => {
                Some(Term(base, a.wrapping_add(b)))
            }
            (Op::Sub, Term(base, a), Term(None, b)) => Some(Term(base, a.wrapping_sub(b))),
            (_, a, b) => self.with_indices.then(|| self.intern(Invariant::Computed(op, a, b))),
        }
    }

    fn cell(&mut self, instruction: &Instruction, kind: Kind) -> Option<Cell> {
        let is_whole = matches!(instruction.op, Op::Load | Op::Store | Op::LoadAligned | Op::StoreAligned);
        let access = Access::of(instruction.op, kind).filter(|_| is_whole)?;
        let Term(base, constant) = self.combine(Op::Add, instruction.inputs())?;
        let alignment = if access.rounds { access.bytes } else { 1 };
        // What rounding leaves alone can stand outside it.
        let offset =
            if base.is_some() && constant.unsigned_abs() < FARTHEST as u32 { constant } else { constant % FARTHEST };
        let offset = offset - offset.rem_euclid(alignment as i32);
        Some(Cell { group: Group { base: Term(base, constant.wrapping_sub(offset)), alignment }, offset, kind })
    }

    fn instruction(&mut self, body: &Body, position: usize) {
        let instruction = &body.instructions[position];
        let kind = body.kind_of_instruction(instruction);
        let term = match instruction.op {
            Op::Set if kind.bytes() == 4 => self.term(instruction.inputs()[0]),
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::And if kind == Kind::I32 => {
                self.combine(instruction.op, instruction.inputs())
            }
            _ => self.cell(instruction, kind).and_then(|cell| {
                self.cells.accesses.insert(position, cell);
                if instruction.result_count == 0 {
                    self.cells.written.insert(cell);
                }
                (kind.bytes() == 4 && !self.cells.written.contains(&cell)).then(|| self.intern(Invariant::Held(cell)))
            }),
        };
        for register in instruction.results() {
            match term {
                Some(term) => self.terms.insert(register, term),
                None => self.terms.remove(&register),
            };
        }
    }
}

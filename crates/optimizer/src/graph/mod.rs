//! A function as blocks with parameters, which is the form that most passes work on.
//!
//! In a graph that is [new](Graph::new), each register is set in one place, and the blocks are in
//! reverse postorder. A pass may break the first rule, as by copying blocks: the graph still means
//! what its instructions say, with an edge setting its block's parameters all at once.
//! [`Graph::renamed`] then restores both rules.

mod dominators;
mod prune;
mod read;
mod shape;
mod write;

use std::ops::{Index, IndexMut};

use rootstock_machine::{Body, Effect, Instruction, Kind, Op, Operand, Register};
use rootstock_source::Span;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use self::shape::{Loop, Shape};

#[derive(Clone, Debug)]
pub(crate) struct Graph {
    /// The signature, the registers and the inlined calls. It has no instructions.
    pub body: Body,
    /// The first is the entry, to which no edge leads.
    pub blocks: Vec<Block>,
    /// Whether the weights come from no profile worth the name.
    pub is_estimate: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub parameters: Vec<Register>,
    pub code: Vec<Instruction>,
    /// A jump without its targets, or an instruction that leaves the function.
    pub exit: Instruction,
    /// In the order of the exit's targets. A compare-and-branch takes the second if it does not hold.
    pub edges: SmallVec<Edge, 2>,
    /// How often it runs for one run of the function.
    pub weight: f32,
    pub is_unlikely: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Edge {
    pub to: usize,
    pub arguments: Vec<Operand>,
    /// The part of its block's runs that take it.
    pub share: f32,
}

impl Edge {
    pub fn new(to: usize, arguments: Vec<Operand>) -> Edge {
        Edge { to, arguments, share: 1.0 }
    }
}

/// An instruction that stands for no source.
pub(crate) fn plain(op: Op, results: &[Register], inputs: &[Operand]) -> Instruction {
    Instruction::new(op, results, inputs, Span::NONE)
}

impl Block {
    /// A block that only goes on along `edge`.
    pub fn before(edge: Edge, weight: f32) -> Block {
        let (exit, edges) = (plain(Op::Jump, &[], &[]), SmallVec::from([Edge { share: 1.0, ..edge }]));
        Block { parameters: Vec::new(), code: Vec::new(), exit, edges, weight, is_unlikely: false }
    }

    pub fn is_branch(&self) -> bool {
        self.exit.op.comparison().is_some()
    }

    /// Makes it always take one of its edges.
    pub fn decide(&mut self, edge: usize) {
        self.exit = self.exit.derive(Op::Jump, &[], &[]);
        self.edges = SmallVec::from([Edge { share: 1.0, ..self.edges.swap_remove(edge) }]);
    }

    /// Every operand that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = Operand> {
        let own = self.code.iter().chain([&self.exit]).flat_map(Instruction::inputs);
        own.chain(self.edges.iter().flat_map(|edge| &edge.arguments)).copied()
    }

    pub fn inputs_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let own = self.code.iter_mut().chain([&mut self.exit]).flat_map(Instruction::inputs_mut);
        own.chain(self.edges.iter_mut().flat_map(|edge| &mut edge.arguments))
    }

    /// Every register that it sets.
    pub fn results(&self) -> impl Iterator<Item = Register> {
        self.parameters.iter().copied().chain(self.code.iter().flat_map(Instruction::results))
    }
}

impl Graph {
    pub fn add(&mut self, block: Block) -> usize {
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    pub fn has_cycle(&self) -> bool {
        self.blocks.iter().enumerate().any(|(number, block)| block.edges.iter().any(|edge| edge.to <= number))
    }

    /// The number of instructions.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.code.len() + 1).sum()
    }

    /// How many instructions of some blocks a run of the function goes through.
    pub fn work(&self, blocks: impl IntoIterator<Item = usize>) -> f32 {
        blocks.into_iter().map(|block| self[block].weight * (self[block].code.len() + 1) as f32).sum()
    }

    /// Adds an instruction to the end of a block, and gives its result.
    pub fn compute(&mut self, block: usize, op: Op, kind: Kind, inputs: &[Operand]) -> Operand {
        let result = self.body.add_register(kind);
        self[block].code.push(plain(op, &[result], inputs));
        result.into()
    }

    /// Adds a copy of some blocks, which sets the same registers, and whose edges stay in the copy
    /// where they can. Gives the copy of each.
    pub fn copy(&mut self, blocks: &[usize]) -> FxHashMap<usize, usize> {
        let copies: FxHashMap<usize, usize> = blocks.iter().copied().zip(self.blocks.len()..).collect();
        for &block in blocks {
            let mut copy = self[block].clone();
            copy.edges.iter_mut().for_each(|edge| edge.to = *copies.get(&edge.to).unwrap_or(&edge.to));
            self.blocks.push(copy);
        }
        copies
    }

    /// Moves a block's instructions from `position` on to a new block, which it then jumps to.
    pub fn split(&mut self, block: usize, position: usize) -> usize {
        let (rest, old) = (self.blocks.len(), &mut self.blocks[block]);
        let mut first = Block::before(Edge::new(rest, Vec::new()), old.weight);
        (first.parameters, first.is_unlikely) = (std::mem::take(&mut old.parameters), old.is_unlikely);
        first.code = old.code.drain(..position).collect();
        let second = std::mem::replace(old, first);
        self.add(second)
    }

    /// How often each register is read.
    pub fn uses(&self) -> Vec<u32> {
        let mut uses = vec![0; self.body.registers.len()];
        let read = self.blocks.iter().flat_map(Block::inputs).filter_map(Operand::register);
        read.for_each(|register| uses[register.index()] += 1);
        uses
    }
}

/// Whether an instruction does nothing but compute its result, whatever its inputs are.
pub(crate) fn is_pure(body: &Body, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Div | Op::Rem | Op::UDiv | Op::URem => {
            body.kind_of_instruction(instruction) == Kind::F64
                || instruction.inputs()[1].word().is_some_and(|divisor| divisor != 0)
        }
        op => op.info().effect == Effect::Pure && instruction.result_count == 1,
    }
}

/// Whether an instruction turns a reference into an address or back. Its result then depends on
/// where the collector has left the object, and so it must not pass a collection.
pub(crate) fn sees_address(body: &Body, instruction: &Instruction) -> bool {
    let is_reference = |&operand: &Operand| body.kind_of(operand) == Some(Kind::Ref);
    let converts = is_reference(&instruction.operands[0]) != instruction.inputs().iter().any(is_reference);
    converts && !matches!(instruction.op, Op::Eq | Op::Ne)
}

impl Index<usize> for Graph {
    type Output = Block;

    fn index(&self, block: usize) -> &Block {
        &self.blocks[block]
    }
}

impl IndexMut<usize> for Graph {
    fn index_mut(&mut self, block: usize) -> &mut Block {
        &mut self.blocks[block]
    }
}

//! The tests in front of fast code, each of which falls back on the code as it was.

use rootstock_machine::{Instruction, Kind, Op, Operand};
use smallvec::SmallVec;

use crate::graph::{Block, Edge, Graph, plain};

pub(crate) struct Guard<'a> {
    pub graph: &'a mut Graph,
    /// The block that is being written, and that so far leads to the fallback.
    pub block: usize,
    pub fallback: Edge,
}

impl<'a> Guard<'a> {
    /// Starts at the end of a block that jumps to the code as it was.
    pub fn new(graph: &'a mut Graph, block: usize) -> Guard<'a> {
        Guard { fallback: Edge { share: 0.0, ..graph[block].edges[0].clone() }, graph, block }
    }

    pub fn compute(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Operand {
        self.graph.compute(self.block, op, kind, inputs)
    }

    pub fn narrow(&mut self, op: Op, inputs: &[Operand]) -> Operand {
        self.compute(op, Kind::I32, inputs)
    }

    pub fn wide(&mut self, op: Op, inputs: &[Operand]) -> Operand {
        self.compute(op, Kind::I64, inputs)
    }

    /// Computes what an instruction does, from other inputs.
    pub fn repeat(&mut self, instruction: &Instruction, inputs: &[Operand]) -> Operand {
        self.compute(instruction.op, self.graph.body.kind_of(instruction.operands[0]).unwrap_or(Kind::I32), inputs)
    }

    /// Goes on only if a comparison holds.
    pub fn require(&mut self, comparison: Op, a: Operand, b: Operand) {
        self.require_edge(comparison.branch().unwrap_or(comparison), [a, b], 0);
    }

    /// Goes on only if a compare-and-branch would take this one of its edges.
    pub fn require_edge(&mut self, branch: Op, inputs: [Operand; 2], edge: usize) {
        let next = self.graph.add(Block::before(self.fallback.clone(), self.graph[self.block].weight));
        let test = &mut self.graph[std::mem::replace(&mut self.block, next)];
        test.exit = plain(branch, &[], &inputs);
        test.edges = SmallVec::from([Edge::new(next, Vec::new()), self.fallback.clone()]);
        test.edges.swap(0, edge);
    }

    /// Ends with a jump to a block that has the fallback's parameters.
    pub fn pass_to(self, fast: usize) {
        self.graph[self.block].edges[0].to = fast;
    }
}

/// If a block ends in a check, the edge that it takes as long as all is well.
pub(crate) fn passing_edge(graph: &Graph, block: usize) -> Option<usize> {
    let fails = |edge: &Edge| graph[edge.to].is_unlikely;
    match &graph[block].edges[..] {
        [first, second] if graph[block].is_branch() && fails(first) != fails(second) => Some(usize::from(fails(first))),
        _ => None,
    }
}

//! Which blocks dominate which, and the loops.

use rootstock_machine::{Operand, Register};

use super::dominators::immediate_dominators;
use super::{Block, Edge, Graph};

/// The most blocks, summed over all loops, that are looked at. Loops may nest very deeply.
const MOST_LOOP_BLOCKS: usize = 20_000;

/// It describes a graph whose blocks are in reverse postorder.
pub(crate) struct Shape {
    pub ways_in: Vec<Vec<(usize, usize)>>,
    /// For each block, its place in a walk of the tree of dominators, and how many blocks it dominates.
    extents: Vec<(usize, usize)>,
    /// A loop comes before those that lie around it.
    pub loops: Vec<Loop>,
    /// For each block, the innermost loop that it is in.
    pub innermost: Vec<Option<usize>>,
}

/// A loop that can be entered only at its head.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// In order, so the head is first.
    pub blocks: Vec<usize>,
    /// The edges to the head from outside, and from inside.
    pub entries: Vec<(usize, usize)>,
    pub back_edges: Vec<(usize, usize)>,
    pub has_inner: bool,
}

impl Loop {
    pub fn head(&self) -> usize {
        self.blocks[0]
    }

    pub fn contains(&self, block: usize) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    pub fn size(&self, graph: &Graph) -> usize {
        self.blocks.iter().map(|&block| graph[block].code.len() + 1).sum()
    }

    /// How often it is entered, for one run of the function.
    pub fn entry_weight(&self, graph: &Graph) -> f32 {
        self.entries.iter().map(|&(from, edge)| graph[from].weight * graph[from].edges[edge].share).sum()
    }

    /// Leads the edges from outside through a new block, which has parameters like the head's.
    pub fn add_entry(&self, graph: &mut Graph) -> usize {
        let like = |register: Register| graph.body.add_register(graph.body.registers[register.index()]);
        let parameters: Vec<Register> = graph.blocks[self.head()].parameters.iter().copied().map(like).collect();
        let edge = Edge::new(self.head(), parameters.iter().copied().map(Operand::from).collect());
        let entry = graph.add(Block { parameters, ..Block::before(edge, self.entry_weight(graph)) });
        self.entries.iter().for_each(|&(from, edge)| graph[from].edges[edge].to = entry);
        entry
    }
}

impl Shape {
    pub fn new(graph: &Graph) -> Shape {
        let ways_in = graph.ways_in();
        let extents = extents(&immediate_dominators(graph, &ways_in));
        let mut shape = Shape { innermost: vec![None; ways_in.len()], ways_in, extents, loops: Vec::new() };
        let (mut seen_for, mut budget) = (vec![0; graph.blocks.len()], MOST_LOOP_BLOCKS);
        for head in (1..graph.blocks.len()).rev() {
            if !shape.ways_in[head].iter().any(|way| way.0 >= head && shape.dominates(head, way.0)) || budget == 0 {
                continue;
            }
            let (back_edges, entries): (Vec<(usize, usize)>, _) =
                shape.ways_in[head].iter().partition(|way| shape.dominates(head, way.0));
            let (mut blocks, mut pending): (_, Vec<usize>) = (vec![head], back_edges.iter().map(|way| way.0).collect());
            seen_for[head] = head;
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut seen_for[block], head) != head {
                    blocks.push(block);
                    pending.extend(shape.ways_in[block].iter().map(|way| way.0));
                }
            }
            blocks.sort_unstable();
            budget = budget.saturating_sub(blocks.len());
            let has_inner = blocks.iter().any(|&block| shape.innermost[block].is_some());
            blocks.iter().for_each(|&block| _ = shape.innermost[block].get_or_insert(shape.loops.len()));
            shape.loops.push(Loop { blocks, entries, back_edges, has_inner });
        }
        shape
    }

    /// Whether every path to `block` passes `dominator`.
    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        let (start, count) = self.extents[dominator];
        (start..start + count).contains(&self.extents[block].0)
    }

    /// Each block, followed by all that it dominates. A block comes after its predecessors, but for
    /// those that close a cycle.
    pub fn walk(&self) -> Vec<usize> {
        let mut order = vec![0; self.extents.len()];
        self.extents.iter().enumerate().for_each(|(block, extent)| order[extent.0] = block);
        order
    }

    pub fn loop_of(&self, block: usize) -> Option<&Loop> {
        self.innermost[block].map(|number| &self.loops[number])
    }
}

fn extents(dominators: &[usize]) -> Vec<(usize, usize)> {
    let mut extents = vec![(0, 1); dominators.len()];
    (1..dominators.len()).rev().for_each(|block| extents[dominators[block]].1 += extents[block].1);
    let mut next_free = vec![1; dominators.len()];
    for block in 1..dominators.len() {
        extents[block].0 = next_free[dominators[block]];
        next_free[dominators[block]] += extents[block].1;
        next_free[block] = extents[block].0 + 1;
    }
    extents
}

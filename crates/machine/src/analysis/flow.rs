//! The basic blocks of a function.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::{Body, Flow, Label, Op};

/// A list of numbers for each of `0..n`, all in one allocation.
#[derive(Debug)]
pub(super) struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// Sorts `(list, item)` pairs into `count` lists, keeping their order.
    pub(super) fn group(count: usize, pairs: impl DoubleEndedIterator<Item = (u32, u32)> + Clone) -> Lists {
        let mut starts = vec![0; count + 1];
        pairs.clone().for_each(|(list, _)| starts[list as usize] += 1);
        (0..count).for_each(|list| starts[list + 1] += starts[list]);
        let mut items = vec![0; starts[count] as usize];
        for (list, item) in pairs.rev() {
            starts[list as usize] -= 1;
            items[starts[list as usize] as usize] = item;
        }
        Lists { starts, items }
    }

    #[inline]
    pub(super) fn get(&self, list: usize) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.items[self.starts[list] as usize..self.starts[list + 1] as usize].iter().map(|&item| item as usize)
    }
}

/// What a profile says of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Runs {
    /// How often it has run and been counted.
    pub counted: u32,
    /// How often the function or the loop that it starts was left to code that counts nothing.
    pub handed_over: u32,
}

/// The basic blocks of a function, numbered in the order of its code. Block 0 is the entry.
///
/// Each label starts a block. If control can run off the end, the last block is empty.
#[derive(Debug)]
pub struct FlowGraph {
    starts: Vec<u32>,
    label_blocks: Vec<u32>,
    successors: Lists,
    predecessors: Lists,
    reachable: Vec<bool>,
}

impl FlowGraph {
    /// Finds the blocks of a body in which every target is placed.
    pub fn new(body: &Body) -> FlowGraph {
        let code = &body.instructions;
        let mut starts = Vec::with_capacity(2 * body.label_count as usize + 4);
        starts.push(0);
        let mut label_blocks = vec![0; body.label_count as usize];
        for (at, instruction) in code.iter().enumerate() {
            if let Some(label) = instruction.marks() {
                // The entry stays a block of its own, so that nothing jumps to it.
                if at == 0 || starts.last() != Some(&(at as u32)) {
                    starts.push(at as u32);
                }
                label_blocks[label.index()] = starts.len() as u32 - 1;
            } else if instruction.op.info().flow != Flow::Next && at + 1 < code.len() {
                starts.push(at as u32 + 1);
            }
        }
        if code.last().is_some_and(|last| last.falls_through()) {
            starts.push(code.len() as u32);
        }
        let count = starts.len();
        starts.push(code.len() as u32);

        let mut edges = Vec::with_capacity(2 * count);
        for block in 0..count as u32 {
            let last = code[starts[block as usize] as usize..starts[block as usize + 1] as usize].last();
            edges.extend(last.into_iter().flat_map(|last| last.targets()).map(|to| (block, label_blocks[to.index()])));
            if last.is_none_or(|last| last.falls_through()) && block + 1 < count as u32 {
                edges.push((block, block + 1));
            }
        }
        let successors = Lists::group(count, edges.iter().copied());
        let mut reachable = vec![false; count];
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reachable[block], true) {
                pending.extend(successors.get(block));
            }
        }
        let taken = edges.iter().filter(|(from, _)| reachable[*from as usize]);
        let predecessors = Lists::group(count, taken.map(|&(from, to)| (to, from)));
        FlowGraph { starts, label_blocks, successors, predecessors, reachable }
    }

    /// The numbers of all blocks.
    #[inline]
    pub fn blocks(&self) -> Range<usize> {
        0..self.reachable.len()
    }

    /// The positions of a block's instructions.
    #[inline]
    pub fn instructions(&self, block: usize) -> Range<usize> {
        self.starts[block] as usize..self.starts[block + 1] as usize
    }

    /// The block that holds the instruction at a position.
    pub fn block_at(&self, position: usize) -> usize {
        self.starts.partition_point(|&start| start as usize <= position) - 1
    }

    /// The block that a label starts.
    #[inline]
    pub fn block_of(&self, label: Label) -> usize {
        self.label_blocks[label.index()] as usize
    }

    /// The blocks that may run next: its targets, then the one that follows it.
    #[inline]
    pub fn successors(&self, block: usize) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.successors.get(block)
    }

    /// The reachable blocks that may have run just before, once for each edge, in order.
    #[inline]
    pub fn predecessors(&self, block: usize) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.predecessors.get(block)
    }

    /// Whether any path from the entry leads to a block.
    #[inline]
    pub fn is_reachable(&self, block: usize) -> bool {
        self.reachable[block]
    }

    /// The reachable blocks, each before its successors but for the edges that close a cycle.
    pub fn reverse_postorder(&self) -> Vec<usize> {
        let mut order = Vec::with_capacity(self.reachable.len());
        let mut seen = vec![false; self.reachable.len()];
        let mut path = vec![(0, self.successors(0))];
        while let Some((block, successors)) = path.last_mut() {
            match successors.find(|&next| !seen[next]) {
                Some(next) => {
                    seen[next] = true;
                    path.push((next, self.successors(next)));
                }
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// The edges that close a cycle, each as its source and the head of its loop.
    pub fn back_edges(&self) -> Vec<(usize, usize)> {
        let edges = || self.blocks().flat_map(|head| self.predecessors(head).map(move |source| (source, head)));
        if edges().all(|(source, head)| source < head) {
            return Vec::new();
        }
        let mut rank = vec![0; self.reachable.len()];
        self.reverse_postorder().into_iter().enumerate().for_each(|(position, block)| rank[block] = position);
        edges().filter(|&(source, head)| rank[source] >= rank[head]).collect()
    }

    /// The head, and the blocks from which it can be reached again by one of `back_edges`.
    ///
    /// If the loop can also be entered elsewhere, these include the entry of the body.
    pub fn blocks_of_loop(&self, back_edges: &[(usize, usize)], head: usize) -> BTreeSet<usize> {
        let mut blocks = BTreeSet::from([head]);
        let mut pending: Vec<usize> = back_edges.iter().filter(|edge| edge.1 == head).map(|edge| edge.0).collect();
        while let Some(block) = pending.pop() {
            if blocks.insert(block) {
                pending.extend(self.predecessors(block));
            }
        }
        blocks
    }

    /// Whether a block ends in a trap or is marked as seldom run.
    pub fn is_unlikely(&self, body: &Body, block: usize) -> bool {
        body.instructions[self.instructions(block)].iter().any(|step| matches!(step.op, Op::Trap | Op::Unlikely))
    }
}

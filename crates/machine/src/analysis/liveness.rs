//! Which registers hold a value that may yet be read.
//!
//! A table of blocks by registers would be quadratic in a huge function. So registers are followed
//! 64 at a time, from their reads back to their writes, through only the blocks in between.

use std::collections::BinaryHeap;

use super::FlowGraph;
use super::flow::Lists;
use crate::{Body, Register};

/// A read that some path from the entry reaches with the register not set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnsetRead {
    /// The position of the instruction. Later reads in the same block are not listed.
    pub position: usize,
    /// The register.
    pub register: Register,
}

/// Where each register is read and written.
#[derive(Debug)]
pub struct Liveness<'a> {
    body: &'a Body,
    graph: &'a FlowGraph,
    /// For each register, the blocks that read it before they write it.
    readers: Lists,
    /// For each register, the blocks that write it.
    writers: Lists,
}

/// The state of one group of registers in one block, a bit for each register.
#[derive(Clone, Copy, Default)]
struct Bits {
    live: u64,
    written: u64,
    unset: u64,
}

impl<'a> Liveness<'a> {
    /// Reads through the reachable code once.
    pub fn new(body: &'a Body, graph: &'a FlowGraph) -> Liveness<'a> {
        let [mut reads, mut writes] = [(); 2].map(|()| Vec::with_capacity(body.instructions.len()));
        let mut last = vec![(u32::MAX, u32::MAX); body.registers.len()];
        for block in graph.blocks().filter(|&block| graph.is_reachable(block)) {
            let stamp = block as u32;
            for instruction in &body.instructions[graph.instructions(block)] {
                for register in instruction.reads() {
                    let (read_in, written_in) = &mut last[register.index()];
                    if *written_in != stamp && std::mem::replace(read_in, stamp) != stamp {
                        reads.push((register.0, stamp));
                    }
                }
                for register in instruction.results() {
                    if std::mem::replace(&mut last[register.index()].1, stamp) != stamp {
                        writes.push((register.0, stamp));
                    }
                }
            }
        }
        let by_register = |pairs: &[(u32, u32)]| Lists::group(body.registers.len(), pairs.iter().copied());
        Liveness { body, graph, readers: by_register(&reads), writers: by_register(&writes) }
    }

    /// Whether a register is never live from one block to another.
    pub fn is_local(&self, register: Register) -> bool {
        self.readers.get(register.index()).len() == 0
    }

    /// Those of `registers` that are live at the start of each of `blocks`.
    pub fn live_at(&self, blocks: &[usize], registers: impl Iterator<Item = Register>) -> Vec<Vec<Register>> {
        let (mut live, places) =
            (vec![Vec::new(); blocks.len()], blocks.iter().map(|&block| block as u32).zip(0..blocks.len() as u32));
        let places = Lists::group(self.graph.blocks().len(), places);
        self.follow(registers, |group, bits, touched| {
            for &block in touched {
                let own = std::mem::take(&mut bits[block].live);
                places.get(block).for_each(|place| live[place].extend(members(group, own)));
            }
            true
        });
        live
    }

    /// Whether there are more than `most` pairs of a place and one of `registers` that is live at the
    /// start of its block. `places` says how many each block has.
    pub fn is_live_more_than(&self, registers: impl Iterator<Item = Register>, places: &[usize], most: usize) -> bool {
        let mut pairs = 0;
        self.follow(registers, |_, bits, touched| {
            for &block in touched {
                pairs += places[block] * std::mem::take(&mut bits[block].live).count_ones() as usize;
            }
            pairs <= most
        });
        pairs > most
    }

    /// The reads of registers that may not be set, in the order of the code.
    pub fn unset_reads(&self) -> Vec<UnsetRead> {
        let locals = (self.body.signature.parameters.len()..self.body.registers.len()).map(|at| Register(at as u32));
        let set_on_entry = |register: &Register| {
            self.writers.get(register.index()).next() == Some(0) && self.readers.get(register.index()).next() != Some(0)
        };
        let mut found = Vec::new();
        self.follow(locals.filter(|register| !set_on_entry(register)), |group, bits, _| {
            if bits[0].live == 0 {
                return true;
            }
            let mut pending = vec![(0, bits[0].live)];
            while let Some((block, arriving)) = pending.pop() {
                let new = arriving & bits[block].live & !bits[block].unset;
                if new != 0 {
                    bits[block].unset |= new;
                    pending.extend(self.graph.successors(block).map(|next| (next, new & !bits[block].written)));
                }
            }
            for (bit, &register) in group.iter().enumerate() {
                let blocks = self.readers.get(register.index()).filter(|&block| bits[block].unset >> bit & 1 == 1);
                found.extend(blocks.map(|block| (block, register)));
            }
            true
        });
        self.first_reads(found)
    }

    /// Finds the first read of each register in the block that it is paired with.
    fn first_reads(&self, mut wanted: Vec<(usize, Register)>) -> Vec<UnsetRead> {
        wanted.sort_unstable();
        let mut reads = Vec::with_capacity(wanted.len());
        for in_block in wanted.chunk_by(|a, b| a.0 == b.0) {
            let mut seen = vec![false; in_block.len()];
            for position in self.graph.instructions(in_block[0].0) {
                for register in self.body.instructions[position].reads() {
                    if let Ok(at) = in_block.binary_search_by_key(&register, |pair| pair.1)
                        && !std::mem::replace(&mut seen[at], true)
                    {
                        reads.push(UnsetRead { position, register });
                    }
                }
            }
        }
        reads
    }

    /// Calls `visit` with each group of registers, its bits at the start of every block, and the
    /// blocks that have any, for as long as it asks for more.
    fn follow(
        &self,
        registers: impl Iterator<Item = Register>,
        mut visit: impl FnMut(&[Register], &mut [Bits], &[usize]) -> bool,
    ) {
        let registers: Vec<Register> = registers.filter(|&register| !self.is_local(register)).collect();
        if registers.is_empty() {
            return;
        }
        let mut bits = vec![Bits::default(); self.graph.blocks().len()];
        let mut touched = Vec::with_capacity(2 * bits.len());
        // Last block first, so that the registers of a group travel together.
        let mut pending = BinaryHeap::with_capacity(bits.len());
        for group in registers.chunks(64) {
            for (bit, register) in group.iter().enumerate() {
                for block in self.writers.get(register.index()) {
                    bits[block].written |= 1 << bit;
                    touched.push(block);
                }
                for block in self.readers.get(register.index()) {
                    bits[block].live |= 1 << bit;
                    pending.push(block);
                }
            }
            while let Some(block) = pending.pop() {
                touched.push(block);
                for before in self.graph.predecessors(block) {
                    let new = bits[block].live & !bits[before].written & !bits[before].live;
                    if new != 0 {
                        bits[before].live |= new;
                        pending.push(before);
                    }
                }
            }
            if !visit(group, &mut bits, &touched) {
                return;
            }
            touched.drain(..).for_each(|block| bits[block] = Bits::default());
        }
    }
}

fn members(group: &[Register], mut bits: u64) -> impl Iterator<Item = Register> {
    std::iter::from_fn(move || {
        let lowest = group.get(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(*lowest)
    })
}

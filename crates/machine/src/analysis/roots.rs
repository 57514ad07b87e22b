//! Which references the collector must see and update, wherever it can run.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{FlowGraph, Liveness};
use crate::{Body, Kind, Register};

/// The live reference registers of a lowered body.
#[derive(Debug, Default)]
pub struct Roots {
    at_start: Vec<Vec<Register>>,
    across: FxHashMap<usize, Vec<Register>>,
}

impl Roots {
    /// Finds them. It costs next to nothing in a body without references.
    pub fn new(body: &Body) -> Roots {
        if !body.registers.contains(&Kind::Ref) {
            return Roots::default();
        }
        let graph = FlowGraph::new(body);
        let is_reference = |register: &Register| body.registers[register.index()] == Kind::Ref;
        let references = (0..body.registers.len() as u32).map(Register).filter(is_reference);
        let at_start = Liveness::new(body, &graph).live_at(&graph.blocks().collect::<Vec<_>>(), references);
        let mut across = FxHashMap::default();
        for block in graph.blocks() {
            let positions = graph.instructions(block);
            let Some(first) = positions.clone().find(|&at| body.instructions[at].op.may_collect()) else { continue };
            let mut live: BTreeSet<Register> =
                graph.successors(block).flat_map(|next| &at_start[next]).copied().collect();
            for position in (first..positions.end).rev() {
                let instruction = &body.instructions[position];
                instruction.results().for_each(|result| _ = live.remove(&result));
                if instruction.op.may_collect() && !live.is_empty() {
                    across.insert(position, live.iter().copied().collect());
                }
                live.extend(instruction.reads().filter(is_reference));
            }
        }
        Roots { at_start, across }
    }

    /// Those at the start of a block.
    pub fn at_start(&self, block: usize) -> &[Register] {
        self.at_start.get(block).map_or(&[], Vec::as_slice)
    }

    /// Those that keep their value across the instruction at a position, if it
    /// [may collect](crate::Op::may_collect).
    #[inline]
    pub fn across(&self, position: usize) -> &[Register] {
        if self.across.is_empty() { &[] } else { self.across.get(&position).map_or(&[], Vec::as_slice) }
    }
}

//! Makes the checks of a stack's floor once, for all the calls that a function has inlined.
//!
//! They compare a parameter, less a constant, with a word of the context. If the deepest would
//! fail, the function runs as it was before inlining.

use rootstock_machine::{Instruction, Op, Operand, Register};
use rustc_hash::FxHashMap;

use crate::effects::Surroundings;
use crate::frequency::Weighted;
use crate::graph::{Block, Edge, Graph};
use crate::guard::{Guard, passing_edge};

/// How many checks a run must be spared.
const LEAST_SAVING: f32 = 2.5;

const LARGEST_FUNCTION: usize = 1000;

/// `original` gives the function before inlining.
pub(crate) fn check_floor_once(around: &Surroundings, mut graph: Graph, original: impl FnOnce() -> Weighted) -> Graph {
    let is_harmless = |instruction: &&Instruction| around.effects(instruction).is_nothing();
    let early = graph[0].code.iter().take_while(is_harmless);
    let words: Vec<Instruction> = early.filter(|instruction| instruction.op == Op::ContextGet).cloned().collect();
    let sums = graph.blocks.iter().flat_map(|block| &block.code).filter(|instruction| instruction.op == Op::Add);
    let is_parameter =
        |value: Operand| value.register().is_some_and(|one| one.index() < graph.body.signature.parameters.len());
    let depths: FxHashMap<Operand, (Operand, i64)> = sums
        .filter(|sum| {
            is_parameter(sum.inputs()[0]) && graph.body.kind_of(sum.operands[0]) == Some(rootstock_machine::Kind::I32)
        })
        .filter_map(|sum| {
            Some((sum.operands[0], (sum.inputs()[0], Some(sum.inputs()[1].word()? as i64).filter(|&added| added < 0)?)))
        })
        .collect();
    let check = |block: usize| {
        let (Op::JumpLt, &[value, floor]) = (graph[block].exit.op, graph[block].exit.inputs()) else { return None };
        let word = words
            .iter()
            .position(|word| word.operands[0] == floor)
            .filter(|_| passing_edge(&graph, block) == Some(1))?;
        depths.get(&value).map(|&(pointer, added)| ((pointer, word), added, block))
    };
    let mut checks: Vec<_> = (0..graph.blocks.len()).filter_map(check).collect();
    let Some(&((pointer, word), ..)) = checks.first() else { return graph };
    checks.retain(|check| check.0 == (pointer, word));
    // The original would leave the references in the frame unset.
    let uses_frame = graph.blocks.iter().flat_map(|block| &block.code).any(|instruction| instruction.op == Op::HostPut);
    if checks.iter().map(|check| graph[check.2].weight).sum::<f32>() < LEAST_SAVING
        || graph.size() > LARGEST_FUNCTION
        || uses_frame
    {
        return graph;
    }

    checks.iter().for_each(|check| graph[check.2].decide(1));
    let (fast, slow) = (graph.split(0, 0), graph.absorb(Graph::new(&original())));
    graph[0] = Block::before(Edge::new(slow, Vec::new()), graph[fast].weight);
    let mut guard = Guard::new(&mut graph, 0);
    let floor = guard.repeat(&words[word], words[word].inputs());
    let [pointer, floor] = [pointer, floor].map(|value| guard.wide(Op::Extend, &[value]));
    let deepest = guard.wide(Op::Add, &[pointer, checks.iter().map(|check| check.1).min().unwrap_or(0).into()]);
    guard.require(Op::Ge, deepest, floor);
    guard.pass_to(fast);
    graph.prune();
    graph
}

impl Graph {
    /// Adds the blocks of a function with the same parameters, as seldom run, and gives its entry.
    fn absorb(&mut self, other: Graph) -> usize {
        let (parameters, first_block) = (self.body.signature.parameters.len(), self.blocks.len());
        let shift = (self.body.registers.len() - parameters) as u32;
        let renumber = |register: &mut Register| register.0 += if register.index() < parameters { 0 } else { shift };
        self.body.registers.extend(&other.body.registers[parameters..]);
        for mut block in other.blocks {
            let own = block.code.iter_mut().chain([&mut block.exit]).flat_map(|instruction| &mut instruction.operands);
            for operand in own.chain(block.edges.iter_mut().flat_map(|edge| &mut edge.arguments)) {
                if let Operand::Register(register) = operand {
                    renumber(register);
                }
            }
            block.parameters.iter_mut().for_each(renumber);
            block.edges.iter_mut().for_each(|edge| edge.to += first_block);
            self.add(Block { weight: 0.0, is_unlikely: true, ..block });
        }
        first_block
    }
}

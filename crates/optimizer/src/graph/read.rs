//! From a list of instructions to a graph in which each register is set once.

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{Body, Flow, Op, Operand, Register};

use super::{Block, Edge, Graph, plain};
use crate::frequency::Weighted;

type Shares = smallvec::SmallVec<f32, 2>;

impl Graph {
    /// A register that is set in several places becomes a parameter of each join at which it is live.
    pub fn new(code: &Weighted) -> Graph {
        let (old, flow) = (&code.body, FlowGraph::new(&code.body));
        let order = flow.reverse_postorder();
        let mut numbers = vec![0; flow.blocks().len()];
        order.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);
        let carried = Liveness::new(old, &flow).live_at(&order, old.rewritten_registers().into_iter());
        let weight = |block: usize| code.weights.get(flow.instructions(block).start).copied().unwrap_or(0.0);
        let is_unlikely: Vec<bool> = flow.blocks().map(|block| block != 0 && flow.is_unlikely(old, block)).collect();

        let mut body = Body { inlined: old.inlined.clone(), ..Body::new(old.signature.clone()) };
        let mut values: Vec<Operand> = (0..old.registers.len() as u32).map(|number| Register(number).into()).collect();
        // For a block with one predecessor, the values of the registers that are carried into it.
        let mut inherited = vec![Vec::new(); order.len()];
        let mut blocks = Vec::with_capacity(order.len());
        for (number, &block) in order.iter().enumerate() {
            let (mut parameters, mut instructions) = (Vec::new(), Vec::new());
            if flow.predecessors(block).len() > 1 {
                parameters =
                    carried[number].iter().map(|old_one| body.add_register(old.registers[old_one.index()])).collect();
                inherited[number] = parameters.iter().map(|&parameter| Operand::from(parameter)).collect();
            }
            let arriving = carried[number].iter().zip(std::mem::take(&mut inherited[number]));
            arriving.for_each(|(register, value)| values[register.index()] = value);

            let mut exit = plain(Op::Jump, &[], &[]);
            for instruction in &old.instructions[flow.instructions(block)] {
                if matches!(instruction.op, Op::Label | Op::Unlikely) {
                    continue;
                }
                let mut copy = instruction.clone();
                copy.operands.retain(|operand| operand.label().is_none());
                for input in copy.inputs_mut() {
                    *input = input.register().map_or(*input, |register| values[register.index()]);
                }
                if copy.op == Op::Set && old.kind_of(instruction.operands[0]) == old.kind_of(instruction.operands[1]) {
                    instruction.results().for_each(|result| values[result.index()] = copy.inputs()[0]);
                    continue;
                }
                for (new, result) in copy.operands.iter_mut().zip(instruction.results()) {
                    *new = body.add_register(old.registers[result.index()]).into();
                    values[result.index()] = *new;
                }
                if copy.op.info().flow == Flow::Next { instructions.push(copy) } else { exit = copy }
            }

            let likely = |next: usize| if is_unlikely[next] { 0.0 } else { 1.0 };
            let shares = if code.is_estimate {
                divide(flow.successors(block).map(likely))
            } else {
                shares(&flow, block, &weight)
            };
            let edges = flow.successors(block).zip(shares).map(|(next, share)| {
                let mut arguments = carried[numbers[next]].iter().map(|register| values[register.index()]).collect();
                if flow.predecessors(next).len() == 1 {
                    inherited[numbers[next]] = std::mem::take(&mut arguments);
                }
                Edge { to: numbers[next], arguments, share }
            });
            let (edges, is_unlikely) = (edges.collect(), is_unlikely[block]);
            blocks.push(Block { parameters, code: instructions, exit, edges, weight: weight(block), is_unlikely });
        }
        let mut graph = Graph { body, blocks, is_estimate: code.is_estimate };
        graph.prune();
        graph
    }

    /// The same function, with each register set once.
    pub fn renamed(self) -> Graph {
        Graph::new(&self.into_list())
    }
}

/// How a block's runs divide among its edges. A successor that has no other way in tells its own
/// share, and the others divide the rest by their weights.
fn shares(flow: &FlowGraph, block: usize, weight: &impl Fn(usize) -> f32) -> Shares {
    let is_alone = |next: &usize| flow.predecessors(*next).len() == 1;
    let known: f32 = flow.successors(block).filter(is_alone).map(weight).sum();
    let shared: f32 = flow.successors(block).filter(|next| !is_alone(next)).map(weight).sum();
    let rest = (weight(block) - known).max(0.0) / shared.max(f32::EPSILON);
    divide(flow.successors(block).map(|next| weight(next) * if is_alone(&next) { 1.0 } else { rest }))
}

/// Scales some amounts so that they add up to one.
fn divide(amounts: impl Iterator<Item = f32>) -> Shares {
    let amounts: Shares = amounts.map(|amount| amount.max(f32::MIN_POSITIVE.sqrt())).collect();
    let sum: f32 = amounts.iter().sum();
    amounts.into_iter().map(|amount| amount / sum).collect()
}

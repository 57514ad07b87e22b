//! From a graph back to a list of instructions.

use rootstock_machine::{Instruction, Label, Op, Operand, operands};

use super::{Edge, Graph, plain};
use crate::frequency::Weighted;

/// The copies for a branch that is taken more seldom than this are kept out of line.
const LEAST_SHARE: f32 = 0.4;

impl Graph {
    /// An edge becomes copies and a jump. One that leads from a branch to a join gets a block for
    /// that, whose weight keeps its share.
    pub fn into_list(mut self) -> Weighted {
        let mut ways_in = vec![0; self.blocks.len()];
        self.blocks.iter().flat_map(|block| &block.edges).for_each(|edge| ways_in[edge.to] += 1);
        let parameters: Vec<_> = self.blocks.iter_mut().map(|block| std::mem::take(&mut block.parameters)).collect();
        let mut is_parameter = vec![false; self.body.registers.len()];
        parameters.iter().flatten().for_each(|parameter| is_parameter[parameter.index()] = true);
        let is_unlikely: Vec<bool> = self.blocks.iter().map(|block| block.is_unlikely).collect();
        let mut out = Weighted { body: self.body, weights: Vec::new(), is_estimate: self.is_estimate };
        out.body.label_count = self.blocks.len() as u32;
        let follow = |out: &mut Weighted, edge: &Edge, next: usize, weight: f32| {
            let copies = || parameters[edge.to].iter().zip(&edge.arguments);
            let is_overwritten = |value: Operand| value.register().is_some_and(|read| is_parameter[read.index()]);
            let mut late = Vec::new();
            for (&parameter, &argument) in copies().filter(|&(&parameter, &argument)| argument != parameter.into()) {
                let mut value = argument;
                if is_overwritten(argument) {
                    let kept = out.body.add_register(out.body.registers[parameter.index()]);
                    out.push(plain(Op::Set, &[kept], &[argument]), weight);
                    value = kept.into();
                }
                late.push(plain(Op::Set, &[parameter], &[value]));
            }
            late.extend((edge.to != next).then(|| plain(Op::Jump, &[], &operands![Label(edge.to as u32)])));
            late.into_iter().for_each(|instruction| out.push(instruction, weight));
        };
        for (number, block) in self.blocks.into_iter().enumerate() {
            let (weight, mut exit) = (block.weight, block.exit);
            let mark = (number != 0).then(|| Instruction::label(Label(number as u32)));
            let start = mark.into_iter().chain(block.is_unlikely.then(|| plain(Op::Unlikely, &[], &[])));
            start.chain(block.code).for_each(|instruction| out.push(instruction, weight));
            if exit.op == Op::Jump {
                // The entry keeps its jump, which holds its weight.
                follow(&mut out, &block.edges[0], if number == 0 { 0 } else { number + 1 }, weight);
                continue;
            }
            let (jumps, falls) = block.edges.split_at(if exit.falls_through() { 1 } else { block.edges.len() });
            let mut asides = Vec::new();
            for edge in jumps {
                let is_direct = ways_in[edge.to] == 1 && edge.arguments.is_empty();
                let label = if is_direct { Label(edge.to as u32) } else { out.body.add_label() };
                exit.operands.push(label.into());
                asides.extend((!is_direct).then_some((label, edge)));
            }
            out.push(exit, weight);
            let is_rare = |edge: &Edge| block.is_unlikely || is_unlikely[edge.to];
            for edge in falls {
                let is_next = asides.is_empty() && ways_in[edge.to] == 1 && edge.to == number + 1;
                if is_rare(edge) && !is_next {
                    out.push(plain(Op::Unlikely, &[], &[]), weight * edge.share);
                }
                follow(&mut out, edge, if is_next { number + 1 } else { 0 }, weight * edge.share);
            }
            for (label, edge) in asides {
                out.push(Instruction::label(label), weight * edge.share);
                if is_rare(edge) || edge.share < LEAST_SHARE && falls.iter().any(|next| next.to > number) {
                    out.push(plain(Op::Unlikely, &[], &[]), weight * edge.share);
                }
                follow(&mut out, edge, 0, weight * edge.share);
            }
        }
        out
    }
}

//! The last pass, which puts blocks and instructions where the back end makes the best code of them.

use rootstock_machine::{Body, Instruction, Kind, Op, Operand, Register};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Shape};

/// A way that is taken more seldom than this is moved out of line.
const LEAST_SHARE: f32 = 0.15;

/// Each addition of a constant, by its result, with the loop that it is in.
type Sums = FxHashMap<Register, (Instruction, Option<usize>)>;

pub(crate) fn arrange(graph: &mut Graph) {
    let shape = Shape::new(graph);
    add_constants_late(graph, &shape);
    graph.drop_unused();
    move_rare_blocks_away(graph, &shape);
    (0..graph.blocks.len()).for_each(|block| fall_through_to_likelier(graph, &shape, block));
}

/// Adds a constant, or shifts by one, just where the result is wanted, and again after a call or in another block of the
/// same loop. That is cheaper than to hold the sum in a register, often beside the value itself.
fn add_constants_late(graph: &mut Graph, shape: &Shape) {
    let Graph { body, blocks, .. } = graph;
    let mut sums = Sums::default();
    for (number, block) in blocks.iter_mut().enumerate() {
        let (mut code, mut own) = (Vec::with_capacity(block.code.len()), Vec::new());
        let mut at_hand = FxHashMap::<Register, Register>::default();
        let home = shape.innermost[number];
        let supply =
            |input: &mut Operand, body: &mut Body, code: &mut Vec<_>, at_hand: &mut FxHashMap<_, _>, sums: &Sums| {
                let Some(register) = input.register() else { return };
                let Some((sum, _)) = sums.get(&register).filter(|sum| sum.1 == home) else { return };
                *input = Operand::Register(*at_hand.entry(register).or_insert_with(|| {
                    let again = body.add_register(body.kind_of_instruction(sum));
                    code.push(sum.derive(sum.op, &[again], sum.inputs()));
                    again
                }));
            };
        for mut instruction in std::mem::take(&mut block.code) {
            instruction.inputs_mut().iter_mut().for_each(|input| supply(input, body, &mut code, &mut at_hand, &sums));
            if instruction.op == Op::Call {
                at_hand.clear();
            }
            let is_integer = |input: &Operand| body.kind_of(*input).is_some_and(Kind::is_integer);
            let is_offset = matches!(instruction.op, Op::Add | Op::Shl) && instruction.inputs()[1].word().is_some();
            match instruction.result().filter(|_| is_offset && instruction.inputs().iter().all(is_integer)) {
                Some(result) => {
                    sums.insert(result, (instruction.clone(), home));
                    own.push(instruction);
                }
                None => code.push(instruction),
            }
        }
        block.inputs_mut().for_each(|input| supply(input, body, &mut code, &mut at_hand, &sums));
        // For other loops. One that is at hand is not computed twice.
        for sum in own {
            let results: Vec<Register> = sum.results().collect();
            code.push(
                at_hand.get(&results[0]).map_or(sum.clone(), |&same| sum.derive(Op::Set, &results, &[same.into()])),
            );
        }
        block.code = code;
    }
}

fn move_rare_blocks_away(graph: &mut Graph, shape: &Shape) {
    for (block, ways) in shape.ways_in.iter().enumerate().skip(1) {
        let is_rare = |&(from, edge): &(usize, usize)| {
            let is_seldom_taken =
                graph[from].is_branch() && graph[from].edges[edge].share < LEAST_SHARE && ways.len() == 1;
            shape.innermost[from] == shape.innermost[block] && (graph[from].is_unlikely || is_seldom_taken)
        };
        // A request from such a block saves every register.
        let asks =
            graph[block].code.iter().any(|instruction| matches!(instruction.op, Op::Service | Op::Fill | Op::Copy));
        graph[block].is_unlikely |= !asks && ways.iter().all(is_rare);
    }
}

/// The back end puts the block that a branch falls into next. That should be in the same loop.
fn fall_through_to_likelier(graph: &mut Graph, shape: &Shape, block: usize) {
    let Some(opposite) = graph[block].exit.op.negated(graph.body.kind_of_instruction(&graph[block].exit)) else {
        return;
    };
    let [taken, other] = [0, 1].map(|side| {
        let edge = &graph[block].edges[side];
        (!graph[edge.to].is_unlikely, shape.loop_of(block).is_some_and(|round| round.contains(edge.to)), edge.share)
    });
    if taken > other {
        graph[block].exit.op = opposite;
        graph[block].edges.swap(0, 1);
    }
}

//! Inlining: the calls that save the most for their size, until a budget is spent.
//!
//! It is ours because Cranelift's drops the source of what it inlines.

use std::collections::BinaryHeap;
use std::rc::Rc;

use rootstock_machine::{Body, FunctionId, Inlined, Instruction, Label, Op, Operand, Register, Value, operands};
use rustc_hash::FxHashMap;

use crate::Library;
use crate::frequency::Weighted;
use crate::peel::peel;

/// About what a call costs, in instructions. A callee of this size is inlined wherever it runs.
const CALL_SIZE: usize = 10;
const LARGEST_CALLEE: usize = 250;

/// A call that is not inlined may still get the [quick way](peel) through its callee.
const LARGEST_PEELED: usize = 500;
const MOST_PEELED: usize = 24;

/// How many instructions a function may gain, beyond as many as it has.
const BUDGET: usize = 350;
const LARGEST_BUDGET: usize = 3000;

/// A call must run at least this often for each instruction that it adds.
const LEAST_BENEFIT: f32 = 0.002;
const DEEPEST: usize = 8;

/// How many copies of a function may lie inside one another without a profile. An estimate takes
/// each level to run at least as often as the last, and would spend the budget on one branch.
const DEEPEST_ESTIMATED_RECURSION: usize = 2;

/// The root function, or a call that is to be inlined.
struct Node {
    code: Rc<Weighted>,
    /// How often it runs for one run of the root.
    scale: f32,
    /// The functions from the root, which is left out, down to this one.
    path: Vec<FunctionId>,
    /// The node for each inlined call, by its position.
    calls: FxHashMap<usize, usize>,
}

pub(crate) fn inline(library: &Library, root: Weighted) -> Weighted {
    let nodes = plan(library, root);
    let Weighted { body, is_estimate, .. } = &*nodes[0].code;
    let mut out = Weighted { body: Body::new(body.signature.clone()), weights: Vec::new(), is_estimate: *is_estimate };
    out.body.registers.clear();
    expand(&nodes, 0, None, &mut out);
    out
}

fn plan(library: &Library, root: Weighted) -> Vec<Node> {
    let mut budget = (BUDGET + root.body.instructions.len()).min(LARGEST_BUDGET);
    let mut nodes = vec![Node { code: Rc::new(root), scale: 1.0, path: Vec::new(), calls: FxHashMap::default() }];
    let mut bodies = FxHashMap::<FunctionId, Rc<Weighted>>::default();
    // Floats that are not negative are in the order of their bits.
    let mut candidates = BinaryHeap::<(u32, usize, usize, FunctionId)>::new();
    let mut declined = Vec::new();
    let mut surveyed = 0;
    loop {
        for (index, node) in nodes.iter().enumerate().skip(surveyed) {
            let calls = node.code.body.instructions.iter().enumerate().filter(|(_, call)| call.op == Op::Call);
            candidates.extend(calls.filter_map(|(position, call)| {
                let callee = call.callee()?;
                let size = library.inline_size(callee).filter(|&size| size <= LARGEST_PEELED)?;
                let benefit = node.scale * node.code.weights[position] / size.saturating_sub(CALL_SIZE).max(1) as f32;
                (benefit >= LEAST_BENEFIT).then_some((benefit.to_bits(), index, position, callee))
            }));
        }
        surveyed = nodes.len();
        let Some((_, caller, position, callee)) = candidates.pop() else { break };
        let code = bodies.entry(callee).or_insert_with(|| Rc::new(Weighted::of(library, callee))).clone();
        let path = &nodes[caller].path;
        let copies = path.iter().filter(|&&outer| outer == callee).count();
        let is_shallow = path.len() < DEEPEST && !(code.is_estimate && copies >= DEEPEST_ESTIMATED_RECURSION);
        // A tail call must still free its caller's frame.
        let is_inlinable = code.body.instructions.iter().all(|instruction| instruction.op != Op::TailCall);
        let size = code.body.instructions.iter().filter(|instruction| instruction.op != Op::Label).count();
        if is_shallow && is_inlinable && size <= budget.min(LARGEST_CALLEE) {
            budget -= size;
            add(&mut nodes, caller, position, callee, code);
        } else if declined.len() < MOST_PEELED {
            declined.push((caller, position, callee));
        }
    }
    let mut quick_ways = FxHashMap::<FunctionId, Option<Rc<Weighted>>>::default();
    for (caller, position, callee) in declined {
        if let Some(code) =
            quick_ways.entry(callee).or_insert_with(|| peel(library, &bodies[&callee], callee).map(Rc::new))
        {
            add(&mut nodes, caller, position, callee, code.clone());
        }
    }
    nodes
}

fn add(nodes: &mut Vec<Node>, caller: usize, position: usize, callee: FunctionId, code: Rc<Weighted>) {
    let new = nodes.len();
    let Node { code: outer, scale, path, calls } = &mut nodes[caller];
    calls.insert(position, new);
    let (scale, path) = (*scale * outer.weights[position], [path, &[callee][..]].concat());
    nodes.push(Node { code, scale, path, calls: FxHashMap::default() });
}

/// Writes out a node in place of `call`, whose operands are already those of `out`.
fn expand(nodes: &[Node], node: usize, call: Option<(&Instruction, FunctionId)>, out: &mut Weighted) {
    let Node { code, scale, calls, .. } = &nodes[node];
    let (first_register, first_label) = (out.body.registers.len() as u32, out.body.label_count);
    out.body.registers.extend(&code.body.registers);
    out.body.label_count += code.body.label_count;
    let (after, mut inlined) = (out.body.add_label(), None);
    if let Some((call, callee)) = call {
        inlined = Some(out.body.inlined.len() as u32);
        out.body.inlined.push(Inlined { callee, span: call.span, parent: call.inlined });
        for (&argument, parameter) in call.inputs()[1..].iter().zip(first_register..) {
            out.push(call.derive(Op::Set, &[Register(parameter)], &[argument]), *scale);
        }
    }
    for (position, instruction) in code.body.instructions.iter().enumerate() {
        let weight = scale * code.weights[position];
        let mut copy = Instruction { inlined, ..instruction.clone() };
        for operand in &mut copy.operands {
            match operand {
                Operand::Register(Register(number)) => *number += first_register,
                Operand::Value(Value::Label(Label(number))) => *number += first_label,
                Operand::Value(_) => {}
            }
        }
        match (call, calls.get(&position).zip(copy.callee())) {
            (_, Some((&inner, callee))) => expand(nodes, inner, Some((&copy, callee)), out),
            (Some((call, _)), _) if copy.op == Op::Return => {
                for (result, &value) in call.results().zip(copy.inputs()) {
                    out.push(copy.derive(Op::Set, &[result], &[value]), weight);
                }
                out.push(copy.derive(Op::Jump, &[], &operands![after]), weight);
            }
            _ => out.push(copy, weight),
        }
    }
    if call.is_some() {
        out.push(Instruction::label(after), *scale);
    }
}

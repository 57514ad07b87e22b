//! Laying out basic blocks so that each `cjump` is followed by its false label.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Lifter;
use crate::syntax::{Ast, Form, Name, NodeId};

struct Block {
    /// Only the first block has none.
    label: Option<Name>,
    /// Its label and its statements, but for a last jump.
    nodes: Range<NodeId>,
    exit: Exit,
}

#[derive(Clone, Copy)]
enum Exit {
    /// To a label, by the jump or the label at this node.
    To(Name, NodeId),
    /// By the `cjump` at this node, to its true or its false label.
    Either(NodeId, [Name; 2]),
    /// It is the routine's last.
    Return,
}

/// Adds a routine's lifted statements to `linear`.
pub(super) fn schedule(lifter: &mut Lifter, statements: Range<NodeId>, linear: &mut Ast) {
    let blocks = blocks(&lifter.flat, statements);
    let order = order(&blocks);
    for (position, &index) in order.iter().enumerate() {
        let next = order.get(position + 1).and_then(|&next| blocks[next].label);
        linear.append(&lifter.flat, blocks[index].nodes.clone());
        match blocks[index].exit {
            Exit::To(label, node) if Some(label) != next => jump(linear, label, lifter.flat.span(node).range()),
            Exit::Either(node, labels) => branch(lifter, node, labels, next, linear),
            Exit::To(..) | Exit::Return => {}
        }
    }
}

/// The blocks in their first order, less the statements that follow a jump and no label.
fn blocks(flat: &Ast, statements: Range<NodeId>) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut open = Some((None, statements.start));
    for node in flat.siblings(statements.clone()) {
        let (exit, opens) = match flat.form(node) {
            Form::Label(label) => (Some(Exit::To(label, node)), Some((Some(label), node))),
            Form::Jump => (flat.named(node + 1).map(|label| Exit::To(label, node)), None),
            Form::CJump(_) => {
                let [yes, no] = flat.branches(node).map(|label| flat.named(label));
                (yes.zip(no).map(|labels| Exit::Either(node, labels.into())), None)
            }
            _ => (None, None),
        };
        if let Some(exit) = exit {
            let closed = std::mem::replace(&mut open, opens);
            blocks.extend(closed.map(|(label, start)| Block { label, nodes: start..node, exit }));
        }
    }
    blocks.extend(open.map(|(label, start)| Block { label, nodes: start..statements.end, exit: Exit::Return }));
    blocks
}

/// Follows each block by a successor for as long as one is not yet placed. The return comes last.
fn order(blocks: &[Block]) -> Vec<usize> {
    let by_label: FxHashMap<Name, usize> =
        blocks.iter().zip(0..).filter_map(|(block, at)| Some((block.label?, at))).collect();
    let last = blocks.iter().position(|block| matches!(block.exit, Exit::Return));
    let mut placed = Vec::from_fn(blocks.len(), |index| Some(index) == last);
    let mut order = Vec::with_capacity(blocks.len());
    for start in 0..blocks.len() {
        let mut next = Some(start).filter(|&start| !placed[start]);
        while let Some(index) = next {
            placed[index] = true;
            order.push(index);
            let successors = match blocks[index].exit {
                Exit::To(label, _) => [Some(label), None],
                Exit::Either(_, [yes, no]) => [Some(no), Some(yes)],
                Exit::Return => [None; 2],
            };
            // The earlier one first, which keeps a loop's body in one piece.
            next = successors
                .iter()
                .flatten()
                .filter_map(|label| by_label.get(label).copied())
                .filter(|&to| !placed[to])
                .min();
        }
    }
    order.extend(last);
    order
}

fn jump(linear: &mut Ast, label: Name, bytes: Range<usize>) {
    let jump = linear.push(Form::Jump, bytes.clone());
    linear.push(Form::Name(label), bytes.clone());
    linear.close(jump, bytes.end);
}

/// Writes a `cjump` that the label `next` will follow.
fn branch(lifter: &mut Lifter, node: NodeId, [yes, no]: [Name; 2], next: Option<Name>, linear: &mut Ast) {
    let (Form::CJump(relation), bytes) = (lifter.flat.form(node), lifter.flat.span(node).range()) else { return };
    let (relation, labels, detour) = match relation.negated() {
        _ if next == Some(no) => (relation, [yes, no], None),
        Some(negated) if next == Some(yes) => (negated, [no, yes], None),
        _ => {
            let detour = lifter.fresh('L');
            (relation, [yes, detour], Some(detour))
        }
    };
    let cjump = linear.push(Form::CJump(relation), bytes.clone());
    linear.append(&lifter.flat, node + 1..lifter.flat.branches(node)[0]);
    for label in labels {
        linear.push(Form::Name(label), bytes.clone());
    }
    linear.close(cjump, bytes.end);
    if let Some(detour) = detour {
        linear.push(Form::Label(detour), bytes.clone());
        jump(linear, no, bytes);
    }
}

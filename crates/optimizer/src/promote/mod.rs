//! Keeps in registers what a loop would read again and again: frame slots, static links, fields.
//!
//! Any store may hit any cell, so the loop gets a fast copy, and stays as it is for when that cannot
//! go on:
//!
//! ```text
//! entry:  if a cell is outside memory, or two may be one, go to the slow loop
//!         read each cell into its register
//! fast:   loads of cells are copies; stores to cells also set the register
//!         after any other store near the cells, or a call, go on at that place in the slow loop
//! slow:   the loop as it was
//! ```
//!
//! Memory is always up to date, so a trap needs nothing undone.

mod cells;
mod entry;

use std::collections::BTreeSet;

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::semantics::Access;
use rootstock_machine::{Group, Instruction, Kind, Label, Op, Operand, Value, operands};
use rootstock_source::Span;
use rustc_hash::FxHashMap;

use self::cells::{Cells, Loop};
use self::entry::Entry;
use crate::Library;
use crate::frequency::Weighted;
use crate::loops::blocks_of_loop;
use crate::tidy::tidy;

const LARGEST_LOOP: usize = 400;
const LARGEST_BODY: usize = 3000;
const MOST_LOOPS: usize = 8;

/// The registers for cells that are worth their while.
const MOST_CELLS: usize = 10;

/// How many loads must be saved for each cell that is read on entry, and for each check of a store.
const LOADS_PER_CELL: f32 = 3.0;
const LOADS_PER_CHECK: f32 = 1.0;

/// How seldom a round may leave the fast loop.
const RAREST_CALL: f32 = 0.002;

fn is_store(instruction: &Instruction) -> bool {
    Access::of(instruction.op, Kind::I32).is_some() && instruction.result_count == 0
}

pub(crate) fn promote(library: &impl Library, mut code: Weighted) -> Weighted {
    let changes_memory = |instruction: &Instruction| match instruction.op {
        Op::Tick => library.steps_run_other_code(),
        op => op.may_collect() || op.info().group == Group::Thread,
    };
    for _ in 0..MOST_LOOPS {
        match (code.body.instructions.len() <= LARGEST_BODY)
            .then(|| promote_one(library, &code, &changes_memory))
            .flatten()
        {
            Some(faster) => code = tidy(faster),
            None => break,
        }
    }
    code
}

/// Does the first loop that gains, outer ones before inner ones.
fn promote_one(
    library: &impl Library,
    code: &Weighted,
    changes_memory: &dyn Fn(&Instruction) -> bool,
) -> Option<Weighted> {
    let (body, graph) = (&code.body, &FlowGraph::new(&code.body));
    let back_edges = graph.back_edges();
    if back_edges.is_empty() {
        return None;
    }
    let (order, liveness) = (graph.reverse_postorder(), Liveness::new(body, graph));
    let weight = |block: usize| code.weights.get(graph.instructions(block).start).copied().unwrap_or(0.0);
    let mut heads =
        order.iter().copied().filter(|&head| weight(head) > 1.0 && back_edges.iter().any(|edge| edge.1 == head));
    heads.find_map(|head| {
        let members = Some(blocks_of_loop(graph, &back_edges, head)).filter(|members| !members.contains(&0))?;
        let blocks: Vec<usize> = order.iter().copied().filter(|block| members.contains(block)).collect();
        let mut round = Loop { body, graph, blocks, carried: BTreeSet::new() };
        let weight_of = |chosen: &dyn Fn(usize) -> bool| {
            round.positions().filter(|&at| chosen(at)).map(|at| code.weights[at]).sum::<f32>()
        };
        let calls = weight_of(&|at| changes_memory(&body.instructions[at]));
        (round.positions().count() <= LARGEST_LOOP && calls <= RAREST_CALL * weight(head)).then_some(())?;
        let written: BTreeSet<_> = round.positions().flat_map(|at| body.instructions[at].results()).collect();
        round.carried = liveness.live_at(&[head], written.into_iter()).concat().into_iter().collect();

        let entries: f32 = graph.predecessors(head).filter(|before| !members.contains(before)).map(weight).sum();
        let cells = worthwhile_cells(code, &round, entries.min(weight(head) / 4.0))?;
        Some(version(code, &round, &cells, library.memory_size()?, changes_memory))
    })
}

fn worthwhile_cells(code: &Weighted, round: &Loop, entries: f32) -> Option<Cells> {
    let all = &code.body.instructions;
    let other_stores = |cells: &Cells| -> Vec<usize> {
        round.positions().filter(|at| is_store(&all[*at]) && !cells.accesses.contains_key(at)).collect()
    };
    // An element of an array is likely to lie near the places that other stores hit.
    let cells =
        Some(round.cells(true)).filter(|cells| other_stores(cells).is_empty()).unwrap_or_else(|| round.cells(false));
    let distinct: Vec<_> = cells.accesses.values().collect::<BTreeSet<_>>().into_iter().collect();
    let overlap = distinct
        .windows(2)
        .any(|pair| pair[0].group == pair[1].group && pair[0].offset + pair[0].kind.bytes() as i32 > pair[1].offset);
    let saved: f32 = cells.accesses.keys().filter(|&&at| !is_store(&all[at])).map(|&at| code.weights[at]).sum();
    let checks: f32 = other_stores(&cells).into_iter().map(|at| code.weights[at]).sum();
    let cost = LOADS_PER_CELL * entries * distinct.len() as f32 + LOADS_PER_CHECK * checks;
    (!overlap && distinct.len() <= MOST_CELLS && saved > cost).then_some(cells)
}

fn version(
    code: &Weighted,
    round: &Loop,
    cells: &Cells,
    memory_size: u64,
    changes_memory: &dyn Fn(&Instruction) -> bool,
) -> Weighted {
    let (body, graph, head) = (round.body, round.graph, round.blocks[0]);
    let mut out = Weighted { body: body.clone(), weights: Vec::new(), is_estimate: code.is_estimate };
    out.body.instructions.clear();
    let plain = |op, inputs: &[Operand]| Instruction::new(op, &[], inputs, Span::NONE);
    let is_member = |block: &usize| round.blocks.contains(block);
    let [slow, fast]: [Vec<Label>; 2] = [(); 2].map(|()| graph.blocks().map(|_| out.body.add_label()).collect());
    let entry_label = out.body.add_label();
    let leaves_at = |at: &usize| {
        changes_memory(&body.instructions[*at]) || is_store(&body.instructions[*at]) && !cells.accesses.contains_key(at)
    };
    let resumptions: FxHashMap<usize, Label> =
        round.positions().filter(leaves_at).map(|at| (at, out.body.add_label())).collect();
    let aimed = |instruction: &Instruction, label_of: &dyn Fn(usize) -> Label| {
        let mut copy = instruction.clone();
        for operand in &mut copy.operands {
            if let Operand::Value(Value::Label(label)) = operand {
                *label = label_of(graph.block_of(*label));
            }
        }
        copy
    };
    let code_of = |block| graph.instructions(block).filter(|&at| body.instructions[at].op != Op::Label);
    let falls_through =
        |block| body.instructions[graph.instructions(block)].last().is_none_or(Instruction::falls_through);

    for block in graph.blocks().filter(|&block| graph.is_reachable(block)) {
        let label_of = |target| if target == head && !is_member(&block) { entry_label } else { slow[target] };
        let weight = |at: usize| if is_member(&block) { 0.0 } else { code.weights[at] };
        let first = weight(graph.instructions(block).start);
        let mark = |out: &mut Weighted, label| {
            out.push(Instruction::label(label), first);
            if is_member(&block) {
                out.push(plain(Op::Unlikely, &[]), 0.0);
            }
        };
        mark(&mut out, slow[block]);
        for at in code_of(block) {
            out.push(aimed(&body.instructions[at], &label_of), weight(at));
            resumptions.get(&at).inspect(|&&label| mark(&mut out, label));
        }
        if falls_through(block) {
            out.push(plain(Op::Jump, &operands![label_of(block + 1)]), first);
        }
    }

    out.push(Instruction::label(entry_label), 1.0);
    let entry = Entry::write(&mut out, cells, memory_size, slow[head]);
    out.push(plain(Op::Jump, &operands![fast[head]]), 1.0);
    let label_of = |target| if is_member(&target) { fast[target] } else { slow[target] };
    for block in graph.blocks().filter(is_member) {
        let first = code.weights[graph.instructions(block).start];
        out.push(Instruction::label(fast[block]), first);
        for at in code_of(block) {
            let (copy, weight) = (aimed(&body.instructions[at], &label_of), code.weights[at]);
            match (cells.accesses.get(&at), resumptions.get(&at)) {
                (Some(cell), _) => entry.access(&mut out, cell, copy, weight),
                (_, Some(&resume)) if changes_memory(&copy) => {
                    [copy, plain(Op::Jump, &operands![resume])].into_iter().for_each(|step| out.push(step, weight));
                }
                (_, Some(&resume)) => entry.checked_store(&mut out, copy, resume, weight),
                _ => out.push(copy, weight),
            }
        }
        if falls_through(block) {
            out.push(plain(Op::Jump, &operands![label_of(block + 1)]), first);
        }
    }
    out
}

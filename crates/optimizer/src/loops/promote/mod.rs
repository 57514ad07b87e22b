//! Keeps in registers what a loop would read again and again: frame slots, static links, fields.
//!
//! Any store may hit any cell, so the loop gets a fast copy, and stays as it is for when that cannot
//! go on:
//!
//! ```text
//! entry:  if a cell is outside memory, two may be one, or a check will fail, go to the slow loop
//!         read each cell into its register
//! fast:   loads of cells are copies; stores to cells also set the register
//!         after any other store near the cells, go on at that place in the slow loop
//!         for a call, finish the round in the slow loop, and then go to the entry
//! slow:   the loop as it was
//! ```
//!
//! Memory is always up to date, so a trap needs nothing undone.

mod cells;
mod entry;

use std::collections::BTreeMap;

use rootstock_machine::{Kind, Op, Operand, Register, operands};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::cells::{Cell, Cells};
use self::entry::Entry;
use super::{is_hot, least_saving_per_instruction, with_entries};
use crate::effects::{Surroundings, is_store};
use crate::graph::{Block, Edge, Graph, Loop, plain};
use crate::guard::{Guard, passing_edge};
use crate::simplify::simplify;

const LARGEST_LOOP: usize = 400;

/// No loop is copied in a function that has grown this large.
const LARGEST_FUNCTION: usize = 3000;

/// How many loops, one inside another, may each get a fast copy.
const DEEPEST: usize = 3;

const MOST_CELLS: usize = 20;
const MOST_IN_REGISTERS: usize = 8;
const MOST_ARRAYS: usize = 4;
const WIDEST_GROUP: i64 = 1 << 24;

/// In loads: what the entry costs for each cell, and what the check of a store costs.
const COST_OF_CELL: f32 = 3.0;
const COST_OF_CHECK: f32 = 0.5;

/// A load of what the loop has stored waits for that store, and so costs this many.
const COST_OF_WRITTEN: f32 = 3.0;

/// To leave for a call and come back costs as much as this many entries.
const ENTRIES_PER_CALL: f32 = 4.0;

/// In instructions: the check of a store, with the moves of all live values on its way to the slow loop.
const SIZE_OF_CHECK: usize = 40;

/// In what part of the rounds a cell must be read to get a register, or a check made to be made first.
const LEAST_SHARE: f32 = 0.05;

/// What a fast copy of a loop will be like.
struct Plan {
    /// The blocks that a round can reach without a call.
    blocks: Vec<usize>,
    cells: Cells,
    all: Vec<Cell>,
    in_registers: Vec<Cell>,
    /// The blocks whose check comes out the same in every round, with the edge on which it passes.
    checks: Vec<(usize, usize)>,
    /// The arrays that the stores to no cell are to.
    arrays: Vec<Option<Operand>>,
    /// About how many instructions it adds.
    size: usize,
}

pub(crate) fn promote(around: &Surroundings, mut graph: Graph) -> Graph {
    let Some(memory_size) = around.library.memory_size else { return graph };
    for _ in 0..DEEPEST {
        let (shape, mut size) = (with_entries(&mut graph), graph.size());
        let least_saving = least_saving_per_instruction(&graph);
        let mut plans: Vec<(&Loop, Plan)> = Vec::new();
        for round in shape.loops.iter().rev().filter(|round| is_hot(&graph, round)) {
            let is_free = !plans.iter().any(|(outer, _)| outer.contains(round.head()));
            if is_free && round.size(&graph) <= LARGEST_LOOP.min(LARGEST_FUNCTION.saturating_sub(size)) {
                plans.extend(
                    plan(around, &graph, round, least_saving)
                        .inspect(|plan| size += plan.size)
                        .map(|plan| (round, plan)),
                );
            }
        }
        if plans.is_empty() {
            graph.prune();
            break;
        }
        plans.iter().for_each(|(round, plan)| add_fast_copy(&mut graph, round, plan, memory_size));
        graph = graph.renamed();
        simplify(around, &mut graph);
    }
    graph
}

fn plan(around: &Surroundings, graph: &Graph, round: &Loop, least_saving: f32) -> Option<Plan> {
    let (head, mut blocks, mut entries) = (round.head(), Vec::new(), 0.0);
    let mut reached = vec![head];
    for &block in &round.blocks {
        match (reached.contains(&block), around.calls_in(&graph[block])) {
            (true, true) => entries += ENTRIES_PER_CALL * graph[block].weight,
            (true, false) => {
                blocks.push(block);
                reached.extend(graph[block].edges.iter().map(|edge| edge.to));
            }
            (false, _) => {}
        }
    }
    let rounds = graph[*blocks.first()?].weight;
    entries += round.entry_weight(graph).min(rounds / 4.0);

    let effects = around.effects_of_blocks(graph, &blocks);
    let cells = Cells::find(graph, &blocks, &effects);

    let mut loads = BTreeMap::<Cell, f32>::new();
    for (&(block, position), &cell) in &cells.accesses {
        *loads.entry(cell).or_default() +=
            if is_store(&graph[block].code[position]) { 0.0 } else { graph[block].weight };
    }
    let all: Vec<Cell> = loads.keys().copied().collect();
    let is_tidy = |group: &[Cell]| {
        let is_apart = group.windows(2).all(|pair| pair[0].end() <= pair[1].offset.into());
        is_apart && group[group.len() - 1].end() - i64::from(group[0].offset) <= WIDEST_GROUP
    };
    ((1..=MOST_CELLS).contains(&all.len()) && all.chunk_by(|a, b| a.base == b.base).all(is_tidy)).then_some(())?;
    let mut in_registers: Vec<Cell> = all.iter().copied().filter(|cell| loads[cell] >= LEAST_SHARE * rounds).collect();
    in_registers.sort_by(|a, b| loads[b].total_cmp(&loads[a]));
    in_registers.truncate(MOST_IN_REGISTERS);

    let is_invariant =
        |block: &usize| graph[*block].exit.inputs().iter().all(|&input| cells.invariant(input).is_some());
    let frequent = blocks.iter().copied().filter(|&block| graph[block].weight >= LEAST_SHARE * rounds);
    let checks: Vec<_> =
        frequent.filter(is_invariant).filter_map(|block| Some((block, passing_edge(graph, block)?))).collect();

    let mut arrays = Vec::new();
    for &array in cells.other_stores.values() {
        arrays.extend((!arrays.contains(&array)).then_some(array));
    }
    let saving = |cell: &Cell| loads[cell] * if cells.written.contains(cell) { COST_OF_WRITTEN } else { 1.0 };
    let saved = in_registers.iter().map(saving).chain(checks.iter().map(|check| graph[check.0].weight)).sum::<f32>();
    let groups = all.chunk_by(|a, b| a.base == b.base).count();
    let cost = COST_OF_CELL * entries * (all.len() + groups * arrays.len()) as f32
        + COST_OF_CHECK * cells.other_stores.keys().map(|store| graph[store.0].weight).sum::<f32>();
    let size = round.size(graph) + SIZE_OF_CHECK * cells.other_stores.len();
    (saved > cost + least_saving * size as f32 && arrays.len() <= MOST_ARRAYS).then_some(Plan {
        blocks,
        cells,
        all,
        in_registers,
        checks,
        arrays,
        size,
    })
}

fn add_fast_copy(graph: &mut Graph, round: &Loop, plan: &Plan, memory_size: u64) {
    let (head, start) = (round.head(), round.add_entry(graph));
    // Whether the slow loop is only finishing a round for a call.
    let is_retried = graph.body.add_register(Kind::I32);
    let set_retried = |value: i32| plain(Op::Set, &[is_retried], &operands![value]);
    graph[start].code.push(set_retried(0));

    let mut entry = Entry::new(Guard::new(graph, start), &plan.cells, &plan.all, memory_size);
    entry.separate_groups();
    for &(block, edge) in &plan.checks {
        let check = entry.guard.graph[block].exit.clone();
        let inputs = [0, 1].map(|at| entry.value(check.inputs()[at]));
        entry.guard.require_edge(check.op, inputs, edge);
    }
    plan.in_registers.iter().for_each(|&cell| _ = entry.read(cell));
    let clearings: FxHashMap<_, _> = plan.arrays.iter().map(|&array| (array, entry.clearing(array))).collect();
    let Entry { guard, held, .. } = entry;
    let fast = guard.graph.copy(&plan.blocks);
    guard.graph[guard.block].code.push(set_retried(1));
    guard.pass_to(fast[&head]);

    plan.checks.iter().for_each(|&(block, edge)| graph[fast[&block]].decide(edge));
    if plan.blocks.len() < round.blocks.len() {
        retry_after_round(graph, round, start, is_retried);
    }
    plan.blocks.iter().for_each(|&block| (graph[block].weight, graph[block].is_unlikely) = (0.0, true));
    // From the last to the first, so that no position changes before it is used.
    for &block in &plan.blocks {
        for position in (0..graph[block].code.len()).rev() {
            let (copy, access) = (fast[&block], graph[block].code[position].clone());
            let register = plan.cells.accesses.get(&(block, position)).and_then(|cell| held.get(cell)?.register());
            match (register, access.result(), plan.cells.other_stores.get(&(block, position))) {
                (Some(held), Some(result), _) => {
                    graph[copy].code[position] = plain(Op::Set, &[result], &operands![held])
                }
                (Some(held), None, _) => {
                    graph[copy].code.insert(position, plain(Op::Set, &[held], &access.inputs()[2..]))
                }
                (None, _, Some(array)) => {
                    let [from, length] = clearings[array];
                    let [slow_rest, fast_rest] =
                        [block, copy].map(|whole| Edge::new(graph.split(whole, position + 1), Vec::new()));
                    let hit = graph.add(Block {
                        code: vec![set_retried(0)],
                        is_unlikely: true,
                        ..Block::before(slow_rest, 0.0)
                    });
                    let base = graph.compute(copy, Op::Set, Kind::I32, &access.inputs()[..1]);
                    let shifted = graph.compute(copy, Op::Sub, Kind::I32, &[base, from]);
                    let distance = graph.compute(copy, Op::Add, Kind::I32, &[shifted, access.inputs()[1]]);
                    graph[copy].exit = plain(Op::JumpUGe, &[], &[distance, length]);
                    graph[copy].edges = SmallVec::from([Edge { share: 0.0, ..Edge::new(hit, Vec::new()) }, fast_rest]);
                }
                _ => {}
            }
        }
    }
}

/// Makes the slow loop go back to `start` after each round, if `is_retried` says so.
fn retry_after_round(graph: &mut Graph, round: &Loop, start: usize, is_retried: Register) {
    let parameters = graph[round.head()].parameters.clone();
    let edge = |to| Edge::new(to, parameters.iter().copied().map(Operand::from).collect());
    let (exit, edges) =
        (plain(Op::JumpNe, &[], &operands![is_retried, 0]), SmallVec::from([edge(start), edge(round.head())]));
    let choice = graph.add(Block { parameters, code: Vec::new(), exit, edges, weight: 0.0, is_unlikely: true });
    round.back_edges.iter().for_each(|&(from, edge)| graph[from].edges[edge].to = choice);
}

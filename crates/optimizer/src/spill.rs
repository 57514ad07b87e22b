//! Moves registers to the frame in a function that has too many live in too many places.
//!
//! The passes that follow, and the allocation of registers, take time and memory for each edge along
//! which each register is live, and for each call across which a reference is.

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{Body, FrameArea, Kind, Op, Operand, Register, Value, operands};

use crate::frequency::Weighted;
use crate::graph::plain;

/// How many pairs of a place and a live register are too many: in any function, and for each instruction.
const MOST_PAIRS: usize = 30_000;
const MOST_PAIRS_EACH: usize = 8;

/// How many of the registers that are used most stay as they are.
const KEPT: usize = 8;

/// For each reference, the number of calls between the first and the last place that names it.
fn calls_spanned(body: &Body) -> Vec<usize> {
    let (mut firsts, mut spanned, mut calls) = (vec![None; body.registers.len()], vec![0; body.registers.len()], 0);
    firsts[..body.signature.parameters.len()].fill(Some(0));
    for instruction in &body.instructions {
        let named = instruction.operands.iter().filter_map(|operand| operand.register());
        for register in named.filter(|register| body.registers[register.index()] == Kind::Ref) {
            spanned[register.index()] = calls - *firsts[register.index()].get_or_insert(calls);
        }
        calls += usize::from(instruction.op.may_collect());
    }
    spanned
}

/// The registers to move, if any.
fn choose(code: &Weighted) -> Option<Vec<Register>> {
    let (body, most) = (&code.body, MOST_PAIRS + MOST_PAIRS_EACH * code.body.instructions.len());
    let size: usize = body.instructions.iter().map(|instruction| instruction.operands.len()).sum();
    (body.registers.len() * size > most).then_some(())?;
    let (graph, spanned) = (FlowGraph::new(body), calls_spanned(body));
    let liveness = Liveness::new(body, &graph);
    let is_long_lived = |register: &Register| !liveness.is_local(*register) || spanned[register.index()] > KEPT;
    let mut registers: Vec<Register> = (0..body.registers.len() as u32).map(Register).filter(is_long_lived).collect();
    let of_locals =
        registers.iter().filter(|&&one| liveness.is_local(one)).map(|one| spanned[one.index()]).sum::<usize>();
    let calls_in =
        |block| body.instructions[graph.instructions(block)].iter().filter(|one| one.op.may_collect()).count();
    let has_references = registers.iter().filter(|one| body.registers[one.index()] == Kind::Ref).count() > 2 * KEPT;
    let places = |block| graph.predecessors(block).len() + if has_references { calls_in(block) } else { 0 };
    let places: Vec<usize> = graph.blocks().map(places).collect();
    (of_locals > most || liveness.is_live_more_than(registers.iter().copied(), &places, most)).then_some(())?;

    let mut uses = vec![0.0_f32; body.registers.len()];
    for (instruction, weight) in body.instructions.iter().zip(&code.weights) {
        instruction
            .operands
            .iter()
            .filter_map(|operand| operand.register())
            .for_each(|used| uses[used.index()] += weight);
    }
    registers.sort_by(|a, b| uses[b.index()].total_cmp(&uses[a.index()]));
    Some(registers.split_off(KEPT.min(registers.len())))
}

pub(crate) fn spill(mut code: Weighted) -> Weighted {
    let Some(registers) = choose(&code) else { return code };
    let old = std::mem::take(&mut code.body.instructions).into_iter().zip(std::mem::take(&mut code.weights));
    let (mut places, mut sizes) = (vec![None; code.body.registers.len()], [0_i32; 2]);
    for register in registers {
        let area = if code.body.registers[register.index()] == Kind::Ref { FrameArea::Roots } else { FrameArea::Words };
        let word = sizes[area as usize];
        (places[register.index()], sizes[area as usize]) = (Some(operands![area as i64, word]), word + 1);
        // The collector looks at every reference in the frame, from the start.
        let is_parameter = register.index() < code.body.signature.parameters.len();
        if is_parameter || area == FrameArea::Roots {
            let first = if is_parameter { Operand::from(register) } else { Value::Nil.into() };
            code.push(plain(Op::HostPut, &[], &operands![area as i64, word, first]), 1.0);
        }
    }
    let placed = |register: Register| Some((register, places[register.index()]?));
    for (instruction, weight) in old {
        for (register, place) in instruction.reads().filter_map(placed) {
            code.push(plain(Op::HostGet, &[register], &place), weight);
        }
        let put = |(register, [area, word]): (Register, [Operand; 2])| {
            plain(Op::HostPut, &[], &operands![area, word, register])
        };
        let puts: Vec<_> = instruction.results().filter_map(placed).map(put).collect();
        [instruction].into_iter().chain(puts).for_each(|instruction| code.push(instruction, weight));
    }
    code
}

//! Lowering a program only to learn what may go wrong in it.

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{Body, Instruction, Kind, Op, Signature, semantics};
use rootstock_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::routine::Lowering;
use super::{Instrumentation, Plan};
use crate::program::Program;
use crate::syntax::Name;

#[derive(Default)]
pub(crate) struct Survey {
    /// For each routine, the reads that some path reaches with the temp not set. No argument counts
    /// as set, and a return reads the results that the routine sets anywhere.
    pub unset_reads: Vec<Vec<(Span, Name)>>,
    /// The errors that are sure once control gets there.
    pub faults: Vec<Diagnostic>,
}

pub(crate) fn survey(program: &Program) -> Survey {
    program.ast.with_stack(|| {
        let mut plan = Plan::new(program, Instrumentation::default());
        plan.interfaces.iter_mut().for_each(|interface| interface.parameters.clear());
        let mut lowering = Lowering { faults: Some(Vec::new()), ..Lowering::new(&plan) };
        let mut unset_reads = Vec::new();
        for routine in 0..program.routines.len() {
            lowering.lower(routine, &[]);
            let names: FxHashMap<_, _> = lowering.temps.registers().collect();
            let body = lowering.code.finish();
            let instructions = body.instructions.iter().filter_map(decided).collect();
            let (registers, label_count) = (body.registers.clone(), body.label_count);
            let body = Body { registers, label_count, instructions, ..Body::new(Signature::default()) };
            let reads = Liveness::new(&body, &FlowGraph::new(&body)).unset_reads().into_iter();
            let named =
                reads.filter_map(|read| Some((body.instructions[read.position].span, *names.get(&read.register)?)));
            unset_reads.push(named.filter(|(_, name)| !name.is_global()).collect());
        }
        Survey { unset_reads, faults: lowering.faults.unwrap_or_default() }
    })
}

/// An instruction, less any path that constants rule out: `while 1` is left only by a `break`.
fn decided(instruction: &Instruction) -> Option<Instruction> {
    let (Some(comparison), [left, right, target]) = (instruction.op.comparison(), instruction.inputs()) else {
        return Some(instruction.clone());
    };
    let (Some(a), Some(b)) = (left.word(), right.word()) else { return Some(instruction.clone()) };
    let kind = left.value().and_then(|value| value.kind()).unwrap_or(Kind::I32);
    (semantics::evaluate(comparison, kind, a, b) == Ok(1)).then(|| instruction.derive(Op::Jump, &[], &[*target]))
}

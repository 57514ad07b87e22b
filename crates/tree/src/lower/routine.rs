//! A routine's entry and its return.

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{DataId, FunctionId, Label, Op, Operand, Register, Signature, operands};
use rootstock_source::Diagnostic;

use super::Plan;
use super::code::Code;
use super::probe::Moment;
use super::runtime::Runtime;
use super::sanitize::Watch;
use super::temps::{Doubt, Temps};
use crate::syntax::{Ast, Name, NodeId, Type};

/// The state of lowering. All but the first four fields start afresh with each routine.
pub(super) struct Lowering<'a> {
    pub plan: &'a Plan<'a>,
    pub ast: &'a Ast,
    pub runtime: Runtime,
    pub literals: Vec<DataId>,
    pub routine: usize,
    pub code: Code,
    pub temps: Temps,
    pub watch: Watch,
    /// In a [survey](super::survey), the errors that are sure once control gets there.
    pub faults: Option<Vec<Diagnostic>>,
}

impl<'a> Lowering<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Lowering<'a> {
        let (ast, (runtime, literals)) = (&plan.program.ast, plan.declare());
        let (code, temps) = (Code::new(Signature::default()), Temps::new(ast));
        Lowering { plan, ast, runtime, literals, routine: 0, code, temps, watch: Watch::default(), faults: None }
    }

    /// Lowers a routine as if every temp were set when it is read. If that is not sure, it is
    /// lowered again with a check on the temps in doubt.
    pub fn define(&mut self, routine: usize) {
        self.watch.first_accesses = None;
        self.lower(routine, &[]);
        let body = self.code.finish();
        let unset = Liveness::new(body, &FlowGraph::new(body)).unset_reads();
        let doubts = self.temps.doubts(unset.iter().map(|read| read.register));
        if !doubts.is_empty() || self.runtime.sanitizer.is_some() {
            self.watch.first_accesses = Some(unset.iter().map(|read| body.instructions[read.position].span).collect());
            self.lower(routine, &doubts);
        }
        self.runtime.module.define(FunctionId(routine as u32), self.code.finish());
    }

    pub fn lower(&mut self, index: usize, doubts: &[Doubt]) {
        let Plan { program, interfaces, frames, .. } = self.plan;
        let (routine, interface, frame) = (&program.routines[index], &interfaces[index], frames.uses[index]);
        self.routine = index;
        self.code.restart(self.runtime.module.functions[index].signature.clone());
        self.temps.restart();
        self.at(routine.entry);

        let mut parameters = (0..).map(Register);
        for (parameter, register) in interface.parameters.iter().zip(&mut parameters) {
            self.bind(parameter.name, parameter.type_, register);
        }
        let counts: Vec<(Type, Register)> = interface.counted().zip(&mut parameters).collect();
        for (name, register) in frame.needed().zip(parameters) {
            self.bind(name, Type::Int, register);
        }
        self.start_checks(doubts, &counts);
        self.start_watch();

        for statement in self.ast.siblings(routine.body.clone()) {
            self.statement(statement);
        }

        let end = routine.end.unwrap_or(routine.entry);
        self.probe(Moment::Return, end, &[]);
        self.at(end);
        let results = interface.results().map(|type_| (type_.result(), type_));
        let results = results.chain(frame.changed().map(|name| (name, Type::Int)));
        let mut results: Vec<Operand> = results.map(|(name, type_)| self.register(name, type_).into()).collect();
        results.extend(self.end_watch());
        self.code.emit(Op::Return, &[], &results);
    }

    /// Makes a node the source of the instructions that follow.
    #[inline]
    pub fn at(&mut self, node: NodeId) {
        self.code.span = self.ast.span(node);
    }

    /// Traps with this error if control gets here.
    pub fn fail(&mut self, error: Diagnostic) {
        if let Some(faults) = &mut self.faults {
            faults.push(error.clone());
        }
        let lines: Vec<String> = [error.message].into_iter().chain(error.notes).collect();
        let (text, span) = (self.runtime.text(&lines.join("\n")), self.code.span);
        self.code.span = error.span;
        self.code.emit(Op::Trap, &[], &operands![text]);
        self.code.span = span;
    }

    /// Where a jump with this operand goes: to its label, or else to a trap.
    pub fn destination(&mut self, operand: NodeId) -> Label {
        match self.plan.program.destination(operand) {
            Some(name) => self.label(name),
            None => {
                let error = self.plan.program.bad_jump(operand);
                let text = self.runtime.text(&error.message);
                if let Some(faults) = &mut self.faults {
                    faults.push(error);
                }
                self.code.cold(&[(Op::Trap, &operands![text])])
            }
        }
    }

    pub fn label(&mut self, name: Name) -> Label {
        *self.temps.entry(name).label.get_or_insert_with(|| self.code.label())
    }
}

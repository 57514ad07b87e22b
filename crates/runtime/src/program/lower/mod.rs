//! From a stored function to the few instructions that the engines execute.
//!
//! All that is not plain computing is spelt out here, once, for both engines: steps, the data
//! stack, template values, bindings, objects, checks of code values and all requests. What comes out
//! names no data, text, variable or template value, and calls either a function or the address of
//! a [`Row`]. A `TRAP` is a `SERVICE` that is never answered.

/// The operand that names a field of the context.
macro_rules! field {
    ($name:ident) => {
        rootstock_machine::Operand::from(std::mem::offset_of!(crate::Context, $name) as i32)
    };
}

mod calls;
mod control;
mod frame;
mod objects;
mod probes;
mod turns;

use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;

use rootstock_machine::Kind::{I32, I64};
use rootstock_machine::{
    Body, Definition, Function, FunctionId, Group, Instruction, Kind, Label, Op, Operand, Register, Value, ValueType,
    operands,
};
use rootstock_source::Span;

use self::frame::DataFrame;
use self::probes::LineStarts;
use super::{Implementation, Placed, Program, Row, code_value};
use crate::{Context, Interest, Request, Service};

fn request(service: Service, detail: u32) -> Operand {
    (Request::new(service, detail).0 as i32).into()
}

impl Program {
    /// A function's code, ready for an engine.
    ///
    /// A template gives its shared code, which reads its values through [`Context::callee`]. A
    /// shared instance gives that code specialised. The two have the same blocks, and the same
    /// numbers for the registers that are live between blocks.
    pub fn body(&self, function: FunctionId) -> Body {
        self.has_lowered.store(true, Relaxed);
        let (placed, declared) = self.declaration(self.origin(function));
        let Definition::Code(code) = &declared.definition else { return self.host_wrapper(function) };
        let mut body = code.decode_unnamed(&declared.signature).expect("the verifier has decoded it");
        let stored = std::mem::take(&mut body.instructions);
        body.instructions.reserve(stored.len());
        let values = match &self.declaration(function).1.definition {
            Definition::Shared { values, .. } => Some(&**values),
            _ => None,
        };
        let mut lowering = Lowering {
            program: self,
            placed,
            declared,
            values,
            values_address: None,
            frame: None,
            bindings: 0,
            newborn: None,
            interleaves: false,
            interest: self.observer().map(|observer| observer.interest()),
            line_starts: None,
            span: Span::NONE,
            passed: vec![false; body.label_count as usize],
            body,
        };
        lowering.prologue(&stored);
        lowering.probe_entry(&stored);
        let holding = self.interleaves().then(|| turns::holding_addresses(&stored));
        for (position, instruction) in stored.into_iter().enumerate() {
            lowering.interleaves = holding.as_ref().is_some_and(|holding| !holding[position]);
            lowering.instruction(instruction);
        }
        if lowering.line_starts.is_some() {
            probes::skim_stretches(&mut lowering.body);
        }
        lowering.body
    }

    /// The request that calls a function, if the host defines it.
    fn host_request(&self, function: FunctionId) -> Option<Operand> {
        match self.functions[function.index()].implementation {
            Implementation::Host(_) => Some(request(Service::Host, function.0)),
            Implementation::Standard(standard) => Some(request(Service::Standard, standard as u32)),
            Implementation::Code | Implementation::Shared(..) => None,
        }
    }

    /// The code behind the code value of a host function.
    fn host_wrapper(&self, function: FunctionId) -> Body {
        let signature = self.signature(function);
        let mut body = Body::new(signature.clone());
        let arguments = (0..signature.parameters.len() as u32).map(|index| Operand::from(Register(index)));
        let inputs: Vec<Operand> = self.host_request(function).into_iter().chain(arguments).collect();
        let results: Vec<Register> = signature.results.iter().map(|&kind| body.add_register(kind)).collect();
        let call = Instruction::new(Op::Service, &results, &inputs, Span::NONE);
        let give = call.derive(Op::Return, &[], &call.operands[..results.len()]);
        body.instructions = vec![call, give];
        body
    }
}

struct Lowering<'a> {
    program: &'a Program,
    placed: &'a Placed,
    declared: &'a Function,
    /// The template values, when specialising.
    values: Option<&'a [Value]>,
    /// Where shared code finds its template values.
    values_address: Option<Register>,
    frame: Option<DataFrame>,
    /// How many `BIND`s await the next call.
    bindings: u32,
    /// A register whose object was made with no chance of a collection since.
    newborn: Option<Register>,
    /// Whether another thread may take its turn before this instruction.
    interleaves: bool,
    interest: Option<Interest>,
    line_starts: Option<LineStarts>,
    span: Span,
    /// Which labels lie behind, so that a jump to one closes a loop.
    passed: Vec<bool>,
    body: Body,
}

impl Lowering<'_> {
    #[inline]
    fn push(&mut self, instruction: Instruction) {
        if let Some(newborn) = self.newborn
            && (instruction.op.may_collect()
                || instruction.op == Op::Label
                || instruction.results().any(|set| set == newborn))
        {
            self.newborn = None;
        }
        self.body.instructions.push(instruction);
    }

    fn emit(&mut self, op: Op, results: &[Register], inputs: &[Operand]) {
        self.push(Instruction::new(op, results, inputs, self.span));
    }

    fn compute(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Register {
        let result = self.body.add_register(kind);
        self.emit(op, &[result], inputs);
        result
    }

    fn place(&mut self, label: Label) {
        self.push(Instruction::label(label));
    }

    /// Runs what `unusual` writes unless the compare-and-branch `usual` is taken.
    fn unless(&mut self, usual: Op, [a, b]: [Operand; 2], unusual: impl FnOnce(&mut Self)) {
        let after = self.body.add_label();
        self.emit(usual, &[], &[a, b, after.into()]);
        self.emit(Op::Unlikely, &[], &[]);
        unusual(self);
        self.place(after);
    }

    fn prologue(&mut self, stored: &[Instruction]) {
        if !self.declared.template.is_empty() {
            self.values_address = Some(self.body.add_register(I64));
        }
        self.plan_frame(stored);
        if let (Some(address), None) = (self.values_address, self.values) {
            let row = self.compute(Op::ContextGet, I64, &[field!(callee)]);
            self.emit(Op::HostGet, &[address], &operands![row, Row::VALUES_WORD]);
        }
        self.enter_frame(stored);
    }

    fn tick(&mut self) {
        if self.program.counts_steps() {
            self.emit(Op::Tick, &[], &[]);
        }
    }

    /// A span of the module, among the machine's sources.
    fn placed_span(&self, mut span: Span) -> Span {
        if span.source.0 as usize >= self.placed.module.sources.files().len() {
            return Span::NONE;
        }
        span.source.0 += self.placed.first_source;
        span
    }

    fn instruction(&mut self, mut instruction: Instruction) {
        if let Some(label) = instruction.marks() {
            self.passed[label.index()] = true;
            self.note_label(label.index());
            return self.push(instruction);
        }
        instruction.span = self.placed_span(instruction.span);
        self.span = instruction.span;
        if self.line_starts.is_some() {
            self.probe_line();
        }
        if instruction.targets().any(|target| self.passed[target.index()]) {
            self.tick();
        }
        match (instruction.op, instruction.op.info().group) {
            (Op::Call | Op::TailCall, _) => return self.call(instruction),
            (Op::Bind, _) => return self.bind(&instruction),
            (Op::Frame, _) => return instruction.results().for_each(|result| self.take_part(&instruction, result, 0)),
            (_, Group::Object) => return self.object_instruction(instruction),
            (_, Group::Exit | Group::Coroutine | Group::Thread) => return self.control_instruction(instruction),
            _ => self.resolve_all(instruction.inputs_mut()),
        }
        match instruction.op {
            Op::Get => instruction.op = Op::ContextGet,
            Op::Put => instruction.op = Op::ContextPut,
            Op::Copy => into_service(&mut instruction, request(Service::Copy, 0)),
            Op::Fill => into_service(&mut instruction, request(Service::Fill, 0)),
            Op::Trap => self.describe_trap(&mut instruction),
            Op::Return => self.epilogue(),
            op if op.info().group == Group::Memory => {
                self.interleave(turns::ACCESS);
                self.probe_access(op, |this| this.body.kind_of_instruction(&instruction), instruction.inputs());
            }
            _ => {}
        }
        self.push(instruction);
    }

    #[inline]
    fn resolve_operand(&mut self, operand: Operand) -> Operand {
        operand.value().map_or(operand, |value| self.resolve(value))
    }

    #[inline]
    fn resolve_all(&mut self, operands: &mut [Operand]) {
        operands.iter_mut().for_each(|operand| *operand = self.resolve_operand(*operand));
    }

    /// The value itself, or the one that stands for it in this instance.
    fn specialize(&self, value: Value) -> Value {
        match (value, self.values) {
            (Value::Template(index), Some(values)) => values[index as usize],
            _ => value,
        }
    }

    /// A constant or a register that holds a value.
    #[inline]
    fn resolve(&mut self, value: Value) -> Operand {
        let kind = |holds: &ValueType| holds.kind().unwrap_or(I32);
        match self.placed.resolve(self.specialize(value)) {
            Value::Code(function) => (code_value(function) as i32).into(),
            Value::Text(text) => request(Service::Trap, self.placed.first_text + text.0),
            Value::Variable(variable) => {
                (offset_of!(Context, variables) as i32 + 8 * (self.placed.first_variable + variable.0) as i32).into()
            }
            Value::Template(index) => {
                let address = self.values_address.expect("only a template has template values");
                let kind = kind(&self.declared.template[index as usize].requires);
                self.compute(Op::HostGet, kind, &operands![address, index as i32]).into()
            }
            Value::Dynamic(dynamic) => {
                let bindings = self.compute(Op::ContextGet, I64, &[field!(bindings)]);
                let slot = self.placed.dynamics[dynamic.index()] as i32;
                let kind = kind(&self.placed.module.dynamics[dynamic.index()].holds);
                self.compute(Op::HostGet, kind, &operands![bindings, slot]).into()
            }
            constant => constant.into(),
        }
    }

    /// Adds the count and the kinds of the operands, without which they could not be printed.
    fn describe_trap(&self, trap: &mut Instruction) {
        let arguments: Vec<Operand> = trap.operands.drain(1..).collect();
        trap.operands.push((arguments.len() as i32).into());
        for argument in arguments {
            trap.operands.extend(operands![self.body.kind_of(argument).unwrap_or(I32) as i32, argument]);
        }
    }
}

fn into_service(instruction: &mut Instruction, request: Operand) {
    instruction.op = Op::Service;
    instruction.operands.insert(instruction.result_count.into(), request);
}

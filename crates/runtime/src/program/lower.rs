//! From a stored function to the few instructions that the engines execute.
//!
//! All that is not plain computing is spelt out here, once, for both engines: steps, the data
//! stack, template values, bindings, checks of code values and calls to the host. What comes out
//! names no data, text, variable or template value, and calls either a function or the address of
//! a [`Row`]. A `TRAP` holds a [`Request`], as a `SERVICE` does.

use std::mem::offset_of;

use rootstock_machine::Kind::{I32, I64};
use rootstock_machine::{
    Body, Definition, Function, FunctionId, Instruction, Kind, Op, Operand, Register, Signature, Value, ValueType,
    operands,
};
use rootstock_source::Span;

use super::{CODE_VALUE_BASE, Implementation, Placed, Program, Row, code_value};
use crate::runtime::lock;
use crate::{Context, Request, Service};

/// The operand that names a field of the context.
macro_rules! field {
    ($name:ident) => {
        Operand::from(offset_of!(Context, $name) as i32)
    };
}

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
        let (placed, declared) = self.declaration(self.origin(function));
        let Definition::Code(code) = &declared.definition else { return self.host_wrapper(function) };
        let mut body = code.decode(&declared.signature).expect("the verifier has decoded it");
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
            span: Span::NONE,
            passed: vec![false; body.label_count as usize],
            body,
        };
        lowering.prologue(&stored);
        stored.into_iter().for_each(|instruction| lowering.instruction(instruction));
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

/// The registers that hold an activation's part of the data stack.
#[derive(Clone, Copy)]
struct DataFrame {
    start: Register,
    outer_top: Register,
    outer_limit: Register,
    /// How much the `FRAME`s so far have taken.
    taken: i32,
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
    span: Span,
    /// Which labels lie behind, so that a jump to one closes a loop.
    passed: Vec<bool>,
    body: Body,
}

fn frame_bytes(frame: &Instruction) -> i32 {
    (frame.inputs()[0].word().unwrap_or(0) as u32).next_multiple_of(16) as i32
}

impl Lowering<'_> {
    fn emit(&mut self, op: Op, results: &[Register], inputs: &[Operand]) {
        self.body.instructions.push(Instruction::new(op, results, inputs, self.span));
    }

    fn compute(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Register {
        let result = self.body.add_register(kind);
        self.emit(op, &[result], inputs);
        result
    }

    fn prologue(&mut self, stored: &[Instruction]) {
        if !self.declared.template.is_empty() {
            self.values_address = Some(self.body.add_register(I64));
        }
        let mut frames = stored.iter().filter(|instruction| instruction.op == Op::Frame).peekable();
        if frames.peek().is_some() {
            let [start, outer_top, outer_limit] = [(); 3].map(|()| self.body.add_register(I32));
            self.frame = Some(DataFrame { start, outer_top, outer_limit, taken: 0 });
        }
        if let (Some(address), None) = (self.values_address, self.values) {
            let row = self.compute(Op::ContextGet, I64, &[field!(callee)]);
            self.emit(Op::HostGet, &[address], &operands![row, Row::VALUES_WORD]);
        }
        if let Some(DataFrame { start, outer_top, outer_limit, .. }) = self.frame {
            let (size, fits) = (frames.map(frame_bytes).sum::<i32>(), self.body.add_label());
            self.emit(Op::ContextGet, &[outer_top], &[field!(data_top)]);
            self.emit(Op::ContextGet, &[outer_limit], &[field!(data_limit)]);
            self.emit(Op::Set, &[start], &operands![outer_top]);
            let room = self.compute(Op::Sub, I32, &operands![outer_limit, outer_top]);
            self.emit(Op::JumpUGe, &[], &operands![room, size, fits]);
            self.emit(Op::Unlikely, &[], &[]);
            self.emit(Op::Service, &[start], &operands![request(Service::GrowData, 0), size]);
            self.body.instructions.push(Instruction::label(fits));
            let end = self.compute(Op::Add, I32, &operands![start, size]);
            self.emit(Op::ContextPut, &[], &operands![field!(data_top), end]);
        }
    }

    fn epilogue(&mut self) {
        if let Some(frame) = self.frame {
            self.emit(Op::ContextPut, &[], &operands![field!(data_top), frame.outer_top]);
            self.emit(Op::ContextPut, &[], &operands![field!(data_limit), frame.outer_limit]);
        }
    }

    fn tick(&mut self) {
        if self.program.counts_steps {
            self.emit(Op::Tick, &[], &[]);
        }
    }

    fn instruction(&mut self, mut instruction: Instruction) {
        if let Some(label) = instruction.marks() {
            self.passed[label.index()] = true;
            return self.body.instructions.push(instruction);
        }
        if instruction.span.source.0 as usize >= self.placed.module.sources.files().len() {
            instruction.span = Span::NONE;
        } else {
            instruction.span.source.0 += self.placed.first_source;
        }
        self.span = instruction.span;
        if self.program.counts_steps && instruction.targets().any(|target| self.passed[target.index()]) {
            self.tick();
        }
        match instruction.op {
            Op::Call | Op::TailCall => return self.call(instruction),
            Op::Bind => return self.bind(&instruction),
            _ => self.resolve_all(instruction.inputs_mut()),
        }
        match instruction.op {
            Op::Get => instruction.op = Op::ContextGet,
            Op::Put => instruction.op = Op::ContextPut,
            Op::Copy => into_service(&mut instruction, request(Service::Copy, 0)),
            Op::Fill => into_service(&mut instruction, request(Service::Fill, 0)),
            Op::Trap => self.describe_trap(&mut instruction),
            Op::Return => self.epilogue(),
            Op::Frame => {
                let Some(frame) = &mut self.frame else { return };
                let (start, offset) = (frame.start, frame.taken);
                frame.taken += frame_bytes(&instruction);
                instruction.op = Op::Add;
                instruction.operands.truncate(1);
                instruction.operands.extend(operands![start, offset]);
            }
            _ => {}
        }
        self.body.instructions.push(instruction);
    }

    #[inline]
    fn resolve_all(&mut self, operands: &mut [Operand]) {
        for operand in operands {
            if let Operand::Value(value) = *operand {
                *operand = self.resolve(value);
            }
        }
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

    fn bind(&mut self, bind: &Instruction) {
        let &[Operand::Value(Value::Dynamic(dynamic)), mut value] = bind.inputs() else { return };
        if let (ValueType::Code(signature), Some(code)) =
            (&self.placed.module.dynamics[dynamic.index()].holds, value.register())
        {
            self.checked_row(code, signature);
        }
        self.resolve_all(std::slice::from_mut(&mut value));
        self.emit(Op::Service, &[], &[request(Service::Bind, self.placed.dynamics[dynamic.index()]), value]);
        self.bindings += 1;
    }

    fn call(&mut self, mut call: Instruction) {
        self.tick();
        self.resolve_all(&mut call.inputs_mut()[1..]);
        let callee = match call.inputs()[0] {
            Operand::Register(code) => self.checked_row(code, &self.body.signature_of_call(&call)).into(),
            Operand::Value(value) => match self.placed.resolve(self.specialize(value)) {
                Value::Code(function) => Operand::from(function),
                // The signature of a template value is verified, and that of a binding checked.
                _ => {
                    let code = self.resolve(value);
                    let index = self.function_index(code);
                    self.row(index).into()
                }
            },
        };
        call.inputs_mut()[0] = callee;
        if call.op == Op::TailCall {
            self.epilogue();
        } else if let Some(request) = callee.function().and_then(|function| self.program.host_request(function)) {
            call.op = Op::Service;
            call.inputs_mut()[0] = request;
        }
        self.body.instructions.push(call);
        match std::mem::take(&mut self.bindings) {
            0 => {}
            count => self.emit(Op::Service, &[], &[request(Service::Unbind, count)]),
        }
    }

    fn function_index(&mut self, code: Operand) -> Register {
        self.compute(Op::Sub, I32, &operands![code, CODE_VALUE_BASE as i32])
    }

    fn row(&mut self, index: Register) -> Register {
        let rows = self.compute(Op::ContextGet, I64, &[field!(rows)]);
        let wide = self.compute(Op::UExtend, I64, &operands![index]);
        let offset = self.compute(Op::Mul, I64, &operands![wide, size_of::<Row>() as i64]);
        self.compute(Op::Add, I64, &operands![rows, offset])
    }

    /// The row of the function that a code value names. The runtime has the last word on one that
    /// looks wrong, because it may be from a module that another thread has just loaded.
    fn checked_row(&mut self, code: Register, signature: &Signature) -> Register {
        let signature = lock(&self.program.tables).signature_number(signature);
        let (doubtful, sound) = (self.body.add_label(), self.body.add_label());
        let index = self.function_index(code.into());
        let count = self.compute(Op::ContextGet, I32, &[field!(row_count)]);
        self.emit(Op::JumpUGe, &[], &operands![index, count, doubtful]);
        let row = self.row(index);
        let found = self.compute(Op::HostGet, I32, &operands![row, Row::SIGNATURE_WORD]);
        self.emit(Op::JumpEq, &[], &operands![found, signature as i32, sound]);
        self.body.instructions.push(Instruction::label(doubtful));
        self.emit(Op::Unlikely, &[], &[]);
        self.emit(Op::Service, &[], &operands![request(Service::CheckCode, signature), code]);
        let confirmed = self.row(index);
        self.emit(Op::Set, &[row], &operands![confirmed]);
        self.body.instructions.push(Instruction::label(sound));
        row
    }
}

fn into_service(instruction: &mut Instruction, request: Operand) {
    instruction.op = Op::Service;
    instruction.operands.insert(instruction.result_count.into(), request);
}

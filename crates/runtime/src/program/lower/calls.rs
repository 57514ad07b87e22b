//! Calls: their bindings, and the checks of code values.

use rootstock_machine::Kind::{I32, I64};
use rootstock_machine::standard::Standard;
use rootstock_machine::{Instruction, Op, Operand, Register, Signature, Value, ValueType, operands};

use super::turns::MEETING;
use super::{Lowering, request};
use crate::Service;
use crate::program::{CODE_VALUE_BASE, Row};
use crate::runtime::lock;

impl Lowering<'_> {
    pub(super) fn bind(&mut self, bind: &Instruction) {
        let &[Operand::Value(Value::Dynamic(dynamic)), value] = bind.inputs() else { return };
        let value = match &self.placed.module.dynamics[dynamic.index()].holds {
            ValueType::Code(signature) => self.checked_code(value, signature),
            _ => self.resolve_operand(value),
        };
        self.emit(Op::Service, &[], &[request(Service::Bind, self.placed.dynamics[dynamic.index()]), value]);
        self.bindings += 1;
    }

    pub(super) fn call(&mut self, mut call: Instruction) {
        let host_request = call.inputs()[0].value().and_then(|callee| self.named_function(callee));
        let host_request = host_request.and_then(|function| self.program.host_request(function));
        let is_plain = call.op == Op::Call && call.callee().is_some();
        let reads_byte = is_plain && host_request == Some(request(Service::Standard, Standard::ReadByte as u32));
        // Whether a call is a step must not depend on whether its template is specialised.
        if host_request.is_none() || call.callee().is_none() {
            self.tick();
        } else {
            self.interleave(MEETING);
        }
        self.resolve_all(&mut call.inputs_mut()[1..]);
        call.inputs_mut()[0] = match (call.inputs()[0], host_request) {
            (_, Some(request)) if call.op == Op::Call => {
                call.op = Op::Service;
                request
            }
            (Operand::Register(code), _) => self.checked_row(code, &self.body.signature_of_call(&call)).into(),
            (Operand::Value(value), _) => self.named_function(value).map(Operand::from).unwrap_or_else(|| {
                // The signature of a template value is verified, and that of a binding checked.
                let code = self.resolve(value);
                let index = self.function_index(code);
                self.row(index).into()
            }),
        };
        if call.op == Op::TailCall {
            self.epilogue();
        }
        match call.result() {
            Some(byte) if reads_byte && self.program.reads_ahead() => self.read_byte(byte, call),
            _ => self.push(call),
        }
        self.unbind();
    }

    /// Ends the bindings that were made for a call.
    pub(super) fn unbind(&mut self) {
        match std::mem::take(&mut self.bindings) {
            0 => {}
            count => self.emit(Op::Service, &[], &[request(Service::Unbind, count)]),
        }
    }

    /// Takes a byte that has been read ahead, and makes the request only if there is none.
    fn read_byte(&mut self, byte: Register, request: Instruction) {
        let (ready, done) = (self.body.add_label(), self.body.add_label());
        let [next, end] =
            [field!(input_next), field!(input_end)].map(|word| self.compute(Op::ContextGet, I64, &[word]));
        self.emit(Op::JumpNe, &[], &operands![next, end, ready]);
        self.emit(Op::Unlikely, &[], &[]);
        self.push(request);
        self.emit(Op::Jump, &[], &operands![done]);
        self.place(ready);
        self.emit(Op::HostGet, &[byte], &operands![next, 0]);
        let after = self.compute(Op::Add, I64, &operands![next, size_of::<u64>() as i64]);
        self.emit(Op::ContextPut, &[], &operands![field!(input_next), after]);
        self.place(done);
    }

    fn named_function(&self, callee: Value) -> Option<rootstock_machine::FunctionId> {
        Operand::from(self.placed.resolve(self.specialize(callee))).function()
    }

    /// A code value that is sure to have a signature.
    pub(super) fn checked_code(&mut self, code: Operand, signature: &Signature) -> Operand {
        if let Some(register) = code.register() {
            self.checked_row(register, signature);
        }
        self.resolve_operand(code)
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
        self.place(doubtful);
        self.emit(Op::Unlikely, &[], &[]);
        self.emit(Op::Service, &[], &operands![request(Service::CheckCode, signature), code]);
        let confirmed = self.row(index);
        self.emit(Op::Set, &[row], &operands![confirmed]);
        self.place(sound);
        row
    }
}

//! Calls and returns, and requests to the runtime. See [`crate::convention`].

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self, AbiParam, ExtFuncData, ExternalName, InstBuilder, TrapCode, UserExternalName, types,
};
use cranelift_codegen::isa::CallConv;
use rootstock_machine::{FunctionId, Instruction, Kind, Op, Operand, Register, Signature};
use rootstock_runtime::{Context, Request, Row, Service};
use rustc_hash::FxHashMap;

use super::{Translator, type_of};
use crate::convention::{ARGUMENT_REGISTERS, RESULT_REGISTERS, Word};

fn word_type(kind: Kind) -> ir::Type {
    type_of(kind).as_int()
}

pub(super) fn signature(signature: &Signature) -> ir::Signature {
    let words = |kinds: &[Kind], most| kinds.iter().take(most).map(|&kind| AbiParam::new(word_type(kind))).collect();
    ir::Signature {
        params: words(&signature.parameters, ARGUMENT_REGISTERS),
        returns: words(&signature.results, RESULT_REGISTERS),
        call_conv: CallConv::Tail,
    }
}

/// The signatures that a function has imported.
#[derive(Default)]
pub(super) struct Signatures(FxHashMap<ir::Signature, ir::SigRef>);

impl Translator<'_> {
    fn import(&mut self, signature: ir::Signature) -> ir::SigRef {
        *self.signatures.0.entry(signature).or_insert_with_key(|new| self.cursor.func.import_signature(new.clone()))
    }

    /// The first `in_registers` operands as words. The rest are put in the transfer area.
    fn send(&mut self, operands: &[Operand], in_registers: usize) -> Vec<ir::Value> {
        let mut words = Vec::with_capacity(in_registers);
        for (index, &operand) in operands.iter().enumerate() {
            let value = self.get(operand);
            if index < in_registers {
                words.push(self.bitcast(self.type_of(value).as_int(), value));
            } else {
                self.write_context(Context::transfer_offset(index), value);
            }
        }
        words
    }

    /// Sets registers from `words`, and the rest of them from the transfer area.
    fn receive(&mut self, registers: impl Iterator<Item = Register>, words: &[ir::Value]) {
        for (index, register) in registers.enumerate() {
            let kind = type_of(self.body.registers[register.index()]);
            let value = match words.get(index) {
                Some(&word) => self.bitcast(kind, word),
                None => self.read_context(kind, Context::transfer_offset(index)),
            };
            self.set(register, value);
        }
    }

    pub(super) fn receive_parameters(&mut self) {
        let (entry, function) = (self.blocks[0].block, &mut *self.cursor.func);
        let words = function.stencil.signature.params.clone().into_iter();
        let words: Vec<_> = words.map(|word| function.dfg.append_block_param(entry, word.value_type)).collect();
        self.receive((0..self.body.signature.parameters.len() as u32).map(Register), &words);
    }

    pub(super) fn give_results(&mut self, results: &[Operand]) {
        let words = self.send(results, RESULT_REGISTERS);
        self.cursor.ins().return_(&words);
    }

    fn direct_callee(&mut self, function: FunctionId, signature: ir::SigRef) -> ir::FuncRef {
        let name = self.cursor.func.declare_imported_user_function(UserExternalName::new(0, function.0));
        self.cursor.func.import_function(ExtFuncData {
            name: ExternalName::user(name),
            signature,
            colocated: true,
            patchable: false,
        })
    }

    /// The entry in a callee's row. The row is left in the context, for code that needs to know it.
    fn entry_in_row(&mut self, callee: Operand) -> ir::Value {
        let row = match callee.function() {
            Some(function) => {
                let rows = self.read_context(types::I64, offset_of!(Context, rows));
                self.cursor.ins().iadd_imm_s(rows, (function.index() * size_of::<Row>()) as i64)
            }
            None => self.get(callee),
        };
        self.write_context(offset_of!(Context, callee), row);
        self.cursor.ins().load(types::I64, self.regions.host, row, offset_of!(Row, entry) as i32)
    }

    pub(super) fn call(&mut self, call: &Instruction) {
        let (callee, is_tail) = (call.inputs()[0], call.op == Op::TailCall);
        self.is_leaf &= is_tail;
        let signature = self.import(signature(&self.body.signature_of_call(call)));
        let words = self.send(&call.inputs()[1..], ARGUMENT_REGISTERS);
        let made = self.with_roots(|this| {
            if let Some(function) = callee.function().filter(|&function| (this.setting.is_direct)(function)) {
                let callee = this.direct_callee(function, signature);
                let code = this.cursor.ins();
                if is_tail { code.return_call(callee, &words) } else { code.call(callee, &words) }
            } else {
                let entry = this.entry_in_row(callee);
                let code = this.cursor.ins();
                if is_tail {
                    code.return_call_indirect(signature, entry, &words)
                } else {
                    code.call_indirect(signature, entry, &words)
                }
            }
        });
        let words = self.cursor.func.dfg.inst_results(made).to_vec();
        self.receive(call.results(), &words);
    }

    /// Pauses with a request whose arguments are in place.
    fn pause(&mut self, request: Request, routine: Word) {
        let request = self.get(i64::from(request.0).into());
        self.write_context(Word::Request.offset(), request);
        let convention = if matches!(routine, Word::Pause) { CallConv::Tail } else { CallConv::PreserveAll };
        let signature = self.import(ir::Signature::new(convention));
        let routine = self.read_context(types::I64, routine.offset());
        self.cursor.ins().call_indirect(signature, routine, &[]);
    }

    /// Pauses and goes on. Where that is seldom done, it disturbs no register of the code around.
    fn ask(&mut self, request: Request) {
        self.is_leaf = false;
        self.pause(request, if self.is_cold { Word::PauseKeepingAll } else { Word::Pause });
    }

    fn fail(&mut self, request: Request) {
        self.pause(request, Word::Pause);
        self.cursor.ins().trap(TrapCode::unwrap_user(1));
    }

    pub(super) fn service(&mut self, instruction: &Instruction) {
        let request = Request(instruction.inputs()[0].word().unwrap_or(0) as u32);
        self.send(&instruction.inputs()[1..], 0);
        if instruction.op == Op::Trap {
            self.fail(request);
        } else {
            self.with_roots(|this| this.ask(request));
            self.receive(instruction.results(), &[]);
        }
    }

    /// A fill or a copy that the optimizer has made of a loop. It stays in memory, and nothing is collected.
    pub(super) fn bulk(&mut self, service: Service, inputs: &[Operand]) {
        self.send(inputs, 0);
        self.ask(service.into());
    }

    pub(super) fn trap_if(&mut self, condition: ir::Value, service: Service, arguments: &[ir::Value]) {
        self.unless_usual(condition, &[], |this, _| {
            for (index, &argument) in arguments.iter().enumerate() {
                this.write_context(Context::transfer_offset(index), argument);
            }
            this.fail(service.into());
        });
    }

    pub(super) fn tick(&mut self) {
        let ticks = self.read_context(types::I64, offset_of!(Context, ticks));
        let left = self.cursor.ins().iadd_imm_s(ticks, -1);
        self.write_context(offset_of!(Context, ticks), left);
        let is_spent = self.cursor.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0);
        self.call_if(is_spent, |this| this.ask(Service::Ticks.into()));
    }
}

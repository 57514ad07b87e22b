//! The instructions that only compute. They must agree with [`rootstock_machine::semantics`].

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};
use rootstock_machine::{Instruction, Op};
use rootstock_runtime::Service;

use super::Translator;

impl Translator<'_> {
    pub(super) fn compute(&mut self, instruction: &Instruction) -> ir::Value {
        let (op, inputs, result) = (instruction.op, instruction.inputs(), self.result_type(instruction));
        let a = self.get(inputs[0]);
        let b = inputs.get(1).map_or(a, |&operand| self.get(operand));
        let is_float = self.type_of(a).is_float();
        match op {
            Op::Set => a,
            Op::Select => {
                let otherwise = self.get(inputs[2]);
                self.cursor.ins().select(a, b, otherwise)
            }
            Op::Div | Op::Rem | Op::UDiv | Op::URem if !is_float => self.divide(op, a, b),
            Op::AddChecked | Op::SubChecked | Op::MulChecked => {
                let (value, overflows) = self.overflowing(op, a, b);
                self.trap_if(overflows, Service::Overflow, &[]);
                value
            }
            Op::AddOverflows | Op::SubOverflows | Op::MulOverflows => {
                let (_, overflows) = self.overflowing(op, a, b);
                self.cursor.ins().uextend(result, overflows)
            }
            Op::Extend8 | Op::Extend16 => {
                let low = self.cursor.ins().ireduce(if op == Op::Extend8 { types::I8 } else { types::I16 }, a);
                self.cursor.ins().sextend(result, low)
            }
            Op::SingleBits => {
                let single = self.cursor.ins().fdemote(types::F32, a);
                self.bitcast(result, single)
            }
            Op::BitsSingle => {
                let single = self.bitcast(types::F32, a);
                self.cursor.ins().fpromote(result, single)
            }
            Op::FloatBits | Op::BitsFloat => self.bitcast(result, a),
            _ if op.branch().is_some() => {
                let holds = self.compare(op, a, b);
                self.cursor.ins().uextend(result, holds)
            }
            _ => self.single(op, is_float, result, a, b),
        }
    }

    /// The instructions that are one of Cranelift's.
    fn single(&mut self, op: Op, is_float: bool, result: ir::Type, a: ir::Value, b: ir::Value) -> ir::Value {
        let code = self.cursor.ins();
        match (op, is_float) {
            (Op::Add, false) => code.iadd(a, b),
            (Op::Add, true) => code.fadd(a, b),
            (Op::Sub, false) => code.isub(a, b),
            (Op::Sub, true) => code.fsub(a, b),
            (Op::Mul, false) => code.imul(a, b),
            (Op::Mul, true) => code.fmul(a, b),
            (Op::Div, _) => code.fdiv(a, b),
            (Op::Neg, false) => code.ineg(a),
            (Op::Neg, true) => code.fneg(a),
            (Op::Abs, false) => code.iabs(a),
            (Op::Abs, true) => code.fabs(a),
            (Op::MulHigh, _) => code.smulhi(a, b),
            (Op::UMulHigh, _) => code.umulhi(a, b),
            (Op::Sqrt, _) => code.sqrt(a),
            (Op::Floor, _) => code.floor(a),
            (Op::Ceil, _) => code.ceil(a),
            (Op::Trunc, _) => code.trunc(a),
            (Op::Round, _) => code.nearest(a),
            (Op::And, _) => code.band(a, b),
            (Op::Or, _) => code.bor(a, b),
            (Op::Xor, _) => code.bxor(a, b),
            (Op::Not, _) => code.bnot(a),
            (Op::Shl, _) => code.ishl(a, b),
            (Op::Shr, _) => code.ushr(a, b),
            (Op::Sar, _) => code.sshr(a, b),
            (Op::Rotl, _) => code.rotl(a, b),
            (Op::Rotr, _) => code.rotr(a, b),
            (Op::Clz, _) => code.clz(a),
            (Op::Ctz, _) => code.ctz(a),
            (Op::Popcount, _) => code.popcnt(a),
            (Op::Extend, _) => code.sextend(result, a),
            (Op::UExtend, _) => code.uextend(result, a),
            (Op::Wrap, _) => code.ireduce(result, a),
            (Op::ToFloat, _) => code.fcvt_from_sint(result, a),
            (Op::UToFloat, _) => code.fcvt_from_uint(result, a),
            (Op::ToInt, _) => code.fcvt_to_sint_sat(result, a),
            (Op::ToUInt, _) => code.fcvt_to_uint_sat(result, a),
            _ => unreachable!("lowering leaves no {op:?}"),
        }
    }

    pub(super) fn bitcast(&mut self, to: ir::Type, value: ir::Value) -> ir::Value {
        if self.type_of(value) == to { value } else { self.cursor.ins().bitcast(to, MemFlagsData::new(), value) }
    }

    pub(super) fn compare(&mut self, comparison: Op, a: ir::Value, b: ir::Value) -> ir::Value {
        let (integer, float) = match comparison {
            Op::Eq => (IntCC::Equal, FloatCC::Equal),
            Op::Ne => (IntCC::NotEqual, FloatCC::NotEqual),
            Op::Lt | Op::ULt => (IntCC::SignedLessThan, FloatCC::LessThan),
            Op::Le | Op::ULe => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Op::Gt | Op::UGt => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
            _ => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        };
        match comparison {
            _ if self.type_of(a).is_float() => self.cursor.ins().fcmp(float, a, b),
            Op::ULt | Op::ULe | Op::UGt | Op::UGe => self.cursor.ins().icmp(integer.unsigned(), a, b),
            _ => self.cursor.ins().icmp(integer, a, b),
        }
    }

    fn overflowing(&mut self, op: Op, a: ir::Value, b: ir::Value) -> (ir::Value, ir::Value) {
        match op {
            Op::AddChecked | Op::AddOverflows => self.cursor.ins().sadd_overflow(a, b),
            Op::SubChecked | Op::SubOverflows => self.cursor.ins().ssub_overflow(a, b),
            _ => self.cursor.ins().smul_overflow(a, b),
        }
    }

    /// The number that a value is, if that is plain to see.
    pub(super) fn constant(&self, value: ir::Value) -> Option<i64> {
        let dfg = &self.cursor.func.dfg;
        match dfg.insts[dfg.value_def(value).inst()?] {
            ir::InstructionData::UnaryImm { imm, .. } => {
                Some(imm.sign_extend_from_width(self.type_of(value).bits()).bits())
            }
            _ => None,
        }
    }

    /// Cranelift's division faults where ours traps or wraps, so it never gets those operands.
    fn divide(&mut self, op: Op, mut a: ir::Value, mut b: ir::Value) -> ir::Value {
        if self.constant(b).is_none_or(|divisor| matches!(divisor, 0 | -1)) {
            let is_zero = self.cursor.ins().icmp_imm_s(IntCC::Equal, b, 0);
            self.trap_if(is_zero, Service::DivisionByZero, &[]);
            if op == Op::Div {
                let is_minus_one = self.cursor.ins().icmp_imm_s(IntCC::Equal, b, -1);
                [a, b] = [a, b].map(|operand| {
                    let negated = self.cursor.ins().ineg(operand);
                    self.cursor.ins().select(is_minus_one, negated, operand)
                });
            }
        }
        match op {
            Op::Div => self.cursor.ins().sdiv(a, b),
            Op::Rem => self.cursor.ins().srem(a, b),
            Op::UDiv => self.cursor.ins().udiv(a, b),
            _ => self.cursor.ins().urem(a, b),
        }
    }
}

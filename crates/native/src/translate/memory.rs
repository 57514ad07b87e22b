//! Loads and stores: of guest memory, of the context, and of the host's tables.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self, AliasRegionData, AtomicRmwOp, InstBuilder, InstructionData, MemFlagsData, Opcode, types,
};
use rootstock_machine::semantics::Access;
use rootstock_machine::{Group, Instruction, Kind, Op, Operand, Register};
use rootstock_runtime::{Context, Memory, Service};

use super::Translator;
use crate::MemoryModel;

/// The flags of accesses to the parts of the address space, which never overlap.
#[derive(Clone, Copy)]
pub(super) struct Regions {
    guest: MemFlagsData,
    pub(super) host: MemFlagsData,
    cards: MemFlagsData,
}

impl Regions {
    pub(super) fn new(function: &mut ir::Function) -> Regions {
        let mut region = |user_id, name: &'static str| {
            Some(function.dfg.alias_regions.insert(AliasRegionData { user_id, description: name.into() }))
        };
        Regions {
            guest: MemFlagsData::new().with_alias_region(region(0, "guest")),
            host: MemFlagsData::trusted().with_alias_region(region(1, "host")),
            cards: MemFlagsData::trusted().with_alias_region(region(2, "cards")),
        }
    }
}

fn touches_memory(instruction: &Instruction) -> bool {
    Access::of(instruction.op, Kind::I32).is_some()
}

impl Translator<'_> {
    /// Stands for the base of guest memory. That is loaded afresh after a call, which is cheaper
    /// than keeping one of the few callee-saved registers for it.
    pub(super) fn base_register(&self) -> Register {
        Register(self.body.registers.len() as u32)
    }

    pub(super) fn clobbers_base(&self, instruction: &Instruction) -> bool {
        matches!(instruction.op, Op::Call | Op::Service)
    }

    /// Whether the rest of a block uses the base before it is clobbered, if that decides it.
    fn uses_base(&self, block: usize, from: usize) -> Option<bool> {
        let rest = &self.body.instructions[from..self.graph.instructions(block).end];
        rest.iter().find(|step| touches_memory(step) || self.clobbers_base(step)).map(touches_memory)
    }

    pub(super) fn blocks_that_need_base(&self) -> Vec<bool> {
        let own: Vec<_> =
            self.graph.blocks().map(|block| self.uses_base(block, self.graph.instructions(block).start)).collect();
        let mut needs = vec![false; own.len()];
        let mut pending: Vec<usize> = self.graph.blocks().filter(|&block| own[block] == Some(true)).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut needs[block], true) {
                pending.extend(self.graph.predecessors(block).filter(|&before| own[before].is_none()));
            }
        }
        needs
    }

    pub(super) fn load_base_if_needed(&mut self, block: usize, position: usize) {
        let base = self.base_register();
        let needed_later = || self.graph.successors(block).any(|next| self.blocks[next].carried.last() == Some(&base));
        if self.uses_base(block, position).unwrap_or_else(needed_later) {
            self.values[base.index()] = self.read_context(types::I64, offset_of!(Context, memory_base));
        }
    }

    /// The context is read afresh each time, because a coroutine may move to another thread.
    pub(super) fn read_context(&mut self, kind: ir::Type, offset: usize) -> ir::Value {
        let context = self.cursor.ins().get_pinned_reg(types::I64);
        self.cursor.ins().load(kind, self.regions.host, context, offset as i32)
    }

    pub(super) fn write_context(&mut self, offset: usize, value: ir::Value) {
        let context = self.cursor.ins().get_pinned_reg(types::I64);
        self.write_word(context, offset as i32, value);
    }

    /// Rust reads whole words, which stalls if only half of one has just been written.
    fn write_word(&mut self, array: ir::Value, offset: i32, mut value: ir::Value) {
        if self.type_of(value) == types::I32 {
            value = self.cursor.ins().uextend(types::I64, value);
        }
        self.cursor.ins().store(self.regions.host, value, array, offset);
    }

    pub(super) fn mark_card(&mut self, inputs: &[Operand]) {
        let (base, offset) = (self.get(inputs[0]), self.get(inputs[1]));
        let address = self.cursor.ins().iadd(base, offset);
        let card = self.cursor.ins().ushr_imm_u(address, i64::from(Context::CARD_SHIFT));
        let (card, cards) =
            (self.cursor.ins().uextend(types::I64, card), self.read_context(types::I64, offset_of!(Context, cards)));
        let (place, written) = (self.cursor.ins().iadd(cards, card), self.cursor.ins().iconst(types::I8, 1));
        self.cursor.ins().store(self.regions.cards, written, place, 0);
    }

    /// Lowering has made its offset zero.
    fn atomic(&mut self, instruction: &Instruction, address: ir::Value) {
        let operands: Vec<ir::Value> = instruction.inputs()[2..].iter().map(|&operand| self.get(operand)).collect();
        let (kind, flags) = (self.result_type(instruction), self.regions.guest);
        let code = self.cursor.ins();
        let found = match instruction.op {
            Op::AtomicLoad => code.atomic_load(kind, flags, address),
            Op::AtomicSwap => code.atomic_rmw(kind, flags, AtomicRmwOp::Xchg, address, operands[0]),
            Op::AtomicAdd => code.atomic_rmw(kind, flags, AtomicRmwOp::Add, address, operands[0]),
            Op::AtomicCas => code.atomic_cas(flags, address, operands[0], operands[1]),
            _ => {
                code.atomic_store(flags, operands[0], address);
                return;
            }
        };
        self.set_result(instruction, found);
    }

    pub(super) fn host_access(&mut self, instruction: &Instruction) {
        let inputs = instruction.inputs();
        let number = |index: usize| inputs[index].word().unwrap_or(0) as i32;
        let (array, offset) = match instruction.op {
            Op::ContextGet | Op::ContextPut => (self.cursor.ins().get_pinned_reg(types::I64), number(0)),
            _ => (self.get(inputs[0]), 8 * number(1)),
        };
        if instruction.result_count == 0 {
            let value = self.get(inputs[inputs.len() - 1]);
            // The code alone uses thread variables, and reads one back fastest as it was written.
            if instruction.op == Op::ContextPut && offset as usize >= offset_of!(Context, variables) {
                self.cursor.ins().store(self.regions.host, value, array, offset);
            } else {
                self.write_word(array, offset, value);
            }
        } else {
            let kind = self.result_type(instruction);
            let value = self.cursor.ins().load(kind, self.regions.host, array, offset);
            self.set_result(instruction, value);
        }
    }

    pub(super) fn guest_access(&mut self, instruction: &Instruction, access: Access) {
        let inputs = instruction.inputs();
        let (base, offset) = (self.get(inputs[0]), self.get(inputs[1]));
        let (address, displacement) = self.host_address(access, base, offset);
        let flags = self.regions.guest;
        if instruction.op.info().group == Group::Thread {
            self.atomic(instruction, address);
        } else if let Some(&value) = inputs.get(2) {
            let value = self.get(value);
            let is_whole = self.type_of(value).bytes() == access.bytes;
            let code = self.cursor.ins();
            match access.bytes {
                _ if is_whole => code.store(flags, value, address, displacement),
                1 => code.istore8(flags, value, address, displacement),
                2 => code.istore16(flags, value, address, displacement),
                _ => code.istore32(flags, value, address, displacement),
            };
        } else {
            let result = self.result_type(instruction);
            let code = self.cursor.ins();
            let value = match (access.bytes, access.signed) {
                (bytes, _) if bytes == result.bytes() => code.load(result, flags, address, displacement),
                (1, false) => code.uload8(result, flags, address, displacement),
                (1, true) => code.sload8(result, flags, address, displacement),
                (2, false) => code.uload16(result, flags, address, displacement),
                (2, true) => code.sload16(result, flags, address, displacement),
                (_, false) => code.uload32(flags, address, displacement),
                (_, true) => code.sload32(flags, address, displacement),
            };
            self.set_result(instruction, value);
        }
    }

    /// Whether a value is plainly a multiple of a power of two, as a scaled index is.
    fn is_multiple(&self, value: ir::Value, of: u32) -> bool {
        let dfg = &self.cursor.func.dfg;
        let divides = |factor: i64| factor % i64::from(of) == 0;
        match dfg.value_def(value).inst().map(|instruction| dfg.insts[instruction]) {
            Some(InstructionData::Binary { opcode: Opcode::Imul, args }) => {
                args.iter().any(|&factor| self.constant(factor).is_some_and(divides))
            }
            Some(InstructionData::Binary { opcode: Opcode::Ishl, args }) => {
                self.constant(args[1]).is_some_and(|count| divides(1 << (count & 31)))
            }
            _ => self.constant(value).is_some_and(divides),
        }
    }

    /// Where an access goes, as a register and a displacement. Without guard pages it is checked.
    fn host_address(&mut self, access: Access, mut base: ir::Value, mut offset: ir::Value) -> (ir::Value, i32) {
        if access.rounds {
            // Rounding the base alone lets fields share it, and a loop hoist it.
            if !self.is_multiple(offset, access.bytes) {
                (base, offset) = (self.cursor.ins().iadd(base, offset), self.get(0.into()));
            }
            base = self.cursor.ins().band_imm_s(base, -i64::from(access.bytes));
        }
        // In a larger memory, a good address could look negative.
        let MemoryModel { size, guarded } = self.setting.memory;
        let folds = guarded && size.is_some_and(|size| size + Memory::MAX_FOLDED_OFFSET <= 1 << 31);
        let displacement =
            self.constant(offset).filter(|offset| folds && offset.unsigned_abs() <= Memory::MAX_FOLDED_OFFSET);
        let index = match displacement {
            // The guest's sum wraps, so a small negative base plus an offset can be a good address.
            Some(1..) => self.cursor.ins().sextend(types::I64, base),
            Some(_) => self.cursor.ins().uextend(types::I64, base),
            None => {
                let sum = self.cursor.ins().iadd(base, offset);
                let wide = self.cursor.ins().uextend(types::I64, sum);
                if !guarded {
                    let size = match size {
                        Some(size) => self.get((size as i64).into()),
                        None => self.read_context(types::I64, offset_of!(Context, memory_size)),
                    };
                    let last_valid = self.cursor.ins().iadd_imm_s(size, -i64::from(access.bytes));
                    let is_outside = self.cursor.ins().icmp(IntCC::SignedGreaterThan, wide, last_valid);
                    self.trap_if(is_outside, Service::OutOfBounds, &[sum]);
                }
                wide
            }
        };
        let memory = self.values[self.base_register().index()];
        (self.cursor.ins().iadd(memory, index), displacement.unwrap_or(0) as i32)
    }
}

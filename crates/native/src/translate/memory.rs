//! Loads and stores: of guest memory, of the context, and of the host's tables.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AliasRegionData, AtomicRmwOp, InstBuilder, MemFlagsData, types};
use rootstock_machine::semantics::Access;
use rootstock_machine::{Group, Instruction, Kind, Op, Operand, Register};
use rootstock_runtime::{Context, Service};

use super::Translator;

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
        matches!(instruction.op, Op::Call | Op::Service | Op::Fill | Op::Copy)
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
        let (address, displacement) = self.host_address(access, inputs[0], inputs[1]);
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
            let is_widened = self.has_wide_result(instruction) && access.bytes == 4;
            let result = if is_widened { types::I64 } else { self.result_type(instruction) };
            let code = self.cursor.ins();
            let value = match (access.bytes, access.signed || is_widened) {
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

    /// Where an access goes, as a register and a displacement. Without guard pages it is checked.
    fn host_address(&mut self, access: Access, base: Operand, offset: Operand) -> (ir::Value, i32) {
        let memory = self.values[self.base_register().index()];
        let displacement = self.setting.memory.displacement(offset).filter(|_| !access.rounds);
        // The guest's sum wraps, so a small negative base plus an offset can be a good address.
        let extended = displacement.and_then(|displacement| match self.get_wide(base) {
            None if displacement <= 0 => {
                let base = self.get(base);
                Some(self.cursor.ins().uextend(types::I64, base))
            }
            wide => wide,
        });
        if let (Some(index), Some(displacement)) = (extended, displacement) {
            return (self.cursor.ins().iadd(memory, index), displacement);
        }
        let mut sum = match (base.word(), offset.word()) {
            (Some(base), Some(offset)) => self.get((base.wrapping_add(offset) as i32).into()),
            (_, Some(0)) => self.get(base),
            _ => {
                let (base, offset) = (self.get(base), self.get(offset));
                self.cursor.ins().iadd(base, offset)
            }
        };
        if access.rounds {
            sum = self.cursor.ins().band_imm_s(sum, -i64::from(access.bytes));
        }
        let index = match self.constant(sum) {
            Some(address) => self.get(i64::from(address as u32).into()),
            None => self.cursor.ins().uextend(types::I64, sum),
        };
        if !self.setting.memory.guarded {
            let last_valid = match self.setting.memory.size {
                Some(size) => self.get((size as i64 - i64::from(access.bytes)).into()),
                None => {
                    let size = self.read_context(types::I64, offset_of!(Context, memory_size));
                    self.cursor.ins().iadd_imm_s(size, -i64::from(access.bytes))
                }
            };
            let is_outside = self.cursor.ins().icmp(IntCC::SignedGreaterThan, index, last_valid);
            self.trap_if(is_outside, Service::OutOfBounds, &[sum]);
        }
        (self.cursor.ins().iadd(memory, index), 0)
    }
}

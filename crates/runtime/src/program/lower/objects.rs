//! Objects: inline allocation, the write barrier, and the test of a descriptor.

use std::sync::Arc;

use rootstock_machine::Kind::{I32, I64, Ref};
use rootstock_machine::{Instruction, Layout, Op, Operand, Register, Value, operands};

use super::turns::ACCESS;
use super::{Lowering, request};
use crate::Service;
use crate::heap::{Descriptor, GRAIN};
use crate::runtime::read;

/// A local object up to this size is cleared by plain stores.
const LARGEST_CLEARED_INLINE: i32 = 256;

impl Lowering<'_> {
    fn constant_address(&self, operand: Operand) -> Option<u32> {
        Some(self.placed.resolve(self.specialize(operand.value()?)).word()? as u32)
    }

    /// The descriptor that an operand is known to name.
    pub(super) fn descriptor(&self, operand: Operand, of_arrays: bool) -> Option<Arc<Descriptor>> {
        read(&self.program.descriptors).for_new(self.constant_address(operand)?, of_arrays).ok().cloned()
    }

    pub(super) fn object_instruction(&mut self, mut instruction: Instruction) {
        let result = instruction.results().next().unwrap_or(Register(0));
        match instruction.op {
            Op::New | Op::NewArray => return self.new_object(result, instruction.inputs()),
            Op::NewLocal => return self.new_local(result, &instruction),
            Op::IsA => return self.is_a(result, instruction.inputs()),
            _ => self.resolve_all(instruction.inputs_mut()),
        }
        match instruction.op {
            Op::StoreRef => self.store_reference(instruction.inputs()),
            Op::LoadRef => {
                self.interleave(ACCESS);
                self.probe_access(Op::Load, |_| I32, instruction.inputs());
                self.push(Instruction { op: Op::Load, ..instruction });
            }
            _ => self.push(Instruction { op: Op::Set, ..instruction }),
        }
    }

    /// Takes a descriptor, and for an array its length.
    fn new_object(&mut self, result: Register, inputs: &[Operand]) {
        let known = self.descriptor(inputs[0], inputs.len() > 1);
        let descriptor = self.resolve_operand(inputs[0]);
        let length = inputs.get(1).map(|&length| self.resolve_operand(length));
        if let Some(length) = length {
            self.unless(Op::JumpGe, operands![length, 0], |this| {
                this.emit(Op::Trap, &[], &operands![request(Service::NegativeLength, 0), length]);
            });
        }
        let size = match (known, length) {
            (Some(known), None) => Operand::from(known.size(0) as i64),
            (Some(known), Some(length)) => {
                let Layout { fixed, element, .. } = &known.layout;
                let count = self.compute(Op::UExtend, I64, &[length]);
                let element_size = element.as_ref().map_or(0, |element| i64::from(element.size));
                let elements = self.compute(Op::Mul, I64, &operands![count, element_size]);
                let padded = self.compute(Op::Add, I64, &operands![elements, i64::from(fixed.size + GRAIN - 1)]);
                self.compute(Op::And, I64, &operands![padded, -i64::from(GRAIN)]).into()
            }
            (None, _) => self.size_at_run_time(descriptor, length).into(),
        };
        let object = self.allocate(descriptor, size);
        if let Some(length) = length {
            self.emit(Op::Store, &[], &operands![object, Layout::LENGTH_OFFSET as i32, length]);
        }
        self.emit(Op::Set, &[result], &operands![object]);
        self.newborn = Some(result);
    }

    fn size_at_run_time(&mut self, descriptor: Operand, length: Option<Operand>) -> Register {
        let request = request(Service::SizeOf, length.is_some().into());
        self.compute(Op::Service, I64, &[request, descriptor, length.unwrap_or(0.into())])
    }

    /// Takes `size` bytes from the thread's buffer, which is already clear.
    pub(super) fn allocate(&mut self, descriptor: Operand, size: Operand) -> Register {
        let top = self.compute(Op::ContextGet, I64, &[field!(heap_top)]);
        let end = self.compute(Op::Add, I64, &operands![top, size]);
        let limit = self.compute(Op::ContextGet, I64, &[field!(heap_limit)]);
        self.unless(Op::JumpULe, operands![end, limit], |this| {
            this.emit(Op::Service, &[], &[request(Service::Refill, 0), size]);
            this.emit(Op::ContextGet, &[top], &[field!(heap_top)]);
            this.emit(Op::Add, &[end], &operands![top, size]);
        });
        self.emit(Op::ContextPut, &[], &operands![field!(heap_top), end]);
        let object = self.compute(Op::Wrap, Ref, &operands![top]);
        self.emit(Op::Store, &[], &operands![object, 0, descriptor]);
        object
    }

    fn new_local(&mut self, result: Register, instruction: &Instruction) {
        let known = self.descriptor(instruction.inputs()[0], false);
        let descriptor = self.resolve_operand(instruction.inputs()[0]);
        let size = known.map(|known| known.size(0) as i32).unwrap_or_else(|| {
            self.size_at_run_time(descriptor, None);
            GRAIN as i32
        });
        let address = self.body.add_register(I32);
        self.take_part(instruction, address, GRAIN as i32);
        if size <= LARGEST_CLEARED_INLINE {
            (0..size).step_by(8).for_each(|offset| self.emit(Op::Store, &[], &operands![address, offset, 0_i64]));
        } else {
            self.emit(Op::Service, &[], &operands![request(Service::Fill, 0), address, 0, size]);
        }
        self.emit(Op::Store, &[], &operands![address, 0, descriptor]);
        self.emit(Op::Set, &[result], &operands![address]);
        self.newborn = Some(result);
    }

    fn store_reference(&mut self, inputs: &[Operand]) {
        self.interleave(ACCESS);
        self.probe_access(Op::Store, |_| I32, inputs);
        // A newborn object is young, and no other thread has seen it.
        let is_newborn = inputs[0].register().is_some_and(|base| Some(base) == self.newborn);
        let needs_barrier = !is_newborn && inputs[2] != Value::Nil.into();
        if needs_barrier && self.program.is_threaded() {
            self.emit(Op::Release, &[], &[]);
            // It may be what is stored, for other threads to see.
            self.newborn = None;
        }
        self.emit(Op::Store, &[], inputs);
        if needs_barrier {
            self.emit(Op::MarkCard, &[], &inputs[..2]);
        }
    }

    fn is_a(&mut self, result: Register, inputs: &[Operand]) {
        let known = self.descriptor(inputs[1], false).or_else(|| self.descriptor(inputs[1], true));
        let (object, wanted) = (self.resolve_operand(inputs[0]), self.resolve_operand(inputs[1]));
        let generation = known.map(|known| known.lineage.len() - 1).unwrap_or_else(|| {
            self.size_at_run_time(wanted, None);
            0
        });
        let (answer, done) = (self.compute(Op::Set, I32, &operands![0]), self.body.add_label());
        self.emit(Op::JumpEq, &[], &operands![object, Value::Nil, done]);
        let descriptor = self.compute(Op::Load, I32, &operands![object, 0]);
        let count = self.compute(Op::Load, I32, &operands![descriptor, Descriptor::COUNT_OFFSET]);
        self.emit(Op::JumpULe, &[], &operands![count, generation as i32, done]);
        let ancestor = self.compute(Op::Load, I32, &operands![descriptor, Descriptor::ancestor_offset(generation)]);
        self.emit(Op::Eq, &[answer], &operands![ancestor, wanted]);
        self.place(done);
        self.emit(Op::Set, &[result], &operands![answer]);
    }
}

//! References across a call. They are put side by side in an area of the frame, where the
//! collector finds them, and read back after it. Between calls they stay in registers.

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{self, InstBuilder, StackSlot, StackSlotData, StackSlotKind, types};
use rootstock_machine::{Body, FrameArea, Instruction, Op};

use super::Translator;

/// How many references the optimizer keeps in the frame all the time. They come first.
pub(crate) fn residents(body: &Body) -> u32 {
    let puts = body
        .instructions
        .iter()
        .filter(|put| put.op == Op::HostPut && put.inputs()[0] == (FrameArea::Roots as i64).into());
    puts.filter_map(|put| put.inputs()[1].word()).max().map_or(0, |last| last as u32 + 1)
}

impl Translator<'_> {
    /// The address of an area, which has at least so many bytes. It must be asked for anew after a
    /// call, since the stack may have moved.
    pub(super) fn frame_area(&mut self, area: FrameArea, bytes: u32) -> ir::Value {
        let (slots, slot) = (&mut self.cursor.func.sized_stack_slots, StackSlot::new(area as usize));
        while !slots.is_valid(slot) {
            slots.push(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
        }
        slots[slot].size = slots[slot].size.max(bytes);
        self.cursor.ins().stack_addr(types::I64, slot, 0)
    }

    /// Reads or writes a register that the optimizer has moved to the frame.
    pub(super) fn frame_access(&mut self, instruction: &Instruction) {
        let inputs = instruction.inputs();
        let is_root = inputs[0] == (FrameArea::Roots as i64).into();
        let (area, width) = if is_root { (FrameArea::Roots, 4) } else { (FrameArea::Words, 8) };
        let offset = width * inputs[1].word().unwrap_or(0) as i32;
        let address = self.frame_area(area, (offset + width) as u32);
        if let Some(&value) = inputs.get(2) {
            let value = self.get(value);
            self.cursor.ins().store(self.regions.host, value, address, offset);
        } else {
            let kind = self.result_type(instruction);
            let value = self.cursor.ins().load(kind, self.regions.host, address, offset);
            self.set_result(instruction, value);
        }
    }

    /// Makes the call that `make` writes a point at which the collector can run.
    pub(super) fn with_roots<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let live = self.roots.across(self.position);
        if live.is_empty() {
            return make(self);
        }
        let address = self.frame_area(FrameArea::Roots, 4 * (self.residents + live.len() as u32));
        for (register, offset) in live.iter().zip((4 * self.residents as i32..).step_by(4)) {
            let reference = self.get((*register).into());
            self.cursor.ins().store(self.regions.host, reference, address, offset);
        }
        let made = make(self);
        let address = self.frame_area(FrameArea::Roots, 0);
        for (register, offset) in live.iter().zip((4 * self.residents as i32..).step_by(4)) {
            let wide = self.cursor.ins().sload32(self.regions.host, address, offset);
            self.values[register.index()] =
                if self.is_wide[register.index()] { wide } else { self.cursor.ins().ireduce(types::I32, wide) };
        }
        made
    }

    /// [`unless_usual`](Translator::unless_usual), for a call after which the code goes on.
    pub(super) fn call_if(&mut self, condition: ir::Value, make: impl FnOnce(&mut Self)) {
        let live = self.roots.across(self.position);
        let current =
            |this: &Self| live.iter().map(|register| this.values[register.index()].into()).collect::<Vec<_>>();
        let rest = self.unless_usual(condition, &current(self), |this, rest| {
            this.with_roots(make);
            let moved = current(this);
            this.cursor.ins().jump(rest, &moved);
        });
        for register in live {
            self.values[register.index()] = self.add_parameter(rest, *register);
        }
    }
}

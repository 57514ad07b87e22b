//! References across a call. They are put side by side in an area of the frame, where the
//! collector finds them, and read back after it. Between calls they stay in registers.

use cranelift_codegen::entity::EntityRef;
use cranelift_codegen::ir::{self, InstBuilder, StackSlot, StackSlotData, StackSlotKind, types};

use super::Translator;

/// The parts of a frame that are not Cranelift's own.
#[derive(Clone, Copy)]
pub(super) enum Area {
    Roots,
    /// The registers that the optimizer has moved there.
    Words,
}

impl Translator<'_> {
    /// The address of an area, which has at least so many bytes. It must be asked for anew after a
    /// call, since the stack may have moved.
    pub(super) fn frame_area(&mut self, area: Area, bytes: u32) -> ir::Value {
        let (slots, slot) = (&mut self.cursor.func.sized_stack_slots, StackSlot::new(area as usize));
        while !slots.is_valid(slot) {
            slots.push(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
        }
        slots[slot].size = slots[slot].size.max(bytes);
        self.cursor.ins().stack_addr(types::I64, slot, 0)
    }

    /// Makes the call that `make` writes a point at which the collector can run.
    pub(super) fn with_roots<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let live = self.roots.across(self.position);
        if live.is_empty() {
            return make(self);
        }
        let address = self.frame_area(Area::Roots, 4 * live.len() as u32);
        for (register, offset) in live.iter().zip((0..).step_by(4)) {
            let reference = self.get((*register).into());
            self.cursor.ins().store(self.regions.host, reference, address, offset);
        }
        let made = make(self);
        let address = self.frame_area(Area::Roots, 0);
        for (register, offset) in live.iter().zip((0..).step_by(4)) {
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

//! An activation's part of the data stack: its `FRAME`s and its local objects.
//!
//! Local objects are chained from [`Context::local_objects`](crate::Context), for the collector:
//!
//! ```text
//! | unused | link to the one before | descriptor, or 0 until it is made | fields…
//! 0        4                        8
//! ```

use rootstock_machine::Kind::I32;
use rootstock_machine::{Instruction, Op, Register, operands};

use super::{Lowering, request};
use crate::Service;
use crate::heap::{GRAIN, LOCAL_LINK_OFFSET};

#[derive(Clone, Copy)]
pub(super) struct DataFrame {
    start: Register,
    outer_top: Register,
    outer_limit: Register,
    /// The offset of the first local object.
    first_object: Option<i32>,
    /// How much the instructions so far have taken.
    taken: i32,
}

impl Lowering<'_> {
    /// The bytes of the frame that an instruction takes, if it takes a part.
    fn part_size(&self, instruction: &Instruction) -> Option<i32> {
        let bytes = match instruction.op {
            Op::Frame => instruction.inputs()[0].word()? as u32,
            Op::NewLocal => {
                GRAIN + self.descriptor(instruction.inputs()[0], false).map_or(GRAIN, |found| found.size(0) as u32)
            }
            _ => return None,
        };
        Some(bytes.next_multiple_of(16) as i32)
    }

    pub(super) fn plan_frame(&mut self, stored: &[Instruction]) {
        if stored.iter().any(|instruction| matches!(instruction.op, Op::Frame | Op::NewLocal)) {
            let [start, outer_top, outer_limit] = [(); 3].map(|()| self.body.add_register(I32));
            self.frame = Some(DataFrame { start, outer_top, outer_limit, first_object: None, taken: 0 });
        }
    }

    pub(super) fn enter_frame(&mut self, stored: &[Instruction]) {
        let Some(mut frame @ DataFrame { start, outer_top, outer_limit, .. }) = self.frame else { return };
        let (mut size, mut objects) = (0_i32, Vec::new());
        for instruction in stored {
            objects.extend((instruction.op == Op::NewLocal).then(|| size.saturating_add(GRAIN as i32)));
            size = size.saturating_add(self.part_size(instruction).unwrap_or(0));
        }
        self.emit(Op::ContextGet, &[outer_top], &[field!(data_top)]);
        self.emit(Op::ContextGet, &[outer_limit], &[field!(data_limit)]);
        self.emit(Op::Set, &[start], &operands![outer_top]);
        let room = self.compute(Op::Sub, I32, &operands![outer_limit, outer_top]);
        self.unless(Op::JumpUGe, operands![room, size], |this| {
            this.emit(Op::Service, &[start], &operands![request(Service::GrowData, 0), size]);
        });
        let end = self.compute(Op::Add, I32, &operands![start, size]);
        self.emit(Op::ContextPut, &[], &operands![field!(data_top), end]);

        frame.first_object = objects.first().copied();
        self.frame = Some(frame);
        if !objects.is_empty() {
            let mut last = self.compute(Op::ContextGet, I32, &[field!(local_objects)]);
            for offset in objects {
                self.emit(Op::Store, &[], &operands![start, offset + LOCAL_LINK_OFFSET, last]);
                self.emit(Op::Store, &[], &operands![start, offset, 0]);
                last = self.compute(Op::Add, I32, &operands![start, offset]);
            }
            self.emit(Op::ContextPut, &[], &operands![field!(local_objects), last]);
        }
    }

    pub(super) fn epilogue(&mut self) {
        let Some(frame) = self.frame else { return };
        if let Some(offset) = frame.first_object {
            let outer = self.compute(Op::Load, I32, &operands![frame.start, offset + LOCAL_LINK_OFFSET]);
            self.emit(Op::ContextPut, &[], &operands![field!(local_objects), outer]);
        }
        self.emit(Op::ContextPut, &[], &operands![field!(data_top), frame.outer_top]);
        self.emit(Op::ContextPut, &[], &operands![field!(data_limit), frame.outer_limit]);
    }

    /// Sets `result` to the address `offset` bytes into an instruction's part of the frame.
    pub(super) fn take_part(&mut self, instruction: &Instruction, result: Register, offset: i32) {
        let size = self.part_size(instruction).unwrap_or(0);
        let Some(frame) = &mut self.frame else { return };
        let (start, at) = (frame.start, frame.taken.saturating_add(offset));
        frame.taken = frame.taken.saturating_add(size);
        self.emit(Op::Add, &[result], &operands![start, at]);
    }
}

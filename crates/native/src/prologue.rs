//! The check that a frame fits its stack.
//!
//! Cranelift knows a frame's size only when it has finished, so these few instructions are put in
//! front of its code. If the frame does not fit they jump to the growing routine, with the stack
//! pointer that is wanted and the address at which to go on.

use std::mem::offset_of;

use rootstock_runtime::Context;

use crate::convention::Word;
use crate::switch::{RED_ZONE, SAVED_BYTES};

/// The bytes in front of Cranelift's code. They keep its alignment.
pub(crate) const LENGTH: usize = 32;

/// The largest frame that the check can name on every target.
pub(crate) const MAX_FRAME_BYTES: u32 = (1 << 24) - 1;

/// The largest frame that fits the red zone of every target, beside what a trap pushes.
pub(crate) const MAX_UNCHECKED_FRAME_BYTES: u32 = 240;

const _: () = assert!(MAX_UNCHECKED_FRAME_BYTES as usize + SAVED_BYTES + 16 <= RED_ZONE);
const _: () = assert!(offset_of!(Context, stack_limit) == 0);

/// The bytes, and the offset in them of the function's entry.
pub(crate) fn x86_64(frame_bytes: u32) -> ([u8; LENGTH], usize) {
    let [n0, n1, n2, n3] = frame_bytes.wrapping_neg().to_le_bytes();
    let [g0, g1, g2, g3] = (Word::Grow.offset() as u32).to_le_bytes();
    #[rustfmt::skip]
    let bytes = [
        0x4c, 0x8d, 0x15, 25, 0, 0, 0,         // slow:  lea r10, [body]
        0x41, 0xff, 0xa7, g0, g1, g2, g3,      //        jmp [r15 + grow]
        0xcc, 0xcc, 0xcc, 0xcc, 0xcc,
        0x4c, 0x8d, 0x9c, 0x24, n0, n1, n2, n3, // entry: lea r11, [rsp - frame]
        0x4d, 0x3b, 0x1f,                      //        cmp r11, [r15]
        0x72, -32_i8 as u8,                    //        jb slow
    ];
    (bytes, 19)
}

/// The bytes, and the offset in them of the function's entry.
pub(crate) fn aarch64(frame_bytes: u32) -> ([u8; LENGTH], usize) {
    let words: [u32; LENGTH / 4] = [
        0x1000_0111,                                          // slow:  adr x17, body
        0xf940_02a9 | (Word::Grow.offset() as u32 / 8) << 10, //        ldr x9, [x21, #grow]
        0xd61f_0120,                                          //        br x9
        0xd140_03f0 | (frame_bytes >> 12) << 10,              // entry: sub x16, sp, #high, lsl 12
        0xd100_0210 | (frame_bytes & 0xfff) << 10,            //        sub x16, x16, #low
        0xf940_02b1,                                          //        ldr x17, [x21]
        0xeb11_021f,                                          //        cmp x16, x17
        0x54ff_ff23,                                          //        b.lo slow
    ];
    (std::array::from_fn(|at| words[at / 4].to_le_bytes()[at % 4]), 12)
}

//! The switch on ARM64. The context is in `x21`; `x18` belongs to the platform and is left alone.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use rootstock_runtime::{Context, Row, Service};

use super::Routine;
use crate::convention::{COMPILE, GROW, Word};

pub(crate) const SAVED_BYTES: usize = 144;
pub(crate) const RED_ZONE: usize = 528;

/// # Safety
/// `stack` must be a guest stack in the state that `routine` expects, `entry` the function for
/// `start` to call, and `context` ready for the code that will run.
#[inline(always)]
pub(crate) unsafe fn switch(context: *mut Context, routine: Routine, stack: u64, entry: u64) {
    // SAFETY: `leave` comes back to label 2 on this stack. All other registers are clobbered.
    unsafe {
        asm!(
            "adr x9, 2f",
            "stp x9, x19, [sp, #-32]!",
            "str x29, [sp, #16]",
            "mov x9, sp",
            "str x9, [x21, #{host}]",
            "mov sp, x1",
            "br x16",
            "2:",
            "ldr x29, [sp, #16]",
            "ldp x9, x19, [sp], #32",
            host = const Word::HostStack.offset(),
            in("x21") context,
            in("x16") routine,
            in("x1") stack,
            in("x0") entry,
            out("x20") _, out("x22") _, out("x23") _, out("x24") _,
            out("x25") _, out("x26") _, out("x27") _, out("x28") _,
            clobber_abi("C"),
        );
    }
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn start() {
    naked_asm!(
        "mov x29, #0",
        "add x9, x21, #{words}",
        "ldp x2, x3, [x9]",
        "ldp x4, x5, [x9, #16]",
        "ldp x6, x7, [x9, #32]",
        "blr x0",
        "add x9, x21, #{words}",
        "stp x2, x3, [x9]",
        "stp x4, x5, [x9, #16]",
        "mov w9, #{returned}",
        "str x9, [x21, #{request}]",
        "b {leave}",
        words = const Context::transfer_offset(0),
        request = const Word::Request.offset(),
        returned = const Service::Returned as u32,
        leave = sym leave,
    )
}

/// Goes back to the host.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn leave() {
    naked_asm!("ldr x9, [x21, #{host}]", "mov sp, x9", "ldr x9, [sp]", "br x9", host = const Word::HostStack.offset())
}

/// Stores or loads the callee-saved registers, which lie below the frame record.
macro_rules! callee_saved {
    ($pair:literal) => {
        concat!(
            concat!($pair, " x19, x20, [sp]\n"),
            concat!($pair, " x22, x23, [sp, #16]\n"),
            concat!($pair, " x24, x25, [sp, #32]\n"),
            concat!($pair, " x26, x27, [sp, #48]\n"),
            concat!($pair, " x28, xzr, [sp, #64]\n"),
            concat!($pair, " d8, d9, [sp, #80]\n"),
            concat!($pair, " d10, d11, [sp, #96]\n"),
            concat!($pair, " d12, d13, [sp, #112]\n"),
            concat!($pair, " d14, d15, [sp, #128]\n"),
            concat!($pair, " x29, x30, [sp, #144]"),
        )
    };
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn pause() {
    naked_asm!(
        "sub sp, sp, #160",
        callee_saved!("stp"),
        "mov x9, sp",
        "str x9, [x21, #{guest}]",
        "b {leave}",
        guest = const Word::GuestStack.offset(),
        leave = sym leave,
    )
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn resume() {
    naked_asm!(callee_saved!("ldp"), "add sp, sp, #160", "ret")
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn resume_other() {
    naked_asm!(callee_saved!("ldp"), "add sp, sp, #160", "br x30")
}

/// Stores or loads the caller-saved registers. Guest code keeps only doubles in the vector ones.
macro_rules! caller_saved {
    ($one:literal) => {
        concat!(
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17\n",
            concat!($one, " x\\n, [sp, #8 * \\n]\n"),
            ".endr\n",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n",
            concat!($one, " d\\n, [sp, #144 + 8 * \\n]\n"),
            ".endr\n",
            ".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n",
            concat!($one, " d\\n, [sp, #80 + 8 * \\n]\n"),
            ".endr",
        )
    };
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn pause_keeping_all() {
    naked_asm!(
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        "sub sp, sp, #336",
        caller_saved!("str"),
        "bl {pause}",
        caller_saved!("ldr"),
        "add sp, sp, #336",
        "ldp x29, x30, [sp], #16",
        "ret",
        pause = sym pause,
    )
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn grow() {
    naked_asm!(
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        "str x16, [x21, #{detail}]",
        "mov w9, #{grow}",
        "str x9, [x21, #{request}]",
        "bl {pause}",
        "ldp x29, x30, [sp], #16",
        "br x17",
        detail = const Word::Detail.offset(),
        request = const Word::Request.offset(),
        grow = const GROW.0,
        pause = sym pause_keeping_all,
    )
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn compile() {
    naked_asm!(
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        "mov w9, #{compile}",
        "str x9, [x21, #{request}]",
        "bl {pause}",
        "ldp x29, x30, [sp], #16",
        "ldr x16, [x21, #{callee}]",
        "ldr x16, [x16, #{entry}]",
        "br x16",
        request = const Word::Request.offset(),
        compile = const COMPILE.0,
        pause = sym pause_keeping_all,
        callee = const offset_of!(Context, callee),
        entry = const offset_of!(Row, entry),
    )
}

/// The program counter and the frame pointer of code that a signal has interrupted.
pub(crate) fn interrupted_registers(state: &mut libc::ucontext_t) -> (*mut u64, u64) {
    #[cfg(target_os = "linux")]
    {
        (&raw mut state.uc_mcontext.pc, state.uc_mcontext.regs[29])
    }
    #[cfg(target_vendor = "apple")]
    {
        // SAFETY: the kernel has filled in the machine context.
        let registers = unsafe { &mut (*state.uc_mcontext).__ss };
        (&raw mut registers.__pc, registers.__fp)
    }
}

/// Makes the processor see new code.
#[cfg(target_vendor = "apple")]
pub(crate) fn flush_instruction_cache(code: std::ops::Range<*mut u8>) {
    unsafe extern "C" {
        fn sys_icache_invalidate(start: *mut u8, length: usize);
    }
    // SAFETY: the system's own routine, which changes no memory.
    unsafe { sys_icache_invalidate(code.start, code.end as usize - code.start as usize) };
}

/// Makes the processor see new code.
#[cfg(not(target_vendor = "apple"))]
pub(crate) fn flush_instruction_cache(code: std::ops::Range<*mut u8>) {
    unsafe extern "C" {
        fn __clear_cache(start: *mut u8, end: *mut u8);
    }
    // SAFETY: the compiler's own support routine, which changes no memory.
    unsafe { __clear_cache(code.start, code.end) };
}

//! The switch on x86-64. The context is in `r15`.

use std::arch::{asm, naked_asm};
use std::mem::offset_of;

use rootstock_runtime::{Context, Row, Service};

use super::Routine;
use crate::convention::{COMPILE, GROW, Word};

pub(crate) const SAVED_BYTES: usize = 32;
pub(crate) const RED_ZONE: usize = 288;

/// # Safety
/// `stack` must be a guest stack in the state that `routine` expects, `entry` the function for
/// `start` to call, and `context` ready for the code that will run.
#[inline(always)]
pub(crate) unsafe fn switch(context: *mut Context, routine: Routine, stack: u64, entry: u64) {
    // SAFETY: `leave` comes back to label 2 on this stack. All other registers are clobbered.
    unsafe {
        asm!(
            "push rbp",
            "push rbx",
            "lea rcx, [rip + 2f]",
            "push rcx",
            "mov [r15 + {host}], rsp",
            "mov rsp, rsi",
            "jmp rdi",
            "2:",
            "pop rbx",
            "pop rbp",
            host = const Word::HostStack.offset(),
            in("r15") context,
            in("rdi") routine,
            in("rsi") stack,
            in("rax") entry,
            out("r12") _,
            out("r13") _,
            out("r14") _,
            clobber_abi("C"),
        );
    }
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn start() {
    naked_asm!(
        "xor ebp, ebp",
        "mov rdi, [r15 + {words}]",
        "mov rsi, [r15 + {words} + 8]",
        "mov rdx, [r15 + {words} + 16]",
        "mov rcx, [r15 + {words} + 24]",
        "mov r8, [r15 + {words} + 32]",
        "mov r9, [r15 + {words} + 40]",
        "call rax",
        "mov [r15 + {words}], rax",
        "mov [r15 + {words} + 8], rcx",
        "mov [r15 + {words} + 16], rdx",
        "mov [r15 + {words} + 24], rsi",
        "mov qword ptr [r15 + {request}], {returned}",
        "jmp {leave}",
        words = const Context::transfer_offset(0),
        request = const Word::Request.offset(),
        returned = const Service::Returned as u32,
        leave = sym leave,
    )
}

/// Goes back to the host for good.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn leave() {
    naked_asm!("mov rsp, [r15 + {host}]", "pop rax", "jmp rax", host = const Word::HostStack.offset())
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn pause() {
    naked_asm!(
        ".irp register, rbp, rbx, r12, r13, r14",
        r"push \register",
        ".endr",
        "mov [r15 + {guest}], rsp",
        "mov rsp, [r15 + {host}]",
        "pop rax",
        "jmp rax",
        guest = const Word::GuestStack.offset(),
        host = const Word::HostStack.offset(),
    )
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn resume() {
    naked_asm!(".irp register, r14, r13, r12, rbx, rbp", r"pop \register", ".endr", "ret")
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn resume_other() {
    naked_asm!(".irp register, r14, r13, r12, rbx, rbp, rax", r"pop \register", ".endr", "jmp rax")
}

/// Guest code keeps only doubles in the vector registers, so their low halves are enough.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn pause_keeping_all() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
        r"push \register",
        ".endr",
        "sub rsp, 128",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        r"movsd [rsp + 8 * \n], xmm\n",
        ".endr",
        "call {pause}",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        r"movsd xmm\n, [rsp + 8 * \n]",
        ".endr",
        "add rsp, 128",
        ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp",
        r"pop \register",
        ".endr",
        "ret",
        pause = sym pause,
    )
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn grow() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "mov [r15 + {detail}], r11",
        "mov qword ptr [r15 + {request}], {grow}",
        "call {pause}",
        "pop rbp",
        "jmp r10",
        detail = const Word::Detail.offset(),
        request = const Word::Request.offset(),
        grow = const GROW.0,
        pause = sym pause_keeping_all,
    )
}

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn compile() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "mov qword ptr [r15 + {request}], {compile}",
        "call {pause}",
        "pop rbp",
        "mov r11, [r15 + {callee}]",
        "jmp [r11 + {entry}]",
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
        let registers = &mut state.uc_mcontext.gregs;
        let frame = registers[libc::REG_RBP as usize] as u64;
        ((&raw mut registers[libc::REG_RIP as usize]).cast(), frame)
    }
    #[cfg(target_vendor = "apple")]
    {
        // SAFETY: the kernel has filled in the machine context.
        let registers = unsafe { &mut (*state.uc_mcontext).__ss };
        (&raw mut registers.__rip, registers.__rbp)
    }
}

/// Makes the processor see new code. On x86-64 it does by itself.
pub(crate) fn flush_instruction_cache(_: std::ops::Range<*mut u8>) {}

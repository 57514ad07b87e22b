//! Signals: an access that hits a guard page becomes a trap, and no handler runs on a guest stack.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use rootstock_runtime::{Context, Mapping, Memory, Protection};

use crate::convention::{FAULT, Word};
use crate::switch;

/// Linux reports a guard page with the first, and macOS with the second.
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

const SIGNAL_STACK_BYTES: usize = 64 << 10;

static PREVIOUS_HANDLERS: OnceLock<[libc::sigaction; 2]> = OnceLock::new();

thread_local! {
    /// The context of the guest code that this thread is running.
    static RUNNING: Cell<*mut Context> = const { Cell::new(null_mut()) };
    static IS_READY: Cell<bool> = const { Cell::new(false) };
    static SIGNAL_STACK: OnceCell<Option<SignalStack>> = const { OnceCell::new() };
}

/// Runs guest code, with its faults caught.
#[inline(always)]
pub(crate) fn guard(context: *mut Context, run: impl FnOnce()) {
    if !IS_READY.get() {
        prepare_thread();
    }
    RUNNING.set(context);
    run();
    RUNNING.set(null_mut());
}

#[cold]
fn prepare_thread() {
    PREVIOUS_HANDLERS.get_or_init(install_handlers);
    SIGNAL_STACK.with(|stack| {
        stack.get_or_init(SignalStack::install);
    });
    IS_READY.set(true);
}

fn install_handlers() -> [libc::sigaction; 2] {
    // SAFETY: plain calls of `sigaction`, on structures for which zero is a valid state.
    unsafe {
        // A signal's frame is larger than a young guest stack.
        for signal in 1..=64 {
            let mut action: libc::sigaction = zeroed();
            if libc::sigaction(signal, null(), &mut action) == 0
                && ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
            {
                action.sa_flags |= libc::SA_ONSTACK;
                libc::sigaction(signal, &action, null_mut());
            }
        }
        SIGNALS.map(|signal| {
            let (mut action, mut previous): (libc::sigaction, libc::sigaction) = (zeroed(), zeroed());
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, &mut previous);
            previous
        })
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, state: *mut c_void) {
    // SAFETY: the kernel's pointers are valid here. While `RUNNING` is set, the interrupted code is
    // the guest's, which holds no Rust reference to its context.
    unsafe {
        if let Some(context) = RUNNING.get().as_mut()
            && let offset = ((*info).si_addr() as u64).wrapping_sub(context.memory_base)
            && Memory::is_within_guards(offset)
        {
            let (counter, frame) = switch::interrupted_registers(&mut *state.cast());
            context.transfer[0] = offset;
            context.engine[Word::Request as usize] = FAULT.0.into();
            context.engine[Word::GuestStack as usize] = frame;
            context.engine[Word::Detail as usize] = counter.replace(switch::address(switch::leave));
            return;
        }
        let Some(previous) = PREVIOUS_HANDLERS.get().map(|all| all[usize::from(signal != SIGNALS[0])]) else { return };
        if [libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction) {
            // The instruction faults again, and then gets the default treatment.
            libc::sigaction(signal, &previous, null_mut());
        } else if previous.sa_flags & libc::SA_SIGINFO == 0 {
            std::mem::transmute::<usize, extern "C" fn(c_int)>(previous.sa_sigaction)(signal);
        } else {
            type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
            std::mem::transmute::<usize, Handler>(previous.sa_sigaction)(signal, info, state);
        }
    }
}

/// A stack for this thread's signal handlers.
struct SignalStack(Mapping);

impl SignalStack {
    fn current() -> libc::stack_t {
        // SAFETY: a query, into a structure for which zero is a valid state.
        unsafe {
            let mut stack = zeroed();
            libc::sigaltstack(null(), &mut stack);
            stack
        }
    }

    /// Gives the thread one, unless it has its own.
    fn install() -> Option<SignalStack> {
        if SignalStack::current().ss_flags & libc::SS_DISABLE == 0 {
            return None;
        }
        let mapping = Mapping::reserve(SIGNAL_STACK_BYTES)?;
        mapping.protect(Mapping::page_size()..SIGNAL_STACK_BYTES, Protection::Writable).then_some(())?;
        let stack = libc::stack_t { ss_sp: mapping.start().cast(), ss_flags: 0, ss_size: SIGNAL_STACK_BYTES };
        // SAFETY: the mapping lasts until `drop` has taken it out of use.
        unsafe { libc::sigaltstack(&stack, null_mut()) };
        Some(SignalStack(mapping))
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let mut stack = SignalStack::current();
        if stack.ss_sp == self.0.start().cast() {
            stack.ss_flags = libc::SS_DISABLE;
            // SAFETY: no handler is running on it, because this code is.
            unsafe { libc::sigaltstack(&stack, null_mut()) };
        }
    }
}

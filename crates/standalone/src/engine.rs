//! Running the image that this executable holds.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use rootstock_machine::{FunctionId, Verified};
use rootstock_native::{self as native, Jit, Pause, Placement, Stack, Target};
use rootstock_runtime::config::Config;
use rootstock_runtime::{Caller, Cause, Context, Engine, Loaded, Request, Runtime, Thread};
use rootstock_source::Span;

use crate::image::{Tables, guarded_size, stored_module};
use crate::package::{SECTION, mark};
use crate::{Refusal, refusal};

static MARK: [u8; 64] = mark(Target::HOST);

/// An engine that compiles and interprets nothing.
#[derive(Default)]
pub struct Precompiled(OnceLock<Jit>);

/// A machine with the program of this executable loaded, or nothing if it holds none.
///
/// Of `config`, the arguments, the streams and the access to files apply.
///
/// # Errors
/// If the system has no room for the program.
pub fn start(config: Config) -> Result<Option<(Thread<Precompiled>, Loaded)>, Refusal> {
    std::hint::black_box(&MARK);
    let Some(section) = libsui::find_section(SECTION).map_err(refusal)? else { return Ok(None) };
    let (code, tables): (&[u8], &[u8]) = postcard::from_bytes(section).map_err(refusal)?;
    let tables: Tables<'_> = postcard::from_bytes(tables).map_err(refusal)?;
    let module = stored_module(tables.module)?;

    let Config { arguments, streams, file_access, .. } = config;
    let config = Config { memory_size: tables.memory_size, arguments, streams, file_access, ..Config::default() };
    let mut machine = Thread::new(Runtime::new(config, native::first_entry())?, Precompiled::default());
    let loaded = machine.load(&module)?;
    let runtime = machine.runtime();
    tables.signatures().for_each(|signature| runtime.program().number_signature(&signature));

    let (code, placements) = match runtime.memory() {
        memory if memory.is_guarded() && memory.size() == guarded_size(tables.memory_size) => (code, tables.placements),
        _ => (tables.checked_code, tables.checked_placements),
    };
    let placements: Vec<Placement> = postcard::from_bytes(placements).map_err(refusal)?;
    // SAFETY: the image is a part of this executable, and `Image::executable` has checked that it is
    // for this version and target. The module is loaded as it was then, and the code suits the memory.
    let jit = unsafe { Jit::adopt(runtime, code, &placements) }.map_err(refusal)?;
    share_entries(runtime, &module);
    _ = machine.engine().0.set(jit);
    Ok(Some((machine, loaded)))
}

/// Makes each shared instance run its template's code.
fn share_entries(runtime: &Runtime, module: &Verified) {
    let program = runtime.program();
    for function in (0..module.functions.len() as u32).map(FunctionId) {
        if program.origin(function) != function {
            program.set_entry(function, program.entry(program.origin(function)));
        }
    }
}

impl Engine for Precompiled {
    type Stack = Stack;

    #[inline]
    fn begin(&self, stack: &mut Stack, function: FunctionId) {
        stack.begin_function(function);
    }

    #[inline]
    fn clear(&self, stack: &mut Stack) {
        stack.clear();
    }

    #[inline]
    fn bytes(&self, stack: &Stack) -> usize {
        stack.bytes()
    }

    #[inline(always)]
    fn go_on(&self, stack: &mut Stack, context: &mut Context) -> Option<Request> {
        stack.go_on(context)
    }

    #[inline(always)]
    fn run(&self, _: &Runtime, stack: &mut Stack, context: &mut Context) -> Result<Request, Cause> {
        match stack.run(context) {
            Pause::Request(request) => Ok(request),
            Pause::Overflow => Err(Cause::StackOverflow),
            Pause::Compile(_) | Pause::Specialize(_) => Err(Cause::Error("this executable lacks a function".into())),
        }
    }

    fn frames(&self, stack: &Stack, visit: &mut dyn FnMut(FunctionId, Span)) {
        if let Some(jit) = self.0.get() {
            jit.frames(stack, visit);
        }
    }

    fn roots(&self, stack: &mut Stack, visit: &mut dyn FnMut(u32) -> u32) -> usize {
        self.0.get().map_or(0, |jit| jit.roots(stack, visit))
    }
}

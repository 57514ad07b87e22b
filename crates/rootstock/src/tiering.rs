//! The two engines as one: code starts in the interpreter, and moves to native code when it is hot.
//!
//! Calls go one way. Native code never calls the interpreter, so a coroutine is interpreter frames
//! below at most one native stack.

use std::mem::offset_of;
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use rootstock_interpreter::{self as interpreter, Interpreter, Profiling};
use rootstock_machine::{Body, Builder, FunctionId, Kind, Op, operands};
use rootstock_native::{self as native, Jit, Role};
use rootstock_optimizer::Library;
use rootstock_runtime::{Cause, Context, Request, Row, Runtime, Service, Visitor};
use rootstock_source::Span;
use rustc_hash::FxHashMap;

use crate::{Engine, Footprint};

/// In interpreted instructions: what it takes to compile an instruction, what any compiling takes
/// besides, and what each instruction of the function around a loop adds.
const INSTRUCTION_COST: u64 = 9000;
const START_COST: u64 = 1_000_000;
const SURROUNDING_COST: u64 = 200;

/// Code is compiled once the interpreter has spent on it about what compiling will take. Whenever
/// the program then ends, it has taken at most twice the time of the better choice.
fn cost(size: usize, function_size: usize) -> u64 {
    START_COST + INSTRUCTION_COST * size as u64 + SURROUNDING_COST * function_size as u64
}

/// How many calls of shared native code make an instance hot.
const SPECIALIZE_AFTER: u32 = 5000;

/// A piece of native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Unit {
    Function(FunctionId),
    Loop(FunctionId, usize),
    /// The code that the cold instances of this template share.
    Shared(FunctionId),
}

pub(crate) struct Tiers {
    engine: Engine,
    warm_up: Option<u32>,
    interpreter: Interpreter,
    jit: Jit,
    entries: Mutex<FxHashMap<Unit, u64>>,
}

#[derive(Default)]
pub(crate) struct Stack {
    interpreted: interpreter::Stack,
    native: native::Stack,
    /// Whether the native stack runs a loop of the innermost interpreted frame.
    is_in_loop: bool,
}

impl Tiers {
    pub(crate) fn new(engine: Engine, warm_up: Option<u32>) -> Tiers {
        let profiling = Profiling { cost, fixed_threshold: warm_up, first_entry: native::first_entry() };
        let interpreter = Interpreter::new((engine == Engine::Auto).then_some(profiling));
        Tiers { engine, warm_up, interpreter, jit: Jit::default(), entries: Mutex::default() }
    }

    pub(crate) fn footprint(&self, runtime: &Runtime) -> Footprint {
        Footprint {
            stored: runtime.program().footprint(),
            decoded: self.interpreter.footprint(),
            native: self.jit.footprint(),
        }
    }

    /// The entry of a unit, which is compiled unless it has been.
    fn entry(&self, runtime: &Runtime, unit: Unit) -> Result<u64, Cause> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&entry) = entries.get(&unit) {
            return Ok(entry);
        }
        let program = runtime.program();
        let is_known_hot = match unit {
            Unit::Function(function) => self.engine == Engine::Auto || program.origin(function) != function,
            Unit::Loop(..) => true,
            Unit::Shared(_) => false,
        };
        let (profile, memory_size) =
            (&|function| self.interpreter.profile(program, function), Some(runtime.memory().size()));
        let library =
            Library { program, profile, memory_size, keeps_sharing: !is_known_hot, only_polls: runtime.only_polls() };
        let (function, body, role) = match unit {
            Unit::Function(function) => (function, rootstock_optimizer::function(&library, function), Role::Whole),
            Unit::Loop(function, head) => {
                (function, rootstock_optimizer::hot_loop(&library, function, head), Role::Part)
            }
            Unit::Shared(template) => {
                (template, self.count_heat(rootstock_optimizer::function(&library, template)), Role::Part)
            }
        };
        let entry = self.jit.install(runtime, function, &body, role)?;
        if role == Role::Whole {
            program.set_entry(function, entry);
        }
        entries.insert(unit, entry);
        Ok(entry)
    }

    /// Makes shared code count its calls for each instance, and ask for one that is hot.
    fn count_heat(&self, mut body: Body) -> Body {
        let shared = std::mem::take(&mut body.instructions);
        let mut code = Builder::extending(body);
        let (row, cold) =
            (code.compute(Op::ContextGet, Kind::I64, &operands![offset_of!(Context, callee) as i32]), code.label());
        let heat = code.compute(Op::HostGet, Kind::I64, &operands![row, Row::HEAT_WORD]);
        let raised = code.compute(Op::Add, Kind::I64, &operands![heat, 1_i64]);
        code.emit(Op::HostPut, &[], &operands![row, Row::HEAT_WORD, raised]);
        code.emit(Op::JumpLt, &[], &operands![heat, i64::from(self.warm_up.unwrap_or(SPECIALIZE_AFTER)), cold]);
        code.emit(Op::Unlikely, &[], &[]);
        code.emit(Op::Service, &[], &operands![native::SPECIALIZE.0 as i32]);
        code.place(cold);
        let mut body = code.finish();
        body.instructions.extend(shared);
        body
    }

    /// Gives an entry to a function that native code has called for the first time.
    fn compile_callee(&self, runtime: &Runtime, function: FunctionId) -> Result<(), Cause> {
        let origin = runtime.program().origin(function);
        let entry =
            self.entry(runtime, if origin == function { Unit::Function(function) } else { Unit::Shared(origin) })?;
        runtime.program().set_entry(function, entry);
        Ok(())
    }

    /// Interprets until there is a request, or until the native stack has something to run.
    #[inline(never)]
    fn interpret(&self, runtime: &Runtime, stack: &mut Stack, context: &mut Context) -> Result<Option<Request>, Cause> {
        let before = stack.interpreted.bytes();
        let pause = self.interpreter.run(runtime, &mut stack.interpreted, context);
        context.stack_growth += (stack.interpreted.bytes() - before) as u64;
        match pause {
            interpreter::Pause::Request(request) => return Ok(Some(request)),
            interpreter::Pause::Overflow => return Err(Cause::StackOverflow),
            interpreter::Pause::HotFunction(function) => {
                stack.interpreted.hand_over_call(context);
                stack.native.begin_function(function);
                if stack.native.take_uncompiled(context).is_some() {
                    stack.native.begin(self.entry(runtime, Unit::Function(function))?);
                }
            }
            interpreter::Pause::HotLoop(function, head) => {
                stack.native.begin(self.entry(runtime, Unit::Loop(function, head))?);
                context.transfer[0] = stack.interpreted.registers_address();
                stack.is_in_loop = true;
            }
        }
        Ok(None)
    }
}

impl rootstock_runtime::Engine for Tiers {
    type Stack = Stack;

    #[inline]
    fn begin(&self, stack: &mut Stack, function: FunctionId) {
        self.clear(stack);
        stack.native.begin_function(function);
    }

    #[inline]
    fn clear(&self, stack: &mut Stack) {
        stack.is_in_loop = false;
        stack.interpreted.clear();
        stack.native.clear();
    }

    #[inline]
    fn bytes(&self, stack: &Stack) -> usize {
        stack.interpreted.bytes() + stack.native.bytes()
    }

    #[inline(always)]
    fn go_on(&self, stack: &mut Stack, context: &mut Context) -> Option<Request> {
        stack.native.go_on(context)
    }

    #[inline(always)]
    fn run(&self, runtime: &Runtime, stack: &mut Stack, context: &mut Context) -> Result<Request, Cause> {
        if self.engine != Engine::Native
            && let Some(function) = stack.native.take_uncompiled(context)
        {
            stack.interpreted.begin(function);
        }
        loop {
            if stack.native.is_empty()
                && let Some(request) = self.interpret(runtime, stack, context)?
            {
                return Ok(request);
            }
            match stack.native.run(context) {
                native::Pause::Request(request)
                    if request != Service::Returned.into() || stack.interpreted.is_empty() =>
                {
                    return Ok(request);
                }
                native::Pause::Request(_) => {
                    if std::mem::take(&mut stack.is_in_loop) {
                        stack.interpreted.continue_at(context.transfer[0] as u32 as usize);
                    }
                }
                native::Pause::Overflow => return Err(Cause::StackOverflow),
                native::Pause::Compile(function) => self.compile_callee(runtime, function)?,
                native::Pause::Specialize(function) => drop(self.entry(runtime, Unit::Function(function))?),
            }
        }
    }

    fn frames(&self, stack: &Stack, visit: &mut dyn FnMut(FunctionId, Span)) {
        self.jit.frames(&stack.native, visit);
        // A frame whose loop runs as native code stands at no place, so it is not shown twice.
        stack.interpreted.frames(visit);
    }

    fn activations(&self, stack: &Stack, visit: &mut Visitor) -> ControlFlow<()> {
        stack.interpreted.activations(visit)
    }

    fn duplicate(&self, stack: &Stack) -> Stack {
        let mut copy = Stack { interpreted: stack.interpreted.clone(), ..Stack::default() };
        stack.native.uncalled().inspect(|&function| copy.native.begin_function(function));
        copy
    }

    fn roots(&self, stack: &mut Stack, visit: &mut dyn FnMut(u32) -> u32) -> usize {
        self.jit.roots(&mut stack.native, visit) + stack.interpreted.roots(visit)
    }
}

//! The state of one function while it is written, and the writing of single instructions.

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::standard::Standard;
use rootstock_machine::{Body, FunctionId, Instruction, Kind, Label, Op, Operand, Register, Value, operands};
use rootstock_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Fact;
use super::frames::{Frame, FrameId, Homes};
use super::places::Object;
use super::recursion::Subroutine;
use super::stackless::Stepper;
use super::{Lowering, Routine};
use crate::program::{DescriptorId, Program};
use crate::reach::Reach;

/// How many expressions a function may repeat by expanding a descriptor again, beyond what first expansions earn it.
const FIRST_ALLOWANCE: u32 = 3000;

/// The object whose code is being written, and the level of that code.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub object: Object,
    pub level: DescriptorId,
    /// Where the program's own text last invoked something. The built-in library's code is blamed on that place.
    pub caller: Span,
    /// The pattern that a backtrace names for this code, and where it was inlined, unless it is the function's own.
    pub routine: DescriptorId,
    pub inlined_at: Option<Span>,
}

pub(super) struct Writer<'a, 'p> {
    pub all: &'a mut Lowering<'p>,
    pub program: &'p Program,
    pub reach: &'p Reach,
    pub body: Body,
    /// Whether each register is a variable, which a later operand may change before it is used.
    pub is_variable: Vec<bool>,
    pub span: Span,
    pub context: Context,
    pub frames: Vec<Frame>,
    pub static_frames: FxHashMap<DescriptorId, FrameId>,
    /// The frames whose generation is under way, the innermost last.
    pub active: Vec<FrameId>,
    pub homes: &'a mut Homes,
    /// Whether a frame was found to need another home, so that the function must be written again.
    pub is_stale: bool,
    /// Whether a jump leaves a declaration phase, and so may pass over the first value of a register.
    pub skips_declarations: bool,
    pub facts: Vec<Fact>,
    /// How many fixed items of objects in memory have been given their values.
    pub stored_and_known: usize,
    /// The traps, which stand after all other code.
    pub traps: Vec<Instruction>,
    pub stepper: Option<Stepper>,
    pub subroutines: Vec<Subroutine>,
    pub expanded: FxHashSet<DescriptorId>,
    pub allowance: u32,
    /// How deep the expression that is being written lies.
    pub depth: usize,
}

impl<'a, 'p> Writer<'a, 'p> {
    pub fn body_of(all: &mut Lowering<'p>, routine: &Routine, function: FunctionId) -> Body {
        let mut homes = Homes::default();
        loop {
            let body = Body::new(all.module.functions[function.index()].signature.clone());
            let mut writer = Writer {
                program: all.program,
                reach: all.reach,
                is_variable: vec![false; body.registers.len()],
                body,
                span: Span::NONE,
                context: Context {
                    object: Object::NONE,
                    level: all.object,
                    caller: Span::NONE,
                    routine: all.routine_of(all.subject(routine)),
                    inlined_at: None,
                },
                frames: Vec::new(),
                static_frames: FxHashMap::default(),
                active: Vec::new(),
                homes: &mut homes,
                is_stale: false,
                skips_declarations: false,
                facts: Vec::new(),
                stored_and_known: 0,
                traps: Vec::new(),
                stepper: None,
                subroutines: Vec::new(),
                expanded: FxHashSet::default(),
                allowance: FIRST_ALLOWANCE,
                depth: 0,
                all,
            };
            writer.routine(routine);
            if !writer.is_stale {
                return writer.finish();
            }
        }
    }

    fn routine(&mut self, routine: &Routine) {
        let mut results = Vec::new();
        match *routine {
            Routine::Entry(root) => self.generate_module(root),
            Routine::Generate(ref generation) => results = self.generation_routine(generation),
            Routine::Inner { class, level } => {
                let object = self.own_object(class, 0);
                self.statements_below(object, class, Some(level));
            }
            Routine::Run(class) => self.run_routine(class),
            Routine::Marked(class) => results = self.marked_routine(class),
            Routine::Step(class) => self.step_routine(class),
            Routine::Again => self.again_routine(),
            Routine::Thread(span) => self.thread_routine(span),
        }
        self.emit(Op::Return, &[], &results);
    }

    fn finish(mut self) -> Body {
        self.note_placements();
        self.name_registers();
        self.body.instructions.append(&mut self.traps);
        if self.skips_declarations {
            let graph = FlowGraph::new(&self.body);
            let locals =
                (self.body.signature.parameters.len()..self.body.registers.len()).map(|index| Register(index as u32));
            let unset = Liveness::new(&self.body, &graph).live_at(&[0], locals).concat();
            let clear = |register: Register| {
                Instruction::new(Op::Set, &[register], &[zero(self.body.registers[register.index()])], Span::NONE)
            };
            let cleared: Vec<_> = unset.into_iter().map(clear).collect();
            self.body.instructions.splice(..0, cleared);
        }
        if let Some(stepper) = self.stepper.take() {
            self.split_at_suspensions(stepper);
        }
        self.body
    }

    /// Sets the source of the instructions that follow.
    pub fn at(&mut self, span: Span) {
        let Context { level, caller, routine, inlined_at, .. } = self.context;
        self.span = match inlined_at {
            _ if self.program[level].is_built_in && !caller.is_none() => caller,
            Some(call) if !span.is_none() => {
                Span { source: self.all.inlined_source(span.source, routine, call), ..span }
            }
            _ => span,
        };
    }

    /// Goes on with the code of one level of an object, which is invoked from the present place.
    pub fn enter(&mut self, object: Object, level: DescriptorId) {
        let outer = self.context;
        let caller = if self.program[outer.level].is_built_in { outer.caller } else { self.span };
        self.context = Context { object, level, caller, ..outer };
        let routine = self.all.routine_of(level);
        if !self.program[level].is_built_in && routine != outer.routine {
            (self.context.routine, self.context.inlined_at) = (routine, Some(self.span));
        }
    }

    pub fn emit(&mut self, op: Op, results: &[Register], inputs: &[Operand]) {
        self.body.instructions.push(Instruction::new(op, results, inputs, self.span));
    }

    pub fn register(&mut self, kind: Kind) -> Register {
        self.is_variable.push(false);
        self.body.add_register(kind)
    }

    pub fn compute(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Register {
        let result = self.register(kind);
        self.emit(op, &[result], inputs);
        result
    }

    /// An operation on two integers, which is done now if both are known.
    pub fn integer(&mut self, op: Op, left: impl Into<Operand>, right: impl Into<Operand>) -> Operand {
        let (left, right) = (left.into(), right.into());
        match (op, constant(left), constant(right)) {
            (Op::Add | Op::Sub, _, Some(0)) | (Op::Mul, _, Some(1)) => return left,
            (_, Some(left), Some(right)) => {
                if let Some(folded) = crate::program::fold(op, left, right) {
                    return folded.into();
                }
            }
            _ => {}
        }
        self.compute(op, Kind::I32, &[left, right]).into()
    }

    /// The present value of an operand, whatever is assigned later.
    pub fn snapshot(&mut self, operand: Operand) -> Operand {
        match operand {
            Operand::Register(register) if self.is_variable[register.index()] => {
                self.compute(Op::Set, self.body.registers[register.index()], &[operand]).into()
            }
            _ => operand,
        }
    }

    pub fn label(&mut self) -> Label {
        self.body.add_label()
    }

    pub fn place(&mut self, label: Label) {
        self.body.instructions.push(Instruction::label(label));
    }

    pub fn jump(&mut self, label: Label) {
        self.emit(Op::Jump, &[], &operands![label]);
    }

    /// Calls a function of the machine's standard module, and gives its results.
    pub fn standard(&mut self, function: Standard, arguments: &[Operand]) -> Vec<Register> {
        let callee = self.all.import(function);
        self.call_code(callee.into(), arguments, function.declaration().results)
    }

    pub fn call_code(&mut self, callee: Operand, arguments: &[Operand], results: &[Kind]) -> Vec<Register> {
        let results: Vec<_> = results.iter().map(|&kind| self.register(kind)).collect();
        self.emit(Op::Call, &results, &[&[callee], arguments].concat());
        results
    }
}

pub(super) fn zero(kind: Kind) -> Operand {
    if kind == Kind::Ref { Value::Nil } else { Value::from_word(kind, 0) }.into()
}

pub(super) fn constant(operand: Operand) -> Option<i32> {
    if let Operand::Value(Value::I32(number)) = operand { Some(number) } else { None }
}

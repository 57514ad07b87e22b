//! The primitives for coroutines and threads.
//!
//! An object that may be suspended runs as a coroutine of the machine's from the start, and refers to that until it
//! ends. One that is only called again, as a plain `Object`, gets a coroutine when that happens.

use rootstock_machine::standard::Standard;
use rootstock_machine::{Data, Kind, Layout, Op, Operand, Register, Shape, Symbol, Value, VariableId, operands};

use super::Routine;
use super::frames::Need;
use super::places::{Held, Object};
use super::primitives::Operands;
use super::templates::{ObjectKind, RUN};
use super::writer::Writer;
use crate::program::{DescriptorId, Primitive};

/// `attach` counts instructions of the authors' machine, and ours counts calls and rounds of loops.
const TICKS_PER_STEP: i32 = 8;

/// What `STATUS` says of a coroutine that can be resumed.
const SUSPENDED: i32 = 1;

impl Writer<'_, '_> {
    pub fn concurrency(&mut self, primitive: Primitive, held: &Operands) -> Held {
        match primitive {
            Primitive::Suspend(_) if self.suspend_stackless(held.object(0)) => {}
            Primitive::Suspend(class) => {
                let (object, stack) = self.stack_of(held.object(0), class, "suspend");
                let message = format!(
                    "cannot suspend this `{}`: it is not running",
                    self.all.title(object.class.unwrap_or(class))
                );
                self.fail_if(Op::JumpEq, operands![stack, Value::Nil], message, &[]);
                self.emit(Op::Suspend, &[], &operands![stack]);
            }
            Primitive::Resume(class) => {
                let object = self.require(held.object(0), class, "call");
                if !self.call_stackless(object) {
                    let (_, stack) = self.resumable(object, class, "call");
                    self.compute(Op::Resume, Kind::I32, &operands![stack]);
                }
            }
            Primitive::Attach(class) => {
                let (_, stack) = self.resumable(held.object(0), class, "attach");
                self.fail_if(
                    Op::JumpLt,
                    operands![held.number(1), 0],
                    "`attach` cannot give {} ticks".to_owned(),
                    &[held.number(1)],
                );
                let steps = self.integer(Op::Div, held.number(1), TICKS_PER_STEP);
                let steps = self.integer(Op::Add, steps, 1);
                let steps = self.compute(Op::Extend, Kind::I64, &[steps]);
                self.compute(Op::ResumeFor, Kind::I32, &operands![stack, steps]);
            }
            Primitive::Fork(class) => self.fork(held.object(0), class),
            Primitive::IsSuspended => return Held::Number(self.is_suspended(held.object(0))),
            Primitive::Disable => self.emit(Op::DisablePreemption, &[], &[]),
            Primitive::Enable => self.emit(Op::EnablePreemption, &[], &[]),
            Primitive::Sleep => {
                let milliseconds = self.compute(Op::Extend, Kind::I64, &[held.number(0)]);
                let microseconds = self.compute(Op::Mul, Kind::I64, &operands![milliseconds, 1000_i64]);
                self.standard(Standard::Sleep, &operands![microseconds]);
            }
            Primitive::ThisCore(class) => return Held::Object(self.this_core(class)),
            Primitive::ThreadNumber => return Held::Number(self.core_holder().into()),
            _ => return Held::Number(self.standard(Standard::Processors, &[])[0].into()),
        }
        Held::Nothing
    }

    /// Runs a new object on a stack of its own. `call` is its `Run` routine and the arguments of that.
    pub fn start_coroutine(&mut self, object: Object, call: [Operand; 3]) {
        let stack = self.compute(Op::Coroutine, Kind::Ref, &call);
        self.write(object.field(self.all.coroutine_offset()), Kind::Ref, stack.into());
        self.compute(Op::Resume, Kind::I32, &operands![stack]);
    }

    /// An object that is declared as `class`, and the coroutine that it has unless it has ended.
    fn stack_of(&mut self, object: Object, class: DescriptorId, name: &str) -> (Object, Register) {
        self.escape(object, Need { reason: "it is a coroutine", ..Need::STORED });
        let object = self.require(object, class, name);
        self.all.need_stacks(object.class);
        if class == self.all.object {
            let kind = self.kind_of(object);
            self.fail_if(
                Op::JumpNe,
                operands![kind, ObjectKind::Coroutine as i32],
                format!("`{name}` is used on an array or a string"),
                &[],
            );
        }
        let address = self.address(object.field(self.all.coroutine_offset()));
        (object, self.compute(Op::LoadRef, Kind::Ref, &address))
    }

    /// The same, but an object that has ended gets a coroutine that runs its statements again.
    fn resumable(&mut self, object: Object, class: DescriptorId, name: &str) -> (Object, Register) {
        let ((object, stack), ready) = (self.stack_of(object, class, name), self.label());
        self.emit(Op::JumpNe, &[], &operands![stack, Value::Nil, ready]);
        let (again, reference) = (self.all.function(Routine::Again), self.reference(object, Need::STORED));
        self.emit(Op::Coroutine, &[stack], &operands![again, reference]);
        self.write(object.field(self.all.coroutine_offset()), Kind::Ref, stack.into());
        self.place(ready);
        (object, stack)
    }

    fn fork(&mut self, object: Object, class: DescriptorId) {
        let (object, stack) = self.stack_of(object, class, "fork");
        // The object counts as suspended until its thread has started, so it is claimed here.
        let [base, offset] = self.address(object.field(self.all.forked_offset()));
        let was_forked = self.compute(Op::AtomicSwap, Kind::I32, &operands![base, offset, 1]);
        self.fail_if(Op::JumpNe, operands![was_forked, 0], "this object has been forked already".to_owned(), &[]);
        let refusal = |state| format!("only a suspended object can be forked, and this one {state}");
        self.fail_if(Op::JumpEq, operands![stack, Value::Nil], refusal("has ended"), &[]);
        let status = self.compute(Op::Status, Kind::I32, &operands![stack]);
        self.fail_if(Op::JumpNe, operands![status, SUSPENDED], refusal("is running"), &[]);
        let (thread, reference) = (self.all.function(Routine::Thread(self.span)), self.reference(object, Need::STORED));
        self.compute(Op::Spawn, Kind::I32, &operands![thread, reference, stack]);
    }

    pub fn again_routine(&mut self) {
        let template = self.read(Object::unknown(Register(0).into()), Kind::I32);
        let run = self.compute(Op::Load, Kind::I32, &operands![template, RUN as i32]);
        self.call_code(run.into(), &operands![Register(0), 1], &[]);
    }

    fn is_suspended(&mut self, object: Object) -> Operand {
        self.all.need_stacks(object.class);
        let object = Object::unknown(self.reference(object, Need::STORED));
        let object = self.require(object, self.all.object, "_isSuspended");
        let (result, done, kind) =
            (self.compute(Op::Set, Kind::I32, &operands![0]), self.label(), self.kind_of(object));
        self.emit(Op::JumpNe, &[], &operands![kind, ObjectKind::Coroutine as i32, done]);
        let stack = self.read(object.field(self.all.coroutine_offset()), Kind::Ref);
        self.emit(Op::JumpEq, &[], &operands![stack, Value::Nil, done]);
        let status = self.compute(Op::Status, Kind::I32, &[stack]);
        self.emit(Op::Eq, &[result], &operands![status, SUSPENDED]);
        self.place(done);
        result.into()
    }

    /// The address of what holds this thread's forked object, or 0 on the main thread.
    fn core_holder(&mut self) -> Register {
        let variable = self.core_variable();
        self.compute(Op::Get, Kind::I32, &operands![variable])
    }

    fn this_core(&mut self, class: Option<DescriptorId>) -> Object {
        if class.is_some_and(|class| self.reach[class].instances.is_empty()) {
            return Object::NONE;
        }
        let (core, holder, done) =
            (self.compute(Op::Set, Kind::Ref, &operands![Value::Nil]), self.core_holder(), self.label());
        self.emit(Op::JumpEq, &[], &operands![holder, 0, done]);
        let forked = self.compute(Op::LoadRef, Kind::Ref, &operands![holder, 4]);
        if let Some(class) = class {
            let template = self.all.template_data(class);
            let fits = self.compute(Op::IsA, Kind::I32, &operands![forked, template]);
            self.emit(Op::JumpEq, &[], &operands![fits, 0, done]);
        }
        self.emit(Op::Set, &[core], &operands![forked]);
        self.place(done);
        Object { class, ..Object::unknown(core.into()) }
    }

    fn core_variable(&mut self) -> VariableId {
        let module = &mut self.all.module;
        *self.all.core.get_or_insert_with(|| module.add_variable(Symbol::private("thisCore"), Kind::I32))
    }

    /// A thread variable cannot hold a reference, so it has the address of an object on the data stack that does.
    pub fn thread_routine(&mut self, fork: rootstock_source::Span) {
        self.span = fork;
        let mut template = Data::new(Symbol::private("core"), 4, vec![0; 4]);
        template.layout = Some(Box::new(Layout { fixed: Shape { size: 8, references: vec![4] }, ..Layout::default() }));
        let (template, variable) = (self.all.module.add_data(template), self.core_variable());
        let holder = self.compute(Op::NewLocal, Kind::Ref, &operands![template]);
        self.emit(Op::StoreRef, &[], &operands![holder, 4, Register(0)]);
        let address = self.compute(Op::Address, Kind::I32, &operands![holder]);
        self.emit(Op::Put, &[], &operands![variable, address]);
        self.compute(Op::Resume, Kind::I32, &operands![Register(1)]);
    }

    /// An operation on an integer variable that threads share.
    pub fn atomic(&mut self, primitive: Primitive, place: Object, operand: Operand) -> Held {
        self.escape(place, Need { reason: "one of its variables is used atomically", ..Need::ORIGIN });
        let [base, offset] = self.address(place);
        match primitive {
            Primitive::CompareAndSwap => {
                let found = self.compute(Op::AtomicCas, Kind::I32, &operands![base, offset, 0, operand]);
                return Held::Number(self.integer(Op::Ne, found, 0));
            }
            Primitive::Exchange => {
                return Held::Number(self.compute(Op::AtomicSwap, Kind::I32, &[base, offset, operand]).into());
            }
            Primitive::Wait => self.emit(Op::Wait, &[], &[base, offset, operand]),
            _ => _ = self.compute(Op::Notify, Kind::I32, &[base, offset, operand]),
        }
        Held::Nothing
    }
}

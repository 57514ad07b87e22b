//! Running an object, and cutting that short with `leave` and `restart`.
//!
//! Those are jumps when the object runs in the same function. An object in memory may be left from another, so it runs
//! under a mark of the machine's, which it holds until it ends.

use rootstock_machine::{Kind, Op, Operand, Register, Value, operands};

use super::Routine;
use super::frames::{Exits, FrameId, Home, Need};
use super::places::Object;
use super::writer::Writer;
use crate::program::{Code, DescriptorId, Expr};

/// What an exit to a mark passes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exit {
    Leave,
    Restart,
}

impl Writer<'_, '_> {
    /// The offsets of the marks that the instances of `class` hold.
    fn marks(&mut self, class: DescriptorId) -> Vec<u32> {
        self.program.chain(class).filter_map(|level| self.all.layout(level).mark).collect()
    }

    /// Runs the declarations and the statements of a new object.
    pub fn run(&mut self, frame: FrameId, object: Object) {
        let class = self.frame(frame).descriptor;
        let is_coroutine = self.reach[class].is_coroutine;
        if !is_coroutine && (self.frame(frame).home == Home::Registers || self.marks(class).is_empty()) {
            self.phases(frame, object, None);
            return self.hooks(object, class, |code| &code.when_ended);
        }
        if is_coroutine && self.all.is_stackless(class) {
            self.start_stackless(object, class);
        } else {
            let (run, reference) = (self.all.function(Routine::Run(class)), self.reference(object, Need::ORIGIN));
            if is_coroutine {
                self.start_coroutine(object, operands![run, reference, 0]);
            } else {
                self.call_code(run.into(), &operands![reference, 0], &[]);
            }
        }
        self.hooks(object, class, |code| &code.when_suspended);
    }

    /// Runs what each level of an object has for one occasion.
    pub fn hooks(&mut self, object: Object, class: DescriptorId, occasion: fn(&Code) -> &Option<Expr>) {
        for level in self.program.chain(class) {
            if let Some(hook) = occasion(self.code(level)) {
                self.perform(object, level, std::slice::from_ref(hook));
            }
        }
    }

    /// Both phases, or only the statements if `skip` is not zero.
    pub fn phases(&mut self, frame: FrameId, object: Object, skip: Option<Register>) {
        let class = self.frame(frame).descriptor;
        let is_restarted = self.program.chain(class).any(|level| self.reach[level].is_restarted);
        let restart = (is_restarted || skip.is_some()).then(|| self.label());
        self.frame_mut(frame).exits = Some(Exits { leave: None, restart, is_declaring: true });
        if let (Some(skip), Some(statements)) = (skip, restart) {
            self.emit(Op::JumpNe, &[], &operands![skip, 0, statements]);
        }
        let at_start = self.lasting_facts();
        let levels: Vec<_> = self.program.chain(class).collect();
        for &level in levels.iter().rev() {
            self.perform(object, level, &self.code(level).initialisers);
        }
        if skip.is_some() {
            self.frames.iter_mut().for_each(|frame| frame.known.clear());
        }
        if let Some(restart) = restart {
            self.place(restart);
            self.facts =
                if skip.is_some() || self.skips_declarations { at_start.clone() } else { self.lasting_facts() };
        }
        self.frame_mut(frame).exits.iter_mut().for_each(|exits| exits.is_declaring = false);
        self.statements_below(object, class, None);
        if let Some(leave) = self.frame_mut(frame).exits.take().and_then(|exits| exits.leave) {
            self.place(leave);
            self.facts = at_start;
        }
    }

    pub fn run_routine(&mut self, class: DescriptorId) {
        let (object, skip, marks) = (self.own_object(class, 0), Register(1), self.marks(class));
        if marks.is_empty() {
            object.frame.inspect(|&frame| self.phases(frame, object, Some(skip)));
        } else {
            let (marked, again) = (self.all.function(Routine::Marked(class)), self.label());
            let (how, exit) = (self.register(Kind::I32), self.register(Kind::I32));
            self.place(again);
            self.emit(Op::CallMarked, &[how, exit], &operands![marked, Register(0), skip]);
            self.emit(Op::Set, &[skip], &operands![1]);
            self.emit(Op::JumpEq, &[], &operands![exit, Exit::Restart as i32, again]);
            marks.into_iter().for_each(|mark| self.write(object.field(mark), Kind::I64, 0_i64.into()));
        }
        self.hooks(object, class, |code| &code.when_ended);
        if self.reach[class].is_resumable {
            self.write(object.field(self.all.coroutine_offset()), Kind::Ref, Value::Nil.into());
        }
    }

    pub fn marked_routine(&mut self, class: DescriptorId) -> Vec<Operand> {
        let object = self.own_object(class, 1);
        for mark in self.marks(class) {
            self.write(object.field(mark), Kind::I64, Register(0).into());
        }
        object.frame.inspect(|&frame| self.phases(frame, object, Some(Register(2))));
        operands![Exit::Leave as i32].to_vec()
    }

    pub fn exit(&mut self, exit: Exit, level: DescriptorId) {
        for passed in self.program.cut_short(self.context.level, level) {
            let object = self.this(passed);
            self.hooks(object, passed, |code| &code.when_ended);
        }
        let object = self.this(level);
        if let Some((frame, mut exits)) = object.frame.and_then(|frame| Some((frame, self.frame(frame).exits?))) {
            let target = if exit == Exit::Leave { &mut exits.leave } else { &mut exits.restart };
            let target = *target.get_or_insert_with(|| self.label());
            self.frame_mut(frame).exits = Some(exits);
            // The parts that are being declared around this place may lack their own parts, too.
            let inside = self.active.iter().skip_while(|&&outer| outer != frame);
            self.skips_declarations |=
                exits.is_declaring || inside.filter_map(|&it| self.frame(it).exits).any(|it| it.is_declaring);
            return self.jump(target);
        }
        let (verb, title) = (if exit == Exit::Leave { "leave" } else { "restart" }, self.all.title(level));
        let has_ended = format!("cannot {verb} `{title}`: it has ended");
        match self.all.layout(level).mark {
            _ if self.is_in_registers(object) => self.fail(has_ended),
            Some(offset) => {
                self.all.need_stacks(Some(level));
                let mark = self.read(object.field(offset), Kind::I64);
                self.fail_if(Op::JumpEq, operands![mark, 0_i64], has_ended, &[]);
                self.emit(Op::Exit, &[], &operands![mark, exit as i32]);
            }
            None => self.fail(format!("cannot {verb} the value `{title}` from one of its methods")),
        }
    }
}

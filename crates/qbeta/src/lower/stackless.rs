//! Coroutines that need no stack.
//!
//! If an object is only ever suspended by code that is expanded in its own function, that function can simply return.
//! It saves its live registers and the place at the end of the object, and `call` is a plain call that jumps back there.
//!
//! Lowering assumes this of every resumable class. Code that needs a stack says so, and the module is lowered again.

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{Instruction, Kind, Label, Op, Operand, Register, operands};
use rootstock_source::Span;
use rustc_hash::FxHashMap;

use super::frames::{FrameId, Home, Need};
use super::layout::{Content, Layout};
use super::places::Object;
use super::templates::Selector;
use super::writer::Writer;
use super::{Lowering, Routine};
use crate::program::DescriptorId;

// The states. A new object is zero, and so is one that has ended: calling that runs its statements.
const STARTING: i32 = 1;
const FIRST_SUSPENSION: i32 = 2;
const RUNNING: i32 = -1;

/// The function that runs a stackless object, while it is written.
pub(super) struct Stepper {
    pub frame: FrameId,
    /// Where it goes on after each `suspend`.
    resumptions: Vec<Label>,
}

impl Lowering<'_> {
    pub fn is_stackless(&self, class: DescriptorId) -> bool {
        self.reach[class].is_resumable && !self.stackful.contains(&class)
    }

    /// The resumable classes that an object of this class, or else any object, may have.
    fn resumables(&self, class: Option<DescriptorId>) -> Vec<DescriptorId> {
        let mut all = match class.filter(|&class| class != self.object) {
            Some(class) => self.reach[class].instances.clone(),
            None => (0..self.program.descriptors.len() as u32).map(DescriptorId).collect(),
        };
        all.retain(|&class| self.reach[class].is_resumable);
        all
    }

    /// Notes that these objects must be coroutines of the machine's.
    pub(super) fn need_stacks(&mut self, class: Option<DescriptorId>) {
        if self.given_stacks.insert(class) {
            let lacking: Vec<_> =
                self.resumables(class).into_iter().filter(|&class| self.is_stackless(class)).collect();
            self.lacking_stacks.extend(lacking);
        }
    }

    /// The object's own fields, and after them its state.
    fn with_state(&mut self, class: DescriptorId) -> (Layout, u32) {
        let mut layout = Layout::clone(&self.layout(class));
        let state = layout.add(Kind::I32, Content::Saved);
        (layout, state)
    }
}

impl Writer<'_, '_> {
    pub fn start_stackless(&mut self, object: Object, class: DescriptorId) {
        let (state, step) = (self.all.with_state(class).1, self.all.function(Routine::Step(class)));
        self.write(object.field(state), Kind::I32, STARTING.into());
        let reference = self.reference(object, Need::STORED);
        self.call_code(step.into(), &[reference], &[]);
    }

    /// Calls an object, if no object that it may be has a stack.
    pub fn call_stackless(&mut self, object: Object) -> bool {
        let Some(class) = object.class.filter(|&class| class != self.all.object) else { return false };
        if !self.all.resumables(Some(class)).into_iter().all(|class| self.all.is_stackless(class)) {
            return false;
        }
        let reference = self.reference(object, Need::STORED);
        if object.is_exact {
            let step = self.all.function(Routine::Step(class));
            self.call_code(step.into(), &[reference], &[]);
        } else {
            self.select(object, class, Selector::Call(class), &[reference], &[]);
        }
        true
    }

    /// Suspends an object, if this is its own function.
    pub fn suspend_stackless(&mut self, object: Object) -> bool {
        let resumption = self.label();
        let Some(stepper) = self.stepper.as_mut().filter(|stepper| object.frame == Some(stepper.frame)) else {
            return false;
        };
        stepper.resumptions.push(resumption);
        self.jump(resumption);
        self.place(resumption);
        self.facts.clear();
        true
    }

    pub fn step_routine(&mut self, class: DescriptorId) {
        let (object, state) = (self.own_object(class, 0), self.all.with_state(class).1 as i32);
        let Some(frame) = object.frame else { return };
        self.stepper = Some(Stepper { frame, resumptions: Vec::new() });
        let found = self.compute(Op::Load, Kind::I32, &operands![Register(0), state]);
        self.emit(Op::Store, &[], &operands![Register(0), state, RUNNING]);
        let skip = self.compute(Op::Ne, Kind::I32, &operands![found, STARTING]);
        self.phases(frame, object, Some(skip));
        self.hooks(object, class, |code| &code.when_ended);
        self.emit(Op::Store, &[], &operands![Register(0), state, 0]);
        self.emit(Op::Return, &[], &[]);
        self.write_subroutines(object);
    }

    /// Makes each `suspend` of the finished function save and return, and its start go on from the last of them.
    pub fn split_at_suspensions(&mut self, Stepper { frame, resumptions }: Stepper) {
        let (class, is_recursive) = (self.frame(frame).descriptor, !self.subroutines.is_empty());
        if (is_recursive || !resumptions.is_empty()) && self.frames.iter().any(|frame| frame.home == Home::Stack) {
            self.all.need_stacks(Some(class));
        }
        if is_recursive {
            self.link_subroutines();
        }
        let graph = FlowGraph::new(&self.body);
        let blocks: Vec<_> = resumptions.iter().map(|&label| graph.block_of(label)).collect();
        let live =
            Liveness::new(&self.body, &graph).live_at(&blocks, (1..self.body.registers.len() as u32).map(Register));

        let ((mut layout, state), object) = (self.all.with_state(class), Register(0));
        let set_state = |to: i32| unplaced(Op::Store, &[], &operands![object, state as i32, to]);
        let (found, start, running) = (self.register(Kind::I32), self.label(), self.label());
        let mut choice = operands![found, running, start, start].to_vec();
        let (mut offsets, mut saves, mut stubs) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
        for ((number, resumption), live) in (FIRST_SUSPENSION..).zip(resumptions).zip(live) {
            let spill = |register: Register| {
                let kind = self.body.registers[register.index()];
                Spill {
                    register,
                    kind,
                    offset: *offsets.entry(register).or_insert_with(|| layout.add(kind, Content::Saved)),
                }
            };
            let (spills, entry): (Vec<_>, _) = (live.into_iter().map(spill).collect(), self.label());
            let save = spills.iter().map(|spill| spill.save(object));
            saves.insert(resumption, save.chain([set_state(number), unplaced(Op::Return, &[], &[])]).collect());
            choice.push(entry.into());
            stubs.extend([Instruction::label(entry), set_state(RUNNING)]);
            stubs.extend(spills.iter().map(|spill| spill.restore(object)));
            stubs.push(unplaced(Op::Jump, &[], &operands![resumption]));
        }
        let text = self.all.text("this coroutine is running, so it cannot be resumed".to_owned());
        stubs.extend([Instruction::label(running), unplaced(Op::Trap, &[], &operands![text])]);
        let choose = vec![
            unplaced(Op::Load, &[found], &operands![object, state as i32]),
            unplaced(Op::JumpTable, &[], &choice),
            Instruction::label(start),
        ];
        self.rewrite_jumps(choose, saves, stubs);
        self.all.whole_layouts.insert(class, layout);
    }

    /// Puts code before and after the function's, and in place of the one jump whose first target is each label.
    pub fn rewrite_jumps(
        &mut self,
        before: Vec<Instruction>,
        mut replacements: FxHashMap<Label, Vec<Instruction>>,
        after: Vec<Instruction>,
    ) {
        for instruction in std::mem::replace(&mut self.body.instructions, before) {
            let replacement = instruction.targets().next().and_then(|target| replacements.remove(&target));
            match replacement {
                Some(replacement) => self.body.instructions.extend(replacement),
                None => self.body.instructions.push(instruction),
            }
        }
        self.body.instructions.extend(after);
    }
}

/// Where an object keeps a register for a while.
pub(super) struct Spill {
    pub register: Register,
    pub kind: Kind,
    pub offset: u32,
}

impl Spill {
    pub fn save(&self, object: Register) -> Instruction {
        let op = if self.kind == Kind::Ref { Op::StoreRef } else { Op::Store };
        unplaced(op, &[], &operands![object, self.offset as i32, self.register])
    }

    pub fn restore(&self, object: Register) -> Instruction {
        let op = if self.kind == Kind::Ref { Op::LoadRef } else { Op::Load };
        unplaced(op, &[self.register], &operands![object, self.offset as i32])
    }
}

/// An instruction that stands for nothing in the source.
pub(super) fn unplaced(op: Op, results: &[Register], inputs: &[Operand]) -> Instruction {
    Instruction::new(op, results, inputs, Span::NONE)
}

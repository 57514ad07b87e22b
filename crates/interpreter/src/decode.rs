//! From a function's body to steps.

use std::sync::atomic::AtomicBool;

use rootstock_machine::analysis::Roots;
use rootstock_machine::semantics::Access;
use rootstock_machine::{Body, Group, Instruction, Kind, Label, Op, Operand, Register};
use rootstock_runtime::{Request, Service};
use rootstock_source::Span;
use smallvec::SmallVec;

use crate::Profiling;
use crate::profile::Counter;
use crate::stack::HEADER_WORDS;
use crate::step::{Code, Step, widen};

/// The codes of a call and of a return, by the number of operands where there is a code for that.
const CALLS: [Code; 5] = [Code::Call, Code::Call1, Code::Call2, Code::Call3, Code::Call4];
const RETURNS: [Code; 2] = [Code::Return0, Code::Return1];

/// A decoded function. Its registers are its first slots.
#[derive(Debug)]
pub(crate) struct Routine {
    pub(crate) steps: Box<[Step]>,
    /// The source of each step.
    pub(crate) spans: Box<[Span]>,
    /// The words of its frame, with the header of the next.
    pub(crate) frame_size: usize,
    pub(crate) parameters: usize,
    /// Whether several instances run it.
    pub(crate) is_shared: bool,
    /// Whether its steps have got the handlers that do several at once.
    pub(crate) is_fused: AtomicBool,
    /// When profiling, one for each block.
    pub(crate) counters: Box<[Counter]>,
    /// The slots that hold live references, by the step at which a paused frame will go on.
    pub(crate) roots: Box<[(u32, Box<[Register]>)]>,
}

impl Routine {
    /// The number of the step at an address.
    pub(crate) fn index_of(&self, step: usize) -> usize {
        (step - self.steps.as_ptr() as usize) / size_of::<Step>()
    }

    /// The slots that hold live references in a frame that will go on at a step.
    pub(crate) fn references_at(&self, step: usize) -> &[Register] {
        self.roots.binary_search_by_key(&(step as u32), |roots| roots.0).map_or(&[], |found| &self.roots[found].1)
    }

    pub(crate) fn decode(body: &Body, profiling: Option<Profiling>, is_shared: bool) -> Routine {
        let mut decoder = Decoder {
            body,
            steps: Vec::with_capacity(2 * body.instructions.len()),
            spans: Vec::with_capacity(2 * body.instructions.len()),
            span: Span::NONE,
            scratch_in_use: 0,
            scratch_slots: 0,
            jumps: Vec::new(),
        };
        let mut places = vec![0; body.label_count as usize];
        let (mut counters, mut block) = (profiling.map_or_default(|profiling| profiling.counters(body)), 0);
        let first_counter = counters.as_ptr() as u64;
        let (live, mut roots) = (Roots::new(body), Vec::new());
        let mut keep =
            |next: usize, live: &[Register]| roots.extend((!live.is_empty()).then(|| (next as u32, live.into())));
        for (position, instruction) in body.instructions.iter().enumerate() {
            while let Some(counter) = counters.get_mut(block).filter(|counter| counter.start as usize == position) {
                let (may_get_hot, address) =
                    (*counter.threshold.get_mut() != u32::MAX, first_counter + (block * size_of::<Counter>()) as u64);
                (counter.start, decoder.span) = (decoder.steps.len() as u32, Span::NONE);
                let code = if block == 0 || is_shared && may_get_hot { Code::CountOwn } else { Code::Count };
                decoder.emit(code, block as u32, address as u32, (address >> 32) as u32);
                if may_get_hot {
                    keep(decoder.steps.len(), live.at_start(block));
                }
                block += 1;
            }
            match instruction.marks() {
                // A label starts a block, whose counter must run too.
                Some(label) => places[label.index()] = decoder.steps.len() - usize::from(profiling.is_some()),
                None => decoder.instruction(instruction),
            }
            keep(decoder.steps.len().wrapping_sub(instruction.result_count.into()), live.across(position));
        }
        let Decoder { mut steps, spans, scratch_slots, jumps, .. } = decoder;
        for (at, label) in jumps {
            steps[at].a = places[label.index()].wrapping_sub(at + 1) as u32;
        }
        let frame_size = body.registers.len() + scratch_slots as usize + HEADER_WORDS;
        for step in &mut steps {
            if CALLS.iter().chain(&[Code::CallRow, Code::Operand]).any(|&code| step.is(code)) {
                step.c = frame_size as u32;
            }
        }
        Routine {
            steps: steps.into(),
            spans: spans.into(),
            frame_size,
            parameters: body.signature.parameters.len(),
            is_shared,
            is_fused: AtomicBool::new(false),
            counters,
            roots: roots.into(),
        }
    }
}

struct Decoder<'a> {
    body: &'a Body,
    steps: Vec<Step>,
    spans: Vec<Span>,
    span: Span,
    /// Slots after the registers hold the constants that a step has no room for.
    scratch_in_use: u32,
    scratch_slots: u32,
    /// The steps whose `a` is to be the distance to a label.
    jumps: Vec<(usize, Label)>,
}

/// A constant that fits a step.
fn small(operand: Operand) -> Option<u32> {
    operand.word().filter(|&word| widen(word as u32) == word).map(|word| word as u32)
}

/// The same comparison, in the form that has the most handlers.
fn commonest_comparison(op: Op, kind: Kind, left: Operand, right: Operand) -> (Op, Operand, Operand) {
    let above = right.word().filter(|_| kind == Kind::I32).and_then(|word| (word as i32).checked_add(1));
    match (op, above) {
        (Op::Le, Some(above)) => (Op::Lt, left, above.into()),
        (Op::Gt, Some(above)) => (Op::Ge, left, above.into()),
        (Op::Le | Op::Gt | Op::ULe | Op::UGt, _) if right.register().is_some() => (op.mirrored(), right, left),
        _ => (op, left, right),
    }
}

impl Decoder<'_> {
    fn push(&mut self, step: Step) {
        self.steps.push(step);
        self.spans.push(self.span);
    }

    fn emit(&mut self, code: Code, a: u32, b: u32, c: u32) {
        self.push(Step::new(code, a, b, c));
    }

    fn aim(&mut self, target: Operand) {
        self.jumps.extend(target.label().map(|label| (self.steps.len() - 1, label)));
    }

    fn jump(&mut self, target: Operand) {
        self.emit(Code::Jump, 0, 0, 0);
        self.aim(target);
    }

    fn set(&mut self, slot: u32, operand: Operand) {
        match (operand.register(), operand.word().unwrap_or(0)) {
            (Some(register), _) => self.emit(Code::Move, slot, register.0, 0),
            (None, word) => self.emit(Code::Constant, slot, word as u32, (word >> 32) as u32),
        }
    }

    /// A slot of this instruction's own, holding an operand.
    fn scratch(&mut self, operand: Operand) -> u32 {
        let slot = self.body.registers.len() as u32 + self.scratch_in_use;
        self.scratch_in_use += 1;
        self.scratch_slots = self.scratch_slots.max(self.scratch_in_use);
        self.set(slot, operand);
        slot
    }

    fn slot(&mut self, operand: Operand) -> u32 {
        operand.register().map_or_else(|| self.scratch(operand), |register| register.0)
    }

    /// A step with two inputs: one of `fast` if there are such codes, else `general`.
    fn binary(&mut self, fast: Option<[Code; 2]>, general: Step, left: Operand, right: Operand) {
        let b = self.slot(left);
        let (code, c) = match (fast, small(right)) {
            (Some([_, with_constant]), Some(constant)) => (Some(with_constant), constant),
            _ => (fast.map(|codes| codes[0]), self.slot(right)),
        };
        self.push(code.map_or(Step { b, c, ..general }, |code| Step::new(code, general.a, b, c)));
    }

    /// A step followed by its operands, and then by a step for each result.
    fn with_list(&mut self, code: Code, a: u32, operands: &[Operand], instruction: &Instruction) {
        // Constants are set first, because the list must follow its step.
        let slots: SmallVec<u32, 8> = operands.iter().map(|&operand| self.slot(operand)).collect();
        self.emit(code, a, operands.len() as u32, 0);
        slots.into_iter().for_each(|slot| self.emit(Code::Operand, slot, 0, 0));
        for (result, index) in instruction.results().zip(0..) {
            self.emit(Code::Receive, result.0, index, 0);
        }
    }

    fn instruction(&mut self, instruction: &Instruction) {
        (self.span, self.scratch_in_use) = (instruction.span, 0);
        let (op, inputs) = (instruction.op, instruction.inputs());
        let result = instruction.result().map_or(0, |register| register.0);
        let constant = |index: usize| inputs[index].word().unwrap_or(0) as u32;
        match op {
            Op::Set => self.set(result, inputs[0]),
            Op::Select => {
                let kind = self.body.kind_of(inputs[0]).unwrap_or(Kind::I32);
                let (condition, chosen, choice) = (self.slot(inputs[0]), self.slot(inputs[1]), self.scratch(inputs[2]));
                self.push(Step { kind, ..Step::new(Code::MoveIf, choice, condition, chosen) });
                self.emit(Code::Move, result, choice, 0);
            }
            Op::Jump => self.jump(inputs[0]),
            Op::JumpTable => {
                let (kind, index) = (self.body.kind_of_instruction(instruction), self.slot(inputs[0]));
                self.push(Step { kind, ..Step::new(Code::JumpTable, 0, index, inputs.len() as u32 - 2) });
                inputs[2..].iter().chain(&inputs[1..2]).for_each(|&target| self.jump(target));
            }
            Op::Call | Op::TailCall => {
                let named = CALLS.get(inputs.len() - 1).copied().unwrap_or(Code::Call);
                let codes = if op == Op::Call { [named, Code::CallRow] } else { [Code::TailCall, Code::TailCallRow] };
                let (code, callee) = match inputs[0].function() {
                    Some(function) => (codes[0], function.0),
                    None => (codes[1], self.slot(inputs[0])),
                };
                self.with_list(code, callee, &inputs[1..], instruction);
            }
            Op::Return => self.with_list(*RETURNS.get(inputs.len()).unwrap_or(&Code::Return), 0, inputs, instruction),
            Op::Service if Request(constant(0)).service() == Service::Line => self.emit(Code::Line, constant(0), 0, 0),
            Op::Service | Op::Trap => self.with_list(Code::Request, constant(0), &inputs[1..], instruction),
            Op::Skim => {
                self.emit(Code::Skim, 0, constant(0), 0);
                self.aim(inputs[1]);
            }
            Op::Tick => self.emit(Code::Tick, 0, 0, 0),
            Op::Unlikely => {}
            Op::Release => self.emit(Code::Release, 0, 0, 0),
            Op::MarkCard => self.binary(None, Step::new(Code::MarkCard, 0, 0, 0), inputs[0], inputs[1]),
            _ if op.info().group == Group::Thread => {
                let (kind, address) = (self.body.kind_of_instruction(instruction), self.slot(inputs[0]));
                let [first, _] = [2, 3].map(|index| self.scratch(inputs.get(index).copied().unwrap_or(0.into())));
                let result = if instruction.result_count == 0 { first } else { result };
                self.push(Step { op, kind, ..Step::new(Code::Atomic, result, address, first) });
            }
            Op::ContextGet => self.emit(Code::ContextGet, result, 0, constant(0)),
            Op::ContextPut => {
                let value = self.slot(inputs[1]);
                self.emit(Code::ContextPut, value, 0, constant(0));
            }
            Op::HostGet | Op::HostPut => {
                let array = self.slot(inputs[0]);
                let (code, a) =
                    if op == Op::HostGet { (Code::HostGet, result) } else { (Code::HostPut, self.slot(inputs[2])) };
                self.emit(code, a, array, constant(1));
            }
            _ => self.operation(instruction, result),
        }
    }

    /// An instruction whose meaning is in [`rootstock_machine::semantics`].
    fn operation(&mut self, instruction: &Instruction, result: u32) {
        let (op, inputs) = (instruction.op, instruction.inputs());
        let kind = match self.body.kind_of_instruction(instruction) {
            Kind::Ref => Kind::I32,
            kind => kind,
        };
        let general = |code, op, a| Step { op, kind, ..Step::new(code, a, 0, 0) };
        let (left, right) = (inputs[0], inputs.get(1).copied().unwrap_or(0.into()));
        // Memory holds bits, so a float goes the way of an integer of its width.
        let moved = if kind == Kind::F64 { Kind::I64 } else { kind };
        if Access::of(op, kind).is_some() {
            let (fast, step) = match inputs.get(2) {
                None => (Code::load(op, moved), general(Code::Load, op, result)),
                Some(&value) => (Code::store(op, moved), general(Code::Store, op, self.slot(value))),
            };
            self.binary(fast, step, left, right);
        } else if let Some(comparison) = op.comparison() {
            let (comparison, left, right) = commonest_comparison(comparison, kind, left, right);
            self.binary(Code::branch(comparison, kind), general(Code::Branch, comparison, 0), left, right);
            self.aim(inputs[2]);
        } else if let (Op::Sub, Kind::I32, Some(word)) = (op, kind, right.word()) {
            let negated = (word as i32).wrapping_neg().into();
            self.binary(Code::compute(Op::Add, kind), general(Code::Compute, Op::Add, result), left, negated);
        } else {
            self.binary(Code::compute(op, kind), general(Code::Compute, op, result), left, right);
        }
    }
}

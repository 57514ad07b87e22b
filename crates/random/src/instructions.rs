//! RASM programs of any instructions that the table has, and of any control flow.
//!
//! They end, since each loop and each call burns fuel from a counter in memory.

use rootstock::machine::Kind::{F64, I32, I64, Ref};
use rootstock::machine::standard::{STDOUT, Standard};
use rootstock::machine::{
    Builder, Data, DataId, Effect, Flow, FunctionId, Group, Kind, Label, Layout, Module, Op, Operand, Register, Shape,
    Signature, Slot, Symbol, Value, operands, verify,
};
use rootstock::source::{Source, SourceId, Span};

use crate::dice::Dice;

const KINDS: [Kind; 6] = [I32, I32, I32, I64, F64, Ref];
const FUEL: i32 = 400;
const SCRATCH_BYTES: i32 = 64;

/// What all functions of a program share.
struct World {
    dice: Dice,
    module: Module,
    fuel: DataId,
    scratch: DataId,
    /// Of objects with a reference at 4 and a number at 8.
    node: DataId,
    functions: Vec<FunctionId>,
    print: FunctionId,
    lines: u32,
}

pub(crate) fn program(seed: u64) -> String {
    let (mut dice, mut module) = (Dice::new(seed), Module::default());
    let noise: Vec<u8> = (0..2 * SCRATCH_BYTES).map(|_| dice.below(256) as u8).collect();
    module.sources.add(Source::named("random"));
    let layout = Layout { fixed: Shape { size: 12, references: vec![4] }, ..Layout::default() };
    let mut data =
        |bytes: &[u8], layout| module.add_data(Data { layout, ..Data::new(Symbol::private("data"), 8, bytes.into()) });
    let (fuel, scratch) = (data(&FUEL.to_le_bytes(), None), data(&noise, None));
    let node = data(&[], Some(Box::new(layout)));
    let print = module.import_standard(Standard::WriteInt);
    let mut world = World { dice, module, fuel, scratch, node, functions: Vec::new(), print, lines: 0 };

    for index in 0..1 + world.dice.below(5) {
        let [parameters, results] =
            [9, 6].map(|most| (0..world.dice.below(most)).map(|_| world.dice.pick(&KINDS)).collect::<Vec<_>>());
        let signature = if index == 0 { Signature::default() } else { Signature::new(parameters, results) };
        let function = world.module.declare(Symbol::private(format!("f{index}")), signature);
        world.functions.push(function);
    }
    for function in world.functions.clone() {
        let signature = world.module.functions[function.index()].signature.clone();
        let body = Writer::new(&mut world, signature).function().finish();
        world.module.define(function, &body);
    }
    world.module.entry = Some(world.functions[0]);
    rootstock_rasm::disassemble(&verify(world.module).unwrap())
}

struct Writer<'a> {
    world: &'a mut World,
    code: Builder,
    /// The registers that any statement may read or set.
    variables: Vec<(Register, Kind)>,
    /// The places after the statements that enclose the current one.
    exits: Vec<Label>,
}

impl<'a> Writer<'a> {
    fn new(world: &'a mut World, signature: Signature) -> Writer<'a> {
        let variables = (0..).map(Register).zip(signature.parameters.clone()).collect();
        Writer { world, code: Builder::new(signature), variables, exits: Vec::new() }
    }

    fn function(mut self) -> Builder {
        let extra = Vec::from_fn(self.world.dice.below(8), |_| self.world.dice.pick(&KINDS));
        for kind in KINDS.into_iter().chain(extra) {
            // What comes from memory cannot be folded.
            let (value, offset) = (self.constant(kind), self.world.dice.within(0..=SCRATCH_BYTES));
            let variable = match kind {
                I32 | I64 if self.world.dice.one_in(2) => {
                    self.compute(Op::Load8S, kind, &operands![self.world.scratch, offset])
                }
                _ => self.compute(Op::Set, kind, &[value]),
            };
            self.variables.push((variable, kind));
        }
        let depth = 1 + self.world.dice.below(3);
        self.block(depth);
        self.statement(3);
        (0..3).for_each(|_| self.print());
        self.give_results();
        self.code
    }

    fn emit(&mut self, op: Op, results: &[Register], inputs: &[Operand]) {
        self.world.lines += 1;
        self.code.at(Span { source: SourceId(0), start: self.world.lines, end: 1 }).emit(op, results, inputs);
    }

    fn compute(&mut self, op: Op, kind: Kind, inputs: &[Operand]) -> Register {
        let result = self.code.register(kind);
        self.emit(op, &[result], inputs);
        result
    }

    fn constant(&mut self, kind: Kind) -> Operand {
        let number = self.world.dice.pick(&[0, 1, 2, 3, 4, 7, 8, -1, -4, 100, 1 << 31, -77_777, i64::MAX]);
        match kind {
            F64 => (number as f64 / 4.0).into(),
            Ref => Value::Nil.into(),
            _ => Value::from_word(kind, number as u64).into(),
        }
    }

    fn variable(&mut self, kind: Kind) -> Register {
        let fitting: Vec<Register> =
            self.variables.iter().filter(|(_, own)| *own == kind).map(|&(register, _)| register).collect();
        self.world.dice.pick(&fitting)
    }

    fn operand(&mut self, kind: Kind) -> Operand {
        if self.world.dice.below(4) == 0 { self.constant(kind) } else { self.variable(kind).into() }
    }

    fn operands(&mut self, kinds: &[Kind]) -> Vec<Operand> {
        kinds.iter().map(|&kind| self.operand(kind)).collect()
    }

    fn give_results(&mut self) {
        let results = self.operands(&self.code.body().signature.results.clone());
        self.emit(Op::Return, &[], &results);
    }

    fn block(&mut self, depth: usize) {
        (0..self.world.dice.below(6)).for_each(|_| self.statement(depth));
    }

    fn burn_fuel(&mut self, when_spent: Label) {
        let fuel = self.compute(Op::Load, I32, &operands![self.world.fuel, 0]);
        self.emit(Op::JumpLe, &[], &operands![fuel, 0, when_spent]);
        self.emit(Op::Sub, &[fuel], &operands![fuel, 1]);
        self.emit(Op::Store, &[], &operands![self.world.fuel, 0, fuel]);
    }

    fn statement(&mut self, depth: usize) {
        let after = self.code.label();
        match self.world.dice.below(if depth == 0 { 12 } else { 19 }) {
            0..=4 => self.any_of(|op| op.info().flow == Flow::Next && op.info().effect != Effect::Stateful, after),
            5 | 6 => self.access(),
            7 => self.object(after),
            8 => self.print(),
            9 | 10 => self.call(after),
            11 if self.exits.is_empty() => self.print(),
            11 => {
                let exit = self.world.dice.pick(&self.exits);
                self.branch(exit);
            }
            12 => {
                self.branch(after);
                self.give_results();
            }
            13..=15 => {
                let otherwise = self.code.label();
                self.branch(otherwise);
                self.block(depth - 1);
                self.emit(Op::Jump, &[], &operands![after]);
                self.code.place(otherwise);
                self.block(depth - 1);
            }
            _ => self.repeat(depth, after),
        }
        self.code.place(after);
    }

    /// A loop, which may also be entered in the middle.
    fn repeat(&mut self, depth: usize, after: Label) {
        let (head, middle) = (self.code.label(), self.code.label());
        let rounds = self.world.dice.below(12) as i32;
        let left = self.compute(Op::Set, I32, &operands![rounds]);
        if self.world.dice.below(5) == 0 {
            self.branch(middle);
        }
        self.exits.push(after);
        self.code.place(head);
        self.emit(Op::JumpLe, &[], &operands![left, 0, after]);
        self.block(depth - 1);
        self.code.place(middle);
        self.burn_fuel(after);
        self.block(depth - 1);
        self.emit(Op::Sub, &[left], &operands![left, 1]);
        self.emit(Op::Jump, &[], &operands![head]);
        self.exits.pop();
    }

    fn branch(&mut self, target: Label) {
        self.any_of(|op| op.comparison().is_some(), target);
    }

    /// An instruction with whatever operands the table admits.
    fn any_of(&mut self, chosen: impl Fn(Op) -> bool, target: Label) {
        // Which NaN an operation gives is up to the processor, so its bits are never looked at.
        let is_fair = |op: &Op| op.is_stored() && chosen(*op) && !matches!(op, Op::FloatBits | Op::SingleBits);
        let seldom = self.world.dice.below(8) == 0;
        let ops: Vec<Op> =
            Op::ALL.iter().copied().filter(|op| is_fair(op) && (seldom || op.info().effect == Effect::Pure)).collect();
        let op = self.world.dice.pick(&ops);
        let info = op.info();
        let slots = || info.results.iter().chain(info.inputs);
        let admitted =
            |admits: &dyn Fn(Kind) -> bool| KINDS.into_iter().filter(|&kind| admits(kind)).collect::<Vec<_>>();
        let own = self.world.dice.pick(&admitted(&|kind| slots().all(|slot| !slot.is_generic() || slot.admits(kind))));
        let kind_of = |this: &mut Self, slot: Slot| {
            if slot.is_generic() { own } else { this.world.dice.pick(&admitted(&|kind| slot.admits(kind))) }
        };
        let (mut results, mut inputs) = (Vec::new(), Vec::new());
        for &slot in info.results {
            let kind = kind_of(self, slot);
            results.push(self.variable(kind));
        }
        for &slot in info.inputs {
            let kind = (slot != Slot::Target).then(|| kind_of(self, slot));
            inputs.push(kind.map_or(target.into(), |kind| self.operand(kind)));
        }
        self.emit(op, &results, &inputs);
    }

    /// A load or a store, of scratch memory but for a rare wild one.
    fn access(&mut self) {
        let is_access = |op: &Op| op.info().group == Group::Memory && op.info().inputs.first() == Some(&Slot::Base);
        let op = self.world.dice.pick(&Op::ALL.iter().copied().filter(is_access).collect::<Vec<_>>());
        let (kind, index) = (self.world.dice.pick(&[I32, I32, I64]), self.variable(I32));
        let base = match self.world.dice.below(40) {
            0 => self.compute(Op::Or, I32, &operands![index, i32::MIN + 64]).into(),
            1..=19 => Operand::from(self.world.scratch),
            _ => {
                let within = self.compute(Op::And, I32, &operands![index, SCRATCH_BYTES / 2 - 1]);
                self.compute(Op::Add, I32, &operands![within, self.world.scratch]).into()
            }
        };
        let (offset, variable) = (self.world.dice.pick(&[0, 0, 4, 4, 8, 2, 13]), self.variable(kind));
        let (results, inputs) = (op.info().results.len(), op.info().inputs.len());
        self.emit(op, &[variable][..results], &operands![base, offset, variable][..inputs]);
    }

    fn object(&mut self, after: Label) {
        let (object, other, number) = (self.variable(Ref), self.variable(Ref), self.variable(I32));
        if self.world.dice.below(2) == 0 {
            self.emit(Op::New, &[object], &operands![self.world.node]);
        }
        self.emit(Op::JumpEq, &[], &operands![object, Value::Nil, after]);
        match self.world.dice.below(3) {
            0 => self.emit(Op::StoreRef, &[], &operands![object, 4, other]),
            1 => self.emit(Op::Store, &[], &operands![object, 8, number]),
            _ => {
                self.emit(Op::Load, &[number], &operands![object, 8]);
                self.emit(Op::LoadRef, &[other], &operands![object, 4]);
            }
        }
    }

    fn print(&mut self) {
        let (op, kind) =
            self.world.dice.pick(&[(Op::Extend, I32), (Op::Extend, I32), (Op::Set, I64), (Op::ToInt, F64)]);
        let variable = self.variable(kind);
        let number = self.compute(op, I64, &operands![variable]);
        self.emit(Op::Call, &[], &operands![self.world.print, STDOUT, number]);
    }

    fn call(&mut self, after: Label) {
        self.burn_fuel(after);
        let function = self.world.dice.pick(&self.world.functions);
        let Signature { parameters, results } = self.world.module.functions[function.index()].signature.clone();
        let callee = if self.world.dice.below(6) == 0 {
            self.compute(Op::Set, I32, &operands![function]).into()
        } else {
            Operand::from(function)
        };
        let inputs = [vec![callee], self.operands(&parameters)].concat();
        let mut registers: Vec<Register> = results.iter().map(|&kind| self.variable(kind)).collect();
        match self.world.dice.below(10) {
            0 if results == self.code.body().signature.results => self.emit(Op::TailCall, &[], &inputs),
            1 if callee.register().is_none() => {
                let coroutine = self.compute(Op::Coroutine, Ref, &inputs);
                let steps = self.world.dice.below(30) as i64;
                registers.insert(0, self.variable(I32));
                self.emit(Op::ResumeFor, &registers, &operands![coroutine, steps]);
            }
            _ => self.emit(Op::Call, &registers, &inputs),
        }
    }
}

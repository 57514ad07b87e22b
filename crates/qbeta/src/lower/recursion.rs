//! Recursion inside a coroutine that has no stack, as in a generator that walks a tree.
//!
//! A recursive local pattern that suspends its object is written once more in that object's own function. Invoking it
//! puts the caller's live registers in a record on the heap and jumps; at its end the record tells where to go on.
//!
//! ```text
//! record: | template | the caller's record | which invocation | registers… |
//! ```

use rootstock_machine::analysis::{FlowGraph, Liveness};
use rootstock_machine::{
    self as machine, Data, Instruction, Kind, Label, Op, Operand, Register, Symbol, Value, operands,
};
use rootstock_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Generation;
use super::generate::Request;
use super::layout::{Content, Layout};
use super::places::Object;
use super::stackless::{Spill, unplaced};
use super::writer::Writer;

const CALLER: i32 = 4;
const INVOCATION: i32 = 8;

/// About as deep as a stack gets.
const DEEPEST: i32 = 8_000_000;

pub(super) struct Subroutine {
    generation: Generation,
    entry: Label,
    end: Label,
    parameters: Vec<Register>,
    results: Vec<Register>,
    /// For each invocation, where it goes on and where it stands.
    invocations: Vec<(Label, Span)>,
}

impl Writer<'_, '_> {
    /// Invokes a local pattern of the coroutine whose function this is.
    pub fn call_subroutine(&mut self, generation: Generation, words: &[Operand], kinds: &[Kind]) -> Vec<Register> {
        let index = self.subroutines.iter().position(|known| known.generation == generation).unwrap_or_else(|| {
            let parameters = generation.arguments.iter().flat_map(|&repr| self.all.kinds(repr)).collect::<Vec<_>>();
            let [parameters, results] =
                [&parameters, kinds].map(|kinds| kinds.iter().map(|&kind| self.register(kind)).collect());
            let (entry, end) = (self.label(), self.label());
            self.subroutines.push(Subroutine { generation, entry, end, parameters, results, invocations: Vec::new() });
            self.subroutines.len() - 1
        });
        let (back, subroutine) = (self.label(), &mut self.subroutines[index]);
        subroutine.invocations.push((back, self.span));
        let (entry, parameters, results) =
            (subroutine.entry, subroutine.parameters.clone(), subroutine.results.clone());
        parameters.into_iter().zip(words).for_each(|(parameter, &word)| self.emit(Op::Set, &[parameter], &[word]));
        // Until it is known what to save, this tells the analysis that both places are reached.
        self.emit(Op::JumpTable, &[], &operands![0, back, entry]);
        self.place(back);
        self.facts.clear();
        self.copies(&results)
    }

    fn copies(&mut self, registers: &[Register]) -> Vec<Register> {
        registers
            .iter()
            .map(|&register| self.compute(Op::Set, self.body.registers[register.index()], &operands![register]))
            .collect()
    }

    /// Writes each pattern that has been invoked in this way, with `coroutine` as its origin.
    pub fn write_subroutines(&mut self, coroutine: Object) {
        let mut index = 0;
        while let Some(Subroutine { generation, entry, end, parameters, results, invocations }) =
            self.subroutines.get(index)
        {
            let (generation, entry, end, parameters, results) =
                (generation.clone(), *entry, *end, parameters.clone(), results.clone());
            self.span = invocations[0].1;
            self.place(entry);
            self.facts.clear();
            let mut words = self.copies(&parameters).into_iter().map(Operand::from);
            let argument = |&repr| {
                let words: Vec<_> = words.by_ref().take(self.all.kinds(repr).len()).collect();
                (self.assemble(&words, repr), repr)
            };
            let Generation { descriptor, outcome, yields, .. } = generation;
            let request = Request { arguments: generation.arguments.iter().map(argument).collect(), outcome, yields };
            // Which invocation is running is not known here, so a backtrace goes on at the coroutine itself.
            self.span = self.program[self.context.routine].span;
            let held = self.expand(descriptor, Some(coroutine), &request);
            let words = self.words(held, yields);
            results.into_iter().zip(words).for_each(|(result, word)| self.emit(Op::Set, &[result], &[word]));
            self.place(end);
            self.jump(end);
            index += 1;
        }
    }

    /// Makes the invocations and the ends of the finished function's subroutines save and restore registers.
    pub fn link_subroutines(&mut self) {
        let subroutines = std::mem::take(&mut self.subroutines);
        let graph = FlowGraph::new(&self.body);
        let backs: Vec<_> =
            subroutines.iter().flat_map(|it| &it.invocations).map(|&(back, _)| graph.block_of(back)).collect();
        // A result is read right after its invocation, so it is never saved.
        let results: FxHashSet<_> = subroutines.iter().flat_map(|it| &it.results).collect();
        let locals = (1..self.body.registers.len() as u32).map(Register).filter(|register| !results.contains(register));
        let mut live = Liveness::new(&self.body, &graph).live_at(&backs, locals).into_iter();

        let [top, record] = [(); 2].map(|()| self.register(Kind::Ref));
        let [depth, invocation] = [(); 2].map(|()| self.register(Kind::I32));
        let text = self.all.text("stack overflow: this coroutine's calls nest too deeply".to_owned());
        let (mut replacements, mut stubs) = (FxHashMap::default(), Vec::new());
        for Subroutine { entry, end, invocations, .. } in subroutines {
            let mut entries = Vec::new();
            for ((number, (back, span)), live) in (0..).zip(invocations).zip(&mut live) {
                let mut layout = Layout { size: CALLER as u32, alignment: 8, ..Layout::default() };
                layout.add(Kind::Ref, Content::Saved);
                layout.add(Kind::I32, Content::Saved);
                let spill = |register: Register| {
                    let kind = self.body.registers[register.index()];
                    Spill { register, kind, offset: layout.add(kind, Content::Saved) }
                };
                let spills: Vec<_> = live.into_iter().map(spill).collect();
                let mut template = Data::new(Symbol::private("invocation.template"), 4, vec![0; 4]);
                template.layout =
                    Some(Box::new(machine::Layout { fixed: layout.shape(0), ..machine::Layout::default() }));
                let (template, restore, overflow) = (self.all.module.add_data(template), self.label(), self.label());

                let mut save = vec![
                    unplaced(Op::Add, &[depth], &operands![depth, 1]),
                    unplaced(Op::JumpGt, &[], &operands![depth, DEEPEST, overflow]),
                    Instruction::new(Op::New, &[record], &operands![template], span),
                    unplaced(Op::StoreRef, &[], &operands![record, CALLER, top]),
                    unplaced(Op::Store, &[], &operands![record, INVOCATION, number]),
                ];
                save.extend(spills.iter().map(|spill| spill.save(record)));
                save.extend([
                    unplaced(Op::Set, &[top], &operands![record]),
                    Instruction::new(Op::Jump, &[], &operands![entry], span),
                ]);
                replacements.insert(back, save);

                stubs.push(Instruction::label(restore));
                stubs.extend(spills.iter().map(|spill| spill.restore(top)));
                stubs.extend([
                    unplaced(Op::LoadRef, &[top], &operands![top, CALLER]),
                    unplaced(Op::Jump, &[], &operands![back]),
                    Instruction::label(overflow),
                    Instruction::new(Op::Trap, &[], &operands![text], span),
                ]);
                entries.push(restore.into());
            }
            let finish = vec![
                unplaced(Op::Sub, &[depth], &operands![depth, 1]),
                unplaced(Op::Load, &[invocation], &operands![top, INVOCATION]),
                unplaced(Op::JumpTable, &[], &[&[invocation.into(), entries[0]], &entries[..]].concat()),
            ];
            replacements.insert(end, finish);
        }
        let start = vec![unplaced(Op::Set, &[top], &operands![Value::Nil]), unplaced(Op::Set, &[depth], &operands![0])];
        self.rewrite_jumps(start, replacements, stubs);
    }
}

//! Expands the forms that go through the stack: `PUSH`, `POP`, and the bare calls and `RET`.
//!
//! The stack's depth at each instruction is fixed, so every `PUSH` can set a register of its own.
//! Where paths meet, the registers at equal depths become one. Only a callee that wants the address
//! of its arguments has them stored, in a `FRAME`.

use rootstock_machine::analysis::FlowGraph;
use rootstock_machine::{Group, Instruction, Op, Operand, Register, operands};
use rootstock_source::{Diagnostic, Span};

use super::classes::Classes;
use super::draft::{Draft, Origin};
use super::scope::Scope;
use crate::parse::direct_form;
use crate::syntax::{Convention, Parameter, Passing, WORD_BYTES, numbered_register};
use crate::{Fallible, fail};

/// What one `PUSH` has put on the stack.
#[derive(Clone, Copy)]
struct Cell {
    register: Register,
    below: Stack,
    depth: usize,
    span: Span,
}

/// The top of the stack, as an index of the cells.
type Stack = Option<usize>;

pub fn expand<'a>(draft: &mut Draft<'a>, scope: &Scope<'a>) -> Fallible<()> {
    if draft.body.instructions.iter().all(|step| step.op.info().group != Group::Listing) {
        return Ok(());
    }
    let graph = FlowGraph::new(&draft.body);
    let code = std::mem::take(&mut draft.body.instructions);
    let mut expander = Expander { draft, scope, cells: vec![], same: Classes::default(), top: None, out: vec![] };
    let mut expanded = vec![Vec::new(); graph.blocks().len()];
    let mut arriving: Vec<Option<Stack>> = vec![None; graph.blocks().len()];
    for block in graph.reverse_postorder() {
        let steps = &code[graph.instructions(block)];
        expander.top = arriving[block].flatten();
        steps.iter().try_for_each(|step| expander.step(step))?;
        expanded[block] = std::mem::take(&mut expander.out);
        for next in graph.successors(block) {
            let earlier = *arriving[next].get_or_insert(expander.top);
            expander.meet(earlier, steps.last().map_or(Span::NONE, |last| last.span))?;
        }
    }
    for block in graph.blocks().filter(|&block| !graph.is_reachable(block)) {
        for step in &code[graph.instructions(block)] {
            // Code that never runs has no stack, and what would need one is left out.
            expander.top = None;
            if expander.step(step).is_err() {
                expander.out.truncate(expander.start_of_binds());
            }
        }
        expanded[block] = std::mem::take(&mut expander.out);
    }
    let Expander { draft, mut same, .. } = expander;
    draft.body.instructions = expanded.into_iter().flatten().collect();
    for operand in draft.body.instructions.iter_mut().flat_map(|step| &mut step.operands) {
        if let Operand::Register(register) = operand {
            register.0 = same.leader(register.index()) as u32;
        }
    }
    Ok(())
}

struct Expander<'a, 'b> {
    draft: &'b mut Draft<'a>,
    scope: &'b Scope<'a>,
    cells: Vec<Cell>,
    /// The registers that have become one.
    same: Classes,
    top: Stack,
    /// The block so far.
    out: Vec<Instruction>,
}

impl<'a> Expander<'a, '_> {
    fn depth(&self, stack: Stack) -> usize {
        stack.map_or(0, |top| self.cells[top].depth)
    }

    /// Makes the stack one with that of another path.
    fn meet(&mut self, mut theirs: Stack, span: Span) -> Fallible<()> {
        let mut ours = self.top;
        let (here, there) = (self.depth(ours), self.depth(theirs));
        if let Some(deeper) = if here > there { ours } else { theirs }.filter(|_| here != there) {
            let message =
                format!("unbalanced stack: this path has pushed {}, and one that it meets {there}", count(here));
            return Err(Diagnostic::error(span, message).with_related(self.cells[deeper].span, "pushed here").into());
        }
        while let (Some(a), Some(b)) = (ours.map(|at| self.cells[at]), theirs.map(|at| self.cells[at]))
            && self.same.join(a.register.index(), b.register.index())
        {
            (ours, theirs) = (a.below, b.below);
        }
        Ok(())
    }

    fn step(&mut self, step: &Instruction) -> Fallible<()> {
        let expanded = match step.op {
            Op::Push => {
                let register = self.draft.register(Origin::Pushed);
                self.cells.push(Cell { register, below: self.top, depth: self.depth(self.top) + 1, span: step.span });
                self.top = Some(self.cells.len() - 1);
                step.derive(Op::Set, &[register], step.inputs())
            }
            Op::Pop => match self.pop(1) {
                Some(popped) => step.derive(Op::Set, &Vec::from_iter(step.results()), &popped),
                None => return fail(step.span, "`POP` finds nothing on the stack"),
            },
            Op::BareReturn => {
                let results = self.results(&self.draft.function.convention.clone());
                step.derive(Op::Return, &[], &Vec::from_iter(results.into_iter().map(Operand::from)))
            }
            Op::BareCall | Op::BareTailCall | Op::BareCallShared => self.bare_call(step)?,
            Op::CallWithArgs => self.call_with_args(step)?,
            _ => step.clone(),
        };
        if let (Op::Return | Op::TailCall, Some(top)) = (expanded.op, self.top) {
            let (mnemonic, left) = (expanded.op.info().mnemonic, count(self.cells[top].depth));
            let error = Diagnostic::error(step.span, format!("unbalanced stack: `{mnemonic}` leaves {left} on it"));
            return Err(error.with_related(self.cells[top].span, "pushed here").into());
        }
        self.out.push(expanded);
        Ok(())
    }

    /// Takes the top of the stack, and gives it in the order in which it was pushed.
    fn pop(&mut self, count: usize) -> Option<Vec<Operand>> {
        let mut popped = Vec::new();
        for _ in 0..count {
            let cell = self.cells[self.top?];
            popped.push(cell.register.into());
            self.top = cell.below;
        }
        popped.reverse();
        Some(popped)
    }

    fn results(&mut self, convention: &Convention<'a>) -> Vec<Register> {
        convention.results.iter().map(|(name, _)| self.draft.named(name.clone())).collect()
    }

    fn bare_call(&mut self, step: &Instruction) -> Fallible<Instruction> {
        let op = direct_form(step.op.info().mnemonic).expect("a bare form has the mnemonic of its direct one");
        let convention = self.draft.convention(self.scope, step.inputs()[0]).unwrap_or_default();
        let (wanted, found) = (stack_words(&convention), self.depth(self.top));
        let Some(popped) = self.pop(wanted) else {
            return fail(step.span, format!("the callee takes {} from the stack, which holds {found}", count(wanted)));
        };
        let mut popped = popped.into_iter();
        let (mut inputs, mut before) = (step.inputs().to_vec(), Vec::new());
        for parameter in &convention.parameters {
            match parameter.passing {
                Passing::Register => inputs.push(self.draft.named(parameter.register.clone()).into()),
                Passing::Stack => inputs.extend(popped.next()),
                Passing::Words(_) if op == Op::TailCall => {
                    return fail(step.span, "a tail call cannot pass the address of what was pushed: its frame ends");
                }
                Passing::Words(words) => {
                    let frame = self.draft.register(Origin::Hidden);
                    before.push(step.derive(Op::Frame, &[frame], &operands![offset(words)]));
                    let store = |(at, word)| step.derive(Op::Store, &[], &operands![frame, offset(at), word]);
                    before.extend((0..words).zip(&mut popped).map(store));
                    inputs.push(frame.into());
                }
            }
        }
        self.prepare(before);
        let results = if op == Op::TailCall { Vec::new() } else { self.results(&convention) };
        Ok(step.derive(op, &results, &inputs))
    }

    fn call_with_args(&mut self, step: &Instruction) -> Fallible<Instruction> {
        let (callee, address) = (step.inputs()[0], step.inputs()[1]);
        let convention = self.draft.convention(self.scope, callee);
        let Some(convention) = convention else {
            let this = self.draft.named(numbered_register(0));
            return Ok(step.derive(Op::Call, &[], &operands![callee, this, address]));
        };
        let own =
            address.register().and_then(|register| self.draft.function.convention.parameters.get(register.index()));
        let wanted = stack_words(&convention);
        if let Some(&Parameter { passing: Passing::Words(held), ref register, .. }) = own
            && wanted > held as usize
        {
            return fail(
                step.span,
                format!("the callee takes {} from `{register}`, which holds {held}", count(wanted)),
            );
        }
        let (mut inputs, mut before, mut word) = (vec![callee], Vec::new(), 0_u32);
        for parameter in &convention.parameters {
            let (op, words) = match parameter.passing {
                Passing::Register => {
                    inputs.push(self.draft.named(parameter.register.clone()).into());
                    continue;
                }
                Passing::Stack => (Op::Load, 1),
                Passing::Words(words) => (Op::Add, words),
            };
            let argument = self.draft.register(Origin::Hidden);
            before.push(step.derive(op, &[argument], &operands![address, offset(word)]));
            inputs.push(argument.into());
            word = word.wrapping_add(words);
        }
        self.prepare(before);
        Ok(step.derive(Op::Call, &self.results(&convention), &inputs))
    }

    /// Where the `BIND`s start that belong to the call which comes next.
    fn start_of_binds(&self) -> usize {
        self.out.iter().rposition(|step| step.op != Op::Bind).map_or(0, |last| last + 1)
    }

    /// Adds what makes a call's arguments. Nothing may stand between the call and its `BIND`s.
    fn prepare(&mut self, steps: Vec<Instruction>) {
        let at = self.start_of_binds();
        self.out.splice(at..at, steps);
    }
}

/// How many pushed values a bare call takes.
fn stack_words(convention: &Convention) -> usize {
    let words = |parameter: &Parameter| match parameter.passing {
        Passing::Register => 0,
        Passing::Stack => 1,
        Passing::Words(words) => words as usize,
    };
    convention.parameters.iter().map(words).sum()
}

fn offset(words: u32) -> i32 {
    words.wrapping_mul(WORD_BYTES) as i32
}

fn count(values: usize) -> String {
    format!("{values} value{}", if values == 1 { "" } else { "s" })
}

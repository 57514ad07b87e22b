//! Lifting statements out of expressions.
//!
//! An expression is gone over twice. [`Lifter::lift`] writes out the statements within it, and
//! saves each operand that one of them could disturb. [`Lifter::copy`] then writes what is left.

use std::ops::Range;

use rootstock_machine::Effect;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Types;
use crate::program::{Program, Routine};
use crate::syntax::{Ast, Form, Name, NodeId, Type};

/// What becomes of a call within an expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Calls {
    ToTemps,
    Stay,
}

/// A set of things that statements do and that expressions depend on. Temps share the low bits.
type Effects = u64;

const STORE: Effects = 1 << 60;
const JUMP: Effects = 1 << 61;
const CALL: Effects = 1 << 62;
/// Some statement is lifted.
const LIFTS: Effects = 1 << 63;

fn assignment(temp: Name) -> Effects {
    1 << (temp.index() % 60)
}

pub(crate) struct Lifter<'a> {
    program: &'a Program,
    calls: Calls,
    types: Types,
    /// What the subtree of each node does.
    effects: Vec<Effects>,
    /// The temp that stands for an expression which is already evaluated.
    saved: FxHashMap<NodeId, Name>,
    taken: FxHashSet<&'a str>,
    /// The next number to try for each prefix of new names.
    numbers: FxHashMap<char, u32>,
    /// The statements so far, with no `seq` and no `eseq`.
    pub flat: Ast,
}

impl<'a> Lifter<'a> {
    pub fn new(program: &'a Program, calls: Calls) -> Lifter<'a> {
        let ast = &program.ast;
        let mut effects = vec![0; ast.len() as usize];
        for node in (0..ast.len()).rev() {
            let own = match ast.form(node) {
                Form::Move => ast.assigned(node).map_or(STORE, assignment),
                Form::Jump | Form::CJump(_) => JUMP,
                Form::Call(_) if calls == Calls::ToTemps => CALL | LIFTS,
                Form::Call(_) => CALL,
                Form::Eseq => LIFTS,
                _ => 0,
            };
            effects[node as usize] = ast.children(node).fold(own, |all, child| all | effects[child as usize]);
        }
        let (types, taken, flat) = (Types::new(program), ast.names.spellings().collect(), ast.emptied());
        Lifter {
            program,
            calls,
            types,
            effects,
            saved: FxHashMap::default(),
            taken,
            numbers: FxHashMap::default(),
            flat,
        }
    }

    /// A name that the program does not use.
    pub fn fresh(&mut self, prefix: char) -> Name {
        let number = self.numbers.entry(prefix).or_insert(u32::from(prefix == 'L'));
        loop {
            let spelling = format!("{prefix}{number}");
            *number += 1;
            if !self.taken.contains(&*spelling) {
                return self.flat.names.add(spelling.chars());
            }
        }
    }

    /// Lifts a routine, and gives its nodes in `flat`. It keeps the labels that are jumped to.
    pub fn routine(&mut self, routine: &Routine) -> Range<NodeId> {
        let (ast, first) = (&self.program.ast, self.flat.len());
        ast.siblings(routine.body.clone()).for_each(|statement| self.statement(statement));
        first..self.flat.len()
    }

    fn statement(&mut self, node: NodeId) {
        let ast = &self.program.ast;
        match ast.form(node) {
            Form::Seq => return ast.children(node).for_each(|child| self.statement(child)),
            Form::Label(name) if self.program.is_target(node, name) => {}
            Form::Label(_) | Form::Literal(_) => return,
            Form::Sxp => self.lift_source(node + 1),
            Form::CJump(_) => _ = self.lift_operands(ast.children(node).take(2)),
            Form::Move if ast.assigned(node).is_some() => self.lift_source(node + 2),
            Form::Move if ast.form(node + 1) == Form::Mem => {
                _ = self.lift_operands([node + 2, ast.pair(node).1].into_iter())
            }
            Form::Jump if ast.named(node + 1).is_some() => return self.write(node, |lifter| lifter.copy(node + 1)),
            // It fails before it evaluates anything, as it still does with constants for operands.
            form => {
                let count = if form == Form::Move { 2 } else { 1 };
                return self.write(node, |lifter| ast.children(node).take(count).for_each(|child| lifter.blank(child)));
            }
        }
        self.copy(node);
    }

    /// Lifts the expression of a `sxp` or of a `move` to a temp, where a call may stay.
    fn lift_source(&mut self, mut node: NodeId) {
        let ast = &self.program.ast;
        while ast.form(node) == Form::Eseq {
            self.statement(node + 1);
            node = ast.pair(node).1;
        }
        match ast.form(node) {
            Form::Call(_) => self.lift_operands(ast.arguments(node)),
            _ => self.lift(node),
        };
    }

    /// Gives the effects that must not come between here and what is left of the expression.
    fn lift(&mut self, node: NodeId) -> Effects {
        let ast = &self.program.ast;
        match ast.form(node) {
            // What can fail must still fail before a later jump.
            Form::Temp(name) if !name.is_global() => assignment(name) | JUMP,
            // A reader takes it that a call restores `fp` and `sp`.
            Form::Temp(name) => assignment(name) | if self.calls == Calls::ToTemps { CALL } else { 0 },
            Form::Mem => self.lift(node + 1) | STORE | CALL | JUMP,
            Form::Binop(operator) => {
                let can_fail = operator.op().info().effect == Effect::Checked;
                self.lift_operands(ast.children(node)) | if can_fail { CALL | JUMP } else { 0 }
            }
            Form::Argument(_) => self.lift(node + 1),
            Form::Eseq => {
                self.statement(node + 1);
                self.lift(ast.pair(node).1)
            }
            Form::Call(_) => {
                self.lift_operands(ast.arguments(node));
                if self.calls == Calls::Stay {
                    return Effects::MAX;
                }
                self.save(node);
                0
            }
            _ => 0,
        }
    }

    fn lift_operands(&mut self, operands: impl Iterator<Item = NodeId>) -> Effects {
        let mut operands: Vec<(NodeId, Effects)> = operands.map(|operand| (operand, 0)).collect();
        let mut later = 0;
        for (operand, following) in operands.iter_mut().rev() {
            *following = later;
            later |= self.effects[*operand as usize];
        }
        let mut all = 0;
        for (operand, following) in operands {
            let depends_on = self.lift(operand);
            if following & LIFTS != 0 && following & depends_on != 0 {
                self.save(operand + NodeId::from(matches!(self.program.ast.form(operand), Form::Argument(_))));
            } else {
                all |= depends_on;
            }
        }
        all
    }

    /// Evaluates what is left of an expression into a new temp.
    fn save(&mut self, node: NodeId) {
        let bytes = self.program.ast.span(node).range();
        let temp = self.fresh(if self.types.of(self.program, node) == Some(Type::Float) { 'f' } else { 't' });
        let statement = self.flat.push(Form::Move, bytes.clone());
        self.flat.push(Form::Temp(temp), bytes.clone());
        self.copy(node);
        self.flat.close(statement, bytes.end);
        self.saved.insert(node, temp);
    }

    fn copy(&mut self, node: NodeId) {
        let ast = &self.program.ast;
        match (self.saved.get(&node), ast.form(node)) {
            (Some(&temp), _) => _ = self.flat.push(Form::Temp(temp), ast.span(node).range()),
            (_, Form::Eseq) => self.copy(ast.pair(node).1),
            (_, Form::Call(_)) if ast.named(node + 1).is_none() => self.write(node, |lifter| {
                lifter.blank(node + 1);
                ast.arguments(node).for_each(|argument| lifter.copy(argument));
            }),
            _ => self.write(node, |lifter| ast.children(node).for_each(|child| lifter.copy(child))),
        }
    }

    /// Writes a node, with the children that `children` writes.
    fn write(&mut self, node: NodeId, children: impl FnOnce(&mut Self)) {
        let bytes = self.program.ast.span(node).range();
        let written = self.flat.push(self.program.ast.form(node), bytes.clone());
        children(self);
        self.flat.close(written, bytes.end);
    }

    fn blank(&mut self, node: NodeId) {
        self.flat.push(Form::Const(0), self.program.ast.span(node).range());
    }
}

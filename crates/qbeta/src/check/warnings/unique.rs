//! `%unique`: an object that has one reference at a time. Assigning or passing a variable hands the object over.

use rootstock_source::{Diagnostic, Span};
use rustc_hash::FxHashSet;

use crate::check::Checker;
use crate::program::{AttributeId, DescriptorId, Expr, ExprKind, Form, Repr, Target};
use crate::syntax::Symbol;

/// The variables that have been handed over and not assigned since, each with the place.
type Handed = Vec<(AttributeId, Span)>;

impl Checker<'_> {
    pub(super) fn check_unique(&mut self) {
        let mut followed = FxHashSet::default();
        for descriptor in (0..self.descriptors.len() as u32).map(DescriptorId) {
            if !self.notes(descriptor).is_library {
                self.follow_block(descriptor, &mut Handed::new(), &mut followed);
            }
        }
    }

    /// A block may run again, or be the last to run, so what it hands over it must own or replace.
    fn follow_block(&mut self, block: DescriptorId, handed: &mut Handed, followed: &mut FxHashSet<DescriptorId>) {
        let Some(code) = self.program[block].code.clone().filter(|_| followed.insert(block)) else { return };
        let before = handed.clone();
        for (_, argument) in &code.arguments {
            self.hand_over(argument, handed, followed);
        }
        let in_header = handed.clone();
        for statement in code.initialisers.iter().chain(&code.statements) {
            self.follow_uses(statement, handed, followed);
        }
        if self.program[block].form == Form::Block {
            for attribute in self.program[block].attributes.clone() {
                let binding = self.program[attribute].descriptor.filter(|&it| self.program[it].form == Form::Binding);
                binding.inspect(|&binding| self.follow_block(binding, handed, followed));
            }
        }
        // The arguments of a block or a part are evaluated once, by the code around it.
        let is_in_place = matches!(self.program[block].form, Form::Block | Form::Part(_));
        let inherited = if is_in_place { in_header } else { before };
        for (variable, place) in handed.extract_if(.., |entry| !inherited.contains(entry)).collect::<Vec<_>>() {
            if !self.program.extends(block, self.program[variable].owner) {
                let name = self.spelling(self.program[variable].name);
                let message = format!("`{name}` hands over a `%unique` object here, and still refers to it afterwards");
                let advice = format!("assign `none` or a new object to `{name}` before this block ends");
                self.report(Diagnostic::warning(place, message).with_note(advice));
            }
        }
    }

    fn follow_uses(&mut self, expr: &Expr, handed: &mut Handed, followed: &mut FxHashSet<DescriptorId>) {
        match &expr.kind {
            ExprKind::Field(holder, item) => {
                self.follow_uses(holder, handed, followed);
                if let Some((_, place)) = handed.extract_if(.., |entry| entry.0 == *item).last() {
                    let name = self.spelling(self.program[*item].name);
                    let message = format!("`{name}` is used after its `%unique` object has been handed over");
                    self.warn_about(Diagnostic::warning(expr.span, message), place, "handed over here");
                }
            }
            ExprKind::Assign(sides) => {
                let [place, value] = &**sides;
                place.operands().iter().for_each(|operand| self.follow_uses(operand, handed, followed));
                self.hand_over(value, handed, followed);
                handed.retain(|entry| !matches!(place.kind, ExprKind::Field(_, item) if item == entry.0));
            }
            ExprKind::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                self.follow_uses(condition, handed, followed);
                let mut other = handed.clone();
                self.follow_uses(then, handed, followed);
                self.follow_uses(otherwise, &mut other, followed);
                other.retain(|entry| !handed.contains(entry));
                handed.append(&mut other);
            }
            ExprKind::Call(call) => {
                self.follow_uses(&call.origin, handed, followed);
                call.arguments.iter().for_each(|argument| self.hand_over(argument, handed, followed));
                if let Target::Pattern(block) = call.target
                    && matches!(self.program[block].form, Form::Block | Form::Part(_))
                {
                    self.follow_block(block, handed, followed);
                }
            }
            ExprKind::List(_, elements) => elements.iter().for_each(|each| self.hand_over(each, handed, followed)),
            _ => expr.operands().iter().for_each(|operand| self.follow_uses(operand, handed, followed)),
        }
    }

    fn hand_over(&mut self, value: &Expr, handed: &mut Handed, followed: &mut FxHashSet<DescriptorId>) {
        self.follow_uses(value, handed, followed);
        if let (&ExprKind::Field(_, item), Repr::Reference) = (&value.kind, value.repr)
            && self.program[item].declared_type.is_some_and(|class| self.has_marker(class, Symbol::UNIQUE))
        {
            handed.push((item, value.span));
        }
    }
}

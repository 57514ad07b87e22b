//! The mistakes that those who come from other languages make.

use rootstock_source::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Assignment, Phase, Use};
use crate::check::Checker;
use crate::check::items::Start;
use crate::check::types::Type;
use crate::program::{AttributeId, DescriptorId, Form, Nature};
use crate::syntax::{ExprId, ExprKind, Name, Symbol};

/// How a variable is assigned.
struct Setters {
    /// The first assignment among the statements of its owner.
    statement: Option<Span>,
    has_others: bool,
}

impl Checker<'_> {
    /// Finds declarations that read a variable before the statement that sets it has run.
    pub(super) fn check_early_reads(&mut self, reads: &[Use], assignments: &[Assignment]) {
        let mut setters: FxHashMap<AttributeId, Setters> = FxHashMap::default();
        for &Assignment { target: Use { attribute, name, level, .. }, .. } in assignments {
            let setters = setters.entry(attribute).or_insert(Setters { statement: None, has_others: false });
            if level.is_some_and(|level| self.phase(level, name.span) == Phase::Statements) {
                setters.statement = Some(setters.statement.map_or(name.span, |first| first.min(name.span)));
            } else {
                setters.has_others = true;
            }
        }
        for &Use { attribute, name, level, scope, is_evaluated, .. } in reads {
            let Some(&Setters { statement: Some(statement), has_others }) = setters.get(&attribute) else { continue };
            let is_direct = is_evaluated && level == Some(scope.descriptor) && !scope.is_header;
            if !is_direct || self.phase(scope.descriptor, name.span) != Phase::Declarations {
                continue;
            }
            let is_unset = matches!(self.attributes[attribute.index()].start, Start::Blank)
                && !self.program[attribute].is_formal()
                && !has_others;
            let stands_above = statement < name.span && self.phase(scope.descriptor, statement) == Phase::Statements;
            if is_unset || stands_above {
                let message = format!("this declaration reads `{}` before a statement sets it", self.spelling(name));
                let warning = Diagnostic::warning(name.span, message).with_note(
                    "an object runs all its declarations before its statements: put this one in a block, as in `rest: do`",
                );
                self.warn_about(warning, statement, "this runs later");
            }
        }
    }

    /// Finds names in a block that mean an attribute of the pattern that takes the block, and not the user's variable.
    pub(super) fn check_hidden_names(&mut self, uses: &[Use]) {
        let mut seen = FxHashSet::default();
        for &Use { attribute, name, level, .. } in uses {
            let owner = self.program[attribute].owner;
            let Some(block) = level.filter(|&level| level != owner && self.program[level].form == Form::Block) else {
                continue;
            };
            if !self.program[attribute].is_data() || !seen.insert((block, attribute)) {
                continue;
            }
            let Some(outer) = self.variable_around(block, name.symbol).filter(|&outer| outer != attribute) else {
                continue;
            };
            let (spelling, title) = (self.spelling(name), self.title(block));
            let message =
                format!("`{spelling}` here is the attribute of `{title}`, which hides the outer `{spelling}`");
            let warning = Diagnostic::warning(name.span, message).with_note("if the outer one is meant, rename it");
            self.warn_about(warning, self.program[outer].name.span, "this is hidden");
        }
    }

    /// The user's own data item of that name around a block. What an outer control pattern lends does not count.
    fn variable_around(&self, block: DescriptorId, name: Symbol) -> Option<AttributeId> {
        let outer = self.program.nest(block).skip(1).find_map(|level| {
            let depth = if self.program[level].form == Form::Block { 1 } else { usize::MAX };
            self.program.chain(level).take(depth).find_map(|holder| self.notes(holder).names.get(&name).copied())
        })?;
        (self.program[outer].is_data() && self.is_own_text(self.program[outer].name.span)).then_some(outer)
    }

    /// Finds `(r =/= none) && r.x` and `(r == none) || r.x`.
    pub(super) fn check_guard(&mut self, left: ExprId, operator: Name, right: ExprId) {
        let tests = match operator.symbol {
            Symbol::AND => [Symbol::NOT_SAME, Symbol::UNEQUAL],
            Symbol::OR => [Symbol::SAME, Symbol::EQUAL],
            _ => return,
        };
        let mut pending = vec![left];
        while let Some(operand) = pending.pop().filter(|_| self.is_own_text(operator.span)) {
            let ExprKind::Binary { left, operator: inner, right: other } = self.modules.ast[operand].kind else {
                continue;
            };
            if inner.symbol == operator.symbol {
                pending.extend([left, other]);
            }
            let is_none = |side| self.last_name(side).is_some_and(|name| name.symbol == Symbol::NONE);
            let guarded = [(left, other), (other, left)].into_iter().find(|&(_, side)| is_none(side));
            let guarded = guarded.filter(|_| tests.contains(&inner.symbol));
            if let Some(used) = guarded.and_then(|(reference, _)| self.use_as_receiver(right, self.text_of(reference)))
            {
                let (reference, operator) = (self.text_of(used).escape_ascii(), self.spelling(operator));
                let message =
                    format!("`{reference}` is used even if it is none: `{operator}` always evaluates both sides");
                let warning = Diagnostic::warning(self.modules.ast[used].span, message);
                self.report(warning.with_note("test for none in an `if` of its own"));
            }
        }
    }

    fn text_of(&self, expr: ExprId) -> &[u8] {
        let span = self.modules.ast[expr].span;
        &self.modules.sources[span.source].text()[span.range()]
    }

    /// Where `expr` selects an attribute of the path with this text.
    fn use_as_receiver(&self, expr: ExprId, text: &[u8]) -> Option<ExprId> {
        let search = |operand| self.use_as_receiver(operand, text);
        match self.modules.ast[expr].kind {
            ExprKind::Invoke { receiver: Some(receiver), .. } if self.text_of(receiver).eq_ignore_ascii_case(text) => {
                Some(receiver)
            }
            ExprKind::Invoke { receiver, arguments, .. } => receiver.into_iter().chain(arguments).find_map(search),
            ExprKind::Binary { left, right, .. } => search(left).or_else(|| search(right)),
            ExprKind::Not(operand) | ExprKind::Negate(operand) => search(operand),
            _ => None,
        }
    }

    /// Warns if one of the library's searches is for a String.
    pub(in crate::check) fn check_search(&mut self, name: Name, instance: &Type, formals: &[AttributeId]) {
        if let &[key] = formals
            && self.program[self.program[key].owner].is_built_in
            && ["has", "remove", "lookup"].contains(&self.modules.ast.names.text(name.symbol))
            && let Some(key) = self.attribute_type(instance, key)
        {
            self.check_identity(name, &key);
        }
    }

    /// Warns if an operation that compares by identity is given a String.
    pub(in crate::check) fn check_identity(&mut self, operation: Name, operand: &Type) {
        if self.program[operand.descriptor].nature == Nature::String && self.is_own_text(operation.span) {
            let message =
                format!("`{}` compares strings by identity, so equal texts may differ", self.spelling(operation));
            self.report(Diagnostic::warning(operation.span, message).with_note("`=` and `<>` compare their contents"));
        }
    }
}

//! The rule that a `val` never changes: neither by an assignment to its fields, nor by a method that may make one.

use rootstock_source::Diagnostic;
use rustc_hash::FxHashSet;

use super::{Checker, Scope};
use crate::program::{AttributeId, DescriptorId, Expr, ExprKind, Repr};
use crate::syntax::{DeclKind, Name};

#[derive(Default)]
pub(super) struct Constants {
    /// The methods that assign a field of their value.
    changers: FxHashSet<DescriptorId>,
    /// A method, and one that it invokes on its own value or a part of that.
    calls: Vec<(DescriptorId, DescriptorId)>,
    /// A constant, a method that is invoked on it, and the place.
    uses: Vec<(AttributeId, DescriptorId, Name)>,
}

/// What a value object lies in.
enum Root {
    Constant(AttributeId),
    /// The value that the method in which it stands belongs to.
    Receiver(DescriptorId),
    Other,
}

impl Checker<'_> {
    fn root_of(&self, mut value: &Expr) -> Root {
        while matches!(value.repr, Repr::Value(_)) {
            match &value.kind {
                &ExprKind::Field(_, item) if self.program[item].kind == DeclKind::Val => return Root::Constant(item),
                ExprKind::Field(holder, _) | ExprKind::Convert(holder) => value = holder,
                &ExprKind::This(level) => return Root::Receiver(level),
                _ => break,
            }
        }
        Root::Other
    }

    /// The method of `value` in which `scope` lies.
    fn method(&self, value: DescriptorId, scope: Scope) -> Option<DescriptorId> {
        self.program.nest(scope.descriptor).find(|&level| self.program[level].enclosing == Some(value))
    }

    /// Notes that a field is assigned, unless it is a constant's.
    pub(super) fn note_change(&mut self, field: &Expr, scope: Scope) -> Option<()> {
        match self.root_of(field.operands().first()?) {
            Root::Constant(constant) => {
                let name = self.program[constant].name;
                let error = Diagnostic::error(
                    field.span,
                    format!("a field of the constant `{}` cannot be assigned", self.spelling(name)),
                );
                self.report(error.with_related(name.span, "declared with `val` here"));
                return None;
            }
            Root::Receiver(value) => self.constants.changers.extend(self.method(value, scope)),
            Root::Other => {}
        }
        Some(())
    }

    pub(super) fn note_invocation(&mut self, holder: &Expr, pattern: DescriptorId, name: Name, scope: Scope) {
        match self.root_of(holder) {
            Root::Constant(constant) => self.constants.uses.push((constant, pattern, name)),
            Root::Receiver(value) => {
                self.constants.calls.extend(self.method(value, scope).map(|caller| (caller, pattern)))
            }
            Root::Other => {}
        }
    }

    pub(super) fn check_constants(&mut self) {
        for (_, method, _) in self.constants.uses.clone() {
            for level in self.program.chain(method).collect::<Vec<_>>() {
                self.code(level);
            }
        }
        let Constants { mut changers, calls, uses } = std::mem::take(&mut self.constants);
        let changes = |changers: &FxHashSet<_>, program: &crate::program::Program, method| {
            program.chain(method).any(|level| changers.contains(&level))
        };
        let mut is_growing = !uses.is_empty();
        while std::mem::take(&mut is_growing) {
            for &(caller, callee) in &calls {
                is_growing |= changes(&changers, &self.program, callee) && changers.insert(caller);
            }
        }
        for (constant, method, name) in uses {
            if changes(&changers, &self.program, method) {
                let declared = self.program[constant].name;
                let message =
                    format!("`{}` may change the constant `{}`", self.spelling(name), self.spelling(declared));
                self.report(
                    Diagnostic::error(name.span, message).with_related(declared.span, "declared with `val` here"),
                );
            }
        }
    }
}

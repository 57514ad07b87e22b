//! Signs that the compiler which wrote a program has a bug.

use rootstock_source::{Diagnostic, Severity, Span};

use crate::analysis::{Fact, Frames, Types, interfaces};
use crate::lower::{Survey, survey};
use crate::program::{Callee, Program};
use crate::syntax::{Form, Name, NodeId, Type};

impl Program {
    /// What is allowed but likely wrong, in the order of the file.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let survey = survey(self);
        let mut warnings = self.call_warnings(&survey);
        warnings.extend(self.unset_locals(&survey).map(|(span, name)| {
            let message = format!("temp `{}` may be read before it is set", self.ast.spelling(name));
            Diagnostic::warning(span, message)
                .with_label("a path from the routine's start gets here without setting it")
        }));
        warnings.extend(Frames::unbalanced(self).into_iter().map(|fault| self.unbalanced(fault)));
        let sure = |fault| Diagnostic { severity: Severity::Warning, ..fault }.with_note("it fails when it is reached");
        warnings.extend(survey.faults.into_iter().map(sure));
        warnings.sort_by_key(|warning| warning.span);
        warnings.dedup();
        warnings
    }

    /// The reads that their temp's definition does not dominate. As a temp in SSA form has just
    /// one, these are the reads that some path reaches without it.
    pub fn undominated_uses(&self) -> Vec<Diagnostic> {
        let error = |(span, name)| {
            Diagnostic::error(
                span,
                format!("the definition of temp `{}` does not dominate this use", self.ast.spelling(name)),
            )
        };
        self.unset_locals(&survey(self)).map(error).collect()
    }

    fn unset_locals(&self, survey: &Survey) -> impl Iterator<Item = (Span, Name)> {
        let is_local = |name| self.ast.names.argument(name).is_none() && name != Name::RV && name != Name::FV;
        survey.unset_reads.iter().flatten().copied().filter(move |&(_, name)| is_local(name))
    }

    /// The calls that give too few arguments, and the routines that may give no result.
    fn call_warnings(&self, survey: &Survey) -> Vec<Diagnostic> {
        let (ast, types) = (&self.ast, Types::new(self));
        let mut warnings = Vec::new();
        let last_read = |reads: &Vec<(Span, Name)>| {
            let arguments = reads.iter().filter_map(|&(span, name)| Some((ast.names.argument(name)?, name, span)));
            Type::BOTH.map(|type_| arguments.clone().filter(|read| read.0.0 == type_).max_by_key(|read| read.0))
        };
        let last_reads: Vec<_> = survey.unset_reads.iter().map(last_read).collect();
        let mut check_call = |place: NodeId, callee: usize, given: [u32; 2]| {
            for &((type_, position), name, read) in last_reads[callee].iter().flatten() {
                let (count, title) = (given[type_ as usize], self.title(&self.routines[callee]));
                if count <= position {
                    let (plural, name) = (if count == 1 { "" } else { "s" }, ast.spelling(name));
                    let message = format!("`{title}` is given {count} argument{plural}, but reads `{name}`");
                    warnings.push(Diagnostic::warning(ast.span(place), message).with_related(read, "read here"));
                }
            }
        };
        self.main().inspect(|&main| check_call(self.routines[main].entry, main, [1, 0]));
        // For each routine, a call that uses its value.
        let mut uses = vec![None; self.routines.len()];
        for routine in &self.routines {
            let unused = self.unused_calls(routine);
            for (node, form) in ast.forms(routine.body.clone()) {
                if let Form::Call(type_) = form
                    && let Callee::Routine(callee) = self.callee(node)
                {
                    check_call(node, callee, types.argument_counts(self, node));
                    uses[callee] = uses[callee].or((!unused.contains(&node)).then_some((node, type_)));
                }
            }
        }
        for (index, interface) in interfaces(self, &types).iter().enumerate() {
            let routine = &self.routines[index];
            let (end, title) = (ast.span(routine.end.unwrap_or(routine.entry)), self.title(routine));
            let skipped = survey.unset_reads[index].iter().find(|read| read.0 == end && Some(index) != self.main());
            let message = match (skipped, uses[index]) {
                (Some(&(_, name)), _) => format!("a path through `{title}` sets no `{}`", ast.spelling(name)),
                (None, Some((_, type_))) if interface.results().all(|set| set != type_) => {
                    format!("`{title}` sets no `{}`, but its value is used", ast.spelling(type_.result()))
                }
                _ => continue,
            };
            let mut warning = Diagnostic::warning(end, message).with_label("it then gives 0");
            warning.related.extend(uses[index].map(|(call, _)| (ast.span(call), "its value is used here".into())));
            warnings.push(warning);
        }
        warnings
    }

    fn unbalanced(&self, (routine, name, left): (usize, Name, Fact)) -> Diagnostic {
        let (routine, spelling) = (&self.routines[routine], self.ast.spelling(name));
        let label = match left {
            Fact::Entry(base, 0) => format!("here `{spelling}` holds the caller's `{}`", self.ast.spelling(base)),
            Fact::Entry(base, offset) => {
                format!("here `{spelling}` is the caller's `{}` {offset:+}", self.ast.spelling(base))
            }
            _ => format!("`{spelling}` depends on the path that led here"),
        };
        let message = format!("the epilogue of `{}` does not restore `{spelling}`", self.title(routine));
        Diagnostic::warning(self.ast.span(routine.end.unwrap_or(routine.entry)), message).with_label(label)
    }
}

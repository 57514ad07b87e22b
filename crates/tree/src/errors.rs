//! The static checks, and the words for each thing that can be wrong with a node.
//!
//! A fault that the chosen [`Rules`] let through becomes a trap with the same message.

use rootstock_source::{Diagnostic, SourceId, Span};

use crate::builtin::Builtin;
use crate::program::{Callee, Meaning, Program};
use crate::syntax::{Form, Name, NodeId};

/// The number of errors for which a near miss is looked for. Each search reads every name.
const MAX_SUGGESTIONS: usize = 20;

/// Which faults are refused before running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// All that HAVM's do, a call to an unknown routine, no `main`, and a routine with no end.
    Rootstock,
    /// All that HAVM's do, and a routine that is wrapped in a `seq`.
    Ovm,
    /// A label that is defined twice, a misplaced `label end`, and a jump to no visible label.
    Havm,
    /// Only a constant that does not fit a word.
    Unsafe,
}

impl Program {
    /// The reasons to refuse the program, in the order of the file.
    pub fn errors(&self, rules: Rules) -> Vec<Diagnostic> {
        let mut errors = self.ast.flaws.clone();
        if rules == Rules::Unsafe {
            return errors;
        }
        let ast = &self.ast;
        errors.extend(self.redefinitions.iter().map(|&(node, name)| {
            let error = self.error(node, format!("label `{}` is defined twice", ast.spelling(name)));
            error.with_related(ast.span(self.label(name).node), "first defined here")
        }));
        let mut ends: Vec<NodeId> = match rules {
            Rules::Ovm => ast.siblings(0..ast.len()).collect(),
            _ => self.routines.iter().filter_map(|routine| routine.end).collect(),
        };
        ends.reverse();
        for (node, form) in ast.forms(0..ast.len()) {
            match form {
                Form::Label(Name::END) => {
                    while ends.pop_if(|end| *end < node).is_some() {}
                    if ends.last() != Some(&node) {
                        errors.push(self.error(node, "`label end` must stand at the top level"));
                    }
                }
                Form::Jump if ast.named(node + 1).is_some() => errors.extend(self.illegal_jump(node + 1)),
                Form::Jump => errors.extend(ast.children(node).skip(1).filter_map(|label| self.illegal_jump(label))),
                Form::CJump(_) => errors.extend(ast.branches(node).into_iter().filter_map(|to| self.illegal_jump(to))),
                Form::Call(_) if rules == Rules::Rootstock => {
                    if let Callee::Unknown(name) = self.callee(node) {
                        let error = self.unknown_routine(node, name);
                        let near = (errors.len() < MAX_SUGGESTIONS).then(|| self.nearest_routine(name)).flatten();
                        errors.push(match near {
                            Some(near) => error.with_label(format!("did you mean `{near}`?")),
                            None => error,
                        });
                    }
                }
                _ => {}
            }
        }
        if rules == Rules::Rootstock {
            errors.extend(self.unfinished_routine());
            errors.extend(self.main().is_none().then(|| self.missing_main()));
        }
        errors.sort_by_key(|error| error.span);
        errors
    }

    pub(crate) fn error(&self, node: NodeId, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.ast.span(node), message)
    }

    /// The name of the routine inside which the file ends, if it does.
    pub fn unfinished(&self) -> Option<&str> {
        let routine = self.routines.last().filter(|routine| routine.end.is_none())?;
        Some(routine.name.map_or_default(|name| self.ast.spelling(name)))
    }

    fn unfinished_routine(&self) -> Option<Diagnostic> {
        let routine = self.routines.last().filter(|routine| routine.end.is_none())?;
        let message = match routine.name {
            Some(_) => format!("the file ends inside routine `{}`: `label end` is missing", self.title(routine)),
            None => "this statement is outside any routine".into(),
        };
        Some(self.error(routine.entry, message))
    }

    pub(crate) fn missing_main(&self) -> Diagnostic {
        let message = "there is no routine `main`";
        let main = self.label(Name::MAIN);
        if let Meaning::Place(_) = main.meaning {
            let error = self.error(main.node, message).with_label("this label is inside another routine");
            let entry = self.routine_at(main.node).entry;
            return error.with_related(self.ast.span(entry), "which starts here, and has no `label end` before it");
        }
        let error = Diagnostic::error(Span::new(SourceId(0), 0..0), message);
        if self.ast.len() == 0 { error.with_note("the file has no statements") } else { error }
    }

    pub(crate) fn unknown_routine(&self, call: NodeId, name: Name) -> Diagnostic {
        let error = self.error(call + 1, format!("there is no routine `{}`", self.ast.spelling(name)));
        let label = self.label(name);
        match label.meaning {
            Meaning::Literal(_) => error.with_related(self.ast.span(label.node), "it labels this string"),
            Meaning::Place(_) => error.with_related(self.ast.span(label.node), "it is a place inside a routine"),
            Meaning::Undefined | Meaning::Routine(_) => error,
        }
    }

    fn nearest_routine(&self, name: Name) -> Option<&str> {
        let wrong = self.ast.spelling(name);
        let routines = self.routines.iter().filter_map(|routine| Some(self.ast.spelling(routine.name?)));
        let known = routines.chain(Builtin::ALL.iter().map(|builtin| builtin.name()));
        let alike = known.filter(|known| wrong.len() < 100 && known.len().abs_diff(wrong.len()) < 4);
        let (distance, nearest) = alike.map(|known| (strsim::osa_distance(wrong, known), known)).min()?;
        (3 * distance <= wrong.len()).then_some(nearest)
    }

    /// As OVM does, this lets a jump to a routine's own labels pass, to fail when it is reached.
    fn illegal_jump(&self, operand: NodeId) -> Option<Diagnostic> {
        let name = self.ast.named(operand).filter(|_| self.destination(operand).is_none())?;
        let own = name == Name::END || self.routine_at(operand).name == Some(name);
        (!own).then(|| self.bad_jump(operand))
    }

    /// Why a jump's operand is no [destination](Program::destination).
    pub(crate) fn bad_jump(&self, operand: NodeId) -> Diagnostic {
        let Some(name) = self.ast.named(operand) else {
            return self.error(operand, "the target of a jump must be a `name`");
        };
        let (label, spelling) = (self.label(name), self.ast.spelling(name));
        let error = |reason: &str| self.error(operand, format!("illegal jump to `{spelling}`, which {reason}"));
        let reason = match label.meaning {
            Meaning::Undefined if name == Name::END => return error("ends a routine: put a label before it"),
            Meaning::Undefined => return error("is not defined"),
            Meaning::Literal(_) => "labels a string",
            Meaning::Routine(_) => "starts a routine",
            Meaning::Place(_) if self.routine_at(operand).body.contains(&label.node) => "is inside an `eseq`",
            Meaning::Place(_) => "is in another routine",
        };
        error(reason).with_related(self.ast.span(label.node), "defined here")
    }
}

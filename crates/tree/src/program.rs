//! A file's routines, and what each label means.

use std::ops::Range;

use crate::builtin::Builtin;
use crate::syntax::{Ast, Form, Name, NodeId};

/// The statements from a `label NAME` to its `label end`.
#[derive(Debug)]
pub(crate) struct Routine {
    /// The label that opens it. Statements that follow no label make a routine without one.
    pub name: Option<Name>,
    /// Its first node.
    pub entry: NodeId,
    /// Its statements, without the two labels.
    pub body: Range<NodeId>,
    /// Its `label end`, unless the file ends first.
    pub end: Option<NodeId>,
}

/// What a label stands for.
#[derive(Clone, Debug, Default)]
pub(crate) enum Meaning {
    #[default]
    Undefined,
    /// Indexes [`Ast::literals`].
    Literal(u32),
    /// Indexes [`Program::routines`].
    Routine(u32),
    /// A place in a routine, and the nodes from which a jump may go there.
    Place(Range<NodeId>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Label {
    pub meaning: Meaning,
    /// The node that defines it.
    pub node: NodeId,
    /// Whether any jump goes there.
    pub targeted: bool,
}

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Callee {
    Routine(usize),
    Builtin(Builtin),
    Unknown(Name),
    /// It is not a `name`.
    Computed,
}

/// A parsed file whose labels are resolved. It may still [have errors](Program::errors).
#[derive(Debug)]
pub struct Program {
    pub(crate) ast: Ast,
    pub(crate) routines: Vec<Routine>,
    labels: Vec<Label>,
    /// The nodes that define a label which is defined before. The first definition holds.
    pub(crate) redefinitions: Vec<(NodeId, Name)>,
}

impl Program {
    /// Finds the routines and the labels of a file.
    pub fn new(ast: Ast) -> Program {
        let labels = vec![Label::default(); ast.names.len()];
        let mut program = Program { routines: routines(&ast), ast, labels, redefinitions: Vec::new() };
        program.define_labels();
        program
    }

    /// The syntax tree.
    pub fn ast(&self) -> &Ast {
        &self.ast
    }

    fn define_labels(&mut self) {
        let Program { ast, routines, labels, redefinitions } = self;
        let mut routines = routines.iter().enumerate().peekable();
        // The routine's body, then the statement of each `eseq` that has been entered.
        let mut scopes: Vec<Range<NodeId>> = Vec::new();
        for (node, form) in ast.forms(0..ast.len()) {
            let opened = routines.next_if(|(_, routine)| routine.entry == node);
            if let Some((_, routine)) = opened {
                scopes.clear();
                scopes.push(routine.body.clone());
            }
            let mut target = |node| ast.named(node).map(|name| labels[name.index()].targeted = true);
            let (name, meaning) = match (form, opened) {
                (Form::Label(Name::END), _) => continue,
                (Form::Label(name), Some((index, _))) => (name, Meaning::Routine(index as u32)),
                (Form::Label(name), None) => {
                    while scopes.pop_if(|scope| scope.end <= node).is_some() {}
                    (name, Meaning::Place(scopes.last().cloned().unwrap_or_default()))
                }
                (Form::Literal(index), _) => (ast.literals[index as usize].name, Meaning::Literal(index)),
                _ => {
                    match form {
                        Form::Eseq => scopes.push(node + 1..ast.after(node + 1)),
                        Form::Jump => _ = target(node + 1),
                        Form::CJump(_) => _ = ast.branches(node).map(target),
                        _ => {}
                    }
                    continue;
                }
            };
            match &mut labels[name.index()] {
                label @ Label { meaning: Meaning::Undefined, .. } => (label.meaning, label.node) = (meaning, node),
                _ => redefinitions.push((node, name)),
            }
        }
    }

    #[inline]
    pub(crate) fn label(&self, name: Name) -> &Label {
        &self.labels[name.index()]
    }

    /// Whether a `label` node is a place that some jump goes to.
    #[inline]
    pub(crate) fn is_target(&self, node: NodeId, name: Name) -> bool {
        self.label(name).targeted && self.label(name).node == node && name != Name::END
    }

    /// The label that a jump's operand names, if that is a place which the jump may go to.
    #[inline]
    pub(crate) fn destination(&self, operand: NodeId) -> Option<Name> {
        let visible =
            |name: &Name| matches!(&self.label(*name).meaning, Meaning::Place(scope) if scope.contains(&operand));
        self.ast.named(operand).filter(visible)
    }

    #[inline]
    pub(crate) fn callee(&self, call: NodeId) -> Callee {
        self.ast.named(call + 1).map_or(Callee::Computed, |name| self.callee_named(name))
    }

    #[inline]
    pub(crate) fn callee_named(&self, name: Name) -> Callee {
        match self.label(name).meaning {
            Meaning::Routine(index) => Callee::Routine(index as usize),
            _ => Builtin::named(self.ast.spelling(name)).map_or(Callee::Unknown(name), Callee::Builtin),
        }
    }

    pub(crate) fn main(&self) -> Option<usize> {
        if let Meaning::Routine(index) = self.label(Name::MAIN).meaning { Some(index as usize) } else { None }
    }

    /// The routine that holds a node which is in one.
    pub(crate) fn routine_at(&self, node: NodeId) -> &Routine {
        &self.routines[self.routines.partition_point(|routine| routine.entry <= node) - 1]
    }

    /// What to call a routine: the name that its `# Routine:` comment gives, or else its label.
    pub(crate) fn title(&self, routine: &Routine) -> &str {
        let titles = &self.ast.titles;
        match (routine.name, titles.binary_search_by_key(&routine.entry, |title| title.0)) {
            (None, _) => "(no name)",
            (Some(name), Ok(index)) if name != Name::MAIN => &titles[index].1,
            (Some(name), _) => self.ast.spelling(name),
        }
    }
}

fn routines(ast: &Ast) -> Vec<Routine> {
    let mut routines = Vec::new();
    let mut entry = 0;
    while entry < ast.len() {
        let name = match ast.form(entry) {
            // A `seq` between routines only wraps them.
            Form::Seq | Form::Literal(_) => {
                entry += 1;
                continue;
            }
            Form::Label(name) if name != Name::END => Some(name),
            _ => None,
        };
        let start = entry + NodeId::from(name.is_some());
        let end = ast.siblings(start..ast.len()).find(|&node| ast.form(node) == Form::Label(Name::END));
        routines.push(Routine { name, entry, body: start..end.unwrap_or(ast.len()), end });
        entry = end.map_or(ast.len(), |end| end + 1);
    }
    routines
}

//! Which calls have a value that matters.

use rustc_hash::FxHashSet;

use crate::program::{Program, Routine};
use crate::syntax::{Form, NodeId, Type};

impl Program {
    /// The calls of a routine whose value is dropped, or is only passed on as the routine's own
    /// result. Compilers treat a call of a procedure in both ways, with or without a temp between.
    pub(crate) fn unused_calls(&self, routine: &Routine) -> FxHashSet<NodeId> {
        let ast = &self.ast;
        let is_result = |name| Type::BOTH.iter().any(|type_| type_.result() == name);
        let (mut dropped, mut stored, mut used) = (FxHashSet::default(), Vec::new(), FxHashSet::default());
        for (node, form) in ast.forms(routine.body.clone()) {
            match (form, ast.assigned(node)) {
                (Form::Sxp, _) => _ = dropped.insert(ast.yielding(node + 1)),
                (_, Some(name)) if is_result(name) => _ = dropped.insert(ast.yielding(node + 2)),
                (_, Some(name)) if !name.is_global() => stored.push((ast.yielding(node + 2), name)),
                (Form::Temp(name), _) if ast.is_read(node) && !dropped.contains(&node) => _ = used.insert(name),
                _ => {}
            }
        }
        dropped.extend(stored.into_iter().filter(|(_, name)| !used.contains(name)).map(|(source, _)| source));
        dropped.retain(|&node| matches!(ast.form(node), Form::Call(_)));
        dropped
    }
}

//! The verifier. What it accepts, the engines run with no further check of kinds or of flow.

mod declarations;
mod function;
#[cfg(test)]
mod tests;

use std::ops::{Deref, Range};
use std::sync::Arc;

use rootstock_source::Diagnostic;

use crate::{Definition, Function, Module, Op, Symbol, Value, ValueType};

/// A module that has passed [`verify`]. Cheap to clone, and can be loaded into many machines.
#[derive(Clone, Debug)]
pub struct Verified {
    module: Arc<Module>,
    /// The first function that is an unresolved instance or has a `CALL_SHARED`.
    unlinked: Option<usize>,
    /// Whether each opcode occurs.
    used: [bool; Op::ALL.len()],
}

impl Verified {
    /// A function that cannot run until the linker has resolved the module's templates.
    pub fn unlinked(&self) -> Option<&Symbol> {
        self.unlinked.map(|index| &self.functions[index].symbol)
    }

    /// Whether any function has this instruction.
    pub fn uses(&self, op: Op) -> bool {
        self.used[op as usize]
    }

    /// The module, to be changed and verified again.
    pub fn into_module(self) -> Module {
        Arc::unwrap_or_clone(self.module)
    }
}

impl Deref for Verified {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.module
    }
}

/// Checks that a module is safe to run.
///
/// # Errors
/// The faults in its declarations, or else the first in each faulty function.
pub fn verify(module: Module) -> Result<Verified, Vec<Diagnostic>> {
    let errors = declarations::check(&module);
    if !errors.is_empty() {
        return Err(errors);
    }
    let Findings { errors, unlinked, used } = check_functions(&module, 0..module.functions.len());
    if errors.is_empty() { Ok(Verified { module: Arc::new(module), unlinked, used }) } else { Err(errors) }
}

/// So many functions are checked as two halves at once.
const MANY_FUNCTIONS: usize = 2000;

struct Findings {
    errors: Vec<Diagnostic>,
    unlinked: Option<usize>,
    used: [bool; Op::ALL.len()],
}

fn check_functions(module: &Module, all: Range<usize>) -> Findings {
    if all.len() < MANY_FUNCTIONS {
        return check_in_turn(module, all);
    }
    let middle = all.start.midpoint(all.end);
    let later = || check_in_turn(module, middle..all.end);
    let (mut first, second) = std::thread::scope(|scope| {
        let helper = std::thread::Builder::new().spawn_scoped(scope, later);
        (
            check_in_turn(module, all.start..middle),
            helper.ok().and_then(|helper| helper.join().ok()).unwrap_or_else(later),
        )
    });
    first.errors.extend(second.errors);
    let used = std::array::from_fn(|op| first.used[op] || second.used[op]);
    Findings { errors: first.errors, unlinked: first.unlinked.or(second.unlinked), used }
}

fn check_in_turn(module: &Module, indices: Range<usize>) -> Findings {
    let mut found = Findings { errors: Vec::new(), unlinked: None, used: [false; Op::ALL.len()] };
    for (index, function) in indices.clone().zip(&module.functions[indices]) {
        if let Definition::Code(code) = &function.definition {
            match function::check(module, function, code) {
                Ok(body) => body.instructions.iter().for_each(|instruction| found.used[instruction.op as usize] = true),
                Err(mut error) => {
                    error.span = error.span.or(function.symbol.span);
                    found.errors.push(error.with_note(format!("in function `{}`", function.symbol.name)));
                }
            }
        }
        let needs_linking =
            found.used[Op::CallShared as usize] || matches!(function.definition, Definition::Instance(_));
        found.unlinked = found.unlinked.or(needs_linking.then_some(index));
    }
    found
}

impl Module {
    /// What a value that is fixed by loading stands for: a number, an address, a block, or a
    /// function that is no template.
    pub fn type_of(&self, value: Value) -> Option<ValueType> {
        match value {
            Value::Code(id) => {
                self.plain_function(value).map(|_| ValueType::Code(self.functions[id.index()].signature.clone()))
            }
            Value::Data(id) if id.index() >= self.data.len() => None,
            Value::Block(id) => self.blocks.get(id.index()).map(|_| ValueType::Block),
            _ => value.kind().map(ValueType::Number),
        }
    }

    /// The function that a value names, if it can be called as it is.
    fn plain_function(&self, value: Value) -> Option<&Function> {
        let Value::Code(id) = value else { return None };
        self.functions.get(id.index()).filter(|function| function.template.is_empty())
    }
}

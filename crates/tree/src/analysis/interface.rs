//! What each routine takes and gives. Tree declares neither, so both come from the temps that a
//! routine mentions and from the calls to it.

use super::Types;
use crate::program::{Callee, Program};
use crate::syntax::{Form, Name, Type};

/// A temp such as `i1` that a routine reads and that some call gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Parameter {
    pub type_: Type,
    /// Its place among the arguments of its type.
    pub position: u32,
    pub name: Name,
}

#[derive(Clone, Debug)]
pub(crate) struct Interface {
    /// In order.
    pub parameters: Vec<Parameter>,
    /// The fewest arguments of each type that any call gives.
    fewest: [u32; 2],
    /// Whether it sets `rv`, and `fv`. If not, the result is zero.
    sets_result: [bool; 2],
}

impl Interface {
    /// Whether some call leaves a parameter out.
    pub fn may_lack(&self, parameter: Parameter) -> bool {
        parameter.position >= self.fewest[parameter.type_ as usize]
    }

    /// The types of which the routine must be told how many arguments it got.
    pub fn counted(&self) -> impl Iterator<Item = Type> {
        let lacks = |type_| self.parameters.iter().any(|&one| one.type_ == type_ && self.may_lack(one));
        Type::BOTH.into_iter().filter(move |&type_| lacks(type_))
    }

    pub fn results(&self) -> impl Iterator<Item = Type> {
        Type::BOTH.into_iter().filter(|&type_| self.sets_result[type_ as usize])
    }
}

/// The interface of each routine.
pub(crate) fn interfaces(program: &Program, types: &Types) -> Vec<Interface> {
    let ast = &program.ast;
    let blank = Interface { parameters: Vec::new(), fewest: [u32::MAX; 2], sets_result: [false; 2] };
    let mut interfaces = vec![blank; program.routines.len()];
    let mut most = vec![[0; 2]; program.routines.len()];
    if let Some(main) = program.main() {
        (interfaces[main].fewest, most[main]) = ([1, 0], [1, 0]);
    }
    let mut last_read_in = vec![u32::MAX; ast.names.len()];
    for (index, routine) in program.routines.iter().enumerate() {
        for (node, form) in ast.forms(routine.body.clone()) {
            match form {
                Form::Temp(name @ (Name::RV | Name::FV)) if !ast.is_read(node) => {
                    interfaces[index].sets_result[usize::from(name == Name::FV)] = true;
                }
                Form::Temp(name) if ast.is_read(node) => {
                    if std::mem::replace(&mut last_read_in[name.index()], index as u32) != index as u32
                        && let Some((type_, position)) = ast.names.argument(name)
                    {
                        interfaces[index].parameters.push(Parameter { type_, position, name });
                    }
                }
                Form::Call(_) => {
                    let Callee::Routine(callee) = program.callee(node) else { continue };
                    let given = types.argument_counts(program, node);
                    for type_ in 0..2 {
                        interfaces[callee].fewest[type_] = interfaces[callee].fewest[type_].min(given[type_]);
                        most[callee][type_] = given[type_].max(most[callee][type_]);
                    }
                }
                _ => {}
            }
        }
    }
    for (interface, most) in interfaces.iter_mut().zip(most) {
        interface.parameters.retain(|parameter| parameter.position < most[parameter.type_ as usize]);
        interface.parameters.sort_unstable();
    }
    interfaces
}

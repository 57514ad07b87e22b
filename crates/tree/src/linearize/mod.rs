//! From HIR to LIR: calls go to temps, `eseq`s are lifted, and basic blocks are laid out in traces.

mod lift;
mod traces;

pub(crate) use self::lift::{Calls, Lifter};
use crate::program::Program;
use crate::syntax::{Ast, Form, Name};

/// The same program as LIR. Its nodes keep the places that they had in the source.
pub fn linearize(program: &Program) -> Program {
    Program::new(program.ast.with_stack(|| rewrite(program)))
}

fn rewrite(program: &Program) -> Ast {
    let ast = &program.ast;
    let mut lifter = Lifter::new(program, Calls::ToTemps);
    let mut linear = ast.emptied();
    for (node, form) in ast.forms(0..ast.len()).filter(|(_, form)| matches!(form, Form::Literal(_))) {
        linear.push(form, ast.span(node).range());
    }
    for routine in &program.routines {
        let Some(name) = routine.name else { continue };
        if name != Name::MAIN && program.title(routine) != ast.spelling(name) {
            linear.titles.push((linear.len(), program.title(routine).into()));
        }
        linear.push(Form::Label(name), ast.span(routine.entry).range());
        let statements = lifter.routine(routine);
        traces::schedule(&mut lifter, statements, &mut linear);
        linear.push(Form::Label(Name::END), ast.span(routine.end.unwrap_or(routine.entry)).range());
    }
    linear.names = lifter.flat.names;
    linear
}

//! Which expressions are floats.
//!
//! Only a `temp` leaves that open. It is taken to hold what the last `move` above it in the routine
//! gave it. Where a routine gives one temp both types, each read is checked when it runs.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::builtin::Builtin;
use crate::program::{Callee, Program, Routine};
use crate::syntax::{Form, Name, NodeId, Type};

#[derive(Debug, Default)]
pub(crate) struct Types {
    /// The `temp` nodes that read a float.
    float_reads: FxHashSet<NodeId>,
}

impl Types {
    pub fn new(program: &Program) -> Types {
        let mut types = Types::default();
        let ast = &program.ast;
        let makes_float = |(node, form)| match form {
            Form::ConstF(_) | Form::Call(Type::Float) => true,
            Form::Call(_) => program.callee(node) == Callee::Builtin(Builtin::FloatOfInt),
            Form::Temp(name) => name == Name::FV,
            _ => false,
        };
        if ast.forms(0..ast.len()).any(makes_float) {
            for routine in &program.routines {
                // The first round settles the temps that are read above every `move` to them.
                let mut held = FxHashMap::default();
                (0..2).for_each(|_| types.follow(program, routine, &mut held));
            }
        }
        types
    }

    fn follow(&mut self, program: &Program, routine: &Routine, held: &mut FxHashMap<Name, Type>) {
        let ast = &program.ast;
        held.retain(|&name, _| {
            ast.names.argument(name).is_none_or(|(type_, _)| type_ == Type::Float) && name != Name::RV
        });
        let mut moves: Vec<(NodeId, Name)> = Vec::new();
        for node in routine.body.start..=routine.body.end {
            while let Some((done, name)) = moves.pop_if(|(done, _)| ast.after(*done) <= node) {
                held.extend(self.of(program, done + 2).filter(|_| !name.is_global()).map(|type_| (name, type_)));
            }
            if node == routine.body.end {
                break;
            }
            moves.extend(ast.assigned(node).map(|name| (node, name)));
            if let Form::Temp(name) = ast.form(node) {
                let by_name = name != Name::FP && ast.spelling(name).starts_with('f');
                match held.get(&name).map_or(by_name, |&type_| type_ == Type::Float) {
                    true => self.float_reads.insert(node),
                    false => self.float_reads.remove(&node),
                };
            }
        }
    }

    /// How many arguments of each type a call gives.
    pub fn argument_counts(&self, program: &Program, call: NodeId) -> [u32; 2] {
        let mut counts = [0; 2];
        for argument in program.ast.arguments(call) {
            counts[self.of(program, argument).unwrap_or(Type::Int) as usize] += 1;
        }
        counts
    }

    /// The type of an expression. A call to `print` has none.
    #[inline]
    pub fn of(&self, program: &Program, node: NodeId) -> Option<Type> {
        let node = program.ast.yielding(node);
        match program.ast.form(node) {
            Form::Temp(_) if self.float_reads.contains(&node) => Some(Type::Float),
            Form::ConstF(_) => Some(Type::Float),
            Form::Binop(operator) => Some(operator.operand_type()),
            Form::Argument(type_) => Some(type_),
            Form::Call(type_) => match program.callee(node) {
                Callee::Builtin(builtin) => builtin.result().map(|sort| sort.type_()),
                _ => Some(type_),
            },
            _ => Some(Type::Int),
        }
    }
}

//! The checks that come before an object is used, and the run-time errors that they raise.
//!
//! A downcast is not checked where it is made. Any reference may therefore hold any object, and the class is checked at
//! the first use of an attribute.

use rootstock_machine::{Instruction, Kind, Label, Op, Operand, Value, operands};

use super::places::Object;
use super::writer::Writer;
use crate::program::{DescriptorId, Nature};

impl Writer<'_, '_> {
    /// A place to jump to that raises an error. The operands fill each `{}`.
    pub fn trap(&mut self, message: String, details: &[Operand]) -> Label {
        let (label, text) = (self.label(), self.all.text(message));
        self.traps.push(Instruction::label(label));
        self.traps.push(Instruction::new(Op::Trap, &[], &[&operands![text], details].concat(), self.span));
        label
    }

    pub fn fail(&mut self, message: String) {
        let trap = self.trap(message, &[]);
        self.jump(trap);
    }

    /// Raises an error if a jump would be taken.
    pub fn fail_if(&mut self, jump: Op, [left, right]: [Operand; 2], message: String, details: &[Operand]) {
        let trap = self.trap(message, details);
        self.emit(jump, &[], &[left, right, trap.into()]);
    }

    /// Checks that an object is there and is an instance of `class`, before its attribute `name` is used.
    pub fn require(&mut self, object: Object, class: DescriptorId, name: &str) -> Object {
        let mut object = self.with_facts(object);
        let fits = class == self.all.object || object.class.is_some_and(|known| self.program.extends(known, class));
        if object.is_present && fits {
            return object;
        }
        if !object.is_present {
            let reference = self.base(object);
            self.fail_if(Op::JumpEq, [reference, Value::Nil.into()], format!("`{name}` is used on `none`"), &[]);
            object.is_present = true;
        }
        if !fits {
            object = self.require_class(object, class, name);
        }
        self.note_checked(object);
        object
    }

    fn require_class(&mut self, object: Object, class: DescriptorId, name: &str) -> Object {
        let message = match self.program[class].nature {
            Nature::Array(_) => {
                format!("`{name}` is used on an object that is not an array with this type of elements")
            }
            _ => format!("`{name}` is used on an object that is not a `{}`", self.all.title(class)),
        };
        if object.is_exact || self.reach[class].instances.is_empty() {
            self.fail(message);
            return Object { class: Some(class), is_present: true, ..Object::NONE };
        }
        let reference = self.base(object);
        if let Some(sole) = self.all.sole_class(class) {
            let (found, wanted) = (self.read(object, Kind::I32), self.all.template_data(sole));
            self.fail_if(Op::JumpNe, [found, wanted.into()], message, &[]);
            // An `obj` item may share the template of its pattern, but then it has nothing that the pattern lacks.
            return Object {
                class: Some(if self.program.extends(sole, class) { sole } else { class }),
                is_exact: true,
                ..object
            };
        }
        let template = self.all.template_data(self.all.class(class));
        let fits = self.compute(Op::IsA, Kind::I32, &operands![reference, template]);
        self.fail_if(Op::JumpEq, operands![fits, 0], message, &[]);
        Object { class: Some(class), ..object }
    }

    /// An object's exact class, if it or the whole program tells.
    pub fn exact_class(&mut self, object: Object) -> Option<DescriptorId> {
        object.class.and_then(|class| if object.is_exact { Some(class) } else { self.all.sole_class(class) })
    }
}

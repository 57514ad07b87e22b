//! Virtuals and `inner`: what depends on the class of an object. Only where that cannot be known is a template read.

use rootstock_machine::{Kind, Op, Operand, operands};

use super::frames::Need;
use super::generate::Request;
use super::places::{Held, Object};
use super::templates::Selector;
use super::writer::Writer;
use super::{Lowering, Routine};
use crate::program::{AttributeId, DescriptorId, Outcome};

impl Lowering<'_> {
    /// The binding of a virtual, if all instances of `class` have the same.
    fn sole_binding(&mut self, class: DescriptorId, declaration: AttributeId) -> Option<DescriptorId> {
        let (program, reach) = (self.program, self.reach);
        *self.sole_bindings.entry((class, declaration)).or_insert_with(|| {
            let mut bindings =
                reach[class].instances.iter().map(|&instance| reach.binding(program, instance, declaration));
            bindings.next()?.filter(|&first| bindings.all(|other| other == Some(first)))
        })
    }

    /// The level whose statements an instance of `class` runs next after those of `level`, or else first.
    fn level_below(&self, class: DescriptorId, level: Option<DescriptorId>) -> Option<DescriptorId> {
        self.program
            .chain(class)
            .take_while(|&own| Some(own) != level)
            .filter(|&own| self.program[own].has_block)
            .last()
    }
}

impl Writer<'_, '_> {
    /// Generates what `receiver` binds a virtual to.
    pub fn dispatch(&mut self, receiver: Object, declaration: AttributeId, request: &Request) -> Held {
        let (owner, name) =
            (self.program[declaration].owner, self.all.modules.ast.spelling(self.program[declaration].name));
        let receiver = self.require(receiver, owner, name);
        let class = receiver.class.unwrap_or(owner);
        let binding = if receiver.is_exact {
            self.reach.binding(self.program, class, declaration)
        } else {
            self.all.sole_binding(class, declaration)
        };
        if let Some(binding) = binding {
            // The binding's level is one that the receiver has, though it may be below what was known.
            let known = self.program[binding].enclosing.filter(|&level| !self.program.extends(class, level));
            let receiver = self.pin_object(Object { class: known.or(receiver.class), ..receiver });
            return self.generate(binding, Some(receiver), request);
        }
        let Request { outcome, yields, .. } = *request;
        let code = self.slot(receiver, Selector::Virtual { declaration, arguments: request.reprs(), outcome, yields });
        let pointer =
            self.pointer(receiver, owner, if outcome == Outcome::Object { Need::KEPT_ORIGIN } else { Need::ORIGIN });
        self.call_with(code, pointer, request)
    }

    fn slot(&mut self, object: Object, selector: Selector) -> Operand {
        let template = object.template.map(Operand::from).unwrap_or_else(|| self.read(object, Kind::I32));
        let offset = self.all.slot(selector) as i32;
        self.compute(Op::Load, Kind::I32, &operands![template, offset]).into()
    }

    pub fn inner(&mut self, level: DescriptorId) {
        let object = self.this(level);
        let code = match self.exact_class(object) {
            Some(class) => {
                let Some(next) = self.all.level_below(class, Some(level)) else { return };
                if self.afford([next].into_iter()) {
                    return self.statements_below(
                        Object { class: Some(class), is_exact: true, ..object },
                        class,
                        Some(level),
                    );
                }
                self.all.function(Routine::Inner { class, level }).into()
            }
            None if self.reach[level]
                .instances
                .iter()
                .all(|&class| self.all.level_below(class, Some(level)).is_none()) =>
            {
                return;
            }
            None => self.slot(object, Selector::Inner(level)),
        };
        let pointer = self.pointer(object, level, Need::ORIGIN);
        self.call_code(code, &pointer, &[]);
    }

    /// The statements that an instance of `class` has below `level`, or from the top.
    pub fn statements_below(&mut self, object: Object, class: DescriptorId, level: Option<DescriptorId>) {
        if let Some(next) = self.all.level_below(class, level) {
            self.perform(object, next, &self.code(next).statements);
        }
    }
}

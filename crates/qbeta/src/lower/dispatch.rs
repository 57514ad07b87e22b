//! Virtuals and `inner`: what depends on the class of an object. Only where that cannot be known is a template read.

use rootstock_machine::{Kind, Op, Operand, Register, operands};

use super::frames::Need;
use super::generate::Request;
use super::places::{Held, Object};
use super::templates::Selector;
use super::writer::Writer;
use super::{Lowering, Routine};
use crate::program::{AttributeId, DescriptorId, Outcome};

/// Up to this many classes are told apart by comparing. More are dispatched through a slot.
const MOST_CHOICES: usize = 8;

impl Lowering<'_> {
    /// Each class under `class` with its code for a selector, if they are few.
    fn choices(&self, class: DescriptorId, selector: &Selector) -> Option<Vec<(DescriptorId, Routine)>> {
        let mut classes = Vec::new();
        for class in self.reach[class].instances.iter().map(|&instance| self.class(instance)) {
            if !classes.contains(&class) {
                classes.push(class);
            }
            if classes.len() > MOST_CHOICES {
                return None;
            }
        }
        let choice = |class| Some((class, self.implementation(class, selector)?));
        Some(classes.into_iter().filter_map(choice).collect::<Vec<_>>()).filter(|choices| !choices.is_empty())
    }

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
        let program = self.program;
        let below = level.map_or(0, |level| program[level].depth + 1)..=program[class].depth;
        below.map(|depth| program.level_at(class, depth)).find(|&own| program[own].has_block)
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
        let pointer =
            self.pointer(receiver, owner, if outcome == Outcome::Object { Need::KEPT_ORIGIN } else { Need::ORIGIN });
        let selector = Selector::Virtual { declaration, arguments: request.reprs(), outcome, yields };
        self.call_with(pointer, request, |this, words, kinds| this.select(receiver, class, selector, words, kinds))
    }

    /// Calls what a selector stands for in an instance of `class`. Among a few classes, comparing templates gives direct
    /// calls, which the machine can inline.
    pub fn select(
        &mut self,
        object: Object,
        class: DescriptorId,
        selector: Selector,
        words: &[Operand],
        kinds: &[Kind],
    ) -> Vec<Register> {
        let template = object.template.map(Operand::from).unwrap_or_else(|| self.read(object, Kind::I32));
        let Some(choices) = self.all.choices(class, &selector) else {
            let offset = self.all.slot(selector) as i32;
            let code = self.compute(Op::Load, Kind::I32, &operands![template, offset]);
            return self.call_code(code.into(), words, kinds);
        };
        let (results, end): (Vec<_>, _) = (kinds.iter().map(|&kind| self.register(kind)).collect(), self.label());
        let call = |this: &mut Self, routine: &Routine| {
            let callee = this.all.function(routine.clone());
            this.emit(Op::Call, &results, &[&operands![callee], words].concat());
        };
        let usual = choices
            .iter()
            .map(|choice| &choice.1)
            .max_by_key(|&routine| choices.iter().filter(|it| it.1 == *routine).count());
        for (class, routine) in choices.iter().filter(|choice| Some(&choice.1) != usual) {
            let (wanted, next) = (self.all.template_data(*class), self.label());
            self.emit(Op::JumpNe, &[], &operands![template, wanted, next]);
            call(self, routine);
            self.jump(end);
            self.place(next);
        }
        usual.inspect(|routine| call(self, routine));
        self.place(end);
        results
    }

    pub fn inner(&mut self, level: DescriptorId) {
        let object = self.this(level);
        let Some(class) = self.exact_class(object) else {
            if self.reach[level].instances.iter().any(|&class| self.all.level_below(class, Some(level)).is_some()) {
                let pointer = self.pointer(object, level, Need::ORIGIN);
                self.select(object, level, Selector::Inner(level), &pointer, &[]);
            }
            return;
        };
        let Some(next) = self.all.level_below(class, Some(level)) else { return };
        if self.afford([next].into_iter()) {
            return self.statements_below(Object { class: Some(class), is_exact: true, ..object }, class, Some(level));
        }
        let (callee, pointer) =
            (self.all.function(Routine::Inner { class, level }), self.pointer(object, level, Need::ORIGIN));
        self.call_code(callee.into(), &pointer, &[]);
    }

    /// The statements that an instance of `class` has below `level`, or from the top.
    pub fn statements_below(&mut self, object: Object, class: DescriptorId, level: Option<DescriptorId>) {
        if let Some(next) = self.all.level_below(class, level) {
            self.perform(object, next, &self.code(next).statements);
        }
    }
}

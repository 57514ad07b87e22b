//! Expressions and statements.

use rootstock_machine::{Kind, Label, Layout, Op, Operand, operands};

use super::exits::Exit;
use super::facts::Fact;
use super::frames::Need;
use super::generate::Request;
use super::layout::kind;
use super::places::{Held, Object};
use super::writer::{Writer, constant, zero};
use crate::program::{AttributeId, Call, DescriptorId, Expr, ExprKind, Nature, Primitive, Repr, Target, fold};
use crate::reach::flow::Node;

impl Writer<'_, '_> {
    pub fn value(&mut self, expr: &Expr) -> Held {
        self.depth += 1;
        self.at(expr.span);
        let held = self.evaluate(expr);
        self.depth -= 1;
        match held {
            Held::Object(object) if object.class.is_none() => {
                let class = Node::of(expr, self.program, self.all.string).and_then(|node| self.reach.flow.class(node));
                Held::Object(Object { class, ..object })
            }
            _ => held,
        }
    }

    fn evaluate(&mut self, expr: &Expr) -> Held {
        match &expr.kind {
            &ExprKind::Integer(number) => return Held::Number(number.into()),
            &ExprKind::Float(number) => return Held::Number(number.into()),
            ExprKind::Text(text) => return Held::Object(self.text(text)),
            ExprKind::None => return Held::Object(Object::NONE),
            &ExprKind::This(level) => {
                self.require_started(level, expr.span);
                return Held::Object(self.this(level));
            }
            ExprKind::Field(holder, item) => {
                let holder = self.holder(holder, *item, expr);
                return self.get(holder, *item);
            }
            ExprKind::Element(class, operands) => return self.read_element(*class, operands, expr),
            ExprKind::List(class, elements) => return self.list(*class, elements, expr),
            ExprKind::Call(call) => return self.call(call, expr),
            ExprKind::Primitive(primitive, operands) => return self.primitive(*primitive, operands, expr),
            ExprKind::Convert(operand) => {
                let held = self.value(operand);
                return self.convert(held, operand.repr, expr.repr);
            }
            ExprKind::Sequence(all) => return all.iter().fold(Held::Nothing, |_, each| self.value(each)),
            ExprKind::Assign(sides) => self.assign(&sides[0], &sides[1]),
            ExprKind::If(parts) => self.conditional(parts),
            &ExprKind::Inner(level) => self.inner(level),
            &ExprKind::Leave(level) => self.exit(Exit::Leave, level),
            &ExprKind::Restart(level) => self.exit(Exit::Restart, level),
            &ExprKind::Children(module) => {
                for &child in &self.reach[module].children {
                    self.span = rootstock_source::Span::NONE;
                    self.generate_module(child);
                }
            }
        }
        Held::Nothing
    }

    pub fn object(&mut self, expr: &Expr) -> Object {
        self.value(expr).object().unwrap_or(Object::NONE)
    }

    pub fn number(&mut self, expr: &Expr) -> Operand {
        let held = self.value(expr);
        self.word(held, expr.repr)
    }

    pub fn word(&mut self, held: Held, repr: Repr) -> Operand {
        match held {
            Held::Number(number) => number,
            Held::Object(object) => self.reference(object, Need::STORED),
            Held::Nothing => zero(kind(repr)),
        }
    }

    /// Evaluates operands from left to right. One that a later one might change is copied.
    pub fn operands(&mut self, operands: &[Expr]) -> Vec<(Held, Repr)> {
        let last_act = operands.iter().rposition(|operand| operand.acts);
        let evaluate = |(position, operand): (usize, &Expr)| {
            let held = self.value(operand);
            (if Some(position) < last_act { self.pin(held, operand.repr) } else { held }, operand.repr)
        };
        operands.iter().enumerate().map(evaluate).collect()
    }

    /// The object whose item `field` selects.
    fn holder(&mut self, holder: &Expr, item: AttributeId, field: &Expr) -> Object {
        let (object, item) = (self.object(holder), &self.program[item]);
        self.at(field.span);
        if holder.repr == Repr::Reference {
            self.require(object, item.owner, self.all.modules.ast.spelling(item.name))
        } else {
            object
        }
    }

    /// The place of the variable that an expression reads.
    pub fn variable_place(&mut self, variable: &Expr) -> Object {
        let &ExprKind::Field(ref holder, item) = &variable.kind else {
            unreachable!("the checker admits only variables")
        };
        let holder = self.holder(holder, item, variable);
        self.pin_object(holder).field(self.all.offset(item))
    }

    fn call(&mut self, call: &Call, expr: &Expr) -> Held {
        let request = |this: &mut Self| {
            let arguments = this.operands(&call.arguments);
            this.at(expr.span);
            Request { arguments, outcome: call.outcome, yields: expr.repr }
        };
        match call.target {
            Target::Pattern(pattern) => {
                let (origin, request) = (self.origin_for(&call.origin, pattern), request(self));
                self.generate(pattern, origin, &request)
            }
            Target::Virtual(declaration) => {
                let receiver = self.object(&call.origin);
                let receiver = if call.arguments.iter().any(|argument| argument.acts) {
                    self.pin_object(receiver)
                } else {
                    receiver
                };
                let request = request(self);
                self.dispatch(receiver, declaration, &request)
            }
        }
    }

    fn assign(&mut self, place: &Expr, value: &Expr) {
        match &place.kind {
            &ExprKind::Field(ref holder, item) => {
                let holder = self.holder(holder, item, place);
                let holder = if value.acts { self.pin_object(holder) } else { holder };
                let first_new = self.body.registers.len();
                let held = self.value(value);
                self.at(place.span);
                if !self.redirect(held, first_new, holder, item) {
                    self.set(holder, item, held);
                }
            }
            // As in `a.put(v):at[i]`, the value comes before the index.
            ExprKind::Element(class, operands) => {
                let [array, index] = &**operands;
                let array = self.object(array);
                let array = if value.acts || index.acts { self.pin_object(array) } else { array };
                let held = self.value(value);
                let held = if index.acts { self.pin(held, value.repr) } else { held };
                let index = self.number(index);
                self.at(place.span);
                let array = self.require(array, *class, "put");
                let place = self.element(array, *class, index);
                if self.program[*class].nature == Nature::String {
                    let ([base, offset], byte) = (self.address(place), self.word(held, value.repr));
                    self.emit(Op::Store8, &[], &[base, offset, byte]);
                } else {
                    self.store(place, value.repr, held);
                }
            }
            _ => unreachable!("the checker admits only variables"),
        }
    }

    /// Has the instruction that just computed a value put it straight into a variable's register.
    fn redirect(&mut self, held: Held, first_new: usize, holder: Object, item: AttributeId) -> bool {
        let Held::Number(Operand::Register(result)) = held else { return false };
        let is_last = self
            .body
            .instructions
            .last()
            .is_some_and(|last| last.result_count == 1 && last.operands[0] == result.into());
        let is_remembered =
            matches!(self.facts.last(), Some(&Fact::Loaded { content, .. }) if content == result.into());
        if !is_last || is_remembered || result.index() < first_new || !self.reach.assigned.contains(&item) {
            return false;
        }
        let place = holder.field(self.all.offset(item));
        let variable = self.variable(place, self.body.registers[result.index()]);
        variable
            .zip(self.body.instructions.last_mut())
            .map(|(variable, last)| last.operands[0] = variable.into())
            .is_some()
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Expr; 3]) {
        let (second, has_otherwise) =
            (self.label(), !matches!(&otherwise.kind, ExprKind::Sequence(all) if all.is_empty()));
        if let Some(holds) = self.jump_unless(condition, second) {
            self.value(if holds { then } else { otherwise });
            return;
        }
        let before = self.facts.clone();
        self.value(then);
        let after_then = std::mem::replace(&mut self.facts, before);
        if has_otherwise {
            let end = self.label();
            self.jump(end);
            self.place(second);
            self.value(otherwise);
            self.place(end);
        } else {
            self.place(second);
        }
        self.facts.retain(|fact| after_then.contains(fact));
    }

    /// If the condition is known, gives that instead.
    fn jump_unless(&mut self, condition: &Expr, target: Label) -> Option<bool> {
        let ExprKind::Primitive(Primitive::Machine(op), operands) = &condition.kind else {
            return self.jump_if_zero(condition, target);
        };
        let (holds, fails) = match op {
            Op::Eq => (Op::JumpEq, Op::JumpNe),
            Op::Ne => (Op::JumpNe, Op::JumpEq),
            Op::Lt => (Op::JumpLt, Op::JumpGe),
            Op::Le => (Op::JumpLe, Op::JumpGt),
            Op::Gt => (Op::JumpGt, Op::JumpLe),
            Op::Ge => (Op::JumpGe, Op::JumpLt),
            _ => return self.jump_if_zero(condition, target),
        };
        let words = self.machine_operands(operands);
        self.at(condition.span);
        if let (Some(left), Some(right)) = (constant(words[0]), constant(words[1])) {
            return Some(fold(*op, left, right) != Some(0));
        }
        // With a NaN, an ordering and its opposite both fail.
        if operands[0].repr == Repr::Float && !matches!(op, Op::Eq | Op::Ne) {
            let next = self.label();
            self.emit(holds, &[], &operands![words[0], words[1], next]);
            self.jump(target);
            self.place(next);
        } else {
            self.emit(fails, &[], &operands![words[0], words[1], target]);
        }
        None
    }

    fn jump_if_zero(&mut self, condition: &Expr, target: Label) -> Option<bool> {
        let truth = self.number(condition);
        if constant(truth).is_none() {
            self.emit(Op::JumpEq, &[], &operands![truth, 0, target]);
        }
        constant(truth).map(|truth| truth != 0)
    }

    pub fn machine_operands(&mut self, operands: &[Expr]) -> Vec<Operand> {
        self.operands(operands).into_iter().map(|(held, repr)| self.word(held, repr)).collect()
    }

    pub fn length(&mut self, array: Object) -> Operand {
        match array.frame.and_then(|frame| self.frame(frame).length) {
            Some(length) => length.into(),
            None => self.read_fixed(array.field(Layout::LENGTH_OFFSET), Kind::I32, true),
        }
    }

    /// An index, counted from 0, once it is known to be within an array.
    fn checked_index(&mut self, array: Object, class: DescriptorId, index: Operand) -> Operand {
        let (length, position) = (self.length(array), self.integer(Op::Sub, index, 1));
        if !constant(position).zip(constant(length)).is_some_and(|(position, length)| (0..length).contains(&position)) {
            let what = if self.program[class].nature == Nature::String { "string" } else { "array" };
            let message = format!("the index {{}} is outside the {what}, whose indices are 1 to {{}}");
            self.fail_if(Op::JumpUGe, [position, length], message, &[index, length]);
        }
        position
    }

    /// The place of an element.
    fn element(&mut self, array: Object, class: DescriptorId, index: Operand) -> Object {
        let position = self.checked_index(array, class, index);
        let (size, first) = (self.all.element(class).size as i32, array.field(self.all.elements_offset()));
        match self.integer(Op::Mul, position, size) {
            Operand::Register(index) => {
                self.escape(array, Need { reason: "its elements are picked by a computed index", ..Need::STORED });
                Object { index: Some(index), ..first }
            }
            // An index that is far out has failed the check.
            offset => first.field(constant(offset).unwrap_or(0).clamp(0, i32::MAX - 4096) as u32),
        }
    }

    fn read_element(&mut self, class: DescriptorId, operands: &[Expr; 2], expr: &Expr) -> Held {
        let operands = self.operands(operands);
        let (array, index) = (operands[0].0.object().unwrap_or(Object::NONE), self.word(operands[1].0, Repr::Integer));
        self.at(expr.span);
        let array = self.require(array, class, "get");
        if let (true, Some(length), None) =
            (self.is_in_registers(array), array.frame.and_then(|it| self.frame(it).length), constant(index))
        {
            self.checked_index(array, class, index);
            let (kind, first) = (kind(expr.repr), array.field(self.all.elements_offset()));
            let mut chosen = self.read(first, kind);
            for position in 1..length {
                let (is_it, element) = (
                    self.integer(Op::Eq, index, position + 1),
                    self.read(first.field(position as u32 * kind.bytes()), kind),
                );
                chosen = self.compute(Op::Select, kind, &[is_it, element, chosen]).into();
            }
            return self.assemble(&[chosen], expr.repr);
        }
        let place = self.element(array, class, index);
        if self.program[class].nature == Nature::String {
            let address = self.address(place);
            return Held::Number(self.compute(Op::Load8, Kind::I32, &address).into());
        }
        self.load(place, expr.repr)
    }

    fn list(&mut self, class: DescriptorId, elements: &[Expr], expr: &Expr) -> Held {
        let (list, size) = (self.new_list(class, elements.len()), self.all.element(class).size);
        for (element, offset) in elements.iter().zip((self.all.elements_offset()..).step_by(size as usize)) {
            let held = self.value(element);
            self.at(expr.span);
            self.store(list.field(offset), element.repr, held);
        }
        Held::Object(list)
    }
}

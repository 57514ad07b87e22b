//! Reading and writing the fields of objects, wherever they live.

use rootstock_machine::{Kind, Op, Operand, Register, Value};

use super::frames::{FrameId, Home, Need};
use super::layout::{Content, kind};
use super::writer::{Writer, zero};
use crate::program::{AttributeId, DescriptorId, Form, Repr};

/// How many items of objects in memory one function also keeps in registers. Each may be live to the function's end.
const MOST_STORED_AND_KNOWN: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Base {
    Frame(FrameId),
    /// A reference, or the address of static data.
    Memory(Operand),
}

/// An object, a value inside its holder, or a field, with what is known of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Object {
    pub base: Base,
    pub offset: u32,
    /// A further offset that is known only when running.
    pub index: Option<Register>,
    /// The frame that this is the whole of.
    pub frame: Option<FrameId>,
    /// A descriptor that it is sure to extend.
    pub class: Option<DescriptorId>,
    pub is_exact: bool,
    /// Whether it is sure not to be `none`.
    pub is_present: bool,
    /// The template of a value whose class is not known exactly.
    pub template: Option<Register>,
}

impl Object {
    pub const NONE: Object = Object::unknown(Operand::Value(Value::Nil));

    pub const fn unknown(reference: Operand) -> Object {
        let base = Base::Memory(reference);
        Object {
            base,
            offset: 0,
            index: None,
            frame: None,
            class: None,
            is_exact: false,
            is_present: false,
            template: None,
        }
    }

    pub fn exactly(reference: Operand, class: DescriptorId) -> Object {
        Object { class: Some(class), is_exact: true, is_present: true, ..Object::unknown(reference) }
    }

    /// The place that many bytes into it.
    pub fn field(self, offset: u32) -> Object {
        Object { base: self.base, offset: self.offset + offset, index: self.index, ..Object::NONE }
    }

    /// The value of that descriptor which starts here.
    fn as_value(self, class: DescriptorId) -> Object {
        Object { class: Some(class), is_exact: true, is_present: true, template: None, frame: None, ..self }
    }
}

/// What an expression yields.
#[derive(Clone, Copy, Debug)]
pub(super) enum Held {
    Nothing,
    Number(Operand),
    /// A reference, or the place of a value.
    Object(Object),
}

impl Held {
    pub fn object(self) -> Option<Object> {
        if let Held::Object(object) = self { Some(object) } else { None }
    }
}

impl Writer<'_, '_> {
    /// The base and the offset of a place in memory.
    pub fn address(&mut self, place: Object) -> [Operand; 2] {
        let offset = place.offset as i32;
        [self.base(place), place.index.map_or(offset.into(), |index| self.integer(Op::Add, index, offset))]
    }

    pub fn read(&mut self, place: Object, kind: Kind) -> Operand {
        if let (Base::Frame(id), true) = (place.base, self.is_in_registers(place)) {
            return self.frame(id).registers.get(&place.offset).map_or(zero(kind), |&register| register.into());
        }
        let address = self.address(place);
        self.compute(if kind == Kind::Ref { Op::LoadRef } else { Op::Load }, kind, &address).into()
    }

    /// The register of a place in a frame that is in registers.
    pub fn variable(&mut self, place: Object, kind: Kind) -> Option<Register> {
        let (Base::Frame(id), true) = (place.base, self.is_in_registers(place)) else { return None };
        if let Some(&register) = self.frame(id).registers.get(&place.offset) {
            self.forget(register);
            return Some(register);
        }
        let register = self.register(kind);
        self.is_variable[register.index()] = true;
        self.frame_mut(id).registers.insert(place.offset, register);
        Some(register)
    }

    pub fn write(&mut self, place: Object, kind: Kind, word: Operand) {
        if let Some(register) = self.variable(place, kind) {
            return self.emit(Op::Set, &[register], &[word]);
        }
        let [base, offset] = self.address(place);
        self.emit(if kind == Kind::Ref { Op::StoreRef } else { Op::Store }, &[], &[base, offset, word]);
    }

    pub fn load(&mut self, place: Object, repr: Repr) -> Held {
        match repr {
            Repr::Void => Held::Nothing,
            Repr::Value(class) => Held::Object(place.as_value(class)),
            Repr::Reference => Held::Object(Object::unknown(self.read(place, Kind::Ref))),
            _ => Held::Number(self.read(place, kind(repr))),
        }
    }

    pub fn store(&mut self, place: Object, repr: Repr, held: Held) {
        let words = self.words(held, repr);
        self.store_words(place, repr, &words);
    }

    fn store_words(&mut self, place: Object, repr: Repr, words: &[Operand]) {
        match repr {
            Repr::Value(class) => {
                for (word, &operand) in self.all.layout(class).words.iter().zip(words) {
                    self.write(place.field(word.offset), word.kind, operand);
                }
            }
            _ => words.iter().for_each(|&word| self.write(place, kind(repr), word)),
        }
    }

    /// The numbers and references that something consists of.
    pub fn words(&mut self, held: Held, repr: Repr) -> Vec<Operand> {
        match (held, repr) {
            (_, Repr::Void) => Vec::new(),
            (Held::Object(value), Repr::Value(class)) => {
                self.all.layout(class).words.iter().map(|word| self.read(value.field(word.offset), word.kind)).collect()
            }
            (Held::Object(object), _) => vec![self.reference(object, Need::STORED)],
            (Held::Number(number), _) => vec![number],
            (Held::Nothing, _) => self.all.kinds(repr).into_iter().map(zero).collect(),
        }
    }

    /// What consists of these numbers and references.
    pub fn assemble(&mut self, words: &[Operand], repr: Repr) -> Held {
        match repr {
            Repr::Void => Held::Nothing,
            Repr::Value(class) => {
                let (_, value) = self.new_frame(class);
                self.store_words(value, repr, words);
                Held::Object(value.as_value(class))
            }
            Repr::Reference => Held::Object(Object::unknown(words[0])),
            _ => Held::Number(words[0]),
        }
    }

    pub fn blank(&mut self, repr: Repr) -> Held {
        let words = self.words(Held::Nothing, repr);
        self.assemble(&words, repr)
    }

    /// The same object, whatever is assigned to the variable that it was read from.
    pub fn pin_object(&mut self, object: Object) -> Object {
        let Base::Memory(base) = object.base else { return object };
        Object { base: Base::Memory(self.snapshot(base)), ..self.with_facts(object) }
    }

    /// The same value, whatever is assigned later.
    pub fn pin(&mut self, held: Held, repr: Repr) -> Held {
        match (held, repr) {
            (_, Repr::Value(_)) => {
                let words = self.words(held, repr);
                self.assemble(&words, repr)
            }
            (Held::Object(object), _) => Held::Object(self.pin_object(object)),
            (Held::Number(number), _) => Held::Number(self.snapshot(number)),
            (Held::Nothing, _) => held,
        }
    }

    /// Changes how something is held. What cannot be changed is a binding that does not fit its virtual.
    pub fn convert(&mut self, held: Held, from: Repr, to: Repr) -> Held {
        match (held, from, to) {
            _ if from == to => held,
            (_, _, Repr::Void) => Held::Nothing,
            (Held::Number(number), _, Repr::Float) => {
                Held::Number(self.compute(Op::ToFloat, Kind::F64, &[number]).into())
            }
            (Held::Number(number), _, Repr::Integer) => {
                Held::Number(self.compute(Op::ToInt, Kind::I32, &[number]).into())
            }
            (Held::Number(number), _, Repr::Value(class)) => {
                let layout = self.all.layout(class);
                let first = layout
                    .words
                    .iter()
                    .position(|word| matches!(word.content, Content::Item(_)) && word.kind == kind(from));
                let words: Vec<_> = (0..)
                    .zip(&layout.words)
                    .map(|(at, word)| if Some(at) == first { number } else { zero(word.kind) })
                    .collect();
                let value = self.assemble(&words, to);
                value.object().inspect(|&value| self.give_static_origins(value, class));
                value
            }
            (Held::Object(value), Repr::Value(source), Repr::Value(class)) => {
                let (source, layout) = (self.all.layout(source), self.all.layout(class));
                let shared = source
                    .words
                    .iter()
                    .zip(&layout.words)
                    .take_while(|(a, b)| (a.offset, a.kind) == (b.offset, b.kind))
                    .count();
                if shared == layout.words.len() {
                    return Held::Object(value.as_value(class));
                }
                let word = |(at, word): (usize, &super::layout::Word)| {
                    if at < shared { self.read(value.field(word.offset), word.kind) } else { zero(word.kind) }
                };
                let words: Vec<_> = layout.words.iter().enumerate().map(word).collect();
                self.assemble(&words, to)
            }
            _ => {
                self.fail(
                    "the pattern that is bound to this virtual has other parameters, or another result".to_owned(),
                );
                self.blank(to)
            }
        }
    }

    /// The frame that remembers an item of `object` that is never assigned.
    fn keeper(&self, object: Object, item: AttributeId) -> Option<FrameId> {
        object.frame.filter(|_| self.is_fixed(item))
    }

    fn is_fixed(&self, item: AttributeId) -> bool {
        let own = &self.program[item];
        !matches!(own.repr, Repr::Value(_))
            && !self.program.is_inline(own.owner)
            && !self.reach.assigned.contains(&item)
    }

    pub fn get(&mut self, object: Object, item: AttributeId) -> Held {
        if let Some(&known) = self.keeper(object, item).and_then(|frame| self.frame(frame).known.get(&item)) {
            return known;
        }
        let (place, own) = (object.field(self.all.offset(item)), &self.program[item]);
        let held = if self.is_fixed(item) {
            let content = self.read_fixed(place, kind(own.repr), own.is_formal());
            self.assemble(&[content], own.repr)
        } else if self.synchronises(place, item) {
            let address = self.address(place);
            Held::Number(self.compute(Op::AtomicLoad, Kind::I32, &address).into())
        } else if self.may_be_flag(place, item) {
            let op = if own.repr == Repr::Reference { Op::LoadRefAcquire } else { Op::LoadAcquire };
            let address = self.address(place);
            let content = self.compute(op, kind(own.repr), &address).into();
            self.assemble(&[content], own.repr)
        } else {
            self.load(place, own.repr)
        };
        match (held, own.descriptor) {
            (Held::Object(part), Some(class)) if self.program[class].form == Form::Part(item) => {
                Held::Object(Object { class: Some(class), is_exact: true, ..part })
            }
            (held, _) => held,
        }
    }

    pub fn set(&mut self, object: Object, item: AttributeId, mut held: Held) {
        let repr = self.program[item].repr;
        if let Some(frame) = self.keeper(object, item) {
            held = self.pin(held, repr);
            let is_stored = self.frame(frame).home != Home::Registers;
            self.stored_and_known += usize::from(is_stored);
            if !is_stored || self.stored_and_known <= MOST_STORED_AND_KNOWN {
                self.frame_mut(frame).known.insert(item, held);
            } else {
                self.frame_mut(frame).known.remove(&item);
            }
            if !is_stored {
                return;
            }
        }
        let place = object.field(self.all.offset(item));
        if self.synchronises(place, item) {
            let (word, [base, offset]) = (self.word(held, repr), self.address(place));
            return self.emit(Op::AtomicStore, &[], &[base, offset, word]);
        }
        if self.may_be_flag(place, item) {
            self.emit(Op::Release, &[], &[]);
        }
        self.store(place, repr, held);
    }

    /// Whether a thread may wait for this variable to change, and must then see all that was written before it.
    fn may_be_flag(&self, place: Object, item: AttributeId) -> bool {
        let is_private = matches!(place.base, Base::Frame(id) if self.frame(id).home < Home::Heap);
        self.reach.forks
            && !is_private
            && !self.program[self.context.level].is_built_in
            && matches!(self.program[item].repr, Repr::Integer | Repr::Reference)
            && self.reach.assigned.contains(&item)
    }

    /// Whether other accesses must keep their order around this one, also on processors that would not.
    fn synchronises(&self, place: Object, item: AttributeId) -> bool {
        self.reach.synchronising.contains(&item) && !self.is_in_registers(place)
    }

    /// Gives the items of a new object that have no argument their first values: zero, or the empty string.
    pub fn clear(&mut self, frame: FrameId, object: Object) {
        let (program, descriptor) = (self.program, self.frame(frame).descriptor);
        for &item in program.chain(descriptor).flat_map(|level| &program[level].attributes) {
            if program[item].starts_empty {
                let empty = self.text(&self.all.empty_text.clone());
                self.set(object, item, Held::Object(empty));
            }
        }
        if self.frame(frame).home == Home::Registers {
            for word in &self.all.layout(descriptor).words {
                let is_needed = match word.content {
                    Content::Item(item) => self.keeper(object, item).is_none(),
                    Content::Origin(level) => program.is_inline(level),
                    _ => false,
                };
                if is_needed && !self.frame(frame).registers.contains_key(&(object.offset + word.offset)) {
                    self.write(object.field(word.offset), word.kind, zero(word.kind));
                }
            }
        }
    }

    pub fn text(&mut self, text: &std::rc::Rc<[u8]>) -> Object {
        Object {
            class: self.all.string,
            is_exact: true,
            is_present: true,
            ..Object::unknown(self.all.literal(text).into())
        }
    }

    /// The operands by which another function, or a field, refers to an instance of `descriptor`.
    pub fn pointer(&mut self, object: Object, descriptor: DescriptorId, need: Need) -> Vec<Operand> {
        if !self.program.is_inline(descriptor) {
            return vec![self.reference(object, need)];
        }
        let class = object.class.unwrap_or(descriptor);
        let need = if self.reach.leak(self.program, class).is_some() { Need::KEPT_ORIGIN } else { need };
        let template = object.template.map_or_else(|| self.all.template(class).into(), Operand::from);
        vec![self.reference(object, need), self.address(object)[1], template]
    }

    /// The instance of `descriptor` that a pointer refers to.
    pub fn pointee(&mut self, pointer: &[Operand], descriptor: DescriptorId) -> Object {
        let object = Object { class: Some(descriptor), is_present: true, ..Object::unknown(pointer[0]) };
        let &[_, index, template] = pointer else { return object };
        let [index, template] = [index, template].map(|word| Some(self.compute(Op::Set, Kind::I32, &[word])));
        Object { index, template, ..object }
    }

    pub fn parameter_object(&mut self, descriptor: DescriptorId, first: u32) -> Object {
        let pointer: Vec<_> =
            (first..).zip(self.all.pointer_kinds(descriptor)).map(|(at, _)| Register(at).into()).collect();
        self.pointee(&pointer, descriptor)
    }
}

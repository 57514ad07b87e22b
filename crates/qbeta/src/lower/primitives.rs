//! The primitives on numbers, values and arrays.

use rootstock_machine::standard::Standard;
use rootstock_machine::{Data, Kind, Layout, Op, Operand, Register, Symbol, Value, operands};

use super::facts::Fact;
use super::frames::Need;
use super::layout::{Content, kind};
use super::places::{Held, Object};
use super::templates::{KIND, ObjectKind};
use super::writer::{Writer, constant};
use crate::program::{AttributeId, DescriptorId, Expr, Nature, Primitive, Repr};

/// The values of a primitive's operands.
pub(super) struct Operands(Vec<(Held, Repr)>);

impl Operands {
    pub fn object(&self, index: usize) -> Object {
        self.0[index].0.object().unwrap_or(Object::NONE)
    }

    pub fn number(&self, index: usize) -> Operand {
        if let Held::Number(number) = self.0[index].0 { number } else { 0.into() }
    }
}

impl Writer<'_, '_> {
    pub fn primitive(&mut self, primitive: Primitive, operands: &[Expr], expr: &Expr) -> Held {
        if primitive.takes_variable() {
            let (place, rest) = (self.variable_place(&operands[0]), self.machine_operands(&operands[1..]));
            self.at(expr.span);
            return match primitive {
                Primitive::PutPiece(bytes) => self.put_piece(place, kind(operands[0].repr), bytes, &rest),
                _ => self.atomic(primitive, place, rest[0]),
            };
        }
        if let Primitive::NewArrayOf(usual, element) = primitive {
            return Held::Object(self.virtual_array(usual, element, operands, expr));
        }
        let held = Operands(self.operands(operands));
        self.at(expr.span);
        let result: Operand = match primitive {
            Primitive::Machine(op) => {
                let words: Vec<_> = held.0.iter().map(|&(held, repr)| self.word(held, repr)).collect();
                match (&words[..], operands[0].repr) {
                    (&[left, right], Repr::Integer) => self.integer(op, left, right),
                    _ => self.compute(op, kind(expr.repr), &words).into(),
                }
            }
            Primitive::SameValue => self.same_value(held.object(0), held.object(1), operands[0].repr),
            Primitive::SameText => self.same_text([held.object(0), held.object(1)]),
            Primitive::Power => self.power(held.number(0), held.number(1)),
            Primitive::Log => self.standard(Standard::Log, &[held.number(0)])[0].into(),
            Primitive::CubeRoot => self.standard(Standard::CubeRoot, &[held.number(0)])[0].into(),
            Primitive::NewArray(class) => {
                return Held::Object(Object::exactly(self.allocate_array(class, held.number(0)).into(), class));
            }
            Primitive::Length(class) => self.any_length(held.object(0), class),
            Primitive::AsString(class) => return Held::Object(self.array_as_string(held.object(0), class)),
            Primitive::CopyBytes => {
                self.copy_bytes(held.object(0), held.object(1), held.number(2));
                return Held::Nothing;
            }
            Primitive::IdentityHash => self.identity_hash(held.object(0)),
            Primitive::UnitFactor => self.unit_factor(held.object(0)),
            Primitive::Missing(name) => {
                self.fail(format!("the primitive `{}` is not implemented", self.all.modules.ast.names.text(name)));
                return self.blank(expr.repr);
            }
            Primitive::Suspend(_)
            | Primitive::Resume(_)
            | Primitive::Attach(_)
            | Primitive::Fork(_)
            | Primitive::IsSuspended
            | Primitive::Disable
            | Primitive::Enable
            | Primitive::Sleep
            | Primitive::ThisCore(_)
            | Primitive::ThreadNumber
            | Primitive::Processors => return self.concurrency(primitive, &held),
            _ => return self.input_output(primitive, &held),
        };
        Held::Number(result)
    }

    pub fn allocate_array(&mut self, class: DescriptorId, length: Operand) -> Register {
        let template = self.all.template(class);
        self.allocate_elements(template.into(), length)
    }

    fn allocate_elements(&mut self, template: Operand, length: Operand) -> Register {
        if constant(length).is_none_or(|length| length < 0) {
            self.fail_if(Op::JumpLt, [length, 0.into()], "an array cannot have the length {}".to_owned(), &[length]);
        }
        let (array, length) = (self.compute(Op::NewArray, Kind::Ref, &[template, length]), self.snapshot(length));
        self.note(Fact::Loaded { base: array.into(), offset: Layout::LENGTH_OFFSET, content: length });
        array
    }

    /// A new array of a virtual. Which array that is may depend on the class of the virtual's holder.
    fn virtual_array(&mut self, usual: DescriptorId, element: AttributeId, operands: &[Expr], expr: &Expr) -> Object {
        let (length, arrays) = (self.number(&operands[0]), &self.reach.arrays[&element]);
        let mut unusual = arrays.iter().filter(|&&(_, array)| array != usual);
        let holder = unusual.clone().next().map(|_| self.object(&operands[1]));
        self.at(expr.span);
        if let Some(holder) = holder.filter(|holder| !holder.is_exact) {
            let (found, usual) = (self.read(holder, Kind::I32), self.all.template(usual));
            let template = unusual.fold(usual.into(), |otherwise, &(class, array)| {
                let (class, array) = (self.all.template(class), self.all.template(array));
                let is_it = self.integer(Op::Eq, found, class);
                self.compute(Op::Select, Kind::I32, &operands![is_it, array, otherwise]).into()
            });
            return Object::unknown(self.allocate_elements(template, length).into());
        }
        let own = holder.and_then(|holder| holder.class).map(|class| self.all.class(class));
        let array = unusual.find(|&&(class, _)| Some(self.all.class(class)) == own).map_or(usual, |pair| pair.1);
        Object::exactly(self.allocate_array(array, length).into(), array)
    }

    /// The length of an array, whatever its elements.
    fn any_length(&mut self, array: Object, class: DescriptorId) -> Operand {
        let is_array = array.class.is_some_and(|known| matches!(self.program[known].nature, Nature::Array(_)));
        let is_string = self.program[class].nature == Nature::String;
        let array = self.require(array, if is_string { class } else { self.all.object }, "length");
        if !is_string && !is_array {
            self.escape(array, Need::STORED);
            let (kind, message) = (self.kind_of(array), "`length` is used on an object that is not an array");
            self.fail_if(Op::JumpNe, operands![kind, ObjectKind::Indexed as i32], message.to_owned(), &[]);
        }
        self.length(array)
    }

    fn same_value(&mut self, left: Object, right: Object, repr: Repr) -> Operand {
        let Repr::Value(class) = repr else { return 0.into() };
        let layout = self.all.layout(class);
        let mut is_same = None;
        for word in layout.words.iter().filter(|word| matches!(word.content, Content::Item(_))) {
            let pair = [left, right].map(|value| self.read(value.field(word.offset), word.kind));
            let is_equal = match word.kind {
                Kind::Ref => self.same_text(pair.map(Object::unknown)),
                _ => self.compute(Op::Eq, Kind::I32, &pair).into(),
            };
            is_same = Some(is_same.map_or(is_equal, |so_far: Operand| self.integer(Op::And, so_far, is_equal)));
        }
        is_same.unwrap_or(1.into())
    }

    fn unit_factor(&mut self, value: Object) -> Operand {
        let (Some(template), Some(class)) = (value.template, value.class) else {
            return value.class.map_or(1.0, |class| self.program[class].unit_factor).into();
        };
        self.reach[class].instances.iter().fold(1.0.into(), |otherwise, &unit| {
            let own = self.all.template(unit);
            let is_it = self.integer(Op::Eq, template, own);
            self.compute(Op::Select, Kind::F64, &operands![is_it, self.program[unit].unit_factor, otherwise]).into()
        })
    }

    /// A float to an integer power, by squaring.
    fn power(&mut self, base: Operand, exponent: Operand) -> Operand {
        if constant(exponent) == Some(2) {
            return self.compute(Op::Mul, Kind::F64, &[base, base]).into();
        }
        let (result, square) =
            (self.compute(Op::Set, Kind::F64, &operands![1.0]), self.compute(Op::Set, Kind::F64, &[base]));
        let (rest, [next, even, done]) =
            (self.compute(Op::Abs, Kind::I32, &[exponent]), [(); 3].map(|()| self.label()));
        self.place(next);
        let bit = self.integer(Op::And, rest, 1);
        self.emit(Op::JumpEq, &[], &operands![bit, 0, even]);
        self.emit(Op::Mul, &[result], &operands![result, square]);
        self.place(even);
        self.emit(Op::Mul, &[square], &operands![square, square]);
        self.emit(Op::Shr, &[rest], &operands![rest, 1]);
        self.emit(Op::JumpNe, &[], &operands![rest, 0, next]);
        self.emit(Op::JumpGe, &[], &operands![exponent, 0, done]);
        self.emit(Op::Div, &[result], &operands![1.0, result]);
        self.place(done);
        result.into()
    }

    /// Overwrites the piece `k` of a variable with `v`.
    fn put_piece(&mut self, place: Object, kind: Kind, bytes: u32, arguments: &[Operand]) -> Held {
        let (piece, pieces) = (arguments[0], (kind.bytes() / bytes) as i32);
        self.fail_if(Op::JumpUGe, operands![piece, pieces], "this variable has no piece {}".to_owned(), &[piece]);
        self.escape(place, Need { reason: "a piece of one of its variables is overwritten", ..Need::ORIGIN });
        let ([base, offset], further) = (self.address(place), self.integer(Op::Mul, piece, bytes as i32));
        let offset = self.integer(Op::Add, offset, further);
        self.emit([Op::Store8, Op::Store16, Op::Store32][bytes as usize / 2], &[], &[base, offset, arguments[1]]);
        Held::Nothing
    }

    /// What an object's template says that it is.
    pub fn kind_of(&mut self, object: Object) -> Operand {
        let template = self.read(object, Kind::I32);
        self.compute(Op::Load, Kind::I32, &operands![template, KIND as i32]).into()
    }

    /// A number that an object gets when it is first asked for, since its address may change.
    fn identity_hash(&mut self, object: Object) -> Operand {
        let reference = self.reference(object, Need::STORED);
        let (hash, done) = (self.compute(Op::Set, Kind::I32, &operands![0]), self.label());
        self.emit(Op::JumpEq, &[], &operands![reference, Value::Nil, done]);
        let kind = self.kind_of(Object::unknown(reference));
        let is_array = self.integer(Op::Eq, kind, ObjectKind::Indexed as i32);
        let offset = self.compute(Op::Select, Kind::I32, &operands![is_array, 8, 4]);
        self.emit(Op::Load, &[hash], &operands![reference, offset]);
        self.emit(Op::JumpNe, &[], &operands![hash, 0, done]);
        let module = &mut self.all.module;
        let counter = *self
            .all
            .hash_counter
            .get_or_insert_with(|| module.add_data(Data::new(Symbol::private("hashes"), 4, vec![0; 4])));
        let last = self.compute(Op::AtomicAdd, Kind::I32, &operands![counter, 0, 1]);
        let next = self.integer(Op::And, last, i32::MAX >> 1);
        let next = self.integer(Op::Add, next, 1);
        let earlier = self.compute(Op::AtomicCas, Kind::I32, &operands![reference, offset, 0, next]);
        self.emit(Op::Select, &[hash], &operands![earlier, earlier, next]);
        self.place(done);
        hash.into()
    }
}

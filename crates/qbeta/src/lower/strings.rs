//! Making, copying and comparing strings. Zeros follow a String's bytes, up to a multiple of [`STRING_GRAIN`].

use rootstock_machine::{Kind, Layout, Op, Operand, Value, operands};

use super::frames::Need;
use super::places::Object;
use super::writer::Writer;
use crate::program::DescriptorId;

pub(super) const STRING_GRAIN: i32 = 8;

/// Up to this many bytes are copied in line. `COPY` is a request to the runtime, which costs more than they do.
const LONGEST_COPIED_INLINE: i32 = 32;

impl Writer<'_, '_> {
    /// The address and the number of a String's bytes, which hold until the next allocation.
    pub fn bytes(&mut self, string: Object, user: &str) -> [Operand; 2] {
        let string = self.require(string, self.all.string.unwrap_or(self.all.object), user);
        let (reference, length) = (self.reference(string, Need::STORED), self.length(string));
        let address = self.compute(Op::Address, Kind::I32, &[reference]);
        [self.integer(Op::Add, address, self.all.elements_offset() as i32), length]
    }

    /// A String of an array's elements, less the zeros at its end.
    pub fn array_as_string(&mut self, array: Object, class: DescriptorId) -> Object {
        let array = self.require(array, class, "asString");
        let (source, length, first) =
            (self.reference(array, Need::STORED), self.length(array), self.all.elements_offset() as i32);
        let (count, [shorten, trimmed, copy, done]) =
            (self.compute(Op::Add, Kind::I32, &operands![length, 1]), [(); 4].map(|()| self.label()));
        let last_element = |this: &mut Self| {
            let offset = this.integer(Op::Mul, count, 4);
            let offset = this.integer(Op::Add, offset, first - 4);
            this.compute(Op::Load, Kind::I32, &[source, offset])
        };
        self.place(shorten);
        self.emit(Op::Sub, &[count], &operands![count, 1]);
        self.emit(Op::JumpEq, &[], &operands![count, 0, trimmed]);
        let element = last_element(self);
        self.emit(Op::JumpEq, &[], &operands![element, 0, shorten]);
        self.place(trimmed);
        let string = self.new_string(count.into());
        self.place(copy);
        self.emit(Op::JumpEq, &[], &operands![count, 0, done]);
        let (element, offset, target) =
            (last_element(self), self.integer(Op::Add, count, first - 1), self.base(string));
        self.emit(Op::Store8, &[], &operands![target, offset, element]);
        self.emit(Op::Sub, &[count], &operands![count, 1]);
        self.jump(copy);
        self.place(done);
        string
    }

    pub fn new_string(&mut self, length: Operand) -> Object {
        let string = self.all.string.expect("a program that makes strings has their pattern");
        Object::exactly(self.allocate_array(string, length).into(), string)
    }

    pub fn copy_bytes(&mut self, from: Object, to: Object, skip: Operand) {
        let ([source, length], [target, room]) = (self.bytes(from, "+"), self.bytes(to, "+"));
        let (message, rest) = ("the bytes do not fit the string", self.integer(Op::Sub, room, skip));
        self.fail_if(Op::JumpUGt, [skip, room], message.to_owned(), &[]);
        self.fail_if(Op::JumpUGt, [length, rest], message.to_owned(), &[]);
        let (target, long, done) = (self.integer(Op::Add, target, skip), self.label(), self.label());
        self.emit(Op::JumpGt, &[], &operands![length, LONGEST_COPIED_INLINE, long]);
        // A piece from each end, of at least half the length. They may overlap.
        for (piece, width, load, store) in [
            (16, 8, Op::Load, Op::Store),
            (8, 8, Op::Load, Op::Store),
            (4, 4, Op::Load32, Op::Store32),
            (2, 2, Op::Load16, Op::Store16),
            (1, 1, Op::Load8, Op::Store8),
        ] {
            let shorter = self.label();
            self.emit(Op::JumpLt, &[], &operands![length, piece, shorter]);
            for start in (0..piece).step_by(width) {
                for offset in [start.into(), self.integer(Op::Sub, length, piece - start)] {
                    let bits = self.compute(load, Kind::I64, &[source, offset]);
                    self.emit(store, &[], &operands![target, offset, bits]);
                }
            }
            self.jump(done);
            self.place(shorter);
        }
        self.jump(done);
        self.place(long);
        self.emit(Op::Copy, &[], &[target, source, length]);
        self.place(done);
    }

    /// Whether two references are the same, or are strings with the same bytes.
    pub fn same_text(&mut self, pair: [Object; 2]) -> Operand {
        let references = pair.map(|object| self.reference(object, Need::STORED));
        let result = self.compute(Op::Eq, Kind::I32, &references);
        let Some(string) = self.all.string else { return result.into() };
        let (template, done, next) = (self.all.template_data(string), self.label(), self.label());
        for reference in references {
            self.emit(Op::JumpEq, &[], &operands![reference, Value::Nil, done]);
            let class = self.read(Object::unknown(reference), Kind::I32);
            self.emit(Op::JumpNe, &[], &operands![class, template, done]);
        }
        let [length, other] =
            references.map(|reference| self.read(Object::unknown(reference).field(Layout::LENGTH_OFFSET), Kind::I32));
        self.emit(Op::JumpNe, &[], &operands![length, other, done]);
        let first = self.all.elements_offset() as i32;
        let (offset, end) = (self.compute(Op::Set, Kind::I32, &operands![first]), self.integer(Op::Add, length, first));
        self.place(next);
        self.emit(Op::UGe, &[result], &operands![offset, end]);
        self.emit(Op::JumpNe, &[], &operands![result, 0, done]);
        let [bits, other] =
            references.map(|reference| self.compute(Op::Load, Kind::I64, &operands![reference, offset]));
        self.emit(Op::Add, &[offset], &operands![offset, STRING_GRAIN]);
        self.emit(Op::JumpEq, &[], &operands![bits, other, next]);
        self.place(done);
        result.into()
    }
}

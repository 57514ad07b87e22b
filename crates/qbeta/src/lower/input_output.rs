//! The primitives that print and read.

use rootstock_machine::standard::{STDOUT, Standard};
use rootstock_machine::{Kind, Op, Operand, operands};

use super::places::{Held, Object};
use super::primitives::Operands;
use super::writer::Writer;
use crate::program::Primitive;

/// Room for the longest float with six decimals.
const FLOAT_TEXT_BYTES: i32 = 336;

/// An open file is the address of a record of three words: where its bytes start, the next one, and their end.
const FILE_START: i32 = 0;
const FILE_NEXT: i32 = 4;
const FILE_END: i32 = 8;

impl Writer<'_, '_> {
    pub fn input_output(&mut self, primitive: Primitive, held: &Operands) -> Held {
        match primitive {
            Primitive::PutByte => _ = self.standard(Standard::WriteByte, &operands![STDOUT, held.number(0)]),
            Primitive::PutInteger => {
                let number = self.compute(Op::Extend, Kind::I64, &[held.number(0)]);
                self.standard(Standard::WriteInt, &operands![STDOUT, number]);
            }
            Primitive::GetByte => return Held::Number(self.standard(Standard::ReadByte, &[])[0].into()),
            Primitive::Print => {
                let [address, length] = self.bytes(held.object(0), "print");
                self.standard(Standard::Write, &operands![STDOUT, address, length]);
            }
            Primitive::Fail => {
                let bytes = self.bytes(held.object(0), "_fail");
                self.standard(Standard::Fail, &bytes);
            }
            Primitive::PutFloat => {
                let [address, length] = self.float_text(held.number(0));
                self.standard(Standard::Write, &operands![STDOUT, address, length]);
                return Held::Number(0.into());
            }
            Primitive::FloatText => {
                let [address, length] = self.float_text(held.number(0));
                let string = self.new_string(length);
                let [target, _] = self.bytes(string, "F2S");
                self.emit(Op::Copy, &[], &[target, address, length]);
                return Held::Object(string);
            }
            Primitive::CpuTime => {
                let clock = self.standard(Standard::Clock, &[])[0];
                return Held::Number(self.compute(Op::Wrap, Kind::I32, &operands![clock]).into());
            }
            Primitive::OpenFile => return Held::Number(self.open_file(held.object(0))),
            _ => return self.use_file(primitive, held.number(0)),
        }
        Held::Nothing
    }

    fn float_text(&mut self, number: Operand) -> [Operand; 2] {
        let buffer = self.compute(Op::Frame, Kind::I32, &operands![FLOAT_TEXT_BYTES]);
        operands![buffer, self.standard(Standard::FormatFixed, &operands![buffer, number, 6])[0]]
    }

    fn open_file(&mut self, name: Object) -> Operand {
        let name = self.bytes(name, "open");
        let content = self.standard(Standard::ReadFile, &name);
        self.fail_if(Op::JumpEq, operands![content[0], 0], "cannot read the file that is opened here".to_owned(), &[]);
        let file = self.standard(Standard::Alloc, &operands![FILE_END + 4, 4])[0];
        self.fail_if(Op::JumpEq, operands![file, 0], "out of memory for an open file".to_owned(), &[]);
        let end = self.integer(Op::Add, content[0], content[1]);
        for (offset, word) in [(FILE_START, content[0].into()), (FILE_NEXT, content[0].into()), (FILE_END, end)] {
            self.emit(Op::Store, &[], &operands![file, offset, word]);
        }
        file.into()
    }

    fn use_file(&mut self, primitive: Primitive, file: Operand) -> Held {
        self.fail_if(Op::JumpEq, operands![file, 0], "this file was never opened".to_owned(), &[]);
        let [start, next, end] =
            [FILE_START, FILE_NEXT, FILE_END].map(|offset| self.compute(Op::Load, Kind::I32, &operands![file, offset]));
        match primitive {
            Primitive::FileEnded => Held::Number(self.integer(Op::Eq, next, end)),
            Primitive::ReadFile => {
                self.fail_if(Op::JumpEq, operands![start, 0], "this file is closed".to_owned(), &[]);
                let (byte, done) = (self.compute(Op::Set, Kind::I32, &operands![-1]), self.label());
                self.emit(Op::JumpEq, &[], &operands![next, end, done]);
                self.emit(Op::Load8, &[byte], &operands![next, 0]);
                let after = self.integer(Op::Add, next, 1);
                self.emit(Op::Store, &[], &operands![file, FILE_NEXT, after]);
                self.place(done);
                Held::Number(byte.into())
            }
            _ => {
                self.standard(Standard::Free, &operands![start]);
                self.emit(Op::Fill, &[], &operands![file, 0, FILE_END + 4]);
                Held::Nothing
            }
        }
    }
}

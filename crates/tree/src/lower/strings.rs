//! The library's routines on strings. A string is a cell for each character, then a zero cell.

use rootstock_machine::standard::Standard;
use rootstock_machine::{Data, Op, Operand, Register, Symbol, operands};

use super::CELL;
use super::library::Writer;
use super::sanitize::Contents;

/// The significant digits of a float's text, and the most bytes that it takes.
const FLOAT_DIGITS: i32 = 12;
const FLOAT_BYTES: usize = 28;

impl Writer<'_> {
    /// The bytes of a string's characters.
    pub fn measure(&mut self, string: Register) -> Register {
        let code = &mut self.code;
        let (bytes, next) = (code.word(Op::Set, &operands![-CELL]), code.label());
        code.place(next);
        code.emit(Op::Add, &[bytes], &operands![bytes, CELL]);
        let character = code.word(Op::LoadAligned, &operands![string, bytes]);
        code.emit(Op::JumpNe, &[], &operands![character, 0, next]);
        bytes
    }

    /// A new string, with its end but not yet its `bytes` of characters.
    fn new_string(&mut self, bytes: Operand) -> Register {
        let size = self.code.word(Op::Add, &operands![bytes, CELL]);
        let string = self.allocate(size, Contents::Text);
        self.code.emit(Op::Store, &[], &operands![string, bytes, 0]);
        string
    }

    /// Most strings are short, and for them this loop is quicker than a `COPY`.
    fn copy(&mut self, to: Register, from: Register, bytes: Register) {
        let code = &mut self.code;
        let (at, next, done) = (code.word(Op::Set, &operands![0]), code.label(), code.label());
        code.emit(Op::JumpEq, &[], &operands![bytes, 0, done]);
        code.place(next);
        let character = code.word(Op::LoadAligned, &operands![from, at]);
        code.emit(Op::Store, &[], &operands![to, at, character]);
        code.emit(Op::Add, &[at], &operands![at, CELL]);
        code.emit(Op::JumpNe, &[], &operands![at, bytes, next]);
        code.place(done);
    }

    fn one_character(&mut self, character: Register) -> Register {
        let string = self.new_string(CELL.into());
        self.code.emit(Op::Store, &[], &operands![string, 0, character]);
        string
    }

    pub fn getchar(&mut self) -> Option<Register> {
        let (byte, got_one) = (self.standard(Standard::ReadByte, &[])?, self.code.label());
        self.code.emit(Op::JumpGe, &[], &operands![byte, 0, got_one]);
        let empty = self.new_string(0.into());
        self.code.emit(Op::Return, &[], &operands![empty]);
        self.code.place(got_one);
        Some(self.one_character(byte))
    }

    pub fn ord(&mut self, string: Register) -> Register {
        let first = self.code.word(Op::LoadAligned, &operands![string, 0]);
        self.code.word(Op::Select, &operands![first, first, -1])
    }

    pub fn chr(&mut self, number: Register) -> Register {
        let message = "chr: character out of range\nthe argument is {}, and must be 0 to 255";
        self.trap_if(Op::JumpUGt, operands![number, 255], message, &operands![number]);
        self.one_character(number)
    }

    pub fn concat(&mut self, left: Register, right: Register) -> Register {
        let (left_bytes, right_bytes) = (self.measure(left), self.measure(right));
        let bytes = self.code.word(Op::Add, &operands![left_bytes, right_bytes]);
        self.trap_if(Op::JumpLt, operands![bytes, 0], "out of memory: no string can be this long", &[]);
        let string = self.new_string(bytes.into());
        self.copy(string, left, left_bytes);
        let middle = self.code.word(Op::Add, &operands![string, left_bytes]);
        self.copy(middle, right, right_bytes);
        string
    }

    /// Reads the string only as far as the part that it takes.
    pub fn substring(&mut self, string: Register, first: Register, length: Register) -> Register {
        let text = self.runtime.text("substring: arguments out of bounds\nthe start is {}, and the length {}");
        let code = &mut self.code;
        let (outside, next, inside) =
            (code.cold(&[(Op::Trap, &operands![text, first, length])]), code.label(), code.label());
        for argument in [first, length] {
            code.emit(Op::JumpUGe, &[], &operands![argument, i32::MAX / CELL, outside]);
        }
        let [skipped, bytes] = [first, length].map(|cells| code.word(Op::Shl, &operands![cells, 2]));
        let (end, at) = (code.word(Op::Add, &operands![skipped, bytes]), code.word(Op::Set, &operands![0]));
        code.emit(Op::JumpEq, &[], &operands![end, 0, inside]);
        code.place(next);
        let character = code.word(Op::LoadAligned, &operands![string, at]);
        code.emit(Op::JumpEq, &[], &operands![character, 0, outside]);
        code.emit(Op::Add, &[at], &operands![at, CELL]);
        code.emit(Op::JumpNe, &[], &operands![at, end, next]);
        code.place(inside);
        let start = code.word(Op::Add, &operands![string, skipped]);
        let part = self.new_string(bytes.into());
        self.copy(part, start, bytes);
        part
    }

    /// The first characters at which two strings differ, or the two ends.
    pub fn first_difference(&mut self, left: Register, right: Register) -> [Register; 2] {
        let code = &mut self.code;
        let (at, next, found) = (code.word(Op::Set, &operands![0]), code.label(), code.label());
        code.place(next);
        let [x, y] = [left, right].map(|string| code.word(Op::LoadAligned, &operands![string, at]));
        code.emit(Op::JumpNe, &[], &operands![x, y, found]);
        code.emit(Op::Add, &[at], &operands![at, CELL]);
        code.emit(Op::JumpNe, &[], &operands![x, 0, next]);
        code.place(found);
        [x, y]
    }

    pub fn string_of_int(&mut self, number: Register) -> Register {
        let code = &mut self.code;
        let (count, write) = (code.label(), code.label());
        let negative = code.word(Op::Lt, &operands![number, 0]);
        let (bytes, magnitude) = (code.word(Op::Shl, &operands![negative, 2]), code.word(Op::Abs, &operands![number]));
        let rest = code.word(Op::Set, &operands![magnitude]);
        code.place(count);
        code.emit(Op::Add, &[bytes], &operands![bytes, CELL]);
        code.emit(Op::UDiv, &[rest], &operands![rest, 10]);
        code.emit(Op::JumpNe, &[], &operands![rest, 0, count]);

        let string = self.new_string(bytes.into());
        let code = &mut self.code;
        // The first digit covers this, unless the number is negative.
        code.emit(Op::Store, &[], &operands![string, 0, i32::from(b'-')]);
        code.place(write);
        code.emit(Op::Sub, &[bytes], &operands![bytes, CELL]);
        let digit = code.word(Op::URem, &operands![magnitude, 10]);
        code.emit(Op::Add, &[digit], &operands![digit, i32::from(b'0')]);
        code.emit(Op::Store, &[], &operands![string, bytes, digit]);
        code.emit(Op::UDiv, &[magnitude], &operands![magnitude, 10]);
        code.emit(Op::JumpNe, &[], &operands![magnitude, 0, write]);
        string
    }

    /// As OCaml's: `%.12g`, with a point added to what would look like an integer.
    pub fn string_of_float(&mut self, number: Register) -> Option<Register> {
        let buffer = Data::new(Symbol::private("tree.float_text"), CELL as u32, vec![0; FLOAT_BYTES]);
        let buffer = self.runtime.module.add_data(buffer);
        let length = self.standard(Standard::FormatFloat, &operands![buffer, number, FLOAT_DIGITS])?;
        let code = &mut self.code;
        let (scan, complete, widen) = (code.label(), code.label(), code.label());
        let at = code.word(Op::Set, &operands![0]);
        code.place(scan);
        let byte = code.word(Op::Load8, &operands![buffer, at]);
        code.emit(Op::JumpGt, &[], &operands![byte, i32::from(b'9'), complete]);
        code.emit(Op::JumpEq, &[], &operands![byte, i32::from(b'.'), complete]);
        code.emit(Op::Add, &[at], &operands![at, 1]);
        code.emit(Op::JumpLt, &[], &operands![at, length, scan]);
        code.emit(Op::Store8, &[], &operands![buffer, length, i32::from(b'.')]);
        code.emit(Op::Add, &[length], &operands![length, 1]);
        code.place(complete);

        let bytes = code.word(Op::Shl, &operands![length, 2]);
        let string = self.new_string(bytes.into());
        let code = &mut self.code;
        code.place(widen);
        code.emit(Op::Sub, &[length], &operands![length, 1]);
        code.emit(Op::Sub, &[bytes], &operands![bytes, CELL]);
        code.emit(Op::Load8, &[byte], &operands![buffer, length]);
        code.emit(Op::Store, &[], &operands![string, bytes, byte]);
        code.emit(Op::JumpNe, &[], &operands![length, 0, widen]);
        Some(string)
    }
}

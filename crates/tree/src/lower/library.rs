//! The run-time library, as RVM code. It has no spans, so its errors show at the user's call.

use rootstock_machine::standard::{STDERR, STDOUT, Standard};
use rootstock_machine::{FunctionId, Kind, Op, Operand, Register, Signature, operands};

use super::CELL;
use super::code::Code;
use super::runtime::Runtime;
use super::sanitize::Contents;
use crate::builtin::Builtin;

/// The bytes of an array that are written a cell at a time. The rest is copied from them.
const STORED_BYTES: i32 = 256;

/// The most bytes that one such copy takes, so that its source stays in the cache.
const COPIED_BYTES: i32 = 16 << 10;

/// A library routine that is being written.
pub(super) struct Writer<'a> {
    pub runtime: &'a mut Runtime,
    pub code: Code,
    /// The last parameter of a routine that allocates.
    sp: Register,
}

impl Runtime {
    /// The function for a builtin. One that allocates takes `sp` after its arguments.
    pub fn builtin(&mut self, builtin: Builtin) -> FunctionId {
        self.function(builtin.name(), |runtime| {
            let mut parameters: Vec<Kind> = builtin.parameters().iter().map(|sort| sort.type_().kind()).collect();
            let sp = Register(parameters.len() as u32);
            parameters.extend(builtin.allocates().then_some(Kind::I32));
            let results = builtin.result().iter().map(|sort| sort.type_().kind()).collect();
            let mut writer = Writer { runtime, code: Code::new(Signature { parameters, results }), sp };
            let result = writer.body(builtin).map(Operand::from);
            writer.code.emit(Op::Return, &[], result.as_slice());
            writer.code
        })
    }
}

impl Writer<'_> {
    fn body(&mut self, builtin: Builtin) -> Option<Register> {
        let [a, b, c] = [0, 1, 2].map(Register);
        match builtin {
            Builtin::Print | Builtin::PrintErr => {
                let stream = if builtin == Builtin::Print { STDOUT } else { STDERR };
                let address = self.code.word(Op::And, &operands![a, -CELL]);
                self.standard(Standard::WriteString, &operands![stream, address, CELL])
            }
            Builtin::PrintInt => {
                let wide = self.code.register(Kind::I64);
                self.code.emit(Op::Extend, &[wide], &operands![a]);
                self.standard(Standard::WriteInt, &operands![STDOUT, wide])
            }
            Builtin::Flush => self.standard(Standard::Flush, &[]),
            Builtin::Exit => {
                let status = self.code.word(Op::And, &operands![a, 0xff]);
                self.standard(Standard::Exit, &operands![status])
            }
            Builtin::Not => Some(self.code.word(Op::Eq, &operands![a, 0])),
            Builtin::FloatOfInt => {
                let float = self.code.register(Kind::F64);
                self.code.emit(Op::ToFloat, &[float], &operands![a]);
                Some(float)
            }
            Builtin::Malloc => Some(self.malloc(a)),
            Builtin::InitArray => Some(self.init_array(a, b)),
            Builtin::Getchar => self.getchar(),
            Builtin::Ord => Some(self.ord(a)),
            Builtin::Chr => Some(self.chr(a)),
            Builtin::Size => {
                let bytes = self.measure(a);
                Some(self.code.word(Op::Shr, &operands![bytes, 2]))
            }
            Builtin::Concat => Some(self.concat(a, b)),
            Builtin::Substring => Some(self.substring(a, b, c)),
            Builtin::Strcmp => {
                let [x, y] = self.first_difference(a, b);
                let (above, below) =
                    (self.code.word(Op::Gt, &operands![x, y]), self.code.word(Op::Lt, &operands![x, y]));
                Some(self.code.word(Op::Sub, &operands![above, below]))
            }
            Builtin::Streq => {
                let [x, y] = self.first_difference(a, b);
                Some(self.code.word(Op::Eq, &operands![x, y]))
            }
            Builtin::StringOfInt => Some(self.string_of_int(a)),
            Builtin::StringOfFloat => self.string_of_float(a),
        }
    }

    /// Calls a function of the standard module that gives a word or nothing.
    pub fn standard(&mut self, function: Standard, arguments: &[Operand]) -> Option<Register> {
        let result = function.declaration().results.first().map(|&kind| self.code.register(kind));
        let inputs = [&operands![self.runtime.standard(function)], arguments].concat();
        self.code.emit(Op::Call, result.as_slice(), &inputs);
        result
    }

    pub fn allocate(&mut self, bytes: impl Into<Operand>, contents: Contents) -> Register {
        self.runtime.allocate(&mut self.code, bytes.into(), self.sp, contents)
    }

    /// Traps with a message, which `shown` fills in, if the compare-and-branch `op` is taken.
    pub fn trap_if(&mut self, op: Op, compared: [Operand; 2], message: &str, shown: &[Operand]) {
        let trap = [&operands![self.runtime.text(message)], shown].concat();
        self.code.trap_if(op, compared, &trap);
    }

    /// `bytes`, or a cell if that is zero: no two blocks have one address.
    fn at_least_a_cell(&mut self, bytes: Register) -> Register {
        self.code.word(Op::Select, &operands![bytes, bytes, CELL])
    }

    fn malloc(&mut self, bytes: Register) -> Register {
        self.trap_if(Op::JumpLt, operands![bytes, 0], "malloc: the size is negative\nit is {}", &operands![bytes]);
        let padded = self.code.word(Op::Add, &operands![bytes, CELL - 1]);
        let rounded = self.code.word(Op::And, &operands![padded, -CELL]);
        let size = self.at_least_a_cell(rounded);
        self.allocate(size, Contents::Record)
    }

    fn init_array(&mut self, count: Register, value: Register) -> Register {
        let shown = operands![count];
        self.trap_if(Op::JumpLt, operands![count, 0], "init_array: the size is negative\nit is {}", &shown);
        self.trap_if(
            Op::JumpGt,
            operands![count, i32::MAX / CELL],
            "out of memory: no array can have {} cells",
            &shown,
        );
        let bytes = self.code.word(Op::Shl, &operands![count, 2]);
        let size = self.at_least_a_cell(bytes);
        let array = self.allocate(size, Contents::Array);

        let code = &mut self.code;
        let (store, copy, full) = (code.label(), code.label(), code.label());
        let done = code.word(Op::Set, &operands![0]);
        code.place(store);
        code.emit(Op::JumpGe, &[], &operands![done, bytes, full]);
        code.emit(Op::Store, &[], &operands![array, done, value]);
        code.emit(Op::Add, &[done], &operands![done, CELL]);
        code.emit(Op::JumpLt, &[], &operands![done, STORED_BYTES, store]);
        code.place(copy);
        let chunk = code.word(Op::Sub, &operands![bytes, done]);
        for limit in operands![done, COPIED_BYTES] {
            let over = code.word(Op::Gt, &operands![chunk, limit]);
            code.emit(Op::Select, &[chunk], &operands![over, limit, chunk]);
        }
        let next = code.word(Op::Add, &operands![array, done]);
        code.emit(Op::Copy, &[], &operands![next, array, chunk]);
        code.emit(Op::Add, &[done], &operands![done, chunk]);
        code.emit(Op::JumpLt, &[], &operands![done, bytes, copy]);
        code.place(full);
        array
    }
}

//! A function as it is stored: a VALUES block and a CODE stream.
//!
//! ```text
//! [prefix] opcode [result count] [input count] results… inputs…
//! ```
//!
//! Each count and operand is one byte; after the prefix `WIDE` two, and after `WIDER` four, little
//! endian. A count is there only if the table lets that list grow. An operand below the number of
//! registers names that register, and the numbers above go on through the VALUES block.

use rootstock_source::{Diagnostic, Span};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::{Body, Instruction, Kind, Label, Op, Operand, Register, Signature, Value};

const WIDE: u8 = 0xfe;
const WIDER: u8 = 0xff;

/// The `rel_addr` of a label that marks no place, or two.
const NOWHERE: u32 = u32::MAX;

/// An encoded function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Code {
    /// The kind of each register.
    pub registers: Vec<Kind>,
    /// The source's names for registers.
    pub register_names: Vec<(Register, Box<str>)>,
    /// The VALUES block. Here a label is an offset into `bytes`.
    pub values: Vec<Value>,
    /// The CODE stream.
    pub bytes: Vec<u8>,
    /// The source of each instruction.
    pub spans: Vec<Span>,
}

impl Code {
    /// Encodes a function. Instructions that use the same value share its entry.
    pub fn encode(body: &Body) -> Code {
        let mut code = Code {
            registers: body.registers.clone(),
            register_names: body.register_names.clone(),
            values: Vec::with_capacity(body.instructions.len() / 2),
            bytes: Vec::with_capacity(4 * body.instructions.len()),
            spans: Vec::with_capacity(body.instructions.len()),
        };
        let mut entries = FxHashMap::with_capacity_and_hasher(body.instructions.len() / 2, FxBuildHasher);
        let mut offsets = vec![None; body.label_count as usize];
        let mut fields = SmallVec::<u32, 8>::new();
        for instruction in &body.instructions {
            if let Some(offset) = instruction.marks().and_then(|label| offsets.get_mut(label.index())) {
                *offset = Some(if offset.is_none() { code.bytes.len() as u32 } else { NOWHERE });
                continue;
            }
            let info = instruction.op.info();
            let counts = (usize::from(instruction.result_count), instruction.inputs().len());
            // A miscount would shift every byte after it, so it becomes an opcode that is refused.
            let fits = |count: usize, fixed: &[_], more: Option<_>| {
                count == fixed.len() || count > fixed.len() && more.is_some()
            };
            let well_formed =
                fits(counts.0, info.results, info.more_results) && fits(counts.1, info.inputs, info.more_inputs);
            fields.clear();
            fields.extend(info.more_results.map(|_| counts.0 as u32));
            fields.extend(info.more_inputs.map(|_| counts.1 as u32));
            fields.extend(instruction.operands.iter().map(|&operand| match operand {
                Operand::Register(register) if register.index() < body.registers.len() => register.0,
                Operand::Register(_) => u32::MAX,
                Operand::Value(value) => *entries.entry(value).or_insert_with(|| {
                    code.values.push(value);
                    (body.registers.len() + code.values.len() - 1) as u32
                }),
            }));
            code.push(if well_formed { instruction.op } else { Op::Label }, &fields);
            code.spans.push(instruction.span);
        }
        for value in &mut code.values {
            if let Value::Label(label) = value {
                *label = Label(offsets.get(label.index()).copied().flatten().unwrap_or(NOWHERE));
            }
        }
        code
    }

    fn push(&mut self, op: Op, fields: &[u32]) {
        match fields.iter().copied().max().unwrap_or(0) {
            0..=0xff => {
                self.bytes.push(op as u8);
                self.bytes.extend(fields.iter().map(|&field| field as u8));
            }
            0x100..=0xffff => {
                self.bytes.extend([WIDE, op as u8]);
                self.bytes.extend(fields.iter().flat_map(|&field| (field as u16).to_le_bytes()));
            }
            _ => {
                self.bytes.extend([WIDER, op as u8]);
                self.bytes.extend(fields.iter().flat_map(|field| field.to_le_bytes()));
            }
        }
    }

    /// Decodes a function. Labels are numbered in the order of their places.
    ///
    /// # Errors
    /// If the bytes are not instructions, or name what is not there. Any other fault is left for
    /// the verifier.
    pub fn decode(&self, signature: &Signature) -> Result<Body, Box<Diagnostic>> {
        Ok(Body { register_names: self.register_names.clone(), ..self.decode_unnamed(signature)? })
    }

    /// [`decode`](Code::decode), without the names of the registers.
    ///
    /// # Errors
    /// The same.
    pub fn decode_unnamed(&self, signature: &Signature) -> Result<Body, Box<Diagnostic>> {
        let mut places: Vec<u32> =
            self.values.iter().filter_map(|&value| Some(Operand::from(value).label()?.0)).collect();
        places.sort_unstable();
        places.dedup();
        let registers = (0..self.registers.len() as u32).map(|index| Operand::from(Register(index)));
        let values = self.values.iter().map(|&value| match value {
            Value::Label(offset) => Label(places.partition_point(|&place| place < offset.0) as u32).into(),
            other => Operand::from(other),
        });
        let mut reader = Reader { bytes: &self.bytes, at: 0, operands: registers.chain(values).collect() };

        let mut instructions = Vec::with_capacity(self.spans.len() + places.len());
        let mut spans = self.spans.iter().copied();
        let mut placed = 0;
        loop {
            if places.get(placed) == Some(&(reader.at as u32)) {
                instructions.push(Instruction::label(Label(placed as u32)));
                placed += 1;
            }
            if reader.at == self.bytes.len() {
                break;
            }
            let span = spans.next().unwrap_or(Span::NONE);
            reader.instruction(span, &mut instructions).map_err(|fault| Diagnostic::error(span, fault))?;
        }
        if let Some(stray) = instructions
            .iter()
            .find(|jump| placed < places.len() && jump.operands.contains(&Label(placed as u32).into()))
        {
            return Err(Diagnostic::error(stray.span, "this rel_addr does not mark exactly one instruction").into());
        } else if placed < places.len() {
            return Err(Diagnostic::error(Span::NONE, "a rel_addr does not mark an instruction").into());
        }
        Ok(Body {
            signature: signature.clone(),
            registers: self.registers.clone(),
            register_names: Vec::new(),
            label_count: places.len() as u32,
            instructions,
            inlined: Vec::new(),
        })
    }
}

const CUT: &str = "the code ends inside an instruction";

#[inline]
fn little_endian<const WIDTH: usize>(bytes: &[u8; WIDTH]) -> usize {
    bytes.iter().rev().fold(0, |field, &byte| field << 8 | usize::from(byte))
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    /// What each operand number stands for.
    operands: Vec<Operand>,
}

impl Reader<'_> {
    #[inline]
    fn field<const WIDTH: usize>(&mut self) -> Result<usize, &'static str> {
        let bytes = self.bytes[self.at..].first_chunk::<WIDTH>().ok_or(CUT)?;
        self.at += WIDTH;
        Ok(little_endian(bytes))
    }

    #[inline]
    fn instruction(&mut self, span: Span, out: &mut Vec<Instruction>) -> Result<(), &'static str> {
        match self.field::<1>()? as u8 {
            WIDE => self.field::<1>().and_then(|opcode| self.after_opcode::<2>(opcode, span, out)),
            WIDER => self.field::<1>().and_then(|opcode| self.after_opcode::<4>(opcode, span, out)),
            opcode => self.after_opcode::<1>(opcode.into(), span, out),
        }
    }

    #[inline]
    fn after_opcode<const WIDTH: usize>(
        &mut self,
        opcode: usize,
        span: Span,
        out: &mut Vec<Instruction>,
    ) -> Result<(), &'static str> {
        let op = *Op::ALL.get(opcode).ok_or("this is no instruction")?;
        let info = op.info();
        let results = if info.more_results.is_some() { self.field::<WIDTH>()? } else { info.results.len() };
        let inputs = if info.more_inputs.is_some() { self.field::<WIDTH>()? } else { info.inputs.len() };
        if op == Op::Label || results < info.results.len() || inputs < info.inputs.len() {
            return Err("this instruction has the wrong number of operands");
        }
        let result_count = u16::try_from(results).map_err(|_| "this instruction has too many results")?;
        let end = (results + inputs).saturating_mul(WIDTH).saturating_add(self.at);
        let (numbers, _) = self.bytes.get(self.at..end).ok_or(CUT)?.as_chunks::<WIDTH>();
        self.at = end;
        // It is filled in where it lies: copying what has just been written in pieces stalls the processor.
        let instruction =
            out.push_mut(Instruction { op, result_count, inlined: None, span, operands: SmallVec::new() });
        for number in numbers.iter().map(little_endian) {
            instruction.operands.push(*self.operands.get(number).ok_or("an operand names no register and no value")?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, operands};

    /// A loop that adds `count` different constants.
    fn sum_of(count: i32) -> Body {
        let mut code = Builder::new(Signature::new([Kind::I32], [Kind::I32]));
        let (sum, top) = (code.parameter(0), code.label());
        code.place(top);
        (0..count).for_each(|term| code.emit(Op::Add, &[sum], &operands![sum, term]));
        code.emit(Op::JumpLt, &[], &operands![sum, 0, top]);
        code.emit(Op::Return, &[], &operands![sum]);
        code.finish()
    }

    #[test]
    fn operands_are_single_bytes_and_values_are_shared() {
        let code = Code::encode(&sum_of(1));
        assert_eq!(code.values, [Value::I32(0), Value::Label(Label(0))]);
        assert_eq!(code.bytes, [Op::Add as u8, 0, 0, 1, Op::JumpLt as u8, 0, 1, 2, Op::Return as u8, 1, 0]);
    }

    #[test]
    fn every_width_decodes_to_what_was_encoded() {
        let body = sum_of(70_000);
        assert_eq!(Code::encode(&body).decode(&body.signature).unwrap(), body);
    }

    #[test]
    fn cut_code_is_refused() {
        let body = sum_of(1);
        let mut code = Code::encode(&body);
        code.bytes.pop();
        assert_eq!(code.decode(&body.signature).unwrap_err().message, "the code ends inside an instruction");
    }
}

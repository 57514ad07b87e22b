//! Making a module count how often each of its instructions runs.
//!
//! A counter stands wherever the count may differ from that of the instruction before: at a label,
//! and after a branch or anything else that may not go on. The counters are static data.

use rootstock_machine::{
    Body, Builder, Data, Definition, Effect, Flow, Instruction, Kind, Module, Op, Operand, Register, Signature, Slot,
    Symbol, Verified, operands, verify,
};
use rootstock_runtime::{Caller, Stop, Typed};
use rootstock_source::{Diagnostic, Sources, Span};

/// The export that gives the address of the counters.
const LOCATE: &str = "rootstock.counters";

const COUNTER_BYTES: u32 = 8;

/// A function as it was written, with a number for each instruction.
pub(crate) struct Counted<T> {
    pub symbol: Symbol,
    pub body: Body,
    /// For its entry.
    pub calls: T,
    /// For each instruction.
    pub runs: Vec<T>,
    /// For each instruction, going on to the next.
    pub passes: Vec<T>,
}

/// Which counter counts what.
pub struct Counters {
    functions: Vec<Counted<u32>>,
    count: u32,
    sources: Sources,
}

/// How often each instruction has run.
pub struct Counts {
    pub(crate) functions: Vec<Counted<u64>>,
    pub(crate) sources: Sources,
}

impl Counters {
    /// Adds counters to a linked module.
    ///
    /// # Errors
    /// If the module would pass a limit.
    pub fn add(module: Verified) -> Result<(Verified, Counters), Vec<Diagnostic>> {
        let is_shared = module.uses(Op::Spawn);
        let mut module: Module = module.into_module();
        let table = module.add_data(Data::new(Symbol::private(LOCATE), COUNTER_BYTES, Vec::new()));
        let mut counters = Counters { functions: Vec::new(), count: 0, sources: module.sources.clone() };
        for function in &mut module.functions {
            if let Definition::Code(code) = &mut function.definition {
                let body = code.decode(&function.signature).map_err(|error| vec![*error])?;
                let counting = counters.weave(function.symbol.clone(), body, table.into(), is_shared);
                **code = rootstock_machine::Code::encode(&counting);
            }
        }
        module.data[table.index()].size = counters.count * COUNTER_BYTES;

        let signature = Signature::new([], [Kind::I32]);
        let (locate, mut code) = (module.declare(Symbol::export(LOCATE), signature.clone()), Builder::new(signature));
        code.emit(Op::Return, &[], &operands![table]);
        module.define(locate, &code.finish());
        Ok((verify(module)?, counters))
    }

    /// Gives a body with counters, and notes where they are.
    fn weave(&mut self, symbol: Symbol, body: Body, table: Operand, is_shared: bool) -> Body {
        let mut woven = Body { instructions: Vec::new(), ..body.clone() };
        let sum: Register = woven.add_register(Kind::I64);
        let mut count = |code: &mut Vec<Instruction>| {
            let offset = Operand::from((self.count * COUNTER_BYTES) as i32);
            let mut emit =
                |op, results: &[_], inputs: &[_]| code.push(Instruction::new(op, results, inputs, Span::NONE));
            if is_shared {
                emit(Op::AtomicAdd, &[sum], &operands![table, offset, 1_i64]);
            } else {
                emit(Op::Load, &[sum], &[table, offset]);
                emit(Op::Add, &[sum], &operands![sum, 1_i64]);
                emit(Op::Store, &[], &operands![table, offset, sum]);
            }
            self.count += 1;
            self.count - 1
        };
        let calls = count(&mut woven.instructions);
        let (mut current, mut runs, mut passes) = (calls, Vec::new(), Vec::new());
        // Whether an instruction since the last counter may have trapped.
        let mut is_unsure = false;
        for instruction in &body.instructions {
            let info = instruction.op.info();
            if is_unsure && matches!(info.flow, Flow::Branch | Flow::Jump) {
                current = count(&mut woven.instructions);
            }
            runs.push(current);
            woven.instructions.push(instruction.clone());
            is_unsure |= info.effect != Effect::Pure;
            if instruction.op == Op::Label
                || info.flow == Flow::Branch
                || info.flow == Flow::Next && info.inputs.contains(&Slot::Callee)
            {
                (current, is_unsure) = (count(&mut woven.instructions), false);
            }
            passes.push(current);
        }
        self.functions.push(Counted { symbol, body, calls, runs, passes });
        woven
    }

    /// Reads the counters of a machine that has run the module.
    ///
    /// # Errors
    /// If the machine has not loaded it.
    pub fn read(self, machine: &mut dyn Caller) -> Result<Counts, Stop> {
        let locate = Typed::<(), i32>::named(machine, LOCATE).map_err(|error| Stop::error(error.message))?;
        let table = locate.call(machine, ())?;
        let bytes = machine.memory().bytes(table as u32, self.count * COUNTER_BYTES)?;
        let value = |counter: u32| u64::from_le_bytes(bytes.as_chunks().0[counter as usize]);
        let values = |counters: Vec<u32>| counters.into_iter().map(value).collect();
        let functions = self.functions.into_iter().map(|Counted { symbol, body, calls, runs, passes }| Counted {
            symbol,
            body,
            calls: value(calls),
            runs: values(runs),
            passes: values(passes),
        });
        Ok(Counts { functions: functions.collect(), sources: self.sources })
    }
}

impl Counted<u64> {
    /// Whether the first instruction from a position on has run.
    pub fn has_reached(&self, position: usize) -> bool {
        let first = (position..self.runs.len()).find(|&at| self.body.instructions[at].op != Op::Label);
        first.is_some_and(|first| self.runs[first] > 0)
    }

    /// How often the instruction at a position has jumped.
    pub fn jumps(&self, position: usize) -> u64 {
        match self.body.instructions[position].op.info().flow {
            Flow::Branch => self.runs[position].saturating_sub(self.passes[position]),
            Flow::Jump => self.runs[position],
            Flow::Next | Flow::Leave => 0,
        }
    }
}

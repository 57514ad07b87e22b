//! From a [`Program`] to an RVM module.
//!
//! A routine becomes a function, and a temp a register. Guest memory is laid out as OVM's is:
//!
//! ```text
//! 0   4                                                            the end
//! nil │ string literals │ heap →   heap_top       sp   ← stack   fp │
//! ```

mod call;
mod code;
mod expression;
mod library;
pub(crate) mod probe;
mod routine;
mod runtime;
pub(crate) mod sanitize;
mod statement;
mod strings;
mod survey;
mod temps;

use rootstock_machine::standard::Standard;
use rootstock_machine::{Data, DataId, FunctionId, Kind, Module, Op, Operand, Register, Signature, Symbol, operands};
use rootstock_source::Span;

use self::code::Code;
pub use self::probe::Detail;
use self::routine::Lowering;
use self::runtime::Runtime;
pub use self::sanitize::Shadow;
pub(crate) use self::survey::{Survey, survey};
use crate::analysis::{FrameUse, Frames, Interface, Types, interfaces};
use crate::program::Program;
use crate::syntax::Type;

/// Words are signed, so a higher address could not be compared.
pub const MAX_MEMORY_BYTES: u64 = 2 << 30;

/// The bytes of a cell of memory.
pub(crate) const CELL: i32 = 4;

/// What a module does besides running the program. By default, nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Instrumentation {
    /// Reports what it evaluates to an observer.
    pub probes: Option<Detail>,
    /// Checks each access against this shadow of memory, and each return.
    pub sanitize: Option<Shadow>,
}

/// What is settled for the whole program before any routine is lowered.
struct Plan<'a> {
    program: &'a Program,
    instrumentation: Instrumentation,
    types: Types,
    interfaces: Vec<Interface>,
    frames: Frames,
}

/// Lowers a program. Whatever is wrong with it becomes a trap at that place.
pub fn lower(program: &Program, instrumentation: Instrumentation) -> Module {
    program.ast.with_stack(|| {
        let plan = Plan::new(program, instrumentation);
        let mut lowering = Lowering::new(&plan);
        for index in 0..program.routines.len() {
            lowering.define(index);
        }
        lowering.define_entry();
        lowering.runtime.module
    })
}

impl<'a> Plan<'a> {
    fn new(program: &'a Program, instrumentation: Instrumentation) -> Plan<'a> {
        let least = match instrumentation {
            Instrumentation { probes: Some(Detail::Nodes), .. } => FrameUse::ALL,
            Instrumentation { sanitize: Some(_), .. } => FrameUse::NEEDS_BOTH,
            _ => FrameUse::default(),
        };
        let types = Types::new(program);
        let (interfaces, frames) = (interfaces(program, &types), Frames::new(program, least));
        Plan { program, instrumentation, types, interfaces, frames }
    }

    /// ```text
    /// (arguments…, how many were given…, fp?, sp?): (rv?, fv?, fp?, sp?, whether a result was set?)
    /// ```
    fn signature(&self, routine: usize) -> Signature {
        let (interface, frame) = (&self.interfaces[routine], self.frames.uses[routine]);
        let arguments = interface.parameters.iter().map(|parameter| parameter.type_.kind());
        let words = |count: usize| std::iter::repeat_n(Kind::I32, count);
        let parameters = arguments.chain(words(interface.counted().count() + frame.needed().count()));
        let extra = frame.changed().count() + usize::from(self.instrumentation.sanitize.is_some());
        Signature {
            parameters: parameters.collect(),
            results: interface.results().map(Type::kind).chain(words(extra)).collect(),
        }
    }

    /// A module in which each routine is the function with its index, and the data of each literal.
    fn declare(&self) -> (Runtime, Vec<DataId>) {
        let Plan { program, instrumentation, .. } = self;
        let ast = &program.ast;
        let mut module = Module { sources: ast.sources(), max_memory: Some(MAX_MEMORY_BYTES), ..Module::default() };
        module.functions.reserve(program.routines.len() + 8);
        for (index, routine) in program.routines.iter().enumerate() {
            module.declare(Symbol::private(program.title(routine)).at(ast.span(routine.entry)), self.signature(index));
        }
        let gap = instrumentation.sanitize.map_or(0, |shadow| shadow.prepare(&mut module));
        let mut order: Vec<usize> = (0..ast.literals.len()).collect();
        order.sort_by_key(|&index| ast.spelling(ast.literals[index].name));
        let mut literals = vec![DataId(0); order.len()];
        for index in order {
            let literal = &ast.literals[index];
            let cells = literal.text.iter().chain(&[0]).flat_map(|&character| u32::from(character).to_le_bytes());
            let symbol = Symbol::private(ast.spelling(literal.name)).at(ast.span(program.label(literal.name).node));
            let mut data = Data::new(symbol, CELL as u32, cells.collect());
            data.size += gap;
            literals[index] = module.add_data(data);
        }
        (Runtime::new(module, instrumentation.sanitize), literals)
    }
}

impl Lowering<'_> {
    /// Defines the function that lays out the heap and the stack, and calls `main`.
    fn define_entry(&mut self) {
        let Plan { program, interfaces, frames, .. } = self.plan;
        self.code = Code::new(Signature::default());
        let (start, size) = (self.code.register(Kind::I32), self.code.register(Kind::I32));
        self.code.emit(Op::Call, &[start, size], &operands![self.runtime.standard(Standard::ClaimMemory)]);
        let end = self.code.word(Op::Add, &operands![start, size]);
        let sp = self.code.word(Op::Sub, &operands![end, CELL]);
        self.code.emit(Op::And, &[sp], &operands![sp, -CELL]);
        self.start_sanitizer(sp);
        self.code.emit(Op::Put, &[], &operands![self.runtime.heap_top, start]);
        self.probe_start(sp);
        match program.main() {
            Some(main) => {
                let interface = &interfaces[main];
                let mut inputs = vec![Operand::from(FunctionId(main as u32))];
                inputs.extend(interface.parameters.iter().map(|parameter| expression::zero(parameter.type_)));
                inputs.extend(interface.counted().map(|type_| Operand::from(i32::from(type_ == Type::Int))));
                inputs.extend(frames.uses[main].needed().map(|_| Operand::from(sp)));
                let kinds = self.plan.signature(main).results;
                let results: Vec<Register> = kinds.into_iter().map(|kind| self.code.register(kind)).collect();
                self.code.emit(Op::Call, &results, &inputs);
                self.code.emit(Op::Return, &[], &[]);
            }
            None => self.fail(program.missing_main()),
        }
        self.code.span = Span::NONE;
        let module = &mut self.runtime.module;
        let entry = module.declare(Symbol::private("tree.start"), Signature::default());
        module.define(entry, self.code.finish());
        module.entry = Some(entry);
    }
}

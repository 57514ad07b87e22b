//! The modules loaded into a machine, with one numbering for all their functions.

mod data;
mod load;
mod lower;
mod rows;

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use rootstock_machine::standard::Standard;
use rootstock_machine::{Definition, FunctionId, Signature, Value, Verified};
use rootstock_source::Sources;
use rustc_hash::FxHashMap;

pub use self::load::Loaded;
pub use self::rows::Row;
use self::rows::{CODE_VALUE_BASE, Rows, code_value};
use crate::heap::Descriptors;
use crate::runtime::lock;
use crate::{Cause, Context, Function, HostFunction, Lines, Observer};

/// A module, with what each of its own numbers means in the machine.
#[derive(Debug)]
struct Placed {
    module: Verified,
    functions: Vec<FunctionId>,
    data: Vec<u32>,
    dynamics: Vec<u32>,
    first_source: u32,
    first_text: u32,
    first_variable: u32,
}

impl Placed {
    /// A value in the machine's numbering, with addresses as the numbers that they are.
    fn resolve(&self, value: Value) -> Value {
        match value {
            Value::Code(function) => Value::Code(self.functions[function.index()]),
            Value::Data(data) => Value::I32(self.data[data.index()] as i32),
            other => other,
        }
    }

    /// The bits of a number, an address or a code value.
    fn word(&self, value: Value) -> u64 {
        match self.resolve(value) {
            Value::Code(function) => code_value(function).into(),
            other => other.word().unwrap_or(0),
        }
    }
}

/// What runs when a function is called.
#[derive(Debug)]
enum Implementation {
    Code,
    /// The code of another function, with these template values.
    Shared(FunctionId, #[expect(dead_code, reason = "code reads them through the row")] Box<[u64]>),
    Host(Box<HostFunction>),
    Standard(Standard),
}

#[derive(Debug)]
struct LoadedFunction {
    module: u32,
    /// Its number in its module.
    index: u32,
    implementation: Implementation,
}

#[derive(Clone, Copy, Debug)]
enum Export {
    Function(FunctionId),
    Data(u32),
    Dynamic { slot: u32, module: u32, index: u32 },
}

/// What only loading and compiling need, behind one lock.
#[derive(Debug, Default)]
struct Tables {
    sources: Sources,
    exports: FxHashMap<String, Export>,
    host_functions: FxHashMap<String, HostFunction>,
    signatures: FxHashMap<Signature, u32>,
    rows: Rows,
    text_count: u32,
    variable_count: u32,
}

impl Tables {
    fn signature_number(&mut self, signature: &Signature) -> u32 {
        let next = self.signatures.len() as u32;
        self.signatures
            .get(signature)
            .copied()
            .unwrap_or_else(|| *self.signatures.entry(signature.clone()).or_insert(next))
    }
}

/// All the code in a machine. It only grows, and can while it runs.
#[derive(Debug)]
pub struct Program {
    /// Tells this machine's handles from another's.
    serial: u64,
    first_entry: u64,
    is_limited: bool,
    preempts: AtomicBool,
    is_threaded: AtomicBool,
    is_seeded: bool,
    /// Once code has been lowered, the two flags that shape it cannot change.
    has_lowered: AtomicBool,
    pub(crate) descriptors: RwLock<Descriptors>,
    modules: boxcar::Vec<Placed>,
    functions: boxcar::Vec<LoadedFunction>,
    default_bindings: boxcar::Vec<u64>,
    /// Changes with each load.
    edition: AtomicUsize,
    tables: Mutex<Tables>,
    observer: OnceLock<Arc<dyn Observer>>,
    lines: Lines,
}

impl Program {
    pub(crate) fn new(first_entry: u64, is_limited: bool, is_seeded: bool) -> Program {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        Program {
            serial: SERIALS.fetch_add(1, Relaxed),
            first_entry,
            is_limited,
            preempts: false.into(),
            is_threaded: false.into(),
            is_seeded,
            has_lowered: false.into(),
            descriptors: RwLock::default(),
            modules: boxcar::Vec::new(),
            functions: boxcar::Vec::new(),
            default_bindings: boxcar::Vec::new(),
            edition: AtomicUsize::new(0),
            tables: Mutex::default(),
            observer: OnceLock::new(),
            lines: Lines::default(),
        }
    }

    /// Lets an observer watch all that runs.
    ///
    /// # Panics
    /// If the machine has no seed, has run code, or has an observer already.
    pub fn observe(&self, observer: Arc<dyn Observer>) {
        assert!(self.is_seeded && !self.has_lowered.load(Relaxed), "an observer needs a new machine with a seed");
        self.observer.set(observer).expect("a machine has one observer");
    }

    #[inline]
    pub(crate) fn observer(&self) -> Option<&dyn Observer> {
        self.observer.get().map(|observer| &**observer)
    }

    /// The lines that an observer wants to be told of.
    #[inline]
    pub fn lines(&self) -> &Lines {
        &self.lines
    }

    /// The modules in the order of loading, each with the addresses of its data and the slots of its overridable symbols.
    pub fn modules(&self) -> impl Iterator<Item = (&Verified, &[u32], &[u32])> {
        self.modules.iter().map(|(_, placed)| (&placed.module, &placed.data[..], &placed.dynamics[..]))
    }

    /// A function as its module declares it.
    pub fn declared(&self, function: FunctionId) -> &rootstock_machine::Function {
        self.declaration(function).1
    }

    #[inline]
    pub(crate) fn counts_steps(&self) -> bool {
        self.is_limited || self.switches_at_steps()
    }

    /// Whether another coroutine or thread may run at a step.
    #[inline]
    pub fn switches_at_steps(&self) -> bool {
        self.preempts.load(Relaxed) || self.is_threaded()
    }

    /// Whether any module spawns threads.
    #[inline]
    pub(crate) fn is_threaded(&self) -> bool {
        self.is_threaded.load(Relaxed)
    }

    /// Whether a thread may keep input to itself. Other threads, and snapshots, must find all of it in one place.
    pub(crate) fn reads_ahead(&self) -> bool {
        !self.is_seeded && !self.is_threaded()
    }

    /// Whether threads take turns.
    #[inline]
    pub(crate) fn interleaves(&self) -> bool {
        self.is_seeded && self.is_threaded()
    }

    /// The function of a code value that has been verified or checked.
    #[inline]
    pub fn function_of(code: u32) -> FunctionId {
        FunctionId(code.wrapping_sub(CODE_VALUE_BASE))
    }

    fn declaration(&self, function: FunctionId) -> (&Placed, &rootstock_machine::Function) {
        let loaded = &self.functions[function.index()];
        let placed = &self.modules[loaded.module as usize];
        (placed, &placed.module.functions[loaded.index as usize])
    }

    /// A function's name.
    pub fn name(&self, function: FunctionId) -> &str {
        &self.declaration(function).1.symbol.name
    }

    /// What a function takes and gives.
    pub fn signature(&self, function: FunctionId) -> &Signature {
        &self.declaration(function).1.signature
    }

    /// The function whose code runs when this one is called: itself, unless it is a shared instance.
    #[inline]
    pub fn origin(&self, function: FunctionId) -> FunctionId {
        match self.functions[function.index()].implementation {
            Implementation::Shared(template, _) => template,
            _ => function,
        }
    }

    /// How many instructions a function has.
    pub fn size(&self, function: FunctionId) -> usize {
        match &self.declaration(self.origin(function)).1.definition {
            Definition::Code(code) => code.spans.len().max(code.bytes.len() / 8),
            _ => 1,
        }
    }

    /// The host memory that the functions take as they were loaded.
    pub fn footprint(&self) -> usize {
        let of = |(index, loaded): (usize, &LoadedFunction)| {
            let declared = self.declaration(FunctionId(index as u32)).1;
            let words = if let Definition::Shared { values, .. } = &declared.definition { values.len() } else { 0 };
            declared.footprint() + size_of_val(loaded) + size_of::<Row>() + words * size_of::<u64>()
        };
        self.functions.iter().map(of).sum()
    }

    /// Where native code calls a function.
    pub fn entry(&self, function: FunctionId) -> u64 {
        lock(&self.tables).rows.current()[function.index()].entry.load(Acquire)
    }

    /// Sets where native code calls a function.
    pub fn set_entry(&self, function: FunctionId, entry: u64) {
        lock(&self.tables).rows.set_entry(function, entry);
    }

    /// The signatures that rows and lowered code have named so far, in the order of their numbers.
    pub fn signatures(&self) -> Vec<Signature> {
        let mut numbered: Vec<_> = lock(&self.tables).signatures.clone().into_iter().collect();
        numbered.sort_by_key(|&(_, number)| number);
        numbered.into_iter().map(|(signature, _)| signature).collect()
    }

    /// Gives a signature the next number, unless it has one.
    pub fn number_signature(&self, signature: &Signature) {
        lock(&self.tables).signature_number(signature);
    }

    /// The files of all loaded modules.
    pub fn sources(&self) -> Sources {
        lock(&self.tables).sources.clone()
    }

    pub(crate) fn define(&self, name: &str, function: HostFunction) {
        lock(&self.tables).host_functions.insert(name.to_owned(), function);
    }

    pub(crate) fn exported_function(&self, name: &str) -> Option<Function> {
        match lock(&self.tables).exports.get(name)? {
            &Export::Function(id) => Some(Function { machine: self.serial, id }),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn identify(&self, function: Function) -> Result<FunctionId, Cause> {
        let foreign = || Cause::Error("this function belongs to another machine".into());
        if function.machine == self.serial { Ok(function.id) } else { Err(foreign()) }
    }

    pub(crate) fn check_signature(&self, function: FunctionId, wanted: &Signature) -> Result<(), Cause> {
        let found = self.signature(function);
        if found == wanted {
            return Ok(());
        }
        let name = self.name(function).to_owned();
        Err(Cause::WrongSignature { name, found: Box::new(found.clone()), wanted: Box::new(wanted.clone()) })
    }

    /// Checks that `code` is the code value of a function with the signature numbered `signature`.
    pub(crate) fn check_code(&self, code: u32, signature: usize) -> Result<(), Cause> {
        let function = Program::function_of(code);
        let tables = lock(&self.tables);
        let wanted = tables.signatures.iter().find(|&(_, &number)| number as usize == signature);
        match (tables.rows.current().get(function.index()), wanted) {
            (Some(_), Some((wanted, _))) if self.declaration(function).1.template.is_empty() => {
                self.check_signature(function, wanted)
            }
            _ => Err(Cause::ForgedCode(code)),
        }
    }

    pub(crate) fn host_function(&self, function: usize) -> Option<&HostFunction> {
        match &self.functions[function].implementation {
            Implementation::Host(host) => Some(host),
            _ => None,
        }
    }

    pub(crate) fn text(&self, number: usize) -> &str {
        let mut texts = self
            .modules
            .iter()
            .map(|(_, placed)| placed.module.texts.get(number.wrapping_sub(placed.first_text as usize)));
        texts.find_map(|text| text).map_or_default(String::as_str)
    }

    #[inline]
    pub(crate) fn default_binding(&self, slot: usize) -> Option<u64> {
        if slot < self.default_bindings.count() { self.default_bindings.get(slot).copied() } else { None }
    }

    #[inline]
    pub(crate) fn edition(&self) -> usize {
        self.edition.load(Acquire)
    }

    /// Shows a thread all that has been loaded so far.
    pub(crate) fn publish(&self, context: &mut Context) {
        let tables = lock(&self.tables);
        let rows = tables.rows.current();
        (context.rows, context.row_count) = (rows.as_ptr() as u64, rows.len() as u64);
    }
}

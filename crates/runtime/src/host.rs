//! Calls between the host and the guest, in both directions.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use rootstock_machine::{FunctionId, Kind, Signature, Value, Verified};
use rootstock_source::{Diagnostic, Sources, Span};

use crate::runtime::lock;
use crate::{Backtrace, Cause, Handle, Loaded, Memory, Reference, Runtime, Stop, Words};

type Implementation = dyn Fn(&mut dyn Caller, &mut [u64]) -> Result<(), Stop> + Send + Sync;

/// A Rust function that guest code can import.
#[derive(Clone)]
pub struct HostFunction {
    pub(crate) signature: Signature,
    pub(crate) implementation: Arc<Implementation>,
}

impl HostFunction {
    /// A function on raw words. It finds its arguments at the start of the slice, and leaves its
    /// results there. The high half of a 32-bit word means nothing.
    pub fn new(
        signature: Signature,
        implementation: impl Fn(&mut dyn Caller, &mut [u64]) -> Result<(), Stop> + Send + Sync + 'static,
    ) -> HostFunction {
        HostFunction { signature, implementation: Arc::new(implementation) }
    }

    /// A function whose signature follows from its Rust types.
    pub fn typed<P: Words, R: Words>(
        implementation: impl Fn(&mut dyn Caller, P) -> Result<R, Stop> + Send + Sync + 'static,
    ) -> HostFunction {
        HostFunction::new(Signature::new(P::KINDS, R::KINDS), move |caller, words| {
            implementation(caller, P::load(words)).map(|results| results.store(words))
        })
    }
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "host function {}", self.signature)
    }
}

/// A function of one machine. Another machine refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    pub(crate) machine: u64,
    pub(crate) id: FunctionId,
}

/// A [`Function`] that is known to take `P` and give `R`, so that calls need no check.
#[derive(Debug)]
pub struct Typed<P, R> {
    pub(crate) function: Function,
    signature: PhantomData<fn(P) -> R>,
}

impl<P, R> Clone for Typed<P, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P, R> Copy for Typed<P, R> {}

impl<P: Words, R: Words> Typed<P, R> {
    /// Calls it.
    ///
    /// # Errors
    /// If it traps or exits.
    #[inline]
    pub fn call(self, caller: &mut (impl Caller + ?Sized), arguments: P) -> Result<R, Stop> {
        arguments.store(caller.words());
        caller.invoke(self.function)?;
        Ok(R::load(caller.words()))
    }
}

/// A machine, as the host sees it: from outside, or from within a host function.
pub trait Caller {
    #[doc(hidden)]
    fn runtime(&self) -> &Runtime;

    /// Where [`invoke`](Caller::invoke) finds arguments and leaves results.
    #[doc(hidden)]
    fn words(&mut self) -> &mut [u64];

    #[doc(hidden)]
    fn invoke(&mut self, function: Function) -> Result<(), Stop>;

    /// Writes to the program's output (stream 1) or its errors (stream 2), in order with its own.
    ///
    /// # Errors
    /// If the stream fails or its limit is reached.
    fn write(&mut self, stream: i32, bytes: &[u8]) -> Result<(), Stop>;

    /// The guest's calls that are under way.
    fn backtrace(&self) -> Backtrace;

    /// Guest memory.
    fn memory(&self) -> &Memory {
        self.runtime().memory()
    }

    /// The files of all loaded modules, which the spans of backtraces refer to.
    fn sources(&self) -> Sources {
        self.runtime().program().sources()
    }

    /// Keeps an object alive for the host.
    fn hold(&self, reference: Reference) -> Handle {
        let handle = Handle::new(reference);
        if let Some(heap) = &mut *lock(&self.runtime().heap) {
            heap.handles.add(&handle);
        }
        handle
    }

    /// Offers a host function to the modules that are loaded from now on.
    fn define(&mut self, name: &str, function: HostFunction) {
        self.runtime().program().define(name, function);
    }

    /// Adds a module. Each import is looked for among the exports of the modules before it, then
    /// the host functions, then the standard module.
    ///
    /// # Errors
    /// If an import is missing or of the wrong type, or the module does not fit. The machine is
    /// then as it was.
    fn load(&mut self, module: &Verified) -> Result<Loaded, Box<Diagnostic>> {
        self.runtime().load(module)
    }

    /// The exported function with this name.
    fn function(&self, name: &str) -> Option<Function> {
        self.runtime().program().exported_function(name)
    }

    /// What a function of this machine takes and gives.
    fn signature(&self, function: Function) -> Option<&Signature> {
        let program = self.runtime().program();
        program.identify(function).ok().map(|id| program.signature(id))
    }

    /// Calls a function whose signature is known only at run time.
    ///
    /// # Errors
    /// If the arguments do not fit it, or it traps or exits.
    fn call(&mut self, function: Function, arguments: &[Value]) -> Result<Vec<Value>, Stop> {
        let program = self.runtime().program();
        let id = program.identify(function)?;
        let results = program.signature(id).results.clone();
        let numbers = arguments.iter().map(|argument| Some((argument.kind()?, argument.word()?)));
        let numbers: Option<(Vec<Kind>, Vec<u64>)> = numbers.collect();
        let (kinds, words) = numbers.ok_or_else(|| Stop::error("an argument from the host must be a number"))?;
        program.check_signature(id, &Signature::new(kinds, results.clone()))?;
        self.words()[..words.len()].copy_from_slice(&words);
        self.invoke(function)?;
        Ok(results.iter().zip(self.words()).map(|(&kind, word)| Value::from_word(kind, *word)).collect())
    }

    /// Runs a module as a program, and gives its exit status.
    ///
    /// # Errors
    /// If it has no entry, or traps.
    fn run(&mut self, module: &Loaded) -> Result<i32, Stop> {
        let entry = module.entry().ok_or_else(|| Stop::error("there is no function `main` to run"))?;
        match self.call(entry, &[]) {
            Ok(results) => Ok(results.first().and_then(|status| status.word()).unwrap_or(0) as i32),
            Err(Stop::Exit(status)) => Ok(status),
            Err(trap) => Err(trap),
        }
    }
}

impl<P: Words, R: Words> Typed<P, R> {
    /// The exported function with this name.
    ///
    /// # Errors
    /// If there is none, or it has another signature.
    pub fn named(caller: &(impl Caller + ?Sized), name: &str) -> Result<Self, Box<Diagnostic>> {
        let refuse = |message: String| Diagnostic::error(Span::NONE, message);
        let function = caller.function(name).ok_or_else(|| refuse(format!("no module exports a function `{name}`")))?;
        let checked = caller.runtime().program().check_signature(function.id, &Signature::new(P::KINDS, R::KINDS));
        checked.map_err(|cause: Cause| refuse(cause.to_string()))?;
        Ok(Typed { function, signature: PhantomData })
    }
}

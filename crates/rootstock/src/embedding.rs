//! A machine, as its host holds it.

use rootstock_machine::{Value, Verified};
use rootstock_runtime::{
    Backtrace, Caller, Function, HostFunction, Loaded, Runtime, Snapshot, Stop, Thread, Typed, Words,
};
use rootstock_source::{Diagnostic, Sources};

use crate::tiering::Tiers;
use crate::{Config, Engine};

/// A guest memory, and the modules loaded into it.
///
/// Machines share nothing, and each can be sent to another thread. One stays usable after a trap.
/// All that it does, a host function can do through its [`Caller`].
pub struct Machine {
    thread: Thread<Tiers>,
}

/// The bytes of host memory that a machine's code takes, in each of its forms, with the source maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// The functions as they were loaded: their VALUES and CODE, and the values of shared instances.
    pub stored: usize,
    /// What the interpreter has decoded, and its profile.
    pub decoded: usize,
    /// What has been compiled.
    pub native: usize,
}

impl Machine {
    /// A machine with nothing loaded.
    ///
    /// # Errors
    /// If its memory cannot be had.
    pub fn new(config: Config) -> Result<Machine, Box<Diagnostic>> {
        let tiers = Tiers::new(if config.seed.is_some() { Engine::Interpreter } else { config.engine }, config.warm_up);
        Ok(Machine { thread: Thread::new(Runtime::new(config, rootstock_native::first_entry())?, tiers) })
    }

    /// See [`Caller::define`].
    pub fn define(&mut self, name: &str, function: HostFunction) {
        self.thread.define(name, function);
    }

    /// See [`Caller::load`].
    pub fn load(&mut self, module: &Verified) -> Result<Loaded, Box<Diagnostic>> {
        self.thread.load(module)
    }

    /// See [`Caller::run`].
    pub fn run(&mut self, module: &Loaded) -> Result<i32, Stop> {
        self.thread.run(module)
    }

    /// Goes on with a [run](Machine::run) from a snapshot that an observer has taken during it.
    #[doc(hidden)]
    pub fn carry_on(&mut self, module: &Loaded, snapshot: &Snapshot) -> Result<i32, Stop> {
        let entry = module.entry().ok_or_else(|| Stop::error("the module has not been run"))?;
        self.thread.carry_on(entry, snapshot)?;
        let gives_status = self.signature(entry).is_some_and(|signature| !signature.results.is_empty());
        Ok(if gives_status { self.words()[0] as i32 } else { 0 })
    }

    /// See [`Caller::function`].
    pub fn function(&self, name: &str) -> Option<Function> {
        self.thread.function(name)
    }

    /// See [`Caller::call`].
    pub fn call(&mut self, function: Function, arguments: &[Value]) -> Result<Vec<Value>, Stop> {
        self.thread.call(function, arguments)
    }

    /// See [`Typed::named`].
    pub fn typed<P: Words, R: Words>(&self, name: &str) -> Result<Typed<P, R>, Box<Diagnostic>> {
        Typed::named(self, name)
    }

    /// The memory that its code takes now.
    pub fn footprint(&self) -> Footprint {
        self.thread.engine().footprint(self.runtime())
    }

    /// See [`Caller::sources`].
    pub fn sources(&self) -> Sources {
        self.thread.sources()
    }
}

impl Caller for Machine {
    #[inline]
    fn runtime(&self) -> &Runtime {
        self.thread.runtime()
    }

    #[inline]
    fn words(&mut self) -> &mut [u64] {
        self.thread.words()
    }

    #[inline]
    fn invoke(&mut self, function: Function) -> Result<(), Stop> {
        self.thread.invoke(function)
    }

    fn write(&mut self, stream: i32, bytes: &[u8]) -> Result<(), Stop> {
        self.thread.write(stream, bytes)
    }

    fn backtrace(&self) -> Backtrace {
        self.thread.backtrace()
    }
}

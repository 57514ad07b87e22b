//! A coroutine's dynamic bindings.
//!
//! Binding is shallow: the current value of each overridable symbol stands in one array, so that
//! reading it costs two loads however deep the bindings nest.

use crate::Program;

#[derive(Clone, Debug, Default)]
pub(crate) struct Bindings {
    values: Vec<u64>,
    /// Each binding in force, with the value that it hides.
    hidden: Vec<(usize, u64)>,
}

impl Bindings {
    /// Starts with the values that `creator` has now.
    #[inline]
    pub(crate) fn inherit(&mut self, creator: &Bindings) {
        self.hidden.clear();
        self.values.clone_from(&creator.values);
    }

    /// Adds the symbols that have been loaded since.
    #[inline]
    pub(crate) fn catch_up(&mut self, program: &Program) {
        while let Some(default) = program.default_binding(self.values.len()) {
            self.values.push(default);
        }
    }

    /// The host address of the array.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.values.as_ptr() as u64
    }

    pub(crate) fn values(&self) -> &[u64] {
        &self.values
    }

    pub(crate) fn bind(&mut self, symbol: usize, value: u64) {
        self.hidden.push((symbol, std::mem::replace(&mut self.values[symbol], value)));
    }

    pub(crate) fn unbind(&mut self, count: usize) {
        for (symbol, value) in self.hidden.drain(self.hidden.len() - count..).rev() {
            self.values[symbol] = value;
        }
    }
}

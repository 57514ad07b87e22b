//! The table through which code calls a function that it cannot name directly.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rootstock_machine::FunctionId;

/// What a code value adds to a function's number, so that small integers and most addresses are
/// seen to be forged.
pub(super) const CODE_VALUE_BASE: u32 = 0xc0de_0000;

pub(super) fn code_value(function: FunctionId) -> u32 {
    CODE_VALUE_BASE + function.0
}

/// A function's row. Code reads it as an array of words.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Row {
    /// The number of its signature in the low half, and its own number in the high half.
    identity: AtomicU64,
    /// Where native code calls it.
    pub entry: AtomicU64,
    /// For a shared instance, the host address of its template values.
    values: AtomicU64,
    /// For a shared instance, how much it has run.
    pub heat: AtomicU64,
    /// Where the interpreter has its code, or zero.
    pub decoded: AtomicU64,
}

impl Row {
    pub(super) const SIGNATURE_WORD: i32 = 0;
    pub(super) const VALUES_WORD: i32 = 2;
    /// The index of `heat` among the words.
    pub const HEAT_WORD: i32 = 3;

    pub(super) fn new(function: FunctionId, signature: u32, entry: u64, values: u64) -> Row {
        let identity = u64::from(function.0) << 32 | u64::from(signature);
        Row { identity: identity.into(), entry: entry.into(), values: values.into(), ..Row::default() }
    }

    /// The function whose row this is.
    #[inline]
    pub fn function(&self) -> FunctionId {
        FunctionId((self.identity.load(Relaxed) >> 32) as u32)
    }

    fn words(&self) -> [&AtomicU64; 5] {
        [&self.identity, &self.entry, &self.values, &self.heat, &self.decoded]
    }

    fn assign(&self, other: &Row) {
        self.words().into_iter().zip(other.words()).for_each(|(to, from)| to.store(from.load(Acquire), Release));
    }
}

/// The rows. A table that is outgrown is copied but kept, because running code may still read it.
#[derive(Debug, Default)]
pub(super) struct Rows {
    tables: Vec<Box<[Row]>>,
    count: usize,
}

impl Rows {
    pub(super) fn current(&self) -> &[Row] {
        self.tables.last().map_or(&[], |table| &table[..self.count])
    }

    pub(super) fn extend(&mut self, rows: &[Row]) {
        let count = self.count + rows.len();
        if self.tables.last().is_none_or(|table| table.len() < count) {
            let table: Box<[Row]> = (0..count.max(2 * self.count)).map(|_| Row::default()).collect();
            table.iter().zip(self.current()).for_each(|(to, from)| to.assign(from));
            self.tables.push(table);
        }
        let first = std::mem::replace(&mut self.count, count);
        self.current()[first..].iter().zip(rows).for_each(|(to, from)| to.assign(from));
    }

    pub(super) fn set_entry(&self, function: FunctionId, entry: u64) {
        for row in self.tables.iter().filter_map(|table| table.get(function.index())) {
            row.entry.store(entry, Release);
        }
    }
}

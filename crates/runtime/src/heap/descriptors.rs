//! What the runtime knows of each descriptor. The guest cannot reach this copy.
//!
//! For `IS_A`, the loader also puts a descriptor's lineage in front of it:
//!
//! ```text
//! | itself | … | its first ancestor | their number | contents…
//!                                    -4            ^ the descriptor's address
//! ```

use std::sync::Arc;

use rootstock_machine::Layout;
use rustc_hash::FxHashMap;

use crate::Cause;

/// Objects start at multiples of this.
pub(crate) const GRAIN: u32 = 8;

#[derive(Debug)]
pub(crate) struct Descriptor {
    pub(crate) layout: Layout,
    /// Its ancestors, and last itself.
    pub(crate) lineage: Vec<u32>,
}

impl Descriptor {
    pub(crate) const COUNT_OFFSET: i32 = -4;

    /// Where the ancestor stands that has `generation` ancestors of its own.
    pub(crate) fn ancestor_offset(generation: usize) -> i32 {
        Descriptor::COUNT_OFFSET - 4 * (generation as i32 + 1)
    }

    /// The bytes of an object with so many elements.
    #[inline]
    pub(crate) fn size(&self, length: u32) -> u64 {
        let elements = self.layout.element.as_ref().map_or(0, |element| u64::from(element.size) * u64::from(length));
        (u64::from(self.layout.fixed.size) + elements).next_multiple_of(GRAIN.into())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Descriptors {
    pub(crate) by_address: FxHashMap<u32, Arc<Descriptor>>,
    /// That of coroutines, or 0 if no module makes any.
    pub(crate) of_coroutines: u32,
    /// The addresses of the references in static data.
    pub(crate) static_roots: Vec<u32>,
}

impl Descriptors {
    /// The descriptor at an address, if it describes arrays just when `of_arrays` says so.
    pub(crate) fn for_new(&self, address: u32, of_arrays: bool) -> Result<&Arc<Descriptor>, Cause> {
        let fits = |found: &&Arc<Descriptor>| found.layout.element.is_some() == of_arrays;
        self.by_address.get(&address).filter(fits).ok_or_else(|| {
            let what = if of_arrays { "arrays" } else { "objects" };
            Cause::Error(format!("address {address} is not a descriptor of {what}"))
        })
    }
}

//! The code of a whole program, linked, in a form that can be stored.

use rootstock_machine::{FunctionId, Inlined};
use rootstock_runtime::Cause;
use rootstock_source::{SourceId, Span};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::arena::FULL;
use crate::compiler::{CodeMap, Site};
use crate::{Compiled, Compiler};

type StoredSpan = [u32; 3];

/// Where a function lies in its program's code, and its way back to the source.
#[derive(Debug, Serialize, Deserialize)]
pub struct Placement {
    function: u32,
    /// The offset of its first byte.
    pub start: u32,
    /// The offset at which it is called.
    pub entry: u32,
    /// Its size in bytes.
    pub length: u32,
    sites: Vec<(u32, StoredSpan, Option<u32>, u32)>,
    inlined: Vec<(u32, StoredSpan, Option<u32>)>,
    roots_depth: u32,
}

impl Placement {
    /// The function.
    pub fn function(&self) -> FunctionId {
        FunctionId(self.function)
    }

    fn new(function: FunctionId, start: usize, code: &Compiled) -> Placement {
        let (map, stored) = (&code.map, |span: Span| [span.source.0, span.start, span.end]);
        Placement {
            function: function.0,
            start: start as u32,
            entry: (start + code.entry) as u32,
            length: code.bytes.len() as u32,
            sites: map.sites.iter().map(|site| (site.offset, stored(site.span), site.inlined, site.roots)).collect(),
            inlined: map.inlined.iter().map(|call| (call.callee.0, stored(call.span), call.parent)).collect(),
            roots_depth: map.roots_depth,
        }
    }

    pub(crate) fn map(&self) -> CodeMap {
        let span = |[source, start, end]: StoredSpan| Span { source: SourceId(source), start, end };
        let site = |&(offset, stored, inlined, roots): &_| Site { offset, span: span(stored), inlined, roots };
        let call = |&(callee, stored, parent): &_| Inlined { callee: FunctionId(callee), span: span(stored), parent };
        let (sites, inlined) = (self.sites.iter().map(site).collect(), self.inlined.iter().map(call).collect());
        CodeMap { sites, inlined, roots_depth: self.roots_depth }
    }
}

impl Compiler {
    /// Puts functions from this compiler one after the other, and fills in their direct calls.
    ///
    /// # Errors
    /// If together they are too large.
    pub fn link(&self, functions: Vec<(FunctionId, Compiled)>) -> Result<(Vec<u8>, Vec<Placement>), Cause> {
        let (mut placements, mut end) = (Vec::new(), 0_usize);
        for (function, code) in &functions {
            let start = end.next_multiple_of(Compiled::ALIGNMENT);
            end = start + code.bytes.len();
            placements.push(Placement::new(*function, start, code));
        }
        if end > rootstock_machine::limits::MAX_NATIVE_CODE_BYTES {
            return Err(FULL);
        }
        let entries: FxHashMap<_, _> =
            placements.iter().map(|placed| (placed.function(), u64::from(placed.entry))).collect();
        let mut bytes = Vec::with_capacity(end);
        for ((_, mut code), placed) in functions.into_iter().zip(&placements) {
            self.relocate(&mut code, placed.start.into(), |callee| entries[&callee]);
            bytes.resize(placed.start as usize, 0);
            bytes.extend(code.bytes);
        }
        Ok((bytes, placements))
    }
}

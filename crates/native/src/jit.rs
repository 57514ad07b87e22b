//! Compiled code in executable memory, and the way back from an address to the source.
#![allow(unsafe_code)]

use std::sync::{Mutex, PoisonError, RwLock};

use rootstock_machine::{Body, FunctionId};
use rootstock_runtime::{Cause, Mapping, Runtime};
use rootstock_source::Span;
use rustc_hash::FxHashMap;

use crate::arena::Arena;
use crate::compiler::{CodeMap, Site};
use crate::{Compiled, Compiler, MemoryModel, Placement, Stack};

/// What a body is to its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The function itself, for good: later code calls it directly.
    Whole,
    /// A loop of it, or code that it shares with other instances.
    Part,
}

#[derive(Debug)]
struct Installed {
    start: u64,
    length: u32,
    function: FunctionId,
    map: CodeMap,
}

/// What is set up when the first function is compiled.
struct Workshop {
    compiler: Compiler,
    arena: Arena,
    entries: FxHashMap<FunctionId, u64>,
}

/// The native code of one machine.
#[derive(Default)]
pub struct Jit {
    workshop: Mutex<Option<Box<Workshop>>>,
    /// Holds the code that was compiled ahead of time.
    _adopted: Option<Arena>,
    /// In the order of their addresses.
    installed: RwLock<Vec<Installed>>,
}

impl Jit {
    /// The code of a whole program that was compiled ahead of time. Each function gets its entry.
    ///
    /// # Errors
    /// If there is no room for it.
    ///
    /// # Safety
    /// [`Compiler::link`] must have made it for this host, and for the program and the memory that
    /// `runtime` has. Nothing more may be [installed](Jit::install).
    pub unsafe fn adopt(runtime: &Runtime, code: &[u8], placements: &[Placement]) -> Result<Jit, Cause> {
        let mut arena = Arena::of(code.len().next_multiple_of(Mapping::page_size()))?;
        let base = arena.next_address(Compiled::ALIGNMENT);
        arena.write(base, code)?;
        let install = |placed: &Placement| {
            let (function, start) = (placed.function(), base + u64::from(placed.start));
            runtime.program().set_entry(function, base + u64::from(placed.entry));
            Installed { start, length: placed.length, function, map: placed.map() }
        };
        let installed = RwLock::new(placements.iter().map(install).collect());
        Ok(Jit { workshop: Mutex::default(), _adopted: Some(arena), installed })
    }

    /// Compiles a body of `function`, and gives its entry.
    ///
    /// # Errors
    /// If it cannot be compiled, or there is no room for it.
    pub fn install(&self, runtime: &Runtime, function: FunctionId, body: &Body, role: Role) -> Result<u64, Cause> {
        let mut workshop = self.workshop.lock().unwrap_or_else(PoisonError::into_inner);
        let workshop = match &mut *workshop {
            Some(workshop) => workshop,
            none => none.insert(Workshop::new(runtime)?),
        };
        let Workshop { compiler, arena, entries } = &mut **workshop;
        let is_itself = |callee| role == Role::Whole && callee == function;
        let mut compiled = compiler.compile(body, &|callee| is_itself(callee) || entries.contains_key(&callee))?;

        // A page cannot be written while another thread may be running code on it.
        let alignment = if runtime.has_spawned() { Mapping::page_size() } else { Compiled::ALIGNMENT };
        let start = arena.next_address(alignment);
        let entry = start + compiled.entry as u64;
        compiler.relocate(&mut compiled, start, |callee| entries.get(&callee).copied().unwrap_or(entry));
        arena.write(start, &compiled.bytes)?;
        if role == Role::Whole {
            entries.insert(function, entry);
        }
        let installed = Installed { start, length: compiled.bytes.len() as u32, function, map: compiled.map };
        self.installed.write().unwrap_or_else(PoisonError::into_inner).push(installed);
        Ok(entry)
    }

    /// The host memory that the native code takes, with its source map.
    pub fn footprint(&self) -> usize {
        let of = |code: &Installed| {
            size_of_val(code) + code.length as usize + size_of_val(&*code.map.sites) + size_of_val(&*code.map.inlined)
        };
        self.installed.read().unwrap_or_else(PoisonError::into_inner).iter().map(of).sum()
    }

    /// Tells where each activation on a stack stands, innermost first and inlined ones too.
    pub fn frames(&self, stack: &Stack, visit: &mut dyn FnMut(FunctionId, Span)) {
        let installed = self.installed.read().unwrap_or_else(PoisonError::into_inner);
        for (code, site) in stack.frames().filter_map(|(address, _)| locate(&installed, address)) {
            let (mut span, mut inlined) = (site.span, site.inlined);
            while let Some(call) = inlined.map(|index| code.map.inlined[index as usize]) {
                visit(call.callee, span);
                (span, inlined) = (call.span, call.parent);
            }
            visit(code.function, span);
        }
    }

    /// Replaces each live reference on a stack, and gives the number of frames.
    pub fn roots(&self, stack: &mut Stack, visit: &mut dyn FnMut(u32) -> u32) -> usize {
        let installed = self.installed.read().unwrap_or_else(PoisonError::into_inner);
        let mut frames = 0;
        for (address, frame) in stack.frames() {
            let Some((code, site)) = locate(&installed, address) else { continue };
            let first = (frame - u64::from(code.map.roots_depth)) as *mut u32;
            // SAFETY: the frame is paused at a call, before which it put that many references there.
            for root in unsafe { std::slice::from_raw_parts_mut(first, site.roots as usize) } {
                *root = visit(*root);
            }
            frames += 1;
        }
        frames
    }
}

/// The function and the site that an address lies in. The routines that switch stacks have none.
fn locate(installed: &[Installed], address: u64) -> Option<(&Installed, &Site)> {
    let code = installed[..installed.partition_point(|code| code.start <= address)].last()?;
    let offset = u32::try_from(address - code.start).ok().filter(|&offset| offset < code.length)?;
    Some((code, code.map.sites[..code.map.sites.partition_point(|site| site.offset <= offset)].last()?))
}

impl Workshop {
    fn new(runtime: &Runtime) -> Result<Box<Workshop>, Cause> {
        let compiler = Compiler::new(MemoryModel::of(runtime.memory()))?;
        Ok(Box::new(Workshop { compiler, arena: Arena::beside(runtime.memory())?, entries: FxHashMap::default() }))
    }
}

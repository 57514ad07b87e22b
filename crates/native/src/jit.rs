//! Compiled code in executable memory, and the way back from an address to the source.
#![allow(unsafe_code)]

use std::sync::{Mutex, PoisonError, RwLock};

use rootstock_machine::limits::MAX_NATIVE_CODE_BYTES;
use rootstock_machine::{Body, FunctionId, Inlined};
use rootstock_runtime::{Cause, Mapping, Protection, Runtime};
use rootstock_source::Span;
use rustc_hash::FxHashMap;

use crate::compiler::Site;
use crate::{Compiled, Compiler, MemoryModel, Stack, switch};

const FULL: Cause = Cause::OutOfMemory("native code");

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
    sites: Vec<Site>,
    inlined: Vec<Inlined>,
    roots_depth: u32,
}

/// What is set up when the first function is compiled.
struct Workshop {
    compiler: Compiler,
    /// All code lies in this one range, within reach of a direct call.
    arena: Mapping,
    used: usize,
    entries: FxHashMap<FunctionId, u64>,
}

/// The native code of one machine.
#[derive(Default)]
pub struct Jit {
    workshop: Mutex<Option<Box<Workshop>>>,
    /// In the order of their addresses.
    installed: RwLock<Vec<Installed>>,
}

impl Jit {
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
        let Workshop { compiler, entries, .. } = &mut **workshop;
        let is_itself = |callee| role == Role::Whole && callee == function;
        let mut compiled = compiler.compile(body, &|callee| is_itself(callee) || entries.contains_key(&callee))?;

        // A page cannot be written while another thread may be running code on it.
        let alignment = if runtime.has_spawned() { Mapping::page_size() } else { Compiled::ALIGNMENT };
        let offset = workshop.used.next_multiple_of(alignment);
        let start = workshop.arena.start() as u64 + offset as u64;
        let entry = start + compiled.entry as u64;
        for relocation in &compiled.relocations {
            let target = workshop.entries.get(&relocation.callee).copied().unwrap_or(entry);
            let distance = target.wrapping_sub(start + relocation.offset as u64) as i64 + relocation.addend;
            let field = &mut compiled.bytes[relocation.offset..][..4];
            let patched = match workshop.compiler.is_arm() {
                true => u32::from(field[3] & 0xfc) << 24 | (distance >> 2) as u32 & 0x03ff_ffff,
                false => distance as u32,
            };
            field.copy_from_slice(&patched.to_le_bytes());
        }
        workshop.write(offset, &compiled.bytes)?;
        if role == Role::Whole {
            workshop.entries.insert(function, entry);
        }
        let Compiled { bytes, sites, inlined, roots_depth, .. } = compiled;
        let installed = Installed { start, length: bytes.len() as u32, function, sites, inlined, roots_depth };
        self.installed.write().unwrap_or_else(PoisonError::into_inner).push(installed);
        Ok(entry)
    }

    /// The host memory that the native code takes, with its source map.
    pub fn footprint(&self) -> usize {
        let of = |code: &Installed| {
            size_of_val(code) + code.length as usize + size_of_val(&*code.sites) + size_of_val(&*code.inlined)
        };
        self.installed.read().unwrap_or_else(PoisonError::into_inner).iter().map(of).sum()
    }

    /// Tells where each activation on a stack stands, innermost first and inlined ones too.
    pub fn frames(&self, stack: &Stack, visit: &mut dyn FnMut(FunctionId, Span)) {
        let installed = self.installed.read().unwrap_or_else(PoisonError::into_inner);
        for (code, site) in stack.frames().filter_map(|(address, _)| locate(&installed, address)) {
            let (mut span, mut inlined) = (site.span, site.inlined);
            while let Some(call) = inlined.map(|index| code.inlined[index as usize]) {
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
            let first = (frame - u64::from(code.roots_depth)) as *mut u32;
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
    Some((code, code.sites[..code.sites.partition_point(|site| site.offset <= offset)].last()?))
}

impl Workshop {
    fn new(runtime: &Runtime) -> Result<Box<Workshop>, Cause> {
        let compiler = Compiler::new(MemoryModel::of(runtime.memory()))?;
        // Without guard pages, address space is scarce: the stack needs its share.
        let most = if runtime.memory().is_guarded() { MAX_NATIVE_CODE_BYTES } else { MAX_NATIVE_CODE_BYTES / 2 };
        let arena = (0..8).find_map(|halvings| Mapping::reserve(most >> halvings)).ok_or(FULL)?;
        Ok(Box::new(Workshop { compiler, arena, used: 0, entries: FxHashMap::default() }))
    }

    /// Puts code into the arena. No page is ever writable and executable at once.
    fn write(&mut self, offset: usize, code: &[u8]) -> Result<(), Cause> {
        let end = offset + code.len();
        let pages = offset / Mapping::page_size() * Mapping::page_size()..end;
        if end > self.arena.size() || !self.arena.protect(pages.clone(), Protection::Writable) {
            return Err(FULL);
        }
        let start = self.arena.start().wrapping_add(offset);
        // SAFETY: the bytes are in the arena, writable, and past all code that is in use.
        unsafe { start.copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        self.used = end;
        self.arena.protect(pages, Protection::Executable).then_some(()).ok_or(FULL)?;
        switch::flush_instruction_cache(start..start.wrapping_add(code.len()));
        Ok(())
    }
}

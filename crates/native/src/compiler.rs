//! From a body to machine code that holds no host address.

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self, ExternalName, InstructionData};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, RelocTarget};
use rootstock_machine::analysis::Roots;
use rootstock_machine::{Body, FunctionId, Inlined, Operand};
use rootstock_runtime::{Cause, Memory};
use rootstock_source::Span;

use crate::translate::Setting;
use crate::{Architecture, System, Target, prologue, translate};

/// The size of guest memory, and whether an access outside it faults by itself.
#[derive(Clone, Copy, Debug)]
pub struct MemoryModel {
    /// Nothing if the code must find it in the context.
    pub(crate) size: Option<u64>,
    pub(crate) guarded: bool,
}

impl MemoryModel {
    /// The model that suits any memory.
    pub const ANY: MemoryModel = MemoryModel { size: None, guarded: false };

    /// The model of a memory.
    pub fn of(memory: &Memory) -> MemoryModel {
        MemoryModel { size: Some(memory.size()), guarded: memory.is_guarded() }
    }

    /// The model of a memory of this size that has guard pages.
    pub fn guarded(size: u64) -> MemoryModel {
        MemoryModel { size: Some(size), guarded: true }
    }

    /// An offset as a part of a host address, if guard pages catch all that it can lead to.
    pub(crate) fn displacement(self, offset: Operand) -> Option<i32> {
        // In a larger memory, a good address could look negative.
        let folds = self.guarded && self.size.is_some_and(|size| size + Memory::MAX_FOLDED_OFFSET <= 1 << 31);
        let offset = offset.word()? as i32;
        (folds && u64::from(offset.unsigned_abs()) <= Memory::MAX_FOLDED_OFFSET).then_some(offset)
    }

    /// The size, if it is known when compiling.
    pub fn size(self) -> Option<u64> {
        self.size
    }
}

/// The source of the machine code from an offset on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub(crate) offset: u32,
    pub(crate) span: Span,
    pub(crate) inlined: Option<u32>,
    /// How many references a call here has put in the frame.
    pub(crate) roots: u32,
}

/// A direct call, whose distance is still to be filled in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relocation {
    pub(crate) offset: usize,
    pub(crate) callee: FunctionId,
    pub(crate) addend: i64,
}

/// A compiled function.
#[derive(Debug)]
pub struct Compiled {
    /// The code, which must be put at a multiple of [`Compiled::ALIGNMENT`].
    pub(crate) bytes: Vec<u8>,
    pub(crate) entry: usize,
    pub(crate) relocations: Vec<Relocation>,
    pub(crate) map: CodeMap,
}

/// What backtraces and the collector need to know of a compiled function.
#[derive(Debug)]
pub(crate) struct CodeMap {
    pub(crate) sites: Vec<Site>,
    pub(crate) inlined: Vec<Inlined>,
    /// How far below the frame pointer the references of a call start.
    pub(crate) roots_depth: u32,
}

impl Compiled {
    /// What the address of code must be a multiple of.
    pub const ALIGNMENT: usize = 32;
}

/// Cranelift, set up for one processor.
pub struct Compiler {
    isa: OwnedTargetIsa,
    context: Context,
    memory: MemoryModel,
}

fn failure(error: impl std::fmt::Display) -> Cause {
    Cause::Error(format!("cannot compile to native code: {error}"))
}

impl Compiler {
    /// A compiler for the host.
    ///
    /// # Errors
    /// If Cranelift does not know this processor.
    pub fn new(memory: MemoryModel) -> Result<Compiler, Cause> {
        Compiler::with(cranelift_native::builder().map_err(failure)?, memory)
    }

    /// A compiler for every processor of a target.
    ///
    /// # Errors
    /// If Cranelift does not know it.
    pub fn for_target(target: Target, memory: MemoryModel) -> Result<Compiler, Cause> {
        let mut processor = isa::lookup_by_name(target.triple()).map_err(failure)?;
        match (target.architecture, target.system) {
            (Architecture::X86_64, _) => processor.enable("nehalem").map_err(failure)?,
            (Architecture::Aarch64, System::Darwin) => processor.enable("has_lse").map_err(failure)?,
            (Architecture::Aarch64, System::Linux) => {}
        }
        Compiler::with(processor, memory)
    }

    fn with(mut processor: isa::Builder, memory: MemoryModel) -> Result<Compiler, Cause> {
        // Cranelift signs return addresses on a Mac, and a walk of the stack could not read them.
        if processor.iter().any(|setting| setting.name == "sign_return_address") {
            processor.set("sign_return_address", "false").map_err(failure)?;
        }
        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in [
            // Its optimizer would move back into loops what ours has moved out.
            ("opt_level", "none"),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_verifier", verify),
        ] {
            flags.set(name, value).map_err(failure)?;
        }
        let isa = processor.finish(settings::Flags::new(flags)).map_err(failure)?;
        Ok(Compiler { isa, context: Context::new(), memory })
    }

    /// The memory that it compiles for.
    pub fn memory(&self) -> MemoryModel {
        self.memory
    }

    pub(crate) fn is_arm(&self) -> bool {
        self.isa.name() == "aarch64"
    }

    /// Compiles a body. Callees for which `is_direct` holds are called by name, and the others
    /// through their rows.
    ///
    /// # Errors
    /// If the function passes one of Cranelift's limits.
    pub fn compile(&mut self, body: &Body, is_direct: &dyn Fn(FunctionId) -> bool) -> Result<Compiled, Cause> {
        self.context.clear();
        let (roots, setting) =
            (Roots::new(body), Setting { memory: self.memory, reorders_stores: self.is_arm(), is_direct });
        let is_leaf = translate::function(&mut self.context.func, body, &roots, setting);
        self.context.verify_if(&*self.isa).map_err(|error| failure(format_args!("{error:?}")))?;
        self.context.optimize(&*self.isa, &mut ControlPlane::default()).map_err(failure)?;
        blame_accesses(&mut self.context.func);
        let Context { func, domtree, loop_analysis, .. } = &self.context;
        let (mut allocator, mut control) = (Default::default(), ControlPlane::default());
        let stencil = self.isa.compile_function(func, domtree, loop_analysis, &mut allocator, false, &mut control);
        let code = stencil.map_err(failure)?.apply_params(&func.params).buffer;

        let frame_bytes = code.frame_layout().map_or(u32::MAX, |layout| layout.frame_to_fp_offset + 16);
        let slot = ir::StackSlot::from_u32(0);
        let roots_depth =
            code.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset - layout.stackslots[slot].offset);
        if frame_bytes > prologue::MAX_FRAME_BYTES {
            return Err(Cause::StackOverflow);
        }
        let (check, entry) = if self.is_arm() { prologue::aarch64(frame_bytes) } else { prologue::x86_64(frame_bytes) };
        // The red zone has room for a small frame that calls nothing, unless to trap.
        let (check, entry) = match is_leaf && frame_bytes <= prologue::MAX_UNCHECKED_FRAME_BYTES {
            true => (&[][..], 0),
            false => (&check[..], entry),
        };

        let relocations = code.relocs().iter().map(|relocation| match &relocation.target {
            RelocTarget::ExternalName(ExternalName::User(name)) => Ok(Relocation {
                offset: check.len() + relocation.offset as usize,
                callee: FunctionId(func.params.user_named_funcs()[*name].index),
                addend: relocation.addend,
            }),
            _ => Err(failure("this processor lacks SSE 4.1")),
        });
        let residents = translate::residents(body);
        let sites = code.get_srclocs_sorted().iter().filter_map(|range| {
            let position = range.loc.as_abs().bits() as usize;
            let instruction = body.instructions.get(position)?;
            Some(Site {
                offset: check.len() as u32 + range.start,
                span: instruction.span,
                inlined: instruction.inlined,
                roots: residents + roots.across(position).len() as u32,
            })
        });
        let mut sites: Vec<Site> = sites.collect();
        sites.dedup_by_key(|site| (site.span, site.inlined, site.roots));
        sites.shrink_to_fit();
        let relocations = relocations.collect::<Result<_, _>>()?;
        let map = CodeMap { sites, inlined: body.inlined.clone(), roots_depth };
        Ok(Compiled { bytes: [check, code.data()].concat(), entry, relocations, map })
    }

    /// Fills in the direct calls of code that will lie at `start`.
    pub(crate) fn relocate(&self, code: &mut Compiled, start: u64, entry_of: impl Fn(FunctionId) -> u64) {
        for relocation in &code.relocations {
            let distance =
                entry_of(relocation.callee).wrapping_sub(start + relocation.offset as u64) as i64 + relocation.addend;
            let field = &mut code.bytes[relocation.offset..][..4];
            let patched = match self.is_arm() {
                true => u32::from(field[3] & 0xfc) << 24 | (distance >> 2) as u32 & 0x03ff_ffff,
                false => distance as u32,
            };
            field.copy_from_slice(&patched.to_le_bytes());
        }
    }
}

/// Gives each instruction that may come to hold an access the source of that access.
///
/// On x86-64 a load can merge into its user, whose source the fault would then name. Only loads that
/// merge into later users can lie between the two, so a user is blamed on the latest load that its
/// inputs come from. A load never merges into a store, since no two accesses share the value of their address.
fn blame_accesses(function: &mut ir::Function) {
    // For each value, the position of that load.
    let mut origins = vec![None; function.dfg.num_values()];
    let mut block = function.layout.entry_block();
    while let Some(current) = block {
        // The positions of the first and the last load since a store or a call.
        let mut loads: Option<(u32, u32)> = None;
        let mut next = function.layout.first_inst(current);
        while let Some(instruction) = next {
            let data = function.dfg.insts[instruction];
            let faults = data.memflags().is_some_and(|flags| function.dfg.mem_flags[flags].trap_code().is_some());
            let mut origin = None;
            match (data, loads) {
                (InstructionData::Load { .. }, _) if faults => {
                    let position = function.srcloc(instruction).bits();
                    (origin, loads) = (Some(position), Some((loads.map_or(position, |(first, _)| first), position)));
                }
                _ if faults && data.opcode() != ir::Opcode::Bitcast || data.opcode().is_call() => loads = None,
                (_, Some((first, last))) => {
                    let inputs = function.dfg.inst_args(instruction).iter();
                    let positions = inputs.filter_map(|input| origins[input.as_u32() as usize]);
                    origin = positions.filter(|position| (first..=last).contains(position)).max();
                    function.set_srcloc(instruction, ir::SourceLoc::new(origin.unwrap_or(last)));
                }
                (_, None) => {}
            }
            function.dfg.inst_results(instruction).iter().for_each(|result| origins[result.as_u32() as usize] = origin);
            next = function.layout.next_inst(instruction);
        }
        block = function.layout.next_block(current);
    }
}

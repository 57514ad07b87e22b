//! From a body to machine code that holds no host address.

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self, ExternalName, InstructionData};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use rootstock_machine::analysis::Roots;
use rootstock_machine::{Body, FunctionId, Inlined};
use rootstock_runtime::{Cause, Memory};
use rootstock_source::Span;

use crate::switch::{RED_ZONE, SAVED_BYTES};
use crate::translate::Target;
use crate::{prologue, translate};

/// The size of guest memory, and whether an access outside it faults by itself.
#[derive(Clone, Copy, Debug)]
pub struct MemoryModel {
    pub(crate) size: u64,
    pub(crate) guarded: bool,
}

impl MemoryModel {
    /// The model of a memory.
    pub fn of(memory: &Memory) -> MemoryModel {
        MemoryModel { size: memory.size(), guarded: memory.is_guarded() }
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
    pub(crate) sites: Vec<Site>,
    pub(crate) inlined: Vec<Inlined>,
    /// How far below the frame pointer those references start.
    pub(crate) roots_depth: u32,
}

impl Compiled {
    pub(crate) const ALIGNMENT: usize = 32;
}

/// Cranelift, set up for this processor.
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
        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in [
            ("opt_level", "speed"),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
            ("enable_verifier", verify),
        ] {
            flags.set(name, value).map_err(failure)?;
        }
        let isa = cranelift_native::builder().map_err(failure)?.finish(settings::Flags::new(flags)).map_err(failure)?;
        Ok(Compiler { isa, context: Context::new(), memory })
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
        let (roots, target) =
            (Roots::new(body), Target { memory: self.memory, reorders_stores: self.is_arm(), is_direct });
        let is_leaf = translate::function(&mut self.context.func, body, &roots, target);
        self.context.verify_if(&*self.isa).map_err(|error| failure(format_args!("{error:?}")))?;
        self.context.optimize(&*self.isa, &mut ControlPlane::default()).map_err(failure)?;
        blame_accesses(&mut self.context.func);
        let Context { func, domtree, .. } = &self.context;
        let stencil =
            self.isa.compile_function(func, domtree, &mut Default::default(), false, &mut ControlPlane::default());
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
        let (check, entry) = match is_leaf && frame_bytes as usize + SAVED_BYTES + 16 <= RED_ZONE {
            true => (&[][..], 0),
            false => (&check[..], entry),
        };

        let relocations = code.relocs().iter().map(|relocation| match &relocation.target {
            FinalizedRelocTarget::ExternalName(ExternalName::User(name)) => Ok(Relocation {
                offset: check.len() + relocation.offset as usize,
                callee: FunctionId(func.params.user_named_funcs()[*name].index),
                addend: relocation.addend,
            }),
            _ => Err(failure("this processor lacks SSE 4.1")),
        });
        let sites = code.get_srclocs_sorted().iter().filter_map(|range| {
            let instruction = body.instructions.get(range.loc.bits() as usize)?;
            Some(Site {
                offset: check.len() as u32 + range.start,
                span: instruction.span,
                inlined: instruction.inlined,
                roots: roots.across(range.loc.bits() as usize).len() as u32,
            })
        });
        let mut sites: Vec<Site> = sites.collect();
        sites.dedup_by_key(|site| (site.span, site.inlined, site.roots));
        sites.shrink_to_fit();
        let relocations = relocations.collect::<Result<_, _>>()?;
        Ok(Compiled {
            bytes: [check, code.data()].concat(),
            entry,
            relocations,
            sites,
            inlined: body.inlined.clone(),
            roots_depth,
        })
    }
}

/// Gives each instruction that may come to hold an access the source of that access.
///
/// On x86-64 a load can merge into its user, whose source the fault would then name. No other
/// access can lie between the two, so the user is always blamed on the access before it.
fn blame_accesses(function: &mut ir::Function) {
    let mut block = function.layout.entry_block();
    while let Some(current) = block {
        let mut last_load = None;
        let mut next = function.layout.first_inst(current);
        while let Some(instruction) = next {
            let data = function.dfg.insts[instruction];
            let faults = data.memflags().is_some_and(|flags| function.dfg.mem_flags[flags].trap_code().is_some());
            match (data, last_load) {
                (InstructionData::Load { arg, offset, .. }, _) if faults => {
                    last_load = Some((function.srcloc(instruction), (arg, offset)));
                }
                // A load, a change and a store may be one instruction, in which the load faults.
                (InstructionData::Store { args, offset, .. }, Some((source, place))) if place == (args[1], offset) => {
                    function.set_srcloc(instruction, source);
                    last_load = None;
                }
                _ if faults && data.opcode() != ir::Opcode::Bitcast || data.opcode().is_call() => last_load = None,
                (_, Some((source, _))) => function.set_srcloc(instruction, source),
                (_, None) => {}
            }
            next = function.layout.next_inst(instruction);
        }
        block = function.layout.next_block(current);
    }
}

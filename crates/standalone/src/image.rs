//! A whole program as machine code, with all that the runtime needs to start it.

use rootstock_machine::limits::DEFAULT_MEMORY_BYTES;
use rootstock_machine::{Kind, Signature, Verified, object, verify};
use rootstock_native::{Compiler, MemoryModel, Placement, Target};
use rootstock_runtime::Caller;
use serde::{Deserialize, Serialize};

use crate::{Refusal, compile, refusal};

/// A program compiled for one target. Only the runtime of the same version can run it.
pub struct Image {
    pub(crate) target: Target,
    /// The code for a memory with guard pages.
    pub(crate) code: Vec<u8>,
    /// The name of each function in it, and where it lies.
    pub(crate) functions: Vec<(String, Placement)>,
    /// [`Tables`], encoded.
    pub(crate) tables: Vec<u8>,
}

/// The parts that are slices are decoded only when they are needed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tables<'a> {
    /// As an object file: the data, the names and the places in the source.
    pub(crate) module: &'a [u8],
    /// What the user has asked for.
    pub(crate) memory_size: Option<u64>,
    /// The code compares signatures by number, and lowering it has numbered these last.
    pub(crate) signatures: Vec<[Vec<u8>; 2]>,
    pub(crate) placements: &'a [u8],
    /// The program once more, for a system that caps address space: this code checks each access.
    pub(crate) checked_code: &'a [u8],
    pub(crate) checked_placements: &'a [u8],
}

/// A kind is stored as its place here.
const KINDS: [Kind; 4] = [Kind::I32, Kind::I64, Kind::F64, Kind::Ref];

fn stored_kinds(kinds: Vec<Kind>) -> Vec<u8> {
    let place = |kind| KINDS.iter().position(|&listed| listed == kind).expect("every kind is listed") as u8;
    kinds.into_iter().map(place).collect()
}

/// The memory size that the unchecked code is for, given the one that was asked for.
pub(crate) fn guarded_size(memory_size: Option<u64>) -> u64 {
    memory_size.unwrap_or(DEFAULT_MEMORY_BYTES)
}

impl Tables<'_> {
    pub(crate) fn signatures(&self) -> impl Iterator<Item = Signature> {
        let kinds = |stored: &[u8]| stored.iter().map(|&kind| KINDS[usize::from(kind)]).collect::<Vec<_>>();
        self.signatures.iter().map(move |[parameters, results]| Signature::new(kinds(parameters), kinds(results)))
    }
}

/// The module in the object file that an image holds.
pub(crate) fn stored_module(file: &[u8]) -> Result<Verified, Refusal> {
    verify(object::read(file).map_err(refusal)?).map_err(|_| refusal("the program in this executable is damaged"))
}

pub(crate) fn encoded(value: &impl Serialize) -> Result<Vec<u8>, Refusal> {
    postcard::to_vec(value).map_err(refusal)
}

impl Image {
    /// Compiles a linked module, for a memory of the given or the default size.
    ///
    /// # Errors
    /// If the module cannot be loaded or compiled.
    pub fn compile(module: &Verified, target: Target, memory_size: Option<u64>) -> Result<Image, Refusal> {
        // What is compiled is what the executable will load.
        let file = object::write(module);
        let stored = stored_module(&file)?;
        let mut machine = compile::empty_machine(memory_size)?;
        // That has only the places of the source, so a refusal is the original's, which can quote it.
        machine.load(&stored).map_err(|error| machine.load(module).err().unwrap_or(error))?;
        let program = machine.runtime().program();
        let declared = program.signatures().len();

        let linked = |memory| {
            let mut compiler = Compiler::for_target(target, memory).map_err(refusal)?;
            let functions = compile::functions(&machine, &stored, &mut compiler);
            let functions = functions.map_err(|error| refusal(error.message))?;
            compiler.link(functions).map_err(refusal)
        };
        let (code, placements) = linked(MemoryModel::guarded(guarded_size(memory_size)))?;
        let (checked_code, checked_placements) = linked(MemoryModel::ANY)?;

        let signatures = program.signatures().into_iter().skip(declared);
        let tables = encoded(&Tables {
            module: &file,
            memory_size,
            signatures: signatures
                .map(|signature| [signature.parameters, signature.results].map(stored_kinds))
                .collect(),
            placements: &encoded(&placements)?,
            checked_code: &checked_code,
            checked_placements: &encoded(&checked_placements)?,
        })?;
        let named = |placed: Placement| (program.name(placed.function()).to_owned(), placed);
        Ok(Image { target, code, functions: placements.into_iter().map(named).collect(), tables })
    }
}

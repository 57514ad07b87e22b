//! Valid random programs, and the check that every way of running one gives the same.
//!
//! ```
//! let program = rootstock_random::Program::new(7);
//! assert!(program.check().is_ok(), "{}", program.text);
//! ```
#![forbid(unsafe_code)]

mod algorithm;
mod arithmetic;
mod behaviour;
mod check;
mod dice;
mod effects;
mod forms;
mod instructions;
mod kernels;
mod outline;
mod patterns;

use rootstock::machine::limits::MAX_MEMORY_BYTES;

use crate::algorithm::{Dialect, generate};
pub use crate::behaviour::Ending;

/// The guest memory that most programs get. Some run off its end.
const MEMORY_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy)]
enum Language {
    Tree,
    Rasm,
    Qbeta,
}

/// A source file.
pub struct Program {
    /// The file's name, which tells its family, its seed and its language.
    pub name: String,
    /// What it holds.
    pub text: String,
    /// The bytes of guest memory that it gets.
    pub memory_size: u64,
    seed: u64,
    language: Language,
    /// The same algorithm in RASM.
    twin: Option<String>,
}

impl Program {
    /// How many families of programs there are. Seeds go through them in turn.
    pub const FAMILIES: u64 = 10;

    /// The program of a seed.
    pub fn new(seed: u64) -> Program {
        let (checked, raw) = (|| generate(seed, Dialect::Checked), || generate(seed, Dialect::Raw));
        // In the largest memory, an address that wraps around is a good one.
        let memory_size = match seed / Program::FAMILIES % 10 {
            3 if seed % Program::FAMILIES < 3 => rootstock_tree::MAX_MEMORY_BYTES,
            3 => MAX_MEMORY_BYTES,
            7 => MEMORY_BYTES - 4,
            _ => MEMORY_BYTES,
        };
        let (family, language, text, twin) = match seed % Program::FAMILIES {
            0 => ("checked", Language::Tree, checked().tree(), Some(checked().rasm(seed))),
            1 => ("raw", Language::Tree, raw().tree(), None),
            2 => ("effects", Language::Tree, effects::program(seed), None),
            3 => ("checked", Language::Rasm, checked().rasm(seed), None),
            4 => ("raw", Language::Rasm, raw().rasm(seed), None),
            5 => ("instructions", Language::Rasm, instructions::program(seed), None),
            6 => ("checked", Language::Qbeta, checked().qbeta(), Some(checked().rasm(seed))),
            7 => ("patterns", Language::Qbeta, patterns::program(seed), None),
            8 => ("kernels", Language::Rasm, kernels::program(seed, memory_size), None),
            _ => ("arithmetic", Language::Rasm, arithmetic::program(seed), None),
        };
        let name = format!("{family}-{seed}.{}", ["hir", "rasm", "qbeta"][language as usize]);
        Program { name, text, memory_size, seed, language, twin }
    }
}

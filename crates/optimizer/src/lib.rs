//! Passes from RVM code to faster RVM code, run before a body is compiled.
//!
//! They do what Cranelift cannot, and leave the rest to it. Every instruction keeps its source and
//! its chain of inlined calls, and no pass changes how many steps a run takes.

mod frequency;
mod inline;
mod loops;
mod outline;
mod peel;
mod promote;
mod select;
mod straighten;
mod tidy;

use rootstock_machine::{Body, FunctionId};

use crate::frequency::Weighted;
use crate::tidy::tidy;

/// The program, as the optimizer sees it.
pub trait Library {
    /// How many instructions a function has, or nothing if calls to it are to stay calls.
    fn inline_size(&self, function: FunctionId) -> Option<usize>;

    /// A function's code.
    fn body(&self, function: FunctionId) -> Body;

    /// How often each block of that code has run, if it has been counted.
    fn profile(&self, function: FunctionId) -> Option<Vec<u32>>;

    /// The bytes of guest memory, if they are known when compiling.
    fn memory_size(&self) -> Option<u64>;

    /// Whether another coroutine or thread may run at a step.
    fn steps_run_other_code(&self) -> bool;
}

/// A whole function, optimised.
pub fn function(library: &impl Library, function: FunctionId) -> Body {
    improve(library, Weighted::of(library, function))
}

/// The loop of a function whose head is the block `head`, optimised, as a function of its own.
///
/// That takes the host address of the activation's registers, a word each, and updates them there.
/// It gives the number of the block in which the activation goes on.
pub fn hot_loop(library: &impl Library, function: FunctionId, head: usize) -> Body {
    improve(library, outline::outline(&Weighted::of(library, function), head))
}

fn improve(library: &impl Library, code: Weighted) -> Body {
    let code = tidy(inline::inline(library, code));
    let code = tidy(select::select(promote::promote(library, code)));
    tidy(straighten::straighten(code)).body
}

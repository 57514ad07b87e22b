//! What lowering must know of the whole program before it starts on a routine.

mod frames;
mod interface;
mod results;
mod types;

pub(crate) use frames::{Fact, FrameMove, FrameUse, Frames};
pub(crate) use interface::{Interface, interfaces};
pub(crate) use types::Types;

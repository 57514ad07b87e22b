//! Programs compiled ahead of time, for any [`Target`].
//!
//! An [`Image`] is a whole program as machine code. It is written as an object file, or into a copy
//! of the runtime, which is a small executable that calls [`start`].

mod compile;
mod engine;
mod image;
mod listing;
mod package;

pub use engine::{Precompiled, start};
pub use image::Image;
pub use listing::disassemble;
pub use rootstock_native::Target;

type Refusal = Box<rootstock_source::Diagnostic>;

fn refusal(reason: impl ToString) -> Refusal {
    rootstock_source::Diagnostic::error(rootstock_source::Span::NONE, reason.to_string()).into()
}

//! Source files, places in them, and the diagnostics that point there.
//!
//! Front ends, the verifier and the runtime all report through [`Diagnostic`], so every error of
//! Rootstock reads alike.

mod diagnostic;
mod file;
mod render;

pub use diagnostic::{Diagnostic, Severity};
pub use file::{MAX_SOURCE_BYTES, Position, Source, SourceId, Sources, Span};
pub use render::Style;

//! Running programs against what is expected of them, for `rootstock test`.

mod cases;
mod compiler;
mod difference;
mod grade;
mod report;

pub use cases::{Case, find_cases};
pub use compiler::Compiler;
pub use grade::{Grade, Limits, Verdict, grade};
pub use report::{Format, report};

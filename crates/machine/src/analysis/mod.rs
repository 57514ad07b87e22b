//! Facts about a [`Body`](crate::Body) that front ends, the verifier and the optimizer all need.

mod flow;
mod liveness;
mod roots;

pub use flow::{FlowGraph, Runs};
pub use liveness::{Liveness, UnsetRead};
pub use roots::Roots;

//! The qBeta compiler: from a tree of source files to a module of the RVM.

#![forbid(unsafe_code)]

pub mod modules;
pub mod syntax;
pub mod units;

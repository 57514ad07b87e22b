//! One file for each command.

pub mod build;
pub mod check;
pub mod completions;
pub mod dap;
pub mod debug;
pub mod diff;
pub mod explore;
pub mod manual;
pub mod run;
pub mod show;
pub mod test;

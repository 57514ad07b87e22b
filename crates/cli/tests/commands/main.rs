//! The `rootstock` command, as a user runs it.

mod command;
mod debugging;
mod diagrams;
mod executables;
mod help;
mod linking;
mod nesting;
mod races;
#[path = "../runner/mod.rs"]
mod runner;
mod scarcity;
mod signals;

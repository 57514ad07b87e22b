//! Looking into a module, whatever language it came from: what a run of it did, and its flow graph.
//!
//! [`Counters::add`] makes a module count as it runs. The [`Counts`] that are read back give a
//! profile and a report of coverage, in the terms of the source map.

#![forbid(unsafe_code)]

mod counters;
mod coverage;
mod graph;
mod profile;
mod svg;
mod xml;

pub use counters::{Counters, Counts};
pub use graph::Graphs;
pub use xml::Xml;

//! The assembler with the linker and object files, as far as no engine is needed. The programs in
//! the workspace's `tests/rasm` run what they make.

mod linking;
mod objects;
mod refusals;
mod round_trip;

use rootstock_machine::{Module, Refusal};
use rootstock_source::Source;

fn assemble(name: &str, text: impl Into<Vec<u8>>) -> Module {
    rootstock_rasm::assemble(Source::new(name, text)).unwrap_or_else(|refusal| panic!("{}", summary(&refusal)))
}

/// A line for each error: its place, its message, and the other places that it names.
fn summary(refusal: &Refusal) -> String {
    let place = |span| refusal.sources.place(span).unwrap_or_default();
    let lines = refusal.errors.iter().map(|error| {
        let related: String = error.related.iter().map(|(span, _)| format!(" [{}]", place(*span))).collect();
        format!("{}: {}{related}", place(error.span), error.message)
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/instructions.md");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, rootstock_rasm::reference()).unwrap();
    }
    let current = std::fs::read_to_string(path).unwrap() == rootstock_rasm::reference();
    assert!(current, "run `UPDATE=1 cargo test -p rootstock-rasm reference`");
}

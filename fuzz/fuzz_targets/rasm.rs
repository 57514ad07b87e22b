//! Any text as RASM: it is refused, or it verifies and its disassembly assembles.
#![no_main]

use rootstock::machine::{combine, link};
use rootstock::source::Source;
use rootstock_fuzz::{explain, round_trip};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let assembled = rootstock_rasm::assemble(Source::new("fuzz.rasm", text));
    let linked = assembled.and_then(|module| combine([module])).and_then(|module| {
        round_trip(&module);
        link([module.into_module()])
    });
    _ = linked.inspect_err(explain);
});

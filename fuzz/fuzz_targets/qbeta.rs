//! Any text as qBeta: it is refused, or its module verifies.
#![no_main]

use std::path::Path;

use rootstock::machine::{Refusal, link};
use rootstock::source::Source;
use rootstock_qbeta::modules::{Modules, NoFiles};
use rootstock_qbeta::{Compiled, compile};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let modules = Modules::open(Path::new("program"), Source::new("fuzz.qbeta", text), &NoFiles);
    let Compiled { output, diagnostics, sources } = compile(modules);
    let Some(module) = output else { return rootstock_fuzz::explain(&Refusal { sources, errors: diagnostics }) };
    if let Err(refusal) = link([module]) {
        assert!(refusal.errors.iter().all(|error| error.message.contains("limit")), "{:?}", refusal.errors);
    }
});

//! Any bytes as an object file: they are refused, or they can be shown, linked and loaded.
#![no_main]

use rootstock::machine::{combine, link, object};
use rootstock::{Config, Machine};
use rootstock_fuzz::{explain, open};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    _ = object::read(file);
    let Some(module) = open(file) else { return };
    let linked = combine([module]).and_then(|module| {
        rootstock_rasm::disassemble(&module);
        object::read(&object::write(&module)).expect("what was written opens");
        link([module.into_module()])
    });
    if let Ok(module) = linked.inspect_err(explain) {
        _ = Machine::new(Config { memory_size: Some(1 << 20), ..Config::default() }).unwrap().load(&module);
    }
});

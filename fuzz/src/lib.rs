//! What the fuzz targets require of any module and of any refusal.

pub mod alter;

use rootstock::machine::{Module, Refusal, Verified, combine, object};
use rootstock::source::{Source, Style};

/// Shows the errors as a user would see them. There must be some.
pub fn explain(refusal: &Refusal) {
    assert!(!refusal.errors.is_empty(), "a refusal without a reason");
    for error in &refusal.errors {
        assert!(!error.render(&refusal.sources, Style::Plain).is_empty());
    }
}

/// Requires that the disassembly of a module assembles, and that its object file opens.
pub fn round_trip(module: &Verified) {
    object::read(&object::write(module)).expect("what was written opens");
    let text = rootstock_rasm::disassemble(module);
    let again = rootstock_rasm::assemble(Source::new("again.rasm", text.clone())).and_then(|again| combine([again]));
    if let Err(refusal) = again {
        panic!("{:?} in\n{text}", refusal.errors);
    }
}

/// The module in an object file whose length and checksum are taken to be right, since no fuzzer would hit them.
pub fn open(file: &[u8]) -> Option<Module> {
    let mut file = file.to_vec();
    let length = file.len() as u64;
    file.get_mut(12..20)?.copy_from_slice(&length.to_le_bytes());
    let (contents, checksum) = file.split_last_chunk_mut()?;
    *checksum = crc32fast::hash(contents).to_le_bytes();
    object::read(&file).ok()
}

use std::assert_matches;

use rootstock_machine::object::{self, Unreadable};
use rootstock_machine::{Op, combine, link};
use rootstock_rasm::disassemble;

use crate::assemble;

/// Never make this file anew: it stands for those that users have.
const VERSION_1: &[u8] = include_bytes!("../samples/version1.trasm");

/// `file` with its length and checksum made right.
fn resealed(mut file: Vec<u8>) -> Vec<u8> {
    let length = file.len();
    file[12..20].copy_from_slice(&(length as u64).to_le_bytes());
    let checksum = crc32fast::hash(&file[..length - 4]);
    file[length - 4..].copy_from_slice(&checksum.to_le_bytes());
    file
}

fn with_section(section: &[u8]) -> Vec<u8> {
    resealed([&VERSION_1[..VERSION_1.len() - 4], section, &[0; 4]].concat())
}

#[test]
fn version_1_still_opens() {
    let assembled = assemble("version1.rasm", include_str!("../samples/version1.rasm"));
    let [stored, fresh] = [object::read(VERSION_1).unwrap(), assembled].map(|module| combine([module]).unwrap());
    assert_eq!(disassemble(&stored), disassemble(&fresh));
}

#[test]
fn the_opcodes_of_version_1_keep_their_numbers() {
    let stored = include_str!("../samples/version1.opcodes").split_whitespace();
    for (opcode, mnemonic) in stored.enumerate() {
        assert_eq!(Op::ALL[opcode].info().mnemonic, mnemonic, "opcode {opcode} has moved");
    }
}

#[test]
fn a_file_that_is_read_is_written_the_same() {
    let file = object::write(&assemble("a", include_str!("../samples/version1.rasm")));
    assert_eq!(object::write(&object::read(&file).unwrap()), file);
}

#[test]
fn damage_is_refused_with_its_reason() {
    for length in 0..VERSION_1.len() {
        assert_eq!(object::read(&VERSION_1[..length]).unwrap_err(), Unreadable::Truncated);
    }
    for at in 20..VERSION_1.len() {
        let mut file = VERSION_1.to_vec();
        file[at] ^= 0x10;
        assert_eq!(object::read(&file).unwrap_err(), Unreadable::Altered);
    }
    assert_eq!(object::read(&[VERSION_1, b"\n"].concat()).unwrap_err(), Unreadable::Altered);
    assert_eq!(object::read(b"main(): ()").unwrap_err(), Unreadable::Foreign);
    assert_eq!(object::read(b"\x89TRASM\r\n\xff\0\0\0").unwrap_err(), Unreadable::Newer(255));
}

#[test]
fn an_unknown_section_is_skipped_only_if_it_is_optional() {
    assert!(object::read(&with_section(&[0xff, 1, 2, 7, 7])).is_ok());
    let unknown = Unreadable::Unknown { what: "section", tag: 127 };
    assert_eq!(object::read(&with_section(&[127, 2, 7, 7])).unwrap_err(), unknown);
}

#[test]
fn a_huge_count_reserves_nothing() {
    let functions = [2, 9, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    let file = resealed([&VERSION_1[..20], &functions, &[0; 4]].concat());
    assert_matches!(object::read(&file), Err(Unreadable::Malformed(_)));
}

#[test]
fn no_forgery_with_a_right_checksum_causes_a_panic() {
    let whole = object::write(&assemble("a", include_str!("../samples/listing.rasm")));
    let (mut accepted, mut refused) = (0, 0);
    for sample in [VERSION_1, &whole] {
        for at in 20..sample.len() - 4 {
            for byte in [0, 1, 2, 0x7f, 0xff, sample[at].wrapping_add(1), sample[at].wrapping_sub(1)] {
                let mut file = sample.to_vec();
                file[at] = byte;
                let Ok(module) = object::read(&resealed(file)) else { continue };
                refused += usize::from(link([module.clone(), assemble("b", "DATA far = i8 1")]).is_err());
                accepted += combine([module]).map_or(0, |module| disassemble(&module).len().min(1));
            }
        }
    }
    assert!(accepted > 0 && refused > 0);
}

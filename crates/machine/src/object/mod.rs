//! TRASM object files: a module as bytes. `docs/trasm.md` gives the format in full.
//!
//! ```text
//! magic (8 bytes)  version (4)  length of the file (8)  sections…  CRC-32 of all before it (4)
//! section: tag  length  contents
//! ```
//!
//! Every later version must open what this one writes. So no tag, field or opcode ever changes:
//! what is new gets a new tag.

mod layout;
mod wire;

use rootstock_source::{Source, SourceId, Sources, Span};
use rustc_hash::FxHashMap;

use self::wire::{Reader, Stored, Writer};
use crate::Module;

/// The newest format that this library reads, and the one that it writes.
pub const VERSION: u32 = 1;

/// Its first byte is not text, and a transfer that changes line endings changes it.
const MAGIC: &[u8; 8] = b"\x89TRASM\r\n";
const HEADER_BYTES: usize = MAGIC.len() + 4 + 8;
const CHECKSUM_BYTES: usize = 4;

/// A reader skips an unknown section with this tag or a higher one, and refuses any other.
const FIRST_OPTIONAL_SECTION: u32 = 128;
const FILES_SECTION: u32 = 1;
const INLININGS_SECTION: u32 = FIRST_OPTIONAL_SECTION;

/// Why bytes are not an object file that can be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// It does not start as an object file does.
    #[error("it is not a TRASM object file")]
    Foreign,
    /// It is shorter than its header says.
    #[error("it is truncated")]
    Truncated,
    /// Its checksum or its length does not hold.
    #[error("it has been altered: its checksum does not match")]
    Altered,
    /// It is of a later version.
    #[error("it is in format version {0}, which is newer than the version {VERSION} that this Rootstock reads")]
    Newer(u32),
    /// It has a section or an item of a kind that a later version added.
    #[error("it needs a newer Rootstock: {what} {tag} is unknown")]
    Unknown {
        /// What the tag is of.
        what: &'static str,
        /// The tag.
        tag: u32,
    },
    /// It is whole, but what wrote it did not keep to the format.
    #[error("it is malformed: {0}")]
    Malformed(&'static str),
}

macro_rules! sections {
    ($($tag:literal => $field:ident,)*) => {
        fn write_sections(module: &Module, out: &mut Writer) {
            let Module { sources, $($field),* } = module;
            let names: Vec<String> = sources.files().iter().map(|file| file.name().to_owned()).collect();
            out.section(FILES_SECTION, &names);
            $(out.section($tag, $field);)*
            out.section(INLININGS_SECTION, &inlinings(sources));
        }

        fn read_section(tag: u32, contents: Reader, module: &mut Module) -> Result<(), Unreadable> {
            match tag {
                FILES_SECTION => module.sources = named(contents.whole()?),
                $($tag => module.$field = contents.whole()?,)*
                INLININGS_SECTION => module.sources = with_inlinings(&module.sources, contents.whole()?)?,
                _ if tag >= FIRST_OPTIONAL_SECTION => {}
                _ => return Err(Unreadable::Unknown { what: "section", tag }),
            }
            Ok(())
        }
    };
}

sections! {
    2 => functions,
    3 => data,
    4 => texts,
    5 => variables,
    6 => dynamics,
    7 => blocks,
    8 => entry,
    9 => max_memory,
}

fn named(names: Vec<String>) -> Sources {
    let mut sources = Sources::default();
    for name in names {
        sources.add(Source::named(name));
    }
    sources
}

/// Each file that stands for inlined code, with the routine and the place of its call.
fn inlinings(sources: &Sources) -> Vec<(u32, String, Span)> {
    let inlining = |file| sources.inlining(SourceId(file)).map(|(routine, call)| (file, routine.to_owned(), call));
    (0..sources.files().len() as u32).filter_map(inlining).collect()
}

fn with_inlinings(files: &Sources, inlinings: Vec<(u32, String, Span)>) -> Result<Sources, Unreadable> {
    let (mut sources, mut inlinings) = (Sources::default(), inlinings.into_iter().peekable());
    let mut first_by_name = FxHashMap::default();
    for (index, file) in (0..).zip(files.files()) {
        let first = *first_by_name.entry(file.name()).or_insert(SourceId(index));
        match inlinings.next_if(|inlining| inlining.0 == index) {
            Some((_, routine, call)) => sources.add_inlined(first, routine, call),
            None => Some(sources.add(file.clone())),
        }
        .ok_or(Unreadable::Malformed("inlined code comes before its file or its call"))?;
    }
    Ok(sources)
}

/// The object file of a module. It holds the names of the source files and the line and column of
/// each span, but none of their text.
pub fn write(module: &Module) -> Vec<u8> {
    let mut out = Writer { bytes: vec![0; HEADER_BYTES], sources: &module.sources };
    write_sections(module, &mut out);
    seal(out.bytes)
}

/// Fills in the header, for which `bytes` starts with room, and adds the checksum.
fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    let length = (bytes.len() + CHECKSUM_BYTES) as u64;
    bytes[..HEADER_BYTES].copy_from_slice(&[&MAGIC[..], &VERSION.to_le_bytes(), &length.to_le_bytes()].concat());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The module in an object file. It has yet to be [linked](crate::link), which verifies it.
///
/// # Errors
/// If the file is foreign, truncated, altered, newer or malformed.
pub fn read(file: &[u8]) -> Result<Module, Unreadable> {
    let mut input = Reader(unseal(file)?);
    let mut module = Module::default();
    let mut last = 0;
    while !input.0.is_empty() {
        let tag = u32::read(&mut input)?;
        if tag <= std::mem::replace(&mut last, tag) {
            return Err(Unreadable::Malformed("its sections are out of order"));
        }
        read_section(tag, Reader(input.counted_bytes()?), &mut module)?;
    }
    Ok(module)
}

/// Checks the header and the checksum, and gives what lies between them.
fn unseal(file: &[u8]) -> Result<&[u8], Unreadable> {
    let Some(rest) = file.strip_prefix(MAGIC) else {
        return Err(if MAGIC.starts_with(file) { Unreadable::Truncated } else { Unreadable::Foreign });
    };
    let (&version, rest) = rest.split_first_chunk().ok_or(Unreadable::Truncated)?;
    let version = u32::from_le_bytes(version);
    if version > VERSION {
        return Err(Unreadable::Newer(version));
    }
    let (&length, rest) = rest.split_first_chunk().ok_or(Unreadable::Truncated)?;
    let (sections, &checksum) = rest.split_last_chunk().ok_or(Unreadable::Truncated)?;
    if u64::from_le_bytes(length) > file.len() as u64 {
        return Err(Unreadable::Truncated);
    }
    let intact = u64::from_le_bytes(length) == file.len() as u64
        && u32::from_le_bytes(checksum) == crc32fast::hash(&file[..file.len() - CHECKSUM_BYTES]);
    if intact { Ok(sections) } else { Err(Unreadable::Altered) }
}

//! An image as a file that the system knows: an object file or an executable.

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope};
use rootstock_native::{Architecture, Compiled, System, Target};

use crate::image::encoded;
use crate::{Image, Refusal, refusal};

/// The section of an executable that holds its image.
pub(crate) const SECTION: &str = "rootstock";

/// What the runtime of this version for a target holds, and no other file does.
///
/// It is stored backwards, or the command that looks for it would hold it too.
pub(crate) const fn mark(target: Target) -> [u8; 64] {
    let parts = ["rootstock-runtime ", env!("CARGO_PKG_VERSION"), " ", target.triple()];
    let (mut mark, mut free, mut part) = ([b' '; 64], 64, 0);
    while part < parts.len() {
        let (bytes, mut index) = (parts[part].as_bytes(), 0);
        while index < bytes.len() {
            free -= 1;
            mark[free] = bytes[index];
            index += 1;
        }
        part += 1;
    }
    mark
}

impl Image {
    /// A copy of `runtime` that runs this image. For a Mac it is signed ad hoc.
    ///
    /// # Errors
    /// If `runtime` is not this version's runtime for the image's target.
    pub fn executable(&self, runtime: Vec<u8>) -> Result<Vec<u8>, Refusal> {
        if memchr::memmem::find(&runtime, &mark(self.target)).is_none() {
            let version = env!("CARGO_PKG_VERSION");
            return Err(refusal(format_args!("it is not the runtime of Rootstock {version} for {}", self.target)));
        }
        let (section, mut file) = (encoded(&(&self.code, &self.tables))?, Vec::new());
        let written = match self.target.system {
            System::Linux => libsui::Elf::new(&runtime).append(SECTION, &section, &mut file),
            System::Darwin => libsui::Macho::from(runtime)
                .and_then(|runtime| runtime.write_section(SECTION, section)?.build_and_sign(&mut file)),
        };
        written.map(|()| file).map_err(refusal)
    }

    /// An ELF or Mach-O object, with a symbol for each function.
    ///
    /// # Errors
    /// If it passes a limit of that format.
    pub fn object(&self) -> Result<Vec<u8>, Refusal> {
        let format = if self.target.system == System::Darwin { BinaryFormat::MachO } else { BinaryFormat::Elf };
        let architecture = match self.target.architecture {
            Architecture::X86_64 => object::Architecture::X86_64,
            Architecture::Aarch64 => object::Architecture::Aarch64,
        };
        let mut file = Object::new(format, architecture, Endianness::Little);
        let (text, data) = (file.section_id(StandardSection::Text), file.section_id(StandardSection::ReadOnlyData));
        file.append_section_data(text, &self.code, Compiled::ALIGNMENT as u64);
        file.append_section_data(data, &self.tables, 1);
        if format == BinaryFormat::Elf {
            // Without this, a linker makes the stack executable.
            file.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
        }

        let mut define = |name: &str, section, value: u32, size: usize, scope| {
            let kind = if section == text { SymbolKind::Text } else { SymbolKind::Data };
            let (name, section) = (name.replace('\0', "").into_bytes(), SymbolSection::Section(section));
            let (value, size) = (value.into(), size as u64);
            file.add_symbol(Symbol { name, value, size, kind, scope, weak: false, section, flags: SymbolFlags::None });
        };
        for (name, placed) in &self.functions {
            let size = placed.start + placed.length - placed.entry;
            define(name, text, placed.entry, size as usize, SymbolScope::Compilation);
        }
        define("rootstock_code", text, 0, self.code.len(), SymbolScope::Dynamic);
        define("rootstock_tables", data, 0, self.tables.len(), SymbolScope::Dynamic);
        file.write().map_err(refusal)
    }
}

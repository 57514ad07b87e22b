//! Machine code as text, between the lines of source that it comes from.

use std::fmt::Write;

use rootstock_machine::FunctionId;
use rootstock_source::Sources;
use yaxpeax_arch::{Decoder, U8Reader};

use crate::{Compiled, Compiler};

/// How much of a source line is shown.
const MAX_LINE_BYTES: usize = 80;

impl Compiler {
    /// The listing of code from this compiler. `name` gives the name of a callee.
    pub fn listing(&self, code: &Compiled, sources: &Sources, name: &dyn Fn(FunctionId) -> String) -> String {
        let mut text = String::new();
        let (mut sites, mut relocations) = (code.map.sites.iter().peekable(), code.relocations.iter().peekable());
        let (mut offset, mut shown_line) = (code.entry, None);
        while offset < code.bytes.len() {
            while let Some(site) = sites.next_if(|site| site.offset as usize <= offset) {
                let Some(source) = sources.get(site.span.source) else { continue };
                let line = source.position(site.span).line;
                if shown_line.replace((site.span.source, line)) != Some((site.span.source, line)) {
                    let words = source.text()[source.line_range(line)].trim_ascii();
                    let words = String::from_utf8_lossy(&words[..words.len().min(MAX_LINE_BYTES)]);
                    _ = writeln!(text, "{}", format!("    ; {}:{line}  {words}", source.name()).trim_end());
                }
            }
            let (instruction, length) = self.decode(&code.bytes, offset);
            _ = write!(text, "{offset:8x}:  {instruction}");
            offset += length;
            if let Some(relocation) = relocations.next_if(|relocation| relocation.offset < offset) {
                _ = write!(text, "  ; {}", name(relocation.callee));
            }
            text.push('\n');
        }
        text
    }

    /// The text and the length of the instruction at `offset`. Constants may follow the code.
    fn decode(&self, bytes: &[u8], offset: usize) -> (String, usize) {
        let rest = &bytes[offset..];
        let decoded = if self.is_arm() {
            let decoded = yaxpeax_arm::armv8::a64::InstDecoder::default().decode(&mut U8Reader::new(rest));
            decoded.ok().map(|instruction| (instruction.to_string(), 4, offset))
        } else {
            yaxpeax_x86::amd64::InstDecoder::default().decode_slice(rest).ok().map(|instruction| {
                let length = yaxpeax_arch::LengthedInstruction::len(&instruction).to_const() as usize;
                (instruction.to_string(), length, offset + length)
            })
        };
        let Some((text, length, origin)) = decoded else {
            let length = rest.len().min(if self.is_arm() { 4 } else { 1 });
            return (format!(".byte {:02x?}", &rest[..length]), length);
        };
        // The decoders print a jump's distance, but a reader looks for its target.
        let target = text.split_once('$').and_then(|(before, distance)| {
            let distance = isize::from_str_radix(&distance.replace("0x", ""), 16).ok()?;
            Some(format!("{before}{:x}", origin.checked_add_signed(distance)?))
        });
        (target.unwrap_or(text), length)
    }
}

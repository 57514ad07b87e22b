//! From a module to RASM that assembles to the same program.

mod function;
mod names;

use std::fmt::Write;

use rootstock_machine::{Block, Data, Dynamic, Linkage, Module, Value, Verified};
use rootstock_source::{Position, Span};
use rustc_hash::FxHashMap;

/// The column at which a line's place in the source stands.
const PLACE_COLUMN: usize = 56;

/// The bytes of data on one line.
const DATA_LINE_BYTES: usize = 64;

/// The text of a module, with every kind stated and every place in the source kept.
pub fn disassemble(module: &Verified) -> String {
    let names = names::of_items(module);
    let mut printer = Printer { module, names, text: String::new(), file: None, position: None };
    if let Some(bytes) = module.max_memory {
        printer.plain(&format!("MAX_MEMORY {bytes}"));
    }
    if let Some(entry) = module.entry {
        printer.plain(&format!("ENTRY {}", printer.name(Value::Code(entry))));
    }
    for (item, symbol) in module.symbols() {
        let (name, span) = (printer.name(item), symbol.span);
        let linkage = match symbol.linkage {
            Linkage::Private => "PRIVATE ",
            Linkage::Import => "IMPORT ",
            Linkage::Export => "",
        };
        match item {
            Value::Code(id) => printer.function(linkage, &name, &module.functions[id.index()]),
            Value::Data(id) => printer.data(&format!("{linkage}DATA {name}"), &module.data[id.index()]),
            Value::Block(id) => printer.block(&format!("{linkage}BLOCK {name}"), &module.blocks[id.index()]),
            Value::Variable(id) => {
                printer.line(&format!("THREAD_VARIABLE {name}: {}", module.variables[id.index()].1), span);
            }
            Value::Dynamic(id) => {
                let Dynamic { holds, default, .. } = &module.dynamics[id.index()];
                let default = default.map_or_default(|value| format!(" = {}", printer.value(value)));
                printer.line(&format!("{linkage}OVERRIDABLE {name}: {holds}{default}"), span);
            }
            _ => unreachable!("{item:?} has no symbol"),
        }
    }
    printer.text.truncate(printer.text.trim_end().len());
    printer.text + "\n"
}

struct Printer<'a> {
    module: &'a Module,
    names: FxHashMap<Value, String>,
    text: String,
    /// The last `FILE`.
    file: Option<&'a str>,
    /// The last `@` since then, which may have named no place.
    position: Option<Option<Position>>,
}

impl Printer<'_> {
    fn name(&self, item: Value) -> String {
        self.names[&item].clone()
    }

    /// Adds a line that has no place of its own.
    fn plain(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    /// Adds a line, with its place if that is not the place of the line before.
    fn line(&mut self, line: &str, span: Span) {
        let file = self.module.sources.get(span.source);
        if let Some(name) = file.map(|file| file.name()).filter(|&name| self.file != Some(name)) {
            self.plain(&format!("FILE {}", names::string(name.as_bytes())));
            (self.file, self.position) = (Some(name), None);
        }
        let position = file.map(|file| file.position(span));
        if self.position.replace(position) == Some(position) {
            return self.plain(line);
        }
        let place = position.map_or_else(|| "0".to_owned(), |position| position.to_string());
        let _ = writeln!(self.text, "{line:PLACE_COLUMN$} @{place}");
    }

    /// Leaves one empty line.
    fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A value that means the same in every function.
    fn value(&self, value: Value) -> String {
        match value {
            Value::I32(number) => format!("i32 {number}"),
            Value::I64(number) => format!("i64 {number}"),
            Value::F64(bits) if f64::from_bits(bits).is_nan() => format!("bits {bits:#x}"),
            Value::F64(bits) => format!("{:?}", f64::from_bits(bits)),
            Value::Nil => "nil".to_owned(),
            Value::OwnBlock => "own".to_owned(),
            Value::Text(id) => names::string(self.module.texts[id.index()].as_bytes()),
            Value::Label(label) => format!("rel_addr .L{}", label.0),
            Value::Code(_) => format!("code {}", self.name(value)),
            Value::Data(_) => format!("addr {}", self.name(value)),
            Value::Block(_) => format!("block {}", self.name(value)),
            _ => self.name(value),
        }
    }

    fn block(&mut self, heading: &str, block: &Block) {
        self.gap();
        self.line(heading, block.symbol.span);
        for (name, value, span) in &block.values {
            self.line(&format!("    {} = {}", names::entry(name), self.value(*value)), *span);
        }
    }

    fn data(&mut self, heading: &str, data: &Data) {
        if data.symbol.linkage == Linkage::Import {
            return self.line(heading, data.symbol.span);
        }
        let mut relocations = data.relocations.clone();
        relocations.sort_by_key(|&(offset, _)| offset);
        let (mut pieces, mut at) = (Vec::new(), 0);
        for (end, value) in relocations.iter().map(|&(end, value)| (end, Some(value))).chain([(data.size, None)]) {
            let given = |offset: usize| offset.min(data.bytes.len());
            let bytes = &data.bytes[given(at)..given(end as usize)];
            pieces.extend(bytes.chunks(DATA_LINE_BYTES).map(contents));
            let zeros = end as usize - at - bytes.len();
            pieces.extend((zeros > 0 || data.size == 0).then(|| format!("zeros {zeros}")));
            pieces.extend(value.map(|value| self.value(value)));
            at = end as usize + 4;
        }
        let mut heading = format!("{heading} ALIGN {}", data.alignment);
        if !data.references.is_empty() {
            heading += &format!(" ROOTS {:?}", data.references);
        }
        if let Some(layout) = &data.layout {
            let shapes = [("OBJECT", Some(&layout.fixed)), ("ELEMENT", layout.element.as_ref())];
            heading.extend(
                shapes
                    .iter()
                    .filter_map(|&(word, shape)| Some(format!(" {word} {} {:?}", shape?.size, shape?.references))),
            );
            heading.extend(layout.parent.map(|parent| format!(" EXTENDS {}", self.value(Value::Data(parent)))));
        }
        self.line(&format!("{heading} = {}", pieces.join(",\n    ")), data.symbol.span);
    }
}

/// Bytes as a string, unless they look more like numbers.
fn contents(bytes: &[u8]) -> String {
    let legible = bytes.iter().filter(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()).count();
    match bytes.as_chunks() {
        (words, []) if 2 * legible < bytes.len() => {
            format!(
                "i32 {}",
                words.iter().map(|&word| i32::from_le_bytes(word).to_string()).collect::<Vec<_>>().join(", ")
            )
        }
        _ => names::string(bytes),
    }
}

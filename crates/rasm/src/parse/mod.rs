//! From text to [syntax](crate::syntax). Each line is read alone, and adds to the item before it.

mod instruction;
mod line;
mod signature;
mod token;
mod value;

use rootstock_machine::{Linkage, Sharing};
use rootstock_source::{Diagnostic, SourceId, Span};

pub use self::instruction::direct_form;
use self::line::Line;
use self::token::Token;
use crate::syntax::{Data, Directive, Entry, File, Form, Function, Item, Name, OpenValue, Statement};
use crate::{Fallible, MAX_ERRORS, fail};

/// The words that start an item, unless they name a function.
const ITEM_WORDS: [&str; 7] = ["PRIVATE", "IMPORT", "DATA", "BLOCK", "INSTANCE", "OVERRIDABLE", "THREAD_VARIABLE"];

pub fn parse(text: &[u8], source: SourceId) -> Result<File<'_>, Vec<Diagnostic>> {
    let mut parser = Parser { line: Line::new(text, source), file: File::default(), lost: false, has_file: false };
    let mut errors = Vec::new();
    while errors.len() < MAX_ERRORS && parser.line.advance() {
        errors.extend(parser.whole_line().err().map(|error| *error));
    }
    if errors.is_empty() { Ok(parser.file) } else { Err(errors) }
}

struct Parser<'a> {
    line: Line<'a>,
    file: File<'a>,
    /// Whether the lines belong to an item whose heading could not be read, and so are skipped.
    lost: bool,
    has_file: bool,
}

impl<'a> Parser<'a> {
    fn whole_line(&mut self) -> Fallible<()> {
        let start = self.line.span();
        if self.starts_function() || ITEM_WORDS.iter().any(|word| self.line.is(0, word)) {
            self.lost = true;
            let item = self.item()?;
            self.file.items.push(item);
            self.lost = false;
        } else if !self.directive(start)? {
            if self.lost {
                return Ok(());
            }
            self.member()?;
        }
        if self.line.eat("@") {
            self.place(start)?;
        }
        if self.line.peek(0).0 == Token::EndOfLine { Ok(()) } else { self.line.expected("the end of the line") }
    }

    fn starts_function(&self) -> bool {
        self.line.is(0, "[") || self.line.name_length(0) > 0 && self.line.is(self.line.name_length(0), "(")
    }

    /// Reads a line that belongs to no item, if this is one.
    fn directive(&mut self, start: Span) -> Fallible<bool> {
        let Parser { line, file, .. } = self;
        let repeated = if line.eat("FILE") {
            self.has_file = true;
            file.directives.push((start.start, Directive::File(line.string("a file's name in quotes")?)));
            false
        } else if line.eat("LINE") {
            self.place(start)?;
            false
        } else if line.eat("ENTRY") {
            file.entry.replace(line.name()?).is_some()
        } else if line.eat("MAX_MEMORY") {
            file.max_memory.replace(line.unsigned("a size")?).is_some()
        } else {
            return Ok(false);
        };
        if repeated { fail(start, "a file can say this only once") } else { Ok(true) }
    }

    /// `LINE` or `LINE:COLUMN`, which holds from `start`.
    fn place(&mut self, start: Span) -> Fallible<()> {
        let (span, line) = (self.line.span(), self.line.unsigned("a line")?);
        let column = if self.line.eat(":") { self.line.unsigned("a column")? } else { 1 };
        if line != 0 && !self.has_file {
            return fail(span, "a line number needs a `FILE` directive before it");
        }
        self.file.directives.push((start.start, Directive::Line { line, column }));
        Ok(())
    }

    fn item(&mut self) -> Fallible<Item<'a>> {
        let linkage = match self.starts_function() {
            false if self.line.eat("PRIVATE") => Linkage::Private,
            false if self.line.eat("IMPORT") => Linkage::Import,
            _ => Linkage::Export,
        };
        if self.starts_function() {
            return self.function(linkage);
        }
        let line = &mut self.line;
        let Some(&word) = ITEM_WORDS[2..].iter().find(|word| line.eat(word)) else {
            return line.expected("a function, `DATA`, `BLOCK`, `INSTANCE` or `OVERRIDABLE`");
        };
        let name = line.name()?;
        let defined = linkage != Linkage::Import;
        let form = match word {
            "BLOCK" => Form::Block(Vec::new()),
            "DATA" if defined => Form::Data(Box::new(line.data()?)),
            "DATA" => Form::Data(Box::new(Data { alignment: 1, ..Data::default() })),
            "OVERRIDABLE" => {
                line.expect(":")?;
                let holds = line.value_type()?;
                let default = defined.then(|| line.expect("=").and_then(|()| line.expression())).transpose()?;
                Form::Overridable { holds, default }
            }
            _ if !defined => return fail(name.span, format!("`IMPORT` does not go with `{word}`")),
            "INSTANCE" => {
                line.expect("=")?;
                let shared = line.name_length(1) > 0 && line.eat("shared");
                Form::Instance(line.instance(if shared { Sharing::Shared } else { Sharing::Instantiated }, 0)?)
            }
            _ => {
                line.expect(":")?;
                return Ok(Item { name, linkage: Linkage::Private, form: Form::ThreadVariable(line.kind()?) });
            }
        };
        Ok(Item { name, linkage, form })
    }

    fn function(&mut self, linkage: Linkage) -> Fallible<Item<'a>> {
        let line = &mut self.line;
        // The template's arguments are for the reader: its values say all that it requires of them.
        if line.is(0, "[") {
            line.enclosed(["[", "]"], |line| {
                line.name()?;
                line.expect(":")?;
                line.token(Token::Word, "what the argument is, such as `TYPE`")
            })?;
        }
        let (name, convention) = (line.name()?, line.convention()?);
        let function = Function { convention, template: vec![], values: vec![], variables: vec![], code: None };
        Ok(Item { name, linkage, form: Form::Function(function) })
    }

    /// Reads a line of a function or a block.
    fn member(&mut self) -> Fallible<()> {
        match self.file.items.last_mut() {
            Some(Item { form: Form::Function(function), linkage, name }) => match linkage {
                Linkage::Import => self.line.declaration_line(function, name),
                Linkage::Export | Linkage::Private => self.line.function_line(function),
            },
            Some(Item { form: Form::Block(entries), .. }) => self.line.entry().map(|entry| entries.push(entry)),
            _ => {
                self.lost = true;
                self.line.expected("a function's heading, such as `main(): ()`, or another item")
            }
        }
    }
}

impl<'a> Line<'a> {
    fn entry(&mut self) -> Fallible<Entry<'a>> {
        let (start, name) = (self.span(), self.entry_name()?);
        self.expect("=")?;
        Ok(Entry { name, value: self.expression()?, span: self.since(start) })
    }

    fn declaration_line(&mut self, function: &mut Function<'a>, name: &Name) -> Fallible<()> {
        if self.is(0, "VALUES") || self.is(0, "TEMPLATE") {
            return self.function_line(function);
        }
        fail(self.span(), format!("`{}` is imported, so only its `TEMPLATE` values can follow", name.text))
    }

    fn function_line(&mut self, function: &mut Function<'a>) -> Fallible<()> {
        let start = self.span();
        if self.eat("VARIABLE") {
            let (register, name) = (self.token(Token::Register, "a register")?, self.string("its name in quotes")?);
            function.variables.push((register, name));
        } else if let Some(code) = &mut function.code {
            if self.peek(0).0 == Token::Label {
                code.push(Statement::Label(self.take(), start));
                self.expect(":")?;
            }
            if !self.is_done() {
                code.push(self.instruction()?);
            }
        } else if self.eat("TEMPLATE") {
            let (span, name) = (self.span(), self.entry_name()?);
            let requires = self.eat(":").then(|| self.value_type()).transpose()?;
            function.template.push(OpenValue { name, requires, span });
        } else if self.peek(0).0 == Token::Entry {
            function.values.push(self.entry()?);
        } else if self.eat("CODE") {
            function.code = Some(Vec::new());
        } else if !self.eat("VALUES") {
            // Most likely `CODE` was left out, and the lines that follow are instructions.
            function.code = Some(Vec::new());
            return self.expected("a value such as `#one = 1`, or `CODE`");
        }
        Ok(())
    }
}

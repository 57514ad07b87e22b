//! What a module holds besides the routines: the heap, messages, and the library routines in use.

use rootstock_machine::standard::Standard;
use rootstock_machine::{
    FunctionId, Kind, Module, Op, Operand, Register, Signature, Symbol, TextId, VariableId, operands,
};
use rustc_hash::FxHashMap;

use super::code::Code;
use super::sanitize::{Contents, Shadow};

pub(super) struct Runtime {
    pub module: Module,
    /// The first free address of the heap.
    pub heap_top: VariableId,
    /// The sanitizer's shadow, and the variable that holds the node of the call that allocates.
    pub sanitizer: Option<(Shadow, VariableId)>,
    texts: FxHashMap<String, TextId>,
    functions: FxHashMap<&'static str, FunctionId>,
    imports: FxHashMap<&'static str, FunctionId>,
}

impl Runtime {
    pub fn new(mut module: Module, shadow: Option<Shadow>) -> Runtime {
        let heap_top = module.add_variable(Symbol::private("heap_top"), Kind::I32);
        let sanitizer = shadow.map(|shadow| (shadow, module.add_variable(Symbol::private("site"), Kind::I32)));
        let (texts, functions, imports) = Default::default();
        Runtime { module, heap_top, sanitizer, texts, functions, imports }
    }

    pub fn text(&mut self, text: &str) -> TextId {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let id = self.module.add_text(text);
            self.texts.insert(text.into(), id);
            id
        })
    }

    pub fn import(&mut self, name: &'static str, signature: impl FnOnce() -> Signature) -> FunctionId {
        *self.imports.entry(name).or_insert_with(|| self.module.declare(Symbol::import(name), signature()))
    }

    pub fn standard(&mut self, function: Standard) -> FunctionId {
        self.import(function.declaration().name, || function.signature())
    }

    /// The library function with this name. `write` makes it when it is first asked for.
    pub fn function(&mut self, name: &'static str, write: impl FnOnce(&mut Runtime) -> Code) -> FunctionId {
        self.functions.get(name).copied().unwrap_or_else(|| {
            let mut code = write(self);
            let body = code.finish();
            let id = self.module.declare(Symbol::private(format!("tree.{name}")), body.signature.clone());
            self.module.define(id, body);
            self.functions.insert(name, id);
            id
        })
    }

    /// Traps if the stack would reach the heap at this `sp`. `top` is a free register.
    pub fn check_stack(&mut self, code: &mut Code, sp: Operand, top: Register) {
        let text = self.text("stack overflow: the stack has run into the heap\n`sp` is {}, and the heap ends at {}");
        code.emit(Op::Get, &[top], &operands![self.heap_top]);
        code.trap_if(Op::JumpLt, operands![sp, top], &operands![text, sp, top]);
    }

    /// Takes a block of whole cells, at most 2 GiB, from the heap and gives its address.
    pub fn allocate(&mut self, code: &mut Code, bytes: Operand, sp: Register, contents: Contents) -> Register {
        let block = code.word(Op::Get, &operands![self.heap_top]);
        let mut top = code.word(Op::Add, &operands![block, bytes]);
        if self.sanitizer.is_some() {
            top = Shadow::add_gap(code, top, bytes, contents);
        }
        let text = self.text("out of memory: the heap has run into the stack\nthe heap ends at {}, and `sp` is {}");
        code.trap_if(Op::JumpUGt, operands![top, sp], &operands![text, block, sp]);
        code.emit(Op::Put, &[], &operands![self.heap_top, top]);
        if let Some((shadow, site)) = self.sanitizer {
            shadow.open_block(code, block, bytes, site, contents);
        }
        block
    }
}

//! The checks that `--sanitize` adds.
//!
//! Each cell has a byte of shadow, which says whether the program may use it and has written it.
//! The shadow lies above the program's memory, where no checked access can reach.
//!
//! ```text
//! 0                                                                 shadow.start
//! nil │ site│literal│gap │ … │ site│block│gap │ …   free   … │ stack │ shadow │
//! ```
//!
//! The cell before a block holds the node that allocated it. A check that fails calls the host,
//! which reads all this to say what went wrong.

use rootstock_machine::{Data, Kind, Module, Op, Operand, Register, Signature, Symbol, VariableId, operands};
use rootstock_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Code;
use super::routine::Lowering;
use super::{CELL, MAX_MEMORY_BYTES};
use crate::builtin::{Builtin, Sort};
use crate::syntax::{Form, Name, NodeId, Type};

/// The host function that explains a bad access: `(use, base, address rotated right by 2)`.
pub(crate) const BAD_ACCESS: &str = "tree.bad_access";

/// No data lies below this address, so a field of nil is told from all else.
pub(crate) const NIL_BYTES: u32 = 4096;

/// What the shadow says of a cell.
pub(crate) const FREE: u8 = 0;
const UNWRITTEN: u8 = 1;
const WRITTEN: u8 = 2;

/// The bytes after a block: a cell that is its own, and the next block's site.
pub(crate) const GAP: i32 = 2 * CELL;

/// An index can stray far, so an array's gap grows with it, within these sizes.
const ARRAY_GAP: std::ops::Range<i32> = 64..448;

/// The most cells of the stack whose shadow is written without a call.
const INLINE_CELLS: i32 = 64;

/// What an access does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Read,
    Write,
    /// It gives a builtin a string.
    Text,
}

/// What a new block is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    Record,
    Array,
    Text,
}

/// Where the sanitizer's shadow lies in guest memory.
#[derive(Clone, Copy, Debug)]
pub struct Shadow {
    /// Its address, which is the size of the program's own memory.
    pub(crate) start: u32,
}

impl Shadow {
    /// The size of a machine in which a program that needs `bytes` has room for gaps and shadow.
    pub fn memory_for(bytes: u64) -> u64 {
        let own = bytes.saturating_mul(2).saturating_add(NIL_BYTES.into()).min(MAX_MEMORY_BYTES);
        own + own / 4
    }

    /// The shadow for a machine with this much memory.
    pub fn within(machine_bytes: u64) -> Shadow {
        // The shadow of a block is written eight bytes at a time, so it needs a margin.
        Shadow { start: (machine_bytes.saturating_sub(16) / 20 * 16).min(MAX_MEMORY_BYTES - 16) as u32 }
    }

    fn base(self) -> Operand {
        (self.start as i32).into()
    }

    /// Readies a module with no data yet, and gives the gap that each literal needs.
    pub(super) fn prepare(self, module: &mut Module) -> u32 {
        module.max_memory = None;
        module.add_data(Data { size: NIL_BYTES, ..Data::new(Symbol::private("tree.nil"), CELL as u32, Vec::new()) });
        GAP as u32
    }

    /// The top of the heap after a block that ends at `end`.
    pub(super) fn add_gap(code: &mut Code, end: Register, bytes: Operand, contents: Contents) -> Register {
        if contents != Contents::Array {
            return code.word(Op::Add, &operands![end, GAP]);
        }
        let large = code.word(Op::Gt, &operands![bytes, ARRAY_GAP.end]);
        let gap = code.word(Op::Select, &operands![large, ARRAY_GAP.end, bytes]);
        code.emit(Op::Add, &[gap], &operands![gap, ARRAY_GAP.start]);
        code.word(Op::Add, &operands![end, gap])
    }

    /// Records where a new block comes from, and opens its cells.
    pub(super) fn open_block(
        self,
        code: &mut Code,
        block: Register,
        bytes: Operand,
        site: VariableId,
        contents: Contents,
    ) {
        let state = if contents == Contents::Record { UNWRITTEN } else { WRITTEN };
        let node = code.word(Op::Get, &operands![site]);
        code.emit(Op::Store, &[], &operands![block, -CELL, node]);
        let [first, cells] = operands![block, bytes].map(|bytes| code.word(Op::Shr, &operands![bytes, 2]));
        code.emit(Op::Add, &[first], &operands![first, self.base()]);
        let (large, done) = (code.label(), code.label());
        code.emit(Op::JumpUGt, &[], &operands![cells, 8, large]);
        // A small block takes one store, which leaves the shadow after the block as it is.
        let [pattern, unused, old] = [(); 3].map(|()| code.register(Kind::I64));
        code.emit(Op::UExtend, &[unused], &operands![cells]);
        code.emit(Op::Mul, &[unused], &operands![unused, -8_i64]);
        code.emit(Op::Shr, &[pattern], &operands![repeated(state), unused]);
        code.emit(Op::Load, &[old], &operands![first, 0]);
        code.emit(Op::Or, &[pattern], &operands![pattern, old]);
        code.emit(Op::Store, &[], &operands![first, 0, pattern]);
        code.emit(Op::Jump, &[], &operands![done]);
        code.place(large);
        code.emit(Op::Fill, &[], &operands![first, i32::from(state), cells]);
        code.place(done);
    }
}

fn repeated(state: u8) -> i64 {
    i64::from_le_bytes([state; 8])
}

/// What the sanitizer keeps for the routine that is being lowered.
#[derive(Default)]
pub(super) struct Watch {
    /// `fp` and `sp` as they came, if the routine is not proven to restore them.
    entry: Vec<(Name, Register)>,
    /// Not zero once the routine has set its result.
    result_set: Option<Register>,
    /// Whether the result of the last call was set.
    last_call: Option<(NodeId, Register)>,
    /// The calls whose value goes nowhere, or only on to the routine's own result.
    unused_calls: FxHashSet<NodeId>,
    /// If the frame stands still, a register for each offset from `fp` that stands for its check.
    slots: Option<FxHashMap<i32, Register>>,
    /// Once they are known, the accesses that may be the first to their slot. The others need no check.
    pub first_accesses: Option<FxHashSet<Span>>,
}

impl Lowering<'_> {
    /// Moves the stack below the shadow, and opens its first cell and the literals.
    pub(super) fn start_sanitizer(&mut self, sp: Register) {
        let Some((shadow, _)) = self.runtime.sanitizer else { return };
        self.code.emit(Op::Set, &[sp], &operands![shadow.start as i32 - CELL]);
        self.code.emit(
            Op::Store8,
            &[],
            &operands![shadow.base(), shadow.start as i32 / CELL - 1, i32::from(UNWRITTEN)],
        );
        let first = self.code.register(Kind::I32);
        for (literal, &data) in self.ast.literals.iter().zip(&self.literals) {
            let node = self.plan.program.label(literal.name).node;
            self.code.emit(Op::Store, &[], &operands![data, -CELL, node as i32]);
            self.code.emit(Op::Shr, &[first], &operands![data, 2]);
            self.code.emit(Op::Add, &[first], &operands![first, shadow.base()]);
            self.code.emit(Op::Fill, &[], &operands![first, i32::from(WRITTEN), literal.text.len() as i32 + 1]);
        }
        // The first block's site needs a cell.
        self.runtime.module.add_data(Data::new(Symbol::private("tree.gap"), CELL as u32, vec![0; GAP as usize]));
    }

    /// Checks the access of a `mem`, unless an earlier check of the same slot of the frame holds.
    #[inline]
    pub(super) fn check_mem(&mut self, node: NodeId, use_: Use, base: Operand, offset: Operand) {
        let Some((shadow, _)) = self.runtime.sanitizer else { return };
        let (from, slot) = self.ast.displaced(node + 1).unwrap_or((node + 1, 0));
        let slots = self.watch.slots.as_mut().filter(|_| self.ast.form(from) == Form::Temp(Name::FP));
        match (slots, &self.watch.first_accesses) {
            // The first lowering finds them as the reads of a register that may not be set.
            (Some(slots), None) => {
                let marker = *slots.entry(slot).or_insert_with(|| self.code.register(Kind::I32));
                self.code.emit(Op::Set, &[marker], &operands![marker]);
            }
            (Some(_), Some(firsts)) if !firsts.contains(&self.ast.span(node)) => {}
            _ => self.check_access(shadow, use_, base, offset),
        }
    }

    /// Whether `fp` and `sp` are set only before all else in the routine, and after all else.
    fn frame_stands_still(&self) -> bool {
        let ast = self.ast;
        let subtree = |node| ast.forms(node..ast.after(node));
        let only_computes = |&node: &NodeId| {
            let computes = |(_, form)| matches!(form, Form::Move | Form::Temp(_) | Form::Const(_) | Form::Binop(_));
            subtree(node).all(computes)
        };
        let statements: Vec<NodeId> = ast.siblings(self.plan.program.routines[self.routine].body.clone()).collect();
        let end = statements.iter().rposition(|node| !only_computes(node)).map_or(0, |last| last + 1);
        let mut middle = statements[..end].iter().copied().skip_while(only_computes).flat_map(subtree);
        !middle.any(|(node, _)| ast.assigned(node).is_some_and(Name::is_global))
    }

    /// Checks the start of each string that a builtin is given, and names the site of its block.
    pub(super) fn check_builtin(&mut self, node: NodeId, builtin: Builtin, arguments: &[Operand]) {
        let Some((shadow, site)) = self.runtime.sanitizer else { return };
        for (&string, _) in arguments.iter().zip(builtin.parameters()).filter(|(_, sort)| **sort == Sort::Text) {
            self.check_access(shadow, Use::Text, string, 0.into());
        }
        if builtin.allocates() {
            self.code.emit(Op::Put, &[], &operands![site, node as i32]);
        }
    }

    fn check_access(&mut self, shadow: Shadow, use_: Use, base: Operand, offset: Operand) {
        let explain = self.runtime.import(BAD_ACCESS, || Signature::new([Kind::I32; 3], []));
        let (cell, state) = (self.code.register(Kind::I32), self.code.register(Kind::I32));
        let explain = operands![explain, use_ as i32, base, cell];
        let bad = self.code.cold(&[(Op::Call, &explain), (Op::Trap, &operands![self.runtime.text("bad access")])]);
        let code = &mut self.code;
        code.emit(Op::Add, &[cell], &[base, offset]);
        // The low bits of a misaligned address go to the top, so one comparison refuses that too.
        code.emit(Op::Rotr, &[cell], &operands![cell, 2]);
        code.emit(Op::JumpUGe, &[], &operands![cell, shadow.start as i32 / CELL, bad]);
        code.emit(Op::Load8, &[state], &operands![cell, shadow.base()]);
        if use_ == Use::Write {
            code.emit(Op::JumpEq, &[], &operands![state, i32::from(FREE), bad]);
            code.emit(Op::Store8, &[], &operands![cell, shadow.base(), i32::from(WRITTEN)]);
        } else {
            code.emit(Op::JumpNe, &[], &operands![state, i32::from(WRITTEN), bad]);
        }
    }

    /// Opens the cells that the stack gains, or closes those that it gives up.
    pub(super) fn move_stack(&mut self, old: Register, new: Operand, shift: Option<i32>) {
        let Some((shadow, _)) = self.runtime.sanitizer else { return };
        if shift.is_none_or(|shift| shift > 0) {
            let text = self.runtime.text("`sp` is raised above the start of the stack\n`sp` is {}");
            self.code.trap_if(Op::JumpUGe, operands![new, shadow.base()], &operands![text, new]);
        }
        let Some(shift) = shift.filter(|shift| shift % CELL == 0 && (shift / CELL).abs() <= INLINE_CELLS) else {
            let callee = self.runtime.function("move_stack", |_| shadow.move_stack());
            return self.code.emit(Op::Call, &[], &operands![callee, old, new]);
        };
        let (low, state) = if shift < 0 { (new, UNWRITTEN) } else { (old.into(), FREE) };
        let (cell, mut done, cells) = (self.scratch(Type::Int), 0, shift.abs() / CELL);
        self.code.emit(Op::Shr, &[cell], &operands![low, 2]);
        for (op, width) in [(Op::Store, 8), (Op::Store32, 4), (Op::Store16, 2), (Op::Store8, 1)] {
            while cells - done >= width {
                self.code.emit(op, &[], &operands![cell, shadow.start as i32 + done, repeated(state)]);
                done += width;
            }
        }
    }

    pub(super) fn start_watch(&mut self) {
        if self.runtime.sanitizer.is_none() {
            return;
        }
        let mut entry = Vec::new();
        for name in self.plan.frames.uses[self.routine].changed() {
            let register = self.register(name, Type::Int);
            entry.push((name, self.code.word(Op::Set, &operands![register])));
        }
        let result_set = Some(self.code.word(Op::Set, &operands![0]));
        let unused_calls = self.plan.program.unused_calls(&self.plan.program.routines[self.routine]);
        let (slots, first_accesses) =
            (self.frame_stands_still().then(FxHashMap::default), self.watch.first_accesses.take());
        self.watch = Watch { entry, result_set, last_call: None, unused_calls, slots, first_accesses };
    }

    /// Notes a `move` to the result. If it passes on that of a call, it is as set as that was.
    #[inline]
    pub(super) fn watch_result(&mut self, node: NodeId, name: Name) {
        if let (Some(result_set), Name::RV | Name::FV) = (self.watch.result_set, name) {
            let passed_on = self.watch.last_call.filter(|call| call.0 == self.ast.yielding(node + 2));
            self.code.emit(Op::Set, &[result_set], &[passed_on.map_or(1.into(), |call| call.1.into())]);
        }
    }

    pub(super) fn check_result(&mut self, call: NodeId, routine: usize, type_: Type, was_set: Register) {
        self.watch.last_call = Some((call, was_set));
        if !self.watch.unused_calls.contains(&call) {
            let (program, result) = (self.plan.program, self.ast.spelling(type_.result()));
            let title = program.title(&program.routines[routine]);
            let text = self.runtime.text(&format!("the value of this call is used, but `{title}` set no `{result}`"));
            self.code.trap_if(Op::JumpEq, operands![was_set, 0], &operands![text]);
        }
    }

    /// Checks a return, and gives its last result.
    pub(super) fn end_watch(&mut self) -> Option<Operand> {
        for (name, entry) in std::mem::take(&mut self.watch.entry) {
            let (program, spelling) = (self.plan.program, self.ast.spelling(name));
            let title = program.title(&program.routines[self.routine]);
            let text = format!("`{title}` does not restore `{spelling}`\nit was {{}} at the call, and is {{}} now");
            let (text, now) = (self.runtime.text(&text), self.register(name, Type::Int));
            self.code.trap_if(Op::JumpNe, operands![now, entry], &operands![text, entry, now]);
        }
        self.watch.result_set.map(Operand::from)
    }
}

impl Shadow {
    /// A function of the old and the new `sp` that does what [`Lowering::move_stack`] does inline.
    fn move_stack(self) -> Code {
        let mut code = Code::new(Signature::new([Kind::I32; 2], []));
        let [old, new] = [0, 1].map(|parameter| code.word(Op::Shr, &operands![Register(parameter), 2]));
        let grows = code.word(Op::Lt, &operands![new, old]);
        let first = code.word(Op::Select, &operands![grows, new, old]);
        code.emit(Op::Add, &[first], &operands![first, self.base()]);
        let state = code.word(Op::Select, &operands![grows, i32::from(UNWRITTEN), i32::from(FREE)]);
        let cells = code.word(Op::Sub, &operands![new, old]);
        code.emit(Op::Abs, &[cells], &operands![cells]);
        code.emit(Op::Fill, &[], &operands![first, state, cells]);
        code.emit(Op::Return, &[], &[]);
        code
    }
}

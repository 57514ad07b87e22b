//! The registers of a routine's temps and of its pending operands, and the checks that a temp is set.

use rootstock_machine::{Kind, Label, Op, Operand, Register, operands};

use super::expression::zero;
use super::routine::Lowering;
use crate::syntax::{Ast, Name, NodeId, Type};

/// What the routine that is being lowered has for a name.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    name: Name,
    pub label: Option<Label>,
    /// For each type.
    registers: [Option<Register>; 2],
    /// For a temp in doubt: a register with the [`tag`] of what it holds, or 0, and the doubt.
    check: Option<(Register, Doubt)>,
    setters: Setters,
}

/// The `move`s to a temp.
#[derive(Clone, Copy)]
enum Setters {
    None,
    Only(NodeId),
    Several(NodeId),
}

/// A temp that may not hold what a read expects.
#[derive(Clone, Copy)]
pub(super) struct Doubt {
    name: Name,
    /// Whether it is used with each type.
    types: [bool; 2],
    setters: Setters,
}

fn tag(type_: Type) -> i32 {
    type_ as i32 + 1
}

pub(super) struct Temps {
    /// For each name, its position in `entries` if it has one there.
    positions: Vec<u32>,
    entries: Vec<Entry>,
    /// For each type, the registers for pending operands, which are used as a stack.
    scratch: [Vec<Register>; 2],
    pub pending: [usize; 2],
}

impl Temps {
    pub fn new(ast: &Ast) -> Temps {
        Temps { positions: vec![0; ast.names.len()], entries: Vec::new(), scratch: Default::default(), pending: [0; 2] }
    }

    pub fn restart(&mut self) {
        self.entries.clear();
        self.scratch.iter_mut().for_each(Vec::clear);
    }

    #[inline]
    pub fn entry(&mut self, name: Name) -> &mut Entry {
        let position = &mut self.positions[name.index()];
        if self.entries.get(*position as usize).is_none_or(|entry| entry.name != name) {
            *position = self.entries.len() as u32;
            self.entries.push(Entry { name, label: None, registers: [None; 2], check: None, setters: Setters::None });
        }
        &mut self.entries[*position as usize]
    }

    /// Each register of a temp, with that temp.
    pub fn registers(&self) -> impl Iterator<Item = (Register, Name)> {
        self.entries.iter().flat_map(|entry| entry.registers.iter().flatten().map(|&register| (register, entry.name)))
    }

    /// The temps that have one of these registers, or that are used with both types.
    pub fn doubts(&self, unset: impl Iterator<Item = Register>) -> Vec<Doubt> {
        let mut unset: Vec<Register> = unset.collect();
        unset.sort_unstable();
        let in_doubt = |entry: &&Entry| match entry.registers {
            [Some(only), None] | [None, Some(only)] => entry.check.is_some() || unset.binary_search(&only).is_ok(),
            [both, _] => both.is_some(),
        };
        let doubt = |entry: &Entry| Doubt {
            name: entry.name,
            types: entry.registers.map(|register| register.is_some()),
            setters: entry.setters,
        };
        self.entries.iter().filter(in_doubt).map(doubt).collect()
    }
}

impl Lowering<'_> {
    /// A register that is free until `temps.pending` is put back.
    #[inline]
    pub(super) fn scratch(&mut self, type_: Type) -> Register {
        let (scratch, pending) = (&mut self.temps.scratch[type_ as usize], &mut self.temps.pending[type_ as usize]);
        if *pending == scratch.len() {
            scratch.push(self.code.register(type_.kind()));
        }
        *pending += 1;
        scratch[*pending - 1]
    }

    pub(super) fn bind(&mut self, name: Name, type_: Type, register: Register) {
        self.temps.entry(name).registers[type_ as usize] = Some(register);
        self.code.name(register, self.ast.spelling(name));
    }

    #[inline]
    pub(super) fn register(&mut self, name: Name, type_: Type) -> Register {
        self.temps.entry(name).registers[type_ as usize].unwrap_or_else(|| {
            let register = self.code.register(type_.kind());
            self.bind(name, type_, register);
            register
        })
    }

    /// Gives each temp in doubt a first value and a tag. `counts` say how many arguments came.
    pub(super) fn start_checks(&mut self, doubts: &[Doubt], counts: &[(Type, Register)]) {
        for &doubt in doubts {
            let arrived =
                Type::BOTH.into_iter().find(|&type_| self.temps.entry(doubt.name).registers[type_ as usize].is_some());
            for type_ in Type::BOTH.into_iter().filter(|&type_| doubt.types[type_ as usize] && Some(type_) != arrived) {
                let register = self.register(doubt.name, type_);
                self.code.emit(Op::Set, &[register], &[zero(type_)]);
            }
            // A result starts as zero, so it needs a tag only to tell the types apart.
            let result = Type::BOTH.into_iter().find(|type_| type_.result() == doubt.name);
            if result.is_none_or(|type_| doubt.types[1 - type_ as usize]) {
                let first = self.code.word(Op::Set, &operands![arrived.or(result).map_or(0, tag)]);
                self.temps.entry(doubt.name).check = Some((first, doubt));
            }
        }
        let interface = &self.plan.interfaces[self.routine];
        for &parameter in interface.parameters.iter().filter(|&&parameter| interface.may_lack(parameter)) {
            let Some(&(type_, count)) = counts.iter().find(|count| count.0 == parameter.type_) else { continue };
            let unknown = Doubt { name: parameter.name, types: [false; 2], setters: Setters::None };
            let check = &mut self.temps.entry(parameter.name).check;
            let (first, _) = *check.get_or_insert_with(|| (self.code.register(Kind::I32), unknown));
            self.code.emit(Op::Gt, &[first], &operands![count, parameter.position as i32]);
            self.code.emit(Op::Mul, &[first], &operands![first, tag(type_)]);
        }
    }

    /// The register of a temp that is read, with a check if it is in doubt.
    #[inline]
    pub(super) fn read(&mut self, node: NodeId, name: Name, type_: Type) -> Operand {
        if let Some((held, doubt)) = self.temps.entry(name).check {
            let text = self.runtime.text(&self.complaint(doubt, type_));
            self.at(node);
            self.code.trap_if(Op::JumpNe, operands![held, tag(type_)], &operands![text]);
        }
        self.register(name, type_).into()
    }

    /// Notes that the `move` at `node` has set a temp.
    #[inline]
    pub(super) fn written(&mut self, node: NodeId, name: Name, type_: Type) {
        let entry = self.temps.entry(name);
        entry.setters = match entry.setters {
            Setters::None => Setters::Only(node),
            Setters::Only(first) | Setters::Several(first) => Setters::Several(first),
        };
        if let Some((held, _)) = entry.check {
            self.code.emit(Op::Set, &[held], &operands![tag(type_)]);
        }
    }

    #[cold]
    fn complaint(&self, doubt: Doubt, type_: Type) -> String {
        let spelling = self.ast.spelling(doubt.name);
        if doubt.types == [true; 2] {
            let note = "this routine uses it for both integers and floats";
            return format!("temp `{spelling}` does not hold {}\n{note}", type_.description());
        }
        let line = |node| self.ast.line(node);
        let note = match doubt.setters {
            _ if self.ast.names.argument(doubt.name).is_some() => "the call gave too few arguments".into(),
            Setters::None => "this routine never sets it, and each call has temps of its own".into(),
            Setters::Only(node) => format!("it is set only on line {}, which this call has not run", line(node)),
            Setters::Several(node) => format!("this call has run no `move` to it; the first is on line {}", line(node)),
        };
        format!("temp `{spelling}` is read before it is set\n{note}")
    }
}

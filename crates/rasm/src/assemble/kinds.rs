//! Finds the kind of each register and each bare integer, and the type of each template value that
//! states none.
//!
//! Each is an unknown with a set of kinds that it may still have. The instruction table and the
//! signatures narrow the sets and join the unknowns. What nothing settles is an `i64` if it can be.

use rootstock_machine::{Body, Instruction, Kind, Module, Op, Operand, Register, Signature, Slot, Value, ValueType};
use rootstock_source::{Diagnostic, Span};

use super::classes::Classes;
use super::draft::{Draft, Origin};
use crate::Fallible;

/// In the order of preference.
const KINDS: [Kind; 4] = [Kind::I64, Kind::I32, Kind::F64, Kind::Ref];

/// A bit for each of [`KINDS`].
#[derive(Clone, Copy, PartialEq, Eq)]
struct Kinds(u8);

impl Kinds {
    fn those(admits: impl Fn(Kind) -> bool) -> Kinds {
        Kinds(KINDS.iter().rev().fold(0, |bits, &kind| bits << 1 | u8::from(admits(kind))))
    }

    fn only(kind: Kind) -> Kinds {
        Kinds::those(|other| other == kind)
    }

    fn members(self) -> impl Iterator<Item = Kind> {
        KINDS.into_iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, kind)| kind)
    }

    fn describe(self) -> String {
        self.members().map(|kind| kind.to_string()).collect::<Vec<_>>().join(" or ")
    }
}

/// What an operand tells of a kind.
#[derive(Clone, Copy)]
enum Side {
    /// A register, or after them a template value, by its number.
    Unknown(usize),
    Known(Kinds),
}

/// How the code uses a template value that states no type.
#[derive(Clone)]
enum Use {
    Number,
    Block,
    /// As a callee: the arguments and the results of its first call.
    Code([Vec<Option<Side>>; 2]),
}

/// The function with its kinds, and what it requires of each template value.
pub fn infer(draft: Draft, module: &Module) -> Fallible<(Body, Vec<ValueType>)> {
    let open = &draft.function.template;
    let registers = draft.origins.iter().map(|origin| match *origin {
        Origin::Integer(number) => Kinds::those(|kind| Value::from_integer(kind, number).is_some()),
        _ => Kinds::those(|_| true),
    });
    let possible = registers.chain(open.iter().map(|_| Kinds::those(|kind| kind != Kind::Ref)));
    let mut solver = Solver {
        draft: &draft,
        module,
        declared: open.iter().map(|open| Some(open.requires.as_ref()?.value_type())).collect(),
        uses: vec![Use::Number; open.len()],
        possible: possible.map(|kinds| (kinds, Span::NONE)).collect(),
        classes: Classes::default(),
    };
    for &(register, kind, span) in &draft.stated {
        solver.equate(Some(Side::Unknown(register.index())), known(kind), span)?;
    }
    for instruction in draft.body.instructions.iter().filter(|instruction| instruction.op != Op::Label) {
        solver.declarations(instruction)?;
        solver.slots(instruction)?;
    }
    let kinds = Vec::from_fn(draft.origins.len(), |at| solver.kind(Some(Side::Unknown(at))));
    let requirements = (0..open.len()).map(|index| solver.requirement(index)).collect();
    Ok((finish(draft, &kinds), requirements))
}

/// Turns the integers into values, and numbers the true registers anew.
fn finish(draft: Draft, kinds: &[Kind]) -> Body {
    let mut body = Body { registers: Vec::new(), register_names: Vec::new(), ..draft.body };
    let mut variables = vec![None; kinds.len()];
    for (register, name) in draft.body.register_names {
        variables[register.index()] = Some(name);
    }
    let mut operands = Vec::with_capacity(kinds.len());
    for ((origin, &kind), variable) in draft.origins.into_iter().zip(kinds).zip(variables) {
        operands.push(match origin {
            Origin::Integer(number) => Value::from_integer(kind, number).expect("no other kind was possible").into(),
            Origin::Named(name) => {
                let register = body.add_register(kind);
                body.register_names.push((register, variable.unwrap_or_else(|| name.into())));
                register.into()
            }
            Origin::Pushed | Origin::Hidden => Operand::from(body.add_register(kind)),
        });
    }
    for operand in body.instructions.iter_mut().flat_map(|instruction| &mut instruction.operands) {
        if let Operand::Register(Register(index)) = *operand {
            *operand = operands[index as usize];
        }
    }
    body
}

fn known(kind: Kind) -> Option<Side> {
    Some(Side::Known(Kinds::only(kind)))
}

struct Solver<'a> {
    draft: &'a Draft<'a>,
    module: &'a Module,
    /// The stated type of each template value.
    declared: Vec<Option<ValueType>>,
    uses: Vec<Use>,
    /// For the leader of each class, its kinds and the place that last narrowed them.
    possible: Vec<(Kinds, Span)>,
    classes: Classes,
}

impl Solver<'_> {
    fn type_of(&self, operand: Operand) -> Option<ValueType> {
        match operand.value()? {
            Value::Template(index) => self.declared[index as usize].clone(),
            Value::Dynamic(id) => Some(self.module.dynamics[id.index()].holds.clone()),
            Value::Variable(id) => Some(ValueType::Number(self.module.variables[id.index()].1)),
            Value::Code(id) => Some(ValueType::Code(self.module.functions[id.index()].signature.clone())),
            value => value.kind().map(ValueType::Number),
        }
    }

    /// The number of the template value that an operand is, if that states no type.
    fn untyped(&self, operand: Operand) -> Option<usize> {
        let Value::Template(index) = operand.value()? else { return None };
        self.declared[index as usize].is_none().then_some(index as usize)
    }

    /// None for what has no kind. Where that is wrong, the verifier says so.
    fn side(&self, operand: Operand) -> Option<Side> {
        match (operand, self.untyped(operand)) {
            (Operand::Register(register), _) => Some(Side::Unknown(register.index())),
            (_, Some(index)) => Some(Side::Unknown(self.draft.origins.len() + index)),
            _ => known(self.type_of(operand)?.kind()?),
        }
    }

    /// Applies what the table says of each operand.
    fn slots(&mut self, instruction: &Instruction) -> Fallible<()> {
        let slots = || instruction.operands.iter().zip(instruction.op.info().slots(instruction.result_count.into()));
        let mut own = None;
        // Inputs first, so that a mismatch is laid at the door of the result.
        let results = usize::from(instruction.result_count);
        for (&operand, slot) in slots().skip(results).chain(slots().take(results)) {
            if let (Slot::Block, Some(index)) = (slot, self.untyped(operand)) {
                self.uses[index] = Use::Block;
            }
            let (side, admitted) = (self.side(operand), Kinds::those(|kind| slot.admits(kind)));
            if admitted != Kinds(0) {
                self.equate(side, Some(Side::Known(admitted)), instruction.span)?;
            }
            if slot.is_generic() {
                self.equate(side, own, instruction.span)?;
                own = own.or(side);
            }
        }
        Ok(())
    }

    /// Applies what is declared of the function, the variable or the symbol that an instruction names.
    fn declarations(&mut self, instruction: &Instruction) -> Fallible<()> {
        let (info, inputs, span) = (instruction.op.info(), instruction.inputs(), instruction.span);
        let results = &instruction.operands[..instruction.result_count.into()];
        let all = |kinds: &[Kind]| kinds.iter().copied().map(known).collect::<Vec<_>>();
        let sides = |operands: &[Operand]| operands.iter().map(|&operand| self.side(operand)).collect::<Vec<_>>();
        let own_results = || all(&self.draft.body.signature.results);
        match info.inputs.first() {
            _ if instruction.op == Op::Return => self.equate_all(&sides(inputs), &own_results(), span),
            Some(Slot::Variable | Slot::Dynamic) => {
                let Some(&other) = results.first().or(inputs.get(1)) else { return Ok(()) };
                self.equate(self.side(other), self.side(inputs[0]), span)
            }
            Some(Slot::Callee) => {
                let results = match (info.more_results, instruction.op) {
                    (Some(_), _) => sides(instruction.more_results()),
                    (None, Op::TailCall) => own_results(),
                    (None, _) => Vec::new(),
                };
                let call = [sides(&inputs[info.inputs.len()..]), results];
                let wanted = match (self.type_of(inputs[0]), self.untyped(inputs[0])) {
                    (Some(ValueType::Code(callee)), _) => {
                        let listed = instruction.op.listed_parameters(&callee.parameters, call[0].len());
                        [all(listed.unwrap_or_default()), all(&callee.results)]
                    }
                    (_, Some(index)) if let Use::Code(first) = &self.uses[index] => first.clone(),
                    (_, Some(index)) => {
                        self.uses[index] = Use::Code(call);
                        return Ok(());
                    }
                    _ => return Ok(()),
                };
                call.iter().zip(&wanted).try_for_each(|(found, wanted)| self.equate_all(found, wanted, span))
            }
            _ => Ok(()),
        }
    }

    /// Lists of different lengths are left for the verifier.
    fn equate_all(&mut self, found: &[Option<Side>], wanted: &[Option<Side>], span: Span) -> Fallible<()> {
        let pairs = found.iter().zip(wanted).filter(|_| found.len() == wanted.len());
        pairs.into_iter().try_for_each(|(&found, &wanted)| self.equate(found, wanted, span))
    }

    fn state(&mut self, side: Side) -> (Kinds, Span) {
        match side {
            Side::Unknown(unknown) => self.possible[self.classes.leader(unknown)],
            Side::Known(kinds) => (kinds, Span::NONE),
        }
    }

    /// Records that two operands are of one kind.
    fn equate(&mut self, found: Option<Side>, wanted: Option<Side>, span: Span) -> Fallible<()> {
        let (unknown, other) = match (found, wanted) {
            (Some(Side::Unknown(unknown)), Some(other)) | (Some(other), Some(Side::Unknown(unknown))) => {
                (unknown, other)
            }
            _ => return Ok(()),
        };
        let ((ours, since), (theirs, _)) = (self.state(Side::Unknown(unknown)), self.state(other));
        let both = Kinds(ours.0 & theirs.0);
        if both == Kinds(0) {
            return Err(self.conflict(unknown, (ours, since), theirs, span).into());
        }
        if let Side::Unknown(other) = other {
            self.classes.join(unknown, other);
        }
        self.possible[self.classes.leader(unknown)] = (both, if both == ours { since } else { span });
        Ok(())
    }

    fn conflict(&self, unknown: usize, (ours, since): (Kinds, Span), theirs: Kinds, span: Span) -> Diagnostic {
        let (ours, theirs) = (ours.describe(), theirs.describe());
        let subject = match self.draft.origins.get(unknown) {
            Some(Origin::Integer(number)) if since.is_none() || since == span => {
                return Diagnostic::error(span, format!("{number} does not fit the kind {theirs}"));
            }
            Some(Origin::Integer(number)) => number.to_string(),
            Some(Origin::Named(name)) => format!("`{name}`"),
            Some(Origin::Pushed) => "the pushed value".to_owned(),
            Some(Origin::Hidden) => "an argument".to_owned(),
            None => format!("`#{}`", self.draft.function.template[unknown - self.draft.origins.len()].name),
        };
        let error = Diagnostic::error(span, format!("{subject} is of kind {ours}, but here it must be {theirs}"));
        if since == span { error } else { error.with_related(since, "its kind follows from this") }
    }

    fn kind(&mut self, side: Option<Side>) -> Kind {
        side.and_then(|side| self.state(side).0.members().next()).unwrap_or(Kind::I64)
    }

    fn requirement(&mut self, index: usize) -> ValueType {
        self.declared[index].clone().unwrap_or_else(|| match self.uses[index].clone() {
            Use::Number => ValueType::Number(self.kind(self.side(Value::Template(index as u32).into()))),
            Use::Block => ValueType::Block,
            Use::Code(call) => {
                let [parameters, results] = call.map(|sides| sides.into_iter().map(|side| self.kind(side)).collect());
                ValueType::Code(Signature { parameters, results })
            }
        })
    }
}

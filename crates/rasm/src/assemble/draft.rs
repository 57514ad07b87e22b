//! A function whose names are looked up, and whose kinds are still open.

use std::borrow::Cow;
use std::rc::Rc;

use rootstock_machine::{Body, Instruction, Kind, Op, Operand, Register, Slot, Value};
use rootstock_source::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::scope::{Labels, Meaning, Scope, twice};
use crate::syntax::{Convention, Expression, Function, Item, Statement, Term, Type};
use crate::{Fallible, fail};

/// What a register of a draft stands for.
#[derive(Clone)]
pub enum Origin<'a> {
    /// `$name`.
    Named(Cow<'a, str>),
    /// One use of a bare integer. It passes for a register until its kind is known.
    Integer(i128),
    /// A place on the stack.
    Pushed,
    /// Another register that an expansion needs.
    Hidden,
}

pub struct Draft<'a> {
    pub function: &'a Function<'a>,
    /// The kinds of its registers mean nothing yet, and its spans are places in the text.
    pub body: Body,
    pub origins: Vec<Origin<'a>>,
    /// The kinds that the text gives to registers, and where.
    pub stated: Vec<(Register, Kind, Span)>,
    names: FxHashMap<Cow<'a, str>, Register>,
}

/// The names within a function, but for its registers.
struct Locals<'a> {
    labels: Labels<'a>,
    values: FxHashMap<&'a str, (Meaning<'a>, Span)>,
}

impl<'a> Draft<'a> {
    /// Looks up every name, or else adds to `errors`.
    pub fn new(
        scope: &mut Scope<'a>,
        item: &Item,
        function: &'a Function<'a>,
        code: &'a [Statement<'a>],
        errors: &mut Vec<Diagnostic>,
    ) -> Option<Draft<'a>> {
        let body = Body { signature: function.convention.signature(), ..Body::default() };
        let mut draft = Draft { function, body, origins: vec![], stated: vec![], names: FxHashMap::default() };
        let before = errors.len();
        let mut note = |outcome: Fallible<()>| errors.extend(outcome.err().map(|error| *error));
        note(draft.parameters(item.name.span));
        let locals = draft.locals(scope, code, &mut note);
        for statement in code {
            note(draft.statement(scope, &locals, statement));
        }
        for (register, name) in &function.variables {
            let register = draft.named(Cow::Borrowed(register));
            draft.body.register_names.push((register, name.as_str().into()));
        }
        (errors.len() == before).then_some(draft)
    }

    fn parameters(&mut self, heading: Span) -> Fallible<()> {
        for (index, parameter) in self.function.convention.parameters.iter().enumerate() {
            let register = self.named(parameter.register.clone());
            if register.index() != index {
                return fail(heading, format!("two parameters are named `{}`", parameter.register));
            }
            self.stated.push((register, parameter.kind, heading));
        }
        Ok(())
    }

    fn locals(
        &mut self,
        scope: &mut Scope<'a>,
        code: &[Statement<'a>],
        note: &mut impl FnMut(Fallible<()>),
    ) -> Locals<'a> {
        let mut locals = Locals { labels: Labels::default(), values: FxHashMap::default() };
        for statement in code {
            if let Statement::Label(name, span) = *statement
                && let Some((_, first)) = locals.labels.insert(name, (self.body.add_label(), span))
            {
                note(Err(twice(name, span, first)));
            }
        }
        let open = (0..).zip(&self.function.template);
        let open = open.map(|(index, open)| (&open.name, Ok(Meaning::Value(Value::Template(index))), open.span));
        let given = self.function.values.iter();
        let given = given.map(|entry| (&entry.name, scope.meaning(&entry.value, Some(&locals.labels)), entry.span));
        for (name, meaning, span) in open.chain(given) {
            // A faulty value still counts as given, or each use would be one more error.
            let meaning = meaning.map_err(|error| note(Err(error))).unwrap_or(Meaning::Integer(0));
            if let Some((_, first)) = locals.values.insert(name, (meaning, span)) {
                note(Err(twice(&format!("#{name}"), span, first)));
            }
        }
        locals
    }

    fn statement(&mut self, scope: &mut Scope<'a>, locals: &Locals<'a>, statement: &'a Statement<'a>) -> Fallible<()> {
        let instruction = match *statement {
            Statement::Label(name, span) => Instruction { span, ..Instruction::label(locals.labels[name].0) },
            Statement::Instruction { op, results, ref operands, span } => {
                let mut instruction = Instruction::new(op, &[], &[], span);
                instruction.result_count =
                    u16::try_from(results).or_else(|_| fail(span, "there are too many results"))?;
                for (operand, slot) in operands.iter().zip(op.info().slots(results)) {
                    instruction.operands.push(match &operand.term {
                        // The RVM's own listing names the arguments to forward without a `$`.
                        Term::Symbol(name)
                            if (op, slot) == (Op::CallWithArgs, Slot::I32)
                                && let Some(&register) = self.names.get(&*format!("${}", name.text)) =>
                        {
                            register.into()
                        }
                        _ => self.operand(scope, locals, operand, slot)?,
                    });
                }
                instruction
            }
        };
        self.body.instructions.push(instruction);
        Ok(())
    }

    fn operand(
        &mut self,
        scope: &mut Scope<'a>,
        locals: &Locals<'a>,
        operand: &'a Expression<'a>,
        slot: Slot,
    ) -> Fallible<Operand> {
        let meaning = match &operand.term {
            Term::Register(name, kind) => {
                let register = self.named(Cow::Borrowed(name));
                self.stated.extend(kind.map(|kind| (register, kind, operand.span)));
                return Ok(register.into());
            }
            Term::Entry(name) => match locals.values.get(&**name) {
                Some(&(meaning, _)) => meaning,
                None => return fail(operand.span, format!("the VALUES block has no `#{name}`")),
            },
            _ => scope.meaning(operand, Some(&locals.labels))?,
        };
        Ok(match meaning {
            Meaning::Integer(number) => self.register(Origin::Integer(number)).into(),
            Meaning::String(bytes, _) if slot == Slot::Text => scope.text(bytes).into(),
            _ => scope.settle(meaning, Kind::I32, operand.span)?.into(),
        })
    }

    pub fn register(&mut self, origin: Origin<'a>) -> Register {
        self.origins.push(origin);
        self.body.add_register(Kind::I64)
    }

    /// The register with this name. The first mention makes it.
    pub fn named(&mut self, name: Cow<'a, str>) -> Register {
        self.names.get(&name).copied().unwrap_or_else(|| {
            let register = self.register(Origin::Named(name.clone()));
            self.names.insert(name, register);
            register
        })
    }

    /// How a bare call passes arguments to `callee`, if that is declared.
    pub fn convention(&self, scope: &Scope<'a>, callee: Operand) -> Option<Rc<Convention<'a>>> {
        match callee.value()? {
            Value::Template(index) => match &self.function.template[index as usize].requires {
                Some(Type::Code(convention)) => Some(convention.clone()),
                _ => None,
            },
            value => scope.convention(value).cloned(),
        }
    }
}

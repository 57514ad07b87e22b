//! Instructions: `MNEMONIC results = inputs`.

use std::sync::LazyLock;

use rootstock_machine::{Group, Op, Slot};
use rustc_hash::FxHashMap;

use super::line::Line;
use super::token::Token;
use crate::reference::form;
use crate::syntax::{Statement, Term};
use crate::{Fallible, fail};

/// The rows of each mnemonic: a direct form, and after it any bare one.
static ROWS: LazyLock<FxHashMap<&str, Vec<Op>>> = LazyLock::new(|| {
    let mut rows = FxHashMap::<_, Vec<_>>::default();
    for &op in Op::ALL.iter().filter(|op| op.info().group != Group::Internal) {
        rows.entry(op.info().mnemonic).or_default().push(op);
    }
    rows
});

/// The direct form that has this mnemonic.
pub fn direct_form(mnemonic: &str) -> Option<Op> {
    Some(ROWS.get(mnemonic)?[0])
}

impl<'a> Line<'a> {
    pub fn instruction(&mut self) -> Fallible<Statement<'a>> {
        let start = self.span();
        let mnemonic = self.token(Token::Word, "an instruction")?;
        let Some(rows) = ROWS.get(mnemonic) else {
            let capitals = mnemonic.to_ascii_uppercase();
            let hint = if ROWS.contains_key(&*capitals) { format!(": write `{capitals}`") } else { String::new() };
            return fail(start, format!("there is no instruction `{mnemonic}`{hint}"));
        };
        let mut operands = if self.is_done() { Vec::new() } else { self.list(Line::expression)? };
        let takes_inputs = !rows[0].info().inputs.is_empty() || rows[0].info().more_inputs.is_some();
        let results = if self.is(0, "=") || !takes_inputs { operands.len() } else { 0 };
        if self.eat("=") {
            operands.extend(self.list(Line::expression)?);
        }
        if !self.is_done() {
            return self.expected("`,` or the end of the line");
        }
        if let Some(value) = operands[..results].iter().find(|result| !matches!(result.term, Term::Register(..))) {
            return fail(value.span, format!("a result of `{mnemonic}` must be a register"));
        }
        let span = self.since(start);
        let fits =
            |count, fixed: &[Slot], more: Option<Slot>| count == fixed.len() || count > fixed.len() && more.is_some();
        let row = rows.iter().rfind(|op| {
            let info = op.info();
            fits(results, info.results, info.more_results)
                && fits(operands.len() - results, info.inputs, info.more_inputs)
        });
        match row {
            Some(&op) => Ok(Statement::Instruction { op, results, operands, span }),
            None => fail(span, format!("`{mnemonic}` is written `{}`", form(rows[0]))),
        }
    }
}

//! Running a module, and finding the use of one that has not run yet.
//!
//! A module's data is static, so unlike an `obj` item it is never `none`. It would read as zeros.

use rootstock_machine::{Data, DataId, Kind, Op, Symbol, operands};
use rootstock_source::Span;

use super::generate::Request;
use super::writer::Writer;
use crate::program::{DescriptorId, Form, Outcome, Repr};

impl Writer<'_, '_> {
    pub fn generate_module(&mut self, module: DescriptorId) {
        if let Some(flag) = self.start_flag(module) {
            self.emit(Op::Store, &[], &operands![flag, 0, 1]);
        }
        self.generate(module, None, &Request { arguments: Vec::new(), outcome: Outcome::Nothing, yields: Repr::Void });
    }

    /// Checks a use of `level`, if that is a module and the code is outside it.
    pub fn require_started(&mut self, level: DescriptorId, span: Span) {
        if let Some(flag) = self.start_flag(level)
            && !self.program.nest(self.context.level).any(|outer| outer == level)
        {
            let (outer, name) = (self.span, self.all.title(level));
            self.at(span);
            let has_started = self.compute(Op::Load, Kind::I32, &operands![flag, 0]);
            let message =
                format!("the module `{name}` is used before it has run; siblings run in the order of their names");
            self.fail_if(Op::JumpEq, operands![has_started, 0], message, &[]);
            self.span = outer;
        }
    }

    /// The word that says whether a module has started, if it is the user's and has data.
    fn start_flag(&mut self, level: DescriptorId) -> Option<DataId> {
        let (program, module) = (self.program, &mut self.all.module);
        let has_data =
            |level: DescriptorId| program[level].attributes.iter().any(|&item| program[item].repr != Repr::Void);
        if program[level].form != Form::Module || program[level].is_built_in {
            return None;
        }
        let add = || module.add_data(Data::new(Symbol::private("started"), 4, vec![0; 4]));
        *self.all.start_flags.entry(level).or_insert_with(|| program.chain(level).any(has_data).then(add))
    }
}

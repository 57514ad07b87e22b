//! Units and dimensions. They exist only while compiling: what is left of them is a multiplication by a constant
//! wherever a number passes from one unit to another.

mod formula;
mod measure;
mod table;

use rootstock_source::{Diagnostic, Span};

use crate::modules::Modules;
use crate::syntax::{DescId, Name};
use measure::Measure;
use table::Table;

/// The unit of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unit(u32);

/// The outcome of combining units: multiply the number by `scale`, and it has the unit `unit`, or none.
#[derive(Clone, Copy, Debug)]
pub struct Scaled {
    /// Not 1 only where units cancel out, as in `1 m / 1 cm`.
    pub scale: f64,
    /// What is left.
    pub unit: Option<Unit>,
}

/// The units of a program. Its methods add what they find wrong to the diagnostics of the modules.
#[derive(Default)]
pub struct Units {
    table: Table,
    measures: Vec<Measure>,
}

impl Units {
    /// The unit that a pattern declares with `%unit`.
    pub fn of_pattern(&mut self, modules: &mut Modules, pattern: DescId) -> Option<Unit> {
        let measure = self.table.of_pattern(modules, pattern)?;
        self.add(measure).unit
    }

    /// The unit after a primary: a symbol or a formula.
    pub fn written(&mut self, modules: &mut Modules, unit: Name) -> Scaled {
        let measure = self.table.written(modules, unit);
        self.add(measure.unwrap_or(Measure::number(1.0)))
    }

    /// The unit of the result of a pattern with a property such as `%unit "$", "$^(1/2)"`.
    pub fn of_result(&mut self, modules: &mut Modules, pattern: DescId, argument: Unit) -> Option<Scaled> {
        let measure = self.table.of_result(modules, pattern, &self.measures[argument.0 as usize])?;
        Some(self.add(measure))
    }

    /// The unit of `left * right ^ power`.
    pub fn product(&mut self, left: Option<Unit>, right: Option<Unit>, power: f64) -> Scaled {
        let Some(right) = right else { return Scaled { scale: 1.0, unit: left } };
        if left.is_none() && power == 1.0 {
            return Scaled { scale: 1.0, unit: Some(right) };
        }
        let raised = self.measure(right).power(power);
        self.add(left.map_or(raised.clone(), |left| self.measure(left).times(&raised)))
    }

    /// How many base units one of these is.
    pub fn factor(&self, unit: Unit) -> f64 {
        self.measure(unit).factor
    }

    /// What to multiply by to get from one unit to another. A mismatch at `span` is a warning.
    pub fn conversion(&self, modules: &mut Modules, from: Unit, to: Unit, span: Span) -> f64 {
        let (from, to) = (self.measure(from), self.measure(to));
        let fits = from.has_exponents_of(to);
        if !fits || from.dimension.zip(to.dimension).is_some_and(|(from, to)| from != to) {
            let [from, to] = [from, to].map(|measure| measure.describe(&modules.ast.names));
            let message = format!("the dimensions differ: this is `{from}`, where `{to}` is expected");
            modules.diagnostics.push(Diagnostic::warning(span, message));
        }
        if fits { from.factor / to.factor } else { 1.0 }
    }

    fn measure(&self, unit: Unit) -> &Measure {
        &self.measures[unit.0 as usize]
    }

    fn add(&mut self, measure: Measure) -> Scaled {
        if measure.is_number() {
            return Scaled { scale: measure.factor, unit: None };
        }
        self.measures.push(measure);
        Scaled { scale: 1.0, unit: Some(Unit(self.measures.len() as u32 - 1)) }
    }
}

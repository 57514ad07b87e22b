//! The algebra of units.

use crate::syntax::{Names, Symbol};

/// Exponents may be fractions, which are inexact.
const TOLERANCE: f64 = 1e-9;

/// What a number counts: powers of the base dimensions, and a factor.
#[derive(Clone, Debug)]
pub(super) struct Measure {
    /// Sorted by dimension, and none is zero.
    exponents: Vec<(Symbol, f64)>,
    /// How many base units one of these is.
    pub factor: f64,
    /// The name of the dimension, for a unit as it was declared.
    pub dimension: Option<Symbol>,
}

impl Measure {
    pub fn number(factor: f64) -> Measure {
        Measure { exponents: Vec::new(), factor, dimension: None }
    }

    pub fn base(dimension: Symbol) -> Measure {
        Measure { exponents: vec![(dimension, 1.0)], ..Measure::number(1.0) }
    }

    pub fn is_number(&self) -> bool {
        self.exponents.is_empty()
    }

    pub fn times(&self, other: &Measure) -> Measure {
        let mut exponents = self.exponents.clone();
        for &(dimension, exponent) in &other.exponents {
            match exponents.binary_search_by_key(&dimension, |&(known, _)| known) {
                Ok(at) => exponents[at].1 += exponent,
                Err(at) => exponents.insert(at, (dimension, exponent)),
            }
        }
        exponents.retain(|(_, exponent)| exponent.abs() > TOLERANCE);
        Measure { exponents, ..Measure::number(self.factor * other.factor) }
    }

    pub fn power(&self, power: f64) -> Measure {
        let exponents = self.exponents.iter().map(|&(dimension, exponent)| (dimension, exponent * power));
        Measure {
            exponents: exponents.filter(|_| power != 0.0).collect(),
            ..Measure::number(libm::pow(self.factor, power))
        }
    }

    pub fn has_exponents_of(&self, other: &Measure) -> bool {
        self.times(&other.power(-1.0)).is_number()
    }

    /// The name of the dimension, or else the exponents, as in `L*T^-2`.
    pub fn describe(&self, names: &Names) -> String {
        if let Some(dimension) = self.dimension {
            return names.text(dimension).to_owned();
        }
        let mut powers: Vec<_> = (self.exponents.iter())
            .map(|&(dimension, exponent)| {
                match (names.text(dimension).to_uppercase(), (exponent * 1e3).round() / 1e3) {
                    (name, 1.0) => name,
                    (name, exponent) => format!("{name}^{exponent}"),
                }
            })
            .collect();
        powers.sort();
        powers.join("*")
    }
}

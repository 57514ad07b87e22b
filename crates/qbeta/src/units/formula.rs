//! Formulas of units or of dimensions, such as `kg*m/s^2` and `$^(1/2)`.

use rootstock_source::{Diagnostic, Span};

use super::measure::Measure;

const MAX_PARENTHESES: usize = 32;

/// A formula, multiplied out.
pub(super) struct Formula {
    /// The product of its numbers.
    pub number: f64,
    pub powers: Vec<Power>,
}

pub(super) struct Power {
    pub symbol: String,
    pub span: Span,
    pub exponent: f64,
}

impl Formula {
    /// Parses the text that stands at `span`.
    pub fn parse(text: &str, span: Span) -> Result<Formula, Box<Diagnostic>> {
        let mut reader = Reader { text, span, at: 0 };
        let formula = reader.product(0)?;
        if reader.rest().is_empty() { Ok(formula) } else { Err(reader.expected("`*`, `/` or `^`")) }
    }

    /// Its value, if `meaning` knows all of its symbols.
    pub fn measure(&self, mut meaning: impl FnMut(&Power) -> Option<Measure>) -> Option<Measure> {
        let start = Measure::number(self.number);
        self.powers.iter().try_fold(start, |product, power| Some(product.times(&meaning(power)?.power(power.exponent))))
    }

    fn raise(&mut self, exponent: f64) {
        self.number = libm::pow(self.number, exponent);
        self.powers.iter_mut().for_each(|power| power.exponent *= exponent);
    }
}

struct Reader<'a> {
    text: &'a str,
    span: Span,
    at: usize,
}

impl<'a> Reader<'a> {
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_ascii_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn eat(&mut self, sign: char) -> bool {
        let found = self.rest().starts_with(sign);
        self.at += usize::from(found);
        found
    }

    fn take(&mut self, wanted: fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|character| !wanted(character)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    fn place(&self, start: usize, end: usize) -> Span {
        let within = |offset: usize| self.span.end.min(self.span.start + offset as u32);
        Span { start: within(start), end: within(end), ..self.span }
    }

    fn expected(&self, what: &str) -> Box<Diagnostic> {
        Diagnostic::error(self.place(self.at, self.at + 1), format!("expected {what} in this formula")).into()
    }

    fn product(&mut self, depth: usize) -> Result<Formula, Box<Diagnostic>> {
        let mut product = self.power(depth)?;
        loop {
            let divides = self.eat('/');
            if !divides && !self.eat('*') {
                return Ok(product);
            }
            let mut factor = self.power(depth)?;
            factor.raise(if divides { -1.0 } else { 1.0 });
            product.number *= factor.number;
            product.powers.append(&mut factor.powers);
        }
    }

    fn power(&mut self, depth: usize) -> Result<Formula, Box<Diagnostic>> {
        let mut base = if depth < MAX_PARENTHESES && self.eat('(') {
            let inside = self.product(depth + 1)?;
            self.close(inside)?
        } else if self.rest().starts_with(|character: char| character.is_ascii_digit()) {
            Formula { number: self.positive()?, powers: Vec::new() }
        } else {
            let symbol = self
                .take(|character| !character.is_ascii_punctuation() && character != ' ' || "_$".contains(character));
            if symbol.is_empty() {
                return Err(self.expected("a symbol"));
            }
            let span = self.place(self.at - symbol.len(), self.at);
            Formula { number: 1.0, powers: vec![Power { symbol: symbol.to_owned(), span, exponent: 1.0 }] }
        };
        if self.eat('^') {
            base.raise(self.exponent()?);
        }
        Ok(base)
    }

    fn close<T>(&mut self, inside: T) -> Result<T, Box<Diagnostic>> {
        if self.eat(')') { Ok(inside) } else { Err(self.expected("`)`")) }
    }

    fn exponent(&mut self) -> Result<f64, Box<Diagnostic>> {
        if !self.eat('(') {
            return self.signed();
        }
        let numerator = self.signed()?;
        let fraction = if self.eat('/') { numerator / self.positive()? } else { numerator };
        self.close(fraction)
    }

    fn signed(&mut self) -> Result<f64, Box<Diagnostic>> {
        let sign = if !self.eat('+') && self.eat('-') { -1.0 } else { 1.0 };
        self.number("an exponent", |_| true).map(|number| sign * number)
    }

    fn positive(&mut self) -> Result<f64, Box<Diagnostic>> {
        self.number("a number above zero", |number| number > 0.0)
    }

    fn number(&mut self, what: &str, fits: fn(f64) -> bool) -> Result<f64, Box<Diagnostic>> {
        let digits = self.take(|character| character.is_ascii_digit() || character == '.');
        digits.parse().ok().filter(|&number| fits(number)).ok_or_else(|| {
            self.at -= digits.len();
            self.expected(what)
        })
    }
}

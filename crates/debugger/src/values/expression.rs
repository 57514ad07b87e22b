//! The expressions of `print`, `watch` and conditions. They are C's, and change nothing.

use std::cmp::Ordering;

use rootstock::machine::Kind;

use super::{Item, Named, Scope, Value};

/// Bounds the depth of parsing and of evaluating.
const MAX_TOKENS: usize = 200;

/// From the loosest to the tightest.
const LEVELS: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<=", ">=", "<>", "=", "<", ">"], &["+", "-"], &["*", "/", "%"]];

#[derive(Clone, Debug)]
pub(crate) enum Expression {
    Constant(Value),
    /// Names with dots between them, in the scope or in an object.
    Path(Option<Box<Expression>>, String),
    Index(Box<[Expression; 2]>),
    Unary(char, Box<Expression>),
    Binary(&'static str, Box<[Expression; 2]>),
}

struct Parser<'a> {
    rest: &'a str,
    tokens: usize,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.rest.trim() {
            "" => format!("the expression ends where {wanted} should be"),
            rest => format!("{wanted} should stand before {rest:?}"),
        }
    }

    fn closed_by(&mut self, bracket: &str) -> Result<Expression, String> {
        let inner = self.binary(0)?;
        if self.eat(bracket) { Ok(inner) } else { Err(self.unexpected(&format!("`{bracket}`"))) }
    }

    fn count(&mut self) -> Result<(), String> {
        self.tokens += 1;
        if self.tokens > MAX_TOKENS { Err(format!("an expression has at most {MAX_TOKENS} parts")) } else { Ok(()) }
    }

    fn word(&mut self) -> Result<&str, String> {
        self.count()?;
        let rest = self.rest.trim_start();
        let end = rest.find(|it: char| !it.is_alphanumeric() && !"_$#.".contains(it)).unwrap_or(rest.len());
        self.rest = &rest[end..];
        if end == 0 { Err(self.unexpected("a name or a number")) } else { Ok(&rest[..end]) }
    }

    /// What follows an opening `'`.
    fn character(&mut self) -> Result<Expression, String> {
        let (code, length) = match self.rest.as_bytes() {
            [b'\\', b'n', b'\'', ..] => (b'\n', 3),
            [b'\\', b't', b'\'', ..] => (b'\t', 3),
            &[b'\\', code @ (b'\\' | b'\''), b'\'', ..] => (code, 3),
            &[code, b'\'', ..] => (code, 2),
            _ => return Err(self.unexpected("one character and a `'`")),
        };
        self.rest = &self.rest[length..];
        Ok(Expression::Constant(Value::Integer(code.into())))
    }

    fn binary(&mut self, level: usize) -> Result<Expression, String> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            left = Expression::Binary(operator, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression, String> {
        self.count()?;
        if let Some(operator) = "-!*&".chars().find(|operator| self.eat(&operator.to_string())) {
            return Ok(Expression::Unary(operator, Box::new(self.unary()?)));
        }
        let mut operand = match () {
            () if self.eat("(") => self.closed_by(")")?,
            () if self.eat("'") => self.character()?,
            () => atom(self.word()?)?,
        };
        loop {
            operand = match () {
                () if self.eat("[") => Expression::Index(Box::new([operand, self.closed_by("]")?])),
                () if self.eat(".") => Expression::Path(Some(Box::new(operand)), self.word()?.to_owned()),
                () => return Ok(operand),
            }
        }
    }
}

fn atom(word: &str) -> Result<Expression, String> {
    Ok(Expression::Constant(match word {
        "none" | "nil" => Value::Reference(0),
        "true" | "false" => Value::Integer((word == "true").into()),
        _ if word.starts_with(|first: char| first.is_ascii_digit()) => {
            let integer =
                word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| i64::from_str_radix(digits, 16));
            let float = |_| word.parse().map(|number: f64| Value::Float(number.to_bits()));
            integer.map(Value::Integer).or_else(float).map_err(|_| format!("`{word}` is no number"))?
        }
        _ => return Ok(Expression::Path(None, word.to_owned())),
    }))
}

/// The item that the start of a path names, and the rest of the path. A name may hold dots itself.
fn step<'a>(names: &Named, path: &'a str) -> Option<(Item, &'a str)> {
    let matches = names.iter().filter_map(|(name, item)| {
        let rest = path.trim_start_matches('$').strip_prefix(name.trim_start_matches('$'))?;
        Some((item, if rest.is_empty() { rest } else { rest.strip_prefix('.')? }))
    });
    matches.rev().min_by_key(|(_, rest)| rest.len()).map(|(item, rest)| (item.clone(), rest))
}

impl Value {
    fn integer(&self) -> Result<i64, String> {
        match *self {
            Value::Integer(number) => Ok(number),
            Value::Reference(address) | Value::Block(address, _) => Ok(address.into()),
            Value::Float(_) => Err("a float stands where an integer should be".to_owned()),
            Value::Words(ref words) => Err(format!("{words} is no number")),
        }
    }

    fn float(&self) -> Result<f64, String> {
        if let Value::Float(bits) = *self { Ok(f64::from_bits(bits)) } else { Ok(self.integer()? as f64) }
    }
}

fn operate(operator: &str, left: &Value, right: &Value) -> Result<Value, String> {
    let order = if matches!(left, Value::Float(_)) || matches!(right, Value::Float(_)) {
        let (a, b) = (left.float()?, right.float()?);
        let results = [("+", a + b), ("-", a - b), ("*", a * b), ("/", a / b), ("%", a % b)];
        if let Some((_, result)) = results.iter().find(|(sign, _)| *sign == operator) {
            return Ok(Value::Float(result.to_bits()));
        }
        a.partial_cmp(&b)
    } else {
        let (a, b) = (left.integer()?, right.integer()?);
        let results = [a.checked_add(b), a.checked_sub(b), a.checked_mul(b), a.checked_div(b), a.checked_rem(b)];
        if let Some(index) = "+-*/%".find(operator) {
            let fault = if b == 0 { "division by zero" } else { "integer overflow" };
            return results[index].map(Value::Integer).ok_or_else(|| fault.to_owned());
        }
        Some(a.cmp(&b))
    };
    let holds = match operator {
        "!=" | "<>" => order != Some(Ordering::Equal),
        _ => order.is_some_and(|order| operator.contains(['<', '=', '>'][(order as isize + 1) as usize])),
    };
    Ok(Value::Integer(holds.into()))
}

impl Expression {
    pub(crate) fn parse(text: &str) -> Result<Expression, String> {
        let mut parser = Parser { rest: text, tokens: 0 };
        let expression = parser.binary(0)?;
        if parser.rest.trim().is_empty() { Ok(expression) } else { Err(parser.unexpected("an operator")) }
    }

    pub(crate) fn holds(&self, scope: &Scope) -> Result<bool, String> {
        Ok(self.evaluate(scope)?.value.float()? != 0.0)
    }

    pub(crate) fn evaluate(&self, scope: &Scope) -> Result<Item, String> {
        let (runtime, truth) = (scope.runtime(), |holds: bool| Value::Integer(holds.into()));
        let value = |expression: &Expression| expression.evaluate(scope).map(|item| item.value);
        Ok(Item::from(match self {
            Expression::Constant(constant) => constant.clone(),
            Expression::Path(object, path) => {
                let (mut item, mut rest) = match object {
                    Some(object) => (object.evaluate(scope)?, path.as_str()),
                    None => {
                        scope.search(|names| step(names, path)).ok_or_else(|| format!("there is no `{path}` here"))?
                    }
                };
                while !rest.is_empty() {
                    let missing = || format!("{} has no field `{rest}`", item.value.show(runtime, 0));
                    (item, rest) = step(&item.value.fields(runtime), rest).ok_or_else(missing)?;
                }
                return Ok(item);
            }
            Expression::Index(operands) => {
                let (array, index) = (value(&operands[0])?, value(&operands[1])?.integer()?);
                let element = u32::try_from(index).ok().and_then(|index| array.element(runtime, index));
                return element.ok_or_else(|| format!("{} has no element {index}", array.show(runtime, 0)));
            }
            Expression::Unary('*', address) => {
                return Ok(Item::load(runtime, value(address)?.integer()? as u32, Kind::I32));
            }
            Expression::Unary('&', operand) => match operand.evaluate(scope)? {
                Item { place: Some((address, _)), .. } | Item { value: Value::Block(address, _), .. } => {
                    Value::Integer(address.into())
                }
                _ => return Err("that is not kept in memory".to_owned()),
            },
            Expression::Unary('!', operand) => truth(!operand.holds(scope)?),
            Expression::Unary(_, operand) => operate("-", &Value::Integer(0), &value(operand)?)?,
            Expression::Binary("&&", operands) => truth(operands[0].holds(scope)? && operands[1].holds(scope)?),
            Expression::Binary("||", operands) => truth(operands[0].holds(scope)? || operands[1].holds(scope)?),
            Expression::Binary(operator, operands) => operate(operator, &value(&operands[0])?, &value(&operands[1])?)?,
        }))
    }
}

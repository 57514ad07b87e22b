//! An algorithm of the checked dialect in qBeta.

use super::{Algorithm, Condition, Expression, Statement};
use crate::outline::Outline;

const OPERATORS: [&str; 5] = ["+", "-", "*", "//", "/%"];
const RELATIONS: [&str; 6] = ["=", "<>", "<", ">=", ">", "<="];

struct Writer<'a> {
    program: &'a Algorithm,
    out: Outline,
    routine: usize,
    loops: usize,
    /// The number of each loop around the current place.
    exits: Vec<usize>,
}

impl Algorithm {
    pub(crate) fn qbeta(&self) -> String {
        let mut writer = Writer { program: self, out: Outline::default(), routine: 0, loops: 0, exits: Vec::new() };
        writer.routine(0);
        writer.out.text
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Writer<'_> {
    fn declaration(&self, variable: usize) -> String {
        let is_array = self.program.variables[variable].is_array;
        format!("v{variable}: {}", if is_array { "ref Array(0, #integer)" } else { "var integer" })
    }

    fn routine(&mut self, index: usize) {
        let (program, routine) = (self.program, &self.program.routines[index]);
        let parameters = listed(routine.parameters.iter().map(|&parameter| self.declaration(parameter)));
        self.out.open(match index {
            0 => "algorithm: obj".into(),
            _ => format!("f{index}({parameters}) -> r{index}: var integer:"),
        });
        for variable in (0..program.variables.len()).filter(|it| !routine.parameters.contains(it)) {
            if program.variables[variable].owner == index {
                self.out.line(self.declaration(variable));
            }
        }
        for inner in (0..program.routines.len()).filter(|&inner| program.routines[inner].parent == Some(index)) {
            self.routine(inner);
        }
        if index == 0 && !program.methods.is_empty() {
            self.methods();
        }
        self.routine = index;
        self.block(&routine.body);
    }

    fn methods(&mut self) {
        self.out.line("Method: {act(x: var integer) -> y: var integer:< {inner(act)}}");
        self.out.line(format!("methods: obj Array({}, #Method)", self.program.methods.len()));
        for (number, method) in (1..).zip(&self.program.methods) {
            self.out.line(format!("Method{number}: Method {{act:: {{y := f{method}(x)}}}}"));
            self.out.line(format!("methods.put(Method{number}):at[{number}]"));
        }
    }

    /// Writes statements, and closes the heading that they stand under.
    fn block(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
        self.out.close();
    }

    fn repeat(&mut self, heading: String, first: Option<String>, body: &[Statement]) {
        self.loops += 1;
        self.exits.push(self.loops);
        self.out.open(format!("loop{}: do", self.loops));
        self.out.open(heading);
        first.into_iter().for_each(|line| self.out.line(line));
        self.block(body);
        self.out.close();
        self.exits.pop();
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(variable, value) => self.out.line(format!("v{variable} := {}", text(value))),
            Statement::Store(array, index, value) => {
                self.out.line(format!("v{array}.put({}):at[{}]", text(value), text(index)));
            }
            Statement::Print(value) => self.out.line(format!("putint({}); put(' ')", text(value))),
            Statement::If(condition, then, otherwise) => {
                self.out.open(format!("if {} :then", test(condition)));
                self.block(then);
                if !otherwise.is_empty() {
                    self.out.open(":else");
                    self.block(otherwise);
                }
            }
            Statement::Loop(body) => match body.split_first() {
                Some((Statement::BreakIf(ends), rest)) => {
                    self.repeat(format!("while {}:repeat", test(&ends.clone().negated())), None, rest);
                }
                _ => self.repeat("cycle".into(), None, body),
            },
            Statement::BreakIf(condition) => {
                self.out.line(format!("if {} :then {{leave(loop{})}}", test(condition), self.exits.last().unwrap()));
            }
            Statement::For(counted) => {
                let heading = format!("for ({}):to({}):repeat", text(&counted.first), text(&counted.last));
                self.repeat(heading, Some(format!("v{}: val inx", counted.counter)), &counted.body);
            }
            Statement::Give(value) => self.out.line(format!("r{} := {}", self.routine, text(value))),
        }
    }
}

fn test(Condition(relation, left, right): &Condition) -> String {
    format!("({} {} {})", text(left), RELATIONS[*relation as usize], text(right))
}

fn text(expression: &Expression) -> String {
    match expression {
        Expression::Constant(number @ 0..) => number.to_string(),
        Expression::Constant(number) => format!("(0 - {} - 1)", !number),
        Expression::Read(variable) => format!("v{variable}"),
        Expression::Binary(operator, operands) => {
            format!("({} {} {})", text(&operands[0]), OPERATORS[*operator as usize], text(&operands[1]))
        }
        Expression::Element(array, index) => format!("v{array}.get[{}]", text(index)),
        Expression::Length(array) => format!("v{array}.length"),
        Expression::NewArray(length) => format!("Array({length}, #integer)"),
        Expression::Frame => unreachable!("only the raw dialect has addresses"),
        Expression::Call(routine, arguments) => format!("f{routine}({})", listed(arguments.iter().map(text))),
        Expression::Dispatch(operands) => format!("methods.get[{}].act({})", text(&operands[0]), text(&operands[1])),
    }
}

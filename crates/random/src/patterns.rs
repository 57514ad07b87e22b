//! qBeta programs of nested patterns: `inner`, virtuals, values, coroutines, `leave` and `restart`.

use crate::dice::Dice;
use crate::outline::Outline;

const START: &str = "fuel: var 60
g: var 1
kept: ref Cell
first: obj {kept := Cell(1)}
say(n: var integer): {putint(n); put(' ')}
Pt(a: var integer, b: var integer): Value
  bump(n: var integer) -> r: var integer: {a := a + n; r := a}
  rec(n: var integer) -> r: var integer:
    b := b + 1
    if (n > 0) :then {r := rec(n - 1) + b}
Cell(v: var integer):
  next: ref Cell
  get -> r: var integer:< {v := v + 1; r := v; inner(get)}
Double: Cell {get::< {r := r * 2; inner(get)}}
Linked: Double {get:: {if (next =/= none) :then {r := r + next.v}}}";

/// The names that the code at one place can use.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<String>,
    constants: Vec<String>,
    points: Vec<String>,
    cells: Vec<String>,
    functions: Vec<String>,
    /// Patterns that run a block.
    controls: Vec<String>,
    coroutines: Vec<String>,
    /// What can be left and restarted.
    around: Vec<String>,
    /// The control patterns around.
    inners: Vec<String>,
    running: Option<String>,
}

struct Generator {
    dice: Dice,
    out: Outline,
    names: usize,
}

pub(crate) fn program(seed: u64) -> String {
    let mut generator = Generator { dice: Dice::new(seed), out: Outline::default(), names: 0 };
    let scope = Scope { variables: vec!["g".into()], cells: vec!["kept".into()], ..Scope::default() };
    generator.out.open("patterns: obj");
    START.lines().for_each(|line| generator.out.line(line));
    for part in ["one", "other"] {
        generator.block(format!("{part}:"), scope.clone(), 3);
        generator.out.line(format!("for (1):to(3):repeat {{{part}; say(g + kept.get)}}"));
    }
    generator.out.text
}

fn with(names: &[String], name: &str) -> Vec<String> {
    [names, &[name.into()]].concat()
}

impl Generator {
    fn block(&mut self, heading: impl AsRef<str>, scope: Scope, depth: usize) {
        self.open(heading, scope, depth);
        self.out.close();
    }

    /// Writes a block that can still be added to, and gives the scope within it.
    fn open(&mut self, heading: impl AsRef<str>, mut scope: Scope, depth: usize) -> Scope {
        self.out.open(heading);
        (0..self.dice.below(3)).for_each(|_| self.declaration(&mut scope, depth));
        (0..self.dice.within(1..=3)).for_each(|_| self.statement(&scope, depth));
        scope
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    /// A statement that might otherwise go on for ever.
    fn with_fuel(&mut self, statement: String) {
        self.out.line("fuel := fuel - 1");
        self.out.line(format!("if (fuel > 0) :then {{{statement}}}"));
    }

    fn declaration(&mut self, scope: &mut Scope, depth: usize) {
        let (name, value) = (self.name(), self.expression(scope, 1));
        let (names, declared) = match self.dice.below(if depth == 0 { 6 } else { 11 }) {
            0..=2 => (&mut scope.variables, format!("var {}", self.dice.below(5))),
            3 => (&mut scope.constants, format!("val {value} + g")),
            4 => (&mut scope.points, format!("var Pt({value}, 2)")),
            5 => (&mut scope.cells, format!("obj {}({value})", self.dice.pick(&["Cell", "Double", "Linked"]))),
            6 | 7 => {
                let (argument, result) = (format!("{name}a"), format!("{name}r"));
                let variables = with(&with(&scope.variables, &argument), &result);
                let inside = Scope { variables, around: with(&scope.around, &name), ..scope.clone() };
                let heading = format!("{name}({argument}: var integer) -> {result}: var integer:");
                let inside = self.open(heading, inside, depth - 1);
                if self.dice.one_in(2) {
                    let [left, right] = [(); 2].map(|()| self.expression(&inside, 1));
                    self.with_fuel(format!("{result} := {left} + {name}({right})"));
                }
                self.out.close();
                return scope.functions.push(name);
            }
            8 | 9 => {
                let (around, inners) = (with(&scope.around, &name), with(&scope.inners, &name));
                self.open(format!("{name}:"), Scope { around, inners, ..scope.clone() }, depth - 1);
                self.out.line(format!("inner({name})"));
                self.out.close();
                return scope.controls.push(name);
            }
            _ => {
                let Scope { variables, constants, points, cells, .. } = scope.clone();
                let (around, running) = (vec![name.clone()], Some(name.clone()));
                let inside = Scope { variables, constants, points, cells, around, running, ..Scope::default() };
                self.block(format!("{name}: obj"), inside, depth - 1);
                return scope.coroutines.push(name);
            }
        };
        self.out.line(format!("{name}: {declared}"));
        names.push(name);
    }

    fn statement(&mut self, scope: &Scope, depth: usize) {
        let ([value, other], variable) =
            ([2, 1].map(|depth| self.expression(scope, depth)), self.dice.pick(&scope.variables));
        let line = match self.dice.below(if depth == 0 { 14 } else { 21 }) {
            0 | 1 => format!("{variable} := {value}"),
            2 if !scope.points.is_empty() => {
                let point = self.dice.pick(&with(&scope.points, &format!("Pt({value}, {other})")));
                format!("{} := {point}", self.dice.pick(&scope.points))
            }
            3 => format!("kept := Cell({other}) {{get:: {{r := r + {variable}}}}}"),
            4 => format!("kept := {}", self.dice.pick(&with(&scope.cells, &format!("Linked({other})")))),
            5 => format!("{}.next := {}", self.dice.pick(&scope.cells), self.dice.pick(&scope.cells)),
            6 | 7 if !scope.around.is_empty() => {
                self.out.open(format!("if ({value} > {other}) :then"));
                let exit = format!("{}({})", self.dice.pick(&["leave", "restart"]), self.dice.pick(&scope.around));
                self.with_fuel(exit);
                return self.out.close();
            }
            8 | 9 if let Some(running) = &scope.running => format!("{running}.suspend"),
            8..=10 if !scope.coroutines.is_empty() => {
                let call = self.dice.pick(&scope.coroutines) + ".call";
                return self.with_fuel(call);
            }
            11 if !scope.inners.is_empty() => {
                let inner = format!("inner({})", self.dice.pick(&scope.inners));
                return self.with_fuel(inner);
            }
            14 | 15 => {
                self.block(format!("if ({value} <= {other}) :then"), scope.clone(), depth - 1);
                return self.block(":else", scope.clone(), depth - 1);
            }
            16 | 17 => {
                let inside = Scope { constants: with(&scope.constants, "inx"), ..scope.clone() };
                return self.block("for (1):to(3):repeat", inside, depth - 1);
            }
            18 | 19 if !scope.controls.is_empty() => {
                let control = self.dice.pick(&scope.controls);
                return self.block(control, scope.clone(), depth - 1);
            }
            18.. => {
                let name = self.name();
                let inside = Scope { around: with(&scope.around, &name), ..scope.clone() };
                return self.block(format!("{name}: do"), inside, depth - 1);
            }
            _ => format!("say({value})"),
        };
        self.out.line(line);
    }

    fn expression(&mut self, scope: &Scope, depth: usize) -> String {
        match self.dice.below(if depth == 0 { 3 } else { 10 }) {
            0 => self.dice.below(9).to_string(),
            1 if !scope.constants.is_empty() => self.dice.pick(&scope.constants),
            1 | 2 => self.dice.pick(&scope.variables),
            3 | 4 if !scope.functions.is_empty() => {
                format!("{}({})", self.dice.pick(&scope.functions), self.expression(scope, depth - 1))
            }
            5 if !scope.points.is_empty() => {
                format!("{}.{}", self.dice.pick(&scope.points), self.dice.pick(&["a", "b", "bump(1)", "rec(2)"]))
            }
            6 => format!("{}.{}", self.dice.pick(&scope.cells), self.dice.pick(&["v", "get"])),
            _ => {
                let [left, right] = [(); 2].map(|()| self.expression(scope, depth - 1));
                format!("(({left} {} {right}) /% 97)", self.dice.pick(&["+", "-", "*"]))
            }
        }
    }
}

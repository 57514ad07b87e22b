//! Routines, statements and expressions, at random.

use super::Expression::{Call, Constant, Dispatch, Element, Frame, Length, NewArray, Read};
use super::Operator::{Add, And, Div, Mul, Or, Rem, Sar, Shl, Shr, Sub, Xor};
use super::Statement::{Assign, BreakIf, Give, If, Print, Store};
use super::{Algorithm, Condition, Dialect, Expression, Operator, Relation, Routine, Statement, Variable};
use crate::MEMORY_BYTES;
use crate::dice::Dice;

/// What the code at one place can use.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub routine: usize,
    pub numbers: Vec<usize>,
    /// Numbers that are not assigned, so that loops and recursion end.
    pub fixed: Vec<usize>,
    pub arrays: Vec<usize>,
    /// Expressions over the counters of loops that are likely to be good indices.
    pub indices: Vec<Expression>,
    pub callable: Vec<usize>,
    pub can_dispatch: bool,
    pub is_in_loop: bool,
}

pub(super) struct Generator {
    pub dice: Dice,
    pub program: Algorithm,
    /// Every array has at least this many elements.
    pub length: i32,
    /// A variable that holds it, for a bound that is not known when compiling.
    pub size: usize,
    /// One in this many chances to go wrong is taken.
    care: usize,
    /// Whether each variable is in a frame, and not just those that inner routines use.
    fills_frames: bool,
}

pub(crate) fn generate(seed: u64, dialect: Dialect) -> Algorithm {
    let mut dice = Dice::new(seed);
    let (length, care) = (dice.pick(&[3, 4, 7, 8, 9, 16, 17, 33, 70]), dice.pick(&[3, 6, 15, 200]));
    let program = Algorithm { dialect, routines: vec![Routine::default()], variables: Vec::new(), methods: Vec::new() };
    let mut generator = Generator { fills_frames: dice.one_in(3), dice, program, length, size: 0, care };
    generator.program.routines[0].body = generator.main();
    generator.program
}

impl Generator {
    pub(super) fn is_raw(&self) -> bool {
        self.program.dialect == Dialect::Raw
    }

    pub(super) fn slips(&mut self) -> bool {
        self.dice.one_in(self.care)
    }

    pub(super) fn variable(&mut self, owner: usize, is_array: bool) -> usize {
        self.program.variables.push(Variable { owner, is_array, slot: None });
        let variable = self.program.variables.len() - 1;
        if self.fills_frames {
            self.put_in_frame(variable);
        }
        variable
    }

    fn put_in_frame(&mut self, variable: usize) {
        let Variable { owner, slot: slot @ None, .. } = &mut self.program.variables[variable] else { return };
        self.program.routines[*owner].slots += 1;
        *slot = Some(self.program.routines[*owner].slots);
    }

    pub(super) fn choose(&mut self, scope: &Scope, among: &[usize]) -> usize {
        // The later of two, which favours the innermost.
        let variable = self.dice.pick(among).max(self.dice.pick(among));
        if self.program.variables[variable].owner != scope.routine {
            self.put_in_frame(variable);
        }
        variable
    }

    fn main(&mut self) -> Vec<Statement> {
        self.size = self.variable(0, false);
        let (mut scope, mut body) = (Scope::default(), vec![Assign(self.size, Constant(self.length))]);
        for _ in 0..2 {
            let (number, array) = (self.variable(0, false), self.variable(0, true));
            body.extend([Assign(number, self.constant()), Assign(array, self.new_array())]);
            scope.numbers.push(number);
            scope.arrays.push(array);
        }
        let (salt, first) = (self.dice.within(2..=40), scope.arrays[0]);
        body.push(self.each_index(0, |index| vec![Store(first, index.clone(), index.apply(Mul, Constant(salt)))]));
        if self.dice.one_in(3) {
            self.program.methods = (0..self.dice.within(1..=3)).map(|_| self.routine(&scope, &[], 0)).collect();
            scope.can_dispatch = true;
        }
        for _ in 0..self.dice.within(1..=2) {
            self.add_routine(&mut scope, 2);
        }
        for _ in 0..self.dice.within(1..=2) {
            let (routine, number) = (*scope.callable.last().unwrap(), self.choose(&scope, &scope.numbers));
            body.extend([self.statement(&scope, 2), vec![Print(self.call(&scope, routine))]].concat());
            let call = self.any_call(&scope);
            body.push(self.each_index(0, |_| vec![Assign(number, Read(number).apply(Add, call))]));
        }
        let (sum, arrays) = (scope.numbers[0], scope.arrays.clone());
        body.extend(scope.numbers.iter().map(|&number| Print(Read(number))));
        body.push(self.each_index(0, |index| {
            let mixed = |array| Read(sum).apply(Mul, Constant(31)).apply(Add, Element(array, index.clone().into()));
            arrays.iter().map(|&array| Assign(sum, mixed(array))).collect()
        }));
        body.push(Print(Read(sum)));
        body
    }

    fn add_routine(&mut self, scope: &mut Scope, nesting: usize) {
        let count = self.dice.pick(&[0, 1, 1, 2, 2, 3, 7]);
        let are_arrays: Vec<bool> = (0..count).map(|_| self.dice.one_in(3)).collect();
        let routine = self.routine(scope, &are_arrays, nesting);
        scope.callable.push(routine);
    }

    /// Its first parameter is a small number, which each recursive call lowers.
    fn routine(&mut self, outer: &Scope, are_arrays: &[bool], nesting: usize) -> usize {
        let routine = self.program.routines.len();
        self.program.routines.push(Routine { parent: Some(outer.routine), ..Routine::default() });
        let (mut scope, mut body) = (Scope { routine, ..outer.clone() }, Vec::new());
        let mut parameters = vec![self.variable(routine, false)];
        scope.fixed.push(parameters[0]);
        for &is_array in are_arrays {
            parameters.push(self.variable(routine, is_array));
            (if is_array { &mut scope.arrays } else { &mut scope.numbers }).extend(parameters.last());
        }
        self.program.routines[routine].parameters = parameters;
        for _ in 0..self.dice.below(3) {
            let local = self.variable(routine, false);
            body.push(Assign(local, self.pure(&scope, 1)));
            scope.numbers.push(local);
        }
        if nesting > 0 && self.dice.one_in(3) {
            self.add_routine(&mut scope, nesting - 1);
        }
        if self.dice.one_in(2) {
            body.extend(self.recursion(&scope));
        } else {
            body.extend([self.sweep(&scope, 1), self.block(&scope, 1), vec![Give(self.expression(&scope))]].concat());
        }
        self.program.routines[routine].body = body;
        routine
    }

    fn recursion(&mut self, scope: &Scope) -> Vec<Statement> {
        let parent = self.program.routines[scope.routine].parent.filter(|&parent| parent > 0 && self.dice.one_in(3));
        let callee = parent.unwrap_or(scope.routine);
        let depth = self.choose(scope, &[self.program.routines[callee].parameters[0]]);
        let again = |this: &mut Self, less: i32| this.call_with(scope, callee, Read(depth).plus(-less));
        let operator = self.dice.pick(&[Add, Add, Mul, Sub, if self.is_raw() { Xor } else { Add }]);
        let [mut base, mut step] = [(); 2].map(|()| if self.dice.one_in(3) { self.block(scope, 0) } else { vec![] });
        base.push(Give(self.pure(scope, 1)));
        let result = match self.dice.below(8) {
            0 | 1 => again(self, 1),
            2 => self.pure(scope, 1).apply(operator, again(self, 1)),
            3 => again(self, 1).apply(operator, self.pure(scope, 1)),
            4 => again(self, 1).apply(operator, again(self, 2)),
            5 => again(self, 2).apply(operator, again(self, 3)).apply(Add, self.pure(scope, 0)),
            6 => {
                let last = [Give(again(self, 1)), Give(again(self, 2).apply(operator, self.pure(scope, 0)))];
                let [one, other] = last.map(|last| vec![last]);
                step.push(If(self.condition(scope), one, other));
                return vec![If(Condition(Relation::Le, Read(depth), Constant(0)), base, step)];
            }
            _ => {
                let kept = self.choose(scope, &scope.numbers);
                step.extend([vec![Assign(kept, again(self, 1))], self.block(scope, 0)].concat());
                Read(kept)
            }
        };
        step.push(Give(result));
        let is_base = Condition(self.dice.pick(&[Relation::Le, Relation::Lt]), Read(depth), Constant(1));
        vec![if self.dice.one_in(2) { If(is_base, base, step) } else { If(is_base.negated(), step, base) }]
    }

    pub(super) fn block(&mut self, scope: &Scope, depth: usize) -> Vec<Statement> {
        (0..self.dice.within(1..=2)).flat_map(|_| self.statement(scope, depth)).collect()
    }

    pub(super) fn statement(&mut self, scope: &Scope, depth: usize) -> Vec<Statement> {
        let (number, array) = (self.choose(scope, &scope.numbers), self.choose(scope, &scope.arrays));
        vec![match self.dice.below(if depth == 0 { 9 } else { 14 }) {
            0 | 1 => Assign(number, self.expression(scope)),
            2 => Assign(number, Read(number).apply(self.operator(), self.pure(scope, 1))),
            3..=5 => Store(array, self.index(scope), self.pure(scope, 2)),
            6 => Assign(array, self.array(scope)),
            7 if scope.is_in_loop => BreakIf(self.condition(scope)),
            7 | 8 => Print(self.expression(scope)),
            9 => If(self.condition(scope), self.block(scope, depth - 1), Vec::new()),
            10 => If(self.condition(scope), self.block(scope, depth - 1), self.block(scope, depth - 1)),
            _ => return self.sweep(scope, depth - 1),
        }]
    }

    pub(super) fn condition(&mut self, scope: &Scope) -> Condition {
        let relations = &Relation::ALL[..if self.is_raw() { 8 } else { 6 }];
        Condition(self.dice.pick(relations), self.pure(scope, 1), self.pure(scope, 0))
    }

    fn expression(&mut self, scope: &Scope) -> Expression {
        match self.dice.below(6) {
            0 => self.any_call(scope),
            1 => self.pure(scope, 1).apply(self.operator(), self.any_call(scope)),
            _ => self.pure(scope, 2),
        }
    }

    fn any_call(&mut self, scope: &Scope) -> Expression {
        if scope.can_dispatch && self.dice.one_in(2) {
            let method = self.wrapped(scope, self.program.methods.len() as i32);
            return Dispatch(Box::new([method, self.wrapped(scope, 4)]));
        }
        if scope.callable.is_empty() {
            return self.pure(scope, 1);
        }
        let routine = self.dice.pick(&scope.callable);
        self.call(scope, routine)
    }

    fn call(&mut self, scope: &Scope, routine: usize) -> Expression {
        let depth = if self.dice.one_in(2) { self.wrapped(scope, 7) } else { Constant(self.dice.within(-1..=9)) };
        self.call_with(scope, routine, depth)
    }

    fn call_with(&mut self, scope: &Scope, routine: usize, depth: Expression) -> Expression {
        let mut arguments = vec![depth];
        for parameter in self.program.routines[routine].parameters.clone().into_iter().skip(1) {
            let (is_array, is_own) = (self.program.variables[parameter].is_array, routine == scope.routine);
            arguments.push(match self.dice.below(3) {
                0 if is_own => Read(parameter),
                _ if is_array => self.array(scope),
                1 if is_own => Read(parameter).apply(self.operator(), self.pure(scope, 0)),
                _ => self.pure(scope, 1),
            });
        }
        Call(routine, arguments)
    }

    fn new_array(&mut self) -> Expression {
        NewArray(self.length + self.dice.pick(&[0, 0, 1, 5]))
    }

    fn array(&mut self, scope: &Scope) -> Expression {
        let array = Read(self.choose(scope, &scope.arrays));
        match self.dice.below(6) {
            0 => self.new_array(),
            1 | 2 if self.is_raw() => array.plus(self.dice.pick(&[4, 4, 8, -4, 12, 16, 32, 1, 2, -3])),
            3 if self.is_raw() && self.slips() => Frame.plus(-4),
            4 if self.is_raw() && self.slips() => Constant(MEMORY_BYTES as i32 - self.dice.within(0..=4 * self.length)),
            5 if self.is_raw() && self.slips() => Constant(-4 * self.dice.within(0..=self.length)),
            _ => array,
        }
    }

    pub(super) fn index(&mut self, scope: &Scope) -> Expression {
        match self.dice.below(5) {
            0 if self.slips() => self.pure(scope, 1),
            0..=3 if !scope.indices.is_empty() => {
                let slip = if self.slips() { self.dice.within(-2..=2) } else { 0 };
                self.dice.pick(&scope.indices).plus(slip)
            }
            _ => self.wrapped(scope, self.length),
        }
    }

    /// A number from 1 to `most`.
    pub(super) fn wrapped(&mut self, scope: &Scope, most: i32) -> Expression {
        match self.dice.below(3) {
            0 => Constant(self.dice.within(1..=most)),
            1 if self.is_raw() => self.leaf(scope).apply(And, Constant(most - 1)).plus(1),
            _ => self.leaf(scope).apply(Rem, Constant(most)).plus(most).apply(Rem, Constant(most)).plus(1),
        }
    }

    pub(super) fn operator(&mut self) -> Operator {
        let operators = &[Add, Add, Add, Sub, Mul, And, Or, Xor, Shl, Shr, Sar][..if self.is_raw() { 11 } else { 5 }];
        self.dice.pick(operators)
    }

    fn constant(&mut self) -> Expression {
        let unusual = self.dice.pick(&[-1, 255, 256, 0x0101_0101, 65_536, 1_000_003, i32::MAX, i32::MIN]);
        Constant(if self.dice.one_in(5) { unusual } else { self.dice.within(0..=9) })
    }

    fn leaf(&mut self, scope: &Scope) -> Expression {
        match self.dice.below(4) {
            0 => self.constant(),
            1 if !scope.fixed.is_empty() => Read(self.choose(scope, &scope.fixed)),
            _ => Read(self.choose(scope, &scope.numbers)),
        }
    }

    /// An expression with no call.
    pub(super) fn pure(&mut self, scope: &Scope, depth: usize) -> Expression {
        match if depth == 0 { 0 } else { self.dice.below(10) } {
            0..=2 => self.leaf(scope),
            3 if !self.is_raw() && self.dice.one_in(3) => Length(self.choose(scope, &scope.arrays)),
            3..=5 => Element(self.choose(scope, &scope.arrays), self.index(scope).into()),
            6 => {
                let divisor = Constant(self.dice.pick(&[1, 2, 3, 4, 7, 10, 256, -1, -8, 1_000_003]));
                let divisor = if self.slips() { self.pure(scope, depth - 1) } else { divisor };
                self.pure(scope, depth - 1).apply(self.dice.pick(&[Div, Rem]), divisor)
            }
            _ => self.pure(scope, depth - 1).apply(self.operator(), self.pure(scope, depth - 1)),
        }
    }
}

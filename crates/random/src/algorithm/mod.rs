//! Programs of the shapes that an optimizer looks for: loops over arrays, recursion, nested routines and dispatch.
//!
//! One is made as a syntax tree, and can then be written in each of the three languages.

mod generate;
mod loops;
mod qbeta;
mod rasm;
mod tree;

pub(crate) use self::generate::generate;

/// What a program may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// What all three languages have, with the same meaning. Each index is checked.
    Checked,
    /// Bit operations too, and arrays are bare addresses: of other arrays' insides, of frames, or of the end of memory.
    Raw,
}

pub(crate) struct Algorithm {
    dialect: Dialect,
    /// The first is the main one.
    routines: Vec<Routine>,
    variables: Vec<Variable>,
    /// The routines that [`Expression::Dispatch`] chooses among.
    methods: Vec<usize>,
}

#[derive(Default)]
struct Routine {
    parent: Option<usize>,
    parameters: Vec<usize>,
    /// How many of its variables are in its frame.
    slots: i32,
    body: Vec<Statement>,
}

struct Variable {
    owner: usize,
    is_array: bool,
    /// Its place in the frame, from 1. The static link is at 0.
    slot: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Sar,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
    ULt,
    UGe,
}

impl Relation {
    /// Each stands beside its opposite, and the unsigned ones are last.
    const ALL: [Relation; 8] = [Self::Eq, Self::Ne, Self::Lt, Self::Ge, Self::Gt, Self::Le, Self::ULt, Self::UGe];

    fn name(self) -> &'static str {
        ["eq", "ne", "lt", "ge", "gt", "le", "ult", "uge"][self as usize]
    }
}

#[derive(Clone)]
struct Condition(Relation, Expression, Expression);

impl Condition {
    fn negated(self) -> Condition {
        Condition(Relation::ALL[self.0 as usize ^ 1], self.1, self.2)
    }
}

/// An array counts from 1. Where it is an address, its cell 0 holds its length.
#[derive(Clone)]
enum Expression {
    Constant(i32),
    Read(usize),
    Binary(Operator, Box<[Expression; 2]>),
    Element(usize, Box<Expression>),
    Length(usize),
    /// An array of this many zeros.
    NewArray(i32),
    /// The lowest address of the running routine's frame.
    Frame,
    Call(usize, Vec<Expression>),
    /// Calls the method that the first numbers, from 1, with the second.
    Dispatch(Box<[Expression; 2]>),
}

impl Expression {
    fn apply(self, operator: Operator, other: Expression) -> Expression {
        Expression::Binary(operator, Box::new([self, other]))
    }

    fn plus(self, amount: i32) -> Expression {
        match self {
            Expression::Constant(number) => Expression::Constant(number.wrapping_add(amount)),
            _ if amount == 0 => self,
            _ if amount < 0 => self.apply(Operator::Sub, Expression::Constant(amount.wrapping_neg())),
            _ => self.apply(Operator::Add, Expression::Constant(amount)),
        }
    }
}

#[derive(Clone)]
enum Statement {
    Assign(usize, Expression),
    /// Neither the index nor the value has a call, since the languages differ in which comes first.
    Store(usize, Expression, Expression),
    Print(Expression),
    If(Condition, Vec<Statement>, Vec<Statement>),
    Loop(Vec<Statement>),
    /// Ends the innermost loop.
    BreakIf(Condition),
    For(Box<For>),
    /// The routine's result. Nothing runs after it.
    Give(Expression),
}

#[derive(Clone)]
struct For {
    counter: usize,
    /// The variable that holds `last`.
    limit: usize,
    first: Expression,
    last: Expression,
    body: Vec<Statement>,
}

impl For {
    /// The loop as a Tiger compiler writes it, so that the counter cannot overflow.
    fn spelled_out(&self) -> [Statement; 3] {
        let compared = |relation| Condition(relation, Expression::Read(self.counter), Expression::Read(self.limit));
        let next = Statement::Assign(self.counter, Expression::Read(self.counter).plus(1));
        let round = [self.body.clone(), vec![Statement::BreakIf(compared(Relation::Ge)), next]].concat();
        [
            Statement::Assign(self.counter, self.first.clone()),
            Statement::Assign(self.limit, self.last.clone()),
            Statement::If(compared(Relation::Le), vec![Statement::Loop(round)], Vec::new()),
        ]
    }
}

impl Algorithm {
    /// How many static links lead from a routine to one around it.
    fn distance(&self, from: usize, to: usize) -> usize {
        std::iter::successors(Some(from), |&inner| self.routines[inner].parent).take_while(|&at| at != to).count()
    }
}

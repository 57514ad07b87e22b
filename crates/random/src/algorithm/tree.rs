//! An algorithm in Tree, as a Tiger compiler lays it out.

use super::{Algorithm, Condition, Dialect, Expression, Statement};

const OPERATORS: [&str; 11] = ["add", "sub", "mul", "div", "mod", "and", "or", "xor", "lshift", "rshift", "arshift"];

struct Writer<'a> {
    program: &'a Algorithm,
    routine: usize,
    names: usize,
    /// The label after each loop around the current place.
    exits: Vec<usize>,
}

impl Algorithm {
    pub(crate) fn tree(&self) -> String {
        let mut writer = Writer { program: self, routine: 0, names: 0, exits: Vec::new() };
        let routines: String = (0..self.routines.len()).map(|routine| writer.routine(routine)).collect();
        format!("label gap \" \"\n{routines}")
    }
}

impl Writer<'_> {
    fn fresh<const N: usize>(&mut self) -> [usize; N] {
        self.names += N;
        std::array::from_fn(|index| self.names - index)
    }

    fn routine(&mut self, index: usize) -> String {
        self.routine = index;
        let routine = &self.program.routines[index];
        let name = if index == 0 { "main".into() } else { format!("f{index}") };
        let take = |(at, &parameter)| format!("move {} temp i{at}\n", self.place(parameter));
        let parameters: String = (1..).zip(&routine.parameters).map(take).collect();
        format!(
            "label {name}\n\
             move temp saved temp fp move temp fp temp sp move temp sp binop sub temp sp const {}\n\
             move mem temp fp temp i0\n{parameters}{}\
             move temp sp temp fp move temp fp temp saved\nlabel end\n\n",
            4 * routine.slots + 4,
            self.block(&routine.body)
        )
    }

    fn frame(&self, routine: usize) -> String {
        "mem ".repeat(self.program.distance(self.routine, routine)) + "temp fp"
    }

    fn place(&self, variable: usize) -> String {
        let declared = &self.program.variables[variable];
        match declared.slot {
            Some(slot) => format!("mem binop add {} const {}", self.frame(declared.owner), -4 * slot),
            None => format!("temp v{variable}"),
        }
    }

    fn block(&mut self, statements: &[Statement]) -> String {
        statements.iter().map(|statement| self.statement(statement) + "\n").collect()
    }

    /// Goes to `target` if the condition holds.
    fn branch(&mut self, Condition(relation, left, right): &Condition, target: usize) -> String {
        let ([next], left, right) = (self.fresh(), self.expression(left), self.expression(right));
        format!("cjump {} {left} {right} name l{target} name l{next} label l{next}", relation.name())
    }

    fn statement(&mut self, statement: &Statement) -> String {
        match statement {
            Statement::Assign(variable, value) => format!("move {} {}", self.place(*variable), self.expression(value)),
            Statement::Store(array, index, value) => {
                format!("move {} {}", self.element(*array, index), self.expression(value))
            }
            Statement::Print(value) => {
                format!(
                    "sxp call name print_int {} call end sxp call name print name gap call end",
                    self.expression(value)
                )
            }
            Statement::If(condition, then, otherwise) => {
                let [no, done] = self.fresh();
                let test = self.branch(&condition.clone().negated(), no);
                format!(
                    "{test}\n{}jump name l{done} label l{no}\n{}label l{done}",
                    self.block(then),
                    self.block(otherwise)
                )
            }
            Statement::Loop(body) => {
                let [top, done] = self.fresh();
                self.exits.push(done);
                let body = self.block(body);
                self.exits.pop();
                format!("label l{top}\n{body}jump name l{top} label l{done}")
            }
            Statement::BreakIf(condition) => self.branch(condition, *self.exits.last().unwrap()),
            Statement::For(counted) => self.block(&counted.spelled_out()),
            Statement::Give(value) => format!("move temp rv {}", self.expression(value)),
        }
    }

    fn element(&mut self, array: usize, index: &Expression) -> String {
        let (array, mut index) = (self.place(array), self.expression(index));
        if self.program.dialect == Dialect::Checked {
            let [kept, bad, good] = self.fresh();
            index = format!(
                "eseq seq move temp t{kept} {index}\n  \
                 cjump ult binop sub temp t{kept} const 1 mem {array} name l{good} name l{bad}\n  \
                 label l{bad} sxp call name exit const 120 call end label l{good} seq end temp t{kept}"
            );
        }
        format!("mem binop add {array} binop mul {index} const 4")
    }

    fn call(&mut self, routine: usize, arguments: &str) -> String {
        format!(
            "call name f{routine} {} {arguments} call end",
            self.frame(self.program.routines[routine].parent.unwrap())
        )
    }

    fn expression(&mut self, expression: &Expression) -> String {
        match expression {
            Expression::Constant(number) => format!("const {number}"),
            Expression::Read(variable) => self.place(*variable),
            Expression::Binary(operator, operands) => {
                let [left, right] = operands.each_ref().map(|operand| self.expression(operand));
                format!("binop {} {left} {right}", OPERATORS[*operator as usize])
            }
            Expression::Element(array, index) => self.element(*array, index),
            Expression::Length(array) => format!("mem {}", self.place(*array)),
            Expression::NewArray(length) => format!(
                "eseq seq move temp new call name init_array const {} const 0 call end \
                 move mem temp new const {length} seq end temp new",
                length + 1
            ),
            Expression::Frame => "binop add temp sp const 4".into(),
            Expression::Call(routine, arguments) => {
                let arguments: Vec<String> = arguments.iter().map(|argument| self.expression(argument)).collect();
                self.call(*routine, &arguments.join(" "))
            }
            Expression::Dispatch(operands) => {
                // Tree has no code values.
                let ([method, argument], [done]) = (operands.each_ref().map(|it| self.expression(it)), self.fresh());
                let mut text = format!("eseq seq move temp method {method} move temp argument {argument}\n");
                for (number, &routine) in (1..).zip(&self.program.methods) {
                    let ([yes, no], call) = (self.fresh(), self.call(routine, "temp argument"));
                    text += &format!(
                        "  cjump eq temp method const {number} name l{yes} name l{no} label l{yes} \
                         move temp method {call} jump name l{done} label l{no}\n"
                    );
                }
                text + &format!("  label l{done} seq end temp method")
            }
        }
    }
}

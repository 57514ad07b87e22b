//! An algorithm in RASM.
//!
//! In the raw dialect, elements may be narrow, and some calls catch traps, so that what a loop has
//! done before it failed is seen.

use super::{Algorithm, Condition, Dialect, Expression, Statement};
use crate::dice::Dice;

const OPERATORS: [&str; 11] = ["ADD", "SUB", "MUL", "DIV", "REM", "AND", "OR", "XOR", "SHL", "SHR", "SAR"];

/// The bytes of an element, and how it is loaded and stored.
type Width = (i32, &'static str, &'static str);

const WIDTHS: [Width; 7] = [
    (4, "LOAD", "STORE"),
    (4, "LOAD", "STORE"),
    (4, "LOAD_ALIGNED", "STORE_ALIGNED"),
    (2, "LOAD16", "STORE16"),
    (2, "LOAD16S", "STORE16"),
    (1, "LOAD8", "STORE8"),
    (1, "LOAD8S", "STORE8"),
];

struct Writer<'a> {
    program: &'a Algorithm,
    dice: Dice,
    width: Width,
    text: String,
    routine: usize,
    names: usize,
    /// The label after each loop around the current place.
    exits: Vec<usize>,
}

impl Algorithm {
    pub(crate) fn rasm(&self, seed: u64) -> String {
        let mut dice = Dice::new(!seed);
        let width = if self.dialect == Dialect::Raw { dice.pick(&WIDTHS) } else { WIDTHS[0] };
        let methods: String = self.methods.iter().map(|method| format!(", code f{method}")).collect();
        let text = format!("DATA methods = zeros 4{methods}\n");
        let mut writer = Writer { program: self, dice, width, text, routine: 0, names: 0, exits: Vec::new() };
        (0..self.routines.len()).for_each(|routine| writer.routine(routine));
        writer.text
    }
}

impl Writer<'_> {
    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn emit(&mut self, line: impl AsRef<str>) {
        self.text.extend(["    ", line.as_ref(), "\n"]);
    }

    fn place(&mut self, label: usize) {
        self.text += &format!(".l{label}:\n");
    }

    fn compute(&mut self, mnemonic: &str, inputs: impl AsRef<str>) -> String {
        let result = format!("$t{}", self.fresh());
        self.emit(format!("{mnemonic} {result}: i32 = {}", inputs.as_ref()));
        result
    }

    /// Whether a routine has no frame, since no routine is inside it and its variables are in registers.
    fn is_frameless(&self, routine: usize) -> bool {
        let routines = &self.program.routines;
        routines[routine].slots == 0 && routines.iter().all(|other| other.parent != Some(routine))
    }

    fn routine(&mut self, index: usize) {
        self.routine = index;
        let routine = &self.program.routines[index];
        let listed = |kind| routine.parameters.iter().map(|it| format!(", $v{it}{kind}")).collect::<String>();
        let (declared, passed) = (listed(": i32"), listed(""));
        self.text += &match index {
            0 => "\nmain(): ()\nCODE\n    SET $link: i32 = 0\n".into(),
            _ => format!(
                "\ntry_f{index}($mark: i64, $link: i32{declared}): (i32)\nCODE\n    TAIL_CALL f{index}, $link{passed}\n\
                 \nf{index}($link: i32{declared}): (i32)\nCODE\n"
            ),
        };
        if !self.is_frameless(index) {
            self.emit(format!("FRAME $frame = {}", 4 * routine.slots + 4));
            self.emit("STORE $frame, 0, $link");
        }
        for &parameter in routine.parameters.iter().filter(|&&it| self.program.variables[it].slot.is_some()) {
            self.assign(parameter, &format!("$v{parameter}"));
        }
        self.block(&routine.body);
        self.emit(if index == 0 { "RET" } else { "RET $result" });
    }

    fn frame(&mut self, routine: usize) -> String {
        match self.program.distance(self.routine, routine) {
            0 => "$frame".into(),
            links => (1..links).fold("$link".into(), |frame, _| self.compute("LOAD", format!("{frame}, 0"))),
        }
    }

    /// The base and the offset of a variable that is in a frame.
    fn slot(&mut self, variable: usize) -> Option<String> {
        let declared = &self.program.variables[variable];
        declared.slot.map(|slot| format!("{}, {}", self.frame(declared.owner), 4 * slot))
    }

    fn assign(&mut self, variable: usize, value: &str) {
        match self.slot(variable) {
            Some(slot) => self.emit(format!("STORE {slot}, {value}")),
            None => self.emit(format!("SET $v{variable}: i32 = {value}")),
        }
    }

    fn read(&mut self, variable: usize) -> String {
        self.slot(variable).map_or(format!("$v{variable}"), |slot| self.compute("LOAD", slot))
    }

    fn block(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    /// Goes to `target` if the condition holds.
    fn branch(&mut self, Condition(relation, left, right): &Condition, target: usize) {
        let (left, right) = (self.expression(left), self.expression(right));
        self.emit(format!("J{} {left}, {right}, .l{target}", relation.name().to_uppercase()));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(variable, value) => {
                let value = self.expression(value);
                self.assign(*variable, &value);
            }
            Statement::Store(array, index, value) => {
                let ((address, (_, _, store)), value) = (self.element(*array, index), self.expression(value));
                self.emit(format!("{store} {address}, {value}"));
            }
            Statement::Print(value) => {
                let value = self.expression(value);
                self.emit(format!("EXTEND $wide = {value}\n    CALL write_int, 1, $wide\n    CALL write_byte, 1, ' '"));
            }
            Statement::If(condition, then, otherwise) => {
                let (no, done) = (self.fresh(), self.fresh());
                self.branch(&condition.clone().negated(), no);
                self.block(then);
                self.emit(format!("JUMP .l{done}"));
                self.place(no);
                self.block(otherwise);
                self.place(done);
            }
            Statement::Loop(body) => {
                let (top, done) = (self.fresh(), self.fresh());
                self.exits.push(done);
                self.place(top);
                self.block(body);
                self.emit(format!("JUMP .l{top}"));
                self.place(done);
                self.exits.pop();
            }
            Statement::BreakIf(condition) => self.branch(condition, *self.exits.last().unwrap()),
            Statement::For(counted) => self.block(&counted.spelled_out()),
            Statement::Give(value) => {
                let value = self.expression(value);
                self.emit(format!("SET $result: i32 = {value}"));
                if self.dice.one_in(2) {
                    self.emit("RET $result");
                }
            }
        }
    }

    /// The base and the offset of an element.
    fn element(&mut self, array: usize, index: &Expression) -> (String, Width) {
        let (array, index) = (self.read(array), self.expression(index));
        let mut width = self.width;
        if self.program.dialect == Dialect::Checked {
            let (length, from_zero) =
                (self.compute("LOAD", format!("{array}, 0")), self.compute("SUB", format!("{index}, 1")));
            let good = self.fresh();
            self.emit(format!(
                "JULT {from_zero}, {length}, .l{good}\n    TRAP \"index {{}} of {{}}\", {index}, {length}"
            ));
            self.place(good);
        } else if self.dice.one_in(12) {
            width = self.dice.pick(&WIDTHS);
        }
        let offset = match (width.0, self.dice.one_in(2)) {
            (1, _) => index,
            (bytes, true) => self.compute("MUL", format!("{index}, {bytes}")),
            (bytes, false) => self.compute("SHL", format!("{index}, {}", bytes / 2)),
        };
        let address = format!("{array}, {offset}");
        (if self.dice.one_in(2) { address } else { self.compute("ADD", address) + ", 0" }, width)
    }

    fn call(&mut self, routine: usize, arguments: &[Expression]) -> String {
        let mut inputs = vec![self.frame(self.program.routines[routine].parent.unwrap())];
        inputs.extend(arguments.iter().map(|argument| self.expression(argument)));
        let call = format!("f{routine}, {}", inputs.join(", "));
        if self.program.dialect == Dialect::Raw && self.routine == 0 && self.dice.one_in(2) {
            return self.compute("CALL_TRY $how,", format!("try_{call}"));
        }
        self.compute("CALL", call)
    }

    fn expression(&mut self, expression: &Expression) -> String {
        match expression {
            Expression::Constant(number) => format!("i32 {number}"),
            Expression::Read(variable) => self.read(*variable),
            Expression::Binary(operator, operands) => {
                let operands = operands.each_ref().map(|operand| self.expression(operand));
                self.compute(OPERATORS[*operator as usize], operands.join(", "))
            }
            Expression::Element(array, index) => {
                let (address, (_, load, _)) = self.element(*array, index);
                self.compute(load, address)
            }
            Expression::Length(array) => {
                let array = self.read(*array);
                self.compute("LOAD", array + ", 0")
            }
            Expression::NewArray(length) => {
                let bytes = 4 * length + 4;
                let array = self.compute("CALL", format!("alloc, {bytes}, 4"));
                self.emit(format!("FILL {array}, 0, {bytes}\n    STORE {array}, 0, i32 {length}"));
                array
            }
            Expression::Frame => if self.is_frameless(self.routine) { "$link" } else { "$frame" }.into(),
            Expression::Call(routine, arguments) => self.call(*routine, arguments),
            Expression::Dispatch(operands) => {
                let [method, argument] = operands.each_ref().map(|operand| self.expression(operand));
                let (offset, link) = (self.compute("MUL", method + ", 4"), self.frame(0));
                let code = self.compute("LOAD", format!("methods, {offset}"));
                self.compute("CALL", format!("{code}, {link}, {argument}"))
            }
        }
    }
}

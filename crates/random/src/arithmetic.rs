//! RASM programs that put an optimizer's algebra to the test: integer expressions under comparisons of their own parts,
//! run on the numbers at which they wrap or a comparison turns.

use crate::dice::Dice;

const OPERATORS: [&str; 18] = [
    "ADD",
    "ADD",
    "ADD",
    "SUB",
    "SUB",
    "MUL",
    "MUL",
    "AND",
    "AND",
    "OR",
    "XOR",
    "SHL",
    "SHR",
    "SAR",
    "ROTL",
    "MUL_HIGH",
    "UMUL_HIGH",
    "ADD_OVERFLOWS",
];
const DIVISIONS: [&str; 4] = ["DIV", "REM", "UDIV", "UREM"];
const RELATIONS: [&str; 10] = ["EQ", "NE", "LT", "LE", "GT", "GE", "ULT", "ULE", "UGT", "UGE"];
const INPUTS: usize = 24;

struct Generator {
    dice: Dice,
    bits: u32,
    /// A few numbers that the code and its inputs keep close to.
    landmarks: Vec<i64>,
    /// The registers that are set here, the latest last.
    values: Vec<String>,
    names: usize,
    code: String,
}

pub(crate) fn program(seed: u64) -> String {
    let mut dice = Dice::new(seed);
    let (bits, values) = (dice.pick(&[32, 32, 64]), vec!["$a".into(), "$b".into()]);
    let mut generator = Generator { dice, bits, landmarks: vec![0], values, names: 0, code: String::new() };
    for _ in 0..3 {
        let landmark = generator.landmark();
        generator.landmarks.push(landmark);
    }
    (0..3).for_each(|_| generator.block(3));
    let inputs = (0..INPUTS).map(|_| generator.constant()).collect::<Vec<_>>().join(", ");
    let (code, bytes, last) = (generator.code, bits / 8, (INPUTS as u32 - 1) * bits / 8);
    let widen = if bits == 32 { "EXTEND" } else { "SET" };
    format!(
        "DATA inputs = {inputs}

mix($a: i{bits}, $b: i{bits}, $sum: i{bits}): (i{bits})
CODE
{code}    RET $sum

main(): ()
CODE
    SET $i: i32 = 0
.outer:
    SET $j: i32 = 0
    SET $sum = 0
.inner:
    LOAD $a = inputs, $i
    LOAD $b = inputs, $j
    CALL $sum = mix, $a, $b, $sum
    ADD $j = $j, {bytes}
    JLE $j, {last}, .inner
    {widen} $wide = $sum
    CALL write_int, 1, $wide
    CALL write_byte, 1, ' '
    ADD $i = $i, {bytes}
    JLE $i, {last}, .outer
    RET
"
    )
}

impl Generator {
    fn landmark(&mut self) -> i64 {
        let size = match self.dice.below(5) {
            0 => 1 << (self.bits - 1),
            1 => 1 << self.dice.below(self.bits as usize),
            2 => self.dice.below(usize::MAX) as i64 >> self.dice.below(64),
            _ => self.dice.within(2..=40).into(),
        };
        if self.dice.one_in(3) { size.wrapping_neg() } else { size }
    }

    fn number(&mut self) -> i64 {
        let near = if self.dice.one_in(5) { self.landmark() } else { self.dice.pick(&self.landmarks) };
        let number = near.wrapping_add(self.dice.pick(&[0, 0, 0, 1, -1, -1, 2, -4]));
        self.narrowed(number)
    }

    fn narrowed(&self, number: i64) -> i64 {
        number << (64 - self.bits) >> (64 - self.bits)
    }

    fn constant(&mut self) -> String {
        format!("i{1} {0}", self.number(), self.bits)
    }

    fn value(&mut self) -> String {
        let recent = self.values.len().saturating_sub(self.dice.pick(&[1, 2, 3, 99]));
        self.dice.pick(&self.values[recent..])
    }

    fn operands(&mut self) -> String {
        match self.dice.below(8) {
            0 => format!("{}, {}", self.constant(), self.value()),
            1..=3 => format!("{}, {}", self.value(), self.value()),
            _ => format!("{}, {}", self.value(), self.constant()),
        }
    }

    fn emit(&mut self, line: String) {
        self.code += &format!("    {line}\n");
    }

    fn name(&mut self, start: &str) -> String {
        self.names += 1;
        format!("{start}{}", self.names)
    }

    fn compute(&mut self, mnemonic: &str, inputs: String) -> String {
        let result = self.name("$v");
        self.emit(format!("{mnemonic} {result}: i{} = {inputs}", self.bits));
        self.values.push(result.clone());
        result
    }

    fn any_of(&mut self, mnemonics: &[&str]) -> String {
        let (mnemonic, operands) = (self.dice.pick(mnemonics), self.operands());
        self.compute(mnemonic, operands)
    }

    /// Ends by adding a value to the result, which also tells the way that was taken.
    fn block(&mut self, depth: usize) {
        let known = self.values.len();
        (0..self.dice.within(1..=4)).for_each(|_| self.statement(depth));
        let value = self.value();
        self.emit(format!("MUL $sum = $sum, {}\n    XOR $sum = $sum, {value}", 2 * self.names + 1));
        self.values.truncate(known);
    }

    /// A block that a branch, which lacks only its target, may skip.
    fn unless(&mut self, branch: String, depth: usize) {
        let after = self.name(".l");
        self.emit(format!("{branch}, {after}"));
        self.block(depth);
        self.code += &format!("{after}:\n");
    }

    fn statement(&mut self, depth: usize) {
        let (value, other) = (self.value(), self.value());
        match self.dice.below(if depth == 0 { 10 } else { 18 }) {
            0..=5 => _ = self.any_of(&OPERATORS),
            6 | 7 => {
                let (division, divisor) = (self.dice.pick(&DIVISIONS), Some(self.number()).filter(|&it| it != 0));
                self.compute(division, format!("{value}, {}", divisor.unwrap_or(2)));
            }
            8 => {
                let divisor = self.compute("OR", format!("{other}, 1"));
                let quotient = self.compute("DIV", format!("{value}, {divisor}"));
                let whole = self.compute("MUL", format!("{quotient}, {divisor}"));
                self.compute("SUB", format!("{value}, {whole}"));
            }
            9 => {
                let holds = self.any_of(&RELATIONS);
                self.compute("SELECT", format!("{holds}, {value}, {other}"));
            }
            10 => {
                let [one, other] = [(); 2].map(|()| self.any_of(&RELATIONS));
                let (joint, test) = (self.dice.pick(&["AND", "OR"]), self.dice.pick(&["JEQ", "JNE"]));
                let both = self.compute(joint, format!("{one}, {other}"));
                self.unless(format!("{test} {both}, 0"), depth - 1);
            }
            11 => {
                let power = 2 << self.dice.below(4);
                let rest = self.compute("REM", format!("{value}, {power}"));
                let after = self.name(".l");
                self.emit(format!("JNE {rest}, 0, {after}\n    DIV {rest} = {value}, {power}\n{after}:"));
            }
            12 if depth == 1 => self.cases(value),
            13 | 14 => {
                let ([one, other], operands) = ([(); 2].map(|()| self.dice.pick(&RELATIONS)), self.operands());
                let after = self.name(".l");
                self.emit(format!("J{one} {operands}, {after}"));
                self.unless(format!("J{other} {operands}"), depth - 1);
                self.code += &format!("{after}:\n");
            }
            _ => {
                let branch = format!("J{} {}", self.dice.pick(&RELATIONS), self.operands());
                self.unless(branch, depth - 1);
            }
        }
    }

    /// A chain of comparisons with numbers that lie close together.
    fn cases(&mut self, value: String) {
        let (near, done) = (self.dice.pick(&self.landmarks), self.name(".l"));
        for case in 0..self.dice.within(5..=8) {
            let number = near.wrapping_add(self.dice.within(-5..=5).into());
            let (number, next) = (self.narrowed(number), self.name(".l"));
            self.emit(format!("JNE {value}, {number}, {next}\n    ADD $sum = $sum, {case}\n    JUMP {done}\n{next}:"));
        }
        self.block(0);
        self.code += &format!("{done}:\n");
    }
}

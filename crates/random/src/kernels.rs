//! RASM programs of one loop over memory, which is called with many pointers and bounds.
//!
//! The pointers lie close together at the end of memory, so they overlap and run off it. Traps are caught, and all that
//! a call has written is summed up after it.

use crate::dice::Dice;

const CALLS: usize = 24;
const ARENA_BYTES: i32 = 1024;
const POINTERS: [&str; 3] = ["$p", "$q", "$r"];

/// The bytes of an access, and how it loads and stores.
const WIDTHS: [(i32, &str, &str); 5] = [
    (4, "LOAD", "STORE"),
    (4, "LOAD", "STORE"),
    (4, "LOAD_ALIGNED", "STORE_ALIGNED"),
    (2, "LOAD16S", "STORE16"),
    (1, "LOAD8", "STORE8"),
];

struct Generator {
    dice: Dice,
    width: (i32, &'static str, &'static str),
    code: String,
}

pub(crate) fn program(seed: u64, memory_size: u64) -> String {
    let mut dice = Dice::new(seed);
    let mut generator = Generator { width: dice.pick(&WIDTHS), dice, code: String::new() };
    let step = generator.dice.pick(&[1, 1, 1, 1, 1, 2, 3, -1, -1, -2]);
    generator.repeat(step);
    let arena = (memory_size as i32).wrapping_sub(ARENA_BYTES);
    let calls: String = (0..CALLS).map(|_| format!("    CALL once, {}\n", generator.arguments(arena, step))).collect();
    let (parameters, code) =
        ("$p: i32, $q: i32, $r: i32, $first: i32, $bound: i32, $stride: i32, $length: i32", generator.code);
    format!(
        "kernel($mark: i64, {parameters}): (i32)
CODE
    SET $sum: i32 = 1
    SET $i = $first
.again:
{code}    JUMP .again
.bad:
    TRAP \"index {{}}\", $i
.done:
    XOR $sum = $sum, $i
    RET $sum

once({parameters}): ()
CODE
    CALL_TRY $how, $sum = kernel, $p, $q, $r, $first, $bound, $stride, $length
    ADD $sum = $sum, $how
    EXTEND $hash = $sum
    SET $at: i32 = {}
.word:
    LOAD $word: i64 = {arena}, $at
    ADD $hash = $hash, $word
    MUL $hash = $hash, 6364136223846793005
    STORE {arena}, $at, $hash
    SUB $at = $at, 8
    JGE $at, 0, .word
    CALL write_int, 1, $hash
    TAIL_CALL write_byte, 1, ' '

main(): ()
CODE
{calls}    RET
",
        ARENA_BYTES - 8
    )
}

impl Generator {
    fn arguments(&mut self, arena: i32, step: i32) -> String {
        let (rounds, center) =
            (self.dice.pick(&[0, 3, 12, 33, 40, 60]) + self.dice.below(4) as i32, self.dice.within(50..=250));
        let [p, q, r] = [(); 3].map(|()| {
            let offset = match self.dice.below(5) {
                0 => 4 * self.dice.within(50..=255),
                1 => 4 * center + self.dice.within(-9..=9),
                _ => 4 * (center + self.dice.within(-2..=2)),
            };
            arena.wrapping_add(offset)
        });
        // The count may end at the end of the integers, or pass zero.
        let edge = if step > 0 { i32::MAX - self.dice.within(1..=3) } else { i32::MIN + self.dice.within(1..=3) };
        let bound = self.dice.pick(&[0, 5, rounds * step, rounds * step, rounds * step, edge]);
        let first = bound.wrapping_sub(rounds * step);
        let length = (rounds * step).abs() + self.dice.pick(&[-7, -1, 0, 1, 2, 50, 50]);
        format!("{p}, {q}, {r}, {first}, {bound}, {}, {length}", self.dice.pick(&[1, 1, 2, 3]))
    }

    fn emit(&mut self, line: String) {
        self.code += &format!("    {line}\n");
    }

    fn repeat(&mut self, step: i32) {
        let ends = if step > 0 { ["JGE", "JGE", "JGT", "JUGE"] } else { ["JLE", "JLE", "JLT", "JLT"] };
        let (test, tests_first) = (format!("{} $i, $bound, .done", self.dice.pick(&ends)), !self.dice.one_in(4));
        if tests_first {
            self.emit(test.clone());
        }
        self.emit(if step > 0 { "SUB $index = $i, $first" } else { "SUB $index = $first, $i" }.into());
        if self.dice.one_in(3) {
            let (check, near) = (self.dice.pick(&["JUGE", "JGE", "JGT"]), self.dice.within(0..=1));
            self.emit(format!("ADD $checked = $index, {near}\n    {check} $checked, $length, .bad"));
        }
        let (_, load, store) = self.width;
        match self.dice.below(5) {
            0 => {
                let (to, value) =
                    (self.element(), self.dice.pick(&["i32 0", "i32 -1", "i32 0x07070707", "i32 7", "$length"]));
                self.emit(format!("{store} {to}, {value}"));
            }
            1 => {
                let from = self.element();
                self.emit(format!("{load} $value: i32 = {from}"));
                let to = self.element();
                self.emit(format!("{store} {to}, $value"));
            }
            _ => (0..self.dice.within(2..=5)).for_each(|_| self.access()),
        }
        let step = if step == 1 && self.dice.one_in(6) { "$stride".into() } else { step.to_string() };
        self.emit(format!("ADD $i = $i, {step}"));
        if !tests_first {
            self.emit(test);
        }
    }

    /// The base and the offset of a place that moves in each round.
    fn element(&mut self) -> String {
        let scale = self.width.0 * self.dice.pick(&[1, 1, 1, 1, 1, 1, 2, -1]);
        let (pointer, offset) = (self.dice.pick(&POINTERS), self.width.0 * self.dice.pick(&[0, 0, 0, 1, -1]));
        self.emit(format!("MUL $scaled = $index, {scale}\n    ADD $place = {pointer}, $scaled"));
        format!("$place, {offset}")
    }

    fn access(&mut self) {
        let (_, load, store) = if self.dice.one_in(6) { self.dice.pick(&WIDTHS) } else { self.width };
        let cell = format!("{}, {}", self.dice.pick(&POINTERS), 4 * self.dice.below(2));
        let (place, load, store) =
            if self.dice.one_in(3) { (self.element(), load, store) } else { (cell, "LOAD", "STORE") };
        let choice = self.dice.below(4);
        self.emit(match choice {
            0 => format!("{store} {place}, $sum"),
            1 => format!("{load} $value: i32 = {place}\n    ADD $value = $value, $i\n    {store} {place}, $value"),
            _ => format!("{load} $value: i32 = {place}\n    MUL $sum = $sum, 3\n    ADD $sum = $sum, $value"),
        });
    }
}

//! Tree programs in which the order of effects matters everywhere.

use crate::dice::Dice;

const ROUTINES: i32 = 4;
const TEMPS: [&str; 6] = ["a", "b", "c", "i0", "i1", "rv"];
const OPERATORS: [&str; 8] = ["add", "sub", "mul", "xor", "and", "arshift", "add", "sub"];
const RELATIONS: [&str; 8] = ["eq", "ne", "lt", "gt", "le", "ge", "ult", "uge"];

/// The ways in which a routine treats `fp` and `sp`: a prologue and an epilogue.
const FRAMES: [(&str, &str); 5] = [
    ("", ""),
    (
        "move temp saved temp fp move temp fp temp sp move temp sp binop sub temp sp const 16",
        "move temp sp temp fp move temp fp temp saved",
    ),
    ("move temp sp binop sub temp sp const 16", "move temp sp binop add temp sp const 16"),
    ("move temp saved temp fp move temp fp temp sp", "move temp fp temp saved"),
    ("move temp sp binop sub temp sp const 4", ""),
];

struct Generator {
    dice: Dice,
    routine: i32,
    labels: u32,
    /// The labels further on that a jump from here may go to.
    ahead: Vec<u32>,
}

pub(crate) fn program(seed: u64) -> String {
    let mut generator = Generator { dice: Dice::new(seed), routine: 0, labels: 0, ahead: Vec::new() };
    let routines: String = (0..ROUTINES).map(|index| generator.routine(index)).collect();
    format!("label gap \" \"\nlabel cells \"12345678\"\n{routines}")
}

impl Generator {
    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    fn routine(&mut self, index: i32) -> String {
        self.routine = index;
        let name = if index == 0 { "main".into() } else { format!("r{index}") };
        let (prologue, epilogue) = self.dice.pick(&FRAMES);
        let start = if index == 0 { "move temp i1 const 5" } else { "" };
        let body: String = (0..3).map(|_| self.statement(4) + "\n").collect();
        let result = self.expression(2);
        format!(
            "label {name} {prologue} {start} move temp a const 1 move temp b const 2 move temp c const 3\n\
             {body} move temp rv {result} {} {epilogue} label end\n",
            print("binop add temp a binop mul temp b temp c")
        )
    }

    fn statement(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.dice.below(if depth == 0 { 4 } else { 12 }) {
            0 | 1 => format!("move temp {} {}", self.dice.pick(&TEMPS), self.expression(inner)),
            2 => format!("move mem {} {}", self.address(inner), self.expression(inner)),
            3 | 4 => print(&self.expression(inner)),
            5 if !self.ahead.is_empty() => format!("jump name l{}", self.dice.pick(&self.ahead)),
            5 | 6 => format!("sxp {}", self.expression(inner)),
            7 | 8 => {
                let [yes, no, done] = [(); 3].map(|()| self.label());
                self.ahead.push(done);
                let (relation, left, right) =
                    (self.dice.pick(&RELATIONS), self.expression(inner), self.expression(inner));
                let [first, second] = if self.dice.one_in(2) { [yes, no] } else { [no, yes] };
                let (one, other) = (self.statement(inner), self.statement(inner));
                self.ahead.pop();
                format!(
                    "seq cjump {relation} {left} {right} name l{yes} name l{no}\n\
                     label l{first} {one} jump name l{done} label l{second} {other} label l{done} seq end"
                )
            }
            9 => {
                let [top, done] = [(); 2].map(|()| self.label());
                self.ahead.push(done);
                let body = self.statement(inner);
                self.ahead.pop();
                format!(
                    "seq move temp n{top} const 0 label l{top} {body} move temp n{top} binop add temp n{top} const 1\n\
                     cjump lt temp n{top} const 2 name l{top} name l{done} label l{done} seq end"
                )
            }
            10 if self.dice.one_in(3) => {
                let global = self.dice.pick(&["fp", "sp"]);
                format!("move temp {global} binop sub temp {} const 4", self.dice.pick(&[global, "sp"]))
            }
            _ => format!("seq {} {} seq end", self.statement(inner), self.statement(inner)),
        }
    }

    fn address(&mut self, depth: u32) -> String {
        match self.dice.below(3) {
            0 => format!("binop sub temp {} const {}", self.dice.pick(&["fp", "sp"]), self.dice.pick(&[0, 4, 8])),
            _ => format!("binop add name cells binop and {} const 12", self.expression(depth)),
        }
    }

    fn expression(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.dice.below(if depth == 0 { 4 } else { 12 }) {
            0 => format!("const {}", self.dice.within(-5..=14)),
            1 if self.dice.one_in(3) => format!("temp {}", self.dice.pick(&["fp", "sp"])),
            1..=3 => format!("temp {}", self.dice.pick(&TEMPS)),
            4 => format!("mem {}", self.address(inner)),
            5 | 6 => format!("eseq {} {}", self.statement(inner), self.expression(inner)),
            7 | 8 if self.routine + 1 < ROUTINES => {
                let callee = self.dice.within(self.routine + 1..=ROUTINES - 1);
                format!("call name r{callee} {} {} call end", self.expression(inner), self.expression(inner))
            }
            9 if self.dice.one_in(4) => {
                format!("binop div {} {}", self.expression(inner), self.expression(inner))
            }
            _ => format!("binop {} {} {}", self.dice.pick(&OPERATORS), self.expression(inner), self.expression(inner)),
        }
    }
}

fn print(expression: &str) -> String {
    format!("seq sxp call name print_int {expression} call end sxp call name print name gap call end seq end")
}

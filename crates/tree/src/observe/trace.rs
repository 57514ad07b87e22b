//! OVM's trace.

use std::collections::BTreeMap;
use std::io::Write;

use rootstock_machine::semantics::evaluate;
use rootstock_runtime::{Caller, Stop};
use rustc_hash::FxHashMap;

use super::{Event, Observer, Seen, Sink};
use crate::builtin::Builtin;
use crate::lower::probe::Moment;
use crate::program::{Callee, Program};
use crate::syntax::{Form, Name, NodeId, Operator};

/// OCaml's pretty-printer indents no further.
const WIDEST_INDENT: usize = 68;

/// A call that is under way.
#[derive(Default)]
struct Activation {
    /// The level of the caller's trace.
    outer_level: usize,
    arguments: Vec<Seen>,
    temps: FxHashMap<Name, i32>,
}

pub(super) struct Trace {
    sink: Sink,
    /// For each node, the number of nodes that enclose it in its routine.
    depths: Vec<u32>,
    level: usize,
    /// `fp` and `sp`.
    globals: [i32; 2],
    current: Activation,
    callers: Vec<Activation>,
    text: Vec<u8>,
}

macro_rules! line {
    ($trace:ident, $($format:tt)*) => {{
        $trace.indent($trace.level);
        _ = writeln!($trace.text, $($format)*);
    }};
}

impl Observer for Trace {
    fn observe(&mut self, event: &Event, caller: &mut dyn Caller) -> Result<(), Stop> {
        match event.moment {
            Moment::Start => self.globals = [event.values[0].int().unwrap_or(0); 2],
            Moment::Enter => self.enter(event),
            Moment::Call => self.call(event),
            Moment::Leave => self.leave(event),
            Moment::Return => {
                line!(self, "label end");
                if self.callers.is_empty() {
                    self.finish(event.program, Seen::Int(0));
                }
            }
        }
        let written = self.sink.write(caller, &self.text);
        self.text.clear();
        written
    }
}

fn spaced(values: &[Seen]) -> String {
    values.iter().map(Seen::to_string).collect::<Vec<_>>().join(" ")
}

impl Trace {
    pub fn new(program: &Program, sink: Sink) -> Trace {
        let ast = &program.ast;
        let mut depths = vec![0; ast.len() as usize];
        for (node, form) in program.routines.iter().flat_map(|routine| ast.forms(routine.body.clone())) {
            let within = depths[node as usize] + u32::from(!matches!(form, Form::Argument(_)));
            ast.children(node).for_each(|child| depths[child as usize] = within);
        }
        Trace {
            sink,
            depths,
            level: 0,
            globals: [0; 2],
            current: Activation::default(),
            callers: Vec::new(),
            text: Vec::new(),
        }
    }

    fn indent(&mut self, level: usize) {
        self.text.extend_from_slice(&[b' '; WIDEST_INDENT][..WIDEST_INDENT.min(2 * level)]);
    }

    fn enter(&mut self, &Event { program, node, .. }: &Event) {
        let ast = &program.ast;
        match ast.form(node) {
            Form::Label(name) => return line!(self, "label {}", ast.spelling(name)),
            Form::Literal(index) if self.depths[node as usize] > 0 => {
                let literal = &ast.literals[index as usize];
                self.indent(self.level);
                _ = write!(self.text, "label {} : \"", ast.spelling(literal.name));
                return self.text.extend(literal.text.iter().chain(b"\"\n"));
            }
            Form::Jump => return self.jump(program, node + 1),
            Form::Seq => line!(self, "eval seq"),
            Form::Sxp => line!(self, "eval sxp"),
            Form::Move => line!(self, "eval move"),
            Form::Mem => line!(self, "eval mem"),
            Form::CJump(_) => line!(self, "evalCjump"),
            Form::Eseq => line!(self, "evalEseq"),
            Form::Binop(operator) => line!(self, "eval op {}", operator.word()),
            Form::Call(_) => line!(self, "evalCall {}", callee(program, node)),
            _ => return,
        }
        self.level += 1;
    }

    fn jump(&mut self, program: &Program, operand: NodeId) {
        let Some(label) = program.destination(operand) else { return };
        self.indent(self.level);
        _ = write!(self.text, "Jump to label {}", program.ast.spelling(label));
        self.level = self.depths[program.label(label).node as usize] as usize;
        self.indent(self.level);
        self.text.push(b'\n');
    }

    fn call(&mut self, &Event { program, node, values, .. }: &Event) {
        self.level -= 1;
        line!(self, "call {} {}", callee(program, node), spaced(values));
        if let (Callee::Builtin(Builtin::Exit), &[status]) = (program.callee(node), values) {
            self.finish(program, status);
        }
        let outer_level = std::mem::take(&mut self.level);
        let activation = Activation { outer_level, arguments: values.to_vec(), temps: FxHashMap::default() };
        self.callers.push(std::mem::replace(&mut self.current, activation));
    }

    fn leave(&mut self, &Event { program, node, values, .. }: &Event) {
        let (ast, form) = (&program.ast, program.ast.form(node));
        let [first, last] = [values.first(), values.last()].map(|value| value.copied().unwrap_or(Seen::Void));
        if !matches!(form, Form::Const(_) | Form::ConstF(_) | Form::Temp(_) | Form::Name(_) | Form::Call(_)) {
            self.level -= 1;
        }
        match (form, ast.assigned(node)) {
            (Form::Const(number), _) => line!(self, "const {number}"),
            (Form::ConstF(index), _) => line!(self, "const {:.6}", ast.floats[index as usize]),
            (Form::Temp(name), _) => line!(self, "temp {} = {last}", ast.spelling(name)),
            (Form::Name(name), _) => line!(self, "name {} -> {last}", ast.spelling(name)),
            (Form::Binop(operator), _) => line!(self, "{} {first} {last}", operator.word()),
            (Form::Mem, _) => line!(self, "mem {first} = {last}"),
            (Form::Eseq, _) => line!(self, "Eseq -> {last}"),
            (Form::Sxp, _) => line!(self, "sxp : {last}"),
            (Form::Seq, _) => line!(self, "end seq"),
            (Form::Move, None) => line!(self, "move : mem {first} <- {last}"),
            (_, Some(name)) => {
                line!(self, "move : temp {} <- {last}", ast.spelling(name));
                match last {
                    Seen::Int(number) if name.is_global() => self.globals[name.index()] = number,
                    Seen::Int(number) => _ = self.current.temps.insert(name, number),
                    _ => {}
                }
            }
            (Form::CJump(relation), _) => {
                line!(self, "{} {first} {last}", relation.word());
                self.jump(program, ast.branches(node)[usize::from(!holds(relation, first, last))]);
            }
            (Form::Call(_), _) => {
                let ended = std::mem::replace(&mut self.current, self.callers.pop().unwrap_or_default());
                self.level = ended.outer_level;
                line!(self, "{} {} -> {last}", callee(program, node), spaced(&ended.arguments));
            }
            _ => {}
        }
    }

    fn finish(&mut self, program: &Program, status: Seen) {
        let [fp, sp] = self.globals;
        _ = writeln!(self.text, "Exit with code : {status}\n\nTemporaries state :\nfp : {fp}\nsp : {sp}");
        let mut temps = BTreeMap::from([("rv".to_owned(), 0)]);
        let arguments = self.current.arguments.iter().filter_map(|argument| argument.int());
        temps.extend(arguments.enumerate().map(|(position, number)| (format!("i{position}"), number)));
        temps.extend(self.current.temps.iter().map(|(&name, &number)| (program.ast.spelling(name).to_owned(), number)));
        for (name, number) in temps {
            _ = writeln!(self.text, "{name} : {number}");
        }
    }
}

fn callee(program: &Program, call: NodeId) -> &str {
    program.ast.named(call + 1).map_or_default(|name| program.ast.spelling(name))
}

fn holds(relation: Operator, left: Seen, right: Seen) -> bool {
    let [a, b] = [left, right].map(|value| match value {
        Seen::Float(number) => number.to_bits(),
        other => other.int().unwrap_or(0) as u64,
    });
    relation.op().comparison().is_some_and(|op| evaluate(op, relation.operand_type().kind(), a, b) == Ok(1))
}

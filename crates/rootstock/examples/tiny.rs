//! A compiler for a tiny language, on the public API alone. Its programs get native speed, and
//! errors and backtraces in their own source.
//!
//! `cargo run --release --example tiny -- crates/rootstock/examples/collatz.tiny`
//!
//! ```text
//! program    = { "fn" NAME "(" [ NAME { "," NAME } ] ")" block }
//! block      = "{" { statement } "}"
//! statement  = NAME "=" expression ";" | ( "print" | "return" ) expression ";"
//!            | "if" expression block [ "else" block ] | "while" expression block
//! expression = NUMBER | NAME | NAME "(" [ expression { "," expression } ] ")" | "(" expression ")"
//!            | expression ( "==" | "<" | ">" | "+" | "-" | "*" | "/" | "%" ) expression
//! ```

use std::collections::HashMap;
use std::process::ExitCode;

use rootstock::machine::Kind::I64;
use rootstock::machine::standard::{STDOUT, Standard};
use rootstock::machine::{Builder, FunctionId, Module, Op, Operand, Register, Signature, Symbol, link, operands};
use rootstock::source::{Diagnostic, Source, SourceId, Sources, Span, Style};
use rootstock::{Config, Machine, Stop, Streams};

type Outcome<T = ()> = Result<T, Box<Diagnostic>>;

/// From the loosest to the tightest.
const OPERATORS: [&[(&str, Op)]; 3] = [
    &[("==", Op::Eq), ("<", Op::Lt), (">", Op::Gt)],
    &[("+", Op::AddChecked), ("-", Op::SubChecked)],
    &[("*", Op::MulChecked), ("/", Op::Div), ("%", Op::Rem)],
];

/// Emits code as it parses. It leaves calls and unset variables for the verifier to check.
struct Compiler<'a> {
    text: &'a str,
    token: &'a str,
    span: Span,
    module: Module,
    functions: HashMap<&'a str, FunctionId>,
    variables: HashMap<&'a str, Register>,
    code: Builder,
}

impl<'a> Compiler<'a> {
    /// Moves on, and gives the token that it has passed.
    fn advance(&mut self) -> (&'a str, Span) {
        let mut rest = self.text[self.span.end as usize..].trim_start();
        while rest.starts_with("//") {
            rest = rest.split_once('\n').map_or_default(|(_, after)| after.trim_start());
        }
        let length = match rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()) {
            0 if rest.starts_with("==") => 2,
            0 => rest.ceil_char_boundary(1),
            word => word,
        };
        let (passed, start) = ((self.token, self.span), self.text.len() - rest.len());
        (self.token, self.span) = (&rest[..length], Span::new(self.span.source, start..start + length));
        passed
    }

    fn eat(&mut self, token: &str) -> bool {
        self.token == token && self.advance().0 == token
    }

    fn require(&self, holds: bool, wanted: &str) -> Outcome {
        holds.ok_or_else(|| Diagnostic::error(self.span, format!("expected {wanted}")).into())
    }

    fn expect(&mut self, token: &str) -> Outcome {
        let found = self.eat(token);
        self.require(found, &format!("`{token}`"))
    }

    fn name(&mut self) -> Outcome<(&'a str, Span)> {
        self.require(self.token.starts_with(char::is_alphabetic), "a name").map(|()| self.advance())
    }

    /// The rest of a list in parentheses.
    fn list<T>(&mut self, item: fn(&mut Self) -> Outcome<T>) -> Outcome<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A function is declared where it is first named, and corrected where it is defined.
    fn function_named(&mut self, name: &'a str, span: Span) -> FunctionId {
        let symbol = Symbol::export(name).at(span);
        *self.functions.entry(name).or_insert_with(|| self.module.declare(symbol, Signature::default()))
    }

    fn variable(&mut self, name: &'a str) -> Register {
        *self.variables.entry(name).or_insert_with(|| {
            let register = self.code.register(I64);
            self.code.name(register, name);
            register
        })
    }

    fn function(&mut self) -> Outcome {
        self.expect("fn")?;
        let (name, span) = self.name()?;
        self.expect("(")?;
        let parameters = self.list(Self::name)?;
        let (id, signature) = (self.function_named(name, span), Signature::new(vec![I64; parameters.len()], [I64]));
        self.code = Builder::new(signature.clone());
        self.variables =
            parameters.iter().enumerate().map(|(at, (name, _))| (*name, self.code.parameter(at))).collect();
        self.block()?;
        self.code.emit(Op::Return, &[], &operands![0_i64]);
        let function = &mut self.module.functions[id.index()];
        (function.symbol.span, function.signature) = (span, signature);
        self.module.define(id, self.code.body());
        Ok(())
    }

    fn block(&mut self) -> Outcome {
        self.expect("{")?;
        while !self.eat("}") {
            self.statement()?;
        }
        Ok(())
    }

    fn statement(&mut self) -> Outcome {
        let (word, span) = self.name()?;
        if word == "if" || word == "while" {
            let [top, otherwise, end] = [(); 3].map(|()| self.code.label());
            self.code.place(top);
            let condition = self.expression()?;
            self.code.at(span).emit(Op::JumpEq, &[], &operands![condition, 0_i64, otherwise]);
            self.block()?;
            self.code.at(span).emit(Op::Jump, &[], &operands![if word == "while" { top } else { end }]);
            self.code.place(otherwise);
            if word == "if" && self.eat("else") {
                self.block()?;
            }
            self.code.place(end);
            return Ok(());
        }
        let target = if self.eat("=") { Some(self.variable(word)) } else { None };
        self.require(target.is_some() || word == "print" || word == "return", "`=`")?;
        let value = self.expression()?;
        let code = self.code.at(span);
        match target {
            Some(variable) => code.emit(Op::Set, &[variable], &[value]),
            None if word == "return" => code.emit(Op::Return, &[], &[value]),
            None => {
                code.emit(Op::Call, &[], &operands![self.module.import_standard(Standard::WriteInt), STDOUT, value]);
                code.emit(Op::Call, &[], &operands![self.module.import_standard(Standard::WriteByte), STDOUT, 10]);
            }
        }
        self.expect(";")
    }

    fn expression(&mut self) -> Outcome<Operand> {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Outcome<Operand> {
        let Some(operators) = OPERATORS.get(level) else { return self.primary() };
        let mut left = self.binary(level + 1)?;
        while let Some(&(_, op)) = operators.iter().find(|(token, _)| *token == self.token) {
            let ((_, span), right) = (self.advance(), self.binary(level + 1)?);
            left = self.code.at(span).compute(op, I64, &[left, right]).into();
        }
        Ok(left)
    }

    fn primary(&mut self) -> Outcome<Operand> {
        if let Ok(number) = self.token.parse::<i64>() {
            self.advance();
            return Ok(number.into());
        } else if self.eat("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        }
        let (name, span) = self.name()?;
        if !self.eat("(") {
            return Ok(self.variable(name).into());
        }
        let inputs = [vec![self.function_named(name, span).into()], self.list(Self::expression)?].concat();
        Ok(self.code.at(span).compute(Op::Call, I64, &inputs).into())
    }
}

fn run(sources: &Sources, file: SourceId, streams: Streams) -> Outcome<i32> {
    let mut compiler = Compiler {
        text: &String::from_utf8_lossy(sources[file].text()),
        token: "",
        span: Span::new(file, 0..0),
        module: Module { sources: sources.clone(), ..Module::default() },
        functions: HashMap::new(),
        variables: HashMap::new(),
        code: Builder::new(Signature::default()),
    };
    compiler.advance();
    while !compiler.token.is_empty() {
        compiler.function()?;
    }
    compiler.module.entry = Some(compiler.function_named("main", compiler.span));
    let module = link([compiler.module]).map_err(|mut refusal| refusal.errors.remove(0))?;

    let mut machine = Machine::new(Config { streams, ..Config::default() })?;
    let program = machine.load(&module)?;
    machine.run(&program).or_else(|stop| match stop {
        Stop::Exit(status) => Ok(status),
        Stop::Trap(trap) => Err(trap.diagnostic(&machine.sources()).into()),
    })
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("give the file to run")?;
    let mut sources = Sources::default();
    let file = sources.add(Source::new(&path, std::fs::read_to_string(&path)?));
    let streams = Streams { output: Box::new(std::io::stdout()), ..Streams::default() };
    let outcome =
        run(&sources, file, streams).inspect_err(|error| eprintln!("{}", error.render(&sources, Style::Plain)));
    Ok(outcome.map_or(ExitCode::FAILURE, |status| ExitCode::from(status as u8)))
}

#[test]
fn programs_run_and_fail_in_their_own_source() {
    let outcome = |text: &str| {
        let (mut sources, output) = (Sources::default(), rootstock::Capture::default());
        let file = sources.add(Source::new("a", text));
        let ending = run(&sources, file, Streams { output: Box::new(output.clone()), ..Streams::default() });
        ending.map_or_else(
            |error| format!("{}: {}", sources.place(error.span).unwrap(), error.message),
            |_| String::from_utf8(output.take()).unwrap(),
        )
    };
    assert_eq!(outcome(include_str!("collatz.tiny")), "6171\n261\n");
    assert_eq!(outcome("fn main() { print 1 / 0; }"), "a:1:21: division by zero");
    assert_eq!(outcome("fn main() { print x; }"), "a:1:13: register `x` may be read before it is set");
}

//! `run --call`: one function, with arguments from the command line.

use std::ffi::{OsStr, OsString};

use rootstock::machine::standard::STDOUT;
use rootstock::machine::{FunctionId, Kind, Linkage, Module, Value};
use rootstock::{Caller, Loaded, Machine, Stop};

use crate::failure::Failure;

/// A function of a linked module, and arguments that fit it.
pub struct Call {
    function: FunctionId,
    arguments: Vec<Value>,
}

impl Call {
    pub fn new(module: &Module, name: &str, words: &[OsString]) -> Result<Call, Failure> {
        let function = find(module, name)?;
        let signature = &module.functions[function.index()].signature;
        if signature.parameters.iter().chain(&signature.results).any(|&kind| kind == Kind::Ref) {
            return Err(Failure::refusal(format!("`--call` passes only numbers, but `{name}` is {signature}")));
        }
        if words.len() != signature.parameters.len() {
            let (wanted, given) = (signature.parameters.len(), words.len());
            return Err(Failure::usage(format!("`{name}` is {signature}: give {wanted} after `--`, not {given}")));
        }
        let argument = |(&kind, word): (&Kind, &OsString)| {
            number(kind, word).ok_or_else(|| Failure::usage(format!("`{}` is not an {kind}", word.display())))
        };
        Ok(Call {
            function,
            arguments: signature.parameters.iter().zip(words).map(argument).collect::<Result<_, _>>()?,
        })
    }

    /// Calls the function, and prints its results after whatever it has printed.
    pub fn make(&self, machine: &mut Machine, module: &Loaded) -> Result<(), Stop> {
        let function = module.function(self.function).expect("it is no template");
        let line = |result: Value| match result {
            Value::F64(bits) => format!("{:?}\n", f64::from_bits(bits)),
            _ => format!("{}\n", result.word().unwrap_or_default() as i64),
        };
        let lines: String = machine.call(function, &self.arguments)?.into_iter().map(line).collect();
        machine.write(STDOUT, lines.as_bytes())
    }
}

/// The function that is exported with a name, or else the only one that has it.
fn find(module: &Module, name: &str) -> Result<FunctionId, Failure> {
    let callable = (0..).map(FunctionId).zip(&module.functions).filter(|(_, function)| function.template.is_empty());
    let named: Vec<_> = callable.filter(|(_, function)| function.symbol.name == name).collect();
    match (named.iter().find(|(_, function)| function.symbol.linkage == Linkage::Export), &named[..]) {
        (Some(&(function, _)), _) | (None, &[(function, _)]) => Ok(function),
        (None, []) => Err(Failure::refusal(format!("there is no function `{name}` to call, or it is a template"))),
        (None, _) => {
            Err(Failure::refusal(format!("{} functions are named `{name}`, and none is exported", named.len())))
        }
    }
}

fn number(kind: Kind, word: &OsStr) -> Option<Value> {
    let word = word.to_str()?;
    match kind {
        Kind::F64 => word.parse().ok().map(|number: f64| Value::F64(number.to_bits())),
        _ => Value::from_integer(kind, word.parse().ok()?),
    }
}

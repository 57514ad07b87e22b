//! The modules that one program can be made into. All must print the same and end alike.

use std::path::Path;
use std::sync::Arc;

use rootstock::machine::{Module, Refusal, Verified, link};
use rootstock::source::{Source, Style};
use rootstock_qbeta::Compiled;
use rootstock_qbeta::modules::{Modules, NoFiles};
use rootstock_tree::{Instrumentation, Observers, Rules, Sink, check, linearize, lower};

use crate::{Language, Program};

pub(crate) struct Form {
    pub name: &'static str,
    pub module: Verified,
    pub observers: Option<Observers>,
}

fn explain(Refusal { sources, errors }: Refusal) -> String {
    errors.iter().map(|error| error.render(&sources, Style::Plain) + "\n").collect()
}

fn linked(module: Result<Module, Refusal>) -> Result<Verified, String> {
    module.and_then(|module| link([module])).map_err(explain)
}

impl Program {
    fn source(&self) -> Source {
        Source::new(&self.name, self.text.clone())
    }

    fn qbeta(&self, compile: fn(Modules<'_>) -> Compiled<Module>) -> Result<Module, Refusal> {
        let Compiled { output, diagnostics, sources } =
            compile(Modules::open(Path::new("program"), self.source(), &NoFiles));
        output.ok_or(Refusal { sources, errors: diagnostics })
    }

    /// The module that `rootstock run` makes.
    pub(crate) fn module(&self) -> Result<Verified, String> {
        linked(match self.language {
            Language::Tree => rootstock_tree::compile(self.source()),
            Language::Rasm => rootstock_rasm::assemble(self.source()),
            Language::Qbeta => self.qbeta(rootstock_qbeta::compile),
        })
    }

    /// Those that have not been through the same passes of a front end.
    pub(crate) fn other_forms(&self) -> Result<Vec<Form>, String> {
        let form = |name, module| linked(module).map(|module| Form { name, module, observers: None });
        let twin =
            |text: &String| form("its twin in RASM", rootstock_rasm::assemble(Source::new("twin", text.clone())));
        let mut forms = Vec::from_iter(self.twin.as_ref().map(twin).transpose()?);
        match self.language {
            Language::Rasm => {}
            Language::Qbeta => forms.push(form("for debugging", self.qbeta(rootstock_qbeta::compile_for_debugging))?),
            Language::Tree => {
                let program = Arc::new(check(self.source(), Rules::Rootstock).map_err(explain)?);
                let linear = linearize(&program);
                if let Some(error) = linear.havm_lir_errors().first() {
                    return Err(format!("its LIR is not LIR: {}", error.message));
                }
                forms.push(form("as LIR", rootstock_tree::compile(Source::new("lir", linear.ast().to_string())))?);

                // With probes, lowering passes `fp` and `sp` everywhere, drops no `move` and folds no address.
                let mut observers = Observers::new(program.clone());
                observers.count(Sink::Writer(Box::new(std::io::sink())));
                let probed = lower(&program, Instrumentation { probes: observers.detail(), sanitize: None });
                forms.push(Form { observers: Some(observers), ..form("with probes", Ok(probed))? });
            }
        }
        Ok(forms)
    }
}

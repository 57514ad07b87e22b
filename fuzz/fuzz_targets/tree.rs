//! Any text as Tree: it is refused, or every pass takes it and the module verifies.
#![no_main]

use rootstock::machine::link;
use rootstock::source::{Source, Style};
use rootstock_tree::{Instrumentation, Program, Rules, check, linearize, lower, parse, pseudo};

fn verifies(program: &Program) {
    if let Err(refusal) = link([lower(program, Instrumentation::default())]) {
        assert!(refusal.errors.iter().all(|error| error.message.contains("limit")), "{:?}", refusal.errors);
    }
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let program = match parse(Source::new("fuzz.hir", text)) {
        Ok(ast) => Program::new(ast),
        Err(refusal) => return rootstock_fuzz::explain(&refusal),
    };
    let (errors, sources) = (program.errors(Rules::Rootstock), program.ast().sources());
    let remarks = [program.lir_errors(), program.ssa_errors(), program.undominated_uses(), program.warnings()];
    for problem in remarks.iter().chain([&errors]).filter_map(|problems| problems.first()) {
        problem.render(&sources, Style::Plain);
    }
    if program.errors(Rules::Unsafe).is_empty() {
        verifies(&program);
    }
    if errors.is_empty() {
        pseudo(&program);
        let linear = linearize(&program).ast().to_string();
        match check(Source::new("fuzz.lir", linear.clone()), Rules::Havm) {
            Ok(linear) => verifies(&linear),
            Err(refusal) => panic!("{:?} in\n{linear}", refusal.errors),
        }
    }
});

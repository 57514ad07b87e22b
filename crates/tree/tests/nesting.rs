//! Programs too deep to keep as files.

use rootstock::machine::link;
use rootstock::source::Source;
use rootstock::{Capture, Config, Engine, Machine, Streams};
use rootstock_tree::{Instrumentation, MAX_NESTING, Program, Rules, check, linearize, lower, pseudo};

fn output(program: &Program) -> Vec<u8> {
    let output = Capture::default();
    let streams = Streams { output: Box::new(output.clone()), ..Streams::default() };
    let mut machine = Machine::new(Config { engine: Engine::Interpreter, streams, ..Config::default() }).unwrap();
    let loaded = machine.load(&link([lower(program, Instrumentation::default())]).unwrap()).unwrap();
    assert_eq!(machine.run(&loaded).unwrap(), 0);
    output.take()
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!(
        "label main sxp call name print_int {} const 1 {} call end label end",
        open.repeat(depth),
        close.repeat(depth)
    )
}

#[test]
fn every_pass_takes_the_deepest_nesting() {
    for (open, close) in [("eseq sxp const 0 ", ""), ("call name not ", " call end")] {
        let program = check(Source::new("deep.hir", nested(open, close, MAX_NESTING)), Rules::Rootstock).unwrap();
        assert_eq!(output(&program), b"1");
        assert_eq!(linearize(&program).lir_errors(), []);
        assert!(pseudo(&program).contains("print_int("));
    }
}

#[test]
fn deeper_nesting_is_refused_by_name() {
    let refusal = check(Source::new("deep.hir", nested("mem ", "", 2 * MAX_NESTING)), Rules::Rootstock).unwrap_err();
    assert_eq!(refusal.errors[0].message, "the nesting passes the limit of 100000 levels");
}

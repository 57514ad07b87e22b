//! Properties of generated programs, and programs too deep or too broken to keep as files.

mod generator;

use std::sync::Arc;

use rootstock::machine::link;
use rootstock::source::Source;
use rootstock::{Capture, Config, Engine, Machine, Stop, Streams};
use rootstock_tree::{Instrumentation, MAX_NESTING, Observers, Program, Rules, Sink, check, linearize, lower, pseudo};

const SEEDS: u64 = 300;

fn read(text: &str) -> Program {
    check(Source::new("generated.hir", text), Rules::Rootstock)
        .unwrap_or_else(|it| panic!("{:?} in\n{text}", it.errors))
}

/// What a program prints, and how it ends.
fn run(program: &Program, engine: Engine, observers: Option<&Observers>) -> String {
    let output = Capture::default();
    let streams = Streams { output: Box::new(output.clone()), ..Streams::default() };
    let mut machine =
        Machine::new(Config { engine, streams, memory_size: Some(1 << 20), ..Config::default() }).unwrap();
    observers.inspect(|observers| observers.attach(&mut machine));
    let instrumentation = Instrumentation { probes: observers.and_then(Observers::detail), sanitize: None };
    let loaded = machine.load(&link([lower(program, instrumentation)]).unwrap()).unwrap();
    let ending = machine.run(&loaded).map_err(|stop: Stop| stop.to_string());
    format!("{} {ending:?}", String::from_utf8_lossy(&output.take()))
}

fn interpret(program: &Program) -> String {
    run(program, Engine::Interpreter, None)
}

#[test]
fn linearizing_gives_lir_that_does_the_same() {
    let mut finished = 0;
    for seed in 0..SEEDS {
        let program = read(&generator::program(seed));
        let (wanted, linear) = (interpret(&program), linearize(&program));
        assert_eq!(linear.havm_lir_errors(), [], "seed {seed}");
        assert_eq!(interpret(&linear), wanted, "seed {seed}");
        assert_eq!(interpret(&read(&linear.ast().to_string())), wanted, "seed {seed}, read back");
        finished += u64::from(wanted.ends_with("Ok(0)"));
    }
    assert!(finished > SEEDS / 2, "only {finished} programs ran to their end");
}

/// A traced run passes `fp` and `sp` everywhere, drops no `move` and folds no address.
#[test]
fn the_shortcuts_of_lowering_change_nothing() {
    for seed in 0..SEEDS {
        let program = Arc::new(read(&generator::program(seed)));
        let mut observers = Observers::new(program.clone());
        observers.count(Sink::Writer(Box::new(std::io::sink())));
        let wanted = run(&program, Engine::Interpreter, Some(&observers));
        assert_eq!(interpret(&program), wanted, "seed {seed}");
        if seed % 20 == 0 {
            assert_eq!(run(&program, Engine::Native, None), wanted, "seed {seed}, native");
        }
    }
}

#[test]
fn a_printed_tree_reads_back_the_same() {
    for seed in 0..SEEDS / 10 {
        let program = read(&generator::program(seed));
        let text = program.ast().to_string();
        assert_eq!(read(&text).ast().to_string(), text, "seed {seed}");
        assert_eq!(interpret(&read(&text)), interpret(&program), "seed {seed}");
    }
}

#[test]
fn a_program_with_any_word_left_out_is_refused_or_verifies() {
    let text = generator::program(1);
    let words: Vec<&str> = text.split_whitespace().collect();
    for gone in (0..words.len()).step_by(words.len() / 150) {
        let text = [&words[..gone], &words[gone + 1..]].concat().join(" ");
        if let Ok(program) = check(Source::new("cut.hir", text), Rules::Unsafe) {
            assert!(link([lower(&program, Instrumentation::default())]).is_ok(), "without word {gone}");
            assert!(link([lower(&linearize(&program), Instrumentation::default())]).is_ok(), "without word {gone}");
        }
    }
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
    for (open, close, printed) in [("eseq sxp const 0 ", "", "1"), ("call name not ", " call end", "1")] {
        let program = read(&nested(open, close, MAX_NESTING));
        assert_eq!(interpret(&program), format!("{printed} Ok(0)"));
        assert_eq!(linearize(&program).lir_errors(), []);
        assert!(pseudo(&program).contains("print_int("));
    }
}

#[test]
fn deeper_nesting_is_refused_by_name() {
    let refusal = check(Source::new("deep.hir", nested("mem ", "", 2 * MAX_NESTING)), Rules::Rootstock).unwrap_err();
    assert_eq!(refusal.errors[0].message, "the nesting passes the limit of 100000 levels");
}

//! Random programs give the same output, trap and backtrace on every engine.
//!
//! `PROGRAMS=100000 cargo test --release --test differential` makes a long run.

mod generate;

use rootstock::machine::Verified;
use rootstock::{Capture, Config, Engine, Machine, Stop, Streams};

fn behaviour(module: &Verified, config: Config) -> (String, String) {
    let output = Capture::default();
    let streams = Streams { output: Box::new(output.clone()), ..Streams::default() };
    let mut machine = Machine::new(Config { streams, memory_size: Some(1 << 24), ..config }).unwrap();
    let loaded = machine.load(module).unwrap();
    let ending = match machine.run(&loaded) {
        Ok(status) | Err(Stop::Exit(status)) => status.to_string(),
        Err(Stop::Trap(trap)) => format!("{:?}", trap.diagnostic(&machine.sources())),
    };
    (String::from_utf8(output.take()).unwrap(), ending)
}

#[test]
fn the_engines_agree() {
    let programs = std::env::var("PROGRAMS").map_or(40, |count| count.parse().unwrap());
    let mut returns = 0;
    for seed in 0..programs {
        let module = generate::program(seed);
        let max_steps = (seed % 4 == 0).then_some(20 + seed % 500);
        let on = |engine| Config { engine, max_steps, ..Config::default() };
        let wanted = behaviour(&module, on(Engine::Interpreter));
        let others = [
            Config { bounds_checks: seed % 3 == 0, stress: seed % 5 < 2, ..on(Engine::Native) },
            Config { warm_up: Some(1 + (seed % 23) as u32), stress: seed % 2 == 0, ..on(Engine::Auto) },
        ];
        for config in others {
            let engine = config.engine;
            let found = behaviour(&module, config);
            assert!(
                found == wanted,
                "seed {seed}, {engine:?}:\n{found:?}\n{wanted:?}\n{}",
                rootstock_rasm::disassemble(&module)
            );
        }
        returns += u64::from(wanted.1 == "0");
    }
    assert!(programs / 5 < returns && returns < programs, "{returns} programs ran to their end");
}

//! Altered modules: whatever the verifier lets pass runs within its limits, and alike on each engine.
#![no_main]

use std::time::Duration;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use oorandom::Rand32;
use rootstock::machine::{Op, Verified, link, object};
use rootstock::{Capture, Cause, Config, Engine, Machine, Stop, Streams};
use rootstock_fuzz::{alter::alter, open};

/// The output and the ending, unless they depend on the engine: on its speed, or on the size of its frames.
fn behaviour(module: &Verified, config: Config) -> Option<(Vec<u8>, String)> {
    let output = Capture::default();
    let mut machine = Machine::new(Config {
        streams: Streams { input: Box::new(&b"3 1 4\n"[..]), output: Box::new(output.clone()), ..Streams::default() },
        memory_size: Some(4 << 20),
        max_steps: Some(2000),
        max_output: Some(1 << 16),
        timeout: Some(Duration::from_millis(250)),
        ..config
    })
    .unwrap();
    let loaded = machine.load(module).ok()?;
    let ending = match machine.run(&loaded) {
        Ok(status) | Err(Stop::Exit(status)) => status.to_string(),
        Err(Stop::Trap(trap)) => match trap.cause {
            Cause::Timeout | Cause::StackOverflow | Cause::OutOfMemory(_) => return None,
            _ => format!("{:?}", trap.diagnostic(&machine.sources())),
        },
    };
    Some((output.take(), ending))
}

/// Whether a module can see what may differ from run to run: threads, the time, where objects move, or a NaN's bits.
fn is_unpredictable(module: &Verified) -> bool {
    [Op::Spawn, Op::Address, Op::FloatBits, Op::SingleBits].into_iter().any(|op| module.uses(op))
        || module.functions.iter().any(|function| function.symbol.name == "clock")
}

fuzz_target!(|file: &[u8]| {
    let Some(module) = open(file).and_then(|module| link([module]).ok()) else { return };
    let Some(wanted) = behaviour(&module, Config { engine: Engine::Interpreter, ..Config::default() }) else { return };
    let variant = file.len() as u32;
    let other = match variant % 4 {
        0 => Config { engine: Engine::Native, ..Config::default() },
        1 => Config { engine: Engine::Native, bounds_checks: true, ..Config::default() },
        _ => Config { warm_up: Some(1 + variant / 4 % 5), ..Config::default() },
    };
    if let Some(found) = behaviour(&module, other).filter(|_| !is_unpredictable(&module)) {
        assert!(found == wanted, "{found:?}\n{wanted:?}\n{}", rootstock_rasm::disassemble(&module));
    }
});

fuzz_mutator!(|file: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = Rand32::new(seed.into());
    let module = open(&file[..size]).filter(|_| random.rand_range(0..4) > 0);
    let altered = module.and_then(|mut module| {
        (0..10).find_map(|_| alter(&mut module, &mut random))?;
        Some(object::write(&module)).filter(|altered| altered.len() <= most)
    });
    let Some(altered) = altered else { return fuzzer_mutate(file, size, most) };
    file[..altered.len()].copy_from_slice(&altered);
    altered.len()
});

//! A machine gives back all that it has taken. This is alone in its process, so that no other test is measured.
//!
//! `MACHINES=100000 cargo test --release --test leaks` makes a long run.
#![cfg(target_os = "linux")]

use std::assert_matches;
use std::fs::read_to_string;

use rootstock::machine::link;
use rootstock::source::Source;
use rootstock::{Config, Engine, Machine, Stop};

/// Ends in a trap, with a thread asleep, a coroutine suspended, a channel open and an object in use.
const UNTIDY: &str = "DATA node OBJECT 8 = zeros 4
doze(): ()\nCODE\n CALL sleep, 100000000\n RET
pause(): ()\nCODE\n NEW $object = node\n SUSPEND nil\n RET
main(): ()\nCODE\n SPAWN $thread = doze\n COROUTINE $paused = pause\n RESUME $state = $paused
 CALL $channel = channel, 4\n CALL send, $channel, 1\n CALL $block = alloc, 100, 4\n STORE -8, 0, $block\n RET";

/// The number of mappings, and the KiB that are resident.
fn usage() -> (usize, usize) {
    let status = read_to_string("/proc/self/status").unwrap();
    let resident = status.split_whitespace().skip_while(|&word| word != "RssAnon:").nth(1).unwrap();
    (read_to_string("/proc/self/maps").unwrap().lines().count(), resident.parse().unwrap())
}

#[test]
fn machines_come_and_go_with_no_growth() {
    let module = link([rootstock_rasm::assemble(Source::new("untidy.rasm", UNTIDY)).unwrap()]).unwrap();
    let usage_after = |machines: usize| {
        for round in 0..machines {
            let engine = [Engine::Interpreter, Engine::Native, Engine::Auto][round % 3];
            let config = Config { engine, warm_up: Some(0), bounds_checks: round % 2 == 0, ..Config::default() };
            let mut machine = Machine::new(config).unwrap();
            let loaded = machine.load(&module).unwrap();
            assert_matches!(machine.run(&loaded), Err(Stop::Trap(_)));
        }
        usage()
    };
    let before = usage_after(60);
    let after = usage_after(std::env::var("MACHINES").map_or(300, |count| count.parse().unwrap()));
    println!("mappings and resident KiB: {before:?}, then {after:?}");
    // Under an emulator the mappings are the test's own, but what is resident is mostly the emulator's.
    let is_emulated = std::env::vars().any(|(name, _)| name.starts_with("CARGO_TARGET_") && name.ends_with("_RUNNER"));
    // The C library keeps the stacks and the arenas of a few threads.
    assert!(
        after.0 <= before.0 + 12 && (is_emulated || after.1 <= before.1 + 600),
        "{before:?} has grown to {after:?}"
    );
}

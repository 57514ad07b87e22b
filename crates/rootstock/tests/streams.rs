//! Input and output that are longer than any buffer, on every engine.

use std::assert_matches;
use std::io::Cursor;

use rootstock::machine::link;
use rootstock::source::Source;
use rootstock::{Capture, Cause, Config, Engine, Machine, Stop, Streams};

/// Copies its input, by turns a byte and a block. Every third block goes to standard error.
const COPY: &str = "
main(): ()
CODE
    FRAME $block = 700
    SET $round = 0
.again:
    CALL $byte = read_byte
    JLT $byte, 0, .done
    CALL write_byte, 1, $byte
    ADD $round = $round, 1
    REM $length = $round, 700
    CALL $count = read, $block, $length
    REM $turn = $round, 3
    SELECT $stream = $turn, 1, 2
    CALL write, $stream, $block, $count
    JUMP .again
.done:
    RET
";

/// Prints dots alone, and then along with two other threads.
const DOTS: &str = "
PRIVATE dots(): ()
CODE
    SET $left = 50000
.again:
    CALL write_byte, 1, 46
    SUB $left = $left, 1
    JGT $left, 0, .again
    RET

main(): ()
CODE
    CALL dots
    SPAWN $first = dots
    SPAWN $second = dots
    CALL dots
    JOIN $first
    JOIN $second
    RET
";

fn sample() -> Vec<u8> {
    (0..300_000_u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}

/// How a program ends on each engine, and all that it has written to either stream.
fn runs(text: &str, max_output: Option<u64>) -> [(Result<i32, Stop>, Vec<u8>); 3] {
    let module = link([rootstock_rasm::assemble(Source::new("streams.rasm", text)).unwrap()]).unwrap();
    [Engine::Interpreter, Engine::Native, Engine::Auto].map(|engine| {
        let written = Capture::default();
        let (output, errors) = (Box::new(written.clone()), Box::new(written.clone()));
        let streams = Streams { input: Box::new(Cursor::new(sample())), output, errors, interactive: false };
        let config = Config { engine, warm_up: Some(20), max_output, streams, ..Config::default() };
        let mut machine = Machine::new(config).unwrap();
        let loaded = machine.load(&module).unwrap();
        (machine.run(&loaded), written.take())
    })
}

#[test]
fn bytes_and_blocks_keep_their_order() {
    for text in [COPY, &COPY.replace("$turn, 1, 2", "$turn, 1, 1")] {
        for (ending, written) in runs(text, None) {
            assert_eq!(ending.unwrap(), 0);
            assert!(written == sample());
        }
    }
}

#[test]
fn threads_lose_no_output() {
    for (ending, written) in runs(DOTS, None) {
        assert_eq!((ending.unwrap(), written.len()), (0, 200_000));
    }
}

#[test]
fn the_limit_on_output_holds_to_the_byte() {
    for limit in [1, 49_999, 65_536, 70_001] {
        for (ending, written) in runs(DOTS, Some(limit)) {
            assert_matches!(ending, Err(Stop::Trap(trap)) if matches!(trap.cause, Cause::OutputLimit(_)));
            assert_eq!(written.len() as u64, limit);
        }
    }
}

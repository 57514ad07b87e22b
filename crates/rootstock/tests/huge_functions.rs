//! A function with too many live registers keeps most of them in its frame, references too.

use rootstock::machine::link;
use rootstock::source::Source;
use rootstock::{Config, Engine, Machine};

const COUNT: i32 = 300;

/// Makes objects and numbers that all stay live across allocations and branches, and adds them up.
fn program() -> String {
    let each = |lines: fn(i32) -> String| (0..COUNT).map(lines).collect::<String>();
    let made = each(|n| format!(" NEW $o{n} = cell\n STORE $o{n}, 4, $first\n ADD $n{n} = $first, {n}\n"));
    let changed = each(|n| format!(" JLT $n{n}, 100, .small{n}\n ADD $n{n} = $n{n}, 1\n.small{n}:\n"));
    let added = each(|n| format!(" LOAD $held: i32 = $o{n}, 4\n ADD $sum = $sum, $held\n ADD $sum = $sum, $n{n}\n"));
    format!("DATA cell OBJECT 8\nsum($first: i32): ($sum: i32)\nCODE\n SET $sum = 0\n{made}{changed}{added} RET\n")
}

#[test]
fn registers_in_the_frame_survive_collections_and_moves_of_the_stack() {
    let module = link([rootstock_rasm::assemble(Source::new("huge.rasm", program())).unwrap()]).unwrap();
    let expected: i32 = (7..7 + COUNT).map(|number| 7 + number + i32::from(number >= 100)).sum();
    for (engine, stress) in [(Engine::Interpreter, false), (Engine::Native, false), (Engine::Native, true)] {
        let mut machine = Machine::new(Config { engine, stress, ..Config::default() }).unwrap();
        machine.load(&module).unwrap();
        assert_eq!(machine.typed::<i32, i32>("sum").unwrap().call(&mut machine, 7).unwrap(), expected);
    }
}

//! The programs of the RASM tutorial, and the containers in `examples/rasm`, on every engine.

use std::collections::BTreeMap;

use rootstock::machine::{link, object};
use rootstock::source::Source;
use rootstock::{Caller, Capture, Config, Engine, Loaded, Machine, Streams};

const TABLE: &str = include_str!("../../../examples/rasm/table.rasm");
const VECTOR: &str = include_str!("../../../examples/rasm/vector.rasm");
const WORDS: &str = include_str!("../../../examples/rasm/words.rasm");
const TUTORIAL: &str = include_str!("../../../docs/rasm.md");

/// A machine for each engine, with these files loaded. Each has gone through an object file alone.
fn machines(texts: &[&str], input: &'static str) -> [(Machine, Loaded, Capture); 3] {
    let stored = |text: &&str| object::write(&rootstock_rasm::assemble(Source::new("a", *text)).unwrap());
    let module = link(texts.iter().map(stored).map(|file| object::read(&file).unwrap())).unwrap();
    [Engine::Interpreter, Engine::Native, Engine::Auto].map(|engine| {
        let output = Capture::default();
        let streams =
            Streams { input: Box::new(input.as_bytes()), output: Box::new(output.clone()), ..Streams::default() };
        let mut machine = Machine::new(Config { engine, warm_up: Some(20), streams, ..Config::default() }).unwrap();
        let loaded = machine.load(&module).unwrap();
        (machine, loaded, output)
    })
}

#[track_caller]
fn prints(texts: &[&str], input: &'static str, expected: &str) {
    for (mut machine, loaded, output) in machines(texts, input) {
        assert_eq!(machine.run(&loaded).unwrap(), 0);
        assert_eq!(String::from_utf8(output.take()).unwrap(), expected);
    }
}

#[test]
fn words_are_counted() {
    let text = TUTORIAL.to_ascii_lowercase();
    let (mut counts, mut lengths) = (BTreeMap::<&str, i32>::new(), BTreeMap::<usize, i32>::new());
    for word in text.split(|letter: char| !letter.is_ascii_alphabetic()).filter(|word| !word.is_empty()) {
        *counts.entry(word).or_default() += 1;
        *lengths.entry(word.len()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| -count);
    let common = counts.iter().take(10).map(|(word, count)| format!("{word}: {count}\n"));
    let expected: String =
        common.chain(lengths.iter().map(|(length, count)| format!("length {length}: {count}\n"))).collect();
    prints(&[WORDS, VECTOR, TABLE], TUTORIAL, &expected);
    prints(&[WORDS, VECTOR, TABLE], "", "");
}

/// A table of integers whose hash is poor, so that runs of slots are long and wrap around.
const CROWDED: &str = "
IMPORT table_find(addr, addr): (addr)
IMPORT table_entry(addr, addr): (addr)
IMPORT table_remove(addr, addr): (i32)
BLOCK Int
    #SIZE = 4
    #HASH = hash
    #EQUAL = equal
INSTANCE find = shared table_find[K = Int, V = Int]
INSTANCE entry = shared table_entry[K = Int, V = Int]
INSTANCE remove = table_remove[K = Int, V = Int]
DATA memory = zeros 16
place(): (addr)
CODE
    RET memory
hash($key: addr): ($hash: i32)
CODE
    LOAD $hash = $key, 0
    OR $hash = $hash, 0x1f
    RET
equal($a: addr, $b: addr): ($equal: i32)
CODE
    LOAD $x: i32 = $a, 0
    LOAD $y = $b, 0
    EQ $equal = $x, $y
    RET";

#[test]
fn the_table_agrees_with_a_map() {
    for (mut machine, ..) in machines(&[CROWDED, TABLE], "") {
        let table = machine.typed::<(), u32>("place").unwrap().call(&mut machine, ()).unwrap();
        let [find, entry, remove] =
            ["find", "entry", "remove"].map(|name| machine.typed::<(u32, u32), u32>(name).unwrap());
        let (mut map, mut random) = (BTreeMap::new(), 1_u32);
        for _ in 0..3000 {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let (key, operands) = ((random >> 8) % 150, (table, table + 12));
            machine.memory().write(operands.1, &key.to_le_bytes()).unwrap();
            let found = find.call(&mut machine, operands).unwrap();
            let value = (found != 0).then(|| machine.memory().bytes(found, 4).unwrap());
            assert_eq!(value.as_ref(), map.get(&key));
            if random >> 31 == 0 {
                let value = entry.call(&mut machine, operands).unwrap();
                machine.memory().write(value, &random.to_le_bytes()).unwrap();
                map.insert(key, random.to_le_bytes().to_vec());
            } else {
                assert_eq!(remove.call(&mut machine, operands).unwrap() == 1, map.remove(&key).is_some());
            }
        }
    }
}

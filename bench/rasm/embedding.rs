//! The half of the `rasm` benchmarks that runs inside a host. It prints its figures as JSON.

use std::time::Instant;

use rootstock::machine::link;
use rootstock::source::Source;
use rootstock::{Config, Footprint, Machine};

const INSTANCES: usize = 100;
const COLD_KEYS: i32 = 20;
const HOT_KEYS: i32 = 20_000;
const ROUNDS: usize = 200;
const HOST_CALLS: u32 = 5_000_000;

fn machine_with(texts: &[&str]) -> Machine {
    let modules = texts.iter().map(|&text| rootstock_rasm::assemble(Source::new("bench.rasm", text)).unwrap());
    let mut machine = Machine::new(Config::default()).unwrap();
    machine.load(&link(modules).unwrap()).unwrap();
    machine
}

/// A machine with a hash table for each of 5 sizes of key and 20 sizes of value.
fn tables(sharing: &str) -> Machine {
    let imports = "IMPORT exercise(i32): (i32)\nIMPORT hash_key(addr): (i32)\nIMPORT equal_keys(addr, addr): (i32)\n";
    let instance = |n| {
        let (key, value) = (4 + n % 5 * 4, 4 + n / 5 * 4);
        let values = format!("#K_SIZE = {key}\n#V_SIZE = {value}\n#K_HASH = hash_key\n#K_EQUAL = equal_keys");
        format!("BLOCK Types{n}\n{values}\nINSTANCE exercise{n} = {sharing} exercise[Types{n}]\n")
    };
    let client = imports.to_owned() + &(0..INSTANCES).map(instance).collect::<String>();
    machine_with(&[&client, include_str!("exercise.rasm"), include_str!("../../examples/rasm/table.rasm")])
}

/// Runs one instance on both machines, and gives the seconds that each took.
fn exercise(machines: &mut [Machine; 2], instance: usize, keys: i32) -> [f64; 2] {
    let [shared, instantiated] = machines.each_mut().map(|machine| {
        let function = machine.typed::<i32, i32>(&format!("exercise{instance}")).unwrap();
        let start = Instant::now();
        (function.call(machine, keys).unwrap(), start.elapsed().as_secs_f64())
    });
    assert_eq!(shared.0, instantiated.0);
    [shared.1, instantiated.1]
}

fn host_calls() -> f64 {
    let mut machine = machine_with(&["add($a: i64, $b: i64): ($a: i64)\nCODE\nADD $a = $a, $b\nRET"]);
    let add = machine.typed::<(i64, i64), i64>("add").unwrap();
    let start = Instant::now();
    let sum = (0..HOST_CALLS).fold(0, |sum, _| add.call(&mut machine, (sum, 1)).unwrap());
    assert_eq!(sum, HOST_CALLS.into());
    start.elapsed().as_secs_f64()
}

fn main() {
    let mut machines = ["shared", ""].map(tables);
    for instance in 0..INSTANCES {
        exercise(&mut machines, instance, COLD_KEYS);
    }
    let rounds = (0..ROUNDS).map(|_| exercise(&mut machines, 0, HOT_KEYS));
    let hot = rounds.fold([f64::MAX; 2], |best, round| [best[0].min(round[0]), best[1].min(round[1])]);
    let bytes = machines.map(|machine| {
        let Footprint { stored, decoded, native } = machine.footprint();
        [stored, decoded, native]
    });
    println!(r#"{{"bytes": {bytes:?}, "hot": {hot:?}, "calls": {HOST_CALLS}, "call_seconds": {}}}"#, host_calls());
}

//! The embedding API, as a host uses it.

use std::assert_matches;
use std::io::{self, Write};

use rootstock::machine::{Value, Verified, link};
use rootstock::source::Source;
use rootstock::{Caller, Capture, Cause, Config, Engine, HostFunction, Machine, Stop, Streams, Typed};

const ENGINES: [(Engine, Option<u32>); 3] =
    [(Engine::Interpreter, None), (Engine::Native, None), (Engine::Auto, Some(3))];

fn module(text: &str) -> Verified {
    let module = rootstock_rasm::assemble(Source::new("in.rasm", text)).and_then(|module| link([module]));
    module.unwrap_or_else(|refusal| panic!("{:?}", refusal.errors))
}

fn machines() -> impl Iterator<Item = Machine> {
    ENGINES.into_iter().map(|(engine, warm_up)| Machine::new(Config { engine, warm_up, ..Config::default() }).unwrap())
}

fn cause<T: std::fmt::Debug>(outcome: Result<T, Stop>) -> Cause {
    match outcome {
        Err(Stop::Trap(trap)) => trap.cause,
        other => panic!("no trap, but {other:?}"),
    }
}

#[test]
fn host_and_guest_call_each_other_to_a_limit() {
    let guest = module(
        "IMPORT host(i64): (i64)\nguest($n: i64): ($n: i64)\nCODE\n JEQ $n, 0, .done\n CALL $n = host, $n\n ADD $n = $n, 2\n.done:\n RET",
    );
    for mut machine in machines() {
        let host =
            |caller: &mut dyn Caller, n: i64| Typed::<i64, i64>::named(caller, "guest").unwrap().call(caller, n - 1);
        machine.define("host", HostFunction::typed(host));
        machine.load(&guest).unwrap();
        let guest = machine.typed::<i64, i64>("guest").unwrap();
        assert!(cause(guest.call(&mut machine, -1)).to_string().starts_with("stack overflow"));
        assert_eq!(guest.call(&mut machine, 50).unwrap(), 100);
    }
}

#[test]
fn a_module_is_loaded_into_a_running_machine() {
    let first = module(
        "IMPORT load_plugin(): (i32)\nDATA base = i64 40\nOVERRIDABLE bonus: i64 = 1\nmain(): (i64)\nCODE
         CALL $code = load_plugin\n BIND bonus, 2\n CALL $sum:i64 = $code\n RET $sum",
    );
    let plugin = module(
        "IMPORT DATA base\nIMPORT OVERRIDABLE bonus: i64\nOVERRIDABLE extra: i64 = 100\nPRIVATE add(): (i64)\nCODE
         LOAD $sum = base, 0\n ADD $sum = $sum, bonus\n ADD $sum = $sum, extra\n RET $sum\nplug(): (i32)\nCODE\n RET code add",
    );
    for mut machine in machines() {
        let plugin = plugin.clone();
        let load = move |caller: &mut dyn Caller, (): ()| {
            caller.load(&plugin).unwrap();
            Typed::<(), i32>::named(caller, "plug").unwrap().call(caller, ())
        };
        machine.define("load_plugin", HostFunction::typed(load));
        let loaded = machine.load(&first).unwrap();
        assert_eq!(machine.run(&loaded).unwrap(), 142);
    }
}

#[test]
fn a_module_that_is_refused_leaves_no_trace() {
    let mut machine = Machine::new(Config::default()).unwrap();
    let needy = module("IMPORT absent(i32): ()\nf(): ()\nCODE\n TAIL_CALL absent, 1");
    assert_eq!(
        machine.load(&needy).unwrap_err().message,
        "`absent` is imported, but there is no function of that name"
    );
    machine.define("absent", HostFunction::typed(|_, _: f64| Ok(())));
    assert_eq!(
        machine.load(&needy).unwrap_err().message,
        "`absent` is imported as (i32): (), but is defined as (f64): ()"
    );
    assert!(machine.function("f").is_none());
    machine.define("absent", HostFunction::typed(|_, _: i32| Ok(())));
    machine.load(&needy).unwrap();
    assert_eq!(machine.load(&needy).unwrap_err().message, "`f` is exported by a module that is loaded already");
}

#[test]
fn calls_are_checked_against_their_function_and_machine() {
    let text = module("same($n: i32): ($n: i32)\nCODE\n RET");
    let [mut one, mut other] = [(); 2].map(|()| Machine::new(Config::default()).unwrap());
    one.load(&text).unwrap();
    other.load(&text).unwrap();
    let same = one.function("same").unwrap();
    assert_eq!(one.call(same, &[Value::I32(-5)]).unwrap(), [Value::I32(-5)]);
    assert_matches!(cause(one.call(same, &[Value::I64(5)])), Cause::WrongSignature { .. });
    assert_eq!(cause(other.call(same, &[Value::I32(5)])).to_string(), "this function belongs to another machine");
    assert!(one.typed::<f64, i32>("same").is_err());
}

#[test]
fn machines_on_many_threads_share_nothing() {
    let counter = module(
        "DATA count = i64 0\nadd($by: i64): ($n: i64)\nCODE\n LOAD $n = count, 0\n ADD $n = $n, $by\n STORE count, 0, $n\n RET",
    );
    std::thread::scope(|scope| {
        for (mut machine, by) in machines().chain(machines()).zip(1..) {
            machine.load(&counter).unwrap();
            scope.spawn(move || {
                let add = machine.typed::<i64, i64>("add").unwrap();
                assert_eq!((0..1000).map(|_| add.call(&mut machine, by).unwrap()).last(), Some(1000 * by));
            });
        }
    });
}

#[test]
fn every_engine_stops_at_the_same_step() {
    let text =
        module("main(): ()\nCODE\n.again:\n CALL dot\n JUMP .again\ndot(): ()\nCODE\n CALL write_byte, 1, '.'\n RET");
    for (engine, warm_up) in ENGINES {
        let output = Capture::default();
        let streams = Streams { output: Box::new(output.clone()), ..Streams::default() };
        let mut machine =
            Machine::new(Config { engine, warm_up, max_steps: Some(10_001), streams, ..Config::default() }).unwrap();
        let loaded = machine.load(&text).unwrap();
        for _ in 0..2 {
            assert_matches!(cause(machine.run(&loaded)), Cause::StepLimit(10_001));
            assert_eq!(output.take().len(), 5001);
        }
    }
}

#[test]
fn output_is_limited_and_its_failure_reported() {
    struct Full;
    impl Write for Full {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::StorageFull.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let text = module("main(): ()\nCODE\n TAIL_CALL write_string, 1, \"four\", 1");
    let run = |output: Box<dyn Write + Send>, max_output| {
        let streams = Streams { output, ..Streams::default() };
        let mut machine = Machine::new(Config { streams, max_output, ..Config::default() }).unwrap();
        let loaded = machine.load(&text).unwrap();
        cause(machine.run(&loaded))
    };
    let output = Capture::default();
    assert_matches!(run(Box::new(output.clone()), Some(3)), Cause::OutputLimit(3));
    assert_eq!(output.take(), b"fou");
    assert_matches!(run(Box::new(Full), None), Cause::Output(_));
}

#[test]
fn files_are_read_only_if_that_is_granted() {
    let text = module("main(): (i32)\nCODE\n CALL $address, $size = read_file, \"Cargo.toml\", 10\n RET $size");
    let run = |file_access| {
        let mut machine = Machine::new(Config { file_access, ..Config::default() }).unwrap();
        let loaded = machine.load(&text).unwrap();
        machine.run(&loaded)
    };
    assert!(cause(run(false)).to_string().contains("not been granted"));
    assert_eq!(run(true).unwrap() as usize, include_bytes!("../Cargo.toml").len());
}

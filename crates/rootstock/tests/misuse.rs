//! Misuse of coroutines, exits, threads and the heap is a trap with a backtrace, on every engine,
//! and leaves the machine able to run again.

use std::assert_matches;
use std::time::Duration;

use rootstock::machine::link;
use rootstock::source::Source;
use rootstock::{Caller, Capture, Cause, Config, Engine, HostFunction, Machine, Reference, Stop, Streams, Trap, Typed};

const MEBIBYTE: u64 = 1 << 20;

fn machine_with(text: &str, config: Config) -> Machine {
    let text = format!("{text}\nanswer(): (i32)\nCODE\n RET 42\n");
    let module = rootstock_rasm::assemble(Source::new("in.rasm", text)).and_then(|module| link([module]));
    let mut machine = Machine::new(config).unwrap();
    let call_back =
        |caller: &mut dyn Caller, word: i64| Typed::<i64, ()>::named(caller, "called_back").unwrap().call(caller, word);
    machine.define("through_host", HostFunction::typed(call_back));
    machine.load(&module.unwrap_or_else(|refusal| panic!("{:?}", refusal.errors))).unwrap();
    machine
}

fn trap_of(text: &str, config: Config) -> Box<Trap> {
    let mut machine = machine_with(text, config);
    let outcome = machine.typed::<(), ()>("main").unwrap().call(&mut machine, ());
    assert_eq!(machine.typed::<(), i32>("answer").unwrap().call(&mut machine, ()).unwrap(), 42);
    match outcome {
        Err(Stop::Trap(trap)) => trap,
        other => panic!("no trap, but {other:?}"),
    }
}

/// Checks the start of the message, and the functions of the backtrace.
#[track_caller]
fn traps(message: &str, functions: &[&str], text: &str) {
    for (engine, seed) in [(Engine::Interpreter, None), (Engine::Native, None), (Engine::Auto, Some(7))] {
        let trap = trap_of(text, Config { engine, seed, memory_size: Some(4 * MEBIBYTE), ..Config::default() });
        assert!(trap.cause.to_string().starts_with(message), "{engine:?}: {}", trap.cause);
        let found: Vec<_> =
            trap.backtrace.frames.iter().map(|frame| &frame.function).take(functions.len() + 1).collect();
        assert_eq!(found, functions, "{engine:?}");
    }
}

#[test]
fn only_a_suspended_coroutine_is_resumed() {
    let main = "main(): ()\nCODE\n COROUTINE $c = body\n RESUME $s = $c\n RESUME $s = $c\n RET\n";
    traps("this coroutine has finished", &["main"], &format!("{main}body(): ()\nCODE\n RET"));
    let itself = "body(): ()\nCODE\n CURRENT $c\n RESUME $s = $c\n RET";
    traps("this coroutine is running", &["body", "main"], &format!("{main}{itself}"));
    traps("nil is not a coroutine", &["main"], "main(): ()\nCODE\n RESUME $s = nil\n RET");
}

#[test]
fn a_forged_coroutine_is_found_out() {
    let text = "DATA pair OBJECT 8\nmain(): ()\nCODE\n COROUTINE $c = main\n LOAD $both:i64 = $c, 0\n NEW $copy = pair
                STORE $copy, 0, $both\n RESUME $s = $copy\n RET";
    traps("this reference is not a coroutine", &["main"], text);
}

#[test]
fn only_a_running_coroutine_is_suspended() {
    traps("no coroutine is running", &["main"], "main(): ()\nCODE\n SUSPEND nil\n RET");
    traps("this coroutine is not running", &["main"], "main(): ()\nCODE\n COROUTINE $c = main\n SUSPEND $c\n RET");
}

#[test]
fn values_must_be_of_the_kinds_that_their_receiver_takes() {
    let main = "main(): ()\nCODE\n COROUTINE $c = body\n RESUME $s, $r:ref = $c\n RET\n";
    let suspends = format!("{main}body(): ()\nCODE\n SUSPEND nil, 8\n RET");
    traps("`SUSPEND` gives (i64), but `RESUME` takes (ref)", &["body", "main"], &suspends);
    traps("the coroutine's function gives ()", &["main"], &format!("{main}body(): ()\nCODE\n RET"));
    traps(
        "`RESUME` gives (), but the coroutine takes (f64)",
        &["main"],
        &format!("{main}body($x: f64): ()\nCODE\n RET"),
    );
    let exits = "main(): ()\nCODE\n CALL_MARKED $how = body\n RET\nbody($mark: i64): ()\nCODE\n EXIT $mark, 1.5";
    traps("`EXIT` gives (f64)", &["body", "main"], exits);
    traps("thread 2 gives (i32)", &["main"], "main(): ()\nCODE\n SPAWN $t = answer\n JOIN $t\n RET");
}

#[test]
fn an_exit_needs_its_call_under_way() {
    let text =
        "main(): ()\nCODE\n CALL_MARKED $how, $mark = leak\n EXIT $mark\nleak($mark: i64): (i64)\nCODE\n RET $mark";
    traps("the call to exit from has ended", &["main"], text);
}

#[test]
fn nothing_leaves_across_a_host_function() {
    let host = "IMPORT through_host(i64): ()\nbody($word: i64): ()\nCODE\n CALL through_host, $word\n RET
                called_back($word: i64): ()\nCODE\n";
    let exits = format!("{host} EXIT $word\nmain(): ()\nCODE\n CALL_MARKED $how = body\n RET");
    traps("an exit cannot cross a host function", &["called_back", "body", "main"], &exits);
    let suspends =
        format!("{host} SUSPEND nil\n RET\nmain(): ()\nCODE\n COROUTINE $c = body, 0\n RESUME $s = $c\n RET");
    traps("a coroutine cannot be suspended across a host", &["called_back", "body", "main"], &suspends);
}

#[test]
fn a_full_heap_is_a_trap() {
    let text = "DATA link OBJECT 1024 [4]\nmain(): ()\nCODE\n SET $list = nil\n.more:\n NEW $link = link
                STORE_REF $link, 4, $list\n SET $list = $link\n JUMP .more";
    traps("out of memory for a new object", &["main"], text);
    let array =
        |length| format!("DATA row OBJECT 8 ELEMENT 64\nmain(): ()\nCODE\n NEW_ARRAY $row = row, {length}\n RET");
    traps("out of memory for a new object", &["main"], &array(i32::MAX));
    traps("an array cannot have the negative length -1", &["main"], &array(-1));
    traps("address 12 is not a descriptor", &["main"], "main(): ()\nCODE\n NEW $object = 12\n RET");
}

#[test]
fn a_heap_that_is_scribbled_on_is_a_trap() {
    let text = "DATA cell OBJECT 8\nmain(): ()\nCODE\n NEW $cell = cell\n STORE32 $cell, 0, 12345\n CALL collect
                LOAD $word = $cell, 0\n RET";
    traps("the heap is corrupt", &["main"], text);
}

#[test]
fn random_scribbling_never_hurts_the_host() {
    let text = "DATA node OBJECT 16 [4, 8]\nDATA row OBJECT 8 ELEMENT 4 [0]\nidle(): ()\nCODE\n NEW_LOCAL $local = node
        SUSPEND nil\n RET\nscribble($random: i32): ()\nCODE\n NEW_ARRAY $all = row, 64\n SET $round = 0\n.more:
        MUL $random = $random, 1103515245\n ADD $random = $random, 12345\n SHR $bits = $random, 12
        NEW $node = node\n COROUTINE $idler = idle\n RESUME $state = $idler\n STORE_REF $node, 4, $idler
        AND $at = $bits, 252\n ADD $at = $at, 8\n LOAD_REF $other = $all, $at\n STORE_REF $node, 8, $other\n STORE_REF $all, $at, $node
        REM $due = $round, 16\n JNE $due, 15, .next
        ADDRESS $start = $all\n SHR $wild = $bits, 8\n AND $wild = $wild, 1020\n ADD $forged = $start, $at\n STORE $all, $wild, $forged
        CALL collect\n.next:\n ADD $round = $round, 1\n JLT $round, 200, .more\n RET";
    let corrupt = (0..100).filter(|&seed| {
        let mut machine = machine_with(text, Config { engine: Engine::Interpreter, ..Config::default() });
        machine.typed::<i32, ()>("scribble").unwrap().call(&mut machine, seed).is_err()
    });
    assert!(corrupt.count() > 0);
}

#[test]
fn stacks_nest_only_so_deep() {
    let text = "main(): ()\nCODE\n CALL nest, 0\n RET\nnest($mark: i64): ()\nCODE\n CALL_MARKED $how = nest\n RET";
    traps("stack overflow", &["nest", "main"], text);
}

#[test]
fn a_trap_in_one_thread_ends_them_all() {
    let text = "DATA word = i32 0\nmain(): ()\nCODE\n SPAWN $t = sleeper\n SPAWN $t = waiter\n SPAWN $t = fail\n.spin:\n JUMP .spin
        sleeper(): ()\nCODE\n TAIL_CALL sleep, 1000000000\nwaiter(): ()\nCODE\n WAIT word, 0, 0\n RET
        fail(): ()\nCODE\n ATOMIC_LOAD $word:i32 = word, 2\n RET";
    traps("address", &["fail"], text);
}

#[test]
fn threads_are_limited_and_checked() {
    let text = "DATA word = i32 0\nmain(): ()\nCODE\n.more:\n SPAWN $t = waiter\n JUMP .more\nwaiter(): ()\nCODE\n WAIT word, 0, 0\n RET";
    traps("too many threads", &["main"], text);
    traps("there is no thread 9", &["main"], "main(): ()\nCODE\n JOIN 9\n RET");
    traps(
        "unlock: thread 1 does not hold",
        &["main"],
        "DATA mutex = i32 0\nmain(): ()\nCODE\n CALL unlock, mutex\n RET",
    );
    traps("there is no channel 3", &["main"], "main(): ()\nCODE\n CALL send, 3, 0\n RET");
}

#[test]
fn a_deadlock_says_who_waits_for_what() {
    let text = "DATA mutex = i32 0\nmain(): ()\nCODE\n CALL lock, mutex\n SPAWN $t = other\n JOIN $t\n RET
        other(): ()\nCODE\n CALL lock, mutex\n RET";
    let report = "deadlock: every thread waits for ever\nthread 1 waits for thread 2 to end, in `main` at in.rasm:6:2\n\
                  thread 2 waits for the mutex at 8, which thread 1 holds, in `other` at in.rasm:10:2";
    traps(report, &["main"], text);
}

#[test]
fn the_time_limit_ends_a_sleep_and_cannot_be_caught() {
    let text =
        "main(): ()\nCODE\n CALL_TRY $how = doze\n RET\ndoze($mark: i64): ()\nCODE\n CALL sleep, 1000000000\n RET";
    let trap = trap_of(text, Config { timeout: Some(Duration::from_millis(20)), ..Config::default() });
    assert_matches!(trap.cause, Cause::Timeout);
}

#[test]
fn the_time_limit_ends_every_kind_of_loop() {
    let others = "DATA place = i32 0\nDATA node OBJECT 8 [4] = zeros 4\nspin(): ()\nCODE\n.again:\n JUMP .again
        yield(): ()\nCODE\n.again:\n SUSPEND nil\n JUMP .again
        deep($mark: i64): ()\nCODE\n CALL deep, $mark\n CALL flush\n RET
        regions(): ()\nCODE\n.again:\n DISABLE_PREEMPTION\n ENABLE_PREEMPTION\n JUMP .again";
    for (start, round) in [
        ("", ""),
        ("", "CALL sleep, 1"),
        ("SPAWN $thread = spin", "WAIT place, 0, 0"),
        ("COROUTINE $c = yield", "RESUME_FOR $state = $c, 10"),
        ("COROUTINE $c = regions", "RESUME_FOR $state = $c, 1000000000000"),
        ("", "CALL_TRY $how = deep"),
        ("NEW $object = node", "CALL collect"),
    ] {
        let text = format!("{others}\nmain(): ()\nCODE\n{start}\n.again:\n{round}\nJUMP .again");
        for (engine, seed) in [(Engine::Interpreter, None), (Engine::Native, None), (Engine::Auto, Some(7))] {
            let trap =
                trap_of(&text, Config { engine, seed, timeout: Some(Duration::from_millis(30)), ..Config::default() });
            assert_matches!(trap.cause, Cause::Timeout, "round {round}");
        }
    }
}

#[test]
fn a_seed_alone_decides_a_race() {
    let text = "DATA count = i64 0\nadd(): ()\nCODE\n SET $round = 0\n.more:\n LOAD $n = count, 0\n ADD $n = $n, 1\n STORE count, 0, $n
        ADD $round = $round, 1\n JLT $round, 500, .more\n RET\nmain(): ()\nCODE\n SPAWN $t = add\n CALL add\n JOIN $t
        CALL sleep, 3600000000\n LOAD $n = count, 0\n TAIL_CALL write_int, 1, $n";
    let run = |seed| {
        let output = Capture::default();
        let streams = Streams { output: Box::new(output.clone()), ..Streams::default() };
        let mut machine = machine_with(text, Config { seed: Some(seed), streams, ..Config::default() });
        machine.typed::<(), ()>("main").unwrap().call(&mut machine, ()).unwrap();
        output.take()
    };
    let outputs: Vec<_> = (0..20).map(run).collect();
    assert_eq!(outputs, (0..20).map(run).collect::<Vec<_>>());
    assert!(outputs.iter().any(|output| *output != outputs[0]), "no seed has lost an update");
}

#[test]
fn a_handle_follows_its_object() {
    let text = "DATA cell OBJECT 8\nmake($n: i32): (ref)\nCODE\n NEW $cell = cell\n STORE $cell, 4, $n\n RET $cell
        read($cell: ref): (i32)\nCODE\n CALL collect\n LOAD $n = $cell, 4\n RET $n";
    let mut machine = machine_with(text, Config::default());
    let (make, read) =
        (machine.typed::<i32, Reference>("make").unwrap(), machine.typed::<Reference, i32>("read").unwrap());
    let [dropped, kept] = [1, 2].map(|number| {
        let cell = make.call(&mut machine, number).unwrap();
        machine.hold(cell)
    });
    let before = kept.get();
    assert_eq!(read.call(&mut machine, dropped.get()).unwrap(), 1);
    assert_eq!(kept.get(), before);
    drop(dropped);
    assert_eq!(read.call(&mut machine, kept.get()).unwrap(), 2);
    assert!(kept.get().0 < before.0);
}

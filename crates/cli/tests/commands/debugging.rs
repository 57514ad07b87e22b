//! `debug`, driven by scripts.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Output, Stdio};

use crate::command::{REPOSITORY, command, folder_with};

fn start(arguments: &str) -> Child {
    let mut command = command(REPOSITORY, &format!("debug {arguments}"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn converse<'a>(arguments: &str, commands: impl IntoIterator<Item = &'a str>) -> Output {
    let mut child = start(arguments);
    let script: String = commands.into_iter().flat_map(|command| [command, "\r\n"]).collect();
    child.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

/// Follows a script of lines `COMMAND => ANSWER | ANSWER`. The answers must come in that order, those
/// that start with `error:` on standard error, and no other error.
#[track_caller]
fn debug(arguments: &str, script: &str) {
    let steps = script.lines().map(|line| line.split_once(" => ").unwrap_or((line, "")));
    let ended = converse(arguments, steps.clone().map(|(command, _)| command));
    let [output, errors] = [ended.stdout, ended.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let mut rests = [&output[..], &errors[..]];
    for (command, answers) in steps {
        for answer in answers.split(" | ") {
            let rest = &mut rests[usize::from(answer.starts_with("error:"))];
            *rest =
                rest.split_once(answer).unwrap_or_else(|| panic!("{command}: no {answer:?} in\n{output}{errors}")).1;
        }
    }
    let faults = script.matches("=> error:").count();
    assert_eq!((errors.lines().count(), ended.status.code()), (faults, Some(faults.min(1) as i32)), "{errors}");
}

#[track_caller]
fn debug_text(name: &str, program: &str, input: &str, script: &str) {
    let folder = folder_with(name, program);
    let [path, input_path] = [name, "input"].map(|name| folder.path().join(name));
    fs::write(&input_path, input).unwrap();
    debug(&format!("{} --input {}", path.display(), input_path.display()), script);
}

/// [`debug`], with a script that must use every command that `help` lists.
#[track_caller]
fn debug_fully(arguments: &str, script: &str) {
    let help = String::from_utf8(converse(arguments, ["help"]).stdout).unwrap();
    let used: Vec<_> = script.lines().filter_map(|line| line.split_whitespace().next()).collect();
    let unused: Vec<_> =
        help.lines().filter_map(|line| line.split(' ').next()).filter(|it| !used.contains(it)).collect();
    assert!(help.contains("reverse-step") && unused.is_empty(), "{unused:?}");
    debug(arguments, script);
}

#[test]
fn tree_is_shown_with_its_temps_and_its_frame() {
    debug_fully(
        "examples/tree/factorial.hir",
        "help => reverse-finish
         start => main at
         break factorial if i1 == 8 => Breakpoint 1 at examples/tree/factorial.hir:7
         run => Breakpoint 1, factorial
         backtrace => #0 factorial | #2 factorial | #3 main at examples/tree/factorial.hir:36
         info locals => i1 = 8
         next 5 => 18\t
         info frame => *(fp - 4) = 8
         frame 1 => 26\t
         print *(fp - 4) * 2 =>  = 18
         list => 24\t          binop mul
         up => #2
         down 2 => #0
         watch *(fp - 4)
         reverse-continue => to 8 at examples/tree/factorial.hir:13 | 13\t
         reverse-step => 12\t
         reverse-next => 11\t
         info breakpoints => 1 break factorial if i1 == 8 | 2 watch
         delete
         reverse-finish => 26\t
         step => 7\t
         finish => 24\t
         threads => * 1 can run, in factorial
         thread 1 => 24\t
         set scheduler-locking on
         coroutines => None.
         coroutine 1 => error: there is no suspended coroutine 1
         continue => 3628800 | ended with status 0
         quit",
    );
}

#[test]
fn rasm_is_shown_with_its_registers_values_and_bindings() {
    debug(
        "examples/rasm/binding.rasm",
        "break from_arena
         run => Breakpoint 1, from_arena
         info bindings => allocate = from_arena | indent = 2
         info values =>  = 4
         info locals => $size = 16
         delete 1
         watch $block
         continue => Watchpoint 2: thread 1 changes it from 0 to | :104
         reverse-continue => 104\t
         delete
         finish => build at | 46\t
         next 6 => 52\t
         next => 53\t
         reverse-next => 52\t
         step => 42\t
         print $depth => = 1
         list consume => 61\tPRIVATE consume",
    );
}

#[test]
fn rasm_takes_every_command_and_a_suspended_coroutine_has_a_backtrace() {
    debug_fully(
        "examples/rasm/generator.rasm",
        "help => reverse-finish
         start => main at
         break generator.rasm:27 if $to == 'C'
         run => Breakpoint 1, main | 27\t
         coroutines => 1 is suspended, in move
         coroutine 1 => 10\t
         backtrace => #2 move | #3 hanoi
         frame 2 => 9\t
         print discs => discs = 3
         up => #3 hanoi
         down => #2 move
         step => error: a suspended coroutine cannot be stepped
         threads => 1 can run, in main
         thread 1 => 27\t
         set scheduler-locking on
         info locals => $from = 65
         next 2 => 29\t
         reverse-next => 28\t
         list => 25\t    RESUME
         watch $to
         continue => from 67 to 66
         reverse-continue => from 67 to 66
         delete
         break 8
         continue => Breakpoint 3, move
         delete
         reverse-step => 7\t
         finish => 26\t
         reverse-step
         reverse-finish => 25\t
         continue => AC; | ended with status 0
         quit",
    );
}

#[test]
fn qbeta_takes_every_command_and_a_suspended_coroutine_has_a_backtrace() {
    debug_fully(
        "examples/qbeta/generator.qbeta",
        "help => reverse-finish
         start => generator at
         break 24
         run => Breakpoint 1, generator | 24\t
         coroutines => 1 is suspended, in Walk.visit | 2 is suspended
         coroutine 2 => 10\t
         backtrace => #2 Walk.visit | #3 Walk
         frame 1 => 8\t
         print tree.key => = 4
         up => #2 Walk.visit
         down => #1 Walk.visit
         threads => 1 can run, in generator
         thread 1 => 24\t
         set scheduler-locking on
         info locals => next = odd@
         next => 25\t
         reverse-next => 24\t
         list => 24\t      putint
         watch odd.key
         continue => from 1 to 3 at examples/qbeta/generator.qbeta:9
         reverse-continue => from 1 to 3 | 9\t
         delete
         reverse-step => 7\t
         step => 9\t
         reverse-finish => 25\t
         step => Walk.visit
         finish => Walk.visit
         continue => 478 | ended with status 0
         quit",
    );
}

#[test]
fn qbeta_is_shown_with_its_objects_and_their_origins() {
    debug(
        "examples/qbeta/bank.qbeta",
        "break deposit if owner != none && origin.balance == 0
         run => Breakpoint 1, Account.deposit
         backtrace => #1 bank at examples/qbeta/bank.qbeta:21
         info locals => amount = 100 | origin = Account@ | {owner = \"Ada\", balance = 0}
         step => 6\t
         finish => 22\t
         watch current.balance
         reverse-continue => from 0 to 100 at examples/qbeta/bank.qbeta:6
         delete 2
         continue => Ada was refused | Breakpoint 1
         up
         print current => CreditAccount@ | credit = 500}
         next => 22\t
         list => 22\t      if (current.withdraw(250))
         delete
         reverse-next => 21\t",
    );
}

#[test]
fn one_thread_is_stepped_while_the_others_stand_still() {
    debug(
        "examples/races/lost_update.qbeta",
        "break 9
         run => thread 3 in Account.deposit
         print sum => sum = 100
         delete
         set scheduler-locking on
         thread 2
         step 12 => thread 2
         print shared.balance => balance = 20
         thread 3
         watch shared.balance
         step => thread 3 changes it from 20 to 100
         delete
         continue => 310 | ended
         break 9 thread 2
         reverse-continue 3 => Breakpoint 3, thread 2
         threads => 3 can run, in Account.deposit at examples/races/lost_update.qbeta:9",
    );
}

#[test]
fn a_deadlock_can_be_looked_at_and_left_backwards() {
    let program = fs::read_to_string(Path::new(REPOSITORY).join("examples/races/lock_order.rasm"));
    debug_text(
        "order.rasm",
        &program.unwrap().replace("    CALL lock, $to", "    CALL sleep, 1000\n    CALL lock, $to"),
        "",
        "run => The program fails: deadlock
         threads => 2 waits for the mutex | 3 waits for the mutex
         thread 2
         reverse-step 2 => thread 2 in transfer | 10\t
         continue => deadlock
         continue => ended with status 120",
    );
}

/// Reads a byte in each round, and makes garbage and coroutines all the while.
const LONG_RUN: &str = "long: obj
   Cell:
      value: var integer
   Ticker:
      this(Ticker).suspend
   kept: ref Cell
   junk: ref Cell
   clock: ref Ticker
   sum: var integer
   for (1):to(120000):repeat
      junk := Cell
      if (inx = 1000) :then
         kept := Cell
         kept.value := 7
      if (inx /% 100 = 0) :then
         clock := Ticker
         clock.call
      sum := (sum * 31 + inx) /% 1000003
   \"{sum}\\n\".print
";

#[test]
fn the_past_is_exact_across_snapshots_and_collections() {
    let sum = |rounds: i64| (1..=rounds).fold(0, |sum, round| (sum * 31 + round) % 1_000_003);
    let script = format!(
        "break 19
         run
         reverse-step 2
         break 18 if inx = 100001
         reverse-continue => Breakpoint 2
         print sum => sum = {}
         delete
         watch kept.value
         reverse-continue => from 0 to 7 | 14\t
         print sum => sum = {}
         delete
         continue => {} | ended",
        sum(100_000),
        sum(999),
        sum(120_000)
    );
    debug_text("long.qbeta", LONG_RUN, "", &script);
}

/// The order of its threads decides what it prints. They allocate, sleep, lock, and use a channel; the first only waits.
const LONG_THREADS: &str = "DATA digest = i32 0
DATA mutex = i32 0
PRIVATE worker($id: i32, $channel: i32): ()
CODE
    SET $round = 0
.again:
    CALL lock, mutex
    LOAD $sum = digest, 0
    MUL $sum = $sum, 31
    ADD $sum = $sum, $id
    STORE digest, 0, $sum
    CALL unlock, mutex
    COROUTINE $garbage = worker, 0, 0
    AND $rest = $round, 63
    JNE $rest, 0, .next
    CALL sleep, 50
    CALL send, $channel, 1
.next:
    ADD $round = $round, 1
    JLT $round, 6400, .again
    RET
PRIVATE reader($channel: i32): ()
CODE
    SPAWN $first = worker, 1, $channel
    SPAWN $second = worker, 2, $channel
    SET $left = 200
.again:
    CALL $number, $open = receive, $channel
    SUB $left = $left, 1
    JGT $left, 0, .again
    JOIN $first
    JOIN $second
    LOAD $sum = digest, 0
    RET
main(): ()
CODE
    CALL $channel = channel, 1
    SPAWN $reader = reader, $channel
    RET
";

#[test]
fn the_past_is_exact_with_several_threads() {
    let folder = folder_with("threads.rasm", LONG_THREADS);
    let path = folder.path().join("threads.rasm");
    let (stops, look) = ("break 29 if $left % 20 == 1", "print *&digest");
    let forwards = [stops, "break 34", "run", look].into_iter().chain(["continue", look].repeat(10));
    let script = forwards.chain(["reverse-continue", look].repeat(10)).chain(["continue 10", look]);
    let said = String::from_utf8(converse(path.to_str().unwrap(), script).stdout).unwrap();
    let digests: Vec<_> = said.lines().filter(|line| line.starts_with("*&digest = ")).collect();
    assert!(digests.len() == 22 && digests[9] != digests[10], "{said}");
    assert!(digests[..10].iter().eq(digests[11..21].iter().rev()) && digests[21] == digests[10], "{said}");
}

const RELAY: &str = "sink($value: i64): ()
CODE
.again:
    SUSPEND $value = nil
    JUMP .again
relay($sink: ref): ()
CODE
    RESUME $state = $sink, 20
    CURRENT $relay
    COROUTINE $inner = pause, $relay
    RESUME $state = $inner
    RET
pause($outer: ref): ()
CODE
    SUSPEND $outer
    RET
main(): ()
CODE
    COROUTINE $sink = sink, 0
    RESUME $state = $sink
    RESUME $state = $sink, 10
    COROUTINE $relay = relay, $sink
    RESUME $state = $relay
    RET";

#[test]
fn a_coroutine_is_followed_wherever_it_is_resumed_or_suspended() {
    debug_text(
        "relay.rasm",
        RELAY,
        "",
        "break 21
         run
         coroutine 1
         watch $value
         break 24
         continue => from 0 to 10
         continue => from 10 to 20
         continue => Breakpoint 3
         coroutines => 2 is suspended, in pause | 3 is suspended along with 2
         coroutine 3 => pause
         reverse-continue => from 10 to 20",
    );
}

#[test]
fn input_is_replayed() {
    let program = "main(): (i32)\nCODE\nSET $sum = 0\n.next:\nCALL $byte = read_byte\nADD $sum = $sum, $byte\n\
                   JGE $byte, 0, .next\nDIV $sum = $sum, 0\nRET $sum\n";
    let script = "run => The program fails: division by zero
                  print sum => sum = 19499999
                  reverse-step 7
                  print sum => sum = 19499902
                  continue => division by zero
                  print sum => sum = 19499999
                  run
                  print sum => sum = 19499999";
    debug_text("sum.rasm", program, &"ab".repeat(100_000), script);
}

#[test]
fn a_wrong_command_gets_an_answer_and_the_debugging_goes_on() {
    debug(
        "examples/rasm/generator.rasm",
        &format!(
            "frobnicate => error: there is no command
             step => error: the program is not running
             reverse-step => error: the program has not been run
             break 999 => error: examples/rasm/generator.rasm has no code on line 999
             break nowhere => error: there is no function `nowhere`
             break 3 if 1 + => error: the expression ends
             break 3 if ghost => since line 3 has no code
             run => cannot test its condition: there is no `ghost` here
             print 1 / 0 => error: division by zero
             print {} => error: an expression has at most
             print *-1 => outside memory
             frame 9 => error: there is no frame 9
             thread 9 => error: there is no thread 9
             help => reverse-step
             quit
             frobnicate",
            "(".repeat(5000)
        ),
    );
}

#[test]
fn an_interrupt_stops_the_guest_and_not_the_debugger() {
    let folder =
        folder_with("spin.rasm", "main(): ()\nCODE\nCALL write_byte, 1, '\\n'\nCALL flush\n.again:\nJUMP .again\n");
    let path = folder.path().join("spin.rasm");
    let mut child = start(path.to_str().unwrap());
    child.stdin.take().unwrap().write_all(b"run\nprint 1 + 1\n").unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.next();
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT).unwrap();
    let said: Vec<String> = lines.collect();
    assert!(said[0].starts_with("Interrupted, main") && said[2] == "1 + 1 = 2", "{said:?}");
    assert!(child.wait().unwrap().success());
}

//! `explore`, and `run --sanitize` on programs with threads.

use std::fs;
use std::path::Path;

use crate::command::{REPOSITORY, folder_with, rootstock};

#[track_caller]
fn on_text(line: &str, name: &str, text: &str, status: i32) -> String {
    rootstock(folder_with(name, text).path(), &format!("{line} {name}"), status)
}

/// The fault is found, its seed shows it again, and the mended program passes.
fn hunt(fault: &str, symptom: &str) {
    for name in [format!("{fault}.rasm"), format!("{fault}.qbeta")] {
        let path = format!("examples/races/{name}");
        let report = rootstock(REPOSITORY, &format!("explore {path}"), 120);
        let (seed, error) = report.split_once("--seed ").and_then(|(_, rest)| rest.split_once('\n')).unwrap();
        assert!(error.contains(symptom), "{report}");
        for _ in 0..3 {
            let again = rootstock(REPOSITORY, &format!("run --sanitize --seed {seed} {path}"), 120);
            assert!(again.ends_with(error), "{again}");
        }
        let text = fs::read_to_string(Path::new(REPOSITORY).join(path)).unwrap();
        let report = on_text("explore", &name, &text.replace("// mend: ", "").replace("-- mend: ", ""), 0);
        assert!(report.starts_with("200 schedules"), "{report}");
    }
}

#[test]
fn a_lost_update_is_found() {
    hunt("lost_update", "data race");
}

#[test]
fn a_lock_order_deadlock_is_found() {
    hunt("lock_order", "deadlock");
}

#[test]
fn a_missed_wakeup_is_found() {
    hunt("missed_wakeup", "deadlock");
}

#[test]
fn a_race_names_the_field_and_both_backtraces_though_objects_move() {
    let report = rootstock(REPOSITORY, "run --sanitize --stress examples/races/lost_update.qbeta", 120);
    assert!(report.contains("`balance` of one `Account`"), "{report}");
    assert_eq!(report.matches("< Clerk (16:10)").count(), 2, "{report}");
}

#[test]
fn programs_that_order_their_threads_have_no_race() {
    let rasm = ["channel", "coroutine_migrates", "counters"].map(|name| format!("tests/rasm/threads/{name}.rasm"));
    let qbeta = ["actors", "fork_join", "monitor_wait", "nested_entries", "semaphores", "threads"];
    for name in rasm.into_iter().chain(qbeta.map(|name| format!("tests/qbeta/processes/{name}.qbeta"))) {
        rootstock(REPOSITORY, &format!("run --sanitize {name}"), 0);
    }
    rootstock(REPOSITORY, "run --sanitize --stress tests/qbeta/processes/threads.qbeta", 0);
}

/// A program whose two threads run these instructions, and share `word`, `gate` and `$channel`.
fn pair(first: &str, second: &str) -> String {
    let [first, second] = [first, second].map(|code| code.replace("; ", "\n"));
    format!(
        "DATA word = i32 0\nDATA gate = i32 0\nPRIVATE other($channel: i32): ()\nCODE\n{second}\nRET\n\
         main(): ()\nCODE\nCALL $channel = channel, 1\nSPAWN $thread = other, $channel\n{first}\nJOIN $thread\nRET\n"
    )
}

#[test]
fn only_what_nothing_orders_is_a_race() {
    let spin = ".again:; ATOMIC_CAS $old = gate, 0, 0, 1; JNE $old, 0, .again; STORE word, 0, 1; STORE gate, 0, 0";
    let flagged = ".again:; ATOMIC_LOAD $flag = gate, 0; JEQ $flag, 0, .again; STORE word, 0, 2";
    let (send, received) = ("CALL send, $channel, 1", "CALL $number, $open = receive, $channel; STORE word, 0, 2");
    for (first, second, races) in [
        (spin, spin, false),
        ("STORE8 word, 0, 1", "STORE8 word, 1, 1", false),
        ("STORE8 word, 1, 1", "LOAD16 $half = word, 0", true),
        ("FILL word, 0, 4", "COPY gate, word, 4", true),
        ("ATOMIC_ADD $old = word, 0, 1", "STORE word, 0, 5", true),
        ("STORE word, 0, 1; ATOMIC_STORE gate, 0, 1", flagged, false),
        ("ATOMIC_STORE gate, 0, 1; STORE word, 0, 1", flagged, true),
        (&format!("STORE word, 0, 1; {send}"), received, false),
        (&format!("{send}; STORE word, 0, 1"), received, true),
        ("STORE word, 0, 1; CALL close, $channel", received, false),
    ] {
        let report = on_text("explore --schedules 10", "pair.rasm", &pair(first, second), if races { 120 } else { 0 });
        assert_eq!(report.contains("data race"), races, "{first}: {report}");
    }
}

#[test]
fn output_that_depends_on_the_schedule_is_reported() {
    let report = on_text("explore", "pair.rasm", &pair("CALL write_byte, 1, 'a'", "CALL write_byte, 1, 'b'"), 120);
    assert!(report.contains("\"ab\"") && report.contains("\"ba\""), "{report}");
}

//! `explore`, and `run --sanitize` on programs with threads.

mod runner;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tempfile::TempDir;

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)
}

/// The status of a command, and its errors followed by its output.
fn rootstock(line: &str, program: &Path) -> (i32, String) {
    let mut command = runner::command(env!("CARGO_BIN_EXE_rootstock"));
    let ended = command.args(line.split(' ')).arg(program).stdin(Stdio::null()).output().unwrap();
    (ended.status.code().unwrap(), String::from_utf8_lossy(&[ended.stderr, ended.stdout].concat()).into_owned())
}

fn on_text(line: &str, name: &str, text: &str) -> (i32, String) {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(name), text).unwrap();
    rootstock(line, &folder.path().join(name))
}

/// The fault is found, its seed shows it again, and the mended program passes.
fn hunt(fault: &str, symptom: &str) {
    for name in [format!("{fault}.rasm"), format!("{fault}.qbeta")] {
        let path = example("examples/races").join(&name);
        let (status, report) = rootstock("explore", &path);
        assert!(status == 120 && report.contains(symptom), "{report}");
        let seed = report.split_whitespace().last().unwrap();
        for _ in 0..3 {
            let (status, again) = rootstock(&format!("run --sanitize --seed {seed}"), &path);
            assert!(status == 120 && report.starts_with(&again), "{again}");
        }
        let mended = fs::read_to_string(path).unwrap().replace("// mend: ", "").replace("-- mend: ", "");
        let (status, report) = on_text("explore", &name, &mended);
        assert!(status == 0 && report.starts_with("200 schedules"), "{report}");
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
    let (status, report) = rootstock("run --sanitize --stress", &example("examples/races/lost_update.qbeta"));
    assert_eq!(status, 120);
    assert!(report.contains("`balance` of one `Account`"), "{report}");
    assert_eq!(report.matches("< Clerk (16:10)").count(), 2, "{report}");
}

#[test]
fn programs_that_order_their_threads_have_no_race() {
    let rasm = ["channel", "coroutine_migrates", "counters"].map(|name| format!("tests/rasm/threads/{name}.rasm"));
    let qbeta = ["actors", "fork_join", "monitor_wait", "semaphores", "threads"];
    for name in rasm.into_iter().chain(qbeta.map(|name| format!("tests/qbeta/processes/{name}.qbeta"))) {
        let (status, report) = rootstock("run --sanitize", &example(&name));
        assert_eq!(status, 0, "{report}");
    }
    assert_eq!(rootstock("run --sanitize --stress", &example("tests/qbeta/processes/threads.qbeta")).0, 0);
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
        let (status, report) = on_text("explore --schedules 10", "pair.rasm", &pair(first, second));
        assert_eq!((status, report.contains("data race")), (if races { 120 } else { 0 }, races), "{first}: {report}");
    }
}

#[test]
fn output_that_depends_on_the_schedule_is_reported() {
    let (status, report) = on_text("explore", "pair.rasm", &pair("CALL write_byte, 1, 'a'", "CALL write_byte, 1, 'b'"));
    assert!(status == 120 && report.contains("\"ab\"") && report.contains("\"ba\""), "{report}");
}

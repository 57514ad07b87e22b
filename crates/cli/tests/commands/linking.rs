//! `build`, object files, several files and `--call`, from the command line.

use std::fs;

use tempfile::TempDir;

use crate::command::{folder_with, rootstock};

const LIBRARY: &str = "
[T: TYPE] bytes($count: i32): (i32)
    TEMPLATE #T_SIZE
CODE
    MUL_CHECKED $count = $count, #T_SIZE
    RET $count";

const CLIENT: &str = "
IMPORT [T: TYPE] bytes(i32): (i32)
PRIVATE sizes($count: i32, $scale: f64): (i32, f64, i64)
CODE
    CALL_SHARED $bytes = bytes, [T_SIZE = 12], $count
    CALL write_string, 1, \"sizes\\n\", 1
    RET $bytes, $scale, -9000000000";

/// A folder that holds `library.rasm` and `client.rasm`.
fn project() -> TempDir {
    let folder = folder_with("library.rasm", LIBRARY);
    fs::write(folder.path().join("client.rasm"), CLIENT).unwrap();
    folder
}

#[test]
fn a_client_is_built_without_its_library_and_runs_with_it() {
    let folder = project();
    rootstock(&folder, "check client.rasm", 0);
    rootstock(&folder, "build --emit trasm client.rasm -o client.trasm", 0);
    rootstock(&folder, "build --emit trasm library.rasm -o library.trasm", 0);
    rootstock(&folder, "build --emit trasm client.trasm library.trasm -o both.trasm", 0);
    for files in ["client.trasm library.rasm", "library.trasm client.rasm", "both.trasm"] {
        let said = rootstock(&folder, &format!("run {files} --call sizes -- -3 0.5"), 0);
        assert_eq!(said, "sizes\n-36\n0.5\n-9000000000\n");
    }
    let trap = rootstock(&folder, "run both.trasm --call sizes -- 2000000000 1", 120);
    assert!(trap.contains("library.rasm:5:5") && trap.contains("client.rasm:5:5"), "{trap}");
    assert!(rootstock(&folder, "run client.trasm", 1).contains("no file defines the template `bytes`"));
    assert!(rootstock(&folder, "show rasm library.trasm", 0).contains("TEMPLATE #T_SIZE: i32"));
}

#[test]
fn a_failed_build_leaves_the_output_as_it_was() {
    let folder = project();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    fs::write(folder.path().join("out.trasm"), "old").unwrap();
    let doubled = rootstock(&folder, "build --emit trasm library.rasm ./library.rasm -o out.trasm", 1);
    assert!(doubled.contains("--> ./library.rasm:2") && doubled.contains("::: library.rasm:2"), "{doubled}");
    assert!(rootstock(&folder, "build library.rasm -o out.trasm", 1).contains("--emit trasm"));
    rootstock(&folder, "build --emit trasm library.rasm -o ./library.rasm", 64);
    assert!(
        rootstock(&folder, "build --emit trasm library.rasm -o no/out.trasm", 1).contains("cannot write no/out.trasm")
    );
    assert_eq!((read("out.trasm"), read("library.rasm")), ("old".into(), LIBRARY.into()));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
}

#[test]
fn a_damaged_object_file_is_refused_with_the_reason() {
    let folder = project();
    rootstock(&folder, "build --emit trasm library.rasm -o a.trasm", 0);
    let whole = fs::read(folder.path().join("a.trasm")).unwrap();
    let changed = |at: usize| [&whole[..at], &[whole[at] + 1], &whole[at + 1..]].concat();
    for (bytes, reason) in [(whole[..40].to_vec(), "truncated"), (changed(30), "altered"), (changed(8), "newer")] {
        fs::write(folder.path().join("a.trasm"), bytes).unwrap();
        let said = rootstock(&folder, "run a.trasm", 1);
        assert!(said.contains("a.trasm") && said.contains(reason), "{said}");
    }
}

#[test]
fn a_call_must_fit_its_function() {
    let folder = project();
    let call = |rest, status| rootstock(&folder, &format!("run client.rasm library.rasm --call {rest}"), status);
    assert_eq!(call("sizes -- 1", 64), "error: `sizes` is (i32, f64): (i32, f64, i64): give 2 after `--`, not 1\n");
    assert_eq!(call("sizes -- 4294967296 1", 64), "error: `4294967296` is not an i32\n");
    assert_eq!(call("bytes -- 1", 1), "error: there is no function `bytes` to call, or it is a template\n");
}

#[test]
fn check_reports_on_every_file() {
    let folder = project();
    fs::write(folder.path().join("bad.rasm"), "f(): ()").unwrap();
    let said = rootstock(&folder, "check bad.rasm absent.rasm library.rasm", 1);
    assert!(said.contains("bad.rasm:1:1") && said.contains("cannot read absent.rasm"), "{said}");
}

#[test]
fn a_program_gets_its_arguments() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/rasm");
    assert_eq!(rootstock(examples, "run hello.rasm -- Ada -x", 0), "Hello, Ada!\nHello, -x!\n");
}

#[test]
fn check_finds_what_linking_and_loading_would() {
    let folder = project();
    rootstock(&folder, "check --link client.rasm library.rasm", 0);
    assert!(rootstock(&folder, "check --link client.rasm", 1).contains("no file defines the template `bytes`"));
    fs::write(folder.path().join("needy.rasm"), "IMPORT one(): ()\nIMPORT two(): ()\nIMPORT DATA three").unwrap();
    let said = rootstock(&folder, "check --link --format json needy.rasm", 1);
    assert!(said.contains("`one` is imported") && said.contains("also missing: `two`, `three`"), "{said}");
}

#[test]
fn a_qbeta_module_cannot_be_used_before_it_has_run() {
    let folder = folder_with("game.qbeta", "game: obj\n   putint(Board.cells.length)");
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("Settings.qbeta", "Settings: obj\n   size: var 4\n   area -> A: var integer:\n      A := size * size");
    for size in ["Settings.size", "Settings.area"] {
        write("Board.qbeta", &format!("Board: obj\n   cells: obj Array({size}, #integer)"));
        let said = rootstock(&folder, "run game.qbeta", 120);
        assert!(said.contains("`Settings` is used before it has run") && said.contains("Board.qbeta:2"), "{said}");
    }
    write("game.qbeta", "game: obj\n   putint(Settings.area)");
    assert_eq!(rootstock(&folder, "run game.qbeta", 0), "16");
}

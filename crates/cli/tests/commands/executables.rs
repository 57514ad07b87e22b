//! Executables, native objects and other targets, from the command line.

use std::fs;

use object::{Architecture, BinaryFormat, Object, ObjectSymbol};
use tempfile::TempDir;

use crate::command::{folder_with, rootstock, said_by};
use crate::runner;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

const STRAY: &str = "label poke
  move mem const 2000000000 const 1
label end
label main
  sxp call name print_int const 42 call end
  sxp call name poke call end
label end
";

/// A folder that holds `stray.hir`.
fn project() -> TempDir {
    folder_with("stray.hir", STRAY)
}

#[test]
fn an_executable_does_what_run_does() {
    let folder = TempDir::new().unwrap();
    let programs = [
        "rasm/lists.rasm",
        "rasm/binding.rasm",
        "rasm/exceptions.rasm",
        "rasm/scheduler.rasm",
        "rasm/workers.rasm",
        "rasm/words.rasm rasm/vector.rasm rasm/table.rasm",
        "qbeta/generator.qbeta",
    ];
    for (number, files) in programs.into_iter().enumerate() {
        let built = folder.path().join(number.to_string());
        rootstock(EXAMPLES, &format!("build {files} -o {}", built.display()), 0);
        assert_eq!(said_by(&mut runner::command(built), 0), rootstock(EXAMPLES, &format!("run {files}"), 0), "{files}");
    }
}

#[test]
fn a_trap_names_its_place_with_and_without_guard_pages() {
    let folder = project();
    rootstock(&folder, "build stray.hir -o guarded", 0);
    rootstock(&folder, "build stray.hir -o checked --memory-size 1000001", 0);
    fs::remove_file(folder.path().join("stray.hir")).unwrap();
    for name in ["guarded", "checked"] {
        let said = said_by(&mut runner::command(folder.path().join(name)), 120);
        assert!(said.starts_with("42") && said.contains("stray.hir:2") && said.contains("< main (6:7)"), "{said}");
    }
}

#[test]
fn a_wrong_target_or_runtime_is_explained_and_leaves_no_file() {
    let folder = project();
    assert!(rootstock(&folder, "build stray.hir -o out --target mips", 64).contains("aarch64-apple-darwin"));
    assert!(rootstock(&folder, "build stray.hir -o out --runtime nowhere", 1).contains("cargo build --release"));
    let other = if cfg!(target_arch = "x86_64") { "aarch64-apple-darwin" } else { "x86_64-apple-darwin" };
    let runtime = env!("CARGO_BIN_EXE_rootstock-runtime");
    for options in [format!("--target {other} --runtime {runtime}"), "--runtime stray.hir".into()] {
        assert!(rootstock(&folder, &format!("build stray.hir -o out {options}"), 1).contains("is not the runtime"));
    }
    rootstock(&folder, "build stray.hir -o stray.hir", 64);
    assert!(said_by(&mut runner::command(runtime), 1).contains("holds no program"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn an_object_is_in_its_targets_format() {
    let folder = project();
    for (target, format, architecture, symbol) in [
        ("x86_64-unknown-linux-gnu", BinaryFormat::Elf, Architecture::X86_64, "poke"),
        ("aarch64-unknown-linux-gnu", BinaryFormat::Elf, Architecture::Aarch64, "poke"),
        ("aarch64-apple-darwin", BinaryFormat::MachO, Architecture::Aarch64, "_poke"),
    ] {
        rootstock(&folder, &format!("build stray.hir --emit obj --target {target} -o out.o"), 0);
        let bytes = fs::read(folder.path().join("out.o")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        assert_eq!((file.format(), file.architecture()), (format, architecture));
        assert!(file.symbols().any(|found| found.name() == Ok(symbol)), "{target}");
    }
}

#[test]
fn code_for_a_mac_leaves_x18_alone() {
    let listing = rootstock(EXAMPLES, "show asm --target aarch64-apple-darwin qbeta/bank.qbeta", 0);
    assert!(listing.contains("; qbeta/bank.qbeta:") && listing.contains("[x21"), "{listing}");
    assert!(!listing.split([' ', ',', '[', ']', '\n']).any(|word| word == "x18" || word == "w18"));
}

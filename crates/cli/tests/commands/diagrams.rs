//! `run --diagram`.

use std::fs;
use std::path::Path;

use crate::command::{REPOSITORY, folder_with, rootstock};

/// The page for a program that ends with `status`.
fn diagram(program: &str, name: &str, status: i32) -> String {
    let folder = folder_with(name, program);
    rootstock(&folder, &format!("run --diagram out.html {name}"), status);
    fs::read_to_string(folder.path().join("out.html")).unwrap()
}

fn of_example(path: &str) -> String {
    let program = fs::read_to_string(Path::new(REPOSITORY).join("examples").join(path)).unwrap();
    diagram(&program, path.split_once('/').unwrap().1, 0)
}

#[test]
fn objects_and_threads_have_lifelines() {
    let page = of_example("qbeta/bank.qbeta");
    assert!(page.contains("<div>thread 1</div><div>Account</div><div>CreditAccount</div>"), "{page}");
    assert_eq!(page.matches(">Account.deposit(amount = 100)</text>").count(), 2);
    assert!(of_example("qbeta/generator.qbeta").contains("<div>thread 1</div><div>odd</div><div>even</div></header>"));
    assert!(of_example("rasm/workers.rasm").contains("<div>thread 3</div>"));
}

#[test]
fn each_call_suspension_and_resumption_is_an_arrow() {
    assert_eq!(of_example("tree/factorial.hir").matches(">factorial(").count(), 2 * 11);
    assert_eq!(of_example("qbeta/generator.qbeta").matches("<g class=\"suspend\"").count(), 6);
    let page = of_example("rasm/generator.rasm");
    assert_eq!(["<g class=\"suspend\"", "<g class=\"resume\""].map(|arrow| page.matches(arrow).count()), [7, 7]);
}

#[test]
fn a_long_run_is_cut_and_its_page_is_written_after_a_trap() {
    let program = "PRIVATE leaf(): ()\nCODE\nRET\nmain(): ()\nCODE\nSET $round = 0\n.again:\nCALL leaf\n\
                   ADD $round = $round, 1\nJLT $round, 100000, .again\nTRAP \"enough\"\n";
    assert!(diagram(program, "long.rasm", 120).contains("cut after its first 2000 arrows"));
}

#[test]
fn the_programs_text_stays_text() {
    let program = "page: obj\n   say(text: var String):\n      text.print\n   say(\"<script>\" + \"alert(1)\")\n";
    let page = diagram(program, "<b>.qbeta", 0);
    assert!(page.contains("&#60;script&#62;alert") && !page.contains("<script") && !page.contains("<b>"), "{page}");
}

use rootstock_machine::{Definition, Module, Op, Verified, combine, link};

use crate::{assemble, summary};

/// The files `a`, `b`…, in which `;` stands for the end of a line.
fn modules(texts: &[&str]) -> Vec<Module> {
    ('a'..).zip(texts).map(|(name, text)| assemble(&name.to_string(), text.replace("; ", "\n"))).collect()
}

#[track_caller]
fn refuses(texts: &[&str], expected: &str) {
    assert_eq!(summary(&link(modules(texts)).expect_err("it was linked")), expected);
}

/// Each function's name, and what it has become.
fn functions(module: &Verified) -> Vec<String> {
    let described = module.functions.iter().map(|function| match &function.definition {
        Definition::Code(code) => {
            let body = code.decode(&function.signature).unwrap();
            assert!(body.instructions.iter().all(|step| step.op != Op::CallShared));
            let form = if function.template.is_empty() { "code" } else { "template" };
            format!("{}: {form}", function.symbol.name)
        }
        Definition::Shared { values, .. } => format!("{}: {} values", function.symbol.name, values.len()),
        other => format!("{}: {other:?}", function.symbol.name),
    });
    described.collect()
}

const LIBRARY: &str = "[T: TYPE] outer(): (i32); CODE; CALL_SHARED $n = inner, own; RET $n; \
    PRIVATE [T: TYPE] inner(): (i32); TEMPLATE #T_SIZE; CODE; RET #T_SIZE; \
    [T: TYPE] unused(): (); TEMPLATE #T_RUN; CODE; CALL #T_RUN; RET";

#[test]
fn an_instance_is_instantiated_with_what_it_calls() {
    let client = "IMPORT outer(): (i32); INSTANCE four = outer[T_SIZE = 4]";
    assert_eq!(functions(&link(modules(&[client, LIBRARY])).unwrap()), ["four: code", "inner[T_SIZE = 4]: code"]);
}

#[test]
fn shared_instances_have_one_copy_of_the_code() {
    let client = "IMPORT outer(): (i32); BLOCK A; #T_SIZE = 1; BLOCK B; #T_SIZE = 2; \
        main(): (); CODE; CALL_SHARED outer, A; CALL_SHARED outer, B; CALL_SHARED outer, A; RET";
    let mut found = functions(&link(modules(&[client, LIBRARY])).unwrap());
    found.sort();
    let [inner, outer] = ["inner", "outer"].map(|it| format!("{it}: template, {it}[A]: 1 values, {it}[B]: 1 values"));
    assert_eq!(found.join(", "), format!("{inner}, main: code, {outer}"));
}

#[test]
fn imports_that_no_file_defines_are_merged_and_left_open() {
    let user = |name| format!("IMPORT host(): (); {name}(): (); CODE; CALL host; RET");
    assert_eq!(functions(&link(modules(&[&user("f"), &user("g")])).unwrap()), ["host: None", "f: code", "g: code"]);
}

#[test]
fn an_unmet_requirement_names_both_sides() {
    let client = |block| format!("IMPORT outer(): (i32); BLOCK Int; {block}; INSTANCE f = outer[T = Int]");
    refuses(
        &[&client("#WIDTH = 4"), LIBRARY],
        "b:3:1: template value `T_SIZE` of `inner` is never given [a:2:7] [b:6:10]",
    );
    refuses(
        &[&client("#SIZE = 0.5"), LIBRARY],
        "a:3:1: template value `T_SIZE` of `inner` must be i32, not f64 [b:6:10]",
    );
    refuses(
        &[&client("#SIZE = 5000000000"), LIBRARY],
        "a:3:1: template value `T_SIZE` of `inner` must be i32, not i64 [b:6:10]",
    );
    refuses(
        &["IMPORT unused(): (); INSTANCE f = unused[T_RUN = free]", LIBRARY],
        "a:2:21: template value `T_RUN` of `unused` must be code (): (), not code (i32): () [b:10:10]",
    );
}

#[test]
fn a_template_cannot_be_called_without_a_block() {
    let client = |name, results| format!("IMPORT {name}(): ({results}); main(): (); CODE; CALL {name}; RET");
    refuses(&[&client("unused", ""), LIBRARY], "a:4:1: template value `T_RUN` of `unused` is never given");
    refuses(&[&client("outer", "i32"), LIBRARY], "a:4:1: `outer` passes its block on, and is never given one [b:1:11]");
}

#[test]
fn a_client_is_checked_against_declarations_alone() {
    let client = |size| format!("IMPORT f(): (); TEMPLATE #SIZE: i32; INSTANCE g = f[SIZE = {size}]");
    assert!(combine(modules(&[&client("4")])).is_ok());
    let wrong = combine(modules(&[&client("0.5")])).unwrap_err();
    assert_eq!(summary(&wrong), "a:3:16: template value `SIZE` of `f` must be i32, not f64 [a:2:10]");
    refuses(&[&client("4")], "a:3:10: no file defines the template `f` [a:1:8]");
    refuses(
        &["IMPORT BLOCK B; IMPORT unused(): (); INSTANCE f = unused[B]", LIBRARY],
        "a:3:10: no file defines the block `B` [a:1:14]",
    );
}

#[test]
fn symbols_must_agree() {
    let f = "f(i32): (); CODE; RET";
    refuses(&[f, f], "b:1:1: `f` is defined twice [a:1:1]");
    refuses(
        &["IMPORT f(i64): ()", f],
        "a:1:8: `f` is imported as a function (i64): (), but defined as a function (i32): () [b:1:1]",
    );
    refuses(&["IMPORT DATA f", f], "a:1:13: `f` is imported as data, but defined as a function (i32): () [b:1:1]");
    refuses(
        &["IMPORT OVERRIDABLE x: i32", "IMPORT OVERRIDABLE x: f64"],
        "b:1:20: `x` is imported as an overridable f64, but declared as an overridable i32 [a:1:20]",
    );
    refuses(
        &["IMPORT unused(): (); TEMPLATE #T_RUN: i32", LIBRARY],
        "a:1:8: `unused` is imported as a template with `T_RUN`: i32, but defined as one with code (): () [b:9:11]",
    );
    let program = "PRIVATE main(): (); CODE; RET";
    refuses(&[program, program], "b:1:9: two files are programs [a:1:9]");
}

use rootstock_machine::link;
use rootstock_source::Source;

use crate::summary;

/// Checks the errors in a text, in which `;` stands for the end of a line.
#[track_caller]
fn refuses(text: &str, expected: &str) {
    let outcome =
        rootstock_rasm::assemble(Source::new("a", text.replace("; ", "\n"))).and_then(|module| link([module]));
    assert_eq!(summary(&outcome.expect_err("it was accepted")), expected);
}

/// The same for code, which starts on line 3.
#[track_caller]
fn refuses_code(code: &str, expected: &str) {
    refuses(&format!("f($n: i64): (); CODE; {code}"), expected);
}

#[test]
fn syntax() {
    refuses_code("add $n = $n, 1", "a:3:1: there is no instruction `add`: write `ADD`");
    refuses_code("ADD $n, $n, 1", "a:3:1: `ADD` is written `ADD $r = a, b`");
    refuses_code("ADD 1 = $n, 1", "a:3:5: a result of `ADD` must be a register");
    refuses_code("ADD $n = $n 1", "a:3:13: expected `,` or the end of the line, found `1`");
    refuses_code("TICK", "a:3:1: there is no instruction `TICK`");
    refuses_code("SET $n = 18446744073709551616", "a:3:10: this number does not fit in 64 bits");
    refuses_code("SET $n = 12x", "a:3:10: this is not a number");
    refuses_code("SET $x = 1e999", "a:3:10: this number is too large for an f64");
    refuses_code("SET $x = i32 1.5", "a:3:14: this number does not fit the kind i32");
    refuses_code("TRAP \"open", "a:3:6: expected a register or a value, found a quotation that is not closed");
    refuses_code(
        r#"TRAP "a\q""#,
        r"a:3:8: unknown escape: there are \n, \r, \t, \0, \xHH, and \ before itself or a quote",
    );
    refuses("f($n: int): (); CODE; RET", "a:1:7: expected a kind: i32, i64, f64, ref, addr or signed, found `int`");
    refuses("f(): (); RET", "a:2:1: expected a value such as `#one = 1`, or `CODE`, found `RET`");
    refuses(
        "\0\u{1}; x",
        "a:1:1: expected a function's heading, such as `main(): ()`, or another item, found the byte 0x00",
    );
    refuses("DATA d = 1", "a:1:10: a number in data needs its width before it: i8, i16, i32, i64 or f64");
    refuses("DATA d = i8 255, 256", "a:1:18: this number does not fit the kind i8");
    refuses("IMPORT g(): (); CODE", "a:2:1: `g` is imported, so only its `TEMPLATE` values can follow");
    refuses("LINE 3", "a:1:6: a line number needs a `FILE` directive before it");
}

#[test]
fn every_faulty_line_is_reported() {
    refuses_code(
        "JUMP .away; SET $n = #two; CALL g",
        "a:3:6: there is no label `.away` in this function\n\
        a:4:10: the VALUES block has no `#two`\na:5:6: nothing is named `g`",
    );
}

#[test]
fn names() {
    refuses_code(".a:; .a: RET", "a:4:1: `.a` is defined twice [a:3:1]");
    refuses_code("RET; DATA f = \"\"", "a:4:6: `f` is defined twice [a:1:1]");
    refuses("f(): (); #a = 1; #a = 2; CODE; RET", "a:3:1: `#a` is defined twice [a:2:1]");
    refuses("f($a: i32, $a: i32): (); CODE; RET", "a:1:1: two parameters are named `$a`");
    refuses("f(): (); #g = code 0x10; CODE; RET", "a:2:11: this is not the name of a function");
    refuses("f(): ()", "a:1:1: `f` needs `CODE`, or `IMPORT` before it");
    refuses("BLOCK B; INSTANCE a = a[B]", "a:2:14: `a` is an instance already");
    refuses("BLOCK B; #a = own", "a:1:7: `B` must give a number, an address, a block or callable code for `a`");
}

#[test]
fn flags() {
    refuses_code(
        "THEN .a; .a: RET",
        "a:3:1: `THEN` needs flags that a test such as `EQ?` has set, on every path to it",
    );
    refuses_code("EQ? $n, 0; THEN 0; RET", "a:4:1: `THEN` can go only to a rel_addr");
    let needs_order = "`SWITCH` needs flags that `CMP` has set, on every path to it";
    refuses_code("JEQ $n, 0, .a; CMP $n, 1; .a: SWITCH .b, .b; .b: RET", &format!("a:5:5: {needs_order}"));
    refuses_code("CMP $n, 1; .a: SWITCH .b, .b; EQ? $n, 0; THEN .a; .b: RET", &format!("a:4:5: {needs_order}"));
}

#[test]
fn the_stack() {
    refuses_code("POP $n; RET", "a:3:1: `POP` finds nothing on the stack");
    refuses_code("PUSH 1; RET", "a:4:1: unbalanced stack: `RET` leaves 1 value on it [a:3:1]");
    refuses_code(
        ".a: PUSH 1; JUMP .a",
        "a:4:1: unbalanced stack: this path has pushed 1 value, and one that it meets 0 [a:3:5]",
    );
    refuses_code("PUSH 8; CALL alloc; RET", "a:4:1: the callee takes 2 values from the stack, which holds 1");
    refuses_code(
        "PUSH 1; TAIL_CALL g; IMPORT g($a: stack addr 8): ()",
        "a:4:1: a tail call cannot pass the address of what was pushed: its frame ends",
    );
    refuses(
        "f($a: stack addr 8): (); CODE; CALL_WITH_ARGS g, a; RET; IMPORT g(i32, i32): ()",
        "a:3:1: the callee takes 2 values from `$a`, which holds 1",
    );
}

#[test]
fn kinds() {
    refuses_code("CALL free, $n; RET", "a:3:1: `$n` is of kind i64, but here it must be i32 [a:1:1]");
    refuses_code("CALL free, 5000000000; RET", "a:3:1: 5000000000 does not fit the kind i32");
    refuses_code(
        "SQRT $x = 2; AND $y = $x, 1; RET",
        "a:4:1: `$x` is of kind f64, but here it must be i64 or i32 [a:3:1]",
    );
    refuses_code("PUSH 1.5; CALL free; RET", "a:4:1: the pushed value is of kind f64, but here it must be i32 [a:3:1]");
}

#[test]
fn the_verifier_points_at_the_line() {
    refuses_code("JUMP 0", "a:3:1: operand 1 of `JUMP` must be a rel_addr, not a value of kind i64");
    refuses_code("ADD $n = $n, $m; RET", "a:3:1: register `$m` may be read before it is set");
    refuses_code("SET $n = 1", "a:3:1: the code runs off its end");
}

#[test]
fn directives_move_errors_to_the_compilers_source() {
    refuses_code(
        "FILE \"p.tiny\"; VARIABLE $m \"total\"; LINE 7:2; ADD $n = $n, $m; RET",
        "p.tiny:7:2: register `total` may be read before it is set",
    );
    refuses_code("FILE \"p.tiny\"; POP $n @9; RET", "a:4:1: `POP` finds nothing on the stack [p.tiny:9:1]");
}

#[test]
fn limits() {
    refuses_code(
        &format!("SET $n = {}", "[a = ".repeat(100_000)),
        "a:3:515: values are nested over 100 deep, which is the limit",
    );
    let parameters = format!("IMPORT g({}i32): ()", "i32, ".repeat(1000));
    refuses(&parameters, "a:1:9: this passes the limit of 1000 parameters or results");
    refuses("DATA d = zeros 4000000000, zeros 4000000000", "a:1:6: `d` passes the limit of 4 GiB");
    refuses("DATA d = zeros 4000000000, i8 1", "a:1:6: data passes the limit of 256 MiB before its last zeros");
}

#[test]
fn no_damage_to_a_text_causes_a_panic() {
    let samples = [include_str!("../samples/version1.rasm"), include_str!("../samples/listing.rasm")];
    let mut accepted = 0;
    for sample in samples {
        let words: Vec<&str> = sample.split_inclusive([' ', '\n']).collect();
        for at in (0..words.len()).filter(|&at| !words[at].trim().is_empty()) {
            for new in ["", words[(at * 7 + 3) % words.len()], words[(at * 13 + 5) % words.len()]] {
                let text = [&words[..at], &[new], &words[at + 1..]].concat().concat();
                let module = rootstock_rasm::assemble(Source::new("a", text));
                accepted += usize::from(module.and_then(|module| rootstock_machine::combine([module])).is_ok());
            }
        }
    }
    assert!(accepted > 0);
}

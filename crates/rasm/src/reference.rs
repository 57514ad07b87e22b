//! The instruction reference, made from the machine's tables.

use std::fmt::Write;

use rootstock_machine::standard::Standard;
use rootstock_machine::{Group, Info, Kind, Op, Slot};

const INTRODUCTION: &str = include_str!("reference.md");

/// The page that lists every instruction and the standard module, in Markdown.
pub fn reference() -> String {
    let mut page = INTRODUCTION.to_owned();
    let listed: Vec<Op> = Op::ALL.iter().copied().filter(|op| op.info().group != Group::Internal).collect();
    let mut groups = Vec::new();
    for group in listed.iter().map(|op| op.info().group) {
        if !groups.contains(&group) {
            groups.push(group);
        }
    }
    for group in groups {
        let _ = write!(page, "\n## {group:?}\n\n| opcode | form | kinds | what it does |\n|---|---|---|---|\n");
        for &op in listed.iter().filter(|op| op.info().group == group) {
            let (info, opcode) = (op.info(), if op.is_stored() { (op as u8).to_string() } else { String::new() });
            let _ = writeln!(page, "| {opcode} | `{}` | {} | {} |", form(op), kinds(info), info.summary);
        }
    }
    page += "\n## The standard module\n\nThese need no `IMPORT`. A bare `CALL` pops their arguments, and leaves their \
             results in `$r0` and `$r1`.\n\n| function | what it does |\n|---|---|\n";
    for function in Standard::ALL.iter().map(|function| function.declaration()) {
        let parameters: Vec<_> = function.parameters.iter().map(|(name, kind)| format!("{name}: {kind}")).collect();
        let results: Vec<_> = function.results.iter().map(Kind::to_string).collect();
        let (parameters, results) = (parameters.join(", "), results.join(", "));
        let _ = writeln!(page, "| `{}({parameters}): ({results})` | {} |", function.name, function.summary);
    }
    page
}

/// An instruction as RASM has it.
pub fn written(op: Op, results: &[String], inputs: &[String]) -> String {
    let sides: Vec<_> = [results, inputs].iter().filter(|side| !side.is_empty()).map(|side| side.join(", ")).collect();
    format!("{} {}", op.info().mnemonic, sides.join(" = ")).trim_end().to_owned()
}

/// How an instruction is written, such as `ADD $r = a, b`.
pub fn form(op: Op) -> String {
    let info = op.info();
    let results = ["$r", "$s", "$t"].iter().take(info.results.len()).copied().chain(info.more_results.map(|_| "$r…"));
    let inputs = ('a'..='z').take(info.inputs.len()).chain(info.more_inputs.map(|_| '…'));
    written(op, &results.map(String::from).collect::<Vec<_>>(), &inputs.map(String::from).collect::<Vec<_>>())
}

/// What may stand as each operand, in the order of the form.
fn kinds(info: &Info) -> String {
    let side = |fixed: &[Slot], more: Option<Slot>| {
        let names = fixed.iter().map(|&slot| name(slot)).chain(more.map(|slot| name(slot) + "…"));
        names.collect::<Vec<_>>().join(", ")
    };
    let sides = [side(info.results, info.more_results), side(info.inputs, info.more_inputs)];
    sides.into_iter().filter(|side| !side.is_empty()).collect::<Vec<_>>().join(" = ")
}

/// The introduction explains these.
fn name(slot: Slot) -> String {
    match slot {
        Slot::EitherInteger => "int".to_owned(),
        _ if slot.is_generic() => format!("{slot:?}")[..1].to_owned(),
        _ => format!("{slot:?}").to_lowercase(),
    }
}

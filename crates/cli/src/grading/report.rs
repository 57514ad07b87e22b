//! Grades, for people and for programs.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use rootstock_inspect::Xml;
use serde_json::json;

use super::{Grade, Verdict};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Each failure, and a summary
    Text,
    /// An object with every result
    Json,
    /// JUnit's XML
    Junit,
}

/// `untested` are the programs of which nothing is expected.
pub fn report(format: Format, grades: &[Grade], untested: &[PathBuf], time: Duration) -> String {
    let failures: Vec<&Grade> = grades.iter().filter(|grade| grade.verdict != Verdict::Passed).collect();
    let untested: Vec<String> = untested.iter().map(|path| path.display().to_string()).collect();
    let (passed, seconds) = (grades.len() - failures.len(), time.as_secs_f64());
    match format {
        Format::Text => text(passed, &failures, untested.len(), seconds),
        Format::Json => {
            let result = |Grade { name, verdict, detail, time }: &Grade| json!({ "name": name, "verdict": verdict.name(), "detail": detail, "seconds": time.as_secs_f64() });
            let tests: Vec<_> = grades.iter().map(result).collect();
            let all = json!({ "passed": passed, "failed": failures.len(), "skipped": untested, "seconds": seconds, "tests": tests });
            format!("{all:#}\n")
        }
        Format::Junit => junit(grades, failures.len(), &untested, seconds),
    }
}

fn text(passed: usize, failures: &[&Grade], untested: usize, seconds: f64) -> String {
    // What a compiler or a file's name holds must not drive the terminal.
    let inert = |text: &str| text.replace(|character: char| character.is_control() && character != '\t', "\u{fffd}");
    let (mut text, mut kinds) = (String::new(), BTreeMap::<Verdict, usize>::new());
    for Grade { name, verdict, detail, .. } in failures {
        *kinds.entry(*verdict).or_default() += 1;
        _ = writeln!(text, "FAIL {}: {}", inert(name), verdict.name());
        detail.lines().for_each(|line| _ = writeln!(text, "  {}", inert(line)));
        text.push('\n');
    }
    _ = write!(text, "{passed} passed, {} failed", failures.len());
    if !kinds.is_empty() {
        let kinds: Vec<String> = kinds.iter().map(|(verdict, count)| format!("{}: {count}", verdict.name())).collect();
        _ = write!(text, " ({})", kinds.join(", "));
    }
    if untested > 0 {
        _ = write!(text, ", {untested} skipped for want of a NAME.stdout,");
    }
    text + &format!(" in {seconds:.2} s\n")
}

fn junit(grades: &[Grade], failures: usize, untested: &[String], seconds: f64) -> String {
    let (tests, skipped) = (grades.len() + untested.len(), untested.len());
    let mut text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"rootstock\" tests=\"{tests}\" \
         failures=\"{failures}\" errors=\"0\" skipped=\"{skipped}\" time=\"{seconds:.3}\">\n"
    );
    let mut case = |name: &str, time: Duration, contents: String| {
        let (name, seconds) = (Xml(name), time.as_secs_f64());
        _ = writeln!(
            text,
            "  <testcase classname=\"rootstock\" name=\"{name}\" time=\"{seconds:.3}\">{contents}</testcase>"
        );
    };
    for Grade { name, verdict, detail, time } in grades {
        let failure = || format!("<failure type=\"{0}\" message=\"{0}\">{1}</failure>", verdict.name(), Xml(detail));
        case(name, *time, if *verdict == Verdict::Passed { String::new() } else { failure() });
    }
    untested.iter().for_each(|name| case(name, Duration::ZERO, "<skipped/>".into()));
    text + "</testsuite>\n</testsuites>\n"
}

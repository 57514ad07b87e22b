//! The qBeta programs in the manual print what their comments say.

mod runner;

use std::fs;
use std::io::Write;
use std::process::Stdio;

#[test]
fn the_programs_in_the_manual_run() {
    for page in ["qbeta", "qbeta-library", "qbeta-concurrency", "qbeta-units"] {
        let text = fs::read_to_string(format!("../../docs/{page}.md")).unwrap();
        let programs: Vec<_> = text.split("```qbeta\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        assert!(!programs.is_empty(), "{page}");
        for program in programs {
            let mut command = runner::command(env!("CARGO_BIN_EXE_rootstock"));
            command.args(["run", "--deny-warnings", "--language", "qbeta", "-"]);
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            child.stdin.take().unwrap().write_all(program.as_bytes()).unwrap();
            let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
            let wanted = program.lines().filter_map(|line| Some(line.split_once("-- expect: ")?.1));
            assert_eq!(output.lines().collect::<Vec<_>>(), wanted.collect::<Vec<_>>(), "{program}");
        }
    }
}

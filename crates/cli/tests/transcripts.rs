//! Runs the `console` blocks of Tree's pages and of `tests/tree/tools`.
//!
//! A line that starts with `$ ` is given to the shell, in the root of the repository. The lines
//! after it are what it must print, on either stream. `UPDATE=1 cargo test` writes them.

mod runner;

use std::ffi::OsStr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use tempfile::TempDir;

const PAGES: [&str; 4] = ["docs/tree.md", "docs/students.md", "docs/graders.md", "docs/ovm.md"];

fn main() -> ExitCode {
    env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).unwrap();
    let tools = fs::read_dir("tests/tree/tools").unwrap().map(|entry| entry.unwrap().path());
    let pages =
        tools.filter(|path| path.extension().is_some_and(|ending| ending == "md")).chain(PAGES.map(PathBuf::from));
    let commands = install().unwrap();
    let trials = pages.map(|page| {
        let commands = commands.path().to_owned();
        Trial::test(page.display().to_string(), move || replay(&page, &commands))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// A folder with the commands, for the shell's path.
fn install() -> Result<TempDir, Failed> {
    let commands = TempDir::new()?;
    fs::create_dir(commands.path().join("links"))?;
    let ovm = env!("CARGO_BIN_EXE_ovm");
    for (name, program) in [("rootstock", env!("CARGO_BIN_EXE_rootstock")), ("ovm", ovm), ("havm", ovm)] {
        // A link gives the program its name, and a script gives it its runner.
        let link = commands.path().join("links").join(name);
        symlink(program, &link)?;
        let start = runner::command(link);
        let words = [start.get_program()].into_iter().chain(start.get_args()).filter_map(OsStr::to_str);
        let (script, text) =
            (commands.path().join(name), format!("#!/bin/sh\nexec {} \"$@\"\n", shlex::try_join(words)?));
        fs::write(&script, text)?;
        fs::set_permissions(script, fs::Permissions::from_mode(0o755))?;
    }
    Ok(commands)
}

fn replay(page: &Path, commands: &Path) -> Result<(), Failed> {
    let (path, scratch) = (format!("{}:{}", commands.display(), env::var("PATH")?), TempDir::new()?);
    let (known, mut found, mut in_console) = (fs::read_to_string(page)?, String::new(), false);
    for line in known.lines() {
        let command = line.strip_prefix("$ ").filter(|_| in_console);
        if command.is_some() || !in_console || line == "```" {
            found.extend([line, "\n"]);
            in_console = command.is_some() || line == "```console";
        }
        if let Some(command) = command {
            let mut shell = Command::new("sh");
            shell.arg("-c").arg(format!("exec 2>&1; {command}")).env("PATH", &path).env("SCRATCH", scratch.path());
            let output = shell.stdin(Stdio::null()).output()?.stdout;
            found.extend(String::from_utf8_lossy(&output).lines().map(|line| timeless(line) + "\n"));
        }
    }
    if env::var_os("UPDATE").is_some() {
        return Ok(fs::write(page, found)?);
    }
    let differing = (1..).zip(known.lines().zip(found.lines())).find(|(_, (known, found))| known != found);
    differing.map_or(Ok(()), |(line, (known, found))| Err(format!("line {line} is\n{found}\nnot\n{known}").into()))
}

/// A line with the seconds that `rootstock test` reports set to zero.
fn timeless(line: &str) -> String {
    match (line.rsplit_once(" in ").filter(|_| line.contains(" passed, ")), line.split_once(" time=\"")) {
        (Some((counts, _)), _) => format!("{counts} in 0.00 s"),
        (_, Some((before, after))) => format!("{before} time=\"0{}", after.trim_start_matches(|digit| digit != '"')),
        _ => line.into(),
    }
}

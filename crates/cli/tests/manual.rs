//! Runs the examples of the README, of the manual and of `tests/tree/tools`, each page in a folder of its own.
//!
//! | block | what must hold |
//! |---|---|
//! | `console` | A line that starts with `$ ` is given to the shell, and prints the lines after it. `UPDATE=1 cargo test` writes them. |
//! | `sh` | Each line that uses `rootstock` ends with status 0, or with the one in its comment `# exits with N`. |
//! | `qbeta`, `rasm` | The program draws no warning, and prints what its comments `expect: TEXT` say. |
//!
//! Commands that need more than this repository stand in a `shell` block.

mod runner;

use std::ffi::OsStr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use tempfile::TempDir;
use walkdir::WalkDir;

/// What the examples may read.
const COPIED: [&str; 4] = ["docs", "examples", "tests", "LICENSE"];

/// Their commands take minutes.
const PAGES_LEFT_OUT: [&str; 2] = ["docs/performance.md", "docs/testing.md"];

fn main() -> ExitCode {
    env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).unwrap();
    let files = ["README.md", "docs", "tests/tree/tools"].into_iter().flat_map(WalkDir::new);
    let pages = files.map(|entry| entry.unwrap().into_path()).filter(|path| {
        path.extension().is_some_and(|ending| ending == "md") && !PAGES_LEFT_OUT.map(Path::new).contains(&&**path)
    });
    let commands = install().unwrap();
    let trials = pages.map(|page| {
        let commands = commands.path().to_owned();
        Trial::test(page.display().to_string(), move || Reader::new(&commands)?.follow(&page))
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

/// Someone who follows a page, in a copy of the repository's examples.
struct Reader {
    folder: TempDir,
    scratch: TempDir,
    path: String,
}

impl Reader {
    fn new(commands: &Path) -> Result<Reader, Failed> {
        let folder = TempDir::new()?;
        for entry in COPIED.into_iter().flat_map(WalkDir::new) {
            let path = entry?.into_path();
            let copy = folder.path().join(&path);
            if path.is_dir() { fs::create_dir(copy)? } else { _ = fs::copy(path, copy)? }
        }
        Ok(Reader { folder, scratch: TempDir::new()?, path: format!("{}:{}", commands.display(), env::var("PATH")?) })
    }

    /// The status of a command, and what it prints on either stream.
    fn enter(&self, command: &str) -> Result<(Option<i32>, String), Failed> {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("exec 2>&1; {command}")).current_dir(&self.folder).stdin(Stdio::null());
        let ended = shell.env("PATH", &self.path).env("SCRATCH", self.scratch.path()).output()?;
        Ok((ended.status.code(), String::from_utf8_lossy_owned(ended.stdout)))
    }

    fn follow(&self, page: &Path) -> Result<(), Failed> {
        let (known, mut found) = (fs::read_to_string(page)?, String::new());
        let mut lines = known.split_inclusive('\n');
        while let Some(line) = lines.next() {
            found += line;
            let Some(language) = line.trim_end().strip_prefix("```") else { continue };
            let mut block: String = lines.by_ref().take_while(|&line| line != "```\n").collect();
            match language {
                "console" => block = self.replay(&block)?,
                "sh" => self.try_commands(&block)?,
                "qbeta" | "rasm" => self.try_program(language, &block)?,
                _ => {}
            }
            found.extend([&block, "```\n"]);
        }
        if env::var_os("UPDATE").is_some() && found != known {
            return Ok(fs::write(page, found)?);
        }
        let differing = (1..).zip(known.lines().zip(found.lines())).find(|(_, (known, found))| known != found);
        differing.map_or(Ok(()), |(line, (known, found))| Err(format!("line {line} is\n{found}\nnot\n{known}").into()))
    }

    /// The commands of a transcript, each with what it prints now.
    fn replay(&self, transcript: &str) -> Result<String, Failed> {
        let mut found = String::new();
        for command in transcript.lines().filter_map(|line| line.strip_prefix("$ ")) {
            found.extend(["$ ", command, "\n"]);
            found.extend(self.enter(command)?.1.lines().map(|line| timeless(line) + "\n"));
        }
        Ok(found)
    }

    fn try_commands(&self, block: &str) -> Result<(), Failed> {
        let folder = block.lines().find(|line| line.starts_with("cd ")).unwrap_or(":");
        for line in block.lines().filter(|line| line.starts_with("rootstock ") || line.contains("| rootstock ")) {
            let wanted = line.split_once("# exits with ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
            let (status, said) =
                self.enter(&format!("{folder}; {}", line.replace("&& ./", &format!("&& {} ./", runner::name()))))?;
            if status != wanted.or(Some(0)) {
                return Err(format!("{line}\nends with {status:?}:\n{said}").into());
            }
        }
        Ok(())
    }

    fn try_program(&self, language: &str, program: &str) -> Result<(), Failed> {
        fs::write(self.scratch.path().join("program"), program)?;
        let (status, said) = self.enter(&format!("rootstock run --language {language} - < \"$SCRATCH/program\""))?;
        let wanted = program.lines().filter_map(|line| Some(line.split_once(" expect: ")?.1));
        if status == Some(0) && said.lines().eq(wanted) {
            Ok(())
        } else {
            Err(format!("{program}prints\n{said}").into())
        }
    }
}

/// A line with the seconds that `rootstock test` reports set to zero.
fn timeless(line: &str) -> String {
    match (line.rsplit_once(" in ").filter(|_| line.contains(" passed, ")), line.split_once(" time=\"")) {
        (Some((counts, _)), _) => format!("{counts} in 0.00 s"),
        (_, Some((before, after))) => format!("{before} time=\"0{}", after.trim_start_matches(|digit| digit != '"')),
        _ => line.into(),
    }
}

//! A long run of random programs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{fs, io, panic};

use clap::Parser;
use rootstock_random::Program;

/// Checks that every way of running a random program gives the same.
#[derive(Parser)]
struct Arguments {
    /// How many programs
    count: u64,
    /// The first seed
    #[arg(long, default_value = "0")]
    from: u64,
    /// Compare this command, such as "/usr/bin/rootstock run", in place of the engines in this process
    #[arg(long, value_name = "COMMAND")]
    via: Option<String>,
    /// Where each program is kept until it has passed, so that one which crashes or hangs is left too
    #[arg(long, default_value = "target/random")]
    folder: PathBuf,
}

fn main() -> io::Result<ExitCode> {
    let Arguments { count, from, via, folder } = Arguments::parse();
    let via =
        via.map(|via| shlex::split(&via).ok_or(io::Error::other("a quote in `--via` is not closed"))).transpose()?;
    fs::create_dir_all(&folder)?;
    let (mut endings, mut faults) = (BTreeMap::<_, BTreeMap<_, u64>>::new(), 0);
    for seed in from..from + count {
        let program = Program::new(seed);
        let path = folder.join(&program.name);
        fs::write(&path, &program.text)?;
        let checked = panic::catch_unwind(|| match via.as_deref() {
            Some([name, arguments @ ..]) => {
                let mut command = Command::new(name);
                command.args(arguments);
                program.check_command(command, &folder)
            }
            _ => program.check(),
        });
        match checked.unwrap_or_else(|_| Err("a panic".into())) {
            Ok(ending) => {
                *endings.entry(program.name.replace(&seed.to_string(), "*")).or_default().entry(ending).or_default() +=
                    1;
                fs::remove_file(path)?;
            }
            Err(fault) => {
                faults += 1;
                println!("{}, with --memory-size {}: {fault}\n", path.display(), program.memory_size);
            }
        }
    }
    endings.iter().for_each(|(family, endings)| println!("{family:20} {endings:?}"));
    println!("{faults} of {count} programs differ");
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

//! OVM's command line. It follows OCaml's rules, where a long option may have a single dash.

use std::ffi::OsString;
use std::path::PathBuf;

use super::MEMORY_BYTES;

/// What OVM of 2024 gave the stack of its [`MEMORY_BYTES`].
const STACK_BYTES: u64 = 16384;

const HELP: &str = "\
Usage: ovm [OPTIONS] FILE

Runs a Tree program (HIR or LIR). An option may have one dash or two.

  --show-ast       Print the program before running it
  --quiet          Show only the message of an error
  --memory-size N  Bytes of heap and stack together [default: 81920]
  --heap-size N    Instead, the heap's share [default: 65536]
  --stack-size N   ... and the stack's [default: 16384]
  --trace          Print each step, and the program's output last
  --lin            Turn the program into LIR first
  --lir            Refuse a program that is not LIR
  --unsafe         Skip the static checks
  --ssa            Check that each temp is set in one place, and do not run
  --version        Print the version
  -help, --help    Print this

Example: ovm --lir sort.lir < numbers.txt
To find out why an output is wrong, see `rootstock --help`.
";

#[derive(Default)]
pub struct Options {
    pub path: PathBuf,
    pub memory_size: u64,
    pub show_ast: bool,
    pub quiet: bool,
    pub trace: bool,
    pub lin: bool,
    pub lir: bool,
    pub is_unsafe: bool,
    pub ssa: bool,
}

pub enum Request {
    Run(Options),
    Print(String),
}

pub fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Request, String> {
    let (mut options, mut path) = (Options::default(), None);
    let (mut whole, mut heap, mut stack) = (None, MEMORY_BYTES - STACK_BYTES, STACK_BYTES);
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let Some(option) = text.strip_prefix("--").or(text.strip_prefix('-')).filter(|_| text != "-") else {
            path = Some(word);
            continue;
        };
        let (name, attached) =
            option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value.into())));
        let mut bytes = |attached: Option<OsString>| {
            let value = attached.or_else(|| words.next()).unwrap_or_default();
            let number = value.to_str().and_then(|digits| digits.parse::<u64>().ok());
            number.ok_or_else(|| format!("`--{name}` needs a number of bytes, not `{}`", value.display()))
        };
        match (name, attached) {
            ("memory-size", value) => whole = Some(bytes(value)?),
            ("heap-size", value) => heap = bytes(value)?,
            ("stack-size", value) => stack = bytes(value)?,
            ("show-ast", None) => options.show_ast = true,
            ("quiet", None) => options.quiet = true,
            ("trace", None) => options.trace = true,
            ("lin", None) => options.lin = true,
            ("lir", None) => options.lir = true,
            ("unsafe", None) => options.is_unsafe = true,
            ("ssa", None) => options.ssa = true,
            ("", None) => path = words.by_ref().last().or(path),
            ("help" | "h", None) => return Ok(Request::Print(HELP.into())),
            ("version", None) => {
                return Ok(Request::Print(format!(
                    "OVM 0.1\nRootstock {} stands in for it.\n",
                    env!("CARGO_PKG_VERSION")
                )));
            }
            _ => return Err(format!("unknown option `{text}`; `ovm --help` lists the options")),
        }
    }
    let path = path.ok_or("no filename specified; `ovm --help` shows the usage")?.into();
    Ok(Request::Run(Options { path, memory_size: whole.unwrap_or(heap.saturating_add(stack)), ..options }))
}

//! The `rootstock-runtime` executable, into a copy of which `rootstock build` puts a program.

fn main() -> std::process::ExitCode {
    rootstock_cli::standalone()
}

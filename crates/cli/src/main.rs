//! The `rootstock` command.

fn main() -> std::process::ExitCode {
    rootstock_cli::rootstock()
}

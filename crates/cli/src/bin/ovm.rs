//! The `ovm` command, which is `havm` under that name.

fn main() -> std::process::ExitCode {
    rootstock_cli::ovm()
}

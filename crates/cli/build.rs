//! Links the unwinder statically on Linux: loading it as a shared library is a tenth of the time
//! that a tiny program takes.

fn main() {
    let target = |key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
    }
    println!("cargo::rerun-if-changed=build.rs");
}

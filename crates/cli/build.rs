//! Spares a tiny program the work of Linux's dynamic loader, which would take longer than it does.

fn main() {
    let target = |key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        // The unwinder would be one more shared library.
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
        // At a fixed address, the tables of Cranelift and the disassemblers need no relocating.
        for command in ["rootstock", "ovm"] {
            println!("cargo::rustc-link-arg-bin={command}=-no-pie");
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}

//! Compiles the library that `record` and `run` inject. `cargo install` installs no library, so the binary carries it.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/record/injected");
    println!("cargo::rerun-if-changed=src/record/wire.rs");
    // The build's id names its entries in the cache, and its copies on other machines.
    println!("cargo::rustc-link-arg=-Wl,--build-id");
    let variable = |name| env::var_os(name).expect("cargo sets it");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([
        "src/record/injected/lib.rs",
        "--crate-name=warpdial_injected",
        "--crate-type=cdylib",
        "--edition=2024",
    ]);
    rustc.args(["-Copt-level=2", "-Clto", "-Cstrip=symbols"]).arg("--target").arg(variable("TARGET"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    rustc.arg("-o").arg(Path::new(&variable("OUT_DIR")).join("injected.so"));
    assert!(rustc.status().expect("rustc runs").success(), "the injected library does not compile");
}

//! Has the linker make a release's programs smaller, which takes no time. Most of the daemon's memory is its own code.
//!
//! Not every linker has these options, and not every C library can load the result, so each is tried first.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const LINKER_OPTIONS: [&str; 2] = [
    // Keeps one of each set of identical functions, of which generic code makes many. It needs LLD, gold or mold.
    "-Wl,--icf=all",
    // Packs the megabytes of relocations that each start reads. It needs glibc 2.36.
    "-Wl,-z,pack-relative-relocs",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=packaging/build.rs");
    // A program for another machine could not be tried here.
    if env::var("PROFILE")? != "release" || env::var("TARGET")? != env::var("HOST")? {
        return Ok(());
    }
    for option in LINKER_OPTIONS {
        if works(option)? {
            println!("cargo:rustc-link-arg-bins={option}");
        }
    }
    Ok(())
}

/// Whether an empty program that is linked with `option` runs.
fn works(option: &str) -> Result<bool, Box<dyn Error>> {
    let program = Path::new(&env::var("OUT_DIR")?).join("empty");
    let source = program.with_extension("rs");
    fs::write(&source, "fn main() {}")?;

    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={option}")).arg(&source).arg("-o").arg(&program);
    Ok(rustc.output()?.status.success() && Command::new(program).output().is_ok_and(|run| run.status.success()))
}

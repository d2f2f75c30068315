//! warpdial toggles CUDA compile options, shows what they did to the PTX and SASS, and times the variants.
//!
//! The stable interface is the command line and its JSON. This library exists to carry the binary.
//! Modules are listed from the top layer down, and each imports only from those below it.

#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(test)]
mod samples;

mod cli;

mod tui;

mod report;

mod engine;

mod bench;
mod record;

mod gpu;

mod compile;

mod source;

mod project;

mod launch;
mod toolchain;

mod analysis;
mod binary;
mod options;

mod asm;

mod support;

/// Runs warpdial with this process's arguments.
pub fn run() -> std::process::ExitCode {
    cli::main()
}

/// The same cases on every run, so that a property test never fails by chance.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

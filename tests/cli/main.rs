//! Black-box tests of the commands, with the real compilers.

mod bench;
mod build;
mod cache;
mod check;
mod diff;
mod effects;
mod harness;
mod imports;
mod init;
mod inputs;
mod saved;
mod tui;
mod tune;

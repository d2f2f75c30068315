//! Black-box tests of the commands, with the real compilers.

mod bench;
mod build;
mod cache;
mod check;
mod diff;
mod effects;
mod harness;
mod init;
mod tui;
mod tune;

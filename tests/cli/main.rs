//! Black-box tests of the commands, with the real compilers.

mod asked_for;
mod assemblers;
mod bench;
mod build;
mod cache;
mod check;
mod diff;
mod effects;
mod export;
mod golden;
mod harness;
mod imports;
mod init;
mod inputs;
mod layers;
mod libdevice;
mod options;
mod output;
mod saved;
mod signatures;
mod stored;
mod toolchains;
mod tui;
mod tune;

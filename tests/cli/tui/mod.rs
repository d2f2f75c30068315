//! The TUI, driven through a pseudo-terminal.

mod code;
mod editing;
mod endings;
mod feel;
mod picture;
mod screen;
mod snapshots;
mod the_loop;

//! The TUI, driven through a pseudo-terminal.

mod code;
mod editing;
mod endings;
mod feel;
mod screen;
mod the_loop;

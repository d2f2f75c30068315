//! The TUI, driven through a pseudo-terminal.

mod code;
mod default_kernel;
mod editing;
mod elsewhere;
mod endings;
mod feel;
mod figures;
mod kernels_and_files;
mod large_files;
mod list;
mod machines;
mod overrides;
mod past;
mod picture;
mod recordings;
mod room;
mod saving;
mod screen;
mod snapshots;
mod status;
mod stored;
mod the_loop;
mod unknowns;
mod watching;

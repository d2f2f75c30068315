//! The terminal UI: messages go into `update`, which changes the `state`; `view` draws it; `runtime` does the work.

mod action;
mod builds;
mod code;
mod config;
mod cursor;
mod editor;
mod effect_map;
mod errands;
mod gpu;
mod highlight;
mod jobs;
mod keymap;
mod layout;
mod message;
mod options_pane;
mod overlay;
mod pages;
mod run;
mod runtime;
mod state;
mod sweep;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod variants;
mod view;

pub use run::{Start, run};

//! What the installer's overlay shows while a toolchain is fetched, and afterwards.

use std::path::PathBuf;

use super::sheets::sheet;
use super::state::{Content, Overlay};
use crate::support::diagnostic::Result;
use crate::support::progress::Progress;
use crate::tui::app::State;

pub fn show_install_progress(state: &mut State, progress: Progress) {
    if let Some(Overlay::Install(shown)) = &mut state.overlay {
        *shown = Some(progress);
    }
}

pub fn end_install(state: &mut State, result: Result<PathBuf>) {
    match result {
        Ok(folder) => {
            state.overlay = None;
            state.builds.outdate();
            state.say(format!("installed in {}", folder.display()));
        }
        Err(error) => {
            let mut lines = Vec::new();
            for diagnostic in error.diagnostics {
                lines.push(diagnostic.message);
                lines.extend(diagnostic.context);
            }
            state.overlay = Some(sheet("Not installed", Content::Text(lines)));
        }
    }
}

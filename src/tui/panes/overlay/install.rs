//! What the installer's overlay shows while a toolchain is fetched, and afterwards.

use super::sheets::sheet;
use super::state::{Content, Overlay};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::progress::Progress;
use crate::toolchain::install::Installed;
use crate::tui::app::State;

pub fn show_install_progress(state: &mut State, progress: Progress) {
    if let Some(Overlay::Install(installer)) = &mut state.overlay {
        installer.progress = Some(progress);
    }
}

pub fn end_install(state: &mut State, result: Result<Installed>) {
    match result {
        Ok(Installed { folder, warning }) => {
            state.overlay = warning.map(|warning| sheet_of("Installed without nvcc", vec![warning]));
            state.builds.outdate();
            state.say(format!("installed in {}", folder.display()));
        }
        Err(error) => state.overlay = Some(sheet_of("Not installed", error.diagnostics)),
    }
}

fn sheet_of(title: &str, diagnostics: Vec<Diagnostic>) -> Overlay {
    let mut lines = Vec::new();
    for diagnostic in diagnostics {
        lines.push(diagnostic.message);
        lines.extend(diagnostic.context);
    }
    sheet(title, Content::Text(lines))
}

//! The kinds of overlay.

use tui_input::Input;

use super::picker::Picker;
use super::prompts::Question;
use crate::support::progress::Progress;
use crate::support::release::Release;
use crate::tui::widgets::editor::Editor;

pub enum Overlay {
    Sheet(Sheet),
    Picker(Picker),
    Prompt(Question, Input),
    Project(ProjectEditor),
    /// This offers to install a toolchain, and then shows the progress.
    Install(Installer),
}

pub struct Installer {
    /// This one suits the driver and the target.
    pub release: Release,
    /// The machine has no toolchain at all, and not just none for the target.
    pub is_first: bool,
    /// There is none until the user has agreed.
    pub progress: Option<Progress>,
}

/// Text to read and scroll.
pub struct Sheet {
    pub(super) title: String,
    pub(super) content: Content,
    pub(super) top: usize,
}

pub enum Content {
    Help,
    Text(Vec<String>),
}

pub struct ProjectEditor {
    pub(super) editor: Editor,
    /// The file had this text when the editor opened.
    pub(super) opened_text: Option<String>,
    /// Saving a draft starts the benchmark.
    pub is_draft: bool,
    /// There is one while the command of a program to record is asked for.
    pub(super) command: Option<Input>,
}

impl Overlay {
    /// Gives the keys that the footer names, each with a word. They cannot be rebound.
    pub fn hints(&self) -> &'static [(&'static str, &'static str)] {
        match self {
            // The prompt itself stands in their place.
            Self::Prompt(..) | Self::Project(ProjectEditor { command: Some(_), .. }) => &[],
            Self::Picker(_) => &[("↑↓", "move"), ("enter", "choose"), ("esc", "close")],
            Self::Sheet(_) => &[("↑↓", "scroll"), ("esc", "close")],
            Self::Project(project) if project.is_draft => {
                &[("ctrl-s", "save and benchmark"), ("ctrl-r", "record your program"), ("esc", "discard")]
            }
            Self::Project(_) => &[("ctrl-s", "save"), ("esc", "discard")],
            Self::Install(Installer { progress: None, .. }) => {
                &[("enter", "install"), ("esc", "not now"), ("q", "quit")]
            }
            Self::Install(_) => &[("q", "quit; the next try goes on from here")],
        }
    }
}

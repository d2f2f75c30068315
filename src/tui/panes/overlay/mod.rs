//! What can lie over the panes and take the keys: the help, pickers, prompts, the project file's editor and the
//! installer. There is one at a time.

mod choices;
mod install;
mod picker;
mod project;
mod prompts;
mod record;
mod sheets;
mod state;
mod update;
mod view;

pub use choices::{
    open_commits, open_exports, open_files, open_kernels, open_palette, open_templates, open_values, take_commits,
    take_files, take_kernels,
};
pub use install::{end_install, show_install_progress};
pub use project::{open_project, show_mistake_in_project};
pub use prompts::{Question, ask};
pub use record::end_recording;
pub use sheets::{open_help, show_export};
pub use state::{Installer, Overlay};
pub use update::{click, paste, press};
pub use view::draw;

//! `warpdial [FILE]`.

use std::io::IsTerminal;
use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use super::outcome::Outcome;
use super::shared::{self, Global, Open};
use crate::engine::Opening;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::tui::Start;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/examples");
const FIRST_EXAMPLE: &str = "nbody.cu";

#[derive(Default, PartialEq, clap::Args)]
pub struct Args {
    /// A .cu, .cuh, .ptx, .ll, .cubin or .warpdial.toml file to open in the TUI [default: a bundled example]
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// The variant to start on
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// The GPU to time on, by number or UUID [default: the first]
    #[arg(long)]
    gpu: Option<String>,
    #[command(flatten)]
    open: Open,
}

impl Args {
    /// Whether none of these was given.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn run(self, global: &Global) -> Result<Outcome> {
        if global.json || !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(Error::input(
                "the TUI needs a terminal; scripts use `warpdial build FILE` and the other commands",
            ));
        }
        let opening = Opening { gpu: self.gpu, keep_headers: true, ..self.open.opening()? };
        let workspace = shared::open(global.machine()?, &self.file.map_or_else(example, Ok)?, opening, global)?;
        files::read(&workspace.input.source)?;
        let variant = self.variant.map(|name| workspace.project.variant(&name)).transpose()?;
        let colours = global.colours(&std::io::stdout());
        crate::tui::run(workspace, Start { variant: variant.map(|variant| variant.name), colours })?;
        Ok(Outcome::default())
    }
}

/// The examples are real files in the data folder, so that they can be edited. An edited one is left alone.
fn example() -> Result<PathBuf> {
    let folder = files::data_folder().join("examples");
    let _ = std::fs::create_dir_all(&folder);
    for file in EXAMPLES.files().filter(|file| !folder.join(file.path()).exists()) {
        files::write_atomically(&folder.join(file.path()), file.contents())?;
    }
    Ok(folder.join(FIRST_EXAMPLE))
}

//! `warpdial [FILE]`.

mod child;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use child::Recorder;
use include_dir::{Dir, include_dir};

use super::outcome::Outcome;
use super::scan::{self, Against};
use super::shared::{self, Global, Open};
use crate::compile::SourceLanguage;
use crate::engine::scan::{Selection, is_project};
use crate::engine::sweep::{Sweep, saved};
use crate::engine::{Opening, Workspace};
use crate::gpu::{GpuUse, via};
use crate::options::Settings;
use crate::project::{BASE, Consent, Variant};
use crate::record::Index;
use crate::support::diagnostic::{Error, Result};
use crate::support::{files, own_program};
use crate::tui::Start;
use crate::tui::scan::{self as list, Recorded};

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/examples");
const FIRST_EXAMPLE: &str = "nbody.cu";

#[derive(Default, PartialEq, clap::Args)]
pub struct Args {
    /// A source or a project file to open in the TUI, or a folder of sources or of recordings, a
    /// compile_commands.json or a binary to list the kernels of, or a saved sweep [default: a bundled example]
    #[arg(value_hint = clap::ValueHint::AnyPath)]
    file: Option<PathBuf>,
    /// The variant to start on
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// The GPU to time on, by number or UUID [default: the first]
    #[arg(long)]
    gpu: Option<String>,
    #[command(flatten)]
    against: Against,
    /// The list of kernels gives this to the warpdial that it starts for a row
    #[arg(long, hide = true)]
    row: Option<String>,
    /// The list of a recorded program gives this project file to the warpdial that it starts for a row
    #[arg(long, hide = true)]
    recorded: Option<PathBuf>,
    #[command(flatten)]
    open: Open,
}

impl Args {
    /// Whether none of these was given.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn run(mut self, global: &Global) -> Result<Outcome> {
        if global.json || !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
            return Err(Error::input(
                "the TUI needs a terminal; scripts use `warpdial build FILE` and the other commands",
            ));
        }
        if let Some(project) = self.recorded.take() {
            // `-k` was the list's filter.
            (self.file, self.open) = (Some(project), self.open.without_kernel());
        }
        let (open, has_all_targets) = self.open.without_all_targets();
        let opening = Opening { gpu: self.gpu.clone(), keep_headers: true, tries_options: true, ..open.opening()? };
        let machine = global.machine()?.using_gpu_for(GpuUse::Interactive);
        if let Some(row) = &self.row {
            let Selection { address, symbol, sides } =
                serde_json::from_str(row).map_err(|error| Error::input(format!("--row: {error}")))?;
            let workspace = shared::open(machine, &address.file, address.opening(opening), global)?;
            workspace.require_source()?;
            return self.show(workspace, sides, symbol, None, global);
        }
        let file = self.file.clone().map_or_else(example, Ok)?;
        if saved::is_sweep(&file) {
            let (sweep, source) = open_sweep(&file, global)?;
            return self.show(
                shared::open(machine, &source, opening, global)?,
                [None, None],
                None,
                Some(sweep),
                global,
            );
        }
        if Index::is_in(&file) {
            list::run_recorded(Recorded::read(&file)?, self.list_start(&child::open_recorded, global))?;
            return Ok(Outcome::default());
        }
        if has_all_targets || self.against.baseline.is_some() || is_project(&file) {
            return self.list(file, global);
        }
        let workspace = shared::open(machine, &file, Opening { tries_options: false, ..opening }, global)?;
        workspace.require_source()?;
        if self.needs_list(&workspace) {
            return self.list(file, global);
        }
        let selected = workspace.project.variant(self.variant.as_deref().unwrap_or(BASE))?;
        let past = self.against.revision()?;
        let earlier = past.revision().map(|revision| Variant {
            name: revision.into(),
            settings: past.over(&selected.settings),
            ..selected.clone()
        });
        self.show(workspace.trying_options(), [earlier, Some(selected)], None, None, global)
    }

    /// A binary opens at once if it is a cubin, or if its kernel or its module has been named.
    fn needs_list(&self, workspace: &Workspace) -> bool {
        if workspace.input.language != SourceLanguage::Binary {
            return false;
        }
        let is_cubin = files::has_extension(&workspace.input.source, &["cubin"]);
        let is_named = workspace.kernel.is_some() || workspace.base.kernel().or(workspace.base.module()).is_some();
        !(is_cubin || is_named || workspace.project.text.is_some())
            || workspace.has_several_modules(&Settings::default())
    }

    fn list(&self, path: PathBuf, global: &Global) -> Result<Outcome> {
        if let Some(name) = &self.variant {
            return Err(Error::input(format!("--variant {name} is for one file; name that, or a kernel with -k")));
        }
        let mut request = scan::request(&self.open, &Settings::default(), global)?;
        request.opening.gpu.clone_from(&self.gpu);
        // The list has no place for a login or a queue, so a far GPU's target is settled before it opens.
        if request.machine.host.command().is_some() {
            request.machine.host.attached_arch();
        }
        let survey = self.against.survey(&[path], request, global)?;
        via::listen(|_, _| {});
        list::run(survey, self.list_start(&child::open_row, global))?;
        Ok(Outcome::default())
    }

    fn list_start<'a, S: ?Sized>(&'a self, open: &'a dyn Fn(&S) -> Result<()>, global: &Global) -> list::Start<'a, S> {
        list::Start {
            filter: self.open.kernel().unwrap_or_default(),
            colours: global.colours(&std::io::stdout()),
            open,
        }
    }

    fn show(
        &self,
        workspace: Workspace,
        sides: [Option<Variant>; 2],
        kernel: Option<String>,
        sweep: Option<Sweep>,
        global: &Global,
    ) -> Result<Outcome> {
        let recorder = Recorder {
            warpdial: own_program::PATH.into(),
            home: PathBuf::new(),
            global: global.for_child(),
            gpu: self.gpu.clone(),
            via: global.via.first().cloned(),
        };
        let record = Box::new(move |request: &_| recorder.record_and_open(request));
        crate::tui::run(
            workspace,
            Start { sides, kernel, sweep, colours: global.colours(&std::io::stdout()), record },
        )?;
        Ok(Outcome::default())
    }
}

/// A sweep and its source. One from another machine gets the file of that name beside it or in the working folder, and
/// its table can be read even if there is none.
fn open_sweep(file: &Path, global: &Global) -> Result<(Sweep, PathBuf)> {
    let sweep = Sweep::read(file)?;
    // A key turns any row into a variant, which is then compiled.
    let mut consent = Consent::for_settings(&files::absolute(file), &sweep.base);
    let reduced = sweep.reduced.iter().map(|reduced| &reduced.settings);
    for settings in sweep.variants.iter().map(|row| &row.settings).chain(reduced) {
        consent.wishes.extend(Consent::for_settings(file, settings).wishes);
    }
    super::consent::asking(global, || consent.check())?;

    let source = PathBuf::from(&sweep.source);
    let name = files::name(&source);
    let places = [source.clone(), file.with_file_name(&name), name.into()];
    Ok((sweep, places.into_iter().find(|place| place.exists()).unwrap_or(source)))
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

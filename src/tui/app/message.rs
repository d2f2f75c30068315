//! What comes into `update`, and what it asks the runtime to do.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::Event;

use super::comparisons::ComparisonId;
use crate::asm::Kernel;
use crate::bench::Mode;
use crate::engine::export::{Export, Format};
use crate::engine::profile::Profiles;
use crate::engine::sweep::{self, Sweep, SweepAxis};
use crate::engine::{Compiled, Workspace};
use crate::gpu::via::{LinkEvent, Login};
use crate::gpu::{Device, Reading};
use crate::options::{Settings, Value};
use crate::project::import::Imported;
use crate::project::{Edits, Variant};
use crate::source::history::git::LogEntry;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;
use crate::support::progress::Progress;
use crate::support::release::Release;
use crate::toolchain::install::Installed;
use crate::tui::panes::code::{CodeComparison, SourceFile, SourcePlace};
use crate::tui::panes::log::MacroCheck;
use crate::tui::panes::options::{OutlineId, SourceOutline};
use crate::tui::panes::timing::{LaunchQuery, Timings};
use crate::tui::panes::variants::past::Pinning;
use crate::tui::theme::Theme;

pub enum Message {
    Input(Event),

    // These answer tasks.
    Compiled {
        epoch: u64,
        own: Settings,
        result: Result<Compiled>,
        took: Duration,
    },
    MacrosChecked(MacroCheck, Vec<Diagnostic>),
    Compared(ComparisonId, Arc<CodeComparison>),
    Outlined(OutlineId, SourceOutline),
    LaunchPlanned(LaunchQuery, Result<ContentHash>),

    /// A file has been saved. With an `error`, the workspace has the project file as it was last read without one.
    Reopened {
        workspace: Option<Arc<Workspace>>,
        error: Option<Error>,
        /// A file that a build had read has changed, and not only the project file.
        has_edits: bool,
    },

    // These answer operations.
    VariantsSaved(Result<Arc<Workspace>>),
    ProjectWritten(Result<Arc<Workspace>>),
    SourceRead(Arc<SourceFile>, Option<u32>),
    CommandRead(String, Result<Imported>),
    ThemeRead(String, Result<Theme>),
    FilesListed(Vec<PathBuf>),
    KernelsListed(Vec<Kernel>),
    CommitsListed(Result<Vec<LogEntry>>),
    /// This has the value of `revision` that names the pin.
    Pinned(Variant, Pinning, String),
    ToolchainsListed(Vec<Value>),
    Installing(Progress),
    Installed(Result<Installed>),
    Exported(Result<Export>),
    Drafted(Result<String>),
    /// This has the project file or the folder that the user has been shown.
    Recorded(Result<PathBuf>),
    Gpu(Box<GpuEvent>),
    Said(String),
    Failed(Error),
    /// The syntax colours are ready.
    Redraw,
}

pub enum GpuEvent {
    Found(Result<Device>),
    Read(Reading),
    Link(LinkEvent),
    /// The link has led to another kind of GPU than the one that is compiled for.
    Changed(Diagnostic),
    /// This tells how far a benchmark or a profile has got.
    Progress(Progress),
    BenchmarkEnded(Result<Timings>),
    /// A profile has its stalls, and goes on to count.
    StallsSampled(ComparisonId, Profiles),
    ProfileEnded(ComparisonId, Result<Profiles>),
    Sweep(sweep::Event),
    SweepEnded(Result<Sweep>),
    /// This is the sweep that was saved last for this source, or a later look at a Slurm job.
    SavedSweep(Result<Sweep>),
}

pub enum Operation {
    Quit,
    Suspend,
    /// Redraws the screen, and opens the workspace again.
    Refresh,
    /// Opens the user's editor at the first of these places that is in a file.
    Edit(Vec<SourcePlace>),
    Copy(String),

    /// Writes these edits to the project file of this workspace.
    SaveVariants(Arc<Workspace>, Edits),
    /// Replaces the project file's text, if the new one is valid.
    WriteProject(String),
    KeepUnsaved {
        before: Edits,
        now: Edits,
    },
    /// Stores the symbol of the kernel to open on the next time.
    KeepLastKernel(String),
    /// Opens the workspace again with these include folders before the others.
    AddIncludeFolders(Vec<PathBuf>),

    ReadSource(SourcePlace),
    /// Reads an nvcc line, and any options file that it names.
    ReadCommand(String),
    ReadTheme(String),
    /// Lists the sources near this one.
    ListFiles(PathBuf),
    /// Lists the kernels that these own settings compile to in this workspace.
    ListKernels(Arc<Workspace>, Settings),
    /// Lists the commits that changed the sources of the variant with these own settings.
    ListCommits(Arc<Workspace>, Settings),

    Pin(Arc<Workspace>, Variant, Pinning),
    /// Writes the files of `pin` back. `revision` names the pin of what they hold now, which is the variant `backup`.
    Restore {
        workspace: Arc<Workspace>,
        pin: Variant,
        revision: String,
        backup: String,
    },

    Install(Release),
    WriteSweep(Box<Sweep>, PathBuf),
    /// Reads the sweep of the Slurm job in this folder again, after a pause.
    LookAgainAt(PathBuf),
    Export(Arc<Workspace>, Variant, Format),
    /// Drafts the project file, with a launch for this kernel.
    Draft(Arc<Workspace>, Box<Compiled>),
    /// Lends the terminal to record a program, and then to show the recording.
    Record(RecordRequest),
    /// Lends the terminal to the command that the GPU lies behind, until that has got through.
    LogIn(Login),
    Gpu(GpuOrder),
}

pub struct RecordRequest {
    /// This is the kernel's symbol or its name.
    pub kernel: String,
    pub include: Vec<PathBuf>,
    /// This is the program and its arguments.
    pub command: Vec<String>,
}

/// It does an [`Operation::Record`], and comes back when the user quits the recording.
pub type Record = Box<dyn Fn(&RecordRequest) -> Result<PathBuf>>;

pub struct GpuOrder {
    pub workspace: Arc<Workspace>,
    pub work: GpuWork,
    pub mode: Mode,
    pub cancel: Cancel,
}

pub enum GpuWork {
    /// `launched` are the `variants` with their kernels named.
    Benchmark { variants: Vec<Variant>, launched: Vec<Variant> },
    /// These are the sides of the comparison `id`, A first, each with the kernel on the screen as its only one.
    Profile { id: ComparisonId, sides: Vec<(Variant, Compiled)> },
    /// A sweep that is not timed ranks by an estimate from the code.
    Sweep { axes: Vec<SweepAxis>, is_timed: bool },
}

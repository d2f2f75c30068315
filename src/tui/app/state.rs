//! All that the screen is drawn from.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::activity::Activity;
use super::builds::{BuildStatus, Builds};
use super::comparisons::Comparisons;
use super::default_kernel::DefaultKernel;
use super::link::LinkState;
use super::message::{GpuOrder, GpuWork, Operation};
use crate::asm::Kernel;
use crate::engine::Workspace;
use crate::gpu::{Device, Reading};
use crate::options::Settings;
use crate::project::Edits;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::Cancel;
use crate::support::progress::Progress;
use crate::tui::action::{Action, Scope};
use crate::tui::config::Config;
use crate::tui::panes::code::{self, CodePane};
use crate::tui::panes::log::LogPane;
use crate::tui::panes::options::OptionsPane;
use crate::tui::panes::overlay::Overlay;
use crate::tui::panes::profile::ProfilePane;
use crate::tui::panes::sweep::SweepPane;
use crate::tui::panes::timing::TimingPane;
use crate::tui::panes::unassembled::UnassembledPane;
use crate::tui::panes::variants::{Variants, VariantsPane};
use crate::tui::theme::Role;

pub struct State {
    /// This is the workspace as the project file and the command line have it.
    pub saved: Arc<Workspace>,
    /// This is derived from it, with the base and the kernel as the user has edited them.
    pub workspace: Arc<Workspace>,
    /// This says why the project file as it is now cannot be opened.
    pub project_error: Option<Error>,
    /// Files have changed and no workspace could be opened on them, so nothing is compiled until one can.
    pub is_snapshot_stale: bool,
    /// The user picked this among several kernels that the workspace asks for.
    pub picked_kernel: Option<Kernel>,
    pub default_kernel: DefaultKernel,
    pub variants: Variants,
    pub builds: Builds,
    pub comparisons: Comparisons,
    pub gpu: Gpu,
    /// The runtime sets this before each frame.
    pub activity: Option<Activity>,

    pub options: OptionsPane,
    pub table: VariantsPane,
    pub code: CodePane,
    pub timing: TimingPane,
    pub profile: ProfilePane,
    pub sweep: SweepPane,
    pub log: LogPane,
    pub unassembled: UnassembledPane,
    pub overlay: Option<Overlay>,
    /// A notice stays until the next key.
    pub notice: Option<Diagnostic>,
    /// A note, such as what the last save did, stays until the next key too, but gives way to a warning.
    pub note: Option<String>,

    pub config: Config,
    pub size: Rect,
    pub focus: Pane,
    pub tab: Tab,
    pub is_zoomed: bool,
    /// These have been asked for during the current update.
    pub(super) operations: Vec<Operation>,
}

/// A part of the screen that can have the focus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Options,
    Variants,
    Tabs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Code(code::Tab),
    Timing,
    Tune,
    Log,
}

impl Tab {
    pub const SUMMARY: Self = Self::Code(code::Tab::Summary);
    pub const SASS: Self = Self::Code(code::Tab::SASS);
    pub const PTX: Self = Self::Code(code::Tab::PTX);
    pub const SOURCE: Self = Self::Code(code::Tab::Source);
    pub const REGISTERS: Self = Self::Code(code::Tab::Registers);
    pub const ALL: [Self; 8] =
        [Self::SUMMARY, Self::SASS, Self::PTX, Self::SOURCE, Self::REGISTERS, Self::Timing, Self::Tune, Self::Log];

    pub fn title(self) -> &'static str {
        match self {
            Self::Code(tab) => tab.title(),
            Self::Timing => "Timing",
            Self::Tune => "Tune",
            Self::Log => "Log",
        }
    }
}

#[derive(Default)]
pub struct Gpu {
    /// The device is unknown until the driver has answered.
    pub device: Option<Result<Device>>,
    pub reading: Reading,
    pub link: LinkState,
    pub running: Option<Running>,
}

/// The one benchmark, profile or sweep that is under way.
pub struct Running {
    pub measurement: Measurement,
    pub cancel: Cancel,
    pub progress: Progress,
    /// This tells of a file that is crossing the link, until the work moves on.
    pub sending: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measurement {
    Benchmark,
    Profile,
    Sweep,
}

impl Gpu {
    pub fn is_running(&self, measurement: Measurement) -> bool {
        self.running.as_ref().is_some_and(|running| running.measurement == measurement)
    }
}

impl State {
    pub fn new(saved: Arc<Workspace>, edits: Edits, config: Config, size: Rect) -> Self {
        Self {
            workspace: saved.clone(),
            project_error: None,
            is_snapshot_stale: false,
            picked_kernel: None,
            default_kernel: DefaultKernel::default(),
            variants: Variants::new(&saved, &edits),
            builds: Builds::default(),
            comparisons: Comparisons::default(),
            gpu: Gpu::default(),
            activity: None,
            options: OptionsPane::default(),
            table: VariantsPane::new(edits),
            code: CodePane::default(),
            timing: TimingPane::default(),
            profile: ProfilePane::default(),
            sweep: SweepPane::default(),
            log: LogPane::default(),
            unassembled: UnassembledPane::default(),
            overlay: None,
            notice: None,
            note: None,
            config,
            size,
            focus: Pane::Options,
            tab: Tab::SUMMARY,
            is_zoomed: false,
            operations: Vec::new(),
            saved,
        }
    }

    pub fn status(&self, row: usize) -> BuildStatus<'_> {
        self.builds.status(&self.build_key(row))
    }

    /// Gives the settings that a variant's own are laid over to find its build.
    pub fn base_of_builds(&self) -> Settings {
        self.workspace.without_imported_macros(&self.variants.base)
    }

    /// Gives the settings under which the build of the variant in `row` is kept.
    pub fn build_key(&self, row: usize) -> Settings {
        self.variants.rows[row].variant.settings.over(&self.base_of_builds())
    }

    pub fn all_build_keys(&self) -> Vec<Settings> {
        (0..self.variants.rows.len()).map(|row| self.build_key(row)).collect()
    }

    /// Gives the error that must stay in view: the project file's, the selected variant's, or that of side A.
    pub fn first_error(&self) -> Option<&Diagnostic> {
        let (of_b, of_a) = (self.status(self.variants.b).error, self.status(self.variants.a).error);
        self.project_error.as_ref().or(of_b).or(of_a)?.first()
    }

    pub fn has_focus(&self, pane: Pane) -> bool {
        self.focus == pane && self.overlay.is_none()
    }

    /// Gives the tint of the row under a pane's cursor.
    pub fn selection_in(&self, pane: Pane) -> Role {
        if self.focus == pane { Role::Selected } else { Role::SelectedUnfocused }
    }

    /// Gives the code tab that the keys for code go to.
    pub fn code_tab(&self) -> code::Tab {
        if let Tab::Code(tab) = self.tab { tab } else { code::Tab::SASS }
    }

    /// Hands `work` to the GPU's queue.
    pub fn start_measurement(&mut self, workspace: Arc<Workspace>, work: GpuWork) {
        let measurement = match work {
            GpuWork::Benchmark { .. } => Measurement::Benchmark,
            GpuWork::Profile { .. } => Measurement::Profile,
            GpuWork::Sweep { .. } => Measurement::Sweep,
        };
        let cancel = Cancel::default();
        self.gpu.running =
            Some(Running { measurement, cancel: cancel.clone(), progress: Progress::default(), sending: None });
        self.log_in();
        self.request(Operation::Gpu(GpuOrder { workspace, work, mode: self.timing.mode, cancel }));
    }

    /// Gives the scopes whose keys hold now, the innermost first.
    pub fn scopes(&self) -> &'static [Scope] {
        match (self.focus, self.tab) {
            // Keys that mean nothing here, such as the one for the next change, go to the code beside it.
            (Pane::Options, Tab::Code(_)) => {
                &[Scope::Options, Scope::Variants, Scope::Lists, Scope::Global, Scope::Code]
            }
            (Pane::Options, _) => &[Scope::Options, Scope::Variants, Scope::Lists, Scope::Global],
            (Pane::Variants, _) => &[Scope::Variants, Scope::Lists, Scope::Global],
            (Pane::Tabs, Tab::Log) => &[Scope::Log, Scope::Lists, Scope::Global],
            (Pane::Tabs, Tab::Timing) => &[Scope::Lists, Scope::Global],
            (Pane::Tabs, Tab::Tune) => &[Scope::Sweep, Scope::Lists, Scope::Global],
            (Pane::Tabs, Tab::Code(_)) => &[Scope::Code, Scope::Global],
        }
    }

    /// Gives a key for `action` to name in a message, if possible one that works where the focus is.
    pub fn key(&self, action: Action) -> String {
        let keymap = &self.config.keymap;
        match keymap.key(self.scopes(), action).or_else(|| keymap.first_key(action)) {
            Some(key) => key.to_string(),
            None => "(no key)".into(),
        }
    }

    /// Asks the runtime to do something once this update is over.
    pub fn request(&mut self, operation: Operation) {
        self.operations.push(operation);
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.notice = Some(Diagnostic::note(message));
    }

    pub fn complain(&mut self, error: &Error) {
        self.notice = error.first().cloned();
    }
}

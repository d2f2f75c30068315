//! All that the screen is drawn from.

use std::collections::VecDeque;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::action::{Action, Scope};
use super::builds::{Builds, Good, Status};
use super::code::{self, Comparison, Viewer};
use super::config::Config;
use super::cursor::Cursor;
use super::effect_map::EffectMap;
use super::gpu::Gpu;
use super::jobs::Pair;
use super::options_pane::OptionsPane;
use super::overlay::Overlay;
use super::sweep;
use super::variants::{History, Variants};
use crate::asm::Kernel;
use crate::engine::Workspace;
use crate::project::Edits;
use crate::support::diagnostic::{Diagnostic, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Options,
    Variants,
    Tabs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Summary,
    Sass,
    Ptx,
    Source,
    Registers,
    Timing,
    Tune,
    Log,
}

impl Tab {
    /// Each with its title, and the viewer's name for it if the viewer draws it.
    pub const ALL: [(Self, &str, Option<code::Tab>); 8] = [
        (Self::Summary, "Summary", Some(code::Tab::Summary)),
        (Self::Sass, "SASS", Some(code::Tab::Sass)),
        (Self::Ptx, "PTX", Some(code::Tab::Ptx)),
        (Self::Source, "Source", Some(code::Tab::Source)),
        (Self::Registers, "Registers", Some(code::Tab::Registers)),
        (Self::Timing, "Timing", None),
        (Self::Tune, "Tune", None),
        (Self::Log, "Log", None),
    ];

    pub fn code(self) -> Option<code::Tab> {
        Self::ALL[self as usize].2
    }

    pub fn of_code(tab: code::Tab) -> Self {
        Self::ALL.iter().find(|(_, _, code)| *code == Some(tab)).map_or(Self::Summary, |(tab, ..)| *tab)
    }
}

pub struct State {
    /// As the project file and the command line have it.
    pub saved: Arc<Workspace>,
    /// The same with the base and the kernel as the user has edited them.
    pub workspace: Arc<Workspace>,
    /// Why the project file as it is now cannot be opened.
    pub project_error: Option<Error>,
    pub variants: Variants,
    pub history: History,
    /// The edits as they were last put by.
    pub kept: Edits,
    /// The kernel that the user chose among those compiled.
    pub picked: Option<Kernel>,
    pub builds: Builds,
    pub effect_map: EffectMap,
    pub gpu: Gpu,
    pub sweep: sweep::Results,

    pub viewer: Viewer,
    /// The latest comparisons, so that going back to one is instant.
    pub comparisons: VecDeque<(Pair, Arc<Comparison>, Progress)>,
    /// The one that the viewer has.
    pub shown: Option<(Pair, Progress)>,
    /// Whether A is the previous save of B.
    pub against_previous: bool,

    pub config: Config,
    pub size: Rect,
    pub focus: Pane,
    pub tab: Tab,
    pub zoomed: bool,
    pub options: OptionsPane,
    pub table: Cursor,
    pub log: Cursor,
    pub overlay: Option<Overlay>,
    /// Stays until the next key.
    pub notice: Option<Diagnostic>,
}

/// How far a comparison has got: the PTX is there long before the SASS.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    AwaitingSass,
    Whole,
    NoSass(Error),
}

impl State {
    pub fn new(saved: Workspace, edits: Edits, config: Config, size: Rect) -> Self {
        let saved = Arc::new(saved);
        Self {
            workspace: saved.clone(),
            project_error: None,
            variants: Variants::new(&saved, &edits),
            history: History::default(),
            kept: edits,
            picked: None,
            builds: Builds::default(),
            effect_map: EffectMap::default(),
            gpu: Gpu::default(),
            sweep: sweep::Results::default(),
            viewer: Viewer::default(),
            comparisons: VecDeque::new(),
            shown: None,
            against_previous: false,
            config,
            size,
            focus: Pane::Options,
            tab: Tab::Summary,
            zoomed: false,
            options: OptionsPane::default(),
            table: Cursor::default(),
            log: Cursor::default(),
            overlay: None,
            notice: None,
            saved,
        }
    }

    pub fn status(&self, row: usize) -> Status<'_> {
        self.builds.status(&self.variants.settings(row))
    }

    /// A build to tell kernels and tools by: the selected variant's last good one, else the base's.
    pub fn nearest_good(&self) -> Option<&Good> {
        self.status(self.variants.b).good.or(self.status(0).good)
    }

    /// The kernel of `good` that the screen is about.
    pub fn kernel<'a>(&self, good: &'a Good) -> Option<&'a Kernel> {
        let first = || {
            let base = self.status(0).good.unwrap_or(good);
            base.compiled.kernels().first().copied()
        };
        let counterpart = good.compiled.counterpart(self.picked.as_ref().or_else(first)?);
        counterpart.or_else(|| good.compiled.kernel().ok().filter(|_| self.picked.is_none()))
    }

    /// The selected variant as it compiles now, and its kernel.
    pub fn selected(&self) -> Option<(&Good, &Kernel)> {
        let good = self.status(self.variants.b).current()?;
        Some((good, self.kernel(good)?))
    }

    /// The error that must stay in view: the project file's, the selected variant's, or that of side A.
    pub fn first_error(&self) -> Option<&Diagnostic> {
        let of = |row| self.status(row).error;
        self.project_error.as_ref().or_else(|| of(self.variants.b)).or_else(|| of(self.variants.a))?.first()
    }

    /// The scopes whose keys hold now, the innermost first.
    pub fn scopes(&self) -> &'static [Scope] {
        match (self.focus, self.tab) {
            // Keys that mean nothing here, such as the one for the next change, go to the code beside it.
            (Pane::Options, tab) if tab.code().is_some() => {
                &[Scope::Options, Scope::Variants, Scope::Lists, Scope::Global, Scope::Code]
            }
            (Pane::Options, _) => &[Scope::Options, Scope::Variants, Scope::Lists, Scope::Global],
            (Pane::Variants, _) => &[Scope::Variants, Scope::Lists, Scope::Global],
            (Pane::Tabs, Tab::Log) => &[Scope::Log, Scope::Lists, Scope::Global],
            (Pane::Tabs, Tab::Timing) => &[Scope::Lists, Scope::Global],
            (Pane::Tabs, Tab::Tune) => &[Scope::Sweep, Scope::Global],
            (Pane::Tabs, _) => &[Scope::Code, Scope::Global],
        }
    }

    /// A key for `action`, to name in a message.
    pub fn key(&self, action: Action) -> String {
        let keymap = &self.config.keymap;
        let anywhere = || keymap.bindings.iter().find(|binding| binding.action == action)?.keys.first().copied();
        keymap.key(self.scopes(), action).or_else(anywhere).map_or("(no key)".into(), |key| key.to_string())
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.notice = Some(Diagnostic::note(message));
    }

    pub fn complain(&mut self, error: &Error) {
        self.notice = error.first().cloned();
    }
}

//! What comes into `update`, and what it asks the world to do.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::Event;

use super::code::Comparison;
use super::jobs::Pair;
use super::state::Progress;
use crate::engine::sweep::Sweep;
use crate::engine::{Compiled, Workspace};
use crate::options::{Settings, Value};
use crate::project::Edits;
use crate::report::export::{Export, Format};
use crate::source::cxx::KernelTemplate;
use crate::support::diagnostic::{Error, Result};
use crate::toolchain::install;

pub enum Msg {
    Input(Event),
    Compiled {
        epoch: u64,
        own: Settings,
        result: Result<Compiled>,
        source: Option<Arc<str>>,
        took: Duration,
    },
    Compared(Pair, Arc<Comparison>, Progress),
    /// A file has been saved. This is the project as it is now.
    Changed(Result<Workspace>),
    /// The project file has been written, with the variants in it or not.
    Written {
        saved: Result<Workspace>,
        with_variants: bool,
    },
    Toolchains(Vec<Value>),
    Installing(install::Progress),
    Installed(Result<PathBuf>),
    Exported(Result<Export>),
    Drafted(Result<String>),
    Gpu(Box<super::gpu::News>),
    /// What the source defines that can be varied or instantiated.
    Scanned(Settings, Vec<KernelTemplate>),
    Said(String),
    Failed(Error),
    Redraw,
}

pub enum Effect {
    Quit,
    Suspend,
    Repaint,
    Edit(PathBuf, u32),
    Copy(String),
    Write {
        text: String,
        with_variants: bool,
    },
    KeepUnsaved {
        before: Edits,
        now: Edits,
    },
    Install,
    /// Write a sweep's results to a file.
    Report(Box<Sweep>, PathBuf),
    Export(Arc<Workspace>, Settings, Format),
    /// Draft the project file, with a launch for this kernel.
    Draft(Arc<Workspace>, Box<Compiled>),
    Gpu(super::gpu::Order),
}

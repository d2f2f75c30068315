//! The code of a recorded kernel: the cubin that ran, and the best code to make variants of.

use std::path::{Path, PathBuf};

use toml_edit::value;

use super::parameters::Parameters;
use super::{Request, source};
use crate::asm::listing::{Language, Line, Listing};
use crate::asm::{self, Kernel};
use crate::engine::as_opened::as_written;
use crate::engine::{Compiled, Machine, Opening, Workspace};
use crate::launch::recording;
use crate::options::Settings;
use crate::project::{self, Edits, Project};
use crate::record::{Capture, SeenKernel, Tunable};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::Cancel;

/// The instructions that go through a texture or a surface.
const TEXTURE_OPCODES: [&str; 10] = ["TEX", "TLD", "TLD4", "TMML", "TXD", "TXQ", "SULD", "SUST", "SUATOM", "SURED"];

/// One way to get the kernel, as a project with no launch yet.
pub struct Code {
    pub workspace: Workspace,
    pub compiled: Compiled,
    pub tunable: Tunable,
    pub reproduces: Option<bool>,
}

/// A capture, with all that can be known of its kernel without a GPU.
pub struct Subject<'a> {
    pub capture: &'a Capture,
    pub mean_us: Option<f64>,
    pub original: Code,
    /// The error says why there is no source, and how to get it.
    pub source: Result<Code, String>,
    pub parameters: Parameters,
    /// Its code could spin on a word of memory, and so never end if that is disturbed.
    pub may_wait: bool,
}

impl Code {
    /// Compiles `source` for a project file that is to be `file`.
    pub fn open(machine: &Machine, file: &Path, source: &Path, opening: Opening, cancel: &Cancel) -> Result<Self> {
        let home = file.parent().unwrap_or(file);
        let written = as_written(home, source);
        let source = value(if written.starts_with("../../../") { source.to_string_lossy().into() } else { written });
        let project = Project::parse(file, format!("version = {}\nsource = {source}\n", project::VERSION))?;
        let workspace = Workspace::of(machine.clone(), project, opening)?;
        let compiled = workspace.compile_one_of_many(&Settings::default(), cancel)?;
        Ok(Self { workspace, compiled, tunable: Tunable::None, reproduces: None })
    }

    pub fn kernel(&self) -> Result<&Kernel> {
        self.compiled.kernel()
    }

    /// The part of the project file that says what to compile.
    pub fn heading(&self) -> Result<String> {
        let mut document = self.workspace.file_as_opened(Edits::default())?;
        document["kernel"] = value(self.compiled.lasting_name(self.kernel()?));
        Ok(document.to_string())
    }
}

impl<'a> Subject<'a> {
    pub fn new(
        machine: &Machine,
        request: &Request,
        seen: &SeenKernel,
        capture: &'a Capture,
        file: PathBuf,
        triton_ir: Option<String>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let cubin = recording::module_path(file.parent().unwrap_or(&file), capture.module.hash);
        let opening = Opening { kernel: Some(seen.symbol.clone()), ..Opening::default() };
        let mut original = Code::open(machine, &file, &cubin, opening, cancel)?;
        let listing = original.compiled.sass_listing(machine, cancel)?;
        if listing.lines.iter().any(|line| TEXTURE_OPCODES.contains(&line.opcode())) {
            return Err(Error::failed("it uses textures or surfaces, which cannot be recorded"));
        }
        let may_wait = capture.launch.cooperative || listing.lines.iter().any(may_poll);
        if may_wait && let Some(why) = &capture.foreign {
            return Err(Error::failed(why));
        }
        if original.compiled.build.ptx.is_some() {
            original.tunable = Tunable::Ptx;
            original.reproduces =
                original.workspace.checked_against_its_ptx(original.compiled.clone(), cancel).reproduces;
        }
        let source = source::find(request, &original, &listing, cancel);
        let best = source.as_ref().unwrap_or(&original);
        let parameters = Parameters::of(&best.compiled, best.kernel()?, triton_ir.as_deref());
        let mean_us = seen.total_us().map(|total| total / seen.timed as f64);
        Ok(Self { capture, mean_us, original, source, parameters, may_wait })
    }

    pub fn file(&self) -> &Path {
        &self.original.workspace.project.file
    }

    /// The file of the recording itself.
    pub fn recording_file(&self) -> PathBuf {
        let name = files::name(self.file()).replace(project::SUFFIX, ".json");
        self.file().with_file_name(recording::DATA_FOLDER).join(name)
    }
}

/// Only an atomic, or a load that bypasses the SM's cache, can see what another block has written.
fn may_poll(line: &Line) -> bool {
    let is_wide = ["GPU", "SYS"].iter().any(|scope| line.has(scope));
    matches!(line.opcode(), "ATOM" | "ATOMG")
        || (matches!(line.opcode(), "LD" | "LDG") && line.has("STRONG") && is_wide)
}

impl Compiled {
    /// The SASS of the kernel that was asked for.
    pub(in crate::engine) fn sass_listing(&self, machine: &Machine, cancel: &Cancel) -> Result<Listing> {
        let kernel = self.kernel()?;
        let sass = machine.compiler.sass(&self.build, &[kernel], cancel)?;
        let listing = asm::listings(Language::Sass, &sass, &[&kernel.symbol]).pop().flatten();
        listing.ok_or_else(|| Error::failed("nvdisasm did not list the kernel"))
    }
}

//! A project together with what the command line adds to it, from which variants are compiled.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::{BuildFlags, Machine, imports};
use crate::asm::{Kernel, names};
use crate::compile::{BAD_INSTANCE, Build, Input, Language, Request};
use crate::options::{DEFINE, PARAM, Settings};
use crate::project::Project;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;

/// What the command line says about the file.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    pub ignore_project: bool,
    /// These go over the project's `[base]`.
    pub settings: Settings,
    pub include: Vec<PathBuf>,
    pub kernel: Option<String>,
    pub block: Option<u32>,
    pub build_flags: BuildFlags,
    /// The file to compile in place of the source, which it includes.
    pub through: Option<PathBuf>,
    /// For a caller that stays, and compiles again after edits: NVRTC's work on the headers is kept in memory.
    pub keep_headers: bool,
}

#[derive(Clone)]
pub struct Workspace {
    pub machine: Machine,
    pub project: Arc<Project>,
    pub opening: Opening,
    pub input: Arc<Input>,
    /// The flags of the file's own build, under the project's `[base]`, under the command line's settings.
    pub base: Settings,
    /// From `-k`, else the project. May hold `{NAME}` for a parameter.
    pub kernel: Option<String>,
    /// Where flags were taken from. Every build repeats it.
    pub imported: Option<Diagnostic>,
    /// The `compile_commands.json` that they came from.
    pub database: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchOrigin {
    Setting,
    File,
    Gpu,
    Default,
}

/// A variant that has compiled.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The variant's own, over the base's.
    pub settings: Settings,
    pub build: Arc<Build>,
    pub arch_origin: ArchOrigin,
    /// The name or symbol of the kernel that was asked for. At least one kernel matches it.
    pub wanted: Option<String>,
}

impl Compiled {
    /// The kernels that were asked for, which without a name is all of them.
    pub fn kernels(&self) -> Vec<&Kernel> {
        let all = &self.build.module.kernels;
        self.wanted.as_ref().map_or_else(|| all.iter().collect(), |wanted| names::matching(all, wanted))
    }

    /// The one kernel that was asked for, or an error that lists those that could be meant.
    pub fn kernel(&self) -> Result<&Kernel> {
        names::select(&self.build.module.kernels, self.wanted.as_deref())
    }
}

impl Workspace {
    /// Reads the project file, and nothing else yet.
    pub fn open(machine: Machine, file: &Path, opening: Opening) -> Result<Self> {
        Self::of(machine, Project::open(file, !opening.ignore_project)?, opening)
    }

    pub fn of(mut machine: Machine, project: Project, opening: Opening) -> Result<Self> {
        project.consent().check()?;
        machine.toolchains = machine.toolchains.under(&project.toolchain);
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or_else(|_| path.clone());
        let source =
            opening.through.as_ref().or(project.through.as_ref()).map_or_else(|| project.source.clone(), absolute);
        let language = Language::of(&source)?;
        let build = imports::of(&source, language, &opening)?;
        // A compiler looks for quoted includes beside a link, and they are likely to be beside its target.
        let beside_target =
            source.canonicalize().ok().filter(|_| source.is_symlink()).and_then(|real| Some(real.parent()?.into()));
        let mut include: Vec<PathBuf> = opening
            .include
            .iter()
            .chain(&project.include)
            .chain(&build.include)
            .chain(&beside_target)
            .map(absolute)
            .collect();
        let mut seen = std::collections::HashSet::new();
        include.retain(|folder| seen.insert(folder.clone()));
        let mut as_built = build.settings.clone();
        opening.settings.iter().chain(project.base.iter()).for_each(|(key, _)| drop(as_built.remove(key)));
        let input = Input { source, language, link: project.link.clone(), include, as_built };
        Ok(Self {
            machine,
            input: input.into(),
            base: opening.settings.over(&project.base.over(&build.settings)),
            imported: build.note,
            database: build.database,
            kernel: opening.kernel.clone().or_else(|| project.kernel.clone()),
            project: project.into(),
            opening,
        })
    }

    /// Compiles the variant whose own settings are `own`, with the front end that the base gets.
    pub fn compile(&self, own: &Settings, cancel: &Cancel) -> Result<Compiled> {
        let settings = own.over(&self.base);
        let (mut request, arch_origin) = self.request(&settings)?;
        let leader = (settings != self.base).then(|| Some(self.request(&self.base).ok()?.0)).flatten();
        let wanted = self.kernel_name(&settings)?;
        let mut build = match self.machine.compiler.build(&request, leader.as_ref(), cancel) {
            // The file may instantiate it itself, under a name that cannot be written in C++.
            Err(error) if error.first().is_some_and(|d| d.code.as_deref() == Some(BAD_INSTANCE)) => {
                let name = request.instantiate.take().unwrap_or_default();
                let plain = self.machine.compiler.build(&request, None, cancel).ok();
                cancel.check()?;
                plain.filter(|build| !names::matching(&build.module.kernels, &name).is_empty()).ok_or(error)?
            }
            other => other.map_err(|error| self.remarks().fold(self.suggest_parent(error), Error::with))?,
        };
        build.diagnostics.splice(..0, self.remarks());
        self.narrow_to_fragment(&mut build)?;
        let wanted = build.instance.clone().or(wanted);
        let compiled = Compiled { settings, build: build.into(), arch_origin, wanted };
        if compiled.kernels().is_empty() {
            let unfound = |error: Error| {
                self.ask_for_arguments(&compiled)
                    .unwrap_or_else(|| self.suggest_parent(error.at(&self.input.source, None)))
            };
            compiled.kernel().map_err(unfound)?;
        }
        Ok(compiled)
    }

    /// What there is to say about how the file was opened.
    fn remarks(&self) -> impl Iterator<Item = Diagnostic> {
        let missing = self.opening.include.iter().chain(&self.project.include).filter(|folder| !folder.is_dir());
        let warning = |folder| {
            Diagnostic::warning(format!("the include folder {} does not exist", crate::support::files::short(folder)))
        };
        self.imported.iter().cloned().chain(missing.map(PathBuf::as_path).map(warning))
    }

    /// For many compiles with other options each, which could share no work on the headers.
    pub fn without_kept_headers(&self) -> Self {
        Self { opening: Opening { keep_headers: false, ..self.opening.clone() }, ..self.clone() }
    }

    /// [`Self::compile`] for each, on all cores.
    pub fn compile_all(&self, own: &[Settings], cancel: &Cancel) -> Vec<Result<Compiled>> {
        pool::map(own, |own| self.compile(own, cancel))
    }

    /// The request for `settings`, which already include the base's.
    pub fn request(&self, settings: &Settings) -> Result<(Request, ArchOrigin)> {
        // A fault in the file comes before one of the machine.
        if !self.input.source.is_file() {
            crate::support::files::read(&self.input.source)?;
        }
        // With an empty cache, both of these ask something slow.
        let toolchain = || self.machine.toolchains.get(settings.text("toolchain").as_deref());
        let (arch, toolchain) = match ATTACHED.get().is_some() || settings.arch().is_some() {
            true => (self.arch(settings), toolchain()),
            false => std::thread::scope(|scope| {
                let found = scope.spawn(toolchain);
                (self.arch(settings), found.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            }),
        };
        let (arch, origin) = arch?;
        let is_template = |name: &String| self.input.language == Language::Cuda && name.contains('<');
        let instantiate = self.kernel_name(settings)?.filter(is_template);
        let (input, toolchain, keep_headers) = (self.input.clone(), toolchain?, self.opening.keep_headers);
        Ok((Request { input, settings: settings.clone(), arch, toolchain, instantiate, keep_headers }, origin))
    }

    fn arch(&self, settings: &Settings) -> Result<(Arch, ArchOrigin)> {
        if let Some(arch) = settings.arch() {
            return Ok((arch, ArchOrigin::Setting));
        }
        let own = self.input.own_target()?.map(|arch| (arch, ArchOrigin::File));
        let attached = || attached_arch().map(|arch| (arch, ArchOrigin::Gpu));
        Ok(own.or_else(attached).unwrap_or((Arch::DEFAULT, ArchOrigin::Default)))
    }

    /// The kernel's name with each `{NAME}` filled in.
    pub fn kernel_name(&self, settings: &Settings) -> Result<Option<String>> {
        self.kernel.as_deref().map(|pattern| fill_in(pattern, settings)).transpose()
    }
}

static ATTACHED: OnceLock<Option<Arch>> = OnceLock::new();

pub(super) fn attached_arch() -> Option<Arch> {
    *ATTACHED.get_or_init(crate::gpu::attached_arch)
}

pub(super) fn fill_in(pattern: &str, settings: &Settings) -> Result<String> {
    let mut parts = pattern.split('{');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        // Other braces are C++'s own, as in `{lambda()#1}`.
        let is_name = |word: &str| {
            word.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && word.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        let Some((word, rest)) = part.split_once('}').filter(|(word, _)| is_name(word)) else {
            name.extend(["{", part]);
            continue;
        };
        let value = [PARAM, DEFINE].iter().find_map(|prefix| settings.get(&format!("{prefix}{word}")));
        let value = value
            .ok_or_else(|| Error::input(format!("the kernel name `{pattern}` needs a value; set {PARAM}{word}")))?;
        name.extend([&value.to_string(), rest]);
    }
    Ok(name)
}

//! From the paths that the user names to the units of a scan.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Failure, Scan, sources};
use crate::binary::{Binary, ImageKind};
use crate::compile::SourceLanguage;
use crate::engine::{BuildFlags, Machine, Opening, Workspace, module};
use crate::options::{Key, Settings};
use crate::project::{Consent, import};
use crate::source::history::Commit;
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files;
use crate::toolchain::OLDEST_TARGET;

/// How to open what is scanned.
#[derive(Clone)]
pub struct Request {
    pub machine: Machine,
    pub opening: Opening,
    /// A binary's code is listed for each of its targets.
    pub all_targets: bool,
    /// Every source is compiled, whatever objects the build has left.
    pub ignores_objects: bool,
    /// The scan is to be held against this revision.
    pub revision: Option<String>,
}

#[derive(Clone)]
pub struct Plan {
    pub(super) units: Vec<Unit>,
    /// What is known before any unit is read.
    pub start: Scan,
    pub(super) paths: Vec<PathBuf>,
    pub(super) request: Arc<Request>,
    /// The folders of sources. A source that a revision had in one of them may be gone now.
    pub(super) folders: Vec<PathBuf>,
    /// These stay open for all the units.
    pub(super) commits: Vec<Arc<Commit>>,
}

/// A source, or one module of a binary for one target.
#[derive(Clone)]
pub(super) struct Unit {
    pub file: PathBuf,
    /// The settings that pick it in its workspace.
    pub own: Settings,
    pub request: Arc<Request>,
    pub kind: UnitKind,
}

#[derive(Clone)]
pub(super) enum UnitKind {
    /// Each source is opened when its turn comes, since its workspace holds the text of all its headers.
    Source {
        opened: PathBuf,
        opening: Arc<Opening>,
    },
    Module {
        workspace: Arc<Workspace>,
        binary: Arc<Binary>,
        index: usize,
        arch: Arch,
    },
}

/// Whether `path` is a `compile_commands.json` or a folder of sources, which no single workspace can stand for.
pub fn is_project(path: &Path) -> bool {
    is_database(path) || (path.is_dir() && !sources::all_under(path).0.is_empty())
}

fn is_database(path: &Path) -> bool {
    files::has_extension(path, &["json"]) && !path.is_dir()
}

impl Plan {
    /// It compiles nothing. A source that needs the user's consent fails the plan, so that the user can be asked.
    pub fn new(paths: &[PathBuf], request: Request) -> Result<Self> {
        let label = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(" ");
        let absolute: Vec<_> = paths.iter().map(|path| files::tidy(&files::absolute(path))).collect();
        let only_path = if paths.len() == 1 { absolute.first().cloned() } else { None };
        let start = Scan { label, only_path, ..Scan::default() };
        let mut plan = Self {
            units: vec![],
            start,
            paths: paths.into(),
            request: request.into(),
            folders: vec![],
            commits: vec![],
        };
        for path in absolute {
            match plan.add(&path) {
                Err(error) if paths.len() == 1 || !path.exists() || Consent::asked_by(&error).is_some() => {
                    return Err(error);
                }
                Err(error) => plan.fail(&path, error),
                Ok(()) => {}
            }
        }
        let mut seen = HashSet::new();
        plan.units.retain(|unit| seen.insert((unit.file.clone(), unit.own.clone())));
        Ok(plan)
    }

    /// The plan for the same paths as they are now.
    pub(super) fn again(&self) -> Result<Self> {
        Self::new(&self.paths, Request::clone(&self.request))
    }

    /// The sources that it has to compile, unless the build or the cache has their code.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.units.iter().filter(|unit| matches!(unit.kind, UnitKind::Source { .. })).map(|unit| unit.file.as_path())
    }

    /// Says in its label what tells it from another plan of the same paths.
    pub fn add_to_label(&mut self, own: &Settings) {
        if !own.is_empty() {
            self.start.label += &format!(" with {own}");
        }
    }

    pub fn has_only_sources(&self) -> bool {
        self.sources().count() == self.units.len()
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let opening = self.request.opening.clone();
        if is_database(path) {
            return self.add_database(path);
        }
        if path.is_dir() {
            let found = sources::in_folder(path);
            if is_project(path) {
                for fault in found.faults {
                    self.fail(path, fault);
                }
                self.start.diagnostics.extend(found.note);
                self.folders.push(path.into());
                return self.add_sources(found.paths, opening);
            }
        }
        let workspace = Workspace::open(self.request.machine.clone(), path, opening.clone())?;
        let database = path.join(import::FILE_NAME);
        match workspace.require_source() {
            // A folder that has been configured, and not built.
            Err(_) if database.is_file() => self.add_database(&database),
            Err(error) => Err(error),
            Ok(()) if workspace.input.language == SourceLanguage::Binary => self.add_binary(workspace),
            Ok(()) => self.add_sources(vec![path.into()], opening),
        }
    }

    fn add_database(&mut self, database: &Path) -> Result<()> {
        let paths = import::sources(database)?;
        if paths.is_empty() {
            return Err(Error::input("none of its commands compiles a CUDA source").at(database, None));
        }
        self.folders.extend(BTreeSet::from_iter(paths.iter().filter_map(|path| Some(path.parent()?.to_owned()))));
        self.add_sources(
            paths,
            Opening { build_flags: BuildFlags::Database(database.into()), ..self.request.opening.clone() },
        )
    }

    fn add_sources(&mut self, paths: Vec<PathBuf>, opening: Opening) -> Result<()> {
        if self.request.all_targets {
            return Err(Error::input("--arch all is for binaries; sources are scanned for one target at a time"));
        }
        let opening = Arc::new(opening);
        for file in paths {
            let kind = UnitKind::Source { opened: file.clone(), opening: opening.clone() };
            let unit = Unit { file, own: Settings::default(), request: self.request.clone(), kind };
            match unit.workspace() {
                Err(error) if Consent::asked_by(&error).is_some() => return Err(error),
                _ => self.units.push(unit),
            }
        }
        Ok(())
    }

    fn add_binary(&mut self, workspace: Workspace) -> Result<()> {
        let binary = workspace.snapshot.binary(&workspace.input.source)?;
        if self.request.revision.is_some() {
            let message =
                "a binary has no revisions; scan its sources, or give two binaries to `warpdial diff OLD NEW`";
            return Err(Error::input(message).at(&binary.path, None));
        }
        for fault in &binary.faults {
            self.fail(&binary.path, fault.clone());
        }
        let cubins = binary.targets(ImageKind::Cubin);
        let mut targets = BTreeSet::from([workspace.target_in(&binary, workspace.base.arch())?]);
        if self.request.all_targets && !cubins.is_empty() {
            targets = cubins.iter().copied().filter(|arch| arch.number >= OLDEST_TARGET).collect();
        }
        let wanted = module::fatbins_named(&binary, workspace.base.module())?;
        let workspace = Arc::new(workspace.with_kernel(None));
        let (mut listed, mut left_out) = (BTreeSet::new(), 0);
        for index in wanted {
            let fatbin = &binary.fatbins[index];
            let mut archs = BTreeSet::new();
            for &target in &targets {
                // A library has modules that it uses on other GPUs only. Their PTX would take long, and tell nothing.
                let is_for_others = fatbin.has_cubin() && cubins.iter().any(|arch| arch.runs_on(target));
                let images = fatbin.images_for(target).filter(|images| images.cubin.is_some() || !is_for_others);
                archs.extend(images.map(|images| images.arch));
            }
            left_out += usize::from(archs.is_empty());
            listed.extend(&archs);
            for arch in archs {
                let mut own = Settings::default().with(&Key::ARCH, arch.to_string().as_str());
                if binary.fatbins.len() > 1 {
                    own.set(&Key::MODULE, binary.name_of(fatbin).as_str());
                }
                let kind = UnitKind::Module { workspace: workspace.clone(), binary: binary.clone(), index, arch };
                self.units.push(Unit { file: fatbin.file.clone(), own, request: self.request.clone(), kind });
            }
        }
        if listed.is_empty()
            && let Some(&target) = targets.first()
        {
            return Err(module::no_code_for(&binary, target));
        }
        self.start.diagnostics.extend(module::other_targets(&binary, &listed, left_out));
        Ok(())
    }

    fn fail(&mut self, path: &Path, error: Error) {
        let file = error.first().and_then(Diagnostic::path).unwrap_or(path.into());
        self.start.failures.push(Failure::new(file, error));
    }
}

impl Unit {
    pub fn workspace(&self) -> Result<Workspace> {
        match &self.kind {
            UnitKind::Source { opened, opening } => {
                Workspace::open(self.request.machine.clone(), opened, Opening::clone(opening))
            }
            UnitKind::Module { workspace, .. } => Ok(workspace.without_extracts()),
        }
    }
}

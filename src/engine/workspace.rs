//! A project together with what the command line adds to it, over one snapshot of its sources.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::history::Pasts;
use super::imports::{self, BuildSettings};
use super::module::{self, Extracts};
use super::{BuildFlags, Machine};
use crate::compile::{Base, Extent, Input, SourceLanguage};
use crate::launch::Launch;
use crate::options::{Key, Settings, Value};
use crate::project::{Project, Variant};
use crate::source::Snapshot;
use crate::source::frozen::Frozen;
use crate::source::tree::{Search, Tree};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::files::{self, Stamp};

/// What the command line says about the file.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    pub ignore_project: bool,
    /// These go over the project's `[base]`.
    pub settings: Settings,
    pub include: Vec<PathBuf>,
    pub kernel: Option<String>,
    pub block: Option<u32>,
    pub dynamic_shared: Option<u32>,
    pub build_flags: BuildFlags,
    /// The file to compile in place of the source, which it includes.
    pub through: Option<PathBuf>,
    /// The GPU whose target is the default one, by number or UUID. Without it that is the first.
    pub gpu: Option<String>,
    /// For a caller that stays, and compiles again after edits: NVRTC's work on the headers is kept in memory.
    pub keep_headers: bool,
    /// For a caller that compares options: a binary's PTX is assembled again for the base too.
    pub tries_options: bool,
    /// For a batch job: the sources are those of this snapshot, and not those on the disk.
    pub frozen: Option<Arc<Frozen>>,
}

/// A workspace never changes. To see edits, open a new one; for another base, derive one with the methods here.
#[derive(Clone)]
pub struct Workspace {
    pub machine: Machine,
    pub project: Arc<Project>,
    pub opening: Opening,
    /// The files of every variant that names no `source` of its own.
    pub input: Arc<Input>,
    /// The flags of the file's own build, under the project's `[base]`, under the command line's settings.
    pub base: Settings,
    /// The kernel of every variant that names none of its own. It is from `-k`, else from the project.
    pub kernel: Option<String>,
    pub(super) extent: Extent,
    /// What the file takes from its own build.
    pub(super) build: Arc<BuildSettings>,
    /// Says which settings of the command line have no effect on the one variant that a command is about.
    overruled: Option<Diagnostic>,
    pub snapshot: Arc<Snapshot>,
    pub(super) pasts: Arc<Pasts>,
    pub(super) extracts: Arc<Extracts>,
    /// The target of the GPU that the opening names.
    pub(super) named_gpu_arch: Option<Arch>,
    /// The variant that has become the base, if one has. Its launch keys hold for the variants that are made of it.
    pub(super) start: Option<Variant>,
    /// The settings whose front end each variant follows: those of the base, before any variant became it.
    pub(super) front_end_base: Settings,
    /// The spec of those settings, which is made when a variant first needs it.
    pub(super) base_spec: Arc<OnceLock<Arc<Base>>>,
    /// The project file, and the files in which the build's flags were looked for, each with its stamp from then.
    pub(super) descriptions: Vec<(PathBuf, Option<Stamp>)>,
}

impl Workspace {
    /// Reads the project file and the build's flags. It compiles nothing.
    pub fn open(machine: Machine, file: &Path, opening: Opening) -> Result<Self> {
        Self::of(machine, Project::open(file, !opening.ignore_project)?, opening)
    }

    pub fn of(mut machine: Machine, project: Project, opening: Opening) -> Result<Self> {
        let mut descriptions = vec![(project.file.clone(), Stamp::of(&project.file))];
        let mut consent = project.consent();
        if !machine.is_host_settled {
            consent.wishes.extend(project.wish_for_via());
        }
        consent.check()?;
        machine.toolchains = machine.toolchains.under(&project.toolchain);
        if !machine.is_host_settled
            && let Some(via) = &project.via
        {
            machine = machine.behind(via, Some(&project.file))?;
        }
        // A TUI opens its workspace again after each edit, and keeps its link.
        let machine = machine.with_host_settled();
        let source = files::absolute(opening.through.as_ref().or(project.through.as_ref()).unwrap_or(&project.source));
        let language = SourceLanguage::of(&source)?;
        let gpu_arch = match &opening.gpu {
            Some(wanted) => Some(machine.host.choose(Some(wanted))?.arch),
            None => None,
        };
        let mut build = imports::of(&source, language, &opening.build_flags, &|| {
            gpu_arch.or_else(|| machine.host.attached_arch())
        })?;
        descriptions.extend(build.consulted.clone());

        let mut own = project.base.clone();
        if let (Some(by_flag), Some(by_setting)) = (&opening.kernel, opening.settings.kernel())
            && by_flag != by_setting
        {
            return Err(Error::input(format!(
                "-k names `{by_flag}` and -s kernel= names `{by_setting}`; give one of them"
            )));
        }
        if opening.kernel.is_some() {
            own.remove(&Key::KERNEL);
        }
        let own = opening.settings.over(&own);
        if own.arch().is_some() {
            build.loaded = None;
        }
        let input = Input {
            include: include_folders(&source, [&opening.include, &project.include, &build.include]),
            fragment: (source != project.source).then(|| project.source.clone()),
            link: project.link.clone(),
            as_built: build.settings.filtered(|key, _| own.get(key).is_none() && language != SourceLanguage::Binary),
            is_built_by_nvcc: build.is_by_nvcc(),
            source,
            language,
        };
        let snapshot = Arc::new(opening.frozen.clone().map(Snapshot::of_frozen).unwrap_or_default());
        let mut base = own.over(&build.settings);
        if let Some(arch) = gpu_arch
            && base.arch().is_none()
            && language != SourceLanguage::Binary
            && input.stated_arch(&snapshot)?.is_none()
        {
            base.set(&Key::ARCH, arch.to_string().as_str());
        }
        let workspace = Self {
            machine,
            input: input.into(),
            front_end_base: base.clone(),
            base_spec: Arc::default(),
            base,
            kernel: opening.kernel.clone().or_else(|| project.kernel.clone()),
            extent: Extent::default(),
            build: build.into(),
            overruled: None,
            project: project.into(),
            opening,
            snapshot,
            pasts: Arc::default(),
            extracts: Arc::default(),
            named_gpu_arch: gpu_arch,
            start: None,
            descriptions,
        };
        Ok(if workspace.opening.tries_options { workspace.trying_options() } else { workspace })
    }

    /// The same workspace, for a command that compares options. On a binary they start from the flags of its module.
    pub fn trying_options(mut self) -> Self {
        self.opening.tries_options = true;
        let Ok(Some(extract)) = self.extract_for(&self.input, &self.base) else { return self };
        let as_built = module::own_settings(&extract).filtered(|key, _| self.base.get(key).is_none());
        let workspace = self.with_base(self.base.over(&as_built));
        Self { input: Input { as_built, ..Input::clone(&self.input) }.into(), ..workspace }
    }

    /// The same sources under a base that the user has changed.
    pub fn with_base(&self, base: Settings) -> Self {
        Self { front_end_base: base.clone(), base_spec: Arc::default(), base, start: None, ..self.clone() }
    }

    /// The same sources, with another kernel for the variants that name none.
    pub fn with_kernel(&self, kernel: Option<String>) -> Self {
        Self { kernel, base_spec: Arc::default(), ..self.clone() }
    }

    /// The same variants, with machine code for more or fewer of the file's kernels.
    pub fn with_extent(&self, extent: Extent) -> Self {
        Self { extent, ..self.clone() }
    }

    /// A copy for one of many modules, so that this one does not keep each that was unpacked.
    pub(super) fn without_extracts(&self) -> Self {
        Self { extracts: Arc::default(), ..self.clone() }
    }

    /// The same sources with `variant` as the base, for a sweep that starts from it. Its code stays what it was.
    pub fn starting_from(&self, variant: &Variant) -> Self {
        let overridden = self.overridden_by(&variant.settings).into_owned();
        Self { base: variant.settings.over(&self.base), start: Some(variant.clone()), ..overridden }
    }

    /// The workspace for a variant's `own` settings. A macro that it sets is an override, even with the very value
    /// that the user's build passes as a plain `-D`.
    pub(super) fn overridden_by(&self, own: &Settings) -> Cow<'_, Self> {
        let as_built =
            self.input.as_built.filtered(|key, value| key.define_name().is_none() || own.get(key) != Some(value));
        if as_built == self.input.as_built {
            return Cow::Borrowed(self);
        }
        // The base is made first, as it would otherwise be made of the variant's input.
        self.shared_base();
        Cow::Owned(Self { input: Input { as_built, ..Input::clone(&self.input) }.into(), ..self.clone() })
    }

    /// `base` without the macros of the user's build, so that a variant that repeats one differs from it.
    pub fn without_imported_macros(&self, base: &Settings) -> Settings {
        base.filtered(|key, value| key.define_name().is_none() || self.input.as_built.get(key) != Some(value))
    }

    /// The same workspace, for a command that is about `variant` alone.
    pub fn for_only(self, variant: &Variant) -> Self {
        let is_overruled = |key: &Key, typed: &Value| variant.settings.get(key).is_some_and(|own| own != typed);
        let typed = self.opening.settings.filtered(is_overruled);
        if typed.is_empty() {
            return self;
        }
        let own = variant.settings.filtered(|key, _| typed.get(key).is_some());
        let message =
            format!("{typed} changes only the base, and the variant {} overrides it with {own}", variant.name);
        Self { overruled: Some(Diagnostic::warning(message).with_code("overruled")), ..self }
    }

    /// The launch of the base, or of the variant that has become the base.
    pub(super) fn base_launch(&self) -> Result<Option<Launch>> {
        match &self.start {
            Some(variant) => self.project.launch_for(variant),
            None => Ok(self.project.launch.clone()),
        }
    }

    /// It fails if the file that was opened cannot be read.
    pub fn require_source(&self) -> Result<()> {
        self.input.require(&self.snapshot)
    }

    /// The source of the variant `own` and then the user's headers, as far as their text shows them.
    pub fn source_files(&self, own: &Settings) -> Result<Vec<PathBuf>> {
        let settings = own.over(&self.base);
        let input = self.input_of(&settings)?;
        if input.language != SourceLanguage::Cuda {
            return Ok(vec![input.source.clone()]);
        }
        self.with_headers(&input.source, &input.include, &settings)
    }

    /// `source` and then the headers that its text leads to in these include folders.
    pub(super) fn with_headers(&self, source: &Path, folders: &[PathBuf], settings: &Settings) -> Result<Vec<PathBuf>> {
        let tree = Tree::gather(&self.snapshot, source, &Search { first: &[], folders, settings })?;
        Ok(tree.files.into_iter().map(|file| file.path).collect())
    }

    /// What there is to say about how the file was opened.
    pub(super) fn remarks(&self) -> Vec<Diagnostic> {
        let mut remarks = self.build.notes.clone();
        remarks.extend(self.overruled.clone());
        remarks.extend(self.machine.host.remark());
        if let Some(via) = self.project.via.as_ref().filter(|via| !self.machine.host.is_named_by(via)) {
            let place =
                self.machine.host.command().map_or("on this machine".into(), |other| format!("behind `{other}`"));
            let message = format!("the project's via = `{via}` is not used; for this run the GPU is {place}");
            remarks.push(Diagnostic::note(message));
        }
        for folder in self.opening.include.iter().chain(&self.project.include) {
            if !folder.is_dir() && self.opening.frozen.is_none() {
                remarks
                    .push(Diagnostic::warning(format!("the include folder {} does not exist", files::short(folder))));
            }
        }
        remarks
    }
}

/// The folders of `lists` in their order, each once.
fn include_folders(source: &Path, lists: [&Vec<PathBuf>; 3]) -> Vec<PathBuf> {
    let mut named: Vec<PathBuf> = lists.into_iter().flatten().map(files::absolute).collect();
    // A compiler looks for quoted includes beside a link, and they are likely to be beside its target.
    if source.is_symlink()
        && let Ok(target) = source.canonicalize()
    {
        named.extend(target.parent().map(PathBuf::from));
    }
    let mut folders = vec![];
    for folder in named {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

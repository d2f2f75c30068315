//! Writing down how a file was opened, so that it compiles to the same code without the command line and the build.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml_edit::{DocumentMut, value};

use super::{BuildFlags, Workspace};
use crate::compile::{Input, OVERRIDE, Purpose};
use crate::options::{FrontEndChoice, Key, NvccFlag, RawTool, Settings, Value};
use crate::project::Edits;
use crate::project::import::{Compiler, Imported};
use crate::source::overrides::Overrides;
use crate::source::tree::{Search, Tree};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::process::Cancel;
use crate::toolchain::Tool;

impl Workspace {
    /// The project file after `edits`, with what it takes to compile the source as it was opened.
    pub fn file_as_opened(&self, mut edits: Edits) -> Result<DocumentMut> {
        let project = &self.project;
        let mut asked = self.opening.settings.clone();
        let mut folders = self.opening.include.iter().map(files::absolute).collect::<Vec<_>>();
        // A database that was found is found again, and may change.
        if matches!(self.opening.build_flags, BuildFlags::Line(_) | BuildFlags::Database(_)) {
            asked = self.without_build(&self.base).filtered(|key, value| project.base.get(key) != Some(value));
            folders.clone_from(&self.input.include);
            name_headers_by_folder(&mut asked, &mut folders);
        } else if !folders.is_empty() {
            folders.extend(project.include.iter().filter(|folder| !self.opening.include.contains(folder)).cloned());
        }
        edits.base_set = edits.applied_to_base(&asked);
        let mut document: DocumentMut = project.edited(&edits)?.parse().map_err(|e| Error::input(format!("{e}")))?;
        let home = project.file.parent().unwrap_or(Path::new("/"));
        if self.opening.through.is_some() {
            document["through"] = value(as_written(home, &self.input.source));
        }
        if let Some(kernel) = &self.kernel
            && self.kernel != project.kernel
        {
            document["kernel"] = value(kernel);
        }
        if !folders.is_empty() {
            let folders = folders.iter().map(|folder| as_written(home, folder));
            document["include"] = value(folders.collect::<toml_edit::Array>());
        }
        Ok(document)
    }

    /// The settings that give the code of `settings` where the build's flags are not read.
    pub(super) fn without_build(&self, settings: &Settings) -> Settings {
        let mut whole = settings.clone();
        if let Ok((spec, _)) = self.spec_of(settings.clone()) {
            if spec.virtual_arch != spec.arch {
                whole.set(&Key::VIRTUAL_ARCH, spec.virtual_arch.virtual_name().as_str());
            }
            let is_open = settings.front_end() == FrontEndChoice::Auto;
            if spec.input.is_built_by_nvcc && is_open && spec.toolchain.has(Tool::Nvcc) {
                whole.set(&Key::FRONT_END, Tool::Nvcc.key());
            }
        }
        make_plain_flags(&mut whole, self.macros_that_would_override(settings));
        whole
    }

    /// A pasted nvcc command, for a variant to take its settings from. A macro that the files define too stays a plain
    /// flag, as it is in the build.
    pub fn with_macros_as_built(&self, mut imported: Imported) -> Imported {
        let folders = [&imported.include[..], &self.input.include].concat();
        let search = Search { first: &[], folders: &folders, settings: &imported.settings };
        if matches!(imported.compiler, Compiler::Nvcc(Some(_)))
            && let Ok(tree) = Tree::gather(&self.snapshot, &self.input.source, &search)
        {
            let defined = Overrides::find(&tree, &imported.settings, &Settings::default()).keys_with_definitions();
            make_plain_flags(&mut imported.settings, defined);
        }
        imported
    }

    /// The build's macros lose to the source's own definitions, where a `define.` setting would beat those.
    fn macros_that_would_override(&self, settings: &Settings) -> Vec<Key> {
        let as_built =
            self.input.as_built.filtered(|key, value| key.define_name().is_some() && settings.get(key) == Some(value));
        if as_built.is_empty() {
            return vec![];
        }
        let as_settings = self.with_plain_macros(&Settings::default());
        let said = match as_settings.compile_settings(settings.clone(), Purpose::Once, &Cancel::default()) {
            Ok(compiled) => compiled.build.diagnostics.clone(),
            Err(_) => return as_built.keys().cloned().collect(),
        };
        let is_overriding = |key: &&Key| said.iter().any(|note| note.says(OVERRIDE, key.as_str()));
        as_built.keys().filter(is_overriding).cloned().collect()
    }

    /// The same sources, in which the macros of `settings` and no others are plain `-D` flags.
    pub(super) fn with_plain_macros(&self, settings: &Settings) -> Self {
        let input = Input { as_built: settings.clone(), ..Input::clone(&self.input) };
        let mut plain = self.clone();
        (plain.input, plain.base_spec) = (input.into(), Arc::default());
        plain
    }
}

/// Turns these macros into `-D` flags for nvcc, which override nothing.
fn make_plain_flags(settings: &mut Settings, macros: Vec<Key>) {
    let mut raw = settings.raw_flags(RawTool::Nvcc).to_vec();
    for key in macros {
        if let Some(value) = settings.remove(&key) {
            raw.push(NvccFlag::escape(&format!("-D{}={value}", key.short())));
            settings.set(&Key::raw(RawTool::Nvcc), Value::List(raw.clone()));
        }
    }
}

/// A path in a raw flag would hold for this checkout only, so a header to include first is named as `#include` would.
fn name_headers_by_folder(settings: &mut Settings, folders: &mut Vec<PathBuf>) {
    let mut raw = settings.raw_flags(RawTool::Nvcc).to_vec();
    for flag in &mut raw {
        let Some(header) = flag.strip_prefix("--pre-include=").map(|path| files::tidy(Path::new(path))) else {
            continue;
        };
        let (Some(home), Some(name)) = (header.parent(), header.file_name()) else { continue };
        let first_found = folders.iter().map(|folder| files::tidy(&folder.join(name))).find(|path| path.exists());
        if !header.is_absolute() || first_found.as_ref().is_some_and(|found| *found != header) {
            continue;
        }
        if first_found.is_none() {
            folders.push(home.into());
        }
        *flag = format!("--pre-include={}", name.display());
    }
    if !raw.is_empty() {
        settings.set(&Key::raw(RawTool::Nvcc), Value::List(raw));
    }
}

/// `path` for a project file in `home`. It is relative, unless it lies outside the repository or far away.
pub(super) fn as_written(home: &Path, path: &Path) -> String {
    let (home, path) = (files::tidy(home), files::tidy(path));
    let repository = home.ancestors().find(|folder| folder.join(".git").exists());
    for (steps_up, above) in home.ancestors().enumerate() {
        let is_near = repository.map_or(above.parent().is_some(), |top| above.starts_with(top));
        if let Ok(rest) = path.strip_prefix(above)
            && (is_near || steps_up == 0)
        {
            let way: PathBuf = std::iter::repeat_n("..".as_ref(), steps_up).chain(rest).collect();
            return if way.as_os_str().is_empty() { ".".into() } else { way.to_string_lossy().into() };
        }
    }
    path.to_string_lossy().into()
}

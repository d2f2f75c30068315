//! The files of a variant that names a `source` of its own.
//!
//! A copy of the base's source that lies elsewhere must find the headers that the original finds, so the original's
//! folder, its home, is searched too. The original looks there only for names in quotes, and before the include
//! folders. NVRTC has no flag for that, so home becomes the first or the last include folder.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Workspace;
use crate::compile::{Build, Input, SourceLanguage, VariantSpec};
use crate::options::Settings;
use crate::project::import;
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files::{self, tidy};

/// The code of the warning that a variant may have read another header than its base.
pub(super) const OTHER_HEADER: &str = "other-header";

impl Workspace {
    /// The files of the variant with these settings, which include the base's.
    pub fn input_of(&self, settings: &Settings) -> Result<Arc<Input>> {
        let Some(source) = settings.source() else { return Ok(self.input.clone()) };
        if [&self.input.source, &self.project.source].iter().any(|own| tidy(own) == tidy(source)) {
            return Ok(self.input.clone());
        }
        let of_base = Input::clone(&self.input);
        if let Some(fragment) = &of_base.fragment
            && is_another_fragment(source, fragment)
        {
            return Ok(Input { fragment: Some(source.into()), ..of_base }.into());
        }
        let language = SourceLanguage::of(source)?;
        let include = match self.home_for(source, language) {
            Some(home) => self.include_folders_with(home, source, settings),
            None => of_base.include.clone(),
        };
        Ok(Input { source: source.into(), fragment: None, language, include, ..of_base }.into())
    }

    /// The folder of the base's source, if `source` reads headers and lies in another.
    fn home_for(&self, source: &Path, language: SourceLanguage) -> Option<&Path> {
        let home = self.input.source.parent()?;
        (language == SourceLanguage::Cuda && tidy(source.parent()?) != tidy(home)).then_some(home)
    }

    /// Home comes last, unless `copy` gets more of the original's headers with it first.
    fn include_folders_with(&self, home: &Path, copy: &Path, settings: &Settings) -> Vec<PathBuf> {
        let mut home_first = vec![home.to_path_buf()];
        home_first.extend(self.input.include.iter().filter(|folder| *folder != home).cloned());
        let mut home_last = self.input.include.clone();
        if !home_last.iter().any(|folder| folder == home) {
            home_last.push(home.into());
        }
        if home_first == home_last {
            return home_last;
        }
        let of_original = self.visible_files(&self.input.source, &self.input.include, settings);
        let in_common =
            |folders: &[PathBuf]| self.visible_files(copy, folders, settings).intersection(&of_original).count();
        if in_common(&home_first) > in_common(&home_last) { home_first } else { home_last }
    }

    /// A source and its headers, as far as their text shows them. There are none if it cannot be read.
    fn visible_files(&self, source: &Path, folders: &[PathBuf], settings: &Settings) -> HashSet<PathBuf> {
        self.with_headers(source, folders, settings).unwrap_or_default().iter().map(|path| tidy(path)).collect()
    }

    /// A warning for each header that lies both at home and in an include folder, unless the variant is seen to have
    /// read the one that the original reads.
    pub(super) fn doubts_about_headers(&self, spec: &VariantSpec, build: &Build) -> Vec<Diagnostic> {
        let Some(home) = self.home_for(&spec.input.source, spec.input.language) else { return vec![] };
        // Few headers have a rival, and only those need the original's headers to be walked.
        let of_original = LazyCell::new(|| self.visible_files(&self.input.source, &self.input.include, &spec.settings));
        let read: Vec<_> = build.dependencies.iter().map(|path| tidy(path)).collect();
        let is_read_alike = |path: &PathBuf| of_original.contains(path) == read.contains(path);
        let mut doubts = vec![];
        for header in &read {
            for rival in self.rivals_of(header, &tidy(home)) {
                if !is_read_alike(header) || !is_read_alike(&rival) {
                    let message = format!(
                        "{} was compiled with {}, where {} may get {}; put the one that it should have beside it",
                        files::short(&spec.input.source),
                        files::short(header),
                        files::short(&self.input.source),
                        files::short(&rival)
                    );
                    doubts.push(Diagnostic::warning(message).with_code(OTHER_HEADER));
                }
            }
        }
        doubts
    }

    /// The files with the include name of `header` and another text: at home if it lies in an include folder, and the
    /// other way round.
    fn rivals_of(&self, header: &Path, home: &Path) -> Vec<PathBuf> {
        let hash = |path: &Path| self.snapshot.file(path).ok().map(|file| file.hash);
        let mut rivals = vec![];
        for folder in self.input.include.iter().map(|folder| tidy(folder)) {
            for (own_folder, other_folder) in [(home, &*folder), (&*folder, home)] {
                let Ok(name) = header.strip_prefix(own_folder) else { continue };
                let rival = other_folder.join(name);
                if hash(&rival).is_some() && hash(&rival) != hash(header) {
                    rivals.push(rival);
                }
            }
        }
        rivals
    }
}

/// Whether `source` needs the parent that `fragment` needs. Only a `.cu` beside a header, or a file that is not CUDA
/// source, is taken to stand alone.
fn is_another_fragment(source: &Path, fragment: &Path) -> bool {
    SourceLanguage::of(source) == Ok(SourceLanguage::Cuda) && (!import::is_cuda(source) || import::is_cuda(fragment))
}

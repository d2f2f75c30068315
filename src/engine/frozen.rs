//! A workspace that has been written to a folder, so that a batch job opens it as it was, whatever is saved meanwhile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BuildFlags, Machine, Opening, Workspace};
use crate::options::Settings;
use crate::project::Project;
use crate::project::import::Imported;
use crate::source::frozen::Frozen;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::hash::ContentHash;

#[derive(Serialize, Deserialize)]
pub struct FrozenWorkspace {
    sources: Arc<Frozen>,
    project_file: PathBuf,
    project_text: Option<String>,
    source: PathBuf,
    build_flags: Option<Box<(Imported, String)>>,
    /// Each of the launch's data files has a copy.
    data_files: BTreeMap<PathBuf, PathBuf>,
    /// A recording may take gigabytes and nobody edits it, so it is only held to the hash of its file.
    recording: Option<(PathBuf, ContentHash)>,
}

impl Workspace {
    /// Keeps in `folder` what it has read so far, and the files of the `variants` with these own settings.
    pub(super) fn freeze(&self, variants: &[Settings], folder: &Path) -> Result<FrozenWorkspace> {
        let mut commits = BTreeMap::new();
        for own in variants {
            // A fault of one variant stays its own.
            let _ = self.source_files(own);
            if let Ok((spec, _)) = self.spec(own)
                && let (Some(revision), Some(past)) = (spec.settings.revision(), spec.snapshot.past())
                && let Some(commit) = past.commit()
            {
                commits.insert(revision.to_owned(), commit.to_owned());
            }
        }
        let mut sources = Frozen::write(&self.snapshot, folder)?;
        sources.commits = commits;

        let mut launch = self.base_launch()?;
        let mut data_files = BTreeMap::new();
        for path in launch.iter_mut().flat_map(|launch| launch.data_files()) {
            if path.is_file() && !data_files.contains_key(path) {
                let copy = files::copy_into(&folder.join(format!("data-{}", data_files.len())), path)?;
                data_files.insert(path.clone(), copy);
            }
        }
        let recording = match launch.and_then(|launch| launch.recording) {
            Some(stored) => Some((stored.path.clone(), ContentHash::of_bytes(&files::read(&stored.path)?))),
            None => None,
        };
        Ok(FrozenWorkspace {
            sources: sources.into(),
            project_file: self.project.file.clone(),
            project_text: self.project.text.clone(),
            source: self.project.source.clone(),
            build_flags: self.build.as_read.clone(),
            data_files,
            recording,
        })
    }
}

impl FrozenWorkspace {
    /// `opening` is from the command line that it was first opened with.
    pub fn open(&self, machine: Machine, opening: Opening) -> Result<Workspace> {
        if let Some((path, hash)) = &self.recording
            && ContentHash::of_bytes(&files::read(path)?) != *hash
        {
            return Err(
                Error::input("this was recorded anew after the job was submitted; submit it again").at(path, None)
            );
        }
        let mut project = match &self.project_text {
            Some(text) => Project::parse(&self.project_file, text.clone())?,
            None => Project { file: self.project_file.clone(), ..Project::default() },
        };
        project.source.clone_from(&self.source);
        for launch in project.launch.iter_mut().chain(project.variant_launches.values_mut()) {
            for path in launch.data_files() {
                if let Some(copy) = self.data_files.get(path) {
                    path.clone_from(copy);
                }
            }
        }
        let build_flags = self.build_flags.clone().map_or(BuildFlags::Ignored, BuildFlags::Read);
        Workspace::of(machine, project, Opening { build_flags, frozen: Some(self.sources.clone()), ..opening })
    }
}

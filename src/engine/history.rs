//! Variants that are made of the sources as they were, and pinning the sources as they are.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::Workspace;
use crate::compile::{Input, SourceLanguage, VariantSpec};
use crate::options::{Key, Settings};
use crate::source::Snapshot;
use crate::source::history::Past;
use crate::source::history::git::{LogEntry, Repository};
use crate::source::history::pin::{self, Pin};
use crate::source::tree::{Search, Tree};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::sync::lock;
use crate::support::{files, text};

/// The code of what is said about a revision's files.
pub const REVISION: &str = "revision";
const MOST_NAMED: usize = 4;
const MOST_COMMITS: usize = 500;

/// A name such as HEAD is looked up once for each source, so that all variants of a workspace mean one commit by it.
#[derive(Default)]
pub struct Pasts(Mutex<HashMap<SourceAndRevision, Result<Arc<Snapshot>>>>);

type SourceAndRevision = (PathBuf, String);

impl Workspace {
    /// The snapshot of the variant with these settings, and its files under the names that they have there.
    pub(super) fn sources_of(&self, settings: &Settings) -> Result<(Arc<Snapshot>, Arc<Input>)> {
        let input = self.input_of(settings)?;
        let Some(revision) = settings.revision() else { return Ok((self.snapshot.clone(), input)) };
        refuse_binary(&input)?;
        let open = || Ok(Snapshot::of_past(Past::open(&self.snapshot, &input.source, revision)?).into());
        let mut pasts = lock(&self.pasts.0);
        let snapshot = pasts.entry((input.source.clone(), revision.into())).or_insert_with(open).clone()?;
        drop(pasts);
        let mut earlier = Input::clone(&input);
        if let Some(past) = snapshot.past() {
            for path in [&mut earlier.source].into_iter().chain(&mut earlier.fragment).chain(&mut earlier.link) {
                *path = past.path_of(path)?;
            }
            earlier.include = past.include_folders(&input.include)?;
        }
        Ok((snapshot, earlier.into()))
    }

    /// Says what of a revision's variant is not simply from that revision. `read` are the files that it was made of.
    pub(super) fn remarks_on_past(&self, spec: &VariantSpec, read: &[PathBuf]) -> Vec<Diagnostic> {
        let Some(past) = spec.snapshot.past() else { return vec![] };
        let mut remarks = vec![];
        if let Ok(now) = self.input_of(&spec.settings)
            && now.named() != spec.input.named()
        {
            let [then, now] = [&spec.input, &now].map(|input| files::short(input.named()));
            remarks.push(Diagnostic::note(format!("at {}, {now} was {then}", past.label)).with_code(REVISION));
        }
        for (why, paths) in past.taken_from_present(read) {
            let names = text::some_of(paths.iter().map(|path| files::short(&files::tidy(path))), MOST_NAMED);
            let message = format!("taken from the working tree, and not from {}: {names} ({why})", past.label);
            let has_source = paths.contains(&spec.input.source.as_path());
            remarks.push(
                if has_source { Diagnostic::warning(message) } else { Diagnostic::note(message) }.with_code(REVISION),
            );
        }
        remarks
    }

    /// The commits that changed the source of the variant `own` or one of its headers, the newest first.
    pub fn log(&self, own: &Settings) -> Result<Vec<LogEntry>> {
        let (input, tree) = self.present_tree(own)?;
        let headers: Vec<_> = tree.own_files().skip(1).map(|file| file.path.clone()).collect();
        Repository::of(&input.source)?.log(&input.source, &headers, MOST_COMMITS)
    }

    /// Keeps the files of the variant `own` as this workspace has them, and gives the `revision` that names them.
    /// `also_read` are those that a compiler has found, where their text may not show them.
    pub fn pin_sources(&self, own: &Settings, also_read: &[PathBuf]) -> Result<String> {
        let (input, tree) = self.present_tree(own)?;
        let mut paths: Vec<_> = tree.files.into_iter().map(|file| file.path).collect();
        paths.extend(tree.vacant.into_iter().chain(input.link.clone()).chain(also_read.to_vec()));
        pin::write(&self.snapshot, &input.source, &paths)
    }

    /// Pins the present, with all that restoring the pin of the variant `own` would write over.
    pub fn pin_before_restoring(&self, own: &Settings) -> Result<String> {
        let replaced: Vec<_> = self.pin_of(own)?.paths().cloned().collect();
        self.pin_sources(own, &replaced)
    }

    /// Writes the pinned files of the variant `own` back, and gives those that changed. `backup` is the `revision` that
    /// [`Self::pin_before_restoring`] gave.
    pub fn restore(&self, own: &Settings, backup: &str) -> Result<Vec<PathBuf>> {
        self.pin_of(own)?.restore(&self.pin_of(&own.clone().with(&Key::REVISION, backup))?)
    }

    fn pin_of(&self, own: &Settings) -> Result<Pin> {
        let settings = own.over(&self.base);
        let Some(id) = settings.revision().and_then(pin::id_in) else {
            return Err(Error::input("only a pin can be restored; select one, or use `git restore` for a commit"));
        };
        Pin::read(id, &self.input_of(&settings)?.source)
    }

    fn present_tree(&self, own: &Settings) -> Result<(Arc<Input>, Tree)> {
        let settings = own.over(&self.base);
        let input = self.input_of(&settings)?;
        refuse_binary(&input)?;
        let search = Search { first: &[], folders: &input.include, settings: &settings };
        let tree = Tree::gather(&self.snapshot, &input.source, &search)?;
        Ok((input, tree))
    }
}

fn refuse_binary(input: &Input) -> Result<()> {
    if input.language == SourceLanguage::Binary {
        let message = "a binary has no revisions; keep a copy of it, and give both to `warpdial diff OLD NEW`";
        return Err(Error::input(message).at(&input.source, None));
    }
    Ok(())
}

//! The one thread that watches, reads and writes the user's files. It works in order, so no write is overtaken.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use crossbeam_channel::{Receiver, Sender};

use super::message::Msg;
use super::runtime::Post;
use crate::compile::Language;
use crate::engine::Workspace;
use crate::engine::watch::Watch;
use crate::options::DEFINE;
use crate::project::{Edits, Project};
use crate::source::cxx;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

/// How many of the headers' own macros and constants are still offered as options.
const MOST_FROM_HEADERS: usize = 12;

pub enum Errand {
    /// From now on, this is what is open.
    Track(Arc<Workspace>),
    Reload,
    Write(Arc<Workspace>, String, bool),
    KeepUnsaved {
        before: Edits,
        now: Edits,
    },
    /// A compile that began at this time may have read new headers.
    Cover(SystemTime),
    /// Answered once all before it is done.
    Flush(Sender<()>),
}

pub fn run(mut saved: Arc<Workspace>, list: &Receiver<Errand>, errands: Sender<Errand>, post: &Post) {
    let fail = |error: Error| post.send(Msg::Failed(error));
    let mut watch = Watch::new(move || drop(errands.send(Errand::Reload))).map_err(fail).ok();
    let mut is_scanned = false;
    for errand in std::iter::once(Errand::Cover(SystemTime::now())).chain(list) {
        match errand {
            Errand::Track(now) => saved = now,
            Errand::Reload => {
                is_scanned = false;
                watch.iter_mut().for_each(Watch::forget);
                post.send(Msg::Changed(reopen(&saved, false)));
            }
            Errand::Write(read, text, with_variants) => {
                // What the user has typed here needs no consent of theirs.
                let own = || Project::parse(&read.project.file, text.clone()).map(|project| project.consent());
                let written = read.project.replace(&text).and_then(|()| own());
                written.iter().filter(|own| !own.wishes.is_empty()).for_each(|own| own.grant().unwrap_or_else(fail));
                let saved = written.and_then(|_| reopen(&read, true));
                post.send(Msg::Written { saved, with_variants });
            }
            Errand::KeepUnsaved { before, now } => saved.project.keep_unsaved(&before, now).unwrap_or_else(fail),
            Errand::Cover(since) => {
                let own = [saved.project.file.clone(), saved.input.source.clone()];
                let consulted = saved.machine.compiler.consulted();
                if !consulted.is_empty() && !std::mem::replace(&mut is_scanned, true) {
                    post.send(scan(&saved));
                }
                let paths = consulted.into_iter().chain(own).chain(saved.database.clone());
                watch.as_mut().map_or(Ok(()), |watch| watch.cover(paths, since)).unwrap_or_else(fail);
            }
            Errand::Flush(done) => drop(done.send(())),
        }
    }
}

fn scan(workspace: &Workspace) -> Msg {
    let tunables = |path: &PathBuf| {
        let text = files::read_text(path).ok().filter(|_| workspace.input.language == Language::Cuda);
        cxx::tunables(&text.unwrap_or_default())
    };
    let (source, consulted) = (&workspace.project.source, workspace.machine.compiler.consulted());
    let headers = consulted.iter().filter(|path| *path != source && path.is_file()).flat_map(tunables);
    // A library's hundreds of constants would bury the options.
    let few =
        Some(headers.take(MOST_FROM_HEADERS + 1).collect::<Vec<_>>()).filter(|all| all.len() <= MOST_FROM_HEADERS);
    let defines = few
        .into_iter()
        .flatten()
        .chain(tunables(source))
        .map(|own| (format!("{DEFINE}{}", own.name), own.value.into()));
    Msg::Scanned(defines.collect(), workspace.kernel_templates().into_iter().map(|(_, template)| template).collect())
}

/// The workspace of the project file as it is now. What the user has just written to its base beats the command line.
fn reopen(old: &Workspace, was_written: bool) -> Result<Workspace> {
    let file = &old.project.file;
    if old.opening.ignore_project && !was_written {
        return Ok(old.clone());
    }
    let bare = || Ok(Project { file: file.clone(), source: old.project.source.clone(), ..Project::default() });
    let project = if file.exists() { Project::open(file, true) } else { bare() }?;
    let mut opening = old.opening.clone();
    opening.ignore_project = false;
    let overruled = |key: &str| was_written && project.base.get(key) != old.project.base.get(key);
    opening.settings =
        old.opening.settings.iter().filter(|(key, _)| !overruled(key)).map(|(k, v)| (k.into(), v.clone())).collect();
    Workspace::of(old.machine.clone(), project, opening)
}

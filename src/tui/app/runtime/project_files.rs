//! The one queue that watches, reopens and writes the user's files. It works in order, so no write is overtaken.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::Outbox;
use crate::engine::watch::Watch;
use crate::engine::{Opening, Workspace};
use crate::options::Settings;
use crate::project::{self, Edits, Project};
use crate::support::diagnostic::Result;
use crate::support::pool::{self, Priority};
use crate::tui::app::message::Message;

/// A disk that hangs does not keep the program from ending for longer than this.
const FLUSH_PATIENCE: Duration = Duration::from_secs(5);

pub enum Request {
    Reopen,
    /// A task may have read files that are not watched yet.
    WatchNewFiles,
    /// Each write comes with the workspace that the user saw, so that it never replaces a change made since.
    SaveVariants(Arc<Workspace>, Edits),
    WriteProject(Arc<Workspace>, String),
    KeepUnsaved {
        before: Edits,
        now: Edits,
    },
    KeepLastKernel(String),
    AddIncludeFolders(Vec<PathBuf>),
    /// This writes to the sources. Its answer comes after they have been read again, which would clear it.
    WriteSources(Box<dyn FnOnce() -> Message + Send>),
    /// This is answered once all before it is done.
    Flush(Sender<()>),
}

#[derive(Clone)]
pub struct FileQueue(Sender<Request>);

impl FileQueue {
    pub fn start(workspace: Arc<Workspace>, outbox: Outbox) -> Self {
        let (sender, requests) = crossbeam_channel::unbounded();
        let (queue, on_change) = (Self(sender.clone()), Self(sender));
        queue.send(Request::WatchNewFiles);
        pool::spawn(Priority::Interactive, move || {
            let watch = Watch::new(move || on_change.send(Request::Reopen));
            let watch = watch.map_err(|error| outbox.send(Message::Failed(error))).ok();
            let mut files = ProjectFiles { opening: workspace.opening.clone(), workspace, watch, outbox };
            for request in requests {
                if let Err(error) = files.serve(request) {
                    files.outbox.send(Message::Failed(error));
                }
            }
        });
        queue
    }

    pub fn send(&self, request: Request) {
        let _ = self.0.send(request);
    }

    pub fn flush(&self) {
        let (done, wait) = crossbeam_channel::bounded(1);
        self.send(Request::Flush(done));
        let _ = wait.recv_timeout(FLUSH_PATIENCE);
    }
}

struct ProjectFiles {
    /// This is the one that was opened last.
    workspace: Arc<Workspace>,
    /// The next one is opened with this.
    opening: Opening,
    watch: Option<Watch>,
    outbox: Outbox,
}

impl ProjectFiles {
    fn serve(&mut self, request: Request) -> Result<()> {
        match request {
            Request::WatchNewFiles => {}
            Request::Reopen => self.reopen(),
            Request::AddIncludeFolders(folders) => {
                self.opening.include.splice(..0, folders);
                self.reopen();
            }
            Request::SaveVariants(seen, edits) => {
                let saved = text_with_edits(&seen, edits).and_then(|text| self.write(&seen, text));
                self.outbox.send(Message::VariantsSaved(saved));
            }
            Request::WriteProject(seen, text) => {
                let written = self.write(&seen, text);
                self.outbox.send(Message::ProjectWritten(written));
            }
            Request::KeepUnsaved { before, now } => return self.workspace.project.keep_unsaved(&before, now),
            Request::KeepLastKernel(symbol) => return self.workspace.project.keep_last_kernel(symbol),
            Request::WriteSources(write) => {
                let answer = write();
                self.reopen();
                self.outbox.send(answer);
            }
            Request::Flush(done) => {
                let _ = done.send(());
                return Ok(());
            }
        }
        match &mut self.watch {
            Some(watch) => watch.follow(&self.workspace),
            None => Ok(()),
        }
    }

    /// While the project file has a mistake, edits of the source are still compiled, under its last good version.
    fn reopen(&mut self) {
        tracing::info!("reading the project and its sources again");
        let has_edits = !self.workspace.snapshot.edited().is_empty();
        let message = match self.read_project().and_then(|project| self.open(project)) {
            Ok(workspace) => Message::Reopened { workspace: Some(workspace), error: None, has_edits },
            Err(error) => {
                let last_good = Project::clone(&self.workspace.project);
                Message::Reopened { workspace: self.open(last_good).ok(), error: Some(error), has_edits }
            }
        };
        self.outbox.send(message);
    }

    fn read_project(&self) -> Result<Project> {
        let Project { file, source, .. } = &*self.workspace.project;
        if self.opening.ignore_project || !file.exists() {
            return Ok(Project { file: file.clone(), source: source.clone(), ..Project::default() });
        }
        Project::open(file, true)
    }

    fn open(&mut self, project: Project) -> Result<Arc<Workspace>> {
        self.workspace = Workspace::of(self.workspace.machine.clone(), project, self.opening.clone())?.into();
        Ok(self.workspace.clone())
    }

    fn write(&mut self, seen: &Workspace, text: String) -> Result<Arc<Workspace>> {
        let project = Project::parse(&seen.project.file, text.clone())?;
        let turn = project::wait_for_turn();
        seen.project.replace(&text)?;
        drop(turn);
        // What the user has typed here needs no consent of theirs.
        let consent = project.consent();
        if !consent.wishes.is_empty() {
            consent.grant()?;
        }
        self.opening = opening_after_write(&self.opening, &seen.project.base, &project.base);
        self.open(project)
    }
}

/// A new project file also records what it takes to compile the source as it was opened.
fn text_with_edits(workspace: &Workspace, edits: Edits) -> Result<String> {
    match workspace.project.text {
        Some(_) => workspace.project.edited(&edits),
        None => Ok(workspace.file_as_opened(edits)?.to_string()),
    }
}

/// What the user has just written to the project's base beats the command line. All else that it said still holds.
fn opening_after_write(opening: &Opening, old_base: &Settings, new_base: &Settings) -> Opening {
    let settings = opening.settings.filtered(|key, _| old_base.get(key) == new_base.get(key));
    Opening { ignore_project: false, settings, ..opening.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Machine;
    use crate::gpu::protocol::{self, Inventory, Reply};
    use crate::gpu::{Channel, Disconnect, Host, stand_in};
    use crate::support::process::{Cancel, Stop};

    /// A worker that gives these replies, the last first.
    struct Replies(Vec<Reply>);

    impl Channel for Replies {
        fn send(&mut self, _: &protocol::Request, _: Duration, _: &Cancel) -> Result<(), Disconnect> {
            Ok(())
        }

        fn receive(&mut self, within: Duration, _: &Cancel) -> Result<Reply, Disconnect> {
            self.0.pop().ok_or(Stop::TimedOut(within).into())
        }
    }

    fn host_with_one_gpu() -> Host {
        let devices = || Reply::Devices(Ok(Inventory::Devices(vec![stand_in::device()])));
        Host::behind(move || Replies(vec![devices(), Reply::Hello { version: protocol::VERSION }]))
    }

    #[test]
    fn the_chosen_gpu_and_its_target_outlive_a_saved_source_and_a_written_project() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("k.cu");
        std::fs::write(&source, "__global__ void k() {}").unwrap();
        let machine = Machine { host: host_with_one_gpu(), ..Machine::for_tests() };
        let opening = Opening { gpu: Some("0".into()), ..Opening::default() };
        let opened = Arc::new(Workspace::open(machine, &source, opening).unwrap());
        let (messages, inbox) = crossbeam_channel::unbounded();
        let outbox = Outbox { messages, wake: Arc::new(|| ()) };
        let mut files =
            ProjectFiles { workspace: opened.clone(), opening: opened.opening.clone(), watch: None, outbox };

        for request in [Request::Reopen, Request::SaveVariants(opened, Edits::default()), Request::Reopen] {
            files.serve(request).unwrap();
            let (Message::Reopened { workspace: Some(workspace), error: None, .. }
            | Message::VariantsSaved(Ok(workspace))) = inbox.try_recv().unwrap()
            else {
                panic!("the workspace was not opened again");
            };
            assert_eq!(workspace.opening.gpu.as_deref(), Some("0"));
            assert_eq!(workspace.base.arch(), Some(stand_in::device().arch));
            assert_eq!(workspace.project.base.arch(), None);
        }
    }

    #[test]
    fn a_write_overrules_only_the_settings_of_the_command_line_that_it_changed() {
        let opening = Opening { settings: Settings::of("ftz max_registers=64"), ..Opening::default() };
        let after = opening_after_write(&opening, &Settings::default(), &Settings::of("max_registers=32"));
        assert_eq!(after.settings, Settings::of("ftz"));
    }
}

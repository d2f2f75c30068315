//! All that the TUI does to the world. It runs the tasks that the state wants and the effects that an update asks
//! for, on the pool, and answers with messages.

mod gpu;
mod lookups;
mod project_files;
mod tasks;

use std::io;
use std::path::Path;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};

use super::State;
use super::message::{Effect, Message};
use super::tasks::Task;
use crate::engine::export::export;
use crate::engine::sweep::Sweep;
use crate::engine::{Machine, Workspace};
use crate::project::import::Imported;
use crate::report;
use crate::source::Snapshot;
use crate::support::diagnostic::Result;
use crate::support::files;
use crate::support::pool::{self, Priority, Scheduler};
use crate::support::process::Cancel;
use crate::toolchain::install;
use crate::tui::highlight;
use crate::tui::panes::code::{SourceFile, SourcePlace};
use crate::tui::terminal::Terminal;
use crate::tui::theme::Theme;
use gpu::GpuQueue;
use project_files::{FileQueue, Request};
#[cfg(test)]
pub use tasks::outline;

/// A post sends messages to the screen's thread, and wakes it.
#[derive(Clone)]
pub struct Post {
    messages: Sender<Message>,
    wake: Arc<dyn Fn() + Send + Sync>,
}

impl Post {
    pub fn send(&self, message: Message) {
        let _ = self.messages.send(message);
        (self.wake)();
    }
}

pub struct Runtime {
    pub inbox: Receiver<Message>,
    pub post: Post,
    scheduler: Scheduler<Task>,
    files: FileQueue,
    gpu: GpuQueue,
}

impl Runtime {
    pub fn start(saved: &Arc<Workspace>, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let (messages, inbox) = crossbeam_channel::unbounded();
        let post = Post { messages, wake: Arc::new(wake) };
        let runtime = Self {
            inbox,
            scheduler: Scheduler::default(),
            files: FileQueue::start(saved.clone(), post.clone()),
            gpu: GpuQueue::start(saved, post.clone()),
            post,
        };
        runtime.answer_later(Priority::Interactive, || {
            highlight::load();
            Message::Redraw
        });
        let machine = saved.machine.clone();
        runtime.answer_later(Priority::Speculative, move || lookups::toolchains(&machine));
        runtime
    }

    /// Starts the tasks that the state wants, and cancels those that it no longer does.
    pub fn align(&mut self, state: &State) {
        self.scheduler.align(&state.wanted_tasks(), pool::limit(), |task, cancel| {
            let work = tasks::prepare(task.clone(), state, self.post.clone(), cancel);
            let files = self.files.clone();
            pool::spawn(state.priority_of(task), move || {
                work();
                files.send(Request::WatchNewFiles);
            });
        });
    }

    /// Does or starts an effect. Reading one small file is answered at once, and all else through the post.
    pub fn perform(&self, effect: Effect, state: &State, terminal: &mut Terminal) -> io::Result<Option<Message>> {
        match effect {
            // The loop ends at this one.
            Effect::Quit => {}
            Effect::Suspend => terminal.suspend()?,
            Effect::Copy(text) => terminal.copy(&text)?,
            Effect::Edit(places) => return Ok(edit(&places, terminal)),
            Effect::Refresh => {
                terminal.repaint()?;
                self.files.send(Request::Reopen);
            }

            Effect::SaveVariants(workspace, edits) => self.files.send(Request::SaveVariants(workspace, edits)),
            Effect::WriteProject(text) => self.files.send(Request::WriteProject(state.saved.clone(), text)),
            Effect::KeepUnsaved { before, now } => self.files.send(Request::KeepUnsaved { before, now }),
            Effect::AddIncludeFolders(folders) => self.files.send(Request::AddIncludeFolders(folders)),

            Effect::ReadSource(SourcePlace { path, line }) => {
                return Ok(Some(Message::SourceRead(SourceFile::read(&Snapshot::default(), &path).into(), line)));
            }
            Effect::ReadCommand(line) => {
                let imported = Imported::from_line(&line, &std::env::current_dir().unwrap_or_default());
                return Ok(Some(Message::CommandRead(line, imported)));
            }
            Effect::ReadTheme(name) => {
                let theme = Theme::load(&name, state.config.depth);
                return Ok(Some(Message::ThemeRead(name, theme)));
            }
            Effect::ListFiles(source) => {
                self.answer_later(Priority::Interactive, move || Message::FilesListed(lookups::sources_near(&source)));
            }
            Effect::ListKernels(workspace, own) => {
                self.answer_later(Priority::Interactive, move || lookups::kernels(&workspace, &own));
            }

            Effect::Install => self.install(state.saved.machine.clone()),
            Effect::WriteSweep(sweep, path) => {
                self.answer_later(Priority::Interactive, move || match write_sweep(&sweep, &path) {
                    Ok(()) => Message::Said(format!("wrote {}", path.display())),
                    Err(error) => Message::Failed(error),
                });
            }
            Effect::Export(workspace, variant, format) => self.answer_later(Priority::Interactive, move || {
                let cancel = Cancel::default();
                let compiled = workspace.compile_variant(&variant, &cancel);
                Message::Exported(compiled.and_then(|compiled| export(&workspace, &compiled, format, &cancel)))
            }),
            Effect::Draft(workspace, compiled) => {
                self.answer_later(Priority::Interactive, move || Message::Drafted(workspace.draft(&compiled)));
            }
            Effect::Gpu(order) => self.gpu.send(order),
        }
        Ok(None)
    }

    /// Waits until what the user has saved or left unsaved is on disk.
    pub fn flush(&self) {
        self.files.flush();
    }

    fn answer_later(&self, priority: Priority, work: impl FnOnce() -> Message + Send + 'static) {
        let post = self.post.clone();
        pool::spawn(priority, move || post.send(work()));
    }

    fn install(&self, machine: Machine) {
        let post = self.post.clone();
        self.answer_later(Priority::Interactive, move || {
            let progress = |progress| post.send(Message::Installing(progress));
            post.send(Message::Installed(install::ensure(install::DEFAULT, &progress, &Cancel::default())));
            lookups::toolchains(&machine)
        });
    }
}

fn write_sweep(sweep: &Sweep, path: &Path) -> Result<()> {
    files::write_atomically(path, report::sweep::Format::of(path)?.render(sweep).as_bytes())
}

/// If none of the places is in a file, the editor is to make the last.
fn edit(places: &[SourcePlace], terminal: &mut Terminal) -> Option<Message> {
    let place = places.iter().find(|place| place.path.is_file()).or(places.last())?;
    terminal.edit(&place.path, place.line.unwrap_or(1)).err().map(Message::Failed)
}

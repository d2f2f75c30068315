//! All that the TUI does to the world. It runs the tasks that the state wants and the operations that an update asks
//! for, on the pool, and answers with messages.

mod gpu;
mod lookups;
mod project_files;
mod readings;
mod tasks;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::State;
use super::activity::Activity;
use super::message::{GpuEvent, Message, Operation, Record};
use super::tasks::Task;
use crate::engine::export::export;
use crate::engine::sweep::Sweep;
use crate::engine::{Machine, Workspace};
use crate::project::Variant;
use crate::project::import::Imported;
use crate::report;
use crate::source::Snapshot;
use crate::support::diagnostic::Result;
use crate::support::files;
use crate::support::pool::{self, Priority, Scheduler};
use crate::support::process::Cancel;
use crate::support::release::Release;
use crate::toolchain::install;
use crate::tui::highlight;
use crate::tui::panes::code::{SourceFile, SourcePlace};
use crate::tui::panes::variants::past::{self, Pinning};
use crate::tui::terminal::Terminal;
use crate::tui::theme::Theme;
use gpu::GpuQueue;
pub use lookups::latest_recording;
use project_files::{FileQueue, Request};
#[cfg(test)]
pub use tasks::outline;

/// Each look at a job asks Slurm's controller, which all its users share.
const JOB_PERIOD: Duration = Duration::from_secs(10);

/// An outbox sends messages to the screen's thread, and wakes it.
#[derive(Clone)]
pub struct Outbox {
    messages: Sender<Message>,
    wake: Arc<dyn Fn() + Send + Sync>,
}

impl Outbox {
    pub fn send(&self, message: Message) {
        let _ = self.messages.send(message);
        (self.wake)();
    }
}

pub struct Runtime {
    pub inbox: Receiver<Message>,
    pub outbox: Outbox,
    scheduler: Scheduler<Task>,
    files: FileQueue,
    gpu: GpuQueue,
    record: Record,
}

impl Runtime {
    pub fn start(saved: &Arc<Workspace>, record: Record, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let (messages, inbox) = crossbeam_channel::unbounded();
        let outbox = Outbox { messages, wake: Arc::new(wake) };
        let runtime = Self {
            inbox,
            scheduler: Scheduler::default(),
            files: FileQueue::start(saved.clone(), outbox.clone()),
            gpu: GpuQueue::start(saved, outbox.clone()),
            outbox,
            record,
        };
        runtime.answer_later(Priority::Interactive, || {
            highlight::load();
            Message::Redraw
        });
        let machine = saved.machine.clone();
        runtime.answer_later(Priority::Speculative, move || lookups::toolchains(&machine));
        runtime
    }

    /// Starts the tasks that the state wants, and cancels those that it no longer does. Gives the most urgent one that
    /// the user is waiting for.
    pub fn align(&mut self, state: &State) -> Option<Activity> {
        let wanted = state.wanted_tasks();
        self.scheduler.align(&wanted, pool::limit(), |task, job| {
            let work = tasks::prepare(task.clone(), state, self.outbox.clone(), job.cancel);
            let files = self.files.clone();
            pool::spawn(state.priority_of(task), move || {
                job.tools.follow_this_job();
                work();
                files.send(Request::WatchNewFiles);
            });
        });
        wanted.iter().find_map(|task| {
            let job = self.scheduler.job_of(task)?;
            Some(Activity { what: state.describe(task)?, tool: job.tools.oldest(), elapsed: job.started.elapsed() })
        })
    }

    /// Does or starts an operation. Reading one small file is answered at once, and all else through the outbox.
    pub fn perform(&self, operation: Operation, state: &State, terminal: &mut Terminal) -> io::Result<Option<Message>> {
        match operation {
            // The loop ends at this one.
            Operation::Quit => {}
            Operation::Suspend => terminal.suspend()?,
            Operation::Copy(text) => terminal.copy(&text)?,
            Operation::Edit(places) => return Ok(edit(&places, terminal)),
            Operation::Refresh => {
                terminal.repaint()?;
                self.files.send(Request::Reopen);
            }

            Operation::SaveVariants(workspace, edits) => self.files.send(Request::SaveVariants(workspace, edits)),
            Operation::WriteProject(text) => self.files.send(Request::WriteProject(state.saved.clone(), text)),
            Operation::KeepUnsaved { before, now } => self.files.send(Request::KeepUnsaved { before, now }),
            Operation::KeepLastKernel(symbol) => self.files.send(Request::KeepLastKernel(symbol)),
            Operation::AddIncludeFolders(folders) => self.files.send(Request::AddIncludeFolders(folders)),

            Operation::ReadSource(SourcePlace { path, line }) => {
                return Ok(Some(Message::SourceRead(SourceFile::read(&Snapshot::default(), &path).into(), line)));
            }
            Operation::ReadCommand(line) => {
                let imported = Imported::from_line(&line, &std::env::current_dir().unwrap_or_default());
                let imported = imported.map(|imported| state.workspace.with_macros_as_built(imported));
                return Ok(Some(Message::CommandRead(line, imported)));
            }
            Operation::ReadTheme(name) => {
                let theme = Theme::load(&name, state.config.depth);
                return Ok(Some(Message::ThemeRead(name, theme)));
            }
            Operation::ListFiles(source) => {
                self.answer_later(Priority::Interactive, move || Message::FilesListed(lookups::sources_near(&source)));
            }
            Operation::ListKernels(workspace, own) => {
                self.answer_later(Priority::Interactive, move || lookups::kernels(&workspace, &own));
            }
            Operation::ListCommits(workspace, own) => {
                self.answer_later(Priority::Interactive, move || Message::CommitsListed(workspace.log(&own)));
            }

            // The user may save again at once, so the pin is made before anything else happens.
            Operation::Pin(workspace, variant, pinning) => return Ok(Some(pin(&workspace, variant, pinning))),
            Operation::Restore { workspace, pin, revision, backup } => {
                self.files.send(Request::WriteSources(Box::new(move || {
                    let written = workspace.restore(&pin.settings, &revision);
                    past::report_of_restore(&pin.name, &backup, written).map_or_else(Message::Failed, Message::Said)
                })));
            }

            Operation::Install(release) => self.install(release, state.saved.machine.clone()),
            Operation::WriteSweep(sweep, path) => {
                self.answer_later(Priority::Interactive, move || match write_sweep(&sweep, &path) {
                    Ok(()) => Message::Said(format!("wrote {}", path.display())),
                    Err(error) => Message::Failed(error),
                });
            }
            Operation::LookAgainAt(job) => self.answer_later(Priority::Speculative, move || {
                std::thread::sleep(JOB_PERIOD);
                match Sweep::read(&job) {
                    Ok(sweep) => Message::Gpu(GpuEvent::SavedSweep(Ok(sweep)).into()),
                    Err(error) => Message::Failed(error),
                }
            }),
            Operation::Export(workspace, variant, format) => self.answer_later(Priority::Interactive, move || {
                let cancel = Cancel::default();
                let compiled = workspace.compile_variant(&variant, &cancel);
                Message::Exported(compiled.and_then(|compiled| export(&workspace, &compiled, format, &cancel)))
            }),
            Operation::Draft(workspace, compiled) => {
                self.answer_later(Priority::Interactive, move || Message::Drafted(workspace.draft(&compiled)));
            }
            Operation::Record(request) => {
                return Ok(Some(Message::Recorded(terminal.lend(|| (self.record)(&request))?)));
            }
            Operation::LogIn(login) => terminal.lend(|| login.run_afresh())?,
            Operation::Gpu(order) => self.gpu.send(order),
        }
        Ok(None)
    }

    /// Waits until what the user has saved or left unsaved is on disk.
    pub fn flush(&self) {
        self.files.flush();
    }

    fn answer_later(&self, priority: Priority, work: impl FnOnce() -> Message + Send + 'static) {
        let outbox = self.outbox.clone();
        pool::spawn(priority, move || outbox.send(work()));
    }

    fn install(&self, release: Release, machine: Machine) {
        let outbox = self.outbox.clone();
        self.answer_later(Priority::Interactive, move || {
            let progress = |progress| outbox.send(Message::Installing(progress));
            let installed = install::install(&release.to_string(), &progress, &Cancel::default());
            machine.toolchains.forget_choices();
            outbox.send(Message::Installed(installed));
            lookups::toolchains(&machine)
        });
    }
}

fn pin(workspace: &Workspace, variant: Variant, pinning: Pinning) -> Message {
    let revision = match &pinning {
        Pinning::ToCompare(read) => workspace.pin_sources(&variant.settings, read),
        Pinning::BeforeRestoring => workspace.pin_before_restoring(&variant.settings),
    };
    revision.map_or_else(Message::Failed, |revision| Message::Pinned(variant, pinning, revision))
}

fn write_sweep(sweep: &Sweep, path: &Path) -> Result<()> {
    files::write_atomically(path, report::sweep::render(report::Format::of(path)?, sweep).as_bytes())
}

/// If none of the places is in a file, the editor is to make the last.
fn edit(places: &[SourcePlace], terminal: &mut Terminal) -> Option<Message> {
    let place = places.iter().find(|place| place.path.is_file()).or(places.last())?;
    terminal.edit(&place.path, place.line.unwrap_or(1)).err().map(Message::Failed)
}

//! The threads behind the screen: they run the jobs that the state wants, and send back messages.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, Sender};

use super::code::{Comparison, Side};
use super::errands::{self, Errand};
use super::jobs::{Job, Pair};
use super::message::{Effect, Msg};
use super::state::{Progress, State};
use crate::compile::{Build, Language};
use crate::engine::{Machine, Workspace};
use crate::options::{Settings, Value};
use crate::report::export::export;
use crate::support::diagnostic::Result;
use crate::support::files;
use crate::support::pool;
use crate::support::pool::Scheduler;
use crate::support::process::Cancel;
use crate::toolchain::install;

/// SASS that is in the cache comes sooner than this, and then a comparison without it would only flicker.
const SASS_PATIENCE: Duration = Duration::from_millis(25);

/// Sends messages to the screen's thread, and wakes it.
#[derive(Clone)]
pub struct Post(Sender<Msg>, Arc<dyn Fn() + Send + Sync>);

impl Post {
    pub fn send(&self, message: Msg) {
        let _ = self.0.send(message);
        (self.1)();
    }
}

pub struct Runtime {
    pub inbox: Receiver<Msg>,
    post: Post,
    errands: Sender<Errand>,
    tracked: Arc<Workspace>,
    scheduler: Scheduler<Job>,
    gpu: Sender<super::gpu::Order>,
}

impl Runtime {
    pub fn start(saved: &Arc<Workspace>, gpu: Option<String>, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let ((sender, inbox), (errands, list)) = (crossbeam_channel::unbounded(), crossbeam_channel::unbounded());
        let post = Post(sender, Arc::new(wake));
        let this = Self {
            inbox,
            gpu: super::gpu::start(gpu, saved.input.source.clone(), post.clone()),
            post,
            errands,
            tracked: saved.clone(),
            scheduler: Scheduler::default(),
        };
        let (saved, errands) = (saved.clone(), this.errands.clone());
        this.spawn(move |post| errands::run(saved, &list, errands, post));
        this.spawn(|post| {
            super::highlight::load();
            post.send(Msg::Redraw);
        });
        this.list_toolchains();
        this
    }

    fn spawn(&self, work: impl FnOnce(&Post) + Send + 'static) {
        let post = self.post.clone();
        std::thread::spawn(move || work(&post));
    }

    fn list_toolchains(&self) {
        let machine = self.tracked.machine.clone();
        self.spawn(move |post| post.send(releases(&machine)));
    }

    /// Starts what the state wants, and cancels what it no longer does.
    pub fn align(&mut self, state: &State) {
        if !Arc::ptr_eq(&self.tracked, &state.saved) {
            self.tracked = state.saved.clone();
            let _ = self.errands.send(Errand::Track(state.saved.clone()));
        }
        let (post, errands) = (&self.post, &self.errands);
        self.scheduler.align(&state.wanted(), pool::limit(), |job, cancel| {
            let (workspace, post, errands) = (state.workspace.clone(), post.clone(), errands.clone());
            let is_trial = |own: &Settings| state.variants.rows.iter().all(|row| row.variant.settings != *own);
            let workspace = match job {
                Job::Compile { own, .. } if is_trial(own) => Arc::new(workspace.without_kept_headers()),
                _ => workspace,
            };
            match job.clone() {
                Job::Compile { epoch, own } => std::thread::spawn(move || {
                    let (began, started) = (SystemTime::now(), Instant::now());
                    let has_text = workspace.input.language != Language::Cubin;
                    let source =
                        has_text.then(|| files::read_text(&workspace.input.source).ok()).flatten().map(Arc::from);
                    let result = workspace.compile(&own, &cancel);
                    post.send(Msg::Compiled { epoch, own, result, source, took: started.elapsed() });
                    let _ = errands.send(Errand::Cover(began));
                }),
                Job::Compare(pair) => {
                    let sides = state.pair_sides();
                    std::thread::spawn(move || compare(&workspace.machine, pair, sides, &cancel, &post))
                }
            };
        });
    }

    /// The part of an effect that needs no terminal.
    pub fn perform(&self, effect: Effect, state: &State) {
        let errand = match effect {
            Effect::Write { text, with_variants } => Errand::Write(state.saved.clone(), text, with_variants),
            Effect::KeepUnsaved { before, now } => Errand::KeepUnsaved { before, now },
            Effect::Gpu(order) => return drop(self.gpu.send(order)),
            Effect::Draft(workspace, compiled) => {
                return self.spawn(move |post| post.send(Msg::Drafted(workspace.draft(&compiled))));
            }
            Effect::Export(workspace, own, format) => {
                return self.spawn(move |post| {
                    let cancel = Cancel::default();
                    let exported = workspace
                        .compile(&own, &cancel)
                        .and_then(|compiled| export(&workspace, &compiled, format, &cancel));
                    post.send(Msg::Exported(exported));
                });
            }
            Effect::Report(sweep, path) => {
                return self.spawn(move |post| {
                    let written = crate::report::sweep::export(&sweep, &path);
                    post.send(written.map_or_else(Msg::Failed, |()| Msg::Said(format!("wrote {}", path.display()))));
                });
            }
            Effect::Install => {
                let machine = state.saved.machine.clone();
                return self.spawn(move |post| {
                    let progress = |progress| post.send(Msg::Installing(progress));
                    post.send(Msg::Installed(install::install(install::DEFAULT, &progress, &Cancel::default())));
                    post.send(releases(&machine));
                });
            }
            Effect::Repaint => Errand::Reload,
            Effect::Quit | Effect::Suspend | Effect::Edit(..) | Effect::Copy(_) => return,
        };
        let _ = self.errands.send(errand);
    }

    /// Waits until what the user has saved or left unsaved is on disk.
    pub fn flush(&self) {
        let (done, wait) = crossbeam_channel::bounded(1);
        let _ = self.errands.send(Errand::Flush(done));
        let _ = wait.recv_timeout(Duration::from_secs(5));
    }
}

fn releases(machine: &Machine) -> Msg {
    let releases: std::collections::BTreeSet<_> = machine.toolchains.all().map(|toolchain| toolchain.release).collect();
    Msg::Toolchains(releases.iter().map(|release| Value::Text(release.to_string())).collect())
}

/// Sends a comparison of the PTX alone if the SASS takes its time, and then the whole one.
fn compare(machine: &Machine, pair: Pair, sides: Vec<(Side, Arc<Build>)>, cancel: &Cancel, post: &Post) {
    let send = |sass: Vec<Option<Arc<str>>>, progress| {
        let mut sides = sides.iter().zip(sass).map(|((side, _), sass)| Side { sass, ..side.clone() });
        if let Some(a) = sides.next().filter(|_| !cancel.is_cancelled()) {
            post.send(Msg::Compared(pair.clone(), Comparison::prepare(a, sides.next()).into(), progress));
        }
    };
    let (done, wait) = crossbeam_channel::bounded::<()>(0);
    let sass: Vec<Result<_>> = std::thread::scope(|scope| {
        let disassembly = scope.spawn(|| {
            let _hang_up_when_done = done;
            pool::map(&sides, |(side, build)| machine.compiler.sass(build, Some(&side.kernel), cancel))
        });
        if wait.recv_timeout(SASS_PATIENCE).is_err_and(|e| e.is_timeout()) {
            send(vec![None; sides.len()], Progress::AwaitingSass);
        }
        disassembly.join().unwrap_or_default()
    });
    let progress = sass.iter().find_map(|text| text.clone().err()).map_or(Progress::Whole, Progress::NoSass);
    send(sass.into_iter().map(Result::ok).collect(), progress);
}

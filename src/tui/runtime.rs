//! The threads behind the screen: they run the jobs that the state wants, and send back messages.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, Sender};

use super::code::{Comparison, Side};
use super::jobs::{Job, Pair};
use super::message::{Effect, Msg};
use super::state::{Progress, State};
use crate::compile::{Build, Language};
use crate::diagnostic::{Error, Result};
use crate::engine::scheduler::Scheduler;
use crate::engine::watch::Watch;
use crate::engine::{Machine, Workspace, parallel};
use crate::options::{DEFINE, Settings, Value};
use crate::process::Cancel;
use crate::project::{Edits, Project};
use crate::report::export::export;
use crate::toolchain::install;
use crate::{cxx, files};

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

/// What is asked of the thread that owns the files. It works in order, so a later write is never overtaken.
enum Errand {
    /// From now on, this is what is open.
    Track(Arc<Workspace>),
    Reload,
    Write(Arc<Workspace>, String, bool),
    KeepUnsaved(Edits),
    /// A compile that began at this time may have read new headers.
    Cover(SystemTime),
    /// Answered once all before it is done.
    Flush(Sender<()>),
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
        this.spawn(move |post| run_errands(saved, &list, errands, post));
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
        self.scheduler.align(&state.wanted(), state.workspace.machine.jobs, |job, cancel| {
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

    /// The effects that need no terminal.
    pub fn perform(&self, effect: Effect, state: &State) {
        let errand = match effect {
            Effect::Write { text, with_variants } => Errand::Write(state.saved.clone(), text, with_variants),
            Effect::KeepUnsaved(edits) => Errand::KeepUnsaved(edits),
            Effect::Gpu(order) => return drop(self.gpu.send(order)),
            Effect::Draft(workspace, compiled) => {
                return self.spawn(move |post| post.send(Msg::Drafted(workspace.draft(&compiled))));
            }
            Effect::Export(workspace, compiled, format) => {
                return self.spawn(move |post| {
                    post.send(Msg::Exported(export(&workspace, &compiled, format, &Cancel::default())))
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
            _ => Errand::Reload,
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
            parallel::map(&sides, sides.len(), |(side, build)| machine.compiler.sass(build, Some(&side.kernel), cancel))
        });
        if wait.recv_timeout(SASS_PATIENCE).is_err_and(|e| e.is_timeout()) {
            send(vec![None; sides.len()], Progress::AwaitingSass);
        }
        disassembly.join().unwrap_or_default()
    });
    let progress = sass.iter().find_map(|text| text.clone().err()).map_or(Progress::Whole, Progress::NoSass);
    send(sass.into_iter().map(Result::ok).collect(), progress);
}

fn run_errands(mut saved: Arc<Workspace>, list: &Receiver<Errand>, errands: Sender<Errand>, post: &Post) {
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
                let saved = written.and_then(|_| reopen(&read, with_variants));
                post.send(Msg::Written { saved, with_variants });
            }
            Errand::KeepUnsaved(edits) => saved.project.keep_unsaved(&edits).unwrap_or_else(fail),
            Errand::Cover(since) => {
                let own = [saved.project.file.clone(), saved.input.source.clone()];
                let consulted = saved.machine.compiler.consulted();
                if !consulted.is_empty() && !std::mem::replace(&mut is_scanned, true) {
                    post.send(scan(&saved));
                }
                let paths = consulted.into_iter().chain(own);
                watch.as_mut().map_or(Ok(()), |watch| watch.cover(paths, since)).unwrap_or_else(fail);
            }
            Errand::Flush(done) => drop(done.send(())),
        }
    }
}

fn scan(workspace: &Workspace) -> Msg {
    let text = files::read_text(&workspace.project.source).ok().filter(|_| workspace.input.language == Language::Cuda);
    let defines = cxx::tunables(&text.unwrap_or_default())
        .into_iter()
        .map(|own| (format!("{DEFINE}{}", own.name), own.value.into()));
    Msg::Scanned(defines.collect(), workspace.kernel_templates().into_iter().map(|(_, template)| template).collect())
}

/// The workspace of the project file as it is now. Once the base has been saved, the file speaks for it.
fn reopen(old: &Workspace, base_was_saved: bool) -> Result<Workspace> {
    let file = &old.project.file;
    if !file.exists() || (old.opening.ignore_project && !base_was_saved) {
        let project = Project { text: None, ..(*old.project).clone() };
        return Ok(Workspace { project: project.into(), ..old.clone() });
    }
    let project = Project::open(file, true)?;
    let mut opening = old.opening.clone();
    opening.ignore_project = false;
    let overruled = |key: &str| base_was_saved && project.base.get(key) != old.project.base.get(key);
    opening.settings =
        old.opening.settings.iter().filter(|(key, _)| !overruled(key)).map(|(k, v)| (k.into(), v.clone())).collect();
    Workspace::of(old.machine.clone(), project, opening)
}

//! The TUI's side of the GPU: live readings, and one queue that benchmarks and tunes on a warm session.

use std::path::Path;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::Post;
use crate::bench::{Method, Session};
use crate::engine::sweep::{self, Dimension, Sweep, Tuner};
use crate::engine::{Workspace, measure};
use crate::gpu::Host;
use crate::project::Variant;
use crate::report;
use crate::support::diagnostic::Result;
use crate::support::pool::{self, Priority};
use crate::tui::app::message::{GpuEvent, GpuOrder, GpuWork, Message};
use crate::tui::panes::timing::{Subject, Timings};

const READING_PERIOD: Duration = Duration::from_secs(1);

pub struct GpuQueue(Sender<GpuOrder>);

impl GpuQueue {
    pub fn start(workspace: &Workspace, post: Post) -> Self {
        let (host, wanted_gpu, readings) =
            (workspace.machine.host.clone(), workspace.opening.gpu.clone(), post.clone());
        pool::spawn(Priority::Speculative, move || keep_reading(&host, wanted_gpu.as_deref(), &readings));

        let (sender, orders) = crossbeam_channel::unbounded();
        let source = workspace.input.source.clone();
        pool::spawn(Priority::Interactive, move || {
            send_saved_sweep(&source, &post);
            let mut runner = Runner { session: None, post };
            for order in orders {
                runner.serve(&order);
            }
        });
        Self(sender)
    }

    pub fn send(&self, order: GpuOrder) {
        let _ = self.0.send(order);
    }
}

fn tell(post: &Post, event: GpuEvent) {
    post.send(Message::Gpu(event.into()));
}

fn send_saved_sweep(source: &Path, post: &Post) {
    if let Some(newest) = sweep::saved::list(Some(source)).first() {
        tell(post, GpuEvent::SavedSweep(Sweep::read(newest)));
    }
}

struct Runner {
    /// It is started for the first order that needs it, and then stays.
    session: Option<Session>,
    post: Post,
}

impl Runner {
    fn serve(&mut self, order: &GpuOrder) {
        let ended = match &order.work {
            GpuWork::Benchmark { variants, launched } => {
                GpuEvent::BenchmarkEnded(self.benchmark(order, variants, launched))
            }
            GpuWork::Sweep { axes, is_timed } => GpuEvent::SweepEnded(self.sweep(order, axes, *is_timed)),
        };
        tell(&self.post, ended);
    }

    fn warm_session(&mut self, workspace: &Workspace) -> Result<&mut Session> {
        let session = match self.session.take() {
            Some(warm) => warm,
            None => workspace.start_session()?,
        };
        Ok(self.session.insert(session))
    }

    fn benchmark(&mut self, order: &GpuOrder, variants: &[Variant], launched: &[Variant]) -> Result<Timings> {
        let post = self.post.clone();
        let session = self.warm_session(&order.workspace)?;
        let prepared = order.workspace.prepare(launched, &order.cancel)?;
        let mut progress = |progress| tell(&post, GpuEvent::BenchmarkProgress(progress));
        let comparison = measure::time(&prepared, session, &method(order), &mut progress, &order.cancel)?;
        let mut subjects = Vec::new();
        for (variant, prepared) in variants.iter().zip(prepared) {
            subjects.push(Subject::new(variant, prepared.candidate.map(|candidate| candidate.key())));
        }
        Ok(Timings { comparison, subjects })
    }

    fn sweep(&mut self, order: &GpuOrder, axes: &[Dimension], is_timed: bool) -> Result<Sweep> {
        let post = self.post.clone();
        let session = if is_timed { Some(self.warm_session(&order.workspace)?) } else { None };
        let options =
            sweep::Options { method: method(order), format_diff: Some(report::sweep::diff), ..Default::default() };
        let tuner = Tuner::new(&order.workspace, axes.into(), options)?;
        let mut sweep = tuner.run(session, &order.cancel, &|event| tell(&post, GpuEvent::Sweep(event)))?;
        sweep.keep();
        Ok(sweep)
    }
}

fn method(order: &GpuOrder) -> Method {
    Method { mode: order.mode, ..Method::default() }
}

/// A reading is sent only if it would change the screen.
fn keep_reading(host: &Host, wanted_gpu: Option<&str>, post: &Post) {
    let found = host.choose(wanted_gpu);
    tell(post, GpuEvent::Found(found.clone()));
    let Ok(device) = found else { return };
    let Some(mut sensors) = host.sensors(&device) else { return };
    let mut shown = None;
    while let Some(reading) = sensors.read() {
        let now = Some((reading.to_string(), reading.throttles.clone()));
        if now != shown {
            shown = now;
            tell(post, GpuEvent::Read(reading));
        }
        std::thread::sleep(READING_PERIOD);
    }
    // The last figures must not stand there as if they were live.
    tell(post, GpuEvent::Read(Default::default()));
}

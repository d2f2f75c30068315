//! The TUI's side of the GPU: one queue that benchmarks, profiles and tunes on a warm session.

use std::path::Path;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::{Outbox, readings};
use crate::bench::{Method, Session};
use crate::engine::profile::{Profiler, Profiles};
use crate::engine::sweep::{self, Fleet, Share, Sweep, SweepAxis, Tuner};
use crate::engine::{Compiled, Workspace, measure};
use crate::project::Variant;
use crate::report;
use crate::support::diagnostic::Result;
use crate::support::pool::{self, Priority};
use crate::tui::app::ComparisonId;
use crate::tui::app::message::{GpuEvent, GpuOrder, GpuWork, Message};
use crate::tui::panes::timing::{TimedVariant, Timings};

/// A profile is scaled to the times, which need not be as sharp for that as for a verdict on half a percent.
const TIMING_BEFORE_PROFILE: Duration = Duration::from_millis(50);

pub struct GpuQueue(Sender<GpuOrder>);

impl GpuQueue {
    pub fn start(workspace: &Workspace, outbox: Outbox) -> Self {
        readings::start(workspace, outbox.clone());
        let (sender, orders) = crossbeam_channel::unbounded();
        let source = workspace.input.source.clone();
        pool::spawn(Priority::Interactive, move || {
            send_saved_sweep(&source, &outbox);
            let mut runner = Runner { session: None, outbox };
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

pub(super) fn tell(outbox: &Outbox, event: GpuEvent) {
    outbox.send(Message::Gpu(event.into()));
}

fn send_saved_sweep(source: &Path, outbox: &Outbox) {
    if let Some(newest) = sweep::saved::list(Some(source)).first() {
        tell(outbox, GpuEvent::SavedSweep(Sweep::read(newest).map(|sweep| sweep.as_reported().into_owned())));
    }
}

struct Runner {
    /// It is started for the first order that needs it, and then stays.
    session: Option<Session>,
    outbox: Outbox,
}

impl Runner {
    fn serve(&mut self, order: &GpuOrder) {
        let ended = match &order.work {
            GpuWork::Benchmark { variants, launched } => {
                GpuEvent::BenchmarkEnded(self.benchmark(order, variants, launched))
            }
            GpuWork::Profile { id, sides } => GpuEvent::ProfileEnded(id.clone(), self.profile(order, id, sides)),
            GpuWork::Sweep { axes, is_timed } => GpuEvent::SweepEnded(self.sweep(order, axes, *is_timed)),
        };
        tell(&self.outbox, ended);
    }

    fn warm_session(&mut self, order: &GpuOrder) -> Result<&mut Session> {
        let session = match self.session.take() {
            Some(warm) if !warm.is_cut_off() => warm,
            _ => {
                order.workspace.machine.host.reach(&order.cancel)?;
                order.workspace.start_session()?
            }
        };
        Ok(self.session.insert(session))
    }

    fn benchmark(&mut self, order: &GpuOrder, variants: &[Variant], launched: &[Variant]) -> Result<Timings> {
        let outbox = self.outbox.clone();
        let session = self.warm_session(order)?;
        let prepared = order.workspace.prepare(launched, &order.cancel)?;
        let mut progress = |progress| tell(&outbox, GpuEvent::Progress(progress));
        let comparison = measure::time(&prepared, session, &method(order), &mut progress, &order.cancel)?;
        let mut timed_variants = Vec::new();
        for (variant, prepared) in variants.iter().zip(prepared) {
            timed_variants.push(TimedVariant::new(variant, prepared.candidate.map(|candidate| candidate.key())));
        }
        Ok(Timings { comparison, timed_variants })
    }

    fn profile(&mut self, order: &GpuOrder, id: &ComparisonId, sides: &[(Variant, Compiled)]) -> Result<Profiles> {
        let (outbox, workspace, cancel) = (self.outbox.clone(), &*order.workspace, &order.cancel);
        let session = self.warm_session(order)?;
        let variants: Vec<_> =
            sides.iter().map(|(variant, compiled)| workspace.prepare_compiled(variant, Ok(compiled.clone()))).collect();
        let progress = &mut |progress| tell(&outbox, GpuEvent::Progress(progress));
        let method = Method { time_limit: Some(TIMING_BEFORE_PROFILE), ..method(order) };
        let comparison = measure::time(&variants, session, &method, progress, cancel)?;
        let profiler = Profiler { workspace, variants: &variants, comparison: &comparison, session, progress, cancel };
        profiler.run(&mut |stalls| tell(&outbox, GpuEvent::StallsSampled(id.clone(), stalls)))
    }

    fn sweep(&mut self, order: &GpuOrder, axes: &[SweepAxis], is_timed: bool) -> Result<Sweep> {
        let outbox = self.outbox.clone();
        if is_timed {
            self.warm_session(order)?;
        }
        let options =
            sweep::Options { method: method(order), format_diff: Some(report::sweep::diff), ..Default::default() };
        let tuner = Tuner::new(&order.workspace, axes.into(), options, Share::Whole)?;
        let mut fleet = Fleet::of(Vec::from_iter(self.session.take_if(|_| is_timed)));
        let ended = tuner.run(&mut fleet, &order.cancel, &|event| tell(&outbox, GpuEvent::Sweep(event)));
        self.session = self.session.take().or(fleet.sessions.pop());
        let (mut sweep, _) = ended?;
        sweep.keep(None);
        Ok(sweep)
    }
}

fn method(order: &GpuOrder) -> Method {
    Method { mode: order.mode, ..Method::default() }
}

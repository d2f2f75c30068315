//! Benchmarking and tuning.

use std::sync::Arc;

use crate::bench::{Mode, Outcome};
use crate::engine::{Compiled, Workspace};
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;
use crate::tui::action::Action;
use crate::tui::gpu::{self, News, Order, Running, Work};
use crate::tui::message::Effect;
use crate::tui::state::{Pane, State, Tab};

impl State {
    /// The workspace with the kernel on the screen as its one kernel.
    pub(super) fn aimed(&self) -> Arc<Workspace> {
        let good = self.status(0).good.or(self.status(self.variants.b).good);
        match good.and_then(|good| Some((good.compiled.kernel().ok(), self.kernel(good)?))) {
            Some((asked, shown)) if asked != Some(shown) => {
                Arc::new(Workspace { kernel: Some(shown.symbol.clone()), ..(*self.workspace).clone() })
            }
            _ => self.workspace.clone(),
        }
    }

    /// A variant as it compiles now, with the kernel on the screen as its one kernel.
    pub fn aimed_variant(&self, row: usize) -> Option<Compiled> {
        let good = self.status(row).current()?;
        Some(Compiled { wanted: Some(self.kernel(good)?.symbol.clone()), ..good.compiled.clone() })
    }

    /// A variant's timing, if it is still that of its code and launch.
    pub fn outcome(&self, row: usize) -> Option<&Outcome> {
        self.gpu.timings.as_ref()?.comparison.outcomes.get((*self.gpu.current.get(row)?)?)
    }

    pub(super) fn match_timings(&mut self) {
        let Some(timings) = &self.gpu.timings else { return };
        let find = |row: usize| {
            let (variant, compiled) = (&self.variants.rows[row].variant, self.aimed_variant(row)?);
            let subject = gpu::subject(&variant.settings, &self.workspace.candidate(&variant.name, &compiled));
            timings.subjects.iter().position(|timed| *timed == subject)
        };
        self.gpu.current = (0..self.variants.rows.len()).map(find).collect();
    }

    /// The key that starts a benchmark or a sweep also stops it.
    pub(super) fn measure(&mut self, is_sweep: bool) -> Option<Effect> {
        match &self.gpu.running {
            Some(running) if running.is_sweep == is_sweep => running.cancel.cancel(),
            Some(_) => {
                let (other, key) = if is_sweep { ("benchmark", Action::Bench) } else { ("sweep", Action::Tune) };
                self.say(format!("a {other} is running; {} stops it", self.key(key)));
            }
            None if is_sweep => return self.tune(),
            None => {
                return self.bench().unwrap_or_else(|error| {
                    self.complain(&error);
                    None
                });
            }
        }
        None
    }

    fn bench(&mut self) -> Result<Option<Effect>> {
        let shown = self.status(0).current().and_then(|good| Some((&good.compiled, self.kernel(good)?)));
        match (shown, &self.workspace.project.launch, &self.gpu.device) {
            (Some(_), None, _) => {
                return Ok(self.aimed_variant(0).map(|base| Effect::Draft(self.aimed(), base.into())));
            }
            (None, None, _) => return Err(Error::input("a launch can be drafted once the base has compiled")),
            (Some((compiled, kernel)), ..) if !self.workspace.is_launched(compiled, kernel) => {
                let (name, key) = (kernel.short_name(), self.key(Action::EditProject));
                return Err(Error::input(format!(
                    "the project's launch is for another kernel than {name}; {key} edits it"
                )));
            }
            (.., Some(Err(no_gpu))) => return Err(no_gpu.clone()),
            _ => {}
        }
        Ok(Some(self.order(Work::Bench(self.variants.rows.iter().map(|row| row.variant.clone()).collect()))))
    }

    fn tune(&mut self) -> Option<Effect> {
        let lack = match (&self.gpu.device, &self.workspace.project.launch) {
            (Some(Err(_)), _) => Some("there is no GPU".to_owned()),
            (_, None) => Some(format!("there is no launch, which {} drafts", self.key(Action::Bench))),
            _ => None,
        };
        if let Some(lack) = &lack {
            self.say(format!("ranking by registers, spills and occupancy, since {lack}"));
        }
        (self.tab, self.focus) = (Tab::Tune, Pane::Tabs);
        Some(self.order(Work::Sweep { axes: self.options.axes.values().cloned().collect(), run: lack.is_none() }))
    }

    fn order(&mut self, work: Work) -> Effect {
        let cancel = Cancel::default();
        let is_sweep = matches!(work, Work::Sweep { .. });
        self.gpu.running = Some(Running { is_sweep, cancel: cancel.clone(), step: "starting".into() });
        Effect::Gpu(Order { workspace: self.aimed(), work, mode: self.gpu.mode, cancel })
    }

    pub(super) fn switch_l2(&mut self) {
        self.gpu.mode = match self.gpu.mode {
            Mode::Cold => Mode::Hot,
            Mode::Hot => Mode::Graph,
            Mode::Graph => Mode::Cold,
        };
        self.say(format!("the next benchmark is with {}", self.gpu.mode));
    }

    pub(super) fn hear(&mut self, news: News) {
        if let News::Timed(_) | News::SweepEnded(_) = news {
            self.gpu.running = None;
        }
        match news {
            News::Found(device) => self.gpu.device = Some(device),
            News::Read(reading) => self.gpu.reading = reading,
            News::Step(step) => self.gpu.running.iter_mut().for_each(|running| running.step.clone_from(&step)),
            News::Timed(Ok(timings)) => {
                self.notice = timings.comparison.diagnostics.first().cloned();
                self.gpu.timings = Some(timings);
            }
            News::Swept(event) => self.sweep.take(event),
            News::SweepEnded(ended) => self.sweep.finish(ended),
            News::LastSweep(sweep) if self.sweep.sweep().is_none() && self.gpu.running.is_none() => {
                self.sweep.finish(sweep)
            }
            News::LastSweep(_) => {}
            News::Timed(Err(error)) if error.is_cancelled() => self.say("stopped"),
            News::Timed(Err(error)) => self.complain(&error),
        }
    }
}

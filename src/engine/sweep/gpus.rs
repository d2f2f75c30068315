//! The GPUs of a sweep, which screen candidates at the same time. One that fails hands its work back to the others.
//!
//! GPUs of one model still differ by a few percent. So each times the anchor too, and its results are scaled by that to
//! what the lead GPU would have given. With a single GPU, none of this changes anything.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crossbeam_channel::{Receiver, Select};

use super::fleet::{Fleet, GPU_FAILED};
use super::record::Screen;
use super::screener::{self, Screener};
use super::screening::{Screened, Screening, TimingCache};
use crate::bench::{Candidate, Conditions, Method, Sampler, Session, VariantResult};
use crate::support::cache::Cache;
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::hash::ContentHash;
use crate::support::pool::{self, Priority};
use crate::support::process::Cancel;

pub struct Gpus {
    gpus: Vec<Gpu>,
    /// Further GPUs may still come from it.
    fleet: Fleet,
    method: Method,
    cancel: Cancel,
    /// The first candidate that worked, which is the base if that does. Only those with its problem are ranked.
    anchor: Option<Candidate>,
    /// All times are scaled to the GPU with this index.
    lead: usize,
    timings: TimingCache,
    waiting: VecDeque<Screening>,
    /// Each result is as it was measured, and has the index of its GPU.
    done: HashMap<ContentHash, (VariantResult, usize)>,
    pub reused: usize,
}

struct Gpu {
    screen: Screen,
    conditions: Conditions,
    state: State,
}

enum State {
    Idle(Box<Screener>),
    Busy(Receiver<Report>),
    /// It has failed, or is one of an earlier run whose results are used again.
    Gone,
}

struct Report {
    screener: Box<Screener>,
    screening: Screening,
    outcome: Result<Screened>,
}

impl Gpus {
    /// `fleet` has at least one session.
    pub fn new(fleet: Fleet, method: Method, cache: Arc<Cache>, resumes: bool, cancel: &Cancel) -> Self {
        let timings = TimingCache::new(cache, fleet.sessions[0].device(), fleet.has_several(), method.mode, resumes);
        let (waiting, done, cancel) = (VecDeque::new(), HashMap::new(), cancel.clone());
        let mut gpus =
            Self { gpus: vec![], fleet, method, cancel, anchor: None, lead: 0, timings, waiting, done, reused: 0 };
        gpus.take_arrivals();
        gpus
    }

    fn take_arrivals(&mut self) {
        for session in self.fleet.take_sessions() {
            let screener = Screener::new(session, self.method, self.cancel.clone());
            self.add(screener.describe(), State::Idle(screener.into()));
        }
    }

    fn add(&mut self, screen: Screen, state: State) -> usize {
        self.gpus.push(Gpu { screen, conditions: Conditions::default(), state });
        self.gpus.len() - 1
    }

    /// Lists the screens of another run after those so far.
    pub fn add_earlier(&mut self, screens: Vec<Screen>) {
        for screen in screens {
            self.add(screen, State::Gone);
        }
    }

    pub fn anchor(&self) -> Option<&Candidate> {
        self.anchor.as_ref()
    }

    pub fn lead(&self) -> &Screen {
        &self.gpus[self.lead].screen
    }

    pub fn lead_conditions(&self) -> Conditions {
        self.gpus[self.lead].conditions.clone()
    }

    pub fn screens(&self) -> Vec<Screen> {
        self.gpus.iter().map(|gpu| gpu.screen.clone()).collect()
    }

    /// What a time from the GPU with this index is multiplied by, to be one of the lead's.
    pub fn scale_of(&self, index: usize) -> f64 {
        self.lead().base_us.zip(self.gpus[index].screen.base_us).map_or(1.0, |(lead_us, own_us)| lead_us / own_us)
    }

    /// Times are scaled to this GPU from now on. Those so far must be multiplied by the factor that this gives.
    pub fn make_lead(&mut self, index: usize) -> f64 {
        let before = std::mem::replace(&mut self.lead, index);
        self.scale_of(before)
    }

    /// Hands a candidate to a GPU, and returns once one is free for the next.
    pub fn submit(&mut self, candidate: &Candidate, contending_us: f64) -> Result<()> {
        let Some(anchor_us) = self.lead().base_us else { return self.try_as_anchor(candidate) };
        self.waiting.push_back(Screening { candidate: candidate.clone(), contending_ratio: contending_us / anchor_us });
        self.take_arrivals();
        self.dispatch();
        while !self.waiting.is_empty() || !self.gpus.iter().any(|gpu| matches!(gpu.state, State::Idle(_))) {
            self.wait_for_report()?;
        }
        Ok(())
    }

    pub fn has_result(&self, key: ContentHash) -> bool {
        self.done.contains_key(&key)
    }

    /// Waits for the result of a candidate that has been submitted, and gives it scaled, with the index of its GPU.
    pub fn take_result(&mut self, key: ContentHash) -> Result<(VariantResult, usize)> {
        loop {
            if let Some((mut result, index)) = self.done.remove(&key) {
                result.scale(self.scale_of(index));
                return Ok((result, index));
            }
            self.wait_for_report()?;
        }
    }

    /// Does `work` on one GPU, and on the next if that one fails. `has_failures` tells whether a kernel went wrong.
    /// It gives the index of the GPU too.
    pub fn on_one<T>(
        &mut self,
        work: impl Fn(&mut Sampler) -> Result<T>,
        has_failures: impl Fn(&T) -> bool,
    ) -> Result<(T, usize)> {
        loop {
            let (index, has_spare) = (self.first_working(), self.working() > 1);
            let (State::Idle(screener), Some(anchor)) = (&mut self.gpus[index].state, &self.anchor) else {
                unreachable!("screening is over, and has found an anchor")
            };
            let mut attempt = || {
                let (anchor_us, killed_before) = (screener.calibrate(anchor)?, screener.session.workers_killed());
                let outcome = work(&mut screener.sampler())?;
                if has_failures(&outcome) {
                    screener.require_health(anchor, killed_before, has_spare)?;
                }
                Ok((outcome, anchor_us))
            };
            match attempt() {
                Ok((outcome, anchor_us)) => {
                    self.gpus[index].screen.base_us = Some(anchor_us);
                    return Ok((outcome, index));
                }
                Err(error) => self.retire(index, error)?,
            }
        }
    }

    /// Waits until no GPU is busy, and gives back the sessions of those that have not failed.
    pub fn end(&mut self) -> Vec<Session> {
        self.waiting.clear();
        self.fleet.stop_waiting();
        let mut sessions = Vec::new();
        for gpu in &mut self.gpus {
            let mut screener = match std::mem::replace(&mut gpu.state, State::Gone) {
                State::Idle(screener) => screener,
                State::Busy(report) => match report.recv() {
                    Ok(report) => report.screener,
                    Err(_) => continue,
                },
                State::Gone => continue,
            };
            gpu.conditions = screener.session.conditions();
            sessions.push(screener.session);
        }
        sessions
    }

    /// What has happened to each GPU. Their conditions are known only after [`Self::end`].
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = self.fleet.warnings.clone();
        for Gpu { screen, conditions, .. } in &self.gpus {
            if let Some(why) = &screen.failure {
                let message = format!("{} failed, and handed its work back: {why}", screen.name());
                warnings.push(Diagnostic::warning(message).with_code(GPU_FAILED));
            }
            for warning in conditions.warnings() {
                let place = if self.gpus.len() > 1 { format!("on {}, ", screen.name()) } else { String::new() };
                warnings.push(Diagnostic { message: place + &warning.message, ..warning });
            }
        }
        warnings
    }

    /// A candidate that fails on one GPU is tried on the next. If it works there, the first was at fault.
    fn try_as_anchor(&mut self, candidate: &Candidate) -> Result<()> {
        let mut failures: Vec<(VariantResult, usize)> = Vec::new();
        for index in 0..self.gpus.len() {
            let State::Idle(screener) = &mut self.gpus[index].state else { continue };
            let result = match screener.screen_as_anchor(candidate) {
                Ok(result) => result,
                Err(error) => {
                    self.retire(index, error)?;
                    continue;
                }
            };
            if !result.is_ok() {
                failures.push((result, index));
                continue;
            }
            self.gpus[index].screen.base_us = screener.anchor_us;
            for (result, index) in failures {
                self.retire(index, screener::broken(&result))?;
            }
            (self.anchor, self.lead) = (Some(candidate.clone()), index);
            self.done.insert(candidate.key(), (result, index));
            return Ok(());
        }
        self.lead = self.first_working();
        self.done.insert(candidate.key(), failures.swap_remove(0));
        Ok(())
    }

    fn dispatch(&mut self) {
        let (first, has_spare) = (self.first_working(), self.working() > 1);
        let Some(anchor) = &self.anchor else { return };
        while let Some(screening) = self.waiting.pop_front() {
            // The first of another problem becomes the reference for the rest, so they all go to one GPU.
            let goes_anywhere = screening.candidate.is_ranked_against(anchor);
            let mut free = (0..self.gpus.len()).filter(|&index| matches!(self.gpus[index].state, State::Idle(_)));
            let Some(index) = free.find(|&index| goes_anywhere || index == first) else {
                return self.waiting.push_front(screening);
            };
            let (sender, report) = crossbeam_channel::bounded(1);
            let State::Idle(mut screener) = std::mem::replace(&mut self.gpus[index].state, State::Busy(report)) else {
                unreachable!("it was free")
            };
            let (anchor, timings) = (anchor.clone(), self.timings.clone());
            pool::spawn(Priority::Interactive, move || {
                let outcome = screening.run(&mut screener, &anchor, &timings, has_spare);
                let _ = sender.send(Report { screener, screening, outcome });
            });
        }
    }

    fn wait_for_report(&mut self) -> Result<()> {
        let (mut select, mut busy) = (Select::new(), Vec::new());
        for (index, gpu) in self.gpus.iter().enumerate() {
            if let State::Busy(report) = &gpu.state {
                select.recv(report);
                busy.push((index, report));
            }
        }
        let arrival = select.select();
        let (index, report) = busy[arrival.index()];
        let Ok(Report { screener, screening, outcome }) = arrival.recv(report) else {
            return Err(Error::failed("timing a variant ended in a panic; please report this"));
        };
        self.gpus[index].screen.base_us = screener.anchor_us;
        self.gpus[index].state = State::Idle(screener);
        match outcome {
            Ok(screened) => self.note(screening.candidate.key(), screened, index),
            Err(error) => {
                self.retire(index, error)?;
                self.waiting.push_front(screening);
            }
        }
        self.dispatch();
        Ok(())
    }

    /// The GPU with this index has measured `screened`, or found it in the cache.
    fn note(&mut self, key: ContentHash, screened: Screened, mut index: usize) {
        self.reused += usize::from(screened.is_reused);
        if screened.is_reused && self.timings.is_of_model {
            let known = self.gpus.iter().position(|gpu| gpu.screen == screened.screen);
            index = known.unwrap_or_else(|| self.add(screened.screen, State::Gone));
        }
        self.done.insert(key, (screened.result, index));
    }

    /// The error ends the sweep if it is an interruption, or that of the last GPU.
    fn retire(&mut self, index: usize, mut error: Error) -> Result<()> {
        if error.is_cancelled() {
            return Err(error);
        }
        if self.working() == 1 {
            let name = self.gpus[index].screen.name();
            for diagnostic in error.diagnostics.iter_mut().filter(|diagnostic| diagnostic.code.is_none()) {
                diagnostic.message = format!("{name} has failed: {}", diagnostic.message);
            }
            return Err(error);
        }
        let gpu = &mut self.gpus[index];
        tracing::info!("{} hands its work back: {error}", gpu.screen.name());
        gpu.screen.failure = Some(error.to_string());
        gpu.state = State::Gone;
        Ok(())
    }

    fn working(&self) -> usize {
        self.gpus.iter().filter(|gpu| !matches!(gpu.state, State::Gone)).count()
    }

    fn first_working(&self) -> usize {
        self.gpus.iter().position(|gpu| !matches!(gpu.state, State::Gone)).expect("the last GPU is never retired")
    }
}

//! The GPUs of a sweep, which screen candidates at the same time. One that fails hands its work back to the others.
//!
//! GPUs of one model still differ by a few percent. So each times the anchor too, and its results are scaled by that to
//! what the lead GPU would have given. With a single GPU, none of this changes anything.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crossbeam_channel::{Receiver, Select};
use serde::{Deserialize, Serialize};

use super::record::Screen;
use super::screener::{self, Screener};
use crate::bench::{Candidate, Conditions, Method, Sampler, Session, Status, VariantResult};
use crate::support::cache::{Cache, CacheKey};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::hash::ContentHash;
use crate::support::pool::{self, Priority};
use crate::support::process::Cancel;

/// The code of the warning that one of several GPUs has dropped out.
pub const GPU_FAILED: &str = "gpu-failed";

pub struct Gpus {
    gpus: Vec<Gpu>,
    /// The first candidate that worked, which is the base if that does. Only those with its problem are ranked.
    anchor: Option<Candidate>,
    /// All times are scaled to the GPU with this index.
    lead: usize,
    /// It keeps each candidate's first result, so that a sweep can be resumed.
    memory: Memory,
    waiting: VecDeque<Job>,
    done: HashMap<ContentHash, Screened>,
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
    Failed,
}

struct Job {
    candidate: Candidate,
    /// It contends if it takes at most this many times as long as the anchor.
    contending_ratio: f64,
}

struct Report {
    screener: Box<Screener>,
    job: Job,
    outcome: Result<Screened>,
}

/// A candidate's first result, as one GPU gave it.
#[derive(Serialize, Deserialize)]
pub struct Screened {
    pub result: VariantResult,
    pub gpu: usize,
    anchor_us: f64,
    #[serde(skip)]
    is_reused: bool,
}

#[derive(Clone)]
struct Memory {
    cache: Arc<Cache>,
    /// This stands for the GPUs, their drivers and the mode.
    circumstances: ContentHash,
    /// Whether to take results from earlier sweeps.
    resumes: bool,
}

impl Gpus {
    pub fn new(sessions: Vec<Session>, method: Method, cache: Arc<Cache>, resumes: bool, cancel: &Cancel) -> Self {
        let devices: Vec<_> =
            sessions.iter().map(Session::device).map(|gpu| (&gpu.uuid, &gpu.driver, &gpu.cuda)).collect();
        let memory = Memory { cache, circumstances: ContentHash::of(&(devices, method.mode)), resumes };
        let mut gpus = Vec::new();
        for session in sessions {
            let screen = Screen::new(session.device().clone(), session.via().map(str::to_owned));
            let state = State::Idle(Screener::new(session, method, cancel.clone()).into());
            gpus.push(Gpu { screen, conditions: Conditions::default(), state });
        }
        Self { gpus, anchor: None, lead: 0, memory, waiting: VecDeque::new(), done: HashMap::new(), reused: 0 }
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

    /// Hands a candidate to a GPU, and returns once one is free for the next.
    pub fn submit(&mut self, candidate: &Candidate, contending_us: f64) -> Result<()> {
        let Some(anchor_us) = self.lead().base_us else { return self.try_as_anchor(candidate) };
        self.waiting.push_back(Job { candidate: candidate.clone(), contending_ratio: contending_us / anchor_us });
        self.dispatch();
        while !self.waiting.is_empty() || !self.gpus.iter().any(|gpu| matches!(gpu.state, State::Idle(_))) {
            self.wait_for_report()?;
        }
        Ok(())
    }

    pub fn has_result(&self, key: ContentHash) -> bool {
        self.done.contains_key(&key)
    }

    /// Waits for the result of a candidate that has been submitted, and scales it to the lead GPU.
    pub fn take_result(&mut self, key: ContentHash) -> Result<Screened> {
        loop {
            if let Some(mut screened) = self.done.remove(&key) {
                if let Some(lead_us) = self.lead().base_us.filter(|_| screened.gpu != self.lead) {
                    screened.result.scale(lead_us / screened.anchor_us);
                }
                return Ok(screened);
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
                if has_spare && has_failures(&outcome) {
                    screener.require_health(anchor, killed_before)?;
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

    /// Times are scaled to this GPU from now on. Those so far must be multiplied by the factor that this gives.
    pub fn make_lead(&mut self, index: usize) -> f64 {
        let before = std::mem::replace(&mut self.lead, index);
        match (self.gpus[before].screen.base_us, self.lead().base_us) {
            (Some(before_us), Some(now_us)) => now_us / before_us,
            _ => 1.0,
        }
    }

    /// Waits until no GPU is busy, and gives back the sessions of those that have not failed.
    pub fn end(&mut self) -> Vec<Session> {
        self.waiting.clear();
        let mut sessions = Vec::new();
        for gpu in &mut self.gpus {
            let mut screener = match std::mem::replace(&mut gpu.state, State::Failed) {
                State::Idle(screener) => screener,
                State::Busy(report) => match report.recv() {
                    Ok(report) => report.screener,
                    Err(_) => continue,
                },
                State::Failed => continue,
            };
            gpu.conditions = screener.session.conditions();
            sessions.push(screener.session);
        }
        sessions
    }

    /// What has happened to each GPU. Call [`Self::end`] first.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for Gpu { screen, conditions, .. } in &self.gpus {
            if let Some(why) = &screen.failure {
                let message = format!("{} failed, and the others took over its work: {why}", screen.name());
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
        let mut failures: Vec<(usize, VariantResult)> = Vec::new();
        for index in 0..self.gpus.len() {
            let State::Idle(screener) = &mut self.gpus[index].state else { continue };
            let result = match screener.screen_as_anchor(candidate) {
                Ok(result) => result,
                Err(error) => {
                    self.retire(index, error)?;
                    continue;
                }
            };
            let Some(anchor_us) = screener.anchor_us else {
                failures.push((index, result));
                continue;
            };
            for (index, result) in failures {
                self.retire(index, screener::broken(&result))?;
            }
            (self.anchor, self.lead) = (Some(candidate.clone()), index);
            self.gpus[index].screen.base_us = Some(anchor_us);
            self.note(candidate.key(), Screened { result, gpu: index, anchor_us, is_reused: false });
            return Ok(());
        }
        let (gpu, result) = failures.swap_remove(0);
        self.lead = gpu;
        self.note(candidate.key(), Screened { result, gpu, anchor_us: 0.0, is_reused: false });
        Ok(())
    }

    fn note(&mut self, key: ContentHash, screened: Screened) {
        self.reused += usize::from(screened.is_reused);
        self.done.insert(key, screened);
    }

    fn dispatch(&mut self) {
        let (first, has_spare) = (self.first_working(), self.working() > 1);
        let Some(anchor) = &self.anchor else { return };
        while let Some(job) = self.waiting.pop_front() {
            // The first of another problem becomes the reference for the rest, so they all go to one GPU.
            let goes_anywhere = job.candidate.is_ranked_against(anchor);
            let is_free = |index: &usize| matches!(self.gpus[*index].state, State::Idle(_));
            let Some(index) = (0..self.gpus.len()).filter(is_free).find(|&index| goes_anywhere || index == first)
            else {
                return self.waiting.push_front(job);
            };
            let (sender, report) = crossbeam_channel::bounded(1);
            let State::Idle(mut screener) = std::mem::replace(&mut self.gpus[index].state, State::Busy(report)) else {
                unreachable!("it was free")
            };
            let (anchor, memory) = (anchor.clone(), self.memory.clone());
            pool::spawn(Priority::Interactive, move || {
                let outcome = job.run(&mut screener, index, &anchor, &memory, has_spare);
                let _ = sender.send(Report { screener, job, outcome });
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
        let Ok(Report { screener, job, outcome }) = arrival.recv(report) else {
            return Err(Error::failed("timing a variant ended in a panic; please report this"));
        };
        self.gpus[index].screen.base_us = screener.anchor_us;
        self.gpus[index].state = State::Idle(screener);
        match outcome {
            Ok(screened) => self.note(job.candidate.key(), screened),
            Err(error) => {
                self.retire(index, error)?;
                self.waiting.push_front(job);
            }
        }
        self.dispatch();
        Ok(())
    }

    /// The error ends the sweep if it is an interruption, or that of the last GPU.
    fn retire(&mut self, index: usize, error: Error) -> Result<()> {
        if error.is_cancelled() || self.working() == 1 {
            return Err(error);
        }
        let gpu = &mut self.gpus[index];
        tracing::info!("{} hands its work back: {error}", gpu.screen.name());
        gpu.screen.failure = Some(error.to_string());
        gpu.state = State::Failed;
        Ok(())
    }

    fn working(&self) -> usize {
        self.gpus.iter().filter(|gpu| !matches!(gpu.state, State::Failed)).count()
    }

    fn first_working(&self) -> usize {
        self.gpus.iter().position(|gpu| !matches!(gpu.state, State::Failed)).expect("the last GPU is never retired")
    }
}

impl Job {
    /// With a spare GPU at hand, a failure is only held against the candidate once this one has proved healthy.
    fn run(
        &self,
        screener: &mut Screener,
        gpu: usize,
        anchor: &Candidate,
        memory: &Memory,
        has_spare: bool,
    ) -> Result<Screened> {
        let (anchor_us, candidate) = (screener.calibrate(anchor)?, &self.candidate);
        // A candidate that will be a reference is always run, for the sake of its output.
        let reference = screener.session.reference_for(candidate);
        let key = reference.map(|it| CacheKey::new("timing", &(memory.circumstances, it.key(), candidate.key())));
        if let Some(mut earlier) = key.filter(|_| memory.resumes).and_then(|key| memory.cache.get::<Screened>(key)) {
            earlier.result.name.clone_from(&candidate.name);
            return Ok(Screened { is_reused: true, ..earlier });
        }

        let killed_before = screener.session.workers_killed();
        let result = screener.screen(candidate, self.contending_ratio * anchor_us)?;
        if has_spare && !result.is_ok() && candidate.obstacle.is_none() {
            screener.require_health(anchor, killed_before)?;
        }
        let screened = Screened { result, gpu, anchor_us, is_reused: false };
        if let Some(key) = key.filter(|_| is_lasting(screened.result.status)) {
            memory.cache.put(key, &screened);
        }
        Ok(screened)
    }
}

/// Any other status may have been the machine's fault, such as memory that another process held.
pub fn is_lasting(status: Status) -> bool {
    matches!(status, Status::Ok | Status::Wrong)
}

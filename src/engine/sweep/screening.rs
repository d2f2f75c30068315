//! The screening of one candidate on one GPU, whose result the cache keeps so that a sweep can be resumed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::record::Screen;
use super::screener::Screener;
use crate::bench::{Candidate, Mode, Status, VariantResult};
use crate::gpu::Device;
use crate::support::cache::{Cache, CacheKey};
use crate::support::diagnostic::Result;
use crate::support::hash::ContentHash;

pub struct Screening {
    pub candidate: Candidate,
    /// It contends if it takes at most this many times as long as the anchor.
    pub contending_ratio: f64,
}

/// A candidate's first result, as one GPU gave it.
#[derive(Serialize, Deserialize)]
pub struct Screened {
    pub result: VariantResult,
    pub screen: Screen,
    #[serde(skip)]
    pub is_reused: bool,
}

#[derive(Clone)]
pub struct TimingCache {
    cache: Arc<Cache>,
    /// This stands for the GPU, its driver and the mode.
    circumstances: ContentHash,
    /// Whether to take results from earlier sweeps.
    resumes: bool,
    /// A sweep on several GPUs scales all times by the anchor's, so any GPU of their model may have taken them.
    pub is_of_model: bool,
}

impl TimingCache {
    pub fn new(cache: Arc<Cache>, gpu: &Device, is_of_model: bool, mode: Mode, resumes: bool) -> Self {
        let card = if is_of_model { None } else { Some(&gpu.uuid) };
        let circumstances = ContentHash::of(&(&gpu.name, gpu.multiprocessors, card, &gpu.driver, &gpu.cuda, mode));
        Self { cache, circumstances, resumes, is_of_model }
    }
}

impl Screening {
    /// A failure is held against the candidate only once the GPU has proved healthy.
    pub fn run(
        &self,
        screener: &mut Screener,
        anchor: &Candidate,
        timings: &TimingCache,
        has_spare: bool,
    ) -> Result<Screened> {
        let (anchor_us, candidate) = (screener.calibrate(anchor)?, &self.candidate);
        // A candidate that will be a reference is always run, for the sake of its output.
        let reference = screener.session.reference_for(candidate);
        let key = reference.map(|it| CacheKey::new("timing", &(timings.circumstances, it.key(), candidate.key())));
        if timings.resumes
            && let Some(key) = key
            && let Some(mut earlier) = timings.cache.get::<Screened>(key)
        {
            earlier.result.name.clone_from(&candidate.name);
            return Ok(Screened { is_reused: true, ..earlier });
        }

        let killed_before = screener.session.workers_killed();
        let result = screener.screen(candidate, self.contending_ratio * anchor_us)?;
        if !result.is_ok() && candidate.obstacle.is_none() {
            screener.require_health(anchor, killed_before, has_spare)?;
        }
        let screened = Screened { result, screen: screener.describe(), is_reused: false };
        if let Some(key) = key
            && is_lasting(screened.result.status)
        {
            timings.cache.put(key, &screened);
        }
        Ok(screened)
    }
}

/// Any other status may have been the machine's fault, such as memory that another process held.
pub fn is_lasting(status: Status) -> bool {
    matches!(status, Status::Ok | Status::Wrong)
}

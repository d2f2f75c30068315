//! Which GPU behind a command the default target and toolchain follow, given that asking may mean a login or a queue.

use super::{Host, first_device};
use crate::gpu::Device;
use crate::gpu::via::{LINK, Via};
use crate::support::diagnostic::{Diagnostic, Error};

/// What a command wants of a GPU behind `via`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GpuUse {
    /// It only compiles, for the GPU that was found there last, and never asks.
    #[default]
    LastTarget,
    /// It only compiles, so it asks and leaves.
    Target,
    Launches,
    /// It stays, but compiles for the GPU that was found there last instead of waiting.
    Interactive,
}

pub(super) enum Followed {
    Found(Device),
    Remembered(Device),
    Unknown(Error),
}

impl Host {
    pub(super) fn followed_device(&self, via: &Via) -> Option<&Device> {
        match self.followed.get_or_init(|| self.follow(via)) {
            Followed::Found(device) | Followed::Remembered(device) => Some(device),
            Followed::Unknown(_) => None,
        }
    }

    fn follow(&self, via: &Via) -> Followed {
        if matches!(self.gpu_use, GpuUse::LastTarget | GpuUse::Interactive)
            && let Some(device) = self.recall(via.memo_key()).and_then(first_device)
        {
            return Followed::Remembered(device);
        }
        if self.gpu_use == GpuUse::LastTarget {
            let why = format!("none has been found{} yet; `warpdial doctor` looks", self.whereabouts());
            return Followed::Unknown(Error::missing(why));
        }
        let found = self.choose(None);
        if self.gpu_use == GpuUse::Target {
            via.leave();
        }
        found.map_or_else(Followed::Unknown, Followed::Found)
    }

    /// Says so if the default target or toolchain does not come from a GPU that was asked just now.
    pub fn remark(&self) -> Option<Diagnostic> {
        let remark = match (self.followed.get()?, self.gpu_use) {
            // These report on the link themselves.
            (Followed::Found(_), _) | (_, GpuUse::Launches) | (Followed::Remembered(_), GpuUse::Interactive) => {
                return None;
            }
            (Followed::Remembered(device), _) => Diagnostic::note(format!(
                "the default target and toolchain follow the {} that was last found{}; `warpdial doctor` looks again",
                device.short_name(),
                self.whereabouts()
            )),
            (Followed::Unknown(why), _) => {
                Diagnostic::warning(format!("the default target and toolchain follow no GPU, since {why}"))
            }
        };
        Some(remark.with_code(LINK))
    }

    /// A warning if the first GPU is now of another kind than the one that the defaults follow.
    pub fn change_of_gpu(&self) -> Option<Diagnostic> {
        let (Followed::Found(then) | Followed::Remembered(then)) = self.followed.get()? else { return None };
        let now = self.choose(None).ok()?;
        if now.arch == then.arch && now.cuda == then.cuda {
            return None;
        }
        let [now, then] = [&now, then].map(|device| format!("{} with CUDA {}", device.arch, device.cuda));
        let place = self.whereabouts();
        let message = format!("the GPU{place} is now {now}, and was {then}; restart warpdial to compile for it");
        Some(Diagnostic::warning(message).with_code(LINK))
    }
}

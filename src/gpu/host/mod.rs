//! The machine that has the GPUs: which ones there are, and the workers that use them.

mod followed;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use followed::Followed;
pub use followed::GpuUse;

use super::channel::{self, Connection, Disconnect};
use super::memo::MemoKeys;
use super::protocol::{Inventory, Reply, Request};
use super::site::{Site, StartWorker};
use super::via::{Link, Via};
use super::{Context, Device, ROLE, Sensors};
use crate::support::arch::Arch;
use crate::support::cache::{Cache, CacheKey};
use crate::support::diagnostic::{Error, Result};
use crate::support::process::{Cancel, Stop};
use crate::support::release::Release;

/// A machine with many GPUs and no persistence daemon takes many seconds to start its driver.
pub(super) const DRIVER_START: Duration = Duration::from_secs(60);
/// As a value of `via`, this means no command at all.
const LOCAL: &str = "local";

#[derive(Clone)]
enum Place {
    Here(Arc<StartWorker>),
    Behind(Arc<Via>),
}

/// Making one starts no process. Clones share what has been found, so all the compiles of a run have one default target.
#[derive(Clone)]
pub struct Host {
    place: Place,
    pub gpu_use: GpuUse,
    /// The driver's answers are remembered here, since starting it takes longer than a compile.
    memo: Option<Arc<Cache>>,
    attached_arch: Arc<OnceLock<Option<Arch>>>,
    driver_release: Arc<OnceLock<Option<Release>>>,
    followed: Arc<OnceLock<Followed>>,
}

impl Host {
    /// The host is this machine.
    pub fn local(cache: Arc<Cache>) -> Self {
        Self::new(Place::Here(Arc::new(|| channel::start_worker(ROLE))), Some(cache))
    }

    /// The host is where `command` runs its program. A command from a `file` runs in that file's folder.
    pub fn via(command: &str, file: Option<&Path>, cache: Arc<Cache>) -> Result<Self> {
        if command.trim() == LOCAL {
            return Ok(Self::local(cache));
        }
        Ok(Self::new(Place::Behind(Via::new(command, file.and_then(Path::parent))?.into()), Some(cache)))
    }

    fn new(place: Place, memo: Option<Arc<Cache>>) -> Self {
        Self {
            place,
            gpu_use: GpuUse::default(),
            memo,
            attached_arch: Arc::default(),
            driver_release: Arc::default(),
            followed: Arc::default(),
        }
    }

    /// A host whose workers are at the other end of the channels that `connect` makes.
    #[cfg(test)]
    pub fn behind<C: super::Channel + 'static>(connect: impl Fn() -> C + Send + Sync + 'static) -> Self {
        Self::new(Place::Here(Arc::new(move || Ok(Box::new(connect())))), None)
    }

    /// The command that it lies behind, unless it is this machine.
    pub fn command(&self) -> Option<&str> {
        match &self.place {
            Place::Here(_) => None,
            Place::Behind(via) => Some(via.command()),
        }
    }

    pub fn is_named_by(&self, via: &str) -> bool {
        self.command().unwrap_or(LOCAL) == via.trim()
    }

    /// Waits until its command has got through, and runs that again if it has failed before.
    pub fn reach(&self, cancel: &Cancel) -> Result<()> {
        let Place::Behind(via) = &self.place else { return Ok(()) };
        via.leave_if_down();
        via.visit().wait_until_up(cancel)
    }

    /// The latest run of its command. The first is started now.
    pub fn link(&self) -> Option<Arc<Link>> {
        self.site().link().cloned()
    }

    /// At least one GPU, or an [`Error::missing`] that says why there is none and how to get one.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let why = match self.inventory()? {
            Inventory::Devices(devices) => return Ok(devices),
            Inventory::NoDriver => {
                "NVIDIA's driver (libcuda.so.1) is not installed; timing needs it, so install it on \
                                    a machine with an NVIDIA GPU, or start the container with `--gpus all`"
                    .into()
            }
            Inventory::NoneVisible { filter: Some(list) } => {
                format!("the driver finds none with CUDA_VISIBLE_DEVICES=\"{list}\"; unset or correct it")
            }
            Inventory::NoneVisible { filter: None } => {
                "NVIDIA's driver is installed but finds none; see what `nvidia-smi` says".into()
            }
        };
        Err(Error::missing(format!("no GPU{}: {why}", self.whereabouts())))
    }

    /// The words that follow "GPU" in a message.
    fn whereabouts(&self) -> String {
        self.command().map_or(String::new(), |command| format!(" behind `{command}`"))
    }

    fn inventory(&self) -> Result<Inventory> {
        if let Place::Behind(via) = &self.place {
            let inventory = via.visit().inventory()?;
            self.remember(via.memo_key(), &inventory);
            return Ok(inventory);
        }
        let key = MemoKeys::of_this_machine().inventory;
        match self.recall(key) {
            // Whoever asks again may have just installed the driver, in a way that the key does not see.
            None | Some(Inventory::NoDriver) => self.take_inventory(&mut self.connect()?, key),
            Some(remembered) => Ok(remembered),
        }
    }

    /// The GPU that `wanted` names by its index or the start of its UUID; by default the first.
    pub fn choose(&self, wanted: Option<&str>) -> Result<Device> {
        let devices = self.devices()?;
        if let Some(device) = devices.iter().find(|device| wanted.is_none_or(|name| device.is_named(name))) {
            tracing::info!("using GPU {}: {} ({})", device.index, device.name, device.uuid);
            return Ok(device.clone());
        }
        let list: Vec<_> = devices.iter().map(|d| format!("{} ({}, {})", d.index, d.short_name(), d.uuid)).collect();
        let (wanted, place) = (wanted.unwrap_or_default(), self.whereabouts());
        Err(Error::missing(format!("there is no GPU `{wanted}`{place}; there is {}", list.join(", "))))
    }

    /// The target of the first GPU. Every compile without a target asks this, so the lack of one is remembered too.
    pub fn attached_arch(&self) -> Option<Arch> {
        *self.attached_arch.get_or_init(|| self.find_attached_arch())
    }

    /// Whether [`Self::attached_arch`] would answer at once.
    pub fn knows_attached_arch(&self) -> bool {
        self.attached_arch.get().is_some()
    }

    fn find_attached_arch(&self) -> Option<Arch> {
        if let Place::Behind(via) = &self.place {
            return Some(self.followed_device(via)?.arch);
        }
        let keys = MemoKeys::of_this_machine();
        if let Some(arch) = self.recall(keys.target) {
            return Some(arch);
        }
        if let Some(inventory) = self.recall(keys.inventory) {
            return Some(first_device(inventory)?.arch);
        }
        match self.ask_for_target(&keys) {
            Ok(arch) => arch,
            Err(error) => {
                tracing::info!("the attached GPU's target is unknown: {error}");
                None
            }
        }
    }

    /// The newest CUDA that the driver supports. The search for a toolchain asks this, so the lack of a driver is
    /// remembered too.
    pub fn driver_release(&self) -> Option<Release> {
        *self.driver_release.get_or_init(|| self.find_driver_release())
    }

    fn find_driver_release(&self) -> Option<Release> {
        if let Place::Behind(via) = &self.place {
            return self.followed_device(via)?.needs().driver;
        }
        let key = MemoKeys::of_this_machine().driver_release;
        if let Some(remembered) = self.recall(key) {
            return remembered;
        }
        tracing::info!("asking NVIDIA's driver which CUDA it supports");
        let reply = self.connect().ok()?.ask(&Request::DriverRelease, DRIVER_START, &Cancel::default());
        let Ok(Reply::Release(release)) = reply else { return None };
        self.remember(key, &release);
        release
    }

    /// Starts a worker that makes a context on `device`, and returns without waiting for it.
    pub fn open(&self, device: Device) -> Result<Context> {
        Context::open(self.site(), device)
    }

    /// Starts a worker for the sensors alone, which therefore answers while another is busy timing. There are none
    /// without NVML.
    pub fn sensors(&self, device: &Device) -> Option<Sensors> {
        Sensors::open(&self.site(), device)
    }

    fn site(&self) -> Site {
        match &self.place {
            Place::Here(start_worker) => Site::Here(start_worker.clone()),
            Place::Behind(via) => Site::Far(via.visit()),
        }
    }

    fn connect(&self) -> Result<Connection> {
        self.site().connect().map_err(no_answer)
    }

    fn ask_for_target(&self, keys: &MemoKeys) -> Result<Option<Arch>> {
        let mut connection = self.connect()?;
        let quick = connection.ask(&Request::QuickTarget, DRIVER_START, &Cancel::default()).map_err(no_answer)?;
        if let Reply::Target(Some(arch)) = quick {
            self.remember(keys.target, &arch);
            return Ok(Some(arch));
        }
        Ok(first_device(self.take_inventory(&mut connection, keys.inventory)?).map(|device| device.arch))
    }

    fn take_inventory(&self, connection: &mut Connection, key: CacheKey) -> Result<Inventory> {
        let inventory = ask_for_inventory(connection)?;
        self.remember(key, &inventory);
        Ok(inventory)
    }

    fn recall<T: serde::de::DeserializeOwned>(&self, key: CacheKey) -> Option<T> {
        self.memo.as_ref()?.get(key)
    }

    fn remember(&self, key: CacheKey, answer: &impl serde::Serialize) {
        if let Some(memo) = &self.memo {
            memo.put(key, answer);
        }
    }
}

pub(super) fn ask_for_inventory(connection: &mut Connection) -> Result<Inventory> {
    tracing::info!("asking NVIDIA's driver for its GPUs");
    match connection.ask(&Request::ListDevices, DRIVER_START, &Cancel::default()).map_err(no_answer)? {
        Reply::Devices(inventory) => inventory,
        _ => Err(no_answer(Disconnect::OutOfTurn)),
    }
}

fn first_device(inventory: Inventory) -> Option<Device> {
    let Inventory::Devices(devices) = inventory else { return None };
    devices.into_iter().next()
}

pub(super) fn no_answer(disconnect: Disconnect) -> Error {
    const ADVICE: &str = "see whether `nvidia-smi` works";
    Error::missing(match disconnect {
        Disconnect::Link(error) => return error,
        Disconnect::Stopped(Stop::TimedOut(_)) => format!("no GPU: NVIDIA's driver does not answer; {ADVICE}"),
        Disconnect::Stopped(Stop::Died { .. }) => format!("no GPU: NVIDIA's driver crashed as it started; {ADVICE}"),
        other => format!("no GPU: {other}"),
    })
}

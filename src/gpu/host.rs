//! The machine that has the GPUs: which ones there are, and the workers that use them.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::channel::{self, Connection, Disconnect};
use super::memo::MemoKeys;
use super::protocol::{Inventory, Reply, Request};
use super::site::{Site, StartWorker};
use super::via::{LINK, Link, Via};
use super::{Context, Device, ROLE, Sensors};
use crate::support::arch::Arch;
use crate::support::cache::{Cache, CacheKey};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::{Cancel, Stop};
use crate::support::release::Release;

/// A machine with many GPUs and no persistence daemon takes many seconds to start its driver.
pub(super) const DRIVER_START: Duration = Duration::from_secs(60);
/// As a value of `via`, this means no command at all.
const LOCAL: &str = "local";

/// What a command wants of a GPU behind `via`, where asking may mean a login or a queue.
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

#[derive(Clone)]
enum Place {
    Here(Arc<StartWorker>),
    Behind(Arc<Via>),
}

/// The GPU behind a command that the default target and toolchain follow.
enum Followed {
    Found(Device),
    Remembered(Device),
    Unknown(Error),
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

    fn followed_device(&self, via: &Via) -> Option<&Device> {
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
        let now = self.choose(None).ok().filter(|now| (now.arch, &now.cuda) != (then.arch, &then.cuda))?;
        let [now, then] = [&now, then].map(|device| format!("{} with CUDA {}", device.arch, device.cuda));
        let place = self.whereabouts();
        let message = format!("the GPU{place} is now {now}, and was {then}; restart warpdial to compile for it");
        Some(Diagnostic::warning(message).with_code(LINK))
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

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::sync::Mutex;

    use super::*;
    use crate::gpu::protocol::VERSION;
    use crate::gpu::{Abort, Channel, Reading, stand_in};

    /// A worker that gives these replies, whatever it is asked, and then no more.
    struct Scripted(VecDeque<Reply>);

    impl Channel for Scripted {
        fn send(&mut self, _: &Request, _: Duration, _: &Cancel) -> Result<(), Disconnect> {
            Ok(())
        }

        fn receive(&mut self, within: Duration, _: &Cancel) -> Result<Reply, Disconnect> {
            self.0.pop_front().ok_or(Stop::TimedOut(within).into())
        }
    }

    /// Each worker that the host starts greets, and then follows the next script. One more worker is a panic.
    fn host_with(scripts: Vec<Vec<Reply>>, memo: &Path) -> Host {
        let scripts = Mutex::new(VecDeque::from(scripts));
        let host = Host::behind(move || {
            let script = scripts.lock().unwrap().pop_front().expect("no further worker is started");
            Scripted([Reply::Hello { version: VERSION }].into_iter().chain(script).collect())
        });
        Host { memo: Some(Cache::at(memo.into(), 1 << 30).into()), ..host }
    }

    fn one_device() -> Reply {
        Reply::Devices(Ok(Inventory::Devices(vec![stand_in::device()])))
    }

    #[test]
    fn another_version_is_an_error_that_names_both() {
        let host = Host::behind(|| Scripted([Reply::Hello { version: VERSION + 1 }, Reply::Done].into()));
        let words = format!("version {} of warpdial's protocol, and this program version {VERSION}", VERSION + 1);
        assert!(host.devices().unwrap_err().message().contains(&words));
        let cleared = host.open(stand_in::device()).unwrap().clear(&Cancel::default());
        assert!(matches!(cleared, Err(Abort::Run(error)) if error.message().contains(&words)));
    }

    #[test]
    fn a_worker_that_does_not_greet_is_not_believed() {
        let host = Host::behind(|| Scripted([one_device()].into()));
        assert!(host.devices().unwrap_err().message().contains("does not follow warpdial's protocol"));
    }

    #[test]
    fn a_request_past_its_deadline_fails_and_the_next_gets_a_fresh_worker() {
        let memo = tempfile::tempdir().unwrap();
        let host = host_with(vec![vec![Reply::Done], vec![Reply::Done, Reply::BytesPerMicrosecond(2e6)]], memo.path());
        let mut context = host.open(stand_in::device()).unwrap();
        let Err(Abort::Workload(failure)) = context.copy_rate(&Cancel::default()) else { panic!() };
        assert_eq!(failure.message, "the driver gave no answer in 300 s");
        assert_eq!(context.copy_rate(&Cancel::default()).unwrap(), 2000.0);
    }

    #[test]
    fn readings_come_from_a_worker_until_it_falls_silent() {
        let memo = tempfile::tempdir().unwrap();
        let reading = Reading { clock_mhz: Some(1980), ..Reading::default() };
        let host = host_with(vec![vec![Reply::Done, Reply::Reading(reading.clone())]], memo.path());
        let mut sensors = host.sensors(&stand_in::device()).unwrap();
        assert_eq!([sensors.read(), sensors.read()], [Some(reading), None]);
    }

    #[test]
    fn the_target_is_asked_for_once() {
        let memo = tempfile::tempdir().unwrap();
        let host = host_with(vec![vec![Reply::Target(Some(Arch::sm(86)))]], memo.path());
        assert_eq!([host.find_attached_arch(), host.find_attached_arch()], [Some(Arch::sm(86)); 2]);
    }

    #[test]
    fn the_lack_of_a_driver_is_remembered_for_compiles_until_a_listing_finds_one() {
        let memo = tempfile::tempdir().unwrap();
        let no_driver = vec![Reply::Target(None), Reply::Devices(Ok(Inventory::NoDriver))];
        let host = host_with(vec![no_driver, vec![one_device()]], memo.path());
        assert_eq!([host.find_attached_arch(), host.find_attached_arch()], [None; 2]);
        assert_eq!(host.devices().unwrap(), [stand_in::device()]);
        assert_eq!(host.find_attached_arch(), Some(stand_in::device().arch));
    }

    #[test]
    fn a_driver_that_does_not_answer_is_asked_again() {
        let memo = tempfile::tempdir().unwrap();
        let host = host_with(vec![vec![], vec![one_device()]], memo.path());
        assert!(host.devices().unwrap_err().message().contains("does not answer"));
        assert!(host.devices().is_ok());
    }

    #[test]
    fn a_gpu_is_chosen_by_its_index_or_the_start_of_its_uuid() {
        let memo = tempfile::tempdir().unwrap();
        let host = host_with(vec![vec![one_device()]], memo.path());
        for name in [None, Some("0"), Some("GPU-s")] {
            assert_eq!(host.choose(name).unwrap(), stand_in::device());
        }
        for name in ["1", "GPU-", "GPU-x"] {
            let message = format!("there is no GPU `{name}`; there is 0 (Simulated, GPU-simulated)");
            assert_eq!(host.choose(Some(name)).unwrap_err().message(), message);
        }
    }
}

//! The machine that has the GPUs: which ones there are, and the workers that use them.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::channel::{self, Channel, Connection, Disconnect};
use super::protocol::{Inventory, Reply, Request};
use super::{Context, Device, Sensors, stubs};
use crate::support::arch::Arch;
use crate::support::cache::{Cache, CacheKey};
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::hash::ContentHash;
use crate::support::process::{Cancel, Stop};
use crate::support::release::Release;

/// A machine with many GPUs and no persistence daemon takes many seconds to start its driver.
pub(super) const DRIVER_START: Duration = Duration::from_secs(60);

type StartWorker = dyn Fn() -> Result<Box<dyn Channel>, Stop> + Send + Sync;

/// Making one starts no process.
#[derive(Clone)]
pub struct Host {
    start_worker: Arc<StartWorker>,
    /// The driver's answers are remembered here, since starting it takes longer than a compile.
    memo: Option<Arc<Cache>>,
    /// Clones share it, so all the compiles of a run have one default target.
    attached_arch: Arc<OnceLock<Option<Arch>>>,
    driver_release: Arc<OnceLock<Option<Release>>>,
}

impl Host {
    /// The host is this machine.
    pub fn local(cache: Arc<Cache>) -> Self {
        Self::new(Arc::new(channel::start_local_worker), Some(cache))
    }

    fn new(start_worker: Arc<StartWorker>, memo: Option<Arc<Cache>>) -> Self {
        Self { start_worker, memo, attached_arch: Arc::default(), driver_release: Arc::default() }
    }

    /// A host whose workers are at the other end of the channels that `connect` makes.
    #[cfg(test)]
    pub fn behind<C: Channel + 'static>(connect: impl Fn() -> C + Send + Sync + 'static) -> Self {
        Self::new(Arc::new(move || Ok(Box::new(connect()))), None)
    }

    /// At least one GPU, or an [`Error::missing`] that says why there is none and how to get one.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let key = MemoKeys::of_this_machine().inventory;
        let inventory = match self.recall(key) {
            // Whoever asks again may have just installed the driver, in a way that the key does not see.
            None | Some(Inventory::NoDriver) => self.take_inventory(&mut self.connect().map_err(no_answer)?, key)?,
            Some(remembered) => remembered,
        };
        let why = match inventory {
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
        Err(Error::missing(format!("no GPU: {why}")))
    }

    /// The GPU that `wanted` names by its index or the start of its UUID; by default the first.
    pub fn choose(&self, wanted: Option<&str>) -> Result<Device> {
        let devices = self.devices()?;
        if let Some(device) = devices.iter().find(|device| wanted.is_none_or(|name| device.is_named(name))) {
            tracing::info!("using GPU {}: {} ({})", device.index, device.name, device.uuid);
            return Ok(device.clone());
        }
        let list: Vec<_> = devices.iter().map(|d| format!("{} ({}, {})", d.index, d.short_name(), d.uuid)).collect();
        Err(Error::missing(format!("there is no GPU `{}`; there is {}", wanted.unwrap_or_default(), list.join(", "))))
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
        let keys = MemoKeys::of_this_machine();
        if let Some(arch) = self.recall(keys.target) {
            return Some(arch);
        }
        if let Some(inventory) = self.recall(keys.inventory) {
            return first_arch(&inventory);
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
        Context::open(self.clone(), device)
    }

    /// Starts a worker for the sensors alone, which therefore answers while another is busy timing. There are none
    /// without NVML.
    pub fn sensors(&self, device: &Device) -> Option<Sensors> {
        Sensors::open(self, device)
    }

    pub(super) fn connect(&self) -> Result<Connection, Disconnect> {
        Ok(Connection::new((self.start_worker)()?))
    }

    fn ask_for_target(&self, keys: &MemoKeys) -> Result<Option<Arch>> {
        let mut connection = self.connect().map_err(no_answer)?;
        let quick = connection.ask(&Request::QuickTarget, DRIVER_START, &Cancel::default()).map_err(no_answer)?;
        if let Reply::Target(Some(arch)) = quick {
            self.remember(keys.target, &arch);
            return Ok(Some(arch));
        }
        Ok(first_arch(&self.take_inventory(&mut connection, keys.inventory)?))
    }

    fn take_inventory(&self, connection: &mut Connection, key: CacheKey) -> Result<Inventory> {
        tracing::info!("asking NVIDIA's driver for its GPUs");
        let reply = connection.ask(&Request::ListDevices, DRIVER_START, &Cancel::default()).map_err(no_answer)?;
        let Reply::Devices(inventory) = reply else { return Err(no_answer(Disconnect::OutOfTurn)) };
        let inventory = inventory?;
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

fn first_arch(inventory: &Inventory) -> Option<Arch> {
    let Inventory::Devices(devices) = inventory else { return None };
    Some(devices.first()?.arch)
}

fn no_answer(disconnect: Disconnect) -> Error {
    const ADVICE: &str = "see whether `nvidia-smi` works";
    Error::missing(match disconnect {
        Disconnect::Stopped(Stop::TimedOut(_)) => format!("no GPU: NVIDIA's driver does not answer; {ADVICE}"),
        Disconnect::Stopped(Stop::Died { .. }) => format!("no GPU: NVIDIA's driver crashed as it started; {ADVICE}"),
        other => format!("no GPU: {other}"),
    })
}

struct MemoKeys {
    inventory: CacheKey,
    target: CacheKey,
    driver_release: CacheKey,
}

impl MemoKeys {
    /// The keys are made of everything that can change the driver's answer. Swapping a card takes a reboot; a new
    /// driver or a container with other GPUs brings other device nodes, and installing the library changes the loader's
    /// cache.
    fn of_this_machine() -> Self {
        // A batch scheduler hands out GPUs by control group, under the same names.
        let facts = ["sys/kernel/random/boot_id", "sys/kernel/hostname", "driver/nvidia/version", "self/cgroup"];
        let facts = facts.map(|fact| fs::read_to_string(format!("/proc/{fact}")).ok());
        let variables = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"];
        let paths = fs::read_dir("/dev").into_iter().flatten().flatten().map(|entry| entry.path());
        let nodes = paths.filter(|path| files::name(path).starts_with("nvidia"));
        let nodes: BTreeMap<_, _> = nodes.map(|path| (files::name(&path), Stamp::of(&path))).collect();
        let on_library_path = stubs::library_folders().into_iter().map(|folder| folder.join("libcuda.so.1"));
        let libraries: Vec<_> =
            on_library_path.chain(["/etc/ld.so.cache".into()]).map(|path| Stamp::of(&path)).collect();
        let machine = ContentHash::of(&(facts, variables.map(std::env::var_os), nodes, libraries));
        Self {
            inventory: CacheKey::new("gpus", &("devices", machine)),
            target: CacheKey::new("gpus", &("target", machine)),
            driver_release: CacheKey::new("gpus", &("driver", machine)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::path::Path;
    use std::sync::Mutex;

    use super::*;
    use crate::gpu::protocol::VERSION;
    use crate::gpu::{Abort, Reading, stand_in};

    /// A worker that gives these replies, whatever it is asked, and then no more.
    struct Scripted(VecDeque<Reply>);

    impl Channel for Scripted {
        fn send(&mut self, _: &Request, _: Duration, _: &Cancel) -> Result<(), Stop> {
            Ok(())
        }

        fn receive(&mut self, within: Duration, _: &Cancel) -> Result<Reply, Stop> {
            self.0.pop_front().ok_or(Stop::TimedOut(within))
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

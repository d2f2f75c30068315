//! The bindings to CUPTI's PC sampling and SASS metrics.
//!
//! CUPTI 13.0 has these traps:
//!
//! - It learns of a module's loading and unloading only while sampling is enabled. Others get no samples.
//! - Metrics come only for the first kernel of a process, unless sampling is enabled first and is on while they are
//!   collected. They can be configured only once.
//! - Samples from before a change of period can turn up after it, so a new period starts from a sampler enabled anew.

mod metrics;
pub mod offered;
mod sampling;

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use libloading::Library;

use super::profiler::{Counters, Range};
use crate::analysis::profile::{Counted, Sampled};
use crate::gpu::Device;
use crate::gpu::protocol::Failure;
use crate::toolchain;
use metrics::Metrics;
use sampling::Sampler;

type Result<T> = std::result::Result<T, Failure>;

/// Every call takes one structure, which starts with its own size and a null pointer.
#[repr(C)]
struct Parameters<T> {
    size: usize,
    private: *mut c_void,
    fields: T,
}

/// The library stays loaded, since it has threads of its own.
#[derive(Clone, Copy)]
struct Api {
    library: &'static Library,
    context: *mut c_void,
}

impl Api {
    /// Gives CUPTI's result, and `fields` as the call left them.
    ///
    /// # Safety
    ///
    /// `T` must be the rest of the structure that `function` takes, and its pointers must be valid for that function.
    /// CUPTI does not count the last `uncounted` bytes of it in its size, which are mostly padding.
    unsafe fn try_call<T>(self, function: &str, fields: T, uncounted: usize) -> Result<(u32, T)> {
        type Function = unsafe extern "C" fn(*mut c_void) -> u32;
        // SAFETY: each of the functions takes one pointer and gives a `CUptiResult`.
        let found = unsafe { self.library.get::<Function>(function) };
        let found = found.map_err(|_| {
            Failure::unavailable(format!(
                "this CUPTI has no {function}; `warpdial toolchain install cupti` gets a newer one"
            ))
        })?;
        let mut parameters = Parameters { size: size_of::<Parameters<T>>() - uncounted, private: null_mut(), fields };
        // SAFETY: the caller vouches for the structure.
        let code = unsafe { found((&raw mut parameters).cast()) };
        Ok((code, parameters.fields))
    }

    /// [`Self::try_call`] for a call that must succeed.
    ///
    /// # Safety
    ///
    /// It is that of [`Self::try_call`].
    unsafe fn call<T>(self, function: &str, fields: T, uncounted: usize) -> Result<T> {
        // SAFETY: the caller vouches for the structure.
        match unsafe { self.try_call(function, fields, uncounted) }? {
            (0, fields) => Ok(fields),
            (code, _) => Err(refusal(function, code)),
        }
    }
}

/// # Safety
///
/// `text` must be null, or end in a NUL.
unsafe fn string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// What one of CUPTI's error codes means for the user.
pub fn refusal(function: &str, code: u32) -> Failure {
    let why = match code {
        35 => {
            "this user may not read the GPU's performance counters (CUPTI_ERROR_INSUFFICIENT_PRIVILEGES); run as root, \
             start the container with `--cap-add SYS_ADMIN`, or have `options nvidia \
             NVreg_RestrictProfilingToAdminUsers=0` put in /etc/modprobe.d and the machine restarted"
        }
        40 => {
            "the host has not opened the performance counters to this virtual GPU; its administrator can enable profiling"
        }
        26 | 36 | 39 => {
            "another profiler holds the GPU's performance counters; end Nsight, or pause DCGM with `dcgmi profile --pause`"
        }
        33 => "CUPTI does not support this virtual GPU; profile on a whole one",
        41 => "CUPTI does not work under confidential computing; profile on a GPU that has it off",
        43 => "CUPTI does not support this MIG slice; profile on a whole GPU",
        27 | 38 | 42 | 44 | 45 | 46 => {
            return Failure::unavailable(format!(
                "this CUPTI does not support this GPU or system (error {code} from {function}); if the GPU is newer, run \
                 `warpdial toolchain install cupti`"
            ));
        }
        _ => {
            return Failure::unavailable(format!(
                "{function} gave CUPTI's error {code}; if `ncu` cannot read counters here either, the container or \
                 sandbox blocks access to them"
            ));
        }
    };
    Failure::unavailable(why)
}

struct Cupti {
    api: Api,
    device: usize,
    sampler: Option<Sampler>,
    metrics: Option<Metrics>,
}

/// The context on `device` must be this thread's current one.
pub fn open(device: &Device) -> Result<Box<dyn Counters>> {
    let driver = device.needs().driver;
    let driver = driver.ok_or_else(|| Failure::unavailable("the driver does not say which CUDA it supports"))?;
    let path = match offered::library() {
        Some(sent) => sent,
        None => toolchain::cupti::find(driver, None).map_err(|error| Failure::unavailable(error.message()))?,
    };
    // SAFETY: the library is NVIDIA's, and loading it only runs its own initialisers.
    let library = unsafe { Library::new(&path) }.map_err(|_| {
        let place = if offered::library().is_some() { " on the GPU's own machine" } else { "" };
        let path = path.display();
        Failure::unavailable(format!("{path} cannot be loaded; run `warpdial toolchain install cupti`{place}"))
    })?;
    let context = cudarc::driver::result::ctx::get_current().ok().flatten();
    let context = context.ok_or_else(|| Failure::fault("no context is open"))?;
    let api = Api { library: Box::leak(library.into()), context: context.cast() };
    // SAFETY: its structure has no further fields.
    unsafe { api.call("cuptiProfilerInitialize", (), 0) }?;
    Ok(Box::new(Cupti { api, device: device.index, sampler: None, metrics: None }))
}

impl Cupti {
    fn sampler(&mut self) -> Result<&mut Sampler> {
        self.sampler.as_mut().ok_or_else(|| Failure::fault("sampling is not enabled"))
    }
}

impl Counters for Cupti {
    fn enable(&mut self) -> Result<()> {
        self.sampler = Some(Sampler::enable(self.api)?);
        Ok(())
    }

    fn set_period(&mut self, period: u32) -> Result<()> {
        self.sampler()?.set_period(period)
    }

    fn disable(&mut self) {
        self.sampler = None;
    }

    fn sample(&mut self, launch: &dyn Fn() -> Result<()>, into: &mut Sampled) -> Result<Range> {
        self.sampler()?.sample(launch, into)
    }

    fn count(&mut self, launch: &dyn Fn() -> Result<()>) -> Result<Counted> {
        self.sampler()?;
        let metrics = match self.metrics.take() {
            Some(metrics) => metrics,
            None => Metrics::configure(self.api, self.device)?,
        };
        self.metrics.insert(metrics).count(launch)
    }
}

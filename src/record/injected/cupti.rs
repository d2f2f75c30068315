//! The bindings to CUPTI: its callbacks on the driver's functions, and its records of kernels that have run.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use crate::driver::{self, Handle, functions};
use crate::{tally, wire};

const DRIVER_API: u32 = 1;
pub const RESOURCES: u32 = 3;
pub const MODULE_LOADED: u32 = 6;
const MODULE_UNLOADING: u32 = 7;
const CONCURRENT_KERNEL: u32 = 10;
const MULTIPLE_SUBSCRIBERS: c_int = 39;
/// A buffer is handed over when all its kernels have ended, so a busy program's must be small.
type RecordBuffer = [u64; 32 << 10];

pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const c_void);
type Request = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type Completion = unsafe extern "C" fn(Handle, u32, *mut u8, usize, usize);

functions!(Cupti {
    subscribe = "cuptiSubscribe"(*mut Handle, Callback, *mut c_void),
    enable_callback = "cuptiEnableCallback"(u32, Handle, u32, u32),
    callback_name = "cuptiGetCallbackName"(u32, u32, *mut *const c_char),
    result_text = "cuptiGetResultString"(c_int, *mut *const c_char),
    register_buffers = "cuptiActivityRegisterCallbacks"(Request, Completion),
    enable_activity = "cuptiActivityEnable"(u32),
    next_record = "cuptiActivityGetNextRecord"(*mut u8, usize, *mut *const KernelRecord),
    flush = "cuptiActivityFlushAll"(u32),
});

/// This is `CUpti_CallbackData`. Only CUPTI makes one, so its pointers are good.
#[repr(C)]
pub struct ApiCall {
    site: u32,
    function_name: *const c_char,
    pub parameters: *mut c_void,
    status: *const c_int,
    symbol: *const c_char,
    pub context: Handle,
    context_id: u32,
    correlation_data: *mut u64,
    pub correlation: u32,
}

impl ApiCall {
    pub fn is_entry(&self) -> bool {
        self.site == 0
    }

    pub fn has_succeeded(&self) -> bool {
        // SAFETY: on exit, CUPTI points at the status that the function returns.
        !self.is_entry() && unsafe { *self.status } == 0
    }
}

/// This is the start of `CUpti_ActivityKernel`, which all its versions since CUDA 12 share.
#[repr(C)]
struct KernelRecord {
    kind: u32,
    configuration: [u32; 3],
    start: u64,
    end: u64,
    completed: u64,
    shape: [u32; 13],
    correlation: u32,
    grid_id: i64,
    name: *const c_char,
}

/// The number and the cubin of a module that is loaded or unloaded.
///
/// # Safety
/// `data` is the `CUpti_ResourceData` of such a callback, and the cubin is not kept beyond that.
pub unsafe fn module_of<'a>(data: *const c_void) -> (u32, &'a [u8]) {
    #[repr(C)]
    struct Module(u32, usize, *const u8);
    #[repr(C)]
    struct Resource(Handle, Handle, *const Module);
    // SAFETY: these are the layouts in CUPTI's header.
    unsafe {
        let Module(number, size, cubin) = *(*data.cast::<Resource>()).2;
        (number, if cubin.is_null() { &[] } else { std::slice::from_raw_parts(cubin, size) })
    }
}

impl Cupti {
    /// A copy that the program has loaded, as PyTorch does, comes before a second one of the same name.
    pub fn load() -> Result<Self, String> {
        let path = std::env::var(wire::CUPTI_VARIABLE).unwrap_or_default();
        let name = path.rsplit('/').next().unwrap_or_default();
        let loaded = driver::open_library(name, driver::ONLY_IF_LOADED);
        Self::find(loaded.or_else(|_| driver::open_library(&path, driver::LOAD))?)
    }

    pub fn api_name(&self, number: u32) -> String {
        let mut name = std::ptr::null();
        // SAFETY: the call writes one pointer, to a static string, or nothing.
        unsafe {
            (self.callback_name)(DRIVER_API, number, &mut name);
            driver::text(name)
        }
    }

    /// Has `callback` called for modules and for the driver's functions with these numbers, and starts timing kernels.
    pub fn subscribe(&self, callback: Callback, apis: impl Iterator<Item = u32>) -> Result<(), String> {
        let mut subscriber = 0;
        let resources = [(RESOURCES, MODULE_LOADED), (RESOURCES, MODULE_UNLOADING)];
        // SAFETY: the functions that CUPTI is given last as long as the process.
        unsafe {
            self.checked((self.subscribe)(&mut subscriber, callback, null_mut()))?;
            for (domain, number) in apis.map(|number| (DRIVER_API, number)).chain(resources) {
                self.checked((self.enable_callback)(1, subscriber, domain, number))?;
            }
            self.checked((self.register_buffers)(lend_buffer, read_buffer))?;
            self.checked((self.enable_activity)(CONCURRENT_KERNEL))
        }
    }

    /// Has the records of the kernels that have ended tallied. Only if forced are those beside unfinished ones included.
    pub fn flush(&self, is_forced: bool) {
        // SAFETY: the call takes no pointer.
        unsafe { (self.flush)(is_forced.into()) };
    }

    fn checked(&self, status: c_int) -> Result<(), String> {
        let mut name = std::ptr::null();
        match status {
            0 => Ok(()),
            MULTIPLE_SUBSCRIBERS => {
                Err("another CUPTI client, such as Nsight or torch.profiler, is active; run it without that".into())
            }
            // SAFETY: the call writes one pointer, to a static string, or nothing.
            _ => Err(unsafe {
                (self.result_text)(status, &mut name);
                format!(
                    "CUPTI says {}; `warpdial toolchain install cupti` gets one for this driver",
                    driver::text(name)
                )
            }),
        }
    }
}

/// # Safety
/// The three can be written.
unsafe extern "C" fn lend_buffer(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    let words = vec![0_u64; size_of::<RecordBuffer>() / 8].into_boxed_slice();
    // SAFETY: the caller has said so.
    unsafe { (*buffer, *size, *most_records) = (Box::into_raw(words).cast(), size_of::<RecordBuffer>(), 0) };
}

/// # Safety
/// CUPTI has filled `filled` bytes of `buffer`, and is done with it.
unsafe extern "C" fn read_buffer(_: Handle, _: u32, buffer: *mut u8, size: usize, filled: usize) {
    let Some(injection) = crate::injection() else { return };
    let mut record = std::ptr::null();
    // SAFETY: each record is aligned and starts with its kind. A buffer of this size came from `lend_buffer`.
    unsafe {
        while (injection.cupti.next_record)(buffer, filled, &mut record) == 0 {
            if *record.cast::<u32>() == CONCURRENT_KERNEL && (*record).start != 0 {
                let KernelRecord { correlation, name, start, end, .. } = *record;
                tally::ended(correlation, driver::text(name), end.saturating_sub(start));
            }
        }
        if size == size_of::<RecordBuffer>() {
            drop(Box::from_raw(buffer.cast::<RecordBuffer>()));
        }
    }
}

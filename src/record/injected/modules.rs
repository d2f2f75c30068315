//! Tells which cubin a module's handle stands for.
//!
//! CUPTI gives each module's cubin but not its handle. So a cubin that arrives during a call is taken to be that of the
//! handle which the call returns. The driver holds its own locks while it reports a module, so nothing here waits.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::call::Load;
use crate::cupti::ApiCall;
use crate::driver::{Driver, Handle};
use crate::lock;
use crate::wire::{Bytes, Event};

static NEWS: Mutex<Vec<Event>> = Mutex::new(Vec::new());
static UNLOADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The module that this thread has loaded during its present call, and how many it has.
    static LATEST: Cell<(u32, usize)> = const { Cell::new((0, 0)) };
}

pub fn take_news() -> Vec<Event> {
    std::mem::take(&mut lock(&NEWS))
}

/// When this changes, a function's handle may have come to mean another.
pub fn unloads() -> u64 {
    UNLOADS.load(Ordering::Acquire)
}

pub fn loaded(module: u32, cubin: &[u8]) {
    LATEST.set((module, LATEST.get().1 + 1));
    lock(&NEWS).push(Event::ModuleLoaded { module, cubin: Bytes(cubin.into()) });
}

pub fn unloaded(module: u32) {
    UNLOADS.fetch_add(1, Ordering::Release);
    lock(&NEWS).push(Event::ModuleUnloaded { module });
}

pub fn forget_latest() {
    LATEST.take();
}

pub fn after_load(driver: &Driver, load: Load, call: &ApiCall) {
    #[repr(C)]
    struct Parameters(*const Handle, *const c_char);
    let parameters = call.parameters.cast::<Parameters>();
    // SAFETY: each of these functions has written a handle through its first parameter.
    let handle = unsafe { *(*parameters).0 };
    match load {
        Load::Module => bind(handle, None),
        // SAFETY: the second parameter is an image that the driver has just read.
        Load::ModuleFromImage => bind(handle, unsafe { ptx_in((*parameters).1) }),
        Load::Function if LATEST.get().1 > 0 => bind(driver.module_of(handle).unwrap_or(0), None),
        Load::Function => {}
    }
}

/// The function that a launch's handle stands for, which may load its module, and the handle of that module.
pub fn resolve(driver: &Driver, handle: Handle) -> (Handle, Handle) {
    forget_latest();
    let function = driver.function_of(handle);
    let module = driver.module_of(function).unwrap_or(0);
    bind(module, None);
    (function, module)
}

fn bind(handle: Handle, ptx: Option<Bytes>) {
    if let (module, 1) = LATEST.take()
        && handle != 0
    {
        lock(&NEWS).push(Event::ModuleKnown { module, handle: handle as u64, ptx });
    }
}

/// # Safety
/// `image` is a cubin, a fatbin, or PTX that ends in a NUL. The first two have a NUL within their headers.
unsafe fn ptx_in(image: *const c_char) -> Option<Bytes> {
    // SAFETY: the caller has said so.
    let text = unsafe { CStr::from_ptr(image) }.to_bytes();
    text.windows(8).any(|word| word == b".version").then(|| Bytes(text.into()))
}

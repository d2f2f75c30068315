//! The bindings to CUDA's driver. Handles and device addresses are plain numbers, which the driver checks.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

use crate::wire::{Allocation, Memory};

pub type Handle = usize;
/// The error is the driver's status.
pub type Result<T> = std::result::Result<T, c_int>;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
}

pub const LOAD: c_int = 1;
pub const ONLY_IF_LOADED: c_int = LOAD | 4;

pub fn open_library(path: &str, flags: c_int) -> std::result::Result<*mut c_void, String> {
    let path = CString::new(path).unwrap_or_default();
    // SAFETY: only NVIDIA's libraries are opened, and the loader's message is copied before its next call.
    unsafe {
        let library = dlopen(path.as_ptr(), flags);
        if library.is_null() { Err(text(dlerror())) } else { Ok(library) }
    }
}

/// # Safety
/// `start` is null, or leads to a C string.
pub unsafe fn text(start: *const c_char) -> String {
    // SAFETY: the caller has said so.
    if start.is_null() { String::new() } else { unsafe { CStr::from_ptr(start) }.to_string_lossy().into() }
}

/// Declares a table of functions that return a status, and `find`, which fills it from a library.
macro_rules! functions {
    ($table:ident { $($field:ident = $symbol:literal ($($parameter:ty),*),)* }) => {
        pub struct $table { $($field: unsafe extern "C" fn($($parameter),*) -> c_int,)* }

        impl $table {
            fn find(library: *mut c_void) -> std::result::Result<Self, String> {
                Ok(Self { $($field: {
                    type Function = unsafe extern "C" fn($($parameter),*) -> c_int;
                    // SAFETY: the library is open for good, and NVIDIA's header gives the symbol this type.
                    let found = unsafe {
                        let address = crate::driver::dlsym(library, concat!($symbol, "\0").as_ptr().cast());
                        std::mem::transmute::<*mut c_void, Option<Function>>(address)
                    };
                    found.ok_or(concat!($symbol, " is missing; recording needs a driver for CUDA 12.4 or later"))?
                },)* })
            }
        }
    };
}
pub(crate) use functions;

functions!(Driver {
    set_context = "cuCtxSetCurrent"(Handle),
    synchronize = "cuCtxSynchronize"(),
    device = "cuCtxGetDevice"(*mut c_int),
    limit = "cuCtxGetLimit"(*mut usize, u32),
    uuid = "cuDeviceGetUuid_v2"(*mut [u8; 16], c_int),
    is_capturing = "cuStreamIsCapturing"(Handle, *mut u32),
    kernel_function = "cuKernelGetFunction"(*mut Handle, Handle),
    function_name = "cuFuncGetName"(*mut *const c_char, Handle),
    function_module = "cuFuncGetModule"(*mut Handle, Handle),
    parameter = "cuFuncGetParamInfo"(Handle, usize, *mut usize, *mut usize),
    attribute = "cuFuncGetAttribute"(*mut c_int, u32, Handle),
    set_attribute = "cuFuncSetAttribute"(Handle, u32, c_int),
    load_module = "cuModuleLoadData"(*mut Handle, *const u8),
    function = "cuModuleGetFunction"(*mut Handle, Handle, *const c_char),
    variable = "cuModuleGetGlobal_v2"(*mut u64, *mut usize, Handle, *const c_char),
    pointer_attribute = "cuPointerGetAttribute"(*mut u64, u32, u64),
    address_range = "cuMemGetAddressRange_v2"(*mut u64, *mut usize, u64),
    download = "cuMemcpyDtoH_v2"(*mut u8, u64, usize),
    copy = "cuMemcpyDtoDAsync_v2"(u64, u64, usize, Handle),
});

/// The attributes of a function.
pub mod attribute {
    pub const MAX_THREADS: u32 = 0;
    pub const MAX_DYNAMIC_SHARED: u32 = 8;
    pub const CARVEOUT: u32 = 9;
    pub const CLUSTER: [u32; 3] = [11, 12, 13];
    pub const LARGE_CLUSTERS: u32 = 14;
    pub const CLUSTER_POLICY: u32 = 15;
}

/// The attributes of a pointer.
mod pointer {
    pub const MEMORY_TYPE: u32 = 2;
    pub const IS_MANAGED: u32 = 8;
    pub const DEVICE: u32 = 9;
    pub const RANGE_START: u32 = 11;
    pub const RANGE_SIZE: u32 = 12;
}

fn checked(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(status) }
}

/// The value that `call` writes.
fn output<T: Default>(call: impl FnOnce(*mut T) -> c_int) -> Result<T> {
    let mut value = T::default();
    checked(call(&mut value))?;
    Ok(value)
}

impl Driver {
    pub fn load() -> std::result::Result<Self, String> {
        Self::find(open_library("libcuda.so.1", LOAD)?)
    }

    /// Waits for all the work of `context`, which becomes this thread's.
    pub fn wait_for(&self, context: Handle) -> Result<()> {
        // SAFETY: neither call takes a pointer.
        unsafe { checked((self.set_context)(context)).and_then(|()| checked((self.synchronize)())) }
    }

    fn current_device(&self) -> Result<c_int> {
        // SAFETY: the call writes one value.
        output(|device| unsafe { (self.device)(device) })
    }

    pub fn gpu_uuid(&self) -> Result<[u8; 16]> {
        let device = self.current_device()?;
        // SAFETY: the call writes one value.
        output(|uuid| unsafe { (self.uuid)(uuid, device) })
    }

    pub fn stack_bytes(&self) -> Result<u64> {
        // SAFETY: the call writes one value.
        Ok(output(|bytes| unsafe { (self.limit)(bytes, 0) })? as u64)
    }

    pub fn is_capturing(&self, stream: Handle) -> bool {
        // SAFETY: the call writes one value.
        output(|status| unsafe { (self.is_capturing)(stream, status) }) != Ok(0)
    }

    /// A launch takes a function, or a kernel that stands for one in each context.
    pub fn function_of(&self, handle: Handle) -> Handle {
        // SAFETY: the call writes one value.
        output(|function| unsafe { (self.kernel_function)(function, handle) }).unwrap_or(handle)
    }

    pub fn symbol_of(&self, function: Handle) -> Result<String> {
        let mut name = std::ptr::null();
        // SAFETY: the call writes one pointer, to a string that lasts as long as the function.
        unsafe { checked((self.function_name)(&mut name, function)).map(|()| text(name)) }
    }

    pub fn module_of(&self, function: Handle) -> Result<Handle> {
        // SAFETY: the call writes one value.
        output(|module| unsafe { (self.function_module)(module, function) })
    }

    /// Where each parameter lies in the block of them all.
    pub fn parameters(&self, function: Handle) -> Vec<std::ops::Range<usize>> {
        let mut parameters = Vec::new();
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the call writes two values.
        while unsafe { (self.parameter)(function, parameters.len(), &mut offset, &mut size) } == 0 {
            parameters.push(offset..offset + size);
        }
        parameters
    }

    pub fn attribute(&self, function: Handle, which: u32) -> Result<c_int> {
        // SAFETY: the call writes one value.
        output(|value| unsafe { (self.attribute)(value, which, function) })
    }

    pub fn set_attribute(&self, function: Handle, which: u32, value: c_int) -> Result<()> {
        // SAFETY: the call takes no pointer.
        checked(unsafe { (self.set_attribute)(function, which, value) })
    }

    pub fn load_module(&self, cubin: &[u8]) -> Result<Handle> {
        // SAFETY: the driver reads as far as the cubin's own headers say, which warpdial has parsed.
        output(|module| unsafe { (self.load_module)(module, cubin.as_ptr()) })
    }

    pub fn function(&self, module: Handle, symbol: &str) -> Result<Handle> {
        let symbol = CString::new(symbol).unwrap_or_default();
        // SAFETY: the call reads the name and writes one value.
        output(|function| unsafe { (self.function)(function, module, symbol.as_ptr()) })
    }

    pub fn variable(&self, module: Handle, symbol: &str) -> Result<u64> {
        let symbol = CString::new(symbol).unwrap_or_default();
        // SAFETY: the call reads the name and writes one value.
        output(|address| unsafe { (self.variable)(address, null_mut(), module, symbol.as_ptr()) })
    }

    pub fn download(&self, address: u64, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        // SAFETY: the call fills `bytes` before it returns.
        checked(unsafe { (self.download)(bytes.as_mut_ptr(), address, count) })?;
        Ok(bytes)
    }

    pub fn queue_copy(&self, to: u64, from: u64, bytes: u64, stream: Handle) -> Result<()> {
        // SAFETY: it touches device memory only.
        checked(unsafe { (self.copy)(to, from, bytes as usize, stream) })
    }

    /// The allocation that `address` lies in, if the driver knows of one.
    pub fn locate(&self, address: u64) -> Option<Allocation> {
        const ON_HOST: u64 = 1;
        // SAFETY: the call writes a value of up to eight bytes, and the machine is little-endian.
        let ask = |which| output(|value| unsafe { (self.pointer_attribute)(value, which, address) });
        let memory = if ask(pointer::MEMORY_TYPE).ok()? == ON_HOST {
            Memory::Host
        } else if ask(pointer::IS_MANAGED).is_ok_and(|flag| flag != 0) {
            Memory::Managed
        } else if ask(pointer::DEVICE).is_ok_and(|device| Ok(device as c_int) != self.current_device()) {
            Memory::Peer
        } else {
            Memory::Device
        };
        if memory != Memory::Device {
            return Some(Allocation { start: address, bytes: 0, memory });
        }
        // In a reserved range, such as PyTorch's expandable segments, one tensor may span many mappings.
        let (mut start, mut end) = self.mapping_at(address)?;
        let first = ask(pointer::RANGE_START).unwrap_or(start);
        let last = first + ask(pointer::RANGE_SIZE).unwrap_or(0);
        while let Some((_, further)) = self.mapping_at(end).filter(|_| end < last) {
            end = further;
        }
        while let Some((earlier, _)) = self.mapping_at(start - 1).filter(|_| start > first) {
            start = earlier;
        }
        Some(Allocation { start, bytes: end - start, memory })
    }

    fn mapping_at(&self, address: u64) -> Option<(u64, u64)> {
        let (mut start, mut bytes) = (0, 0);
        // SAFETY: the call writes two values.
        checked(unsafe { (self.address_range)(&mut start, &mut bytes, address) }).ok()?;
        Some((start, start + bytes as u64)).filter(|&(start, end)| (start..end).contains(&address))
    }
}

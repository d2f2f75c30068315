//! The driver calls that timing needs, on one stream of one GPU. Only a process that can afford to lose its
//! context uses these.
//!
//! Device addresses are plain numbers: a wrong one faults the GPU, and never touches this process's memory.

use std::ffi::{CString, c_void};
use std::fmt;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::{
    self, CUdevice_attribute, CUfunction_attribute, CUlaunchAttributeID, CUresult, CUtensorMapDataType,
    CUtensorMapFloatOOBfill, CUtensorMapL2promotion, CUtensorMapSwizzle,
};
use cudarc::driver::{DriverError, result};

pub type Address = u64;
pub type Result<T> = std::result::Result<T, Fault>;

#[derive(Clone, Copy)]
pub struct Fault(pub CUresult);

impl From<DriverError> for Fault {
    fn from(error: DriverError) -> Self {
        Self(error.0)
    }
}

/// `an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)`.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = DriverError(self.0);
        match (error.error_string(), error.error_name()) {
            (Ok(text), Ok(name)) => write!(f, "{} ({})", text.to_string_lossy(), name.to_string_lossy()),
            _ => write!(f, "CUDA error {}", self.0 as u32),
        }
    }
}

fn checked(code: CUresult) -> Result<()> {
    Ok(code.result()?)
}

/// The context and its stream, which both last as long as the process.
#[derive(Clone, Copy)]
pub struct Gpu {
    device: sys::CUdevice,
    stream: sys::CUstream,
}

/// The shape of one launch.
#[derive(Clone, Copy, Default)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: Option<[u32; 3]>,
    pub shared_bytes: u32,
    pub cooperative: bool,
}

impl Gpu {
    /// Panics without a driver: ask [`super::devices`] first.
    pub fn open(index: usize) -> Result<Self> {
        result::init()?;
        let device = result::device::get(index as i32)?;
        // SAFETY: `device` came from the driver, and its context is never released.
        unsafe { result::ctx::set_current(result::primary_ctx::retain(device)?) }?;
        Ok(Self { device, stream: result::stream::create(result::stream::StreamKind::NonBlocking)? })
    }

    /// The most that one block can have, static and dynamic together.
    pub fn shared_limit(self) -> Result<u32> {
        let which = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        // SAFETY: `device` came from the driver.
        Ok(unsafe { result::device::get_attribute(self.device, which) }? as u32)
    }

    pub fn free_bytes(self) -> Result<u64> {
        Ok(result::mem_get_info()?.0 as u64)
    }

    pub fn allocate(self, bytes: u64) -> Result<Memory> {
        // SAFETY: the host never reads this memory but by a copy.
        Ok(Memory(unsafe { result::malloc_sync(bytes.max(1) as usize) }?))
    }

    pub fn set_words(self, to: Address, word: u32, count: u64) -> Result<()> {
        // SAFETY: touches device memory only.
        checked(unsafe { sys::cuMemsetD32Async(to, word, count as usize, self.stream) })
    }

    pub fn set_bytes(self, to: Address, byte: u8, count: u64) -> Result<()> {
        // SAFETY: touches device memory only.
        Ok(unsafe { result::memset_d8_async(to, byte, count as usize, self.stream) }?)
    }

    pub fn copy(self, to: Address, from: Address, bytes: u64) -> Result<()> {
        // SAFETY: touches device memory only.
        Ok(unsafe { result::memcpy_dtod_async(to, from, bytes as usize, self.stream) }?)
    }

    pub fn upload(self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the wait keeps `bytes` borrowed until the copy is over.
        unsafe { result::memcpy_htod_async(to, bytes, self.stream) }?;
        self.wait()
    }

    pub fn download(self, from: Address, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        // SAFETY: the wait keeps `bytes` untouched until the copy is over.
        unsafe { result::memcpy_dtoh_async(&mut bytes, from, self.stream) }?;
        self.wait().map(|()| bytes)
    }

    pub fn wait(self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        Ok(unsafe { result::stream::synchronize(self.stream) }?)
    }

    /// Whether all queued work has ended.
    pub fn is_idle(self) -> Result<bool> {
        // SAFETY: the stream is never destroyed.
        match unsafe { sys::cuStreamQuery(self.stream) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            code => checked(code).map(|()| true),
        }
    }

    /// A cubin, or PTX that ends in a NUL.
    pub fn load(self, image: &[u8]) -> Result<Module> {
        // SAFETY: the driver reads as far as the image's own headers say; ours have been parsed already.
        Ok(Module(unsafe { result::module::load_data(image.as_ptr().cast()) }?))
    }

    /// Each of `parameters` must be as long as the kernel's parameter in its place.
    pub fn launch(self, function: Function, shape: &Geometry, parameters: &[impl AsRef<[u8]>]) -> Result<()> {
        let attribute = |id, value| sys::CUlaunchAttribute { id, pad: [0; 4], value };
        let cluster = shape.cluster.map(|[x, y, z]| {
            let mut value = sys::CUlaunchAttributeValue { pad: [0; 64] };
            value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
            attribute(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, value)
        });
        let cooperative = shape.cooperative.then(|| {
            let mut value = sys::CUlaunchAttributeValue { pad: [0; 64] };
            value.cooperative = 1;
            attribute(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, value)
        });
        let mut attributes: Vec<_> = cluster.into_iter().chain(cooperative).collect();
        let config = sys::CUlaunchConfig {
            gridDimX: shape.grid[0],
            gridDimY: shape.grid[1],
            gridDimZ: shape.grid[2],
            blockDimX: shape.block[0],
            blockDimY: shape.block[1],
            blockDimZ: shape.block[2],
            sharedMemBytes: shape.shared_bytes,
            hStream: self.stream,
            attrs: if attributes.is_empty() { null_mut() } else { attributes.as_mut_ptr() },
            numAttrs: attributes.len() as u32,
        };
        let mut pointers: Vec<*mut c_void> = parameters.iter().map(|p| p.as_ref().as_ptr().cast_mut().cast()).collect();
        let pointers = if pointers.is_empty() { null_mut() } else { pointers.as_mut_ptr() };
        // SAFETY: the driver copies the configuration and the parameters before it returns, and writes to neither.
        checked(unsafe { sys::cuLaunchKernelEx(&config, function.0, pointers, null_mut()) })
    }

    /// Records what `queue` launches, without running it.
    pub fn capture(self, queue: impl FnOnce() -> Result<()>) -> Result<Graph> {
        let mut graph = Graph(null_mut());
        // SAFETY: the capture ends whatever `queue` returns, and the template is destroyed once, after its last use.
        unsafe {
            result::stream::begin_capture(self.stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
            let (queued, template) = (queue(), result::stream::end_capture(self.stream));
            let template = queued.and(template.map_err(Fault::from))?;
            let made = checked(sys::cuGraphInstantiateWithFlags(&mut graph.0, template, 0));
            result::graph::destroy(template)?;
            made.map(|()| graph)
        }
    }

    pub fn replay(self, graph: &Graph) -> Result<()> {
        // SAFETY: the graph lives as long as its owner.
        Ok(unsafe { result::graph::launch(graph.0, self.stream) }?)
    }
}

pub struct Memory(Address);

impl Memory {
    pub fn address(&self) -> Address {
        self.0
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: freed once. A failure means that the context is lost, which the next call reports.
        let _ = unsafe { result::free_sync(self.0) };
    }
}

pub struct Module(sys::CUmodule);

/// Valid while its [`Module`] is. The driver refuses a stale one.
#[derive(Clone, Copy)]
pub struct Function(sys::CUfunction);

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| Fault(CUresult::CUDA_ERROR_NOT_FOUND))
}

impl Module {
    pub fn function(&self, symbol: &str) -> Result<Function> {
        // SAFETY: the module is loaded.
        Ok(Function(unsafe { result::module::get_function(self.0, c_name(symbol)?) }?))
    }

    pub fn variable(&self, symbol: &str) -> Result<Address> {
        let (name, mut address) = (c_name(symbol)?, 0);
        // SAFETY: the module is loaded, and the call writes only `address`.
        checked(unsafe { sys::cuModuleGetGlobal_v2(&mut address, null_mut(), self.0, name.as_ptr()) })?;
        Ok(address)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: unloaded once.
        let _ = unsafe { result::module::unload(self.0) };
    }
}

impl Function {
    fn set(self, which: CUfunction_attribute, value: u32) -> Result<()> {
        // SAFETY: the handle came from the driver.
        Ok(unsafe { result::function::set_function_attribute(self.0, which, value as i32) }?)
    }

    pub fn allow_shared(self, bytes: u32) -> Result<()> {
        self.set(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes)
    }

    /// Over eight blocks.
    pub fn allow_large_clusters(self) -> Result<()> {
        self.set(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
    }

    pub fn blocks_per_multiprocessor(self, threads: u32, shared_bytes: u32) -> Result<u32> {
        let (threads, shared) = (threads as i32, shared_bytes as usize);
        // SAFETY: the handle came from the driver.
        Ok(unsafe { result::occupancy::max_active_block_per_multiprocessor(self.0, threads, shared) }? as u32)
    }
}

pub struct Graph(sys::CUgraphExec);

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: destroyed once; the driver refuses a null handle.
        let _ = unsafe { result::graph::exec_destroy(self.0) };
    }
}

/// Two events, and a gate that holds the stream until both and the work between them are queued, so that the
/// host's time to queue them is not measured. All of it lasts as long as the process.
pub struct Stopwatch {
    gpu: Gpu,
    events: [sys::CUevent; 2],
    gate: &'static AtomicU32,
    gate_address: Address,
}

impl Stopwatch {
    pub fn new(gpu: Gpu) -> Result<Self> {
        let event = || result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT);
        let mut gate_address = 0;
        // SAFETY: the page is aligned, written before it is read, and never freed. The GPU only reads it.
        let gate = unsafe {
            let page = result::malloc_host(size_of::<u32>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)?;
            checked(sys::cuMemHostGetDevicePointer_v2(&mut gate_address, page, 0))?;
            let word = NonNull::new(page.cast::<u32>()).ok_or(Fault(CUresult::CUDA_ERROR_OUT_OF_MEMORY))?;
            word.write(0);
            AtomicU32::from_ptr(word.as_ptr())
        };
        Ok(Self { gpu, events: [event()?, event()?], gate, gate_address })
    }

    /// `queue` must not wait for the GPU, as the first launch of a kernel may: that would never end.
    pub fn gated(&self, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        const EQUAL: u32 = 1;
        let ticket = self.gate.load(Ordering::Relaxed).wrapping_add(1);
        // SAFETY: the address is that of the mapped gate.
        checked(unsafe { sys::cuStreamWaitValue32_v2(self.gpu.stream, self.gate_address, ticket, EQUAL) })?;
        let queued = self.ungated(queue);
        self.gate.store(ticket, Ordering::SeqCst);
        queued
    }

    pub fn ungated(&self, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: neither the events nor the stream are ever destroyed.
        let record = |event| Ok(unsafe { result::event::record(event, self.gpu.stream) }?);
        record(self.events[0]).and_then(|()| queue()).and_then(|()| record(self.events[1]))
    }

    /// Of the last span, once the stream is idle.
    pub fn microseconds(&self) -> Result<f64> {
        // SAFETY: the events are never destroyed.
        Ok(f64::from(unsafe { result::event::elapsed(self.events[0], self.events[1]) }?) * 1e3)
    }
}

/// What `cuTensorMapEncodeTiled` takes. The lists have one entry for each dimension, `stride_bytes` one fewer.
pub struct Tiling<'a> {
    pub data_type: CUtensorMapDataType,
    pub address: Address,
    pub shape: &'a [u64],
    pub stride_bytes: &'a [u64],
    pub tile: &'a [u64],
    pub swizzle_bytes: u64,
    pub promotion_bytes: u64,
    pub nan_outside: bool,
}

impl Tiling<'_> {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let padded = |list: &[u64]| -> [u64; 5] { std::array::from_fn(|i| list.get(i).copied().unwrap_or(0)) };
        let swizzle = match self.swizzle_bytes {
            32 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_32B,
            64 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_64B,
            128 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            _ => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
        };
        let promotion = match self.promotion_bytes {
            64 => CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
            128 => CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            256 => CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
            _ => CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
        };
        let outside = match self.nan_outside {
            true => CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
            false => CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        };
        let mut map = sys::CUtensorMap { opaque: [0; 16] };
        // SAFETY: each list holds five entries, the most that the rank can be, and the call writes only `map`.
        checked(unsafe {
            sys::cuTensorMapEncodeTiled(
                &mut map,
                self.data_type,
                self.shape.len().min(5) as u32,
                self.address as *mut c_void,
                padded(self.shape).as_ptr(),
                padded(self.stride_bytes).as_ptr(),
                padded(self.tile).map(|size| size as u32).as_ptr(),
                [1; 5].as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                promotion,
                outside,
            )
        })?;
        Ok(map.opaque.iter().flat_map(|word| word.to_le_bytes()).collect())
    }
}

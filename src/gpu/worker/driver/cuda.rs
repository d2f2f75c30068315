//! The bindings to CUDA's driver. Only a process that can afford to lose its context uses them.

use std::ffi::{CString, c_void};
use std::ops::Range;
use std::ptr::{NonNull, null_mut};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::{
    self, CUdevice_attribute, CUfunction_attribute, CUlaunchAttributeID, CUresult, CUtensorMapDataType,
    CUtensorMapFloatOOBfill, CUtensorMapL2promotion, CUtensorMapSwizzle,
};
use cudarc::driver::{DriverError, result};

use super::{Address, Driver, Event, Function, Geometry, Gpu, GraphHandle, ModuleHandle, Result, mapping};
use crate::gpu::Device;
use crate::gpu::protocol::Failure;
use crate::gpu::worker::cupti;
use crate::gpu::worker::profiler::Counters;
use crate::launch::Element;
use crate::launch::plan::TensorMap;

/// A context, with its stream, events and gate, which all last as long as the process.
struct Cuda {
    device: sys::CUdevice,
    stream: sys::CUstream,
    start: sys::CUevent,
    stop: sys::CUevent,
    /// The stream waits for this word of the host's memory to reach its next value.
    gate: &'static AtomicU32,
    gate_address: Address,
}

/// Panics without a driver, so `device` must have come from this machine's inventory.
pub fn open(device: &Device) -> Result<Gpu> {
    result::init()?;
    let device = result::device::get(device.index as i32)?;
    // SAFETY: `device` came from the driver, and its context is never released.
    unsafe { result::ctx::set_current(result::primary_ctx::retain(device)?) }?;
    let mut gate_address = 0;
    // SAFETY: the page is aligned, written before it is read, and never freed. The GPU only reads it.
    let gate = unsafe {
        let page = result::malloc_host(size_of::<u32>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)?;
        sys::cuMemHostGetDevicePointer_v2(&mut gate_address, page, 0).result()?;
        let word = NonNull::new(page.cast::<u32>()).ok_or(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY))?;
        word.write(0);
        AtomicU32::from_ptr(word.as_ptr())
    };
    Ok(Rc::new(Cuda {
        device,
        stream: result::stream::create(result::stream::StreamKind::NonBlocking)?,
        start: result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?,
        stop: result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?,
        gate,
        gate_address,
    }))
}

impl Driver for Cuda {
    fn shared_limit(&self) -> Result<u32> {
        let which = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        // SAFETY: `device` came from the driver.
        Ok(unsafe { result::device::get_attribute(self.device, which) }? as u32)
    }

    fn stack_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        // SAFETY: the driver writes one `usize`.
        unsafe { sys::cuCtxGetLimit(&mut bytes, sys::CUlimit::CU_LIMIT_STACK_SIZE) }.result()?;
        Ok(bytes as u64)
    }

    fn set_stack_bytes(&self, bytes: u64) -> Result<()> {
        // SAFETY: the call takes no pointer, and the context is current.
        Ok(unsafe { sys::cuCtxSetLimit(sys::CUlimit::CU_LIMIT_STACK_SIZE, bytes as usize) }.result()?)
    }

    fn free_bytes(&self) -> Result<u64> {
        Ok(result::mem_get_info()?.0 as u64)
    }

    fn allocate(&self, bytes: u64) -> Result<Address> {
        // SAFETY: the host never reads this memory but by a copy.
        Ok(unsafe { result::malloc_sync(bytes as usize) }?)
    }

    fn free(&self, address: Address) {
        // SAFETY: it is device memory. A failure means that the context is lost, which the next call reports.
        let _ = unsafe { result::free_sync(address) };
    }

    fn reserve(&self, range: Range<Address>) -> Result<bool> {
        mapping::reserve(range)
    }

    fn release(&self, range: Range<Address>) {
        mapping::release(range);
    }

    fn map(&self, range: Range<Address>) -> Result<()> {
        mapping::map(self.device, range)
    }

    fn unmap(&self, range: Range<Address>) {
        mapping::unmap(range);
    }

    fn set_words(&self, to: Address, word: u32, count: u64) -> Result<()> {
        // SAFETY: it touches device memory only.
        checked(unsafe { sys::cuMemsetD32Async(to, word, count as usize, self.stream) })
    }

    fn set_bytes(&self, to: Address, byte: u8, count: u64) -> Result<()> {
        // SAFETY: it touches device memory only.
        Ok(unsafe { result::memset_d8_async(to, byte, count as usize, self.stream) }?)
    }

    fn copy(&self, to: Address, from: Address, bytes: u64) -> Result<()> {
        // SAFETY: it touches device memory only.
        Ok(unsafe { result::memcpy_dtod_async(to, from, bytes as usize, self.stream) }?)
    }

    fn upload(&self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the wait keeps `bytes` borrowed until the copy is over.
        unsafe { result::memcpy_htod_async(to, bytes, self.stream) }?;
        self.wait()
    }

    fn download(&self, from: Address, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        // SAFETY: the wait keeps `bytes` untouched until the copy is over.
        unsafe { result::memcpy_dtoh_async(&mut bytes, from, self.stream) }?;
        self.wait()?;
        Ok(bytes)
    }

    fn encode_tensor_map(&self, map: &TensorMap, element: Element, data: Address) -> Result<Vec<u8>> {
        let swizzle = match map.swizzle_bytes {
            32 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_32B,
            64 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_64B,
            128 => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            _ => CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
        };
        let promotion = match map.promotion_bytes {
            64 => CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
            128 => CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            256 => CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
            _ => CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
        };
        let outside = if map.nan_outside {
            CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
        } else {
            CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
        };
        let mut encoded = sys::CUtensorMap { opaque: [0; 16] };
        // SAFETY: each list holds five entries, the most that the rank can be, and the call writes only `encoded`.
        checked(unsafe {
            sys::cuTensorMapEncodeTiled(
                &mut encoded,
                tensor_map_type(element),
                map.shape.len().min(5) as u32,
                data as *mut c_void,
                padded_to_five(&map.shape).as_ptr(),
                padded_to_five(&map.stride_bytes).as_ptr(),
                padded_to_five(&map.tile).map(|size| size as u32).as_ptr(),
                [1; 5].as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                promotion,
                outside,
            )
        })?;
        Ok(encoded.opaque.iter().flat_map(|word| word.to_le_bytes()).collect())
    }

    fn load_module(&self, image: &[u8]) -> Result<ModuleHandle> {
        // SAFETY: the driver reads as far as the image's own headers say; ours have been parsed already.
        Ok(ModuleHandle(unsafe { result::module::load_data(image.as_ptr().cast()) }? as usize))
    }

    fn unload_module(&self, module: &ModuleHandle) {
        // SAFETY: the handle's one owner unloads it as it is dropped.
        let _ = unsafe { result::module::unload(module.0 as sys::CUmodule) };
    }

    fn function(&self, module: &ModuleHandle, symbol: &str) -> Result<Function> {
        // SAFETY: the module is loaded.
        Ok(Function(unsafe { result::module::get_function(module.0 as sys::CUmodule, c_name(symbol)?) }? as usize))
    }

    fn variable(&self, module: &ModuleHandle, symbol: &str) -> Result<Address> {
        let (name, mut address) = (c_name(symbol)?, 0);
        // SAFETY: the module is loaded, and the call writes only `address`.
        checked(unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, null_mut(), module.0 as sys::CUmodule, name.as_ptr())
        })?;
        Ok(address)
    }

    fn allow_shared(&self, function: Function, bytes: u32) -> Result<()> {
        set_attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes)
    }

    fn prefer_carveout(&self, function: Function, percent: u32) -> Result<()> {
        set_attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, percent)
    }

    fn allow_large_clusters(&self, function: Function) -> Result<()> {
        set_attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)
    }

    fn blocks_per_multiprocessor(&self, function: Function, geometry: &Geometry) -> Result<u32> {
        let function = function.0 as sys::CUfunction;
        let threads = geometry.block.iter().product::<u32>() as i32;
        let shared = geometry.shared_bytes as usize;
        // SAFETY: the handle came from the driver.
        Ok(unsafe { result::occupancy::max_active_block_per_multiprocessor(function, threads, shared) }? as u32)
    }

    fn launch(&self, function: Function, geometry: &Geometry, parameters: &[Vec<u8>]) -> Result<()> {
        let mut attributes = launch_attributes(geometry);
        let config = sys::CUlaunchConfig {
            gridDimX: geometry.grid[0],
            gridDimY: geometry.grid[1],
            gridDimZ: geometry.grid[2],
            blockDimX: geometry.block[0],
            blockDimY: geometry.block[1],
            blockDimZ: geometry.block[2],
            sharedMemBytes: geometry.shared_bytes,
            hStream: self.stream,
            attrs: if attributes.is_empty() { null_mut() } else { attributes.as_mut_ptr() },
            numAttrs: attributes.len() as u32,
        };
        let mut pointers: Vec<*mut c_void> = parameters.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let pointers = if pointers.is_empty() { null_mut() } else { pointers.as_mut_ptr() };
        // SAFETY: the driver copies the configuration and the parameters before it returns, and writes to neither.
        checked(unsafe { sys::cuLaunchKernelEx(&config, function.0 as sys::CUfunction, pointers, null_mut()) })
    }

    fn capture(&self, queue: &dyn Fn() -> Result<()>) -> Result<GraphHandle> {
        let mut graph = null_mut();
        // SAFETY: the capture ends whatever `queue` returns, and the template is destroyed once, after its last use.
        unsafe {
            result::stream::begin_capture(self.stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
            let queued = queue();
            let template = result::stream::end_capture(self.stream);
            queued?;
            let template = template?;
            let instantiated = sys::cuGraphInstantiateWithFlags(&mut graph, template, 0);
            result::graph::destroy(template)?;
            checked(instantiated)?;
        }
        Ok(GraphHandle(graph as usize))
    }

    fn replay(&self, graph: &GraphHandle) -> Result<()> {
        // SAFETY: the graph lives as long as its handle's owner.
        Ok(unsafe { result::graph::launch(graph.0 as sys::CUgraphExec, self.stream) }?)
    }

    fn destroy_graph(&self, graph: &GraphHandle) {
        // SAFETY: the handle's one owner destroys it as it is dropped.
        let _ = unsafe { result::graph::exec_destroy(graph.0 as sys::CUgraphExec) };
    }

    fn close_gate(&self) -> Result<()> {
        const EQUAL: u32 = 1;
        let next = self.gate.load(Ordering::Relaxed).wrapping_add(1);
        // SAFETY: the address is that of the mapped gate.
        checked(unsafe { sys::cuStreamWaitValue32_v2(self.stream, self.gate_address, next, EQUAL) })
    }

    fn open_gate(&self) {
        self.gate.fetch_add(1, Ordering::SeqCst);
    }

    fn record(&self, event: Event) -> Result<()> {
        let event = match event {
            Event::Start => self.start,
            Event::Stop => self.stop,
        };
        // SAFETY: neither the events nor the stream are ever destroyed.
        Ok(unsafe { result::event::record(event, self.stream) }?)
    }

    fn elapsed_us(&self) -> Result<f64> {
        // SAFETY: the events are never destroyed.
        Ok(f64::from(unsafe { result::event::elapsed(self.start, self.stop) }?) * 1e3)
    }

    fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is never destroyed.
        match unsafe { sys::cuStreamQuery(self.stream) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            code => checked(code).map(|()| true),
        }
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        Ok(unsafe { result::stream::synchronize(self.stream) }?)
    }

    fn open_counters(&self, device: &Device) -> std::result::Result<Box<dyn Counters>, Failure> {
        cupti::open(device)
    }
}

fn checked(code: CUresult) -> Result<()> {
    Ok(code.result()?)
}

fn c_name(name: &str) -> Result<CString> {
    Ok(CString::new(name).map_err(|_| DriverError(CUresult::CUDA_ERROR_NOT_FOUND))?)
}

fn set_attribute(function: Function, which: CUfunction_attribute, value: u32) -> Result<()> {
    // SAFETY: the handle came from the driver.
    Ok(unsafe { result::function::set_function_attribute(function.0 as sys::CUfunction, which, value as i32) }?)
}

fn launch_attributes(geometry: &Geometry) -> Vec<sys::CUlaunchAttribute> {
    let mut attributes = Vec::new();
    if let Some([x, y, z]) = geometry.cluster {
        let mut value = sys::CUlaunchAttributeValue { pad: [0; 64] };
        value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
        let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        attributes.push(sys::CUlaunchAttribute { id, pad: [0; 4], value });
    }
    if geometry.cooperative {
        let mut value = sys::CUlaunchAttributeValue { pad: [0; 64] };
        value.cooperative = 1;
        let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
        attributes.push(sys::CUlaunchAttribute { id, pad: [0; 4], value });
    }
    attributes
}

/// What the driver has no type for is moved as unsigned integers of its size.
fn tensor_map_type(element: Element) -> CUtensorMapDataType {
    match element {
        Element::F16 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        Element::Bf16 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        Element::F32 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        Element::F64 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        Element::I32 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_INT32,
        Element::U32 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT32,
        Element::I64 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_INT64,
        Element::U64 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT64,
        Element::I16 | Element::U16 => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT16,
        _ => CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
    }
}

fn padded_to_five(list: &[u64]) -> [u64; 5] {
    std::array::from_fn(|axis| list.get(axis).copied().unwrap_or(0))
}

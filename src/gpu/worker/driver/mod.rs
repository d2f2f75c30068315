//! The driver calls that timing needs, on one stream of one GPU, and the owners of what they make.
//!
//! Device addresses are plain numbers: a wrong one faults the GPU, and never touches this process's memory.

pub mod cuda;
mod fault;
mod mapping;
#[cfg(test)]
pub mod stand_in;

use std::ops::Range;
use std::rc::Rc;

pub use fault::Fault;

use super::profiler::Counters;
use crate::gpu::Device;
use crate::gpu::protocol::Failure;
use crate::launch::Element;
use crate::launch::plan::TensorMap;

pub type Address = u64;
pub type Gpu = Rc<dyn Driver>;
pub type Result<T> = std::result::Result<T, Fault>;

/// Calls that work on device memory are queued on the stream, unless they say otherwise.
pub trait Driver {
    /// The most that one block can have, static and dynamic together.
    fn shared_limit(&self) -> Result<u32>;
    fn free_bytes(&self) -> Result<u64>;
    /// The stack that each thread of the context has.
    fn stack_bytes(&self) -> Result<u64>;
    /// Sets memory aside for as many threads as the GPU can run at once.
    fn set_stack_bytes(&self, bytes: u64) -> Result<()>;

    fn allocate(&self, bytes: u64) -> Result<Address>;
    fn free(&self, address: Address);
    /// Takes these very addresses, and tells whether they were free.
    fn reserve(&self, range: Range<Address>) -> Result<bool>;
    fn release(&self, range: Range<Address>);
    /// Puts new memory at addresses that have been reserved.
    fn map(&self, range: Range<Address>) -> Result<()>;
    fn unmap(&self, range: Range<Address>);
    fn set_words(&self, to: Address, word: u32, count: u64) -> Result<()>;
    fn set_bytes(&self, to: Address, byte: u8, count: u64) -> Result<()>;
    fn copy(&self, to: Address, from: Address, bytes: u64) -> Result<()>;
    /// Waits until the copy is over.
    fn upload(&self, to: Address, bytes: &[u8]) -> Result<()>;
    /// Waits until the copy is over.
    fn download(&self, from: Address, count: usize) -> Result<Vec<u8>>;
    fn encode_tensor_map(&self, map: &TensorMap, element: Element, data: Address) -> Result<Vec<u8>>;

    /// The image is a cubin, or PTX that ends in a NUL.
    fn load_module(&self, image: &[u8]) -> Result<ModuleHandle>;
    fn unload_module(&self, module: &ModuleHandle);
    fn function(&self, module: &ModuleHandle, symbol: &str) -> Result<Function>;
    fn variable(&self, module: &ModuleHandle, symbol: &str) -> Result<Address>;
    fn allow_shared(&self, function: Function, bytes: u32) -> Result<()>;
    fn prefer_carveout(&self, function: Function, percent: u32) -> Result<()>;
    fn allow_large_clusters(&self, function: Function) -> Result<()>;
    fn blocks_per_multiprocessor(&self, function: Function, geometry: &Geometry) -> Result<u32>;

    /// Each of `parameters` must be as long as the kernel's parameter in its place.
    fn launch(&self, function: Function, geometry: &Geometry, parameters: &[Vec<u8>]) -> Result<()>;
    /// Records what `queue` launches, without running it.
    fn capture(&self, queue: &dyn Fn() -> Result<()>) -> Result<GraphHandle>;
    fn replay(&self, graph: &GraphHandle) -> Result<()>;
    fn destroy_graph(&self, graph: &GraphHandle);

    /// Holds back all that is queued from now on, until [`Self::open_gate`].
    fn close_gate(&self) -> Result<()>;
    fn open_gate(&self);
    fn record(&self, event: Event) -> Result<()>;
    /// The time between the two events, once the stream is idle.
    fn elapsed_us(&self) -> Result<f64>;
    /// Whether all queued work has ended.
    fn is_idle(&self) -> Result<bool>;
    fn wait(&self) -> Result<()>;

    /// Loads what profiles this context, which is on `device`.
    fn open_counters(&self, device: &Device) -> std::result::Result<Box<dyn Counters>, Failure>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Start,
    Stop,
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

// Only a driver can make one of these handles, so each came from the driver that it is handed back to.
pub struct ModuleHandle(usize);
pub struct GraphHandle(usize);

/// It is valid while its [`Module`] is. The driver refuses a stale one.
#[derive(Clone, Copy)]
pub struct Function(usize);

pub struct Memory {
    gpu: Gpu,
    address: Address,
}

impl Memory {
    pub fn allocate(gpu: &Gpu, bytes: u64) -> Result<Self> {
        Ok(Self { address: gpu.allocate(bytes.max(1))?, gpu: gpu.clone() })
    }

    pub fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.gpu.free(self.address);
    }
}

pub struct Module {
    gpu: Gpu,
    handle: ModuleHandle,
}

impl Module {
    pub fn load(gpu: &Gpu, image: &[u8]) -> Result<Self> {
        Ok(Self { handle: gpu.load_module(image)?, gpu: gpu.clone() })
    }

    pub fn function(&self, symbol: &str) -> Result<Function> {
        self.gpu.function(&self.handle, symbol)
    }

    pub fn variable(&self, symbol: &str) -> Result<Address> {
        self.gpu.variable(&self.handle, symbol)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.gpu.unload_module(&self.handle);
    }
}

pub struct Graph {
    gpu: Gpu,
    handle: GraphHandle,
}

impl Graph {
    pub fn capture(gpu: &Gpu, queue: impl Fn() -> Result<()>) -> Result<Self> {
        Ok(Self { handle: gpu.capture(&queue)?, gpu: gpu.clone() })
    }

    pub fn replay(&self) -> Result<()> {
        self.gpu.replay(&self.handle)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.gpu.destroy_graph(&self.handle);
    }
}

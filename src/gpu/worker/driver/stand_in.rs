//! A driver for tests. Its memory is this process's, and its kernels are Rust functions that run as they are launched.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUresult;

use super::{Address, Driver, Event, Fault, Function, Geometry, GraphHandle, ModuleHandle, Result};
use crate::gpu::Device;
use crate::gpu::protocol::Failure;
use crate::gpu::worker::profiler::Counters;
use crate::gpu::worker::stand_in::{VARIABLE_BYTES, counters, kernels};
use crate::launch::Element;
use crate::launch::plan::TensorMap;

pub const SHARED_LIMIT: u32 = 64 << 10;
/// Allocations lie this far apart, so an access that leaves one meets no other.
const SPACING: u64 = 1 << 32;

/// A call that the order of timing depends on, or that a test counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    OpenContext,
    Upload,
    Copy,
    SetBytes(u64),
    Launch(String),
    Replay,
    CloseGate,
    OpenGate,
    Record(Event),
    EnableCounters,
    SetPeriod(u32),
    DisableCounters,
}

/// How a kernel's launch ends.
pub enum Ending {
    After { microseconds: f64 },
    Never,
}

#[derive(Default)]
pub struct DeviceMemory {
    allocations: BTreeMap<Address, Vec<u8>>,
    made: u64,
    /// Every module has its one variable here.
    pub variable: Address,
    pub stack_bytes: u64,
}

impl DeviceMemory {
    pub fn bytes(&mut self, at: Address, count: u64) -> Result<&mut [u8]> {
        let allocation = self.allocations.range_mut(..=at).next_back();
        let bytes =
            allocation.and_then(|(start, bytes)| bytes.get_mut((at - start) as usize..)?.get_mut(..count as usize));
        bytes.ok_or_else(|| fault(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"))
    }

    fn allocate(&mut self, bytes: u64) -> Address {
        self.made += 1;
        self.allocations.insert(self.made * SPACING, vec![0; bytes as usize]);
        self.made * SPACING
    }
}

/// A kernel's name, and the words of its parameters.
type Launch = (String, Vec<u64>);

pub struct StandIn {
    calls: Arc<Mutex<Vec<Call>>>,
    capacity: u64,
    memory: RefCell<DeviceMemory>,
    functions: RefCell<Vec<String>>,
    graphs: RefCell<Vec<Vec<Launch>>>,
    capturing: RefCell<Option<Vec<Launch>>>,
    clock_us: Cell<f64>,
    events_us: [Cell<f64>; 2],
    gate_is_closed: Cell<bool>,
    is_hung: Cell<bool>,
    /// As with CUDA, a kernel's fault is reported by the next wait, and by every one after it.
    fault: RefCell<Option<Fault>>,
}

impl StandIn {
    pub fn open(capacity: u64, calls: Arc<Mutex<Vec<Call>>>) -> Self {
        calls.lock().unwrap().push(Call::OpenContext);
        let mut memory = DeviceMemory::default();
        memory.variable = memory.allocate(VARIABLE_BYTES);
        Self {
            calls,
            capacity,
            memory: memory.into(),
            functions: RefCell::default(),
            graphs: RefCell::default(),
            capturing: RefCell::default(),
            clock_us: Cell::default(),
            events_us: Default::default(),
            gate_is_closed: Cell::default(),
            is_hung: Cell::default(),
            fault: RefCell::default(),
        }
    }

    fn log(&self, call: Call) {
        self.calls.lock().unwrap().push(call);
    }

    fn write(&self, to: Address, bytes: &[u8]) -> Result<()> {
        self.memory.borrow_mut().bytes(to, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, from: Address, count: u64) -> Result<Vec<u8>> {
        Ok(self.memory.borrow_mut().bytes(from, count)?.to_vec())
    }

    fn run(&self, (name, words): &Launch) {
        match kernels::run(name, words, &mut self.memory.borrow_mut()) {
            Ok(Ending::After { microseconds }) => self.clock_us.set(self.clock_us.get() + microseconds),
            Ok(Ending::Never) => self.is_hung.set(true),
            Err(fault) => *self.fault.borrow_mut() = Some(fault),
        }
    }
}

fn fault(code: CUresult, description: &str) -> Fault {
    Fault { code, description: description.into() }
}

impl Driver for StandIn {
    fn open_counters(&self, device: &Device) -> std::result::Result<Box<dyn Counters>, Failure> {
        counters::open(device, self.calls.clone())
    }

    fn shared_limit(&self) -> Result<u32> {
        Ok(SHARED_LIMIT)
    }

    fn stack_bytes(&self) -> Result<u64> {
        Ok(self.memory.borrow().stack_bytes)
    }

    fn set_stack_bytes(&self, bytes: u64) -> Result<()> {
        self.memory.borrow_mut().stack_bytes = bytes;
        Ok(())
    }

    fn free_bytes(&self) -> Result<u64> {
        Ok(self.capacity - self.memory.borrow().allocations.values().map(|bytes| bytes.len() as u64).sum::<u64>())
    }

    fn allocate(&self, bytes: u64) -> Result<Address> {
        if bytes > self.free_bytes()? {
            return Err(fault(CUresult::CUDA_ERROR_OUT_OF_MEMORY, "out of memory"));
        }
        Ok(self.memory.borrow_mut().allocate(bytes))
    }

    fn free(&self, address: Address) {
        self.memory.borrow_mut().allocations.remove(&address).expect("memory is freed once");
    }

    fn reserve(&self, range: Range<Address>) -> Result<bool> {
        Ok(self.memory.borrow().allocations.range(range).next().is_none())
    }

    fn release(&self, _: Range<Address>) {}

    fn map(&self, range: Range<Address>) -> Result<()> {
        self.memory.borrow_mut().allocations.insert(range.start, vec![0; (range.end - range.start) as usize]);
        Ok(())
    }

    fn unmap(&self, range: Range<Address>) {
        self.free(range.start);
    }

    fn set_words(&self, to: Address, word: u32, count: u64) -> Result<()> {
        self.write(to, &word.to_le_bytes().repeat(count as usize))
    }

    fn set_bytes(&self, to: Address, byte: u8, count: u64) -> Result<()> {
        self.log(Call::SetBytes(count));
        self.write(to, &vec![byte; count as usize])
    }

    fn copy(&self, to: Address, from: Address, bytes: u64) -> Result<()> {
        self.log(Call::Copy);
        // A copy takes time, which must never be part of a sample.
        self.clock_us.set(self.clock_us.get() + 1000.0);
        self.write(to, &self.read(from, bytes)?)
    }

    fn upload(&self, to: Address, bytes: &[u8]) -> Result<()> {
        self.log(Call::Upload);
        self.wait()?;
        self.write(to, bytes)
    }

    fn download(&self, from: Address, count: usize) -> Result<Vec<u8>> {
        self.wait()?;
        self.read(from, count as u64)
    }

    fn encode_tensor_map(&self, _: &TensorMap, _: Element, data: Address) -> Result<Vec<u8>> {
        Ok(data.to_le_bytes().repeat(16))
    }

    fn load_module(&self, _: &[u8]) -> Result<ModuleHandle> {
        Ok(ModuleHandle(0))
    }

    fn unload_module(&self, _: &ModuleHandle) {}

    fn function(&self, _: &ModuleHandle, symbol: &str) -> Result<Function> {
        let mut functions = self.functions.borrow_mut();
        functions.push(symbol.into());
        Ok(Function(functions.len() - 1))
    }

    fn variable(&self, _: &ModuleHandle, _: &str) -> Result<Address> {
        Ok(self.memory.borrow().variable)
    }

    fn allow_shared(&self, _: Function, _: u32) -> Result<()> {
        Ok(())
    }

    fn prefer_carveout(&self, _: Function, _: u32) -> Result<()> {
        Ok(())
    }

    fn allow_large_clusters(&self, _: Function) -> Result<()> {
        Ok(())
    }

    fn blocks_per_multiprocessor(&self, _: Function, _: &Geometry) -> Result<u32> {
        Ok(0)
    }

    fn launch(&self, function: Function, _: &Geometry, parameters: &[Vec<u8>]) -> Result<()> {
        let name = self.functions.borrow()[function.0].clone();
        let launch = (name, Element::U64.unpack(&parameters.concat()).collect());
        if let Some(captured) = &mut *self.capturing.borrow_mut() {
            captured.push(launch);
            return Ok(());
        }
        self.log(Call::Launch(launch.0.clone()));
        self.run(&launch);
        Ok(())
    }

    fn capture(&self, queue: &dyn Fn() -> Result<()>) -> Result<GraphHandle> {
        self.capturing.replace(Some(vec![]));
        let queued = queue();
        let mut graphs = self.graphs.borrow_mut();
        graphs.extend(self.capturing.take());
        queued?;
        Ok(GraphHandle(graphs.len() - 1))
    }

    fn replay(&self, graph: &GraphHandle) -> Result<()> {
        self.log(Call::Replay);
        for launch in &self.graphs.borrow()[graph.0] {
            self.run(launch);
        }
        Ok(())
    }

    fn destroy_graph(&self, _: &GraphHandle) {}

    fn close_gate(&self) -> Result<()> {
        self.log(Call::CloseGate);
        self.gate_is_closed.set(true);
        Ok(())
    }

    fn open_gate(&self) {
        self.log(Call::OpenGate);
        self.gate_is_closed.set(false);
    }

    fn record(&self, event: Event) -> Result<()> {
        self.log(Call::Record(event));
        self.events_us[event as usize].set(self.clock_us.get());
        Ok(())
    }

    fn elapsed_us(&self) -> Result<f64> {
        Ok(self.events_us[Event::Stop as usize].get() - self.events_us[Event::Start as usize].get())
    }

    fn is_idle(&self) -> Result<bool> {
        assert!(!self.gate_is_closed.get(), "a wait behind the closed gate would never end");
        match self.fault.borrow().clone() {
            Some(fault) => Err(fault),
            None => Ok(!self.is_hung.get()),
        }
    }

    fn wait(&self) -> Result<()> {
        assert!(self.is_idle()?, "a wait with no time limit would never end");
        Ok(())
    }
}

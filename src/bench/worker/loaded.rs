//! A job on the GPU: its module loaded, its buffers made, and the gaps in its arguments filled.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use cudarc::driver::sys::CUtensorMapDataType;

use super::Step;
use super::storage::{Pool, Storage};
use crate::bench::protocol::{Job, Mishap};
use crate::bench::{Mode, Status};
use crate::gpu::Device;
use crate::gpu::driver::{self, Address, Function, Geometry, Gpu, Graph, Memory, Module, Tiling};
use crate::launch::Element;
use crate::launch::plan::{Form, Gap, Source, TensorMap, Value};

const PORTABLE_CLUSTER: u32 = 8;

pub struct Loaded {
    pub problem: String,
    pub timeout_s: f64,
    pub buffers: Vec<Rc<Storage>>,
    /// Whether it has been launched, and so can be launched behind a gate.
    pub warm: Cell<bool>,
    /// Made when first wanted. It is dropped before the module that it runs.
    graph: OnceCell<Graph>,
    gpu: Gpu,
    function: Function,
    geometry: Geometry,
    parameters: Vec<Vec<u8>>,
    variables: Vec<Variable>,
    /// Tensor maps and variables' values.
    small: Vec<Memory>,
    _module: Module,
}

/// A variable of the module, and the memory that it is set from.
struct Variable {
    address: Address,
    source: Address,
    bytes: u64,
    is_output: bool,
}

impl Loaded {
    pub fn new(gpu: Gpu, device: &Device, pool: &mut Pool, job: Job) -> Step<Self> {
        let (plan, module) = (&job.plan, gpu.load(&job.cubin)?);
        let function = module.function(&job.symbol)?;
        // The plan's limits have been checked, so these fit.
        let narrow = |sizes: [u64; 3]| sizes.map(|size| size as u32);
        let geometry = Geometry {
            grid: narrow(plan.grid),
            block: narrow(plan.block),
            cluster: plan.cluster.map(narrow),
            shared_bytes: plan.shared_bytes.try_into().unwrap_or(u32::MAX),
            cooperative: plan.cooperative,
        };
        configure(gpu, device, function, &geometry, job.static_shared_bytes)?;
        let mut loaded = Self {
            problem: job.problem,
            timeout_s: plan.timeout_s,
            buffers: pool.provide(&plan.buffers)?,
            warm: Cell::new(false),
            graph: OnceCell::new(),
            gpu,
            function,
            geometry,
            parameters: vec![],
            variables: vec![],
            small: vec![],
            _module: module,
        };
        loaded.parameters = plan.parameters.iter().map(|value| loaded.complete(value)).collect::<Step<_>>()?;
        for variable in &plan.variables {
            let (source, bytes, is_output) = match &variable.source {
                Source::Buffer(index) => {
                    let storage = &loaded.buffers[*index];
                    (storage.address(), storage.buffer.bytes(), storage.buffer.is_output())
                }
                Source::Value(value) => {
                    let bytes = loaded.complete(value)?;
                    (loaded.keep(&bytes)?, bytes.len() as u64, false)
                }
            };
            let address = loaded._module.variable(&variable.symbol)?;
            loaded.variables.push(Variable { address, source, bytes, is_output });
        }
        Ok(loaded)
    }

    fn complete(&mut self, value: &Value) -> Step<Vec<u8>> {
        let mut bytes = value.bytes.clone();
        for gap in &value.gaps {
            let filling = match &gap.form {
                Form::Pointer => (self.buffers[gap.buffer].address() + gap.offset).to_le_bytes().into(),
                Form::Map(map) => self.encode(gap, map)?,
                Form::MapPointer(map) => self.keep(&self.encode(gap, map)?)?.to_le_bytes().into(),
            };
            bytes[gap.at..][..filling.len()].copy_from_slice(&filling);
        }
        Ok(bytes)
    }

    fn keep(&mut self, bytes: &[u8]) -> Step<Address> {
        let memory = self.gpu.allocate(bytes.len() as u64)?;
        let address = memory.address();
        self.small.push(memory);
        Ok(self.gpu.upload(address, bytes).map(|()| address)?)
    }

    fn encode(&self, gap: &Gap, map: &TensorMap) -> Step<Vec<u8>> {
        let storage = &self.buffers[gap.buffer];
        let data_type = match storage.buffer.element {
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
        };
        let tiling = Tiling {
            data_type,
            address: storage.address() + gap.offset,
            shape: &map.shape,
            stride_bytes: &map.stride_bytes,
            tile: &map.tile,
            swizzle_bytes: map.swizzle_bytes,
            promotion_bytes: map.promotion_bytes,
            nan_outside: map.nan_outside,
        };
        tiling.encode().map_err(|fault| {
            let name = &storage.buffer.name;
            Mishap::new(Status::Unlaunchable, format!("the driver refused the tensor map over `{name}`: {fault}"))
        })
    }

    /// Marks every element of the outputs as unwritten.
    pub fn poison(&self) -> driver::Result<()> {
        let mut outputs = self.buffers.iter().filter(|storage| storage.buffer.contents.is_none());
        outputs.try_for_each(|storage| {
            self.gpu.set_bytes(storage.address(), storage.buffer.poison(), storage.buffer.bytes())
        })
    }

    /// Undoes what a launch does to the data that the next one reads.
    pub fn restore(&self) -> driver::Result<()> {
        for storage in &self.buffers {
            if let Some(pristine) = &storage.pristine {
                self.gpu.copy(storage.address(), pristine.address(), storage.buffer.bytes())?;
            }
        }
        self.variables.iter().try_for_each(|variable| self.gpu.copy(variable.address, variable.source, variable.bytes))
    }

    /// Copies the variables that are outputs to their buffers, to be checked like the others.
    pub fn collect(&self) -> driver::Result<()> {
        let mut outputs = self.variables.iter().filter(|variable| variable.is_output);
        outputs.try_for_each(|variable| self.gpu.copy(variable.source, variable.address, variable.bytes))
    }

    pub fn launch(&self) -> driver::Result<()> {
        self.gpu.launch(self.function, &self.geometry, &self.parameters)
    }

    /// Its graph, and whether that is new.
    pub fn graph(&self) -> driver::Result<(&Graph, bool)> {
        if let Some(graph) = self.graph.get() {
            return Ok((graph, false));
        }
        let graph = self.gpu.capture(|| (0..Mode::Graph.launches()).try_for_each(|_| self.launch()))?;
        Ok((self.graph.get_or_init(|| graph), true))
    }
}

/// Opts in to what the launch needs, within the limits that only the device can tell.
fn configure(gpu: Gpu, device: &Device, function: Function, geometry: &Geometry, static_shared: u32) -> Step<()> {
    let refuse = |message: String| Err(Mishap::new(Status::Unlaunchable, message));
    let (shared, limit) = (geometry.shared_bytes.saturating_add(static_shared), gpu.shared_limit()?);
    if shared > limit {
        return refuse(format!("a block needs {shared} bytes of shared memory, and this GPU has {limit}"));
    }
    if geometry.shared_bytes > 0 {
        function.allow_shared(geometry.shared_bytes)?;
    }
    if geometry.cluster.is_some_and(|sizes| sizes.iter().product::<u32>() > PORTABLE_CLUSTER) {
        function.allow_large_clusters()?;
    }
    if geometry.cooperative {
        let blocks: u64 = geometry.grid.into_iter().map(u64::from).product();
        let each = function.blocks_per_multiprocessor(geometry.block.iter().product(), geometry.shared_bytes)?;
        let most = each * device.multiprocessors;
        if blocks > most.into() {
            return refuse(format!("a cooperative grid must all run at once: it has {blocks} blocks, and {most} fit"));
        }
    }
    Ok(())
}

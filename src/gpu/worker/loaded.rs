//! A workload on the GPU: its module loaded, its buffers made, and their addresses patched into its arguments.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use super::blobs::BlobStore;
use super::buffers::{BufferPool, Storage};
use super::driver::{self, Address, Function, Geometry, Gpu, Graph, Memory, Module};
use crate::gpu::protocol::{Failure, Workload};
use crate::gpu::{Device, Mode};
use crate::launch::plan::{self, BufferOffset, Initializer, Plan, RelocationKind, TensorMap, Value};
use crate::support::hash::ContentHash;

/// A cluster of more blocks must be opted in to.
const PORTABLE_CLUSTER: u32 = 8;

pub struct Loaded {
    /// Workloads with one problem have the same data, so each leaves L2 hot for the others.
    pub problem: ContentHash,
    pub timeout_s: f64,
    pub buffers: Vec<Rc<Storage>>,
    /// Only a kernel that has been launched before can be launched behind a gate.
    pub has_run: Cell<bool>,
    /// It is made when first wanted, and dropped before the module that it runs.
    graph: OnceCell<Graph>,
    gpu: Gpu,
    function: Function,
    geometry: Geometry,
    parameters: Vec<Vec<u8>>,
    variables: Vec<Variable>,
    /// These hold tensor maps and the values of variables.
    constants: Vec<Memory>,
    module: Module,
}

/// A variable of the module, and the memory that it is set from.
struct Variable {
    address: Address,
    source: Address,
    bytes: u64,
    is_collected: bool,
}

impl Loaded {
    pub fn new(
        gpu: &Gpu,
        device: &Device,
        pool: &mut BufferPool,
        workload: &Workload,
        blobs: &BlobStore,
    ) -> Result<Self, Failure> {
        let plan = &workload.plan;
        // Loading a module may take addresses, and among them the very ones that it took in the program.
        let _space = pool.space_for(&plan.buffers)?;
        let module = Module::load(gpu, blobs.get(workload.cubin)?)?;
        let function = module.function(&workload.symbol)?;
        let geometry = geometry_of(plan);
        configure(gpu, device, function, &geometry, workload.static_shared_bytes)?;
        if let Some(percent) = plan.carveout {
            gpu.prefer_carveout(function, percent)?;
        }
        if let Some(bytes) = plan.stack_bytes {
            raise_stack(gpu, bytes)?;
        }
        let mut loaded = Self {
            problem: plan.problem(),
            timeout_s: plan.timeout_s,
            buffers: pool.provide(&plan.buffers, blobs)?,
            has_run: Cell::new(false),
            graph: OnceCell::new(),
            gpu: gpu.clone(),
            function,
            geometry,
            parameters: vec![],
            variables: vec![],
            constants: vec![],
            module,
        };
        for parameter in &plan.parameters {
            let bytes = loaded.relocate(&parameter.value)?;
            loaded.parameters.push(bytes);
        }
        for variable in &plan.variables {
            let bound = loaded.bind(variable)?;
            loaded.variables.push(bound);
        }
        Ok(loaded)
    }

    /// Marks every element of the outputs as unwritten.
    pub fn poison(&self) -> driver::Result<()> {
        for storage in &self.buffers {
            if storage.buffer.contents.is_none() {
                self.gpu.set_bytes(storage.address(), storage.buffer.poison(), storage.buffer.bytes())?;
            }
        }
        Ok(())
    }

    /// Undoes what a launch does to the data that the next one reads.
    pub fn restore(&self) -> driver::Result<()> {
        for storage in &self.buffers {
            if let Some(pristine) = &storage.pristine {
                self.gpu.copy(storage.address(), pristine.address(), storage.buffer.bytes())?;
            }
        }
        for variable in &self.variables {
            self.gpu.copy(variable.address, variable.source, variable.bytes)?;
        }
        Ok(())
    }

    /// Copies the variables that are to be checked to their buffers.
    pub fn collect_variables(&self) -> driver::Result<()> {
        for variable in &self.variables {
            if variable.is_collected {
                self.gpu.copy(variable.source, variable.address, variable.bytes)?;
            }
        }
        Ok(())
    }

    pub fn launch(&self) -> driver::Result<()> {
        self.gpu.launch(self.function, &self.geometry, &self.parameters)
    }

    pub fn has_graph(&self) -> bool {
        self.graph.get().is_some()
    }

    pub fn graph(&self) -> driver::Result<&Graph> {
        if let Some(graph) = self.graph.get() {
            return Ok(graph);
        }
        let graph = Graph::capture(&self.gpu, || (0..Mode::Graph.launches()).try_for_each(|_| self.launch()))?;
        Ok(self.graph.get_or_init(|| graph))
    }

    fn bind(&mut self, variable: &plan::Variable) -> Result<Variable, Failure> {
        let address = self.module.variable(&variable.symbol)?;
        Ok(match &variable.initializer {
            Initializer::Buffer(index) => {
                let storage = &self.buffers[*index];
                let buffer = &storage.buffer;
                // A recording knows that its launch left the variable alone, so a change to it must show.
                let is_collected = buffer.is_output() || buffer.replayed.is_some();
                Variable { address, source: storage.address(), bytes: buffer.bytes(), is_collected }
            }
            Initializer::Value(value) => {
                let bytes = self.relocate(value)?;
                Variable {
                    address,
                    source: self.upload_constant(&bytes)?,
                    bytes: bytes.len() as u64,
                    is_collected: false,
                }
            }
        })
    }

    fn relocate(&mut self, value: &Value) -> Result<Vec<u8>, Failure> {
        let mut bytes = value.bytes.clone();
        for relocation in &value.relocations {
            let patch = match &relocation.kind {
                RelocationKind::Pointer => self.address_of(relocation.target).to_le_bytes().into(),
                RelocationKind::TensorMap(map) => self.encode(map, relocation.target)?,
                RelocationKind::TensorMapPointer(map) => {
                    let encoded = self.encode(map, relocation.target)?;
                    self.upload_constant(&encoded)?.to_le_bytes().into()
                }
            };
            bytes[relocation.at..][..patch.len()].copy_from_slice(&patch);
        }
        Ok(bytes)
    }

    fn address_of(&self, target: BufferOffset) -> Address {
        self.buffers[target.buffer].address() + target.bytes
    }

    fn encode(&self, map: &TensorMap, target: BufferOffset) -> Result<Vec<u8>, Failure> {
        let buffer = &self.buffers[target.buffer].buffer;
        self.gpu.encode_tensor_map(map, buffer.element, self.address_of(target)).map_err(|fault| {
            Failure::refused(format!("the driver refused the tensor map over `{}`: {fault}", buffer.name))
        })
    }

    fn upload_constant(&mut self, bytes: &[u8]) -> driver::Result<Address> {
        let memory = Memory::allocate(&self.gpu, bytes.len() as u64)?;
        let address = memory.address();
        self.gpu.upload(address, bytes)?;
        self.constants.push(memory);
        Ok(address)
    }
}

fn geometry_of(plan: &Plan) -> Geometry {
    // The plan's limits have been checked, so these fit.
    let narrow = |sizes: [u64; 3]| sizes.map(|size| size as u32);
    Geometry {
        grid: narrow(plan.grid),
        block: narrow(plan.block),
        cluster: plan.cluster.map(narrow),
        shared_bytes: plan.shared_bytes.try_into().unwrap_or(u32::MAX),
        cooperative: plan.cooperative,
    }
}

/// Opts in to what the launch needs, within the limits that only the device can tell.
fn configure(
    gpu: &Gpu,
    device: &Device,
    function: Function,
    geometry: &Geometry,
    static_shared: u32,
) -> Result<(), Failure> {
    let shared = geometry.shared_bytes.saturating_add(static_shared);
    let limit = gpu.shared_limit()?;
    if shared > limit {
        return Err(Failure::refused(format!(
            "a block needs {shared} bytes of shared memory, and this GPU has {limit}"
        )));
    }
    if geometry.shared_bytes > 0 {
        gpu.allow_shared(function, geometry.shared_bytes)?;
    }
    if geometry.cluster.is_some_and(|sizes| sizes.iter().product::<u32>() > PORTABLE_CLUSTER) {
        gpu.allow_large_clusters(function)?;
    }
    if geometry.cooperative {
        let blocks: u64 = geometry.grid.into_iter().map(u64::from).product();
        let most = gpu.blocks_per_multiprocessor(function, geometry)? * device.multiprocessors;
        if blocks > most.into() {
            let message = format!("a cooperative grid must all run at once: it has {blocks} blocks, and {most} fit");
            return Err(Failure::refused(message));
        }
    }
    Ok(())
}

/// The stack's size belongs to the context, so it must suit all the workloads that are loaded.
fn raise_stack(gpu: &Gpu, bytes: u64) -> Result<(), Failure> {
    if gpu.stack_bytes()? >= bytes {
        return Ok(());
    }
    gpu.set_stack_bytes(bytes).map_err(|fault| {
        Failure::refused(format!(
            "the GPU cannot give {bytes} bytes of stack to each of its threads: {fault}; lower `stack_bytes`"
        ))
    })
}

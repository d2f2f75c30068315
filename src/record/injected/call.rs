//! The driver's functions that the library watches, and the parameters of those that launch.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;

use crate::cupti::{ApiCall, Cupti};
use crate::driver::Handle;
use crate::wire::{Bytes, Shape};

const MOST_APIS: u32 = 2000;
const PER_THREAD_STREAM: Handle = 2;
const COOPERATIVE: u32 = 2;
const CLUSTER: u32 = 4;
const CARVEOUT: u32 = 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Launch(Form),
    Load(Load),
    BeginCapture,
    EndCapture,
    /// It changes memory or gives the GPU work in another way.
    Work,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Form {
    layout: Layout,
    /// The default stream is the thread's own.
    is_per_thread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Plain,
    Cooperative,
    Extended,
}

/// What a function that may load a module returns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    Module,
    ModuleFromImage,
    Function,
}

impl Api {
    fn named(name: &str) -> Option<Self> {
        let launch = |layout| Some(Self::Launch(Form { layout, is_per_thread: name.ends_with("_ptsz") }));
        match name.split('_').next()? {
            "cuLaunchKernel" => launch(Layout::Plain),
            "cuLaunchCooperativeKernel" => launch(Layout::Cooperative),
            "cuLaunchKernelEx" => launch(Layout::Extended),
            "cuModuleLoad" | "cuModuleLoadFatBinary" | "cuLibraryGetModule" => Some(Self::Load(Load::Module)),
            "cuModuleLoadData" | "cuModuleLoadDataEx" => Some(Self::Load(Load::ModuleFromImage)),
            "cuModuleGetFunction" | "cuKernelGetFunction" => Some(Self::Load(Load::Function)),
            "cuStreamBeginCapture" | "cuStreamBeginCaptureToGraph" => Some(Self::BeginCapture),
            "cuStreamEndCapture" => Some(Self::EndCapture),
            "cuGraphLaunch" | "cuMemFree" | "cuMemFreeAsync" | "cuMemUnmap" => Some(Self::Work),
            stem => (stem.starts_with("cuMemcpy") || stem.starts_with("cuMemset")).then_some(Self::Work),
        }
    }

    pub fn passes_gate(self) -> bool {
        matches!(self, Self::Launch(_) | Self::BeginCapture | Self::Work)
    }
}

/// The functions to watch, by their numbers in CUPTI.
pub fn apis(cupti: &Cupti, records: bool) -> Vec<Option<Api>> {
    (0..MOST_APIS)
        .map(|number| Api::named(&cupti.api_name(number)).filter(|&api| records || api != Api::Work))
        .collect()
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Geometry {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
}

/// The parameters of `cuLaunchKernel`. Those of `cuLaunchCooperativeKernel` end before `extra`.
#[repr(C)]
struct Plain {
    function: Handle,
    geometry: Geometry,
    arguments: *const *const u8,
    extra: *const *const c_void,
}

#[repr(C)]
struct Extended {
    config: *const Config,
    function: Handle,
    arguments: *const *const u8,
    extra: *const *const c_void,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Config {
    geometry: Geometry,
    attributes: *const Attribute,
    count: u32,
}

#[repr(C, align(8))]
#[derive(Clone, Copy)]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

/// A copy of what a launch was given. It is used only within the callback that it was read in.
pub struct LaunchCall {
    layout: Layout,
    parameters: *mut c_void,
    pub handle: Handle,
    pub stream: Handle,
    geometry: Geometry,
    attributes: Vec<Attribute>,
    arguments: *const *const u8,
    extra: *const *const c_void,
}

/// What a changed launch points to, which must stay until the driver has read it.
#[derive(Default)]
pub struct Changes {
    config: Option<Box<Config>>,
    attributes: Vec<Attribute>,
    arguments: Vec<Bytes>,
    pointers: Vec<*const u8>,
}

impl LaunchCall {
    /// There is none for a call that the driver will refuse for a null pointer.
    pub fn read(Form { layout, is_per_thread }: Form, call: &ApiCall) -> Option<Self> {
        let parameters = call.parameters;
        let mut attributes = Vec::new();
        // SAFETY: CUPTI's header gives the parameters these layouts, and the driver follows the same pointers.
        let (handle, geometry, arguments, extra) = unsafe {
            if layout == Layout::Extended {
                let Extended { config, function, arguments, extra } = *parameters.cast();
                let config = config.as_ref()?;
                if !config.attributes.is_null() {
                    attributes.extend(std::slice::from_raw_parts(config.attributes, config.count as usize));
                }
                (function, config.geometry, arguments, extra)
            } else {
                let plain = parameters.cast::<Plain>();
                let extra = if layout == Layout::Plain { (*plain).extra } else { null_mut() };
                ((*plain).function, (*plain).geometry, (*plain).arguments, extra)
            }
        };
        let stream = if geometry.stream == 0 && is_per_thread { PER_THREAD_STREAM } else { geometry.stream };
        Some(Self { layout, parameters, handle, stream, geometry, attributes, arguments, extra })
    }

    fn attribute(&self, id: u32) -> Option<[u32; 16]> {
        Some(self.attributes.iter().find(|attribute| attribute.id == id)?.value)
    }

    pub fn shape(&self) -> Shape {
        let Geometry { grid, block, shared_bytes, .. } = self.geometry;
        let cluster = self.attribute(CLUSTER).map(|[x, y, z, ..]| [x, y, z]).filter(|sizes| !sizes.contains(&0));
        Shape { grid, block, cluster, shared_bytes }
    }

    pub fn is_cooperative(&self) -> bool {
        self.layout == Layout::Cooperative || self.attribute(COOPERATIVE).is_some_and(|value| value[0] != 0)
    }

    pub fn carveout(&self) -> Option<u32> {
        Some(self.attribute(CARVEOUT)?[0])
    }

    pub fn other_attributes(&self) -> Vec<u32> {
        let is_other = |own: &&Attribute| ![0, COOPERATIVE, CLUSTER, CARVEOUT].contains(&own.id) && own.value[0] != 0;
        self.attributes.iter().filter(is_other).map(|attribute| attribute.id).collect()
    }

    /// The bytes of each argument, given where the kernel's parameters lie.
    pub fn arguments(&self, layout: &[Range<usize>]) -> Option<Vec<Bytes>> {
        let mut packed = if self.arguments.is_null() && !layout.is_empty() { self.packed()? } else { vec![] };
        let mut arguments = Vec::new();
        for (index, range) in layout.iter().enumerate() {
            if self.arguments.is_null() {
                packed.resize(packed.len().max(range.end), 0);
                arguments.push(Bytes(packed[range.clone()].into()));
            } else {
                // SAFETY: the driver copies as many bytes from each of as many pointers.
                let bytes = unsafe { std::slice::from_raw_parts((*self.arguments.add(index)).as_ref()?, range.len()) };
                arguments.push(Bytes(bytes.into()));
            }
        }
        Some(arguments)
    }

    /// cuBLAS passes all arguments in one buffer, in a list of keys and values that ends with a null key.
    fn packed(&self) -> Option<Vec<u8>> {
        const BUFFER: usize = 1;
        const SIZE: usize = 2;
        let (mut entry, mut buffer, mut size) = (self.extra, None, None);
        // SAFETY: the driver reads the same list, and the same buffer.
        unsafe {
            while !entry.as_ref()?.is_null() {
                match *entry as usize {
                    BUFFER => buffer = Some(*entry.add(1)).filter(|start| !start.is_null()),
                    SIZE => size = (*entry.add(1)).cast::<usize>().as_ref().copied(),
                    _ => {}
                }
                entry = entry.add(2);
            }
            Some(std::slice::from_raw_parts(buffer?.cast(), size?).into())
        }
    }

    /// Makes the driver launch `function` instead, and with `other` in another shape and with other arguments.
    pub fn redirect(&self, function: Handle, other: Option<(&Shape, Vec<Bytes>)>) -> Changes {
        let mut changes = Changes { attributes: self.attributes.clone(), ..Changes::default() };
        let (mut geometry, mut arguments, mut extra) = (self.geometry, self.arguments, self.extra);
        if let Some((shape, values)) = other {
            geometry = Geometry { grid: shape.grid, block: shape.block, shared_bytes: shape.shared_bytes, ..geometry };
            changes.arguments = values;
            changes.pointers = changes.arguments.iter().map(|bytes| bytes.0.as_ptr()).collect();
            (arguments, extra) = (changes.pointers.as_ptr(), null_mut());
        }
        // SAFETY: the parameters lie in the driver's own frame, which reads them after this callback. CUPTI declares
        // them constant, so warpdial holds the result to the name under which the GPU ran the kernel.
        unsafe {
            if self.layout == Layout::Extended {
                let (attributes, count) = (changes.attributes.as_ptr(), changes.attributes.len() as u32);
                let config = &raw const **changes.config.insert(Box::new(Config { geometry, attributes, count }));
                *self.parameters.cast() = Extended { config, function, arguments, extra };
            } else {
                let plain = self.parameters.cast::<Plain>();
                ((*plain).function, (*plain).geometry, (*plain).arguments) = (function, geometry, arguments);
                if self.layout == Layout::Plain {
                    (*plain).extra = extra;
                }
            }
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_layouts_are_the_driver_s() {
        let sizes = [size_of::<Plain>(), size_of::<Extended>(), size_of::<Config>(), size_of::<Attribute>()];
        assert_eq!(sizes, [64, 32, 56, 72]);
    }

    #[test]
    fn each_spelling_of_a_function_is_known() {
        let form = Form { layout: Layout::Extended, is_per_thread: true };
        assert_eq!(Api::named("cuLaunchKernelEx_ptsz"), Some(Api::Launch(form)));
        assert_eq!(Api::named("cuMemcpyHtoDAsync_v2_ptsz"), Some(Api::Work));
        assert_eq!(Api::named("cuStreamBeginCapture_v2"), Some(Api::BeginCapture));
        assert_eq!([Api::named("cuLaunchCooperativeKernelMultiDevice"), Api::named("")], [None; 2]);
    }
}

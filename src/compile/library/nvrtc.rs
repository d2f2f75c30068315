//! The binding to NVRTC.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use serde::{Deserialize, Serialize};

use super::{Arguments, Loaded, Message, c_string, file_hook};
use crate::source::dependency::Dependency;
use crate::support::diagnostic::{Error, Result};
use crate::toolchain::{self, Tool};

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
type AddName = unsafe extern "C" fn(Program, *const c_char) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type LoweredName = unsafe extern "C" fn(Program, *const c_char, *mut *const c_char) -> c_int;

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub library: PathBuf,
    /// The source's path, from which its quoted includes are found.
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub source: Vec<u8>,
    pub options: Vec<String>,
    pub instantiate: Option<String>,
    pub replaced: file_hook::Replaced,
}

#[derive(Serialize, Deserialize)]
pub struct Done {
    /// `None` after a compile error.
    pub ptx: Option<String>,
    /// Empty for a virtual target.
    #[serde(with = "serde_bytes")]
    pub cubin: Vec<u8>,
    pub instance: Option<String>,
    pub log: String,
    pub dependencies: Vec<Dependency>,
    /// The headers that were read, stand-ins included.
    pub opened: Vec<PathBuf>,
}

impl From<Call> for Message {
    fn from(call: Call) -> Self {
        Self::Nvrtc(call)
    }
}

impl super::LibraryCall for Call {
    const TOOL: Tool = Tool::Nvrtc;
    type Done = Done;

    fn options(&self) -> &[String] {
        &self.options
    }
}

impl Call {
    pub(super) fn compile(self, late: Option<file_hook::Late>) -> Result<Done> {
        // NVRTC asks for its built-ins by name alone, which finds them only if they are loaded already.
        for builtins in toolchain::helpers(Tool::Nvrtc, &self.library) {
            Loaded::open(&builtins)?;
        }
        let nvrtc = Loaded::open(&self.library)?;
        let (source, name) = (c_string(self.source)?, c_string(self.name)?);
        let instantiate = self.instantiate.map(c_string).transpose()?;
        let options = Arguments::new(&self.options)?;

        file_hook::start(self.replaced, late);
        // SAFETY: each type is that of nvrtc.h. Every string outlives the calls, and the program is never
        // destroyed, since the process ends.
        let (ptx, cubin, instance, log) = unsafe {
            let mut program = null_mut();
            let create = nvrtc.function::<Create>("nvrtcCreateProgram")?;
            if create(&mut program, source.as_ptr(), name.as_ptr(), 0, null(), null()) != 0 {
                return Err(Error::failed("NVRTC could not take the source; is memory short?"));
            }
            if let Some(kernel) = &instantiate {
                nvrtc.function::<AddName>("nvrtcAddNameExpression")?(program, kernel.as_ptr());
            }
            let status = nvrtc.function::<Compile>("nvrtcCompileProgram")?(
                program,
                options.pointers.len() as c_int,
                options.pointers.as_ptr(),
            );
            let text = |getter| nvrtc.output(getter, program).map(|bytes| super::text(&bytes));
            let mut lowered = null();
            if status == 0
                && let Some(kernel) = instantiate.as_ref()
            {
                nvrtc.function::<LoweredName>("nvrtcGetLoweredName")?(program, kernel.as_ptr(), &mut lowered);
            }
            let instance = (!lowered.is_null()).then(|| CStr::from_ptr(lowered).to_string_lossy().into_owned());
            (
                (status == 0).then(|| text("nvrtcGetPTX")).transpose()?,
                nvrtc.output("nvrtcGetCUBIN", program)?,
                instance,
                text("nvrtcGetProgramLog")?,
            )
        };
        let (dependencies, opened) = file_hook::finish()?;
        Ok(Done { ptx, cubin, instance, log, dependencies, opened })
    }
}

//! The binding to NVRTC.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use serde::{Deserialize, Serialize};

use super::{Loaded, Message, file_hook};
use crate::compile::dependency::Dependency;
use crate::diagnostic::{Error, Result};
use crate::toolchain::{self, Tool};

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
type AddName = unsafe extern "C" fn(Program, *const c_char) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type LoweredName = unsafe extern "C" fn(Program, *const c_char, *mut *const c_char) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub library: PathBuf,
    /// The source's path, from which its quoted includes are found.
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub source: Vec<u8>,
    pub options: Vec<String>,
    pub instantiate: Option<String>,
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
}

impl From<Job> for Message {
    fn from(job: Job) -> Self {
        Self::Nvrtc(job)
    }
}

impl super::Job for Job {
    const TOOL: Tool = Tool::Nvrtc;
    type Done = Done;
}

impl Job {
    pub(super) fn compile(self) -> Result<Done> {
        // NVRTC asks for its built-ins by name alone, which finds them only if they are loaded already.
        for builtins in toolchain::helpers(Tool::Nvrtc, &self.library) {
            Loaded::open(&builtins)?;
        }
        let nvrtc = Loaded::open(&self.library)?;
        let c_string = |bytes: Vec<u8>| CString::new(bytes).map_err(|_| Error::input("an option holds a NUL byte"));
        let (source, name) = (c_string(self.source)?, c_string(self.name.into())?);
        let instantiate = self.instantiate.map(|kernel| c_string(kernel.into())).transpose()?;
        let options = self.options.into_iter().map(|option| c_string(option.into())).collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

        file_hook::start();
        // SAFETY: each type is that of nvrtc.h. Every string outlives the calls, each buffer has the size that NVRTC
        // asked for, and the program is never destroyed, since the process ends.
        let (ptx, cubin, instance, log) = unsafe {
            let mut program = null_mut();
            let create = nvrtc.function::<Create>("nvrtcCreateProgram")?;
            if create(&mut program, source.as_ptr(), name.as_ptr(), 0, null(), null()) != 0 {
                return Err(Error::failed("NVRTC could not take the source; is memory short?"));
            }
            if let Some(kernel) = &instantiate {
                nvrtc.function::<AddName>("nvrtcAddNameExpression")?(program, kernel.as_ptr());
            }
            let status =
                nvrtc.function::<Compile>("nvrtcCompileProgram")?(program, options.len() as c_int, options.as_ptr());
            let text = |what: &str| -> Result<String> {
                let mut size = 0;
                nvrtc.function::<GetSize>(&format!("nvrtcGet{what}Size"))?(program, &mut size);
                let mut bytes = vec![0; size.max(1)];
                nvrtc.function::<GetBytes>(&format!("nvrtcGet{what}"))?(program, bytes.as_mut_ptr());
                Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\0').into())
            };
            let mut lowered = null();
            if let Some(kernel) = instantiate.as_ref().filter(|_| status == 0) {
                nvrtc.function::<LoweredName>("nvrtcGetLoweredName")?(program, kernel.as_ptr(), &mut lowered);
            }
            let instance = (!lowered.is_null()).then(|| CStr::from_ptr(lowered).to_string_lossy().into_owned());
            (
                (status == 0).then(|| text("PTX")).transpose()?,
                nvrtc.output("nvrtcGetCUBIN", program)?,
                instance,
                text("ProgramLog")?,
            )
        };
        Ok(Done { ptx, cubin, instance, log, dependencies: file_hook::finish()? })
    }
}

//! The binding to libNVVM.

use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{Arguments, Loaded, Message, text};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::toolchain::Tool;

type Program = *mut c_void;
type Create = unsafe extern "C" fn(*mut Program) -> c_int;
type AddModule = unsafe extern "C" fn(Program, *const u8, usize, *const c_char) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, *const *const c_char) -> c_int;

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub library: PathBuf,
    /// What messages call the module.
    pub name: String,
    /// As text or as bitcode.
    pub module: ByteBuf,
    /// Only what the module calls is taken from it.
    pub libdevice: Option<PathBuf>,
    pub options: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Done {
    /// `None` after a compile error.
    pub ptx: Option<String>,
    pub log: String,
}

impl From<Call> for Message {
    fn from(call: Call) -> Self {
        Self::Nvvm(call)
    }
}

impl super::LibraryCall for Call {
    const TOOL: Tool = Tool::Nvvm;
    type Done = Done;

    fn options(&self) -> &[String] {
        &self.options
    }
}

impl Call {
    pub(super) fn compile(self) -> Result<Done> {
        let library = Loaded::open(&self.library)?;
        let (name, options) = (Arguments::new(&[self.name])?, Arguments::new(&self.options)?);
        let libdevice = self.libdevice.as_deref().map(files::read).transpose()?;
        // SAFETY: each type is that of nvvm.h, every buffer outlives the calls and comes with its own length, and the
        // program is never destroyed, since the process ends.
        unsafe {
            let mut program = null_mut();
            if library.function::<Create>("nvvmCreateProgram")?(&mut program) != 0 {
                return Err(Error::failed("libNVVM could not start; is memory short?"));
            }
            let add = library.function::<AddModule>("nvvmAddModuleToProgram")?;
            let mut status = add(program, self.module.as_ptr(), self.module.len(), name.pointers[0]);
            if status == 0
                && let Some(bitcode) = libdevice.as_ref()
            {
                let add = library.function::<AddModule>("nvvmLazyAddModuleToProgram")?;
                status = add(program, bitcode.as_ptr(), bitcode.len(), c"libdevice".as_ptr());
            }
            if status == 0 {
                let compile = library.function::<Compile>("nvvmCompileProgram")?;
                status = compile(program, options.pointers.len() as c_int, options.pointers.as_ptr());
            }
            let get = |what: &str| library.output(&format!("nvvmGet{what}"), program).map(|bytes| text(&bytes));
            Ok(Done { ptx: (status == 0).then(|| get("CompiledResult")).transpose()?, log: get("ProgramLog")? })
        }
    }
}

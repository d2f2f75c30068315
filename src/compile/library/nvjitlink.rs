//! The binding to nvJitLink.

use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{Arguments, Loaded, Message, text};
use crate::compile::link::object_name;
use crate::support::diagnostic::Result;
use crate::toolchain::Tool;

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle, u32, *const *const c_char) -> c_int;
type AddData = unsafe extern "C" fn(Handle, c_int, *const u8, usize, *const c_char) -> c_int;
type Complete = unsafe extern "C" fn(Handle) -> c_int;

/// The values of `nvJitLinkInputType`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Cubin = 1,
    Ptx = 2,
    Library = 6,
}

#[derive(Serialize, Deserialize)]
pub struct Call {
    pub library: PathBuf,
    pub options: Vec<String>,
    pub inputs: Vec<(Kind, ByteBuf)>,
}

#[derive(Serialize, Deserialize)]
pub struct Done {
    pub cubin: Option<ByteBuf>,
    pub log: String,
}

impl From<Call> for Message {
    fn from(call: Call) -> Self {
        Self::Nvjitlink(call)
    }
}

impl super::LibraryCall for Call {
    const TOOL: Tool = Tool::Nvjitlink;
    type Done = Done;

    fn options(&self) -> &[String] {
        &self.options
    }
}

impl Call {
    pub(super) fn link(self) -> Result<Done> {
        let library = Loaded::open(&self.library)?;
        let options = Arguments::new(&self.options)?;
        let names = Arguments::new(&Vec::from_iter((0..self.inputs.len()).map(object_name)))?;
        // SAFETY: each type is that of nvJitLink.h, each length is that of its data, and the handle is never
        // destroyed, since the process ends.
        unsafe {
            let mut handle = null_mut();
            let create = library.function::<Create>("nvJitLinkCreate")?;
            let mut status = create(&mut handle, options.pointers.len() as u32, options.pointers.as_ptr());
            if handle.is_null() {
                return Ok(Done { cubin: None, log: format!("it refused its options, with status {status}") });
            }
            let add = library.function::<AddData>("nvJitLinkAddData")?;
            for ((kind, mut bytes), &name) in self.inputs.into_iter().zip(&names.pointers) {
                // PTX is read as a C string, whatever its length is said to be.
                if kind == Kind::Ptx {
                    bytes.push(0);
                }
                if status == 0 {
                    status = add(handle, kind as c_int, bytes.as_ptr(), bytes.len(), name);
                }
                // It may keep the pointer until the link is complete.
                std::mem::forget(bytes);
            }
            if status == 0 {
                status = library.function::<Complete>("nvJitLinkComplete")?(handle);
            }
            let get = |what: &str| library.output(&format!("nvJitLinkGet{what}"), handle);
            let cubin = (status == 0).then(|| get("LinkedCubin")).transpose()?.map(ByteBuf::from);
            Ok(Done { cubin, log: text(&get("ErrorLog")?) + &text(&get("InfoLog")?) })
        }
    }
}

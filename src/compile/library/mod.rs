//! NVIDIA's compiler libraries, each call in a child process that can be limited and killed.

mod file_hook;
mod fork;
mod kept;
pub mod nvjitlink;
pub mod nvrtc;
pub mod nvvm;

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::source::stand_ins;
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;
use crate::support::process::{Cancel, Limits, Link, Worker};
use crate::toolchain::{Tool, Toolchain};
pub use kept::Kept;

/// The worker's role.
pub const ROLE: &str = "compile";
/// NVRTC lifts the limit on its stack as far as it may, and deep nesting would then eat all memory.
const STACK_BYTES: u64 = 512 << 20;

/// Work for one library.
pub trait LibraryCall: Into<Message> {
    const TOOL: Tool;
    type Done: DeserializeOwned;

    fn options(&self) -> &[String];
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Nvrtc(nvrtc::Call),
    NvrtcHeaders(nvrtc::Call),
    Nvvm(nvvm::Call),
    Nvjitlink(nvjitlink::Call),
}

pub fn run<C: LibraryCall>(call: C, toolchain: &Toolchain, limits: Limits, cancel: &Cancel) -> Result<C::Done> {
    let _slot = pool::slot(cancel)?;
    let _running = pool::RunningTool::named(C::TOOL);
    tracing::info!("{} {}", C::TOOL, crate::support::text::shell_line(call.options()));
    let answer = Worker::spawn(ROLE, limits.memory_mb, |command| toolchain.control(command)).and_then(|mut worker| {
        worker.send(&call.into());
        worker.receive::<Result<C::Done>>(limits.time, cancel)
    });
    answer.map_err(|stop| stop.into_error(&C::TOOL.to_string(), limits))?
}

/// Whether the toolchain's NVRTC opens headers through this program's `fopen`.
pub fn file_hook_fires(toolchain: &Toolchain, limits: Limits, cancel: &Cancel) -> Result<bool> {
    let probe = nvrtc::Call {
        library: toolchain.path(Tool::Nvrtc)?.into(),
        name: "probe.cu".into(),
        source: b"#include <stdint.h>\n".into(),
        options: vec![format!("-I{}", stand_ins::FOLDER)],
        instantiate: None,
        replaced: Default::default(),
    };
    Ok(!run(probe, toolchain, limits, cancel)?.opened.is_empty())
}

/// The child's side: one call, on the main thread.
pub fn serve(link: &Link) {
    // SAFETY: the limit lives through the call. If it is refused, the user's own is lower.
    unsafe { libc::setrlimit(libc::RLIMIT_STACK, &libc::rlimit { rlim_cur: STACK_BYTES, rlim_max: STACK_BYTES }) };
    match link.receive() {
        Some(Message::Nvrtc(call)) => link.send(&call.compile(None)),
        Some(Message::NvrtcHeaders(call)) => fork::serve(call, link),
        Some(Message::Nvvm(call)) => link.send(&call.compile()),
        Some(Message::Nvjitlink(call)) => link.send(&call.link()),
        None => {}
    }
}

/// A library that stays loaded until the process ends.
struct Loaded(&'static Library);

impl Loaded {
    fn open(path: &Path) -> Result<Self> {
        // SAFETY: runs the library's initialisers. It is a tool that the user installed or named, in a process of its own.
        let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL) };
        library.map(|library| Self(Box::leak(library.into()))).map_err(|e| {
            let why = std::error::Error::source(&e).map_or(e.to_string(), ToString::to_string);
            Error::missing(format!("cannot load {}: {why}; reinstall that toolchain", path.display()))
        })
    }

    /// # Safety
    /// `F` must be the type of the function called `name`.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let get = |name: &str| unsafe { self.0.get::<F>(name) };
        // Before 12.3 nvJitLink has its functions only under the names of the releases that they serve.
        let symbol = get(name).or_else(|_| get(&format!("__{name}_12_0")));
        symbol
            .map(|symbol| *symbol)
            .map_err(|_| Error::missing(format!("this toolchain has no {name}; use a newer one")))
    }

    /// One output of `handle`, through the functions `{getter}Size` and `{getter}`.
    ///
    /// # Safety
    /// Those must take this handle, and then a pointer to a size and to a buffer.
    unsafe fn output(&self, getter: &str, handle: *mut c_void) -> Result<Vec<u8>> {
        type Get<T> = unsafe extern "C" fn(*mut c_void, *mut T) -> c_int;
        // SAFETY: the caller vouches for the types. The buffer has the size that was asked for, and room for a NUL.
        unsafe {
            let mut size = 0;
            self.function::<Get<usize>>(&format!("{getter}Size"))?(handle, &mut size);
            let mut bytes = vec![0; size + 1];
            self.function::<Get<u8>>(getter)?(handle, bytes.as_mut_ptr());
            bytes.truncate(size);
            Ok(bytes)
        }
    }
}

fn text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).replace('\0', "")
}

fn c_string(bytes: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::input("an option holds a NUL byte"))
}

/// A list of C strings.
struct Arguments {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Arguments {
    fn new(arguments: &[String]) -> Result<Self> {
        let owned = arguments.iter().map(|argument| c_string(argument.as_str())).collect::<Result<Vec<_>>>()?;
        Ok(Self { pointers: owned.iter().map(|argument| argument.as_ptr()).collect(), _owned: owned })
    }
}

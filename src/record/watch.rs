//! Runs a program with the library injected, and serves each of its processes that starts CUDA.

use std::ffi::OsString;
use std::fs::File;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::kernels::Kernels;
use super::process::Process;
use super::wire::{self, Replacement};
use super::{LoadedModule, Recorder, SeenKernel};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::process::foreground::Program;
use crate::support::process::scratch;
use crate::support::sync::lock;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/injected.so"));
const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";
/// These are set for a recording unless the user has set them. Left to itself, JAX takes most of the GPU as one
/// allocation, in which nothing tells an array from the free space around it, and runs its kernels in graphs.
const JAX_VARIABLES: [(&str, &str); 2] =
    [("XLA_PYTHON_CLIENT_PREALLOCATE", "false"), ("XLA_FLAGS", "--xla_gpu_enable_command_buffer=")];

/// It gives what to launch in place of the kernel with this symbol, if anything. The error says why nothing can be.
pub type Replacer<'a> = dyn Fn(&str, Option<&LoadedModule>) -> Result<Option<Replacement>, String> + Sync + 'a;

pub enum Purpose<'a> {
    Rank,
    Record(&'a Recorder<'a>),
    Replace(&'a Replacer<'a>),
}

pub struct Watched {
    pub status: ExitStatus,
    pub wall: Duration,
    /// The one with the most GPU time comes first.
    pub kernels: Vec<SeenKernel>,
    /// These tell of what keeps the figures from being whole.
    pub diagnostics: Vec<Diagnostic>,
    /// This says why nothing could be seen, if no kernel was.
    pub failure: Option<Error>,
}

/// What all the processes have told.
#[derive(Default)]
pub(super) struct Findings {
    pub kernels: Kernels,
    pub processes: usize,
    /// So many processes said that they were ending.
    pub goodbyes: usize,
    /// Each is the reason why one process could not be watched.
    pub unusable: Vec<String>,
}

pub(super) struct Watch<'a> {
    pub purpose: Purpose<'a>,
    findings: Mutex<Findings>,
}

impl Watch<'_> {
    pub fn findings(&self) -> MutexGuard<'_, Findings> {
        lock(&self.findings)
    }
}

pub fn watch(program: &Program, cupti: &Path, purpose: Purpose) -> Result<Watched> {
    if let Some(other) = std::env::var_os(INJECTION_VARIABLE).filter(|path| !path.is_empty()) {
        return Err(Error::input(format!(
            "{INJECTION_VARIABLE} names {}, and the driver loads only one such tool; unset it, or run warpdial outside \
             that tool",
            other.display()
        )));
    }
    let work = scratch::folder()?;
    let library = work.path().join("libwarpdial-injected.so");
    scratch::write(&library, LIBRARY)?;
    let folder = File::open(work.path()).map_err(|error| scratch::unusable(&error))?;
    let socket = wire::socket_in(&folder);
    let listener = UnixListener::bind(&socket).map_err(|error| scratch::unusable(&error))?;
    let mut variables: Vec<(_, OsString)> = vec![
        (INJECTION_VARIABLE, library.into()),
        (wire::FOLDER_VARIABLE, work.path().into()),
        (wire::CUPTI_VARIABLE, cupti.into()),
    ];
    for (name, value) in JAX_VARIABLES {
        if matches!(purpose, Purpose::Record(_)) && std::env::var_os(name).is_none() {
            variables.push((name, value.into()));
        }
    }

    let (watch, has_ended) = (Watch { purpose, findings: Mutex::default() }, AtomicBool::new(false));
    let (status, wall) = std::thread::scope(|scope| {
        scope.spawn(|| serve(listener, &watch, &has_ended));
        let started = Instant::now();
        let ending = (program.run(&variables), started.elapsed());
        has_ended.store(true, Ordering::SeqCst);
        // This wakes the listener.
        let _ = UnixStream::connect(&socket);
        ending
    });
    let findings = std::mem::take(&mut *watch.findings());
    Ok(findings.conclude(status?, wall))
}

/// Once the program has ended, what its processes have sent is still read, and any that live on are left to themselves.
fn serve(listener: UnixListener, watch: &Watch, has_ended: &AtomicBool) {
    std::thread::scope(|scope| {
        let mut streams = Vec::new();
        for stream in listener.incoming().map_while(|stream| stream.ok()) {
            if has_ended.load(Ordering::SeqCst) {
                break;
            }
            let stream = std::sync::Arc::new(stream);
            streams.push(std::sync::Arc::downgrade(&stream));
            scope.spawn(move || Process::serve(&stream, watch));
        }
        drop(listener);
        for stream in streams.iter().filter_map(std::sync::Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    });
}

impl Findings {
    fn conclude(self, status: ExitStatus, wall: Duration) -> Watched {
        let Self { kernels, processes, goodbyes, mut unusable } = self;
        let cut_off = processes - goodbyes - unusable.len();
        let mut kernels = kernels.all;
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.nanoseconds));
        unusable.dedup();
        let mut diagnostics = Vec::new();
        let mut failure = None;
        for why in unusable {
            if kernels.is_empty() && failure.is_none() {
                failure = Some(Error::missing(format!("the program could not be watched: {why}")));
            } else {
                diagnostics.push(Diagnostic::warning(format!("one of its processes could not be watched: {why}")));
            }
        }
        if processes == 0 {
            failure = Some(Error::failed(format!(
                "the program never started CUDA with warpdial's library; if it does use a GPU, it must run on this \
                 machine, keep the variable {INJECTION_VARIABLE}, and be able to load code from {}, which TMPDIR moves",
                std::env::temp_dir().display()
            )));
        } else if kernels.is_empty() {
            failure.get_or_insert(Error::failed("the program started CUDA, and launched no kernel"));
        }
        let untimed: u64 = kernels.iter().map(|kernel| kernel.launched.saturating_sub(kernel.timed)).sum();
        if cut_off > 0 {
            let message = format!(
                "{} of the program ended abruptly or kept running, so the last launches may be missing from the \
                 figures",
                if cut_off == 1 { "a process".into() } else { format!("{cut_off} processes") }
            );
            diagnostics.push(Diagnostic::warning(message).with_code("incomplete"));
        } else if untimed > 0 {
            let message = format!(
                "the times leave out {}, which had not ended with the program, or whose records another CUPTI client \
                 took, as torch.profiler does",
                if untimed == 1 { "1 launch".into() } else { format!("{untimed} launches") }
            );
            diagnostics.push(Diagnostic::warning(message).with_code("incomplete"));
        }
        Watched { status, wall, kernels, diagnostics, failure }
    }
}

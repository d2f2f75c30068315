//! Header work done once and kept.
//!
//! NVRTC's own precompiled headers take seconds and 200 MB of disk to make, and miss edits. Instead a worker compiles a
//! source's `#include` lines, then one more, for a file that stands for the rest of it. When NVRTC opens that file the
//! worker stays where it is, and each compile is a fork that goes on from there. Nothing is written anywhere.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::file_hook::{LATE_SUFFIX, Late};
use super::nvrtc::{Done, Job};
use super::{Message, ROLE};
use crate::source::cxx;
use crate::source::dependency::Dependency;
use crate::support::cache::Key;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::{Cancel, Limits, Link, Stop, Worker};
use crate::toolchain::{Tool, Toolchain};

const MAX_WORKERS: usize = 4;
const MAX_MEMORY_MB: u64 = 1024;

#[derive(Serialize, Deserialize)]
enum Order {
    Compile(ByteBuf),
    Abandon,
}

/// A worker sends one when it has read the headers, and one for each `Order::Compile`.
#[derive(Serialize, Deserialize)]
enum Report {
    Waiting {
        headers: Vec<Dependency>,
        memory_mb: u64,
    },
    Compiled(Result<Done>),
    /// The fork was abandoned or died.
    Nothing,
}

struct Waiter {
    key: Key,
    worker: Worker,
    headers: Vec<Dependency>,
    memory_mb: u64,
    /// It has a report to send that nobody has waited for.
    owes_report: bool,
}

/// The workers that wait, the one that was used last at the end.
#[derive(Default)]
pub struct Kept(Mutex<Vec<Waiter>>);

impl Kept {
    /// Has the headers of `job` read in the background, unless they are kept already.
    pub fn start(&self, job: &Job, toolchain: &Toolchain, limits: Limits) {
        if let Some((key, head, _)) = split(job, toolchain)
            && let Ok(waiter) = self.take(key).map_or_else(|| Waiter::spawn(key, head, toolchain, limits), Ok)
        {
            self.put(waiter);
        }
    }

    /// What `library::run` would give.
    pub fn compile(&self, job: Job, toolchain: &Toolchain, limits: Limits, cancel: &Cancel) -> Result<Done> {
        if let Some((key, _, rest)) = split(&job, toolchain)
            && let Some(mut waiter) = self.take(key)
        {
            match waiter.compile(rest, limits, cancel) {
                Ok(Some(done)) => {
                    self.put(waiter);
                    return done;
                }
                Err(Stop::Cancelled) => {
                    self.put(waiter);
                    return Err(Error::cancelled());
                }
                Err(stop @ Stop::TimedOut(_)) => return Err(stop.into_error("NVRTC", limits)),
                Ok(None) | Err(_) => {}
            }
        }
        // A fork pays for each page that it writes to, so the first result comes a tenth sooner without one.
        let done = super::run(job.clone(), toolchain, limits, cancel)?;
        if !done.log.contains("catastrophic error") {
            self.start(&job, toolchain, limits);
        }
        Ok(done)
    }

    fn take(&self, key: Key) -> Option<Waiter> {
        let mut waiters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = waiters.iter().position(|waiter| waiter.key == key)?;
        Some(waiters.remove(index))
    }

    fn put(&self, waiter: Waiter) {
        let mut waiters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waiters.retain(|other| other.key != waiter.key);
        waiters.push(waiter);
        while waiters.len() > MAX_WORKERS || waiters.iter().map(|waiter| waiter.memory_mb).sum::<u64>() > MAX_MEMORY_MB
        {
            waiters.remove(0);
        }
    }
}

/// The job for the headers alone with its key, and the rest of the source.
fn split(job: &Job, toolchain: &Toolchain) -> Option<(Key, Job, Vec<u8>)> {
    // Such a name cannot be written in an `#include`.
    let end = cxx::end_of_headers(&job.source).filter(|_| !job.name.contains(['"', '\\', '\n', '\r']))?;
    let (headers, rest) = job.source.split_at(end);
    // The rest lies beside the source, so that its quoted includes are found from the same folder.
    let head = Job {
        source: [headers, format!("#include \"{}{LATE_SUFFIX}\"\n", job.name).as_bytes()].concat(),
        ..job.clone()
    };
    let rest = [format!("#line {} \"{}\"\n", cxx::line_breaks(headers) + 1, job.name).as_bytes(), rest].concat();
    Some((Key::new("kept", &(toolchain.identity(Tool::Nvrtc).ok()?, &head)), head, rest))
}

impl Waiter {
    fn spawn(key: Key, head: Job, toolchain: &Toolchain, limits: Limits) -> Result<Self, Stop> {
        let mut worker = Worker::spawn(ROLE, limits.memory_mb, |command| toolchain.control(command))?;
        worker.send(&Message::NvrtcHeaders(head));
        Ok(Self { key, worker, headers: vec![], memory_mb: 0, owes_report: true })
    }

    /// `None` if it is of no more use: a header has changed, or the fork died.
    fn compile(&mut self, rest: Vec<u8>, limits: Limits, cancel: &Cancel) -> Result<Option<Result<Done>>, Stop> {
        if self.owes_report {
            if let Report::Waiting { headers, memory_mb } = self.worker.receive(limits.time, cancel)? {
                (self.headers, self.memory_mb) = (headers, memory_mb);
            }
            self.owes_report = false;
        }
        if !self.headers.iter().all(Dependency::holds) {
            return Ok(None);
        }
        self.worker.send(&Order::Compile(rest.into()));
        match self.worker.receive(limits.time, cancel) {
            Ok(Report::Compiled(done)) => Ok(Some(done)),
            Ok(_) => Ok(None),
            Err(stop) => {
                self.worker.send(&Order::Abandon);
                self.owes_report = true;
                Err(stop)
            }
        }
    }
}

/// The worker's side.
pub(super) fn serve(head: Job, link: &Link) {
    let Ok(own_link) = link.try_clone() else { return };
    let to_waiter = Arc::new(OnceLock::new());
    let pipe = to_waiter.clone();
    let text = Box::new(move |headers| {
        let Ok((rest, writer)) = wait(&own_link, headers) else {
            // SAFETY: ends the process, as every worker does, without the exit handlers of NVIDIA's libraries.
            unsafe { libc::_exit(0) }
        };
        pipe.get_or_init(|| writer);
        rest
    });
    let path = Path::new(&format!("{}{LATE_SUFFIX}", head.name)).into();
    let report = Report::Compiled(head.compile(Some(Late { path, text })));
    // Without a pipe NVRTC gave up within the headers, and the worker just ends.
    if let Some(mut pipe) = to_waiter.get() {
        let _ = pipe.write_all(&rmp_serde::to_vec_named(&report).unwrap_or_default());
    }
}

/// Returns well only in a fork, with the rest of the source and the pipe for its report.
fn wait(link: &Link, headers: Vec<Dependency>) -> io::Result<(Vec<u8>, File)> {
    // SAFETY: zeroes are a valid `rusage`, which the call only writes to.
    let peak_kb = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage.ru_maxrss
    };
    link.send(&Report::Waiting { headers, memory_mb: peak_kb as u64 / 1024 });
    loop {
        let Order::Compile(rest) = link.receive().ok_or(io::ErrorKind::BrokenPipe)? else { continue };
        let (mut reader, writer) = io::pipe()?;
        // SAFETY: NVRTC compiles on this thread. The only other one waits for the parent's end and holds no lock.
        let fork = match unsafe { libc::fork() } {
            0 => return Ok((rest.into_vec(), OwnedFd::from(writer).into())),
            ..0 => return Err(io::Error::last_os_error()),
            fork => fork,
        };
        drop(writer);
        let mut waits =
            [link.as_raw_fd(), reader.as_raw_fd()].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // SAFETY: `waits` holds two entries and outlives the call.
        while unsafe { libc::poll(waits.as_mut_ptr(), 2, -1) } < 1 {}
        let mut report = Vec::new();
        // The only order that can come meanwhile is to abandon it.
        if waits[0].revents == 0 {
            reader.read_to_end(&mut report)?;
        }
        link.send(&rmp_serde::from_slice(&report).unwrap_or(Report::Nothing));
        // SAFETY: the fork is not reaped yet, so the number is still its own.
        unsafe {
            libc::kill(fork, libc::SIGKILL);
            libc::waitpid(fork, std::ptr::null_mut(), 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::compile::library::run;

    const LIMITS: Limits = Limits::seconds(120);

    fn job(folder: &Path, body: &str, toolchain: &Toolchain) -> Job {
        let source =
            format!("#include \"size.h\"\n__global__ void k(int* x) {{ int unused; {body} }}\n#include \"after.h\"");
        Job {
            library: toolchain.path(Tool::Nvrtc).unwrap().into(),
            name: folder.join("k.cu").to_str().unwrap().into(),
            source: source.into(),
            options: ["-lineinfo", "--frandom-seed=1", "--no-cache"].map(String::from).into(),
            instantiate: None,
            replaced: Default::default(),
        }
    }

    #[test]
    fn a_kept_worker_gives_what_a_cold_compile_gives_whatever_has_changed() {
        let (folder, toolchain, kept) = (tempfile::tempdir().unwrap(), crate::toolchain::for_tests(), Kept::default());
        let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
        let worker_after = |body| {
            let job = job(folder.path(), body, &toolchain);
            let warm = kept.compile(job.clone(), &toolchain, LIMITS, &Cancel::default()).unwrap();
            let cold = run(job, &toolchain, LIMITS, &Cancel::default()).unwrap();
            assert_eq!((warm.ptx, warm.log, warm.opened), (cold.ptx, cold.log, cold.opened), "{body}");
            kept.0.lock().unwrap().iter().map(|waiter| waiter.worker.id()).collect::<Vec<_>>()
        };
        assert!(worker_after("no header yet").is_empty());
        write("size.h", "#define SIZE 1\nnamespace { __device__ int hidden; }");
        write("after.h", "");
        let first = worker_after("*x = SIZE + hidden++;");
        assert_eq!([worker_after("x[1] = SIZE;"), worker_after("a mistake")], [first.clone(), first.clone()]);

        let (endless, cancel) = (
            job(folder.path(), "\n#pragma unroll\nfor (int i = 0; i < 1 << 15; i++) x[x[i]] /= i;", &toolchain),
            Cancel::default(),
        );
        std::thread::scope(|scope| {
            let compiling = scope.spawn(|| kept.compile(endless, &toolchain, LIMITS, &cancel).map(drop));
            std::thread::sleep(Duration::from_millis(20));
            cancel.cancel();
            assert_eq!(compiling.join().unwrap(), Err(Error::cancelled()));
        });
        assert_eq!(worker_after("x[2] = SIZE;"), first);

        write("size.h", "#define SIZE 2\nnamespace { __device__ int hidden; }");
        assert_ne!(worker_after("x[2] = SIZE;"), first);
    }

    #[test]
    fn only_a_few_workers_are_kept() {
        let (toolchain, kept) = (crate::toolchain::for_tests(), Kept::default());
        (0..2 * MAX_WORKERS)
            .for_each(|n| kept.start(&job(Path::new(&format!("/{n}")), "", &toolchain), &toolchain, LIMITS));
        assert_eq!(kept.0.lock().unwrap().len(), MAX_WORKERS);
    }
}

//! Header work done once and kept.
//!
//! NVRTC's own precompiled headers take seconds and 200 MB of disk to make, and miss edits. Instead a worker compiles a
//! source's `#include` lines, then one more, for a file that stands for the rest of it. When NVRTC opens that file the
//! worker stays where it is, and each compile is a fork that goes on from there. Nothing is written anywhere.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::file_hook::LATE_SUFFIX;
use super::fork::{Order, Report};
use super::nvrtc::{Call, Done};
use super::{Message, ROLE};
use crate::source::cxx;
use crate::source::dependency::Dependency;
use crate::support::cache::CacheKey;
use crate::support::diagnostic::{Error, Result};
use crate::support::pool::{self, Priority};
use crate::support::process::{Cancel, Limits, Stop, Worker};
use crate::support::sync::lock;
use crate::toolchain::{Tool, Toolchain};

const MAX_WORKERS: usize = 4;
const MAX_MEMORY_MB: u64 = 1024;
const CANCEL_POLL: Duration = Duration::from_millis(2);

/// The workers that wait, the one that was used last at the end.
#[derive(Default)]
pub struct Kept(Mutex<Vec<Arc<Waiter>>>);

/// The worker for one set of headers and options.
struct Waiter {
    key: CacheKey,
    head: Call,
    toolchain: Toolchain,
    limits: Limits,
    memory_mb: AtomicU64,
    /// It is set when this waiter is pushed out, and ends its reading in the background.
    dropped: Cancel,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    worker: Option<Worker>,
    headers: Vec<Dependency>,
    /// The worker has a report to send that nobody has waited for.
    owes_report: bool,
    /// This NVRTC cannot be forked, so no worker is started again.
    is_threaded: bool,
}

impl Kept {
    /// Has the headers of `call` read in the background, unless they are kept already.
    pub fn start(&self, call: &Call, toolchain: &Toolchain, limits: Limits) {
        let Some((key, head, _)) = split(call, toolchain) else { return };
        if self.find(key).is_some() {
            return;
        }
        let (memory_mb, dropped, state) = Default::default();
        let waiter = Arc::new(Waiter { key, head, toolchain: toolchain.clone(), limits, memory_mb, dropped, state });
        self.waiters().push(waiter.clone());
        self.trim();
        pool::spawn(Priority::Speculative, move || {
            // A compile that has the state reads the headers itself, and meets any failure itself.
            if let Ok(_slot) = pool::slot(&waiter.dropped)
                && let Ok(mut state) = waiter.state.try_lock()
            {
                let _ = waiter.read_headers(&mut state, &waiter.dropped);
            }
        });
    }

    /// What `library::run` would give.
    pub fn compile(&self, call: Call, toolchain: &Toolchain, limits: Limits, cancel: &Cancel) -> Result<Done> {
        if let Some((key, _, rest)) = split(&call, toolchain)
            && let Some(waiter) = self.find(key)
        {
            let mut state = waiter.lock(cancel)?;
            match waiter.compile(&mut state, rest, cancel) {
                Ok(Some(done)) => {
                    self.trim();
                    return done;
                }
                Err(Stop::Cancelled) => return Err(Error::cancelled()),
                Err(stop @ Stop::TimedOut(_)) => {
                    self.remove(key);
                    return Err(stop.into_error("NVRTC", limits));
                }
                Ok(None) if state.is_threaded => {}
                Ok(None) | Err(_) => self.remove(key),
            }
        }
        // A fork pays for each page that it writes to, so the first result comes a tenth sooner without one.
        let done = super::run(call.clone(), toolchain, limits, cancel)?;
        if !done.log.contains("catastrophic error") {
            self.start(&call, toolchain, limits);
        }
        Ok(done)
    }

    /// The waiter for `key`, which then counts as the one that was used last.
    fn find(&self, key: CacheKey) -> Option<Arc<Waiter>> {
        let mut waiters = self.waiters();
        let index = waiters.iter().position(|waiter| waiter.key == key)?;
        waiters[index..].rotate_left(1);
        waiters.last().cloned()
    }

    fn remove(&self, key: CacheKey) {
        self.waiters().retain(|waiter| waiter.key != key);
    }

    fn trim(&self) {
        let mut waiters = self.waiters();
        let memory_mb = |all: &[Arc<Waiter>]| all.iter().map(|one| one.memory_mb.load(Ordering::Relaxed)).sum::<u64>();
        while waiters.len() > MAX_WORKERS || memory_mb(&waiters) > MAX_MEMORY_MB {
            waiters.remove(0).dropped.cancel();
        }
    }

    fn waiters(&self) -> MutexGuard<'_, Vec<Arc<Waiter>>> {
        lock(&self.0)
    }
}

/// The call for the headers alone with its key, and the rest of the source.
fn split(call: &Call, toolchain: &Toolchain) -> Option<(CacheKey, Call, Vec<u8>)> {
    // Such a name cannot be written in an `#include`.
    if call.name.contains(['"', '\\', '\n', '\r']) {
        return None;
    }
    let end = cxx::end_of_headers(&call.source)?;
    let (headers, rest) = call.source.split_at(end);
    // The rest lies beside the source, so that its quoted includes are found from the same folder.
    let head = Call {
        source: [headers, format!("#include \"{}{LATE_SUFFIX}\"\n", call.name).as_bytes()].concat(),
        ..call.clone()
    };
    let rest = [format!("#line {} \"{}\"\n", cxx::line_breaks(headers) + 1, call.name).as_bytes(), rest].concat();
    Some((CacheKey::new("kept", &(toolchain.identity(Tool::Nvrtc).ok()?, &head)), head, rest))
}

impl Waiter {
    fn lock(&self, cancel: &Cancel) -> Result<MutexGuard<'_, State>> {
        loop {
            if let Ok(state) = self.state.try_lock() {
                return Ok(state);
            }
            cancel.check()?;
            std::thread::sleep(CANCEL_POLL);
        }
    }

    /// Starts the worker if need be, and waits until it is ready for an order.
    fn read_headers(&self, state: &mut State, cancel: &Cancel) -> Result<(), Stop> {
        if state.worker.is_none() && !state.is_threaded {
            let mut worker = Worker::spawn(ROLE, self.limits.memory_mb, |command| self.toolchain.control(command))?;
            worker.send(&Message::NvrtcHeaders(self.head.clone()));
            (state.worker, state.owes_report) = (Some(worker), true);
        }
        let (Some(worker), true) = (&mut state.worker, state.owes_report) else { return Ok(()) };
        match worker.receive(self.limits.time, cancel)? {
            Report::Waiting { headers, memory_mb } => {
                state.headers = headers;
                self.memory_mb.store(memory_mb, Ordering::Relaxed);
            }
            Report::Threaded => {
                tracing::warn!(
                    "NVRTC {} has threads of its own, so its work on headers is not kept",
                    self.toolchain.release
                );
                (state.worker, state.is_threaded) = (None, true);
            }
            Report::Compiled(_) | Report::Nothing => {}
        }
        state.owes_report = false;
        Ok(())
    }

    /// `None` if the worker is of no use: a header has changed, or it cannot fork, or the fork died.
    fn compile(&self, state: &mut State, rest: Vec<u8>, cancel: &Cancel) -> Result<Option<Result<Done>>, Stop> {
        let _slot = pool::slot(cancel).map_err(|_| Stop::Cancelled)?;
        let _running = pool::RunningTool::named(Tool::Nvrtc);
        self.read_headers(state, cancel)?;
        let Some(worker) = &mut state.worker else { return Ok(None) };
        if !state.headers.iter().all(Dependency::holds_on_disk) {
            return Ok(None);
        }
        tracing::info!("NVRTC goes on from the kept headers of {}", self.head.name);
        worker.send(&Order::Compile(rest.into()));
        match worker.receive(self.limits.time, cancel) {
            Ok(Report::Compiled(done)) => Ok(Some(done)),
            Ok(_) => Ok(None),
            Err(stop) => {
                worker.send(&Order::Abandon);
                state.owes_report = true;
                Err(stop)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use std::time::Duration;

    use super::*;
    use crate::compile::library::{file_hook_fires, run};

    const LIMITS: Limits = Limits::seconds(120);

    fn call(folder: &Path, body: &str, toolchain: &Toolchain) -> Call {
        let source =
            format!("#include \"size.h\"\n__global__ void k(int* x) {{ int unused; {body} }}\n#include \"after.h\"");
        Call {
            library: toolchain.path(Tool::Nvrtc).unwrap().into(),
            name: folder.join("k.cu").to_str().unwrap().into(),
            source: source.into(),
            options: ["-lineinfo", "--frandom-seed=1", "--no-cache"].map(String::from).into(),
            instantiate: None,
            replaced: Default::default(),
        }
    }

    /// The workers' process numbers, once each has read its headers.
    fn worker_ids(kept: &Kept) -> Vec<u32> {
        let mut ids = vec![];
        for waiter in kept.waiters().iter() {
            let mut state = waiter.state.lock().unwrap();
            waiter.read_headers(&mut state, &Cancel::default()).unwrap();
            ids.extend(state.worker.as_ref().map(Worker::id));
        }
        ids
    }

    #[test]
    fn every_release_reads_headers_through_the_hook_and_has_no_threads_where_it_is_forked() {
        for release in crate::toolchain::install::releases() {
            let (toolchain, kept) = (crate::toolchain::release_for_tests(&release), Kept::default());
            assert_eq!(file_hook_fires(&toolchain, LIMITS, &Cancel::default()), Ok(true), "{release}");
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join("size.h"), "").unwrap();
            kept.start(&Call { options: vec![], ..call(folder.path(), "", &toolchain) }, &toolchain, LIMITS);
            assert_eq!(worker_ids(&kept).len(), 1, "{release}");
        }
    }

    #[test]
    fn a_kept_worker_gives_what_a_cold_compile_gives_whatever_has_changed() {
        let (folder, toolchain, kept) = (tempfile::tempdir().unwrap(), crate::toolchain::for_tests(), Kept::default());
        let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
        let worker_after = |body| {
            let call = call(folder.path(), body, &toolchain);
            let warm = kept.compile(call.clone(), &toolchain, LIMITS, &Cancel::default()).unwrap();
            let cold = run(call, &toolchain, LIMITS, &Cancel::default()).unwrap();
            assert_eq!((warm.ptx, warm.log, warm.opened), (cold.ptx, cold.log, cold.opened), "{body}");
            worker_ids(&kept)
        };
        assert!(worker_after("no header yet").is_empty());
        write("size.h", "#define SIZE 1\nnamespace { __device__ int hidden; }");
        write("after.h", "");
        let first = worker_after("*x = SIZE + hidden++;");
        assert_eq!([worker_after("x[1] = SIZE;"), worker_after("a mistake")], [first.clone(), first.clone()]);

        let (endless, cancel) = (
            call(folder.path(), "\n#pragma unroll\nfor (int i = 0; i < 1 << 15; i++) x[x[i]] /= i;", &toolchain),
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
            .for_each(|n| kept.start(&call(Path::new(&format!("/{n}")), "", &toolchain), &toolchain, LIMITS));
        assert_eq!(kept.waiters().len(), MAX_WORKERS);
    }
}

//! The hidden entry through which this program becomes one of its own child processes.

use crate::gpu::via;
use crate::support::cache::Cache;
use crate::support::process::{Link, WORKER_ARGUMENT, exit_worker};
use crate::{compile, gpu};

/// Returns only if this process was not started as a worker.
pub fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != WORKER_ARGUMENT) {
        return;
    }
    let role = arguments.next().unwrap_or_default();
    let link = || Link::open().unwrap_or_else(|_| exit_worker(2));
    match role.to_str() {
        Some(compile::ROLE) => compile::serve(&link()),
        Some(gpu::ROLE) => gpu::serve(&link(), None),
        Some(gpu::FAR_ROLE) => gpu::serve(&link(), Cache::open().ok()),
        // assets/via.sh asks for these two.
        Some("release") => println!("{}", via::release()),
        Some("relay") => match arguments.next().and_then(|seconds| seconds.to_str()?.parse().ok()) {
            Some(patience_s) => via::relay::serve(patience_s),
            None => exit_worker(2),
        },
        _ => exit_worker(2),
    }
    exit_worker(0)
}

//! The hidden entry through which this program becomes one of its own child processes.

use crate::support::process::{Link, WORKER_ARGUMENT, exit_worker};
use crate::{compile, gpu};

/// Returns only if this process was not started as a worker.
pub fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != WORKER_ARGUMENT) {
        return;
    }
    let role = arguments.next().unwrap_or_default();
    match (role.to_str(), Link::open()) {
        (Some(compile::ROLE), Ok(link)) => compile::serve(&link),
        (Some(gpu::ROLE), Ok(link)) => gpu::serve(&link),
        _ => exit_worker(2),
    }
    exit_worker(0)
}

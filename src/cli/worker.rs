//! The hidden entry through which this program becomes one of its own child processes.

use crate::support::process::{Link, WORKER_ARGUMENT};
use crate::{bench, compile, gpu};

/// Returns only if this process was not started as a worker.
pub fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != WORKER_ARGUMENT) {
        return;
    }
    let role = arguments.next().unwrap_or_default();
    let status = match (role.to_str(), Link::open()) {
        (Some(gpu::LIST_ROLE), Ok(link)) => {
            gpu::serve_list(&link);
            0
        }
        (Some(compile::ROLE), Ok(link)) => {
            compile::serve(&link);
            0
        }
        (Some(bench::ROLE), Ok(link)) => {
            bench::serve(&link);
            0
        }
        _ => 2,
    };
    // SAFETY: ends the process. Skipping the exit handlers of NVIDIA's libraries saves time, and they can hang.
    unsafe { libc::_exit(status) }
}

/// In unit tests "this program" is the test binary, whose `main` is not ours, so workers enter before it.
#[cfg(test)]
#[used]
// SAFETY: the loader calls each entry of this section once, after the standard library has seen the arguments.
#[unsafe(link_section = ".init_array")]
static SERVE_IN_TESTS: extern "C" fn() = {
    extern "C" fn enter() {
        serve_if_asked();
    }
    enter
};

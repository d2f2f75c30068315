//! Child processes that can be limited and cancelled, and that do not outlive warpdial.

mod cancel;
mod child;
pub mod foreground;
mod lifeline;
mod piped;
pub mod scratch;
pub mod shutdown;
mod tool;
mod worker;

pub use cancel::Cancel;
pub use child::{Limits, Stop, terminate_with_this_thread};
pub use piped::Piped;
pub use tool::{Output, run};
pub use worker::{Link, WORKER_ARGUMENT, Worker, exit_worker, memory_file};

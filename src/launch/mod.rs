//! How a kernel is called.
//!
//! A [`Launch`] describes the call with its sizes as expressions. The planner works a [`plan::Plan`] out from it,
//! which is plain data and all that the layers above need to launch.

mod blob;
pub mod description;
mod element;
pub mod plan;
mod planner;
pub mod recording;
mod signature;

pub use blob::{Blob, BlobId};
pub use description::{Argument, Buffer, Fill, Formula, Kind, Launch, Recorded, TensorMap};
pub use element::{Element, Type};
pub use plan::{Role, Tolerance};
pub use planner::PlannedLaunch;
pub use signature::{Declared, Signature};

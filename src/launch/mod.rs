//! How a kernel is called: a [`Launch`] with its sizes as expressions, and the plan that is worked out from it.

pub mod description;
mod element;
pub mod plan;

pub use description::{Argument, Buffer, Fill, Formula, Kind, Launch, Role, TensorMap, Tolerance};
pub use element::{Element, Type};

//! The project file and its variants.

pub mod launch;

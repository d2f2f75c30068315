//! What can be learnt from compiled code without running it.

pub mod occupancy;

//! Sweeps.

mod dimension;
mod search;
mod space;

//! The ways in which a sample can be taken.

use std::fmt;

use serde::{Deserialize, Serialize};

/// CUDA's events tick in steps of 32 ns.
const TICK_US: f64 = 0.032;

/// How a sample is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// It is one launch, after L2 has been overwritten.
    #[default]
    Cold,
    /// It is one launch, with what the last left in L2.
    Hot,
    /// It is a graph of launches back to back, which hides the cost of launching. L2 is hot.
    Graph,
}

impl Mode {
    pub fn launches(self) -> u32 {
        if self == Self::Graph { 32 } else { 1 }
    }

    /// The smallest step in a sample, in microseconds.
    pub fn tick(self) -> f64 {
        TICK_US / f64::from(self.launches())
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cold => "cold L2",
            Self::Hot => "hot L2",
            Self::Graph => "hot L2, graph replay",
        })
    }
}

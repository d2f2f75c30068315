//! The list of a program's kernels that a folder of recordings holds, most GPU time first.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::support::diagnostic::Result;
use crate::support::sealed;

const FILE_NAME: &str = "kernels.json";
const VERSION: u32 = 1;
/// This is the reason of a kernel that the user did not ask for.
pub const NOT_CHOSEN: &str = "-k did not choose it";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// This is the name of the program's file. Its arguments may be secret, and are not kept.
    pub program: String,
    pub kernels: Vec<RankedKernel>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankedKernel {
    pub name: String,
    pub symbol: String,
    pub launches: u64,
    /// It is unknown if no launch was timed.
    pub total_us: Option<f64>,
    /// This is the name of its project file in the folder. Only a kernel that was recorded has this and the next three.
    pub project: Option<PathBuf>,
    pub tunable: Option<Tunable>,
    pub replay: Option<Replay>,
    /// Whether the project's base is the code that the program ran.
    pub reproduces: Option<bool>,
    /// This says why it was not recorded, or why its replay differs.
    pub reason: Option<String>,
}

/// The code that its variants are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tunable {
    Source,
    Ptx,
    None,
}

/// How the output of a replay compares with that in the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Replay {
    Exact,
    Close,
    Differs,
}

impl Index {
    pub fn is_in(folder: &Path) -> bool {
        sealed::is_sealed(&folder.join(FILE_NAME))
    }

    pub fn read(folder: &Path) -> Result<Self> {
        sealed::read(&folder.join(FILE_NAME), VERSION)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        sealed::write(&folder.join(FILE_NAME), VERSION, self)
    }

    /// The share of all the kernels' GPU time that `kernel` has.
    pub fn share(&self, kernel: &RankedKernel) -> Option<f64> {
        let all: f64 = self.kernels.iter().filter_map(|kernel| kernel.total_us).sum();
        Some(kernel.total_us? / all).filter(|share| share.is_finite())
    }
}

impl fmt::Display for Tunable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Source => "source",
            Self::Ptx => "ptx",
            Self::None => "none",
        })
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "exact",
            Self::Close => "close",
            Self::Differs => "differs",
        })
    }
}

//! A CUDA release, such as 13.0.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Release {
    pub major: u32,
    pub minor: u32,
}

impl Release {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl FromStr for Release {
    type Err = String;

    /// Takes `13`, `13.0`, `13.0.88` and `cuda-13.0`.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let mut numbers =
            lower.trim_start_matches("cuda").trim_start_matches(['-', ' ', 'v']).split('.').map(str::parse);
        match (numbers.next(), numbers.next().unwrap_or(Ok(0))) {
            (Some(Ok(major)), Ok(minor)) => Ok(Self { major, minor }),
            _ => Err(format!("`{text}` is not a CUDA release; write one like 13.0")),
        }
    }
}

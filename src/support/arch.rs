//! A compile target, such as `sm_90a`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Xavier, Orin and Thor, by both its numbers, share machine code with no other GPU.
const TEGRA: [u32; 4] = [72, 87, 101, 110];

/// Which GPUs the code may run on, and so which instructions it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Features {
    Portable,
    /// `f`: the later GPUs of one family.
    Family,
    /// `a`: this very GPU.
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Arch {
    /// Ten times the compute capability: 90 for 9.0.
    pub number: u32,
    pub features: Features,
}

impl Arch {
    /// The target when there is no GPU to ask.
    pub const DEFAULT: Self = Self::sm(90);

    pub const fn sm(number: u32) -> Self {
        Self { number, features: Features::Portable }
    }

    pub fn exact(self) -> Self {
        Self { features: Features::Exact, ..self }
    }

    /// The name of the matching PTX target: `compute_90a`.
    pub fn virtual_name(self) -> String {
        self.to_string().replace("sm_", "compute_")
    }

    /// Whether the PTX for this target can be assembled for `real`.
    pub fn assembles_for(self, real: Self) -> bool {
        match self.features {
            Features::Portable => self.number <= real.number,
            Features::Family => self.runs_on(real),
            Features::Exact => self == real,
        }
    }

    /// Whether a cubin for this target loads on a GPU of capability `gpu`.
    pub fn runs_on(self, gpu: Self) -> bool {
        match self.features {
            Features::Exact => self.number == gpu.number,
            _ if TEGRA.contains(&self.number) || TEGRA.contains(&gpu.number) => self.number == gpu.number,
            _ => self.number / 10 == gpu.number / 10 && self.number <= gpu.number,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.features {
            Features::Portable => "",
            Features::Family => "f",
            Features::Exact => "a",
        };
        f.pad(&format!("sm_{}{suffix}", self.number))
    }
}

impl FromStr for Arch {
    type Err = String;

    /// Takes `sm_90a`, `SM90A`, `compute_90a`, `90a` and `9.0a`.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let bare = lower.trim_start_matches("sm").trim_start_matches("compute").trim_start_matches(['_', '-']);
        let (digits, features) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(digits), _) => (digits, Features::Exact),
            (_, Some(digits)) => (digits, Features::Family),
            _ => (bare, Features::Portable),
        };
        match digits.replacen('.', "", 1).parse() {
            Ok(number @ 30..1000) => Ok(Self { number, features }),
            _ => Err(format!("`{text}` is not a target; write one like sm_80, sm_90a or sm_100f")),
        }
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}

impl TryFrom<String> for Arch {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_target_agree() {
        for text in ["sm_90a", "SM_90A", "sm90a", "compute_90a", "90a", " 9.0a "] {
            assert_eq!(text.parse(), Ok(Arch::sm(90).exact()), "{text}");
        }
        for text in ["", "9", "hopper", "sm_90b", "sm_"] {
            assert!(text.parse::<Arch>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_cubin_runs_within_its_generation_only() {
        assert!(Arch::sm(80).runs_on(Arch::sm(86)));
        assert!(!Arch::sm(86).runs_on(Arch::sm(80)));
        assert!(!Arch::sm(80).runs_on(Arch::sm(90)));
        assert!(!Arch::sm(100).exact().runs_on(Arch::sm(103)));
    }
}

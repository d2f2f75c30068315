//! The values of the options that choose a tool.

use super::Value;

/// The values of `front_end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrontEndChoice {
    Auto,
    Nvrtc,
    Nvcc,
}

impl FrontEndChoice {
    pub const ALL: [Self; 3] = [Self::Auto, Self::Nvrtc, Self::Nvcc];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Nvrtc => "nvrtc",
            Self::Nvcc => "nvcc",
        }
    }
}

impl From<FrontEndChoice> for Value {
    fn from(choice: FrontEndChoice) -> Self {
        choice.name().into()
    }
}

/// The values of `assembler`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AssemblerChoice {
    Ptxas,
    Nvrtc,
    Nvjitlink,
}

impl AssemblerChoice {
    pub const ALL: [Self; 3] = [Self::Ptxas, Self::Nvrtc, Self::Nvjitlink];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Ptxas => "ptxas",
            Self::Nvrtc => "nvrtc",
            Self::Nvjitlink => "nvjitlink",
        }
    }
}

impl From<AssemblerChoice> for Value {
    fn from(choice: AssemblerChoice) -> Self {
        choice.name().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::{Key, Settings};

    #[test]
    fn the_choices_and_their_defaults_are_the_table_s() {
        let (front_end, assembler) = (Key::FRONT_END.spec().unwrap(), Key::ASSEMBLER.spec().unwrap());
        assert_eq!(front_end.values(), FrontEndChoice::ALL.map(Value::from));
        assert_eq!(assembler.values(), AssemblerChoice::ALL.map(Value::from));
        assert_eq!(front_end.default(), Some(Settings::default().front_end().into()));
        assert_eq!(assembler.default(), Some(Settings::default().assembler().into()));
        assert_eq!(Settings::of("front_end=nvcc").front_end(), FrontEndChoice::Nvcc);
        assert_eq!(Settings::of("assembler=nvjitlink").assembler(), AssemblerChoice::Nvjitlink);
    }
}

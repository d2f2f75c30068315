//! What a project file says about its tools.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Pin, Tool};
use crate::support::diagnostic::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// Tools that take the place of the toolchain's own.
    pub paths: BTreeMap<Tool, PathBuf>,
    /// Flags that go before all others.
    pub flags: BTreeMap<Tool, Vec<String>>,
    pub env: BTreeMap<String, String>,
    /// One for each toolchain in use, the base's first.
    pub pins: Vec<Pin>,
}

impl Setup {
    pub(super) fn check_paths(&self) -> Result<()> {
        let Some((tool, path)) = self.paths.iter().find(|(_, path)| !path.is_file()) else { return Ok(()) };
        Err(Error::missing(format!(
            "the project file names {} as its {tool}, and there is no such file; put it there, or remove that line \
             of [toolchain.paths] to use the one from `warpdial toolchain install`",
            path.display()
        )))
    }
}

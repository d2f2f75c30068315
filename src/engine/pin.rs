//! Pinning the toolchains that a project uses in its file.

use super::Workspace;
use crate::options::Key;
use crate::project::Project;
use crate::support::diagnostic::Result;
use crate::toolchain::{Pin, Setup};

impl Workspace {
    /// Writes a pin for each toolchain that a variant or an axis names, and gives those pins.
    pub fn pin_toolchains(&self) -> Result<Vec<Pin>> {
        let (project, toolchains) = (&self.project, &self.machine.toolchains);
        self.require_source()?;
        let unpinned = toolchains.under(&Setup { pins: vec![], ..project.toolchain.clone() });
        let mut pins = Vec::new();
        let driver = || self.machine.host.driver_release();
        let target = Some(self.target()?);
        for name in toolchain_names(project) {
            // A pin that can still be met keeps its toolchain, wherever that comes in the search.
            let kept = toolchains.pin(name.as_deref(), target, &driver);
            let pin = kept.or_else(|_| unpinned.pin(name.as_deref(), target, &driver))?;
            if !pins.contains(&pin) {
                pins.push(pin);
            }
        }
        project.replace(&project.text_with_pins(&pins)?)?;
        Ok(pins)
    }
}

/// `None` stands for the default toolchain.
fn toolchain_names(project: &Project) -> Vec<Option<String>> {
    let mut names = Vec::new();
    for variant in project.all_variants() {
        names.push(variant.settings.over(&project.base).toolchain().map(str::to_owned));
    }
    for axis in project.tune.vary.iter().filter(|axis| axis.key == Key::TOOLCHAIN) {
        names.extend(axis.values.iter().map(|value| Some(value.to_string())));
    }
    names
}

//! Holding a toolchain to the versions and hashes that a project file records.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Tool, Toolchain, install, layout};
use crate::support::cache::{Cache, CacheKey};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::pool;
use crate::support::process::Cancel;
use crate::support::release::Release;

/// What a tool is. A pin that was written by hand may leave out either part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub version: Option<String>,
    pub sha256: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pin(pub BTreeMap<Tool, Fingerprint>);

/// How a toolchain differs from a pin. A difference within the right release says more, and sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Difference {
    Tool(String),
    Release(String),
}

impl Pin {
    /// The pin that only this very toolchain matches.
    pub fn of(toolchain: &Toolchain, cache: &Cache) -> Result<Self> {
        let tools: Vec<_> = toolchain.tools.keys().copied().collect();
        let prints = pool::map(&tools, |&tool| Ok((tool, toolchain.fingerprint(tool, cache)?)));
        prints.into_iter().collect::<Result<_>>().map(Self)
    }

    pub fn release(&self) -> Option<Release> {
        self.0.get(&Tool::Ptxas)?.version.as_ref()?.parse().ok()
    }

    pub(super) fn difference(&self, toolchain: &Toolchain, cache: &Cache) -> Option<Difference> {
        // This spares hashing a toolchain that cannot match.
        if let Some(release) = self.release()
            && release != toolchain.release
        {
            let (root, own) = (toolchain.root.display(), toolchain.release);
            return Some(Difference::Release(format!("ptxas of CUDA {release}, but {root} is CUDA {own}")));
        }
        let pinned: Vec<_> = self.0.iter().collect();
        let compare = |&(&tool, wanted): &(&Tool, &Fingerprint)| {
            let (Ok(path), Ok(found)) = (toolchain.path(tool), toolchain.fingerprint(tool, cache)) else {
                return Some(format!("{tool}, which {} lacks", toolchain.root.display()));
            };
            let differs = |lead: &str, wanted: &Option<String>, found: &Option<String>| {
                let (wanted, found) = (wanted.as_deref()?, found.as_deref().unwrap_or("none"));
                // `13.0` stands for any `13.0.x`.
                let same = found.eq_ignore_ascii_case(wanted) || found.starts_with(&format!("{wanted}."));
                (!same).then(|| format!("{tool} at {lead} {wanted}, but {} has {found}", path.display()))
            };
            differs("version", &wanted.version, &found.version).or(differs("sha256", &wanted.sha256, &found.sha256))
        };
        pool::map(&pinned, compare).into_iter().flatten().next().map(Difference::Tool)
    }

    /// The error when no toolchain matches. `named_by` is what limited the search.
    pub(super) fn unmet(&self, differences: Vec<Difference>, named_by: Option<&str>) -> Error {
        let what = match differences.into_iter().min() {
            Some(Difference::Tool(what) | Difference::Release(what)) => what,
            None => "a toolchain, and this machine has none".into(),
        };
        let get = match self.release().map(|release| release.to_string()) {
            Some(release) if install::releases().contains(&release) => {
                format!("`warpdial toolchain install {release}` gets NVIDIA's wheels of that release")
            }
            Some(release) => format!("install CUDA {release} and name its folder with --toolchain"),
            None => "name the pinned one with --toolchain".into(),
        };
        let chosen = named_by.map(|by| format!(" (chosen by {by})")).unwrap_or_default();
        let message = format!(
            "the project file pins {what}{chosen}; {get}, and `warpdial toolchain pin FILE` pins the present tools instead"
        );
        Error::new(Cause::Missing, Diagnostic::error(message).with_code("pin"))
    }
}

impl Toolchain {
    /// The tool's file, then that of the part that does its work: cicc for nvcc, the built-ins for NVRTC.
    fn hashed_files(&self, tool: Tool) -> Result<Vec<PathBuf>> {
        let path = self.path(tool)?;
        let helpers =
            layout::helpers(tool, path).into_iter().filter(|part| tool != Tool::Nvcc || part.ends_with("cicc"));
        let helpers: BTreeSet<_> = helpers.filter_map(|part| part.canonicalize().ok()).collect();
        Ok(std::iter::once(path.into()).chain(helpers).collect())
    }

    /// Hashing costs more than most compiles, so it is remembered while the files stay as they are.
    fn fingerprint(&self, tool: Tool, cache: &Cache) -> Result<Fingerprint> {
        let parts = self.hashed_files(tool)?;
        let stamps: Vec<_> = parts.iter().map(|path| (path.as_os_str(), Stamp::of(path))).collect();
        let make = || {
            let unreadable = |e| Error::missing(format!("cannot read {tool}: {}", files::reason(&e)));
            let sha256 = sha256(&parts).map_err(unreadable)?;
            Ok(Fingerprint { version: self.version(tool)?, sha256: Some(sha256) })
        };
        cache.get_or_make(CacheKey::new("tools", &stamps), &Cancel::default(), |_| true, make)
    }
}

/// What `cat FILES | sha256sum` prints.
fn sha256(paths: &[PathBuf]) -> io::Result<String> {
    let (mut hasher, mut chunk) = (Sha256::new(), vec![0; 1 << 20]);
    for path in paths {
        let mut file = File::open(path)?;
        while let n @ 1.. = file.read(&mut chunk)? {
            hasher.update(&chunk[..n]);
        }
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

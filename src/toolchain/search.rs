//! Choosing among the toolchains on this machine.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use super::layout::{children, on_path};
use super::{Tool, Toolchain, install};
use crate::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::process::{self, Cancel, Limits};
use crate::release::Release;
use crate::store::Store;

/// A toolchain that the user asked for: a folder or a release, and where they said so.
#[derive(Clone, Debug)]
struct Named {
    text: String,
    by: &'static str,
}

pub struct Toolchains {
    named: Option<Named>,
    store: Arc<Store>,
    chosen: Mutex<HashMap<Option<String>, Arc<Toolchain>>>,
}

impl Toolchains {
    /// The code of the error that installing a toolchain would mend.
    pub const NONE_FOUND: &str = "no-toolchain";

    /// Searches nothing yet. `flag` is the value of `--toolchain`.
    pub fn new(flag: Option<String>, store: Arc<Store>) -> Self {
        let variable = std::env::var("WARPDIAL_TOOLCHAIN").ok().filter(|text| !text.is_empty());
        let named = flag.map(|text| Named { text, by: "--toolchain" });
        let named = named.or(variable.map(|text| Named { text, by: "WARPDIAL_TOOLCHAIN" }));
        Self { named, store, chosen: Mutex::default() }
    }

    /// The toolchain for a variant whose `toolchain` setting is `setting`.
    pub fn get(&self, setting: Option<&str>) -> Result<Arc<Toolchain>> {
        let mut chosen = self.chosen.lock().unwrap_or_else(PoisonError::into_inner);
        let key = setting.map(str::to_owned);
        if let Some(toolchain) = chosen.get(&key) {
            return Ok(toolchain.clone());
        }
        let named = key.clone().map(|text| Named { text, by: "the toolchain setting" });
        let toolchain = match named.as_ref().or(self.named.as_ref()) {
            Some(named) => self.by_name(named)?,
            None => self.search()?,
        };
        Ok(chosen.entry(key).or_insert(Arc::new(self.with_disassembler(toolchain))).clone())
    }

    /// Every toolchain on this machine, in the order of the search.
    pub fn all(&self) -> impl Iterator<Item = Toolchain> {
        let named = self.named.iter().filter(|named| release_in(named).is_none());
        let named = named.flat_map(|named| root_in(Path::new(&named.text)).map(|root| (root, named.by)));
        let mut seen = HashSet::new();
        let roots = named.chain(candidates()).filter(move |(root, _)| seen.insert(root.canonicalize().ok()));
        roots.filter_map(|(root, reason)| Toolchain::open(&root, reason, &self.store).ok())
    }

    fn by_name(&self, named: &Named) -> Result<Toolchain> {
        let Some(release) = release_in(named) else {
            let folder = std::path::absolute(&named.text).unwrap_or_else(|_| named.text.clone().into());
            return Toolchain::open(&root_in(&folder).unwrap_or(folder), named.by, &self.store);
        };
        let major_only = !named.text.contains('.');
        let fits = |t: &Toolchain| t.release == release || (major_only && t.release.major == release.major);
        self.all().find(fits).ok_or_else(|| {
            let found: Vec<_> = self.all().map(|toolchain| toolchain.release.to_string()).collect();
            let found = if found.is_empty() { "none".into() } else { found.join(", ") };
            let way_out = match install::releases().contains(&release.to_string()) {
                true => format!("run `warpdial toolchain install {release}`"),
                false => format!("name its folder, or install one of {}", install::releases().join(", ")),
            };
            Error::missing(format!("{} names CUDA {}, but this machine has {found}; {way_out}", named.by, named.text))
        })
    }

    /// The first toolchain that can compile CUDA. Triton and JAX bring a lone ptxas, which comes last.
    fn search(&self) -> Result<Toolchain> {
        let whole = self.all().find(|toolchain| toolchain.has(Tool::Nvrtc) || toolchain.has(Tool::Nvcc));
        whole.or_else(|| self.all().next()).ok_or_else(|| {
            let message = "no CUDA toolchain was found; run `warpdial toolchain install`, or name one with --toolchain";
            Error::new(Cause::Missing, Diagnostic::error(message).with_code(Self::NONE_FOUND))
        })
    }

    /// nvdisasm has no say in the code, and the wheels of CUDA 12 lack it, so any that is new enough will do.
    fn with_disassembler(&self, mut toolchain: Toolchain) -> Toolchain {
        if !toolchain.has(Tool::Nvdisasm) {
            let lender = self.all().find(|other| other.has(Tool::Nvdisasm) && other.release >= toolchain.release);
            toolchain.tools.extend(lender.and_then(|mut lender| lender.tools.remove_entry(&Tool::Nvdisasm)));
        }
        toolchain
    }
}

fn release_in(named: &Named) -> Option<Release> {
    named.text.parse().ok().filter(|_| !named.text.contains('/') && root_in(Path::new(&named.text)).is_none())
}

/// The root at `folder`, or among the wheels that were installed into it.
pub(super) fn root_in(folder: &Path) -> Option<PathBuf> {
    let inside = ["nvidia/cu13", "nvidia/cuda_nvcc", "cu13", "cuda_nvcc"].map(|path| folder.join(path));
    std::iter::once(folder.into()).chain(inside).find(|root| root.join("bin/ptxas").is_file())
}

/// Lazy, since the last place takes a Python to list.
fn candidates() -> impl Iterator<Item = (PathBuf, &'static str)> {
    type Place = (&'static str, fn() -> Vec<PathBuf>);
    let places: [Place; 7] = [
        ("CUDA_HOME", || variable("CUDA_HOME")),
        ("CUDA_PATH", || variable("CUDA_PATH")),
        ("on PATH", || {
            let programs = ["nvcc", "ptxas"].into_iter().filter_map(|name| on_path(name)?.canonicalize().ok());
            programs.filter_map(|program| Some(program.parent()?.parent()?.into())).collect()
        }),
        ("a usual folder", || {
            let versioned = children(Path::new("/usr/local")).into_iter().rev();
            let versioned = versioned.filter(|path| crate::files::name(path).starts_with("cuda-"));
            ["/usr/local/cuda".into(), "/opt/cuda".into()].into_iter().chain(versioned).collect()
        }),
        ("installed by warpdial", install::installed),
        ("NVIDIA's wheels", python_folders),
        ("conda", || variable("CONDA_PREFIX")),
    ];
    let roots = |(reason, list): Place| list().into_iter().filter_map(move |folder| Some((root_in(&folder)?, reason)));
    places.into_iter().flat_map(roots)
}

fn variable(name: &str) -> Vec<PathBuf> {
    std::env::var_os(name).and_then(|value| std::path::absolute(value).ok()).into_iter().collect()
}

fn python_folders() -> Vec<PathBuf> {
    let Some(python) = on_path("python3") else { return vec![] };
    let mut command = Command::new(python);
    command.args(["-c", "import sys; print(*sys.path, sep='\\n')"]);
    let printed = process::run(&mut command, Limits::seconds(10), &Cancel::default()).map(|output| output.stdout);
    let printed = String::from_utf8_lossy(&printed.unwrap_or_default()).into_owned();
    printed.lines().map(PathBuf::from).filter(|folder| folder.is_absolute()).collect()
}

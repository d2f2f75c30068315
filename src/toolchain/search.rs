//! Choosing among the toolchains on this machine.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use super::layout::{children, on_path};
use super::{Pin, Setup, Tool, Toolchain, install};
use crate::support::cache::Cache;
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::process::{self, Cancel, Limits};
use crate::support::release::Release;

/// The last place that is searched.
pub(super) const BY_EXPLICIT_PTXAS: &str = "around the project's ptxas";

/// A toolchain that the user asked for: a folder or a release, and where they said so.
#[derive(Clone, Debug)]
struct Named {
    text: String,
    by: &'static str,
}

pub struct Toolchains {
    named: Option<Named>,
    setup: Arc<Setup>,
    cache: Arc<Cache>,
    chosen: Mutex<HashMap<Option<String>, Arc<Toolchain>>>,
}

impl Toolchains {
    /// The code of the error that installing a toolchain would mend.
    pub const NONE_FOUND: &str = "no-toolchain";

    /// Searches nothing yet. `flag` is the value of `--toolchain`.
    pub fn new(flag: Option<String>, cache: Arc<Cache>) -> Self {
        let variable = std::env::var("WARPDIAL_TOOLCHAIN").ok().filter(|text| !text.is_empty());
        let named = flag.map(|text| Named { text, by: "--toolchain" });
        let named = named.or(variable.map(|text| Named { text, by: "WARPDIAL_TOOLCHAIN" }));
        Self { named, setup: Arc::default(), cache, chosen: Mutex::default() }
    }

    /// The same search under a project's `[toolchain]`, which the user has consented to.
    pub fn under(self: &Arc<Self>, setup: &Setup) -> Arc<Self> {
        if *self.setup == *setup {
            return self.clone();
        }
        let (named, cache) = (self.named.clone(), self.cache.clone());
        Arc::new(Self { named, setup: setup.clone().into(), cache, chosen: Mutex::default() })
    }

    /// The toolchain for a variant whose `toolchain` setting is `setting`.
    pub fn get(&self, setting: Option<&str>) -> Result<Arc<Toolchain>> {
        let mut chosen = self.chosen.lock().unwrap_or_else(PoisonError::into_inner);
        let key = setting.map(str::to_owned);
        if let Some(toolchain) = chosen.get(&key) {
            return Ok(toolchain.clone());
        }
        self.setup.check_paths()?;
        let named = key.clone().map(|text| Named { text, by: "the toolchain setting" });
        // The first pin is the base's. The others are for variants that name their toolchain.
        let mut pins = &self.setup.pins[..];
        if setting.is_none() && !pins.is_empty() {
            pins = &pins[..1];
        }
        let toolchain = self.choose(named.as_ref().or(self.named.as_ref()), pins)?;
        Ok(chosen.entry(key).or_insert(toolchain.into()).clone())
    }

    /// Every toolchain on this machine, in the order of the search.
    pub fn all(&self) -> impl Iterator<Item = Toolchain> {
        let named = self.named.iter().filter(|named| release_in(&named.text).is_none());
        let named = named.flat_map(|named| root_in(&absolute(&named.text)).map(|root| (root, named.by)));
        let explicit = self.setup.paths.get(&Tool::Ptxas).and_then(|ptxas| ptxas.ancestors().nth(2));
        let roots = named.chain(candidates()).chain(explicit.map(|root| (root.into(), BY_EXPLICIT_PTXAS)));
        let mut seen = HashSet::new();
        let roots = roots.filter(move |(root, _)| seen.insert(root.canonicalize().ok()));
        roots.filter_map(|(root, reason)| Toolchain::open(&root, reason, &self.setup, &self.cache).ok())
    }

    /// The first toolchain that `named` allows and that matches one of `pins`, if there are any.
    fn choose(&self, named: Option<&Named>, pins: &[Pin]) -> Result<Toolchain> {
        let mut refused = Vec::new();
        for toolchain in self.allowed(named)? {
            let mut toolchain = self.with_disassembler(toolchain);
            if pins.is_empty() {
                return Ok(toolchain);
            }
            for pin in pins {
                let Some(difference) = pin.difference(&toolchain, &self.cache) else {
                    toolchain.reason += ", and it matches the pin";
                    return Ok(toolchain);
                };
                refused.push(difference);
            }
        }
        Err(match (pins.first(), named) {
            (Some(pin), _) if named.is_none() || !refused.is_empty() => pin.unmet(refused, named.map(|named| named.by)),
            (_, Some(named)) => self.not_installed(named),
            _ => {
                let message =
                    "no CUDA toolchain was found; run `warpdial toolchain install`, or name one with --toolchain";
                Error::new(Cause::Missing, Diagnostic::error(message).with_code(Self::NONE_FOUND))
            }
        })
    }

    fn allowed<'a>(&'a self, named: Option<&'a Named>) -> Result<Box<dyn Iterator<Item = Toolchain> + 'a>> {
        let Some(named) = named else {
            // Triton and JAX bring a lone ptxas, which comes last.
            let is_whole = |toolchain: &Toolchain| toolchain.has(Tool::Nvrtc) || toolchain.has(Tool::Nvcc);
            return Ok(Box::new(self.all().filter(is_whole).chain(self.all().filter(move |t| !is_whole(t)))));
        };
        let Some(release) = release_in(&named.text) else {
            let folder = absolute(&named.text);
            let toolchain = Toolchain::open(&root_in(&folder).unwrap_or(folder), named.by, &self.setup, &self.cache)?;
            return Ok(Box::new(std::iter::once(toolchain)));
        };
        let major_only = !named.text.contains('.');
        Ok(Box::new(
            self.all().filter(move |t| t.release == release || (major_only && t.release.major == release.major)),
        ))
    }

    fn not_installed(&self, named: &Named) -> Error {
        let found: Vec<_> = self.all().map(|toolchain| toolchain.release.to_string()).collect();
        let found = if found.is_empty() { "none".into() } else { found.join(", ") };
        let way_out = match release_in(&named.text) {
            Some(release) if install::releases().contains(&release.to_string()) => {
                format!("run `warpdial toolchain install {release}`")
            }
            _ => format!("name its folder, or install one of {}", install::releases().join(", ")),
        };
        Error::missing(format!("{} names CUDA {}, but this machine has {found}; {way_out}", named.by, named.text))
    }

    /// nvdisasm has no say in the code, and the wheels of CUDA 12 lack it, so any that is new enough will do.
    fn with_disassembler(&self, mut toolchain: Toolchain) -> Toolchain {
        if !toolchain.has(Tool::Nvdisasm)
            && let Some(other) =
                self.all().find(|other| other.has(Tool::Nvdisasm) && other.release >= toolchain.release)
        {
            toolchain.tools.insert(Tool::Nvdisasm, other.tools[&Tool::Nvdisasm].clone());
        }
        toolchain
    }
}

/// The release that `name` stands for, unless it is a folder. A folder called `13.0` is written `./13.0`, so that
/// what lies beside a project file cannot pass for an installed release.
pub fn release_in(name: &str) -> Option<Release> {
    name.parse().ok().filter(|_| !name.contains('/'))
}

fn absolute(folder: &str) -> PathBuf {
    std::path::absolute(folder).unwrap_or_else(|_| folder.into())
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
        ("a usual folder", usual_folders),
        ("installed by warpdial", install::installed),
        ("NVIDIA's wheels", python_folders),
        ("conda", || variable("CONDA_PREFIX")),
    ];
    let roots = |(reason, list): Place| list().into_iter().filter_map(move |folder| Some((root_in(&folder)?, reason)));
    places.into_iter().flat_map(roots)
}

/// Where CUDA's own installers put it, unless `WARPDIAL_CUDA_FOLDERS` lists other folders.
fn usual_folders() -> Vec<PathBuf> {
    if let Some(list) = std::env::var_os("WARPDIAL_CUDA_FOLDERS") {
        // An empty entry has no absolute form, so an empty list names no folder.
        return std::env::split_paths(&list).filter_map(|folder| std::path::absolute(folder).ok()).collect();
    }
    let mut folders = vec!["/usr/local/cuda".into(), "/opt/cuda".into()];
    let last_first = children(Path::new("/usr/local")).into_iter().rev();
    folders.extend(last_first.filter(|path| crate::support::files::name(path).starts_with("cuda-")));
    folders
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

//! Choosing among the toolchains on this machine.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::layout::{self, roots_in};
use super::{CODE, Needs, Pin, Setup, Tool, Toolchain, install, places, tool};
use crate::support::arch::Arch;
use crate::support::cache::{Cache, CacheKey};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::files::{self, Stamp};
use crate::support::process::Cancel;
use crate::support::release::Release;
use crate::support::sync::lock;

/// The last place that is searched.
pub(super) const BY_EXPLICIT_PTXAS: &str = "around the project's ptxas";

/// A toolchain that the user asked for: a folder or a release, and where they said so.
#[derive(Clone, Debug)]
struct Named {
    text: String,
    by: &'static str,
}

/// It gives the newest CUDA that the driver supports, and is called only where the answer matters.
pub type AskDriver<'a> = &'a dyn Fn() -> Option<Release>;

/// A variant's `toolchain` setting, and its target.
type Query = (Option<String>, Option<Arch>);

/// What speaks against a toolchain, the gravest first, so that the best one sorts first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    is_lone_ptxas: bool,
    lacks_target: bool,
    is_too_new_for_driver: bool,
}

pub struct Toolchains {
    named: Option<Named>,
    setup: Arc<Setup>,
    cache: Arc<Cache>,
    chosen: Mutex<HashMap<Query, Arc<Toolchain>>>,
}

impl Toolchains {
    /// The code of the error that this machine has no toolchain at all.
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

    /// The toolchain for a variant whose `toolchain` setting is `setting`. All the targets that one toolchain has get
    /// that one, so that a diff of two targets shows nothing else.
    pub fn get(&self, setting: Option<&str>, target: Option<Arch>, driver: AskDriver) -> Result<Arc<Toolchain>> {
        let general = self.remembered(setting, None, driver);
        let Some(arch) = target else { return general };
        if let Ok(general) = general
            && general.targets.contains(&arch)
            && !Needs::takes_cuda_12(arch)
        {
            return Ok(general);
        }
        self.remembered(setting, target, driver)
    }

    /// Makes the next [`Self::get`] search again, as it must after an install.
    pub fn forget_choices(&self) {
        lock(&self.chosen).clear();
    }

    fn remembered(&self, setting: Option<&str>, target: Option<Arch>, driver: AskDriver) -> Result<Arc<Toolchain>> {
        let mut chosen = lock(&self.chosen);
        let query = (setting.map(str::to_owned), target);
        if let Some(toolchain) = chosen.get(&query) {
            return Ok(toolchain.clone());
        }
        let mut toolchain = self.choose(setting, target, driver)?;
        if let Some(arch) = target {
            toolchain.chosen_for = Needs { target, driver: driver() };
            if Needs::takes_cuda_12(arch) {
                toolchain = self.with_disassembler_of_cuda_12(toolchain);
            }
        }
        Ok(chosen.entry(query).or_insert(toolchain.into()).clone())
    }

    /// The pin of the toolchain that [`Self::get`] gives.
    pub fn pin(&self, setting: Option<&str>, target: Option<Arch>, driver: AskDriver) -> Result<Pin> {
        Pin::of(&self.choose(setting, target, driver)?, &self.cache)
    }

    /// Every toolchain on this machine, in the order of the search.
    pub fn all(&self) -> impl Iterator<Item = Toolchain> {
        let named = self.named.iter().filter(|named| release_in(&named.text).is_none());
        let named =
            named.flat_map(|named| roots_in(&files::absolute(&named.text)).into_iter().map(|root| (root, named.by)));
        let explicit = self.setup.paths.get(&Tool::Ptxas).and_then(|ptxas| ptxas.ancestors().nth(2));
        let roots = named.chain(places::roots()).chain(explicit.map(|root| (root.into(), BY_EXPLICIT_PTXAS)));
        let mut seen = HashSet::new();
        let roots = roots.filter(move |(root, _)| seen.insert(root.canonicalize().ok()));
        roots.filter_map(|(root, reason)| Toolchain::open(&root, reason, &self.setup, &self.cache).ok())
    }

    fn choose(&self, setting: Option<&str>, target: Option<Arch>, driver: AskDriver) -> Result<Toolchain> {
        self.setup.check_paths()?;
        let by_setting = setting.map(|text| Named { text: text.into(), by: "the toolchain setting" });
        let named = by_setting.as_ref().or(self.named.as_ref());
        // The first pin is the base's. The others are for variants that name their toolchain.
        let mut pins = &self.setup.pins[..];
        if setting.is_none() && !pins.is_empty() {
            pins = &pins[..1];
        }
        let toolchain = if pins.is_empty() { self.best(named, target, driver)? } else { self.pinned(named, pins)? };
        Ok(Toolchain { is_named: named.is_some() || !pins.is_empty(), ..toolchain })
    }

    /// The first toolchain that `named` allows and that has the least against it.
    fn best(&self, named: Option<&Named>, target: Option<Arch>, driver: AskDriver) -> Result<Toolchain> {
        // One folder of NVIDIA's HPC SDK holds several releases.
        let driver_decides = named.is_none_or(|named| roots_in(&files::absolute(&named.text)).len() > 1);
        let mut seen = Vec::new();
        for toolchain in self.allowed(named)? {
            // Any driver that warpdial can use loads the code of CUDA 12.
            let asks_driver = driver_decides && toolchain.release > install::CUDA_12;
            let drawbacks = Drawbacks {
                is_lone_ptxas: named.is_none() && toolchain.is_lone_ptxas(),
                lacks_target: target.is_some_and(|target| !toolchain.targets.contains(&target)),
                is_too_new_for_driver: asks_driver
                    && !Needs { target, driver: driver() }.driver_loads(toolchain.release),
            };
            seen.push((drawbacks, toolchain));
            if drawbacks == Drawbacks::default() {
                break;
            }
        }
        let Some(best) = (0..seen.len()).min_by_key(|&index| seen[index].0) else {
            return Err(match named {
                Some(named) => self.not_installed(named),
                None => none_found(Needs { target, driver: driver() }),
            });
        };
        let mut toolchain = seen[best].1.clone();
        if let Some((drawbacks, first)) = seen[..best].iter().find(|(drawbacks, _)| !drawbacks.is_lone_ptxas) {
            let why = match target {
                Some(target) if drawbacks.lacks_target => format!("which does not assemble for {target}"),
                _ => "whose code the driver cannot load".into(),
            };
            let instead = format!("in place of CUDA {} in {}, {why}", first.release, first.root.display());
            toolchain.reason += &format!(", {instead}");
            // Which of warpdial's own installs suits the driver is no news.
            if drawbacks.lacks_target || first.reason != places::INSTALLED {
                let note = format!("CUDA {} is used {instead}; the toolchain setting chooses", toolchain.release);
                toolchain.remark = Some(Diagnostic::note(note).with_code(CODE));
            }
        }
        Ok(self.with_disassembler(toolchain))
    }

    /// The first toolchain that `named` allows and that matches one of `pins`.
    fn pinned(&self, named: Option<&Named>, pins: &[Pin]) -> Result<Toolchain> {
        let mut refused = Vec::new();
        // A pin by version alone may match a lone ptxas, which comes last here too.
        let whole = self.allowed(named)?.filter(|toolchain| !toolchain.is_lone_ptxas());
        for toolchain in whole.chain(self.allowed(named)?.filter(Toolchain::is_lone_ptxas)) {
            let mut toolchain = self.with_disassembler(toolchain);
            for pin in pins {
                let Some(difference) = pin.difference(&toolchain, &self.cache) else {
                    toolchain.reason += ", and it matches the pin";
                    return Ok(toolchain);
                };
                refused.push(difference);
            }
        }
        Err(match named {
            Some(named) if refused.is_empty() => self.not_installed(named),
            _ => pins[0].unmet(refused, named.map(|named| named.by)),
        })
    }

    fn allowed<'a>(&'a self, named: Option<&'a Named>) -> Result<Box<dyn Iterator<Item = Toolchain> + 'a>> {
        let Some(named) = named else {
            return Ok(Box::new(self.all()));
        };
        let Some(release) = release_in(&named.text) else {
            let folder = files::absolute(&named.text);
            let mut roots = roots_in(&folder);
            if roots.is_empty() {
                roots.push(folder);
            }
            let opened = roots.iter().map(|root| Toolchain::open(root, named.by, &self.setup, &self.cache));
            return Ok(Box::new(opened.collect::<Result<Vec<_>>>()?.into_iter()));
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
            Some(_) if install::releases().contains(&install::name_of(&named.text)) => {
                format!("run `warpdial toolchain install {}`", install::name_of(&named.text))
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

    /// The same toolchain with an nvdisasm that reads the code of Volta, or else with none.
    fn with_disassembler_of_cuda_12(&self, mut toolchain: Toolchain) -> Toolchain {
        if toolchain.setup.paths.contains_key(&Tool::Nvdisasm) {
            return toolchain;
        }
        let mut candidates = std::iter::once(toolchain.clone()).chain(self.all()).flat_map(|toolchain| {
            let beside_nvcc = layout::supplement(&toolchain.root).map(|folder| folder.join("bin/nvdisasm"));
            toolchain.tools.get(&Tool::Nvdisasm).cloned().into_iter().chain(beside_nvcc)
        });
        let old = candidates.find(|path| self.release_of(path).is_ok_and(|own| own <= install::CUDA_12));
        toolchain.tools.remove(&Tool::Nvdisasm);
        if let Some(path) = old {
            toolchain.tools.insert(Tool::Nvdisasm, path);
        }
        toolchain
    }

    fn release_of(&self, program: &Path) -> Result<Release> {
        let key = CacheKey::new("tools", &("release", program, Stamp::of(program)));
        let ask = || tool::program_version(program)?.parse::<Release>().map_err(Error::missing);
        self.cache.get_or_make(key, &Cancel::default(), |_| true, ask)
    }
}

fn none_found(needs: Needs) -> Error {
    let release = install::suited_to(needs).unwrap_or(install::DEFAULT);
    let argument = if release == install::DEFAULT { String::new() } else { format!(" {release}") };
    let message = format!(
        "no CUDA toolchain was found; run `warpdial toolchain install{argument}`, or name one with --toolchain"
    );
    let diagnostic = Diagnostic::error(message).with_code(Toolchains::NONE_FOUND);
    Error::new(Cause::Missing, Diagnostic { install: Some(release), ..diagnostic })
}

/// The release that `name` stands for, unless it is a folder. A folder called `13.0` is written `./13.0`, so that
/// what lies beside a project file cannot pass for an installed release.
pub fn release_in(name: &str) -> Option<Release> {
    if name.contains('/') { None } else { name.parse().ok() }
}

//! The project file: a source, its variants, and how to launch, tune and check them.

mod consent;
mod edit;
mod formulas;
pub mod import;
mod last_kernel;
mod launch_keys;
mod pin;
mod read;
mod rewrite;
mod unsaved;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::launch::Launch;
use crate::options::{Key, Settings, Value};
pub use crate::support::diagnostic::Consent;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::support::text;
use crate::toolchain::Setup;
pub use edit::{Edited, Edits};
pub use launch_keys::LaunchKeys;
pub use unsaved::wait_for_turn;

pub const SUFFIX: &str = ".warpdial.toml";
/// The newest format that this program reads, and the one that it writes. A file without a version is version 1.
pub const VERSION: i64 = 1;
/// The name of the variant with no settings of its own.
pub const BASE: &str = "base";
/// The key of the launch table, at the top and in a variant.
const LAUNCH: &str = "launch";

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Variant {
    pub name: String,
    /// These go over the base's settings.
    pub settings: Settings,
    /// These replace the keys of `[launch]`.
    #[serde(default, skip_serializing_if = "LaunchKeys::is_empty")]
    pub launch: LaunchKeys,
}

impl Variant {
    pub fn new(name: impl Into<String>, settings: Settings) -> Self {
        Self { name: name.into(), settings, launch: LaunchKeys::default() }
    }
}

/// One key of a sweep, with the values that it goes through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    pub key: Key,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Tune {
    pub vary: Vec<Axis>,
    pub require: Vec<Condition>,
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub text: String,
    pub line: Option<u32>,
}

/// Upper limits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    pub registers: Option<u32>,
    pub spill_bytes: Option<u32>,
    pub stack_bytes: Option<u32>,
    pub shared_bytes: Option<u32>,
    pub time_us: Option<f64>,
}

/// All paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Project {
    /// The project file, or where it would be.
    pub file: PathBuf,
    /// That file as it was read. `None` when there is none, or it was ignored.
    pub text: Option<String>,
    pub source: PathBuf,
    /// Further sources, to be linked with the first.
    pub link: Vec<PathBuf>,
    /// The file to compile in place of `source`, which it includes.
    pub through: Option<PathBuf>,
    /// May hold `{NAME}` for a parameter.
    pub kernel: Option<String>,
    pub include: Vec<PathBuf>,
    /// The command that its GPU lies behind.
    pub via: Option<String>,
    pub base: Settings,
    pub variants: Vec<Variant>,
    /// The base's launch. [`Self::launch_for`] gives any variant's.
    pub launch: Option<Launch>,
    /// The whole launch of each variant that has keys of its own, by its name.
    pub variant_launches: BTreeMap<String, Launch>,
    pub tune: Tune,
    pub budget: Budget,
    pub toolchain: Setup,
}

impl Project {
    /// Opens a project file, or a source and, if `beside` allows, the project file beside it.
    pub fn open(path: &Path, beside: bool) -> Result<Self> {
        let path = match std::path::absolute(path) {
            Ok(absolute) if absolute.to_str().is_some() => absolute,
            _ => {
                let why = "is not a usable path: it must be UTF-8 and not empty";
                return Err(Error::input(format!("`{}` {why}", path.display())));
            }
        };
        if files::has_extension(&path, &["toml"]) {
            return Self::parse(&path, files::read_text(&path)?);
        }
        let bare = Self { file: file_beside(&path), source: path.clone(), ..Self::default() };
        if !beside || !bare.file.exists() {
            return Ok(bare);
        }
        let project = Self::parse(&bare.file, files::read_text(&bare.file)?)?;
        // `k.ptx` beside `k.cu` is not what `k.warpdial.toml` describes.
        let describes_another =
            project.source.canonicalize().is_ok_and(|source| Some(source) != path.canonicalize().ok());
        if describes_another {
            return Ok(Self { file: format!("{}{SUFFIX}", path.display()).into(), ..bare });
        }
        Ok(Self { source: path, ..project })
    }

    /// The variant called `name`, which may be `base`.
    pub fn variant(&self, name: &str) -> Result<Variant> {
        if let Some(variant) = self.all_variants().find(|variant| variant.name == name) {
            return Ok(variant);
        }
        let names: Vec<_> = self.all_variants().map(|variant| variant.name).collect();
        let hint = text::did_you_mean(name, names.iter().map(String::as_str));
        let way_out = if hint.is_empty() { format!("; the variants are: {}", names.join(", ")) } else { hint };
        Err(Error::input(format!("no variant is named `{name}`{way_out}")))
    }

    /// `base`, then the named ones.
    pub fn all_variants(&self) -> impl Iterator<Item = Variant> {
        std::iter::once(Variant::new(BASE, Settings::default())).chain(self.variants.iter().cloned())
    }
}

/// `k.cu.warpdial.toml` if it exists, else `k.warpdial.toml`.
fn file_beside(source: &Path) -> PathBuf {
    let exact = PathBuf::from(format!("{}{SUFFIX}", source.display()));
    if exact.exists() { exact } else { source.with_extension(&SUFFIX[1..]) }
}

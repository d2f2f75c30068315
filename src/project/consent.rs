//! A file from someone else may name programs to run only once the user has agreed to exactly those.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::Project;
use crate::options::{self, Key, Settings, Value};
use crate::support::diagnostic::{Cause, Consent, Diagnostic, Error, Result};
use crate::support::hash::ContentHash;
use crate::support::sync::lock;
use crate::support::{files, text};
use crate::toolchain;

const RECORD_VERSION: u32 = 1;

/// What was granted in this process, which holds even where the data folder cannot be written.
static GRANTED: Mutex<BTreeSet<(PathBuf, String)>> = Mutex::new(BTreeSet::new());

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    file: String,
    granted: BTreeSet<String>,
}

impl Project {
    pub fn consent(&self) -> Consent {
        let mut wishes = wishes_of(&self.base);
        for variant in &self.variants {
            wishes.extend(wishes_of(&variant.settings));
        }
        for axis in &self.tune.vary {
            wishes.extend(axis.values.iter().filter_map(|value| wish_for_setting(&axis.key, value)));
        }
        let setup = &self.toolchain;
        wishes.extend(setup.paths.iter().map(|(tool, path)| format!("run {} as {tool}", path.display())));
        wishes.extend(setup.env.iter().map(|(name, value)| format!("set {name}={value} for every tool")));
        wishes.extend(setup.flags.iter().filter_map(|(tool, flags)| wish_for_flags(tool.key(), flags)));
        Consent { file: self.file.clone(), wishes }
    }

    /// This is apart from the rest, since it needs no consent where another GPU has been chosen.
    pub fn wish_for_via(&self) -> Option<String> {
        match self.via.as_deref() {
            None | Some("local") => None,
            Some(via) => Some(format!("run `{via}` to reach a GPU")),
        }
    }
}

fn wishes_of(settings: &Settings) -> BTreeSet<String> {
    settings.entries().filter_map(|(key, value)| wish_for_setting(key, value)).collect()
}

fn wish_for_setting(key: &Key, value: &Value) -> Option<String> {
    if let (Some(tool), Value::List(flags)) = (key.raw_tool(), value) {
        return wish_for_flags(tool.name(), flags);
    }
    if *key == Key::TOOLCHAIN && toolchain::release_in(&value.to_string()).is_none() {
        return Some(format!("run the tools in {value}"));
    }
    None
}

fn wish_for_flags(tool: &str, flags: &[String]) -> Option<String> {
    if options::is_harmless(flags) {
        return None;
    }
    Some(format!("give {tool} the flags {}", text::shell_line(flags)))
}

impl Consent {
    /// The code of the error that [`Self::grant`] mends.
    const NEEDED: &str = "consent";

    /// What these settings want, which come from `file`.
    pub fn for_settings(file: &Path, settings: &Settings) -> Self {
        Self { file: file.into(), wishes: wishes_of(settings) }
    }

    /// What `error` asks for. Granting that grants what the user was shown, whatever the file says by now.
    pub fn asked_by(error: &Error) -> Option<Self> {
        error.first()?.consent.as_deref().cloned()
    }

    /// Fails with the code [`Self::NEEDED`] and the wishes that have not been granted.
    pub fn check(&self) -> Result<()> {
        if self.wishes.is_empty() {
            return Ok(());
        }
        let mut wishes = &self.wishes - &self.stored();
        let granted_here = lock(&GRANTED);
        wishes.retain(|wish| !granted_here.contains(&(self.file.clone(), wish.clone())));
        if wishes.is_empty() {
            return Ok(());
        }
        let message = "this file could run a program of its choosing, so it needs your consent; if you trust it, pass \
                       --trust once. It wants to:";
        let mut asking = Diagnostic::error(message).with_code(Self::NEEDED).at(&self.file, None);
        asking.context = wishes.iter().map(|wish| format!("  {wish}")).collect();
        asking.consent = Some(Box::new(Self { file: self.file.clone(), wishes }));
        Err(Error::new(Cause::Input, asking))
    }

    /// An error means only that the next run will ask again.
    pub fn grant(&self) -> Result<()> {
        let wishes = self.wishes.iter().map(|wish| (self.file.clone(), wish.clone()));
        lock(&GRANTED).extend(wishes);
        let granted = &self.stored() | &self.wishes;
        let record = Record { version: RECORD_VERSION, file: self.file.to_string_lossy().into(), granted };
        files::write_record(&self.record_path(), &record)
    }

    fn stored(&self) -> BTreeSet<String> {
        let bytes = std::fs::read(self.record_path()).unwrap_or_default();
        match serde_json::from_slice::<Record>(&bytes) {
            Ok(record) if record.version == RECORD_VERSION => record.granted,
            _ => BTreeSet::new(),
        }
    }

    fn record_path(&self) -> PathBuf {
        let file = files::canonical(&self.file);
        let name = ContentHash::of_bytes(file.as_os_str().as_bytes());
        files::data_folder().join("consents").join(format!("{name}.json"))
    }
}

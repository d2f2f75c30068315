//! What the flags of any compiler come to: macros, folders, settings, raw flags, and flags that were dropped.

use std::path::{Path, PathBuf};

use super::command::flags_with_values;
use super::place::Place;
use super::{Compiler, Dropped, Imported, clang};
use crate::options::{self, Assignment, Key, MacroHead, NvccFlag, RawTool, Value};
use crate::support::diagnostic::{Error, Result};
use crate::support::files::{self, Stamp};

/// An options file may name another. One that is read more often than this is taken to lead back to itself.
const MOST_READS_OF_AN_OPTIONS_FILE: usize = 16;
/// These steer only ptxas's messages, which warpdial needs as they are.
const UNRELATED_TO_PTXAS: [&str; 6] = ["-v", "--verbose", "-w", "--disable-warnings", "-Werror", "--warning-as-error"];

pub(super) const NOT_HERE: &str = "this machine has no such file or folder";
pub(super) const UNEXPANDED: &str = "warpdial expands no variable and runs no command; write its value in its place";

const SEARCHED_SOONER: &str =
    "it is searched as a plain -I, and may hide a header of the same name that the build takes";

pub(super) struct Reader {
    pub imported: Imported,
    pub place: Place,
    /// These are searched after those of `-I`, wherever they stand in the command.
    system_folders: Vec<PathBuf>,
    /// The build searches these first, for quoted names only.
    quote_folders: Vec<PathBuf>,
    /// The build searches these even after the host's own.
    last_folders: Vec<PathBuf>,
    pub late_macros: Vec<clang::Flag>,
    pub for_ptxas: Vec<String>,
}

impl Reader {
    pub fn new(compiler: Compiler, place: Place) -> Self {
        Self {
            imported: Imported::empty(compiler),
            place,
            system_folders: vec![],
            quote_folders: vec![],
            last_folders: vec![],
            late_macros: vec![],
            for_ptxas: vec![],
        }
    }

    pub fn drop(&mut self, flag: impl Into<String>, why: &'static str) {
        self.imported.dropped.push(Dropped { flag: flag.into(), why: why.into() });
    }

    pub fn keep_raw(&mut self, tool: RawTool, flag: impl Into<String>) {
        let settings = &mut self.imported.settings;
        settings.set(&Key::raw(tool), Value::List([settings.raw_flags(tool), &[flag.into()]].concat()));
    }

    /// Takes a setting that is written `KEY=VALUE`, or drops the `flag` that it stands for if there is no such value.
    pub fn set(&mut self, setting: &str, flag: &str) {
        match Assignment::parse(setting) {
            Ok(Assignment { key, value }) => self.imported.settings.set(&key, value),
            Err(_) => self.drop(flag, "warpdial's option for it takes no such value"),
        }
    }

    /// The words of an options file, as `split` finds them.
    pub fn options_file(&mut self, name: &str, split: fn(&str) -> Result<Vec<String>>) -> Result<Vec<String>> {
        let path = self.place.resolve(name);
        self.imported.options_files.push((path.clone(), Stamp::of(&path)));
        let reads = self.imported.options_files.iter().filter(|(read, _)| *read == path).count();
        if reads > MOST_READS_OF_AN_OPTIONS_FILE {
            return Err(Error::input("this options file includes itself").at(&path, None));
        }
        if self.place.moved.is_some() && !path.exists() {
            self.drop(format!("the options file {name}"), NOT_HERE);
            return Ok(vec![]);
        }
        split(&files::read_text(&path)?).map_err(|error| error.at(&path, None))
    }

    pub fn define(&mut self, definition: &str) -> Result<()> {
        let Assignment { key, value } = Assignment::define(definition)?;
        self.forget(without_parameters(key.short()));
        self.imported.settings.set(&key, value);
        Ok(())
    }

    pub fn undefine(&mut self, name: &str) {
        self.forget(name);
        // Any other name is not defined unless the command defines it, as PyTorch's do with `__CUDA_NO_*`.
        let may_be_built_in = name.starts_with('_') || name.starts_with("CUDA_") || ["linux", "unix"].contains(&name);
        if may_be_built_in && !name.starts_with("__CUDA_NO_") {
            self.keep_raw(RawTool::Nvcc, format!("-U{name}"));
        }
    }

    /// Takes back all that the command has said of a macro so far.
    fn forget(&mut self, name: &str) {
        let mut raw = self.imported.settings.raw_flags(RawTool::Nvcc).to_vec();
        raw.retain(|flag| flag.strip_prefix("-U") != Some(name));
        self.imported.settings = self.imported.settings.filtered(|key, _| {
            key.define_name().map(without_parameters) != Some(name) && key.raw_tool() != Some(RawTool::Nvcc)
        });
        for flag in raw {
            self.keep_raw(RawTool::Nvcc, flag);
        }
    }

    pub fn include(&mut self, folder: &str) {
        let path = self.folder(folder);
        self.imported.include.extend(path);
    }

    pub fn system_include(&mut self, folder: &str) {
        let path = self.folder(folder);
        self.system_folders.extend(path);
    }

    pub fn quote_include(&mut self, folder: &str) {
        let path = self.folder(folder);
        self.quote_folders.extend(path);
    }

    pub fn last_include(&mut self, folder: &str) {
        let path = self.folder(folder);
        self.last_folders.extend(path);
    }

    fn folder(&mut self, written: &str) -> Option<PathBuf> {
        let path = self.place.resolve(written);
        // Another CUDA's headers would clash with the toolchain's own.
        let is_cuda = path.join("crt/host_defines.h").exists() || path.join("../crt/host_defines.h").exists();
        if is_cuda || path == Path::new("/usr/include") {
            return None;
        }
        if !path.exists() && (written.contains(['$', '`']) || written.starts_with('~')) {
            self.drop(format!("-I{written}"), UNEXPANDED);
            return None;
        }
        // Ordinary builds name folders that do not exist, and the toolchain makes up for a missing CUDA.
        if !path.exists() && self.place.moved.is_some() && !written.contains("/cuda") {
            self.drop(format!("-I{written}"), NOT_HERE);
        }
        Some(path)
    }

    pub fn pre_include(&mut self, header: &str) {
        let path = self.place.resolve(header);
        let is_placed = path.exists() || Path::new(header).is_absolute();
        let header = if is_placed { path.to_string_lossy() } else { header.into() };
        self.keep_raw(RawTool::Nvcc, format!("--pre-include={}", NvccFlag::escape(&header)));
    }

    pub fn finish(mut self) -> Imported {
        self.take_ptxas_flags();
        self.follow_nvcc_in_clashes();
        self.order_folders();
        self.imported
    }

    fn order_folders(&mut self) {
        // A folder that is named both ways is searched in its place among the system's.
        let mut folders = std::mem::take(&mut self.imported.include);
        folders.retain(|folder| !self.system_folders.contains(folder));
        folders.append(&mut self.system_folders);
        let host = PathBuf::from("/usr/include");
        let [quoted, last] = [&mut self.quote_folders, &mut self.last_folders].map(std::mem::take);
        for folder in &quoted {
            let mut hidden = folders.iter().chain(&last).chain([&host]).take_while(|other| *other != folder);
            if hidden.any(|other| have_namesakes(folder, other)) {
                self.drop(format!("-iquote {}", folder.display()), SEARCHED_SOONER);
            }
        }
        for folder in last.iter().filter(|folder| have_namesakes(folder, &host)) {
            self.drop(format!("-idirafter {}", folder.display()), SEARCHED_SOONER);
        }
        for folder in quoted.iter().chain(&folders).chain(&last) {
            if !self.imported.include.contains(folder) {
                self.imported.include.push(folder.clone());
            }
        }
    }

    fn take_ptxas_flags(&mut self) {
        let words = std::mem::take(&mut self.for_ptxas);
        for words in flags_with_values(&words) {
            let flag = words.join("=");
            // nvcc puts its own flag for these after the user's, and the last one counts.
            let is_overruled = match words[0].trim_start_matches('-').split('=').next() {
                Some("maxrregcount") => self.imported.settings.get(&Key::MAX_REGISTERS).is_some(),
                Some("fmad") => !self.imported.settings.is_on(&Key::FMAD),
                _ => false,
            };
            if is_overruled || UNRELATED_TO_PTXAS.contains(&flag.as_str()) {
                continue;
            }
            match Assignment::parse(&format!("-Xptxas={flag}")) {
                Ok(Assignment { key, value }) if key.is_assembler_only() => self.imported.settings.set(&key, value),
                _ => self.keep_raw(RawTool::Ptxas, flag),
            }
        }
    }

    /// warpdial refuses a setting that has no effect beside another, but a build may well have both flags.
    fn follow_nvcc_in_clashes(&mut self) {
        let settings = &mut self.imported.settings;
        if !settings.is_on(&Key::DEBUG) {
            settings.remove(&Key::DEBUG_OPTIMIZE);
        } else if !settings.is_on(&Key::DEBUG_OPTIMIZE) {
            settings.remove(&Key::FAST_COMPILE);
            if settings.get(&Key::PTXAS_OPT_LEVEL) == Some(&Value::Int(0)) {
                settings.remove(&Key::PTXAS_OPT_LEVEL);
            }
        }
        // Only at this level does the line info that warpdial adds by default change the code.
        if settings.get(&Key::FAST_COMPILE) == Some(&"max".into()) && settings.get(&Key::LINE_INFO).is_none() {
            settings.set(&Key::LINE_INFO, false);
        }
        // As raw flags the others reach ptxas, which then decides as it does in the build.
        while let Some(key) = options::clashing_assembler_option(&self.imported.settings) {
            let flags = options::assembler_flags(&self.imported.settings.filtered(|other, _| *other == key));
            self.imported.settings.remove(&key);
            for flag in flags {
                self.keep_raw(RawTool::Ptxas, flag);
            }
        }
    }
}

/// Whether some file or folder directly in `a` has a namesake in `b`.
fn have_namesakes(a: &Path, b: &Path) -> bool {
    a.read_dir().into_iter().flatten().flatten().any(|entry| b.join(entry.file_name()).exists())
}

fn without_parameters(head: &str) -> &str {
    MacroHead::read(head).name
}

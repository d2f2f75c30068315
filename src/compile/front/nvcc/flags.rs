//! Sorting a variant's flags for nvcc into those for the host's preprocessor and those for nvcc itself.

use std::path::PathBuf;

use crate::compile::VariantSpec;
use crate::options::{NvccFlag, RawTool};
use crate::source::Snapshot;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
use crate::toolchain::Tool;

/// An options file may name another.
const MAX_OPTIONS_FILE_DEPTH: usize = 16;

/// Paths in flags are relative to the working folder, and absolute here.
#[derive(Default)]
pub struct Flags {
    /// The `-D` and `-U` flags.
    pub macros: Vec<String>,
    pub folders: Vec<PathBuf>,
    /// The headers to include before the source.
    pub first: Vec<PathBuf>,
    /// The raw flags that are left for nvcc.
    pub raw: Vec<String>,
}

impl Flags {
    pub fn new(spec: &VariantSpec) -> Result<Self> {
        let mut words = spec.toolchain.prepended(Tool::Nvcc).to_vec();
        for (name, value) in spec.settings.defines() {
            words.push(NvccFlag::escape(&format!("-D{name}={value}")));
        }
        words.extend_from_slice(spec.settings.raw_flags(RawTool::Nvcc));
        let mut flags = Self { folders: spec.input.include.clone(), ..Self::default() };
        flags.take(&words, &spec.snapshot, 0)?;
        Ok(flags)
    }

    fn take(&mut self, words: &[String], snapshot: &Snapshot, depth: usize) -> Result<()> {
        for flag in NvccFlag::all(words) {
            let items = flag.items();
            match flag.name.as_str() {
                "--define-macro" => self.macros.extend(items.iter().map(|item| format!("-D{item}"))),
                "--undefine-macro" => self.macros.extend(items.iter().map(|item| format!("-U{item}"))),
                "--include-path" | "--system-include" => self.folders.extend(items.iter().map(files::absolute)),
                "--pre-include" => {
                    for name in items {
                        self.first.push(self.find_header(&name, snapshot));
                    }
                }
                "--options-file" => {
                    for name in items {
                        self.take_options_file(files::absolute(&name), snapshot, depth + 1)?;
                    }
                }
                "--ptxas-options" => {
                    let message = format!("`{}` would not reach the assembler; its flags go in raw.ptxas", flag.word());
                    return Err(Error::input(message));
                }
                _ => self.raw.push(fit_for_shell(&flag)?),
            }
        }
        Ok(())
    }

    /// The file is read here and not by nvcc, so that its flags are held to the same rules as any others.
    fn take_options_file(&mut self, path: PathBuf, snapshot: &Snapshot, depth: usize) -> Result<()> {
        if depth > MAX_OPTIONS_FILE_DEPTH {
            return Err(Error::input("this options file includes itself").at(&path, None));
        }
        let text = snapshot.text(&path)?;
        self.take(&NvccFlag::words_of_file(&text), snapshot, depth).map_err(|e| e.at(&path, None))
    }

    /// A header that is in none of the user's folders is left to the compiler's own search.
    fn find_header(&self, name: &str, snapshot: &Snapshot) -> PathBuf {
        let mut places =
            std::iter::once(files::absolute(name)).chain(self.folders.iter().map(|folder| folder.join(name)));
        places.find(|path| snapshot.file(path).is_ok()).unwrap_or(name.into())
    }
}

fn fit_for_shell(flag: &NvccFlag) -> Result<String> {
    let word = flag.word();
    // Only a flag that is meant to pass several on may hold a space.
    let is_special =
        |c: &char| "$`;&|<>\\\"'".contains(*c) || c.is_control() || (*c == ' ' && !flag.name.ends_with("-options"));
    match word.chars().find(is_special) {
        Some(c) => Err(Error::input(format!(
            "raw.nvcc: nvcc would hand the {c:?} in `{word}` to a shell; leave it out, or use define.NAME or -I, which take any text"
        ))),
        None => Ok(word),
    }
}

//! A file's flags from its own build: known ones become typed settings, and the rest stay raw.

mod database;

use std::path::{Path, PathBuf};

use crate::options::{self, DEFINE, NvccFlag, Settings, Value};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
pub use database::{Entry, FILE_NAME, find, read};

/// An options file may name another.
const MAX_OPTIONS_FILES: usize = 16;

/// Flags that have no bearing on the device code: they choose phases, name outputs, link, or steer messages.
const UNRELATED: &str = "\
    -c --compile -cubin --cubin -ptx --ptx -fatbin --fatbin -cuda -E --preprocess -dw --device-w -dlink --device-link -link \
    -lib -run --run -shared --shared -dlto -lto -M -MM -MD -MMD -MP --generate-dependencies-with-compile -g --debug -pg -v \
    --verbose -dryrun --dryrun -keep --keep -save-temps --save-temps -res-usage --resource-usage -src-in-ptx \
    --source-in-ptx -forward-unknown-to-host-compiler --forward-unknown-to-host-compiler -forward-unknown-to-host-linker \
    -forward-unknown-opts -w --disable-warnings -pthread -pipe -pedantic --x --machine --output-file --output-directory \
    --dependency-output --dependency-target-name --library --library-path --cudart --cudadevrt --optimize --linker-options \
    --archive-options --nvlink-options --fatbin-options --threads --keep-dir --time --compress-mode --Werror \
    --frandom-seed --default-stream --archiver-binary";
const UNRELATED_TO_PTXAS: &str = "-v --verbose -w -Werror --warning-as-error";

/// Paths are absolute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Imported {
    /// Without `arch`, since a build may have several.
    pub settings: Settings,
    pub include: Vec<PathBuf>,
    pub targets: Vec<Arch>,
    /// A command of another compiler gives macros, folders and targets only.
    is_foreign: bool,
}

impl Imported {
    /// Reads a command as it was pasted, or its flags alone. Its paths are relative to `folder`.
    pub fn from_line(line: &str, folder: &Path) -> Result<Self> {
        Self::from_words(&words(line)?, folder)
    }

    fn from_words(words: &[String], folder: &Path) -> Result<Self> {
        // Before the compiler may stand a prompt, `cd build &&`, variables or ccache.
        let flags_start = words.iter().position(|word| word.starts_with(['-', '@'])).unwrap_or(words.len());
        let is_compiler = |word: &String, name: &str| files::name(Path::new(word)).starts_with(name);
        let nvcc = words.iter().position(|word| is_compiler(word, "nvcc"));
        let is_foreign = nvcc.is_none()
            && words[..flags_start]
                .iter()
                .any(|word| ["clang", "g++", "gcc", "c++", "cc"].iter().any(|name| is_compiler(word, name)));
        let folder = match words {
            [cd, there, ..] if cd == "cd" => folder.join(there),
            _ => folder.into(),
        };
        let own = words[nvcc.map_or(flags_start, |at| at + 1)..]
            .split(|word| ["&&", "||", "|", ";"].contains(&word.as_str()))
            .next();
        if words.is_empty() {
            return Err(Error::input("the command is empty"));
        }
        let mut imported = Self { is_foreign, ..Self::default() };
        imported.take_all(own.unwrap_or_default(), &folder, &mut 0)?;
        Ok(imported)
    }

    fn take_all(&mut self, words: &[String], folder: &Path, files_read: &mut usize) -> Result<()> {
        for flag in NvccFlag::all(words) {
            let named = match flag.name.strip_prefix('@') {
                Some(file) => vec![file.to_owned()],
                None if flag.name == "--options-file" => flag.items(),
                None => {
                    self.take(&flag, folder)?;
                    continue;
                }
            };
            for path in named.iter().map(|name| folder.join(name)) {
                *files_read += 1;
                if *files_read > MAX_OPTIONS_FILES {
                    return Err(Error::input("this options file includes itself").at(&path, None));
                }
                self.take_all(
                    &self::words(&files::read_text(&path)?).map_err(|e| e.at(&path, None))?,
                    folder,
                    files_read,
                )?;
            }
        }
        Ok(())
    }

    fn take(&mut self, flag: &NvccFlag, folder: &Path) -> Result<()> {
        let items = flag.items();
        match flag.name.as_str() {
            "--define-macro" => items
                .iter()
                .try_for_each(|item| options::definition(item).map(|(key, value)| self.settings.set(&key, value)))?,
            // PyTorch's builds undo their own macros this way. Others of them are the compiler's.
            "--undefine-macro" => {
                for name in items {
                    if self.settings.remove(&format!("{DEFINE}{name}")).is_none() && !name.starts_with("__CUDA_NO_") {
                        self.keep_raw("raw.nvcc", format!("-U{name}"));
                    }
                }
            }
            "--include-path" | "--system-include" => {
                // Another CUDA's headers would clash with the toolchain's own.
                let is_cuda = |path: &PathBuf| {
                    path.join("crt/host_defines.h").exists() || path.join("../crt/host_defines.h").exists()
                };
                for path in items
                    .iter()
                    .map(|item| folder.join(item))
                    .filter(|path| !is_cuda(path) && path != Path::new("/usr/include"))
                {
                    if !self.include.contains(&path) {
                        self.include.push(path);
                    }
                }
            }
            "--pre-include" => {
                for item in items {
                    let path = Some(folder.join(&item))
                        .filter(|path| path.exists())
                        .map_or(item, |path| path.to_string_lossy().into());
                    self.keep_raw("raw.nvcc", format!("--pre-include={}", NvccFlag::escape(&path)));
                }
            }
            name if ["--gpu-architecture", "--gpu-code", "--generate-code", "--cuda-gpu-arch=", "--offload-arch="]
                .iter()
                .any(|start| name.starts_with(start)) =>
            {
                let word = flag.word();
                let names = word
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .filter(|name| name.starts_with("sm_") || name.starts_with("compute_"));
                self.targets.extend(names.filter_map(|name| name.parse::<Arch>().ok()));
            }
            "--compiler-options" => {
                let words: Vec<_> =
                    items.iter().flat_map(|item| item.trim_matches('"').split([',', ' '])).map(str::to_owned).collect();
                for flag in NvccFlag::all(&words).iter().filter(|flag| !flag.name.is_empty() && !is_unrelated(flag)) {
                    match flag.name.as_str() {
                        "--define-macro" | "--undefine-macro" | "--include-path" | "--system-include"
                        | "--pre-include" => self.take(flag, folder)?,
                        _ => self.keep_raw("raw.nvcc", format!("-Xcompiler={}", flag.word())),
                    }
                }
            }
            "--ptxas-options" => {
                self.take_for_ptxas(items.iter().flat_map(|item| item.trim_matches('"').split([',', ' '])).collect())
            }
            _ if is_unrelated(flag) || !flag.name.starts_with('-') => {}
            _ => match options::assignment(&flag.word()) {
                Ok((key, value)) if !key.starts_with("ptxas.") && (key == "std" || !self.is_foreign) => {
                    self.settings.set(&key, value)
                }
                _ if self.is_foreign => {}
                _ if flag.name == "--compiler-bindir" && items.iter().any(|path| path.contains('/')) => {
                    self.keep_raw("raw.nvcc", format!("-ccbin={}", folder.join(&items[0]).display()));
                }
                _ => self.keep_raw("raw.nvcc", flag.word()),
            },
        }
        Ok(())
    }

    fn take_for_ptxas(&mut self, words: Vec<&str>) {
        // A word without a dash is the value of the flag before it.
        for words in words.chunk_by(|_, next| !next.starts_with('-')) {
            let flag = words.iter().copied().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("=");
            match options::assignment(&format!("-Xptxas={flag}")) {
                _ if flag.is_empty() || UNRELATED_TO_PTXAS.split(' ').any(|name| name == flag) => {}
                Ok((key, value)) if key.starts_with("ptxas.") => self.settings.set(&key, value),
                _ => self.keep_raw("raw.ptxas", flag),
            }
        }
    }

    fn keep_raw(&mut self, key: &str, flag: String) {
        self.settings.set(key, Value::List([self.settings.list(key), &[flag]].concat()));
    }

    /// The build's target that suits the attached GPU. Without one, that which suits the default, or else its newest.
    pub fn target(&self, attached: Option<Arch>) -> Option<Arch> {
        let of_number =
            |wanted: Arch| self.targets.iter().filter(|target| target.number == wanted.number).max().copied();
        // CMake's default is a target that no supported CUDA has.
        let newest = || self.targets.iter().filter(|target| target.number >= 75).max().copied();
        attached.map_or_else(|| of_number(Arch::DEFAULT).or_else(newest), of_number)
    }
}

pub fn words(line: &str) -> Result<Vec<String>> {
    // A line from a web page may have no-break spaces.
    let words = shlex::split(&line.replace('\u{a0}', " ").replace("\r\n", "\n").replace("\\\n", " "));
    words.ok_or_else(|| Error::input("the command has a quote that is not closed"))
}

/// Also the host compiler's own flags for warnings and code generation, which nvcc is often told to pass on.
fn is_unrelated(flag: &NvccFlag) -> bool {
    let name = flag.name.as_str();
    let is_for_host = ["-W", "--W", "-f", "-g"].iter().any(|start| name.starts_with(start))
        && !name.ends_with("signed-char")
        && !name.starts_with("-fplugin");
    (is_for_host && options::assignment(name).is_err()) || UNRELATED.split_whitespace().any(|known| known == name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(line: &str) -> Imported {
        Imported::from_line(line, Path::new("/b")).unwrap()
    }

    #[test]
    fn known_flags_become_settings_and_the_rest_stay_raw() {
        let imported = read(
            r#"ccache /opt/cuda/bin/nvcc -forward-unknown-to-host-compiler -DA -D B=2,C=\"x,y\" -DGONE -UGONE -I../inc \
            -isystem=/sys -O3 -g -std=c++20 "--generate-code=arch=compute_80,code=[compute_80,sm_80]" -gencode arch=compute_90a,code=sm_90a
            -use_fast_math --expt-relaxed-constexpr -maxrregcount 64 -Xptxas -v,-dlcm=cg,--warn-on-spills -Xptxas "-O 2" -fPIC
            -Xcompiler=-fPIC,-Wall,-march=native,-DH -Werror all-warnings -include pre.h --no-exceptions -MD -MT k.o -x cu -dc k.cu -o k.o && ./run -G"#,
        );
        let expected = "A=1 B=2 C=\"x,y\" H=1 fast_math max_registers=64 ptxas.load_cache=cg ptxas.opt_level=2 \
                        raw.nvcc=--pre-include=pre.h --no-exceptions raw.ptxas=--warn-on-spills relaxed_constexpr relocatable std=c++20";
        assert_eq!(imported.settings.to_string(), expected);
        assert_eq!(imported.include, [Path::new("/b/../inc"), Path::new("/sys")]);
        let target = |attached: &str| imported.target(attached.parse().ok()).map(|arch| arch.to_string());
        assert_eq!(
            [target(""), target("sm_80"), target("sm_120")],
            [Some("sm_90a".into()), Some("sm_80".into()), None]
        );
    }

    #[test]
    fn another_compiler_s_own_flags_are_left_out() {
        let imported = read("clang++ -x cuda --cuda-gpu-arch=sm_86 --cuda-path=/c -DN=1 -std=gnu++20 -c k.cu");
        assert_eq!(
            (imported.settings.to_string(), imported.target(None)),
            ("N=1 std=c++20".into(), "sm_86".parse().ok())
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_line_is_read_or_refused(line in "((nvcc|cd|-D|-U|-I|-ccbin|-Xptxas|-Xcompiler|-arch|-O|-include|&&|')[ =,]?\\PC{0,3} ?){0,6}") {
            if let Ok(imported) = Imported::from_line(&line, Path::new("/b")) {
                prop_assert!(imported.include.iter().all(|folder| folder.is_absolute()));
            }
        }
    }
}

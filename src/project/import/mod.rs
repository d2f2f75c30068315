//! A file's flags from its own build: known ones become typed settings, and the rest stay raw.

mod database;

use std::path::{Path, PathBuf};

use crate::options::{Assignment, Key, NvccFlag, RawTool, Settings, Value};
use crate::support::arch::Arch;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;
pub use database::{Entry, FILE_NAME, places, read};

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

const HOST_COMPILERS: [&str; 5] = ["clang", "g++", "gcc", "c++", "cc"];
const TARGET_FLAGS: [&str; 5] =
    ["--gpu-architecture", "--gpu-code", "--generate-code", "--cuda-gpu-arch=", "--offload-arch="];
const PREPROCESSOR_FLAGS: [&str; 5] =
    ["--define-macro", "--undefine-macro", "--include-path", "--system-include", "--pre-include"];

/// Paths are absolute.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Imported {
    /// They leave out `arch`, since a build may have several targets.
    pub settings: Settings,
    pub include: Vec<PathBuf>,
    pub targets: Vec<Arch>,
    pub options_files: Vec<PathBuf>,
    /// A command of another compiler gives macros, folders and targets only.
    is_foreign: bool,
}

impl Imported {
    /// Reads a command as it was pasted, or its flags alone. Its paths are relative to `folder`.
    pub fn from_line(line: &str, folder: &Path) -> Result<Self> {
        Self::from_words(&words(line)?, folder)
    }

    fn from_words(words: &[String], folder: &Path) -> Result<Self> {
        if words.is_empty() {
            return Err(Error::input("the command is empty"));
        }
        // Before the compiler may stand a prompt, `cd build &&`, variables or ccache.
        let flags_start = words.iter().position(|word| word.starts_with(['-', '@'])).unwrap_or(words.len());
        let is_program = |word: &String, name: &str| files::name(Path::new(word)).starts_with(name);
        let is_host_compiler = |word| HOST_COMPILERS.iter().any(|name| is_program(word, name));
        let (arguments, is_foreign) = match words.iter().position(|word| is_program(word, "nvcc")) {
            Some(nvcc) => (&words[nvcc + 1..], false),
            None => (&words[flags_start..], words[..flags_start].iter().any(is_host_compiler)),
        };
        let next_command = arguments.iter().position(|word| ["&&", "||", "|", ";"].contains(&word.as_str()));
        let folder = match words {
            [cd, there, ..] if cd == "cd" => folder.join(there),
            _ => folder.into(),
        };
        let mut imported = Self { is_foreign, ..Self::default() };
        imported.take_all(&arguments[..next_command.unwrap_or(arguments.len())], &folder)?;
        Ok(imported)
    }

    fn take_all(&mut self, words: &[String], folder: &Path) -> Result<()> {
        for flag in NvccFlag::all(words) {
            if let Some(name) = flag.name.strip_prefix('@') {
                self.take_options_file(name, folder)?;
            } else if flag.name == "--options-file" {
                for name in flag.items() {
                    self.take_options_file(&name, folder)?;
                }
            } else {
                self.take(&flag, folder)?;
            }
        }
        Ok(())
    }

    fn take_options_file(&mut self, name: &str, folder: &Path) -> Result<()> {
        let path = folder.join(name);
        self.options_files.push(path.clone());
        if self.options_files.len() > MAX_OPTIONS_FILES {
            return Err(Error::input("this options file includes itself").at(&path, None));
        }
        let words = words(&files::read_text(&path)?).map_err(|error| error.at(&path, None))?;
        self.take_all(&words, folder)
    }

    fn take(&mut self, flag: &NvccFlag, folder: &Path) -> Result<()> {
        match flag.name.as_str() {
            name if PREPROCESSOR_FLAGS.contains(&name) => {
                for item in flag.items() {
                    self.take_for_preprocessor(name, &item, folder)?;
                }
            }
            name if TARGET_FLAGS.iter().any(|start| name.starts_with(start)) => self.take_targets(&flag.word()),
            "--compiler-options" => self.take_for_host(&passed_on(flag), folder)?,
            "--ptxas-options" => self.take_for_ptxas(&passed_on(flag)),
            name if is_unrelated(flag) || !name.starts_with('-') => {}
            _ => self.take_option(flag, folder),
        }
        Ok(())
    }

    fn take_for_preprocessor(&mut self, flag_name: &str, item: &str, folder: &Path) -> Result<()> {
        let path = folder.join(item);
        match flag_name {
            "--define-macro" => {
                let Assignment { key, value } = Assignment::define(item)?;
                self.settings.set(&key, value);
            }
            "--undefine-macro" => {
                // PyTorch's builds undo their own macros this way. Others of them are the compiler's.
                if self.settings.remove(&Key::define(item)).is_none() && !item.starts_with("__CUDA_NO_") {
                    self.keep_raw(RawTool::Nvcc, format!("-U{item}"));
                }
            }
            "--pre-include" => {
                let header = if path.exists() { path.to_string_lossy() } else { item.into() };
                self.keep_raw(RawTool::Nvcc, format!("--pre-include={}", NvccFlag::escape(&header)));
            }
            _ => {
                // Another CUDA's headers would clash with the toolchain's own.
                let is_cuda = path.join("crt/host_defines.h").exists() || path.join("../crt/host_defines.h").exists();
                if !is_cuda && path != Path::new("/usr/include") && !self.include.contains(&path) {
                    self.include.push(path);
                }
            }
        }
        Ok(())
    }

    fn take_targets(&mut self, flag: &str) {
        for word in flag.split(|c: char| !c.is_alphanumeric() && c != '_') {
            if (word.starts_with("sm_") || word.starts_with("compute_"))
                && let Ok(target) = word.parse()
            {
                self.targets.push(target);
            }
        }
    }

    fn take_for_host(&mut self, words: &[String], folder: &Path) -> Result<()> {
        for flag in NvccFlag::all(words) {
            if PREPROCESSOR_FLAGS.contains(&flag.name.as_str()) {
                self.take(&flag, folder)?;
            } else if !is_unrelated(&flag) {
                self.keep_raw(RawTool::Nvcc, format!("-Xcompiler={}", flag.word()));
            }
        }
        Ok(())
    }

    fn take_for_ptxas(&mut self, words: &[String]) {
        // A word without a dash is the value of the flag before it.
        for words in words.chunk_by(|_, next| !next.starts_with('-')) {
            let flag = words.join("=");
            if UNRELATED_TO_PTXAS.split(' ').any(|name| name == flag) {
                continue;
            }
            match Assignment::parse(&format!("-Xptxas={flag}")) {
                Ok(Assignment { key, value }) if key.is_assembler_only() => self.settings.set(&key, value),
                _ => self.keep_raw(RawTool::Ptxas, flag),
            }
        }
    }

    /// Takes a flag of nvcc's own as a typed option if there is one, and otherwise as a raw flag.
    fn take_option(&mut self, flag: &NvccFlag, folder: &Path) {
        if let Ok(Assignment { key, value }) = Assignment::parse(&flag.word())
            && !key.is_assembler_only()
            && (key == Key::STD || !self.is_foreign)
        {
            self.settings.set(&key, value);
            return;
        }
        if self.is_foreign {
            return;
        }
        let items = flag.items();
        if flag.name == "--compiler-bindir" && items.iter().any(|path| path.contains('/')) {
            self.keep_raw(RawTool::Nvcc, format!("-ccbin={}", folder.join(&items[0]).display()));
        } else {
            self.keep_raw(RawTool::Nvcc, flag.word());
        }
    }

    fn keep_raw(&mut self, tool: RawTool, flag: String) {
        self.settings.set(&Key::raw(tool), Value::List([self.settings.raw_flags(tool), &[flag]].concat()));
    }

    /// The build's target that suits the attached GPU. Without one, that which suits the default, or else its newest.
    pub fn target(&self, attached: Option<Arch>) -> Option<Arch> {
        let of_number =
            |wanted: Arch| self.targets.iter().filter(|target| target.number == wanted.number).max().copied();
        // CMake's default is a target that no supported CUDA has.
        let newest = || self.targets.iter().filter(|target| target.number >= 75).max().copied();
        match attached {
            Some(attached) => of_number(attached),
            None => of_number(Arch::DEFAULT).or_else(newest),
        }
    }
}

/// The words that a flag such as `-Xptxas` hands to another tool.
fn passed_on(flag: &NvccFlag) -> Vec<String> {
    let items = flag.items();
    let words = items.iter().flat_map(|item| item.trim_matches('"').split([',', ' ']));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The words of a command line, as a shell would split it.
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
    (is_for_host && Assignment::parse(name).is_err()) || UNRELATED.split_whitespace().any(|known| known == name)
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

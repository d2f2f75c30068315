//! Flags in the manner of gcc and clang: those that nvcc hands to its host compiler, and those of a clang command.

use super::command::{self, lists};
use super::reader::{Reader, UNEXPANDED};
use crate::options::{self, RawTool};
use crate::support::diagnostic::Result;

/// These take a value, which may be joined to them or be the next word. A name comes before any that it starts with.
const WITH_VALUE: &str = "\
    -include-pch -include -imacros -isystem -isysroot -iquote -idirafter --include-directory --include --define-macro \
    --undefine-macro --sysroot --param -D -U -I -L -MF -MT -MQ -MJ -x -o -target -mllvm -Xlinker -Xassembler \
    -Xcuda-ptxas -Xcuda-fatbinary -Xarch_host --cuda-gpu-arch --offload-arch --serialize-diagnostics";

/// These hand the next word to the part of the compiler that reads device code.
const WRAPPERS: [&str; 3] = ["-Xclang", "-Xarch_device", "-Xpreprocessor"];

/// These choose phases, name outputs, link, or steer messages.
const UNRELATED: &str = "\
    -c -S -E -M -MM -MD -MMD -MP -MF -MT -MQ -MJ -o -x -L -v -pipe -shared -rdynamic -pie -no-pie -s -pg -m64 -Xlinker \
    -Xassembler -Xcuda-fatbinary -Xarch_host --param --serialize-diagnostics --coverage -Qunused-arguments -save-temps \
    --cuda-device-only --offload-device-only --cuda-compile-host-device --no-cuda-version-check -no-canonical-prefixes";

/// Flags that start like these set no macro, and bear only on messages or on the host's own machine code.
const UNRELATED_STARTS: &str = "\
    -W -g -l -pedantic -static -fdiagnostics -fcolor-diagnostics -fansi-escape-codes -fmessage-length -fmax-errors \
    -ferror-limit -ftemplate-backtrace-limit -fvisibility -fomit-frame-pointer -momit-leaf-frame-pointer \
    -ffunction-sections -fdata-sections -fdebug- -flimit-debug-info -fstandalone-debug -fuse-ld -fplt -fgnu-unique -fident -fmerge- -fcommon \
    -fsemantic-interposition -fstack-clash-protection -fasynchronous-unwind-tables -funwind-tables -fcanonical-system-headers \
    -frandom-seed -fpch- -ftime- --driver-mode -resource-dir --cuda-path --ptxas-path";

/// Flags that start like these steer the optimiser, which under nvcc sees only the host's code.
const HOST_OPTIMISER_STARTS: &str = "\
    -fstrict- -fwrapv -funroll- -ftree- -fvectorize -flto -ffat-lto-objects -ffp-contract -fprofile- -ftest-coverage \
    -fbuiltin -fpermissive -fdelete-null-pointer-checks -falign- -finline-";

/// This is one flag, with the value that it takes.
pub(super) struct Flag {
    name: String,
    value: String,
    written: String,
    /// It follows `-Xpreprocessor`.
    is_late: bool,
}

fn flags(all: &[String]) -> Vec<Flag> {
    let mut flags = vec![];
    let mut words = all.iter().enumerate().filter(|(_, word)| !WRAPPERS.contains(&word.as_str()));
    while let Some((index, word)) = words.next() {
        let is_late = all[..index].last().is_some_and(|before| before == "-Xpreprocessor");
        let Some(name) = WITH_VALUE.split_whitespace().find(|name| word.starts_with(name)) else {
            flags.push(Flag { name: word.clone(), value: String::new(), written: word.clone(), is_late });
            continue;
        };
        if word == name {
            let value = words.next().map_or(String::new(), |(_, value)| value.clone());
            flags.push(Flag { name: name.into(), written: format!("{name} {value}"), value, is_late });
        } else {
            let joined = &word[name.len()..];
            let value = joined.strip_prefix('=').unwrap_or(joined).into();
            flags.push(Flag { name: name.into(), value, written: word.clone(), is_late });
        }
    }
    flags
}

/// `-fno-plt` counts as `-fplt` does.
fn starts_like(starts: &str, name: &str) -> bool {
    let positive = name.replacen("-fno-", "-f", 1).replacen("-mno-", "-m", 1);
    starts.split_whitespace().any(|start| positive.starts_with(start))
}

impl Reader {
    /// Of all that the host compiler does, only its preprocessing bears on device code.
    pub(super) fn read_host_flags(&mut self, words: &[String]) -> Result<()> {
        for flag in self.flags_beyond_preprocessor(words)? {
            let name = flag.name.as_str();
            if starts_like(HOST_OPTIMISER_STARTS, name) {
                continue;
            }
            if options::sets_host_macro(name) || !name.starts_with("-f") || name.starts_with("-fplugin") {
                self.keep_raw(RawTool::Nvcc, format!("-Xcompiler={}", flag.written.replace(' ', ",")));
            } else {
                self.drop(flag.written, "warpdial does not know this flag of the host compiler");
            }
        }
        Ok(())
    }

    pub(super) fn read_clang(&mut self, words: &[String]) -> Result<()> {
        for Flag { name, value, written, .. } in self.flags_beyond_preprocessor(words)? {
            if let Some(standard) = name.strip_prefix("-std=").or(name.strip_prefix("--std=")) {
                let standard = standard.replace("1y", "14").replace("1z", "17").replace("2a", "20").replace("2b", "23");
                self.set(&format!("std={standard}"), &written);
            } else if name == "--cuda-gpu-arch" || name == "--offload-arch" {
                if !value.split(',').all(|target| self.imported.targets.add_shorthand(target)) {
                    self.drop(written, "this names no target of NVIDIA's");
                }
            } else if name == "-Xcuda-ptxas" {
                self.for_ptxas.push(value);
            } else if name == "-w" {
                self.keep_raw(RawTool::Nvcc, name);
            } else if let Some(settings) = settings_of_clang_flag(&name) {
                for setting in settings {
                    self.set(setting, &written);
                }
            } else {
                self.drop(written, "NVIDIA's compilers have no such flag for device code");
            }
        }
        Ok(())
    }

    /// The macros that are handed to the preprocessor itself come after all others, wherever they stand.
    pub(super) fn take_late_macros(&mut self) -> Result<()> {
        for Flag { name, value, .. } in std::mem::take(&mut self.late_macros) {
            if name == "-D" { self.define(&value)? } else { self.undefine(&value) }
        }
        Ok(())
    }

    /// Takes the macros, folders and headers of `words`, and gives the other flags that may bear on device code.
    fn flags_beyond_preprocessor(&mut self, words: &[String]) -> Result<Vec<Flag>> {
        let mut others = vec![];
        let all = flags(words);
        // CMake names a precompiled header, and then the header that it was made of.
        let has_header = all.iter().any(|flag| flag.name == "-include");
        for flag in all {
            let name = flag.name.as_str();
            match name {
                "-D" | "-U" if flag.is_late => self.late_macros.push(flag),
                "-D" | "--define-macro" => self.define(&flag.value)?,
                "-U" | "--undefine-macro" => self.undefine(&flag.value),
                "-I" | "--include-directory" => self.include(&flag.value),
                "-isystem" => self.system_include(&flag.value),
                "-iquote" => self.quote_include(&flag.value),
                "-idirafter" => self.last_include(&flag.value),
                "-include" | "--include" => self.pre_include(&flag.value),
                "-include-pch" if has_header => {}
                _ if name.starts_with("-Wp,") => {
                    let words: Vec<_> =
                        name.split(',').skip(1).flat_map(|word| ["-Xpreprocessor".into(), word.into()]).collect();
                    others.extend(self.flags_beyond_preprocessor(&words)?);
                }
                _ if name.starts_with('@') => {
                    let words = self.options_file(&name[1..], command::words)?;
                    others.extend(self.flags_beyond_preprocessor(&words)?);
                }
                _ if name.starts_with(['$', '`']) => self.drop(name, UNEXPANDED),
                _ if !name.starts_with('-') || starts_like(UNRELATED_STARTS, name) => {}
                _ if lists(UNRELATED, name) => {}
                _ => others.push(flag),
            }
        }
        Ok(others)
    }
}

/// The settings that come nearest to a flag of clang's. A flag that asks for what nvcc does anyway has none.
fn settings_of_clang_flag(name: &str) -> Option<&'static [&'static str]> {
    // clang spells most of these with `gpu` and with `cuda`.
    Some(match name.replace("-fcuda-", "-fgpu-").replace("-fno-cuda-", "-fno-gpu-").as_str() {
        "-ffast-math" | "-Ofast" => &["fast_math=true"],
        "-fno-fast-math" => &["fast_math=false"],
        "-fgpu-flush-denormals-to-zero" => &["ftz=true"],
        "-fno-gpu-flush-denormals-to-zero" => &["ftz=false"],
        "-ffp-contract=off" => &["fmad=false"],
        "-ffp-contract=on" | "-ffp-contract=fast" | "-ffp-contract=fast-honor-pragmas" => &["fmad=true"],
        "-fgpu-rdc" => &["relocatable=true"],
        "-fno-gpu-rdc" => &["relocatable=false"],
        "--cuda-noopt-device-debug" => &["debug=true"],
        "-O2" | "-O3" | "-fPIC" | "-fpic" | "-fPIE" | "-fpie" | "-pthread" => &[],
        _ => return None,
    })
}

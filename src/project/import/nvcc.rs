//! The flags of an nvcc command. Each is honoured, known to leave the device code alone, or dropped with a reason.

use std::path::Path;

use super::command::{self, Command, lists};
use super::reader::{NOT_HERE, Reader, UNEXPANDED};
use crate::options::{Assignment, Key, NvccFlag, RawTool};
use crate::support::diagnostic::Result;

/// These choose phases, name outputs, link, pack, or steer messages. One that takes a value has only its long name.
const UNRELATED: &str = "\
    -c --compile -cubin --cubin -ptx --ptx -fatbin --fatbin -cuda --cuda -E --preprocess -link --link \
    -lib --lib -run --run --run-args -shared --shared -nodlink --no-device-link -M \
    --generate-dependencies -MM --generate-nonsystem-dependencies -MD --generate-dependencies-with-compile -MMD \
    --generate-nonsystem-dependencies-with-compile -MP --generate-dependency-targets --dependency-output \
    --dependency-target-name --output-file --output-directory -objtemp --objdir-as-tempdir -keep --keep --keep-dir \
    -save-temps --save-temps -clean --clean-targets -g --debug -pg --profile --machine --m64 --no-align-double --library \
    --library-path --cudart --cudadevrt --archiver-binary --linker-options --archive-options --fatbin-options \
    --nvprune-options -prune --prune -concat --concat --host-linker-script -aug-hls --augment-host-linker-script \
    -reloc-ptx --relocatable-ptx -no-compress --no-compress --compress-mode --frandom-seed --threads -jobserver --jobserver \
    -v --verbose -v2 --verbose2 -dryrun --dryrun --time --fdevice-time-trace --fdevice-time-trace-granularity -res-usage \
    --resource-usage -src-in-ptx --source-in-ptx --Werror -Wreorder --Wreorder -Wconversion --Wconversion \
    -Wdefault-stream-launch --Wdefault-stream-launch -Wmissing-launch-bounds --Wmissing-launch-bounds \
    -Wext-lambda-captures-this --Wext-lambda-captures-this -Wno-deprecated-declarations --Wno-deprecated-declarations \
    -Wno-deprecated-gpu-targets --Wno-deprecated-gpu-targets -err-no --display-error-number -no-err-no \
    --no-display-error-number --brief-diagnostics --fmax-errors --ftemplate-backtrace-limit \
    -forward-unknown-to-host-compiler --forward-unknown-to-host-compiler -forward-unknown-to-host-linker \
    --forward-unknown-to-host-linker -forward-unknown-opts --forward-unknown-opts -use-local-env --use-local-env \
    -force-cl-env-setup --force-cl-env-setup --input-drive-prefix --dependency-drive-prefix --drive-prefix -h --help -V \
    --version -code-ls --list-gpu-code -arch-ls --list-gpu-arch";

/// These have no typed option, and go to nvcc as they are.
const RAW: &str = "\
    -w --disable-warnings --diag-suppress --diag-warn --diag-error --optimization-info --default-stream --ftemplate-depth \
    -noeh --no-exceptions -nohdinitlist --no-host-device-initializer-list -nohdmoveforward --no-host-device-move-forward \
    --static-global-template-stub --device-entity-has-hidden-visibility -allow-unsupported-compiler \
    --allow-unsupported-compiler --cicc-options --stdlib";

/// These phases link device code, for which nvcc compiles it as relocatable.
const RELOCATING: &str = "-dlink --device-link -r --relocatable-link -dlto --dlink-time-opt -lto --lto";

const LINK_TIME: &str = "warpdial does no link-time optimisation, so the build's final code may differ";
const NO_TARGET: &str = "this names no target that warpdial knows";

/// These are never followed, each group for its reason.
const DROPPED: [(&str, &str); 7] = [
    ("-dlto --dlink-time-opt -lto --lto -ltoir --ltoir -gen-opt-lto --gen-opt-lto --split-compile-extended", LINK_TIME),
    ("--entries", "warpdial compiles every kernel, and -k picks one"),
    (
        "-optix-ir --optix-ir -astoolspatch --compile-as-tools-patch -fdevice-syntax-only --fdevice-syntax-only",
        "warpdial makes ordinary machine code",
    ),
    (
        "-noprof --dont-use-profile --libdevice-directory --target-directory --qpp-config",
        "warpdial uses its toolchain's own headers and libdevice",
    ),
    (
        "-enable-tile --enable-tile --tile-preview -tile-only --tile-only -simt-only --simt-only -tilebc --tilebc \
         -tilecubin --tilecubin -tilefatbin --tilefatbin --tileiras-options",
        "warpdial compiles no tile code",
    ),
    ("--apply-controls", "warpdial applies no file of compiler controls"),
    (
        "-skip-ptx-semantics-check --skip-ptx-semantics-check -utf-8 --utf-8 -safety-compat --safety-compatibility",
        "warpdial has no option for this",
    ),
];

/// These variables change what nvcc makes.
const VARIABLES: &str = "\
    PTXAS_FLAGS OCG_FLAGS CUDAFE_FLAGS NVVM_FLAGS NVLINK_FLAGS NV_NVVM_VERSION CICC_PATH NVVMIR_LIBRARY_DIR INCLUDES \
    SYSTEM_INCLUDES CPATH CPLUS_INCLUDE_PATH";

impl Reader {
    pub(super) fn read_nvcc(&mut self, command: &Command) -> Result<()> {
        let words = self.with_variables(command);
        let flags = self.with_options_files(&words)?;
        // nvcc hands the host compiler its own macros and folders last, wherever they stand in the command.
        let forwards = flags.iter().any(|flag| flag.name.contains("-forward-unknown-"));
        let is_for_host = |flag: &NvccFlag| is_unknown(flag) && (forwards || looks_like_gcc_flag(&flag.name));
        let mut for_host = vec![];
        for flag in &flags {
            if flag.name == "--compiler-options" {
                for_host.extend(passed_on(flag));
            } else if is_for_host(flag) {
                for_host.push(flag.word());
            }
        }
        self.read_host_flags(&for_host)?;
        for flag in flags.iter().filter(|flag| !is_for_host(flag)) {
            self.take(flag)?;
        }
        if let Some(last) = flags.iter().rfind(|flag| flag.name == "--maxrregcount") {
            self.take_register_cap(last);
        }
        self.take_targets(&flags);
        Ok(())
    }

    /// The command's arguments, with those that its variables stand for.
    fn with_variables(&mut self, command: &Command) -> Vec<String> {
        let (mut before, mut after) = (vec![], vec![]);
        for (name, value) in &command.variables {
            match name.as_str() {
                "NVCC_CCBIN" => before.insert(0, format!("-ccbin={value}")),
                "NVCC_PREPEND_FLAGS" => before.extend(NvccFlag::words_of_file(value)),
                "NVCC_APPEND_FLAGS" => after.extend(NvccFlag::words_of_file(value)),
                _ if lists(VARIABLES, name) => {
                    self.drop(format!("{name}={value}"), "warpdial runs its tools without the build's environment");
                }
                _ => {}
            }
        }
        [before, command.arguments.clone(), after].concat()
    }

    fn with_options_files(&mut self, words: &[String]) -> Result<Vec<NvccFlag>> {
        let mut flags = vec![];
        for flag in NvccFlag::all(words) {
            // nvcc knows no `@file`, but a launcher may expand one for it.
            if let Some(name) = flag.name.strip_prefix('@') {
                let words = self.options_file(name, command::words)?;
                flags.extend(self.with_options_files(&words)?);
            } else if flag.name == "--options-file" {
                for name in flag.paths() {
                    let words = self.options_file(&name, |text| Ok(NvccFlag::words_of_file(text)))?;
                    flags.extend(self.with_options_files(&words)?);
                }
            } else {
                flags.push(flag);
            }
        }
        Ok(flags)
    }

    fn take(&mut self, flag: &NvccFlag) -> Result<()> {
        let (name, value) = (flag.name.as_str(), flag.value.as_deref().unwrap_or_default());
        if lists(RELOCATING, name) {
            self.imported.settings.set(&Key::RELOCATABLE, true);
        }
        if let Some((_, why)) = DROPPED.iter().find(|(names, _)| lists(names, name)) {
            self.drop(flag.written.as_str(), why);
            return Ok(());
        }
        match name {
            "--define-macro" => {
                for item in flag.items() {
                    match NvccFlag::macro_after_shell(&item) {
                        Some(definition) => self.define(&definition)?,
                        None => self.drop(format!("-D{item}"), UNEXPANDED),
                    }
                }
            }
            "--undefine-macro" | "--include-path" | "--system-include" | "--pre-include" => {
                for item in flag.paths() {
                    match name {
                        "--undefine-macro" => self.undefine(&item),
                        "--include-path" => self.include(&item),
                        "--system-include" => self.system_include(&item),
                        _ => self.pre_include(&item),
                    }
                }
            }
            "--output-file" => self.imported.output = Some(self.place.resolve(value)),
            "--ptxas-options" => self.for_ptxas.extend(passed_on(flag)),
            "--cudafe-options" => self.take_for_front_end(flag),
            "--nvlink-options" => self.take_for_linker(flag),
            "--compiler-bindir" => self.take_host_compiler(flag),
            // The host compiler defines `__OPTIMIZE__` by it, for device code too.
            "--optimize" => self.keep_raw(RawTool::Nvcc, format!("-O{value}")),
            "--sanitize" | "--fdevice-sanitize" => self.set(&format!("ptxas.sanitize={value}"), &flag.written),
            "-dw" | "--device-w" => self.imported.settings.set(&Key::RELOCATABLE, false),
            "--x" if value != "cu" => self.drop(flag.written.as_str(), "warpdial compiles the file as CUDA"),
            "--x" | "--maxrregcount" | "--compiler-options" | "--gpu-architecture" | "--gpu-code"
            | "--generate-code" => {}
            _ if name.starts_with(['$', '`']) => self.drop(name, UNEXPANDED),
            _ if !name.starts_with('-') || lists(UNRELATED, name) || lists(RELOCATING, name) => {}
            _ => match typed(flag) {
                Some(Assignment { key, value }) => self.imported.settings.set(&key, value),
                None => self.keep_raw(RawTool::Nvcc, flag.word()),
            },
        }
        Ok(())
    }

    fn take_register_cap(&mut self, flag: &NvccFlag) {
        let cap = flag.value.as_deref().and_then(|value| value.parse::<i64>().ok());
        match cap {
            Some(0) => {}
            // ptxas raises such a cap to 24, but the front end makes other PTX for it than for 24.
            Some(cap @ 1..24) => {
                self.keep_raw(RawTool::Nvcc, format!("--maxrregcount={cap}"));
                self.for_ptxas.push(format!("-maxrregcount={cap}"));
            }
            Some(256..) => self.drop(flag.written.as_str(), "ptxas ignores a cap above 255"),
            _ => self.set(&flag.word(), &flag.written),
        }
    }

    fn take_host_compiler(&mut self, flag: &NvccFlag) {
        let program = flag.value.as_deref().unwrap_or_default();
        let path = if program.contains('/') { self.place.resolve(program) } else { Path::new(program).into() };
        if path.is_absolute() && !path.exists() {
            self.drop(flag.written.as_str(), NOT_HERE);
        } else {
            self.keep_raw(RawTool::Nvcc, format!("-ccbin={}", path.display()));
        }
    }

    /// Each flag stands alone and has its value after `=`, so that a harmless one is known for that.
    fn take_for_front_end(&mut self, flag: &NvccFlag) {
        for words in command::flags_with_values(&passed_on(flag)) {
            if let [name, values @ ..] = words
                && name.starts_with("--diag_")
            {
                let list = name.split([',', '=']).chain(values.iter().map(String::as_str)).collect::<Vec<_>>();
                for message in &list[1..] {
                    self.keep_raw(RawTool::Nvcc, format!("-Xcudafe={}={message}", list[0]));
                }
            } else if words[0].starts_with('-') && words[0] != "--promote_warnings" {
                self.keep_raw(RawTool::Nvcc, format!("-Xcudafe={}", words.join(",")));
            }
        }
    }

    fn take_for_linker(&mut self, flag: &NvccFlag) {
        let is_about_messages =
            |word: &String| ["-v", "--verbose", "-w", "-Werror"].contains(&word.as_str()) || word.contains("warning");
        if !passed_on(flag).iter().all(is_about_messages) {
            self.drop(flag.written.as_str(), "warpdial links this file alone, with flags of its own");
        }
    }

    /// The last `-arch` counts, with every `-code`. Each `-gencode` adds to that.
    fn take_targets(&mut self, flags: &[NvccFlag]) {
        let named = |name: &'static str| flags.iter().filter(move |flag| flag.name == name);
        let codes: Vec<_> = named("--gpu-code").flat_map(target_words).collect();
        if let Some(flag) = named("--gpu-architecture").next_back() {
            let arch = target_words(flag).concat();
            if !codes.is_empty() {
                self.add_targets(&arch, &codes, flag);
            } else if !self.imported.targets.add_shorthand(&arch) {
                self.drop(flag.written.as_str(), NO_TARGET);
            } else if arch.starts_with("lto_") {
                self.drop(flag.written.as_str(), LINK_TIME);
            }
        } else if let Some(flag) = named("--gpu-code").next() {
            self.drop(flag.written.as_str(), "nvcc takes it only beside -arch");
        }
        for flag in named("--generate-code") {
            let (mut arch, mut codes, mut keyword) = (String::new(), vec![], String::new());
            for word in target_words(flag) {
                match word.as_str() {
                    "arch" | "code" => keyword = word,
                    _ if keyword == "arch" => arch = word,
                    _ => codes.push(word),
                }
            }
            self.add_targets(&arch, &codes, flag);
        }
    }

    fn add_targets(&mut self, arch: &str, codes: &[String], flag: &NvccFlag) {
        if codes.is_empty() || !codes.iter().all(|code| self.imported.targets.add(arch, code)) {
            self.drop(flag.written.as_str(), NO_TARGET);
        } else if codes.iter().any(|code| code.starts_with("lto_")) {
            self.drop(flag.written.as_str(), LINK_TIME);
        }
    }
}

/// The setting of a flag that has a typed option.
fn typed(flag: &NvccFlag) -> Option<Assignment> {
    Assignment::parse(&flag.word()).ok().filter(|assignment| !assignment.key.is_assembler_only())
}

fn looks_like_gcc_flag(name: &str) -> bool {
    ["-f", "-m", "-W", "-g", "-p", "-O"].iter().any(|start| name.starts_with(start))
}

/// Whether `nvcc --help` has no such flag.
fn is_unknown(flag: &NvccFlag) -> bool {
    let name = flag.name.as_str();
    let is_listed = [UNRELATED, RAW, RELOCATING, "-dw --device-w"].iter().any(|list| lists(list, name))
        || DROPPED.iter().any(|(names, _)| lists(names, name));
    // `-ffast-math` is a name by which a user may set `fast_math`, but in a command it is the host's flag.
    let is_typed = !name.starts_with("-f") && typed(flag).is_some();
    name.starts_with('-') && !NvccFlag::takes_value(name) && !is_listed && !is_typed
}

/// The names in `arch=compute_80,code=[sm_80,sm_86]`.
fn target_words(flag: &NvccFlag) -> Vec<String> {
    let words = flag.value.as_deref().unwrap_or_default().split([',', '=', '[', ']', '"', '\\', ' ']);
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The words that a flag such as `-Xptxas` hands to another tool, by way of a shell.
fn passed_on(flag: &NvccFlag) -> Vec<String> {
    let line = flag.items().join(" ");
    let mut words = vec![];
    for word in command::words(&line).unwrap_or_else(|_| vec![line]) {
        // Quotes that were meant for the user's own shell may still stand around several flags.
        let is_one_flag = ["-D", "-Wl,", "-Wp,", "-Wa,"].iter().any(|lead| word.starts_with(lead));
        if !is_one_flag && (word.contains(" -") || word.contains(",-")) {
            words.extend(word.split([' ', ',']).filter(|part| !part.is_empty()).map(str::to_owned));
        } else {
            words.push(word);
        }
    }
    words
}

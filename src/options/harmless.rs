//! Which raw flags a file may hand to a compiler without the user's consent.
//!
//! Too many flags can name a program, load a plugin, read further flags or write a file for those to be listed. So
//! this lists the ones that cannot, without their dashes and for all tools at once.

use super::TABLE;

/// These take no value, or one after `=`.
const PLAIN: &str = "\
    G Ofc Wconversion Wdefault-stream-launch Wext-lambda-captures-this Wmissing-launch-bounds \
    Wno-deprecated-declarations Wno-deprecated-gpu-targets Wreorder allow-unsupported-compiler annotate \
    brief-diagnostics compiler-annotations dc default-device device-c device-entity-has-hidden-visibility device-w \
    disable-warnings display-error-number dlcm dscm err-no ewp expt-extended-lambda flcm fmax-errors \
    forward-unknown-to-host-compiler frandom-seed fscm g gno-tensor-memory-access-check keep-device-functions lineinfo \
    m64 no-bb-merge no-display-error-number no-exceptions no-host-device-initializer-list no-host-device-move-forward \
    no-source-include noeh nohdinitlist nohdmoveforward opt-fp-atomics optimization-info rdc regUsageLevel res-usage resource-usage ret-end source-in-ptx \
    src-in-ptx static-global-template-stub suppress-debug-info suppress-stack-size-warning v verbose w \
    warn-double-usage warn-lmem-usage warn-on-double-precision-use warn-on-local-memory-usage warn-on-spills warn-spills \
    warning-as-error suppress-async-bulk-multicast-advisory-warning suppress-double-demote-warning \
    suppress-sparse-mma-advisory-info legacy-bar-warp-wide-behavior";

/// These take a value, which may be the next argument.
const WITH_VALUE: &str = "\
    D I O U Werror arch default-stream define-macro diag-error diag-suppress diag-warn dopt fmad ftemplate-backtrace-limit \
    ftemplate-depth ftz gpu-architecture include include-path isystem maxrregcount optimize pre-include prec-div prec-sqrt \
    std system-include t threads undefine-macro";

/// Flags of the host compiler that start like these change its predefined macros, with or without `no-`.
const SET_HOST_MACROS: &str = "\
    -O -std= -pthread -march= -mtune= -mcpu= -mavx -msse -mssse -mfma -mf16c -mbmi -mpopcnt -mamx -mcmodel= -fPIC -fpic -fPIE \
    -fpie -fopenmp -fopenacc -ffast-math -ffinite-math-only -fmath-errno -funsafe-math-optimizations -fsigned-zeros \
    -ftrapping-math -frounding-math -fassociative-math -freciprocal-math -fsigned-char -funsigned-char -fshort-wchar \
    -fshort-enums -fexceptions -frtti -fchar8_t -fcoroutines -fconcepts -fthreadsafe-statics -fsized-deallocation \
    -faligned-new -finline -fstack-protector -fcf-protection -fsanitize= -fabi-version= -fext-numeric-literals \
    -fmacro-prefix-map= -ffile-prefix-map=";

/// Whether a flag of the host compiler changes the macros with which device code is preprocessed.
pub fn sets_host_macro(flag: &str) -> bool {
    let positive = flag.replacen("no-", "", 1);
    SET_HOST_MACROS.split_whitespace().any(|start| positive.starts_with(start))
}

/// Whether every one of `flags` is known to do nothing but steer the compile.
pub fn is_harmless(flags: &[String]) -> bool {
    // nvcc hands values to a shell, and the host compiler reads further flags from an `@file`.
    let is_inert = |flag: &String| flag.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+,./:".contains(c));
    flags.iter().all(is_inert) && are_known(flags.iter().map(String::as_str))
}

fn are_known<'a>(flags: impl IntoIterator<Item = &'a str>) -> bool {
    let listed = |list: &str, name: &str| list.split_whitespace().any(|known| known == name);
    let mut flags = flags.into_iter();
    while let Some(flag) = flags.next() {
        let Some(flag) = flag.strip_prefix("--").or(flag.strip_prefix('-')) else { return false };
        let (name, joined) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (flag, None),
        };
        let mut value = || joined.or_else(|| flags.next());
        // A value that looks like a flag becomes one where nvcc passes it on by itself.
        let is_value = |text: &str| !text.split(',').any(|part| part.starts_with('-'));
        let known = match name {
            "Xptxas" | "ptxas-options" => value().is_some_and(|list| are_known(list.split(',').collect::<Vec<_>>())),
            "Xcompiler" | "compiler-options" => value().is_some_and(|list| list.split(',').all(is_harmless_for_host)),
            "Xcudafe" | "cudafe-options" => value().is_some_and(|list| list.split(',').all(is_diagnostic_switch)),
            _ if listed(WITH_VALUE, name) => value().is_none_or(is_value),
            _ if listed(PLAIN, name) || is_typed(name) => joined.is_none_or(is_value),
            // `-DNAME=1`, `-Iinclude`, `-O3`, `-UNDEBUG`.
            _ => flag.starts_with(['D', 'I', 'O', 'U']) && is_value(&flag[1..]),
        };
        if !known {
            return false;
        }
    }
    true
}

/// Whether a row of the table sends a flag of this name.
fn is_typed(name: &str) -> bool {
    let templates = TABLE.iter().flat_map(|spec| [spec.nvrtc, spec.nvcc, spec.nvvm, spec.ptxas]).flatten();
    templates.flat_map(str::split_whitespace).any(|flag| flag.trim_start_matches('-').split('=').next() == Some(name))
}

fn is_harmless_for_host(flag: &str) -> bool {
    // `-Wl,`, `-Wp,` and `-Wa,` pass flags on.
    let is_warning = flag.strip_prefix("-W").is_some_and(|rest| rest.len() > 1);
    let plain = ["-g", "-w", "-pedantic", "-fno-strict-aliasing"];
    is_warning || plain.contains(&flag) || flag.starts_with("-fvisibility") || sets_host_macro(flag)
}

fn is_diagnostic_switch(flag: &str) -> bool {
    flag == "--display_error_number" || flag.starts_with("--diag_")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn harmless(line: &str) -> bool {
        is_harmless(&shlex::split(line).unwrap())
    }

    #[test]
    fn the_flags_of_ordinary_builds_need_no_consent() {
        for line in [
            "",
            "-O3 -DNDEBUG -D N=4 -U__CUDA_NO_HALF_OPERATORS__ -I../include -isystem /opt/x -std=c++17",
            "--expt-relaxed-constexpr --use_fast_math -Xptxas -v,-dlcm=cg --ptxas-options=--warn-on-spills",
            "-Xcompiler=-fPIC,-Wall -Xcudafe --diag_suppress=177 -diag-suppress 20012 --maxrregcount 64",
        ] {
            assert!(harmless(line), "{line}");
        }
    }

    #[test]
    fn flags_that_name_programs_or_files_need_it() {
        for line in [
            "-ccbin ./cc",
            "--compiler-bindir=.",
            "-optf flags.txt",
            "-Xcompiler -fplugin=p.so",
            "-Xcompiler -Wp,-MD,out",
            "-Xptxas -v,-o,out",
            "--ptxas-options=--options-file=f",
            "-Xnvvm=-load=p.so",
            "--keep-dir=.",
            "--create-pch=out",
            "'-DA=$(true)'",
            "-I @flags",
            "-D -wrapper",
            "-w other.cu",
        ] {
            assert!(!harmless(line), "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn nothing_before_it_hides_a_program(before in prop::collection::vec("-{0,2}(D|I|O3|w|Xptxas|Xcompiler|std)[=,é]?[a-c-]{0,2}", 0..4)) {
            prop_assert!(!is_harmless(&[before, vec!["-ccbin=cc".into()]].concat()));
        }
    }
}

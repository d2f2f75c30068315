use std::collections::BTreeSet;
use std::process::Command;

use proptest::prelude::*;

use super::*;
use crate::options::{self, Consumer, Key, NvccFlag, RawTool};
use crate::support::arch::Arch;
use crate::toolchain::{self, Tool};

fn read(line: &str) -> Imported {
    Imported::from_line(line, Path::new("/b")).unwrap()
}

fn dropped(imported: &Imported) -> Vec<&str> {
    imported.dropped.iter().map(|dropped| dropped.flag.as_str()).collect()
}

#[test]
fn known_flags_become_settings_and_the_rest_stay_raw() {
    let imported = read(
        r#"ccache /opt/cuda/bin/nvcc -forward-unknown-to-host-compiler -DA -D B=2,C=\"x,y\" -DGONE -UGONE -isystem=/sys \
        -I../inc -O3 -g -std=c++20 "--generate-code=arch=compute_80,code=[compute_80,sm_80]" -gencode arch=compute_90a,code=sm_90a
        -use_fast_math --expt-relaxed-constexpr -maxrregcount 64 -Xptxas -v,-dlcm=cg,--warn-on-spills -Xptxas "-O 2" -fPIC
        -Xcompiler=-Wall,-march=native,-DH -Werror all-warnings -include pre.h --no-exceptions -MD -MT k.o -x cu -dc k.cu -o k.o && ./run -G"#,
    );
    let expected = "A=1 B=2 C=\"x,y\" H=1 fast_math max_registers=64 ptxas.load_cache=cg ptxas.opt_level=2 \
                    raw.nvcc=-Xcompiler=-fPIC -Xcompiler=-march=native -O3 --pre-include=pre.h --no-exceptions \
                    raw.ptxas=--warn-on-spills relaxed_constexpr relocatable std=c++20";
    assert_eq!(imported.settings.to_string(), expected);
    assert_eq!(imported.include, [Path::new("/b/../inc"), Path::new("/sys")]);
    assert_eq!(dropped(&imported), [""; 0]);
}

#[test]
fn the_order_of_flags_counts_as_it_does_for_nvcc() {
    for (line, settings) in [
        ("-UN -DN=2", "N=2"),
        ("-U__N -D__N=2", "__N=2"),
        ("-DN=1 -Xcompiler -DN=2", "N=1"),
        ("'-DF(x)=x' -DF=2", "F=2"),
        ("-maxrregcount=64 -Xptxas -maxrregcount=40", "max_registers=64"),
        ("-maxrregcount=64 -maxrregcount=0", ""),
        ("-G -Xptxas -O0", "debug"),
        ("-G -Ofc=max", "debug"),
        ("-G -dopt=on -Xptxas -O2", "debug debug_optimize raw.ptxas=--opt-level=2"),
        ("-dopt=on", ""),
        ("-Ofc=max", "fast_compile=max line_info=false"),
        ("-Wp,-DN=2 -UN -DM=1 -Xcompiler -Xpreprocessor,-UM", "N=2"),
        ("export NVCC_APPEND_FLAGS=-DN=3; nvcc '-DS=a;' -DT=b\\; -DM=1;./a.out -G", "M=1 N=3 S=a; T=b;"),
        ("NVCC_APPEND_FLAGS=-DN=3 nvcc -DN=1", "N=3"),
        ("cd cc && time -p ccache nvcc -DN=1 k.cu; ./a.out -G", "N=1"),
    ] {
        assert_eq!(read(line).settings.to_string(), settings, "{line}");
    }
    assert_eq!(read("-Ia -isystem b -Ib -Ic -Xcompiler -Id").include, ["/b/d", "/b/a", "/b/c", "/b/b"].map(Path::new));
}

#[test]
fn what_may_lead_to_other_code_than_the_build_s_is_named() {
    assert_eq!(dropped(&read("OCG_FLAGS=-O0 NVVM_FLAGS=-O1 CC=cc nvcc k.cu")), ["OCG_FLAGS=-O0", "NVVM_FLAGS=-O1"]);

    let folder = tempfile::tempdir().unwrap();
    for (name, header) in [("quoted", "own.h"), ("plain", "own.h"), ("other", "another.h"), ("last", "stdio.h")] {
        std::fs::create_dir(folder.path().join(name)).unwrap();
        std::fs::write(folder.path().join(name).join(header), "").unwrap();
    }
    let read = |line: &str| Imported::from_line(line, folder.path()).unwrap();
    let all_kinds = read("-Xcompiler -idirafter,plain -isystem other -Xcompiler -iquote,quoted");
    assert_eq!(all_kinds.include, ["quoted", "other", "plain"].map(|name| folder.path().join(name)));
    assert_eq!(dropped(&read("-Xcompiler -iquote,quoted -Iother")), [""; 0]);
    assert_eq!(dropped(&read("-Xcompiler -iquote,quoted -Iplain")).len(), 1);
    assert_eq!(dropped(&read("-Xcompiler -idirafter,last")).len(), 1);
}

#[test]
fn a_gpu_gets_the_code_that_the_driver_would_load() {
    let three = "-gencode arch=compute_75,code=sm_80 -gencode arch=compute_86,code=sm_86 -gencode arch=compute_80,code=compute_80";
    for (line, gpu, expected) in [
        (three, "sm_80", "sm_80 of sm_75"),
        (three, "sm_89", "sm_86 of sm_86"),
        (three, "sm_90", "sm_90 of sm_80"),
        (three, "sm_75", "dropped"),
        (three, "", "sm_86 of sm_86"),
        ("-arch=sm_120f", "sm_121", "sm_120f of sm_120f"),
        ("-arch=compute_120f", "sm_121", "sm_121f of sm_120f"),
        ("-arch=sm_90a", "sm_90", "sm_90a of sm_90a"),
        ("-arch=sm_90a", "sm_100", "sm_100 of sm_90"),
        ("-gencode arch=compute_90a,code=[sm_90a,compute_90a]", "sm_100", "dropped"),
        ("-arch=sm_90 -gencode arch=compute_90a,code=sm_90a", "sm_90", "sm_90a of sm_90a"),
        ("-arch=sm_90 -arch=sm_80", "", "sm_80 of sm_80"),
        ("-arch=compute_80 -code=sm_86,sm_90", "", "sm_90 of sm_80"),
        ("-arch=all-major", "sm_89", "sm_80 of sm_80"),
        ("-arch=native", "sm_89", "its own"),
        ("-arch=all", "sm_89", "its own"),
        ("-arch=sm_52", "sm_90", "dropped"),
        ("-arch=sm_52", "", "dropped"),
        ("-arch=sm_70", "sm_70", "sm_70 of sm_70"),
    ] {
        let chosen = match read(line).targets.choose(|| gpu.parse().ok()) {
            Some(Ok(Target { arch, virtual_arch })) => format!("{arch} of {virtual_arch}"),
            Some(Err(_)) => "dropped".into(),
            None => "its own".into(),
        };
        assert_eq!(chosen, expected, "{line} on {gpu}");
    }
}

#[test]
fn clang_s_flags_get_the_nearest_settings_or_are_named() {
    let imported = read(
        "clang++-17 -x cuda --cuda-gpu-arch=sm_86 --cuda-path=/c -DN=1,2 -std=gnu++2a -O3 -Wall -ffp-contract=off \
         -Xcuda-ptxas -O2 -Xarch_host -DHOST -Xarch_device -DDEVICE -mllvm -unroll-count=2 -fcuda-short-ptr -c nvcc_test.cu",
    );
    assert_eq!(imported.settings.to_string(), "DEVICE=1 N=1,2 fmad=false ptxas.opt_level=2 std=c++20");
    assert!(imported.targets.has(Arch::sm(86)));
    assert_eq!(dropped(&imported), ["-mllvm -unroll-count=2", "-fcuda-short-ptr"]);
}

/// Values for the flags whose help lists none, and for which a number will not do.
const SAMPLES: [(&str, &str); 22] = [
    ("--host-linker-script", "use-lcs"),
    ("--define-macro", "A=1"),
    ("--undefine-macro", "__A"),
    ("--include-path", "/i"),
    ("--system-include", "/i"),
    ("--compiler-bindir", "gcc"),
    ("--archiver-binary", "ar"),
    ("--compiler-options", "-funsigned-char"),
    ("--ptxas-options", "--opt-level=2"),
    ("--options-file", "options"),
    ("--dopt", "on"),
    ("--Ofast-compile", "mid"),
    ("--optimization-info", "inline"),
    ("--gpu-architecture", "sm_80"),
    ("--gpu-code", "sm_90"),
    ("--generate-code", "arch=compute_90,code=sm_90"),
    ("--maxrregcount", "40"),
    ("--Werror", "all-warnings"),
    ("--compress-mode", "size"),
    ("--sanitize", "memcheck"),
    ("--dependency-output", "k.d"),
    ("--qpp-config", "gcc"),
];

/// Arguments of nvcc's steps that start like these name files or steer messages, threads, or the host's debug data.
const INERT: &str = "\
    > 2> k. /tmp/ tmpxft_ --gen_ --stub_file_name --diag_ --display_error_number --brief_diagnostics --context_limit --promote_warnings \
    --warning-as-error -W deprecated_entity out_of_order_ctor_init default_stream_launch missing_launch_bounds \
    this_addr_capture_ext_lambda -show-src -jobserver -frandom-seed --frandom-seed";

/// Each flag of `nvcc --help`, as the words of each of its spellings.
fn flags_in_help(nvcc: &Path) -> Vec<Vec<Vec<String>>> {
    let help = String::from_utf8(Command::new(nvcc).arg("--help").output().unwrap().stdout).unwrap();
    let mut flags = vec![];
    for line in help.lines().filter(|line| line.starts_with("--")) {
        let words: Vec<_> = line.split_whitespace().collect();
        let names = [words[0], words[words.len() - 1].trim_matches(['(', ')'])];
        let values = match SAMPLES.iter().find(|(name, _)| *name == words[0]) {
            Some((_, value)) => vec![*value],
            None if words.len() == 2 => vec![],
            None if words[1].starts_with('{') => words[1].trim_matches(['{', '}']).split('|').collect(),
            None => vec!["2"],
        };
        if values.is_empty() {
            flags.push(names.map(|name| vec![name.into()]).into());
        }
        for value in values {
            flags.push(names.map(|name| [vec![format!("{name}={value}")], vec![name.into(), value.into()]]).concat());
        }
    }
    flags
}

/// The arguments with which nvcc would preprocess, compile and assemble the device code, each after its step's name.
fn device_steps(nvcc: &Path, folder: &Path, flags: &[String]) -> BTreeSet<(&'static str, String)> {
    let mut command = Command::new(nvcc);
    command.args(["-dryrun", "-arch=sm_90", "k.cu"]).args(flags).current_dir(folder).env("TMPDIR", "/tmp");
    // These two are refused without a flag that asks for dependencies.
    if flags.first().is_some_and(|flag| flag == "-MF" || flag == "-MP") {
        command.arg("-MD");
    }
    let log = String::from_utf8(command.output().unwrap().stderr).unwrap();
    let mut arguments = BTreeSet::new();
    for line in log.lines() {
        let step = match line {
            _ if line.starts_with("nvcc fatal") => return [("nvcc", line.into())].into(),
            _ if line.contains(" -E ") && line.contains("-D__CUDA_ARCH__") => "cpp",
            _ if line.contains("cicc\" ") => "cicc",
            _ if line.starts_with("#$ ptxas") => "ptxas",
            _ => continue,
        };
        for word in shlex::split(&line[2..]).unwrap() {
            let word = word.trim_start_matches("-I").replace("--sanitize", "-sanitize").replace("=compute_", "=sm_");
            let is_inert = INERT.split_whitespace().any(|start| word.starts_with(start))
                || ["-o", "-v", "2"].contains(&word.as_str())
                || (step == "cpp" && ["-g", "-pg"].contains(&word.as_str()));
            if !is_inert {
                arguments.insert((step, word));
            }
        }
    }
    arguments
}

/// The flags that warpdial makes of `imported`, but for the line numbers that it always asks for.
fn as_followed(imported: Imported) -> Vec<String> {
    let target = imported.targets.choose(|| None).map(Result::unwrap);
    let settings = imported.settings.over(&Settings::default().with(&Key::LINE_INFO, false));
    let mut flags = options::flags(&settings, Consumer::Nvcc);
    flags.extend(settings.get(&Key::STD).map(|standard| format!("--std={standard}")));
    flags.extend(options::assembler_flags(&settings).iter().map(|flag| format!("-Xptxas={}", NvccFlag::escape(flag))));
    flags.extend(imported.include.iter().map(|folder| format!("-I{}", folder.display())));
    flags.extend(target.map(|target| format!("-arch={}", target.arch)));
    flags
}

/// nvcc's own dry run is the judge of whether a flag that is not named as dropped was honoured or makes no difference.
#[test]
fn each_flag_in_nvcc_s_help_is_honoured_or_without_effect_or_named_as_dropped() {
    let (toolchain, folder) = (toolchain::for_tests(), tempfile::tempdir().unwrap());
    let (nvcc, folder) = (toolchain.path(Tool::Nvcc).unwrap(), folder.path());
    std::fs::write(folder.join("options"), "--use_fast_math").unwrap();
    let import = |words: &[String]| {
        let line = format!("nvcc {} -DAFTER k.cu", text::shell_line(words));
        let mut imported = Imported::from_line(&line, folder).unwrap();
        assert!(imported.settings.remove(&Key::define("AFTER")).is_some(), "{words:?} took the next flag");
        imported
    };
    let (mut followed, mut named, mut faults) = (0, 0, vec![]);
    for spellings in flags_in_help(nvcc) {
        let first = import(&spellings[0]);
        for words in &spellings {
            let other = import(words);
            // A raw flag keeps its spelling.
            let typed = |imported: &Imported| imported.settings.filtered(|key, _| key.raw_tool().is_none());
            let raw = |imported: &Imported| imported.settings.raw_flags(RawTool::Nvcc).to_vec();
            let is_alike = (typed(&other), raw(&other).len()) == (typed(&first), raw(&first).len())
                && (&other.include, &other.targets) == (&first.include, &first.targets);
            let written = if first.dropped.is_empty() { vec![] } else { vec![words.join(" ")] };
            if !is_alike || dropped(&other) != written {
                faults.push(format!("{words:?} is not read as {:?} is: {other:?}", spellings[0]));
            }
            if !options::is_harmless(&raw(&other)) && !spellings[0][0].starts_with("--compiler-bindir") {
                faults.push(format!("{words:?} needs consent"));
            }
        }
        if !first.dropped.is_empty() {
            named += 1;
            continue;
        }
        followed += 1;
        let words = &spellings[spellings.len() - 1];
        let own = device_steps(nvcc, folder, &as_followed(import(words)));
        let theirs = device_steps(nvcc, folder, words);
        // A flag that stops nvcc early leaves some steps out.
        let is_run = |step: &str| theirs.iter().any(|(run, _)| *run == step);
        let differing: Vec<_> = own.symmetric_difference(&theirs).filter(|(step, _)| is_run(step)).collect();
        if !differing.is_empty() {
            faults.push(format!("{words:?} differs in {differing:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    println!("{followed} flags with their values are followed, and {named} are named as dropped");
    assert!(followed > 120 && named < 20, "{followed} and {named}");
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn any_line_is_read_or_refused(line in "((nvcc|clang|cd|-D|-U|-I|-ccbin|-Xptxas|-Xcompiler|-Xcudafe|-gencode|-arch|-O|-include|&&|')[ =,]?\\PC{0,3} ?){0,6}") {
        if let Ok(imported) = Imported::from_line(&line, Path::new("/b")) {
            prop_assert!(imported.include.iter().all(|folder| folder.is_absolute()));
        }
    }
}

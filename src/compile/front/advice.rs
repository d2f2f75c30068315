//! The option, folder or package that a front end's message is really asking for.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crate::compile::VariantSpec;
use crate::options::Key;
use crate::support::diagnostic::{Cause, Diagnostic, Error};
use crate::support::{files, text};

const LIBRARIES: &str = "run `warpdial toolchain install libraries`";
/// The starts of well-known headers' names, and how to get them.
const PACKAGES: &[(&[&str], &str)] = &[
    (&["cublas", "curand", "cusparse", "cufft", "cuda_profiler_api.h", "cudaProfiler.h", "nvtx3/"], LIBRARIES),
    (
        &["cutlass/", "cute/"],
        "it is part of CUTLASS; add the `include` and `tools/util/include` folders of a checkout with -I",
    ),
    (&["cudnn"], "it is part of cuDNN (the wheel nvidia-cudnn-cu13); add its include folder with -I"),
    (&["nccl"], "it is part of NCCL (the wheel nvidia-nccl-cu13); add its include folder with -I"),
    (&["cusolver"], "it is part of cuSOLVER (the wheel nvidia-cusolver); add its include folder with -I"),
    (&["nvshmem"], "it is part of NVSHMEM (the wheel nvidia-nvshmem-cu13); add its include folder with -I"),
    (&["helper_"], "it is in the `Common` folder of NVIDIA's cuda-samples; add that with -I"),
    (&["mpi.h"], "it comes with an MPI's development package; `mpicxx -show` gives the folder for -I"),
    (&["torch/", "ATen/", "c10/"], "it is part of PyTorch; with front_end=nvcc, warpdial supplies a substitute"),
];

/// Signs in a message, and the setting that answers them.
const OPTIONS: &[(&[&str], Key, &str)] = &[
    (&["expt-relaxed-constexpr"], Key::option("relaxed_constexpr"), "true"),
    (&["extended-lambda"], Key::option("extended_lambda"), "true"),
    (&["separate compilation mode", "relocatable-device-code"], Key::RELOCATABLE, "true"),
    (&["128-bit integer type is only supported"], Key::option("int128"), "true"),
    (CXX_20, Key::STD, "c++20"),
    (&["C++17", "c++17", "C++14", "c++14"], Key::STD, "c++17"),
];
const CXX_20: &[&str] = &[
    "C++20",
    "c++20",
    "\"concept\" is undefined",
    "\"requires\" is undefined",
    "\"consteval\" is undefined",
    "\"constinit\" is undefined",
    "\"char8_t\" is undefined",
    "\"auto\" is not allowed here",
    "member \"span\"",
    "member \"bit_cast\"",
    "member \"remove_cvref_t\"",
    "member \"same_as\"",
    "member \"integral\"",
    "member \"floating_point\"",
    "member \"numbers\"",
    "member \"ranges\"",
    "member \"has_single_bit\"",
    "member \"type_identity",
];

const MAX_MACROS: usize = 4;
const MAX_FOLDERS_SEARCHED: usize = 3000;
/// How far above the source its project's root may lie.
const MAX_LEVELS_UP: usize = 5;

pub fn added(mut error: Error, spec: &VariantSpec) -> Error {
    if error.cause != Cause::Failed {
        return error;
    }
    let mut advice = vec![];
    match error.diagnostics.iter().find_map(missing_header) {
        Some(name) => advice.push(on_header(name, &spec.input.source)),
        None => advice.extend(on_macros(&error.diagnostics)),
    }
    advice.extend(on_options(&error.diagnostics, spec));
    let is_in_library = |file: PathBuf| spec.toolchain.libraries.iter().any(|folder| file.starts_with(folder));
    if error.diagnostics.iter().filter_map(Diagnostic::path).any(is_in_library) {
        advice.extend(spec.toolchain.library_mismatch());
    }
    error.diagnostics.extend(advice);
    error
}

pub fn missing_header(error: &Diagnostic) -> Option<&str> {
    if !error.is_error() {
        return None;
    }
    let by_nvrtc = || error.message.split_once("open source file \"")?.1.split('"').next();
    error.message.strip_suffix(": No such file or directory").or_else(by_nvrtc)
}

fn on_header(name: &str, source: &Path) -> Diagnostic {
    let package =
        PACKAGES.iter().find(|(starts, _)| starts.iter().any(|start| name.starts_with(start))).map(|(_, how)| *how);
    let how = if package != Some(LIBRARIES)
        && let Some(folder) = folder_with(name, source)
    {
        let folder = text::shell_line([files::short(&folder)]);
        format!("it is in {folder}; pass -I {folder}, or add that to `include` in the project file")
    } else {
        let otherwise = "name its folder with -I, or give the build's flags with --nvcc-line or --compile-commands";
        package.unwrap_or(otherwise).to_owned()
    };
    Diagnostic::note(format!("to get {name}: {how}")).with_code("missing-header")
}

/// The folder near `source` that has the header which a compile of it has failed for.
pub fn folder_of_missing_header(error: &Error, source: &Path) -> Option<PathBuf> {
    folder_with(error.diagnostics.iter().find_map(missing_header)?, source)
}

/// The nearest folder of the source's project from which `name` can be included.
fn folder_with(name: &str, source: &Path) -> Option<PathBuf> {
    let mut roots: Vec<_> =
        source.ancestors().skip(1).take(MAX_LEVELS_UP).filter(|root| root.ancestors().count() > 2).collect();
    if let Some(top) = roots.iter().position(|root| root.join(".git").exists()) {
        roots.truncate(top + 1);
    }
    let (mut searched, mut below) = (0, None);
    for root in roots {
        let mut queue = VecDeque::from([root.to_owned()]);
        while searched < MAX_FOLDERS_SEARCHED
            && let Some(folder) = queue.pop_front()
        {
            if folder.join(name).is_file() {
                return Some(folder);
            }
            searched += 1;
            let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            let open = entries.filter(|e| {
                e.file_type().is_ok_and(|kind| kind.is_dir()) && !e.file_name().to_string_lossy().starts_with('.')
            });
            queue.extend(open.map(|entry| entry.path()).filter(|path| Some(path.as_path()) != below));
        }
        below = Some(root);
    }
    None
}

pub fn undefined_name(message: &str) -> Option<&str> {
    message.strip_prefix("identifier \"")?.strip_suffix("\" is undefined")
}

/// The words of a compiler's error that may be macros which the file's build defines.
fn missing_macros(message: &str) -> Vec<&str> {
    let mut words = vec![];
    if let Some(name) = undefined_name(message) {
        words.push(name);
    } else if let Some(demand) = message.strip_prefix("#error")
        && demand.contains("defin")
    {
        words.extend(demand.split(|c: char| !c.is_alphanumeric() && c != '_'));
        words.retain(|word| word.len() > 1 && *word != "CUDA");
    }
    words.retain(|word| {
        word.starts_with(char::is_uppercase)
            && word.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    });
    words
}

fn on_macros(errors: &[Diagnostic]) -> Option<Diagnostic> {
    let mut names: Vec<&str> = Vec::new();
    for name in errors.iter().filter(|d| d.is_error()).flat_map(|d| missing_macros(&d.message)) {
        if !names.contains(&name) && names.len() < MAX_MACROS {
            names.push(name);
        }
    }
    let first = names.first()?;
    let flags: Vec<_> = names.iter().map(|name| format!("-D {name}=VALUE")).collect();
    let message = format!(
        "if its build defines {}, pass {}, or set define.{first} in the project file",
        names.join(", "),
        flags.join(" ")
    );
    Some(Diagnostic::note(message).with_code("missing-macro"))
}

pub fn on_options(diagnostics: &[Diagnostic], spec: &VariantSpec) -> Vec<Diagnostic> {
    let says = |signs: &[&str]| {
        // A warning that names a standard is about a feature that was accepted.
        let mut heeded = diagnostics.iter().filter(|d| d.is_error() || d.message.contains("constexpr __host__"));
        heeded.any(|d| signs.iter().any(|sign| d.message.contains(sign)))
    };
    let mut advice = vec![];
    for (signs, key, value) in OPTIONS {
        // Standards compare as text, and so do `false` and `true`.
        let current = spec.settings.value(key).map(|current| current.to_string());
        if current.as_deref() < Some(value) && says(signs) {
            let message = format!("this file may need {key}={value}; pass -s {key}={value}");
            advice.push(Diagnostic::note(message).with_code("option"));
        }
    }
    advice
}

//! Seeded nvcc commands: warpdial's machine code is nvcc's own, and so is that of the command that warpdial exports.

use fastrand::Rng;
use serde_json::Value;

use crate::export::shell;
use crate::harness::Sandbox;
use crate::inputs::with_code;

/// `WARPDIAL_TEST_LINES` asks for more.
const LINES: u64 = 14;

/// Each thing that a flag can change leaves its mark on this code.
const SOURCE: &str = r#"
#include <mark.h>
#define TEXT(...) #__VA_ARGS__
#define EXPANDED(...) TEXT(__VA_ARGS__)
constexpr __device__ unsigned hash(const char* text) { return *text ? hash(text + 1) * 33u + *text : 5381u; }
extern "C" __global__ void macros(unsigned* out) {
  constexpr unsigned seen = hash(EXPANDED(
      A | B | F(1, 2) | MARK | FIRST | NDEBUG | __CUDA_ARCH__ | __CUDA_ARCH_FAMILY_SPECIFIC__ | __CUDA_ARCH_SPECIFIC__ |
      __OPTIMIZE__ | __CHAR_UNSIGNED__ | __FAST_MATH__ | __pic__ | _OPENMP | __STRICT_ANSI__ | __cplusplus | __CUDACC_RDC__ |
      __CUDACC_DEBUG__ | __CUDACC_RELAXED_CONSTEXPR__ | CUDA_API_PER_THREAD_DEFAULT_STREAM | __VERSION__));
  *out = seen;
}
extern "C" __global__ void math(float* y, const float* x, int n) {
  float sums[24] = {};
  for (int i = 0; i < n; i++) {
#pragma unroll
    for (int j = 0; j < 24; j++) sums[j] += x[i * 24 + j] * x[j];
  }
#pragma unroll
  for (int j = 0; j < 24; j++) y[j] = sums[j];
  y[24] = expf(x[0]) / x[1] + sqrtf(x[2]);
}
"#;

const TARGETS: &[&str] = &[
    "-arch=sm_80",
    "--gpu-architecture sm_90",
    "-arch=sm_75 -arch=sm_89",
    "-gencode arch=compute_90a,code=sm_90a",
    "-gencode arch=compute_75,code=sm_86",
    "-arch=compute_80 -code=sm_90",
    "--generate-code=arch=compute_100f,code=sm_103",
    "-gencode=arch=compute_120f,code=[sm_120f]",
    "-gencode 'arch=compute_90,code=\"sm_100\"'",
    "-gencode code=sm_121a,arch=compute_120f",
];

/// A line takes at most one entry of each group, and the groups in any order.
const GROUPS: &[&[&str]] = &[
    &["--use_fast_math", "-use_fast_math -ftz=false", "-ftz true", "-prec-div=false --prec-sqrt false", "--fmad=false"],
    &[
        "-maxrregcount=32",
        "-maxrregcount=16",
        "--maxrregcount 64 -maxrregcount=24",
        "-Xptxas -maxrregcount=32",
        "-maxrregcount=40 -Xptxas=--maxrregcount=24",
        "-maxrregcount=32 -maxrregcount=0",
    ],
    &["-G", "-G -Xptxas -O0", "-G -dopt=on -Xptxas -O2", "-dopt=on", "-lineinfo", "-Xptxas -O1,-v", "-Ofc=mid", "-g"],
    &["-Xptxas -dlcm=cg", "-restrict", "-extra-device-vectorization", "--ptxas-options '-dscm=wt -v'", "-w"],
    &["-std=c++14", "--std c++17", "-std=c++20", "--expt-relaxed-constexpr", "--default-stream per-thread"],
    &["-O3", "-O2 -DNDEBUG", "-Xcompiler -O2,-fopenmp", "-Xcompiler '-funsigned-char -ffast-math'", "-Xcompiler=-fPIC"],
    &[
        r#"'-DA="a\\\\b"'"#,
        r#"'-DA="x, y"'"#,
        r"-D 'A=1\,2'",
        r#"'-DA="\\$HOME \\`id\\`"'"#,
        r#"'-DA="q\\\\\"; echo "'"#,
        r#""-DA='w'""#,
        "'-DA=a b;c&d'",
        "-DA=",
    ],
    &["-UB -DB=2", "-DB=1 -UB", "-DB=1 -Xcompiler -DB=2", "-DB,NDEBUG", r"'-DF(x\,y)=y x'", "-optf options"],
    &[
        "-isystem second -I first",
        "-I second,first",
        "-I 'with space'",
        "-I second -Xcompiler -Ifirst",
        "-include first.h",
    ],
];

fn line(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut parts = vec![TARGETS[seed as usize % TARGETS.len()]];
    for group in GROUPS {
        // The first lines use each entry once.
        if let Some(entry) = group.get(seed as usize) {
            parts.push(entry);
        } else if random.u8(..5) > 0 {
            parts.push(group[random.usize(..group.len())]);
        }
    }
    random.shuffle(&mut parts);
    format!("nvcc {} -isystem last k.cu", parts.join(" "))
}

fn code(build: &Value) -> Vec<&Value> {
    build["kernels"].as_array().unwrap().iter().map(|kernel| &kernel["code_hash"]).collect()
}

#[test]
fn warpdial_and_its_export_give_the_code_of_nvcc() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", SOURCE).write("first.h", "#define FIRST 1");
    sandbox.write("options", r#"-DB="p q" -DNDEBUG='n' "-DFIRST_TOO=\\\"a\\\"""#);
    for (mark, folder) in ["first", "second", "last", "with space"].iter().enumerate() {
        sandbox.write(&format!("{folder}/mark.h"), format!("#define MARK {mark}"));
    }
    let lines = std::env::var("WARPDIAL_TEST_LINES").map_or(LINES, |count| count.parse().unwrap());
    let cubin_of = |command: &str| {
        shell(&sandbox, &format!("{command} -cubin -o own.cubin")).ok();
        sandbox.json("build own.cubin")
    };
    let mut seen = vec![];
    for line in (0..lines).map(line) {
        let opened = format!("k.cu --nvcc-line {}", shlex::try_quote(&line).unwrap());
        let (theirs, own) = (cubin_of(&line), sandbox.json(&format!("build {opened}")));
        assert_eq!(code(&own), code(&theirs), "{line}");
        assert_eq!(with_code(&own, "dropped-flag"), [&Value::Null; 0], "{line}");

        let export = sandbox.json(&format!("export {opened} --as nvcc"));
        let exported = export["text"].as_str().unwrap();
        assert_eq!(code(&cubin_of(exported)), code(&theirs), "{line}\n{exported}");
        assert_eq!(export["same_code"], true, "{line}");
        assert!(!seen.contains(&theirs["kernels"]) || lines > LINES, "{line} tells nothing new");
        seen.push(theirs["kernels"].clone());
    }
}

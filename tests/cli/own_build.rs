//! A file compiles as its own build compiles it, or warpdial says where it does not.

use serde_json::{Value, json};

use crate::export::shell;
use crate::harness::{Run, Sandbox};
use crate::inputs::{SIZED, with_code};

fn built(sandbox: &Sandbox, file: &str, line: &str) -> Value {
    sandbox.json(&format!("build {file} --nvcc-line {}", shlex::try_quote(line).unwrap()))
}

fn said(build: &Value, code: &str) -> String {
    with_code(build, code).iter().map(|note| note["message"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_file_of_an_nvcc_build_is_compiled_by_nvcc_unless_the_user_chooses_or_there_is_none() {
    let sandbox = Sandbox::new();
    let line = "builds/scale.cu --nvcc-line 'nvcc -c scale.cu'";
    let build = sandbox.json(&format!("build {line}"));
    assert_eq!(build["front_end"], "nvcc");
    assert!(said(&build, "imported").contains("names no target"));
    assert_eq!(sandbox.json(&format!("build {line} -s front_end=nvrtc"))["front_end"], "nvrtc");
    let without_gcc = Run::of(sandbox.command(&format!("build {line} --json")).env("PATH", "/nowhere")).ok().json();
    assert_eq!(without_gcc["front_end"], "nvrtc");
    assert!(said(&without_gcc, "front-end").contains("the build uses nvcc"));
}

#[test]
fn the_ptx_is_for_the_build_s_virtual_target() {
    let sandbox = Sandbox::new();
    let both = "--nvcc-line 'nvcc -gencode arch=compute_75,code=sm_86 -gencode arch=compute_80,code=sm_80'";
    let sass = |more: &str| sandbox.run(&format!("build builds/virtual_target.cu {both} --emit sass {more}")).ok();
    assert!(!sass("--arch sm_86").says("SHFL").says("`__CUDA_ARCH__` 750").out().contains("REDUX"));
    sass("--arch sm_80").says("REDUX");
    sass("--arch sm_89").says("REDUX").says("the build makes no code for sm_89");
    sass("--arch sm_86 -s virtual_arch=86").says("REDUX");
    sandbox.run("build saxpy.cu --arch sm_80 -s virtual_arch=90").exits(2).says("cannot be assembled for sm_80");
    sandbox.run("build triton_softmax.ptx -s virtual_arch=80").exits(2).says("virtual_arch");

    let family = "--arch sm_103 --nvcc-line 'nvcc -gencode arch=compute_100f,code=sm_103'";
    sandbox.run(&format!("build builds/family_only.cu {family}")).ok();
    let branch = "build builds/family_branch.cu --arch sm_121 --emit sass";
    sandbox.run(&format!("{branch} --nvcc-line 'nvcc -arch=sm_120f'")).ok().says("IMAD");
}

#[test]
fn what_is_not_followed_is_named() {
    let sandbox = Sandbox::new();
    let line = "/opt/cuda-11.8/bin/nvcc -dlto -maxrregcount=300 -arch=sm_52 -ccbin /no/g++ -Xcompiler -fodd $(FLAGS) -I$TOP/inc";
    let build = built(&sandbox, "builds/scale.cu", line);
    for flag in ["-dlto", "-maxrregcount=300", "sm_52", "-ccbin /no/g++", "-fodd", "$(FLAGS)", "-I$TOP/inc"] {
        assert!(said(&build, "dropped-flag").contains(flag), "{flag}: {build:#}");
    }
    assert!(said(&build, "other-compiler").contains("cuda-11.8"));
    sandbox.write("k.cu", "__global__ void k(int* o) { int all[] = {__CUDA_ARCH_LIST__}; *o = sizeof all; }");
    let two = "nvcc -O3 -arch=sm_80 -gencode arch=compute_90,code=sm_90";
    let build = built(&sandbox, "k.cu -s raw.nvcc=-w", two);
    assert!(["__CUDA_ARCH_LIST__", "-O3"].iter().all(|part| said(&build, "dropped-flag").contains(part)), "{build:#}");
}

#[test]
fn a_clang_command_gives_the_nearest_settings_and_says_so() {
    let sandbox = Sandbox::new();
    let line = "clang++ -O3 -ffast-math -fgpu-flush-denormals-to-zero -ffp-contract=off -fgpu-rdc -Xcuda-ptxas -O2 -DA=1,2 -fodd";
    let build = built(&sandbox, "builds/scale.cu", line);
    let settings = json!({
        "define.A": "1,2", "fast_math": true, "fmad": false, "ftz": true, "ptxas.opt_level": 2, "relocatable": true,
    });
    assert_eq!(build["settings"], settings);
    assert!(said(&build, "other-compiler").contains("clang++") && said(&build, "dropped-flag").contains("-fodd"));
}

#[test]
fn the_flags_of_ordinary_builds_need_no_consent_and_draw_no_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "__global__ void k(int* o) { int unused; *o = N; }").write("x.h", "#define N 1");
    for (command, warnings) in [
        (
            "nvcc -DN=1 -Xcudafe --diag_suppress=177,--diag_suppress=set_but_not_used --compiler-options ''\"'\"'-fPIC'\"'\"'' \
             -Xcompiler=-Wall,-Wextra,-fvisibility=hidden,-fno-strict-aliasing -Xfatbin -compress-all -O3 -G -Xptxas -O0",
            0,
        ),
        ("nvcc -DN=1 -w -dopt=on -Xcudafe --promote_warnings -Xptxas --suppress-sparse-mma-advisory-info", 0),
        ("clang++ -O2 -w -Xclang -include-pch -Xclang x.pch -Xclang -include -Xclang x.h", 1),
    ] {
        let entry = json!([{ "directory": sandbox.path(""), "file": "k.cu", "command": command }]);
        let run = sandbox.write("compile_commands.json", entry.to_string()).run("build k.cu").ok();
        assert_eq!(run.err().matches("warning").count(), warnings, "{command}: {}", run.err());
    }
}

#[test]
fn a_database_from_another_machine_is_matched_by_the_tails_of_its_paths() {
    let sandbox = Sandbox::new();
    let source = format!("#include <size.h>\n{SIZED}");
    sandbox.write("p/include/size.h", "#define SIZE (8 * N)").write("p/build/flags", "-I/ci/w/include");
    for name in ["p/a/k.cu", "p/b/k.cu", "p/c/k.cu", "p/a/part.cuh"] {
        sandbox.write(name, &source);
    }
    let entry = |folder: &str, n: u32| {
        let command = format!("nvcc -optf flags -I/ci/gone -I/usr/local/cuda-13.0/include -DN={n}");
        json!({ "directory": "/ci/w/build", "file": format!("/ci/w/{folder}/k.cu"), "command": command })
    };
    sandbox.write("p/build/compile_commands.json", json!([entry("a", 1), entry("b", 2)]).to_string());
    let build = sandbox.json("build p/b/k.cu");
    assert_eq!(build["kernels"][0]["shared_bytes"], 16);
    assert!(said(&build, "imported").contains("/ci/w/b/k.cu"));
    assert!(said(&build, "dropped-flag").contains(": -I/ci/gone ("), "{build:#}");
    assert_eq!(sandbox.kernel("p/a/part.cuh")["shared_bytes"], 8);
    // Each command there is for another file that is here too.
    sandbox.run("build p/c/k.cu").exits(1).says("size.h");
    let from_windows = json!([{ "directory": r"C:\w", "file": r"C:\w\saxpy.cu", "command": "nvcc.exe -DN=1" }]);
    sandbox.write("compile_commands.json", from_windows.to_string()).run("build saxpy.cu").ok().says("for Windows");
}

#[test]
fn a_project_from_init_builds_by_itself_in_another_checkout() {
    let sandbox = Sandbox::new();
    let kernel = "#include <size.h>\n#undef M\n#define M 3\n\
                  __global__ void k(int* o) { *o = SIZE + M + FIRST + PARENT + __CUDA_ARCH__; }";
    sandbox.write("p/src/k.cuh", kernel).write("p/main.cu", "#define PARENT 1\n#include \"src/k.cuh\"");
    sandbox.write("p/include/size.h", "#define SIZE (8 * N)").write("p/config/first.h", "#define FIRST 5");
    let opening = "--through p/main.cu --nvcc-line \
                   'nvcc -O3 -Ip/include -include p/config/first.h -DN=2 -DM=9 -gencode arch=compute_80,code=sm_90'";
    let before = sandbox.json(&format!("build p/src/k.cuh {opening}"));
    sandbox.run(&format!("init p/src/k.cuh {opening}")).ok();
    let text = sandbox.read("p/src/k.warpdial.toml");
    assert!(!text.contains(sandbox.root().to_str().unwrap()) && text.contains("define.N"), "{text}");
    std::fs::rename(sandbox.path("p"), sandbox.path("q")).unwrap();
    let after = sandbox.json("build q/src/k.warpdial.toml");
    assert_eq!(
        (&after["front_end"], &after["kernels"][0]["code_hash"]),
        (&"nvcc".into(), &before["kernels"][0]["code_hash"])
    );
}

#[test]
fn text_stays_text_in_an_export_or_that_is_refused() {
    let sandbox = Sandbox::new();
    for definition in [r#"A="a\\b""#, r#"A="\"; touch ran; \"""#, r#"A="`touch ran` $(touch ran), $HOME""#, r#"A='"'"#]
    {
        let variant = format!("builds/quoted.cu -s front_end=nvcc -D {}", shlex::try_quote(definition).unwrap());
        let export = sandbox.json(&format!("export {variant} --as nvcc"));
        shell(&sandbox, &format!("{} -cubin -o own.cubin", export["text"].as_str().unwrap())).ok();
        let hash = |what: &str| sandbox.json(&format!("build {what}"))["kernels"][0]["code_hash"].clone();
        assert_eq!((hash("own.cubin"), &export["same_code"]), (hash(&variant), &true.into()), "{definition}");
    }
    assert!(!sandbox.path("ran").exists());
    sandbox.write("`touch ran`.cu", sandbox.read("saxpy.cu"));
    for variant in ["saxpy.cu -I '`touch ran`'", "'`touch ran`.cu'", "saxpy.cu -s \"raw.nvcc=-I'a\\\"b'\""] {
        for format in ["nvcc", "cmake"] {
            let run = sandbox.run(&format!("export {variant} --as {format}")).exits(2).says("shell");
            assert_eq!(run.out(), "");
        }
    }
    sandbox.run("export saxpy.cu -D 'A=$(CC)' --as cmake").exits(2).says("make variable");
}

#[test]
fn an_export_that_cannot_repeat_an_override_does_not_claim_the_same_code() {
    let sandbox = Sandbox::new();
    let kernel = "__global__ void k(int* o) { *o = BK; }";
    sandbox.write("k.cu", format!("#ifdef __CUDACC__\n#define BK 4\n#endif\n{kernel}"));
    assert_eq!(sandbox.json("export k.cu -s front_end=nvcc -D BK=8 --as nvcc")["same_code"], false);
}

#[test]
fn the_standard_is_passed_unless_the_build_leaves_it_open() {
    let sandbox = Sandbox::new();
    // This is a gcc whose default is C++14, as that of g++ 10 is.
    sandbox.script("old/gcc", "exec gcc -std=gnu++14 \"$@\"");
    let with_old_gcc = |line: &str| Run::of(sandbox.command(line).env("NVCC_CCBIN", "old/gcc"));
    with_old_gcc("build builds/needs_cxx17.cu").ok();
    with_old_gcc("build builds/needs_cxx17.cu --nvcc-line 'nvcc -std=c++17'").ok();
    with_old_gcc("build builds/needs_cxx17.cu --nvcc-line 'nvcc -c'").exits(1).says("is_same_v");
}

#[test]
fn nvcc_ccbin_is_honoured_and_in_the_cache_s_key() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", SIZED);
    let build = || Run::of(sandbox.command("build k.cu -s front_end=nvcc --json").env("NVCC_CCBIN", "own/gcc"));
    build().exits(3).says("NVCC_CCBIN");
    for size in [8, 128] {
        sandbox.script("own/gcc", &format!("exec gcc -DSIZE={size} \"$@\""));
        assert_eq!(build().ok().json()["kernels"][0]["shared_bytes"], size);
    }
}

//! No command gives the result of an earlier run, of another variant or of other flags.

use serde_json::{Value, json};

use crate::harness::Sandbox;

const BODY: &str =
    "__global__ void k(int* o) { __shared__ char s[N]; s[threadIdx.x] = o[0]; __syncthreads(); o[1] = s[o[2]]; }\n";

#[test]
fn leaving_libdevice_out_is_not_taken_for_relocatable_code() {
    let sandbox = Sandbox::new();
    sandbox.run("effects libdevice.cu --arch sm_90").ok();
    let line = "diff libdevice.cu --arch sm_90 -b link_libdevice=false";
    let after_effects = sandbox.json(line);
    assert_eq!(after_effects["verdict"], "changed");
    sandbox.run("cache clear").ok();
    assert_eq!(after_effects, sandbox.json(line));
}

#[test]
fn an_override_is_not_taken_for_a_raw_flag_of_the_same_text() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.cu", format!("#define TILE 16\n{}", BODY.replace('N', "TILE")));
    assert_eq!(sandbox.kernel("plain.cu -s raw.nvrtc=-DTILE=64")["shared_bytes"], 16);
    assert_eq!(sandbox.kernel("plain.cu -D TILE=64")["shared_bytes"], 64);
}

#[test]
fn a_header_that_is_only_asked_about_counts_when_it_comes_and_goes() {
    for front_end in ["nvcc", "nvrtc"] {
        let sandbox = Sandbox::new();
        sandbox
            .write("k.cu", format!("#if __has_include(\"flag.h\")\n#define N 64\n#else\n#define N 4\n#endif\n{BODY}"));
        let shared_bytes = || sandbox.kernel(&format!("k.cu -s front_end={front_end}"))["shared_bytes"].clone();
        sandbox.write("flag.h", "");
        assert_eq!(shared_bytes(), 64);
        std::fs::remove_file(sandbox.path("flag.h")).unwrap();
        assert_eq!(shared_bytes(), 4, "{front_end}");
        sandbox.write("flag.h", "");
        assert_eq!(shared_bytes(), 64, "{front_end}");
    }
}

#[test]
fn an_edited_options_file_takes_effect() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", BODY);
    // The first file is read by warpdial, and the second only by the host's compiler.
    for flag in ["--options-file=", "-Xcompiler=@"] {
        let for_nvcc = format!("k.cu -s raw.nvcc={flag}{}", sandbox.path("flags").display());
        for size in [16, 32] {
            sandbox.write("flags", format!("-DN={size}\n"));
            assert_eq!(sandbox.kernel(&for_nvcc)["shared_bytes"], size, "{flag}");
        }
    }

    let for_ptxas = format!("k.cu -DN=16 -s raw.ptxas=--options-file={}", sandbox.path("flags").display());
    for level in [3, 0] {
        sandbox.write("flags", format!("-O{level}\n"));
        let typed = sandbox.kernel(&format!("k.cu -DN=16 -s ptxas.opt_level={level}"));
        assert_eq!(sandbox.kernel(&for_ptxas)["code_hash"], typed["code_hash"]);
    }
}

/// A project whose base needs nvcc, while NVRTC would take the variant `lean` by itself.
fn base_that_needs_nvcc() -> Sandbox {
    let sandbox = Sandbox::new();
    // `NULL` is an `int` to NVRTC alone, so the code shows which front end made it.
    let kernel = "__global__ void k(int* o) { *o = sizeof(NULL); }\n";
    sandbox.write("k.cu", format!("#if WITH_HOST\n#include <unistd.h>\n#endif\n{kernel}"));
    sandbox.write(
        "k.warpdial.toml",
        "[base]\narch = \"sm_90\"\ndefine.WITH_HOST = 1\n[variants.lean]\ndefine.WITH_HOST = 0\n\
         [launch]\ngrid = 1\nblock = 1\nargs = [{ name = \"o\", type = \"i32\", len = 1, role = \"out\" }]\n",
    );
    sandbox
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap()
}

#[test]
fn a_variant_is_one_code_in_every_command() {
    let sandbox = base_that_needs_nvcc();
    let by_nvcc = sandbox.kernel("k.cu --variant lean -s front_end=nvcc")["code_hash"].clone();
    assert_ne!(sandbox.kernel("k.cu -D WITH_HOST=0")["code_hash"], by_nvcc);

    assert_eq!(sandbox.kernel("k.cu --variant lean")["code_hash"], by_nvcc);
    assert_eq!(sandbox.json("check k.cu --variant lean")["kernels"][0]["code_hash"], by_nvcc);
    assert_eq!(sandbox.json("diff k.cu -a lean -b lean")["b"]["kernel"]["code_hash"], by_nvcc);
    assert_eq!(sandbox.json("effects k.cu --variant lean --budget 0.001")["front_end"], "nvcc");
    assert!(sandbox.run("export k.cu --variant lean --as ncu").ok().out().contains("front_end=nvcc"));
    // Without a GPU, bench still says what it would have timed.
    let bench = sandbox.run("bench k.cu --json").json();
    assert_eq!(named(&bench["variants"], "lean")["kernel"]["code_hash"], by_nvcc);
    for line in ["--vary define.WITH_HOST=0,1", "--variant lean --vary max_registers=32,64"] {
        let sweep = sandbox.json(&format!("tune k.cu --no-run {line}"));
        for row in sweep["variants"].as_array().unwrap() {
            assert_eq!(row["kernel"]["code_hash"], by_nvcc, "{line}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn launch_runs_the_code_that_bench_times() {
    let sandbox = base_that_needs_nvcc();
    let log = sandbox.run("launch k.cu --variant lean -v").ok().err();
    assert!(log.contains("nvcc compiles k.cu"), "{log}");
    // NVRTC's code would store another number.
    assert_eq!(named(&sandbox.json("bench k.cu")["variants"], "lean")["status"], "ok");
}

#[test]
fn two_files_with_different_flags_say_so_on_each_side() {
    let sandbox = Sandbox::new();
    let source = "__global__ void k(float* x) { x[0] = x[1] / x[2]; }\n";
    let entry =
        json!([{ "directory": sandbox.path("new"), "file": "k.cu", "command": "nvcc --use_fast_math -c k.cu" }]);
    sandbox.write("old/k.cu", source).write("new/k.cu", source).write("new/compile_commands.json", entry.to_string());

    let run = sandbox.run("diff old/k.cu new/k.cu --arch sm_90").ok();
    run.says("A has none of its own, and B has fast_math").says("B new/k.cu · fast_math · base");
    sandbox.run("diff new/k.cu old/k.cu --arch sm_90").ok().says("A has fast_math, and B has none of its own");
    assert_eq!(sandbox.json("diff old/k.cu new/k.cu --arch sm_90 --no-project")["verdict"], "identical");
    // A source that is a key of the variant gets the base's flags.
    assert_eq!(sandbox.json("diff new/k.cu --arch sm_90 -a source=old/k.cu")["verdict"], "identical");
}

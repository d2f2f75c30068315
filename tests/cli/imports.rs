//! Flags from a file's own build.

use serde_json::json;

use crate::harness::Sandbox;
use crate::inputs::{SIZED, with_code};

/// A project whose `src/k.cu` needs a folder and a macro, with `entry` as its command.
fn project(entry: serde_json::Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut own = json!({ "directory": sandbox.path("build/release"), "file": "../../src/k.cu" });
    own.as_object_mut().unwrap().extend(entry.as_object().unwrap().clone());
    let other = json!({ "directory": sandbox.path(""), "file": "k.cu", "command": "nvcc -DN=1 k.cu" });
    sandbox.write("build/release/compile_commands.json", format!("\u{feff}{}", json!([other, own])));
    sandbox.write("src/k.cu", format!("#include <size.h>\n{SIZED}")).write("my inc/size.h", "#define SIZE (8 * N)");
    sandbox
}

#[test]
fn a_database_is_found_and_goes_under_the_user_s_settings() {
    let command = "/usr/local/cuda/bin/nvcc -forward-unknown-to-host-compiler --options-file includes.rsp -DN=2 -O3 \
                   \"--generate-code=arch=compute_90a,code=[sm_90a]\" -Xcompiler=-fPIC -use_fast_math -x cu -c ../../src/k.cu -o k.o";
    let sandbox = project(json!({ "command": command }));
    sandbox.write("build/release/includes.rsp", "-I\"../../my inc\"\r\n");
    let build = sandbox.json("build src/k.cu");
    assert_eq!((&build["kernels"][0]["shared_bytes"], &build["settings"]["fast_math"]), (&16.into(), &true.into()));
    assert!(
        with_code(&build, "imported")[0]["message"].as_str().unwrap().contains("build/release/compile_commands.json")
    );
    assert_eq!(sandbox.kernel("src/k.cu -D N=3")["shared_bytes"], 24);
    sandbox.write("src/part.cuh", sandbox.read("src/k.cu")).run("build src/part.cuh").ok().says("as for");
    for off in ["--no-project", "--no-compile-commands"] {
        sandbox.run(&format!("build src/k.cu {off}")).exits(1).says("size.h");
    }
    sandbox.run("build saxpy.cu --compile-commands build/release").exits(2).says("no command for saxpy.cu");
}

#[test]
fn arguments_and_a_pasted_line_give_the_same() {
    let sandbox =
        project(json!({ "arguments": ["nvcc", "-isystem", "../../my inc", "-DN=9", "-UN", "-include", "n.h"] }));
    sandbox.write("build/release/n.h", "#define N 4");
    assert_eq!(sandbox.kernel("src/k.cu")["shared_bytes"], 32);
    let pasted = sandbox.json("build src/k.cu --nvcc-line '$ nvcc -I\"my inc\" \\\n -DN=4 -Xptxas -O2,-v src/k.cu'");
    assert_eq!(
        (&pasted["kernels"][0]["shared_bytes"], &pasted["settings"]),
        (&32.into(), &json!({ "define.N": 4, "ptxas.opt_level": 2 }))
    );
}

#[test]
fn a_program_in_a_database_needs_consent_and_a_broken_database_is_a_warning() {
    let sandbox = project(json!({ "command": "nvcc -ccbin g++ -I'../../my inc' -DN=1" }));
    sandbox.run("build src/k.cu").exits(2).says("--trust");
    assert_eq!(sandbox.kernel("src/k.cu --trust")["shared_bytes"], 8);
    sandbox.write("compile_commands.json", "[{").run("build saxpy.cu").ok().says("no flags were taken");
}

#[test]
fn a_macro_of_the_build_loses_to_the_source_as_it_does_there() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        "#undef N\n#define N 48\n__global__ void k(char* x) { __shared__ volatile char s[N]; s[x[0]] = 1; }",
    );
    assert_eq!(sandbox.kernel("k.cu --nvcc-line 'nvcc -DN=16 k.cu'")["shared_bytes"], 48);
    assert_eq!(sandbox.kernel("k.cu --nvcc-line 'nvcc -DN=16 k.cu' -D N=16")["shared_bytes"], 16);
}

//! `warpdial scan` of whole projects, by themselves and against an earlier state.

use serde_json::{Value, json};

use crate::binaries::each;
use crate::export::shell;
use crate::harness::Sandbox;
use crate::history::{KERNEL, commit, git, set_size};

const SPILLING: &str = "#define BM 128\n#define BN 128\n#define TM 8\n#define TN 8\n";

/// A repository with three sources, and a `compile_commands.json` in its folder `build`.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("repo/src/tile.cu", KERNEL).write("repo/.gitignore", "build\n");
    set_size(&sandbox, "repo/include/size.h", 160);
    for name in ["saxpy.cu", "sgemm.cu"] {
        sandbox.write(&format!("repo/src/{name}"), sandbox.read(name));
    }
    commit(&sandbox, "Start");
    configure(&sandbox, &["saxpy", "sgemm", "tile"]);
    sandbox
}

fn command(name: &str) -> String {
    format!("nvcc -arch=sm_90 -I../include -maxrregcount=64 -Xcompiler -fPIC -c ../src/{name}.cu -o {name}.o")
}

pub fn configure(sandbox: &Sandbox, names: &[&str]) {
    let entry = |name: &&str| json!({ "directory": sandbox.path("repo/build"), "file": format!("../src/{name}.cu"), "command": command(name) });
    sandbox.write("repo/build/compile_commands.json", Value::from_iter(names.iter().map(entry)).to_string());
}

pub fn make(sandbox: &Sandbox, names: &[&str]) {
    let commands: Vec<_> = names.iter().map(|name| command(name)).collect();
    shell(sandbox, &format!("cd repo/build && {}", commands.join(" && "))).ok();
}

pub fn make_sgemm_spill(sandbox: &Sandbox) {
    sandbox.write("repo/src/sgemm.cu", format!("{SPILLING}{}", sandbox.read("sgemm.cu")));
}

/// How often a scan with these arguments has run nvcc to make PTX.
fn compiles(sandbox: &Sandbox, arguments: &str) -> usize {
    let log = sandbox.run(&format!("scan -v {arguments}")).ok().err();
    log.lines().filter(|line| line.contains("bin/nvcc") && line.contains("-ptx")).count()
}

#[test]
fn a_folder_and_its_database_give_each_kernel_as_build_does_and_only_edits_are_compiled_again() {
    let sandbox = project();
    assert_eq!(compiles(&sandbox, "repo"), 3);
    let scan = sandbox.json("scan repo/build/compile_commands.json");
    assert_eq!(each(&scan, "file"), json!(["repo/src/tile.cu", "repo/src/saxpy.cu", "repo/src/sgemm.cu"]));
    for (field, value) in sandbox.kernel("repo/src/sgemm.cu").as_object().unwrap() {
        assert_eq!(&each(&scan, field)[2], value, "{field}");
    }
    assert_eq!(compiles(&sandbox, "repo"), 0);
    sandbox.write("repo/build/COPY.JSON", sandbox.read("repo/build/compile_commands.json"));
    assert_eq!(each(&sandbox.json("scan repo/build/COPY.JSON"), "code_hash"), each(&scan, "code_hash"));
    set_size(&sandbox, "repo/include/size.h", 320);
    assert_eq!(compiles(&sandbox, "repo"), 1);
    assert_eq!(each(&sandbox.json("scan repo"), "shared_bytes")[0], 320);
    // `build` would compile it for sm_90a too, to word its warning.
    assert_eq!(compiles(&sandbox, "trap_stub.cu --arch sm_90 -s front_end=nvcc"), 1);
}

#[test]
fn fresh_objects_take_the_place_of_compiling_and_stale_ones_never_do() {
    let sandbox = project();
    make_sgemm_spill(&sandbox);
    make(&sandbox, &["saxpy", "sgemm", "tile"]);
    assert_eq!(compiles(&sandbox, "repo"), 0);
    let [from_objects, compiled] = ["", "--no-objects"].map(|flag| sandbox.json(&format!("scan repo {flag}")));
    assert_eq!(each(&from_objects, "origin"), json!(["object", "object", "object"]));
    assert_eq!(each(&compiled, "origin"), json!(["compiled", "compiled", "compiled"]));
    for field in ["code_hash", "registers", "spill_stores", "spill_loads", "occupancy"] {
        assert_eq!(each(&from_objects, field), each(&compiled, field), "{field}");
    }
    set_size(&sandbox, "repo/include/size.h", 320);
    let edited = sandbox.json("scan repo");
    assert_eq!(each(&edited, "origin"), json!(["compiled", "object", "object"]));
    assert_eq!(each(&edited, "shared_bytes")[0], 320);
    assert_eq!(each(&sandbox.json("scan repo -s fast_math"), "origin"), each(&compiled, "origin"));
    // The command may have changed with it.
    configure(&sandbox, &["saxpy", "sgemm", "tile"]);
    assert_eq!(each(&sandbox.json("scan repo"), "origin"), each(&compiled, "origin"));
}

#[test]
fn an_object_is_not_used_after_its_inputs_were_moved_into_place_or_where_it_would_mislead() {
    let sandbox = project();
    configure(&sandbox, &["tile"]);
    let scanned = || {
        ["origin", "shared_bytes"]
            .map(|field| each(&sandbox.json("scan repo/build/compile_commands.json"), field)[0].clone())
    };
    for (header, size) in [("repo/moved.h", 320), ("repo/linked.h", 480), ("repo/next/size.h", 640)] {
        set_size(&sandbox, header, size);
    }
    let changes = [
        ("mv moved.h include/size.h", 320),
        ("ln -sf ../linked.h include/size.h", 480),
        ("rm -r include && mv next include", 640),
    ];
    for (change, size) in changes {
        make(&sandbox, &["tile"]);
        assert_eq!(scanned()[0], "object");
        git(&sandbox, change);
        assert_eq!(scanned(), [json!("compiled"), json!(size)], "{change}");
    }
    for other_flags in ["-maxrregcount=24", "-maxrregcount=64 -G", ""] {
        git(&sandbox, &format!("nvcc -arch=sm_90 -Iinclude {other_flags} -c src/tile.cu -o build/tile.o"));
        assert_eq!(scanned()[0], "compiled", "{other_flags}");
    }
    sandbox.write("repo/src/tile.cu", sandbox.read("figures/recursive.cu"));
    make(&sandbox, &["tile"]);
    assert_eq!(
        each(&sandbox.json("scan repo"), "spill_stores"),
        each(&sandbox.json("scan repo --no-objects"), "spill_stores")
    );
}

#[test]
fn a_revision_s_caveats_are_given_with_objects_too_and_a_renamed_include_folder_is_followed() {
    let sandbox = project();
    sandbox.write("repo/include/size.h", "#include \"../build/made.h\"\n");
    set_size(&sandbox, "repo/build/made.h", 160);
    git(&sandbox, "git mv include headers && git commit -qam Generate && git mv headers include");
    commit(&sandbox, "Rename the folder");
    make(&sandbox, &["saxpy", "sgemm", "tile"]);
    sandbox
        .run("scan repo --rev HEAD")
        .ok()
        .says("objects gave the code of 3")
        .says("made.h (generated")
        .says("today's flags");
    sandbox.run("scan repo --rev HEAD~1").ok().says("3 identical");
    git(&sandbox, "git rm -q src/saxpy.cu");
    let unconfigured = sandbox.run("scan repo/build/compile_commands.json --rev HEAD --json").exits(1).json();
    assert_eq!(each(&unconfigured, "verdict"), json!(["identical", null, "identical"]));
}

#[test]
fn a_file_that_fails_is_listed_and_the_rest_go_on() {
    let sandbox = project();
    sandbox.write("repo/include/size.h", "#error no size\n");
    let scan = sandbox.run("scan repo --json").exits(1).json();
    assert_eq!(each(&scan, "name"), json!(["saxpy", "sgemm"]));
    assert_eq!(scan["failures"][0]["file"], "repo/src/tile.cu");
    sandbox.run("scan repo").exits(1).says("size.h:1").says("no size").says("1 file failed");
    sandbox.write("repo/include/size.h", "#include <cublas_v2.h>\n");
    sandbox.run("scan repo").exits(1).says("toolchain install libraries");
    // Its kernel may still be there.
    let against = sandbox.run("scan repo --rev HEAD --json").exits(1).json();
    assert_eq!(each(&against, "verdict"), json!([null, "identical", "identical"]));
}

#[test]
fn rows_are_sorted_and_filtered_and_a_mistyped_filter_is_refused() {
    let sandbox = project();
    make_sgemm_spill(&sandbox);
    let listed = |flags: &str| {
        let scan = sandbox.json(&format!("scan repo {flags}"));
        Value::from_iter(
            scan["kernels"].as_array().unwrap().iter().map(|kernel| kernel["file"].as_str().unwrap()[9..].to_owned()),
        )
    };
    assert_eq!(listed("--sort shared"), json!(["sgemm.cu", "tile.cu", "saxpy.cu"]));
    assert_eq!(listed("--filter 'spills>0'"), json!(["sgemm.cu"]));
    assert_eq!(listed("--filter 'regs < 64 !tile'"), json!(["saxpy.cu"]));
    assert_eq!(listed("-k gem"), json!(["sgemm.cu"]));
    sandbox.run("scan repo --filter 'spils>0'").exits(2).says("compares no figure");
    sandbox.run("scan repo -k nothing").exits(2).says("no kernel is named");
}

#[test]
fn against_a_revision_a_baseline_or_a_binary_the_worst_comes_first_and_added_and_removed_are_named() {
    let sandbox = project();
    sandbox.write("old.json", sandbox.run("scan repo --json").ok().out());
    make(&sandbox, &["saxpy", "sgemm", "tile"]);
    shell(&sandbox, "cp -r repo/build old && g++ -shared old/*.o -o old.so").ok();

    make_sgemm_spill(&sandbox);
    sandbox.write("repo/src/fresh.cu", "__global__ void fresh(int* x) { *x = 1; }");
    git(&sandbox, "git rm -q src/tile.cu && git mv src/saxpy.cu src/axpy.cu && rm build/*.o");
    configure(&sandbox, &["axpy", "fresh", "sgemm"]);
    let verdicts = |line: &str| {
        let scan = sandbox.json(line);
        Vec::from_iter(scan["kernels"].as_array().unwrap().iter().map(|kernel| {
            format!(
                "{} {}",
                kernel["verdict"].as_str().unwrap(),
                kernel["name"].as_str().unwrap().split('(').next().unwrap()
            )
        }))
    };
    let expected = ["changed sgemm", "added fresh", "removed k", "identical saxpy"];
    assert_eq!(verdicts("scan repo --rev HEAD"), expected);
    assert_eq!(verdicts("scan repo --baseline old.json"), expected);
    make(&sandbox, &["axpy", "fresh", "sgemm"]);
    shell(&sandbox, "g++ -shared repo/build/*.o -o new.so").ok();
    for line in ["scan repo --rev HEAD", "scan new.so --baseline old.so", "diff old.so new.so", "diff old repo/build"] {
        assert_eq!(verdicts(line), expected, "{line}");
    }
    sandbox
        .run("diff old.so new.so")
        .ok()
        .says("1 changed, 1 added, 1 removed, 1 identical, 1 with spills (1 new)")
        .says("STL");
    sandbox.run("scan new.so --rev HEAD").exits(2).says("a binary has no revisions");
    sandbox.run("scan repo --baseline old.json --arch sm_80").exits(2).says("--arch sm_90");
}

#[test]
fn a_harmless_change_is_told_from_a_real_one() {
    let sandbox = Sandbox::new();
    let kernel = |body: &str| format!("__global__ void k(float* x, float a, float b) {{ *x = {body}; }}");
    sandbox.write("repo/k.cu", kernel("x[1] * x[2]"));
    commit(&sandbox, "Start");
    for (body, verdict) in
        [("x[1] * x[2] /* same */", "identical"), ("x[2] * x[1]", "reordered"), ("x[1] + x[2]", "changed")]
    {
        sandbox.write("repo/k.cu", kernel(body));
        assert_eq!(sandbox.json("diff repo/k.cu --rev HEAD")["verdict"], verdict);
        assert_eq!(each(&sandbox.json("scan repo --rev HEAD"), "verdict"), json!([verdict]));
    }
}

#[test]
fn check_holds_a_whole_project_to_its_baseline() {
    let sandbox = project();
    sandbox.write("old.json", sandbox.run("scan repo --json").ok().out());
    sandbox.run("check repo --baseline old.json").ok().says("0 failed");
    make_sgemm_spill(&sandbox);
    sandbox
        .run("check repo --baseline old.json")
        .exits(1)
        .says("sgemm")
        .says("spill_bytes is")
        .says("over the baseline");
    sandbox.write("new.json", sandbox.run("check repo --json").ok().out());
    sandbox.run("check repo/build/compile_commands.json --baseline new.json").ok();
    sandbox.write("repo/src/tile.cu", KERNEL.replace("char* x", "char* x, int more").replace("SIZE]", "2 * SIZE]"));
    sandbox
        .run("check repo --baseline new.json --no-objects")
        .exits(1)
        .says("shared_bytes is 320")
        .says("repo/src/tile.cu");
    sandbox.write("repo/src/saxpy.cu", "broken");
    sandbox.run("check repo --baseline new.json").exits(1).says("saxpy.cu");
}

//! `kernel`, `source` and a variant's own launch, in the commands that need no GPU.

use crate::harness::Sandbox;

const VERSIONS: &str = "\
__global__ void first(float* out, const float* in) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void second(const float* in, float* out, int n) { for (int i = threadIdx.x; i < n; i += 32) out[i] = in[i]; }
__global__ void copy_of_first(float* out, const float* in) { out[threadIdx.x] = in[threadIdx.x]; }
";

const PROJECT: &str = r#"
kernel = "first"
[base]
arch = "sm_90"
[variants.looping]
kernel = "second"
[variants.looping.launch]
block = 32
args = [{ name = "in", type = "f32", len = 256 }, { name = "out", type = "f32", len = 256, role = "out" }, { name = "n", type = "i32", value = 256 }]
[launch]
grid = 1
block = 256
args = [{ name = "out", type = "f32", len = 256, role = "out" }, { name = "in", type = "f32", len = 256 }]
"#;

fn versions() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("versions.cu", VERSIONS).write("versions.warpdial.toml", PROJECT);
    sandbox
}

#[test]
fn two_kernels_of_one_file_are_compared() {
    let sandbox = versions();
    let diff = sandbox.json("diff versions.cu -b looping");
    assert_eq!(diff["verdict"], "changed");
    assert_eq!(diff["a"]["kernel"], sandbox.kernel("versions.cu"));
    assert_eq!(diff["b"]["kernel"], sandbox.kernel("versions.cu --variant looping"));
    sandbox.run("diff versions.cu -b looping").ok().says("A first · base").says("B second · looping");

    let line = "diff versions.cu --no-project --arch sm_90 -a kernel=first -b kernel=copy_of_first";
    assert_eq!(sandbox.json(line)["verdict"], "identical");
}

#[test]
fn a_side_without_a_kernel_of_its_own_is_asked_for_one() {
    let sandbox = versions();
    sandbox.run("diff versions.cu --no-project -b kernel=second").exits(2).says("first").says("this is side A");
    sandbox.run("diff versions.cu -b kernel=secnod").exits(2).says("second").says("this is side B");
}

#[test]
fn a_variant_keeps_its_kernel_when_k_names_that_of_the_base() {
    let diff = versions().json("diff versions.cu -k copy_of_first -b looping");
    assert!(diff["a"]["kernel"]["name"].as_str().unwrap().starts_with("copy_of_first"));
    assert!(diff["b"]["kernel"]["name"].as_str().unwrap().starts_with("second"));
}

#[test]
fn a_variants_own_launch_gives_its_block_and_its_profiler_command() {
    let sandbox = versions();
    assert_eq!(sandbox.kernel("versions.cu")["block"]["threads"], 256);
    assert_eq!(sandbox.kernel("versions.cu --variant looping")["block"]["threads"], 32);
    sandbox.run("export versions.cu --variant looping --as ncu").ok().says("--variant looping");
}

#[test]
fn another_source_has_the_flags_and_the_headers_of_the_base() {
    let sandbox = Sandbox::new();
    let source = |size: &str| {
        format!(
            "#include \"size.h\"\n__global__ void k(int* o) {{ __shared__ char s[{size}]; s[*o] = 1; __syncthreads(); *o = s[o[1]]; }}\n"
        )
    };
    sandbox.write("project/size.h", "#define SIZE 16\n");
    sandbox.write("project/k.cu", source("SIZE * N")).write("project/tries/k2.cu", source("2 * SIZE * N"));
    sandbox.write("project/k.warpdial.toml", "[base]\ndefine.N = 2\n[variants.second]\nsource = \"tries/k2.cu\"\n");

    // The path is relative to the project file there, and to the working folder on the command line.
    for side in ["second", "source=project/tries/k2.cu"] {
        let diff = sandbox.json(&format!("diff project/k.cu --arch sm_90 -b {side}"));
        assert_eq!([&diff["a"]["kernel"]["shared_bytes"], &diff["b"]["kernel"]["shared_bytes"]], [32, 64]);
        assert_eq!([&diff["a"]["file"], &diff["b"]["file"]], ["project/k.cu", "project/tries/k2.cu"]);
    }
    sandbox.run("diff project/k.cu -b second").ok().says("B project/tries/k2.cu · second");
    sandbox.run("export project/k.cu --variant second --as nvcc").ok().says("tries/k2.cu");
    sandbox.run("build project/k.cu --variant second --emit ptx -o project/tries/k2.cu").exits(2).says("is an input");
    sandbox.run("diff project/k.cu -b source=missing.cu").exits(2).says("missing.cu").says("this is side B");
}

#[test]
fn a_source_may_be_of_another_language() {
    let sandbox = versions();
    sandbox.run("build versions.cu -o saved.ptx").ok();
    sandbox.run("build versions.cu -o saved.cubin").ok();
    for file in ["saved.ptx", "saved.cubin"] {
        assert_eq!(sandbox.json(&format!("diff versions.cu -b source={file}"))["verdict"], "identical");
    }
}

const SIZED_KERNEL: &str = "__global__ void NAME(char* x) { __shared__ volatile char s[SIZE]; s[x[0]] = 1; }\n";

#[test]
fn a_copy_elsewhere_gets_the_header_that_the_original_gets() {
    let sandbox = Sandbox::new();
    sandbox.write("src/size.h", "#define SIZE 16\n").write("include/size.h", "#define SIZE 32\n");
    for (header, size) in [("\"size.h\"", 16), ("<size.h>", 32)] {
        let source = format!("#include {header}\n{SIZED_KERNEL}");
        sandbox.write("src/k.cu", &source).write("old/k.cu", &source);
        let diff = sandbox.json("diff src/k.cu --arch sm_90 -I include -b source=old/k.cu");
        assert_eq!([&diff["a"]["kernel"]["shared_bytes"], &diff["b"]["kernel"]["shared_bytes"]], [size, size]);
    }
}

#[test]
fn a_copy_gets_the_originals_header_by_any_way_or_warns() {
    let sandbox = Sandbox::new();
    for (folder, size) in [("src", 16), ("include", 32)] {
        sandbox.write(&format!("{folder}/size.h"), format!("#define SIZE {size}\n"));
        sandbox.write(&format!("{folder}/other.h"), format!("#define OTHER {size}\n"));
    }
    let diff_with = |includes: &str| {
        for folder in ["src", "old"] {
            sandbox.write(&format!("{folder}/k.cu"), format!("{includes}\n{SIZED_KERNEL}"));
            sandbox.write(&format!("{folder}/between.h"), "#include \"size.h\"\n");
        }
        sandbox.run("diff src/k.cu --arch sm_90 -I include -b source=old/k.cu").ok()
    };
    for includes in ["#include \"between.h\"", "#define NAMED \"size.h\"\n#include NAMED"] {
        assert_eq!(diff_with(includes).says("identical").err(), "", "{includes}");
    }
    // No order of folders gives both of the first two, and only the compiler sees the third.
    for includes in ["#include \"size.h\"\n#include <other.h>", "#define Q(name) #name\n#include Q(size.h)"] {
        diff_with(includes).says("[other-header]: old/k.cu was compiled with include/size.h, where src/k.cu may get");
    }
    sandbox.run("tune src/k.cu --no-run --arch sm_90 -I include --vary source=old/k.cu").ok().says("[other-header]");
}

#[test]
fn a_kernel_of_two_fragments_is_never_compared_with_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("parent.cu", "#include \"one.cuh\"\nnamespace outer {\n#include \"two.cuh\"\n}\n");
    let line = "diff one.cuh --arch sm_90 --through parent.cu -b source=two.cuh";
    let kernels = [("one", "16"), ("two", "32")].map(|(name, size)| (name, SIZED_KERNEL.replace("SIZE", size)));
    for (name, kernel) in &kernels {
        sandbox.write(&format!("{name}.cuh"), format!("namespace {name} {{ {kernel} }}\n"));
    }
    let diff = sandbox.json(line);
    assert_eq!([&diff["a"]["kernel"]["shared_bytes"], &diff["b"]["kernel"]["shared_bytes"]], [16, 32]);
    for (name, kernel) in &kernels {
        sandbox.write(&format!("{name}.cuh"), kernel);
    }
    sandbox.run(line).exits(2).says("may be a kernel of one.cuh or of two.cuh");
}

#[test]
fn a_sweep_says_what_else_sets_its_variants_apart() {
    let sandbox = versions();
    let tune = |arguments: &str| sandbox.run(&format!("tune --no-run --arch sm_90 {arguments}")).ok();
    let kernel = SIZED_KERNEL.replace("SIZE", "16");
    sandbox.write("k.cu", &kernel).write("renamed.cu", kernel.replace("NAME", "renamed"));
    sandbox.write("hosted.cu", format!("{kernel}int main() {{}}\n"));
    tune("k.cu --vary source=hosted.cu").says("warning[front-end]: in variants such as source=hosted.cu");
    tune("k.cu --vary source=renamed.cu").says("base has the kernel `NAME`, and source=renamed.cu has `renamed`");
    let mixed = "versions.cu -k copy_of_first --vary kernel=first";
    tune(mixed).says("base is ranked at a guessed block size, and kernel=first at 256 threads");
    assert_eq!(tune(&format!("{mixed} --block 64")).err(), "");
}

#[test]
fn a_setting_that_the_chosen_variant_overrules_is_warned_of() {
    let sandbox = versions();
    for command in ["build", "export --as nvcc", "tune --no-run --vary fast_math"] {
        let line = format!("{command} versions.cu --variant looping -s kernel=");
        sandbox.run(&format!("{line}first")).ok().says("kernel=first changes only the base, and the variant looping");
        assert!(!sandbox.run(&format!("{line}second")).ok().err().contains("overruled"), "{command}");
    }
}

#[test]
fn another_fragment_is_compiled_through_the_same_parent_or_refused() {
    let sandbox = Sandbox::new();
    for name in ["one", "two", "stray"] {
        let kernel = SIZED_KERNEL.replace("NAME", name);
        sandbox.write(&format!("{name}.cuh"), format!("#ifndef SIZE\n#define SIZE 16\n#endif\n{kernel}"));
    }
    sandbox.write("parent.cu", "#define SIZE 128\n#include \"one.cuh\"\n#include \"two.cuh\"\n");
    let line = "diff one.cuh --arch sm_90 --through parent.cu";
    let diff = sandbox.json(&format!("{line} -b source=two.cuh"));
    assert_eq!(diff["b"]["kernel"]["name"], "two(char*)");
    assert_eq!(diff["b"]["kernel"]["shared_bytes"], 128);
    sandbox.run(&format!("{line} -b source=two.cuh")).ok().says("B two.cuh · two · base");
    sandbox.run(&format!("{line} -b source=stray.cuh")).exits(2).says("parent.cu does not include stray.cuh");
}

#[test]
fn one_kernel_has_one_block_however_it_is_named() {
    let sandbox = versions();
    let diff = sandbox.json("diff versions.cu -k copy_of_first -b kernel=copy_of_first");
    assert_eq!(diff["a"]["kernel"], diff["b"]["kernel"]);
    assert_eq!(sandbox.kernel("versions.cu -k copy_of_first --variant looping")["block"]["threads"], 32);
    // The project file names this kernel in a variant, so its launch is meant for it.
    assert_eq!(sandbox.kernel("transpose.warpdial.toml -k padded")["block"]["origin"], "launch");
    sandbox.run("build versions.cu -k first -s kernel=second").exits(2).says("give one of them");
}

#[test]
fn default_stands_for_the_kernel_of_the_base_in_a_sweep() {
    let sweep = versions().json("tune versions.cu --no-run --vary kernel=default,copy_of_first");
    assert!(sweep["variants"].as_array().unwrap().iter().all(|row| row["status"] == "ok"), "{sweep:#}");
    let sweep = versions().json("tune versions.cu --no-run --variant looping --vary kernel=default");
    assert_eq!(sweep["variants"][1]["kernel"], sweep["variants"][0]["kernel"]);
}

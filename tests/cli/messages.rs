//! A mistake is reported once, by one compiler, and in terms of the user's own files.

use crate::harness::Sandbox;

fn kernel(body: &str) -> String {
    format!("__global__ void k(float* p) {{\n{body}\n}}\n")
}

#[test]
fn a_typo_takes_no_run_of_nvcc() {
    let sandbox = Sandbox::new();
    for (body, error) in [
        ("__syncthread();", "\"__syncthread\" is undefined"),
        ("flaot x = 1;", "\"flaot\" is undefined"),
        ("p[idx] = 1;", "\"idx\" is undefined"),
        ("p[0] = TILE;", "pass -D TILE=VALUE"),
        ("p[0] = 1\np[1] = 2;", "expected a \";\""),
        ("p[0] = (1 + 2;", "expected a \")\""),
        ("if (p) { p[0] = 1;", "expected a \"}\""),
        ("if (p) { p[0] = 1; }\n__global__ void next(float* q) { q[0] = 1;", "expected a \"}\""),
    ] {
        sandbox.write("k.cu", kernel(body));
        let log = sandbox.run("-v build k.cu --arch sm_90").exits(1).says(error).err();
        assert!(!log.contains("nvcc"), "{body}: {log}");
    }
}

#[test]
fn what_only_nvcc_understands_is_no_typo() {
    let sandbox = Sandbox::new();
    for body in [
        "ssize_t n = 1; *p = n;",
        "cudaMemcpyKind kind = cudaMemcpyDefault; *p = kind;",
        "*p = RAND_MAX;",
        "typeof(*p) x = 1; *p = x;",
        "*p = ({ float t = p[1]; t + 1; });",
        "switch ((int)*p) { case 1 ... 3: *p = 0; }",
        "__asm__ __volatile__(\"\");",
        "*p = __SIZEOF_INT__;",
        "*p = __ATOMIC_SEQ_CST;",
        "*p = PATH_MAX;",
        "*p = LONG_LONG_MAX;",
        "__typeof(*p) x = *p; *p = x;",
        "__decltype(p) x = p; *x = 1;",
        "__volatile int x = 1; *p = x;",
    ] {
        sandbox.write("k.cu", kernel(body));
        assert_eq!(sandbox.json("build k.cu --arch sm_90")["kernels"][0]["symbol"], "_Z1kPf", "{body}");
    }
    for call in ["sqrtl(2)", "isnanf(2)", "sinf32(2)", "lgammaf_r(2, 0)", "f32addf64(1, 2)", "__cbrtl(2)"] {
        sandbox.write("k.cu", format!("using Result = decltype({call});\n{}", kernel("*p = 1;")));
        assert_eq!(sandbox.json("build k.cu --arch sm_90")["kernels"][0]["symbol"], "_Z1kPf", "{call}");
    }
}

#[test]
fn an_assembler_s_error_stands_alone_and_names_no_file_of_warpdial_s() {
    let sandbox = Sandbox::new();
    sandbox.write("bad_asm.cu", kernel("asm(\"bogus.u32;\");"));
    sandbox.write("too_big.cu", kernel("__shared__ float s[100000]; s[(int)*p] = 1; __syncthreads(); *p = s[1];"));
    sandbox.write("unlinked.cu", "__device__ float f();\n".to_owned() + &kernel("*p = f();"));
    for assembler in ["ptxas", "nvjitlink", "nvrtc"] {
        for (file, error) in [("bad_asm", "bogus"), ("too_big", "too much shared data"), ("unlinked", "_Z1fv")] {
            let said = sandbox.run(&format!("build {file}.cu --arch sm_90 -s assembler={assembler}")).exits(1).err();
            let errors: Vec<_> = said.lines().filter(|line| line.contains("error")).collect();
            assert!(errors.len() == 1 && errors[0].contains(error), "{assembler}: {said}");
            assert!(!["'kernel", "ptx input", ".cubin"].iter().any(|name| said.contains(name)), "{assembler}: {said}");
        }
    }
    let unlinked = sandbox.run("build unlinked.cu --arch sm_90 -s relocatable=on").ok();
    unlinked.says("'_Z1fv' in 'unlinked.cu'").says("name all its sources");
    let too_big = sandbox.run("build too_big.cu --arch sm_90 -s relocatable=on").ok();
    too_big.says("linking this code failed").says("too much shared data");
    sandbox.write("bare.ptx", ".entry k() { ret; }");
    for assembler in ["ptxas", "nvjitlink"] {
        let said = sandbox.run(&format!("build bare.ptx --arch sm_90 -s assembler={assembler}")).exits(1).err();
        assert!(said.contains("bare.ptx") && !said.contains("kernel.ptx") && !said.contains(".cubin"), "{said}");
    }
}

#[test]
fn long_instances_of_a_template_are_told_apart_in_each_table() {
    let sandbox = Sandbox::new();
    let namespace = "a_long_namespace_".repeat(10);
    let instance = |n: u32| format!("template __global__ void k<{namespace}::Tile, {n}>(float*);\n");
    let template = "template <class T, int N> __global__ void k(float* p) { *p = N; }";
    sandbox
        .write("k.cu", format!("namespace {namespace} {{ struct Tile; }}\n{template}\n{}{}", instance(1), instance(2)));
    for command in ["build", "scan"] {
        let table = sandbox.run(&format!("{command} k.cu --arch sm_90")).ok().out();
        assert!(table.contains("k<Tile, 1>") && table.contains("k<Tile, 2>"), "{table}");
    }
    assert_eq!(sandbox.json("build k.cu --arch sm_90 -k k<Tile,2>")["kernels"].as_array().unwrap().len(), 1);
}

#[test]
fn a_source_beside_a_project_s_folder_is_named_without_the_detour() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", kernel("*p = 1;") + "int main() { k<<<1, 1>>>(0); }");
    sandbox.write("rec/k.warpdial.toml", "source = '../k.cu'");
    sandbox.run("build rec/k.warpdial.toml --arch sm_90").ok().says("host code (k.cu:4)");
}

#[test]
fn a_project_file_finds_its_source_whatever_dots_its_name_has() {
    let sandbox = Sandbox::new();
    for (project, source) in [("gemm.v2.warpdial.toml", "gemm.v2.cu"), ("k.toml", "k.cu")] {
        sandbox.write(project, "kernel = 'k'").write(source, kernel("*p = 1;"));
        assert_eq!(sandbox.json(&format!("build {project} --arch sm_90"))["kernels"][0]["symbol"], "_Z1kPf");
    }
}

#[test]
fn many_options_files_are_not_taken_for_one_that_includes_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", kernel("*p = M0 + M19;")).write("self.rsp", "-optf self.rsp");
    let mut line = String::from("nvcc -arch=sm_90 k.cu");
    for index in 0..20 {
        sandbox.write(&format!("{index}.rsp"), format!("-DM{index}=1"));
        line += &format!(" -optf {index}.rsp");
    }
    sandbox.run(&format!("build k.cu --nvcc-line '{line}'")).ok();
    sandbox.run("build k.cu --nvcc-line 'nvcc k.cu -optf self.rsp'").exits(2).says("includes itself");
}

//! What a build has made opens wherever a file does.

use std::io::Write;

use serde_json::{Value, json};

use crate::bench::{GPU, variant};
use crate::export::shell;
use crate::harness::Sandbox;
use crate::inputs::with_code;

/// The value of `field` for each kernel, in the order of their names.
pub fn each(json: &Value, field: &str) -> Value {
    let mut kernels: Vec<_> = json["kernels"].as_array().unwrap().iter().collect();
    kernels.sort_by_key(|kernel| kernel["name"].as_str());
    kernels.iter().map(|kernel| kernel[field].clone()).collect()
}

/// A folder `cache` as Triton leaves it, for the kernel of `triton_softmax.ptx`.
pub fn triton_cache(sandbox: &Sandbox) {
    let ptx = sandbox.read("triton_softmax.ptx");
    let name = ptx.split(".entry ").nth(1).unwrap().split('(').next().unwrap();
    sandbox.write("cache/AB12/softmax.ptx", &ptx);
    sandbox.write("cache/AB12/softmax.json", json!({ "name": name, "num_warps": 4, "shared": 16 }).to_string());
    shell(sandbox, "ln -s $T/bin/ptxas ptxas-blackwell && ./ptxas-blackwell -lineinfo -arch sm_90a cache/AB12/softmax.ptx -o cache/AB12/softmax.cubin").ok();
}

#[test]
fn every_container_and_compression_gives_the_code_of_the_cubins() {
    let sandbox = Sandbox::new();
    sandbox.write("main.cpp", "int main() {}");
    let nvcc = "nvcc -arch=sm_90 -Xcompiler -fPIC";
    let build = format!(
        "{nvcc} -cubin saxpy.cu && {nvcc} -cubin sgemm.cu && {nvcc} -c saxpy.cu --compress-mode=none && \
         {nvcc} -c sgemm.cu -Xfatbin -compress-all --compress-mode=speed && \
         {nvcc} -fatbin sgemm.cu -Xfatbin -compress-all --compress-mode=size && ar rc both.a saxpy.o sgemm.o && \
         ar rcT thin.a saxpy.o sgemm.o && g++ -shared saxpy.o sgemm.o -o libboth.so.1 && \
         g++ main.cpp saxpy.o sgemm.o -Wl,--unresolved-symbols=ignore-all -o program && strip program"
    );
    shell(&sandbox, &build).ok();
    let mut wheel = zip::ZipWriter::new(std::fs::File::create(sandbox.path("both.whl")).unwrap());
    wheel.start_file("both/_C.so", zip::write::SimpleFileOptions::default()).unwrap();
    wheel.write_all(&std::fs::read(sandbox.path("libboth.so.1")).unwrap()).unwrap();
    wheel.finish().unwrap();

    let [saxpy, sgemm] = ["saxpy.cubin", "sgemm.cubin"].map(|file| sandbox.kernel(file)["code_hash"].clone());
    for file in ["sgemm.o", "sgemm.fatbin"] {
        assert_eq!(sandbox.kernel(file)["code_hash"], sgemm, "{file}");
    }
    for file in ["both.a", "thin.a", "libboth.so.1", "program", "both.whl"] {
        for command in ["scan", "build"] {
            assert_eq!(each(&sandbox.json(&format!("{command} {file}")), "code_hash"), json!([saxpy, sgemm]), "{file}");
        }
        assert_eq!(sandbox.kernel(&format!("{file} -k sgemm"))["code_hash"], sgemm, "{file}");
    }
    assert_eq!(each(&sandbox.json("scan both.a"), "module"), json!(["saxpy.o", "sgemm.o"]));
    sandbox.run("build program -k saxpy --emit sass").ok().says("FFMA");
    sandbox.run("build program --emit sass").exits(2).says("several modules");
    sandbox.run("build program -k sgem").exits(2).says("`sgemm`");
    assert_eq!(sandbox.json("diff both.a program")["verdict"], "identical");
}

#[test]
fn the_target_is_the_one_that_a_gpu_would_load_and_the_others_are_named() {
    let sandbox = Sandbox::new();
    let targets = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a \
                   -gencode arch=compute_75,code=compute_75";
    shell(&sandbox, &format!("nvcc -fatbin saxpy.cu {targets}")).ok();
    let listed = |flags: &str| each(&sandbox.json(&format!("scan saxpy.fatbin {flags}")), "arch");
    assert_eq!([listed("--arch sm_90"), listed("--arch sm_86")], [json!(["sm_90a"]), json!(["sm_80"])]);
    assert_eq!(listed("--arch all"), json!(["sm_80", "sm_90a"]));
    for command in ["scan", "build", "diff"] {
        sandbox.run(&format!("{command} saxpy.fatbin --arch sm_80")).ok().says("out of sm_80, sm_90a, compute_75");
    }
    sandbox.run("scan saxpy.fatbin --arch sm_75").ok().says("assembled here from PTX");
    shell(&sandbox, "nvcc -fatbin saxpy.cu -gencode arch=compute_90,code=sm_90").ok();
    sandbox.run("scan saxpy.fatbin --arch sm_80").exits(2).says("this was compiled for sm_90");
}

#[test]
fn options_are_tried_on_the_ptx_in_a_fatbin_or_a_cubin_with_its_flags_and_lines() {
    let sandbox = Sandbox::new();
    let flags = "-arch=sm_90 -lineinfo -Xptxas -dlcm=cg";
    let build = format!(
        "nvcc {flags} -c sgemm.cu && nvcc {flags} -cubin sgemm.cu && nvcc -arch=sm_90 -cubin sgemm.cu -o bare.cubin && \
         nvcc {flags} -Xptxas -O1 -cubin sgemm.cu -o wanted.cubin"
    );
    shell(&sandbox, &build).ok();
    let lines = |file: &str| {
        let diff = sandbox.json(&format!("diff {file} {file} --all"));
        Vec::from_iter(diff["rows"].as_array().unwrap().iter().map(|row| row["b"]["line"].clone()))
    };
    let wanted_lines = lines("wanted.cubin");
    assert!(wanted_lines.iter().filter(|line| line.is_u64()).count() > 100);
    for file in ["sgemm.o", "sgemm.cubin"] {
        assert_eq!(sandbox.json(&format!("build {file}"))["reproduces"], true, "{file}");
        let tried = format!("{file} -s ptxas.opt_level=1");
        assert_eq!(sandbox.kernel(&tried)["code_hash"], sandbox.kernel("wanted.cubin")["code_hash"], "{file}");
        sandbox.run(&format!("build {tried} -o tried.cubin")).ok();
        let same = lines("tried.cubin").iter().zip(&wanted_lines).filter(|(own, wanted)| own == wanted).count();
        assert!(same * 100 >= wanted_lines.len() * 95, "{file}: {same} of {} lines", wanted_lines.len());
        sandbox.run(&format!("build {file} -s fast_math")).exits(2).says("fast_math");
        sandbox.run(&format!("build {file} -s original -s max_registers=32")).exits(2).says("original");
    }
    sandbox.run("build bare.cubin -s max_registers=32").exits(2).says("max_registers");
    sandbox.run("build sgemm.cu -s original").exits(2).says("is for binaries");
}

#[test]
fn ptx_that_does_not_give_the_original_code_again_is_said_to_differ() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "__global__ void k(float* x) { *x = x[1] * __CUDA_ARCH__; }");
    shell(&sandbox, "nvcc -fatbin k.cu -gencode arch=compute_90,code=sm_90 -gencode arch=compute_80,code=compute_80")
        .ok();
    let build = sandbox.json("build k.fatbin --arch sm_90");
    assert_eq!(build["reproduces"], false);
    assert!(with_code(&build, "not-reproduced")[0]["context"].to_string().contains("older target"), "{build:#}");
    assert_eq!(sandbox.json("diff k.fatbin --arch sm_90 -a original -b assembler=ptxas")["verdict"], "changed");
}

#[test]
fn a_triton_kernel_is_listed_and_retuned_from_its_cache_alone() {
    let sandbox = Sandbox::new();
    triton_cache(&sandbox);
    let kernel = &sandbox.json("scan cache")["kernels"][0];
    assert_eq!((&kernel["registers"], &kernel["arch"]), (&23.into(), &"sm_90a".into()));
    assert_eq!(kernel["block"]["dynamic_shared_bytes"], 16);
    assert_eq!(sandbox.json("build cache")["reproduces"], true);
    shell(&sandbox, "./ptxas-blackwell -O1 -arch sm_90a cache/AB12/softmax.ptx -o cache/AB12/softmax.cubin").ok();
    assert_eq!(sandbox.json("build cache")["reproduces"], true);
    assert_eq!(sandbox.json("diff cache -b ptxas.opt_level=0")["verdict"], "changed");
    let sweep = sandbox.json("tune cache --no-run --vary ptxas.opt_level=0,3");
    assert_eq!(sweep["variants"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "needs a GPU"]
fn a_triton_kernel_is_timed_from_its_cache_beside_its_original_code() {
    let (sandbox, _shared) = (Sandbox::new(), GPU.read());
    triton_cache(&sandbox);
    let launch = sandbox.read("launch/triton.warpdial.toml").replace("../triton_softmax.ptx", "cache");
    sandbox
        .write("t.warpdial.toml", launch + "[variants.own]\noriginal = true\n[variants.slow]\nptxas.opt_level = 0\n");
    let bench = sandbox.json("bench t.warpdial.toml --time-limit 0.05");
    assert_eq!(variant(&bench, "own")["same_as"], "base");
    assert_eq!(variant(&bench, "slow")["verdict"], "slower");
}

#[test]
fn the_spills_of_a_cubin_are_those_that_ptxas_logged() {
    let sandbox = Sandbox::new();
    let callee = "__device__ __noinline__ float f(float* x) { float v[40], s = 0;\n#pragma unroll\n\
                  for (int i = 0; i < 40; i++) v[i] = ((volatile float*)x)[i];\n#pragma unroll\n\
                  for (int i = 0; i < 40; i++) s += v[39 - i] * ((volatile float*)x)[i]; return s; }\n\
                  __global__ void k(float* x) { *x = f(x) + f(x + 1); }";
    sandbox.write("callee.cu", callee);
    let cases = [
        "sgemm.cu --variant wide-capped --arch sm_75",
        "sgemm.cu --variant wide-capped --arch sm_90",
        "sgemm.cu --variant wide-capped --arch sm_120",
        "callee.cu -s max_registers=24",
        "sgemm.cu -s debug -s max_registers=24",
    ];
    for arguments in cases {
        let logged = sandbox.json(&format!("build {arguments} -o k.cubin"));
        let read = sandbox.json("scan k.cubin");
        assert!(logged["kernels"][0]["spill_stores"].as_u64() > Some(0), "{arguments}");
        for field in ["spill_stores", "spill_loads", "stack_bytes"] {
            assert_eq!(each(&read, field), each(&logged, field), "{field} of {arguments}");
        }
    }
    // The registers that a callee saves are spills in the log, and have no mark in the cubin.
    sandbox.run("build callee.cu -s max_registers=24 -s relocatable -o k.cubin").ok();
    assert_eq!(each(&sandbox.json("scan k.cubin"), "spill_stores"), json!([null]));
    for source in ["figures/recursive.cu", "figures/calls.cu"] {
        let logged = sandbox.json(&format!("build {source} -o k.cubin"));
        let [logged, read] = [logged, sandbox.json("scan k.cubin")].map(|json| each(&json, "spill_stores"));
        let mut pairs = read.as_array().unwrap().iter().zip(logged.as_array().unwrap());
        assert!(pairs.all(|(read, logged)| read.is_null() || read == logged), "{source}: {read} {logged}");
    }
}

#[test]
fn the_base_is_held_to_the_object_that_the_build_has_left() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "nvcc -arch=sm_90 -c nbody.cu --use_fast_math -maxrregcount=24").ok();
    let same =
        sandbox.json("build nbody.cu --nvcc-line 'nvcc -arch=sm_90 -c nbody.cu --use_fast_math -maxrregcount=24'");
    assert_eq!(same["reproduces"], true);
    let other = sandbox.json("build nbody.cu --arch sm_90");
    assert_eq!(other["reproduces"], false);
    let why = with_code(&other, "not-reproduced")[0]["context"].to_string();
    assert!(["instructions here and", "max_registers=24", "NVRTC"].iter().all(|part| why.contains(part)), "{why}");
    assert_eq!(sandbox.json("build nbody.cu --arch sm_90 -s ftz")["reproduces"], Value::Null);
    sandbox.write("nbody.cu", sandbox.read("nbody.cu"));
    sandbox.run("build nbody.cu --arch sm_90").ok().says("is older than nbody.cu");
}

#[test]
fn cut_foreign_and_oversized_binaries_are_refused_by_name() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "nvcc -arch=sm_90 -c saxpy.cu && ar rc whole.a saxpy.o && echo 'int x;' | g++ -c -xc - -o host.o")
        .ok();
    let object = std::fs::read(sandbox.path("saxpy.o")).unwrap();
    let archive = std::fs::read(sandbox.path("whole.a")).unwrap();
    sandbox.write("cut.o", &object[..object.len() / 2]).write("cut.a", &archive[..archive.len() / 2]);
    sandbox.write("k.dll", b"MZ\x90\0").write("empty.so", "").write("text.so", "INPUT(libk.so.1)");
    let refusals = [
        ("cut.o", "cut short"),
        ("cut.a", "cut short"),
        ("host.o", "nvcc has put no fatbin in it"),
        ("k.dll", "Windows"),
        ("empty.so", "it is empty"),
        ("text.so", "it is no ELF file"),
    ];
    for (file, why) in refusals {
        for command in ["scan", "build"] {
            sandbox.run(&format!("{command} {file}")).exits(2).says(file).says(why);
        }
    }
    shell(&sandbox, "mkdir old new && cp saxpy.o old && cp saxpy.o cut.o new").ok();
    sandbox.run("diff old new").exits(1).says("new/cut.o: error");
    sandbox.run("diff old new -k saxpy").ok().says("new/cut.o: warning");
    // Among others, such a file is listed, and the rest go on.
    assert_eq!(each(&sandbox.run("scan cut.o saxpy.o --json").exits(1).json(), "name"), json!(["saxpy"]));
}

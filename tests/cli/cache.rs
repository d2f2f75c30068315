use std::fs;

use crate::harness::{Run, Sandbox};

/// The kernel's shared memory tells which header was read.
const SOURCE: &str = "#define WHICH \"size.h\"\n#include WHICH\n#if __has_include(\"extra.h\")\n#include \"extra.h\"\n#endif\n\
    __global__ void k(char* x) { __shared__ volatile char s[SIZE]; s[x[0]] = 1; x[1] = s[x[2]]; }";

#[test]
fn no_change_to_a_header_is_missed() {
    for front_end in ["nvrtc", "nvcc"] {
        let sandbox = Sandbox::new();
        sandbox.write("src/k.cu", SOURCE).write("late/size.h", "#define SIZE 16").write("early/unrelated.h", "");
        let size =
            || sandbox.kernel(&format!("src/k.cu -I early -I late -s front_end={front_end}"))["shared_bytes"].clone();
        // Young files are never cached for nvcc, which would make this test pass for nothing.
        let after = |file, text| {
            sandbox.write(file, text);
            std::thread::sleep(std::time::Duration::from_millis(30));
            size()
        };
        assert_eq!(after("late/size.h", "#define SIZE 16"), 16, "{front_end}");
        assert_eq!(after("late/size.h", "#define SIZE 32"), 32, "{front_end}: an edit of the same length");
        assert_eq!(after("early/size.h", "#define SIZE 48"), 48, "{front_end}: a header in an earlier folder");
        assert_eq!(after("src/size.h", "#define SIZE 64"), 64, "{front_end}: a header beside the source");
        assert_eq!(after("early/extra.h", "#undef SIZE\n#define SIZE 80"), 80, "{front_end}: an optional header");
        fs::remove_file(sandbox.path("early/extra.h")).unwrap();
        assert_eq!(size(), 64, "{front_end}: a removed header");
    }
}

#[test]
fn an_assembler_option_reuses_the_ptx_and_damage_is_rebuilt() {
    let sandbox = Sandbox::new();
    let entries =
        |stage: &str| fs::read_dir(sandbox.path("../cache/entries").join(stage)).unwrap().map(|e| e.unwrap().path());
    let kernel = sandbox.kernel("sgemm.cu");
    assert_eq!(sandbox.kernel("sgemm.cu -s ptxas.max_registers=40")["registers"], 40);
    assert_eq!((entries("ptx").count(), entries("cubin").count()), (1, 2));
    for entry in entries("ptx").chain(entries("cubin")) {
        let bytes = fs::read(&entry).unwrap();
        fs::write(entry, &bytes[..bytes.len() / 2]).unwrap();
    }
    assert_eq!(sandbox.kernel("sgemm.cu"), kernel);
    assert_eq!(sandbox.json("cache clear")["entries"], 0);
}

#[test]
fn a_cached_build_keeps_its_warnings() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "__global__ void k() { int unused; }");
    let [first, second] = [0, 1].map(|_| sandbox.json("build k.cu"));
    assert_eq!((&first["diagnostics"][0]["code"], &first), (&"177".into(), &second));
}

#[test]
fn instances_share_a_cache_and_an_unwritable_one_is_only_a_warning() {
    let sandbox = Sandbox::new();
    let kernels: Vec<_> = std::thread::scope(|scope| {
        [0; 4].map(|_| scope.spawn(|| sandbox.kernel("nbody.cu"))).map(|thread| thread.join().unwrap()).into()
    });
    assert!(kernels.iter().all(|kernel| *kernel == kernels[0]));
    let blocked =
        Run::of(sandbox.command("build nbody.cu --arch 90 --json").env("WARPDIAL_CACHE_DIR", sandbox.path("nbody.cu")));
    assert_eq!(blocked.ok().says("cannot write the cache").json()["kernels"][0], kernels[0]);
}

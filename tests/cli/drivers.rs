//! Choosing a toolchain by the driver and the GPU, and finding the real driver.

use serde_json::{Value, json};

use crate::harness::{Run, Sandbox, installed, toolchain};
use crate::stand_in_driver::Driver;

fn machine(driver: Driver) -> Sandbox {
    let sandbox = Sandbox::new();
    driver.install(&sandbox);
    sandbox
}

fn run(sandbox: &Sandbox, line: &str) -> Run {
    Run::of(&mut sandbox.on_machine(line))
}

/// The messages of the diagnostics with this code.
fn said(json: &Value, code: &str) -> Vec<String> {
    let all = json["diagnostics"].as_array().unwrap().iter();
    all.filter(|d| d["code"] == code).map(|d| d["message"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_search_takes_the_release_that_the_driver_loads() {
    for (cuda, release) in [(12000, "12.9"), (12040, "12.9"), (12090, "12.9"), (13000, "13.0"), (13050, "13.0")] {
        let sandbox = machine(Driver::new(cuda, 86)).with("12.9").with("13.0");
        let build = run(&sandbox, "build saxpy.cu --json").ok().json();
        assert_eq!(
            [&build["toolchain"], &build["arch"], &build["diagnostics"]],
            [&json!(release), &json!("sm_86"), &json!([])]
        );
    }
}

#[test]
fn the_driver_is_asked_once_and_again_after_an_update() {
    let sandbox = machine(Driver::new(12040, 80)).with("12.9").with("13.0");
    let release = || run(&sandbox, "build saxpy.cu --arch sm_80 --json").ok().json()["toolchain"].clone();
    run(&sandbox, "build saxpy.cu --arch sm_80 --toolchain 13.0").ok();
    assert!(!sandbox.path("driver.log").exists(), "a named toolchain needs no driver");
    assert_eq!([release(), release()], ["12.9"; 2]);
    assert_eq!(sandbox.read("driver.log"), "version\n");
    Driver::new(13000, 80).install(&sandbox);
    assert_eq!(release(), "13.0");
}

#[test]
fn passing_over_the_user_s_own_cuda_is_said() {
    let sandbox = machine(Driver::new(12040, 80)).with("12.9");
    let build = Run::of(sandbox.on_machine("build saxpy.cu --json").env("CUDA_HOME", toolchain())).ok().json();
    assert_eq!(build["toolchain"], "12.9");
    assert!(said(&build, "toolchain")[0].contains("whose code the driver cannot load"), "{build:#}");
}

#[test]
fn a_toolchain_that_is_too_new_still_builds_and_doctor_bench_and_launch_name_the_cure() {
    let sandbox = machine(Driver::new(12040, 80)).with("13.0");
    assert_eq!(run(&sandbox, "build saxpy.cu --json").ok().json()["diagnostics"], json!([]));
    for (line, status) in [("doctor", 0), ("doctor saxpy.cu", 0), ("bench saxpy.cu", 1), ("launch saxpy.cu", 1)] {
        let run = run(&sandbox, line)
            .exits(status)
            .says("the driver is for CUDA 12.4, and cannot load the code of CUDA 13.0");
        run.says("`warpdial toolchain install 12.9`").says("580 or later");
    }
    Driver::new(13000, 80).install(&sandbox);
    assert_eq!(said(&run(&sandbox, "doctor --json").ok().json(), "toolchain"), [""; 0]);
}

#[test]
fn a_new_gpu_gets_past_an_older_system_cuda_once_a_release_for_it_is_installed() {
    for (cuda, release) in [(12080, "12.9"), (13000, "13.0")] {
        let sandbox = machine(Driver::new(cuda, 120));
        sandbox.pretend_toolchain("system", "12.4");
        sandbox.package_tool("pip3", release);
        let run = |line: &str| Run::of(sandbox.on_machine(line).env("CUDA_HOME", sandbox.path("system")));
        let cure = format!("CUDA {release} has it: run `warpdial toolchain install {release}`");
        run("build saxpy.cu").exits(2).says(&cure);
        run("doctor").ok().says(&cure);
        run("toolchain install").ok().says(&format!("toolchains/{release}"));
        let build = run("build saxpy.cu --json").ok().json();
        assert_eq!([&build["toolchain"], &build["arch"]], [release, "sm_120"]);
        assert!(said(&build, "toolchain")[0].contains("which does not assemble for sm_120"), "{build:#}");
        assert_eq!(run("doctor --arch sm_90 --json").ok().json()["toolchain"]["release"], "12.4");
        run("build saxpy.cu --toolchain system").exits(2).says(&format!("and set toolchain={release}"));
    }
}

#[test]
fn the_install_goes_by_the_driver_and_the_gpu() {
    for (cuda, sm, release, why) in [
        (12000, 80, "12.9", Some("the driver is for CUDA 12.0")),
        (13000, 70, "12.9", Some("the GPU is sm_70")),
        (13050, 107, "13.5", Some("the GPU is sm_107")),
        (13000, 90, "13.0", None),
    ] {
        let sandbox = machine(Driver::new(cuda, sm));
        sandbox.package_tool("pip3", release);
        let argument = if why.is_some() { format!(" {release}") } else { String::new() };
        run(&sandbox, "build saxpy.cu").exits(3).says(&format!("run `warpdial toolchain install{argument}`"));
        let install = run(&sandbox, "toolchain install --json").ok().json();
        assert!(sandbox.read("asked").contains(&format!("=={release}.")));
        let note = why.map(|why| format!("CUDA {release} was chosen, because {why}"));
        assert_eq!(said(&install, "toolchain").first(), note.as_ref());
        assert_eq!(run(&sandbox, "doctor --json").ok().json()["toolchain"]["release"], release);
    }
    let sandbox = machine(Driver::new(12020, 80)).with("13.0");
    run(&sandbox, "toolchain install 13.0").ok().says("cannot load the code of CUDA 13.0");
}

#[test]
fn a_v100_is_told_what_its_sass_takes() {
    let sandbox = machine(Driver::new(12040, 70)).with("13.0");
    run(&sandbox, "build saxpy.cu").exits(2).says("`warpdial toolchain install 12.9`");
    let sandbox = sandbox.with("12.9");
    assert_eq!(run(&sandbox, "build saxpy.cu --json").ok().json()["arch"], "sm_70");
    run(&sandbox, "diff saxpy.cu -b ftz=on --view ptx").ok();
    run(&sandbox, "build saxpy.cu --emit sass").exits(3).says("no nvdisasm that reads sm_70").says("of CUDA 12");
    run(&sandbox, "doctor").ok().says("no nvdisasm that reads sm_70");
    run(&sandbox, "toolchain pin saxpy.cu").ok();
    run(&sandbox, "build saxpy.cu --arch sm_80 --emit sass").ok().says("FFMA");
}

#[test]
fn a_gpu_that_no_release_serves_is_not_sent_to_one() {
    for (sm, why) in [(61, "no code older than sm_70"), (190, "no release that warpdial installs has it")] {
        let sandbox = machine(Driver::new(13000, sm)).with("13.0");
        for (line, status) in [("build saxpy.cu", 2), ("doctor", 0)] {
            assert!(!run(&sandbox, line).exits(status).says(why).err().contains("toolchain install"));
        }
    }
}

#[test]
fn stubs_on_the_library_path_do_not_hide_the_driver() {
    let sandbox = Sandbox::new().with("12.9").with("13.0");
    let real = Driver::new(12040, 86).build_as(&sandbox, "driver", &["libcuda.so.1", "libnvidia-ml.so.1"]);
    let stub = Driver { status: 34, ..Driver::new(0, 0) };
    let run = |line: &str, first: &std::path::Path| {
        Run::of(sandbox.on_machine(line).env("LD_LIBRARY_PATH", std::env::join_paths([first, &real]).unwrap()))
    };
    // The machine that runs the tests may have a `libcuda.so` of its own.
    std::os::unix::fs::symlink("libcuda.so.1", real.join("libcuda.so")).unwrap();
    for (folder, names) in [("a/lib64/stubs", &["libcuda.so"][..]), ("b/stubs", &["libcuda.so", "libcuda.so.1"])] {
        let stubs = stub.build_as(&sandbox, folder, names);
        let doctor = run("doctor --json", &stubs).ok().json();
        assert_eq!([&doctor["gpus"][0]["arch"], &doctor["toolchain"]["release"]], ["sm_86", "12.9"]);
        // This is the real driver's refusal of the cubin, in the command's own process.
        run("launch saxpy.cu", &stubs).exits(1).says("the driver cannot load this cubin");
    }
    let copied = stub.build_as(&sandbox, "copied", &["libcuda.so"]);
    run("doctor", &copied).ok().says("a toolkit's stub was loaded").says("copied/libcuda.so");
}

#[test]
fn a_driver_that_does_not_start_is_explained() {
    for (status, cure) in [(803, "reboot"), (804, "cuda-compat"), (999, "nvidia-smi")] {
        let sandbox = machine(Driver { status, ..Driver::new(13000, 80) }).with("13.0");
        run(&sandbox, "bench saxpy.cu").exits(3).says(cure);
    }
    run(&machine(Driver::new(11080, 80)).with("13.0"), "bench saxpy.cu").exits(3).says("install 525 or later");
}

#[test]
fn mig_slices_are_told_apart() {
    let uuids = |mig_slices| {
        let sandbox = machine(Driver { mig_slices, ..Driver::new(13000, 80) }).with("13.0");
        let gpus = run(&sandbox, "doctor --json").ok().json()["gpus"].as_array().unwrap().clone();
        gpus.iter().map(|gpu| gpu["uuid"].as_str().unwrap()[..12].to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(uuids(2), ["MIG-11111111", "MIG-22222222"]);
    assert_eq!(uuids(0), ["GPU-bbbbbbbb"]);
}

#[test]
fn tegra_runs_only_its_own_code() {
    for (sm, target) in [(87, "sm_80"), (89, "sm_87")] {
        let sandbox = machine(Driver::new(13000, sm)).with("13.0");
        let cure = format!("set arch = sm_{sm}");
        run(&sandbox, &format!("bench saxpy.cu --arch {target}")).exits(1).says(&cure);
        run(&sandbox, &format!("doctor --arch {target}")).ok().says("does not run on the Stand-in");
    }
    let desktop = machine(Driver::new(13000, 89)).with("13.0");
    assert_eq!(said(&run(&desktop, "doctor --arch sm_80 --json").ok().json(), "target"), [""; 0]);
}

#[test]
fn the_hpc_sdk_is_searched_and_its_releases_go_by_the_driver() {
    let sandbox = machine(Driver::new(12040, 90));
    for release in ["11.8", "12.9", "12.10", "13.0"] {
        sandbox.pretend_toolchain(&format!("sdk/25.9/cuda/{release}"), release);
    }
    sandbox.script("sdk/25.9/compilers/bin/nvcc", "");
    let sdk = sandbox.path("sdk/25.9");
    for (name, value) in [
        ("PATH", sdk.join("compilers/bin")),
        ("NVHPC_ROOT", sdk.clone()),
        ("CUDA_HOME", sdk.join("cuda")),
        ("WARPDIAL_TOOLCHAIN", sdk.clone()),
    ] {
        let doctor = Run::of(sandbox.on_machine("doctor --json").env(name, value)).ok().json();
        assert_eq!(doctor["toolchain"]["path"], json!(sdk.join("cuda/12.10")), "{name}");
    }
    let named = Run::of(sandbox.on_machine("doctor --json").env("WARPDIAL_TOOLCHAIN", sdk.join("cuda/11.8")));
    assert_eq!(named.ok().json()["toolchain"]["release"], "11.8");
}

#[test]
fn doctor_names_a_host_compiler_that_nvcc_refuses() {
    let sandbox = Sandbox::new();
    let real = Run::of(std::process::Command::new("sh").args(["-c", "command -v gcc"])).ok().out();
    for name in ["bin/gcc", "bin/g++"] {
        sandbox.script(name, &format!("exec {} -U__GNUC__ -D__GNUC__=99 \"$@\"", real.trim()));
    }
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    for line in ["doctor", "doctor saxpy.cu", "doctor triton_softmax.ptx"] {
        let doctor = Run::of(sandbox.command(line).env("PATH", &path).env_remove("NVCC_CCBIN"));
        doctor.ok().says("unsupported GNU version").says("NVCC_CCBIN");
    }
    let cured = Run::of(sandbox.command("doctor --json").env("PATH", &path).env("NVCC_CCBIN", real.trim()));
    assert_eq!(said(&cured.ok().json(), "toolchain"), [""; 0]);
}

#[test]
fn each_installable_release_lists_the_targets_of_its_ptxas() {
    let sandbox = Sandbox::new();
    for release in sandbox.json("toolchain list")["installable"].as_array().unwrap() {
        let release = release.as_str().unwrap();
        let list = std::fs::read_to_string(format!("{}/assets/toolchains/{release}.txt", env!("CARGO_MANIFEST_DIR")));
        let list = list.unwrap();
        let listed: Vec<_> =
            list.lines().find_map(|line| line.strip_prefix("# Targets: ")).unwrap().split(' ').collect();
        let doctor = Run::of(sandbox.on_machine("doctor --json --toolchain").arg(installed(release))).ok().json();
        assert_eq!(doctor["toolchain"]["targets"], json!(listed));
    }
}

//! Recording and replaying on a real GPU.

use std::os::unix::fs::PermissionsExt;

use super::{Lab, assert_not_recorded, assert_recorded, edit, kernel};
use crate::bench::{assert_fates, variant};
use crate::export::shell;

const FAULTS: &str = "[variants.nothing]\ndefine.FAULT = 1\n[variants.half]\ndefine.FAULT = 2\n\
                      [variants.input]\ndefine.FAULT = 3\n[variants.past]\ndefine.FAULT = 4\n\
                      [variants.honest]\nptxas.opt_level = 1";

#[test]
#[ignore = "needs a GPU"]
fn a_table_of_pointers_replays_exactly_and_the_output_stays_the_program_s() {
    let lab = Lab::built("-arch=native -lineinfo programs/pointer_table.cu");
    let run = lab.run("record -- ./app").ok().says("recordings hold the program's data");
    assert_eq!(run.out(), "out 719.602\n");
    assert_eq!(lab.path("rec").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let json = lab.bench("sum_rows", "[variants.fast]\nfast_math = true\n[variants.two]\ndefine.SCALE = 2", 1);
    assert_fates(
        &json,
        &[("base", "ok", ""), ("fast", "ok", ""), ("two", "wrong", "`p.out` differs from the recording")],
    );
    assert_eq!(variant(&json, "base")["outputs"][0]["ulp"]["error"], 0.0);
    assert_eq!(lab.json("build rec/sum_rows.warpdial.toml")["reproduces"], true);
    lab.run("launch rec/sum_rows.warpdial.toml").ok();
    lab.run(&format!("check {}", super::add(&lab, "sum_rows", "[budget]\ntime_us = 1e6"))).says("base");
}

#[test]
#[ignore = "needs a GPU"]
fn a_lazy_variant_is_wrong_whichever_launch_is_recorded() {
    let lab = Lab::built("-arch=native -lineinfo programs/same_output.cu");
    for skip in [0, 3] {
        let _ = std::fs::remove_dir_all(lab.path("rec"));
        let report = lab.record(&format!("--skip {skip} -- ./app")).ok().says("out 7").json();
        assert_recorded(&report, "blur", "exact", "source");
        assert_eq!(kernel(&report, "blur")["launches"], 5);
        let json = lab.bench("blur", "[variants.lazy]\ndefine.LAZY = 1", 1);
        assert_fates(&json, &[("base", "ok", ""), ("lazy", "wrong", "`out`")]);
    }
    assert_not_recorded(&lab.run("record --json --skip 5 -- ./app").exits(1).json(), "blur", "--skip 5");
    assert!(!lab.path("rec-2").exists());
}

#[test]
#[ignore = "needs a GPU"]
fn doing_nothing_doing_half_and_writing_elsewhere_are_wrong_where_no_byte_changed() {
    let lab = Lab::with_kinds();
    lab.record("--skip 2 -- ./app loop").ok();
    let fates = [
        ("nothing", "wrong", "changed 0 elements of `out`"),
        ("half", "wrong", "changed 32768 elements of `out`"),
        ("input", "wrong", "wrote to `in`"),
        ("past", "wrong", "wrote to `past the allocation of out"),
        ("honest", "ok", ""),
    ];
    assert_fates(&lab.bench("twice", FAULTS, 1), &fates);
    let table = lab.run("bench rec/twice.warpdial.toml").exits(1).out();
    let row = table.lines().find(|line| line.starts_with("input ")).unwrap();
    assert!(row.trim_end().ends_with("wrong"), "{row}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_small_step_zeros_over_zeros_and_a_variable_are_checked() {
    let lab = Lab::with_kinds();
    let report = lab.record("-- ./app step clear count total").ok().json();
    for name in ["step", "clear", "count"] {
        assert_recorded(&report, name, "exact", "source");
        let json = lab.bench(name, "[variants.faulty]\ndefine.FAULT = 1", 1);
        assert_fates(&json, &[("base", "ok", ""), ("faulty", "wrong", "")]);
    }
    assert_ne!(kernel(&report, "total")["replay"], "differs");
    lab.bench("total", "", 0);
}

#[test]
#[ignore = "needs a GPU"]
fn tiles_are_tuned_on_the_recorded_data() {
    let lab = Lab::with_kinds();
    lab.record("-- ./app loop").ok();
    let file = "rec/twice.warpdial.toml";
    edit(&lab, file, "grid = [256]\nblock = [256]", "grid = ['65536 / TILE']\nblock = ['TILE']");
    let json = lab.json(&format!("tune {file} -D TILE=256 --vary define.TILE=64,128,512"));
    let variants = json["variants"].as_array().unwrap();
    assert!(variants.len() >= 3 && variants.iter().all(|own| own["status"] == "ok"), "{json:#}");
}

#[test]
#[ignore = "needs a GPU"]
fn clusters_cooperation_threads_and_children_are_recorded() {
    let lab = Lab::with_kinds();
    let report = lab.record("-- ./app cluster cooperative threads child").ok().says("threads 24 cudaSuccess").json();
    for name in ["clustered", "together", "twice", "step"] {
        assert_recorded(&report, name, "exact", "source");
        lab.bench(name, "", 0);
    }
    assert!(kernel(&report, "total")["project"].is_string());
    assert_eq!(
        (&kernel(&report, "twice")["launches"], &kernel(&report, "step")["launches"]),
        (&200.into(), &201.into())
    );
    assert_eq!(report["diagnostics"], serde_json::json!([]));
}

#[test]
#[ignore = "needs a GPU"]
fn what_cannot_be_recorded_is_ranked_and_named_with_the_reason() {
    let lab = Lab::with_kinds();
    let report = lab.record("--wait 0.3 -- ./app graph texture host wait step").ok().says("wait 3 cudaSuccess").json();
    assert_not_recorded(&report, "twice", "graph");
    assert_eq!(kernel(&report, "twice")["launches"], 4);
    assert_not_recorded(&report, "fetch", "textures");
    assert_not_recorded(&report, "clear", "host memory");
    assert_not_recorded(&report, "consume", "may wait on another kernel");
    assert_recorded(&report, "step", "exact", "source");
}

#[test]
#[ignore = "needs a GPU"]
fn the_budget_goes_to_the_hottest_and_takes_part_of_a_huge_allocation() {
    let lab = Lab::with_kinds();
    let report = lab.record("--budget 64 -- ./app arena").ok().json();
    assert_recorded(&report, "twice", "exact", "source");
    assert!(report["bytes"].as_u64().unwrap() < 8 << 20);

    let report = lab.run("record --json --budget 1 -- ./app step cluster cooperative loop total").ok().json();
    assert!(report["kernels"][0]["project"].is_string() && report["bytes"].as_u64().unwrap() < 1200 << 10);
    assert!(report["kernels"].to_string().contains("does not fit in the budget"), "{report:#}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_failure_a_crash_an_interrupt_and_a_lost_folder_leave_whole_recordings_or_none() {
    let lab = Lab::with_kinds();
    for (ending, status) in [("fail", 7), ("crash", 137), ("interrupt", 130)] {
        let _ = std::fs::remove_dir_all(lab.path("rec"));
        let report = lab.record(&format!("-- ./app loop {ending}")).exits(status).json();
        assert_eq!(report["exit_status"], status);
        lab.bench("twice", "", 0);
    }
    let run = lab.run("record -o lost -- sh -c 'rm -r lost/data; ./app loop'").exits(1).says("cannot write to lost");
    assert_eq!((run.out().as_str(), lab.path("lost").exists()), ("loop 16 cudaSuccess\n", false));
}

#[test]
#[ignore = "needs a GPU"]
fn the_code_to_vary_is_the_best_that_the_build_leads_to() {
    let lab = Lab::new();
    let cases = [
        ("-arch=native -lineinfo --use_fast_math -maxrregcount=24", "source", Some(true)),
        ("-arch=sm_90", "ptx", Some(true)),
        ("-gencode arch=compute_90,code=sm_90", "none", None),
    ];
    for (index, (flags, tunable, reproduces)) in cases.into_iter().enumerate() {
        shell(&lab, &format!("nvcc -o app {flags} programs/pointer_table.cu")).ok();
        let report = lab.json_of_recording(&format!("rec{index}"));
        assert_recorded(&report, "sum_rows", "exact", tunable);
        assert_eq!(kernel(&report, "sum_rows")["reproduces"].as_bool(), reproduces, "{flags}");
        assert_eq!(report["diagnostics"].to_string().contains("-lineinfo"), tunable != "source");
    }
    // The driver assembles this PTX itself.
    shell(&lab, "nvcc -o app -arch=compute_75 programs/pointer_table.cu").ok();
    assert_recorded(&lab.json_of_recording("jit"), "sum_rows", "exact", "ptx");

    // A macro that nothing tells of gives other results, until the build's flags do.
    let command = "nvcc -o app -arch=sm_90 -lineinfo -DSCALE=3 programs/pointer_table.cu";
    shell(&lab, command).ok();
    assert_recorded(&lab.json_of_recording("unknown"), "sum_rows", "exact", "ptx");
    let command = command.replace(" -lineinfo", "");
    shell(&lab, &command).ok();
    let entry =
        serde_json::json!([{ "directory": lab.path(""), "file": "programs/pointer_table.cu", "command": command }]);
    lab.write("compile_commands.json", entry.to_string());
    assert_recorded(&lab.json_of_recording("known"), "sum_rows", "exact", "source");
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_in_a_header_are_varied_through_the_file_that_includes_it() {
    let lab = Lab::new();
    let header = "__global__ void plain(Value* p) { p[0] = 1; }\n\
                  template <int N> __global__ void instance(Value* p) { p[1] = N; }\n";
    let program = "typedef int Value;\n#include \"kernels.cuh\"\nint main() { Value* p; cudaMalloc(&p, 8);\n\
                   plain<<<1, 1>>>(p); instance<2><<<1, 1>>>(p); return cudaDeviceSynchronize(); }\n";
    lab.write("kernels.cuh", header);
    lab.write("whole.cu", program);
    shell(&lab, "nvcc -o app -arch=native -lineinfo whole.cu").ok();
    let report = lab.json_of_recording("rec");
    let kernels = report["kernels"].as_array().unwrap();
    let rows = kernels.iter().map(|own| format!("{} {} {}", own["replay"], own["tunable"], own["reproduces"]));
    assert_eq!(Vec::from_iter(rows), [r#""exact" "source" true"#; 2], "{report:#}");
}

#[test]
#[ignore = "needs a GPU"]
fn two_modules_with_one_name_are_two_kernels() {
    let lab = Lab::built("programs/driver_api.cpp -lcuda");
    let report = lab.record("-- ./app").ok().says("out 1 2").json();
    let kernels = report["kernels"].as_array().unwrap();
    let rows = kernels.iter().map(|own| format!("{} {} {}", own["launches"], own["replay"], own["tunable"]));
    assert_eq!(Vec::from_iter(rows), [r#"9 "exact" "ptx""#, r#"1 "exact" "ptx""#]);
    let file = super::add(&lab, "put", "[variants.plain]\nptxas.opt_level = 0");
    let json = lab.run(&format!("run {file} --variant plain --json -- ./app")).ok().says("out 1 2").json();
    assert_eq!((&json["replaced"], &json["left_alone"]), (&9.into(), &1.into()));
}

#[test]
#[ignore = "needs a GPU"]
fn what_a_tolerance_would_hide_is_wrong_or_said_to_be_unchecked() {
    let lab = Lab::built("-arch=native -lineinfo programs/blind_spots.cu");
    let report = lab.record("--skip 1 -- ./app").ok().json();
    assert_not_recorded(&report, "indirect", "calls through pointers");
    assert_fates(&lab.bench("tagged", "", 0), &[("base", "ok", "its subnormal values may be integers")]);
    for name in ["tagged", "beside", "one_too_many", "strided", "descend"] {
        let json = lab.bench(name, "[variants.faulty]\ndefine.FAULT = 1\n[variants.honest]\nfmad = false", 1);
        assert_fates(&json, &[("base", "ok", ""), ("honest", "ok", ""), ("faulty", "wrong", "")]);
    }
    assert_fates(&lab.bench("largest", "", 0), &[("base", "ok", "`most`: the kernel can write there")]);
}

#[test]
#[ignore = "needs a GPU"]
fn static_kernels_of_one_name_in_two_files_are_two_kernels() {
    let lab = Lab::new();
    let file = |value| {
        format!("static __global__ void k(int* p) {{ *p = {value}; }}\nvoid f{value}(int* p) {{ k<<<1, 1>>>(p); }}\n")
    };
    let main = "void f2(int*);\nint main() { int* p; cudaMalloc(&p, 4); f1(p); f2(p); f1(p); return cudaDeviceSynchronize(); }";
    lab.write("a.cu", file(1) + main).write("b.cu", file(2));
    shell(&lab, "nvcc -o app -arch=native -lineinfo a.cu b.cu").ok();
    let report = lab.record("-- ./app").ok().json();
    let reproduces = report["kernels"].as_array().unwrap().iter().map(|own| own["reproduces"].as_bool());
    assert_eq!(Vec::from_iter(reproduces), [Some(true); 2], "{report:#}");
}

impl Lab {
    fn json_of_recording(&self, folder: &str) -> serde_json::Value {
        self.run(&format!("record --json -o {folder} -- ./app")).ok().json()
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_recorded_launch_is_profiled_with_its_source_lines() {
    let lab = Lab::built("-arch=native -lineinfo programs/pointer_table.cu");
    lab.record("-- ./app").ok();
    let Lab { sandbox, _shared: shared } = lab;
    drop(shared);
    let json = crate::profile::profile(&sandbox, "rec/sum_rows.warpdial.toml", 0);
    let base = variant(&json, "base");
    assert!(base["stall_samples"].as_u64() > Some(1000) && base["traffic"]["bytes"].as_u64() > Some(0));
    assert!(base["lines"][0]["name"].as_str().unwrap().starts_with("pointer_table.cu:"), "{}", base["lines"]);
}

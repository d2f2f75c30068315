//! `warpdial diff`.

use serde_json::{Value, json};

use crate::harness::Sandbox;

fn diff(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(&format!("diff --arch sm_90 {arguments}"))
}

#[test]
fn a_register_cap_leaves_a_handful_of_rows() {
    let found = diff(&Sandbox::new(), "sgemm.cu -a wide -b wide -b ptxas.max_registers=168");
    assert_eq!((&found["verdict"], &found["rows_changed"]), (&json!("changed"), &json!(5)));
    assert_eq!(found["opcodes"], json!({ "LOP3": -2, "SHF": -2, "S2R": -1 }));
    assert_eq!(found["rows"].as_array().unwrap().len(), 5);
    assert_eq!([&found["a"]["kernel"]["registers"], &found["b"]["kernel"]["registers"]], [124, 128]);
}

#[test]
fn flushing_to_zero_is_one_rewrite() {
    let sandbox = Sandbox::new();
    for (view, modifier) in [("sass", ".FTZ"), ("ptx", ".ftz")] {
        let found = diff(&sandbox, &format!("sgemm.cu -b ftz=true --view {view}"));
        let rewrite = json!([{ "description": format!("128 instructions gained `{modifier}`"), "count": 128 }]);
        assert_eq!(
            [&found["verdict"], &found["rows_changed"], &found["rewrites"]],
            [&json!("changed"), &json!(0), &rewrite]
        );
    }
}

#[test]
fn spills_are_placed_in_their_loop() {
    let found = diff(&Sandbox::new(), "sgemm.cu -a wide -b wide-capped --summary");
    assert_eq!([&found["opcodes"]["STL"], &found["opcodes"]["LDL"]], [167, 168]);
    let hottest = &found["places"][0];
    assert_eq!(
        (&hottest["description"], &hottest["stack_accesses"]),
        (&json!("in the loop at sgemm.cu:34"), &json!({ "a": 0, "b": 302 }))
    );
}

#[test]
fn the_summary_leads_with_the_main_loop_even_where_it_has_not_changed() {
    let sandbox = Sandbox::new();
    let arguments = "main_loop.cu -k pipelined -b fmad=false --summary --width 200";
    let text = sandbox.run(&format!("diff --arch sm_90 {arguments}")).ok().out();
    let lead: Vec<_> = text.split("\n\n").nth(1).unwrap().lines().collect();
    assert_eq!(lead[0], "Main loop (a guess from the code)");
    assert!(lead[1].starts_with("  at main_loop.cu:17: "), "{text}");
    assert_eq!(lead[2], "  tensor core: 1 HMMA   TMA: none   barriers: 2 SYNCS   TMA in other loops: 1 UBLKCP");
    assert_eq!(lead[3], "  1 tensor-core instruction: 0.5 per shared load (2 loads)");
    let in_b = &diff(&sandbox, arguments)["main_loop"]["b"];
    assert_eq!([&in_b["tensor_core"], &in_b["loads"]["shared"]], [&json!({ "HMMA": 1 }), &json!(2)]);
}

#[test]
fn copies_of_a_loop_are_merged_in_the_text_and_kept_apart_in_json() {
    let (sandbox, arguments) = (Sandbox::new(), "main_loop.cu -k rows -b fmad=false --summary");
    let run = sandbox.run(&format!("diff --arch sm_90 {arguments}")).ok();
    run.says("in 12 similar loops at main_loop.cu:32 (totals)").says("1 → 2 floating-point instructions");
    let found = diff(&sandbox, arguments);
    assert_eq!(found["places"].as_array().unwrap().iter().filter(|place| place["loop_depth"] == 1).count(), 12);
}

#[test]
fn identical_means_equal_data_and_equal_control_bits() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k.cu", "__constant__ float t[2] = {1, V};\n__global__ void k(float* x) { x[0] = t[threadIdx.x]; }\n");
    let verdict = |arguments: &str| diff(&sandbox, arguments)["verdict"].clone();
    for view in ["sass", "ptx"] {
        assert_eq!(verdict(&format!("k.cu -D V=2 -b line_info=false --view {view}")), "identical");
        assert_eq!(verdict(&format!("k.cu -a define.V=2 -b define.V=3 --view {view}")), "changed");
    }
    // One more cycle of stall on the kernel's EXIT.
    sandbox.run("build k.cu --arch sm_90 -D V=2 -s line_info=off -o a.cubin").ok();
    let mut cubin = std::fs::read(sandbox.path("a.cubin")).unwrap();
    let exit = cubin.windows(8).position(|bytes| bytes == 0x794d_u64.to_le_bytes()).unwrap();
    cubin[exit + 13] += 2;
    sandbox
        .write("b.cubin", cubin)
        .run("diff a.cubin b.cubin")
        .ok()
        .says("changed: the same text, but other control bits")
        .says("EXIT");
    assert_eq!(verdict("a.cubin a.cubin"), "identical");
    sandbox.run("diff a.cubin b.cubin --view ptx").exits(2).says("holds no PTX");
}

#[test]
fn ptx_by_hand_is_renamed_reordered_or_changed() {
    let sandbox = Sandbox::new();
    let write = |name: &str, body: &str| {
        let head = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 p)\n{\n.reg .b32 %r<9>; .reg .b64 a;";
        sandbox.write(name, format!("{head}\nld.param.u64 a, [p];\n{body}\nst.global.u32 [a], %r0;\nret;\n}}\n"));
    };
    write("a.ptx", "mov.u32 %r1, %tid.x; mov.u32 %r2, %tid.y; sub.s32 %r0, %r1, %r2;");
    for (verdict, body) in [
        ("identical", "mov.u32 %r1, %tid.x; /* same */\nmov.u32 %r2, %tid.y; sub.s32 %r0, %r1, %r2;"),
        ("renamed", "mov.u32 %r7, %tid.x; mov.u32 %r1, %tid.y; sub.s32 %r0, %r7, %r1;"),
        ("reordered", "mov.u32 %r2, %tid.y; mov.u32 %r1, %tid.x; sub.s32 %r0, %r1, %r2;"),
        ("changed", "mov.u32 %r1, %tid.x; mov.u32 %r2, %tid.y; sub.s32 %r0, %r2, %r1;"),
    ] {
        write("b.ptx", body);
        let found = diff(&sandbox, "a.ptx b.ptx --view ptx");
        assert_eq!(
            (&found["verdict"], &found["rows_changed"]),
            (&json!(verdict), &json!(u8::from(verdict == "changed")))
        );
    }
    sandbox.run("diff a.ptx --view ptx -b ptxas.opt_level=0").ok().says("but the machine code is not the same");
}

#[test]
fn targets_and_releases_compare() {
    let sandbox = Sandbox::new().with("13.5");
    let found = sandbox.json("diff saxpy.cu -a arch=sm_75 -b arch=sm_107 -b toolchain=13.5");
    assert_eq!([&found["verdict"], &found["a"]["arch"], &found["b"]["arch"]], ["changed", "sm_75", "sm_107"]);
    assert_ne!(found["a"]["toolchain"], found["b"]["toolchain"]);
}

#[test]
fn kernels_are_matched_across_files() {
    let sandbox = Sandbox::new();
    let kernel =
        |name: &str, factor: u32| format!("__global__ void {name}(float* x) {{ x[threadIdx.x] *= {factor}; }}\n");
    sandbox.write("old.cu", kernel("kept", 3) + &kernel("edited", 3) + &kernel("gone", 3));
    sandbox.write("new.cu", kernel("edited", 5) + &kernel("kept", 3));
    let found = diff(&sandbox, "old.cu new.cu");
    let each = found["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .map(|k| format!("{} {}", k["kernel"], k["verdict"]).replace('"', ""));
    assert_eq!(each.collect::<Vec<_>>(), ["edited(float*) changed", "gone(float*) changed", "kept(float*) identical"]);
    assert_eq!(found["rows_changed"], 1);
    assert_eq!(diff(&sandbox, "old.cu new.cu -k edited")["rows"][0]["b"]["marked"], json!(["5"]));
    let only = sandbox.run("build old.cu --emit sass -k kept").ok().out();
    assert!(only.contains("kept") && !only.contains(".text._Z4gone"));
}

#[test]
fn text_is_unified_or_in_columns_and_plain_unless_asked() {
    let sandbox = Sandbox::new();
    let text = |flags: &str| sandbox.run(&format!("diff saxpy.cu --arch sm_90 -b fmad=false {flags}")).ok().out();
    let (unified, columns) = (text(""), text("--side-by-side --width 100"));
    assert!(unified.lines().any(|row| row.starts_with('-') && row.contains("FFMA")), "{unified}");
    assert!(unified.lines().any(|row| row.starts_with('+') && row.contains("FMUL")) && !unified.contains('\x1b'));
    assert!(
        columns.contains("│ B base fmad=false") && columns.lines().all(|row| row.chars().count() <= 100),
        "{columns}"
    );
    assert!(unified.contains('⋯') && !text("--all").contains('⋯') && !text("--summary").contains("@@"));
    assert!(text("--color always").contains('\x1b'));
}

#[test]
fn mistakes_name_their_side_and_the_way_out() {
    let sandbox = Sandbox::new();
    sandbox.run("diff sgemm.cu -b wid").exits(2).says("did you mean `wide`");
    sandbox.run("diff sgemm.cu -b wide -b wide-capped").exits(2).says("a side is one variant");
    sandbox.run("diff sgemm.cu -b max_registers=999").exits(2).says("255");
    sandbox.run("diff sgemm.cu -b define.BM=oops").exits(1).says("side B");
}

#[test]
fn the_main_loop_is_one_loop_on_both_sides_and_has_only_loads_that_run() {
    let sandbox = Sandbox::new();
    let source = "#include <cuda_pipeline.h>\n__global__ void k(float* x, int n) {\n__shared__ float tile[256];\nfloat sum = 0;\n\
                  #pragma unroll 1\nfor (int t = 0; t < n; ++t) {\n\
                  __pipeline_memcpy_async(tile + threadIdx.x, x + t, 4); __pipeline_commit(); __pipeline_wait_prior(0);\n\
                  __syncthreads();\nfor (int i = 0; i < 16; ++i) sum = sum * sum + tile[i * 16];\n}\nx[0] = sum;\n}\n";
    sandbox.write("k.cu", source);
    let json = sandbox.json("diff k.cu --arch sm_90 -b unroll.9=2");
    let loops = &json["main_loop"];
    assert_eq!([&loops["a"]["position"], &loops["b"]["position"]], ["k.cu:6"; 2], "{json:#}");
    assert_eq!([&loops["a"]["loads"]["shared"], &loops["b"]["loads"]["shared"]], [16, 2]);
}

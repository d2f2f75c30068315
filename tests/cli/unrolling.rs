//! The diff of loops that the two sides unroll differently.

use serde_json::{Value, json};

use crate::harness::Sandbox;

const DOT: &str = "for (int i = 0; i < n; ++i) {\n    s += a[i] * b[i];\n  }";
const FOUR_AND_EIGHT: &str = "k.cu -a unroll.3=4 -b unroll.3=8";

/// A kernel whose `code` starts on line 3.
fn kernel(code: &str) -> String {
    let head = "extern \"C\" __global__ void k(const float* a, const float* b, float* out, int n, int m) {";
    format!("{head}\n  float s = 0, t = 1;\n  {code}\n  out[threadIdx.x] = s + t;\n}}\n")
}

fn sandbox_with(code: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", kernel(code));
    sandbox
}

fn diff(sandbox: &Sandbox, arguments: &str) -> Value {
    let arch = if arguments.contains("--arch") { "" } else { "--arch sm_90" };
    sandbox.json(&format!("diff {arch} --all {arguments}"))
}

/// What the diff says of each loop, which must be the same in the SASS and in the PTX.
#[track_caller]
fn descriptions(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let [sass, ptx] = ["sass", "ptx"].map(|view| {
        let found = diff(sandbox, &format!("{arguments} --view {view}"));
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let loops = found["unrolling"].as_array().unwrap().iter();
        loops.map(|one| format!("{}: {}", text(&one["position"]), text(&one["description"]))).collect::<Vec<_>>()
    });
    assert_eq!(sass, ptx);
    sass
}

fn repeats(found: &Value) -> usize {
    found["rows"].as_array().unwrap().iter().filter(|row| row["repeat"] == true).count()
}

#[test]
fn two_counts_are_named_and_one_iteration_is_compared() {
    let sandbox = sandbox_with(DOT);
    let found = diff(&sandbox, FOUR_AND_EIGHT);
    let unrolled = &found["unrolling"][0];
    let side = |factor: u32, instructions: u32, per_iteration: f64| {
        json!({
            "factor": factor,
            "full": false,
            "remainder_loop": true,
            "instructions": instructions,
            "instructions_per_iteration": per_iteration,
        })
    };
    assert_eq!(
        [&unrolled["a"], &unrolled["b"], &unrolled["ratio"]],
        [&side(4, 23, 5.75), &side(8, 32, 4.0), &json!(2.0)]
    );
    assert_eq!(unrolled["opcodes_per_iteration"]["BRA"], json!({ "a": 0.25, "b": 0.125 }));
    assert_eq!(unrolled["opcodes_per_iteration"]["FFMA"], Value::Null);
    assert_eq!((&found["rows_changed"], repeats(&found)), (&json!(16), 14));
    assert_eq!(descriptions(&sandbox, FOUR_AND_EIGHT), ["k.cu:3: unrolled 4× against 8×"]);
}

#[test]
fn the_text_and_the_reports_fold_the_repeats() {
    let sandbox = sandbox_with(DOT);
    let text = sandbox.run(&format!("diff --arch sm_90 {FOUR_AND_EIGHT} --width 200")).ok().out();
    sandbox.run(&format!("diff --arch sm_90 {FOUR_AND_EIGHT} -o d.md -o d.html")).ok();
    for shown in [text, sandbox.read("d.md"), sandbox.read("d.html")] {
        assert!(shown.contains("the loop at k.cu:3 is unrolled 4× against 8×; 16 rows to read"), "{shown}");
        assert!(shown.contains("13 rows: 7 renamed, 6 repeated by unrolling"), "{shown}");
    }
}

#[test]
fn a_step_in_the_source_is_not_taken_for_unrolling() {
    let sandbox = sandbox_with("for (int i = 0; i < n; i += 2) {\n s += a[i] * b[i]; s += a[i + 1] * b[i + 1];\n}");
    assert_eq!(
        descriptions(&sandbox, "k.cu -a unroll.3=1 -b unroll.3=4"),
        ["k.cu:3: not unrolled against unrolled 4×"]
    );
}

#[test]
fn a_counter_of_trips_does_not_hide_the_copies_of_a_grid_stride_loop() {
    let header = "for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)";
    let sandbox = sandbox_with(&format!("{header}\n out[i] = 2 * a[i] + 1;"));
    for (a, b) in [(2, 4), (2, 8), (3, 4), (4, 8)] {
        let said = descriptions(&sandbox, &format!("k.cu -a unroll.3={a} -b unroll.3={b}"));
        assert_eq!(said, [format!("k.cu:3: unrolled {a}× against {b}×")]);
    }
}

#[test]
fn copies_that_differ_are_not_miscounted() {
    let sandbox = sandbox_with("for (int i = 0; i < n; ++i) {\n if (i % 2) s += a[i];\n else t *= a[i];\n}");
    for counts in [FOUR_AND_EIGHT, "k.cu -a unroll.3=1 -b unroll.3=4"] {
        assert_eq!(descriptions(&sandbox, counts), [""; 0]);
    }
}

#[test]
fn work_in_only_some_copies_does_not_make_a_loop_look_rolled() {
    let code = "for (int i = 0; i < 9; ++i) {\n s += fabsf(a[i + threadIdx.x]) * t;\n if (i < 3) t *= a[i + n];\n}";
    let sandbox = sandbox_with(code);
    for arch in ["sm_90", "sm_120"] {
        let said = descriptions(&sandbox, &format!("k.cu --arch {arch} -a unroll.3=2 -b unroll.3=8"));
        assert_eq!(said, [""; 0], "{arch}: the code does not show B's factor of 8");
    }
}

#[test]
fn one_version_of_a_loop_does_not_stand_for_another_that_does_more() {
    // NVVM makes a loop without the search, for `m <= 1`, and by default unrolls only that one.
    let search = "long at = 0;\n while (at + 1 < m && x > a[at]) x -= a[at++];";
    let body =
        format!("float x = out[i * 32 + threadIdx.x];\n {search}\n out[i * 32 + threadIdx.x] = x * b[at] + b[at + 1];");
    let sandbox = sandbox_with(&format!("for (int i = 0; i < n; ++i) {{\n {body}\n}}"));
    assert_eq!(descriptions(&sandbox, "k.cu -b unroll.3=2"), [""; 0]);
}

#[test]
fn a_full_unrolling_is_counted_unless_a_loop_lies_around_it() {
    let inner = "for (int i = 0; i < 6; ++i) {\n s = s * a[i * n] + t;\n}";
    let said = descriptions(&sandbox_with(inner), "k.cu -a unroll.3=1 -b unroll.3=full");
    assert_eq!(said, ["k.cu:3: not unrolled against fully unrolled (6 copies of the body)"]);
    let nested = sandbox_with(&format!("for (int j = 0; j < m; ++j, ++a) {{\n{inner}\n}}"));
    let said = descriptions(&nested, "k.cu -a unroll.4=1 -b unroll.4=full");
    assert_eq!(said, ["k.cu:4: not unrolled against fully unrolled"]);
}

#[test]
fn a_loop_that_an_edit_removed_is_not_fully_unrolled() {
    let sandbox = sandbox_with("for (int i = 0; i < n; i += blockDim.x)\n s += a[i];");
    sandbox.write("new.cu", kernel("\n s += a[0] + a[1] + a[2];"));
    assert_eq!(descriptions(&sandbox, "k.cu new.cu"), [""; 0]);
}

#[test]
fn a_uniform_branch_does_not_give_its_loop_the_line_of_the_body() {
    for code in [DOT, "for (int i = 0; i < n; ++i)\n s = s * s + 1.0f;"] {
        let sandbox = sandbox_with(&format!("s = *a; {code}"));
        for arch in ["sm_100", "sm_120"] {
            let said = descriptions(&sandbox, &format!("k.cu --arch {arch} -a unroll.3=2 -b unroll.3=8"));
            assert_eq!(said, ["k.cu:3: unrolled 2× against 8×"], "{arch}: {code}");
        }
    }
    // For both targets, ptxas unrolls this loop again, to 16 copies.
    let sandbox = sandbox_with("s = *a; for (int i = 0; i < n; ++i)\n s = s * s + 1.0f;");
    assert_eq!(descriptions(&sandbox, "k.cu -b arch=sm_120"), [""; 0]);
}

#[test]
fn only_the_loop_whose_count_changed_is_named() {
    let sandbox = sandbox_with(&format!("for (int j = 0; j < m; ++j) {{\n{DOT}\n s *= b[j];\n}}"));
    let said = descriptions(&sandbox, "k.cu -s unroll.3=1 -a unroll.4=2 -b unroll.4=3");
    assert_eq!(said, ["k.cu:4: unrolled 2× against 3×"]);
}

#[test]
fn a_new_pragma_in_another_file_is_no_edit_although_it_moves_the_lines() {
    let sandbox = sandbox_with(&format!("#pragma unroll 4\n{DOT}"));
    sandbox.write("new.cu", kernel(&format!("// Twice as many.\n#pragma unroll 8\n{DOT}")));
    assert_eq!(descriptions(&sandbox, "k.cu new.cu"), ["new.cu:5: unrolled 4× against 8×"]);
    assert_eq!(repeats(&diff(&sandbox, "k.cu new.cu")), 14);
}

#[test]
fn after_an_edit_nothing_is_folded_as_a_repeat() {
    let sandbox = sandbox_with(&format!("#pragma unroll 4\n{DOT}"));
    let edited = DOT.replace("b[i]", "b[i] * (i % 8 == 6 ? 3 : 1)");
    sandbox.write("new.cu", kernel(&format!("#pragma unroll 8\n{edited}")));
    for view in ["sass", "ptx"] {
        assert_eq!(repeats(&diff(&sandbox, &format!("k.cu new.cu --view {view}"))), 0);
    }
    sandbox.write("new.cu", kernel(&format!("#pragma unroll 8\n{}", DOT.replace("s +=", "s -="))));
    assert_eq!(descriptions(&sandbox, "k.cu new.cu"), ["new.cu:4: unrolled 4× against 8×"]);
    assert_eq!(repeats(&diff(&sandbox, "k.cu new.cu")), 0);
}

#[test]
fn the_tui_stops_only_at_rows_that_are_left_to_read() {
    let sandbox = sandbox_with(DOT);
    sandbox.write("k.warpdial.toml", "[base]\nunroll.3 = 4\n[variants.eight]\nunroll.3 = 8\n");
    let mut screen = sandbox.tui("k.cu --arch sm_90");
    screen.sees_row("eight").press("\tj1").sees("at k.cu:3: unrolled 4× against 8×");
    screen.press("2").sees("6 repeated by unrolling").sees("change 1/11");
}

#[test]
fn an_edit_that_only_a_binary_or_a_space_shows_is_not_folded() {
    let sandbox = Sandbox::new();
    let with =
        |count: &str, term: &str| kernel(&format!("#pragma unroll {count}\nfor (int i = 0; i < 32; ++i) s += {term};"));
    sandbox.write("a/k.cu", with("2", "a[i] * 3")).write("b/k.cu", with("32", "a[i] * (i == 5 ? 7 : 3)"));
    for folder in ["a", "b"] {
        sandbox.run(&format!("build {folder}/k.cu --arch sm_90 -o {folder}/k.cubin")).ok();
    }
    assert_eq!(repeats(&diff(&sandbox, "a/k.cubin b/k.cubin")), 0);
    sandbox.write("a/k.cu", with("2", "a[i] * --t")).write("b/k.cu", with("8", "a[i] * - -t"));
    assert_eq!(repeats(&diff(&sandbox, "a/k.cu b/k.cu")), 0);
}

#[test]
fn the_sass_leads_back_to_a_source_whose_name_is_not_ascii() {
    let sandbox = Sandbox::new();
    sandbox.write("é/核.cu", kernel(DOT));
    assert_eq!(descriptions(&sandbox, "é/核.cu -a unroll.3=4 -b unroll.3=8"), ["核.cu:3: unrolled 4× against 8×"]);
}

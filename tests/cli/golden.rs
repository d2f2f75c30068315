//! Each command's JSON and exit status, held to the files in `tests/expected/json`.
//!
//! Scripts depend on this JSON, so a field may be added but none may change. `UPDATE_EXPECT=1` rewrites the files.

use regex::Regex;
use serde_json::Value;

use crate::bench::without_gpu;
use crate::harness::{Sandbox, expected, toolchain};

const WIDTH: usize = 140;

/// Runs `line` with `--json` and no GPU, and holds the outcome to the file `name`.
#[track_caller]
pub fn check(sandbox: &Sandbox, name: &str, line: &str) {
    check_with(sandbox, name, line, |_| {});
}

/// `mask` takes out what varies in the output of this command alone.
#[track_caller]
fn check_with(sandbox: &Sandbox, name: &str, line: &str, mask: impl Fn(&mut Value)) {
    let run = without_gpu(sandbox, &format!("{line} --json"));
    let mut json = run.json();
    mask(&mut json);
    json = serde_json::from_str(&mask_text(sandbox, &json.to_string())).unwrap();
    json.sort_all_objects();
    let status = run.0.status.code().unwrap();
    let actual = format!("$ warpdial {line} --json\nexit status {status}\n{}\n", lay_out(&json, 0));
    expected(&format!("json/{name}.txt")).assert_eq(&actual);
}

/// Replaces what differs between machines and between runs.
fn mask_text(sandbox: &Sandbox, json: &str) -> String {
    let mut json = json.replace(toolchain().to_str().unwrap(), "$CUDA");
    json = json.replace(sandbox.root().to_str().unwrap(), "$SANDBOX");
    for (pattern, mask) in [
        (r#""no GPU: ([^"\\]|\\.)*""#, r#""no GPU: $$WHY""#),
        (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", "$$STARTED"),
        (r"-[0-9a-f]{8}/\d{4}-\d\d-\d\dT\d{6}\.\d{3}Z", "-$$PATH_HASH/$$STARTED"),
        (r#""seconds":[0-9.e-]+"#, r#""seconds":"$$SECONDS""#),
    ] {
        json = Regex::new(pattern).unwrap().replace_all(&json, mask).into();
    }
    json
}

/// Writes JSON with as many members on a line as fit, so that the files are short enough to read.
fn lay_out(value: &Value, depth: usize) -> String {
    let (open, close, members): (_, _, Vec<_>) = match value {
        Value::Array(items) => ('[', ']', items.iter().map(|item| lay_out(item, depth + 1)).collect()),
        Value::Object(fields) => {
            ('{', '}', fields.iter().map(|(key, field)| format!("{key:?}: {}", lay_out(field, depth + 1))).collect())
        }
        scalar => return scalar.to_string(),
    };
    let indent = "  ".repeat(depth);
    let fits = |line: &str| !line.contains('\n') && indent.len() + line.len() <= WIDTH;
    let flat = format!("{open}{}{close}", members.join(", "));
    if fits(&flat) {
        return flat;
    }
    let mut lines: Vec<String> = Vec::new();
    for member in members {
        match lines.last_mut() {
            Some(line) if fits(&format!("{line}, {member}")) => *line += &format!(", {member}"),
            _ => lines.push(member),
        }
    }
    format!("{open}\n{indent}  {}\n{indent}{close}", lines.join(&format!(",\n{indent}  ")))
}

/// Masks a field that must be there.
#[track_caller]
fn mask_field(json: &mut Value, field: &str) {
    assert!(!json[field].is_null(), "no `{field}` in {json}");
    json[field] = format!("${}", field.to_uppercase()).into();
}

#[test]
fn build() {
    let sandbox = Sandbox::new();
    check(&sandbox, "build", "build saxpy.cu");
    check(&sandbox, "build_spills", "build sgemm.cu --variant wide-capped --arch sm_80");
    check(&sandbox, "build_nvcc", "build host_program.cu");
    check(&sandbox, "build_ptx", "build triton_softmax.ptx");
    check(&sandbox, "build_linked", "build linked/main.cu");
    check(&sandbox, "build_emit", "build saxpy.cu --emit sass");
}

#[test]
fn diff() {
    let sandbox = Sandbox::new();
    check(&sandbox, "diff", "diff saxpy.cu -b fmad=off");
    check(&sandbox, "diff_identical", "diff saxpy.cu -b prec_div=off");
    check(&sandbox, "diff_ptx", "diff saxpy.cu -b ftz --view ptx");
    check(&sandbox, "diff_summary", "diff nbody.cu -a approximate -b fast --summary");
}

#[test]
fn effects() {
    check(&Sandbox::new(), "effects", "effects saxpy.cu --budget 3600");
}

#[test]
fn tune_and_results() {
    let sandbox = Sandbox::new();
    check(&sandbox, "tune", "tune sgemm.cu --vary max_registers=32,40 --vary define.BK=16,0 --no-run");
    check(&sandbox, "results", "results sgemm.cu");
    check(&sandbox, "results_list", "results --list");
    check(&sandbox, "results_timed", "results sweep_format_1.json");
    check(&sandbox, "tune_without_gpu", "tune saxpy.cu --vary fmad=off");
}

#[test]
fn check_against_a_budget() {
    let sandbox = Sandbox::new();
    let project = sandbox.read("sgemm.warpdial.toml") + "\n[budget]\nregisters = 56\nspill_bytes = 0\n";
    sandbox.write("sgemm.warpdial.toml", project);
    check(&sandbox, "check", "check sgemm.cu");
    check(&sandbox, "check_exceeded", "check sgemm.cu -s max_registers=40");
}

#[test]
fn init() {
    let sandbox = Sandbox::new();
    check(&sandbox, "init_stdout", "init host_program.cu -k 'scale<3>' --stdout");
    check(&sandbox, "init", "init cap_ignored.cu");
}

#[test]
fn bench_and_launch_without_a_gpu() {
    let sandbox = Sandbox::new();
    check(&sandbox, "bench_without_gpu", "bench nbody.cu");
    check(&sandbox, "launch_without_gpu", "launch saxpy.cu");
}

#[test]
fn export() {
    let sandbox = Sandbox::new();
    for format in ["nvcc", "nvrtc", "ptxas", "cmake", "cuda-core"] {
        check(&sandbox, &format!("export_{format}"), &format!("export nbody.cu --variant fast --as {format}"));
    }
}

#[test]
fn options() {
    check(&Sandbox::new(), "options", "options");
}

#[test]
fn doctor() {
    check_with(&Sandbox::new(), "doctor", "doctor saxpy.cu", |json| mask_field(json, "host_compiler"));
}

#[test]
fn toolchains() {
    let sandbox = Sandbox::new().with("13.0");
    check_with(&sandbox, "toolchain_list", "toolchain list", |json| {
        // The toolchain of the tests comes first. The rest are whatever this machine has.
        json["toolchains"].as_array_mut().unwrap().truncate(1);
    });
    check(&sandbox, "toolchain_install", "toolchain install 13.0");
    check(&sandbox, "toolchain_pin", "toolchain pin saxpy.cu");
}

#[test]
fn cache() {
    let sandbox = Sandbox::new();
    sandbox.run("build saxpy.cu").ok();
    check_with(&sandbox, "cache", "cache", |json| {
        for field in ["entries", "bytes"] {
            assert!(json[field].as_u64().unwrap() > 0, "{json}");
            mask_field(json, field);
        }
    });
    check(&sandbox, "cache_clear", "cache clear");
}

#[test]
fn failures() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.cu", "__global__ void k(int* x) {\n  *x = missing;\n}\n");
    check(&sandbox, "failure_compile", "build broken.cu");
    check(&sandbox, "failure_setting", "build saxpy.cu -s max_registers=999");
    check(&sandbox, "failure_usage", "build saxpy.cu --emit nothing");
    check(&sandbox, "failure_toolchain", "build saxpy.cu --toolchain nowhere");
}

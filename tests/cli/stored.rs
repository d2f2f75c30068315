//! Files that the first release read or wrote, which must keep opening whole. They are in `tests/stored`.
//!
//! Never regenerate those files: users have ones like them. Each stored name is worked out here as that release did it.

use std::os::unix::ffi::OsStrExt;

use include_dir::{Dir, include_dir};
use serde_json::Value;

use crate::bench::without_gpu;
use crate::golden;
use crate::harness::{Sandbox, toolchain};

static STORED: Dir = include_dir!("$CARGO_MANIFEST_DIR/tests/stored");

const EVERY_KEY: &str = "project/every_key.warpdial.toml";

/// A sandbox whose working folder has the stored files too, with its own path where they say `$SANDBOX`.
pub fn with_stored_files() -> Sandbox {
    let sandbox = Sandbox::in_tmp();
    STORED.extract(sandbox.path("")).unwrap();
    for file in STORED.files() {
        let text = file.contents_utf8().unwrap().replace("$SANDBOX", sandbox.root().to_str().unwrap());
        sandbox.write(file.path().to_str().unwrap(), text);
    }
    std::os::unix::fs::symlink(toolchain(), sandbox.path("cuda")).unwrap();
    sandbox
}

pub fn hex_hash(bytes: &[u8], digits: usize) -> String {
    blake3::hash(bytes).to_hex()[..digits].into()
}

/// Saves the sweep in the file `sweep` as one of `source`, and gives its folder.
pub fn restore_sweep(sandbox: &Sandbox, source: &str, sweep: &str) -> String {
    let text = sandbox.read(sweep);
    let json: Value = serde_json::from_str(&text).unwrap();
    let folder = format!("sweeps/{source}-{}", hex_hash(sandbox.path(source).as_os_str().as_bytes(), 8));
    sandbox.write(&format!("../data/{folder}/{}.json", json["started"].as_str().unwrap().replace(':', "")), text);
    folder
}

fn restore_consent(sandbox: &Sandbox) {
    let name = hex_hash(sandbox.path(EVERY_KEY).as_os_str().as_bytes(), 32);
    sandbox.write(&format!("../data/consents/{name}.json"), sandbox.read("consent.json"));
}

/// Everything in `stored` is in `shown` too, which may have more fields.
#[track_caller]
fn assert_holds(shown: &Value, stored: &Value, place: &str) {
    match (shown, stored) {
        (Value::Object(shown), Value::Object(stored)) => {
            for (key, field) in stored {
                assert!(shown.contains_key(key), "{place}.{key} is lost");
                assert_holds(&shown[key], field, &format!("{place}.{key}"));
            }
        }
        (Value::Array(shown), Value::Array(stored)) if shown.len() == stored.len() => {
            for (index, item) in stored.iter().enumerate() {
                assert_holds(&shown[index], item, &format!("{place}[{index}]"));
            }
        }
        // Reading and writing a number may change its last digit.
        (Value::Number(shown), Value::Number(stored)) => {
            let (shown, stored) = (shown.as_f64().unwrap(), stored.as_f64().unwrap());
            assert!((shown - stored).abs() <= 1e-12 * stored.abs(), "{place} is {shown}, not {stored}");
        }
        _ => assert_eq!(shown, stored, "{place}"),
    }
}

#[test]
fn a_project_file_with_every_key() {
    let sandbox = with_stored_files();
    golden::check(&sandbox, "stored_build", &format!("build {EVERY_KEY} --trust"));
    golden::check(&sandbox, "stored_variants", &format!("bench {EVERY_KEY}"));
    golden::check(&sandbox, "stored_budget", &format!("check {EVERY_KEY}"));
    golden::check(&sandbox, "stored_axes", &format!("tune {EVERY_KEY} --no-run"));
    golden::check(&sandbox, "stored_through", "build project/fragment.cuh");

    let doctor = sandbox.json(&format!("doctor {EVERY_KEY}"));
    let project: toml::Value = toml::from_str(&sandbox.read(EVERY_KEY)).unwrap();
    let mut written = serde_json::to_value(&project["toolchain"]).unwrap();
    written["flags"]["ptxas"] = ["-dlcm=cg", "--warn-on-double-precision-use"].into();
    assert_eq!((&doctor["flags"], &doctor["env"]), (&written["flags"], &written["env"]));
}

#[test]
fn a_project_file_with_every_option() {
    let sandbox = with_stored_files();
    let file = "project/every_option.warpdial.toml";
    let project: toml::Value = toml::from_str(&sandbox.read(file)).unwrap();
    let mut written = serde_json::to_value(&project["variants"]["every_option"]).unwrap();
    let of_ptxas = written.as_object_mut().unwrap().remove("ptxas").unwrap();
    for (key, value) in of_ptxas.as_object().unwrap() {
        written[format!("ptxas.{key}")] = value.clone();
    }
    let bench = without_gpu(&sandbox, &format!("bench {file} --json")).json();
    assert_eq!(bench["variants"][1]["settings"], written);
}

#[test]
fn a_consent() {
    let sandbox = with_stored_files();
    let build = format!("build {EVERY_KEY}");
    sandbox.run(&build).exits(2).says("--trust");
    restore_consent(&sandbox);
    sandbox.run(&build).ok().says("gather<128>");
    sandbox.write(EVERY_KEY, sandbox.read(EVERY_KEY) + "NEW = '2'\n");
    let asked = sandbox.run(&build).exits(2).says("set NEW=2").err();
    assert!(!asked.contains("FROM_PROJECT"), "{asked}");
}

#[test]
fn a_pin() {
    let sandbox = with_stored_files();
    let pinned = sandbox.read("pinned.warpdial.toml");
    sandbox.run("doctor pinned.warpdial.toml").ok().says("it matches the pin");
    sandbox.run("toolchain pin pinned.warpdial.toml").ok();
    assert_eq!(sandbox.read("pinned.warpdial.toml"), pinned);

    let sums: Vec<_> = pinned.split("sha256 = \"").skip(1).map(|rest| &rest[..64]).collect();
    assert_eq!(sums.len(), 9);
    for sum in sums {
        sandbox.write("pinned.warpdial.toml", pinned.replace(sum, &"0".repeat(64)));
        sandbox.run("build pinned.warpdial.toml").exits(3).says(sum);
    }
}

#[test]
fn sweeps_with_and_without_timings() {
    for file in ["sweep.json", "sweep_format_1.json"] {
        let sandbox = with_stored_files();
        let folder = restore_sweep(&sandbox, "sgemm.cu", file);
        let stored: Value = serde_json::from_str(&sandbox.read(file)).unwrap();
        for line in ["results", "results sgemm.cu", &format!("results {file}")] {
            assert_holds(&sandbox.json(line), &stored, line);
        }
        let newer = sandbox.json("tune sgemm.cu --vary ftz --no-run");
        assert!(newer["saved"].as_str().unwrap().contains(&folder), "{} is not in {folder}", newer["saved"]);
        assert_eq!(sandbox.json("results --list")["sweeps"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_baseline() {
    let line = "check sgemm.cu --variant wide-capped -s ptxas.max_registers=64 --baseline baseline.json";
    golden::check(&with_stored_files(), "stored_baseline", line);
}

//! A recording in the first version of the format, from an H200. It must keep opening, and is never made anew.

use super::{add, edit};
use crate::bench::{GPU, assert_fates, without_gpu};
use crate::harness::{Run, Sandbox};
use crate::stored::with_stored_files;

const FILE: &str = "rec/scale.warpdial.toml";

fn sandbox() -> Sandbox {
    let sandbox = with_stored_files();
    for name in ["rec", "scale.cu"] {
        std::fs::rename(sandbox.path("recording").join(name), sandbox.path(name)).unwrap();
    }
    sandbox
}

fn bench(sandbox: &Sandbox) -> Run {
    without_gpu(sandbox, &format!("bench {FILE}"))
}

#[test]
fn it_opens_and_is_held_to_the_program_s_code() {
    let sandbox = sandbox();
    let json = without_gpu(&sandbox, &format!("bench {FILE} --json")).exits(3).json();
    assert_eq!(json["variants"][0]["status"], "skipped");
    assert_eq!(sandbox.json(&format!("build {FILE}"))["reproduces"], true);
    sandbox.run("bench rec").exits(2).says("name one of its project files");
    edit(&sandbox, "scale.cu", "* in[i]", "+ in[i]");
    sandbox.run(&format!("build {FILE}")).ok().says("the base is not the code that the program ran");
}

#[test]
#[ignore = "needs a GPU"]
fn it_replays() {
    let (sandbox, _shared) = (sandbox(), GPU.read());
    let file = add(&sandbox, "scale", "[variants.half.launch]\ngrid = 1");
    let json = sandbox.run(&format!("bench --json --time-limit 0.05 {file}")).exits(1).json();
    assert_fates(&json, &[("base", "ok", ""), ("half", "wrong", "changed 128 elements of `out`")]);
}

#[test]
fn damage_to_any_of_its_files_is_refused() {
    let sandbox = sandbox();
    let files = ["rec/data", "rec/modules"].iter().flat_map(|folder| std::fs::read_dir(sandbox.path(folder)).unwrap());
    let files: Vec<_> =
        files.map(|entry| entry.unwrap().path()).filter(|path| path.extension() != Some("ptx".as_ref())).collect();
    assert!(files.len() >= 6);
    for path in files {
        let whole = std::fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&flipped[..], &whole[..whole.len() - 2]] {
            std::fs::write(&path, damaged).unwrap();
            bench(&sandbox).exits(2).says("damaged").says(path.file_name().unwrap().to_str().unwrap());
        }
        std::fs::remove_file(&path).unwrap();
        bench(&sandbox).exits(2);
        std::fs::write(&path, whole).unwrap();
    }
    bench(&sandbox).exits(3);
    edit(&sandbox, "rec/data/scale.json", "\"warpdial_recording\": 1", "\"warpdial_recording\": 2");
    bench(&sandbox).exits(2).says("needs a newer warpdial");
}

#[test]
fn a_mistake_in_its_keys_is_named() {
    let sandbox = sandbox();
    let (out, whole) = ("name = \"out\", recorded = true", sandbox.read(FILE));
    let mistakes = [
        (out, "name = \"output\", recorded = true", "no argument `output`; it has out, in, n"),
        (out, "name = \"out\", recorded = true, value = 1", "both `value` and `recorded`"),
        (out, "name = \"out\", recorded = true, len = 4", "no key `len`"),
        (
            "name = \"in\", recorded = true",
            "name = \"in\", recorded = true, tolerance = 0.1",
            "no output that `in` leads to",
        ),
        ("type = \"i32\", value = 256", "recorded = true, type = \"i32\"", "a scalar takes `type` and `value`"),
        ("recording = ", "# ", "names no `recording`"),
        ("[base]", "[base]\ndefine.WEIGHTS = 4", "`weights` has 8 bytes in the recording and 16 in this code"),
        ("[base]", "[variants.a.launch]\nrecording = 'x'\n[base]", "applies to every variant"),
    ];
    for (old, new, words) in mistakes {
        sandbox.write(FILE, &whole);
        edit(&sandbox, FILE, old, new);
        bench(&sandbox).exits(2).says(words);
    }
}

#[test]
fn run_refuses_what_cannot_agree_with_the_program_before_it_starts_that() {
    let sandbox = sandbox();
    sandbox.write("renamed.cu", sandbox.read("scale.cu").replace("weights", "factors"));
    sandbox.write("preset.cu", sandbox.read("scale.cu").replace("weights[WEIGHTS]", "weights[WEIGHTS] = {1}"));
    let swapped =
        "[{ name = 'in', recorded = true }, { name = 'out', recorded = true }, { name = 'n', recorded = true }]";
    let variants = [
        (
            "wide",
            "define.ELEMENT = 'long'".to_owned(),
            "parameters of [8, 8, 4] bytes, and the variant takes [8, 8, 8]",
        ),
        ("more", "define.WEIGHTS = 4".into(), "`weights` has 8 bytes in the program, and 16 in the variant"),
        ("renamed", "source = '../renamed.cu'".into(), "`factors`, which the program does not have"),
        ("preset", "source = '../preset.cu'".into(), "another initialiser"),
        ("huge", "launch.block = 2048".into(), "the block has 2048 threads"),
        ("together", "launch.cooperative = true".into(), "another `cluster` or `cooperative`"),
        ("swapped", format!("launch.args = {swapped}"), "in another order"),
    ];
    for (name, keys, words) in variants {
        add(&sandbox, "scale", &format!("[variants.{name}]\n{keys}"));
        without_gpu(&sandbox, &format!("run {FILE} --variant {name} -- touch ran")).exits(2).says(words);
    }
    without_gpu(&sandbox, &format!("run {FILE} -- touch ran")).exits(3).says("no GPU");
    assert!(!sandbox.path("ran").exists());
}

//! The table of options against the real tools and against its page.

use serde_json::Value;

use crate::harness::Sandbox;

#[test]
fn the_reference_page_is_current() {
    let page = Sandbox::new().run("options --markdown").ok().out();
    assert!(page == include_str!("../../docs/options.md"), "run `warpdial options --markdown > docs/options.md`");
}

fn word(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// nvcc takes a second for each compile, so as many options go into one as do not conflict.
fn every_value_is_accepted_by(front_end: &str, lacks: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "extern \"C\" __global__ void k(float* x) { x[0] = x[1] / x[2]; }");
    let table = sandbox.json("options")["options"].as_array().unwrap().clone();
    let exists = |row: &&Value| {
        let is_there = row["since"].as_str().is_none_or(|since| since.parse::<f32>().unwrap() <= 13.0);
        is_there && row["group"] != "tools" && row["only"] != lacks
    };
    let clash = |a: &str, b: &str| {
        let lists = |a: &str, b: &str| {
            table.iter().any(|row| row["key"] == a && row["conflicts"].as_array().unwrap().contains(&b.into()))
        };
        lists(a, b) || lists(b, a)
    };
    let mut compiles: Vec<Vec<(String, String)>> = Vec::new();
    for row in table.iter().filter(exists) {
        for value in row["values"].as_array().unwrap().iter().filter(|value| **value != row["default"]) {
            let needs = row["needs"].as_array().unwrap().iter().map(|key| (word(key), "true".into()));
            let wanted: Vec<_> = needs.chain([(word(&row["key"]), word(value))]).collect();
            let agree = |a: &(String, String), b: &(String, String)| a == b || (a.0 != b.0 && !clash(&a.0, &b.0));
            match compiles.iter_mut().find(|set| set.iter().all(|a| wanted.iter().all(|b| agree(a, b)))) {
                Some(set) => set.extend(wanted),
                None => compiles.push(wanted),
            }
        }
    }
    assert!(compiles.concat().len() > 90);
    for settings in compiles {
        let settings: String = settings.iter().map(|(key, value)| format!(" -s {key}={value}")).collect();
        let run = sandbox.run(&format!("build k.cu --arch sm_100a -s front_end={front_end}{settings}"));
        assert!(run.0.status.success(), "{}{settings}", run.err());
    }
}

#[test]
fn every_value_is_accepted_through_nvrtc() {
    every_value_is_accepted_by("nvrtc", "nvcc");
}

#[test]
fn every_value_is_accepted_through_nvcc() {
    every_value_is_accepted_by("nvcc", "nvrtc");
}

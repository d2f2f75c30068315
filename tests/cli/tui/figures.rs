//! The TUI and the commands mean the same code by a variant, so they show the same figures.

use regex::Regex;
use serde_json::Value;

use super::screen::Screen;
use crate::harness::Sandbox;

/// Waits for the row of the variants table that has this name and the figures of `kernel`.
#[track_caller]
fn sees_figures(screen: &Screen, name: &str, kernel: &Value) {
    let figure = |key: &str| kernel[key].as_u64().unwrap();
    let columns = [
        figure("registers"),
        figure("spill_stores") + figure("spill_loads"),
        figure("stack_bytes"),
        figure("shared_bytes"),
        figure("instructions"),
    ];
    let columns = columns.map(|figure| figure.to_string()).join(" +");
    let occupancy = 100.0 * kernel["occupancy"].as_f64().unwrap();
    let row = Regex::new(&format!(r" {}\*? .* {columns} +{occupancy:.0}%", regex::escape(name))).unwrap();
    screen.until(&format!("the row `{row}`"), |screen| row.is_match(&screen.text()));
}

/// Holds the base and `variant` on screen to `build` and `diff`, and gives the variant's kernel.
#[track_caller]
fn agree(sandbox: &Sandbox, file: &str, variant: &str) -> Value {
    let diff = sandbox.json(&format!("diff {file} --arch sm_90 -b {variant}"));
    let (base, kernel) = (&diff["a"]["kernel"], &diff["b"]["kernel"]);
    assert_ne!(base["code_hash"], kernel["code_hash"], "equal code would show nothing");
    assert_eq!(*base, sandbox.kernel(file));
    assert_eq!(*kernel, sandbox.kernel(&format!("{file} --variant {variant}")));

    // The TUI starts from an empty cache, so that it cannot just be handed what the commands compiled.
    sandbox.run("cache clear").ok();
    let mut screen = sandbox.tui(&format!("{file} --arch sm_90 --variant {variant}"));
    sees_figures(&screen, "base", base);
    sees_figures(&screen, variant, kernel);
    screen.sees_row(&format!("instructions {} → {}", base["instructions"], kernel["instructions"]));
    screen.sees(diff["explanation"].as_str().unwrap());
    kernel.clone()
}

#[test]
fn a_math_option() {
    agree(&Sandbox::new(), "nbody.cu", "fast");
}

#[test]
fn defines_and_a_register_cap_that_spills() {
    let kernel = agree(&Sandbox::new(), "sgemm.cu", "wide-capped");
    assert_eq!(kernel["registers"], 80);
    assert!(kernel["spill_stores"].as_u64().unwrap() > 0);
}

#[test]
fn a_define_from_the_command_line_lies_under_a_variant() {
    agree(&Sandbox::new(), "sgemm.cu -D TM=8 -s max_registers=72", "wide");
}

#[test]
fn a_file_that_needs_nvcc() {
    let sandbox = Sandbox::new();
    sandbox.write("host_program.warpdial.toml", "kernel = 'scale<3>'\nvariants.plain.ptxas.opt_level = 0\n");
    assert_eq!(sandbox.json("build host_program.cu")["front_end"], "nvcc");
    agree(&sandbox, "host_program.cu", "plain");
}

#[test]
fn ptx_and_linked_sources() {
    let sandbox = Sandbox::new();
    let variant = "\n[variants.plain]\nptxas.opt_level = 0\n";
    sandbox.run("build nbody.cu --arch sm_90 --emit ptx -o k.ptx").ok();
    sandbox.write("k.ptx.warpdial.toml", variant);
    agree(&sandbox, "k.ptx", "plain");
    sandbox.write("linked/main.warpdial.toml", sandbox.read("linked/main.warpdial.toml") + variant);
    agree(&sandbox, "linked/main.cu", "plain");
}

#[test]
fn settings_that_are_typed_and_a_source_that_is_saved() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.tui("sgemm.cu --no-project --arch sm_90");
    screen.sees("› sgemm").press("s-DTM=8\rsmax_registers=48\r");
    let variant = "sgemm.cu --no-project -D TM=8 -s max_registers=48";
    let before = sandbox.kernel(variant);
    sees_figures(&screen, "v1", &before);

    sandbox.write("sgemm.cu", format!("#define BK 16\n{}", sandbox.read("sgemm.cu")));
    let after = sandbox.kernel(variant);
    assert_ne!(before["instructions"], after["instructions"]);
    sees_figures(&screen, "v1", &after);
    sees_figures(&screen, "base", &sandbox.kernel("sgemm.cu --no-project"));
}

#[test]
fn a_parameter_that_picks_another_instance_of_the_same_build() {
    assert_eq!(agree(&Sandbox::new(), "instances.cu", "two")["registers"], 29);
}

#[test]
fn another_kernel_of_the_file() {
    for variant in ["tiled", "padded"] {
        agree(&Sandbox::new(), "transpose.warpdial.toml", variant);
    }
}

#[test]
fn another_file() {
    let sandbox = Sandbox::new();
    sandbox.write("v2/sgemm.cu", format!("#define BK 16\n{}", sandbox.read("sgemm.cu")));
    sandbox.write("sgemm.warpdial.toml", "kernel = 'sgemm'\nvariants.deeper.source = 'v2/sgemm.cu'\n");
    agree(&sandbox, "sgemm.cu", "deeper");
}

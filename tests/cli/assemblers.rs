//! One suite for every assembler, and the linking that goes with it.

use serde_json::Value;

use crate::harness::Sandbox;

fn tools(build: &Value) -> Vec<&str> {
    build["commands"].as_array().unwrap().iter().map(|command| command["tool"].as_str().unwrap()).collect()
}

/// A sandbox whose builds all go through one assembler.
struct With(Sandbox, &'static str);

impl With {
    fn line(&self, arguments: &str) -> String {
        format!("build --arch sm_90 -s assembler={} {arguments}", self.1)
    }

    fn kernel(&self, arguments: &str) -> Value {
        self.0.json(&self.line(arguments))["kernels"][0].clone()
    }

    fn two_options_at_once_both_change_the_code(&self) {
        self.0.write("k.cu", self.0.read("cap_ignored.cu").replace("__launch_bounds__(128)", ""));
        let both = "k.cu -s ptxas.max_registers=32 -s ptxas.load_cache=cg";
        let (plain, kernel) = (self.kernel("k.cu"), self.kernel(both));
        assert!(plain["registers"].as_u64() > Some(32) && plain["spill_stores"] == 0, "{plain}");
        assert!(kernel["registers"] == 32 && kernel["spill_stores"].as_u64() > Some(0), "{kernel}");
        let sass = |arguments| self.0.run(&self.line(&format!("{arguments} --emit sass"))).ok().out();
        assert!(sass(both).contains("LDG.E.STRONG.GPU") && !sass("k.cu").contains("STRONG.GPU"));
    }

    fn debug_and_line_data_are_there_when_asked_for(&self) {
        let has = |settings: &str, section: &str| {
            self.0.run(&self.line(&format!("saxpy.cu {settings} -o out.cubin"))).ok();
            let cubin = std::fs::read(self.0.path("out.cubin")).unwrap();
            cubin.windows(section.len()).any(|bytes| bytes == section.as_bytes())
        };
        assert!(has("", ".debug_line") && !has("", ".debug_info"));
        assert!(!has("-s line_info=off", ".debug_line") && has("-s debug", ".debug_info"));
        assert_eq!(self.kernel("saxpy.cu")["code_hash"], self.kernel("saxpy.cu -s line_info=off")["code_hash"]);
    }

    fn an_option_of_both_stages_reaches_the_assembler(&self) {
        assert_eq!(self.kernel("sgemm.cu -s max_registers=40")["registers"], 40);
        assert!(!self.0.run(&self.line("saxpy.cu -s fmad=off --emit sass")).ok().out().contains("FFMA"));
    }

    fn its_errors_are_reported(&self) {
        self.0.write("bad.cu", "__global__ void k() { asm(\"nonsense;\"); }");
        self.0.run(&self.line("bad.cu")).exits(1).says("nonsense");
        self.0.run(&self.line("saxpy.cu -s raw.ptxas=--no-such-flag")).exits(1).says("no-such-flag");
    }

    fn several_sources_are_linked(&self) {
        let sass = self.0.run(&self.line("linked/main.cu --emit sass")).ok().out();
        assert!(sass.contains("_Z6shapedf") && sass.contains("FFMA"), "{sass}");
        assert_eq!(self.kernel("linked/main.cu -k second")["symbol"], "second");
        // Only the linker knows the stack that the other source's function needs.
        assert_eq!(self.kernel("linked/main.cu")["stack_bytes"], 32);
    }

    fn the_device_runtime_is_linked(&self) {
        let build = self.0.json(&self.line("child_launch.cu -s relocatable -k parent"));
        assert!(build["diagnostics"].as_array().unwrap().iter().all(|d| d["code"] != "unlinked"), "{build:#}");
        assert!(build["kernels"][0]["instructions"].as_u64() > Some(40), "{build:#}");
    }
}

macro_rules! suite {
    ($($assembler:ident)*; $tests:tt) => { $(mod $assembler { suite!(@one $assembler $tests); })* };
    (@one $assembler:ident [$($test:ident)*]) => {
        $(#[test]
        fn $test() {
            super::With(super::Sandbox::new(), stringify!($assembler)).$test();
        })*
    };
}

suite!(ptxas nvrtc nvjitlink; [
    two_options_at_once_both_change_the_code
    debug_and_line_data_are_there_when_asked_for
    an_option_of_both_stages_reaches_the_assembler
    its_errors_are_reported
    several_sources_are_linked
    the_device_runtime_is_linked
]);

#[test]
fn nvrtc_gets_each_option_by_itself_and_makes_the_code_of_ptxas() {
    let sandbox = Sandbox::new();
    let line = "build sgemm.cu -s ptxas.opt_level=2 -s 'raw.ptxas=-dlcm=cg -maxrregcount=48'";
    let (own, program) = (sandbox.json(&format!("{line} -s assembler=nvrtc")), sandbox.json(line));
    assert_eq!((tools(&own), &own["kernels"]), (vec!["nvrtc"], &program["kernels"]));
    let args = own["commands"][0]["args"].as_array().unwrap().iter();
    let passed: Vec<_> = args.filter_map(|arg| arg.as_str()?.strip_prefix("--ptxas-options=")).collect();
    assert_eq!(passed, ["--verbose", "--opt-level=2", "-dlcm=cg", "-maxrregcount=48"]);
}

#[test]
fn what_an_assembler_cannot_honour_is_refused_by_name() {
    let sandbox = Sandbox::new();
    for (arguments, named) in [
        ("triton_softmax.ptx -s assembler=nvrtc", "assembler = nvrtc"),
        ("saxpy.cu -s assembler=nvrtc -s front_end=nvcc", "front_end = nvcc"),
        ("saxpy.cu -s assembler=nvrtc -s link_libdevice=off", "link_libdevice = false"),
        ("saxpy.cu -s assembler=nvjitlink -s extensible_whole_program", "extensible_whole_program = true"),
        ("saxpy.cu -s assembler=nvjitlink -s ptxas.preserve_relocations", "ptxas.preserve_relocations = true"),
        ("saxpy.cu -s 'raw.nvcc=-Xptxas -O1'", "raw.ptxas"),
        ("linked/main.cu -s relocatable=off", "relocatable=true"),
    ] {
        sandbox.run(&format!("build {arguments}")).exits(2).says(named);
    }
}

#[test]
fn a_function_that_no_source_defines_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run("build linked/main.cu --no-project -s relocatable").ok().says("cannot be launched").says("shaped");
    sandbox.write("linked/shape.cu", "__constant__ float gain;");
    sandbox.run("build linked/main.cu").exits(1).says("Undefined reference to '_Z6shapedf'");
}

#[test]
fn a_linked_kernel_s_spills_include_its_callees_and_no_others() {
    let sandbox = Sandbox::new();
    let heavy = sandbox
        .read("cap_ignored.cu")
        .replace("extern \"C\" __global__ void __launch_bounds__(128)", "__device__ void");
    sandbox.write("heavy.cu", heavy).write("k.warpdial.toml", "source = ['k.cu', 'heavy.cu']\nbase.relocatable = true");
    sandbox.write(
        "k.cu",
        "__device__ void cap_ignored(const float*, float*, int);\n\
         __global__ void calls(float* x) { cap_ignored(x, x, *x); }\n__global__ void plain(float* x) { *x = 1; }",
    );
    for assembler in ["ptxas", "nvjitlink"] {
        let kernels = &sandbox.json(&format!("build k.cu -s max_registers=32 -s assembler={assembler}"))["kernels"];
        assert!(kernels[0]["spill_stores"].as_u64() > Some(0) && kernels[1]["spill_stores"] == 0, "{kernels:#}");
    }
}

#[test]
fn cuda_12_links_without_nvlink() {
    let build = Sandbox::new().with("12.9").json("build linked/main.cu -s toolchain=12.9");
    assert_eq!(tools(&build), ["nvrtc", "nvrtc", "ptxas", "ptxas", "nvjitlink"]);
}

#[test]
#[ignore = "needs a GPU"]
fn every_assembler_s_code_runs_and_agrees() {
    let sandbox = Sandbox::new();
    let variants = "\n[variants.own]\nassembler = 'nvrtc'\n[variants.library]\nassembler = 'nvjitlink'\n\
                    [variants.linked]\nrelocatable = true\n[variants.extensible]\nextensible_whole_program = true\n";
    sandbox.write("saxpy.warpdial.toml", sandbox.read("saxpy.warpdial.toml") + variants);
    assert_all_run(&sandbox, "saxpy.cu", 5);
    assert_all_run(&sandbox, "linked/main.cu", 4);
}

/// Each variant gives the expected output, or else that of the base.
#[track_caller]
pub fn assert_all_run(sandbox: &Sandbox, file: &str, count: usize) {
    let json = sandbox.json(&format!("bench {file}"));
    let statuses: Vec<_> = json["variants"].as_array().unwrap().iter().map(|variant| &variant["status"]).collect();
    assert_eq!(statuses, vec!["ok"; count], "{json:#}");
}

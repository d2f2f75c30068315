//! A stack without a bound and spills that nobody has counted stay unknown, and each kernel has only its own.

use serde_json::{Value, json};

use crate::harness::Sandbox;

/// Each kernel of a build that has something other than `usual` in `field`, with that.
#[track_caller]
pub fn unusual(sandbox: &Sandbox, arguments: &str, field: &str, usual: Value) -> Value {
    let build = sandbox.json(&format!("build {arguments}"));
    let kernels = build["kernels"].as_array().unwrap().iter().filter(|kernel| kernel[field] != usual);
    kernels.map(|kernel| (kernel["symbol"].as_str().unwrap(), kernel[field].clone())).collect()
}

#[test]
fn recursion_has_no_stack_size() {
    let kernel = Sandbox::new().kernel("figures/recursive.cu");
    assert_eq!((&kernel["stack_bytes"], &kernel["unknown_stack"]), (&json!(null), &json!("recursion")));
}

#[test]
fn each_kind_of_unbounded_stack_is_found_in_source_and_in_cubins() {
    let sandbox = Sandbox::new();
    let expected =
        json!({"alloca_in_callee": "alloca", "mutual_recursion": "recursion", "virtual_recursion": "indirect_call"});
    for way in ["sm_75", "sm_90", "sm_120", "sm_90 -s debug", "sm_86 -s relocatable", "sm_90 -s assembler=nvjitlink"] {
        for input in [format!("figures/calls.cu -o out.cubin --arch {way}"), "out.cubin".into()] {
            assert_eq!(unusual(&sandbox, &input, "unknown_stack", json!(null)), expected, "{way}: {input}");
            let sizes = unusual(&sandbox, &input, "stack_bytes", json!(-1));
            assert!(sizes["array_in_callee"].as_u64() >= Some(160) && sizes["plain"] == 0, "{way}: {sizes}");
            assert!(expected.as_object().unwrap().keys().all(|name| sizes[name].is_null()), "{way}: {sizes}");
        }
    }
}

#[test]
fn a_call_through_a_pointer_is_bounded_by_the_functions_that_it_can_reach() {
    let sandbox = Sandbox::new();
    let caller = "__global__ void k(int (**table)(const int*), int* p) { p[0] = table[p[1]](p); }\n";
    let callee = "__device__ int f(const int* p) { int a[40]; for (int i = 0; i < 40; i++) a[i] = p[i]; return a[p[50]]; }\n\
                  __device__ int (*taken)(const int*) = f;";
    sandbox.write("alone.cu", caller).write("both.cu", format!("{caller}{callee}"));
    for way in ["", "-s debug", "-s relocatable"] {
        assert!(sandbox.kernel(&format!("both.cu {way}"))["stack_bytes"].as_u64() >= Some(160), "{way}");
        assert_eq!(sandbox.kernel(&format!("alone.cu {way}"))["unknown_stack"], "indirect_call", "{way}");
    }
}

#[test]
fn a_kernel_has_the_spills_of_its_own_callees_only() {
    let sandbox = Sandbox::new();
    let spilling = |arguments: &str| unusual(&sandbox, &format!("--arch sm_90 {arguments}"), "spill_stores", json!(0));
    assert_eq!(spilling("figures/debug_spills.cu -s debug"), json!({"_Z6b_trigPd": 24}));
    for way in ["", "-s debug", "-s relocatable"] {
        let found = spilling(&format!("figures/calls.cu {way}"));
        for name in ["mutual_recursion", "virtual_recursion"] {
            assert!(found[name].as_u64() > Some(0), "{way}: {found}");
        }
        assert!(found.get("plain").is_none() && found.get("divides_and_prints").is_none(), "{way}: {found}");
    }
}

#[test]
fn a_missing_callee_leaves_its_caller_s_figures_unknown_and_no_other_s() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        "__device__ int far(int);\n__global__ void caller(int* p) { *p = far(*p); }\n__global__ void leaf(int* p) { *p = 1; }",
    );
    for way in ["relocatable", "extensible_whole_program"] {
        let kernels = &sandbox.json(&format!("build k.cu --arch sm_90 -s {way}"))["kernels"];
        for field in ["stack_bytes", "spill_stores"] {
            assert_eq!((&kernels[0][field], &kernels[1][field]), (&json!(null), &json!(0)), "{way}: {field}");
        }
        assert_eq!(kernels[0]["unknown_stack"], "unlinked");
    }
}

#[test]
fn an_unknown_stack_fails_a_budget_and_says_why() {
    let sandbox = Sandbox::new();
    sandbox.run("build figures/recursive.cu").ok().says("tree recurses, so its stack is unknown");
    sandbox.write("figures/recursive.warpdial.toml", "budget.stack_bytes = 0\n");
    sandbox.run("check figures/recursive.cu").exits(1).says("stack_bytes is not known for this kernel, which recurses");
}

#[test]
fn a_baseline_with_the_first_release_s_wrong_figures_passes_its_own_code_only() {
    let sandbox = Sandbox::new();
    let as_first_release = |arguments: &str| {
        let mut build = sandbox.json(&format!("build {arguments}"));
        for kernel in build["kernels"].as_array_mut().unwrap() {
            kernel.as_object_mut().unwrap().remove("dynamic_shared");
            kernel["spill_stores"] = json!(0);
            if kernel["stack_bytes"].is_null() {
                kernel["stack_bytes"] = json!(0);
            }
        }
        sandbox.write("old.json", build.to_string());
    };
    for arguments in ["figures/debug_spills.cu -s debug", "figures/recursive.cu"] {
        as_first_release(arguments);
        sandbox.run(&format!("check {arguments} --baseline old.json")).ok();
    }
    let check = "check figures/recursive.cu --baseline old.json";
    sandbox.run(&format!("{check} -s ptxas.opt_level=1")).exits(1).says("stack_bytes is not known");
    sandbox.write("figures/recursive.warpdial.toml", "budget.stack_bytes = 0\n");
    sandbox.run(check).exits(1).says("cannot be checked against the budget of 0");
}

#[test]
fn the_summary_says_where_an_array_on_the_stack_is_used() {
    let sandbox = Sandbox::new();
    let diff = "diff figures/local_array.cu --arch sm_90 -b fast_math";
    for view in ["sass", "ptx"] {
        let said = sandbox.run(&format!("{diff} --summary --view {view}")).ok().out();
        let line = said.lines().find(|line| line.contains("loads and stores: 6, with 5 in loops")).expect(&said);
        assert!(line.contains("local_array.cu:3 ×5  :4 ×1"), "{said}");
    }
    assert_eq!(sandbox.json(diff)["places"][0]["stack_accesses"]["b"], 4);
}

#[test]
fn the_exact_target_is_suggested_only_where_it_ends_a_trap() {
    let sandbox = Sandbox::new();
    sandbox.run("build trap_stub.cu --arch sm_90 -o stub.ptx").ok().says("set arch=sm_90a");
    for input in ["figures/deliberate_trap.cu --arch sm_90", "stub.ptx", "trap_stub.cu --arch sm_100"] {
        let said = sandbox.run(&format!("build {input}")).ok().says("only traps").err();
        assert!(!said.contains("arch="), "{said}");
    }
}

#[test]
fn the_device_runtime_leaves_the_spills_known() {
    let kernel = Sandbox::new().kernel("child_launch.cu -s relocatable -k parent");
    assert_eq!((&kernel["spill_stores"], &kernel["unknown_stack"]), (&json!(0), &json!(null)));
}

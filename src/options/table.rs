//! Every option. A new one is one new row.

use super::Group::{self, *};
use super::{Kind, OptionSpec};

const fn off(group: Group, key: &'static str) -> OptionSpec {
    OptionSpec::new(group, key, Kind::Switch, "false")
}

const fn on(group: Group, key: &'static str) -> OptionSpec {
    OptionSpec::new(group, key, Kind::Switch, "true")
}

const fn choice(
    group: Group,
    key: &'static str,
    choices: &'static [&'static str],
    default: &'static str,
) -> OptionSpec {
    OptionSpec::new(group, key, Kind::Choice(choices), default)
}

const fn number(min: i64, max: i64, steps: &'static [i64]) -> Kind {
    Kind::Number { min, max, steps }
}

/// The steps are where one more block of a usual size fits on an SM.
const REGISTER_CAP: Kind = number(24, 255, &[32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255]);
const CAPS: &[&str] = &["max_registers", "ptxas.max_registers"];
const FAST_COMPILE: &[&str] = &["0", "min", "mid", "max"];
const LOADS: &[&str] = &["ca", "cg", "cs", "lu", "cv"];
const STORES: &[&str] = &["wb", "cg", "cs", "wt"];

pub static TABLE: &[OptionSpec] = &[
    off(Math, "fast_math")
        .cuda("--use_fast_math")
        .nvvm("-ftz=1 -prec-div=0 -prec-sqrt=0")
        .implies(&[("ftz", true), ("prec_div", false), ("prec_sqrt", false), ("fmad", true)])
        .aliases(&["ffast_math", "fastmath"])
        .changes_results()
        .help("Trades accuracy for speed, and swaps sinf, expf, logf and relatives for the hardware's approximations."),
    off(Math, "ftz")
        .cuda("--ftz={}")
        .nvvm("-ftz={01}")
        .changes_results()
        .help("Treats single-precision subnormal numbers as zero, which drops the code that guards against them."),
    on(Math, "prec_div")
        .cuda("--prec-div={}")
        .nvvm("-prec-div={01}")
        .changes_results()
        .help("Rounds single-precision division correctly. Off, it is a reciprocal and a multiply, within 2 ULP."),
    on(Math, "prec_sqrt")
        .cuda("--prec-sqrt={}")
        .nvvm("-prec-sqrt={01}")
        .changes_results()
        .help("Rounds single-precision square roots correctly. Off, they use the hardware's approximation."),
    on(Math, "fmad")
        .cuda("--fmad={}")
        .nvvm("-fma={01}")
        .ptxas("--fmad={}")
        .changes_results()
        .help("Fuses a multiply and an add into one instruction that rounds once."),
    off(Math, "finite_math")
        .nvrtc("--ffinite-math-only")
        .since(13, 4)
        .changes_results()
        .help("Lets the optimiser assume that no value is infinite or not a number."),
    off(Math, "no_signed_zeros")
        .nvrtc("--fno-signed-zeros")
        .since(13, 4)
        .changes_results()
        .help("Lets the optimiser ignore the sign of a zero, so that x + 0 is x."),
    off(Math, "ptxas.optimize_float_atomics")
        .ptxas("--optimize-float-atomics")
        .changes_results()
        .help("Lets a warp combine its floating-point atomics before they reach memory, in another order."),
    OptionSpec::new(Registers, "max_registers", REGISTER_CAP, "")
        .cuda("--maxrregcount={}")
        .nvvm("")
        .ptxas("--maxrregcount={}")
        .aliases(&["max_regs", "registers"])
        .help("Caps registers per thread. More warps may fit, at the risk of spills. __launch_bounds__ overrules it."),
    OptionSpec::new(Registers, "ptxas.max_registers", REGISTER_CAP, "")
        .ptxas("--maxrregcount={}")
        .help("The register cap for the assembler alone, so that the PTX stays as it is."),
    OptionSpec::new(Registers, "ptxas.register_usage_level", number(0, 10, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]), "5")
        .ptxas("--register-usage-level={}")
        .aliases(&["ptxas.regusagelevel"])
        .help("How freely registers are spent on faster code: low saves registers, high saves instructions."),
    OptionSpec::new(Registers, "ptxas.max_threads", number(1, 1024, &[64, 128, 256, 512, 1024]), "")
        .ptxas("--maxntid={}")
        .since(12, 3)
        .conflicts(CAPS)
        .help("The most threads in a block, like the first argument of __launch_bounds__."),
    OptionSpec::new(Registers, "ptxas.min_blocks", number(1, 32, &[1, 2, 3, 4, 6, 8]), "")
        .ptxas("--minnctapersm={}")
        .since(12, 3)
        .conflicts(CAPS)
        .help("Blocks that must fit on an SM, like the second argument of __launch_bounds__. It needs a thread bound."),
    off(Registers, "ptxas.override_directives")
        .ptxas("--override-directive-values")
        .since(12, 4)
        .help("Lets the caps and bounds here overrule the kernel's own __launch_bounds__, .reqntid and .maxnreg."),
    off(Registers, "shared_spills")
        .ptxas("")
        .aliases(&["enable_smem_spilling", "smem_spilling"])
        .since(12, 8)
        .conflicts(&["relocatable", "link_libdevice", "fast_compile", "ptxas.fast_compile"])
        .help("Lets ptxas spill to shared memory first. The kernel needs launch bounds and no dynamic shared memory."),
    OptionSpec::new(Registers, "ptxas.function_max_registers", number(24, 255, &[32, 64, 128]), "")
        .ptxas("--device-function-maxrregcount={}")
        .needs(&["relocatable"])
        .help("Caps the registers of device functions that are compiled apart from their callers."),
    OptionSpec::new(Optimisation, "ptxas.opt_level", number(0, 3, &[0, 1, 2, 3]), "3")
        .ptxas("--opt-level={}")
        .aliases(&["ptxas.o"])
        .conflicts(&["fast_compile", "ptxas.fast_compile"])
        .help("How hard the assembler optimises."),
    on(Optimisation, "ptxas.expensive_optimizations")
        .ptxas("--allow-expensive-optimizations={}")
        .help("Allows the assembler's passes that take the most time and memory."),
    off(Optimisation, "vectorize")
        .cuda("--extra-device-vectorization")
        .help("Tries harder to merge neighbouring loads and stores into wide ones."),
    off(Optimisation, "restrict")
        .cuda("--restrict")
        .changes_results()
        .help("Promises that no two pointer arguments of a kernel overlap, as if each were __restrict__."),
    OptionSpec::new(Optimisation, "jump_table_density", number(0, 101, &[0, 50, 101]), "101")
        .cuda("--jump-table-density={}")
        .nvvm("-jump-table-density={}")
        .since(12, 4)
        .help("The case density, in percent, at which a switch becomes a jump table. 101 disables jump tables."),
    choice(Optimisation, "fast_compile", FAST_COMPILE, "0")
        .cuda("--Ofast-compile={}")
        .nvvm("-Ofast-compile={}")
        .ptxas("--Ofast-compile={}")
        .aliases(&["ofc"])
        .since(12, 9)
        .value_since("max", 12, 6)
        .nvvm_before(13, 4)
        .help("Skips optimisations in every stage to compile sooner. The code is usually slower."),
    choice(Optimisation, "ptxas.fast_compile", FAST_COMPILE, "0")
        .ptxas("--Ofast-compile={}")
        .aliases(&["ptxas.ofc"])
        .since(12, 9)
        .value_since("max", 12, 5)
        .help("Skips optimisations in the assembler alone."),
    OptionSpec::new(Optimisation, "split_compile", number(0, 256, &[1, 2]), "1")
        .cuda("--split-compile={}")
        .ptxas("--split-compile={}")
        .since(12, 8)
        .help(
            "How many threads optimise a file's functions in parallel, 0 for all cores. The code can \
            differ.",
        ),
    off(Optimisation, "ptxas.disable_optimizer_constants")
        .ptxas("--disable-optimizer-constants")
        .help("Keeps literals in instructions and registers, not in a compiler-generated constant bank."),
    off(Optimisation, "ptxas.dont_merge_blocks")
        .ptxas("--dont-merge-basicblocks")
        .aliases(&["ptxas.no_bb_merge"])
        .help("Does not merge consecutive basic blocks, which helps a debugger and limits scheduling."),
    off(Optimisation, "ptxas.return_at_end")
        .ptxas("--return-at-end")
        .aliases(&["ptxas.ret_end"])
        .help("Keeps one return at the end of each function, where a breakpoint can catch it."),
    off(Optimisation, "ptxas.clone_functions")
        .ptxas("--enable-func-clone-sc={}")
        .needs(&["relocatable"])
        .since(13, 2)
        .help("Lets separately compiled code specialise a copy of a function for its caller."),
    choice(Memory, "ptxas.load_cache", LOADS, "")
        .ptxas("--def-load-cache={}")
        .aliases(&["ptxas.dlcm"])
        .help("The default caching of global loads: ca L1 and L2, cg L2 only, cs streaming, lu last use, cv never."),
    choice(Memory, "ptxas.store_cache", STORES, "")
        .ptxas("--def-store-cache={}")
        .aliases(&["ptxas.dscm"])
        .help("The default caching of global stores: wb write back, cg L2 only, cs streaming, wt write through."),
    choice(Memory, "ptxas.force_load_cache", LOADS, "")
        .ptxas("--force-load-cache={}")
        .aliases(&["ptxas.flcm"])
        .conflicts(&["ptxas.load_cache"])
        .help("The caching of every global load, overriding the code's own."),
    choice(Memory, "ptxas.force_store_cache", STORES, "")
        .ptxas("--force-store-cache={}")
        .aliases(&["ptxas.fscm"])
        .conflicts(&["ptxas.store_cache"])
        .help("The caching of every global store, overriding the code's own."),
    on(Debugging, "line_info")
        .cuda("--generate-line-info")
        .nvvm("-generate-line-info")
        .ptxas("--generate-line-info")
        .aliases(&["lineinfo"])
        .help(
            "Records each instruction's source line, so that source, PTX and SASS can be matched. The machine code \
             stays the same, except under fast_compile=max.",
        ),
    off(Debugging, "debug")
        .cuda("--device-debug")
        .nvvm("-g -opt=0")
        .ptxas("--device-debug --dont-merge-basicblocks --return-at-end")
        .conflicts(&["ptxas.opt_level"])
        .help("Builds for a debugger: full debug data, and no optimisation unless debug_optimize is on."),
    off(Debugging, "debug_optimize")
        .cuda("--dopt=on")
        .needs(&["debug"])
        .help("Optimises a debug build, which then keeps little more than line numbers."),
    off(Debugging, "stack_protector")
        .cuda("--device-stack-protector={}")
        .ptxas("--device-stack-protector={}")
        .since(12, 6)
        .help("Puts a canary in risky stack frames, and traps when it was overwritten."),
    off(Debugging, "ptxas.stack_bounds_check")
        .ptxas("--sp-bounds-check")
        .help("Checks the stack pointer against its limit wherever a frame is made."),
    choice(Debugging, "ptxas.sanitize", &["memcheck"], "")
        .ptxas("--sanitize={}")
        .since(12, 9)
        .help("Builds checks of memory accesses into the code. It then runs only under compute-sanitizer."),
    off(Debugging, "ptxas.no_tensor_memory_check")
        .ptxas("--gno-tensor-memory-access-check")
        .since(13, 0)
        .targets_from(100)
        .conflicts(&["ptxas.tensor_memory_check"])
        .help("Leaves out the checks of tcgen05 addresses that a debug build has."),
    off(Debugging, "ptxas.tensor_memory_check")
        .ptxas("--g-tensor-memory-access-check")
        .since(12, 8)
        .targets_from(100)
        .help("Checks the addresses of tcgen05 instructions, which the `a` and `f` targets have."),
    off(Debugging, "ptxas.errors_visible_at_exit")
        .ptxas("--make-errors-visible-at-exit")
        .since(12, 5)
        .help("Waits at each exit for pending memory accesses, so that a fault is blamed on this kernel."),
    choice(Language, "std", &["c++03", "c++11", "c++14", "c++17", "c++20", "c++23"], "c++17")
        .cuda("--std={}")
        .value_since("c++23", 13, 3)
        .help("The C++ standard."),
    off(Language, "relaxed_constexpr")
        .nvrtc("")
        .nvcc("--expt-relaxed-constexpr")
        .help("Lets device code call the host's constexpr functions. NVRTC always does."),
    off(Language, "extended_lambda")
        .nvrtc("")
        .nvcc("--extended-lambda")
        .aliases(&["expt_extended_lambda"])
        .help("Allows __device__ on a lambda in host code."),
    off(Language, "default_device")
        .nvrtc("--device-as-default-execution-space")
        .help("Treats functions without an execution space as __device__ functions."),
    off(Language, "int128").nvrtc("--device-int128").nvcc("").help("Allows __int128 in device code. nvcc always does."),
    off(Language, "float128")
        .nvrtc("--device-float128")
        .nvcc("")
        .since(12, 8)
        .targets_from(100)
        .help("Allows __float128 in device code. nvcc always does."),
    off(Language, "minimal")
        .nvrtc("--minimal")
        .since(12, 4)
        .help("Leaves out the declarations for textures, surfaces and the device runtime, to compile sooner."),
    on(Language, "builtin_move_forward")
        .nvrtc("--builtin-move-forward={}")
        .help("Provides std::move and std::forward without a header."),
    on(Language, "builtin_initializer_list")
        .nvrtc("--builtin-initializer-list={}")
        .help("Provides std::initializer_list without a header."),
    off(Linking, "relocatable")
        .cuda("--relocatable-device-code={}")
        .nvvm("")
        .ptxas("--compile-only")
        .aliases(&["rdc", "dc", "device_c"])
        .help("Compiles each source separately and links them. Calls between them use the ABI, and are not inlined."),
    off(Linking, "keep_device_functions")
        .nvcc("--keep-device-functions")
        .help("Keeps device functions that nothing calls, so that their PTX can be read."),
    on(Linking, "link_libdevice")
        .cuda("")
        .nvvm("")
        .conflicts(&["extensible_whole_program"])
        .help("Inlines NVIDIA's math library. Off, the PTX keeps its __nv_* calls, which are linked late."),
    off(Linking, "extensible_whole_program")
        .cuda("--extensible-whole-program")
        .ptxas("--extensible-whole-program")
        .aliases(&["ewp"])
        .conflicts(&["relocatable"])
        .help("Compiles as a whole program that may still call the device runtime."),
    OptionSpec::new(Linking, "ptxas.position_independent", Kind::Switch, "")
        .ptxas("--position-independent-code={}")
        .aliases(&["ptxas.pic"])
        .help("Makes code that runs at any address. Unset, it is on for a whole program and off for relocatable code."),
    off(Linking, "ptxas.preserve_relocations")
        .ptxas("--preserve-relocs")
        .help("Refers to variables through relocations, and keeps those in the linked code."),
    OptionSpec::new(Tools, "arch", Kind::Arch, "")
        .aliases(&["gpu_architecture", "gpu_name", "target", "sm"])
        .help("The target. Unset, it is that of a PTX file or cubin, else the attached GPU's, else sm_90."),
    choice(Tools, "front_end", &["auto", "nvrtc", "nvcc"], "auto")
        .aliases(&["frontend", "compiler"])
        .help("What turns CUDA source into PTX. auto uses NVRTC where that works, and nvcc otherwise."),
    choice(Tools, "assembler", &["ptxas", "nvrtc", "nvjitlink"], "ptxas")
        .help("What turns PTX into machine code: the ptxas program, the one inside NVRTC, or the nvJitLink library."),
    OptionSpec::new(Tools, "toolchain", Kind::Toolchain, "")
        .aliases(&["cuda"])
        .help("Which installed CUDA compiles this variant, so that two releases can be compared."),
    OptionSpec::new(Tools, "virtual_arch", Kind::Arch, "").help(
        "The target of the PTX, which sets __CUDA_ARCH__. Unset, it is that of your build, else the same as arch.",
    ),
];

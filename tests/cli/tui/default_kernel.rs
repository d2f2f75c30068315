//! Which kernel a file opens on, and what the picker says of the others.

use serde_json::json;

use super::recordings::write_index;
use super::snapshots::{self, SMALL};
use crate::harness::Sandbox;

/// CUB's kernel is the largest, and `large` the largest of the user's. Only `spilling` spills.
const KERNELS: &str = "
template <int N> __device__ void work(volatile float* x) { _Pragma(\"unroll\") for (int i = 0; i < N; ++i) x[i] += 1; }
namespace cub { __global__ void library(float* x) { work<300>(x); } }
__global__ void a_small(float* x) { work<1>(x); }
__global__ void large(float* x) { work<200>(x); }
__global__ void __maxnreg__(24) spilling(volatile float* x) {
  float v[40];
  _Pragma(\"unroll\") for (int i = 0; i < 40; ++i) v[i] = x[i];
  _Pragma(\"unroll\") for (int i = 0; i < 40; ++i) x[i] = v[39 - i];
}
";

fn with_kernels() -> Sandbox {
    let sandbox = Sandbox::in_tmp();
    sandbox.write("k.cu", KERNELS);
    sandbox
}

#[test]
fn it_opens_on_the_user_s_largest_kernel_and_stays_there_when_another_grows() {
    let sandbox = with_kernels();
    let mut screen = sandbox.tui("k.cu");
    screen.sees("› large").sees("this is your largest kernel; K picks another").sees("Opcodes");
    sandbox.write("k.cu", KERNELS.replace("work<200>(x);", "__shared__ volatile char s[480]; s[int(*x)] = 1;"));
    screen.sees_row("base 480").sees("› large");
}

#[test]
fn the_hottest_of_a_recording_beats_the_largest_and_the_last_used_beats_both() {
    let sandbox = with_kernels();
    let timed = |symbol, time| json!({ "name": "", "symbol": symbol, "launches": 1, "total_us": time });
    let kernels = [("elsewhere", 900), ("_ZN3cub7libraryEPf", 90), ("_Z7a_smallPf", 9), ("_Z5largePf", 1)];
    write_index(&sandbox, kernels.map(|(symbol, time)| timed(symbol, time)).into());
    sandbox
        .tui("k.cu")
        .sees("› a_small")
        .sees("hottest kernel")
        .press("Kspilling\r")
        .sees("› spilling")
        .press("q")
        .ends();
    sandbox.tui("k.cu").sees("› spilling").press("q").ends();
    sandbox.tui("k.cu -k large").sees("› large").press("q").ends();
    sandbox.tui("k.cu").sees("› large").sees("the kernel that you used last").press("q").ends();

    sandbox.write("k.cu", KERNELS.replace("large", "renamed"));
    sandbox.tui("k.cu").sees("› a_small");
}

#[test]
fn the_picker_shows_spills_and_lists_the_libraries_kernels_last() {
    let sandbox = with_kernels();
    let mut screen = snapshots::open(&sandbox, "k.cu", SMALL);
    screen.press("K").sees_row("spilling 24 regs B spilled").looks_like("kernels");
}

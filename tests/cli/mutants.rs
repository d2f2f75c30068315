//! The meaning of a kernel's source is changed in one place at a time, and the diff must point at that place: in both
//! views, and also among the rewrites of `ftz`. `--nocapture` prints the counts.

use serde_json::Value;

use crate::harness::Sandbox;

const SOURCE: &str = "verdicts/smooth.cu";
const KERNEL_START: &str = "extern \"C\" __global__ void __launch_bounds__";
const KERNEL_END: &str = "// Both of each pair";

/// A text in the kernel, and what one of its occurrences becomes.
const EDITS: &[(&str, &str)] = &[
    // Constants
    ("0.96875f", "0.9375f"),
    ("1.5f", "-1.5f"),
    ("& 63", "& 31"),
    (">> 3", ">> 4"),
    ("[bin], 1", "[bin], 2"),
    ("y, 1)", "y, 2)"),
    // Operators
    ("* scale", "+ scale"),
    ("* scale", "/ scale"),
    ("] + y", "] - y"),
    ("] + y", "] * y"),
    ("sum) * 0.9", "sum) + 0.9"),
    ("& 63", "^ 63"),
    (">> 3", "<< 3"),
    ("key / n", "key % n"),
    ("fmaxf", "fminf"),
    // Comparisons
    ("i >= n", "i > n"),
    ("i >= n", "i == n"),
    ("key < limits", "key <= limits"),
    ("key < limits", "key > limits"),
    // Operands and their order
    ("tile[255 - t] - y", "y - tile[255 - t]"),
    ("key / n", "n / key"),
    ("near, weights[k], sum", "near, sum, weights[k]"),
    ("] + y", "] + x"),
    ("tile[t] = x", "tile[t] = y"),
    ("soften(x)", "soften(y)"),
    ("[64], key", "[64], bin"),
    // Indices
    ("tile[t + k]", "tile[t + k + 1]"),
    ("weights[k]", "weights[3 - k]"),
    ("255 - t", "256 - t"),
    ("other[2]", "other[4]"),
    ("pairs[3]", "pairs[5]"),
    ("threadIdx.x", "threadIdx.y"),
    ("blockDim.x", "gridDim.x"),
    // Symbols
    ("left::gain", "right::gain"),
    ("left::count", "right::count"),
    ("Channel<1>", "Channel<2>"),
    ("floor_param_0", "ceiling_param_0"),
    // Types and signedness
    ("(key >> 3) & 63", "((unsigned)key >> 30) & 63"),
    ("key < limits", "(unsigned)key < limits"),
    ("steps[i]", "(unsigned short)steps[i]"),
    ("steps[i]", "(signed char)steps[i]"),
    ("key / n", "(unsigned)key / n"),
    ("&bins[64], key", "(unsigned*)&bins[64], (unsigned)key"),
    // Barriers
    ("x; __syncthreads();", "x;"),
    ("x; __syncthreads();", "x; __syncwarp();"),
    ("tile[t] = x; __syncthreads();", "__syncthreads(); tile[t] = x;"),
    ("__syncthreads(); tile[t] = sum;", "tile[t] = sum; __syncthreads();"),
    ("__threadfence()", "__threadfence_block()"),
    // Atomics
    ("atomicMax", "atomicMin"),
    ("atomicOr", "atomicXor"),
    ("atomicMax", "atomicMax_block"),
    ("atomicAdd(&left::count, key)", "left::count += key"),
    // Rounding modes
    ("__fadd_rn", "__fadd_rz"),
    ("__fmul_rn", "__fmul_ru"),
    ("__float2int_rn", "__float2int_rd"),
    ("fmaf(near", "__fmaf_rz(near"),
    // Callees
    ("soften(x)", "harden(x)"),
    ("__shfl_down_sync", "__shfl_up_sync"),
];

/// The compiler gives the instructions of these edits to the line with another text: a callee, or a use of the value.
const ELSEWHERE: &[(&str, &str)] = &[
    ("& 31", "atomicAdd(&bins[bin]"),
    (">> 4", "atomicAdd(&bins[bin]"),
    ("<< 3", "atomicAdd(&bins[bin]"),
    ("[64], bin", "const int bin"),
    ("y, 2)", "= soften(x)"),
    ("soften(y)", "float soften"),
    ("harden(x)", "float harden"),
];

/// What the first three of the lines `pairs[N] = other[N] + y` become, and what the last becomes.
const ODD_ONES: &[(&str, &str)] = &[
    ("other[N] * y", "other[N] * -y"),
    ("other[N] * y", "other[N] * x"),
    ("other[N] - y", "y - other[N]"),
    ("other[N] * y", "__fmul_rz(other[N], y)"),
    ("fmaxf(other[N], y)", "fminf(other[N], y)"),
    ("other[N + 8] + y", "other[N + 9] + y"),
    ("other[N + 8] + y", "other[N + 8] + x"),
    ("other[N] + 3.0f", "other[N] + 4.0f"),
];

/// A text in the file, what it becomes, and what the SASS view must then say. In PTX it is a row to read.
const DATA_EDITS: &[(&str, &str, &str)] = &[
    ("0.375f", "0.5f", "`weights` holds 0x3f000000 at byte 8, not 0x3ec00000"),
    ("20, 30", "20, 31", "`limits` holds 0x1f at byte 8, not 0x1e"),
    ("\"high\"", "\"huge\"", "`$str"),
    ("tile[264]", "tile[272]", "shared memory is 1088 B, not 1056 B"),
    ("bounds__(256)", "bounds__(128)", "the limit of threads is 128, not 256"),
    ("9.87654321987", "9.87654321988", "`c[0x2]` holds"),
];

struct Mutant {
    kernel: String,
    /// It counts from the kernel's first line, which is 0.
    line: usize,
    /// The text of another line at which it may show.
    elsewhere: Option<&'static str>,
}

fn mutants(kernel: &str) -> Vec<Mutant> {
    let mut random = fastrand::Rng::with_seed(1);
    let line_at = |offset: usize| kernel[..offset].matches('\n').count();
    let mut mutants = Vec::new();
    for (old, new) in EDITS {
        let (at, _) = random.choice(Vec::from_iter(kernel.match_indices(old))).expect(old);
        let elsewhere = ELSEWHERE.iter().find(|(edit, _)| edit == new).map(|(_, text)| *text);
        let text = [&kernel[..at], new, &kernel[at + old.len()..]].concat();
        mutants.push(Mutant { kernel: text, line: line_at(at), elsewhere });
    }
    for (bulk, odd) in ODD_ONES {
        let mut text = kernel.to_owned();
        for (index, new) in [bulk, bulk, bulk, odd].into_iter().enumerate() {
            text = text.replace(&format!("other[{index}] + y"), &new.replace('N', &index.to_string()));
        }
        mutants.push(Mutant { kernel: text, line: line_at(kernel.find("pairs[3]").unwrap()), elsewhere: None });
    }
    mutants
}

fn has_row_at(diff: &Value, line: usize) -> bool {
    diff["rows"].as_array().unwrap().iter().any(|row| row["a"]["line"] == line || row["b"]["line"] == line)
}

/// Each view by itself, and among rewrites.
fn ways() -> [String; 4] {
    [("sass", ""), ("ptx", ""), ("sass", "-b ftz"), ("ptx", "-b ftz")]
        .map(|(view, bulk)| format!("--view {view} {bulk}"))
}

/// One file holds a copy of the kernel for each mutant, so that a few compiles serve them all.
#[test]
fn each_edit_of_the_code_is_changed_and_leaves_its_row_to_read() {
    let sandbox = Sandbox::new();
    let source = sandbox.read(SOURCE);
    let (start, end) = (source.find(KERNEL_START).unwrap(), source.find(KERNEL_END).unwrap());
    let (head, kernel, tail) = (&source[..start], &source[start..end], &source[end..]);
    let mutants = mutants(kernel);
    let (mut old, mut new) = (head.to_owned(), head.to_owned());
    for (index, mutant) in mutants.iter().enumerate() {
        old += &kernel.replace("smooth(", &format!("k{index}("));
        new += &mutant.kernel.replace("smooth(", &format!("k{index}("));
    }
    sandbox.write("old.cu", old + tail).write("new.cu", new + tail);

    let mut missed = Vec::new();
    for way in ways() {
        let found = sandbox.json(&format!("diff old.cu new.cu --arch sm_90 {way}"));
        let mut caught = 0;
        for (index, mutant) in mutants.iter().enumerate() {
            let diff =
                found["kernels"].as_array().unwrap().iter().find(|k| k["kernel"] == format!("k{index}")).unwrap();
            let in_copy = |line: usize| head.lines().count() + index * kernel.lines().count() + line + 1;
            let mut lines = vec![in_copy(mutant.line)];
            if let Some(text) = mutant.elsewhere {
                lines.extend(kernel.lines().position(|line| line.contains(text)).map(in_copy));
                lines.extend(head.lines().position(|line| line.contains(text)).map(|line| line + 1));
            }
            if diff["verdict"] == "changed" && lines.iter().any(|&line| has_row_at(diff, line)) {
                caught += 1;
            } else {
                let text = mutant.kernel.lines().nth(mutant.line).unwrap();
                missed.push(format!("{way}: k{index} {text}: {}", diff["explanation"]));
            }
        }
        println!("{way}: {caught} of {} edits of the code", mutants.len());
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

/// sm_80 keeps a double in a constant bank, where later targets have it in their instructions.
#[test]
fn each_edit_of_the_data_is_changed_and_is_named() {
    let sandbox = Sandbox::new();
    let source = sandbox.read(SOURCE);
    let mut missed = Vec::new();
    for way in ways() {
        let mut caught = 0;
        for (old, new, said) in DATA_EDITS {
            sandbox.write("new.cu", source.replace(old, new));
            let diff = sandbox.json(&format!("diff {SOURCE} new.cu -k smooth --arch sm_80 {way}"));
            let is_beyond_ftz =
                |row: &Value| row["a"]["text"] != row["b"]["text"].as_str().unwrap_or("").replace(".ftz", "");
            let is_shown = if way.contains("sass") {
                diff["explanation"].as_str().unwrap().contains(said)
            } else {
                diff["rows"].as_array().unwrap().iter().any(is_beyond_ftz)
            };
            if diff["verdict"] == "changed" && is_shown {
                caught += 1;
            } else {
                missed.push(format!("{way}: {new}: {}", diff["explanation"]));
            }
        }
        println!("{way}: {caught} of {} edits of the data", DATA_EDITS.len());
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

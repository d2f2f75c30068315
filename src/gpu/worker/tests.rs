//! The worker's own logic, driven through a [`Context`] against the stand-in driver.

use super::driver::Event;
use super::driver::stand_in::{Call, SHARED_LIMIT};
use super::stand_in::{self, Rig};
use crate::bench::Candidate;
use crate::bench::simulated::{candidate, candidate_of, launching};
use crate::gpu::protocol::{BufferReport, Failure, FailureKind, Mismatch, Zeros};
use crate::gpu::{Abort, Context, Device, Mode};
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;

const INPUT: &str = "{ name = 'in', type = 'f32', fill = [1, 2, 3, 4] }";
const OUTPUT: &str = "{ name = 'out', type = 'f32', len = 4, role = 'out' }";
const DOUBLED: &str = "{ name = 'out', type = 'f32', role = 'out', expect = [2, 4, 6, 8] }";
const MEGABYTE: i64 = 1 << 20;

struct Bench {
    rig: Rig,
    context: Context,
    cancel: Cancel,
}

impl Bench {
    fn new() -> Self {
        Self::with_memory(stand_in::device().memory_bytes as i64)
    }

    fn with_memory(bytes: i64) -> Self {
        let rig = Rig::new();
        let context = rig.host.open(Device { memory_bytes: bytes as u64, ..stand_in::device() }).unwrap();
        Self { rig, context, cancel: Cancel::default() }
    }

    fn load(&mut self, candidate: &Candidate) -> Result<ContentHash, Abort> {
        self.context.load(&candidate.workload(), candidate.blobs(), &self.cancel)?;
        Ok(candidate.key())
    }

    fn check(&mut self, candidate: &Candidate) -> Result<Vec<BufferReport>, Abort> {
        Ok(self.context.check(&candidate.workload(), candidate.blobs(), &self.cancel)?.buffers)
    }

    fn sample(&mut self, candidates: &[&Candidate], order: &[usize], mode: Mode) -> Result<Vec<f64>, Abort> {
        let keys: Vec<_> = candidates.iter().map(|candidate| self.load(candidate).unwrap()).collect();
        Ok(self.context.sample(&keys, order, mode, &self.cancel)?.microseconds)
    }
}

#[track_caller]
fn failure<T: std::fmt::Debug>(result: Result<T, Abort>) -> Failure {
    match result {
        Err(Abort::Workload(failure)) => failure,
        other => panic!("{other:?}"),
    }
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

fn reading_file(kernel: &str, path: &std::path::Path) -> Candidate {
    launching(kernel, &[&format!("{{ name = 'in', type = 'f32', fill.file = '{}' }}", path.display()), DOUBLED])
}

#[test]
fn an_output_is_held_to_its_expected_values() {
    let mut bench = Bench::new();
    assert_eq!(bench.check(&launching("double", &[INPUT, DOUBLED])).unwrap()[1].wrong, 0);
    let report = &bench.check(&launching("triple", &[INPUT, DOUBLED])).unwrap()[1];
    let first = Mismatch { index: 0, got: 3f32.to_bits().into(), want: 2f32.to_bits().into() };
    assert_eq!((report.wrong, report.first_wrong), (4, Some(first)));
    // None of these values is a sum that cancelled, so each is held to its own size.
    assert_eq!((report.rel, report.abs), (1e-4, f32::MIN_POSITIVE.into()));
}

#[test]
fn a_kernel_cannot_pass_on_what_another_left_in_their_shared_output() {
    let mut bench = Bench::new();
    let base = launching("double", &[INPUT, OUTPUT]);
    bench.check(&base).unwrap();
    bench.context.keep_reference(base.key(), &bench.cancel).unwrap();
    let report = &bench.check(&launching("idle", &[INPUT, OUTPUT])).unwrap()[1];
    assert_eq!((report.wrong, report.unwritten), (4, 4));
}

#[test]
fn writes_past_the_end_and_to_an_input_are_reported() {
    let overrun = Bench::new().check(&launching("double_and_overrun", &[INPUT, OUTPUT])).unwrap();
    assert_eq!((overrun[1].stray_bytes_after, overrun[1].first_stray_after), (4, 4));
    assert!(!overrun[0].has_strays() && !overrun[0].input_modified);
    assert!(Bench::new().check(&launching("double_and_spoil", &[INPUT, OUTPUT])).unwrap()[0].input_modified);
}

#[test]
fn a_pointer_into_another_buffer_gets_that_buffer_s_address() {
    let long = "{ name = 'all', type = 'f32', fill = [1, 2, 3, 4, 0, 0, 0, 0], role = 'inout', \
                expect = [1, 2, 3, 4, 2, 4, 6, 8] }";
    let reports = Bench::new().check(&launching("double", &[long, "{ same_as = 'all', offset = 4 }"])).unwrap();
    assert_eq!((reports.len(), reports[0].wrong), (1, 0));
}

#[test]
fn a_variable_is_set_before_each_launch() {
    let table = format!("args = [{INPUT}, {DOUBLED}]\nsymbols = [{{ name = 'weight', type = 'f32', value = 2 }}]");
    let candidate = candidate_of("scale_by_variable", &table);
    let mut bench = Bench::new();
    bench.check(&candidate).unwrap();
    assert_eq!(bench.check(&candidate).unwrap()[1].wrong, 0);
}

#[test]
fn variants_with_equal_inputs_share_them() {
    let mut bench = Bench::new();
    bench.load(&launching("double", &[INPUT, OUTPUT])).unwrap();
    assert!(bench.rig.take_calls().contains(&Call::Upload));
    bench.context.clear(&bench.cancel).unwrap();
    bench.load(&launching("triple", &[INPUT, OUTPUT])).unwrap();
    assert!(!bench.rig.take_calls().contains(&Call::Upload));
}

#[test]
fn a_file_crosses_once_by_its_contents_and_never_by_its_path() {
    let folder = tempfile::tempdir().unwrap();
    let data = [1f32, 2.0, 3.0, 4.0].map(f32::to_le_bytes).concat();
    let mut bench = Bench::new();
    for (name, is_new) in [("first.bin", true), ("second.bin", false)] {
        let path = folder.path().join(name);
        std::fs::write(&path, &data).unwrap();
        assert_eq!(bench.check(&reading_file("double", &path)).unwrap()[1].wrong, 0);
        let sent = bench.rig.take_sent();
        assert_eq!((holds(&sent, &data), holds(&sent, name.as_bytes())), (is_new, false));
        bench.context.clear(&bench.cancel).unwrap();
        bench.context.drop_idle_buffers(&bench.cancel).unwrap();
    }
}

#[test]
fn a_file_of_several_parts_arrives_whole() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let data: Vec<_> = (0..1_100_000).flat_map(|index| (index as f32).to_le_bytes()).collect();
    std::fs::write(&file, data).unwrap();
    let path = file.path().display();
    let argument = format!("{{ type = 'f32', fill.file = '{path}', role = 'inout', expect = 'sequence' }}");
    assert_eq!(Bench::new().check(&launching("idle", &[&argument])).unwrap()[0].wrong, 0);
}

#[test]
fn a_file_that_changes_or_goes_after_planning_is_not_used() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.bin");
    std::fs::write(&path, [1; 16]).unwrap();
    let candidate = reading_file("double", &path);
    let mut bench = Bench::new();
    std::fs::write(&path, [2; 16]).unwrap();
    assert!(failure(bench.load(&candidate)).message.contains("x.bin changed after the launch was planned"));
    std::fs::remove_file(&path).unwrap();
    assert!(failure(bench.load(&candidate)).message.starts_with("cannot read"));
}

#[test]
fn samples_come_in_the_order_asked_for_and_time_one_launch() {
    let (quick, slow) = (launching("double", &[INPUT, OUTPUT]), launching("double_slowly", &[INPUT, OUTPUT]));
    for mode in [Mode::Cold, Mode::Hot, Mode::Graph] {
        assert_eq!(Bench::new().sample(&[&quick, &slow], &[1, 0, 0, 1], mode).unwrap(), [30.0, 10.0, 10.0, 30.0]);
    }
}

#[test]
fn a_buffer_that_the_kernel_changes_is_restored_outside_each_sample() {
    let candidate = launching("increment", &["{ type = 'f32', len = 4, fill = 5, role = 'inout' }"]);
    for mode in [Mode::Cold, Mode::Hot] {
        assert_eq!(Bench::new().sample(&[&candidate], &[0; 3], mode).unwrap(), [5.0; 3]);
    }
    // Within a graph the 32 launches take 5 to 36.
    assert_eq!(Bench::new().sample(&[&candidate], &[0; 2], Mode::Graph).unwrap(), [20.5; 2]);
}

#[test]
fn a_cold_sample_restores_then_flushes_and_launches_behind_the_gate() {
    let mut bench = Bench::new();
    bench.sample(&[&launching("increment", &["{ type = 'f32', len = 4, role = 'inout' }"])], &[0], Mode::Cold).unwrap();
    let calls = bench.rig.take_calls();
    let launch = Call::Launch("increment".into());
    let sample = [
        Call::Copy,
        Call::SetBytes(2 * stand_in::device().l2_bytes),
        Call::CloseGate,
        Call::Record(Event::Start),
        launch.clone(),
        Call::Record(Event::Stop),
        Call::OpenGate,
    ];
    assert!(calls.ends_with(&sample), "{calls:?}");
    // A kernel's first launch may make the driver wait, so it must come before any gate.
    assert!(calls.iter().position(|call| *call == launch) < calls.iter().position(|call| *call == Call::CloseGate));
}

#[test]
fn a_hot_sample_follows_a_launch_on_its_own_data() {
    let (small, large) = (candidate("double", 4), candidate("triple", 8));
    let mut bench = Bench::new();
    bench.sample(&[&small, &large], &[0, 1], Mode::Hot).unwrap();
    let mut calls = bench.rig.take_calls();
    calls.retain(|call| matches!(call, Call::Launch(_) | Call::CloseGate));
    let launch = Call::Launch("triple".into());
    assert!(calls.ends_with(&[Call::Launch("double".into()), launch.clone(), Call::CloseGate, launch]), "{calls:?}");
}

#[test]
fn a_fault_or_a_hang_is_blamed_on_its_kernel_and_ends_the_worker() {
    let cases =
        [("fault", FailureKind::Fault, "illegal memory access"), ("hang", FailureKind::Timeout, "after 0.01 s")];
    for (kernel, kind, words) in cases {
        let mut bench = Bench::new();
        let (sound, broken) = (launching("double", &[INPUT, DOUBLED]), launching(kernel, &[]));
        let failure = failure(bench.sample(&[&sound, &broken], &[0, 1], Mode::Cold));
        assert_eq!((failure.kind, failure.culprit), (kind, Some(1)));
        assert!(failure.message.contains(words), "{failure:?}");
        assert!(!bench.context.is_loaded(sound.key()));
        assert_eq!(bench.check(&sound).unwrap()[1].wrong, 0);
        assert_eq!(bench.rig.contexts_opened(), 2);
    }
}

#[test]
fn a_launch_beyond_the_device_s_limits_is_refused_and_the_worker_stays() {
    let mut bench = Bench::new();
    let cases = [
        (format!("shared_bytes = {}", SHARED_LIMIT + 1), "65537 bytes of shared memory, and this GPU has 65536"),
        ("cooperative = true".into(), "it has 1 blocks, and 0 fit"),
    ];
    for (table, words) in cases {
        let failure = failure(bench.load(&candidate_of("idle", &table)));
        assert!(failure.kind == FailureKind::Refused && failure.message.contains(words), "{failure:?}");
    }
    assert_eq!(bench.rig.contexts_opened(), 1);
}

#[test]
fn idle_buffers_give_way_to_new_ones_and_those_in_use_do_not() {
    // Each takes 8 MB, and 4 more would keep its output as the reference.
    let (first, second) = (candidate("double", MEGABYTE), candidate("double", MEGABYTE + 1));
    let mut bench = Bench::with_memory(16 * MEGABYTE);
    bench.load(&first).unwrap();
    let failure = failure(bench.load(&second));
    assert!(failure.kind == FailureKind::Refused && failure.message.starts_with("its buffers need"), "{failure:?}");
    assert_eq!(bench.context.sample(&[first.key()], &[0], Mode::Cold, &bench.cancel).unwrap().microseconds, [10.0]);

    bench.context.unload(first.key());
    bench.load(&second).unwrap();
    assert_eq!(bench.rig.contexts_opened(), 1);
}

#[test]
fn running_out_of_memory_part_way_leaks_nothing() {
    // Small buffers pass the estimate, which leaves out their guard zones.
    let many: Vec<_> = (0..9).map(|index| format!("{{ name = 'b{index}', type = 'f32', len = 4 }}")).collect();
    let mut bench = Bench::with_memory(MEGABYTE);
    let refused = failure(bench.load(&candidate_of("idle", &format!("args = [{}]", many.join(", ")))));
    assert_eq!((refused.kind, refused.message.as_str()), (FailureKind::Refused, "the GPU ran out of memory"));
    assert_eq!(bench.check(&launching("double", &[INPUT, DOUBLED])).unwrap()[1].wrong, 0);
    assert_eq!(bench.rig.contexts_opened(), 1);
}

#[test]
fn the_copy_rate_counts_one_copy_read_and_written() {
    let mut bench = Bench::new();
    // The stand-in copies anything in a millisecond.
    assert_eq!(bench.context.copy_rate(&bench.cancel).unwrap(), 2.0 * (64 * MEGABYTE) as f64 / 1e6);
}

#[test]
fn the_stack_that_a_launch_asks_for_lasts_until_the_workloads_are_dropped() {
    let mut bench = Bench::new();
    let with_stack = candidate_of("recurse", &format!("stack_bytes = 4096\nargs = [{INPUT}, {OUTPUT}]"));
    assert_eq!(bench.check(&with_stack).unwrap()[1].unchanged, 0);
    bench.context.clear(&bench.cancel).unwrap();
    assert_eq!(failure(bench.check(&launching("recurse", &[INPUT, OUTPUT]))).kind, FailureKind::Fault);
}

#[test]
fn only_what_a_launch_writes_and_does_not_read_is_overwritten() {
    let holding = |name, values| {
        format!(
            "{{ name = '{name}', type = 'f32', role = 'inout', fill = {values}, expect = {values}, tolerance.ulp = 0 }}"
        )
    };
    let (input, output) = (holding("in", "[1, 0, 3, 4]"), holding("out", "[2, 0, 6, 8, 5, 5]"));
    let found = |kernel, arguments: &[&str], buffer, zeros| {
        let mut bench = Bench::new();
        let candidate = launching(kernel, arguments);
        let key = bench.load(&candidate).unwrap();
        let ranges = bench.context.overwritten(key, buffer, zeros, &bench.cancel).unwrap();
        assert!(bench.check(&candidate).unwrap().iter().all(|report| report.wrong == 0));
        Vec::from_iter(ranges.into_iter().map(|range| (range.start, range.end)))
    };
    assert_eq!(found("double", &[&input, &output], 1, Zeros::Disturbed), [(0, 16)]);
    assert_eq!(found("double", &[&input, &output], 1, Zeros::Spared), [(0, 4), (8, 16)]);
    assert_eq!(found("double", &[&input, &output], 0, Zeros::Disturbed), []);
    assert_eq!(found("idle", &[&input, &output], 1, Zeros::Disturbed), []);
    assert_eq!(found("double_in_place", &[&holding("zeros", "[0, 0, 0, 0]")], 0, Zeros::Disturbed), []);
}

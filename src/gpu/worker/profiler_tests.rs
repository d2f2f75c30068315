//! Profiling in the real worker, over the stand-in driver and its counters.

use super::driver::stand_in::Call;
use super::stand_in::counters::{FORBIDDING, OVERFLOWING, SAMPLES_PER_LAUNCH};
use super::stand_in::{self, Rig};
use crate::bench::Candidate;
use crate::bench::simulated::candidate_of;
use crate::gpu::protocol::FailureKind;
use crate::gpu::{Abort, Context, Device, Mode};
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;

/// A context on a device of this name, and a kernel whose input is restored for each launch.
fn open(device_name: &str) -> (Rig, Context, Candidate) {
    let rig = Rig::new();
    let context = rig.host.open(Device { name: device_name.into(), ..stand_in::device() }).unwrap();
    let arguments = "{ name = 'in', type = 'f32', fill = [1, 2, 3, 4], role = 'inout' }, \
                     { name = 'out', type = 'f32', len = 4, role = 'out' }";
    (rig, context, candidate_of("double", &format!("args = [{arguments}]")))
}

fn load(context: &mut Context, candidate: &Candidate) -> ContentHash {
    context.load(&candidate.workload(), candidate.blobs(), &Cancel::default()).unwrap();
    candidate.key()
}

fn ready_to_profile(device_name: &str) -> (Rig, Context, ContentHash) {
    let (rig, mut context, candidate) = open(device_name);
    context.acquire_counters(&Cancel::default()).unwrap();
    let key = load(&mut context, &candidate);
    rig.take_calls();
    (rig, context, key)
}

#[test]
fn each_sampled_launch_starts_as_a_timed_one_does() {
    for (mode, before) in [(Mode::Cold, vec![Call::Copy, Call::SetBytes(2 << 10)]), (Mode::Hot, vec![Call::Copy])] {
        let (rig, mut context, key) = ready_to_profile("Simulated");
        let sampled = context.sample_stalls(key, mode, &Cancel::default()).unwrap();
        assert_eq!(sampled.total(), u64::from(sampled.launches) * SAMPLES_PER_LAUNCH);
        assert!(sampled.total() >= crate::analysis::profile::FEWEST_SAMPLES);
        let calls = rig.take_calls();
        for launch in (0..calls.len()).filter(|&index| matches!(calls[index], Call::Launch(_))) {
            assert_eq!(calls[launch - before.len()..launch], before);
        }
    }
}

#[test]
fn nothing_is_timed_while_the_counters_are_held() {
    let (_rig, mut context, key) = ready_to_profile("Simulated");
    let cancel = Cancel::default();
    assert_eq!(context.count(key, &cancel).unwrap().values().map(|counts| counts.executed).sum::<u64>(), 1);
    let Err(Abort::Workload(failure)) = context.sample(&[key], &[0], Mode::Cold, &cancel) else { panic!() };
    assert!(failure.message.contains("nothing is timed"));
}

#[test]
fn no_module_stays_loaded_as_the_counters_are_taken_or_released() {
    let (_rig, mut context, candidate) = open("Simulated");
    let (key, cancel) = (load(&mut context, &candidate), Cancel::default());
    context.acquire_counters(&cancel).unwrap();
    assert!(!context.is_loaded(key));
    load(&mut context, &candidate);
    context.release_counters().unwrap();
    let Err(Abort::Workload(failure)) = context.sample(&[key], &[0], Mode::Cold, &cancel) else { panic!() };
    assert_eq!(failure.message, "it is not loaded");
}

#[test]
fn an_overflow_starts_over_at_a_longer_period_and_keeps_none_of_its_samples() {
    let (rig, mut context, key) = ready_to_profile(OVERFLOWING);
    let sampled = context.sample_stalls(key, Mode::Hot, &Cancel::default()).unwrap();
    assert_eq!(sampled.total(), u64::from(sampled.launches) * SAMPLES_PER_LAUNCH);
    context.release_counters().unwrap();
    let mut calls = rig.take_calls();
    calls.retain(|call| matches!(call, Call::EnableCounters | Call::SetPeriod(_) | Call::DisableCounters));
    let [first, second] = [10, 13].map(Call::SetPeriod);
    assert_eq!(calls, [first, Call::DisableCounters, Call::EnableCounters, second, Call::DisableCounters]);
}

#[test]
fn without_permission_the_cure_is_named_and_the_same_worker_goes_on_timing() {
    let (rig, mut context, candidate) = open(FORBIDDING);
    let Err(Abort::Workload(failure)) = context.acquire_counters(&Cancel::default()) else { panic!() };
    assert_eq!(failure.kind, FailureKind::Unavailable);
    assert!(failure.message.contains("may not read") && failure.message.contains("RestrictProfilingToAdminUsers=0"));
    context.release_counters().unwrap();
    let key = load(&mut context, &candidate);
    assert_eq!(context.sample(&[key], &[0, 0], Mode::Cold, &Cancel::default()).unwrap().microseconds.len(), 2);
    assert_eq!(rig.contexts_opened(), 1);
}

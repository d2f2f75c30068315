//! Checking candidates against each other, with the real worker over the stand-in driver.

use super::*;
use crate::bench::simulated::{candidate, launching};
use crate::gpu::stand_in::{self, Rig};

const INPUT: &str = "{ name = 'in', type = 'f32', len = 4 }";
const OUTPUT: &str = "{ name = 'out', type = 'f32', len = 4, role = 'out' }";
const NEGATED: &str = "{ name = 'negated', type = 'f32', len = 4, role = 'out' }";
const TWO: &str = "{ name = 'factor', type = 'i64', value = 2 }";

fn session_on(device: Device) -> Session {
    Session::on(&Rig::new().host, device, fastrand::Rng::with_seed(1)).unwrap()
}

fn admit_all<const N: usize>(candidates: [Candidate; N]) -> [VariantResult; N] {
    let mut session = session_on(stand_in::device());
    candidates.map(|candidate| session.admit(&candidate, &Cancel::default()).unwrap().result())
}

/// Each checked output, with what it was held to.
fn checks(result: &VariantResult) -> Vec<(&str, &str)> {
    result.outputs.iter().map(|output| (output.name.as_str(), output.against.as_str())).collect()
}

#[test]
fn kernels_with_other_signatures_are_checked_by_their_arguments_names() {
    let three = TWO.replace('2', "3");
    let [base, right, wrong] = admit_all([
        launching("double", &[INPUT, OUTPUT]),
        launching("scale", &[OUTPUT, TWO, INPUT]),
        launching("scale", &[OUTPUT, &three, INPUT]),
    ]);
    assert_eq!([base.status, right.status, wrong.status], [Status::Ok, Status::Ok, Status::Wrong]);
    assert_eq!((checks(&right), &right.diagnostics), (vec![("out", "double")], &vec![]));
    let problem = wrong.problem().unwrap();
    assert!(problem.starts_with("`out` differs from double in 4 of 4") && problem.ends_with("differ from double's"));
}

#[test]
fn an_input_under_another_name_is_named_as_the_likely_cause() {
    let renamed = INPUT.replace("'in'", "'source'");
    let [_, other] = admit_all([launching("double", &[INPUT, OUTPUT]), launching("double", &[&renamed, OUTPUT])]);
    assert!(other.problem().unwrap().contains("double has no input `source`"), "{other:?}");
}

#[test]
fn an_output_that_the_reference_lacks_is_said_to_be_unchecked() {
    let [_, more] =
        admit_all([launching("double", &[INPUT, OUTPUT]), launching("double_and_negate", &[INPUT, OUTPUT, NEGATED])]);
    assert_eq!((more.status, checks(&more)), (Status::Ok, vec![("out", "double")]));
    assert_eq!(more.diagnostics[0].message, "`negated` is not checked, as double has no output of that name");
}

#[test]
fn a_kernel_with_some_of_the_outputs_is_checked_on_those_and_one_with_none_is_not() {
    let elsewhere = OUTPUT.replace("'out', type", "'elsewhere', type");
    let [_, fewer, wrong, unrelated] = admit_all([
        launching("double_and_negate", &[INPUT, OUTPUT, NEGATED]),
        launching("double", &[INPUT, OUTPUT]),
        launching("triple", &[INPUT, OUTPUT]),
        launching("triple", &[INPUT, &elsewhere]),
    ]);
    assert_eq!([fewer.status, wrong.status, unrelated.status], [Status::Ok, Status::Wrong, Status::Ok]);
    assert_eq!((checks(&fewer), checks(&unrelated)), (vec![("out", "double_and_negate")], vec![]));
}

#[test]
fn the_reference_outlives_whatever_the_other_kernels_do() {
    let kernels = ["double", "fault", "triple", "hang", "double_and_spoil", "double_and_overrun", "double_slowly"];
    let results = admit_all(kernels.map(|kernel| launching(kernel, &[INPUT, OUTPUT])));
    let statuses = results.each_ref().map(|result| result.status.to_string());
    assert_eq!(statuses, ["ok", "failed", "wrong", "timeout", "wrong", "wrong", "ok"]);
    assert_eq!(results[4].problem(), Some("wrote to `in`, which is an input"));
    assert_eq!(checks(&results[6]), [("out", "double")]);
}

#[test]
fn an_input_that_the_reference_writes_is_checked_as_an_output() {
    let [base, idle] = admit_all([launching("double_in_place", &[INPUT]), launching("idle", &[INPUT])]);
    assert!(base.is_ok() && base.diagnostics[0].message.contains("counts as `inout`"), "{base:?}");
    assert_eq!((idle.status, checks(&idle)), (Status::Wrong, vec![("in", "double_in_place")]));
}

#[test]
fn an_error_passes_only_where_nudged_inputs_move_the_element_as_far() {
    let left = "{ name = 'left', type = 'f32', fill = [1, 2, 3, 4] }";
    let right = "{ name = 'right', type = 'f32', fill = [1.0001, 2.0001, 3.0001, 4.0001] }";
    let subtracting = |output: &str, millionths: u32| {
        launching(
            "subtract",
            &[left, right, output, &format!("{{ name = 'error', type = 'i64', value = {millionths} }}")],
        )
    };
    let [_, rounded, off, same] = admit_all([0, 1, 5000, 0].map(|millionths| subtracting(OUTPUT, millionths)));
    assert!(rounded.is_ok() && rounded.diagnostics[0].message.contains("4 of 4 elements, which pass"), "{rounded:?}");
    assert_eq!(off.status, Status::Wrong);
    // The probes have left the inputs as they were.
    assert_eq!((same.status, same.diagnostics), (Status::Ok, vec![]));

    let stated = OUTPUT.replace("role", "tolerance.rel = 1e-4, role");
    let [_, rounded] = admit_all([0, 1].map(|millionths| subtracting(&stated, millionths)));
    assert_eq!(rounded.status, Status::Wrong);
}

#[test]
fn a_variant_that_faults_only_on_nudged_inputs_is_judged_by_its_own_launch() {
    let whole = "{ name = 'in', type = 'f32', fill = [1, 2, 3, 4] }";
    let kernels = ["double", "triple_whole_numbers", "double_slowly"];
    let [_, wrong, right] = admit_all(kernels.map(|kernel| launching(kernel, &[whole, OUTPUT])));
    assert_eq!([wrong.status, right.status], [Status::Wrong, Status::Ok]);
    assert!(wrong.diagnostics[1].message.starts_with("could not test"), "{wrong:?}");
}

#[test]
fn a_base_that_changes_nothing_is_no_reference() {
    let in_place = INPUT.replace("len", "role = 'inout', len");
    let [idle, working] = admit_all(["idle", "double_in_place"].map(|kernel| launching(kernel, &[&in_place])));
    assert!(idle.problem().unwrap().starts_with("changed nothing in `in`"), "{idle:?}");
    assert_eq!((working.status, working.written), (Status::Ok, Some(1.0)));
}

#[test]
fn each_size_has_its_own_reference_and_they_do_not_pile_up() {
    // One size takes 3 MB with its reference, so two would not fit.
    let mut session = session_on(Device { memory_bytes: 4 << 20, ..stand_in::device() });
    for (kernel, status) in [("double", Status::Ok), ("triple", Status::Wrong)] {
        for extra in 0..3 {
            let candidate = candidate(kernel, (1 << 18) + extra);
            assert_eq!(session.admit(&candidate, &Cancel::default()).unwrap().result().status, status);
            session.release(&candidate);
        }
    }
}

#[test]
fn trials_are_loaded_again_for_sampling_after_another_has_faulted() {
    let (rig, cancel) = (Rig::new(), Cancel::default());
    let mut session = Session::on(&rig.host, stand_in::device(), fastrand::Rng::with_seed(1)).unwrap();
    let mut trials = ["double", "double_slowly", "fault"]
        .map(|kernel| session.admit(&launching(kernel, &[INPUT, OUTPUT]), &cancel).unwrap());
    session.sample(&mut trials.each_mut(), 2, Mode::Cold, &cancel).unwrap();
    assert_eq!(trials.map(|trial| trial.samples_us), [vec![10.0; 2], vec![30.0; 2], vec![]]);
    assert_eq!(rig.contexts_opened(), 2);
}

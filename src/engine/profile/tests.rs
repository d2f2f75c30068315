//! What is concluded from real profiles, and what is not.

use expect_test::expect_file;
use serde_json::Value;

use super::fixture::Fixture;
use super::variant::Subject;
use super::{Profiles, VariantProfile, read_code};
use crate::analysis::profile::breakdown::{self, By, Part, Timed};
use crate::analysis::profile::{Counted, Counts, Pc, Profile, Sampled, program_counters};
use crate::project::Variant;
use crate::report::diff::text;
use crate::report::profile as report;
use crate::samples;
use crate::support::process::Cancel;

fn profiles(fixture: &str, file: &str) -> Profiles {
    Fixture::read(fixture).profiles(&samples::compile(file, "").0)
}

fn planted(kernel: &str) -> Profiles {
    Fixture::read(kernel).profiles(&samples::compile("profile/planted.cu", &format!("kernel={kernel}")).0)
}

fn variant(profiles: &Profiles, index: usize) -> &VariantProfile {
    profiles.variants[index].as_ref().unwrap()
}

fn json(profiles: &Profiles, index: usize) -> Value {
    report::json::of_variant(Some(profiles), index).into()
}

fn words(profiles: &Profiles) -> String {
    text::sections(&report::of_variants(profiles), text::PLAIN)
}

/// Each finding's code, the text of its source line, and its lever.
fn findings(variant: &VariantProfile) -> Vec<String> {
    let mut all = Vec::new();
    for advice in variant.advice.as_ref().unwrap() {
        let source = &variant.source_lines[advice.finding.place.as_ref().unwrap()];
        let lever = advice.lever.as_ref().map_or(String::new(), |lever| format!(" -> {}={}", lever.key, lever.value));
        all.push(format!("{}: {source}{lever}", advice.finding.kind.code()));
    }
    all
}

#[test]
fn the_transposes_have_their_known_faults() {
    let profiles = profiles("transpose", "transpose.cu");
    let [direct, tiled, padded] = [0, 1, 2].map(|index| json(&profiles, index));
    for (variant, code, line, figures) in [
        (&direct, "uncoalesced", 5, "16,777,216 sectors of global memory where 2,097,152"),
        (&tiled, "bank-conflict", 13, "16,777,216 wavefronts of shared memory where 524,288"),
    ] {
        let [finding] = &variant["findings"].as_array().unwrap()[..] else { panic!("{}", variant["findings"]) };
        assert_eq!((&finding["code"], &finding["line"]), (&code.into(), &line.into()));
        assert!(finding["message"].as_str().unwrap().contains(figures), "{finding}");
    }
    assert_eq!(padded["findings"], Value::Array(vec![]));
    assert_eq!(padded["traffic"]["ideal_bytes"], 8 * 4096 * 4096);
    let shares = direct["stalls"].as_object().unwrap().values().map(|share| share.as_f64().unwrap());
    assert!((shares.sum::<f64>() - 1.0).abs() < 1e-9);
    expect_file!["../../../tests/expected/profile/transpose.txt"].assert_eq(&words(&profiles));
    let instructions = direct["instructions"].as_array().unwrap();
    let mut store = instructions.iter().find(|row| row["text"].as_str().unwrap().starts_with("STG")).unwrap().clone();
    store["file"] = store["file"].as_str().unwrap().trim_start_matches(env!("CARGO_MANIFEST_DIR")).into();
    expect_file!["../../../tests/expected/profile/instruction.txt"].assert_eq(&format!("{store:#}\n"));
}

#[test]
fn each_planted_fault_is_found_at_its_line_and_a_clean_kernel_has_none() {
    let of = |kernel| findings(variant(&planted(kernel), 0));
    assert_eq!([of("copies"), of("computes")], [[""; 0]; 2]);
    assert_eq!(of("branches"), ["divergence: if (threadIdx.x % 8 == 0) {"]);
    assert!(
        matches!(&of("loops_unevenly")[..], [only] if only.starts_with("divergence: for (int i = 0; i < threadIdx.x"))
    );
    assert_eq!(of("stores_to_one_bank"), ["bank-conflict: own[threadIdx.x % 32 * 32] = x;"]);
    assert_eq!(of("stores_apart"), ["uncoalesced: out[own_index() * 32 + i] = sum;"]);
    assert_eq!(of("contends"), ["atomic: atomicAdd(&total, 1.0f);"]);
    assert_eq!(of("chases"), ["latency: for (int i = 0; i < n / 65536; ++i) at = in[at * 1024] * 4095;"]);
    assert_eq!(of("waits"), ["barrier: __syncthreads();"]);
    assert_eq!(of("loads_singly"), ["latency: const float x = in[i]; -> unroll.69=4"]);
    assert!(
        matches!(&of("indexes")[..], [only] if only.starts_with("local-array: for") && only.ends_with("unroll.50=full"))
    );
    assert!(
        matches!(&of("spills")[..], [only] if only.starts_with("spill: for") && only.ends_with("shared_spills=true"))
    );
    assert!(words(&planted("spills")).contains("`__launch_bounds__(256, 8)` allows 32 registers"));
}

#[test]
fn a_wait_counts_for_the_instruction_that_is_waited_for() {
    let profiles = profiles("transpose", "transpose.cu");
    let VariantProfile { code, profile, .. } = variant(&profiles, 1);
    let mut traced = Vec::new();
    for (line, own) in code.lines().iter().zip(&profile.lines) {
        if let Some(cause) = own.waits_for.filter(|_| profile.share(own.samples() as f64) > 0.1) {
            traced.push((line.opcode(), own.reasons()[0].0, code.lines()[cause].opcode()));
        }
    }
    traced.sort_unstable();
    let expected = [
        ("BRA", "drain", "STG"),
        ("LDS", "barrier", "BAR"),
        ("STG", "short_scoreboard", "LDS"),
        ("STS", "long_scoreboard", "LDG"),
    ];
    assert_eq!(traced, expected);
    let caused: f64 = profile.lines.iter().map(|line| line.caused_samples()).sum();
    assert!((caused - profile.samples as f64).abs() < 1e-6);
}

#[test]
fn the_gain_of_fast_math_is_put_on_the_division_and_the_root_and_all_parts_add_up() {
    let profiles = profiles("nbody", "nbody.cu");
    let [base, fast] = profiles.comparable(1).unwrap();
    let gain_us = fast.time_us - base.time_us;
    for by in By::ALL {
        let times = breakdown::times(&[base.timed(), fast.timed()], by);
        let sum_us: f64 = times.iter().map(|time| time.difference_us()).sum();
        assert!((sum_us / gain_us - 1.0).abs() < 1e-9, "{by:?}");
    }
    let first = breakdown::times(&[base.timed(), fast.timed()], By::Line).remove(0);
    let Part::Line(place) = &first.part else { panic!("{first:?}") };
    assert!(base.source_lines[place].contains("/ (r2 * sqrtf(r2))") && first.difference_us() / gain_us > 0.7);
    expect_file!["../../../tests/expected/profile/nbody.txt"].assert_eq(&words(&profiles));
}

#[test]
fn too_few_samples_are_said_to_be_so() {
    let mut fixture = Fixture::read("transpose");
    for (_, _, stalls, _) in &mut fixture.variants[0].instructions {
        stalls.values_mut().for_each(|samples| *samples /= 200);
    }
    let warnings = fixture.profiles(&samples::compile("transpose.cu", "").0).diagnostics();
    let [warning] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(warning.code.as_deref() == Some("few-samples") && warning.message.starts_with("base: "), "{warning}");
}

#[test]
fn without_counts_they_and_all_that_rests_on_them_are_unknown() {
    let workspace = samples::compile("transpose.cu", "").0;
    let variants = workspace.prepare(&Vec::from_iter(workspace.project.all_variants()), &Cancel::default()).unwrap();
    let direct = json(&Fixture::read("transpose").profiles_of(&workspace, &variants, false), 0);
    let first = &direct["instructions"][0];
    for unknown in [
        &direct["findings"],
        &direct["traffic"],
        &first["executed"],
        &first["sectors"],
        &direct["lines"][0]["executed"],
    ] {
        assert_eq!(*unknown, Value::Null);
    }
    assert!(first["samples"].as_u64() > Some(0) && direct["stalls"]["drain"].as_f64() > Some(0.5));
}

/// Gives every instruction one run, and `samples` to each of the kernel's own and to one of a function `elsewhere`.
fn made_up(file: &str, settings: &str, samples: u64) -> VariantProfile {
    let (workspace, compiled) = samples::compile(file, settings);
    let prepared = workspace.prepare_compiled(&Variant::new("base", Default::default()), Ok(compiled.clone()));
    let (side, code) = read_code(&workspace, &prepared, &Cancel::default()).unwrap();
    let (mut sampled, mut counted) = (Sampled::default(), Counted::new());
    let elsewhere = (0, Pc { function: "elsewhere".into(), address: 0 });
    for (_, pc) in program_counters(&code).into_iter().chain([elsewhere]) {
        if [&*side.kernel.symbol, "elsewhere"].contains(&&*pc.function) {
            sampled.stalls.insert(pc.clone(), [("wait".into(), samples)].into());
        }
        counted.insert(pc, Counts { executed: 1, thread_executed: 32, ..Counts::default() });
    }
    let subject = Subject {
        workspace: &workspace,
        compiled: &compiled,
        side: &side,
        code: &code,
        time_us: 1.0,
        copy_gb_per_s: None,
        sm_cycles: None,
    };
    subject.profile(&sampled, Some(&counted))
}

#[test]
fn samples_that_are_missing_or_cannot_be_placed_draw_a_warning() {
    let whole = made_up("callee_stack.cu", "", 1000);
    assert!(whole.advice.is_some() && whole.profile.unsampled.is_empty());
    let separate = made_up("callee_stack.cu", "relocatable", 1000);
    let warnings: Vec<_> = separate.doubts().into_iter().map(|warning| warning.message).collect();
    assert!(warnings[0].contains("are in elsewhere") && warnings[1].contains("no samples of pick"), "{warnings:?}");
    assert!(separate.advice.is_none());
    assert!(made_up("callee_stack.cu", "", 0).advice.is_none());
}

#[test]
fn the_time_for_which_sms_are_empty_is_put_on_no_line() {
    let profiles = profiles("transpose", "transpose.cu");
    let [direct, tiled] = profiles.comparable(1).unwrap();
    let stalls =
        program_counters(&tiled.code).into_iter().map(|(line, pc)| (pc, tiled.profile.lines[line].stalls.clone()));
    let sampled = Sampled { stalls: stalls.collect(), launches: 1, period_cycles: 1024, ..Sampled::default() };
    let profile_at = |busy_share: f64| {
        let sm_cycles = sampled.total() as f64 * 1024.0 / busy_share;
        Profile::new(&tiled.code, tiled.side.arch, &sampled, None, Some(sm_cycles))
    };
    assert_eq!(profile_at(0.8).busy_share, None);
    let straggling = Timed { code: &tiled.code, profile: &profile_at(0.1), time_us: 1000.0 };
    let times = breakdown::times(&[direct.timed(), straggling], By::Line);
    assert_eq!((&times[0].part, times[0].difference_us().round()), (&Part::EmptySms, 900.0));
    let sum_us: f64 = times.iter().map(|time| time.difference_us()).sum();
    assert!((sum_us - (1000.0 - direct.time_us)).abs() < 1e-6);
}

#[test]
fn a_kernel_that_copies_by_tma_has_no_rate() {
    let traffic = made_up("main_loop.cu", "kernel=pipelined", 1000).traffic.unwrap();
    assert_eq!((traffic.uncounted, traffic.ideal_rate(1.0)), (Some("TMA copies"), None));
}

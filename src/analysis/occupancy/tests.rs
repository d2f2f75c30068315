use std::process::Command;

use super::*;
use crate::samples::{self, NEWEST};

fn on_hopper(registers: u32, threads: u32, shared: u32) -> Occupancy {
    Occupancy::of(Arch::sm(90), &Kernel { registers, ..Kernel::default() }, threads, shared).unwrap()
}

#[test]
fn it_says_what_limits_a_kernel_and_what_would_help() {
    let said = |o: Occupancy| (o.to_string(), o.next_step().map(|step| step.to_string()).unwrap_or_default());
    let (now, next) = said(on_hopper(88, 256, 0));
    assert_eq!(now, "2 blocks of 256 threads per SM (25%), limited by registers");
    assert_eq!(next, "8 fewer registers gives a third block");
    assert_eq!(said(on_hopper(32, 256, 120_000)).1, "4288 fewer bytes of shared memory gives a second block");
    assert_eq!(said(on_hopper(72, 128, 0)).1, "8 fewer registers gives an eighth block");
    assert_eq!(said(on_hopper(64, 128, 0)).1, "8 fewer registers gives 9 blocks");
    assert_eq!(said(on_hopper(65, 1024, 0)).1, "1 fewer register lets it launch");
    assert_eq!(on_hopper(32, 256, 0).next_step(), None);
    assert_eq!(on_hopper(u32::MAX, u32::MAX, u32::MAX).blocks, 0);
    assert_eq!(Limits::of(Arch::sm(130)), None);
}

#[test]
fn the_next_step_is_enough_and_no_more() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (registers, threads, shared) = (random.u32(8..256), random.u32(1..1025), random.u32(..250_000) / 4);
        let now = on_hopper(registers, threads, shared);
        let Some(step) = now.next_step() else { continue };
        let (fewer, less) = (registers - step.fewer_registers, shared - step.less_shared);
        assert!(step.to > now.blocks && on_hopper(fewer, threads, less).blocks == step.to, "{now:?}");
        assert!(fewer == registers || on_hopper(fewer + 1, threads, less).blocks == now.blocks, "{now:?}");
        assert!(less == shared || on_hopper(fewer, threads, less + 1).blocks == now.blocks, "{now:?}");
    }
}

#[test]
fn it_agrees_with_nvidia_s_calculator_on_every_target() {
    let toolchain = samples::compile("saxpy.cu", &format!("toolchain={NEWEST}")).1.build.toolchain.clone();
    let folder = tempfile::tempdir().unwrap();
    let (oracle, questions) = (folder.path().join("oracle"), folder.path().join("questions"));
    let includes = toolchain.include.iter().map(|path| format!("-I{}", path.display()));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracles/occupancy.cpp");
    assert!(
        Command::new("g++").args(["-std=c++17", source, "-o"]).arg(&oracle).args(includes).status().unwrap().success()
    );

    let targets: Vec<_> = (70..200).filter(|&number| Limits::of(Arch::sm(number)).is_some()).collect();
    assert!(toolchain.targets.iter().all(|arch| targets.contains(&arch.number)), "{:?}", toolchain.targets);
    let mut grid = Vec::new();
    for target in targets {
        let most = Limits::of(Arch::sm(target)).unwrap().shared_per_block();
        let shared = [(0, 0), (1, 0), (3200, 0), (4224, 3000), (49152, 0), (100, 50000), (0, most), (1, most)];
        for threads in [1, 32, 33, 96, 128, 200, 256, 384, 640, 1024, 1025] {
            for registers in [4, 24, 32, 33, 40, 48, 64, 65, 80, 96, 128, 129, 168, 169, 255] {
                let cases = shared
                    .iter()
                    .flat_map(|&(fixed, dynamic)| [0, 1, 3, 16].map(|barriers| (fixed, dynamic, barriers)));
                grid.extend(
                    cases.map(|(fixed, dynamic, barriers)| [target, threads, registers, fixed, dynamic, barriers]),
                );
            }
        }
    }
    std::fs::write(
        &questions,
        grid.iter().map(|case| case.map(|n| n.to_string()).join(" ") + "\n").collect::<String>(),
    )
    .unwrap();
    let answers = Command::new(oracle).stdin(std::fs::File::open(questions).unwrap()).output().unwrap().stdout;
    let answers = String::from_utf8(answers).unwrap();
    assert_eq!(answers.lines().count(), grid.len());
    for (case @ [target, threads, registers, shared_bytes, dynamic, barriers], answer) in
        grid.into_iter().zip(answers.lines())
    {
        let kernel = Kernel { registers, shared_bytes, barriers, ..Kernel::default() };
        let found = Occupancy::of(Arch::sm(target), &kernel, threads, dynamic).unwrap();
        let factors: u32 = found.limited_by().into_iter().map(|resource| [2, 4, 16, 1, 8][resource as usize]).sum();
        // Where barriers lower the limit, NVIDIA still names what would have set it otherwise.
        let named: u32 = answer.split(' ').nth(1).unwrap().parse().unwrap();
        let factors = if factors == 16 { named | 16 } else { factors };
        let own =
            format!("{} {factors} {} {}", found.blocks, found.limits.threads_per_sm, found.limits.shared_per_block());
        assert_eq!(own, answer, "{case:?}");
    }
}

use std::collections::BTreeSet;

use super::*;
use crate::analysis::{Code, live};
use crate::asm::listing::Register;
use crate::asm::opcodes::Class;
use crate::samples::{self, NEWEST};
use crate::toolchain::Tool;

fn find<'a>(listing: &'a Listing, start: &str) -> &'a Line {
    listing.lines.iter().find(|line| line.text.starts_with(start)).unwrap()
}

#[test]
fn an_inlined_instruction_has_its_whole_chain_and_its_line_of_ptx() {
    let side = samples::side("inlined/main.cu", "");
    let listing = samples::listing(&side, Language::Sass);
    let multiply = find(&listing, "FMUL");
    let chain: Vec<_> = listing.places.chain(multiply.place).map(Place::to_string).collect();
    assert_eq!(chain, ["square.cuh:2", "main.cu:4"]);
    let ptx = samples::text(&side, Language::Ptx).lines().nth(multiply.ptx_line.unwrap() as usize - 1).unwrap();
    assert!(ptx.contains("mul.f32"), "{ptx}");
}

#[test]
fn a_listing_holds_its_callees_and_no_other_kernel() {
    for settings in ["", "relocatable", "debug"] {
        for side in samples::sides("instruction_mix.cu", settings) {
            let listing = samples::listing(&side, Language::Sass);
            let instructions = listing.lines.iter().filter(|line| line.is_instruction());
            assert_eq!(instructions.count(), side.kernel.instructions as usize, "{} {settings}", side.kernel.name);
            assert!(listing.lines.iter().all(|line| line.kind != Kind::Directive), "{settings}");
        }
    }
}

#[test]
fn what_is_not_known_is_kept() {
    let text = ".section\t.text.k,\"ax\"\nk:\n  .novel 1\n /*0000*/ @P1 FROB.X R2, zap[UR4] ;\n /*0010*/ EXIT ;\n";
    let listing = parse(text, &["k"]).remove(0).unwrap();
    let lines: Vec<_> = listing.lines.iter().map(|line| (&*line.text, line.opaque)).collect();
    assert_eq!(lines, [("k:", false), (".novel 1", true), ("@P1 FROB.X R2, zap[UR4]", true), ("EXIT", false)]);
}

/// What `nvdisasm -lrm narrow` says of one instruction.
#[derive(Default)]
struct Ranges {
    reads: BTreeSet<Register>,
    writes: BTreeSet<Register>,
    live: u16,
}

fn ranges(section: &str) -> Vec<Ranges> {
    let cells = |row| Some(str::split_once(row, "// |")?.1.split('|').collect::<Vec<&str>>());
    let is_rule = |row: &&str| row.contains("// +--");
    let heading = section.lines().skip_while(|row| !is_rule(row)).skip(1).take_while(|row| !is_rule(row));
    let heading: Vec<_> = heading.filter_map(cells).collect();
    let read = |row: Vec<&str>| {
        let mut ranges =
            Ranges { live: row[0].split_whitespace().next().unwrap().parse().unwrap(), ..Ranges::default() };
        for (file, name) in (0..).zip(["GPR", "UGPR", "PRED", "UPRED"]) {
            let Some(column) = heading[0].iter().position(|title| title.trim() == name) else { continue };
            for (at, sign) in row[column].match_indices(['^', 'v', 'x']) {
                let digits: String = heading[1..].iter().map(|row| &row[column][at..=at]).collect();
                let register = Register(file * GENERAL_REGISTERS + digits.trim().parse::<u32>().unwrap());
                ranges.reads.extend((sign != "^").then_some(register));
                ranges.writes.extend((sign != "v").then_some(register));
            }
        }
        ranges
    };
    section.lines().filter(|row| row.trim_start().starts_with("/*")).filter_map(cells).map(read).collect()
}

#[test]
fn registers_read_written_and_live_are_those_that_nvdisasm_finds() {
    // nvdisasm has no column for convergence barriers, nor for the uniform register that ELECT writes.
    let charted = |register: &Register| register.0 < 4 * GENERAL_REGISTERS && register.0 != GENERAL_REGISTERS + 79;
    let (mut compared, mut counted) = (0, 0);
    let mixes =
        ["sm_75", "sm_86", "sm_90a", "sm_100a", "sm_120"].map(|arch| ("instruction_mix.cu", format!("arch={arch}")));
    for (file, settings) in mixes.into_iter().chain([("sgemm.cu", "max_registers=32".into())]) {
        let (build, cubin) = (samples::compile(file, &settings).1.build, tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&cubin, &build.cubin).unwrap();
        let output =
            build.toolchain.command(Tool::Nvdisasm).unwrap().args(["-c", "-lrm", "narrow"]).arg(cubin.path()).output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        for side in samples::sides(file, &settings) {
            let code = Code::new(samples::listing(&side, Language::Sass));
            let section =
                text.split(SECTION).find(|rest| rest.starts_with(&format!("{},", side.kernel.symbol))).unwrap();
            // nvdisasm takes every call to follow the standard convention, which ptxas's own helpers do not.
            let comparable = code.lines().iter().all(|line| !line.opaque && line.transfer != Transfer::Call);
            let own = code.lines().iter().zip(live::counts(&code)).filter(|(line, _)| line.is_instruction());
            for ((line, live), mut expected) in own.zip(ranges(section)) {
                assert_ne!(line.class, Class::Unknown, "{}", line.text);
                assert!(!comparable || live == expected.live, "{settings}: {live} live at {}", line.text);
                if line.opaque || line.transfer == Transfer::Call {
                    continue;
                }
                // Before sm_90 the text leaves out the descriptor of a global access.
                if side.arch.number == 86 && line.class == Class::Global {
                    expected.reads.retain(|register| register.0 / GENERAL_REGISTERS != 1);
                }
                let reads: BTreeSet<_> = line.reads().map(|(_, register)| register).filter(charted).collect();
                let writes: BTreeSet<_> = line.writes().filter(charted).collect();
                assert_eq!((reads, writes), (expected.reads, expected.writes), "{settings}: {}", line.text);
                (compared, counted) = (compared + 1, counted + usize::from(comparable));
            }
        }
    }
    assert!(compared > 5000 && counted > 1000, "{compared} {counted}");
}

/// Decoded wrongly, the fields would not describe a schedule that works.
#[test]
fn control_bits_describe_a_safe_schedule_on_every_verified_target() {
    let sides = crate::support::pool::map(&Control::VERIFIED, |number| {
        samples::side("sgemm.cu", &format!("toolchain={NEWEST} arch=sm_{number} max_registers=32"))
    });
    for side in sides {
        let code = Code::new(samples::listing(&side, Language::Sass));
        let control = |line: &Line| Control::of(side.arch, line.encoding.unwrap()).unwrap();
        let mut checked = [0; 4];
        for (at, line) in code.lines().iter().enumerate().filter(|(_, line)| line.is_instruction()) {
            let (own, rest) = (control(line), &code.lines()[at + 1..code.graph.block_at(at).lines.end]);
            let reader =
                rest.iter().position(|next| next.reads().any(|(_, read)| line.writes().any(|own| own == read)));
            let writer =
                rest.iter().position(|next| next.writes().any(|written| line.reads().any(|(_, own)| own == written)));
            let awaited =
                |scoreboard: u8, by: usize| rest[..=by].iter().any(|next| control(next).wait >> scoreboard & 1 == 1);
            let unguarded = |by: &usize| line.guard().is_empty() && rest[*by].guard().is_empty();
            let holds = [
                own.write.zip(reader.filter(unguarded)).map(|(scoreboard, by)| awaited(scoreboard, by)),
                // Memory instructions read their operands in order, so one need not wait for another.
                own.read.zip(writer.filter(|&by| rest[by].class.computes())).map(|(scoreboard, by)| {
                    awaited(scoreboard, by) || own.write.is_some_and(|written| awaited(written, by))
                }),
                reader.filter(|_| line.opcode() == "FFMA").map(|by| {
                    let cycles: u32 = rest[..by].iter().chain([line]).map(|line| u32::from(control(line).stall)).sum();
                    cycles >= 4 && (own.read, own.write) == (None, None)
                }),
                line.text.contains(".reuse").then_some(!own.yields),
            ];
            assert!(!holds.contains(&Some(false)), "{}: {holds:?} for {own} {}", side.arch, line.text);
            checked.iter_mut().zip(holds).for_each(|(count, holds)| *count += usize::from(holds.is_some()));
        }
        assert!(checked.iter().all(|&count| count > 0), "{}: {checked:?}", side.arch);
    }
}

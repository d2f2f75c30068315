use super::*;
use crate::asm::listing::{Language, Line, Place, Transfer};
use crate::asm::opcodes::Class;
use crate::samples;

fn lines(body: &str) -> Vec<Line> {
    parse(&format!(".entry k()\n{{\n{body}\n}}"), &["k"]).remove(0).unwrap().lines
}

#[test]
fn a_kernel_comes_with_what_it_uses_and_nothing_else() {
    let sides = samples::sides("instruction_mix.cu", "arch=sm_90a");
    for side in &sides {
        let listing = samples::listing(side, Language::Ptx);
        let has = |word: &str| listing.lines.iter().any(|line| line.text.contains(word));
        let is_caller = side.kernel.name == "branches";
        assert_eq!([has(") pick"), has("$str["), has("call.uni (retval0), pick, (param0, param1)")], [is_caller; 3]);
        assert!(has(".target sm_90a") && !has(".loc ") && !has("//"));
        let doubtful =
            listing.lines.iter().find(|line| line.opaque || line.is_instruction() && line.class == Class::Unknown);
        assert!(doubtful.is_none(), "{doubtful:?}");
    }
    assert!(parse(samples::text(&sides[0], Language::Ptx), &["vprintf", "absent"]).iter().all(Option::is_none));
}

#[test]
fn an_inlined_instruction_has_its_whole_chain() {
    let listing = samples::listing(&samples::side("inlined/main.cu", ""), Language::Ptx);
    let multiply = listing.lines.iter().find(|line| line.mnemonic() == "mul.f32").unwrap();
    let chain: Vec<_> = listing.places.chain(multiply.place).map(Place::to_string).collect();
    assert_eq!(chain, ["square.cuh:2", "main.cu:4"]);
}

#[test]
fn layout_and_comments_do_not_matter() {
    let side = samples::side("triton_softmax.ptx", "arch=sm_90a");
    let texts = |ptx: &str| {
        Vec::from_iter(parse(ptx, &["row_softmax"]).remove(0).unwrap().lines.into_iter().map(|line| line.text))
    };
    let ptx = samples::text(&side, Language::Ptx);
    assert_eq!(texts(&ptx.replace('\n', "\r\n").replace(";\r", " /* ; } */ ;\r").replace('\t', "  ")), texts(ptx));
}

#[test]
fn names_belong_to_their_scope() {
    let lines =
        lines(".reg .b32 t; mov.b32 t, 1; { .reg .b32 t; L: mov.b32 t, 2; bra L; } { bra L; L: add.s32 t, t, 1; }");
    let written: Vec<_> = lines.iter().flat_map(Line::writes).collect();
    assert!(written[0] == written[2] && written[0] != written[1]);
    let jumps = lines.iter().enumerate().filter(|(_, line)| line.transfer == Transfer::Jump);
    assert_eq!(Vec::from_iter(jumps.map(|(at, line)| line.targets().next().unwrap() as isize - at as isize)), [-2, 1]);
}

#[test]
fn a_carry_and_a_jump_table_are_followed() {
    let lines = lines(
        ".reg .b32 %r<3>; add.cc.u32 %r1, %r1, 1; addc.u32 %r2, %r2, 0; T: .branchtargets X, Y; brx.idx %r2, T; X: ret; Y: ret;",
    );
    assert!(lines[2].writes().any(|r| r == operands::CARRY) && lines[3].reads().any(|(_, r)| r == operands::CARRY));
    assert_eq!(Vec::from_iter(lines[6].targets().map(|at| &*lines[at].text)), ["T:", "X:", "Y:"]);
}

#[test]
fn what_is_not_known_is_kept() {
    let lines = lines(".novel 1, 2;\n frob.x {a, b}, [c];");
    assert_eq!([&lines[1].text, &lines[2].text], [".novel 1, 2", "frob.x {a, b}, [c]"]);
    assert!(lines[2].opaque);
}

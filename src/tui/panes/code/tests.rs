//! The code tabs, driven by their actions and drawn without a terminal.

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use super::*;
use crate::asm::listing::Language;
use crate::engine::Workspace;
use crate::engine::diff::Side;
use crate::samples;
use crate::source::Snapshot;
use crate::support::process::Cancel;
use crate::tui::widgets::canvas::drawn;
use crate::tui::widgets::list::{Direction, Move};

const SMALL: Rect = Rect::new(0, 0, 78, 10);
const TALL: Rect = Rect::new(0, 0, 120, 30);
const WIDE: Rect = Rect::new(0, 0, 248, 40);
const TABS: [Tab; 5] = [Tab::Summary, Tab::SASS, Tab::PTX, Tab::Source, Tab::Registers];

fn side(file: &str, settings: &str) -> (Workspace, Side) {
    let (workspace, compiled) = samples::compile(file, settings);
    let label = if settings.is_empty() { "base" } else { settings };
    let side = Side::new(&workspace, &compiled, compiled.kernels()[0], label.into());
    (workspace, side)
}

/// Only the listings in `languages` are there.
fn compare(workspace: &Workspace, sides: Vec<Side>, languages: &[Language]) -> Arc<CodeComparison> {
    let [sass, ptx] = [Language::Sass, Language::Ptx].map(|language| {
        languages.contains(&language).then(|| Listings::read(workspace, &sides, language, &Cancel::default()))
    });
    CodeComparison::new(workspace, sides, sass, ptx.map(Result::unwrap)).into()
}

fn comparison_in(languages: &[Language], file: &str, a: &str, b: Option<&str>) -> Arc<CodeComparison> {
    let (workspace, a) = side(file, a);
    compare(&workspace, [a].into_iter().chain(b.map(|b| side(file, b).1)).collect(), languages)
}

fn comparison(file: &str, a: &str, b: Option<&str>) -> Arc<CodeComparison> {
    comparison_in(&state::LANGUAGES, file, a, b)
}

fn pane(file: &str, a: &str, b: Option<&str>) -> CodePane {
    let mut pane = CodePane::default();
    pane.show(comparison(file, a, b));
    pane
}

fn screen(pane: &CodePane, tab: Tab, area: Rect) -> String {
    drawn(area, |canvas| pane.draw(tab, canvas, area))
}

/// Stands in for the runtime.
fn read_wanted_file(pane: &mut CodePane) {
    if let Some(SourcePlace { path, line }) = pane.file_to_read.take() {
        pane.take_source(SourceFile::read(&Snapshot::default(), &path).into(), line);
    }
}

#[track_caller]
fn shows(pane: &CodePane, tab: Tab, area: Rect, texts: &[&str]) {
    let screen = screen(pane, tab, area);
    let squeezed = screen.split_whitespace().collect::<Vec<_>>().join(" ");
    for text in texts {
        assert!(squeezed.contains(text), "no `{text}` in:\n{screen}");
    }
}

fn under_cursor(pane: &CodePane, language: Language) -> &str {
    let listing = pane.listing(language).unwrap();
    &listing.listings.line(listing.spot().unwrap()).text
}

#[test]
fn the_smallest_screen_says_what_matters() {
    let pane = pane("sgemm.cu", "", Some("max_registers=32"));
    shows(
        &pane,
        Tab::Summary,
        SMALL,
        &["SASS changed", "registers 56 → 32", "Main loop", "at sgemm.cu:34", "spill accesses"],
    );
    shows(&pane, Tab::SASS, SMALL, &["A base", "B max_registers=32", "change 1/"]);
    shows(&pane, Tab::Registers, SMALL, &["live of 56 at sgemm.cu:", "live of 32", "Occupancy", "(100%)"]);
}

#[test]
fn a_line_is_linked_through_an_inlined_header() {
    let mut pane = pane("inlined/main.cu", "", None);
    assert!(pane.search(Tab::SASS, "fmul"));
    shows(&pane, Tab::SASS, TALL, &["square.cuh:2 ← main.cu:4", "FMUL Multiply two floats"]);
    shows(&pane, Tab::SASS, WIDE, &["▌2 __device__", "▌4 "]);
    shows(&pane, Tab::Source, SMALL, &["main.cu", "▌4 "]);
    assert!(under_cursor(&pane, Language::Ptx).starts_with("mul.f32"));
    assert_eq!(screen(&pane, Tab::PTX, TALL).matches('▌').count(), 1);

    pane.act(Tab::SASS, Action::Move(Move::First), SMALL);
    pane.act(Tab::Source, Action::NextFile, SMALL);
    assert_eq!(
        pane.source_place(Tab::Source).map(|SourcePlace { path, line }| (crate::support::files::name(&path), line)),
        Some(("square.cuh".into(), Some(2)))
    );
    assert_eq!(pane.act(Tab::Source, Action::Follow, SMALL), Tab::SASS);
    assert!(under_cursor(&pane, Language::Sass).starts_with("FMUL"));
}

#[test]
fn jumps_searches_and_marks_go_through_folds() {
    let mut pane = pane("sgemm.cu", "", Some("max_registers=32"));
    let folded = pane.listing(Language::Sass).unwrap().rows.len();
    assert!(pane.search(Tab::SASS, "bra `") && !pane.search(Tab::SASS, "no such text"));
    let branch = under_cursor(&pane, Language::Sass).to_owned();
    pane.act(Tab::SASS, Action::Follow, SMALL);
    assert!(branch.contains(&under_cursor(&pane, Language::Sass).replace(':', ")")), "{branch}");
    pane.act(Tab::SASS, Action::Back, SMALL);
    assert_eq!(under_cursor(&pane, Language::Sass), branch);

    // The branch's predicate, back to where it is set.
    pane.act(Tab::SASS, Action::MarkRegister, SMALL);
    pane.act(Tab::SASS, Action::ToMatch(Direction::Backward), SMALL);
    assert!(under_cursor(&pane, Language::Sass).starts_with("ISETP"));
    for action in [Action::FoldAll, Action::Columns, Action::Sides] {
        pane.act(Tab::SASS, action, SMALL);
        assert!(under_cursor(&pane, Language::Sass).starts_with("ISETP"), "{action:?}");
        assert!(action != Action::FoldAll || pane.listing(Language::Sass).unwrap().rows.len() > folded);
    }
}

#[test]
fn the_place_is_kept_when_a_setting_changes() {
    let mut pane = pane("sgemm.cu", "", None);
    pane.search(Tab::SASS, "bar.sync");
    pane.show(comparison_in(&[Language::Ptx], "sgemm.cu", "", Some("ftz")));
    shows(&pane, Tab::SASS, SMALL, &["waiting"]);
    pane.show(comparison("sgemm.cu", "", Some("ftz")));
    assert!(under_cursor(&pane, Language::Sass).starts_with("BAR.SYNC"));
}

#[test]
fn a_place_that_a_link_led_to_is_kept_too() {
    let mut pane = pane("sgemm.cu", "", None);
    pane.search(Tab::SASS, "stg");
    pane.search(Tab::Source, "__syncthreads");
    let linked = under_cursor(&pane, Language::Sass).to_owned();
    assert!(linked.starts_with("BAR.SYNC"), "{linked}");
    pane.show(comparison("sgemm.cu", "", Some("ftz")));
    assert_eq!(under_cursor(&pane, Language::Sass), linked);
}

#[test]
fn figures_follow_their_lines_across_a_save_and_are_never_shown_on_other_text() {
    let folder = tempfile::tempdir().unwrap();
    let (path, before) = (folder.path().join("k.cu"), "__global__ void k(float* x) {\n  x[0] *= 3;\n}\n");
    let save = |text: &str| {
        std::fs::write(&path, text).unwrap();
        side(path.to_str().unwrap(), "")
    };
    let (_, earlier) = save(before);
    let (workspace, now) = save(&format!("/* two new\n lines */\n{before}"));
    let mut pane = CodePane::default();
    pane.show(compare(&workspace, vec![earlier, now], &state::LANGUAGES));
    shows(&pane, Tab::Source, SMALL, &["vs A", "4 5 │ x[0] *= 3;"]);
    std::fs::write(&path, "broken\x1b[2J").unwrap();
    pane.reread_source(&path);
    read_wanted_file(&mut pane);
    shows(&pane, Tab::Source, SMALL, &["edited since it compiled", "1 broken␛[2J"]);
}

#[test]
fn no_keys_clicks_or_sizes_make_it_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let comparisons = [
        comparison("nbody.cu", "", Some("fast_math")),
        comparison("saxpy.cu", "line_info=false", Some("arch=sm_120")),
        comparison("triton_softmax.ptx", "arch=sm_90a", None),
        comparison("inlined/main.cu", "", Some("")),
        comparison_in(&[], "saxpy.cu", "", None),
    ];
    let mut pane = CodePane::default();
    for step in 0..6000 {
        let (tab, [width, height]) = (TABS[random.usize(..5)], [[3, 3], [60, 12], [260, 24]][random.usize(..3)]);
        let area = Rect::new(2, 1, random.u16(..width), random.u16(..height));
        match random.u8(..100) {
            0..2 => pane.show(comparisons[random.usize(..comparisons.len())].clone()),
            2 if step % 4 == 0 => pane.clear(),
            3 => pane.show_source(&comparisons[random.usize(..4)].sides[0].source, random.u32(..400)),
            16..20 => read_wanted_file(&mut pane),
            4..8 => _ = pane.search(tab, ["r1", "", "é", "f"][random.usize(..4)]),
            8..16 => pane.click(tab, area, Position::new(random.u16(..width), random.u16(..height))),
            _ => _ = pane.act(tab, BINDINGS[random.usize(..BINDINGS.len())].0, area),
        }
        assert!(step % 3 != 0 || !screen(&pane, tab, area).contains('\x1b'));
    }
}

#[test]
fn each_instruction_can_be_read_whole_and_only_one_that_is_cut_takes_more_rows() {
    let mut pane = pane("nbody.cu", "", Some("fast_math"));
    pane.act(Tab::SASS, Action::FoldAll, SMALL);
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let mut cut = 0;
    for width in [30, 60, 78, 101, 140] {
        let area = Rect::new(0, 0, width, 12);
        pane.act(Tab::SASS, Action::Move(Move::First), area);
        for _ in 0..60 {
            pane.act(Tab::SASS, Action::Move(Move::Down), area);
            let listing = pane.listing(Language::Sass).unwrap();
            let line = listing.listings.line(listing.spot().unwrap());
            let (shown, body) = (screen(&pane, Tab::SASS, area), super::view::body(&pane, Tab::SASS, area));
            assert!(!line.is_instruction() || squeezed(&shown).contains(&squeezed(&line.text)), "{shown}");
            if body.height < 10 {
                let row = listing.cursor.row - listing.cursor.top(super::view::viewport(&pane, Tab::SASS, area));
                assert!(shown.lines().nth(1 + row).unwrap().contains('…') || width == 30, "{shown}");
                cut += 1;
            }
        }
    }
    assert!(cut > 20, "only {cut} were cut");
}

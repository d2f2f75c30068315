use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::layout::Rect;

use super::*;
use crate::samples;
use crate::tui::theme::Theme;

const SMALL: Rect = Rect::new(0, 0, 78, 10);
const TALL: Rect = Rect::new(0, 0, 120, 30);
const WIDE: Rect = Rect::new(0, 0, 248, 40);
const TABS: [Tab; 5] = [Tab::Summary, Tab::Sass, Tab::Ptx, Tab::Source, Tab::Registers];

fn comparison(file: &str, a: &str, b: Option<&str>) -> Arc<Comparison> {
    Comparison::prepare(samples::side(file, a), b.map(|b| samples::side(file, b))).into()
}

fn viewer(file: &str, a: &str, b: Option<&str>) -> Viewer {
    let mut viewer = Viewer::default();
    viewer.set(comparison(file, a, b));
    viewer
}

fn screen(viewer: &Viewer, tab: Tab, area: Rect) -> String {
    let mut terminal = Terminal::new(TestBackend::new(area.right(), area.bottom())).unwrap();
    static THEME: std::sync::LazyLock<Theme> = std::sync::LazyLock::new(Theme::default);
    let drawn = terminal.draw(|frame| viewer.draw(tab, &THEME, frame, area)).unwrap();
    area.rows()
        .map(|row| row.columns().map(|cell| drawn.buffer[cell.as_position()].symbol()).collect::<String>() + "\n")
        .collect()
}

#[track_caller]
fn shows(viewer: &Viewer, tab: Tab, area: Rect, texts: &[&str]) {
    let screen = screen(viewer, tab, area);
    let squeezed = screen.split_whitespace().collect::<Vec<_>>().join(" ");
    texts.iter().for_each(|text| assert!(squeezed.contains(text), "no `{text}` in:\n{screen}"));
}

fn under_cursor(viewer: &Viewer, language: Language) -> &str {
    let (side, at) = viewer.pane(language).spot().unwrap();
    &viewer.listings(language).unwrap().sides[side].code.lines()[at].text
}

#[test]
fn the_smallest_screen_says_what_matters() {
    let viewer = viewer("sgemm.cu", "", Some("max_registers=32"));
    shows(
        &viewer,
        Tab::Summary,
        SMALL,
        &["SASS changed", "registers 56 → 32", "in the loop at sgemm.cu:34", "spill accesses"],
    );
    shows(&viewer, Tab::Sass, SMALL, &["A base", "B max_registers=32", "change 1/"]);
    shows(&viewer, Tab::Registers, SMALL, &["live of 56 at sgemm.cu:", "live of 32", "Occupancy", "(100%)"]);
}

#[test]
fn a_line_is_linked_through_an_inlined_header() {
    let mut viewer = viewer("inlined/main.cu", "", None);
    assert!(viewer.search(Tab::Sass, "fmul"));
    shows(&viewer, Tab::Sass, TALL, &["square.cuh:2 ← main.cu:4", "FMUL Multiply two floats"]);
    shows(&viewer, Tab::Sass, WIDE, &["▌2 __device__", "▌4 "]);
    shows(&viewer, Tab::Source, SMALL, &["main.cu", "▌4 "]);
    assert!(under_cursor(&viewer, Language::Ptx).starts_with("mul.f32"));
    assert_eq!(screen(&viewer, Tab::Ptx, TALL).matches('▌').count(), 1);

    viewer.act(Tab::Sass, Action::First, SMALL);
    viewer.act(Tab::Source, Action::NextFile, SMALL);
    assert_eq!(
        viewer.source_place(Tab::Source).map(|(path, line)| (crate::support::files::name(&path), line)),
        Some(("square.cuh".into(), 2))
    );
    assert_eq!(viewer.act(Tab::Source, Action::Follow, SMALL), Some(Tab::Sass));
    assert!(under_cursor(&viewer, Language::Sass).starts_with("FMUL"));
}

#[test]
fn jumps_searches_and_marks_go_through_folds() {
    let mut viewer = viewer("sgemm.cu", "", Some("max_registers=32"));
    let folded = viewer.pane(Language::Sass).items.len();
    assert!(viewer.search(Tab::Sass, "bra `") && !viewer.search(Tab::Sass, "no such text"));
    let branch = under_cursor(&viewer, Language::Sass).to_owned();
    viewer.act(Tab::Sass, Action::Follow, SMALL);
    assert!(branch.contains(&under_cursor(&viewer, Language::Sass).replace(':', ")")), "{branch}");
    viewer.act(Tab::Sass, Action::Back, SMALL);
    assert_eq!(under_cursor(&viewer, Language::Sass), branch);

    // The branch's predicate, back to where it is set.
    viewer.act(Tab::Sass, Action::MarkRegister, SMALL);
    viewer.act(Tab::Sass, Action::PreviousMatch, SMALL);
    assert!(under_cursor(&viewer, Language::Sass).starts_with("ISETP"));
    for action in [Action::FoldAll, Action::Columns, Action::Sides] {
        viewer.act(Tab::Sass, action, SMALL);
        assert!(under_cursor(&viewer, Language::Sass).starts_with("ISETP"), "{action:?}");
        assert!(action != Action::FoldAll || viewer.pane(Language::Sass).items.len() > folded);
    }
}

#[test]
fn the_place_is_kept_when_a_setting_changes() {
    let mut viewer = viewer("sgemm.cu", "", None);
    viewer.search(Tab::Sass, "bar.sync");
    viewer.set(
        Comparison::prepare(
            samples::side("sgemm.cu", ""),
            Some(Side { sass: None, ..samples::side("sgemm.cu", "ftz") }),
        )
        .into(),
    );
    shows(&viewer, Tab::Sass, SMALL, &["waiting"]);
    viewer.set(comparison("sgemm.cu", "", Some("ftz")));
    assert!(under_cursor(&viewer, Language::Sass).starts_with("BAR.SYNC"));
}

#[test]
fn figures_follow_their_lines_across_a_save_and_are_never_shown_on_other_text() {
    let folder = tempfile::tempdir().unwrap();
    let (path, before) = (folder.path().join("k.cu"), "__global__ void k(float* x) {\n  x[0] *= 3;\n}\n");
    let save = |text: &str| {
        std::fs::write(&path, text).unwrap();
        samples::side(path.to_str().unwrap(), "")
    };
    let earlier = Side { earlier_source: Some(before.into()), ..save(before) };
    let now = save(&format!("/* two new\n lines */\n{before}"));
    let mut viewer = Viewer::default();
    viewer.set(Comparison::prepare(earlier, Some(now)).into());
    shows(&viewer, Tab::Source, SMALL, &["vs A", "4 5 │ x[0] *= 3;"]);
    std::fs::write(&path, "broken\x1b[2J").unwrap();
    viewer.show_source(&path, None);
    shows(&viewer, Tab::Source, SMALL, &["edited since it compiled", "1 broken␛[2J"]);
}

#[test]
fn no_keys_clicks_or_sizes_make_it_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let comparisons = [
        comparison("nbody.cu", "", Some("fast_math")),
        comparison("saxpy.cu", "line_info=false", Some("arch=sm_120")),
        comparison("triton_softmax.ptx", "arch=sm_90a", None),
        comparison("inlined/main.cu", "", Some("")),
        Comparison::prepare(Side { sass: None, ptx: None, ..samples::side("saxpy.cu", "") }, None).into(),
    ];
    let mut viewer = Viewer::default();
    for step in 0..6000 {
        let (tab, [width, height]) = (TABS[random.usize(..5)], [[3, 3], [60, 12], [260, 24]][random.usize(..3)]);
        let area = Rect::new(2, 1, random.u16(..width), random.u16(..height));
        match random.u8(..100) {
            0..2 => viewer.set(comparisons[random.usize(..comparisons.len())].clone()),
            2 if step % 4 == 0 => viewer.clear(),
            3 => viewer.show_source(&comparisons[random.usize(..4)].sides[0].source, Some(random.u32(..400))),
            4..8 => _ = viewer.search(tab, ["r1", "", "é", "f"][random.usize(..4)]),
            8..16 => viewer.click(tab, area, random.u16(..width), random.u16(..height)),
            _ => _ = viewer.act(tab, BINDINGS[random.usize(..BINDINGS.len())].0, area),
        }
        assert!(step % 3 != 0 || !screen(&viewer, tab, area).contains('\x1b'));
    }
}

//! The tab, driven by its actions and drawn without a terminal.

use ratatui::layout::{Position, Rect};

use super::*;
use crate::engine::sweep::{Event, Sweep};
use crate::report::sweep::{Column, summary};
use crate::tui::widgets::canvas::drawn;
use crate::tui::widgets::list::Move;

const AREA: Rect = Rect::new(0, 0, 78, 10);

fn saved() -> Sweep {
    serde_json::from_str(include_str!("../../../../tests/cases/sweep_format_1.json")).unwrap()
}

fn finished(sweep: Sweep) -> SweepPane {
    let mut pane = SweepPane::default();
    pane.finish(Ok(sweep));
    pane
}

fn screen(pane: &SweepPane, width: u16, height: u16) -> String {
    let area = Rect::new(0, 0, width, height);
    drawn(area, |canvas| pane.draw(canvas, area))
}

fn times(pane: &SweepPane) -> Vec<Option<u32>> {
    pane.shown.iter().map(|&index| pane.sweep.variants[index].time().map(|time| time as u32)).collect()
}

#[test]
fn rows_sort_and_filter() {
    let mut pane = finished(saved());
    assert!(screen(&pane, 78, 10).contains("Best on 2026-12-25 14:55 UTC: 540 µs ±0.2%, 1.80× faster than base"));
    assert!(pane.current().unwrap().name().ends_with("TM=8 TN=8 ptxas.max_registers=168"));
    pane.sort_by(Column::Time);
    pane.act(Action::Reverse, AREA);
    assert!(times(&pane).is_sorted_by(|a, b| a >= b), "what has no time stays last");
    for (typed, count) in
        [("TM=8", 2), ("tm = 8 max_registers>96", 1), ("!unlaunchable", 3), ("time<0.6ms", 1), ("occ>=50", 1)]
    {
        pane.filter(typed).unwrap();
        assert_eq!(pane.shown.len(), count, "{typed}");
    }
    pane.filter("nothing").unwrap();
    assert!(screen(&pane, 78, 10).contains("No variant passes") && pane.act(Action::Diff, AREA).is_none());
}

#[test]
fn the_headline_is_whole_on_a_small_screen() {
    let mut pane = finished(Sweep { complete: false, ties: vec!["other".into()], ..saved() });
    pane.is_old = true;
    let shown = screen(&pane, 78, 10).split_whitespace().collect::<Vec<_>>().join(" ");
    let (result, setting) = (summary::result(&pane.sweep).unwrap(), summary::setting(&pane.sweep));
    assert!(
        shown.starts_with(&format!("old: Stopped. Best on 2026-12-25 14:55 UTC: {result} · {setting} rank")),
        "{shown}"
    );
}

#[test]
fn any_two_rows_go_to_the_diff_and_the_reduced_winner_is_kept() {
    let mut pane = finished(saved());
    let Some(Request::Diff([a, b])) = pane.act(Action::Diff, AREA) else { panic!() };
    assert_eq!((a.name.as_str(), Some(b.name.clone())), ("base", saved().best));
    pane.act(Action::Mark, AREA);
    pane.click(AREA, Position::new(20, 4));
    let Some(Request::Diff([marked, clicked])) = pane.act(Action::Diff, AREA) else { panic!() };
    assert!(marked == b && clicked.name == pane.sweep.variants[pane.shown[1]].name());
    let Some(Request::Keep(kept)) = pane.act(Action::KeepWinner, AREA) else { panic!() };
    assert_eq!(kept.settings.to_string(), "BK=32 BM=128 BN=128 TM=8 TN=8 n=2048");
}

#[test]
fn the_cursor_stays_on_its_row_while_thousands_arrive() {
    let (mut pane, sweep) = (SweepPane::default(), saved());
    pane.take(Event::Begun(Sweep { variants: vec![], best: None, ..saved() }.into()));
    let mut random = fastrand::Rng::with_seed(1);
    let mut watched = None;
    for index in 0..3000 {
        let mut row = sweep.variants[1].clone();
        row.outcome.name = format!("variant {index}");
        row.outcome.time_us.as_mut().unwrap().median = 100.0 + 900.0 * random.f64();
        pane.take(Event::Tried(row.into()));
        if index == 20 {
            pane.act(Action::Move(Move::PageDown), AREA);
            watched = pane.current().cloned();
        }
    }
    assert!(times(&pane).is_sorted() && pane.current() == watched.as_ref());
    assert!(screen(&pane, 78, 10).contains(&format!("{}/3000", pane.cursor.row + 1)));
}

#[test]
fn every_chart_draws_at_every_size() {
    let mut untimed = Sweep { timing: None, reduced: None, ..saved() };
    untimed.axes[0].values.extend((0..500).map(|n| Some(format!("漢\x1b{n}").as_str().into())));
    for (sweep, titles) in
        [(saved(), ["Time against", "slower without it"]), (untimed, ["Spills against", "How these are ranked"])]
    {
        let (mut pane, mut seen) = (finished(sweep), String::new());
        for _ in 0..5 {
            let sizes = [1, 2, 9, 12, 30, 78, 250]
                .into_iter()
                .flat_map(|width| [1, 3, 4, 5, 10, 60].map(|height| (width, height)));
            seen.extend(sizes.map(|(width, height)| screen(&pane, width, height)));
            pane.act(Action::NextChart, AREA);
        }
        assert!(
            titles.iter().chain(&["Each axis", "solid is "]).all(|title| seen.contains(title))
                && !seen.contains('\x1b')
        );
    }
}

#[test]
fn a_mistyped_comparison_is_refused_and_hides_no_row() {
    let mut pane = finished(saved());
    let before = pane.shown.len();
    assert!(pane.filter("regz<128").unwrap_err().message().contains("`regz<128` compares no figure"));
    assert_eq!(pane.shown.len(), before);
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_further_word_never_lets_more_rows_pass(typed in "(TM|regs|time|ms|[ !<>=.8é%k-]){0,10}") {
        let mut pane = finished(saved());
        pane.filter("TM=8").unwrap();
        let before = pane.shown.len();
        // A refused filter leaves the earlier one in place.
        let _ = pane.filter(&format!("TM=8 ok {typed}"));
        proptest::prop_assert!(pane.shown.len() <= before);
    }
}

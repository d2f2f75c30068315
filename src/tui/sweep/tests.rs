//! The tab, driven by its actions and drawn without a terminal.

use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::*;
use crate::tui::theme::Theme;

const AREA: Rect = Rect::new(0, 0, 78, 10);

fn saved() -> Sweep {
    serde_json::from_str(include_str!("../../../tests/cases/sweep_format_1.json")).unwrap()
}

fn finished(sweep: Sweep) -> Results {
    let mut results = Results::default();
    results.finish(Ok(sweep));
    results
}

fn screen(results: &Results, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| results.draw(&Theme::default(), frame, frame.area())).unwrap();
    terminal.backend().to_string()
}

fn times(results: &Results) -> Vec<Option<u32>> {
    results.shown.iter().map(|&index| results.sweep.variants[index].time().map(|time| time as u32)).collect()
}

#[test]
fn rows_sort_and_filter() {
    let mut results = finished(saved());
    assert!(screen(&results, 78, 10).contains("Best on 2026-12-25 14:55 UTC: 540 µs ±0.2%, 1.80× faster than base"));
    assert!(results.current().unwrap().name().ends_with("TM=8 TN=8 ptxas.max_registers=168"));
    results.sort_by(Column::Time);
    results.act(Action::Reverse, AREA);
    assert!(times(&results).is_sorted_by(|a, b| a >= b), "what has no time stays last");
    for (typed, count) in
        [("TM=8", 2), ("tm = 8 max_registers>96", 1), ("!unlaunchable", 3), ("time<0.6ms", 1), ("occ>=50", 1)]
    {
        results.filter(typed);
        assert_eq!(results.shown.len(), count, "{typed}");
    }
    results.filter("nothing");
    assert!(screen(&results, 78, 10).contains("No variant passes") && results.act(Action::Diff, AREA).is_none());
}

#[test]
fn any_two_rows_go_to_the_diff_and_the_reduced_winner_is_kept() {
    let mut results = finished(saved());
    let Some(Request::Diff([a, b])) = results.act(Action::Diff, AREA) else { panic!() };
    assert_eq!((a.name.as_str(), Some(b.name.clone())), ("base", saved().best));
    results.act(Action::Mark, AREA);
    results.click(AREA, 20, 3);
    let Some(Request::Diff([marked, clicked])) = results.act(Action::Diff, AREA) else { panic!() };
    assert!(marked == b && clicked.name == results.sweep.variants[results.shown[1]].name());
    let Some(Request::Keep(kept)) = results.act(Action::KeepWinner, AREA) else { panic!() };
    assert_eq!(kept.settings.to_string(), "BK=32 BM=128 BN=128 TM=8 TN=8 n=2048");
}

#[test]
fn the_cursor_stays_on_its_row_while_thousands_arrive() {
    let (mut results, sweep) = (Results::default(), saved());
    results.take(Event::Begun(Sweep { variants: vec![], best: None, ..saved() }.into()));
    let mut random = fastrand::Rng::with_seed(1);
    let mut watched = None;
    for index in 0..3000 {
        let mut row = sweep.variants[1].clone();
        row.outcome.name = format!("variant {index}");
        row.outcome.time_us.as_mut().unwrap().median = 100.0 + 900.0 * random.f64();
        results.take(Event::Tried(row.into()));
        if index == 20 {
            results.act(Action::PageDown, AREA);
            watched = results.current().cloned();
        }
    }
    assert!(times(&results).is_sorted() && results.current() == watched.as_ref());
    assert!(screen(&results, 78, 10).contains(&format!("{}/3000", results.cursor + 1)));
}

#[test]
fn every_chart_draws_at_every_size() {
    let mut untimed = Sweep { timing: None, reduced: None, ..saved() };
    untimed.axes[0].values.extend((0..500).map(|n| Some(format!("漢\x1b{n}").as_str().into())));
    for (sweep, titles) in
        [(saved(), ["Time against", "slower without it"]), (untimed, ["Spills against", "The settings"])]
    {
        let (mut results, mut seen) = (finished(sweep), String::new());
        for _ in 0..5 {
            let sizes = [1, 2, 9, 12, 30, 78, 250]
                .into_iter()
                .flat_map(|width| [1, 3, 4, 5, 10, 60].map(|height| (width, height)));
            seen.extend(sizes.map(|(width, height)| screen(&results, width, height)));
            results.act(Action::NextChart, AREA);
        }
        assert!(
            titles.iter().chain(&["Each axis", "solid is best"]).all(|title| seen.contains(title))
                && !seen.contains('\x1b')
        );
    }
}

proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_further_word_never_lets_more_rows_pass(typed in "(TM|regs|time|ms|[ !<>=.8é%k-]){0,10}") {
        let mut results = finished(saved());
        results.filter("TM=8");
        let before = results.shown.len();
        results.filter(&format!("TM=8 ok {typed}"));
        proptest::prop_assert!(results.shown.len() <= before);
    }
}

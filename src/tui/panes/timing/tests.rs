//! The tab, drawn from a simulated benchmark.

use ratatui::layout::Rect;

use super::view::draw_comparison;
use crate::bench::{self, Comparison, Method, Status, simulated};
use crate::support::process::Cancel;
use crate::tui::widgets::canvas::drawn;

fn comparison(names: &[&str]) -> Comparison {
    let mut session = simulated::session(|name| match name {
        "fast" => Ok(2830.0),
        "approximate" => Ok(4300.0),
        "longer" => Ok(7080.0),
        "one-wrong" => Err(Status::Wrong),
        "traps\x1b[2J" => Err(Status::Failed),
        _ => Ok(7010.0),
    });
    let candidates: Vec<_> = names.iter().map(|name| simulated::candidate(name, 1 << 30)).collect();
    let mut comparison =
        bench::compare(&mut session, &candidates, &Method::default(), &mut |_| {}, &Cancel::default()).unwrap();
    for (name, error) in [("approximate", 2e-6), ("fast", 3.1e-4)] {
        for outcome in comparison.outcomes.iter_mut().filter(|outcome| outcome.name == name) {
            let output = &mut outcome.outputs[0];
            (output.abs.error, output.rel.error, output.rel.index) = (Some(0.02), Some(error), Some(7));
        }
    }
    comparison
}

fn screen(comparison: &Comparison, selected: &str, width: u16, height: u16) -> String {
    let area = Rect::new(0, 0, width, height);
    let selected = comparison.outcomes.iter().position(|result| result.name == selected);
    drawn(area, |canvas| draw_comparison(comparison, selected, canvas, area))
}

#[track_caller]
fn assert_shows(screen: &str, parts: &[&str]) {
    println!("{screen}");
    for part in parts {
        assert!(screen.contains(part), "no `{part}` in:\n{screen}");
    }
}

#[test]
fn a_small_pane_holds_times_rates_and_the_trade_of_speed_for_error() {
    let comparison = comparison(&["base", "approximate", "fast"]);
    let parts = ["cold L2", "copies 3.00 TB/s", "★ fast", "× faster", "TB/s", "3.1e-4", "▇", "● fast", "● base"];
    assert_shows(&screen(&comparison, "fast", 78, 10), &parts);
    assert_shows(&screen(&comparison, "fast", 130, 24), &parts);
    assert_shows(&screen(&comparison, "fast", 250, 30), &["of copy", "━━━━", "(0.40", "median"]);
}

#[test]
fn close_times_share_an_axis() {
    assert_shows(&screen(&comparison(&["base", "longer"]), "base", 100, 10), &["% slower", "─ 7.1"]);
}

#[test]
fn a_failed_variant_says_why_and_the_selected_one_stays_in_view() {
    let comparison = comparison(&["base", "a", "b", "c", "d", "e", "f", "one-wrong", "traps\x1b[2J"]);
    let parts = ["3–9 of 9", "✗ traps␛[2J: as simulated", "`out` differs from base"];
    assert_shows(&screen(&comparison, "traps\x1b[2J", 78, 10), &parts);
}

#[test]
fn any_size_will_do() {
    for names in [&["base", "approximate", "fast", "one-wrong"][..], &["traps\x1b[2J"], &[]] {
        let comparison = comparison(names);
        for (width, height) in (0..90).step_by(7).flat_map(|width| (0..12).map(move |height| (width, height))) {
            assert!(screen(&comparison, "fast", width, height).lines().count() <= height.into());
        }
    }
}

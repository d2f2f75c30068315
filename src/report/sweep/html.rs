//! One page that needs nothing else. The figures are worked out here, and assets/pages/sweep.html lays them out.

use serde_json::{Value, json};

use super::column::Role;
use super::{Column, Scale, format_measure, has_spills, measure_name, summary};
use crate::engine::sweep::{DiffText, Row, Spread, Sweep, labels};
use crate::report::page;
use crate::report::table::Align;

/// A chart has room for this many values of an axis.
const MOST_VALUES: usize = 16;
const MOST_TICKS: usize = 6;

pub fn page(sweep: &Sweep) -> String {
    let context = json!({
        "title": summary::title(sweep),
        "setting": summary::setting(sweep),
        "started": summary::date(sweep),
        "base": summary::flags(&sweep.base),
        "census": summary::status_counts(sweep),
        "notes": summary::notes(sweep),
        "best": sweep.best,
        "result": summary::result(sweep),
        "short_list": summary::short_list(sweep),
        "reduced": reduced(sweep),
        "measure": measure_name(sweep),
        "scatter": scatter(sweep),
        "effects": effects(sweep),
        "heat": heat(sweep),
        "table": table(sweep),
        "diff": sweep.diff.as_ref().map(diff),
    });
    page::render("sweep.html", context)
}

fn css_percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn diff(diff: &DiffText) -> Value {
    json!({ "summary": diff.summary.lines().collect::<Vec<_>>(), "lines": diff.lines })
}

/// The reduced winner, with a bar for what each of its settings is worth.
fn reduced(sweep: &Sweep) -> Option<Value> {
    let reduced = sweep.reduced.as_ref()?;
    let losses = reduced.contributions.iter().filter_map(|share| Some(share.ratio_without?.median));
    let scale = Scale::over(losses.chain([1.0]), true)?;
    let mut shares = Vec::new();
    for share in &reduced.contributions {
        let width = share.ratio_without.map_or(0.0, |ratio| scale.share(ratio.median));
        shares.push(json!({
            "setting": summary::setting_of(share),
            "text": summary::contribution(share),
            "width": css_percent(width),
        }));
    }
    Some(json!({ "flags": summary::flags(&reduced.settings), "again": summary::remeasured(sweep), "shares": shares }))
}

struct Point<'a> {
    row: &'a Row,
    role: Role,
    x: f64,
    y: f64,
}

/// The chart of time against registers, or where nothing was run of spills against registers.
fn scatter(sweep: &Sweep) -> Option<Value> {
    let is_timed = sweep.timing.is_some();
    let height = if is_timed { Column::Time } else { Column::Spills };
    let mut points = Vec::new();
    for row in sweep.variants.iter().filter(|row| row.ranked) {
        if let (Some(x), Some(y)) = (Column::Registers.number(row), height.number(row)) {
            points.push(Point { row, role: Role::of(sweep, row), x, y });
        }
    }
    // The best is drawn last, so that it lies on top.
    points.sort_by_key(|point| point.role);
    let across = Scale::over(points.iter().map(|point| point.x), false)?;
    let upward = Scale::over(points.iter().map(|point| point.y), is_timed)?;

    let mut circles = Vec::new();
    for Point { row, role, x, y } in points {
        circles.push(json!({
            "x": css_percent(across.share(x)),
            "y": css_percent(1.0 - upward.share(y)),
            "role": role.word(),
            "spills": has_spills(row),
            "tip": format!("{}: {x} registers, {}", row.name(), height.cell(sweep, row)),
        }));
    }
    let heights = if is_timed { upward.ticks(MOST_TICKS) } else { whole_ticks(upward) };
    let x_ticks = whole_ticks(across).into_iter().map(|x| json!([css_percent(across.share(x)), x.to_string()]));
    let y_ticks = heights.into_iter().map(|y| json!([css_percent(1.0 - upward.share(y)), format_measure(sweep, y)]));
    Some(json!({
        "what": if is_timed { "Time" } else { "Spilled bytes" },
        "points": circles,
        "across": x_ticks.collect::<Vec<_>>(),
        "upward": y_ticks.collect::<Vec<_>>(),
    }))
}

fn whole_ticks(scale: Scale) -> Vec<f64> {
    scale.ticks(MOST_TICKS).into_iter().filter(|tick| tick.fract() == 0.0).collect()
}

/// A chart for each axis, with the best and the median of each of its values. All share one scale.
fn effects(sweep: &Sweep) -> Vec<Value> {
    let axes: Vec<_> = sweep.axes_by_weight().into_iter().map(|axis| (axis, sweep.by_value(axis))).collect();
    let all_spreads = axes.iter().flat_map(|(_, spreads)| spreads.iter().flatten());
    let longest = all_spreads.map(|spread| spread.median).fold(0.0, f64::max);
    let bar = |measure: f64| json!([css_percent(measure / longest), format_measure(sweep, measure)]);

    let mut charts = Vec::new();
    for (axis, spreads) in axes {
        let dimension = &sweep.axes[axis];
        let mut bars = Vec::new();
        for (value, spread) in dimension.values.iter().zip(spreads) {
            if let Some(Spread { best, median }) = spread {
                bars.push(json!({ "value": dimension.word(value.as_ref()), "best": bar(best), "median": bar(median) }));
            }
        }
        if !bars.is_empty() {
            let shown: Vec<_> = thinned(bars.len()).map(|index| &bars[index]).collect();
            charts.push(json!({ "axis": labels(&sweep.axes)[axis], "bars": shown }));
        }
    }
    charts
}

/// Evenly spaced indices below `count`, few enough for a chart.
fn thinned(count: usize) -> impl Iterator<Item = usize> {
    (0..count).step_by(count.div_ceil(MOST_VALUES).max(1))
}

/// The heat map of the two axes that matter most.
fn heat(sweep: &Sweep) -> Option<Value> {
    let axes: [usize; 2] = *sweep.axes_by_weight().first_chunk()?;
    let [down, across] = axes.map(|axis| &sweep.axes[axis]);
    let measures = sweep.by_pair(axes);
    let scale = Scale::over(measures.values().copied(), true)?;
    let cell = |&measure: &f64| json!([css_percent(1.0 - scale.share(measure).sqrt()), format_measure(sweep, measure)]);

    let columns: Vec<_> = thinned(across.values.len()).collect();
    let mut rows = Vec::new();
    for row in thinned(down.values.len()) {
        let cells: Vec<_> = columns.iter().map(|&column| measures.get(&[row, column]).map(cell)).collect();
        rows.push(json!([down.word(down.values[row].as_ref()), cells]));
    }
    let headings: Vec<_> = columns.iter().map(|&column| across.word(across.values[column].as_ref())).collect();
    Some(json!({ "axes": axes.map(|axis| labels(&sweep.axes)[axis]), "across": headings, "rows": rows }))
}

fn table(sweep: &Sweep) -> Value {
    let columns = Column::all(sweep);
    let mut rows = Vec::new();
    for row in &sweep.variants {
        let cells: Vec<_> = columns.iter().map(|column| json!([column.cell(sweep, row), column.number(row)])).collect();
        let tone = match row.outcome.verdict {
            Some(verdict) => verdict.to_string(),
            None => row.outcome.status.to_string(),
        };
        let tip = match summary::problem(row) {
            Some(why) => format!("{}: {why}", row.name()),
            None => row.name().into(),
        };
        rows.push(json!({ "role": Column::Role.cell(sweep, row), "tone": tone, "tip": tip, "cells": cells }));
    }
    let headings = columns.iter().map(|column| json!([column.heading(sweep), column.align() == Align::Right]));
    json!({ "headings": headings.collect::<Vec<_>>(), "rows": rows })
}

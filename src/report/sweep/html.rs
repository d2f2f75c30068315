//! One page that needs nothing else. The figures are worked out here, and assets/sweep.html lays them out.

use minijinja::value::Serde;
use serde_json::{Value, json};

use super::{Column, Scale, format_measure, measure_name, summary};
use crate::engine::sweep::{Row, Spread, Sweep, labels, word};
use crate::support::text::printable;

const TEMPLATE: &str = include_str!("../../../assets/sweep.html");
/// Values of an axis that a chart has room for.
const MOST_VALUES: usize = 16;

pub fn page(sweep: &Sweep) -> String {
    let mut context = json!({
        "title": summary::title(sweep),
        "setting": summary::setting(sweep),
        "started": summary::date(sweep),
        "base": summary::flags(&sweep.base),
        "census": summary::census(sweep),
        "notes": summary::troubles(sweep).into_iter().chain(sweep.diagnostics.iter().map(ToString::to_string)).collect::<Vec<_>>(),
        "best": sweep.best,
        "result": summary::result(sweep),
        "reduced": reduced(sweep),
        "measure": measure_name(sweep),
        "scatter": scatter(sweep),
        "effects": effects(sweep),
        "heat": heat(sweep),
        "table": table(sweep),
        "diff": sweep.diff.as_ref().map(|diff| json!({ "summary": diff.summary.lines().collect::<Vec<_>>(), "lines": diff.lines })),
    });
    make_printable(&mut context);
    // The name's suffix makes every value that the template prints escaped.
    let page = minijinja::Environment::new().render_named_str("sweep.html", TEMPLATE, Serde(&context));
    page.expect("the template takes any sweep")
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => fields.values_mut().for_each(make_printable),
        _ => {}
    }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn reduced(sweep: &Sweep) -> Option<Value> {
    let reduced = sweep.reduced.as_ref()?;
    let losses = reduced.contributions.iter().filter_map(|share| Some(share.ratio_without?.median));
    let scale = Scale::over(losses.chain([1.0]), true)?;
    let shares = reduced.contributions.iter().map(|share| {
        let width = share.ratio_without.map_or(0.0, |ratio| scale.share(ratio.median));
        json!({ "setting": format!("{}={}", share.key, share.value), "text": summary::contribution(share), "width": percent(width) })
    });
    Some(
        json!({ "flags": summary::flags(&reduced.settings), "again": summary::remeasured(sweep), "shares": shares.collect::<Vec<_>>() }),
    )
}

/// Time against registers; without times, spills.
fn scatter(sweep: &Sweep) -> Option<Value> {
    let up = if sweep.timing.is_some() { Column::Time } else { Column::Spills };
    let place = |row| Some((row, Column::Registers.number(row)?, up.number(row)?));
    let mut points: Vec<(&Row, f64, f64)> = sweep.variants.iter().filter(|row| row.ranked).filter_map(place).collect();
    let across = Scale::over(points.iter().map(|point| point.1), false)?;
    let upward = Scale::over(points.iter().map(|point| point.2), up == Column::Time)?;
    // Those with a role are drawn last, on top.
    points.sort_by_cached_key(|(row, ..)| {
        ["pareto", "tie", "base", "best"].iter().position(|&r| r == Column::Role.cell(sweep, row))
    });
    let point = |&(row, x, y): &(&Row, f64, f64)| {
        json!({
            "x": percent(across.share(x)),
            "y": percent(1.0 - upward.share(y)),
            "role": Column::Role.cell(sweep, row),
            "spills": Column::Spills.number(row).is_some_and(|bytes| bytes > 0.0),
            "tip": format!("{}: {x} registers, {}", row.name(), up.cell(sweep, row)),
        })
    };
    let whole = |scale: Scale| scale.ticks(6).into_iter().filter(|tick| tick.fract() == 0.0).collect::<Vec<_>>();
    let heights = if up == Column::Time { upward.ticks(6) } else { whole(upward) };
    Some(json!({
        "what": if up == Column::Time { "Time" } else { "Spilled bytes" },
        "points": points.iter().map(point).collect::<Vec<_>>(),
        "across": whole(across).iter().map(|&x| json!([percent(across.share(x)), x.to_string()])).collect::<Vec<_>>(),
        "upward": heights.iter().map(|&y| json!([percent(1.0 - upward.share(y)), format_measure(sweep, y)])).collect::<Vec<_>>(),
    }))
}

fn effects(sweep: &Sweep) -> Vec<Value> {
    let axes: Vec<_> = sweep.axes_by_weight().into_iter().map(|axis| (axis, sweep.by_value(axis))).collect();
    let longest = axes.iter().flat_map(|(_, spreads)| spreads.iter().flatten()).map(|s| s.median).fold(0.0, f64::max);
    let chart = |(axis, spreads): &(usize, Vec<_>)| {
        let bars = sweep.axes[*axis].values.iter().zip(spreads).filter_map(|(value, spread): (_, &Option<_>)| {
            let Spread { best, median } = (*spread)?;
            let [best, median] = [best, median].map(|m| json!([percent(m / longest), format_measure(sweep, m)]));
            Some(json!({ "value": word(value.as_ref()), "best": best, "median": median }))
        });
        let bars: Vec<_> = bars.collect();
        let thinned: Vec<_> = bars.iter().step_by(bars.len().div_ceil(MOST_VALUES).max(1)).collect();
        (!bars.is_empty()).then(|| json!({ "axis": labels(&sweep.axes)[*axis], "bars": thinned }))
    };
    axes.iter().filter_map(chart).collect()
}

/// Of the two axes that matter most.
fn heat(sweep: &Sweep) -> Option<Value> {
    let axes: [usize; 2] = *sweep.axes_by_weight().first_chunk()?;
    let cells = sweep.by_pair(axes);
    let scale = Scale::over(cells.values().copied(), true)?;
    let [down, across] = axes.map(|axis| {
        let values = &sweep.axes[axis].values;
        let shown = values.iter().enumerate().step_by(values.len().div_ceil(MOST_VALUES));
        shown.map(|(index, value)| (index, word(value.as_ref()))).collect::<Vec<_>>()
    });
    let cell =
        |place| cells.get(&place).map(|&m| json!([percent(1.0 - scale.share(m).sqrt()), format_measure(sweep, m)]));
    let row =
        |(i, value): &(usize, String)| json!([value, across.iter().map(|(j, _)| cell([*i, *j])).collect::<Vec<_>>()]);
    Some(json!({
        "axes": axes.map(|axis| labels(&sweep.axes)[axis]),
        "across": across.iter().map(|(_, value)| value).collect::<Vec<_>>(),
        "rows": down.iter().map(row).collect::<Vec<_>>(),
    }))
}

fn table(sweep: &Sweep) -> Value {
    let columns = Column::all(sweep);
    let row = |row: &Row| {
        let cells: Vec<_> = columns.iter().map(|column| json!([column.cell(sweep, row), column.number(row)])).collect();
        let tone = row.outcome.verdict.map_or(row.outcome.status.to_string(), |verdict| verdict.to_string());
        let tip = summary::problem(row).map_or(row.name().into(), |why| format!("{}: {why}", row.name()));
        json!({ "role": Column::Role.cell(sweep, row), "tone": tone, "tip": tip, "cells": cells })
    };
    let heading = |column: &Column| json!([column.heading(sweep), column.is_right_aligned()]);
    json!({
        "headings": columns.iter().map(heading).collect::<Vec<_>>(),
        "rows": sweep.variants.iter().map(row).collect::<Vec<_>>(),
    })
}

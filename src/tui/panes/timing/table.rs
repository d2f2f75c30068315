//! The table of timings, with a bar and the distribution of the samples in each row.

use ratatui::layout::Rect;

use super::distribution::Axis;
use crate::bench::stats::Verdict;
use crate::bench::{Comparison, Status, VariantResult};
use crate::report::timing;
use crate::support::text;
use crate::tui::theme::Role;
use crate::tui::widgets::list::{Cursor, Viewport};
use crate::tui::widgets::table::{Align, Cell, Column, Table};
use crate::tui::widgets::{Canvas, chart};

const GAP: usize = 2;
const LONGEST_NAME: usize = 22;
const NARROWEST_BAR: usize = 8;
const WIDEST_BAR: usize = 40;
const NARROWEST_DISTRIBUTION: usize = 13;
/// The distributions get this much before the lesser columns get anything.
const FAIR_DISTRIBUTION: usize = 25;
const WIDEST_DISTRIBUTION: usize = 61;

/// The columns, in the order of reading.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Name,
    Time,
    Spread,
    Doubt,
    Bar,
    VersusBase,
    Ratio,
    Distribution,
    Bandwidth,
    OfCopy,
    Arithmetic,
    Energy,
    Error,
    Disturbed,
}

/// Where room is short, the columns are given up from the end of these lists.
const ESSENTIAL: [Key; 4] = [Key::Name, Key::Time, Key::VersusBase, Key::Doubt];
const IMPORTANT: [Key; 6] = [Key::Distribution, Key::Bandwidth, Key::Arithmetic, Key::Error, Key::OfCopy, Key::Bar];
const LESSER: [Key; 4] = [Key::Energy, Key::Spread, Key::Ratio, Key::Disturbed];

impl Key {
    fn heading(self) -> (&'static str, Align) {
        match self {
            Self::Name => ("  variant", Align::Left),
            Self::Time => ("time", Align::Right),
            Self::Spread | Self::Doubt | Self::Bar | Self::Distribution => ("", Align::Left),
            Self::VersusBase => ("vs base", Align::Left),
            Self::Ratio => ("ratio", Align::Left),
            Self::Bandwidth => ("bandwidth", Align::Right),
            Self::OfCopy => ("of copy", Align::Right),
            Self::Arithmetic => ("arithmetic", Align::Right),
            Self::Energy => ("energy", Align::Right),
            Self::Error => ("error", Align::Left),
            Self::Disturbed => ("disturbed", Align::Right),
        }
    }
}

pub fn draw(comparison: &Comparison, selected: Option<usize>, row_height: usize, canvas: &mut Canvas, area: Rect) {
    let results = &comparison.outcomes;
    let (table, axis) = (fit(comparison, area.width.into()), Axis::of(results));
    for column in &table.columns {
        match column.key {
            Key::Distribution => canvas.put(area, column.x, 0, &axis.label(column.width), Role::Dim),
            _ => column.draw_heading(canvas, area, Role::Dim),
        }
    }
    let viewport = Viewport::new(results.len(), area.height.saturating_sub(1) / row_height as u16).with_margin(0);
    let visible = Cursor::on(selected.unwrap_or(0)).visible(viewport);
    let slowest = results.iter().filter_map(|result| result.time_us).map(|time| time.median).fold(0.0, f64::max);
    for (place, index) in (1..).zip(visible.clone()) {
        let (result, y) = (&results[index], place * row_height);
        for column in &table.columns {
            match (column.key, result.time_us) {
                (Key::Bar, Some(time)) => {
                    canvas.put(area, column.x, y, &chart::bar(time.median / slowest, column.width), mark_role(result));
                }
                (Key::Distribution, Some(_)) => {
                    let bars = axis.histogram(result, column.width, row_height, mark_role(result));
                    chart::standing_bars(canvas, area, (column.x, y), row_height, &bars);
                }
                (key, _) => {
                    if let Some(cell) = cell(comparison, result, key, area.width.into()) {
                        column.draw(canvas, area, y, &cell);
                    }
                }
            }
            if column.key == Key::VersusBase
                && let Some(problem) = result.problem()
            {
                canvas.put(area, column.end() + GAP, y, problem, Role::Dim);
            }
            if column.key == Key::Name && Some(index) == selected {
                let name = Rect::new(area.x, area.y + y as u16, column.width as u16, 1);
                canvas.tint(name.intersection(area), Role::SelectedUnfocused);
            }
        }
    }
    if visible.len() < results.len() {
        let place = format!("{}–{} of {}", visible.start + 1, visible.end, results.len());
        canvas.put(area, 0, 0, &format!("{place:<9}"), Role::Dim);
    }
}

fn fit(comparison: &Comparison, width: usize) -> Table<Key> {
    // The last column needs no gap after it.
    let mut table = Table::new(width + GAP, GAP);
    for column in ESSENTIAL.iter().filter_map(|&key| column(comparison, key, width)) {
        table.add(column);
    }
    for column in IMPORTANT.iter().filter_map(|&key| column(comparison, key, width)) {
        table.add_if_room(column);
    }
    table.widen(Key::Distribution, FAIR_DISTRIBUTION);
    for column in LESSER.iter().filter_map(|&key| column(comparison, key, width)) {
        table.add_if_room(column);
    }
    table.widen(Key::Bar, WIDEST_BAR.min(NARROWEST_BAR + table.spare() / 2));
    table.widen(Key::Distribution, WIDEST_DISTRIBUTION);
    table.place_in_key_order(0);
    table
}

/// A column with nothing in it is left out.
fn column(comparison: &Comparison, key: Key, table_width: usize) -> Option<Column<Key>> {
    let results = &comparison.outcomes;
    let has_times = results.iter().any(VariantResult::is_ok);
    let widest = match key {
        Key::Bar if has_times && results.len() > 1 => NARROWEST_BAR,
        Key::Distribution if has_times => NARROWEST_DISTRIBUTION,
        _ => results.iter().filter_map(|result| cell(comparison, result, key, table_width)).map(|c| c.width()).max()?,
    };
    let (heading, align) = key.heading();
    if widest == 0 { None } else { Some(Column::new(key, heading, align, widest)) }
}

fn cell(comparison: &Comparison, result: &VariantResult, key: Key, table_width: usize) -> Option<Cell> {
    let is_base = result.is_ok() && result.name == comparison.outcomes[0].name;
    let disturbed = result.disturbed.max(result.outliers);
    let (role, text) = match key {
        Key::Name => {
            let has_won = comparison.outcomes.len() > 1 && comparison.best.as_ref() == Some(&result.name);
            let name = text::clip(&text::printable(&result.name), LONGEST_NAME.min(table_width / 5)).into_owned();
            if has_won { (Role::Accent, format!("★ {name}")) } else { (Role::Text, format!("  {name}")) }
        }
        Key::Time => (Role::Text, timing::duration(result.time_us?.median)),
        Key::Spread => (Role::Dim, result.time_us.map(|_| timing::spread(result))?),
        Key::Doubt => (Role::Warning, timing::doubt(result)?),
        Key::VersusBase if !is_base => (verdict_role(result), timing::versus_base(result)),
        Key::Ratio if !is_base => (Role::Dim, timing::interval(result.ratio?)),
        Key::Bandwidth => (Role::Text, timing::bandwidth(result.gb_per_s?)),
        Key::OfCopy => (Role::Dim, format!("{:.0}%", 100.0 * result.gb_per_s? / comparison.copy_gb_per_s?)),
        Key::Arithmetic => (Role::Text, timing::flop_rate(result.gflop_per_s?)),
        Key::Energy => (Role::Text, timing::energy(result.energy_mj?)),
        Key::Error if result.is_ok() => {
            (if relative_error(result).is_some() { Role::Text } else { Role::Dim }, timing::error(result)?)
        }
        Key::Disturbed if result.samples > 0 && disturbed > 0 => {
            (Role::Warning, format!("{disturbed} of {}", result.samples))
        }
        _ => return None,
    };
    Some(Cell::new(role, text))
}

/// Gives the worst relative error of the outputs, unless they are exact.
pub fn relative_error(result: &VariantResult) -> Option<f64> {
    result.worst_output()?.rel.error.filter(|&error| error > 0.0)
}

fn verdict_role(result: &VariantResult) -> Role {
    match (result.status, result.verdict) {
        (Status::Ok, Some(Verdict::Faster)) => Role::Good,
        (Status::Ok, Some(Verdict::Slower)) => Role::Warning,
        (Status::Ok | Status::Skipped, _) => Role::Dim,
        _ => Role::Bad,
    }
}

/// Gives the colour of a result's bars and dots.
pub fn mark_role(result: &VariantResult) -> Role {
    match verdict_role(result) {
        Role::Dim => Role::Bar,
        role => role,
    }
}

//! A sweep for a terminal, a spreadsheet and a pull request.

use super::{Column, shards, summary};
use crate::engine::sweep::{Reduced, Row, Sweep};
use crate::report::table::{Table, markdown_text};
use crate::support::text::printable;

fn table(sweep: &Sweep, rows: &[&Row]) -> Table {
    let columns = Column::all(sweep);
    let mut table = Table::with_columns(columns.iter().map(|column| (column.heading(sweep), column.align())));
    for row in rows {
        table.push(columns.iter().map(|column| column.cell(sweep, row)));
    }
    table
}

/// The first `most` rows and the base, in order. Where nothing was run, each point of the Pareto front has a row too.
fn leading(sweep: &Sweep, most: usize) -> Vec<&Row> {
    let mut rows: Vec<_> = sweep.variants.iter().collect();
    rows.sort_by(|a, b| Column::Role.compare(sweep, false, a, b));
    let mut points_on_front = Vec::new();
    let mut shown = Vec::new();
    for (place, row) in rows.into_iter().enumerate() {
        let point = [Column::Registers, Column::Spills, Column::Occupancy].map(|column| column.number(row));
        let is_new_on_front = sweep.timing.is_none() && row.pareto && !points_on_front.contains(&point);
        if is_new_on_front {
            points_on_front.push(point);
        }
        if is_new_on_front || place < most || row.is_base() {
            shown.push(row);
        }
    }
    shown
}

/// The line that heads a sweep which is shown again.
pub fn date_line(sweep: &Sweep) -> String {
    format!("sweep of {}\n", printable(&summary::date(sweep)))
}

/// Shows about `most` rows.
pub fn text(sweep: &Sweep, most: usize) -> String {
    let rows = leading(sweep, most);
    let mut lines = vec![format!("{} · {}", summary::title(sweep), summary::setting(sweep))];
    if !rows.is_empty() {
        lines.extend(table(sweep, &rows).text().lines().map(str::to_owned));
    }
    if rows.len() < sweep.variants.len() {
        lines.push(format!("… {} more; --all shows them", sweep.variants.len() - rows.len()));
    }
    lines.extend(summary::legend(sweep));
    lines.extend([String::new(), summary::status_counts(sweep)]);
    lines.extend(shards::progress_lines(sweep));
    lines.extend(summary::failures(sweep).iter().map(|line| format!("  {line}")));
    if let (Some(best), Some(result)) = (&sweep.best, summary::result(sweep)) {
        lines.extend([String::new(), format!("best: {best}"), format!("  {result}")]);
    }
    if let Some(explanation) = summary::short_list(sweep) {
        lines.push(String::new());
        lines.extend(explanation.split_inclusive(". ").map(|sentence| sentence.trim_end().to_owned()));
    }
    if let Some(reduced) = &sweep.reduced {
        lines.push(format!("reduced: {}", summary::flags(&reduced.settings)));
        if let Some(remeasured) = summary::remeasured(sweep) {
            lines.push(format!("  {remeasured}"));
        }
        lines.extend(contributions(reduced).text().lines().skip(1).map(|line| format!("  {line}")));
    }
    lines.iter().map(|line| printable(line).into_owned() + "\n").collect()
}

fn contributions(reduced: &Reduced) -> Table {
    let mut table = Table::new(["setting", "contribution"]);
    for share in &reduced.contributions {
        table.push([summary::setting_of(share), summary::contribution(share)]);
    }
    table
}

pub fn markdown(sweep: &Sweep) -> String {
    let about = format!("{} · {}", summary::setting(sweep), summary::date(sweep));
    let mut parts = vec![format!("# {}", markdown_text(&summary::title(sweep))), markdown_text(&about)];
    if let (Some(best), Some(result)) = (&sweep.best, summary::result(sweep)) {
        parts.push(format!("**Best:** {}: {}", markdown_text(best), markdown_text(&result)));
    }
    parts.extend(summary::short_list(sweep).map(markdown_text));
    if let Some(reduced) = &sweep.reduced {
        parts.push(format!("**Reduced:** {}", markdown_text(&summary::flags(&reduced.settings))));
        if !reduced.contributions.is_empty() {
            parts.push(contributions(reduced).markdown().trim_end().into());
        }
    }
    parts.push(markdown_text(&summary::status_counts(sweep)));
    let notes: Vec<_> = summary::notes(sweep).iter().map(|line| format!("- {}", markdown_text(line))).collect();
    if !notes.is_empty() {
        parts.push(notes.join("\n"));
    }
    parts.push(table(sweep, &leading(sweep, usize::MAX)).markdown());
    parts.join("\n\n")
}

/// The cells are plain numbers, under the names that the JSON has. What is unknown is empty.
pub fn csv(sweep: &Sweep) -> String {
    type Field = (&'static str, fn(&Row) -> Option<String>);
    let fields: [Field; 24] = [
        ("status", |row| Some(row.outcome.status.to_string())),
        ("verdict", |row| Some(row.outcome.verdict?.to_string())),
        ("time_us", |row| Some(format!("{:.3}", row.time()?))),
        ("time_us_low", |row| Some(format!("{:.3}", row.outcome.time_us?.low?))),
        ("time_us_high", |row| Some(format!("{:.3}", row.outcome.time_us?.high?))),
        ("ratio", |row| Some(format!("{:.4}", row.outcome.ratio?.median))),
        ("ratio_low", |row| Some(format!("{:.4}", row.outcome.ratio?.low?))),
        ("ratio_high", |row| Some(format!("{:.4}", row.outcome.ratio?.high?))),
        ("samples", |row| row.time().map(|_| row.outcome.samples.to_string())),
        ("relative_error", |row| Some(format!("{:e}", Column::Error.number(row)?))),
        ("registers", |row| Some(row.kernel.as_ref()?.registers.to_string())),
        ("spill_stores", |row| Some(row.kernel.as_ref()?.spill_stores?.to_string())),
        ("spill_loads", |row| Some(row.kernel.as_ref()?.spill_loads?.to_string())),
        ("stack_bytes", |row| Some(row.kernel.as_ref()?.stack_bytes?.to_string())),
        ("shared_bytes", |row| Some(row.kernel.as_ref()?.shared_bytes.to_string())),
        ("instructions", |row| Some(row.kernel.as_ref()?.instructions.to_string())),
        ("occupancy", |row| Some(row.kernel.as_ref()?.occupancy?.to_string())),
        ("pareto", |row| Some(row.pareto.to_string())),
        ("tied", |row| Some(row.tied.to_string())),
        ("code_hash", |row| Some(row.kernel.as_ref()?.code_hash.to_string())),
        ("problem", summary::problem),
        ("threads", |row| Some(row.kernel.as_ref()?.threads?.to_string())),
        ("dynamic_shared_bytes", |row| Some(row.kernel.as_ref()?.block?.dynamic_shared_bytes?.to_string())),
        ("estimated_cost", |row| Some(format!("{:.4}", row.estimated_cost?))),
    ];
    let keys = sweep.axes.iter().map(|axis| axis.key.as_str());
    let mut table = Table::new(std::iter::once("name").chain(keys).chain(fields.iter().map(|(name, _)| *name)));
    for row in &sweep.variants {
        let values = (0..sweep.axes.len()).map(|axis| sweep.axes[axis].word(sweep.value(row, axis).as_ref()));
        let figures = fields.iter().map(|(_, field)| field(row).unwrap_or_default());
        table.push(std::iter::once(row.name().to_owned()).chain(values).chain(figures));
    }
    table.csv()
}

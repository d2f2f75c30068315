//! A sweep for a terminal, a spreadsheet and a pull request.

use super::{Column, summary};
use crate::engine::sweep::{Row, Sweep, word};
use crate::report::table::{Table, markdown_text};
use crate::support::text::printable;

fn table<'a>(sweep: &Sweep, rows: impl Iterator<Item = &'a Row>) -> Table {
    let columns = Column::all(sweep);
    let heading =
        |column: &Column| format!("{}{}", if column.is_right_aligned() { ">" } else { "" }, column.heading(sweep));
    let mut table = Table::new(columns.iter().map(heading));
    rows.for_each(|row| table.push(columns.iter().map(|column| column.cell(sweep, row))));
    table
}

/// The best `most` and the base, in order. Where nothing was run, the Pareto front too.
fn leading(sweep: &Sweep, most: usize) -> Vec<&Row> {
    let mut rows: Vec<_> = sweep.variants.iter().collect();
    rows.sort_by(|a, b| Column::Role.compare(sweep, false, a, b));
    let mut front = Vec::new();
    let mut is_new_on_front = |row: &Row| {
        let is_new = sweep.timing.is_none() && row.pareto && !front.contains(&row.cost());
        front.extend(is_new.then(|| row.cost()));
        is_new
    };
    let shown =
        rows.into_iter().enumerate().filter(|(place, row)| is_new_on_front(row) || *place < most || row.is_base());
    shown.map(|(_, row)| row).collect()
}

/// Shows about `most` rows.
pub fn text(sweep: &Sweep, most: usize) -> String {
    let rows = leading(sweep, most);
    let table = table(sweep, rows.iter().copied()).text();
    let mut lines = vec![format!("{} · {}", summary::title(sweep), summary::setting(sweep))];
    lines.extend(table.lines().map(str::to_owned));
    if rows.len() < sweep.variants.len() {
        lines.push(format!("… {} more; --all shows them", sweep.variants.len() - rows.len()));
    }
    lines.extend([String::new(), summary::census(sweep)]);
    lines.extend(summary::troubles(sweep).iter().map(|line| format!("  {line}")));
    if let Some((best, result)) = sweep.best.as_ref().zip(summary::result(sweep)) {
        lines.extend([String::new(), format!("best: {best}"), format!("  {result}")]);
    }
    if let Some(reduced) = &sweep.reduced {
        lines.push(format!("reduced: {}", summary::flags(&reduced.settings)));
        lines.extend(summary::remeasured(sweep).map(|line| format!("  {line}")));
        lines.extend(contributions(sweep).text().lines().skip(1).map(|line| format!("  {line}")));
    }
    lines.iter().map(|line| printable(line).into_owned() + "\n").collect()
}

fn contributions(sweep: &Sweep) -> Table {
    let mut table = Table::new(["setting", "contribution"]);
    for share in sweep.reduced.iter().flat_map(|reduced| &reduced.contributions) {
        table.push([format!("{}={}", share.key, share.value), summary::contribution(share)]);
    }
    table
}

pub fn markdown(sweep: &Sweep) -> String {
    let about = format!("{} · {}", summary::setting(sweep), summary::date(sweep));
    let mut parts = vec![format!("# {}", markdown_text(&summary::title(sweep))), markdown_text(&about)];
    if let Some((best, result)) = sweep.best.as_ref().zip(summary::result(sweep)) {
        parts.push(format!("**Best:** {}: {}", markdown_text(best), markdown_text(&result)));
    }
    if let Some(reduced) = &sweep.reduced {
        parts.push(format!("**Reduced:** {}", markdown_text(&summary::flags(&reduced.settings))));
        parts.extend((!reduced.contributions.is_empty()).then(|| contributions(sweep).markdown().trim_end().into()));
    }
    parts.push(markdown_text(&summary::census(sweep)));
    let notes = summary::troubles(sweep).into_iter().chain(sweep.diagnostics.iter().map(ToString::to_string));
    let notes: Vec<_> = notes.map(|line| format!("- {}", markdown_text(&line))).collect();
    parts.extend((!notes.is_empty()).then(|| notes.join("\n")));
    parts.push(table(sweep, leading(sweep, usize::MAX).into_iter()).markdown());
    parts.join("\n\n")
}

/// Plain numbers under the JSON's names. What is unknown is empty.
pub fn csv(sweep: &Sweep) -> String {
    type Field = (&'static str, fn(&Row) -> Option<String>);
    let fields: [Field; 21] = [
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
    ];
    let keys = sweep.axes.iter().map(|axis| axis.key.as_str());
    let mut table = Table::new(std::iter::once("name").chain(keys).chain(fields.iter().map(|(name, _)| *name)));
    for row in &sweep.variants {
        let values = (0..sweep.axes.len()).map(|axis| word(sweep.value(row, axis).as_ref()));
        let figures = fields.iter().map(|(_, field)| field(row).unwrap_or_default());
        table.push(std::iter::once(row.name().to_owned()).chain(values).chain(figures));
    }
    table.csv()
}

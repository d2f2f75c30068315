//! One block of bars for each axis, from the one that matters most, flowing down and then across.

use unicode_width::UnicodeWidthStr;

use super::{FIGURE_WIDTH, Panel, WIDEST_VALUE};
use crate::engine::sweep::{Spread, Sweep, labels};
use crate::report::sweep::{format_measure, measure_name};
use crate::support::text;
use crate::tui::theme::Role;
use crate::tui::widgets::chart::bar;

const NARROWEST_COLUMN: usize = 24;

struct Block {
    label: String,
    bars: Vec<Bar>,
}

struct Bar {
    value: String,
    spread: Spread,
}

pub fn draw(sweep: &Sweep, panel: &mut Panel) -> Option<()> {
    let legend = format!("lowest and ┄ median {}", measure_name(sweep));
    panel.title("Each axis", &[(Role::Bar, "━ "), (Role::Dim, &legend)]);
    let mut columns = flow(sweep, panel.height().checked_sub(2)?.max(1));
    let fitting = ((panel.width() + 2) / NARROWEST_COLUMN).max(1);
    let hidden: usize = columns.iter().skip(fitting).map(Vec::len).sum();
    if hidden > 0 {
        panel.write_before(panel.width(), 8, 0, Role::Dim, &format!("+{hidden} more"));
    }
    columns.truncate(fitting);
    let all_bars = columns.iter().flatten().flat_map(|block| &block.bars);
    let longest = all_bars.map(|bar| bar.spread.median).reduce(f64::max)?;
    let width = (panel.width() + 2) / columns.len();
    for (index, column) in columns.iter().enumerate() {
        draw_column(sweep, column, longest, panel, index * width, width);
    }
    Some(())
}

/// Puts each axis into the first column that has room for it. A column holds `room` bars under one label.
fn flow(sweep: &Sweep, room: usize) -> Vec<Vec<Block>> {
    let mut columns: Vec<Vec<Block>> = Vec::new();
    for axis in sweep.axes_by_weight() {
        let values = sweep.axes[axis].values.iter().zip(sweep.by_value(axis));
        let mut bars: Vec<_> = values
            .filter_map(|(value, spread)| Some(Bar { value: sweep.axes[axis].word(value.as_ref()), spread: spread? }))
            .collect();
        if bars.is_empty() {
            continue;
        }
        if bars.len() > room {
            bars.sort_by(|a, b| a.spread.best.total_cmp(&b.spread.best));
            bars.truncate(room);
        }
        let lines_in = |column: &[Block]| column.iter().map(|block| block.bars.len() + 1).sum::<usize>();
        let block = Block { label: labels(&sweep.axes)[axis].into(), bars };
        match columns.iter_mut().find(|column| lines_in(column) + block.bars.len() <= room) {
            Some(column) => column.push(block),
            None => columns.push(vec![block]),
        }
    }
    columns
}

fn draw_column(sweep: &Sweep, blocks: &[Block], longest: f64, panel: &mut Panel, x: usize, width: usize) {
    let values = blocks.iter().flat_map(|block| &block.bars).map(|bar| bar.value.width());
    let value_width = values.max().unwrap_or(0).min(WIDEST_VALUE);
    let bar_x = x + value_width + 2;
    let length = width.saturating_sub(value_width + FIGURE_WIDTH + 5);
    let mut y = 1;
    for Block { label, bars } in blocks {
        panel.write(x, y, Role::Text, &text::clip(label, width - 2));
        y += 1;
        let lowest = bars.iter().map(|bar| bar.spread.best).fold(f64::INFINITY, f64::min);
        for Bar { value, spread: Spread { best, median } } in bars {
            let (bar_role, figure_role) =
                if *best == lowest { (Role::Good, Role::Good) } else { (Role::Bar, Role::Dim) };
            panel.write_before(bar_x - 1, value_width, y, Role::Dim, value);
            panel.write(bar_x, y, Role::Dim, &"┄".repeat(bar(median / longest, length).width()));
            panel.write(bar_x, y, bar_role, &bar(best / longest, length));
            panel.write_before(x + width - 2, FIGURE_WIDTH, y, figure_role, &format_measure(sweep, *best));
            y += 1;
        }
    }
}

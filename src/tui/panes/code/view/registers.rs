//! The Registers tab: live registers along each side's code, and occupancy by the number of registers.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::TALL;
use crate::analysis::occupancy::MAX_REGISTERS_PER_THREAD;
use crate::asm::listing::Language;
use crate::engine::diff::SIDE_NAMES;
use crate::report::diff::{Paragraph, Piece, Tone, summary};
use crate::tui::panes::code::CodeComparison;
use crate::tui::panes::code::reading::{Pressure, Reading};
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, role_of};
use crate::tui::widgets::chart::{self, Standing};

/// The columns of a chart's scale.
const SCALE: usize = 5;
const HIGHEST_CHART: u16 = 12;

pub fn draw(comparison: &CodeComparison, canvas: &mut Canvas, area: Rect) {
    // A cell is about twice as high as it is wide.
    let (left, right) = if area.height >= TALL * 2 && area.width < area.height * 3 {
        Layout::vertical([Constraint::Fill(5), Constraint::Fill(3)]).spacing(1).areas::<2>(area).into()
    } else {
        let [left, right] = Layout::horizontal([Constraint::Fill(4), Constraint::Fill(3)]).areas(area);
        (left, canvas.rule(right))
    };
    occupancy(comparison, canvas, right.inner(Margin::new(1, 0)));
    let Some(sass) = comparison.listings(Language::Sass) else {
        return canvas.notice(left, comparison.why_no(Language::Sass));
    };
    let parts = sass.sides.iter().map(|_| Constraint::Max(HIGHEST_CHART + 4));
    let parts = Layout::vertical(parts).spacing(u16::from(area.height >= TALL)).split(left.inner(Margin::new(1, 0)));
    let height = parts.iter().map(|part| part.height).min().unwrap_or(0);
    for (side, (reading, &part)) in sass.sides.iter().zip(&*parts).enumerate() {
        live(comparison, side, reading, canvas, Rect { height, ..part });
    }
}

fn live(comparison: &CodeComparison, side: usize, reading: &Reading, canvas: &mut Canvas, area: Rect) {
    let Some(peak) = reading.peak else { return };
    let (own, role, place) = (&comparison.sides[side], role_of(Tone::Side(side)), reading.code.listing.place(peak));
    let mut pen = canvas.pen(area, 0);
    pen.put(&format!("{} ", SIDE_NAMES[side]), role).put(&format!("{} live", reading.live[peak]), Role::Title);
    pen.put(&format!(" of {}", own.kernel.register_limit()), Role::Text);
    if own.kernel.register_limit() > own.kernel.registers {
        pen.put(" (setmaxnreg)", Role::Dim);
    }
    let whereabouts = place.map_or_else(|| reading.code.surroundings(peak), |place| format!("at {place}"));
    pen.skip(1).put(&whereabouts, Role::Text).skip(2).put(&own.label, Role::Dim);
    let has_room_for_source = area.height > 5;
    if has_room_for_source
        && let Some(place) = place
        && let Some(text) = comparison.file(place).and_then(|file| file.line(place.line))
    {
        canvas.pen(area, 1).skip(2).put(text.trim(), Role::Dim);
    }

    let above = 1 + u16::from(has_room_for_source);
    let [_, chart, axis] =
        Layout::vertical([Constraint::Length(above), Constraint::Fill(1), Constraint::Length(1)]).areas(area);
    let columns = resampled(&reading.pressure, usize::from(chart.width).saturating_sub(SCALE));
    // Both charts have one scale, so that they can be compared by eye.
    let top = comparison.sides.iter().map(|side| side.kernel.register_limit()).max().unwrap_or(0).max(1);
    let shares: Vec<_> = columns.iter().map(|column| (f64::from(column.live) / f64::from(top), role)).collect();
    bars(canvas, chart, &top.to_string(), &shares);
    let loops: String = columns.iter().map(|column| [' ', '─', '═'][column.loop_depth.min(2)]).collect();
    if !loops.trim().is_empty() {
        canvas.pen(axis, 0).put("loop ", Role::Dim).put(&loops, Role::Label);
    }
}

/// Gives for each of `width` columns the highest of the points that fall into it.
fn resampled(points: &[Pressure], width: usize) -> Vec<Pressure> {
    let mut columns = Vec::new();
    for column in 0..width {
        let first = column * points.len() / width;
        let end = ((column + 1) * points.len() / width).max(first + 1);
        columns.push(points[first..end].iter().copied().fold(Pressure::default(), Pressure::max));
    }
    columns
}

fn occupancy(comparison: &CodeComparison, canvas: &mut Canvas, area: Rect) {
    let words = occupancy_in_words(comparison, area);
    let heights = [
        Constraint::Length(1),
        Constraint::Max(HIGHEST_CHART),
        Constraint::Length(1),
        Constraint::Length(words.len() as u16),
    ];
    let [title, chart, axis, below] = Layout::vertical(heights).areas(area);
    let newest = comparison.newest_side();
    let at_most = if newest.block.dynamic_shared_bytes.is_none() { ", at most" } else { "" };
    canvas.pen(title, 0).put("Occupancy", Role::Title).put(" by registers", Role::Dim).put(at_most, Role::Warning);
    for (y, line) in words.iter().enumerate() {
        canvas.pen(below, y).pieces(line);
    }

    let width = u32::from(chart.width).saturating_sub(SCALE as u32);
    let Some(now) = newest.block.occupancy_ceiling(newest.arch, &newest.kernel) else { return };
    if width == 0 {
        return;
    }
    let column_of =
        |registers: u32| (registers.clamp(1, MAX_REGISTERS_PER_THREAD) - 1) * width / MAX_REGISTERS_PER_THREAD;
    let side_columns: Vec<_> = comparison.sides.iter().map(|side| column_of(side.kernel.registers)).collect();
    let mut shares = Vec::new();
    for column in 0..width {
        let (registers, role) = match side_columns.iter().rposition(|&own| own == column) {
            Some(side) => (comparison.sides[side].kernel.registers, role_of(Tone::Side(side))),
            None => (column * MAX_REGISTERS_PER_THREAD / width + 1, Role::Dim),
        };
        shares.push((now.with_registers(registers).fraction(), role));
    }
    bars(canvas, chart, "100%", &shares);
    for (registers, label) in [(1, "0"), (64, "64"), (128, "128"), (192, "192")] {
        let column = column_of(registers);
        let room = column.saturating_sub(2)..column + 4;
        if !side_columns.iter().any(|own| room.contains(own)) {
            canvas.pen(axis, 0).skip(SCALE + column as usize).put(label, Role::Dim);
        }
    }
    for (side, &column) in side_columns.iter().enumerate() {
        let beside_a = usize::from(side_columns[..side].contains(&column));
        canvas.pen(axis, 0).skip(SCALE + column as usize + beside_a).put(SIDE_NAMES[side], role_of(Tone::Side(side)));
    }
}

/// Without room for both sides, only the newest is told of.
fn occupancy_in_words(comparison: &CodeComparison, area: Rect) -> Vec<Vec<Piece>> {
    let first = if area.height >= TALL * 3 / 4 { 0 } else { comparison.newest() };
    let mut lines = Vec::new();
    for (index, side) in comparison.sides.iter().enumerate().skip(first) {
        let name = Tone::Side(index).on(format!("{} ", SIDE_NAMES[index]));
        let starts = [(Paragraph::new(0, [name]), Tone::Plain), (Paragraph::new(2, []), Tone::Good)];
        for (text, (start, tone)) in summary::occupancy(side).iter().zip(starts) {
            lines.extend(start.words(tone, text).wrap(area.width.into()));
        }
    }
    lines
}

/// Draws one column for each share from 0 to 1, with `top` as the label of the scale.
fn bars(canvas: &mut Canvas, area: Rect, top: &str, shares: &[(f64, Role)]) {
    let height = usize::from(area.height);
    let Some(floor) = height.checked_sub(1) else { return };
    for (y, label) in [(floor, "0"), (0, top)] {
        canvas.pen(area, y).put(&format!("{label:>0$} ", SCALE - 1), Role::Dim);
    }
    let standing =
        |&(share, role): &(f64, Role)| Standing { eighths: (share * height as f64 * 8.0).ceil() as usize, role };
    chart::standing_bars(canvas, area, (SCALE, floor), height, &shares.iter().map(standing).collect::<Vec<_>>());
}

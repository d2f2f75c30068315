//! The Registers tab: live registers along each side's code, and occupancy by the number of registers.

use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::pen::{Canvas, role_of};
use super::{TALL, listing};
use crate::analysis::occupancy::MAX_REGISTERS_PER_THREAD;
use crate::asm::listing::Language;
use crate::report::diff::{Paragraph, SIDE_NAMES, Tone, summary};
use crate::tui::code::Comparison;
use crate::tui::code::comparison::Reading;
use crate::tui::theme::Role;

/// The columns of a chart's scale.
const SCALE: usize = 5;
const HIGHEST_CHART: u16 = 12;

pub fn draw(comparison: &Comparison, canvas: &mut Canvas, area: Rect) {
    // A cell is about twice as high as it is wide.
    let (left, right) = if area.height >= TALL * 2 && area.width < area.height * 3 {
        Layout::vertical([Constraint::Fill(5), Constraint::Fill(3)]).spacing(1).areas::<2>(area).into()
    } else {
        let [left, right] = Layout::horizontal([Constraint::Fill(4), Constraint::Fill(3)]).areas(area);
        (left, canvas.rule(right))
    };
    occupancy(comparison, canvas, right.inner(Margin::new(1, 0)));
    let Some(sass) = comparison.listings(Language::Sass) else { return canvas.notice(left, listing::WAITING) };
    let parts = sass.sides.iter().map(|_| Constraint::Max(HIGHEST_CHART + 4));
    let parts = Layout::vertical(parts).spacing(u16::from(area.height >= TALL)).split(left.inner(Margin::new(1, 0)));
    let height = parts.iter().map(|part| part.height).min().unwrap_or(0);
    for (side, (reading, &part)) in sass.sides.iter().zip(&*parts).enumerate() {
        live(comparison, side, reading, canvas, Rect { height, ..part });
    }
}

fn live(comparison: &Comparison, side: usize, reading: &Reading, canvas: &mut Canvas, area: Rect) {
    let Some(peak) = reading.peak else { return };
    let (own, role, place) = (&comparison.sides[side], role_of(Tone::Side(side)), reading.code.listing.place(peak));
    let mut pen = canvas.pen(area, 0);
    pen.put(&format!("{} ", SIDE_NAMES[side]), role).put(&format!("{} live", reading.live[peak]), Role::Title);
    pen.put(&format!(" of {}", own.kernel.registers), Role::Text);
    pen.skip(1)
        .put(&place.map_or_else(|| reading.code.surroundings(peak), |place| format!("at {place}")), Role::Text)
        .skip(2)
        .put(&own.label, Role::Dim);
    let source = place.and_then(|place| comparison.file(place)?.line(place.line)).filter(|_| area.height > 5);
    source.into_iter().for_each(|text| _ = canvas.pen(area, 1).skip(2).put(text.trim(), Role::Dim));

    let above = 1 + u16::from(area.height > 5);
    let [_, chart, axis] =
        Layout::vertical([Constraint::Length(above), Constraint::Fill(1), Constraint::Length(1)]).areas(area);
    let (width, points) = (usize::from(chart.width).saturating_sub(SCALE), &reading.profile);
    let part = |column: usize| {
        let first = column * points.len() / width;
        points[first..((column + 1) * points.len() / width).max(first + 1)].iter()
    };
    // Both charts have one scale, so that they can be compared by eye.
    let top = comparison.sides.iter().map(|side| side.kernel.registers).max().unwrap_or(0).max(1);
    let share = |column| part(column).map(|&(live, _)| f64::from(live) / f64::from(top)).fold(0.0, f64::max);
    bars(canvas, chart, &top.to_string(), &(0..width).map(|column| (share(column), role)).collect::<Vec<_>>());
    let loops: String =
        (0..width).map(|column| [' ', '─', '═'][part(column).map(|p| p.1).max().unwrap_or(0).min(2)]).collect();
    if !loops.trim().is_empty() {
        canvas.pen(axis, 0).put("loop ", Role::Dim).put(&loops, Role::Label);
    }
}

fn occupancy(comparison: &Comparison, canvas: &mut Canvas, area: Rect) {
    let newest = comparison.newest();
    let told = if area.height >= TALL * 3 / 4 { 0..newest + 1 } else { newest..newest + 1 };
    let paragraphs = told.flat_map(|side| {
        let name = Tone::Side(side).on(format!("{} ", SIDE_NAMES[side]));
        let starts = [(vec![name], 0, Tone::Plain), (Vec::new(), 2, Tone::Good)];
        let texts = summary::occupancy(&comparison.sides[side]).into_iter().zip(starts);
        texts.map(|(text, (start, indent, tone))| Paragraph::new(indent, start).words(tone, &text))
    });
    let words: Vec<_> = paragraphs.flat_map(|paragraph| paragraph.wrap(area.width.into())).collect();
    let heights = [
        Constraint::Length(1),
        Constraint::Max(HIGHEST_CHART),
        Constraint::Length(1),
        Constraint::Length(words.len() as u16),
    ];
    let [title, chart, axis, below] = Layout::vertical(heights).areas(area);
    canvas.pen(title, 0).put("Occupancy", Role::Title).put(" by registers", Role::Dim);
    words.iter().enumerate().for_each(|(row, line)| _ = canvas.pen(below, row).pieces(line));

    let width = u32::from(chart.width).saturating_sub(SCALE as u32);
    let Some(now) = comparison.sides[newest].occupancy().filter(|_| width > 0) else { return };
    let column_of = |registers: u32| {
        registers.clamp(1, MAX_REGISTERS_PER_THREAD).saturating_sub(1) * width / MAX_REGISTERS_PER_THREAD
    };
    let sides_at =
        |column| (0..=newest).filter(move |&side| column_of(comparison.sides[side].kernel.registers) == column);
    let bar = |column| {
        let side = sides_at(column).next_back();
        let registers =
            side.map_or(column * MAX_REGISTERS_PER_THREAD / width + 1, |side| comparison.sides[side].kernel.registers);
        (now.with_registers(registers).fraction(), side.map_or(Role::Dim, |side| role_of(Tone::Side(side))))
    };
    bars(canvas, chart, "100%", &(0..width).map(bar).collect::<Vec<_>>());
    for registers in [1, 64, 128, 192] {
        let column = column_of(registers);
        if (column.saturating_sub(2)..column + 4).all(|column| sides_at(column).next().is_none()) {
            canvas.pen(axis, 0).skip(SCALE + column as usize).put(&(registers & !1).to_string(), Role::Dim);
        }
    }
    for column in 0..width {
        let mut pen = canvas.pen(axis, 0);
        pen.skip(SCALE + column as usize);
        sides_at(column).for_each(|side| _ = pen.put(SIDE_NAMES[side], role_of(Tone::Side(side))));
    }
}

/// One column for each value from 0 to 1, in eighths of a row, with `top` as the label of the scale.
fn bars(canvas: &mut Canvas, area: Rect, top: &str, values: &[(f64, Role)]) {
    const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
    let height = usize::from(area.height);
    for row in 0..height {
        let label = if row == 0 {
            top
        } else if row + 1 == height {
            "0"
        } else {
            ""
        };
        let mut pen = canvas.pen(area, row);
        pen.put(&format!("{label:>0$} ", SCALE - 1), Role::Dim);
        for &(value, role) in values {
            let eighths = (value * height as f64 * 8.0).ceil() as usize;
            pen.put(EIGHTHS[eighths.saturating_sub((height - 1 - row) * 8).min(8)], role);
        }
    }
}

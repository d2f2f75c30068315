//! The charts of a sweep. Colour only repeats what their shapes and figures say.

use std::collections::{HashMap, HashSet};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Widget, Wrap};
use unicode_width::UnicodeWidthStr;

use super::Results;
use super::layout::Chart;
use super::view::{bar, put, span};
use crate::engine::sweep::{Row, Spread, labels, word};
use crate::options::Settings;
use crate::report::sweep::{Column, Scale, format_measure, measure_name, summary};
use crate::support::text;
use crate::tui::theme::{Role, Theme};

/// `1.23 ms`.
const FIGURE_WIDTH: u16 = 7;
const WIDEST_VALUE: usize = 12;
const NARROWEST_EFFECT: u16 = 24;
/// From the best to the worst.
const SHADES: [(&str, Role); 5] =
    [("█", Role::Good), ("▓", Role::Good), ("▒", Role::Bar), ("░", Role::Bar), ("·", Role::Dim)];

/// An axis by its label, with each of its values.
type Effect<'a> = (&'a str, Vec<(String, Spread)>);

struct Painter<'a> {
    results: &'a Results,
    theme: &'a Theme,
    buffer: &'a mut Buffer,
    /// Its first line is the title's.
    area: Rect,
}

pub fn draw(chart: Chart, results: &Results, theme: &Theme, buffer: &mut Buffer, area: Rect) {
    let mut painter = Painter { results, theme, buffer, area };
    let drawn = match chart {
        Chart::Scatter => painter.scatter(),
        Chart::Effects => painter.effects(),
        Chart::Heat => painter.heat(),
        Chart::Winner => painter.winner(),
    };
    if drawn.is_none() {
        let is_flat = chart == Chart::Heat && results.sweep.axes_by_weight().len() < 2;
        painter.write(0, 1, Role::Dim, if is_flat { "This takes two axes." } else { "Nothing to show yet." });
    }
}

impl Painter<'_> {
    fn write(&mut self, x: u16, y: u16, role: Role, text: &str) {
        put(self.buffer, self.area, x, y, span(self.theme, role, text));
    }

    /// Ends at column `end`, and takes at most `width`.
    fn write_before(&mut self, end: u16, width: u16, y: u16, role: Role, text: &str) {
        let text = text::printable(text);
        let text = text::clip(&text, width.min(end).into());
        self.write(end - text.width() as u16, y, role, &text);
    }

    fn title(&mut self, title: &str, legend: &[(Role, &str)]) {
        self.buffer.set_style(Rect { height: self.area.height.min(1), ..self.area }, self.theme.style(Role::Header));
        let parts = [(Role::Title, title), (Role::Dim, "  ")].into_iter().chain(legend.iter().copied());
        put(self.buffer, self.area, 0, 0, Line::from_iter(parts.map(|(role, text)| span(self.theme, role, text))));
    }

    /// Of the rows that pass the filter.
    fn scatter(&mut self) -> Option<()> {
        let Results { sweep, shown, .. } = self.results;
        let (up, what) = if sweep.timing.is_some() { (Column::Time, "Time") } else { (Column::Spills, "Spills") };
        let legend =
            [(Role::Good, "★ best  "), (Role::SideA, "◆ base  "), (Role::SideB, "● cursor  "), (Role::Dim, "× spills")];
        self.title(&format!("{what} against registers"), &legend);
        let figures = |row: &Row| Column::Registers.number(row).zip(up.number(row)).filter(|_| row.ranked);
        let rows = || shown.iter().map(|&index| &sweep.variants[index]);
        let all = || rows().chain(sweep.variants.first()).chain(sweep.winner()).filter_map(figures);
        let (across, upward) =
            (Scale::over(all().map(|p| p.0), false)?, Scale::over(all().map(|p| p.1), up == Column::Time)?);
        let left = FIGURE_WIDTH + 2;
        let (width, height) = (self.area.width.checked_sub(left + 2)?.max(1), self.area.height.checked_sub(2)?.max(1));
        let cell = |(x, y): (f64, f64)| {
            let step = |share: f64, count: u16| (share * f64::from(count - 1)).round() as u16;
            (left + step(across.share(x), width), height - step(upward.share(y), height))
        };
        for y in 1..=height {
            let is_labelled = y == height || (y - 1) % 3 == 0 && y + 1 < height;
            self.write(left - 1, y, Role::Border, if is_labelled { "┤" } else { "│" });
            let share = f64::from(height - y) / f64::from(height - 1).max(1.0);
            if is_labelled && (y == height || upward.high > upward.low) {
                self.write_before(FIGURE_WIDTH, FIGURE_WIDTH, y, Role::Dim, &format_measure(sweep, upward.at(share)));
            }
        }
        self.write(left - 1, height + 1, Role::Border, &format!("└{}", "─".repeat(width.into())));
        for tick in across.ticks(usize::from(width / 8).max(1)).into_iter().filter(|tick| tick.fract() == 0.0) {
            self.write(cell((tick, 0.0)).0 - 1, height + 1, Role::Dim, &tick.to_string());
        }
        let spills = |row: &Row| Column::Spills.number(row).is_some_and(|bytes| bytes > 0.0);
        let dots: HashSet<_> = rows().filter_map(|row| Some((!spills(row), cell(figures(row)?)))).collect();
        for (is_clean, role, sign) in [(false, Role::Dim, "×"), (true, Role::Bar, "•")] {
            dots.iter().filter(|dot| dot.0 == is_clean).for_each(|&(_, (x, y))| self.write(x, y, role, sign));
        }
        let marks = [
            (self.results.current(), Role::SideB, "●"),
            (sweep.variants.first(), Role::SideA, "◆"),
            (sweep.winner(), Role::Good, "★"),
        ];
        for (row, role, sign) in marks {
            row.and_then(figures).map(cell).into_iter().for_each(|(x, y)| self.write(x, y, role, sign));
        }
        Some(())
    }

    /// One block for each axis, from the one that matters most, flowing down and then across.
    fn effects(&mut self) -> Option<()> {
        let sweep = &self.results.sweep;
        let measure = measure_name(sweep);
        self.title("Each axis", &[(Role::Bar, "━ "), (Role::Dim, &format!("lowest and ┄ median {measure}"))]);
        let room = usize::from(self.area.height.checked_sub(2)?).max(1);
        let block = |axis: usize| {
            let values = sweep.axes[axis].values.iter().zip(sweep.by_value(axis));
            let mut bars: Vec<_> = values.filter_map(|(value, spread)| Some((word(value.as_ref()), spread?))).collect();
            if bars.len() > room {
                bars.sort_by(|a, b| a.1.best.total_cmp(&b.1.best));
                bars.truncate(room);
            }
            (!bars.is_empty()).then_some((labels(&sweep.axes)[axis], bars))
        };
        let mut columns: Vec<Vec<Effect>> = Vec::new();
        for block in sweep.axes_by_weight().into_iter().filter_map(block) {
            let has_room = |column: &&mut Vec<(&str, Vec<_>)>| {
                column.iter().map(|b| b.1.len() + 1).sum::<usize>() + block.1.len() <= room
            };
            match columns.iter_mut().find(has_room) {
                Some(column) => column.push(block),
                None => columns.push(vec![block]),
            }
        }
        let hidden = columns.split_off(columns.len().min(usize::from((self.area.width + 2) / NARROWEST_EFFECT).max(1)));
        if let count @ 1.. = hidden.iter().flatten().count() {
            self.write_before(self.area.width, 8, 0, Role::Dim, &format!("+{count} more"));
        }
        let longest = columns.iter().flatten().flat_map(|block| &block.1).map(|bar| bar.1.median).reduce(f64::max)?;
        let width = (self.area.width + 2) / columns.len() as u16;
        for (x, column) in (0..).step_by(width.into()).zip(&columns) {
            let named =
                column.iter().flat_map(|block| &block.1).map(|bar| bar.0.width()).max()?.min(WIDEST_VALUE) as u16 + 1;
            let length = width.saturating_sub(named + FIGURE_WIDTH + 4);
            let mut y = 1;
            for (label, bars) in column {
                self.write(x, y, Role::Text, &text::clip(label, usize::from(width) - 2));
                let lowest = bars.iter().map(|bar| bar.1.best).reduce(f64::min)?;
                for (y, (value, Spread { best, median })) in (y + 1..).zip(bars) {
                    let role = if *best == lowest { Role::Good } else { Role::Bar };
                    self.write_before(x + named, named - 1, y, Role::Dim, value);
                    self.write(x + named + 1, y, Role::Dim, &"┄".repeat(bar(median / longest, length).width()));
                    self.write(x + named + 1, y, role, &bar(best / longest, length));
                    let role = if *best == lowest { Role::Good } else { Role::Dim };
                    self.write_before(x + width - 2, FIGURE_WIDTH, y, role, &format_measure(sweep, *best));
                }
                y += bars.len() as u16 + 1;
            }
        }
        Some(())
    }

    fn heat(&mut self) -> Option<()> {
        let sweep = &self.results.sweep;
        self.title("Heat map", &[]);
        let axes = sweep.axes_by_weight();
        let pairs: Vec<_> = (1..axes.len()).flat_map(|second| (0..second).map(move |first| (first, second))).collect();
        let (first, second) = pairs[self.results.pair.checked_rem(pairs.len())?];
        let pair = [axes[first], axes[second]];
        let [down, across] = pair.map(|axis| labels(&sweep.axes)[axis]);
        self.title(
            &format!("{down} ↓  {across} →"),
            &[(Role::Dim, &format!("lowest {}, solid is best", measure_name(sweep)))],
        );
        let cells = sweep.by_pair(pair);
        let scale = Scale::over(cells.values().copied(), true)?;
        let [down, across] =
            pair.map(|axis| sweep.axes[axis].values.iter().map(|v| word(v.as_ref())).collect::<Vec<_>>());
        let left = down.iter().map(|value| value.width()).max()?.min(WIDEST_VALUE) as u16 + 1;
        let room =
            [self.area.height.checked_sub(2)?, self.area.width.checked_sub(left)?].map(|room| usize::from(room).max(1));
        // Where there are more values than room, a cell stands for several, and shows the best of them.
        let strides = [down.len().div_ceil(room[0]), (across.len() * 2).div_ceil(room[1])];
        let counts = [down.len().div_ceil(strides[0]), across.len().div_ceil(strides[1])];
        let (height, width) = ((room[0] / counts[0]).clamp(1, 4) as u16, (room[1] / counts[1]).clamp(2, 18) as u16);
        let mut merged = HashMap::new();
        for ([i, j], measure) in cells {
            let best = merged.entry([(i / strides[0]) as u16, (j / strides[1]) as u16]).or_insert(measure);
            *best = measure.min(*best);
        }
        // An odd number of lines has a middle one for the figure.
        let (filled, middle) = (height + height % 2 - 1, (height - 1) / 2);
        for (i, value) in (0..).zip(down.iter().step_by(strides[0])) {
            self.write_before(left - 1, left - 1, 2 + i * height + middle, Role::Dim, value);
        }
        let skip = (across.iter().map(|value| value.width()).max()?.min(WIDEST_VALUE) + 1).div_ceil(width.into());
        for (j, value) in (0..).zip(across.iter().step_by(strides[1])).step_by(skip) {
            let value = text::clip(value, usize::from(width) * skip - 1);
            self.write(left + j * width + (width - 1).saturating_sub(value.width() as u16) / 2, 1, Role::Dim, &value);
        }
        for ([i, j], measure) in merged {
            let (x, y) = (left + j * width, 2 + i * height);
            let (shade, role) = SHADES[(scale.share(measure).sqrt() * (SHADES.len() - 1) as f64).round() as usize];
            (y..y + filled).for_each(|y| self.write(x, y, role, &shade.repeat(usize::from(width) - 1)));
            let figure = format!(" {} ", format_measure(sweep, measure));
            if let Some(spare @ 1..) = (width - 1).checked_sub(figure.width() as u16) {
                self.write(x + spare.div_ceil(2), y + middle, Role::Text, &figure);
            }
        }
        Some(())
    }

    /// What each setting of the reduced winner contributes, then the sweep's notes.
    fn winner(&mut self) -> Option<()> {
        let sweep = &self.results.sweep;
        self.title("The settings that matter", &[]);
        let (best, theme) = (sweep.winner()?, self.theme);
        let shares = sweep.reduced.as_ref().map_or(&[][..], |reduced| &reduced.contributions);
        let names: Vec<_> =
            shares.iter().map(|share| Settings::default().with(&share.key, share.value.clone()).to_string()).collect();
        let named = names.iter().map(|name| name.width()).max().unwrap_or(0).min(usize::from(self.area.width / 2));
        let length = self.area.width.saturating_sub(named as u16 + 28).min(24);
        let scale =
            Scale::over(shares.iter().filter_map(|share| Some(share.ratio_without?.median)).chain([1.0]), true)?;
        let mut lines = Vec::from_iter(shares.iter().zip(&names).map(|(share, name)| {
            let bar = share.ratio_without.filter(|_| length > 2).map(|ratio| bar(scale.share(ratio.median), length));
            Line::from_iter([
                span(theme, Role::Text, &format!("{:named$}  ", text::clip(name, named))),
                span(theme, Role::Good, &format!("{:1$}", bar.unwrap_or_default(), length.into())),
                span(theme, Role::Text, &format!("  {}", summary::contribution(share))),
            ])
        }));
        if shares.is_empty() {
            let settings = sweep.reduced.as_ref().map_or(&best.settings, |reduced| &reduced.settings);
            let text = if best.is_base() { "None: the base is best.".into() } else { settings.to_string() };
            lines.push(span(theme, Role::Text, &text).into());
        }
        let notes = summary::troubles(sweep).into_iter().chain(sweep.diagnostics.iter().map(ToString::to_string));
        let notes = summary::remeasured(sweep).into_iter().chain([String::new(), summary::census(sweep)]).chain(notes);
        lines.extend(notes.map(|note| span(theme, Role::Dim, &note).into()));
        let below = Rect { y: self.area.y + 1, height: self.area.height.checked_sub(1)?, ..self.area };
        Paragraph::new(lines).wrap(Wrap { trim: false }).render(below, self.buffer);
        Some(())
    }
}

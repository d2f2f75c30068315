//! Draws the overlay that is open.

use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Clear, Paragraph, Wrap};
use unicode_width::UnicodeWidthStr;

use super::choices::question_for_typed;
use super::picker::{Picker, Topic};
use super::prompts::Question;
use super::state::{Installer, Overlay, ProjectEditor, Sheet};
use crate::asm::names;
use crate::support::{files, text};
use crate::toolchain::install;
use crate::tui::app::State;
use crate::tui::app::layout::{self, Areas};
use crate::tui::theme::Role;
use crate::tui::widgets::canvas::{Canvas, inside};
use crate::tui::widgets::{chart, field};

const SHORTEST_LABEL: usize = 20;

pub fn draw(state: &State, canvas: &mut Canvas, areas: &Areas) {
    match &state.overlay {
        None => {}
        Some(Overlay::Prompt(question, input)) => {
            field::draw(canvas, areas.hints, &format!(" {} ", question.lead()), input)
        }
        Some(Overlay::Picker(picker)) => draw_picker(state, picker, canvas, areas.status),
        Some(Overlay::Sheet(sheet)) => draw_sheet(state, sheet, canvas),
        Some(Overlay::Project(project)) => {
            draw_project(state, project, canvas);
            if let Some(command) = &project.command {
                field::draw(canvas, areas.hints, " Record this program, with its arguments: ", command);
            }
        }
        Some(Overlay::Install(installer)) => draw_installer(state, installer, canvas),
    }
}

fn draw_picker(state: &State, picker: &Picker, canvas: &mut Canvas, status: Rect) {
    let theme = canvas.theme;
    let area = canvas.window(layout::picker(state.size), &picker.title);
    field::draw(canvas, Rect { height: area.height.min(1), ..area }, " › ", &picker.input);
    let (list, viewport) = (Picker::list_area(state.size), picker.viewport(state.size));
    if picker.count() == 0 {
        let typed = picker.typed();
        let is_of_use = typed.contains('=') || question_for_typed(state, picker) != Question::Setting;
        let hint =
            if is_of_use && !typed.is_empty() { format!("   enter sets {typed}") } else { "   nothing matches".into() };
        canvas.pen(list, 0).put(&hint, Role::Dim);
        return;
    }
    let (mut label_width, mut room) = (0, usize::from(list.width) * 2 / 3);
    for item in picker.cursor.visible(viewport).map(|row| picker.item(row)) {
        label_width = label_width.max(item.label.width());
        // The instances of a template have long names, which give way to their figures.
        if matches!(picker.topic, Topic::Kernels(_)) {
            room = room.min(usize::from(list.width).saturating_sub(item.detail.width() + 6).max(SHORTEST_LABEL));
        }
    }
    let label_width = label_width.min(room);
    picker.cursor.draw(canvas, list, viewport, Some(Role::Selected), |row| {
        let item = picker.item(row);
        let label = names::abbreviated(&item.label, label_width);
        let padding = " ".repeat(label_width.saturating_sub(label.width()));
        let detail = text::clip(&item.detail, usize::from(list.width).saturating_sub(label_width + 5));
        let spills = item.kernel().is_some_and(|kernel| kernel.spill_bytes() > Some(0));
        let detail = theme.span(if spills { Role::Bad } else { Role::Dim }, detail);
        Line::from_iter([theme.span(Role::Text, format!("   {label}{padding}  ")), detail])
    });
    if let Some(chosen) = picker.chosen()
        && chosen.label.width() > label_width
    {
        canvas.render(Clear, status);
        canvas.tint(status, Role::Text);
        canvas.put(status, 1, 0, &chosen.label, Role::Text);
    }
}

fn draw_sheet(state: &State, sheet: &Sheet, canvas: &mut Canvas) {
    let largest = layout::sheet(state.size);
    let lines = sheet.lines(state, inside(largest).width);
    let height = (lines.len() + 2).min(largest.height.into()) as u16;
    let area = canvas.window(layout::floating(state.size, largest.width, height), &sheet.title);
    for (line, row) in lines.iter().skip(sheet.top).zip(area.rows()) {
        canvas.render(line.styled(canvas.theme), row);
    }
}

fn draw_project(state: &State, ProjectEditor { editor, is_draft, .. }: &ProjectEditor, canvas: &mut Canvas) {
    let theme = canvas.theme;
    let title =
        files::short(&state.saved.project.file) + if *is_draft { ": a draft, so check its guesses" } else { "" };
    let mut area = canvas.window(layout::sheet(state.size), &title);
    if *is_draft && area.height > 2 {
        let offer = " records the real launch and data from a run of your program.";
        canvas.pen(area, 0).put(" Or ", Role::Text).put("ctrl-r", Role::Key).put(offer, Role::Text);
        canvas.pen(area, 1).put(&"─".repeat(area.width.into()), Role::Border);
        (area.y, area.height) = (area.y + 2, area.height - 2);
    }
    for (index, row) in editor.visible(area.height).zip(area.rows()) {
        let (number, input) = (format!("{:>4} ", index + 1), &editor.lines[index]);
        if index == editor.row {
            field::draw(canvas, row, &number, input);
            canvas.tint(row, Role::SelectedUnfocused);
            continue;
        }
        let (code, comment) = input.value().split_at(input.value().find('#').unwrap_or(input.value().len()));
        let code_role = if code.starts_with('[') { Role::Keyword } else { Role::Text };
        let comment_role = if comment.to_lowercase().contains("guess") { Role::Warning } else { Role::Comment };
        let spans = [theme.span(Role::Dim, number), theme.span(code_role, code), theme.span(comment_role, comment)];
        canvas.render(Line::from_iter(spans), row);
    }
}

fn draw_installer(state: &State, installer: &Installer, canvas: &mut Canvas) {
    let theme = canvas.theme;
    let title = if installer.is_first { "No CUDA toolchain was found" } else { "No CUDA toolchain has this target" };
    let through = if installer.release == install::CUDA_12 { "pip or uv, and conda for nvcc" } else { "pip or uv" };
    let area = canvas.window(layout::floating(state.size, 72, 12), title).inner(Margin::new(2, 1));
    let offer = format!(
        "warpdial can install NVIDIA's CUDA {} compilers, about 600 MB, through your own {through}. They need no root \
         and no GPU, come under NVIDIA's licence, and go into {}.",
        installer.release,
        state.config.data_folder.display()
    );
    let mut lines = vec![Line::from(theme.span(Role::Text, offer)), Line::default()];
    if let Some(progress) = &installer.progress {
        let width = usize::from(area.width);
        lines.push(Line::from_iter(chart::progress(
            theme,
            (progress.share * width as f64) as usize,
            width,
            ["█", "░"],
        )));
        lines.push(theme.span(Role::Dim, progress.phase.to_string()).into());
    } else {
        let words = [(Role::Text, "Press "), (Role::Key, "enter"), (Role::Text, " to install.")];
        lines.push(Line::from_iter(words.map(|(role, text)| theme.span(role, text))));
    }
    canvas.render(Paragraph::new(lines).wrap(Wrap { trim: true }), area);
}

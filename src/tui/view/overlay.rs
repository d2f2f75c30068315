//! The help, pickers, prompts, the project file's editor and the installer.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::{Clear, Paragraph, Wrap};
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use super::{border, page_line, rows, span};
use crate::support::{files, text};
use crate::toolchain::install::{self, Progress};
use crate::tui::editor::Editor;
use crate::tui::layout::{self, Areas, inside};
use crate::tui::overlay::{Overlay, Picker};
use crate::tui::state::State;
use crate::tui::theme::{Role, Theme};

pub fn draw(state: &State, frame: &mut Frame, areas: &Areas) {
    let (theme, Some(overlay)) = (&state.config.theme, &state.overlay) else { return };
    let sheet = layout::sheet(state.size);
    match overlay {
        Overlay::Prompt(question, input) => {
            field(theme, frame, areas.hints, (Role::Key, &format!(" {} ", question.lead())), input)
        }
        Overlay::Picker(picker) => list(theme, frame, layout::picker(state.size), picker),
        Overlay::Install(progress) => installer(theme, frame, layout::floating(state.size, 72, 12), progress.as_ref()),
        Overlay::Project { editor, is_draft, .. } => {
            let title = files::short(&state.saved.project.file)
                + if *is_draft { ": a draft, so check its guesses" } else { "" };
            let area = window(theme, frame, sheet, &title);
            project(theme, frame, area, editor);
        }
        Overlay::Help(cursor) | Overlay::Text(_, _, cursor) => {
            let lines = state.sheet_lines(overlay, inside(sheet).width);
            let title = if let Overlay::Text(title, ..) = overlay { title } else { "Keys" };
            let area = window(
                theme,
                frame,
                layout::floating(state.size, sheet.width, sheet.height.min(lines.len().min(999) as u16 + 2)),
                title,
            );
            rows(frame, area, lines.iter().skip(cursor.top).map(|line| page_line(theme, line)), None);
        }
    }
}

/// Clears a box, and gives its inside.
fn window(theme: &Theme, frame: &mut Frame, area: Rect, title: &str) -> Rect {
    frame.render_widget(Clear, area);
    frame.render_widget(
        border(theme, true).style(theme.style(Role::Text)).title(span(theme, Role::Title, format!(" {title} "))),
        area,
    );
    inside(area)
}

/// A line that is being typed, scrolled so that the terminal's cursor stays in it.
fn field(theme: &Theme, frame: &mut Frame, area: Rect, lead: (Role, &str), input: &Input) {
    let lead = span(theme, lead.0, lead.1);
    let before: String = input.value().chars().take(input.cursor()).collect();
    let column = lead.width() + text::printable(&before).width();
    let scroll = (column + 1).saturating_sub(area.width.into());
    let line = Line::from_iter([lead, span(theme, Role::Text, input.value())]);
    frame.render_widget(Paragraph::new(line).scroll((0, scroll.min(u16::MAX.into()) as u16 / 2 * 2)), area);
    if !area.is_empty() {
        frame.set_cursor_position((area.x + (column - scroll / 2 * 2).min(usize::from(area.width) - 1) as u16, area.y));
    }
}

fn list(theme: &Theme, frame: &mut Frame, area: Rect, picker: &Picker) {
    let area = window(theme, frame, area, &picker.title);
    field(theme, frame, Rect { height: area.height.min(1), ..area }, (Role::Key, " › "), &picker.input);
    let body = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
    let typed = picker.input.value().trim();
    if typed.contains('=') || picker.count() == 0 {
        let hint =
            if typed.contains(['=', '<']) { format!("   enter sets {typed}") } else { "   nothing matches".into() };
        return rows(frame, body, [span(theme, Role::Dim, hint).into()], None);
    }
    let visible: Vec<_> = picker.matches().skip(picker.cursor.top).take(body.height.into()).collect();
    let width = visible.iter().map(|item| item.label.width()).max().unwrap_or(0).min(usize::from(body.width) * 2 / 3);
    let lines = visible.iter().map(|item| {
        let label = text::clip(&item.label, width);
        let label = format!("   {label}{}  ", " ".repeat(width.saturating_sub(label.width())));
        let detail = text::clip(&item.detail, usize::from(body.width).saturating_sub(width + 5));
        Line::from_iter([span(theme, Role::Text, label), span(theme, Role::Dim, detail)])
    });
    rows(frame, body, lines, Some((picker.cursor.at.saturating_sub(picker.cursor.top), theme.style(Role::Selected))));
}

fn project(theme: &Theme, frame: &mut Frame, area: Rect, editor: &Editor) {
    let height = usize::from(area.height);
    let top = editor.row.saturating_sub(height / 3).min(editor.lines.len().saturating_sub(height));
    for ((index, input), row) in editor.lines.iter().enumerate().skip(top).zip(area.rows()) {
        let number = format!("{:>4} ", index + 1);
        if index == editor.row {
            field(theme, frame, row, (Role::Key, &number), input);
            frame.buffer_mut().set_style(row, theme.style(Role::SelectedUnfocused));
            continue;
        }
        let (code, comment) = input.value().split_at(input.value().find('#').unwrap_or(input.value().len()));
        let role = if code.starts_with('[') { Role::Keyword } else { Role::Text };
        let remark = if comment.to_lowercase().contains("guess") { Role::Warning } else { Role::Comment };
        frame.render_widget(
            Line::from_iter([span(theme, Role::Dim, number), span(theme, role, code), span(theme, remark, comment)]),
            row,
        );
    }
}

fn installer(theme: &Theme, frame: &mut Frame, area: Rect, progress: Option<&Progress>) {
    let area = window(theme, frame, area, "No CUDA toolchain was found").inner(ratatui::layout::Margin::new(2, 1));
    let offer = format!(
        "warpdial can install NVIDIA's CUDA {} compilers, about 600 MB, through your own pip. They need no root and no GPU, \
         come under NVIDIA's licence, and go into {}.",
        install::DEFAULT,
        files::data_folder().display()
    );
    let mut lines = vec![Line::from(span(theme, Role::Text, offer)), Line::default()];
    match progress {
        None => lines.push(Line::from_iter([
            span(theme, Role::Text, "Press "),
            span(theme, Role::Key, "enter"),
            span(theme, Role::Text, " to install."),
        ])),
        Some(Progress { done, total, step }) => {
            let full = usize::from(area.width) * done / (*total).max(1);
            let rest = usize::from(area.width).saturating_sub(full);
            lines.push(Line::from_iter([
                span(theme, Role::Accent, "█".repeat(full)),
                span(theme, Role::Border, "░".repeat(rest)),
            ]));
            lines.push(span(theme, Role::Dim, step).into());
        }
    }
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: true }), area);
}

//! Text to read, wrapped into lines. Scrolling and drawing both count the same lines.

use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use crate::support::diagnostic::{Diagnostic, Severity};
use crate::support::text;
use crate::tui::keymap::Binding;
use crate::tui::theme::{Role, Theme};

/// A line is made of runs of text, each in one role.
#[derive(Clone, Default)]
pub struct PageLine(Vec<(Role, String)>);

impl PageLine {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self(vec![(role, text.into())])
    }

    pub fn styled(&self, theme: &Theme) -> Line<'static> {
        self.0.iter().map(|(role, text)| theme.span(*role, text)).collect()
    }
}

/// Wraps `text` to `width`, with `lead` before its first line and as much space before the others.
pub fn paragraph((lead_role, lead): (Role, &str), role: Role, text: &str, width: u16) -> Vec<PageLine> {
    let mut lines = Vec::new();
    for line in text::wrap(&text::printable(text), usize::from(width).saturating_sub(lead.width())) {
        let lead = if lines.is_empty() { lead.into() } else { " ".repeat(lead.width()) };
        lines.push(PageLine(vec![(lead_role, lead), (role, line)]));
    }
    lines
}

/// Wraps runs of text as one paragraph, in which each keeps its role.
pub fn wrapped(runs: &[(Role, String)], width: u16) -> Vec<PageLine> {
    let runs: Vec<_> = runs.iter().map(|(role, text)| (*role, text::printable(text))).collect();
    let whole: String = runs.iter().map(|(_, text)| text.as_ref()).collect();
    let mut roles = runs.iter().flat_map(|(role, text)| text.chars().map(move |_| *role));
    let mut lines = Vec::new();
    for text in text::wrap(&whole, width.into()) {
        let mut characters: Vec<_> = text.chars().zip(&mut roles).collect();
        characters.truncate(text.trim_end().chars().count());
        let same_role = characters.chunk_by(|a, b| a.1 == b.1);
        lines.push(PageLine(same_role.map(|run| (run[0].1, run.iter().map(|(c, _)| c).collect())).collect()));
    }
    lines
}

pub fn heading(title: &str) -> [PageLine; 2] {
    [PageLine::default(), PageLine::new(Role::Title, format!(" {title}"))]
}

pub fn key_help(binding: &Binding, help: &str, width: u16) -> Vec<PageLine> {
    paragraph((Role::Key, &format!(" {:>16}  ", binding.key_list())), Role::Text, help, width)
}

pub fn diagnostic(diagnostic: &Diagnostic, width: u16) -> Vec<PageLine> {
    let (role, sign) = sign(diagnostic.severity);
    let mut lines = paragraph((role, &format!(" {sign} ")), Role::Text, &diagnostic.to_string(), width);
    // An excerpt is not wrapped, or its caret would point at nothing.
    lines.extend(diagnostic.context.iter().map(|line| PageLine::new(Role::Dim, format!("   {line}"))));
    lines
}

/// Gives the sign that stands before a diagnostic.
pub fn sign(severity: Severity) -> (Role, &'static str) {
    match severity {
        Severity::Error => (Role::Bad, "✗"),
        Severity::Warning => (Role::Warning, "!"),
        Severity::Note => (Role::Note, "›"),
    }
}

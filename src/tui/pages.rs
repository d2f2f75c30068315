//! The text of the log and of the help, wrapped into lines. Scrolling and drawing both count the same lines.

use std::path::PathBuf;

use unicode_width::UnicodeWidthStr;

use super::layout::{Areas, inside};
use super::overlay::Overlay;
use super::state::{Progress, State};
use super::theme::Role;
use crate::support::diagnostic::{Diagnostic, Severity};
use crate::support::text;

/// Text in runs of one role.
#[derive(Clone, Default)]
pub struct PageLine {
    pub runs: Vec<(Role, String)>,
    pub place: Option<(PathBuf, Option<u32>)>,
}

pub fn mark(severity: Severity) -> (Role, &'static str) {
    match severity {
        Severity::Error => (Role::Bad, "✗"),
        Severity::Warning => (Role::Warning, "!"),
        Severity::Note => (Role::Note, "›"),
    }
}

/// `text` wrapped to `width`, with `lead` before its first line and as much space before the others.
fn paragraph(lead: (Role, &str), role: Role, text: &str, width: u16) -> Vec<PageLine> {
    let lines = text::wrap(&text::printable(text), usize::from(width).saturating_sub(lead.1.width()));
    let line = |(index, line)| {
        let lead = (lead.0, if index == 0 { lead.1.into() } else { " ".repeat(lead.1.width()) });
        PageLine { runs: vec![lead, (role, line)], place: None }
    };
    lines.into_iter().enumerate().map(line).collect()
}

fn heading(title: &str) -> [PageLine; 2] {
    [PageLine::default(), PageLine { runs: vec![(Role::Title, format!(" {title}"))], place: None }]
}

impl State {
    /// What there is to say about the selected variant, the gravest first.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let status = self.status(self.variants.b);
        let no_sass = match &self.shown {
            Some((_, Progress::NoSass(error))) => Some(error),
            _ => None,
        };
        let failed = status.error.or(self.status(self.variants.a).error);
        let mut all: Vec<_> =
            self.project_error.iter().chain(failed).chain(no_sass).flat_map(|e| e.diagnostics.clone()).collect();
        all.extend(match (self.aimed_variant(self.variants.b), self.aimed_variant(self.variants.a)) {
            (Some(b), Some(a)) => b.diagnostics_against(&a),
            (b, _) => b.map(|b| b.diagnostics()).unwrap_or_default(),
        });
        all.extend(self.outcome(self.variants.b).into_iter().flat_map(|outcome| outcome.diagnostics.clone()));
        all.sort_by_key(|diagnostic| diagnostic.severity);
        all
    }

    pub fn log_lines(&self, width: u16) -> Vec<PageLine> {
        let mut lines = Vec::new();
        for diagnostic in self.diagnostics() {
            let (role, sign) = mark(diagnostic.severity);
            // An excerpt is not wrapped, or its caret would point at nothing.
            let context = diagnostic
                .context
                .iter()
                .map(|line| PageLine { runs: vec![(Role::Dim, format!("   {line}"))], place: None });
            let own = paragraph((role, &format!(" {sign} ")), Role::Text, &diagnostic.to_string(), width)
                .into_iter()
                .chain(context);
            lines.extend(
                own.map(|line| PageLine { place: diagnostic.path().map(|path| (path, diagnostic.line)), ..line }),
            );
        }
        let status = self.status(self.variants.b);
        if lines.is_empty() {
            lines = paragraph(
                (Role::Dim, " "),
                Role::Dim,
                if status.settled { "No diagnostics." } else { "Compiling…" },
                width,
            );
        }
        if let Some(good) = status.good.filter(|good| !good.compiled.build.commands.is_empty()) {
            lines.extend(heading(if status.is_old() { "Commands of the last good build" } else { "Commands" }));
            let commands = good.compiled.build.commands.iter();
            lines.extend(
                commands.flat_map(|command| paragraph((Role::Accent, " $ "), Role::Text, &command.line(), width)),
            );
        }
        lines
    }

    /// The place that the log's cursor is on.
    pub fn log_place(&self) -> Option<(PathBuf, Option<u32>)> {
        self.log_lines(inside(Areas::of(self).tabs).width).into_iter().nth(self.log.at)?.place
    }

    pub fn sheet_lines(&self, overlay: &Overlay, width: u16) -> Vec<PageLine> {
        match overlay {
            Overlay::Text(_, text, _) => {
                text.iter().flat_map(|line| paragraph((Role::Text, " "), Role::Text, line, width)).collect()
            }
            _ => self.help_lines(width),
        }
    }

    fn help_lines(&self, width: u16) -> Vec<PageLine> {
        const INTRODUCTION: &str = "Changing an option on the base makes a new variant, B, which is compared with A. \
            Beside each option, ● says that it changes the machine code, ○ only the PTX, · nothing, and ✗ that it fails.";
        let mut lines = paragraph((Role::Text, " "), Role::Text, INTRODUCTION, width);
        // The keys of the focused pane come first.
        let mut sections: Vec<_> = self.config.keymap.bindings.chunk_by(|a, b| a.scope == b.scope).collect();
        sections.sort_by_key(|section| section[0].scope != self.scopes()[0]);
        for section in sections {
            lines.extend(heading(section[0].scope.title()));
            for binding in section {
                lines.extend(paragraph(
                    (Role::Key, &format!(" {:>16}  ", binding.key_list())),
                    Role::Text,
                    binding.help,
                    width,
                ));
            }
        }
        lines
    }
}

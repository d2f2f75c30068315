//! What can lie over the panes and take the keys. There is one at a time.

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use tui_input::Input;

use super::action::Action;
use super::cursor::Cursor;
use super::editor::Editor;
use crate::asm::Kernel;
use crate::options::Value;
use crate::report::export::Format;
use crate::toolchain::install::Progress;

pub enum Overlay {
    Help(Cursor),
    Picker(Picker),
    Prompt(Question, Input),
    Project {
        editor: Editor,
        /// The file as it was when the editor opened.
        read: Option<String>,
        /// Whether to benchmark once it is saved.
        is_draft: bool,
    },
    /// The offer to install a toolchain, then its progress.
    Install(Option<Progress>),
    /// A title, and text to read.
    Text(String, Vec<String>, Cursor),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    Setting,
    Value(String),
    Axis(String),
    Name,
    Instance,
    Search,
    Filter,
    ResultsFile,
}

impl Question {
    pub fn lead(&self) -> String {
        match self {
            Self::Setting => "KEY=VALUE, or an nvcc line:".into(),
            Self::Value(key) => format!("{key} ="),
            Self::Axis(key) => format!("Tune {key} over:"),
            Self::Name => "Name:".into(),
            Self::Instance => "Kernel, with its template arguments:".into(),
            Self::Search => "Search:".into(),
            Self::Filter => "Filter, as in TM=8 regs<128 !wrong:".into(),
            Self::ResultsFile => "Write to (.html, .md, .csv or .json):".into(),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Choice {
    Do(Action),
    GoTo(String),
    Set(String, Option<Value>),
    Kernel(Box<Kernel>),
    /// Asks for the arguments, starting from this text.
    Template(String),
    Variant(usize),
    Export(Format),
    Theme(String),
}

pub struct Item {
    pub label: String,
    pub detail: String,
    pub choice: Choice,
}

/// A list to choose from by typing some of an item's letters.
pub struct Picker {
    pub title: String,
    pub input: Input,
    pub cursor: Cursor,
    items: Vec<Item>,
    matches: Vec<usize>,
}

impl Picker {
    pub fn new(title: impl Into<String>, items: Vec<Item>, at: usize) -> Self {
        Self {
            title: title.into(),
            input: Input::default(),
            cursor: Cursor { at, top: 0 },
            matches: (0..items.len()).collect(),
            items,
        }
    }

    /// The best match first. A label counts for more than a detail, and a whole word for more than scattered letters.
    pub fn refilter(&mut self) {
        let (matcher, typed) =
            (SkimMatcherV2::default().ignore_case(), self.input.value().trim().to_lowercase().replace(['-', '_'], " "));
        let score = |item: &Item| {
            let (label, detail) = (item.label.to_lowercase().replace(['-', '_'], " "), item.detail.to_lowercase());
            let closeness =
                [label == typed, label.starts_with(&typed), label.contains(&typed), detail.contains(&typed)];
            let fuzzy = matcher.fuzzy_match(&label, &typed);
            (fuzzy.is_some() || closeness[3]).then_some((closeness, fuzzy))
        };
        let mut scored: Vec<_> =
            self.items.iter().enumerate().filter_map(|(index, item)| Some((score(item)?, index))).collect();
        scored.sort_by(|a, b| if typed.is_empty() { a.1.cmp(&b.1) } else { b.0.cmp(&a.0) });
        (self.matches, self.cursor) = (scored.into_iter().map(|(_, index)| index).collect(), Cursor::default());
    }

    pub fn count(&self) -> usize {
        self.matches.len()
    }

    pub fn matches(&self) -> impl Iterator<Item = &Item> {
        self.matches.iter().map(|&index| &self.items[index])
    }
}

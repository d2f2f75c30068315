//! A source file, read for showing.

use std::path::{Path, PathBuf};

use crate::compile::SourceLanguage;
use crate::source::{Snapshot, cxx};
use crate::support::diagnostic::{Error, Result};
use crate::support::{files, text};
use crate::tui::highlight::Grammar;

pub struct SourceFile {
    pub path: PathBuf,
    /// The lines are printable. There are none if the file cannot be read.
    pub lines: Vec<String>,
    /// This says for each line whether it starts inside a block comment.
    pub in_comment: Vec<bool>,
    pub grammar: Grammar,
    /// This says why it cannot be read.
    pub fault: Option<String>,
}

impl SourceFile {
    pub fn read(snapshot: &Snapshot, path: &Path) -> Self {
        let (text, fault) = match text_of(snapshot, path) {
            Ok(text) => (text, None),
            Err(error) => (String::new(), Some(error.message().into())),
        };
        let lines: Vec<String> = text.lines().map(|line| text::printable(line).into()).collect();
        let in_comment = cxx::lines_in_comments(text.as_bytes());
        let grammar = if files::has_extension(path, &["ptx"]) { Grammar::Ptx } else { Grammar::Cuda };
        Self { path: path.into(), in_comment, lines, grammar, fault }
    }

    pub fn is_readable(&self) -> bool {
        self.fault.is_none()
    }

    /// Lines are counted from 1.
    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines.get((number as usize).checked_sub(1)?).map(String::as_str)
    }
}

fn text_of(snapshot: &Snapshot, path: &Path) -> Result<String> {
    if SourceLanguage::of(path) == Ok(SourceLanguage::Binary) {
        return Err(Error::input("this binary does not say what its source is"));
    }
    let file = snapshot.file(path)?;
    Ok(files::decode(&file.text().unwrap_or_else(|_| file.bytes.clone())))
}

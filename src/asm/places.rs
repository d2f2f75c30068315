//! The source lines that code was made from, with the calls that they were inlined at.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlaceId(u32);

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
}

impl Place {
    pub fn file_name(&self) -> &str {
        self.file.rsplit(['/', '\\']).next().unwrap_or(&self.file)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}:{}", self.file_name(), self.line))
    }
}

/// Source lines, each with the call that it was inlined at.
#[derive(Clone, Debug, Default)]
pub struct Places {
    frames: Vec<(Place, Option<PlaceId>)>,
    ids: HashMap<(Place, Option<PlaceId>), PlaceId>,
}

impl Places {
    pub fn add(&mut self, place: Place, caller: Option<PlaceId>) -> PlaceId {
        *self.ids.entry((place, caller)).or_insert_with_key(|frame| {
            self.frames.push(frame.clone());
            PlaceId(self.frames.len() as u32 - 1)
        })
    }

    /// Renumbers the lines of a file that has been edited. No place may be added afterwards.
    pub fn renumber(&mut self, file: &str, new_line: impl Fn(u32) -> u32) {
        for (place, _) in self.frames.iter_mut().filter(|(place, _)| *place.file == *file) {
            place.line = new_line(place.line);
        }
    }

    /// The chain runs from the innermost inlined function out to the kernel.
    pub fn chain(&self, place: Option<PlaceId>) -> impl Iterator<Item = &Place> {
        let ids = std::iter::successors(place, |id| self.frames[id.0 as usize].1);
        ids.map(|id| &self.frames[id.0 as usize].0)
    }

    pub fn all(&self) -> impl Iterator<Item = &Place> {
        self.frames.iter().map(|(place, _)| place)
    }

    /// The innermost line that is in the kernel's own file, since a line deep in a library says little.
    pub fn own(&self, place: Option<PlaceId>) -> Option<&Place> {
        let file = &self.chain(place).last()?.file;
        self.chain(place).find(|frame| frame.file == *file)
    }
}

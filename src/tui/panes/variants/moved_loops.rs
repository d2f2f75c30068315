//! Keeps each `unroll.LINE` with its loop when a save moves that loop.

use std::path::Path;

use crate::engine::Workspace;
use crate::options::{Key, Settings};
use crate::source::cxx::{self, SourceLoop};
use crate::source::{self, Snapshot};
use crate::tui::app::State;

/// `new` is the workspace after a save. The keys that move become edits that are not saved yet.
pub fn follow(state: &mut State, new: &Workspace) {
    // A project file that changed too, as in a checkout, has the lines of the new source already.
    if new.project.text != state.saved.project.text {
        return;
    }
    let old = state.workspace.clone();
    let mut moves = Vec::new();
    let mut follow = |settings: &mut Settings, all: Settings| {
        // The lines of a revision or a pin do not change with a save.
        if settings.unroll_counts().next().is_some()
            && all.revision().is_none()
            && let Ok(input) = old.input_of(&all)
        {
            moves.extend(renumber(settings, input.named(), &old.snapshot, &new.snapshot));
        }
    };
    let base = state.variants.base.clone();
    follow(&mut state.variants.base, base.clone());
    for row in &mut state.variants.rows {
        let all = row.variant.settings.over(&base);
        follow(&mut row.variant.settings, all);
    }
    if !moves.is_empty() {
        moves.dedup();
        state.say(moves.join("; "));
    }
}

/// Says what became of each key whose loop is not where it was.
fn renumber(settings: &mut Settings, source: &Path, old: &Snapshot, new: &Snapshot) -> Vec<String> {
    if !old.has_seen(source) {
        return vec![];
    }
    let (Ok(before), Ok(now)) = (old.text(source), new.text(source)) else { return vec![] };
    let moved = source::moved_lines(&before, &now);
    let [old_loops, new_loops] = [&before, &now].map(|text| cxx::loops(text.as_bytes()));
    let mut renumbered = settings.filtered(|key, _| key.unroll_line().is_none());
    let mut moves = Vec::new();
    for (line, count) in settings.unroll_counts() {
        let mut key = Key::unroll(line);
        if let Some(old) = old_loops.iter().find(|old| old.line == line) {
            // What stands in its place is that loop, unless it is another one that was there before.
            let is_other =
                |new: &SourceLoop| new.header != old.header && old_loops.iter().any(|o| o.header == new.header);
            match new_loops.iter().find(|new| moved.get(line as usize - 1) == Some(&new.line) && !is_other(new)) {
                Some(new) if new.line == line => {}
                Some(new) => {
                    moves.push(format!("{key} is now {}, where its loop has moved", Key::unroll(new.line)));
                    key = Key::unroll(new.line);
                }
                None => moves.push(format!("the loop of {key} is no longer found; set that key anew")),
            }
        }
        renumbered.set(&key, count.clone());
    }
    *settings = renumbered;
    moves
}

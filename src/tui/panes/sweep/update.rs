//! Starting a sweep, and what keys and clicks do in the Tune tab.

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use super::layout::{Chart, Panels};
use super::{Action, Request, SweepPane, table};
use crate::engine::Workspace;
use crate::engine::sweep::{Row, Sweep};
use crate::options::Settings;
use crate::project::Variant;
use crate::report::sweep::{Column, summary};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::files;
use crate::tui::action;
use crate::tui::app::layout::Areas;
use crate::tui::app::{GpuWork, Operation, Pane, PreviousSave, State, Tab};
use crate::tui::panes::overlay::{self, Question};
use crate::tui::panes::timing;

pub fn start(state: &mut State) {
    if state.is_snapshot_stale
        && let Some(error) = state.project_error.clone()
    {
        return state.complain(&error);
    }
    let why_untimed = match (&state.gpu.device, &state.workspace.project.launch) {
        (Some(Err(_)), _) => Some("there is no GPU".to_owned()),
        (_, None) => Some(format!("there is no launch, which {} drafts", state.key(action::Action::Bench))),
        _ => None,
    };
    let row = starting_row(state);
    let mismatch = timing::launch_mismatch(state, row);
    let is_timed = why_untimed.is_none() && mismatch.is_none();
    if let Some(mismatch) = mismatch {
        state.notice = Some(Diagnostic::warning(format!("{mismatch}. Ranking by an estimate from the code")));
    } else if let Some(why) = why_untimed {
        state.say(format!("ranking by an estimate from the code, since {why}"));
    }
    state.tab = Tab::Tune;
    state.focus = Pane::Tabs;
    let axes = state.options.axes.values().cloned().collect();
    state.start_measurement(workspace_to_sweep(state, row), GpuWork::Sweep { axes, is_timed });
}

/// Shows a sweep that has just ended, and names its result for a user who has moved to another tab.
pub fn take_ended(state: &mut State, ended: Result<Sweep>) {
    if let Ok(sweep) = &ended
        && let Some(result) = summary::result(sweep)
    {
        let verb = if sweep.complete { "tuned" } else { "tuned in part" };
        state.note = Some(format!("{verb}: {result}"));
    }
    state.sweep.finish(ended);
}

/// Shows a sweep from the disk unless another has the tab, and keeps looking at one whose Slurm job is under way.
pub fn take_saved(state: &mut State, saved: Result<Sweep>) {
    let shown = &state.sweep.sweep.started;
    let is_wanted =
        shown.is_empty() || saved.as_ref().is_ok_and(|sweep| sweep.started == *shown && !sweep.shards.is_empty());
    if !is_wanted || state.sweep.progress.is_some() {
        return;
    }
    if let Some(job) = saved.as_ref().ok().and_then(Sweep::job_under_way) {
        state.request(Operation::LookAgainAt(job));
    }
    state.sweep.finish(saved);
}

/// A sweep starts from the base, unless the selected variant has a kernel, a file or a launch that the base has not.
fn starting_row(state: &State) -> usize {
    let variants = &state.variants;
    if variants.selected_has_own_code() || !variants.selected().launch.is_empty() { variants.b } else { 0 }
}

fn workspace_to_sweep(state: &State, row: usize) -> Arc<Workspace> {
    let workspace = state.workspace_for(row);
    if row == 0 { workspace } else { workspace.starting_from(&state.variants.rows[row].variant).into() }
}

/// Does `action` in the tab, and then what that asks of the rest of the screen.
pub fn act(state: &mut State, action: Action) {
    if action == Action::KeepWinner && summary::short_list(&state.sweep.sweep).is_some() {
        return state.say("a sweep that timed nothing has no winner; keep the row under the cursor instead");
    }
    let area = Areas::of(state).tab_content();
    match state.sweep.act(action, area) {
        Some(Request::Keep(variant)) => keep(state, &variant),
        Some(Request::Diff([a, b])) => {
            state.edit_variants(|variants| {
                variants.a = variants.find_or_add(&a);
                variants.b = variants.find_or_add(&b);
            });
            state.comparisons.previous_save = PreviousSave::Hidden;
            state.tab = Tab::SUMMARY;
        }
        Some(Request::Export) => {
            let name = files::name(&state.workspace.project.source.with_extension("tune.html"));
            overlay::ask(state, Question::ResultsFile, &name);
        }
        Some(Request::Filter) => {
            let current = state.sweep.filter_text().to_owned();
            overlay::ask(state, Question::Filter, &current);
        }
        None => {}
    }
}

fn keep(state: &mut State, variant: &Variant) {
    state.edit_variants(|variants| variants.b = variants.find_or_add(variant));
    if state.variants.b == 0 {
        return state.say("that is the base as it stands");
    }
    let (export, save) = (state.key(action::Action::Export), state.key(action::Action::Save));
    state.say(format!("kept as {}; {export} exports it, {save} saves it", state.variants.selected().name));
}

impl SweepPane {
    /// Does `action` in the tab, which is drawn in `area`. Gives what it asks of the rest of the screen.
    pub(super) fn act(&mut self, action: Action, area: Rect) -> Option<Request> {
        let panels = Panels::of(self, area);
        match action {
            Action::Move(step) => self.cursor.step(step, table::viewport(self, panels.table.unwrap_or_default())),
            Action::SortLeft | Action::SortRight => {
                let columns = Column::all(&self.sweep);
                let step = if action == Action::SortRight { 1 } else { columns.len() - 1 };
                let here = columns.iter().position(|&column| column == self.sort.column).unwrap_or(0);
                self.sort_by(columns[(here + step) % columns.len()]);
            }
            Action::Reverse => self.sort_by(self.sort.column),
            Action::NextChart => self.chart = Chart::after(self.chart, panels.is_split()),
            Action::NextPair => {
                self.heat_map_turns += 1;
                self.chart = Some(Chart::Heat);
            }
            Action::Mark => self.toggle_mark(),
            Action::Diff => return self.diff_request(),
            Action::Keep => return self.current().map(|row| Request::Keep(self.variant_of(row))),
            Action::KeepWinner => return self.winner().map(Request::Keep),
            Action::Export => return self.sweep().map(|_| Request::Export),
            Action::Filter => return Some(Request::Filter),
        }
        None
    }

    /// A click on a heading sorts, and one on a row moves there.
    pub fn click(&mut self, area: Rect, point: Position) {
        let Some(area) = Panels::of(self, area).table else { return };
        let viewport = table::viewport(self, area);
        if let Some(row) = self.cursor.row_at(point, table::body(area), viewport) {
            self.cursor.go_to(row, viewport);
        } else if area.contains(point)
            && let Some(column) = table::fit(self, area.width).key_at((point.x - area.x).into())
        {
            self.sort_by(column);
        }
    }

    fn toggle_mark(&mut self) {
        let Some(row) = self.current() else { return };
        let name = Some(row.name().to_owned());
        self.marked = if self.marked == name { None } else { name };
    }

    /// Side A is the marked row, or else the base.
    fn diff_request(&self) -> Option<Request> {
        let marked = self.marked.as_deref().and_then(|name| self.sweep.row(name));
        let a = marked.or(self.sweep.variants.first())?;
        Some(Request::Diff([self.variant_of(a), self.variant_of(self.current()?)]))
    }

    fn winner(&self) -> Option<Variant> {
        let best = self.sweep.winner()?;
        let settings = self.sweep.reduced.as_ref().map_or(&best.settings, |reduced| &reduced.settings);
        Some(self.variant("tuned", settings))
    }

    fn variant_of(&self, row: &Row) -> Variant {
        self.variant(row.name(), &row.settings)
    }

    fn variant(&self, name: &str, own: &Settings) -> Variant {
        Variant { launch: self.sweep.launch_keys.clone(), ..Variant::new(name, own.over(&self.sweep.base)) }
    }
}

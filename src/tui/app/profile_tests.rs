//! The code tabs with a real profile. The tasks are really done, and the GPU's answers come from a fixture.

use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{Event, KeyCode};
use expect_test::expect_file;
use ratatui::layout::Rect;

use super::layout::Areas;
use super::message::{GpuEvent, GpuOrder, GpuWork, Message, Operation};
use super::tasks::Task;
use super::tests::screen;
use super::update::update;
use super::{State, Tab};
use crate::asm::listing::Language;
use crate::engine::profile::fixture::Fixture;
use crate::options::Settings;
use crate::samples;
use crate::support::diagnostic::Error;
use crate::support::process::Cancel;
use crate::tui::config::Config;
use crate::tui::panes::code::{CodeComparison, Listings};

struct Tui {
    state: State,
    order: Option<GpuOrder>,
}

impl Tui {
    fn open(file: &str, settings: &str) -> Self {
        let workspace = Arc::new(samples::compile(file, settings).0);
        let config = Config { effect_map: false, ..Config::for_tests() };
        let mut tui =
            Self { state: State::new(workspace, Default::default(), config, Rect::new(0, 0, 160, 45)), order: None };
        tui.send(Message::Redraw);
        tui
    }

    /// Does the compiles and comparisons that the message calls for.
    fn send(&mut self, message: Message) {
        for operation in update(&mut self.state, message) {
            if let Operation::Gpu(order) = operation {
                self.order = Some(order);
            }
        }
        let (workspace, cancel) = (self.state.workspace.clone(), Cancel::default());
        match self.state.wanted_tasks().into_iter().find(|task| matches!(task, Task::Compile { .. } | Task::Compare(_)))
        {
            Some(Task::Compile { epoch, own }) => {
                let result = workspace.compile(&own, &cancel);
                self.send(Message::Compiled { epoch, own, result, took: Duration::ZERO });
            }
            Some(Task::Compare(id)) => {
                let sides = self.state.wanted_sides();
                let sass = Listings::read(&workspace, &sides, Language::Sass, &cancel);
                self.send(Message::Compared(id, CodeComparison::new(&workspace, sides, Some(sass), None).into()));
            }
            _ => {}
        }
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.send(Message::Input(Event::Key(KeyCode::Char(key).into())));
        }
        self
    }

    /// Answers the order for a profile, with the stalls alone or with the counts too.
    fn answer(&mut self, fixture: &str, is_counted: bool) -> &mut Self {
        let Some(GpuOrder { workspace, work: GpuWork::Profile { id, sides }, .. }) = &self.order else { panic!() };
        let prepare = |(variant, compiled): &(_, _)| workspace.prepare_compiled(variant, Ok(Clone::clone(compiled)));
        let profiles =
            Fixture::read(fixture).profiles_of(workspace, &Vec::from_iter(sides.iter().map(prepare)), is_counted);
        let event = match is_counted {
            true => GpuEvent::ProfileEnded(id.clone(), Ok(profiles)),
            false => GpuEvent::StallsSampled(id.clone(), profiles),
        };
        self.send(Message::Gpu(event.into()));
        self
    }

    fn fail(&mut self, error: Error) -> &mut Self {
        let Some(GpuOrder { work: GpuWork::Profile { id, .. }, .. }) = self.order.take() else { panic!() };
        self.send(Message::Gpu(GpuEvent::ProfileEnded(id, Err(error)).into()));
        self
    }

    /// The open tab and the status line.
    fn picture(&self) -> String {
        let areas = Areas::of(&self.state);
        let lines = [screen(&self.state, areas.tab_content()), screen(&self.state, areas.status)].concat();
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.picture().contains(text), "no `{text}` in\n{}", self.picture());
        self
    }

    #[track_caller]
    fn lacks(&mut self, text: &str) -> &mut Self {
        assert!(!self.picture().contains(text), "`{text}` in\n{}", self.picture());
        self
    }

    fn matches(&mut self, name: &str) -> &mut Self {
        expect_file![format!("../../../tests/expected/profile/tui_{name}.txt")].assert_eq(&self.picture());
        self
    }

    fn own_settings(&self) -> Settings {
        self.state.variants.selected().settings.clone()
    }
}

fn direct_against_tiled() -> Tui {
    let mut tui = Tui::open("transpose.cu", "");
    tui.press(">W").answer("transpose", true);
    tui
}

#[test]
fn the_summary_the_sass_and_the_source_show_the_profile() {
    let mut tui = direct_against_tiled();
    tui.matches("summary");
    tui.press("22z!").matches("finding");
    tui.press("###%").matches("by_time");
    tui.press("4").matches("source");
    tui.send(Message::Input(Event::Resize(80, 24)));
    tui.press("2#%}").matches("small");
}

#[test]
fn keys_go_round_the_findings_and_the_hottest() {
    let mut tui = direct_against_tiled();
    tui.press("!").shows("bank-conflict in tiled").shows("16,777,216 wavefronts (524,288 ideal)");
    tui.press("!").shows("uncoalesced in base").shows("16,777,216 sectors (2,097,152 ideal)");
    tui.press("!").shows("bank-conflict in tiled");
    tui.press("2g}").shows("short_scoreboard: waits for LDS");
    tui.press("}").shows("drain: waits for STG").press("{").shows("waits for LDS");
    tui.press("4g}");
    assert_eq!(tui.state.code.places_under_cursor(crate::tui::panes::code::Tab::Source)[0].1, 11);
}

#[test]
fn a_profile_without_findings_says_so_on_a_heading_after_one_with_findings() {
    let mut tui = direct_against_tiled();
    tui.press("!W").answer("transpose", false);
    tui.press("%g!").shows("there are no findings");
}

#[test]
fn no_key_fails_on_a_profile_at_any_size() {
    let mut tui = direct_against_tiled();
    let keys: Vec<_> = "12345%%##}{!][jkgGdsfo .zc".chars().collect();
    let mut random = fastrand::Rng::with_seed(1);
    tui.press("22");
    for step in 0..1500 {
        if step % 50 == 0 {
            tui.send(Message::Input(Event::Resize(random.u16(20..260), random.u16(5..70))));
        }
        tui.press(&keys[random.usize(..keys.len())].to_string()).picture();
    }
    assert!(tui.state.code.profile().is_some());
}

#[test]
fn a_profile_shows_only_beside_the_code_that_it_is_of() {
    let mut tui = direct_against_tiled();
    tui.shows("tiled takes")
        .press(">")
        .lacks("takes")
        .press("}")
        .shows("there is no profile of this code; W takes one");
    tui.press("<").shows("tiled takes");
    // It arrives when the user has moved on.
    tui.press(">W<").answer("transpose", true).lacks("padded takes").press(">").shows("padded takes");
    tui.send(Message::Reopened { workspace: Some(tui.state.saved.clone()), error: None, has_edits: true });
    tui.lacks("takes");
}

#[test]
fn the_stalls_come_first_and_stay_if_counting_is_stopped() {
    let mut tui = Tui::open("transpose.cu", "");
    tui.press(">W").answer("transpose", false).shows("By stall reason").shows("Findings wait for the counts");
    tui.press("b").shows("a profile is running; W stops it").press("W");
    assert!(tui.order.as_ref().unwrap().cancel.is_cancelled());
    tui.fail(Error::cancelled()).shows("By stall reason").shows("Findings are unknown");
}

#[test]
fn without_permission_the_cause_is_shown_and_the_rest_works() {
    let mut tui = Tui::open("transpose.cu", "");
    tui.press(">W").fail(Error::missing("cannot profile: no permission")).shows("no permission").shows("SASS changed");
    tui.press("b");
    assert!(matches!(tui.order, Some(GpuOrder { work: GpuWork::Benchmark { .. }, .. })));
}

#[test]
fn one_key_tries_the_lever_of_a_finding() {
    let mut tui = Tui::open("profile/planted.cu", "kernel=loads_singly");
    tui.press("W").answer("loads_singly", true).shows("Try unroll.69=4, with X").press("X");
    assert_eq!((tui.state.variants.a, tui.own_settings()), (0, Settings::of("unroll.69=4")));
    tui.lacks("Findings").shows("SASS changed");
    direct_against_tiled().press("X").shows("B has no finding that a setting would cure");
}

#[test]
fn the_loop_under_the_cursor_is_unrolled_step_by_step() {
    let mut tui = Tui::open("nbody.cu", "");
    tui.press("44g+").shows("the cursor is in no loop of nbody.cu");
    tui.press(&"j".repeat(9)).press("+").shows("unroll.9 = 1: for (int base");
    tui.press("jjjj++");
    assert_eq!(tui.own_settings(), Settings::of("unroll.9=1 unroll.12=2"));
    tui.send(Message::Input(Event::Key(KeyCode::Enter.into())));
    assert_eq!(tui.state.tab, Tab::SASS);
    tui.press("--").shows("unroll.12 is unset");
    assert_eq!(tui.own_settings(), Settings::of("unroll.9=1"));

    // The count that the source has is where it starts.
    let mut tui = Tui::open("profile/planted.cu", "kernel=branches");
    tui.press("44g").press(&"j".repeat(17)).press("+").shows("unroll.18 = 8");
}

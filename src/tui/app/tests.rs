//! The state under thousands of random keys, clicks and resizes, while tasks finish and fail in any order.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::backend::TestBackend;
use ratatui::layout::Rect;

use super::layout::Areas;
use super::message::{GpuEvent, Message, Operation};
use super::tasks::Task;
use super::update::update;
use super::view::view;
use super::{State, runtime};
use crate::asm::listing::Language;
use crate::bench::{self, Method};
use crate::engine::diff::Side;
use crate::engine::{Compiled, Workspace};
use crate::options::Settings;
use crate::project::Project;
use crate::samples;
use crate::support::diagnostic::Error;
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;
use crate::tui::config::Config;
use crate::tui::panes::code::{CodeComparison, Listings};
use crate::tui::panes::timing::{TimedVariant, Timings};
use crate::tui::panes::variants;

/// Stands in for the runtime. Its builds are one real build, with an instruction count that tells their settings.
pub(super) struct World {
    random: fastrand::Rng,
    real: Compiled,
    /// These are the real build's SASS alone, and against itself.
    sass: [Arc<Listings>; 2],
    under_way: Vec<Message>,
}

fn signature(settings: &Settings) -> u32 {
    let mut hasher = DefaultHasher::new();
    settings.hash(&mut hasher);
    100_000 + (hasher.finish() % 900_000) as u32
}

impl World {
    pub(super) fn new(seed: u64) -> (Self, State) {
        let (workspace, real) = samples::compile("saxpy.cu", "");
        let side = Side::new(&workspace, &real, real.kernels()[0], String::new());
        let read = |sides| Listings::read(&workspace, &vec![side.clone(); sides], Language::Sass, &Cancel::default());
        let sass = [1, 2].map(|sides| read(sides).unwrap());
        let state = State::new(workspace.into(), Default::default(), Config::for_tests(), Rect::new(0, 0, 200, 40));
        (Self { random: fastrand::Rng::with_seed(seed), real, sass, under_way: vec![] }, state)
    }

    fn input(&mut self, state: &State) -> Event {
        let random = &mut self.random;
        match random.u8(..100) {
            0..2 => Event::Resize(random.u16(..260), random.u16(..70)),
            2..4 => Event::Resize(200, 40),
            4..12 => Event::Mouse(MouseEvent {
                kind: [MouseEventKind::Down(MouseButton::Left), MouseEventKind::ScrollDown, MouseEventKind::ScrollUp]
                    [random.usize(..3)],
                column: random.u16(..=state.size.width),
                row: random.u16(..=state.size.height),
                modifiers: KeyModifiers::NONE,
            }),
            12..14 => Event::Paste(["-DN=3", "nvcc -O3 -G", "漢\t\x1b[2J\n=", "raw.ptxas='"][random.usize(..4)].into()),
            14..40 if state.overlay.is_some() => Event::Key([KeyCode::Esc, KeyCode::Enter][random.usize(..2)].into()),
            14..24 => Event::Key([KeyCode::Esc, KeyCode::Char(' '), KeyCode::Down][random.usize(..3)].into()),
            _ => {
                let keys: Vec<_> = state.config.keymap.bindings.iter().flat_map(|binding| &binding.keys).collect();
                let key = keys[random.usize(..keys.len())];
                Event::Key(KeyEvent::new(key.code, key.held))
            }
        }
    }

    /// A task that goes badly fails to compile, or compares without the SASS.
    pub(super) fn answer(&self, state: &State, task: Task, goes_well: bool) -> Message {
        match task {
            Task::Compile { epoch, own } => {
                let (settings, mut build) = (own.over(&state.workspace.base), (*self.real.build).clone());
                build.module.kernels[0].instructions = signature(&settings);
                build.module.kernels[0].code_hash = ContentHash::of(&signature(&settings));
                let compiled = Compiled { settings, build: build.into(), ..self.real.clone() };
                let result = if goes_well { Ok(compiled) } else { Err(Error::failed("broken \x1b[2J")) };
                Message::Compiled { epoch, own, result, took: Duration::ZERO }
            }
            Task::Compare(id) => {
                let sides = state.wanted_sides();
                let sass = goes_well.then(|| Ok(self.sass[sides.len() - 1].clone()));
                Message::Compared(id, CodeComparison::new(&state.workspace, sides, sass, None).into())
            }
            Task::Outline(id) => Message::Outlined(id, runtime::outline(&state.workspace, &Settings::default())),
            Task::CheckMacros(check) => Message::MacrosChecked(check, vec![]),
            Task::PlanLaunch(query) => {
                let key = ContentHash::of(&query.compiled.settings);
                Message::LaunchPlanned(query, Ok(key))
            }
        }
    }

    pub(super) fn finish_tasks(&self, state: &mut State) {
        while let Some(task) = state.wanted_tasks().into_iter().next() {
            let answer = self.answer(state, task, true);
            update(state, answer);
        }
    }

    fn perform(&mut self, state: &State, operation: Operation) {
        let with_text = |text| {
            let project = Project::parse(&state.saved.project.file, text)?;
            Ok(Workspace::of(state.saved.machine.clone(), project, state.saved.opening.clone())?.into())
        };
        let message = match operation {
            Operation::SaveVariants(seen, edits) => {
                Message::VariantsSaved(seen.project.edited(&edits).and_then(with_text))
            }
            Operation::WriteProject(text) => Message::ProjectWritten(with_text(text)),
            Operation::Gpu(_) => Message::Gpu(GpuEvent::BenchmarkEnded(Ok(timings(state))).into()),
            Operation::Edit(_) | Operation::Refresh => {
                Message::Reopened { workspace: Some(state.saved.clone()), error: None, has_edits: true }
            }
            _ => return,
        };
        self.under_way.push(message);
    }
}

/// Each variant that has compiled takes as many microseconds as its signature.
fn timings(state: &State) -> Timings {
    simulated_timings(
        state,
        |row| signature(&state.variants.settings(row)).to_string(),
        |name| Ok(name.parse().unwrap()),
    )
}

fn simulated_timings(
    state: &State,
    name_of: impl Fn(usize) -> String,
    time_of: impl Fn(&str) -> Result<f64, bench::Status> + Send + 'static,
) -> Timings {
    let (mut candidates, mut timed_variants) = (Vec::new(), Vec::new());
    for row in (0..state.variants.rows.len()).filter(|&row| state.current_kernel(row).is_some()).take(4) {
        let key = ContentHash::of(&state.variants.settings(row));
        candidates.push(bench::simulated::candidate(&name_of(row), 1));
        timed_variants.push(TimedVariant::new(&state.variants.rows[row].variant, Ok(key)));
    }
    let mut session = bench::simulated::session(time_of);
    let method = Method { time_limit: Some(Duration::from_millis(1)), ..Method::default() };
    let comparison = bench::compare(&mut session, &candidates, &method, &mut |_| {}, &Cancel::default()).unwrap();
    Timings { comparison, timed_variants }
}

pub(super) fn screen(state: &State, area: Rect) -> Vec<String> {
    let mut terminal = ratatui::Terminal::new(TestBackend::new(state.size.width, state.size.height)).unwrap();
    let buffer = terminal.draw(|frame| view(state, frame)).unwrap().buffer;
    assert!(buffer.content.iter().all(|cell| !cell.symbol().contains(char::is_control)));
    area.rows().map(|line| line.positions().map(|at| buffer[at].symbol()).collect()).collect()
}

/// Every figure and time in the table is that of its row's settings. Gives how many figures and times there were.
fn check(state: &State) -> (usize, usize) {
    let areas = Areas::of(state);
    let lines = screen(state, areas.variant_rows());
    let (mut figures, mut times) = (0, 0);
    for (line, row) in lines.iter().zip(variants::visible_rows(state, &areas)).filter(|_| state.overlay.is_none()) {
        let expected = signature(&state.variants.settings(row)).to_string();
        for figure in line.split(' ').filter(|word| word.len() == 6 && word.bytes().all(|b| b.is_ascii_digit())) {
            assert_eq!(figure, expected, "{line}");
            figures += 1;
        }
        if let Some(result) = state.timing.result_of(row) {
            assert_eq!(result.name, expected, "{line}");
            times += 1;
        }
    }
    (figures, times)
}

#[test]
fn random_use_never_panics_and_never_shows_a_result_under_other_settings() {
    let (mut figures, mut times) = (0, 0);
    for seed in 0..8 {
        let (mut world, mut state) = World::new(seed);
        for _ in 0..500 {
            let mut messages = vec![Message::Input(world.input(&state))];
            while !world.under_way.is_empty() && world.random.u8(..3) > 0 {
                messages.push(world.under_way.swap_remove(world.random.usize(..world.under_way.len())));
            }
            for message in messages {
                for operation in update(&mut state, message) {
                    world.perform(&state, operation);
                }
            }
            for task in state.wanted_tasks().into_iter().take(2) {
                let goes_well = world.random.u8(..6) > 0;
                let answer = world.answer(&state, task, goes_well);
                world.under_way.push(answer);
            }
            let (more_figures, more_times) = check(&state);
            figures += more_figures;
            times += more_times;
        }
    }
    assert!(figures > 1000 && times > 20, "only {figures} figures and {times} times were checked");
}

#[test]
fn the_sass_on_the_screen_is_finished_after_a_move_to_a_variant_that_does_not_compile() {
    let (world, mut state) = World::new(0);
    let answer_first_task = |state: &mut State, goes_well| {
        let answer = world.answer(state, state.wanted_tasks().remove(0), goes_well);
        update(state, answer);
    };
    let shows = |state: &State, text| screen(state, state.size).concat().contains(text);
    answer_first_task(&mut state, true);
    answer_first_task(&mut state, false);
    update(&mut state, Message::Input(Event::Key(KeyCode::Char(' ').into())));
    answer_first_task(&mut state, false);
    assert!(shows(&state, "broken") && shows(&state, "waiting for the SASS"));
    answer_first_task(&mut state, true);
    assert!(shows(&state, "Opcodes") && shows(&state, "old: the last that compiled"));
    assert!(!shows(&state, "waiting for the SASS"));
}

#[test]
fn a_save_that_is_reported_twice_leaves_the_answer_to_a_key() {
    let (_, mut state) = World::new(0);
    let report = |state: &mut State, mistake: &str| {
        let (workspace, error) = (Some(state.saved.clone()), Some(Error::input(mistake)));
        update(state, Message::Reopened { workspace, error, has_edits: false });
        screen(state, state.size).concat()
    };
    report(&mut state, "first mistake");
    update(&mut state, Message::Input(Event::Key(KeyCode::Char('w').into())));
    assert!(report(&mut state, "first mistake").contains("not saved"));
    assert!(!report(&mut state, "second mistake").contains("not saved"));
}

#[test]
fn after_a_benchmark_the_status_line_says_who_won_for_as_long_as_that_holds() {
    let (world, mut state) = World::new(0);
    state.config.effect_map = false;
    let press = |state: &mut State, keys: &str| {
        for key in keys.chars() {
            update(state, Message::Input(Event::Key(KeyCode::Char(key).into())));
            world.finish_tasks(state);
        }
        screen(state, Areas::of(state).status).concat().trim().to_owned()
    };
    let benchmark = |state: &mut State, base_us: f64| {
        press(state, "b");
        let time_of = move |name: &str| match name {
            "base" => Ok(base_us),
            "v1" => Ok(120.0),
            _ => Err(bench::Status::Wrong),
        };
        let timings = simulated_timings(state, |row| state.variants.rows[row].variant.name.clone(), time_of);
        update(state, Message::Gpu(GpuEvent::BenchmarkEnded(Ok(timings)).into()));
        press(state, "")
    };
    press(&mut state, "k <j <<");
    assert!(
        benchmark(&mut state, 110.0)
            .starts_with("› no variant is clearly faster than base; 1 did not work · base: 110")
    );
    let line = benchmark(&mut state, 240.0);
    assert!(line.starts_with("› v1 wins: 120 µs, 2.00× faster; 1 did not work · base: 240 µs"), "{line}");
    assert!(press(&mut state, ">").contains(" · it wins"));
    assert!(press(&mut state, "j <").starts_with("› base: 240 µs"), "v1 is no longer what was timed");

    let sweep = serde_json::from_str(include_str!("../../../tests/cases/sweep_format_1.json")).unwrap();
    update(&mut state, Message::Gpu(GpuEvent::SweepEnded(Ok(sweep)).into()));
    let line = press(&mut state, "");
    assert!(line.starts_with("› tuned: ") && line.contains("faster than base"), "{line}");
    assert!(!press(&mut state, "7").contains("240 µs"), "the benchmark is not the sweep's result");
    assert!(press(&mut state, "1").starts_with("› base: 240 µs"));
}

/// Runs again inside a pseudo-terminal, where it takes the terminal over and panics on another thread.
#[test]
fn a_panic_gives_the_terminal_back_and_leaves_no_temporary_file() {
    const INSIDE: &str = "WARPDIAL_TEST_PANIC";
    if std::env::var_os(INSIDE).is_some() {
        let _held =
            (crate::tui::terminal::Terminal::open(true).unwrap(), crate::support::process::scratch::folder().unwrap());
        let _ = std::thread::spawn(|| panic!("on purpose")).join();
    }
    let temporary = tempfile::tempdir().unwrap();
    let mut command = portable_pty::CommandBuilder::new(std::env::current_exe().unwrap());
    command.args(["a_panic_gives_the_terminal_back", "--nocapture"]);
    command.env(INSIDE, "1");
    command.env("TMPDIR", temporary.path());
    let pty = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
    let mut child = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);
    let output = std::io::read_to_string(pty.master.try_clone_reader().unwrap()).unwrap();
    let (_, restored) = output.split_once("\x1b[?1049l").unwrap();
    assert!(restored.contains("on purpose"), "{output}");
    assert!(format!("{:?}", pty.master.get_termios().unwrap().local_flags).contains("ICANON"));
    assert_eq!((child.wait().unwrap().exit_code(), std::fs::read_dir(&temporary).unwrap().count()), (101, 0));
}

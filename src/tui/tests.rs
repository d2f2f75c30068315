//! The state under thousands of random keys, clicks and resizes, while jobs finish and fail in any order.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::backend::TestBackend;

use super::code::{Comparison, Side};
use super::config::Config;
use super::gpu::{News, Timings, subject};
use super::jobs::Job;
use super::layout::Areas;
use super::message::{Effect, Msg};
use super::state::{Progress, State};
use super::theme::Depth;
use super::update::update;
use super::view::view;
use crate::bench::{self, Method};
use crate::engine::{Compiled, Machine, Opening, Workspace};
use crate::options::Settings;
use crate::project::Project;
use crate::support::diagnostic::Error;
use crate::support::process::Cancel;

/// Stands in for the runtime. Its builds are one real build, with an instruction count that tells their settings.
struct World {
    random: fastrand::Rng,
    real: Compiled,
    sass: Arc<str>,
    under_way: Vec<Msg>,
}

fn signature(settings: &Settings) -> u32 {
    let mut hasher = DefaultHasher::new();
    settings.hash(&mut hasher);
    100_000 + (hasher.finish() % 900_000) as u32
}

impl World {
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

    fn start(&mut self, state: &State, job: Job) {
        let message = match job {
            Job::Compile { epoch, own } => {
                let (settings, mut build) = (own.over(&state.workspace.base), (*self.real.build).clone());
                build.module.kernels[0].instructions = signature(&settings);
                build.module.kernels[0].code_hash = crate::support::hash::ContentHash::of(&signature(&settings));
                let compiled = Compiled { settings, build: build.into(), ..self.real.clone() };
                let result = if self.random.u8(..6) == 0 { Err(Error::failed("broken \x1b[2J")) } else { Ok(compiled) };
                Msg::Compiled { epoch, own, result, source: None, took: Duration::ZERO }
            }
            Job::Compare(pair) => {
                let sass = self.random.bool().then(|| self.sass.clone());
                let progress = if sass.is_some() { Progress::Whole } else { Progress::AwaitingSass };
                let mut sides = state.pair_sides().into_iter().map(|(side, _)| Side { sass: sass.clone(), ..side });
                Msg::Compared(pair, Comparison::prepare(sides.next().unwrap(), sides.next()).into(), progress)
            }
        };
        self.under_way.push(message);
    }

    fn perform(&mut self, state: &State, effect: Effect) {
        let message = match effect {
            Effect::Write { text, with_variants } => {
                let project = Project::parse(&state.saved.project.file, text).unwrap();
                Msg::Written {
                    saved: Workspace::of(state.saved.machine.clone(), project, Opening::default()),
                    with_variants,
                }
            }
            Effect::Gpu(_) => Msg::Gpu(News::Timed(Ok(timings(state))).into()),
            Effect::Edit(..) | Effect::Repaint => Msg::Changed(Ok((*state.saved).clone())),
            _ => return,
        };
        self.under_way.push(message);
    }
}

/// Each variant that has compiled takes as many microseconds as its signature.
fn timings(state: &State) -> Timings {
    let rows: Vec<_> =
        (0..state.variants.rows.len()).filter_map(|row| Some((row, state.aimed_variant(row)?))).take(4).collect();
    let candidates: Vec<_> =
        rows.iter().map(|(_, c)| bench::simulated::candidate(&signature(&c.settings).to_string(), 1)).collect();
    let mut session = bench::simulated::session(|name| Ok(name.parse().unwrap()));
    let method = Method { time_limit: Some(Duration::from_millis(1)), ..Method::default() };
    let comparison = bench::compare(&mut session, &candidates, &method, &mut |_| {}, &Cancel::default()).unwrap();
    let subject = |(row, compiled): &(usize, Compiled)| {
        subject(&state.variants.rows[*row].variant.settings, &state.workspace.candidate("", compiled))
    };
    Timings { comparison, subjects: rows.iter().map(subject).collect() }
}

/// Every figure in the table is that of its row's settings. Gives how many there were.
fn check(state: &State) -> usize {
    let mut terminal = ratatui::Terminal::new(TestBackend::new(state.size.width, state.size.height)).unwrap();
    let buffer = terminal.draw(|frame| view(state, frame)).unwrap().buffer;
    assert!(buffer.content.iter().all(|cell| !cell.symbol().contains(char::is_control)));
    let mut seen = 0;
    let lines = Areas::of(state).table_rows().rows().zip(state.table.top..state.variants.rows.len());
    for (line, row) in lines.filter(|_| state.overlay.is_none()) {
        let expected = signature(&state.variants.settings(row)).to_string();
        let text: String = line.positions().map(|at| buffer[at].symbol()).collect();
        for figure in text.split(' ').filter(|word| word.len() == 6 && word.bytes().all(|b| b.is_ascii_digit())) {
            assert_eq!(figure, expected, "{text}");
            seen += 1;
        }
        assert!(state.outcome(row).is_none_or(|outcome| outcome.name == expected), "{text}");
    }
    seen
}

#[test]
fn random_use_never_panics_and_never_shows_a_result_under_other_settings() {
    let machine = Machine::for_tests();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/examples/saxpy.cu");
    let workspace = Workspace::open(machine, file.as_ref(), Opening::default()).unwrap();
    let real = workspace.compile(&Settings::default(), &Cancel::default()).unwrap();
    let sass = workspace.machine.compiler.sass(&real.build, None, &Cancel::default()).unwrap();
    let mut figures = 0;
    for seed in 0..8 {
        let mut world =
            World { random: fastrand::Rng::with_seed(seed), real: real.clone(), sass: sass.clone(), under_way: vec![] };
        let config = Config::parse("", Depth::Full).unwrap();
        let mut state =
            State::new(workspace.clone(), Default::default(), config, ratatui::layout::Rect::new(0, 0, 200, 40));
        for _ in 0..500 {
            let mut messages = vec![Msg::Input(world.input(&state))];
            while !world.under_way.is_empty() && world.random.u8(..3) > 0 {
                messages.push(world.under_way.swap_remove(world.random.usize(..world.under_way.len())));
            }
            for message in messages {
                update(&mut state, message).into_iter().for_each(|effect| world.perform(&state, effect));
            }
            state.wanted().into_iter().take(2).for_each(|job| world.start(&state, job));
            figures += check(&state);
        }
    }
    assert!(figures > 1000, "only {figures} figures were checked");
}

/// Runs again inside a pseudo-terminal, where it takes the terminal over and panics on another thread.
#[test]
fn a_panic_gives_the_terminal_back_and_leaves_no_temporary_file() {
    const INSIDE: &str = "WARPDIAL_TEST_PANIC";
    if std::env::var_os(INSIDE).is_some() {
        let _held =
            (super::terminal::Terminal::open(true).unwrap(), crate::support::process::scratch::folder().unwrap());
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

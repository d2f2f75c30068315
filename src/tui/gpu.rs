//! The TUI's side of the GPU: live readings, and one thread that benchmarks and tunes with a warm process.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::message::Msg;
use super::runtime::Post;
use crate::bench::{Candidate, Comparison, Method, Mode, Progress, Session};
use crate::engine::sweep::{self, Dimension, Sweep};
use crate::engine::{Workspace, measure};
use crate::gpu::{self, Device, Reading, Sensor};
use crate::options::Settings;
use crate::project::Variant;
use crate::support::diagnostic::{Error, Result};
use crate::support::process::Cancel;

const READING_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Gpu {
    /// Unknown until the driver has answered.
    pub device: Option<Result<Device>>,
    pub reading: Reading,
    pub mode: Mode,
    pub running: Option<Running>,
    pub timings: Option<Timings>,
    /// For each variant, which of the timings is still of its code and launch.
    pub current: Vec<Option<usize>>,
}

pub struct Running {
    pub is_sweep: bool,
    pub cancel: Cancel,
    pub step: String,
}

pub struct Timings {
    pub comparison: Comparison,
    /// What each outcome is of.
    pub subjects: Vec<Subject>,
}

/// A variant's own settings, and what identifies its code and launch or why it has none.
pub type Subject = (Settings, Result<String>);

pub fn subject(own: &Settings, candidate: &Result<Candidate>) -> Subject {
    (own.clone(), candidate.as_ref().map(|candidate| candidate.key.clone()).map_err(Error::clone))
}

pub enum Work {
    Bench(Vec<Variant>),
    /// Without a GPU to run on, it ranks by registers, spills and occupancy.
    Sweep {
        axes: Vec<Dimension>,
        run: bool,
    },
}

pub struct Order {
    pub workspace: Arc<Workspace>,
    pub work: Work,
    pub mode: Mode,
    pub cancel: Cancel,
}

pub enum News {
    Found(Result<Device>),
    Read(Reading),
    Step(String),
    Timed(Result<Timings>),
    Swept(sweep::Event),
    SweepEnded(Result<Sweep>),
    /// The one that was saved last for this source.
    LastSweep(Result<Sweep>),
}

pub fn start(wanted: Option<String>, source: PathBuf, post: Post) -> Sender<Order> {
    let (orders, list) = crossbeam_channel::unbounded::<Order>();
    let tell = move |news: News| post.send(Msg::Gpu(news.into()));
    let (choice, report) = (wanted.clone(), tell.clone());
    std::thread::spawn(move || keep_reading(choice.as_deref(), &report));
    std::thread::spawn(move || {
        sweep::saved::list(Some(&source)).iter().take(1).for_each(|path| tell(News::LastSweep(Sweep::read(path))));
        let mut session = None;
        for order in list {
            let mut warm = || match session.take() {
                Some(warm) => Ok(warm),
                None => Session::start(wanted.as_deref()),
            };
            let method = Method { mode: order.mode, ..Method::default() };
            match &order.work {
                Work::Bench(variants) => {
                    let timed = warm().and_then(|warm| bench(&order, variants, session.insert(warm), &method, &tell));
                    tell(News::Timed(timed));
                }
                Work::Sweep { axes, run } => {
                    let swept = run.then(&mut warm).transpose().and_then(|warm| {
                        let warm = warm.map(|warm| session.insert(warm));
                        sweep(&order, axes, warm, method, &tell)
                    });
                    tell(News::SweepEnded(swept));
                }
            }
        }
    });
    orders
}

fn bench(
    order: &Order,
    variants: &[Variant],
    session: &mut Session,
    method: &Method,
    tell: &impl Fn(News),
) -> Result<Timings> {
    let entrants = order.workspace.line_up(variants, &order.cancel)?;
    let mut progress = |step: Progress| tell(News::Step(step.to_string()));
    let comparison = measure::time(&entrants, session, method, &mut progress, &order.cancel)?;
    let subjects = entrants.iter().map(|entrant| subject(&entrant.variant.settings, &entrant.candidate)).collect();
    Ok(Timings { comparison, subjects })
}

fn sweep(
    order: &Order,
    axes: &[Dimension],
    session: Option<&mut Session>,
    method: Method,
    tell: &(impl Fn(News) + Sync),
) -> Result<Sweep> {
    let options = sweep::Options { method, format_diff: Some(crate::report::sweep::diff), ..Default::default() };
    let tuner = sweep::Tuner::new(&order.workspace, axes.into(), options)?;
    let mut sweep = tuner.run(session, &order.cancel, &|event| tell(News::Swept(event)))?;
    sweep.keep();
    Ok(sweep)
}

fn keep_reading(wanted: Option<&str>, tell: &impl Fn(News)) {
    let device = gpu::choose(wanted);
    tell(News::Found(device.clone()));
    let Some(sensor) = device.ok().as_ref().and_then(Sensor::open) else { return };
    let mut shown = None;
    loop {
        let reading = sensor.read();
        let now = Some((reading.to_string(), reading.throttles.clone()));
        if std::mem::replace(&mut shown, now) != shown {
            tell(News::Read(reading));
        }
        std::thread::sleep(READING_PERIOD);
    }
}

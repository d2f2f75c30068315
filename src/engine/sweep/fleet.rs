//! Finding the GPUs for a sweep, behind any number of commands. One that is still in a queue joins when it is through.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};

use crate::bench::Session;
use crate::engine::Machine;
use crate::gpu::{Device, Host};
use crate::support::diagnostic::{Cause, Diagnostic, Error, Result};
use crate::support::pool::{self, Priority};

/// As a value of `--gpu`, this names them all.
pub const ALL_GPUS: &str = "all";
/// The code of the warning that one of several GPUs has dropped out.
pub const GPU_FAILED: &str = "gpu-failed";
/// The others get this long after the first is through, so that a wrong model is mostly refused before any work.
const GRACE: Duration = Duration::from_secs(5);

/// The machines behind a sweep's commands.
pub struct Machines {
    /// There is at least one.
    pub ready: Vec<Machine>,
    /// These are still logging in, or in a queue that may wait for the GPUs of the others.
    late: Vec<Machine>,
    warnings: Vec<Diagnostic>,
}

impl Machines {
    pub fn one(machine: Machine) -> Self {
        Self { ready: vec![machine], late: vec![], warnings: vec![] }
    }

    /// Runs all their commands at once. One that leads to no GPU draws a warning, unless none does.
    pub fn reach(machines: Vec<Machine>) -> Result<Self> {
        let (sender, answers) = crossbeam_channel::unbounded();
        for (index, machine) in machines.iter().enumerate() {
            let (host, sender) = (machine.host.clone(), sender.clone());
            pool::spawn(Priority::Interactive, move || drop(sender.send((index, host.devices()))));
        }
        drop(sender);
        let (mut found, mut deadline) = (vec![None; machines.len()], None);
        while let Some((index, devices)) =
            deadline.map_or_else(|| answers.recv().ok(), |end| answers.recv_deadline(end).ok())
        {
            if devices.is_ok() {
                deadline.get_or_insert(Instant::now() + GRACE);
            }
            found[index] = Some(devices);
        }

        let (mut ready, mut late, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for (machine, devices) in machines.into_iter().zip(found) {
            match devices {
                Some(Ok(_)) => ready.push(machine),
                Some(Err(error)) if error.is_cancelled() => return Err(error),
                Some(Err(error)) => errors.push(error),
                None => late.push(machine),
            }
        }
        if ready.is_empty() {
            let diagnostics = errors.into_iter().flat_map(|error| error.diagnostics).collect();
            return Err(Error { cause: Cause::Missing, diagnostics });
        }
        Ok(Self { ready, late, warnings: errors.iter().map(left_out).collect() })
    }
}

/// The GPUs that a sweep is given. With none, it launches nothing.
#[derive(Default)]
pub struct Fleet {
    pub sessions: Vec<Session>,
    late: Vec<Late>,
    pub(super) warnings: Vec<Diagnostic>,
}

struct Late {
    command: String,
    sessions: Receiver<Result<Vec<Session>>>,
}

impl Fleet {
    pub fn of(sessions: Vec<Session>) -> Self {
        Self { sessions, ..Self::default() }
    }

    /// Starts on each of the `wanted` GPUs of each machine, or else on its first.
    pub fn start(machines: Machines, wanted: &[String]) -> Result<Self> {
        let mut chosen = Vec::new();
        for machine in &machines.ready {
            chosen.extend(choose(&machine.host, wanted)?.into_iter().map(|device| (&machine.host, device)));
        }
        let (first, mut cards) = (&chosen[0].1, HashSet::new());
        let mut fleet = Self { warnings: machines.warnings, ..Self::default() };
        for (_, device) in &chosen {
            require_model(first, device)?;
            if !cards.insert(&device.uuid) {
                let message =
                    format!("{} is named more than once, and its workers will disturb each other", device.uuid);
                fleet.warnings.push(Diagnostic::warning(message));
            }
        }
        for (host, device) in &chosen {
            fleet.sessions.push(open(host, device)?);
        }
        for machine in machines.late {
            fleet.late.push(Late::start(machine.host, wanted.into(), first.clone()));
        }
        Ok(fleet)
    }

    pub(super) fn has_several(&self) -> bool {
        self.sessions.len() + self.late.len() > 1
    }

    /// The sessions that have become ready since this was last asked.
    pub(super) fn take_sessions(&mut self) -> Vec<Session> {
        for late in std::mem::take(&mut self.late) {
            match late.sessions.try_recv() {
                Ok(Ok(sessions)) => self.sessions.extend(sessions),
                Ok(Err(error)) => self.warnings.push(left_out(&error)),
                Err(TryRecvError::Empty | TryRecvError::Disconnected) => self.late.push(late),
            }
        }
        std::mem::take(&mut self.sessions)
    }

    pub(super) fn stop_waiting(&mut self) {
        for Late { command, .. } in self.late.drain(..) {
            self.warnings.push(Diagnostic::note(format!("`{command}` did not get through in time to take any work")));
        }
    }
}

impl Late {
    fn start(host: Host, wanted: Vec<String>, first: Device) -> Self {
        let (command, (sender, sessions)) = (host.command().unwrap_or_default().into(), crossbeam_channel::bounded(1));
        let open_all = move || {
            let devices = choose(&host, &wanted)?;
            devices.iter().try_for_each(|device| require_model(&first, device))?;
            devices.iter().map(|device| open(&host, device)).collect()
        };
        pool::spawn(Priority::Interactive, move || drop(sender.send(open_all())));
        Self { command, sessions }
    }
}

fn choose(host: &Host, wanted: &[String]) -> Result<Vec<Device>> {
    match wanted {
        [] => Ok(vec![host.choose(None)?]),
        [all] if all == ALL_GPUS => host.devices(),
        _ => wanted.iter().map(|name| host.choose(Some(name))).collect(),
    }
}

fn open(host: &Host, device: &Device) -> Result<Session> {
    Session::open(host, Some(&device.index.to_string()))
}

fn require_model(first: &Device, other: &Device) -> Result<()> {
    if other.is_same_model_as(first) {
        return Ok(());
    }
    let [first, other] = [first, other].map(|gpu| format!("{} ({} SMs)", gpu.name, gpu.multiprocessors));
    Err(Error::input(format!(
        "one sweep cannot rank times of {first} and of {other}; name GPUs of one model with --gpu and --via"
    )))
}

fn left_out(error: &Error) -> Diagnostic {
    Diagnostic::warning(format!("one --via is left out, since {error}")).with_code(GPU_FAILED)
}

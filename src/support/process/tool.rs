//! Running a program to its end.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::child::{Deadline, Group, tail};
use super::{Cancel, Limits, Stop};
use crate::support::pool::RunningTool;
use crate::support::{files, text};

pub struct Output {
    pub success: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub time: Duration,
}

impl Output {
    /// Both streams as one text: NVIDIA's tools differ in where they print messages.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&[&self.stderr[..], &self.stdout].concat()).into_owned()
    }
}

/// Runs `command`, without a shell or a standard input. Death by a signal is a [`Stop`]; an exit status is not.
pub fn run(command: &mut Command, limits: Limits, cancel: &Cancel) -> Result<Output, Stop> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    tracing::info!("{}", text::shell_line(words.map(|word| word.to_string_lossy())));
    let _running = RunningTool::named(files::name(command.get_program().as_ref()));
    let (started, deadline) = (Instant::now(), Deadline::new(limits.time, cancel));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = Group::spawn(command, limits.memory_mb).map_err(Stop::Unstartable)?;
    let pipes = [group.child.stdout.take().map(OwnedFd::from), group.child.stderr.take().map(OwnedFd::from)];
    let mut pipes = pipes.map(|pipe| pipe.map(File::from));
    let mut streams = [Vec::new(), Vec::new()];
    let mut chunk = vec![0; 1 << 16];
    while pipes.iter().any(Option::is_some) {
        let ready = deadline.readable(pipes.each_ref().map(|pipe| pipe.as_ref().map_or(-1, File::as_raw_fd)))?;
        for (index, pipe) in pipes.iter_mut().enumerate().filter(|(index, _)| ready[*index]) {
            match pipe.as_mut().map(|file| file.read(&mut chunk)) {
                Some(Ok(n @ 1..)) => streams[index].extend_from_slice(&chunk[..n]),
                _ => *pipe = None,
            }
        }
    }
    let status = group.wait(&deadline)?;
    let [stdout, stderr] = streams;
    match status.code() {
        Some(code) => Ok(Output { success: code == 0, stdout, stderr, time: started.elapsed() }),
        None => Err(Stop::Died { status, said: tail(&stderr) }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, time: Duration, cancel: &Cancel) -> Result<Output, Stop> {
        run(Command::new("sh").args(["-c", script]), Limits { time, memory_mb: None }, cancel)
    }

    #[test]
    fn both_streams_and_the_status_come_back() {
        let script = "head -c 300000 /dev/zero; echo oops >&2; exit 3";
        let output = shell(script, Duration::from_secs(60), &Cancel::default()).unwrap();
        assert_eq!((output.success, output.stdout.len(), &output.stderr[..]), (false, 300_000, &b"oops\n"[..]));
    }

    #[test]
    fn a_child_is_stopped_by_its_limit_or_by_cancelling() {
        let cancel = Cancel::default();
        assert!(matches!(shell("sleep 600", Duration::from_millis(50), &cancel), Err(Stop::TimedOut(_))));
        cancel.cancel();
        assert!(matches!(shell("sleep 600", Duration::from_secs(600), &cancel), Err(Stop::Cancelled)));
    }
}

//! The host against workers that follow a script.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::*;
use crate::gpu::protocol::VERSION;
use crate::gpu::{Abort, Channel, Reading, stand_in};

/// A worker that gives these replies, whatever it is asked, and then no more.
struct Scripted(VecDeque<Reply>);

impl Channel for Scripted {
    fn send(&mut self, _: &Request, _: Duration, _: &Cancel) -> Result<(), Disconnect> {
        Ok(())
    }

    fn receive(&mut self, within: Duration, _: &Cancel) -> Result<Reply, Disconnect> {
        self.0.pop_front().ok_or(Stop::TimedOut(within).into())
    }
}

/// Each worker that the host starts greets, and then follows the next script. One more worker is a panic.
fn host_with(scripts: Vec<Vec<Reply>>, memo: &Path) -> Host {
    let scripts = Mutex::new(VecDeque::from(scripts));
    let host = Host::behind(move || {
        let script = scripts.lock().unwrap().pop_front().expect("no further worker is started");
        Scripted([Reply::Hello { version: VERSION }].into_iter().chain(script).collect())
    });
    Host { memo: Some(Cache::at(memo.into(), 1 << 30).into()), ..host }
}

fn one_device() -> Reply {
    Reply::Devices(Ok(Inventory::Devices(vec![stand_in::device()])))
}

#[test]
fn another_version_is_an_error_that_names_both() {
    let host = Host::behind(|| Scripted([Reply::Hello { version: VERSION + 1 }, Reply::Done].into()));
    let words = format!("version {} of warpdial's protocol, and this program version {VERSION}", VERSION + 1);
    assert!(host.devices().unwrap_err().message().contains(&words));
    let cleared = host.open(stand_in::device()).unwrap().clear(&Cancel::default());
    assert!(matches!(cleared, Err(Abort::Run(error)) if error.message().contains(&words)));
}

#[test]
fn a_worker_that_does_not_greet_is_not_believed() {
    let host = Host::behind(|| Scripted([one_device()].into()));
    assert!(host.devices().unwrap_err().message().contains("does not follow warpdial's protocol"));
}

#[test]
fn a_request_past_its_deadline_fails_and_the_next_gets_a_fresh_worker() {
    let memo = tempfile::tempdir().unwrap();
    let host = host_with(vec![vec![Reply::Done], vec![Reply::Done, Reply::BytesPerMicrosecond(2e6)]], memo.path());
    let mut context = host.open(stand_in::device()).unwrap();
    let Err(Abort::Workload(failure)) = context.copy_rate(&Cancel::default()) else { panic!() };
    assert_eq!(failure.message, "the driver gave no answer in 300 s");
    assert_eq!(context.copy_rate(&Cancel::default()).unwrap(), 2000.0);
}

#[test]
fn readings_come_from_a_worker_until_it_falls_silent() {
    let memo = tempfile::tempdir().unwrap();
    let reading = Reading { clock_mhz: Some(1980), ..Reading::default() };
    let host = host_with(vec![vec![Reply::Done, Reply::Reading(reading.clone())]], memo.path());
    let mut sensors = host.sensors(&stand_in::device()).unwrap();
    assert_eq!([sensors.read(), sensors.read()], [Some(reading), None]);
}

#[test]
fn the_target_is_asked_for_once() {
    let memo = tempfile::tempdir().unwrap();
    let host = host_with(vec![vec![Reply::Target(Some(Arch::sm(86)))]], memo.path());
    assert_eq!([host.find_attached_arch(), host.find_attached_arch()], [Some(Arch::sm(86)); 2]);
}

#[test]
fn the_lack_of_a_driver_is_remembered_for_compiles_until_a_listing_finds_one() {
    let memo = tempfile::tempdir().unwrap();
    let no_driver = vec![Reply::Target(None), Reply::Devices(Ok(Inventory::NoDriver))];
    let host = host_with(vec![no_driver, vec![one_device()]], memo.path());
    assert_eq!([host.find_attached_arch(), host.find_attached_arch()], [None; 2]);
    assert_eq!(host.devices().unwrap(), [stand_in::device()]);
    assert_eq!(host.find_attached_arch(), Some(stand_in::device().arch));
}

#[test]
fn a_driver_that_does_not_answer_is_asked_again() {
    let memo = tempfile::tempdir().unwrap();
    let host = host_with(vec![vec![], vec![one_device()]], memo.path());
    assert!(host.devices().unwrap_err().message().contains("does not answer"));
    assert!(host.devices().is_ok());
}

#[test]
fn a_gpu_is_chosen_by_its_index_or_the_start_of_its_uuid() {
    let memo = tempfile::tempdir().unwrap();
    let host = host_with(vec![vec![one_device()]], memo.path());
    for name in [None, Some("0"), Some("GPU-s")] {
        assert_eq!(host.choose(name).unwrap(), stand_in::device());
    }
    for name in ["1", "GPU-", "GPU-x"] {
        let message = format!("there is no GPU `{name}`; there is 0 (Simulated, GPU-simulated)");
        assert_eq!(host.choose(Some(name)).unwrap_err().message(), message);
    }
}

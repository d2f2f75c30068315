//! The GPU's live readings, and the link that they come by, which is made again when it is lost.

use std::thread::sleep;
use std::time::Duration;

use super::Outbox;
use super::gpu::tell;
use crate::engine::Workspace;
use crate::gpu::{Device, Host, via};
use crate::support::pool::{self, Priority};
use crate::support::process::Cancel;
use crate::tui::app::message::GpuEvent;

const PERIOD: Duration = Duration::from_secs(1);
/// After these, only the user tries again, since many failed logins can lock an account.
const RETRY_PAUSES_S: [u64; 5] = [1, 3, 10, 30, 60];

pub fn start(workspace: &Workspace, outbox: Outbox) {
    let links = outbox.clone();
    via::listen(move |_, event| tell(&links, GpuEvent::Link(event)));
    let (host, wanted_gpu) = (workspace.machine.host.clone(), workspace.opening.gpu.clone());
    pool::spawn(Priority::Speculative, move || keep_in_touch(&host, wanted_gpu.as_deref(), &outbox));
}

fn keep_in_touch(host: &Host, wanted_gpu: Option<&str>, outbox: &Outbox) {
    let mut pauses = RETRY_PAUSES_S.iter();
    loop {
        let link = host.link();
        match host.choose(wanted_gpu) {
            Ok(device) => {
                pauses = RETRY_PAUSES_S.iter();
                tell(outbox, GpuEvent::Found(Ok(device.clone())));
                if let Some(warning) = host.change_of_gpu() {
                    tell(outbox, GpuEvent::Changed(warning));
                }
                keep_reading(host, &device, outbox);
            }
            // The link has told of that itself.
            Err(error) if error.has_code(via::LINK) => {}
            Err(error) => tell(outbox, GpuEvent::Found(Err(error))),
        }
        let Some(link) = link else { return };
        while link.failure().is_none() {
            sleep(PERIOD);
        }
        let mut waited_s = 0;
        let pause_s = pauses.next().copied().unwrap_or(u64::MAX);
        // A key that needs the GPU makes the link again at once.
        while host.link().is_some_and(|latest| latest.failure().is_some()) && waited_s < pause_s {
            sleep(PERIOD);
            waited_s += 1;
        }
        let _ = host.reach(&Cancel::default());
    }
}

/// A reading is sent only if it would change the screen.
fn keep_reading(host: &Host, device: &Device, outbox: &Outbox) {
    let Some(mut sensors) = host.sensors(device) else { return };
    let mut shown = None;
    while let Some(reading) = sensors.read() {
        let now = Some((reading.to_string(), reading.throttles.clone()));
        if now != shown {
            shown = now;
            tell(outbox, GpuEvent::Read(reading));
        }
        sleep(PERIOD);
    }
    // The last figures must not stand there as if they were live.
    tell(outbox, GpuEvent::Read(Default::default()));
}

//! Leaving nothing behind, however the program ends: no child, no temporary file, no altered terminal.

use std::collections::BTreeSet;
use std::io;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, RwLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::{Cancel, scratch};
use crate::support::sync::lock;

static GROUPS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
/// Read while a child starts, and written for good at the end, so that no child slips past the clean-up.
static STARTING: RwLock<()> = RwLock::new(());
static INTERRUPT: Mutex<Option<Cancel>> = Mutex::new(None);
static IGNORES_INTERRUPTS: AtomicBool = AtomicBool::new(false);
static LAST_STEPS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

pub(super) fn adopt(spawn: impl FnOnce() -> io::Result<Child>) -> io::Result<Child> {
    let _starting = STARTING.read();
    spawn().inspect(|child| _ = lock(&GROUPS).insert(child.id()))
}

pub(super) fn kill_group(id: u32) {
    if lock(&GROUPS).remove(&id) {
        // SAFETY: sends a signal and touches no memory. The leader is not reaped yet, so the group is still ours.
        unsafe { libc::killpg(id as libc::pid_t, libc::SIGKILL) };
    }
}

/// Never returns once the clean-up has begun, so that a child which that has killed is not reported as a crash.
pub(super) fn halt_if_ending() {
    drop(STARTING.read());
}

/// Cleans up before dying of a signal.
pub fn handle_signals() {
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT]) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if IGNORES_INTERRUPTS.load(Ordering::SeqCst) && matches!(signal, SIGINT | SIGQUIT) {
                continue;
            }
            if let Some(cancel) = lock(&INTERRUPT).take()
                && signal == SIGINT
            {
                cancel.cancel();
                continue;
            }
            clean_up();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

/// Makes the next Ctrl-C set `cancel` instead of ending the program. The one after that ends it.
pub fn cancel_on_interrupt(cancel: &Cancel) {
    *lock(&INTERRUPT) = Some(cancel.clone());
}

/// Runs `work` while another program has the terminal, and with it the user's Ctrl-C.
pub fn ignoring_interrupts<T>(work: impl FnOnce() -> T) -> T {
    IGNORES_INTERRUPTS.store(true, Ordering::SeqCst);
    let result = work();
    IGNORES_INTERRUPTS.store(false, Ordering::SeqCst);
    result
}

/// Adds a step to [`clean_up`].
pub fn at_exit(step: fn()) {
    lock(&LAST_STEPS).push(step);
}

/// The last thing that the program does. No child can be started afterwards.
pub fn clean_up() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        std::mem::forget(STARTING.write());
        let groups = lock(&GROUPS).clone();
        groups.into_iter().for_each(kill_group);
        lock(&LAST_STEPS).iter().for_each(|step| step());
        scratch::remove_all();
    });
}

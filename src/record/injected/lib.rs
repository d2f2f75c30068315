//! The library that CUDA's driver loads into a program under `warpdial record` and `warpdial run`.
//!
//! It is a crate of its own with no dependencies, which build.rs compiles and warpdial carries. It decides nothing: it
//! reports launches, reads memory when asked, and swaps the kernels that it is told to. It prints nothing, and whatever
//! goes wrong, the program runs on.

mod call;
mod capture;
mod cupti;
mod driver;
mod gate;
mod launches;
mod link;
mod modules;
mod swap;
mod tally;
#[path = "../wire.rs"]
mod wire;

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::catch_unwind;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use call::Api;
use cupti::{ApiCall, Cupti};
use driver::Driver;
use gate::Gate;
use link::Link;
use wire::{Event, Setup};

/// A process that is killed loses the launches of at most this long.
const REPORT_PERIOD: Duration = Duration::from_millis(50);

struct Injection {
    setup: Setup,
    link: Link,
    driver: Driver,
    cupti: Cupti,
    /// The driver's functions, by their numbers in CUPTI.
    apis: Vec<Option<Api>>,
    gate: Gate,
    /// It is locked while CUPTI's records are collected, so that the process does not end in the middle of that.
    has_ended: Mutex<bool>,
}

static INJECTION: OnceLock<Injection> = OnceLock::new();

thread_local! {
    /// The library's own calls of the driver are none of the program's.
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// There is none in a forked copy of the process, which has no CUDA and must not use its parent's socket.
fn injection() -> Option<&'static Injection> {
    INJECTION.get().filter(|injection| injection.link.is_of_this_process())
}

/// The driver calls this once, as it starts.
// SAFETY: the driver looks this name up in this library alone.
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    let _ = catch_unwind(|| {
        let Some((link, setup)) = Link::connect().filter(|_| INJECTION.get().is_none()) else { return };
        match Driver::load().and_then(|driver| Ok((driver, Cupti::load()?))) {
            Ok((driver, cupti)) => {
                let (apis, gate) = (call::apis(&cupti, setup.records), Gate::default());
                INJECTION
                    .get_or_init(|| Injection { setup, link, driver, cupti, apis, gate, has_ended: false.into() })
                    .start();
            }
            Err(why) => link.tell(&Event::Unusable { why }),
        }
    });
    1
}

impl Injection {
    fn start(&'static self) {
        let watched = (0..).zip(&self.apis).filter(|(_, api)| api.is_some()).map(|(number, _)| number);
        if let Err(why) = self.cupti.subscribe(on_callback, watched) {
            return self.link.tell(&Event::Unusable { why });
        }
        atexit(at_exit);
        std::thread::spawn(|| {
            while self.report(false) {
                std::thread::sleep(REPORT_PERIOD);
            }
        });
    }

    /// Sends the tallies, and says whether to do so again.
    fn report(&self, is_last: bool) -> bool {
        let mut has_ended = lock(&self.has_ended);
        if *has_ended {
            return false;
        }
        *has_ended = is_last;
        self.cupti.flush(is_last);
        let tallies = tally::take();
        if !tallies.is_empty() {
            self.link.tell(&Event::Tallies { tallies });
        }
        self.link.is_open()
    }

    fn on_api_call(&'static self, api: Api, call: &ApiCall) {
        if call.is_entry() {
            if api.passes_gate() {
                self.gate.enter();
            }
            match api {
                Api::Launch(form) => launches::before(self, form, call),
                Api::Load(_) => modules::forget_latest(),
                _ => {}
            }
            return;
        }
        match api {
            Api::Launch(_) => launches::after(self, call),
            Api::Load(load) if call.has_succeeded() => modules::after_load(&self.driver, load, call),
            Api::BeginCapture if call.has_succeeded() => launches::count_graph_capture(1),
            Api::EndCapture => launches::count_graph_capture(-1),
            _ => {}
        }
        if api.passes_gate() {
            self.gate.leave();
        }
    }
}

extern "C" fn at_exit() {
    if let Some(injection) = injection() {
        injection.report(true);
        injection.link.tell(&Event::Goodbye);
        injection.link.close();
    }
}

/// # Safety
/// `data` is what CUPTI documents for this domain and number.
unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, number: u32, data: *const c_void) {
    let Some(injection) = INJECTION.get() else { return };
    if domain == cupti::RESOURCES {
        // SAFETY: only the loading and unloading of modules are subscribed to in this domain.
        let (module, cubin) = unsafe { cupti::module_of(data) };
        return if number == cupti::MODULE_LOADED { modules::loaded(module, cubin) } else { modules::unloaded(module) };
    }
    let Some(&Some(api)) = injection.apis.get(number as usize) else { return };
    if !IS_IN_CALLBACK.replace(true) {
        // SAFETY: this is the data of the driver's domain, and it lasts as long as the callback.
        let call = unsafe { &*data.cast::<ApiCall>() };
        let _ = catch_unwind(std::panic::AssertUnwindSafe(|| injection.on_api_call(api, call)));
        IS_IN_CALLBACK.set(false);
    }
}

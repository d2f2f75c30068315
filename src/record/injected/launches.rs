//! What happens on each side of a launch. No lock of this file is held while the driver is called.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::call::{Changes, Form, LaunchCall};
use crate::cupti::ApiCall;
use crate::driver::Handle;
use crate::swap::Swap;
use crate::wire::{Event, Order, Wire};
use crate::{Injection, capture, lock, modules, tally};

/// A kernel as one context has it.
pub struct Function {
    pub handle: Handle,
    pub kernel: Arc<Kernel>,
    pub parameters: Vec<Range<usize>>,
    swap: Option<Result<Swap, String>>,
}

pub struct Kernel {
    pub number: u32,
    launches: AtomicU64,
    pub is_to_be_recorded: AtomicBool,
    last_miss: Mutex<String>,
}

struct Known {
    /// The functions go by their contexts and the handles that the program launches, and hold until a module goes.
    functions: BTreeMap<(Handle, Handle), Arc<Function>>,
    unloads: u64,
    kernels: BTreeMap<u32, Arc<Kernel>>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known { functions: BTreeMap::new(), unloads: 0, kernels: BTreeMap::new() });
static GRAPH_CAPTURES: AtomicI32 = AtomicI32::new(0);

/// A launch between its two callbacks.
struct Pending {
    function: Arc<Function>,
    is_into_graph: bool,
    is_being_recorded: bool,
    swapped: Option<Changes>,
}

thread_local! {
    static PENDING: Cell<Option<Pending>> = const { Cell::new(None) };
}

pub fn count_graph_capture(change: i32) {
    let _ = GRAPH_CAPTURES.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |count| Some((count + change).max(0)));
}

/// Waiting for the GPU would spoil a graph that any thread is capturing.
pub fn is_any_graph_being_captured() -> bool {
    GRAPH_CAPTURES.load(Ordering::SeqCst) > 0
}

impl Kernel {
    /// Tells warpdial why a launch was passed over, unless that was the reason last time too.
    pub fn miss(&self, injection: &Injection, why: &str) {
        if std::mem::replace(&mut *lock(&self.last_miss), why.into()) != why {
            injection.link.tell(&Event::Missed { kernel: self.number, why: why.into() });
        }
    }
}

pub fn before(injection: &'static Injection, form: Form, call: &ApiCall) {
    // A thread that is ending may have lost its variables.
    if PENDING.try_with(Cell::take).is_err() {
        return;
    }
    let Some(launch) = LaunchCall::read(form, call) else { return };
    let Some(function) = find(injection, call.context, launch.handle) else { return };
    let kernel = &function.kernel;
    let is_into_graph = is_any_graph_being_captured() && injection.driver.is_capturing(launch.stream);
    let mut is_being_recorded = false;
    if !is_into_graph {
        tally::starting(call.correlation, kernel.number);
    }
    if kernel.is_to_be_recorded.load(Ordering::SeqCst) {
        if is_into_graph {
            kernel.miss(injection, "it runs only inside a CUDA graph; record the program with its graphs turned off");
        } else if kernel.launches.fetch_add(1, Ordering::SeqCst) >= injection.setup.skip {
            is_being_recorded = capture::before(injection, call.context, &function, &launch);
        }
    }
    let swapped = match &function.swap {
        Some(Ok(swap)) => swap.put_in(&injection.driver, &function, &launch).map(Some),
        Some(Err(why)) => Err(why.clone()),
        None => Ok(None),
    };
    let swapped = swapped.inspect_err(|why| kernel.miss(injection, why)).unwrap_or(None);
    PENDING.set(Some(Pending { function, is_into_graph, is_being_recorded, swapped }));
}

pub fn after(injection: &'static Injection, call: &ApiCall) {
    let Ok(Some(Pending { function, is_into_graph, is_being_recorded, swapped })) = PENDING.try_with(Cell::take) else {
        return;
    };
    if is_being_recorded {
        capture::after(injection, call, &function);
    }
    if call.has_succeeded() && !is_into_graph {
        tally::launched(function.kernel.number, swapped.is_some());
    }
    if swapped.is_some() && !call.has_succeeded() {
        let why = "the program got an error from a launch of the variant, which the driver refused or which had faulted before";
        function.kernel.miss(injection, why);
    }
}

/// Asks warpdial about a handle that is new.
fn find(injection: &Injection, context: Handle, handle: Handle) -> Option<Arc<Function>> {
    {
        let (mut known, unloads) = (lock(&KNOWN), modules::unloads());
        if std::mem::replace(&mut known.unloads, unloads) != unloads {
            known.functions.clear();
        }
        if let Some(function) = known.functions.get(&(context, handle)) {
            return Some(function.clone());
        }
    }
    if !injection.link.is_open() {
        return None;
    }
    let driver = &injection.driver;
    let (function, module) = modules::resolve(driver, handle);
    let event = Event::Kernel { symbol: driver.symbol_of(function).ok()?, module_handle: module as u64 };
    let Order { kernel: number, is_recorded, replacement } =
        injection.link.converse(&event, |from, _| Order::take(from))?;
    let swap = replacement.map(|replacement| Swap::load(driver, module, replacement));
    let parameters = driver.parameters(function);

    let mut known = lock(&KNOWN);
    let new =
        || Kernel { number, launches: 0.into(), is_to_be_recorded: is_recorded.into(), last_miss: Mutex::default() };
    let kernel = known.kernels.entry(number).or_insert_with(|| new().into()).clone();
    let function = Function { handle: function, kernel, parameters, swap };
    Some(known.functions.entry((context, handle)).or_insert(function.into()).clone())
}

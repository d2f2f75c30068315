//! Holds the program on each side of one launch, while warpdial reads its memory.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use crate::Injection;
use crate::call::LaunchCall;
use crate::cupti::ApiCall;
use crate::driver::{Driver, Handle, attribute};
use crate::launches::{self, Function};
use crate::wire::{Bytes, Event, Launch, Question, Wire};

/// A thread is waiting for the GPU to come to rest. Until one that was given up on returns, no other is started.
static IS_WAITING: AtomicBool = AtomicBool::new(false);

/// Whether the launch is being recorded. If so, the gate stays closed until [`after`].
pub fn before(injection: &'static Injection, context: Handle, function: &Function, call: &LaunchCall) -> bool {
    let is_alone = injection.gate.close(patience(injection));
    let outcome = if launches::is_any_graph_being_captured() {
        Err("another stream was being captured into a graph at each of its launches".into())
    } else if IS_WAITING.load(Ordering::SeqCst) {
        Err("another kernel was still running at each of its launches".into())
    } else if !function.kernel.is_to_be_recorded.swap(false, Ordering::SeqCst) {
        Ok(false)
    } else if !is_alone {
        Err("another thread stayed in a call of the driver; --wait gives it longer".into())
    } else {
        show_launch(injection, context, function, call)
    };
    let is_being_recorded = outcome.inspect_err(|why| function.kernel.miss(injection, why)).unwrap_or(false);
    if !is_being_recorded {
        injection.gate.open();
    }
    is_being_recorded
}

pub fn after(injection: &'static Injection, call: &ApiCall, function: &Function) {
    let kernel = &function.kernel;
    if !call.has_succeeded() {
        kernel.is_to_be_recorded.store(true, Ordering::SeqCst);
        kernel.miss(injection, "the driver refused the program's launch");
    } else if let Err(why) = wait_for_rest(injection, call.context, "it") {
        kernel.miss(injection, &why);
    } else {
        injection.link.converse(&Event::After, |from, to| answer(&injection.driver, function, from, to));
    }
    injection.gate.open();
}

fn patience(injection: &Injection) -> Duration {
    Duration::from_millis(injection.setup.patience_ms)
}

fn show_launch(
    injection: &'static Injection,
    context: Handle,
    function: &Function,
    call: &LaunchCall,
) -> Result<bool, String> {
    wait_for_rest(injection, context, "an earlier kernel")?;
    let launch = describe(&injection.driver, function, call).ok_or("its arguments could not be read")?;
    let conversation = |from: &mut dyn Read, to: &mut dyn Write| answer(&injection.driver, function, from, to);
    Ok(injection.link.converse(&Event::Before { launch }, conversation).unwrap_or(false))
}

/// A kernel may wait for one that the program has yet to launch, so another thread does the waiting.
fn wait_for_rest(injection: &'static Injection, context: Handle, culprit: &str) -> Result<(), String> {
    let (sender, receiver) = mpsc::channel();
    let waiter = std::thread::Builder::new().spawn(move || {
        IS_WAITING.store(true, Ordering::SeqCst);
        let outcome = injection.driver.wait_for(context);
        IS_WAITING.store(false, Ordering::SeqCst);
        sender.send(outcome)
    });
    waiter.map_err(|error| format!("no thread could be started: {error}"))?;
    match receiver.recv_timeout(patience(injection)) {
        Ok(Ok(())) => Ok(()),
        Ok(Err(status)) => Err(format!("{culprit} failed in the program, with CUDA error {status}")),
        Err(_) => Err(format!(
            "{culprit} was still running after {} s, and may wait on another kernel or on the host; if it is only slow, \
             raise --wait",
            patience(injection).as_secs_f64()
        )),
    }
}

fn describe(driver: &Driver, function: &Function, call: &LaunchCall) -> Option<Launch> {
    let of_function = |which| u32::try_from(driver.attribute(function.handle, which).ok()?).ok();
    let mut shape = call.shape();
    if let [Some(x @ 1..), Some(y), Some(z)] = attribute::CLUSTER.map(of_function) {
        shape.cluster.get_or_insert([x, y, z]);
    }
    Some(Launch {
        kernel: function.kernel.number,
        shape,
        cooperative: call.is_cooperative(),
        carveout: call.carveout().or(of_function(attribute::CARVEOUT)).filter(|&percent| percent <= 100),
        stack_bytes: driver.stack_bytes().ok()?,
        attributes: call.other_attributes(),
        arguments: call.arguments(&function.parameters)?,
        gpu_uuid: Bytes(driver.gpu_uuid().ok()?.into()),
        triton_cache: std::env::var("TRITON_CACHE_DIR").ok(),
    })
}

/// Answers until warpdial has no more questions, and tells whether it wants to hear of the launch's end.
fn answer(driver: &Driver, function: &Function, from: &mut dyn Read, to: &mut dyn Write) -> io::Result<bool> {
    loop {
        match Question::take(from)? {
            Question::Locate { addresses } => {
                Vec::from_iter(addresses.into_iter().map(|address| driver.locate(address))).send(to)?;
            }
            Question::Variables { symbols } => {
                let module = driver.module_of(function.handle);
                Vec::from_iter(symbols.iter().map(|symbol| driver.variable(module.ok()?, symbol).ok())).send(to)?;
            }
            Question::Read { address, bytes } => driver.download(address, bytes as usize).ok().map(Bytes).send(to)?,
            Question::Proceed => return Ok(true),
            Question::Leave => return Ok(false),
        }
    }
}

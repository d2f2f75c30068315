//! The conversation with one process of the program.

use std::collections::BTreeMap;
use std::io::{self, BufReader, BufWriter};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use super::LoadedModule;
use super::capture::{Capture, Gpu, Halt, Started};
use super::watch::{Purpose, Watch};
use super::wire::{Allocation, Bytes, Event, Launch, Order, Question, Setup, Wire};

pub struct Process<'a> {
    watch: &'a Watch<'a>,
    line: Line<'a>,
    id: u32,
    modules: BTreeMap<u32, Arc<LoadedModule>>,
    /// These are the numbers of the modules whose handles are known, by those handles.
    handles: BTreeMap<u64, u32>,
    /// This launch has been recorded up to its start.
    started: Option<Started>,
}

struct Line<'a> {
    from: BufReader<&'a UnixStream>,
    to: BufWriter<&'a UnixStream>,
}

impl Line<'_> {
    fn ask<T: Wire>(&mut self, question: Question) -> io::Result<T> {
        question.send(&mut self.to)?;
        T::take(&mut self.from)
    }
}

impl Gpu for Line<'_> {
    fn locate(&mut self, addresses: Vec<u64>) -> io::Result<Vec<Option<Allocation>>> {
        self.ask(Question::Locate { addresses })
    }

    fn variables(&mut self, symbols: Vec<String>) -> io::Result<Vec<Option<u64>>> {
        self.ask(Question::Variables { symbols })
    }

    fn read(&mut self, address: u64, bytes: u64) -> Result<Vec<u8>, Halt> {
        let answer: Option<Bytes> = self.ask(Question::Read { address, bytes })?;
        Ok(answer.ok_or_else(|| Halt::Refused(format!("the memory at {address:#x} could not be read")))?.0)
    }
}

impl<'a> Process<'a> {
    /// Returns when the process has gone.
    pub fn serve(stream: &'a UnixStream, watch: &'a Watch<'a>) {
        let line = Line { from: BufReader::new(stream), to: BufWriter::new(stream) };
        let mut process =
            Self { watch, line, id: 0, modules: BTreeMap::new(), handles: BTreeMap::new(), started: None };
        while Event::take(&mut process.line.from).and_then(|event| process.handle(event)).is_ok() {}
        if let Some(started) = process.started.take() {
            process.give_up(started.launch.kernel, &Halt::Gone);
        }
    }

    fn handle(&mut self, event: Event) -> io::Result<()> {
        match event {
            Event::Hello { process } => {
                self.id = process;
                self.watch.findings().processes += 1;
                let setup = if let Purpose::Record(recorder) = self.watch.purpose {
                    recorder.setup()
                } else {
                    Setup::default()
                };
                setup.send(&mut self.line.to)?;
            }
            Event::Unusable { why } => self.watch.findings().unusable.push(why),
            Event::ModuleLoaded { module, cubin } => {
                let loaded = LoadedModule::new(cubin.0.into());
                self.modules.insert(module, self.watch.findings().kernels.share(loaded));
            }
            Event::ModuleKnown { module, handle, ptx } => {
                self.handles.entry(handle).or_insert(module);
                if let (Some(module), Some(ptx)) = (self.modules.get(&module), ptx) {
                    module.ptx.get_or_init(|| ptx.0);
                }
            }
            Event::ModuleUnloaded { module } => {
                self.modules.remove(&module);
                self.handles.retain(|_, number| *number != module);
            }
            Event::Kernel { symbol, module_handle } => {
                self.order_for(&symbol, module_handle).send(&mut self.line.to)?
            }
            Event::Before { launch } => self.before(launch)?,
            Event::After => self.after()?,
            Event::Missed { kernel, why } => {
                if self.started.take_if(|started| started.launch.kernel == kernel).is_some() {
                    self.give_up(kernel, &Halt::Refused(why));
                } else {
                    self.miss(kernel, why);
                }
            }
            Event::Tallies { tallies } => {
                let kernels = &mut self.watch.findings().kernels;
                for tally in &tallies {
                    kernels.add(tally);
                }
            }
            Event::Goodbye => self.watch.findings().goodbyes += 1,
        }
        Ok(())
    }

    /// A handle that is not known yet is that of the one module with the symbol which has no handle so far.
    fn module_of(&mut self, symbol: &str, handle: u64) -> Result<Arc<LoadedModule>, String> {
        let known = self.handles.get(&handle).and_then(|number| self.modules.get(number));
        if let Some(module) = known.filter(|module| module.has(symbol)) {
            return Ok(module.clone());
        }
        let is_free = |number: u32| known.is_some() || self.handles.values().all(|&other| other != number);
        let candidates: Vec<_> =
            self.modules.iter().filter(|&(&number, module)| is_free(number) && module.has(symbol)).collect();
        let &(&number, first) = candidates.first().ok_or("CUPTI did not give the code of its module")?;
        let code = |module: &LoadedModule| module.kernel(symbol).map(|kernel| kernel.code_hash);
        if candidates.iter().any(|(_, other)| other.hash != first.hash && code(other) != code(first)) {
            return Err("several modules have a kernel of this name, and warpdial cannot tell which of them ran".into());
        }
        if candidates.len() == 1 {
            self.handles.insert(handle, number);
        }
        Ok(first.clone())
    }

    fn order_for(&mut self, symbol: &str, module_handle: u64) -> Order {
        let module = self.module_of(symbol, module_handle);
        let kernel = self.watch.findings().kernels.number(symbol, module.clone().ok()) as u32;
        let mut order = Order { kernel, ..Order::default() };
        match (&self.watch.purpose, module) {
            (Purpose::Record(recorder), Ok(_)) => order.is_recorded = recorder.wants(symbol),
            (Purpose::Record(_), Err(why)) => self.miss(kernel, why),
            (Purpose::Replace(replacer), module) => match replacer(symbol, module.ok().as_deref()) {
                Ok(replacement) => order.replacement = replacement,
                Err(why) => self.miss(kernel, why),
            },
            (Purpose::Rank, _) => {}
        }
        order
    }

    fn miss(&self, kernel: u32, why: String) {
        if let Some(kernel) = self.watch.findings().kernels.all.get_mut(kernel as usize) {
            kernel.add_miss(why);
        }
    }

    fn before(&mut self, launch: Launch) -> io::Result<()> {
        if let Purpose::Record(recorder) = self.watch.purpose {
            let kernel = launch.kernel;
            let claimed = recorder.begin(&self.watch.findings().kernels, kernel);
            if let Some((symbol, module)) = claimed {
                match Started::new(launch, &symbol, module, mapped_files(self.id), recorder, &mut self.line) {
                    Ok(started) => self.started = Some(started),
                    Err(halt) => self.give_up(kernel, &halt),
                }
            }
        }
        let question = if self.started.is_some() { Question::Proceed } else { Question::Leave };
        question.send(&mut self.line.to)
    }

    fn after(&mut self) -> io::Result<()> {
        if let (Some(started), Purpose::Record(recorder)) = (self.started.take(), &self.watch.purpose) {
            let kernel = started.launch.kernel;
            match Capture::new(started, recorder.folder, &mut self.line) {
                Ok(capture) => recorder.end(&mut self.watch.findings().kernels, kernel, Some(capture)),
                Err(halt) => self.give_up(kernel, &halt),
            }
        }
        Question::Leave.send(&mut self.line.to)
    }

    fn give_up(&self, kernel: u32, halt: &Halt) {
        self.miss(kernel, halt.to_string());
        if let Purpose::Record(recorder) = self.watch.purpose {
            recorder.end(&mut self.watch.findings().kernels, kernel, None);
        }
    }
}

/// The executable and the libraries of a process.
fn mapped_files(process: u32) -> Vec<PathBuf> {
    let maps = crate::support::files::decode(&std::fs::read(format!("/proc/{process}/maps")).unwrap_or_default());
    let code = maps.lines().filter(|line| line.split(' ').nth(1).is_some_and(|rights| rights.contains('x')));
    let mut files: Vec<_> = code.filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..]))).collect();
    files.dedup();
    files
}

//! The kernels that a program has launched. Two modules can hold one name, so a kernel is a symbol in a module.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use super::Capture;
use super::wire::Tally;
use crate::asm::Kernel;
use crate::asm::cubin::{self, Module};
use crate::support::diagnostic::Result;
use crate::support::hash::ContentHash;

/// A cubin that the driver has loaded.
pub struct LoadedModule {
    pub cubin: Arc<[u8]>,
    pub hash: ContentHash,
    /// The program handed the driver this PTX.
    pub ptx: OnceLock<Vec<u8>>,
    parsed: OnceLock<Result<Module>>,
}

impl LoadedModule {
    pub fn new(cubin: Arc<[u8]>) -> Self {
        Self { hash: ContentHash::of_bytes(&cubin), cubin, ptx: OnceLock::new(), parsed: OnceLock::new() }
    }

    pub fn parsed(&self) -> Result<&Module> {
        self.parsed.get_or_init(|| cubin::parse(&self.cubin)).as_ref().map_err(Clone::clone)
    }

    pub fn kernel(&self, symbol: &str) -> Option<&Kernel> {
        self.parsed().ok()?.kernels.iter().find(|kernel| kernel.symbol == symbol)
    }

    pub(super) fn has(&self, symbol: &str) -> bool {
        memchr::memmem::find(&self.cubin, symbol.as_bytes()).is_some()
            && cubin::kernel_symbols(&self.cubin).is_ok_and(|symbols| symbols.iter().any(|own| own == symbol))
    }
}

#[derive(Default)]
pub struct SeenKernel {
    pub symbol: String,
    /// It is unknown if no call was seen to launch the kernel, or if several modules could be the one.
    pub module: Option<Arc<LoadedModule>>,
    /// So many launches were seen being made, and so many were timed, those by graphs included.
    pub launched: u64,
    pub timed: u64,
    pub nanoseconds: u64,
    /// So many launches had a replacement put in, and so many ran under another name than the kernel's.
    pub swapped: u64,
    pub ran_renamed: u64,
    pub capture: Option<Capture>,
    /// These are the reasons why launches were not recorded or not replaced, with the latest last.
    pub misses: Vec<String>,
}

impl SeenKernel {
    pub(super) fn add_miss(&mut self, why: String) {
        self.misses.retain(|earlier| *earlier != why);
        self.misses.push(why);
    }

    pub fn launches(&self) -> u64 {
        self.launched.max(self.timed).max(self.capture.is_some().into())
    }

    pub fn total_us(&self) -> Option<f64> {
        (self.timed > 0).then(|| self.nanoseconds as f64 / 1e3)
    }
}

/// A kernel's index here is its number in the program's processes.
#[derive(Default)]
pub struct Kernels {
    pub all: Vec<SeenKernel>,
    by_symbol: BTreeMap<String, Vec<usize>>,
    modules: HashMap<ContentHash, Arc<LoadedModule>>,
}

impl Kernels {
    /// Each process of a program may load the same cubin.
    pub fn share(&mut self, module: LoadedModule) -> Arc<LoadedModule> {
        self.modules.entry(module.hash).or_insert_with(|| module.into()).clone()
    }

    pub fn number(&mut self, symbol: &str, module: Option<Arc<LoadedModule>>) -> usize {
        let hash = |module: &Option<Arc<LoadedModule>>| module.as_ref().map(|module| module.hash);
        let namesakes = self.by_symbol.entry(symbol.into()).or_default();
        if let Some(&number) = namesakes.iter().find(|&&number| hash(&self.all[number].module) == hash(&module)) {
            return number;
        }
        namesakes.push(self.all.len());
        self.all.push(SeenKernel { symbol: symbol.into(), module, ..SeenKernel::default() });
        self.all.len() - 1
    }

    pub fn add(&mut self, tally: &Tally) {
        // A graph's launches come with a name alone.
        let number = match (tally.kernel, self.by_symbol.get(&tally.symbol).map(Vec::as_slice)) {
            (Some(number), _) => number as usize,
            (None, Some(&[only])) => only,
            (None, _) => self.number(&tally.symbol, None),
        };
        let Some(kernel) = self.all.get_mut(number) else { return };
        kernel.launched += tally.launched;
        kernel.timed += tally.timed;
        kernel.nanoseconds += tally.nanoseconds;
        kernel.swapped += tally.swapped;
        if tally.symbol != kernel.symbol {
            kernel.ran_renamed += tally.timed;
        }
    }

    /// The numbers of all, with the most GPU time first.
    pub fn ranking(&self) -> Vec<usize> {
        let mut numbers = Vec::from_iter(0..self.all.len());
        numbers.sort_by_key(|&number| std::cmp::Reverse(self.all[number].nanoseconds));
        numbers
    }
}

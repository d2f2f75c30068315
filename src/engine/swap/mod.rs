//! The work of `warpdial run`: the program, with a variant in place of one of its kernels.

mod reshape;
mod variables;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use variables::Variables;

use super::{Compiled, Workspace};
use crate::asm::cubin;
use crate::asm::listing::Listing;
use crate::asm::{Kernel, names};
use crate::bench::{Candidate, Status};
use crate::launch::recording::{Recording, StoredRecording};
use crate::project::{BASE, Variant};
use crate::record::wire::{Bytes, Replacement, Reshape};
use crate::record::{self, LoadedModule, Purpose, SeenKernel};
use crate::support::diagnostic::{Diagnostic, Error, Result};
use crate::support::hash::ContentHash;
use crate::support::process::Cancel;
use crate::support::process::foreground::{self, Program};
use crate::support::sync::lock;
use crate::support::text;

/// A variant that is ready to be put in.
pub struct Swap {
    compiled: Compiled,
    kernel: Kernel,
    /// This is the symbol of the kernel that it stands in for.
    original: String,
    listing: Listing,
    stored: Option<Arc<StoredRecording>>,
    candidate: Option<Candidate>,
    reshape: Option<Reshape>,
    /// This is the code of a base whose described grid, block or shared memory follows its macros. A program with other
    /// code may have been built with other macros, and then launches in a shape that does not suit the variant.
    shaped_base: Option<ContentHash>,
    /// These gather as the program's modules are met.
    doubts: Mutex<BTreeSet<String>>,
}

/// What tells of the program's kernel and its launch. The base is compiled only where there is no recording.
enum Witness {
    Recording(Arc<StoredRecording>),
    Base(Box<Compiled>),
}

pub struct Report {
    pub kernel: String,
    /// So many launches ran the variant, and so many of the kernel's ran the program's own code.
    pub replaced: u64,
    pub left_alone: u64,
    /// This is the GPU time of both together.
    pub kernel_us: Option<f64>,
    pub exit_status: u8,
    pub wall: Duration,
    pub diagnostics: Vec<Diagnostic>,
    pub failure: Option<Error>,
}

pub fn run(workspace: &Workspace, variant: &Variant, program: &Program, cancel: &Cancel) -> Result<Report> {
    let session = workspace.start_session();
    let swap = Swap::new(workspace, variant, cancel)?;
    let (mut session, cupti) = (session?, workspace.machine.cupti()?);
    let mut diagnostics = swap.compiled.diagnostics();
    if let Some(candidate) = &swap.candidate {
        let result = session.admit(candidate, cancel)?.result();
        let problem = result.problem().unwrap_or_default();
        match result.status {
            Status::Ok => {}
            Status::Wrong => {
                let message = format!("{} may change the program's results: {problem}", variant.name);
                diagnostics.push(Diagnostic::warning(message).with_code("wrong"));
            }
            _ => return Err(Error::failed(format!("the program was not run with {}: {problem}", variant.name))),
        }
    } else {
        let message =
            "no [launch] describes it, so the variant is unchecked, and gets the program's own grid and block";
        diagnostics.push(Diagnostic::note(message).with_code("unchecked"));
    }
    // The program may need all of the GPU.
    drop(session);

    let replacer = |symbol: &str, module: Option<&LoadedModule>| swap.replacement(symbol, module);
    let watched = record::watch(program, &cupti, Purpose::Replace(&replacer))?;
    diagnostics.extend(watched.diagnostics);
    for doubt in lock(&swap.doubts).iter() {
        let message = format!("{} may not give what a rebuilt program would: {doubt}", variant.name);
        diagnostics.push(Diagnostic::warning(message).with_code("variables"));
    }
    let mut report = Report {
        kernel: swap.kernel.short_name().into(),
        replaced: 0,
        left_alone: 0,
        kernel_us: None,
        exit_status: foreground::status_number(watched.status),
        wall: watched.wall,
        diagnostics,
        failure: watched.failure,
    };
    report.count(&swap, &watched.kernels);
    Ok(report)
}

impl Swap {
    /// It needs no GPU. An error says what cannot be made to agree with the program.
    pub fn new(workspace: &Workspace, variant: &Variant, cancel: &Cancel) -> Result<Self> {
        let compiled = workspace.compile_variant(variant, cancel)?;
        let kernel = compiled.kernel()?.clone();
        let refuse = |why: String| Error::input(format!("{} cannot replace the program's kernel: {why}", variant.name));
        let stored = compiled.launch.as_ref().and_then(|launch| launch.recording.clone());
        let listing = compiled.sass_listing(&workspace.machine, cancel)?;
        let mut swap = Self {
            compiled,
            kernel,
            listing,
            stored,
            candidate: None,
            reshape: None,
            shaped_base: None,
            doubts: Mutex::default(),
            original: String::new(),
        };
        let witness = if let Some(stored) = swap.stored.clone() {
            let module = LoadedModule::new(stored.cubin()?.into());
            swap.original = stored.recording.symbol.clone();
            swap.replacement(&swap.original, Some(&module)).map_err(refuse)?;
            Witness::Recording(stored)
        } else {
            let base = workspace.compile_variant(&workspace.project.variant(BASE)?, cancel)?;
            swap.original = base.kernel()?.symbol.clone();
            Witness::Base(base.into())
        };
        if swap.compiled.launch.as_ref().is_some_and(|launch| !launch.grid.is_empty()) {
            let candidate = workspace.candidate(&variant.name, &swap.compiled)?;
            let known = match witness {
                Witness::Recording(stored) => reshape::KnownLaunch::recorded(&stored.recording),
                Witness::Base(base) => {
                    swap.shaped_base = has_shape_from_macros(&base).then_some(base.kernel()?.code_hash);
                    reshape::KnownLaunch::described(&workspace.candidate(BASE, &base)?.plan)
                }
            };
            if let Some(why) = &candidate.obstacle {
                return Err(refuse(why.clone()));
            }
            swap.reshape = Some(known.reshape_to(&candidate.plan).map_err(refuse)?);
            swap.candidate = Some(candidate);
        }
        Ok(swap)
    }

    fn recording(&self) -> Option<&Recording> {
        self.stored.as_ref().map(|stored| &stored.recording)
    }

    /// Whether `symbol` is that of the kernel to be replaced, in any build of it.
    fn is_meant(&self, symbol: &str) -> bool {
        let name = |symbol| names::stable(&names::demangle(symbol));
        symbol == self.original || name(symbol) == name(&self.original)
    }

    /// The variant runs under another name, which is the proof that the driver has launched it.
    fn new_symbol(&self) -> String {
        let symbol = &self.kernel.symbol;
        let first = if symbol.starts_with('W') { 'X' } else { 'W' };
        std::iter::once(first).chain(symbol.chars().skip(1)).collect()
    }

    fn replacement(&self, symbol: &str, module: Option<&LoadedModule>) -> Result<Option<Replacement>, String> {
        if !self.is_meant(symbol) {
            return Ok(None);
        }
        let module = module.ok_or("warpdial cannot tell which module its code is in")?;
        let theirs = module.kernel(symbol).ok_or("its module cannot be read")?;
        // Triton gives one name to each specialisation of a kernel, and they are not interchangeable.
        if self.recording().is_some_and(|recording| recording.code_hash != theirs.code_hash) {
            return Err(
                "its code differs from the recorded code, as after a rebuild or when an autotuner picks another \
                 candidate; to replace that code, record it again"
                    .into(),
            );
        }
        if theirs.parameters != self.kernel.parameters {
            let sizes = |kernel: &Kernel| format!("{:?}", Vec::from_iter(kernel.parameters.iter().map(|own| own.size)));
            let (theirs, ours) = (sizes(theirs), sizes(&self.kernel));
            return Err(format!("the program passes parameters of {theirs} bytes, and the variant takes {ours}"));
        }
        if theirs.cluster != self.kernel.cluster {
            return Err("the variant has other __cluster_dims__".into());
        }
        let (build, symbol) = (&self.compiled.build, self.new_symbol());
        if cubin::calls_through_pointer(&build.cubin, &self.kernel.symbol) {
            return Err(
                "it makes virtual calls or calls through pointers, which would reach the program's original code"
                    .into(),
            );
        }
        let mut cubin =
            cubin::renamed(&build.cubin, &self.kernel.symbol, &symbol).map_err(|error| error.to_string())?;
        let Variables { shared, constants, doubts } =
            variables::bind(build, &self.kernel, &self.listing, module, &mut cubin)?;
        lock(&self.doubts).extend(doubts);
        let is_shape_in_doubt = self.shaped_base.is_some_and(|code| code != theirs.code_hash);
        let is_needed =
            |reshape: &Reshape| is_shape_in_doubt || reshape.from != reshape.to || !reshape.patches.is_empty();
        Ok(Some(Replacement {
            cubin: Bytes(cubin),
            symbol,
            variables: shared,
            constants,
            required_block: self.kernel.required_block,
            reshape: self.reshape.clone().filter(is_needed),
        }))
    }
}

fn has_shape_from_macros(compiled: &Compiled) -> bool {
    let Some(launch) = &compiled.launch else { return false };
    let mut names =
        launch.grid.iter().chain(&launch.block).chain(&launch.shared_bytes).flat_map(|size| size.expr.names());
    names.any(|name| compiled.settings.defines().any(|(defined, _)| defined == name))
}

impl Report {
    fn count(&mut self, swap: &Swap, kernels: &[SeenKernel]) {
        let (mut reasons, mut swapped, mut timed, mut is_seen) = (BTreeSet::new(), 0, 0, false);
        for seen in kernels {
            // A graph's launches of the variant come under its new name alone.
            if seen.symbol == swap.new_symbol() {
                self.replaced += seen.timed;
            } else if swap.is_meant(&seen.symbol) {
                self.replaced += seen.ran_renamed;
                self.left_alone += (seen.timed - seen.ran_renamed).max(seen.launched - seen.swapped);
                reasons.extend(seen.misses.iter().map(String::as_str));
                is_seen = true;
                (swapped, timed) = (swapped + seen.swapped, timed + seen.timed);
            } else {
                continue;
            }
            if let Some(own_us) = seen.total_us() {
                *self.kernel_us.get_or_insert(0.0) += own_us;
            }
        }
        let name = text::clip(names::without_signature(&names::demangle(&swap.original)), 80).into_owned();
        let why = if !reasons.is_empty() {
            Vec::from_iter(reasons.iter().copied()).join("; or ")
        } else if swapped > self.replaced && timed == 0 {
            "the launch was switched to the variant, but nothing shows that the GPU ran it".into()
        } else if swapped > self.replaced {
            "this driver ignores a change to a launch".into()
        } else if self.left_alone > 0 {
            "they are nodes of a graph that the program has built or changed by itself".into()
        } else if is_seen {
            "nothing shows that the GPU ran it before the program ended".into()
        } else {
            format!(
                "the program never launched it; `warpdial record --list` shows the {} that it did",
                text::count(kernels.len(), "kernel")
            )
        };
        if self.replaced == 0 {
            self.failure.get_or_insert(Error::failed(format!("no launch of `{name}` was replaced: {why}")));
        } else if self.left_alone > 0 || !reasons.is_empty() {
            let count = if self.left_alone > 0 { self.left_alone.to_string() } else { "some".into() };
            let message = format!("{count} of the launches of `{name}` did not run the variant: {why}");
            self.diagnostics.push(Diagnostic::warning(message).with_code("left-alone"));
        }
    }
}

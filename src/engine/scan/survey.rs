//! A whole scan from its plan to its verdicts, as a command or the TUI asks for it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Origin, Plan, Row, Scan};
use crate::support::diagnostic::{Diagnostic, Result};
use crate::support::process::Cancel;
use crate::support::progress::{Phase, Progress};
use crate::support::{pool, text};

pub struct Survey {
    pub plan: Plan,
    pub earlier: Option<Earlier>,
}

/// What a scan is held against.
#[derive(Clone)]
pub enum Earlier {
    Plan(Plan),
    Baseline(Scan),
}

impl Survey {
    /// A revision that the plan asks for takes the place of `earlier`.
    pub fn new(plan: Plan, earlier: Option<Earlier>) -> Result<Self> {
        Ok(Self { earlier: plan.at_revision()?.map(Earlier::Plan).or(earlier), plan })
    }

    /// The same survey of the files as they are now.
    pub fn again(&self) -> Result<Self> {
        let earlier = match &self.earlier {
            Some(Earlier::Plan(earlier)) => Some(Earlier::Plan(earlier.again()?)),
            other => other.clone(),
        };
        Self::new(self.plan.again()?, earlier)
    }

    /// Tells `arrived` of each unit's kernels as they are ready, and gives those that are `wanted` with their verdicts.
    pub fn run(
        &self,
        wanted: &dyn Fn(&Row) -> bool,
        arrived: &(dyn Fn(&Scan, Progress) + Sync),
        cancel: &Cancel,
    ) -> Result<Scan> {
        let earlier_units = if let Some(Earlier::Plan(earlier)) = &self.earlier { earlier.units.len() } else { 0 };
        let (done, total) = (AtomicUsize::new(0), self.plan.units.len() + earlier_units);
        let step =
            |part: &Scan| arrived(part, Progress::of(Phase::Scanning, done.fetch_add(1, Ordering::Relaxed) + 1, total));
        let mut scan = self.plan.read(&step, cancel)?;
        scan.note_origins();
        // This side comes second, so that the cache answers for the sources that have not changed.
        match &self.earlier {
            Some(Earlier::Plan(earlier)) => {
                let earlier = earlier.read(&|_| step(&Scan::default()), cancel)?;
                scan = scan.held_against(earlier, self.plan.request.all_targets);
            }
            Some(Earlier::Baseline(baseline)) => {
                scan.require_target_of(baseline)?;
                scan = scan.held_against(baseline.clone(), self.plan.request.all_targets);
            }
            None => {}
        }
        scan.rows.retain(wanted);
        scan.settle(&|progress| arrived(&Scan::default(), progress), cancel)?;
        Ok(scan)
    }
}

impl Plan {
    /// Reads the units, several at a time. The result keeps their order.
    fn read(&self, arrived: &(dyn Fn(&Scan) + Sync), cancel: &Cancel) -> Result<Scan> {
        let parts = pool::map(&self.units, |unit| {
            let part = if cancel.is_cancelled() { Scan::default() } else { unit.scan(cancel) };
            arrived(&part);
            part
        });
        cancel.check()?;
        let mut scan = self.start.clone();
        for part in parts {
            scan.add(part);
        }
        Ok(scan)
    }
}

impl Scan {
    /// Says where code is from that was neither compiled here nor is a binary's own.
    fn note_origins(&mut self) {
        let (mut from_objects, mut assembled) = (HashSet::new(), HashSet::new());
        for home in self.rows.iter().map(|row| &row.home) {
            match home.origin {
                Origin::Object(_) => _ = from_objects.insert(&home.file),
                Origin::Assembled => _ = assembled.insert((&home.file, &home.module)),
                Origin::Compiled | Origin::Binary | Origin::Baseline => {}
            }
        }
        if !from_objects.is_empty() {
            let sources = text::count(from_objects.len(), "source");
            let message = format!("the build's fresh objects gave the code of {sources}; --no-objects compiles them");
            self.diagnostics.push(Diagnostic::note(message).with_code("objects"));
        }
        if !assembled.is_empty() {
            let modules = text::count(assembled.len(), "module");
            let message = format!("the code of {modules} was assembled here from PTX, and is not the binary's own");
            self.diagnostics.push(Diagnostic::note(message).with_code("assembled"));
        }
    }
}

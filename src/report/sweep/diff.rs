//! The winner's diff, as text that a saved sweep can hold.

use crate::analysis::Code;
use crate::analysis::diff::Diff;
use crate::asm::{self, listing::Language};
use crate::engine::Workspace;
use crate::engine::sweep::{Difference, Row};
use crate::options::Settings;
use crate::project::BASE;
use crate::report::diff::Side;
use crate::report::diff::text::{self, Layout};
use crate::support::diagnostic::{Error, Result};
use crate::support::pool;
use crate::support::process::Cancel;

const LAYOUT: Layout = Layout { width: 120, side_by_side: false, context: Some(2), colour: false };
const MOST_LINES: usize = 3000;

pub fn from_base(workspace: &Workspace, winner: &Row, cancel: &Cancel) -> Result<Difference> {
    let variants = [(BASE, &Settings::default()), (winner.name(), &winner.settings)];
    let read = pool::map(&variants, |&(name, own)| {
        let compiled = workspace.compile(own, cancel)?;
        let kernel = compiled.kernel()?;
        let sass = workspace.machine.compiler.sass(&compiled.build, Some(kernel), cancel)?;
        let listing = asm::listings(Language::Sass, &sass, &[&kernel.symbol]).pop().flatten();
        let listing = listing.ok_or_else(|| Error::failed(format!("nvdisasm lists no `{}`", kernel.symbol)))?;
        Ok((Side::new(workspace, &compiled, kernel, name.into()), Code::new(listing)))
    });
    let read: Vec<_> = read.into_iter().collect::<Result<_>>()?;
    let (sides, code) = ([&read[0].0, &read[1].0], [&read[0].1, &read[1].1]);
    if winner.kernel.as_ref().is_none_or(|timed| timed.code_hash != sides[1].kernel.code_hash) {
        return Err(Error::failed("the source has changed since it was compiled"));
    }
    let diff = Diff::new(code, sides.map(|side| &side.kernel));
    let mut lines: Vec<_> = text::listing(sides, code, &diff, LAYOUT).lines().map(str::to_owned).collect();
    if lines.len() > MOST_LINES {
        let more = lines.drain(MOST_LINES..).count();
        lines.push(format!("⋯ {more} more lines, which `warpdial diff` shows"));
    }
    Ok(Difference { summary: text::summary(sides, code, &diff, LAYOUT), lines })
}

//! Dividing a sweep into fixed parts, which need not know of each other.

use std::collections::HashMap;
use std::str::FromStr;

use super::space::{self, Point, Space};
use crate::engine::Workspace;
use crate::options::Key;

/// Slurm's arrays are seldom allowed to be a tenth as large.
pub const MOST_SHARDS: u32 = 10_000;

/// Part `index` of `count`, from 1 on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse()));
        match numbers {
            Some((Ok(index), Ok(count @ 1..=MOST_SHARDS))) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err(format!("expected I/N, such as 2/8, where I runs from 1 to N and N is at most {MOST_SHARDS}")),
        }
    }
}

/// A space's combinations, sorted by the run of the front end that each needs.
pub struct Division<'a> {
    space: &'a Space,
    /// The indices of the axes that the front end sees.
    deciding: Vec<usize>,
}

impl<'a> Division<'a> {
    pub fn new(workspace: &Workspace, space: &'a Space) -> Self {
        let mut kernels = Vec::from_iter(workspace.base.kernel().or(workspace.kernel.as_deref()));
        if let Some(axis) = space.axis(&Key::KERNEL) {
            kernels.extend(axis.values.iter().flatten().filter_map(|value| value.as_text()));
        }
        // The front end hears of a kernel only if it has to instantiate a template.
        kernels.retain(|kernel| kernel.contains('<'));
        let reaches_front_end = |key: &Key| match key.param_name() {
            Some(name) => kernels.iter().any(|kernel| kernel.contains(&format!("{{{name}}}"))),
            None if *key == Key::KERNEL => !kernels.is_empty(),
            None => !space::shares_ptx(key) && *key != Key::SHARED_SPILLS,
        };
        let deciding = (0..space.axes.len()).filter(|&index| reaches_front_end(&space.axes[index].key)).collect();
        Self { space, deciding }
    }

    /// Each combination with the number of its run. Runs are numbered as a walk comes to them.
    fn numbered(&self) -> impl Iterator<Item = (usize, Point)> {
        let mut numbers = HashMap::<Point, usize>::new();
        self.space.walk().map(move |point| {
            let (run, next) = (self.deciding.iter().map(|&axis| point[axis]).collect(), numbers.len());
            (*numbers.entry(run).or_insert(next), point)
        })
    }

    pub fn front_end_runs(&self) -> usize {
        self.numbered().map(|(run, _)| run + 1).max().unwrap_or(0)
    }

    /// Runs are dealt out like cards, since neighbours cost about the same. Each deal starts one shard further on, or a
    /// shard could get all of an axis's slowest value.
    pub fn part(&self, Shard { index, count }: Shard) -> Vec<Point> {
        let (own, count) = (index as usize - 1, count as usize);
        self.numbered().filter(|(run, _)| (run + run / count) % count == own).map(|(_, point)| point).collect()
    }
}

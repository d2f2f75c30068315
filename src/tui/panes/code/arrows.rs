//! The gutter that draws loops and branches.

use std::collections::BTreeMap;

use crate::analysis::Code;
use crate::asm::listing::Transfer;

const LANES: usize = 4;
/// A gutter has the lanes, and a column for the arrows' heads.
pub const WIDTH: usize = LANES + 1;

pub type Gutter = [char; WIDTH];

/// Gives one for each line. Loops are drawn heavy and are placed first; a branch that finds no free lane is left out.
pub fn gutters(code: &Code) -> Vec<Gutter> {
    let jumps = code.lines().iter().enumerate().filter(|(_, line)| line.transfer == Transfer::Jump);
    let is_loop = |from: usize, to: usize| code.graph.loop_at(from).is_some_and(|found| found.lines.start == to);
    let mut jumps: Vec<_> = jumps.flat_map(|(from, line)| line.targets().map(move |to| (from, to))).collect();
    jumps.sort_by_key(|&(from, to)| (!is_loop(from, to), from.abs_diff(to)));
    let mut gutters = vec![[' '; WIDTH]; code.lines().len()];
    // The stretches that each lane holds, as last line by first.
    let mut taken: [BTreeMap<usize, usize>; LANES] = Default::default();
    for (from, to) in jumps {
        let (first, last) = (from.min(to), from.max(to));
        let free = |lane: &usize| taken[*lane].range(..=last).next_back().is_none_or(|(_, &end)| end < first);
        let Some(lane) = (0..LANES).rev().find(free) else { continue };
        taken[lane].insert(first, last);
        let [top, side, bottom, across] =
            if is_loop(from, to) { ['┏', '┃', '┗', '━'] } else { ['╭', '│', '╰', '─'] };
        for gutter in &mut gutters[first..last] {
            gutter[lane] = side;
        }
        for (line, corner) in [(first, top), (last, bottom)] {
            gutters[line][lane] = corner;
            for cell in gutters[line][lane..].iter_mut().filter(|cell| **cell == ' ') {
                *cell = across;
            }
        }
        gutters[to][LANES] = '▸';
    }
    gutters
}

/// Gives what goes on below a line, for rows that only the other side has.
pub fn below(gutter: &Gutter) -> Gutter {
    gutter.map(|cell| match cell {
        '┏' | '┃' => '┃',
        '╭' | '│' => '│',
        _ => ' ',
    })
}

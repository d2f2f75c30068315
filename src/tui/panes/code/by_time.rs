//! The rows of the SASS, gathered by source line, with the lines in the order of where the time went.

use std::collections::HashMap;

use super::listing::{Row, Spot};
use super::reading::Listings;
use crate::analysis::profile::breakdown::{Part, PartTime};

/// Each group of `rows` comes under a heading, whose index is into `times`. The last, whose index is beyond those, has
/// the instructions of the lines without samples. Labels are left out.
pub fn gather(listings: &Listings, rows: Vec<Row>, times: &[PartTime]) -> Vec<Row> {
    let index_of: HashMap<_, _> = times.iter().enumerate().map(|(index, time)| (&time.part, index)).collect();
    let group_of = |spot: Spot| {
        let part = Part::line_of(&listings.sides[spot.side].code, spot.line);
        index_of.get(&part).copied().unwrap_or(times.len())
    };
    let mut groups = vec![Vec::new(); times.len() + 1];
    for row in rows {
        let spots: Vec<_> = row.spots().filter(|&spot| listings.line(spot).is_instruction()).collect();
        if let [a, b] = spots[..]
            && group_of(a) == group_of(b)
        {
            groups[group_of(a)].push(row);
        } else {
            for spot in spots {
                groups[group_of(spot)].push(Row::of_one_side(spot, None));
            }
        }
    }
    let mut gathered = Vec::new();
    for (index, group) in groups.into_iter().enumerate().filter(|(_, group)| !group.is_empty()) {
        gathered.push(Row { heading: Some(index), ..Row::default() });
        gathered.extend(group);
    }
    gathered
}

/// Gives each label the row of the instruction after it, so that a branch can still be followed.
pub fn place_labels(listings: &Listings, row_of: &mut [Vec<usize>; 2]) {
    for (side, rows) in row_of.iter_mut().enumerate() {
        let mut next = 0;
        for line in (0..rows.len()).rev() {
            if listings.line(Spot { side, line }).is_instruction() {
                next = rows[line];
            }
            rows[line] = next;
        }
    }
}

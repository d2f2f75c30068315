//! Which combinations of a search share a PTX. Once one of them has compiled, the others cost only the assembler.

use std::collections::HashMap;

use super::SweepAxis;
use super::space::{Point, Space, shares_ptx};
use crate::options::{Settings, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PtxState {
    Untried,
    Compiling,
    Ready,
}

pub struct SharedPtx<'a> {
    space: &'a Space,
    assembler_axes: Vec<AssemblerAxis>,
    /// Each key is a combination with 0 on all the assembler's axes.
    states: HashMap<Point, PtxState>,
}

struct AssemblerAxis {
    index: usize,
    /// The index of the value that is most like the base's, if one can be told.
    like_base: Option<usize>,
}

impl<'a> SharedPtx<'a> {
    pub fn new(space: &'a Space) -> Self {
        let mut assembler_axes = Vec::new();
        for (index, axis) in space.axes.iter().enumerate() {
            if shares_ptx(&axis.key) {
                assembler_axes.push(AssemblerAxis { index, like_base: value_most_like(axis, &space.base) });
            }
        }
        Self { space, assembler_axes, states: HashMap::new() }
    }

    pub fn state(&self, point: &Point) -> PtxState {
        self.states.get(&self.key(point)).copied().unwrap_or(PtxState::Untried)
    }

    pub fn note_asked(&mut self, point: &Point) {
        self.states.entry(self.key(point)).or_insert(PtxState::Compiling);
    }

    pub fn note_told(&mut self, point: &Point) {
        self.states.insert(self.key(point), PtxState::Ready);
    }

    /// A new PTX is first tried with the assembler's options as in the base, where `require` allows that. A register cap
    /// drawn at random may make it ten times as slow, and would teach the search to avoid its macros.
    pub fn as_first_trial(&self, point: Point) -> Point {
        if self.state(&point) != PtxState::Untried {
            return point;
        }
        let mut first = point.clone();
        for axis in &self.assembler_axes {
            if let Some(value) = axis.like_base {
                first[axis.index] = value;
            }
        }
        if self.space.allows(&first) { first } else { point }
    }

    fn key(&self, point: &Point) -> Point {
        let mut key = point.clone();
        for axis in &self.assembler_axes {
            key[axis.index] = 0;
        }
        key
    }
}

/// The index of the base's own value, or else of the nearest number. An unset number is a limit that is lifted.
fn value_most_like(axis: &SweepAxis, base: &Settings) -> Option<usize> {
    let of_base = base.value(&axis.key);
    if let Some(index) = axis.values.iter().position(|value| value.is_none() || *value == of_base) {
        return Some(index);
    }
    let wanted = of_base.as_ref().map_or(Some(i64::MAX), Value::as_int)?;
    let numbers = axis.values.iter().enumerate().filter_map(|(index, value)| Some((index, value.as_ref()?.as_int()?)));
    numbers.min_by_key(|(_, number)| number.abs_diff(wanted)).map(|(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::sweep::space::tests::space;

    #[test]
    fn only_the_first_trial_of_a_ptx_gets_the_assembler_options_of_the_base() {
        let axes = ["define.A=1,2", "ptxas.max_registers=64,168,96", "ptxas.opt_level=1,2"];
        let space = space(&axes, &[]).unwrap();
        let mut shared = SharedPtx::new(&space);
        assert_eq!(shared.as_first_trial(vec![1, 0, 0]), [1, 1, 1]);
        shared.note_asked(&vec![1, 1, 1]);
        assert_eq!(
            [vec![1, 0, 0], vec![0, 1, 1]].map(|it| shared.state(&it)),
            [PtxState::Compiling, PtxState::Untried]
        );
        shared.note_told(&vec![1, 1, 1]);
        shared.note_asked(&vec![1, 2, 0]);
        assert_eq!(shared.state(&vec![1, 0, 0]), PtxState::Ready);
        assert_eq!(shared.as_first_trial(vec![1, 0, 0]), [1, 0, 0]);
    }
}

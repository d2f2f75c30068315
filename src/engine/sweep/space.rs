//! The combinations of a sweep's axes that `require` allows. They are walked or drawn, and never all held.

use std::collections::HashSet;
use std::path::Path;

use super::axis::{self, SweepAxis};
use super::require::Requirement;
use crate::options::{Assignment, Key, Settings};
use crate::project::{Condition, Variant};
use crate::support::diagnostic::{Error, Result};

/// How many forbidden combinations a walk passes before it gives up on finding the rest.
const LONGEST_DETOUR: usize = 500_000;
const REPAIRS_PER_DRAW: usize = 200;

/// One combination: for each axis, the index of its value.
pub type Point = Vec<usize>;

pub struct Space {
    pub axes: Vec<SweepAxis>,
    pub base: Settings,
    requirements: Vec<Requirement>,
    /// The indices of the axes, from the one that a walk changes most often.
    fastest_first: Vec<usize>,
}

impl Space {
    /// Axes of one key are joined, and a repeated value counts once. `file` is where `require` stands.
    pub fn new(mut axes: Vec<SweepAxis>, base: &Settings, require: &[Condition], file: &Path) -> Result<Self> {
        for axis in &mut axes {
            if axis.key.chooses_code() {
                // An unset kernel, source or revision is the base's.
                for unset in axis.values.iter_mut().filter(|value| value.is_none()) {
                    *unset = base.get(&axis.key).cloned();
                }
            }
        }
        let axes = joined(axes);
        for axis in &axes {
            let key = &axis.key;
            if axis.values.is_empty() {
                return Err(Error::input(format!("{key} has no values to go through")));
            }
            if !axis.is_always_set() && base.get(key).is_some() {
                return Err(Error::input(format!(
                    "{key} cannot be left unset while the base sets it; remove it there"
                )));
            }
        }
        let mut requirements = Vec::new();
        for Condition { text, line } in require {
            requirements.push(Requirement::new(text, &axes, base).map_err(|error| error.at(file, *line))?);
        }
        Ok(Self { fastest_first: fastest_first(&axes), axes, base: base.clone(), requirements })
    }

    pub fn axis(&self, key: &Key) -> Option<&SweepAxis> {
        self.axes.iter().find(|axis| axis.key == *key)
    }

    /// The number of combinations before `require`, which is exact up to 2⁵³.
    pub fn size(&self) -> f64 {
        self.axes.iter().map(|axis| axis.values.len() as f64).product()
    }

    /// The number of allowed combinations, unless that is over `most` or cannot be found quickly.
    pub fn count(&self, most: usize) -> Option<usize> {
        if self.requirements.is_empty() && !self.axes.is_empty() {
            let size = self.size();
            return if size <= most as f64 { Some(size as usize) } else { None };
        }
        let mut walk = self.walk();
        let count = walk.by_ref().take(most + 1).count();
        let reached_the_end = walk.next.is_none();
        if count <= most && reached_the_end { Some(count) } else { None }
    }

    pub fn walk(&self) -> Walk<'_> {
        let first = if self.axes.is_empty() { None } else { Some(vec![0; self.axes.len()]) };
        Walk { space: self, next: first, detour: 0 }
    }

    pub fn allows(&self, point: &[usize]) -> bool {
        self.broken_requirement(point).is_none()
    }

    /// Whether `require` holds for a variant's own settings, which need not be a combination.
    pub fn allows_settings(&self, own: &Settings) -> bool {
        let names = own.over(&self.base).names();
        self.requirements.iter().all(|requirement| requirement.holds_with(&names))
    }

    fn broken_requirement(&self, point: &[usize]) -> Option<&Requirement> {
        self.requirements.iter().find(|requirement| !requirement.holds_at(point))
    }

    /// An allowed combination at random. Redrawing only what a broken requirement reads finds one where few are.
    pub fn draw(&self, random: &mut fastrand::Rng) -> Option<Point> {
        let mut point: Point = self.axes.iter().map(|axis| random.usize(..axis.values.len())).collect();
        for _ in 0..REPAIRS_PER_DRAW {
            let Some(broken) = self.broken_requirement(&point) else { return Some(point) };
            for index in broken.axes() {
                point[index] = random.usize(..self.axes[index].values.len());
            }
        }
        None
    }

    pub fn variant(&self, point: &[usize]) -> Variant {
        Variant::new(self.name(point), self.settings(point))
    }

    pub fn settings(&self, point: &[usize]) -> Settings {
        let mut assignments = Vec::new();
        for (axis, &index) in self.axes.iter().zip(point) {
            if let Some(value) = &axis.values[index] {
                assignments.push(Assignment { key: axis.key.clone(), value: value.clone() });
            }
        }
        assignments.into_iter().collect()
    }

    /// The combination that has a variant's own settings, if there is one.
    pub fn point_of(&self, own: &Settings) -> Option<Point> {
        let place = |axis: &SweepAxis| axis.values.iter().position(|value| value.as_ref() == own.get(&axis.key));
        self.axes.iter().map(place).collect()
    }

    /// Gives `BM=64 fast_math=true`. No two combinations share a name: a value that could pass for more is quoted.
    fn name(&self, point: &[usize]) -> String {
        let labels = axis::labels(&self.axes);
        let mut words = Vec::new();
        for ((label, axis), &index) in labels.iter().zip(&self.axes).zip(point) {
            let Some(value) = &axis.values[index] else { continue };
            let word = axis.word(Some(value));
            words.push(if word.contains(['=', '"']) { format!("{label}={word:?}") } else { format!("{label}={word}") });
        }
        if words.is_empty() { "defaults".into() } else { words.join(" ") }
    }
}

/// One axis for each key, with each of its values once.
fn joined(given: Vec<SweepAxis>) -> Vec<SweepAxis> {
    let mut axes: Vec<SweepAxis> = Vec::new();
    for axis in given {
        match axes.iter_mut().find(|known| known.key == axis.key) {
            Some(known) => known.values.extend(axis.values),
            None => axes.push(axis),
        }
    }
    for axis in &mut axes {
        let mut seen = HashSet::new();
        axis.values.retain(|value| seen.insert(value.clone()));
    }
    axes
}

/// Neighbours in a walk are compiled at one time, so they should not wait for one run of the front end.
pub fn fastest_first(axes: &[SweepAxis]) -> Vec<usize> {
    let mut indices: Vec<_> = (0..axes.len()).rev().collect();
    indices.sort_by_key(|&index| shares_ptx(&axes[index].key));
    indices
}

/// Whether variants that differ only in `key` come from one PTX.
pub fn shares_ptx(key: &Key) -> bool {
    key.is_assembler_only() || *key == Key::ASSEMBLER
}

/// Goes through the allowed combinations like an odometer, whose wheels are the axes.
pub struct Walk<'a> {
    space: &'a Space,
    next: Option<Point>,
    /// How many forbidden combinations it has passed.
    detour: usize,
}

impl Walk<'_> {
    /// Turns the wheel at `place`, counted from the fastest, and sets the faster ones back.
    fn turn(&self, mut point: Point, place: usize) -> Option<Point> {
        for (wheel, &index) in self.space.fastest_first.iter().enumerate() {
            point[index] += 1;
            if wheel >= place && point[index] < self.space.axes[index].values.len() {
                return Some(point);
            }
            point[index] = 0;
        }
        None
    }
}

impl Iterator for Walk<'_> {
    type Item = Point;

    fn next(&mut self) -> Option<Point> {
        while self.detour < LONGEST_DETOUR {
            let point = self.next.take()?;
            let Some(broken) = self.space.broken_requirement(&point) else {
                self.next = self.turn(point.clone(), 0);
                return Some(point);
            };
            // The requirement stays broken until a wheel that it reads turns, and for good if it reads none.
            let place = self.space.fastest_first.iter().position(|&index| broken.reads(index))?;
            self.next = self.turn(point, place);
            self.detour += 1;
        }
        None
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    pub fn space(axes: &[&str], require: &[&str]) -> Result<Space> {
        let base = Settings::of("param.n=12");
        let axes = axes.iter().map(|typed| SweepAxis::parse(typed, &base)).collect::<Result<_>>()?;
        let require: Vec<_> = require.iter().map(|&text| Condition { text: text.into(), line: Some(7) }).collect();
        Space::new(axes, &base, &require, Path::new("/k.toml"))
    }

    fn names(space: &Space) -> Vec<String> {
        space.walk().map(|point| space.name(&point)).collect()
    }

    #[test]
    fn the_assembler_s_axes_turn_last_and_require_removes_combinations() {
        let space = space(&["define.A=0,3,5,3", "ptxas.opt_level=2,3", "define.A=4"], &["n % A == 0"]).unwrap();
        let expected =
            ["A=3 ptxas.opt_level=2", "A=4 ptxas.opt_level=2", "A=3 ptxas.opt_level=3", "A=4 ptxas.opt_level=3"];
        assert_eq!(names(&space), expected);
        assert_eq!((space.size(), space.count(4), space.count(3)), (8.0, Some(4), None));
    }

    #[test]
    fn names_stay_unique_whatever_the_values_are() {
        let space = space(&["define.A=1,1 B=2", "define.B=2 B=3,3", "define.N=1", "param.N=1"], &[]).unwrap();
        assert_eq!(names(&space).into_iter().collect::<HashSet<_>>().len(), 4);
        assert_eq!(names(&space)[1], "A=1 B=3 define.N=1 param.N=1");
    }

    #[test]
    fn sources_are_named_by_short_paths_unless_those_are_alike() {
        let named = |axis| names(&space(&[axis], &[]).unwrap());
        assert_eq!(named("source=v1.cu,old/v1.cu"), ["source=v1.cu", "source=old/v1.cu"]);
        assert_eq!(named("source=/a/b/src/k.cu,/a/c/src/k.cu"), ["source=/a/b/src/k.cu", "source=/a/c/src/k.cu"]);
    }

    #[test]
    fn a_huge_space_is_sized_and_drawn_from_without_being_listed() {
        let axes: Vec<_> = ('A'..='T').map(|name| format!("define.{name}=1..100")).collect();
        let axes: Vec<_> = axes.iter().map(String::as_str).collect();
        let space = space(&axes, &["A + B < 30", "C % 8 == 0", "D > E + 50", "T % 16 == 0"]).unwrap();
        assert_eq!(space.count(1000), None);
        assert!((space.size().log10() - 40.0).abs() < 1e-9);
        assert!(space.allows(&space.draw(&mut fastrand::Rng::with_seed(1)).unwrap()));
    }

    #[test]
    fn a_condition_that_cannot_be_worked_out_points_at_its_line() {
        let error = |axis, rule| space(&[axis], &[rule]).err().unwrap().to_string();
        assert!(error("define.TILE=1", "TLIE > 0").starts_with("/k.toml:7: `TLIE` in `TLIE > 0` has no value; did"));
        assert!(error("define.T=1,float", "T > 0").ends_with("define.T goes through `float`"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_walk_skips_only_what_is_forbidden(rules in prop::collection::vec("[ABCn1-3] (<|==|%|!=) [ABC1-3]", 0..3)) {
            let axes = ["define.A=0..3", "ptxas.opt_level=1,2", "define.B=1..3", "param.C=0..2"];
            let rules: Vec<_> = rules.iter().map(String::as_str).collect();
            let (all, some) = (space(&axes, &[]).unwrap(), space(&axes, &rules).unwrap());
            let allowed: Vec<_> = all.walk().filter(|point| some.allows_settings(&all.settings(point))).collect();
            prop_assert_eq!(some.walk().collect::<Vec<_>>(), allowed);
        }
    }
}

//! The combinations of a sweep's axes that `require` allows. They are walked or drawn, and never all held.

use std::collections::HashSet;
use std::path::Path;

use super::dimension::{self, Dimension};
use crate::options::{DEFINE, PARAM, Settings};
use crate::project::Condition;
use crate::support::diagnostic::{Error, Result};
use crate::support::expr::{Expr, Names};

/// How many forbidden combinations a walk passes before it gives up on finding the rest.
const LONGEST_DETOUR: usize = 500_000;
const REPAIRS_PER_DRAW: usize = 200;

/// One combination: for each dimension, the index of its value.
pub type Point = Vec<usize>;

pub struct Space {
    pub dimensions: Vec<Dimension>,
    base: Settings,
    rules: Vec<Rule>,
    /// The dimensions, from the one that a walk changes most often.
    fastest_first: Vec<usize>,
}

struct Rule {
    condition: Expr,
    names: Names,
    /// The dimensions that it reads, each with its name in the condition and its values as numbers.
    reads: Vec<(usize, String, Vec<i64>)>,
}

impl Rule {
    fn new(text: &str, dimensions: &[Dimension], base: &Settings) -> Result<Self> {
        let condition = Expr::parse(text)?;
        let (mut names, mut reads) = (base.names(), Vec::new());
        names.retain(|name, _| condition.names().contains(&name.as_str()));
        let mut known = base.names();
        for name in dimensions.iter().filter_map(|d| d.key.strip_prefix(DEFINE).or(d.key.strip_prefix(PARAM))) {
            known.insert(name.into(), 0);
        }
        condition.check_names(&known)?;
        for name in condition.names() {
            let position = |family| dimensions.iter().position(|d| d.key == format!("{family}{name}"));
            let is_hidden = base.get(&format!("{PARAM}{name}")).is_some();
            let Some(index) = position(PARAM).or(position(DEFINE).filter(|_| !is_hidden)) else { continue };
            let Dimension { key, values } = &dimensions[index];
            let number = |value: &Option<_>| {
                let names = value.iter().cloned().map(|value| (key.clone(), value)).collect::<Settings>().names();
                names.get(name).copied().ok_or_else(|| {
                    let value = dimension::word(value.as_ref());
                    Error::input(format!("`{text}` needs whole numbers, and {key} goes through `{value}`"))
                })
            };
            reads.push((index, name.into(), values.iter().map(number).collect::<Result<_>>()?));
        }
        Ok(Self { condition, names, reads })
    }

    /// A condition that divides by zero does not hold.
    fn holds(&self, point: &[usize]) -> bool {
        let mut names = self.names.clone();
        names.extend(self.reads.iter().map(|(index, name, numbers)| (name.clone(), numbers[point[*index]])));
        self.condition.holds(&names).unwrap_or(false)
    }

    fn reads(&self, dimension: usize) -> bool {
        self.reads.iter().any(|(index, ..)| *index == dimension)
    }
}

impl Space {
    /// Axes of one key are joined, and a repeated value counts once. `file` is where `require` stands.
    pub fn new(axes: Vec<Dimension>, base: &Settings, require: &[Condition], file: &Path) -> Result<Self> {
        let mut dimensions: Vec<Dimension> = Vec::new();
        for axis in axes {
            match dimensions.iter_mut().find(|known| known.key == axis.key) {
                Some(known) => known.values.extend(axis.values),
                None => dimensions.push(axis),
            }
        }
        for Dimension { key, values } in &mut dimensions {
            let mut seen = HashSet::new();
            values.retain(|value| seen.insert(value.clone()));
            if values.is_empty() {
                return Err(Error::input(format!("{key} has no values to go through")));
            } else if values.contains(&None) && base.get(key).is_some() {
                return Err(Error::input(format!(
                    "{key} cannot be left unset while the base sets it; remove it there"
                )));
            }
        }
        let rule = |c: &Condition| Rule::new(&c.text, &dimensions, base).map_err(|error| error.at(file, c.line));
        let rules = require.iter().map(rule).collect::<Result<_>>()?;
        // Neighbours in a walk are compiled at one time, so they should not wait for one run of the front end.
        let mut fastest_first: Vec<_> = (0..dimensions.len()).rev().collect();
        fastest_first.sort_by_key(|&index| {
            let key = dimensions[index].key.as_str();
            key.starts_with("ptxas.") || ["raw.ptxas", "assembler"].contains(&key)
        });
        Ok(Self { dimensions, base: base.clone(), rules, fastest_first })
    }

    /// The number of combinations before `require`, which is exact up to 2⁵³.
    pub fn size(&self) -> f64 {
        self.dimensions.iter().map(|dimension| dimension.values.len() as f64).product()
    }

    /// The number of allowed combinations, unless that is over `most` or cannot be found quickly.
    pub fn count(&self, most: usize) -> Option<usize> {
        if self.rules.is_empty() && !self.dimensions.is_empty() {
            return (self.size() <= most as f64).then(|| self.size() as usize);
        }
        let mut walk = self.walk();
        let count = walk.by_ref().take(most + 1).count();
        (count <= most && walk.next.is_none()).then_some(count)
    }

    pub fn walk(&self) -> Walk<'_> {
        let next = (!self.dimensions.is_empty()).then(|| vec![0; self.dimensions.len()]);
        Walk { space: self, next, detour: 0 }
    }

    pub fn allows(&self, point: &[usize]) -> bool {
        self.rules.iter().all(|rule| rule.holds(point))
    }

    /// Whether `require` holds for a variant's own settings, which need not be a combination.
    pub fn allows_settings(&self, own: &Settings) -> bool {
        let names = own.over(&self.base).names();
        self.rules.iter().all(|rule| rule.condition.holds(&names).unwrap_or(false))
    }

    /// An allowed combination at random. Redrawing only what a broken rule reads finds one where few are allowed.
    pub fn draw(&self, random: &mut fastrand::Rng) -> Option<Point> {
        let mut value = |index: usize| random.usize(..self.dimensions[index].values.len());
        let mut point: Point = (0..self.dimensions.len()).map(&mut value).collect();
        for _ in 0..REPAIRS_PER_DRAW {
            let Some(broken) = self.rules.iter().find(|rule| !rule.holds(&point)) else { return Some(point) };
            broken.reads.iter().for_each(|&(index, ..)| point[index] = value(index));
        }
        None
    }

    pub fn settings(&self, point: &[usize]) -> Settings {
        let pairs = self.dimensions.iter().zip(point);
        pairs.filter_map(|(axis, &index)| Some((axis.key.clone(), axis.values[index].clone()?))).collect()
    }

    /// `BM=64 fast_math=true`. No two combinations share one: a value that could pass for more is quoted.
    pub fn name(&self, point: &[usize]) -> String {
        let pairs = dimension::labels(&self.dimensions).into_iter().zip(&self.dimensions).zip(point);
        let words = pairs.filter_map(|((label, axis), &index)| match axis.values[index].as_ref()?.to_string() {
            word if word.contains(['=', '"']) => Some(format!("{label}={word:?}")),
            word => Some(format!("{label}={word}")),
        });
        Some(words.collect::<Vec<_>>().join(" ")).filter(|name| !name.is_empty()).unwrap_or("defaults".into())
    }
}

/// Goes through the allowed combinations like an odometer.
pub struct Walk<'a> {
    space: &'a Space,
    next: Option<Point>,
    detour: usize,
}

impl Walk<'_> {
    /// Turns the wheel at `place`, counted from the fastest, and sets the faster ones back.
    fn turn(&self, mut point: Point, place: usize) -> Option<Point> {
        for (wheel, &index) in self.space.fastest_first.iter().enumerate() {
            point[index] += 1;
            if wheel >= place && point[index] < self.space.dimensions[index].values.len() {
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
            let Some(broken) = self.space.rules.iter().find(|rule| !rule.holds(&point)) else {
                self.next = self.turn(point.clone(), 0);
                return Some(point);
            };
            // The rule stays broken until a wheel that it reads turns.
            self.next = self.turn(point, self.space.fastest_first.iter().position(|&index| broken.reads(index))?);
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
        let base = Settings::default().with("param.n", 12);
        let axes = axes.iter().map(|typed| Dimension::parse(typed, &base)).collect::<Result<_>>()?;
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

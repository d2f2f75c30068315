//! The stand-in driver's kernels: those of assets/check, for `f32` only, and those that tests launch.

use crate::gpu::worker::checker::kernels::BINADES;
use crate::gpu::worker::checker::tolerance::binade;
use crate::gpu::worker::driver::stand_in::{DeviceMemory, Ending};
use crate::gpu::worker::driver::{Address, Result};

/// The kernels that tests launch work on the first this many floats of their buffers.
const LEN: u64 = 4;

pub fn run(name: &str, words: &[u64], memory: &mut DeviceMemory) -> Result<Ending> {
    let mut microseconds = 10.0;
    match (name, words) {
        ("compare", _) => compare(memory, words)?,
        ("histogram", &[counts, values, count, 4, _, _]) => {
            let mut histogram = vec![0; BINADES];
            for value in read(memory, values, count)? {
                histogram[binade(value.into())] += 1;
            }
            set_words(memory, counts, &histogram)?;
        }
        ("nudge", &[to, from, count, 4, _, steps, seed, run]) => {
            let mut random = fastrand::Rng::with_seed(seed ^ run);
            let nudge =
                |x: f32| if x.is_normal() { f32::from_bits(x.to_bits() - random.u32(..steps as u32)) } else { x };
            let nudged: Vec<_> = read(memory, from, count)?.into_iter().map(nudge).collect();
            write(memory, to, &nudged)?;
        }
        ("digest", &[tally, words, count, skipped]) => {
            let hash = blake3::hash(memory.bytes(words + skipped, 8 * count - skipped)?);
            memory.bytes(tally + 8 * 8, 8)?.copy_from_slice(&hash.as_bytes()[..8]);
        }
        ("guards", &[tally, start, bytes, zone, word]) => guards(memory, tally, start, bytes, zone, word as u32)?,

        ("double", &[input, output, ..]) => map(memory, input, output, |x| 2.0 * x)?,
        ("double_slowly", &[input, output]) => {
            map(memory, input, output, |x| 2.0 * x)?;
            microseconds = 30.0;
        }
        ("triple", &[input, output]) => map(memory, input, output, |x| 3.0 * x)?,
        ("scale", &[output, factor, input]) => map(memory, input, output, |x| factor as f32 * x)?,
        ("scale_by_variable", &[input, output]) => {
            let weight = read(memory, memory.variable, 1)?[0];
            map(memory, input, output, |x| weight * x)?;
            write(memory, memory.variable, &[0.0])?;
        }
        ("double_and_negate", &[input, doubled, negated]) => {
            map(memory, input, doubled, |x| 2.0 * x)?;
            map(memory, input, negated, |x| -x)?;
        }
        ("double_in_place", &[data, ..]) => map(memory, data, data, |x| 2.0 * x)?,
        ("double_and_spoil", &[input, output]) => {
            map(memory, input, output, |x| 2.0 * x)?;
            write(memory, input, &[9.0])?;
        }
        ("double_and_overrun", &[input, output]) => {
            map(memory, input, output, |x| 2.0 * x)?;
            write(memory, output + 4 * (LEN + 1), &[0.0])?;
        }
        // Its time is the first element of its data, which shows whether that was restored.
        ("increment", &[data]) => {
            microseconds = read(memory, data, 1)?[0].into();
            map(memory, data, data, |x| x + 1.0)?;
        }
        // Each output is the small difference of two inputs. The number is a rounding error, in millionths.
        ("subtract", &[left, right, output, error]) => {
            let [left, right] = [read(memory, left, LEN)?, read(memory, right, LEN)?];
            let differences: Vec<_> = left.iter().zip(right).map(|(a, b)| a - b + error as f32 * 1e-6).collect();
            write(memory, output, &differences)?;
        }
        ("triple_whole_numbers", &[input, output]) => {
            let is_whole = read(memory, input, LEN)?.iter().all(|x| x.fract() == 0.0);
            map(memory, input, if is_whole { output } else { 0 }, |x| 3.0 * x)?;
        }
        ("recurse", &[input, output]) => {
            let output = if memory.stack_bytes < 4096 { 0 } else { output };
            map(memory, input, output, |x| x)?;
        }
        ("idle", _) => {}
        ("fault", _) => write(memory, 0, &[0.0])?,
        ("hang", _) => return Ok(Ending::Never),
        _ => panic!("no kernel `{name}` takes {words:?}"),
    }
    Ok(Ending::After { microseconds })
}

fn read(memory: &mut DeviceMemory, from: Address, count: u64) -> Result<Vec<f32>> {
    Ok(memory.bytes(from, 4 * count)?.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
}

fn write(memory: &mut DeviceMemory, to: Address, values: &[f32]) -> Result<()> {
    let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    memory.bytes(to, bytes.len() as u64)?.copy_from_slice(&bytes);
    Ok(())
}

fn map(memory: &mut DeviceMemory, from: Address, to: Address, function: impl Fn(f32) -> f32) -> Result<()> {
    let values: Vec<_> = read(memory, from, LEN)?.into_iter().map(function).collect();
    write(memory, to, &values)
}

fn set_words(memory: &mut DeviceMemory, to: Address, words: &[u64]) -> Result<()> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    memory.bytes(to, bytes.len() as u64)?.copy_from_slice(&bytes);
    Ok(())
}

/// Fills in the counts and the first wrong element, but not the worst errors.
fn compare(memory: &mut DeviceMemory, words: &[u64]) -> Result<()> {
    let &[tally, got, want, count, 4, _, _, poisoned, poison, before, abs, rel, _, scales, excuses, moved, share] =
        words
    else {
        panic!("`compare` does not take {words:?}");
    };
    let [abs, rel, share] = [abs, rel, share].map(f64::from_bits);
    let is_poison = |value: f32| poisoned == 1 && u64::from(value.to_bits()) == poison;
    let [got, want] = [read(memory, got, count)?, read(memory, want, count)?];
    let mut read_unless_null = |from| if from == 0 { Ok(None) } else { read(memory, from, count).map(Some) };
    let [before, moved] = [read_unless_null(before)?, read_unless_null(moved)?];

    let [mut wrong, mut unwritten, mut nans, mut untouched, mut least_wrong, mut unchanged, mut excused] = [0_u64; 7];
    for (index, (&got, &want)) in got.iter().zip(&want).enumerate() {
        unchanged += u64::from(before.as_ref().map_or(is_poison(got), |before| before[index] == got));
        if got.is_nan() && want.is_nan() && is_poison(got) == is_poison(want) {
            *(if is_poison(got) { &mut untouched } else { &mut nans }) += 1;
            continue;
        }
        let distance = f64::from((got - want).abs());
        let mut allowed = abs + rel * f64::from(want.abs());
        if scales != 0 {
            let scale = memory.bytes(scales + 8 * binade(want.into()) as u64, 8)?;
            allowed += rel * f64::from_le_bytes(scale.as_chunks().0[0]);
        }
        if distance <= allowed {
            continue;
        }
        if moved.as_ref().is_some_and(|moved| distance <= share * f64::from((moved[index] - got).abs())) {
            memory.bytes(excuses + index as u64, 1)?[0] = 1;
        }
        if excuses != 0 && memory.bytes(excuses + index as u64, 1)?[0] == 1 {
            excused += 1;
        } else {
            wrong += 1;
            unwritten += u64::from(is_poison(got));
            least_wrong = least_wrong.max(!(index as u64));
        }
    }
    set_words(memory, tally, &[wrong, unwritten, nans, untouched, least_wrong])?;
    set_words(memory, tally + 12 * 8, &[unchanged, excused])
}

fn guards(memory: &mut DeviceMemory, tally: Address, start: Address, bytes: u64, zone: u64, word: u32) -> Result<()> {
    let mut changed = |from: Address| -> Result<Vec<u64>> {
        let found = memory.bytes(from, zone)?;
        let intact = word.rotate_right(8 * (from % 4) as u32).to_le_bytes().repeat(zone as usize / 4);
        if *found == *intact {
            return Ok(vec![]);
        }
        Ok((0..zone).filter(|&offset| found[offset as usize] != intact[offset as usize]).collect())
    };
    let (before, after) = (changed(start - zone)?, changed(start + bytes)?);
    let least_after = after.first().map_or(0, |offset| !offset);
    set_words(memory, tally + 9 * 8, &[before.len() as u64, after.len() as u64, least_after])
}

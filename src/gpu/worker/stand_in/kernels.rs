//! The stand-in driver's kernels: those of assets/check, for `f32` only, and those that tests launch.

use crate::gpu::worker::driver::stand_in::{DeviceMemory, Ending};
use crate::gpu::worker::driver::{Address, Result};

/// The kernels that tests launch work on the first this many floats of their buffers.
const LEN: u64 = 4;

pub fn run(name: &str, words: &[u64], memory: &mut DeviceMemory) -> Result<Ending> {
    let mut microseconds = 10.0;
    match (name, words) {
        ("compare", &[tally, got, want, count, 4, _, _, poisoned, poison, abs, rel, _]) => {
            let poison = if poisoned == 1 { Some(poison as u32) } else { None };
            let [got, want] = [read(memory, got, count)?, read(memory, want, count)?];
            compare(memory, tally, [&got, &want], poison, [abs, rel].map(f64::from_bits))?;
        }
        ("digest", &[tally, words, count]) => {
            let hash = blake3::hash(memory.bytes(words, 8 * count)?);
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

/// Fills in the tally's counts and its first wrong element, but not its worst errors.
fn compare(
    memory: &mut DeviceMemory,
    tally: Address,
    [got, want]: [&[f32]; 2],
    poison: Option<u32>,
    [abs, rel]: [f64; 2],
) -> Result<()> {
    let [mut wrong, mut unwritten, mut nans, mut untouched, mut least_wrong] = [0_u64; 5];
    for (index, (&got, &want)) in got.iter().zip(want).enumerate() {
        let is_missing = poison == Some(got.to_bits());
        let is_close = f64::from((got - want).abs()) <= abs + rel * f64::from(want.abs());
        if is_missing && poison == Some(want.to_bits()) {
            untouched += 1;
        } else if got.is_nan() && want.is_nan() {
            nans += 1;
        } else if !is_close {
            wrong += 1;
            unwritten += u64::from(is_missing);
            least_wrong = least_wrong.max(!(index as u64));
        }
    }
    set_words(memory, tally, &[wrong, unwritten, nans, untouched, least_wrong])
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

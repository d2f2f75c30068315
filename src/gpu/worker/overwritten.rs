//! Finds the bytes of a buffer that a launch writes without reading them.
//!
//! A launch in a loop often writes what is there already, and then no comparison tells it from one that does nothing. So
//! the buffer is disturbed, and the launch shows which bytes it puts right. It first gets only the lowest bit of each
//! word flipped, which keeps an index or a count nearly what it was. Only words that have proved not to matter are
//! poisoned.

use std::ops::Range;

use super::buffers::Storage;
use super::checker::Checker;
use super::driver::Gpu;
use super::loaded::Loaded;
use super::timer::Timer;
use crate::gpu::protocol::{BufferReport, Failure, Zeros};
use crate::launch::recording::POISON;
use crate::support::ranges;

const WORD: usize = 4;

/// Each of the workload's buffers that a launch could write to is restored, and has what it should end with.
pub struct Search<'a> {
    pub gpu: &'a Gpu,
    pub checker: &'a Checker,
    pub timer: &'a Timer,
    pub loaded: &'a Loaded,
    pub buffer: usize,
    pub zeros: Zeros,
}

/// What a launch has left.
struct Ending {
    bytes: Vec<u8>,
    /// This tells for each buffer whether it is as it should be.
    is_right: Vec<bool>,
}

impl Search<'_> {
    pub fn run(&self) -> Result<Vec<Range<u64>>, Failure> {
        let storage = self.loaded.buffers.get(self.buffer).ok_or_else(|| Failure::fault("there is no such buffer"))?;
        let Some(pristine) = &storage.pristine else { return Ok(vec![]) };
        let before = self.gpu.download(pristine.address(), storage.buffer.bytes() as usize)?;
        let found = self.search(storage, &before);
        if found.is_ok() {
            self.gpu.upload(pristine.address(), &before)?;
        }
        found
    }

    fn search(&self, storage: &Storage, before: &[u8]) -> Result<Vec<Range<u64>>, Failure> {
        let plain = self.launch_from(storage, before)?;
        if !plain.is_right[self.buffer] {
            return Ok(vec![]);
        }
        let size = before.len() as u64;
        let start = self.flipped(before, std::slice::from_ref(&(0..size)));
        let left = self.launch_from(storage, &start)?.bytes;
        let words = start.chunks(WORD).zip(left.chunks(WORD)).zip((0..size).step_by(WORD));
        let is_spared = |word: &[u8], at: u64| self.zeros == Zeros::Spared && before[at as usize..].starts_with(word);
        let written = words.filter(|&((start, left), at)| start != left && !is_spared(start, at));
        let written = ranges::merged(written.map(|(_, at)| at..size.min(at + WORD as u64)));
        let (Some(first), Some(last)) = (written.first(), written.last()) else { return Ok(vec![]) };

        let mut candidates = Vec::new();
        if self.zeros == Zeros::Disturbed {
            // These two have the bytes that were not flipped too, but may have inputs between the outputs.
            let wider = [0..size, first.start / 8 * 8..last.end.next_multiple_of(8).min(size)];
            candidates.extend(wider.map(|range| vec![range]));
        }
        candidates.push(written);
        for candidate in candidates {
            if self.puts_right(storage, &plain, before, &self.flipped(before, &candidate))?.is_none() {
                continue;
            }
            let mut start = before.to_vec();
            for range in &candidate {
                start[range.start as usize..range.end as usize].fill(POISON);
            }
            if let Some(left) = self.puts_right(storage, &plain, before, &start)? {
                let restored =
                    candidate.into_iter().flatten().filter(|&at| left[at as usize] == plain.bytes[at as usize]);
                return Ok(ranges::merged(restored.map(|at| at..at + 1)));
            }
        }
        Ok(vec![])
    }

    /// What a launch from `start` leaves, if that is what a `plain` one does, but for the bytes that neither writes.
    fn puts_right(
        &self,
        storage: &Storage,
        plain: &Ending,
        before: &[u8],
        start: &[u8],
    ) -> Result<Option<Vec<u8>>, Failure> {
        let Ending { bytes, is_right } = self.launch_from(storage, start)?;
        let has_spoilt = |other: usize| other != self.buffer && plain.is_right[other] && !is_right[other];
        let is_unwritten = |at: usize| bytes[at] == start[at] && before[at] == plain.bytes[at];
        let is_same =
            is_right[self.buffer] || (0..bytes.len()).all(|at| bytes[at] == plain.bytes[at] || is_unwritten(at));
        Ok((is_same && !(0..is_right.len()).any(has_spoilt)).then_some(bytes))
    }

    fn launch_from(&self, storage: &Storage, start: &[u8]) -> Result<Ending, Failure> {
        if let Some(pristine) = &storage.pristine {
            self.gpu.upload(pristine.address(), start)?;
        }
        self.timer.launch_to_check(self.loaded)?;
        let reports = self.checker.inspect(self.loaded, None)?;
        Ok(Ending {
            bytes: self.gpu.download(storage.address(), start.len())?,
            is_right: reports.iter().map(BufferReport::is_right).collect(),
        })
    }

    /// A word of zero that may be the upper half of a 64-bit index is always left as it is.
    fn flipped(&self, bytes: &[u8], ranges: &[Range<u64>]) -> Vec<u8> {
        let mut flipped = bytes.to_vec();
        for range in ranges {
            for at in (range.start as usize..range.end as usize).step_by(WORD) {
                let is_zero = bytes[at..].iter().take(WORD).all(|&byte| byte == 0);
                if !is_zero || (at % 8 == 0 && self.zeros == Zeros::Disturbed) {
                    flipped[at] ^= 1;
                }
            }
        }
        flipped
    }
}

//! Cuts recorded memory into parts, and tells the outputs among them.
//!
//! A framework keeps many arrays in one allocation, and the driver knows the bounds of none. So each pointer starts a
//! part, and an output ends where the launch has stopped writing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::parameters::{Parameters, Use};
use super::values::Survey;
use crate::asm::names;
use crate::launch::Element;
use crate::launch::recording::{CHUNK_BYTES, POISON, Part, Place, Region, WORD_BYTES};
use crate::record::{Capture, Folder, Pointer, Root};
use crate::support::diagnostic::{Error, Result};
use crate::support::hash::ContentHash;

/// The memory from one pointer up to the next.
pub struct Span {
    /// This is the index of its region.
    pub region: usize,
    pub range: Range<u64>,
    pub name: String,
    owner: Option<String>,
    element: Option<Element>,
    pub usage: Use,
}

impl Span {
    /// Whether it starts with many different words that are too large to be flags or indices.
    pub fn starts_with_data(&self, region: &Region, folder: &Folder) -> Result<bool> {
        const SAMPLE_BYTES: u64 = 4096;
        const FEWEST_DIFFERENT: usize = 64;
        const LEAST_LARGE: u32 = 1 << 27;
        if self.element.is_some_and(|element| !element.is_float()) {
            return Ok(false);
        }
        let chunk = folder.load(region.before[(self.range.start / CHUNK_BYTES) as usize])?;
        let bytes = SAMPLE_BYTES.min(self.range.end - self.range.start) as usize;
        let words = chunk[(self.range.start % CHUNK_BYTES) as usize..].as_chunks().0.iter().take(bytes / 4);
        let large: BTreeSet<_> =
            words.map(|&word| u32::from_le_bytes(word)).filter(|&word| word >= LEAST_LARGE).collect();
        Ok(large.len() >= FEWEST_DIFFERENT)
    }
}

pub fn spans(capture: &Capture, parameters: &Parameters) -> Vec<Span> {
    let (mut spans, mut taken) = (Vec::new(), BTreeSet::new());
    for (index, region) in capture.regions.iter().enumerate() {
        let mut own = Vec::new();
        let unknown = |name: String, owner| Span {
            region: index,
            range: 0..region.bytes,
            name,
            owner,
            element: None,
            usage: Use::Unknown,
        };
        match &region.place {
            Place::Variable(symbol) => own.push(unknown(names::of_variable(symbol), Some(names::of_variable(symbol)))),
            Place::Address(start) => {
                let mut by_offset = BTreeMap::<u64, Vec<&Pointer>>::new();
                for pointer in
                    capture.pointers.iter().filter(|own| (*start..start + region.bytes).contains(&own.address))
                {
                    by_offset.entry((pointer.address - start) / WORD_BYTES * WORD_BYTES).or_default().push(pointer);
                }
                own.extend(
                    by_offset.into_iter().map(|(offset, pointers)| span_at(index, offset, &pointers, parameters)),
                );
                if own.first().is_none_or(|first| first.range.start > 0) {
                    own.insert(
                        0,
                        unknown(format!("before {}", own.first().map_or("a pointer", |first| &first.name)), None),
                    );
                }
            }
        }
        let mut end = region.bytes;
        for span in own.iter_mut().rev() {
            span.range.end = std::mem::replace(&mut end, span.range.start);
            while !taken.insert(span.name.clone()) {
                span.name.push('\'');
            }
        }
        spans.extend(own);
    }
    spans
}

/// All of `pointers` lead to one place, as those of an operation in place do. There is at least one.
fn span_at(region: usize, offset: u64, pointers: &[&Pointer], parameters: &Parameters) -> Span {
    let slot = |pointer: &Pointer| match pointer.root {
        Root::Argument { index, at } if pointer.path.is_empty() => Some((index, at)),
        _ => None,
    };
    let use_of = |pointer: &Pointer| slot(pointer).map_or(Use::Unknown, |slot| parameters.use_of(slot));
    let main = pointers.iter().find(|pointer| use_of(pointer) != Use::OnlyReads).unwrap_or(&pointers[0]);
    let (root, owner) = match &main.root {
        Root::Argument { index, at } => (parameters.name_of((*index, *at)), parameters.names[*index].clone()),
        Root::Variable(symbol) => (names::of_variable(symbol), names::of_variable(symbol)),
    };
    Span {
        region,
        range: offset..offset,
        name: main.path.iter().fold(root, |name, index| format!("{name}[{index}]")),
        owner: Some(owner),
        element: slot(main).and_then(|slot| parameters.pointee(slot)),
        usage: if pointers.iter().all(|other| use_of(other) == use_of(main)) { use_of(main) } else { Use::Unknown },
    }
}

/// `regions` with each span as an output of plain words, so that a replay is compared bit for bit, and all is restored.
pub fn as_bits(regions: &[Region], spans: &[Span]) -> Vec<Region> {
    let mut regions = regions.to_vec();
    for Span { region, range, name, owner, .. } in spans {
        let bytes = range.end - range.start;
        let element = Some(if bytes.is_multiple_of(WORD_BYTES) { Element::U64 } else { Element::U8 });
        regions[*region].parts.push(Part {
            name: name.clone(),
            owner: owner.clone(),
            bytes,
            element,
            changed: Some([0; 4]),
            ..Part::default()
        });
    }
    regions
}

/// Makes a replay start with poison in these bytes of the span.
pub fn poison(region: &mut Region, span: &Span, ranges: &[Range<u64>], folder: &Folder) -> Result<()> {
    let ranges: Vec<_> =
        ranges.iter().map(|range| span.range.start + range.start..span.range.start + range.end).collect();
    for (hash, start) in region.start.iter_mut().zip((0..).step_by(CHUNK_BYTES as usize)) {
        let end = start + CHUNK_BYTES;
        let within = &ranges
            [ranges.partition_point(|range| range.end <= start)..ranges.partition_point(|range| range.start < end)];
        if within.is_empty() {
            continue;
        }
        let mut chunk = folder.load(*hash)?;
        for range in within {
            chunk[(range.start.max(start) - start) as usize..(range.end.min(end) - start) as usize].fill(POISON);
        }
        *hash = folder.store(&chunk)?;
    }
    Ok(())
}

/// `regions` with their parts. `only_output` is the type of all that the kernel writes, if that is known.
pub fn with_parts(
    regions: &[Region],
    spans: &[Span],
    only_output: Option<Element>,
    folder: &Folder,
) -> Result<Vec<Region>> {
    let mut regions = regions.to_vec();
    for span in spans {
        let region = &mut regions[span.region];
        let size = span.range.end - span.range.start;
        let named = |name| Part { name, owner: span.owner.clone(), ..Part::default() };
        let mut part = Part { bytes: size, element: span.element, ..named(span.name.clone()) };
        if let Some((end, counts)) = changes(region, &span.range, folder)? {
            part.element = part.element.or(only_output.filter(|element| size.is_multiple_of(element.size() as u64)));
            if matches!(region.place, Place::Address(_)) {
                // Without a type it is compared exactly, and must be a whole number of any that the user may give it.
                let unit = part.element.map_or(WORD_BYTES, |element| element.size() as u64);
                part.bytes = (end - span.range.start).next_multiple_of(unit);
            }
            part.changed = Some(counts);
            if let Some(survey) = survey(region, &(span.range.start..end), part.element, folder)? {
                part.may_hold_integers = survey.has_integers();
                part.element.take_if(|_| part.may_hold_integers);
                part.tolerance = part.element.and(survey.tolerance_for_step());
            }
        } else {
            part.is_idle_output = matches!(span.usage, Use::OnlyWrites | Use::ReadsAndWrites);
        }
        let rest = Part { bytes: size - part.bytes, ..named(format!("past {}", span.name)) };
        region.parts.extend([part, rest].into_iter().filter(|part| part.bytes > 0));
    }
    Ok(regions)
}

/// The part of `range` that lies in the chunk with this index, as a replay starts with it and as it must end.
fn images(region: &Region, range: &Range<u64>, index: u64, folder: &Folder) -> Result<[Vec<u8>; 2]> {
    let base = index * CHUNK_BYTES;
    let within = range.start.saturating_sub(base) as usize..(range.end - base).min(CHUNK_BYTES) as usize;
    let load = |image: &[ContentHash]| Ok::<_, Error>(folder.load(image[index as usize])?[within.clone()].to_vec());
    Ok([load(&region.start)?, load(&region.after)?])
}

fn chunks_of(range: &Range<u64>) -> Range<u64> {
    range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES)
}

fn survey(region: &Region, range: &Range<u64>, element: Option<Element>, folder: &Folder) -> Result<Option<Survey>> {
    let Some((element, mut survey)) = element.and_then(|element| Some((element, Survey::of(element)?))) else {
        return Ok(None);
    };
    let range = range.start..range.end.next_multiple_of(element.size() as u64).min(region.bytes);
    for index in chunks_of(&range) {
        let [start, after] = images(region, &range, index, folder)?;
        survey.add(&start, &after);
    }
    Ok(Some(survey))
}

/// Where the last byte ends that a replay must change in `range`, and how many elements of each size it must.
fn changes(region: &Region, range: &Range<u64>, folder: &Folder) -> Result<Option<(u64, [u64; 4])>> {
    let (mut end, mut counts) = (None, [0; 4]);
    for index in chunks_of(range).filter(|&index| region.start[index as usize] != region.after[index as usize]) {
        let [start, after] = images(region, range, index, folder)?;
        let words = start.chunks(WORD_BYTES as usize).zip(after.chunks(WORD_BYTES as usize));
        for ((start, after), at) in words.zip((range.start.max(index * CHUNK_BYTES)..).step_by(WORD_BYTES as usize)) {
            // This has a bit for each byte that differs, and is folded to have one for each larger element.
            let bytes = start.iter().zip(after).fold(0_u32, |bits, (a, b)| bits >> 1 | u32::from(a != b) << 7)
                >> (8 - start.len());
            if bytes != 0 {
                let pairs = (bytes | bytes >> 1) & 0x55;
                let fours = (pairs | pairs >> 2) & 0x11;
                for (count, bits) in counts.iter_mut().zip([bytes, pairs, fours, 1]) {
                    *count += u64::from(bits.count_ones());
                }
                end = Some(at + u64::from(bytes.ilog2()) + 1);
            }
        }
    }
    Ok(end.map(|end| (end, counts)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_ends_where_the_changes_and_the_poison_do() {
        let home = tempfile::tempdir().unwrap();
        let folder = Folder::claim(Some(&home.path().join("rec"))).unwrap();
        let chunk = CHUNK_BYTES as usize;
        let before = vec![1_u8; 2 * chunk];
        let mut after = before.clone();
        after[chunk - 8..chunk - 5].fill(2);
        let stored = |image: &[u8]| Vec::from_iter(image.chunks(chunk).map(|chunk| folder.store(chunk).unwrap()));
        let (before, after, bytes) = (stored(&before), stored(&after), 2 * CHUNK_BYTES);
        let mut region =
            Region { place: Place::Address(1 << 40), bytes, start: before.clone(), before, after, parts: vec![] };
        let span = |name: &str, range| Span {
            region: 0,
            range,
            name: name.into(),
            owner: None,
            element: None,
            usage: Use::Unknown,
        };
        let spans = [span("in", 0..CHUNK_BYTES - 16), span("out", CHUNK_BYTES - 16..bytes)];
        let parts = |region: &Region| {
            let region = with_parts(std::slice::from_ref(region), &spans, None, &folder).unwrap().remove(0);
            Vec::from_iter(region.parts.into_iter().skip(1).map(|part| (part.name, part.bytes, part.changed)))
        };
        assert_eq!(parts(&region), [("out".into(), 16, Some([3, 2, 1, 1])), ("past out".into(), CHUNK_BYTES, None)]);
        let typed = with_parts(std::slice::from_ref(&region), &spans, Some(Element::F32), &folder).unwrap();
        assert_eq!(typed[0].parts[1].bytes, 12);
        poison(&mut region, &spans[1], &[0..8, 12..1000], &folder).unwrap();
        assert_eq!(parts(&region)[0], ("out".into(), 1000, Some([999, 500, 250, 125])));
    }
}

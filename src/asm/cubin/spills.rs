//! Spills, from the marks that newer assemblers put on the instructions that make them.

use super::code::{self, LocalAccess};
use super::{Elf, attribute, records};
use crate::asm::kernel::Spills;
use crate::support::release::Release;

const FIRST_WITH_MARKS: Release = Release::new(12, 6);
/// A mark is a pair of its kind and the offset of its instruction.
const SPILL_MARK: u32 = 1;

impl Elf<'_> {
    pub(super) fn marks_spills(&self) -> bool {
        self.release().is_some_and(|release| release >= FIRST_WITH_MARKS)
    }

    /// The spills that are marked in these sections of code.
    pub(super) fn marked_spills(&self, sections: &[usize]) -> Spills {
        let mut spills = Spills::default();
        for section in sections.iter().map(|&index| &self.sections[index]) {
            let info = self.data(&format!(".nv.info.{}", section.name.trim_start_matches(".text.")));
            for (_, words) in records(info).filter(|(kind, _)| *kind == attribute::ANNOTATIONS) {
                for &[_, offset] in words.as_chunks().0.iter().take_while(|[kind, _]| *kind == SPILL_MARK) {
                    let instruction =
                        code::instructions(section.data.get(offset as usize..).unwrap_or_default()).next();
                    spills = spills.plus(match instruction.and_then(|instruction| instruction.local_access()) {
                        Some(LocalAccess::Store(bytes)) => Spills { stores: bytes, loads: 0 },
                        Some(LocalAccess::Load(bytes)) => Spills { stores: 0, loads: bytes },
                        None => Spills::default(),
                    });
                }
            }
        }
        spills
    }
}

//! Spills, from the marks that newer assemblers put on the instructions that make them.

use super::code::{self, Instruction, LocalAccess};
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
    ///
    /// A function that is called by the standard convention saves its caller's registers on the stack. ptxas counts that as
    /// spills and does not mark it, so any unmarked store in a section that `has_such_functions` leaves them unknown.
    pub(super) fn marked_spills(
        &self,
        sections: &[usize],
        has_such_functions: impl Fn(usize) -> bool,
    ) -> Option<Spills> {
        let mut all = Spills::default();
        for &index in sections {
            let section = &self.sections[index];
            let info = self.data(&format!(".nv.info.{}", section.name.trim_start_matches(".text.")));
            let mut marked = vec![];
            for (_, words) in records(info).filter(|(kind, _)| *kind == attribute::ANNOTATIONS) {
                for &[_, offset] in words.as_chunks().0.iter().take_while(|[kind, _]| *kind == SPILL_MARK) {
                    marked.extend(code::instructions(section.data.get(offset as usize..).unwrap_or_default()).next());
                }
            }
            let own = traffic(marked.into_iter());
            if has_such_functions(index) && traffic(code::instructions(section.data)).stores > own.stores {
                return None;
            }
            all = all.plus(own);
        }
        Some(all)
    }
}

/// The bytes that these instructions store on the stack and load from it.
fn traffic(instructions: impl Iterator<Item = Instruction>) -> Spills {
    let mut sum = Spills::default();
    for access in instructions.filter_map(Instruction::local_access) {
        sum = sum.plus(match access {
            LocalAccess::Store(bytes) => Spills { stores: bytes, loads: 0 },
            LocalAccess::Load(bytes) => Spills { stores: 0, loads: bytes },
        });
    }
    sum
}

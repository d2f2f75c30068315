//! What a cubin says of how it was made.

use super::Elf;
use crate::support::diagnostic::Result;
use crate::support::release::Release;

/// With line info, a cubin holds its PTX here, with a NUL for each line end. A linker numbers the sections.
const PTX_SECTION: &str = ".nv_debug_ptx_txt";
/// From CUDA 13 on, this note has the name, the version, the build and the flags of each tool, as C strings.
const TOOL_NOTE: &str = ".note.nv.tkinfo";

#[derive(Debug, Default)]
pub struct Origin {
    /// The release of the assembler, or of the linker.
    pub release: Option<Release>,
    pub ptxas_flags: Option<String>,
    /// Its comments, its `.loc` and `.file` directives and its debug data have become empty lines.
    pub ptx: Option<String>,
}

impl Origin {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        let ptx = elf.section(PTX_SECTION).map(|section| String::from_utf8_lossy(section.data).replace('\0', "\n"));
        let is_linker_s = elf.tool_note("nvlink").is_some();
        let ptxas_flags = elf.tool_note("ptxas").filter(|_| !is_linker_s).map(|[_, _, flags]| flags);
        Ok(Self { release: elf.release(), ptxas_flags, ptx })
    }
}

impl Elf<'_> {
    /// The version, the build and the flags of `tool`.
    fn tool_note(&self, tool: &str) -> Option<[String; 3]> {
        let strings = self.data(TOOL_NOTE).split(|&byte| byte == 0).map(String::from_utf8_lossy);
        let mut after_name = strings.skip_while(|string| string != tool).skip(1).map(String::from);
        Some([after_name.next()?, after_name.next()?, after_name.next()?])
    }

    /// Before the note, the header's version held the release, as 128 for 12.8.
    pub(super) fn release(&self) -> Option<Release> {
        if let Some([version, ..]) = self.tool_note("ptxas").or_else(|| self.tool_note("nvlink")) {
            return version.split_once("release ")?.1.split(',').next()?.parse().ok();
        }
        (self.version >= 50).then(|| Release::new(self.version / 10, self.version % 10))
    }
}

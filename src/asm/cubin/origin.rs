//! What a cubin says of how it was made.

use super::Elf;
use crate::support::diagnostic::Result;
use crate::support::release::Release;

/// With line info, a cubin holds its PTX here, with a NUL for each line end. A linker numbers the sections.
pub const PTX_SECTION: &str = ".nv_debug_ptx_txt";
/// From CUDA 13 on, this note has the name, the version, the build and the flags of each tool, as C strings.
const TOOL_NOTE: &str = ".note.nv.tkinfo";

#[derive(Debug, Default)]
pub struct Origin {
    /// The release of the tools that made it.
    pub release: Option<Release>,
    pub ptxas_flags: Option<String>,
    /// Its comments, its `.loc` and `.file` directives and its debug data have become empty lines.
    pub ptx: Option<String>,
}

impl Origin {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        let ptx = elf.section(PTX_SECTION).map(|section| String::from_utf8_lossy(section.data).replace('\0', "\n"));
        // A linker puts its own note before those of its objects.
        let notes = elf.tool_notes();
        let ptxas_flags = if let [only] = &notes[..] { Some(only.flags.clone()) } else { None };
        Ok(Self { release: elf.release(), ptxas_flags, ptx })
    }
}

struct ToolNote {
    release: Option<Release>,
    flags: String,
}

impl Elf<'_> {
    /// A note is known by its version, since its name is that of the program's file, such as Triton's `ptxas-blackwell`.
    fn tool_notes(&self) -> Vec<ToolNote> {
        let strings: Vec<_> = self.data(TOOL_NOTE).split(|&byte| byte == 0).map(String::from_utf8_lossy).collect();
        let mut notes = vec![];
        for (index, string) in strings.iter().enumerate() {
            if let Some(version) = string.strip_prefix("Cuda compilation tools, release ") {
                let release = version.split(',').next().and_then(|release| release.parse().ok());
                let flags = strings.get(index + 2).map_or(String::new(), |flags| flags.to_string());
                notes.push(ToolNote { release, flags });
            }
        }
        notes
    }

    /// The oldest of its tools. Before the note, the header's version held the release, as 128 for 12.8.
    pub(super) fn release(&self) -> Option<Release> {
        let of_header = (self.version >= 50).then(|| Release::new(self.version / 10, self.version % 10));
        self.tool_notes().iter().map(|note| note.release).min().unwrap_or(of_header)
    }
}

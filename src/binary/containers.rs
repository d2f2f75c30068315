//! Telling what a file is by its first bytes, and finding the fatbins in the host's ELF files and in archives.

use std::io::Read;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use super::bytes::Bytes;
use super::fatbin::{self, Image, ImageKind};
use super::{Fatbin, joined, wheel};
use crate::asm::cubin;
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

/// So many bytes tell the format.
pub const START_SIZE: u64 = 20;
/// A linked program may keep the relocatable code beside the linked, so the first of these that it has counts.
const FATBIN_SECTIONS: [&str; 2] = [".nv_fatbin", "__nv_relfatbin"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Cubin,
    Fatbin,
    HostElf,
    Archive,
    Zip,
    /// A binary that warpdial does not read, with the reason.
    Foreign(&'static str),
}

impl Format {
    pub fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            _ if cubin::is_cubin(start) => Self::Cubin,
            _ if start.starts_with(fatbin::MAGIC) => Self::Fatbin,
            [0x7f, b'E', b'L', b'F', 2, 1, ..] => Self::HostElf,
            [0x7f, b'E', b'L', b'F', ..] => Self::Foreign("it is for a 32-bit or big-endian machine"),
            _ if start.starts_with(b"!<arch>\n") || start.starts_with(b"!<thin>\n") => Self::Archive,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [b'M', b'Z', ..] | [0x64, 0x86, ..] => {
                Self::Foreign("it is for Windows; `cuobjdump -xelf all` gets its cubins")
            }
            [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => Self::Foreign("it is for macOS"),
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] => {
                Self::Foreign("it is compressed; unpack it first")
            }
            _ => return None,
        })
    }

    pub fn of_file(path: &Path) -> Result<Option<Self>> {
        let mut start = vec![];
        files::open(path)?.take(START_SIZE).read_to_end(&mut start).map_err(|error| files::unreadable(path, &error))?;
        Ok(Self::of(&start))
    }
}

/// Whether `path` is a folder, or a file that starts as some binary does. It fails if the file cannot be read.
pub fn is_binary(path: &Path) -> Result<bool> {
    Ok(path.is_dir() || Format::of_file(path)?.is_some())
}

/// What has been found in some files.
#[derive(Default)]
pub struct Contents {
    pub fatbins: Vec<Fatbin>,
    pub faults: Vec<Error>,
    /// Why one of them has no device code, if that is more than being for the host alone.
    pub foreign: Option<&'static str>,
}

impl Contents {
    pub fn add(&mut self, other: Result<Self>) {
        match other {
            Ok(other) => {
                self.fatbins.extend(other.fatbins);
                self.faults.extend(other.faults);
                self.foreign = self.foreign.or(other.foreign);
            }
            Err(error) => self.faults.push(error),
        }
    }

    fn foreign(why: &'static str) -> Self {
        Self { foreign: Some(why), ..Self::default() }
    }
}

/// A file, or a member of one.
#[derive(Clone)]
pub struct Place<'a> {
    pub file: &'a Path,
    pub member: String,
}

impl Place<'_> {
    pub fn inside(&self, member: &str) -> Self {
        Self { file: self.file, member: joined(&self.member, member) }
    }

    pub fn damaged(&self, why: impl std::fmt::Display) -> Error {
        let what = if self.member.is_empty() { "this file".into() } else { format!("its member {}", self.member) };
        Error::input(format!("{what} is cut short or damaged: {why}; build or copy it again")).at(self.file, None)
    }

    fn holding(&self, fatbins: Vec<Vec<Image>>) -> Contents {
        let fatbin = |images| Fatbin { file: self.file.into(), member: self.member.clone(), images };
        Contents { fatbins: fatbins.into_iter().map(fatbin).collect(), ..Contents::default() }
    }
}

pub fn read_file(path: &Path) -> Result<Contents> {
    let mut contents = read(path, Bytes::of_file(path)?)?;
    if let [only] = &mut contents.fatbins[..]
        && let [Image { kind: ImageKind::Cubin, arch, .. }] = only.images[..]
        && let Some(ptx) = ptx_beside(path)
    {
        only.images.push(Image::plain(ImageKind::Ptx, arch, ptx));
    }
    Ok(contents)
}

/// Triton keeps a cubin beside its PTX and its metadata, and a recording beside its PTX. Elsewhere, a PTX file of the
/// same name may be any other.
fn ptx_beside(cubin: &Path) -> Option<Bytes> {
    let is_triton_s = cubin.extension()? == "cubin" && cubin.with_extension("json").is_file();
    if is_triton_s || cubin.to_string_lossy().ends_with(super::RECORDED_SUFFIX) {
        Bytes::of_file(&cubin.with_extension("ptx")).ok()
    } else {
        None
    }
}

pub fn read(file: &Path, bytes: Bytes) -> Result<Contents> {
    let place = Place { file, member: String::new() };
    match Format::of(bytes.get()) {
        Some(Format::Zip) => wheel::read(&place, &bytes),
        Some(_) => read_unpacked(&place, bytes),
        None if bytes.get().is_empty() => Ok(Contents::foreign("it is empty")),
        None => Ok(Contents::foreign("it is no ELF file, archive, wheel or fatbin")),
    }
}

/// Reads what may lie in a wheel. Neither that nor an archive is looked for inside its like, so nesting has an end.
pub fn read_unpacked(place: &Place, bytes: Bytes) -> Result<Contents> {
    if Format::of(bytes.get()) == Some(Format::Archive) { archive(place, &bytes) } else { read_code(place, bytes) }
}

fn read_code(place: &Place, bytes: Bytes) -> Result<Contents> {
    let contents = match Format::of(bytes.get()) {
        Some(Format::Cubin) => {
            let arch = cubin::target(bytes.get()).map_err(|error| error.at(place.file, None))?;
            place.holding(vec![vec![Image::plain(ImageKind::Cubin, arch, bytes.clone())]])
        }
        Some(Format::Fatbin) => place.holding(fatbin::read_all(&bytes).map_err(|why| place.damaged(why))?),
        Some(Format::HostElf) => host_elf(place, &bytes)?,
        Some(Format::Foreign(why)) => Contents::foreign(why),
        Some(Format::Archive | Format::Zip) | None => Contents::default(),
    };
    bytes.release();
    Ok(contents)
}

fn host_elf(place: &Place, bytes: &Bytes) -> Result<Contents> {
    let elf = ElfFile64::<LittleEndian>::parse(bytes.get()).map_err(|error| place.damaged(error))?;
    let Some(name) = FATBIN_SECTIONS.into_iter().find(|name| elf.section_by_name(name).is_some()) else {
        if elf.section_by_name(".hip_fatbin").is_some() {
            return Ok(Contents::foreign("its device code is for AMD's GPUs"));
        }
        return Ok(if elf.sections().next().is_none() {
            Contents::foreign("its section table was stripped")
        } else {
            Contents::default()
        });
    };
    let mut fatbins = vec![];
    // A file of debug data has these sections too, without their bytes.
    let ranges = elf.sections().filter(|section| section.name() == Ok(name)).filter_map(|section| section.file_range());
    let mut unread = bytes.get().len() as u64;
    for (offset, size) in ranges {
        unread = unread.checked_sub(size).ok_or_else(|| place.damaged("its fatbins are larger than itself"))?;
        let section = bytes.part(offset, size).ok_or_else(|| place.damaged("its fatbins lie past its end"))?;
        fatbins.extend(fatbin::read_all(&section).map_err(|why| place.damaged(why))?);
    }
    Ok(place.holding(fatbins))
}

fn archive(place: &Place, bytes: &Bytes) -> Result<Contents> {
    let mut contents = Contents::default();
    for member in ArchiveFile::parse(bytes.get()).map_err(|error| place.damaged(error))?.members() {
        let member = member.map_err(|error| place.damaged(error))?;
        let name = String::from_utf8_lossy(member.name());
        let inner = place.inside(&name);
        let member_bytes = if member.is_thin() {
            Bytes::of_file(&place.file.with_file_name(&*name))
        } else {
            let (offset, size) = member.file_range();
            Ok(bytes.part(offset, size).ok_or_else(|| inner.damaged("it reaches past the end of the archive"))?)
        };
        contents.add(member_bytes.and_then(|member_bytes| read_code(&inner, member_bytes)));
    }
    Ok(contents)
}

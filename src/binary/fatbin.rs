//! NVIDIA's container for the cubins and the PTX of one module. NVIDIA does not document it.
//!
//! A fatbin is a header and then its entries. Each entry is a header and then an image, which may be compressed.

use super::bytes::{Bytes, refuse_expansion};
use crate::support::arch::{Arch, Features};
use crate::support::diagnostic::{Error, Result};
use crate::support::files;

pub const MAGIC: &[u8] = &[0x50, 0xed, 0x55, 0xba];

/// Where a header holds a number, and in how many bytes.
type Field = (u64, u64);

mod header {
    use super::Field;
    pub const LEAST_SIZE: u64 = 16;
    pub const SIZE: Field = (6, 2);
    pub const ENTRIES_SIZE: Field = (8, 8);
}

mod entry {
    use super::Field;
    pub const LEAST_SIZE: u64 = 64;
    pub const KIND: Field = (0, 2);
    pub const SIZE: Field = (4, 4);
    /// It includes the padding after the image.
    pub const IMAGE_SIZE: Field = (8, 8);
    pub const PACKED_SIZE: Field = (16, 4);
    /// It leads to the offset and the length of the flags for ptxas, which take four bytes each.
    pub const OPTIONS: Field = (20, 4);
    pub const ARCH: Field = (28, 4);
    pub const FLAGS: Field = (40, 8);
    pub const UNPACKED_SIZE: Field = (56, 8);
}

mod flag {
    pub const OLD_PACKING: u64 = 0x1000;
    pub const LZ4: u64 = 0x2000;
    pub const ZSTD: u64 = 0x8000;
    pub const EXACT_TARGET: u64 = 0x10_0000;
    pub const FAMILY_TARGET: u64 = 0x20_0000;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    Cubin,
    Ptx,
    /// Code that only NVIDIA's linker can read.
    LtoIr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Packing {
    Plain,
    Lz4,
    Zstd,
    Unknown,
}

/// A module's code for one target.
#[derive(Clone)]
pub struct Image {
    pub kind: ImageKind,
    pub arch: Arch,
    /// The flags with which a driver would assemble this PTX.
    pub ptxas_flags: String,
    packed: Bytes,
    packing: Packing,
    size: u64,
}

impl Image {
    pub(super) fn plain(kind: ImageKind, arch: Arch, bytes: Bytes) -> Self {
        let size = bytes.get().len() as u64;
        Self { kind, arch, ptxas_flags: String::new(), packed: bytes, packing: Packing::Plain, size }
    }

    /// Its size when it is unpacked, with any padding after it.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn unpack(&self) -> Result<Vec<u8>> {
        let what = if self.kind == ImageKind::Ptx { "PTX" } else { "cubin" };
        let refuse = |why: String| Error::input(format!("its {what} for {} is {why}", self.arch));
        if let Some(why) = files::excess(self.size)? {
            return Err(refuse(why));
        }
        self.packed.refuse_changes()?;
        let (packed, size) = (self.packed.get(), self.size as usize);
        let unpacked = match self.packing {
            Packing::Plain => Ok(packed.to_vec()),
            Packing::Lz4 => lz4_flex::block::decompress(packed, size).map_err(|error| error.to_string()),
            Packing::Zstd => zstd::bulk::decompress(packed, size).map_err(|error| error.to_string()),
            Packing::Unknown => {
                return Err(refuse("compressed in an old way; `cuobjdump -xelf all` unpacks it".into()));
            }
        };
        self.packed.release();
        unpacked.map_err(|why| refuse(format!("damaged ({why}); build or copy the file again")))
    }

    pub(super) fn packed(&self) -> &Bytes {
        &self.packed
    }
}

/// The images of each fatbin in `bytes`, where they follow each other with only zeros between them.
pub fn read_all(bytes: &Bytes) -> Result<Vec<Vec<Image>>, String> {
    let (mut fatbins, mut offset) = (vec![], 0);
    while let Some(padding) = bytes.get()[offset..].iter().position(|&byte| byte != 0) {
        offset += padding;
        if !bytes.get()[offset..].starts_with(MAGIC) {
            return Err("its fatbins have something else between them".into());
        }
        let cut = || "one of its fatbins reaches past their end".to_owned();
        let fatbin = whole(bytes, offset as u64, header::SIZE, header::ENTRIES_SIZE, header::LEAST_SIZE);
        let (head, entries) = fatbin.ok_or_else(cut)?;
        fatbins.push(images(&entries).ok_or_else(cut)?);
        offset += head.get().len() + entries.get().len();
        entries.release();
    }
    let unpacked = fatbins.iter().flatten().fold(0, |sum: u64, image| sum.saturating_add(image.size));
    refuse_expansion(bytes.get().len(), unpacked)?;
    Ok(fatbins)
}

/// The header at `offset` and what follows it, by the two sizes in that header.
fn whole(bytes: &Bytes, offset: u64, head_size: Field, body_size: Field, least_size: u64) -> Option<(Bytes, Bytes)> {
    let start = bytes.part(offset, least_size)?;
    let head_size = number(&start, head_size).filter(|&size| size >= least_size)?;
    Some((bytes.part(offset, head_size)?, bytes.part(offset + head_size, number(&start, body_size)?)?))
}

fn images(entries: &Bytes) -> Option<Vec<Image>> {
    let (mut images, mut offset) = (vec![], 0);
    while offset < entries.get().len() {
        let (head, body) = whole(entries, offset as u64, entry::SIZE, entry::IMAGE_SIZE, entry::LEAST_SIZE)?;
        offset += head.get().len() + body.get().len();
        let kind = match number(&head, entry::KIND)? {
            1 => ImageKind::Ptx,
            2 => ImageKind::Cubin,
            8 => ImageKind::LtoIr,
            // Other entries hold no code of their own, such as the one that indexes the rest.
            _ => continue,
        };
        images.push(image(kind, &head, body)?);
    }
    Some(images)
}

fn image(kind: ImageKind, head: &Bytes, body: Bytes) -> Option<Image> {
    let flags = number(head, entry::FLAGS)?;
    let has = |flag: u64| flags & flag != 0;
    let features = if has(flag::EXACT_TARGET) {
        Features::Exact
    } else if has(flag::FAMILY_TARGET) {
        Features::Family
    } else {
        Features::Portable
    };
    let arch = Arch { number: number(head, entry::ARCH)? as u32, features };
    let mut image = Image::plain(kind, arch, body.clone());
    if kind == ImageKind::Ptx {
        image.ptxas_flags = ptxas_flags(head).unwrap_or_default();
    }
    image.packing = if has(flag::ZSTD) {
        Packing::Zstd
    } else if has(flag::LZ4) {
        Packing::Lz4
    } else if has(flag::OLD_PACKING) {
        Packing::Unknown
    } else {
        return Some(image);
    };
    image.packed = body.part(0, number(head, entry::PACKED_SIZE)?)?;
    image.size = number(head, entry::UNPACKED_SIZE)?;
    Some(image)
}

fn ptxas_flags(head: &Bytes) -> Option<String> {
    let at = number(head, entry::OPTIONS).filter(|&at| at != 0)?;
    let flags = head.part(number(head, (at, 4))?, number(head, (at + 4, 4))?)?;
    Some(files::decode(flags.get()))
}

fn number(head: &Bytes, (offset, length): Field) -> Option<u64> {
    let bytes = head.part(offset, length)?;
    Some(bytes.get().iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
}
